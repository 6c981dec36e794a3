"""Parts as the rows of a Spark DataFrame, cached on the executors.

Each row of such a frame of items holds one pickled `Item`, and a key that says where it goes next.
Only the DataFrame API is used, so classic and Connect sessions take the same path.
"""

import pickle
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import groupby
from operator import itemgetter
from typing import TYPE_CHECKING, Any, cast

import pyarrow as pa
from pyspark import StorageLevel, TaskContext, cloudpickle
from pyspark.errors import PySparkException

from offby.engine.cluster import (
    FAN_IN,
    ClusterParts,
    FrameOrigin,
    Item,
    Value,
    changed_frame_refusal,
    item_from_source,
)
from offby.engine.parts import Part, State, size_of
from offby.errors import OffbyError

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

_COLUMNS = "key long, item binary"  # of a frame of items
_PARTS_IN_A_PARTITION = 1 << 24  # at most, so that each partition can number its parts alone

Keyed = Iterable[tuple[int, Item[Value]]]  # items, each after its key


class _CachedFrame:
    """A frame of items, cached for as long as it, or any that is made from it, is in use."""

    def __init__(self, frame: "DataFrame", parent: "_CachedFrame | None" = None) -> None:
        """`parent` is what it is made from, which is held only so that it stays cached."""
        self.frame, self._parent = frame, parent
        with suppress(PySparkException):  # serverless compute has no cache, and computes again
            frame.persist(StorageLevel.MEMORY_AND_DISK)
            weakref.finalize(self, _release, frame).atexit = False


class SparkParts(ClusterParts):
    """The Spark engine, for classic and Connect sessions alike."""

    items: _CachedFrame
    # From each item's place in the source to its part's number. None once items carry the latter.
    part_numbers: dict[int, int] | None = None

    @classmethod
    def of(cls, frame: "DataFrame", rows: int, read: Callable[[pa.Table], Part]) -> "SparkParts":
        """A Spark frame as parts of about so many `rows`, each of which `read` gets as a table.

        One job reads and caches them, and brings back their sizes, checksums and any refusal.
        """
        cached = _CachedFrame(_map_batches(frame, partial(_read_partition, rows, read)))
        outlines: list[Item[int]] = _collected(_map_items(cached.frame, _with_sizes_only))
        sizes = []
        for outline in outlines:
            if isinstance(outline.value, OffbyError):
                raise outline.value
            sizes.append(outline.value)
        origin = FrameOrigin(sum(outline.checksum for outline in outlines))
        parts = cls(cached, len(outlines), origin)
        parts.part_numbers = {outline.number: number for number, outline in enumerate(outlines)}
        parts.sizes = sizes
        return parts

    def _reduce(
        self,
        summarise: Callable[[Item[Part]], Item[State | None]],
        merge: Callable[[list[Item[State | None]]], Item[State | None]],
    ) -> Item[State | None]:
        # Each run of FAN_IN neighbours shares a key, at every level of the tree.
        states = self._flat_map(lambda item: [(item.number // FAN_IN, summarise(item))])
        count = self.count
        while count > FAN_IN:  # Spark's own tree would merge parts that are not neighbours
            count = (count + FAN_IN - 1) // FAN_IN
            states = _combine_by_key(states, count, lambda key, run: (key // FAN_IN, merge(run)))
        return merge(_collected(states) or [Item(0, 0, None)])

    def _map(self, transform: Callable[[Item[Part]], Item[Part]]) -> _CachedFrame:
        frame = self._flat_map(lambda item: [(item.number, transform(item))])
        return _CachedFrame(frame, parent=self.items)

    def _shuffle(
        self,
        split: Callable[[Item[Part]], list[Item[Part]]],
        gather: Callable[[int, Iterable[Item[Part]]], Item[Part]],
        count: int,
    ) -> _CachedFrame:
        keyed_by_target = self._flat_map(lambda item: enumerate(split(item)))
        frame = _combine_by_key(
            keyed_by_target, count, lambda target, pieces: (target, gather(target, pieces))
        )
        return _CachedFrame(frame, parent=self.items)

    def _flat_map(self, function: Callable[[Item[Part]], Keyed[Value]]) -> "DataFrame":
        """A lazy frame of all the keyed items that a function makes from each part."""
        return _map_items(
            self.items.frame, partial(_renumber_and_apply, self.part_numbers, function)
        )


def _read_partition(
    rows: int, read: Callable[[pa.Table], Part], batches: Iterator[pa.RecordBatch]
) -> Keyed[Part]:
    """One partition of the user's frame as items of `rows` rows or more, but for the last.

    They are numbered by their place in the source, with gaps between one partition and the next.
    """
    number = TaskContext.get().partitionId() * _PARTS_IN_A_PARTITION
    waiting: list[pa.RecordBatch] = []
    for batch in batches:
        waiting.append(batch)
        if sum(map(len, waiting)) >= rows:
            yield number, item_from_source(number, partial(read, pa.Table.from_batches(waiting)))
            number, waiting = number + 1, []
    if any(map(len, waiting)):
        yield number, item_from_source(number, partial(read, pa.Table.from_batches(waiting)))


def _with_sizes_only(items: Keyed[Part]) -> Keyed[int]:
    """The items with each part replaced by its size, so that they are small enough to collect."""
    for key, item in items:
        if isinstance(item.value, OffbyError):
            yield key, Item(item.number, item.checksum, item.value)
        else:
            yield key, Item(item.number, item.checksum, size_of(item.value))


def _renumber_and_apply(
    part_numbers: dict[int, int] | None,
    function: Callable[[Item[Part]], Keyed[Value]],
    items: Keyed[Part],
) -> Keyed[Value]:
    """What a function makes of each item, once that has its part's number, counted from 0.

    An item from a place that the first reading did not have shows that the frame has changed.
    """
    for _, item in items:
        if part_numbers is None:
            yield from function(item)
        elif item.number in part_numbers:
            yield from function(replace(item, number=part_numbers[item.number]))
        else:
            yield from function(Item(number=0, checksum=1, value=changed_frame_refusal()))


def _combine_by_key(
    frame: "DataFrame",
    partitions: int,
    combine: Callable[[int, list[Item[Value]]], tuple[int, Item[Value]]],
) -> "DataFrame":
    """A lazy frame with one item for each key. `combine` makes it, and gives it its next key."""

    def combine_runs(items: Keyed[Value]) -> Keyed[Value]:
        """One item for each run of equal keys in a sorted partition."""
        for key, run in groupby(items, itemgetter(0)):
            yield combine(key, [item for _, item in run])

    in_runs = frame.repartition(partitions, "key").sortWithinPartitions("key")
    return _map_items(in_runs, combine_runs)


def _map_items(frame: "DataFrame", function: Callable[[Keyed[Any]], Keyed[Value]]) -> "DataFrame":
    """A lazy frame of the items that a function makes from each partition of a frame of items."""
    return _map_batches(frame, lambda batches: function(_unpacked(batches)))


def _map_batches(
    frame: "DataFrame", function: Callable[[Iterator[pa.RecordBatch]], Keyed[Value]]
) -> "DataFrame":
    """A lazy frame of the items that a function makes from each partition's Arrow batches."""
    # Pickled once: Connect sends a plan anew for each job, and the cache knows it by its bytes.
    return frame.mapInArrow(partial(_run_and_pack, cloudpickle.dumps(function)), _COLUMNS)


def _run_and_pack(
    pickled_function: bytes, batches: Iterator[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    """What an executor runs: a function of a partition, with each of its items packed as a row."""
    for key, item in pickle.loads(pickled_function)(batches):
        blob = pa.array([cloudpickle.dumps(item)], pa.binary())
        yield pa.record_batch({"key": pa.array([key], pa.int64()), "item": blob})


def _unpacked(batches: Iterator[pa.RecordBatch]) -> Keyed[Any]:
    """The keys and the unpickled items in the batches of a frame of items."""
    for batch in batches:
        keys = cast(list[int], batch["key"].to_pylist())  # none is missing
        for key, blob in zip(keys, batch["item"], strict=True):
            yield key, pickle.loads(blob.as_buffer())


def _collected(frame: "DataFrame") -> list[Item[Value]]:
    """All of a frame's items, computed and brought to the driver, in order of their numbers."""
    return sorted((pickle.loads(row.item) for row in frame.collect()), key=lambda item: item.number)


def _release(frame: "DataFrame") -> None:
    """Drop a frame from Spark's cache, once nothing uses it."""
    with suppress(Exception):  # the session may have been stopped
        frame.unpersist()
