"""Columns in parts, with each row's position known: the operations that analyses build on."""

from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache, partial
from itertools import accumulate
from typing import Any

import numpy as np

from offby.array_types import Indices, Mask
from offby.engine import parts as engine
from offby.engine.local import Loader, LocalParts
from offby.engine.parts import Part, Parts, compact, joined, rows_of, size_of

SAMPLE_ROWS = 1 << 16
FEW_ROWS = 1 << 16  # a selection this small is quicker to work on in one place
_FEW_PARTS = 8
ROW = "row"  # each row's position in the input. Without this column, nothing has moved


class Store:
    """Each function is called with a part and the position of its first row."""

    def __init__(self, parts: Parts, sizes: Sequence[int] | None = None) -> None:
        self.parts, self._sizes = parts, sizes or parts.sizes

    @classmethod
    def whole(cls, part: Part) -> "Store":
        return cls(LocalParts.whole(part))

    @classmethod
    def stacked(cls, stores: Sequence["Store"]) -> "Store":
        """Local stores with the same columns, one after another. Small neighbours are joined."""
        if len(stores) == 1:
            return stores[0]
        groups: list[list[Loader]] = []
        sizes: list[int] = []
        in_memory = True
        for store in stores:
            assert isinstance(store.parts, LocalParts)
            in_memory &= store.parts.in_memory
            for load, size in zip(store.parts.loaders, store.sizes, strict=True):
                if not sizes or sizes[-1] + size > engine.PART_ROWS // 4:
                    groups.append([])
                    sizes.append(0)
                groups[-1].append(load)
                sizes[-1] += size
        parts = LocalParts((partial(_loaded, group) for group in groups), sizes, in_memory)
        # To join a great many small parts again on every pass would cost more than to keep them.
        return cls(parts.map(lambda _, part: part) if max(map(len, groups)) > _FEW_PARTS else parts)

    def __len__(self) -> int:
        return self.starts[-1]

    @cached_property
    def sizes(self) -> list[int]:
        return [*map(int, self._sizes or self.parts.each(lambda _, part: size_of(part)))]

    @cached_property
    def starts(self) -> list[int]:
        return [0, *accumulate(self.sizes)]

    def fold(
        self,
        work: Callable[[Part, int], Any],
        merge: Callable[[Any, Any], Any],
        only: Sequence[int] | None = None,
    ) -> Any:
        starts = self.starts
        return self.parts.fold(
            lambda number, part: work(part, starts[number]) if size_of(part) else None, merge, only
        )

    def map(self, work: Callable[[Part, int], Part], sizes: Sequence[int] | None = None) -> "Store":
        return Store(self.parts.map(self._numbered(work)), sizes)

    def view(
        self, work: Callable[[Part, int], Part], sizes: Sequence[int] | None = None
    ) -> "Store":
        """Computed on each use. Without `sizes`, `work` must keep every row."""
        return Store(self.parts.view(self._numbered(work)), sizes or self.sizes)

    def assign(self, work: Callable[[Part, int], Part]) -> "Store":
        """With the columns that `work` gives added or replaced, and kept."""
        return Store(self.parts.assign(self._numbered(work)), self.sizes)

    def _numbered(self, work: Callable[[Part, int], Part]) -> Callable[[int, Part], Part]:
        starts = self.starts
        return lambda number, part: work(part, starts[number]) if size_of(part) else {}

    def take(self, positions: Indices) -> Part:
        """A bounded number of rows, in the order given, with their positions in the input."""
        wanted, order = positions, None
        if (np.diff(positions) <= 0).any():
            wanted, order = np.unique(positions, return_inverse=True)

        def own(part: Part, start: int) -> list[Part]:
            first, last = wanted.searchsorted([start, start + size_of(part)])
            return [{ROW: wanted[first:last]} | compact(rows_of(part, wanted[first:last] - start))]

        holders = np.flatnonzero(np.diff(wanted.searchsorted(self.starts))).tolist()
        rows = joined(self.fold(own, list.__add__, holders) or [])
        return rows if order is None else rows_of(rows, order)

    @cached_property
    def sample(self) -> Part:
        """All the rows, or an even sample. Smaller samples are drawn from it without a pass."""
        if len(self) <= SAMPLE_ROWS and self.parts.count == 1:
            return {ROW: np.arange(len(self))} | self.parts.each(lambda _, part: part)[0]
        return self.take(sample_positions(len(self)))

    def where(self, condition: Callable[[Part], Mask], names: list[str]) -> "Store":
        """These columns of the rows that meet a condition."""

        def chosen(part: Part, start: int) -> Part:
            rows = np.flatnonzero(condition(part))
            kept = {name: part[name] for name in (*names, ROW) if name in part}
            return {ROW: rows + start} | rows_of(kept, rows)

        found = self.map(chosen)
        if found.parts.count > 1 and 0 < len(found) <= FEW_ROWS:
            return Store.whole(found.sample)
        return found

    def sorted_by(self, name: str) -> "Store":
        """The rows in order of a column of positions. Those that tie keep their order."""
        parts = self.parts
        if parts.count > 1:
            count = -(-len(self) // engine.PART_ROWS)
            drawn = np.sort(self.view(lambda part, _: {name: part[name]}).sample[name])
            bounds = drawn[np.arange(1, count) * len(drawn) // count]
            parts = parts.shuffle(
                lambda _, part: bounds.searchsorted(np.asarray(part[name])), count
            )
        return Store(parts.map(partial(_in_order, name)))


def _in_order(name: str, _: int, part: Part) -> Part:
    if not size_of(part):
        return part
    offsets = part[name] - part[name].min()
    return rows_of(part, engine.stable_order(offsets, int(offsets.max()) + 1))


def _loaded(loaders: list[Loader]) -> Part:
    return joined(load() for load in loaders)


@lru_cache(maxsize=4)
def sample_positions(rows: int, size: int = SAMPLE_ROWS) -> Indices:
    """Every row, or one at random from each of `size` stretches: no period can fool that."""
    if rows <= size:
        return np.arange(rows)
    edges = np.arange(size + 1) * rows // size
    return edges[:-1] + (np.random.default_rng(0).random(size) * np.diff(edges)).astype(np.intp)
