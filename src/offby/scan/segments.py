"""Many groups at once: rows are shuffled into blocks of whole groups, which are finished there."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from offby.array_types import Floats, Indices, Mask, Numbers
from offby.engine import parts as engine
from offby.engine.parts import Part, size_of
from offby.groups import Key
from offby.predictions import Predictions, Schema
from offby.scan.batch import Batch
from offby.scan.queries import Summary
from offby.scan.totals import Runs

Result = TypeVar("Result")
_MOST_VALUES = 1 << 23  # in a group that is sorted whole. Larger ones are scanned, as all rows are
_MOST_PADDING = 1.3
SMALL_SEGMENT = 64  # rows. Many such groups are one size, and so need no padding
_FEW_CELLS = 1 << 14  # a block this small is not worth splitting to save padding
_CODE = "group"


def group_sizes(key: Key) -> Summary:
    def summarise(batch: Batch) -> Any:
        block = batch.block  # a part's first block counts for all, as the groups may be many
        first = isinstance(block.rows, slice) and block.rows.start == 0
        return _rows_of_each(key, block.part) if first else 0

    return summarise


def _rows_of_each(key: Key, part: Part) -> Indices:
    return np.bincount(key.codes(part), minlength=len(key))


def rows_in(key: Key, code: int, batch: Batch) -> Batch:
    """A view of the rows in one group of a key."""
    return batch.where(batch.block.column(key.codes) == code)


def are_large(sizes: Indices, schema: Schema) -> Mask:
    return sizes * len(schema.numbers) > _MOST_VALUES


@dataclass(frozen=True, eq=False)
class SegmentBlock:
    """Whole groups of like size, each a run of rows in the input's order."""

    part: Part
    schema: Schema
    codes: Indices
    sizes: Indices

    @cached_property
    def starts(self) -> Any:
        return self.sizes.cumsum() - self.sizes

    @property
    def as_units(self) -> Runs:
        """Each group as a single unit, for totals that need no interval."""
        return Runs(np.append(self.starts, self.sizes.sum()), 0, len(self.sizes))

    @cached_property
    def filled(self) -> Mask:
        """The cells that the rows fill, of a table with a line per group."""
        return np.arange(self.sizes.max()) < self.sizes[:, None]

    def padded(self, rows: Numbers, filler: float) -> Floats:
        table = np.full(self.filled.shape, filler)
        table[self.filled] = rows
        return table

    def sums(self, rows: Numbers) -> Floats:
        sums: Floats = np.add.reduceat(rows, self.starts, dtype=np.float64)
        return sums


def each_block(
    predictions: Predictions,
    key: Key,
    sizes: Indices,
    carried: dict[str, Callable[[Part], Numbers]],
    work: Callable[[SegmentBlock], Result],
) -> list[Result]:
    """For every group that has rows and is not large. Blocks also get the `carried` columns."""
    schema, numbers = predictions.schema, predictions.schema.numbers
    order = np.flatnonzero((sizes > 0) & ~are_large(sizes, schema))
    if len(order) == 0:
        return []
    order = order[sizes[order].argsort(kind="stable")]
    # Counting each group as 8 rows or more keeps its rank in its block to 16 bits.
    load = np.maximum(sizes[order], 8)
    room = max(min(engine.PART_ROWS // 2, _MOST_VALUES // 2 // len(numbers)), 8)
    _, firsts, homes = np.unique((load.cumsum() - load) // room, True, True)
    home_of, rank_of = np.full(len(sizes), -1, np.int32), np.zeros(len(sizes), np.uint16)
    home_of[order], rank_of[order] = homes, np.arange(len(order)) - firsts[homes]
    members = np.split(order, firsts[1:])

    def narrow(_: int, part: Part) -> Part:
        if not size_of(part):
            return {}
        own = {column: part[column] for column in numbers}
        return own | {name: read(part) for name, read in carried.items()} | {_CODE: key.codes(part)}

    parts = predictions.store.parts.view(narrow)
    shuffled = parts.shuffle(lambda _, part: home_of.take(np.asarray(part[_CODE])), len(members))
    finish = partial(_finish, schema, sizes, members, rank_of, work)
    return shuffled.fold(finish, list.__add__) or []


def _finish(
    schema: Schema,
    sizes: Indices,
    members: list[Indices],
    rank_of: NDArray[np.uint16],
    work: Callable[[SegmentBlock], Result],
    home: int,
    part: Part,
) -> list[Result]:
    rows = engine.stable_order(rank_of.take(np.asarray(part[_CODE])), len(members[home]))
    found, codes = [], members[home]
    for own in _like_sizes(sizes[codes]):
        taken, rows = np.split(rows, [sizes[codes[own]].sum()])
        block = {name: column.take(taken) for name, column in part.items() if name != _CODE}
        with np.errstate(all="ignore"):
            found.append(work(SegmentBlock(block, schema, codes[own], sizes[codes[own]])))
    return found


def _like_sizes(sizes: Indices) -> Iterator[slice]:
    """Runs of rising sizes, in each of which padding to the largest wastes little."""
    start = 0
    while start < len(sizes):
        cells = sizes[start:] * np.arange(1, len(sizes) - start + 1)
        padding = np.where(sizes[start:] > SMALL_SEGMENT, _MOST_PADDING, 1)
        wasteful = cells > np.maximum(padding * sizes[start:].cumsum(), _FEW_CELLS)
        stop = start + int(wasteful.argmax() if wasteful.any() else len(cells))
        yield slice(start, stop)
        start = stop
