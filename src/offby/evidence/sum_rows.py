"""Single rows that hold the sum of the others in their table."""

from functools import partial

import numpy as np

from offby.array_types import Floats, Indices
from offby.engine.parts import Part, size_of
from offby.evidence.sums import Terms, are_equal, terms_of
from offby.layout.evidence import SumRow
from offby.prepare.stack import Stack, positions, tables_of
from offby.read.columns import Number

_TIMES = (1, 2, 3)  # SQL's ROLLUP counts each row once more for each level of subtotals
_NEARLY = 0.01


@np.errstate(all="ignore")
def sum_rows(stack: Stack, value: Number, prediction: Number | None) -> list[SumRow]:
    """Among each table's first, last, largest and smallest row."""
    pieces = stack.store.fold(partial(_ends, stack.starts, value), list.__add__)
    tables, figures = np.concatenate([p[0] for p in pieces]), np.hstack([p[1] for p in pieces])
    sums = np.bincount(tables, figures[0])[tables]
    suspects = {
        (int(tables[piece]), float(figures[1 + end, piece]), times)
        for times in _TIMES
        for end, piece in np.argwhere(
            abs((times + 1) * figures[1:] - sums) < _NEARLY * times * abs(figures[1:])
        )
    }
    rows = (_examined(stack, value, prediction, *suspect) for suspect in sorted(suspects)[:8])
    return list(filter(None, rows))


def _ends(starts: Indices, value: Number, part: Part, start: int) -> list[tuple[Indices, Floats]]:
    """For each table in the part: its number, and its sum and its four values."""
    first, last = starts.searchsorted([start, start + size_of(part) - 1], "right") - 1
    edges, values = np.maximum(starts[first : last + 1] - start, 0), part[value]
    figures = []
    with np.errstate(all="ignore"):
        for own in filter(len, np.split(values, edges[1:])):
            if not np.isfinite(total := own.sum(dtype=np.float64)):
                own = np.where(np.isfinite(own), own, 0)
                total = own.sum(dtype=np.float64)
            figures.append([total, own[0], own[-1], own.max(), own.min()])
    tables = np.arange(first, last + 1)[np.diff(edges, append=len(values)) > 0]
    return [(tables, np.array(figures, np.float64).T)]


def _examined(
    stack: Stack, value: Number, prediction: Number | None, table: int, figure: float, times: int
) -> SumRow | None:
    columns, starts = [value, *filter(None, [prediction])], stack.starts

    def of_part(part: Part, start: int) -> tuple[Floats, list[tuple[int, Floats]]]:
        rows = np.flatnonzero(tables_of(starts, part, start) == table)
        terms = np.array([terms_of(part[column][rows]) for column in columns])
        hits = np.flatnonzero(part[value][rows] == figure)[:2]
        return terms.sum(axis=2), [(positions(part, start)[rows[n]], terms[..., n]) for n in hits]

    sums, hits = stack.store.fold(of_part, lambda a, b: (a[0] + b[0], [*a[1], *b[1]][:2]))
    if len(hits) != 1:
        return None
    row, terms = hits[0]
    fits = [
        bool(are_equal(Terms(*own * times), Terms(*(whole - own)))) if Terms(*own).known else None
        for own, whole in zip(terms, sums, strict=True)
    ]
    others = int(Terms(*sums[0]).not_zero) - 1
    return SumRow(stack.place(int(row)), others, times, [*fits, None][1]) if fits[0] else None
