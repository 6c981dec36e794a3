"""Single rows that hold the sum of the others in their table."""

from functools import partial
from typing import NamedTuple

import numpy as np

from offby.array_types import Floats, Indices
from offby.engine.parts import Part, numbers_in, size_of
from offby.evidence.sums import Addends, addends_of, adds_up
from offby.layout.evidence import SumRow
from offby.prepare.stack import Stack, input_positions, table_numbers
from offby.read.columns import Number

_TIMES = (1, 2, 3)  # SQL's ROLLUP counts each row once more for each level of subtotals
_NEARLY = 0.01  # a value this near to the sum of the others, as a share of that, is examined
_MOST_EXAMINED = 8  # as each takes a pass


class _SuspectedSum(NamedTuple):
    """A value that is about the sum of the others in its table, or a half or a third of that."""

    table: int
    value: float
    times: int  # how often the others would hold it


class _SuspectedRows(NamedTuple):
    """What a pass learns of a suspected sum. Addends have a line for each column examined."""

    table_addends: Floats  # of all the rows in its table
    # The position and the addends of the rows that have its value. Two are enough to rule it out.
    holders: list[tuple[int, Floats]]

    def merged(self, later: "_SuspectedRows") -> "_SuspectedRows":
        """The same for these rows and the later ones together."""
        holders = [*self.holders, *later.holders][:2]
        return _SuspectedRows(self.table_addends + later.table_addends, holders)


@np.errstate(all="ignore")
def sum_rows(stack: Stack, value: Number, prediction: Number | None) -> list[SumRow]:
    """The rows that add up the others in their table, though no label says so.

    It looks among each table's first, last, largest and smallest row.
    """
    pieces = stack.store.reduce(partial(_sums_and_extremes, stack.starts, value), list.__add__)
    tables = np.concatenate([tables for tables, _ in pieces])
    figures = np.hstack([figures for _, figures in pieces])
    table_sums, candidates = np.bincount(tables, figures[0])[tables], figures[1:]
    suspects = set()
    for times in _TIMES:
        # The table's sum holds such a row once itself, and `times` more in the others.
        is_near = abs((times + 1) * candidates - table_sums) < _NEARLY * times * abs(candidates)
        for line, piece in np.argwhere(is_near):
            suspects.add(_SuspectedSum(int(tables[piece]), float(candidates[line, piece]), times))
    examined = sorted(suspects)[:_MOST_EXAMINED]
    rows = (_confirmed(stack, value, prediction, suspect) for suspect in examined)
    return [row for row in rows if row is not None]


def _sums_and_extremes(
    table_starts: Indices, value: Number, part: Part, start: int
) -> list[tuple[Indices, Floats]]:
    """The numbers of the tables that have rows in a part, and a column of figures for each.

    These are the sum of its values here, and then the first, last, largest and smallest of them.
    A value that is not finite counts as 0. The pair comes in a list, to join to those of others.
    """
    first, last = table_starts.searchsorted([start, start + size_of(part) - 1], "right") - 1
    edges = np.maximum(table_starts[first : last + 1] - start, 0)
    all_values = numbers_in(part, value)
    figures = []
    with np.errstate(all="ignore"):
        for values in filter(len, np.split(all_values, edges[1:])):
            total = values.sum(dtype=np.float64)
            if not np.isfinite(total):
                values = np.where(np.isfinite(values), values, 0)
                total = values.sum(dtype=np.float64)
            figures.append([total, values[0], values[-1], values.max(), values.min()])
    has_rows = np.diff(edges, append=len(all_values)) > 0
    return [(np.arange(first, last + 1)[has_rows], np.array(figures, np.float64).T)]


def _confirmed(
    stack: Stack, value: Number, prediction: Number | None, suspect: _SuspectedSum
) -> SumRow | None:
    """The suspect's row, if no other has its value and it adds up to the digits written."""
    columns = [value] if prediction is None else [value, prediction]
    examine = partial(_examine_part, stack.starts, columns, suspect)
    table_addends, holders = stack.store.reduce(examine, _SuspectedRows.merged)
    if len(holders) != 1:
        return None
    position, row_addends = holders[0]
    if not _is_sum_of_others(row_addends[0], table_addends[0], suspect.times):
        return None
    prediction_agrees = None
    if prediction is not None:
        prediction_agrees = _is_sum_of_others(row_addends[1], table_addends[1], suspect.times)
    others = int(Addends(*table_addends[0]).not_zero) - 1
    return SumRow(stack.place(int(position)), others, suspect.times, prediction_agrees)


def _examine_part(
    table_starts: Indices, columns: list[Number], suspect: _SuspectedSum, part: Part, start: int
) -> _SuspectedRows:
    """What one part holds of a suspect's table. Its value is looked for in the first column."""
    rows = np.flatnonzero(table_numbers(table_starts, part, start) == suspect.table)
    addends = np.array([addends_of(numbers_in(part, column)[rows]) for column in columns])
    matches = np.flatnonzero(numbers_in(part, columns[0])[rows] == suspect.value)[:2]
    holders = [
        (input_positions(part, start)[rows[match]], addends[..., match]) for match in matches
    ]
    return _SuspectedRows(addends.sum(axis=2), holders)


def _is_sum_of_others(row_addends: Floats, table_addends: Floats, times: int) -> bool | None:
    """Whether a table's other rows add up to so many times one row, or None if that is blank."""
    if not Addends(*row_addends).finite:
        return None
    return bool(adds_up(Addends(*row_addends * times), Addends(*(table_addends - row_addends))))
