"""A column that is named as the time must be able to order the rows."""

from collections.abc import Callable

import pyarrow as pa
import pyarrow.compute as pc

from offby.engine.parts import Part
from offby.engine.store import Store
from offby.errors import OffbyError
from offby.prepare.stack import positions
from offby.prepare.values import is_ordinal, spelled
from offby.read.columns import Label


def require_time(store: Store, column: str, name: str, place: Callable[[int], str]) -> None:
    """Refuses text, naming the row most likely to have kept it from being read as dates."""
    label = Label(column)
    if is_ordinal(store.sample[label]) or pa.types.is_null(store.sample[label].type):
        return

    def shapes(part: Part, start: int) -> dict[str, tuple[int, str]]:
        texts = spelled(part[label])
        own = pc.replace_substring_regex(texts, r"\d+", "0")
        rows = {
            shape.as_py(): pc.index(own, shape).as_py() for shape in own.unique().drop_null()[:2]
        }
        return {s: (positions(part, start)[row], texts[row].as_py()) for s, row in rows.items()}

    found = store.fold(shapes, lambda earlier, later: later | earlier)
    row, text = sorted(found.values())[:2][-1]
    raise OffbyError(
        f"The time column {name!r} must hold numbers, or dates that can be read in only one way, "
        f"but has {text[:40]!r} at {place(row)}. Write dates as 2024-01-31 14:00."
    )
