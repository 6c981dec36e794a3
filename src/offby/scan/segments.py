"""Many groups at once: rows are shuffled into blocks of whole groups, which are finished there."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from offby.array_types import Floats, Indices, Integers, Mask, Numbers
from offby.engine import parts as engine
from offby.engine.parts import Part, numbers_in, rows_of, size_of
from offby.groups import Key
from offby.predictions import Predictions, Schema
from offby.scan.batch import Batch
from offby.scan.queries import Summary
from offby.scan.totals import Runs

Result = TypeVar("Result")
_MOST_VALUES = 1 << 23  # in a group that is sorted whole. Larger ones are scanned, as all rows are
_MOST_PADDING = 1.3  # cells in a padded table, for each row in it
SMALL_SEGMENT = 64  # rows. Many such groups are one size, and so need no padding
_FEW_CELLS = 1 << 14  # a block this small is not worth splitting to save padding
_LEAST_LOAD = 8  # to count each group as so many rows or more keeps its rank in a part to 16 bits
_CODE = "group"  # the column that holds each row's group during the shuffle


def group_sizes(key: Key) -> Summary:
    """A summary whose merged state is the number of rows in each group of a key."""

    def count_rows(batch: Batch) -> Indices | int:
        """A whole part's counts in its first block, and 0 in others, as groups may be many."""
        block = batch.block
        if isinstance(block.rows, slice) and block.rows.start == 0:
            return np.bincount(key.codes(block.part), minlength=len(key))
        return 0

    return count_rows


def rows_in(key: Key, code: int, batch: Batch) -> Batch:
    """A view of the rows in one group of a key."""
    return batch.where(batch.block.column(key.codes) == code)


def are_large(sizes: Indices, schema: Schema) -> Mask:
    """Which groups are too large to hold in one block, and so must be scanned with queries."""
    return sizes * len(schema.numbers) > _MOST_VALUES


@dataclass(frozen=True, eq=False)
class SegmentBlock:
    """Whole groups of like size, each a run of rows in the input's order."""

    part: Part
    schema: Schema
    codes: Indices  # each group's, in its key
    sizes: Indices  # each group's rows

    @cached_property
    def starts(self) -> Indices:
        """Where each group's run of rows starts."""
        ends: Indices = self.sizes.cumsum()
        return ends - self.sizes

    @property
    def as_units(self) -> Runs:
        """Each group as a single unit, for totals that need no interval."""
        return Runs(np.append(self.starts, self.sizes.sum()), first=0, count=len(self.sizes))

    @cached_property
    def filled(self) -> Mask:
        """The cells that the rows fill, of a table with a line per group."""
        return np.arange(self.sizes.max()) < self.sizes[:, None]

    def padded(self, values: Numbers, filler: float) -> Floats:
        """The rows' values as a table with a line per group, so that one call can sort them all."""
        table = np.full(self.filled.shape, filler)
        table[self.filled] = values
        return table

    def sums(self, values: Numbers) -> Floats:
        """Each group's total of the rows' values."""
        sums: Floats = np.add.reduceat(values, self.starts, dtype=np.float64)
        return sums


class _Packing(NamedTuple):
    """Which part each group is shuffled to. The first three arrays are by the group's code."""

    sizes: Indices
    targets: NDArray[np.int32]  # -1 for a group that is empty or large
    ranks: NDArray[np.uint16]  # its place among the groups of its part
    members: list[Indices]  # for each part, the codes of its groups by rising size


def map_blocks(
    predictions: Predictions,
    key: Key,
    sizes: Indices,
    carried: dict[str, Callable[[Part], Numbers]],
    work: Callable[[SegmentBlock], Result],
) -> list[Result]:
    """What `work` makes of each block. The blocks hold every group that has rows and is not large.

    `sizes` are the rows of each group of the key. A block has the columns that metrics read, and
    one for each of the `carried` functions, which are applied before the rows move.
    """
    schema, numbers = predictions.schema, predictions.schema.numbers
    packing = _packed(sizes, schema)
    if packing is None:
        return []
    targets = packing.targets  # so that no more than these travels with the route

    def needed_columns(_number: int, part: Part) -> Part:
        """A part cut down to the columns that blocks need, so that no others are shuffled."""
        if not size_of(part):
            return {}
        columns = {column: part[column] for column in numbers}
        columns |= {name: read(part) for name, read in carried.items()}
        return columns | {_CODE: key.codes(part)}

    def route(_number: int, part: Part) -> Integers:
        return targets.take(numbers_in(part, _CODE))

    shuffled = predictions.store.parts.view(needed_columns).shuffle(route, len(packing.members))
    return shuffled.fold(partial(_results_of_part, schema, packing, work), list.__add__) or []


def _packed(sizes: Indices, schema: Schema) -> _Packing | None:
    """The groups dealt into parts of about equal load by rising size, or None if all are large.

    That puts groups of like size together, so that little padding is needed.
    """
    codes = np.flatnonzero((sizes > 0) & ~are_large(sizes, schema))
    if len(codes) == 0:
        return None
    codes = codes[sizes[codes].argsort(kind="stable")]
    loads = np.maximum(sizes[codes], _LEAST_LOAD)
    most_rows = min(engine.PART_ROWS // 2, _MOST_VALUES // 2 // len(schema.numbers))
    stretches = (loads.cumsum() - loads) // max(most_rows, _LEAST_LOAD)
    _, first_members, part_numbers = np.unique(stretches, return_index=True, return_inverse=True)
    targets = np.full(len(sizes), -1, np.int32)
    targets[codes] = part_numbers
    ranks = np.zeros(len(sizes), np.uint16)
    ranks[codes] = np.arange(len(codes)) - first_members[part_numbers]
    return _Packing(sizes, targets, ranks, np.split(codes, first_members[1:]))


def _results_of_part(
    schema: Schema,
    packing: _Packing,
    summarise: Callable[[SegmentBlock], Result],
    number: int,
    part: Part,
) -> list[Result]:
    """Sort a shuffled part by group, cut it into blocks of like sizes, and summarise each block."""
    codes = packing.members[number]
    sizes = packing.sizes[codes]
    rows_left = engine.stable_order(packing.ranks.take(numbers_in(part, _CODE)), len(codes))
    columns = {name: column for name, column in part.items() if name != _CODE}
    results = []
    for groups in _runs_of_like_size(sizes):
        rows, rows_left = np.split(rows_left, [sizes[groups].sum()])
        block = SegmentBlock(rows_of(columns, rows), schema, codes[groups], sizes[groups])
        with np.errstate(all="ignore"):
            results.append(summarise(block))
    return results


def _runs_of_like_size(sizes: Indices) -> Iterator[slice]:
    """Runs of rising sizes, in each of which padding to the largest wastes little."""
    start = 0
    while start < len(sizes):
        remaining = sizes[start:]
        # Each of these is for a run that ends with that group.
        cells = remaining * np.arange(1, len(remaining) + 1)
        allowed_padding = np.where(remaining > SMALL_SEGMENT, _MOST_PADDING, 1)
        is_wasteful = cells > np.maximum(allowed_padding * remaining.cumsum(), _FEW_CELLS)
        stop = start + int(is_wasteful.argmax() if is_wasteful.any() else len(remaining))
        yield slice(start, stop)
        start = stop
