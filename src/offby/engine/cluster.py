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
from typing import Any, Generic, TypeVar, cast

import numpy as np

from offby.array_types import Numbers
from offby.engine import threads
from offby.engine.parts import (
    Column,
    Part,
    Parts,
    Route,
    State,
    Transform,
    compact,
    joined,
    merged,
    rows_of,
    size_of,
    sorted_by_target,
)
from offby.errors import OffbyError

FAN_IN = 16  # how many states meet at each node of the tree

Value = TypeVar("Value")


@dataclass
class Item(Generic[Value]):
    """What travels on a cluster: a part, a piece of one or a state, with its number and checksum.

    A refusal travels as the value, so that it is raised whole, and not in the cluster's wrapping.
    """

    number: int  # of the part, or of the first of those that were merged
    checksum: int  # the sum of those of the source's parts that it was made from
    value: Value | OffbyError


@dataclass
class FrameOrigin:
    """What the user's frame held at first. All the parts that are made from it share this."""

    checksum: int | None = None  # of all the source's parts, as first seen


@dataclass
class ClusterParts(Parts):
    """Parts on a cluster, with the checks that do not depend on which kind it is.

    A subclass only moves items about, in `_reduce`, `_map` and `_shuffle`.
    """

    items: Any  # the engine's own collection, which holds an Item for each part
    count: int
    origin: FrameOrigin = field(default_factory=FrameOrigin)
    # How often the items' checksums hold the origin's. After a shuffle, each part has the whole.
    checksum_copies: int = 1
    views: tuple[Transform, ...] = ()  # still to be applied to `items`

    def fold(
        self,
        summarise: Callable[[int, Part], State | None],
        merge: Callable[[State, State], State],
        only: Sequence[int] | None = None,
    ) -> State | None:
        """The parts' states merged in order. It refuses a frame whose rows have changed.

        `only` is ignored, since the check needs the checksum of every part.
        """
        total: Item[State | None] = self._reduce(
            partial(_applied, self.views, summarise), partial(_merged_states, merge)
        )
        if self.origin.checksum is None:
            self.origin.checksum = total.checksum // self.checksum_copies
        if total.checksum != self.origin.checksum * self.checksum_copies:
            raise changed_frame_refusal()
        if isinstance(total.value, OffbyError):
            raise total.value
        return total.value

    def map(self, transform: Transform) -> Parts:
        items = self._map(partial(_applied, self.views, transform))
        return type(self)(items, self.count, self.origin, self.checksum_copies)

    def view(self, transform: Transform) -> Parts:
        viewed = copy(self)
        viewed.views, viewed.sizes = (*self.views, transform), None
        return viewed

    def shuffle(self, route: Route, count: int) -> Parts:
        items = self._shuffle(partial(_split, self.views, route, count), _gathered, count)
        return type(self)(items, count, self.origin, self.checksum_copies * count)

    @abstractmethod
    def _reduce(
        self,
        summarise: Callable[[Item[Part]], Item[State | None]],
        merge: Callable[[list[Item[State | None]]], Item[State | None]],
    ) -> Item[State | None]:
        """The state of all the items, merged in a tree of neighbours, as their order matters."""

    @abstractmethod
    def _map(self, transform: Callable[[Item[Part]], Item[Part]]) -> Any:
        """The engine's collection of the transformed items, kept on the workers."""

    @abstractmethod
    def _shuffle(
        self,
        split: Callable[[Item[Part]], list[Item[Part]]],
        gather: Callable[[int, Iterable[Item[Part]]], Item[Part]],
        count: int,
    ) -> Any:
        """The engine's collection of `count` new items, kept on the workers.

        `split` cuts an item into a piece for each new part, and `gather` joins the pieces of one.
        """


def changed_frame_refusal() -> OffbyError:
    """The refusal of a frame that does not give the same rows each time it is computed."""
    return OffbyError(
        "The frame gave different rows when it was read again. Fix its random seeds and its "
        "order, or save it to Parquet and score that."
    )


def item_from_source(number: int, read: Callable[[], Part]) -> Item[Part]:
    """A part as it is read from the user's frame, with the checksum that later items inherit."""
    try:
        part = read()
    except OffbyError as refusal:
        return Item(number, 0, refusal)
    checksum = number  # so that parts which swap places are noticed too
    for column in part.values():
        checksum = _checksum_with(column, checksum)
    return Item(number, checksum, compact(part))


def _checksum_with(column: Column, checksum: int) -> int:
    """A running CRC-32 continued over a column's values, however they lie in memory."""
    if isinstance(column, np.ndarray):
        return _crc32(np.ascontiguousarray(column), checksum)
    import pyarrow as pa

    try:  # as text, since Arrow's own buffers may hold anything under a missing value
        text = pa.concat_arrays([column.cast(pa.large_string()).fill_null("")])
    except pa.ArrowException:
        return checksum  # lists and the like, which are never used
    _, offsets, characters = cast("list[bytes]", text.buffers())
    ends = np.frombuffer(offsets, np.int64, len(text) + 1)
    return zlib.crc32((characters or b"")[: ends[-1]], _crc32(ends, checksum))


def _crc32(values: Numbers, checksum: int) -> int:
    """A running CRC-32 continued over the bytes of a contiguous array, without a copy."""
    return zlib.crc32(cast(bytes, values), checksum)  # NumPy's stubs hide that it is a buffer


def _applied(
    views: Iterable[Transform], function: Callable[[int, Part], Value], item: Item[Part]
) -> Item[Value]:
    """An item with the pending views and then a function applied to its part, on a worker.

    A refusal, whether it arrives or is raised here, becomes the new item's value.
    """
    if isinstance(item.value, OffbyError):
        return Item(item.number, item.checksum, item.value)
    part = item.value
    try:
        with threads.alone():
            for view in views:
                part = view(item.number, part)
            return Item(item.number, item.checksum, function(item.number, part))
    except OffbyError as refusal:
        return Item(item.number, item.checksum, refusal)


def _merged_states(
    merge: Callable[[State, State], State], items: Iterable[Item[State | None]]
) -> Item[State | None]:
    """One item with the states of several merged: a node in a fold's tree."""
    return _combined(lambda states: merged(states, merge), items)


def _gathered(target: int, pieces: Iterable[Item[Part]]) -> Item[Part]:
    """The new part of a shuffle that has the number `target`, joined from the pieces sent to it."""
    return replace(_combined(joined, pieces), number=target)


def _combined(combine: Callable[[list[Value]], Value], items: Iterable[Item[Value]]) -> Item[Value]:
    """One item from several, with their values combined in order and their checksums added.

    If any holds a refusal, the earliest is passed on instead, as the local engine would raise it.
    """
    items = sorted(items, key=lambda item: item.number)
    number, checksum = items[0].number, sum(item.checksum for item in items)
    values = []
    for item in items:
        if isinstance(item.value, OffbyError):
            return Item(number, checksum, item.value)
        values.append(item.value)
    return Item(number, checksum, combine(values))


def _split(
    views: tuple[Transform, ...], route: Route, count: int, item: Item[Part]
) -> list[Item[Part]]:
    """An item cut into a piece for each new part of a shuffle. A refusal goes to all of them."""

    def pieces_of(number: int, part: Part) -> list[Part]:
        """A part's rows for each target, each small enough to travel alone."""
        if not size_of(part):
            return [{}] * count
        part, edges = sorted_by_target(part, route(number, part), count)
        return [compact(rows_of(part, slice(*span))) for span in pairwise(edges)]

    outcome = _applied(views, pieces_of, item).value
    if isinstance(outcome, OffbyError):
        return [Item(item.number, item.checksum, outcome) for _ in range(count)]
    return [Item(item.number, item.checksum, piece) for piece in outcome]
