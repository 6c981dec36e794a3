"""A column that is named as the time must be able to order the rows."""

from collections.abc import Callable
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from offby.engine.parts import Part, labels_in
from offby.engine.store import Store
from offby.errors import OffbyError
from offby.prepare.stack import input_positions
from offby.prepare.values import as_arrow_text, is_ordinal
from offby.read.columns import Label

_MOST_CHARACTERS_SHOWN = 40


def require_time(store: Store, column: str, name: str, place: Callable[[int], str]) -> None:
    """Refuse a time column of text, citing the row most likely to have kept it from being dates.

    That is the first row with another pattern than the first row's or, failing that, the first.
    `name` is what the message calls the column.
    """
    sample = labels_in(store.sample, Label(column))
    if is_ordinal(sample) or pa.types.is_null(sample.type):
        return
    examples = store.fold(
        partial(_first_patterns, Label(column)), lambda earlier, later: later | earlier
    )
    assert examples is not None
    in_row_order = sorted(examples.values())
    row, text = in_row_order[1] if len(in_row_order) > 1 else in_row_order[0]
    raise OffbyError(
        f"The time column {name!r} must hold numbers, or dates that can be read in only one way, "
        f"but has {text[:_MOST_CHARACTERS_SHOWN]!r} at {place(row)}. Write dates as "
        "2024-01-31 14:00."
    )


def _first_patterns(column: Label, part: Part, start: int) -> dict[str, tuple[int, str]]:
    """A part's first two patterns of text, such as "0/0/0", each with its first row and cell."""
    texts = as_arrow_text(labels_in(part, column))
    patterns = pc.replace_substring_regex(texts, r"\d+", "0")
    examples = {}
    for pattern in patterns.unique().drop_null()[:2]:
        row: int = pc.index(patterns, pattern).as_py()
        examples[pattern.as_py()] = input_positions(part, start)[row], texts[row].as_py()
    return examples
