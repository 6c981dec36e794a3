"""Parts as the rows of a Spark DataFrame, cached on the executors.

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
from typing import Any

import pyarrow as pa
from pyspark import StorageLevel, TaskContext, cloudpickle
from pyspark.errors import PySparkException

from offby.engine.cluster import FAN_IN, ClusterParts, FrameOrigin, Item, changed, first_item
from offby.engine.parts import Part, size_of
from offby.errors import OffbyError

_COLUMNS = "key long, item binary"  # the key says where an item goes next
_PARTS_IN_A_PARTITION = 1 << 24

Keyed = Iterable[tuple[int, Item]]


class _Kept:
    """A frame of items, cached for as long as it, or any that is made from it, is in use."""

    def __init__(self, frame: Any, parent: "_Kept | None" = None) -> None:
        self.frame, self._parent = frame, parent
        with suppress(PySparkException):  # serverless compute has no cache, and computes again
            frame.persist(StorageLevel.MEMORY_AND_DISK)
            weakref.finalize(self, _release, frame).atexit = False


class SparkParts(ClusterParts):
    numbers: dict[int, int] | None = None  # of the first parts, by their place in the source

    @classmethod
    def of(cls, frame: Any, rows: int, read: Callable[[Any], Part]) -> "SparkParts":
        """`read` takes about so many rows of a partition, as an Arrow table."""
        kept = _Kept(_mapped(frame, partial(_first_items, rows, read)))
        found = _collected(_through(kept.frame, _outlines))
        for item in found:
            if isinstance(item.value, OffbyError):
                raise item.value
        parts = cls(kept, len(found), FrameOrigin(sum(item.checksum for item in found)))
        parts.numbers = {item.number: number for number, item in enumerate(found)}
        parts.sizes = [item.value for item in found]
        return parts

    def _reduce(self, work: Callable[[Item], Item], merge: Callable[[list[Item]], Item]) -> Item:
        states = self._each(lambda item: [(item.number // FAN_IN, work(item))])
        count = self.count
        while count > FAN_IN:  # Spark's own tree would merge parts that are not neighbours
            count = -(-count // FAN_IN)
            states = _grouped(states, count, lambda key, items: (key // FAN_IN, merge(items)))
        return merge(_collected(states) or [Item(0, 0, None)])

    def _map(self, work: Callable[[Item], Item]) -> Any:
        return _Kept(self._each(lambda item: [(item.number, work(item))]), self.items)

    def _shuffle(
        self,
        split: Callable[[Item], list[Item]],
        gather: Callable[[int, Iterable[Item]], Item],
        count: int,
    ) -> Any:
        pieces = self._each(lambda item: enumerate(split(item)))
        parts = _grouped(pieces, count, lambda target, own: (target, gather(target, own)))
        return _Kept(parts, self.items)

    def _each(self, work: Callable[[Item], Keyed]) -> Any:
        return _through(self.items.frame, partial(_numbered, self.numbers, work))


def _first_items(rows: int, read: Callable[[Any], Part], batches: Iterator[Any]) -> Keyed:
    number = TaskContext.get().partitionId() * _PARTS_IN_A_PARTITION
    waiting: list[Any] = []
    for batch in batches:
        waiting.append(batch)
        if sum(map(len, waiting)) >= rows:
            yield number, first_item(number, partial(read, pa.Table.from_batches(waiting)))
            number, waiting = number + 1, []
    if any(map(len, waiting)):
        yield number, first_item(number, partial(read, pa.Table.from_batches(waiting)))


def _outlines(items: Keyed) -> Keyed:
    for key, item in items:
        is_refusal = isinstance(item.value, OffbyError)
        yield key, item if is_refusal else replace(item, value=size_of(item.value))


def _numbered(numbers: dict[int, int] | None, work: Callable[[Item], Keyed], items: Keyed) -> Keyed:
    for _, item in items:
        if numbers is not None:
            known = item.number in numbers
            item = replace(item, number=numbers[item.number]) if known else Item(0, 1, changed())
        yield from work(item)


def _grouped(frame: Any, count: int, work: Callable[[int, list[Item]], tuple[int, Item]]) -> Any:
    def each_key(items: Keyed) -> Keyed:
        for key, own in groupby(items, itemgetter(0)):
            yield work(key, [item for _, item in own])

    return _through(frame.repartition(count, "key").sortWithinPartitions("key"), each_key)


def _through(frame: Any, work: Callable[[Keyed], Keyed]) -> Any:
    return _mapped(frame, lambda batches: work(_unpacked(batches)))


def _mapped(frame: Any, work: Callable[[Iterator[Any]], Keyed]) -> Any:
    # Pickled once: Connect sends a plan anew for each job, and the cache knows it by its bytes.
    return frame.mapInArrow(partial(_packed, cloudpickle.dumps(work)), _COLUMNS)


def _packed(work: bytes, batches: Iterator[Any]) -> Iterator[Any]:
    for key, item in pickle.loads(work)(batches):
        blob = pa.array([cloudpickle.dumps(item)], pa.binary())
        yield pa.record_batch({"key": pa.array([key], pa.int64()), "item": blob})


def _unpacked(batches: Iterator[Any]) -> Keyed:
    for batch in batches:
        for key, blob in zip(batch["key"].to_pylist(), batch["item"], strict=True):
            yield key, pickle.loads(blob.as_buffer())


def _collected(frame: Any) -> list[Item]:
    return sorted((pickle.loads(row.item) for row in frame.collect()), key=lambda item: item.number)


def _release(frame: Any) -> None:
    with suppress(Exception):  # the session may have been stopped
        frame.unpersist()
