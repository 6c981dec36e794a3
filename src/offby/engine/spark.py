"""Parts as the partitions of a Spark RDD, cached on the executors."""

import pickle
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import pyarrow as pa
from pyspark import StorageLevel

from offby.engine.cluster import FAN_IN, ClusterParts, Item, first_item
from offby.engine.parts import Part, joined


class SparkParts(ClusterParts):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.items.persist(StorageLevel.MEMORY_AND_DISK)
        weakref.finalize(self, _release, self.items).atexit = False

    @classmethod
    def of(cls, frame: Any, read: Callable[[Any], Part]) -> "SparkParts":
        """`read` takes some of a partition's rows, as an Arrow batch."""

        def packed(batches: Iterator[Any]) -> Iterator[Any]:
            for batch in batches:  # an RDD cannot be read as Arrow, so parts cross as bytes
                yield pa.record_batch({"part": [pickle.dumps(read(batch))]})

        def unpacked(number: int, rows: Iterator[Any]) -> list[Item]:
            return [first_item(number, partial(joined, (pickle.loads(row[0]) for row in rows)))]

        rows = frame.mapInArrow(packed, "part binary").rdd
        rows = rows if rows.getNumPartitions() else rows.context.parallelize([], 1)
        return cls(rows.mapPartitionsWithIndex(unpacked), rows.getNumPartitions())

    def _reduce(self, work: Callable[[Item], Item], merge: Callable[[list[Item]], Item]) -> Item:
        states, count, width = self.items.map(work), self.count, 1
        while count > FAN_IN:  # Spark's own tree would merge parts that are not neighbours
            count, width = -(-count // FAN_IN), width * FAN_IN
            keyed = states.keyBy(lambda item, width=width: item.number // width)
            states = keyed.groupByKey(count, int).map(lambda group: merge(list(group[1])))
        return merge(states.collect())

    def _map(self, work: Callable[[Item], Item]) -> Any:
        return self.items.map(work)

    def _shuffle(
        self,
        split: Callable[[Item], list[Item]],
        gather: Callable[[int, Iterable[Item]], Item],
        count: int,
    ) -> Any:
        pieces = self.items.flatMap(lambda item: enumerate(split(item))).partitionBy(count, int)
        return pieces.mapPartitionsWithIndex(
            lambda target, own: [gather(target, (piece for _, piece in own))]
        )


def _release(items: Any) -> None:
    with suppress(Exception):  # the session may have been stopped
        items.unpersist()
