"""Parts as the partitions of a Dask bag, kept on the workers."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import dask
import dask.bag

from offby.engine.cluster import FAN_IN, ClusterParts, Item, item_from_source
from offby.engine.parts import Part, State


class DaskParts(ClusterParts):
    """The Dask engine. `items` is a bag, each of whose partitions is a list of one item."""

    @classmethod
    def of(cls, frame: Any, read: Callable[[Any], Part]) -> "DaskParts":
        """A Dask frame's partitions as parts. `read` takes one partition, as a pandas frame."""
        partitions = frame.to_delayed()
        read_later = dask.delayed(_read_partition, pure=False)
        tasks = [read_later(number, read, rows) for number, rows in enumerate(partitions)]
        return cls(_persisted(dask.bag.from_delayed(tasks)), len(partitions))

    def _reduce(
        self,
        summarise: Callable[[Item[Part]], Item[State | None]],
        merge: Callable[[list[Item[State | None]]], Item[State | None]],
    ) -> Item[State | None]:
        tree = self.items.map(summarise).reduction(merge, merge, split_every=FAN_IN)
        total: Item[State | None] = tree.compute(scheduler=_scheduler())
        return total

    def _map(self, transform: Callable[[Item[Part]], Item[Part]]) -> dask.bag.Bag:
        return _persisted(self.items.map(transform))

    def _shuffle(
        self,
        split: Callable[[Item[Part]], list[Item[Part]]],
        gather: Callable[[int, Iterable[Item[Part]]], Item[Part]],
        count: int,
    ) -> dask.bag.Bag:
        split_later = dask.delayed(lambda partition: split(*partition), nout=count, pure=False)
        gather_later = dask.delayed(lambda target, *pieces: [gather(target, pieces)], pure=False)
        partitions = self.items.to_delayed(optimize_graph=False)
        by_source = [list(split_later(partition)) for partition in partitions]
        by_target = zip(*by_source, strict=True)
        tasks = [gather_later(target, *pieces) for target, pieces in enumerate(by_target)]
        return _persisted(dask.bag.from_delayed(tasks))


def _read_partition(number: int, read: Callable[[Any], Part], rows: Any) -> list[Item[Part]]:
    """A partition of the user's frame as a partition of the bag: a list of one item."""
    return [item_from_source(number, partial(read, rows))]


def _persisted(items: dask.bag.Bag) -> dask.bag.Bag:
    """The bag, computed and kept on the workers, so that later passes do not compute it again."""
    return items.persist(scheduler=_scheduler())


def _scheduler() -> str | None:
    """The scheduler to ask Dask for: None, for the one that the user has set up, or else threads.

    With none set up, a bag would start processes, where a frame uses threads.
    """
    return None if dask.config.get("scheduler", None) else "threads"
