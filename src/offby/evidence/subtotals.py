"""Whether supposed totals add up the rows above or below them, as in a spreadsheet.

One pass notes the running sum of the data at each stop: a supposed total, or a table's first row.
The sum of the rows between any two stops is then a difference.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from offby import limits
from offby.array_types import ArrowArray, Floats, Indices
from offby.engine.parts import Part, labels_in, numbers_in, size_of
from offby.evidence.sums import Addends, addends_of, check_totals, nothing_checked, places_among
from offby.layout.evidence import SumCheck, Supposition
from offby.prepare.stack import Stack
from offby.read.columns import Label, Number

_DEEPEST = 4  # levels of subtotals


class _Stops(NamedTuple):
    """The supposed totals and each table's first row. Tables of addends have a column for each."""

    rows: Indices  # their positions, rising
    labels: Indices  # the place of each one's label among those supposed, or -1 for a row of data
    addends: Floats  # of its own value
    data_above: Floats  # the addends of all the data above it
    all_data: Floats  # one column, with those of all the data


def sums_in_place(stack: Stack, value: Number, supposed: Supposition) -> SumCheck:
    """How each supposed total's rows fare against the rows of data above or below them.

    A total may close its group, a group of groups, its table or all the tables.
    """
    labels, label_count = pa.array(supposed.labels, pa.large_string()), len(supposed.labels)
    find_stops = partial(_stops_in_part, Label(supposed.column), labels, value, stack.starts)
    by_part = stack.store.fold(find_stops, _joined_within_the_limit)
    if not by_part:
        return nothing_checked(label_count)
    stops = _stops_of_all_parts(by_part)
    running = np.column_stack([stops.data_above, stops.all_data])  # with a stop past the last row
    totals = np.flatnonzero(stops.labels >= 0)
    bounds = _possible_spans(stops.rows, totals, Addends(*running).finite, stack.starts)
    spans = [Addends(*(running[:, end] - running[:, start])) for start, end in bounds]
    of_totals = Addends(*stops.addends[:, totals])
    return SumCheck(*check_totals(stops.labels[totals], label_count, of_totals, spans))


def _possible_spans(
    stop_rows: Indices, totals: Indices, values_above: Floats, table_starts: Indices
) -> list[tuple[Indices, Indices]]:
    """The stretches that totals may add up, each as a starting and an ending stop for every total.

    `totals` are the stops that are totals, and `values_above` counts the data above each stop.
    The stretches are the one above and the one below at each depth, the table, and all tables.
    """
    past_all = len(stop_rows)
    table = table_starts.searchsorted(stop_rows[totals], "right") - 1
    top = stop_rows.searchsorted(table_starts[table])
    foot = stop_rows.searchsorted(table_starts[table + 1])
    # Totals with no data between them are a run. A longer run closes a higher level too.
    run = np.cumsum(np.diff(values_above[totals], prepend=-1) != 0)
    spans = []
    for depth in range(1, _DEEPEST + 1):
        closes_level = np.bincount(run)[run] >= depth
        closers = np.concatenate([[0], totals[closes_level], [past_all]])
        closer_above = closers[run[closes_level].searchsorted(run, "left")]
        closer_below = closers[run[closes_level].searchsorted(run, "right") + 1]
        spans.append((np.maximum(closer_above, top), totals))
        spans.append((totals, np.minimum(closer_below, foot)))
    spans.append((top, foot))
    spans.append((np.zeros_like(top), np.full_like(foot, past_all)))
    return spans


def _stops_in_part(
    column: Label, labels: ArrowArray, value: Number, table_starts: Indices, part: Part, start: int
) -> list[_Stops]:
    """One part's stops, with running sums of its own data alone, in a list to join to others."""
    label_of_row = places_among(labels_in(part, column), labels)
    addends = addends_of(numbers_in(part, value))
    starts_here = (start <= table_starts) & (table_starts < start + size_of(part))
    first_rows = table_starts[starts_here] - start
    rows = np.union1d(np.flatnonzero(label_of_row >= 0), first_rows).astype(np.intp)
    data = addends * (label_of_row < 0)
    stops = _Stops(
        rows=rows + start,
        labels=label_of_row[rows],
        addends=addends[:, rows],
        data_above=(data.cumsum(axis=1) - data)[:, rows],
        all_data=data.sum(axis=1),
    )
    return [stops]


def _joined_within_the_limit(earlier: list[_Stops], later: list[_Stops]) -> list[_Stops]:
    """Two lists of parts' stops joined, or an empty one, for good, once there are too many.

    The limit is a million, which is as many rows as a sheet has.
    """
    if not earlier or not later:
        return []
    both = earlier + later
    return both if sum(len(stops.rows) for stops in both) <= limits.SEGMENTS else []


def _stops_of_all_parts(by_part: list[_Stops]) -> _Stops:
    """The parts' stops as one, with the data of earlier parts added to each running sum."""
    data_by_part = np.array([stops.all_data for stops in by_part])
    earlier_data = data_by_part.cumsum(axis=0) - data_by_part
    data_above = [
        stops.data_above + earlier[:, None]
        for stops, earlier in zip(by_part, earlier_data, strict=True)
    ]
    return _Stops(
        rows=np.concatenate([stops.rows for stops in by_part]),
        labels=np.concatenate([stops.labels for stops in by_part]),
        addends=np.hstack([stops.addends for stops in by_part]),
        data_above=np.hstack(data_above),
        all_data=data_by_part.sum(axis=0),
    )
