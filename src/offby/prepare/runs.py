"""A proof that no keys repeat, for rows in the order in which ids and backtests are written."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from offby.array_types import ArrowArray
from offby.engine.parts import Part, size_of
from offby.engine.store import Store
from offby.prepare.values import fingerprints
from offby.read.columns import Label

_SHORTEST_RUN = 8  # rows on average. Shorter runs cost more than a sort
_MOST_RUNS = 1 << 20
_FIRST_ROWS = 1000

# Pieces with a column per run: the hash of its other keys, and its first and last value. No pieces
# where the rows are in no such order.
Runs = list[np.ndarray]


def are_distinct_runs(store: Store, keys: Sequence[str]) -> bool:
    """Whether one key rises wherever the others stay the same, and no two such runs overlap."""
    first = store.take(np.arange(min(_FIRST_ROWS, len(store))))
    for rising in keys if len(store) else ():
        others = [Label(name) for name in keys if name != rising]
        find = partial(_runs, Label(rising), others)
        if find(first, 0) and (pieces := store.fold(find, _both)):
            runs = np.hstack(pieces)
            hashes, firsts, lasts = runs[:, np.lexsort(runs[1::-1])]
            if ((hashes[1:] != hashes[:-1]) | (firsts[1:] > lasts[:-1])).all():
                return True
    return False


def _runs(rising: Label, others: list[Label], part: Part, _: int) -> Runs:
    column = part[rising]
    is_counted = pa.types.is_integer(column.type) or pa.types.is_timestamp(column.type)
    if not is_counted or any(part[key].null_count for key in (rising, *others)):
        return []
    values = np.asarray(column).astype(np.int64, copy=False)
    breaks = values[1:] <= values[:-1]
    for key in others:
        breaks |= _changes(part[key])
    if np.count_nonzero(breaks) * _SHORTEST_RUN > size_of(part):
        return []
    starts = np.append(0, np.flatnonzero(breaks) + 1)
    hashes = fingerprints((part[key].take(starts) for key in others), len(starts))
    return [np.array([hashes.view(np.int64), values[starts], values[np.append(starts[1:], 0) - 1]])]


def _changes(column: ArrowArray) -> np.ndarray:
    column = column.indices if pa.types.is_dictionary(column.type) else column
    return np.asarray(pc.not_equal(column[1:], column[:-1]))


def _both(first: Runs, later: Runs) -> Runs:
    if not (first and later) or sum(runs.shape[1] for runs in first + later) > _MOST_RUNS:
        return []
    return first + later
