"""What Dask and Spark share: every part carries a checksum of the rows that it was made from.

A cluster computes a lost part again from its source. If that gives other rows, the checksums of
the next fold no longer add up to those of the first.
"""

import zlib
from abc import abstractmethod
from collections.abc import Callable, Iterable, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from offby.engine import threads
from offby.engine.parts import (
    Part,
    Parts,
    Route,
    State,
    compact,
    joined,
    merged,
    routed,
    rows_of,
    size_of,
)
from offby.errors import OffbyError

FAN_IN = 16  # how many states meet at each node of the tree

Work = Callable[[int, Part], Any]


@dataclass
class Item:
    """A part, a piece of one or a state. A refusal travels as the value, to be raised whole."""

    number: int
    checksum: int
    value: Any


@dataclass
class FrameOrigin:
    checksum: int | None = None  # of all the source's parts, as first seen


@dataclass
class ClusterParts(Parts):
    """`items` is the engine's own collection, which holds an Item for each part."""

    items: Any
    count: int
    origin: FrameOrigin = field(default_factory=FrameOrigin)
    repeats: int = 1  # after a shuffle, every part carries the whole of the last sum
    views: tuple[Work, ...] = ()  # still to be applied to `items`

    def fold(
        self,
        work: Callable[[int, Part], State | None],
        merge: Callable[[State, State], State],
        only: Sequence[int] | None = None,
    ) -> State | None:
        found = self._reduce(partial(_applied, (*self.views, work)), partial(_merged, merge))
        if self.origin.checksum is None:
            self.origin.checksum = found.checksum // self.repeats
        if found.checksum != self.origin.checksum * self.repeats:
            raise changed()
        if isinstance(found.value, OffbyError):
            raise found.value
        state: State | None = found.value
        return state

    def map(self, work: Callable[[int, Part], Part]) -> Parts:
        items = self._map(partial(_applied, (*self.views, work)))
        return type(self)(items, self.count, self.origin, self.repeats)

    def view(self, work: Callable[[int, Part], Part]) -> Parts:
        viewed = copy(self)
        viewed.views, viewed.sizes = (*self.views, work), None
        return viewed

    def shuffle(self, route: Route, count: int) -> Parts:
        items = self._shuffle(partial(_pieces, self.views, route, count), _gathered, count)
        return type(self)(items, count, self.origin, self.repeats * count)

    @abstractmethod
    def _reduce(self, work: Callable[[Item], Item], merge: Callable[[list[Item]], Item]) -> Item:
        """In a tree of neighbours."""

    @abstractmethod
    def _map(self, work: Callable[[Item], Item]) -> Any: ...

    @abstractmethod
    def _shuffle(
        self,
        split: Callable[[Item], list[Item]],
        gather: Callable[[int, Iterable[Item]], Item],
        count: int,
    ) -> Any:
        """`split` gives a piece for each new part, and `gather` takes those of one."""


def changed() -> OffbyError:
    return OffbyError(
        "The frame gave different rows when it was read again. Fix its random seeds and its "
        "order, or save it to Parquet and score that."
    )


def first_item(number: int, read: Callable[[], Part]) -> Item:
    try:
        part = read()
    except OffbyError as refusal:
        return Item(number, 0, refusal)
    checksum = number
    for column in part.values():
        for buffer in _contents(column):
            checksum = zlib.crc32(buffer, checksum)
    return Item(number, checksum, compact(part))


def _contents(column: Any) -> list[Any]:
    if isinstance(column, np.ndarray):
        return [np.ascontiguousarray(column)]
    import pyarrow as pa

    try:  # as text, since Arrow's own buffers may hold anything under a missing value
        text = pa.concat_arrays([column.cast(pa.large_string()).fill_null("")])
    except pa.ArrowException:
        return []  # lists and the like, which are never used
    ends = np.frombuffer(text.buffers()[1], np.int64, len(text) + 1)
    return [ends, (text.buffers()[2] or b"")[: ends[-1]]]


def _applied(works: Iterable[Work], item: Item) -> Item:
    if isinstance(value := item.value, OffbyError):
        return item
    try:
        with threads.alone():
            for work in works:
                value = work(item.number, value)
    except OffbyError as refusal:
        value = refusal
    return Item(item.number, item.checksum, value)


def _merged(merge: Callable[[Any, Any], Any], items: Iterable[Item]) -> Item:
    return _combined(lambda values: merged(values, merge), items)


def _gathered(target: int, pieces: Iterable[Item]) -> Item:
    return replace(_combined(joined, pieces), number=target)


def _combined(combine: Callable[[list[Any]], Any], items: Iterable[Item]) -> Item:
    items = sorted(items, key=lambda item: item.number)
    refusals = [item.value for item in items if isinstance(item.value, OffbyError)]
    value = refusals[0] if refusals else combine([item.value for item in items])
    return Item(items[0].number, sum(item.checksum for item in items), value)


def _pieces(views: tuple[Work, ...], route: Route, count: int, item: Item) -> list[Item]:
    def split(number: int, part: Part) -> list[Part]:
        if not size_of(part):
            return [{}] * count
        part, starts = routed(part, route(number, part), count)
        return [compact(rows_of(part, slice(*span))) for span in pairwise(starts)]

    pieces = _applied((*views, split), item).value
    pieces = pieces if isinstance(pieces, list) else [pieces] * count
    return [Item(item.number, item.checksum, piece) for piece in pieces]
