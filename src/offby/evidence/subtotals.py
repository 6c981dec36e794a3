"""Whether supposed totals add up the rows above or below them, as in a spreadsheet."""

from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from offby import limits
from offby.array_types import ArrowArray, Floats, Indices
from offby.engine.parts import Part, size_of
from offby.evidence.sums import Terms, checked_against, places_among, terms_of
from offby.layout.evidence import SumCheck, Supposition
from offby.prepare.stack import Stack
from offby.read.columns import Label, Number

_DEEPEST = 4  # levels of subtotals


class _Stops(NamedTuple):
    """The supposed totals and each table's first row. The terms have a column for each."""

    rows: Indices
    parents: Indices  # -1 for a row of data
    own: Floats
    before: Floats  # the terms of all the data above
    whole: Floats  # and of all the data


def sums_in_place(stack: Stack, value: Number, supposed: Supposition) -> SumCheck:
    """A total may close its group, a group of groups, its table or all the tables."""
    labels, count = pa.array(supposed.labels, pa.large_string()), len(supposed.labels)
    work = partial(_stops, Label(supposed.column), labels, value, stack.starts)
    if not (parts := stack.store.fold(work, _within_the_limit)):
        return SumCheck(*np.zeros((5, count), np.intp))
    stops = _joined(parts)
    running = np.column_stack([stops.before, stops.whole])
    totals, past_all = np.flatnonzero(stops.parents >= 0), len(stops.rows)
    table = stack.starts.searchsorted(stops.rows[totals], "right") - 1
    top, foot = (stops.rows.searchsorted(stack.starts[table + side]) for side in (0, 1))
    # Totals with no data between them are a run. A longer run closes a higher level too.
    run = np.cumsum(np.diff(Terms(*running).known[totals], prepend=-1) != 0)
    edges = []
    for depth in range(1, _DEEPEST + 1):
        closes = np.bincount(run)[run] >= depth
        closers = np.concatenate([[0], totals[closes], [past_all]])
        above = closers[run[closes].searchsorted(run, "left")]
        below = closers[run[closes].searchsorted(run, "right") + 1]
        edges += [(np.maximum(above, top), totals), (totals, np.minimum(below, foot))]
    edges += [(top, foot), (np.zeros_like(top), np.full_like(foot, past_all))]
    spans = [Terms(*(running[:, end] - running[:, start])) for start, end in edges]
    own = Terms(*stops.own[:, totals])
    return SumCheck(*checked_against(stops.parents[totals], count, own, spans))


def _stops(
    column: Label, labels: ArrowArray, value: Number, starts: Indices, part: Part, start: int
) -> list[_Stops]:
    parents, terms = places_among(part[column], labels), terms_of(part[value])
    firsts = starts[(start <= starts) & (starts < start + size_of(part))] - start
    rows = np.union1d(np.flatnonzero(parents >= 0), firsts).astype(np.intp)
    data = terms * (parents < 0)
    before = (data.cumsum(axis=1) - data)[:, rows]
    return [_Stops(rows + start, parents[rows], terms[:, rows], before, data.sum(axis=1))]


def _within_the_limit(first: list[_Stops], later: list[_Stops]) -> list[_Stops]:
    """Empty past a million totals, which is as many rows as a sheet has."""
    is_few = first and later and sum(len(part.rows) for part in first + later) <= limits.SEGMENTS
    return first + later if is_few else []


def _joined(parts: list[_Stops]) -> _Stops:
    wholes = np.array([part.whole for part in parts])
    offsets = wholes.cumsum(axis=0) - wholes
    return _Stops(
        np.concatenate([part.rows for part in parts]),
        np.concatenate([part.parents for part in parts]),
        np.hstack([part.own for part in parts]),
        np.hstack([p.before + offset[:, None] for p, offset in zip(parts, offsets, strict=True)]),
        wholes.sum(axis=0),
    )
