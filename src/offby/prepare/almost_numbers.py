"""Columns of numbers that an odd cell has turned into text, so that they are not put in bands."""

from collections.abc import Iterator

from offby import names, wording
from offby.engine.parts import labels_in
from offby.predictions import Schema
from offby.prepare.cases import Cases
from offby.prepare.values import texts_of
from offby.read.cells import looks_like_number
from offby.read.columns import Label
from offby.read.label_arrays import decoded, is_text

_CELLS_JUDGED = 500
_MOST_NAMES = 100  # with more different numbers among those cells, a column measures something
_NEARLY_ALL = 0.9


def notes_on_almost_numbers(cases: Cases, schema: Schema) -> Iterator[str]:
    """A note on the measurements that `explore` had to skip, lest its silence seem an all-clear."""
    searched = {key.name for key in schema.explored}
    skipped = [name for name in cases.request.explored if name not in searched]
    if measurements := [name for name in skipped if _holds_measurements(cases, name)]:
        yield (
            f"Not explored: {wording.joined(measurements, 5)}, as some cell is no number, or could "
            "be read in two ways. Name a marker of missing values with --na, or give --decimal."
        )


def _holds_measurements(cases: Cases, name: str) -> bool:
    """Whether a column is text, though its first cells are nearly all varied amounts, not codes."""
    if Label(name) not in cases.store.sample or names.names_a_code(name):
        return False
    column = decoded(labels_in(cases.store.sample, Label(name))[:_CELLS_JUDGED]).drop_null()
    cells = texts_of(column) if is_text(column) else []
    amounts = [cell for cell in cells if looks_like_number(cell) and not _is_padded(cell)]
    return len(set(amounts)) > _MOST_NAMES and len(amounts) > _NEARLY_ALL * len(cells)


def _is_padded(cell: str) -> bool:
    """Whether a number has a leading zero, as a code such as 007 has."""
    return cell.startswith("0") and cell[1:2].isdigit()
