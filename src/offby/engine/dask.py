"""Parts as the partitions of a Dask bag, kept on the workers."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import dask
import dask.bag

from offby.engine.cluster import FAN_IN, ClusterParts, Item, first_item
from offby.engine.parts import Part


class DaskParts(ClusterParts):
    @classmethod
    def of(cls, frame: Any, read: Callable[[Any], Part]) -> "DaskParts":
        """`read` takes one partition, as a pandas frame."""
        partitions = frame.to_delayed()
        first = dask.delayed(_first, pure=False)
        items = dask.bag.from_delayed([first(i, read, rows) for i, rows in enumerate(partitions)])
        return cls(_kept(items), len(partitions))

    def _reduce(self, work: Callable[[Item], Item], merge: Callable[[list[Item]], Item]) -> Item:
        tree = self.items.map(work).reduction(merge, merge, split_every=FAN_IN)
        found: Item = tree.compute(scheduler=_scheduler())
        return found

    def _map(self, work: Callable[[Item], Item]) -> Any:
        return _kept(self.items.map(work))

    def _shuffle(
        self,
        split: Callable[[Item], list[Item]],
        gather: Callable[[int, Iterable[Item]], Item],
        count: int,
    ) -> Any:
        splitter = dask.delayed(lambda items: split(*items), nout=count, pure=False)
        pieces = [list(splitter(items)) for items in self.items.to_delayed(optimize_graph=False)]
        gatherer = dask.delayed(lambda target, *own: [gather(target, own)], pure=False)
        parts = [gatherer(target, *own) for target, own in enumerate(zip(*pieces, strict=True))]
        return _kept(dask.bag.from_delayed(parts))


def _first(number: int, read: Callable[[Any], Part], rows: Any) -> list[Item]:
    return [first_item(number, partial(read, rows))]


def _kept(items: Any) -> Any:
    return items.persist(scheduler=_scheduler())


def _scheduler() -> Any:
    """The user's own. With none, a bag would start processes, where a frame uses threads."""
    return None if dask.config.get("scheduler", None) else "threads"
