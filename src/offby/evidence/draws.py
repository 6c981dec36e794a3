"""Some rows' numbers, drawn by a hash, for the rules that compare one column with another."""

from functools import partial

import numpy as np

from offby.array_types import Floats
from offby.engine.parts import Part, joined, labels_in, numbers_in, rows_of, size_of
from offby.engine.store import Store
from offby.evidence.lowest_hashes import rows_of_lowest
from offby.prepare.repeats import as_key
from offby.prepare.values import as_numpy, fingerprints
from offby.read.columns import Label, Number
from offby.read.label_arrays import is_number

_DRAWN_ROWS = 4096
_HASH = "hash"


def draw(store: Store, columns: dict[str, Number | Label]) -> dict[str, Floats]:
    """Some columns as numbers, in the different rows whose first two columns hash lowest."""
    drawn = store.reduce(
        partial(_draw_from_part, list(columns.values())),
        lambda earlier, later: _lowest_rows(joined([earlier, later])),
    )
    return {name: numbers_in(drawn, column) for name, column in columns.items()}


def _draw_from_part(columns: list[Number | Label], part: Part, _start: int) -> Part:
    """One part's draw, as numbers, with each row's hash so that draws can be merged."""
    keys = (as_key(_as_numbers(part, column)) for column in columns[:2])
    hashes = fingerprints(keys, size_of(part))
    rows = rows_of_lowest(hashes, _DRAWN_ROWS)
    chosen = rows_of({column: part[column] for column in columns}, rows)
    drawn: Part = {_HASH: hashes[rows]}
    for column in columns:
        drawn[column] = _as_numbers(chosen, column)
    return _lowest_rows(drawn)


def _lowest_rows(drawn: Part) -> Part:
    """The first row with each of the lowest hashes, up to the size of a draw, by rising hash."""
    _, first_rows = np.unique(numbers_in(drawn, _HASH), return_index=True)
    return rows_of(drawn, first_rows[:_DRAWN_ROWS])


def _as_numbers(part: Part, column: Number | Label) -> Floats:
    """A column as float64. Labels that are not numbers, such as text, become NaN."""
    if isinstance(column, Number):
        return np.asarray(part[column], np.float64)
    labels = labels_in(part, column)
    return as_numpy(labels) if is_number(labels.type) else np.full(len(labels), np.nan)
