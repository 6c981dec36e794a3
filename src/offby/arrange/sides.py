"""Rows split by file or by label, and whether those sides hold the same cases or other ones."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from offby.arrange.values import (
    Hashes,
    Indices,
    Mask,
    first_rows,
    hashed,
    is_date,
    numbered,
    texts_of,
)
from offby.engine.parts import Part, size_of
from offby.engine.store import Store
from offby.groups import scrambled
from offby.read.columns import Label, Number

SIDE, POSITION = "side", "position"  # a row's side, and its number among that side's rows
SAME_ACTUAL = 1e-5  # relative, so that a float32 copy agrees
MOST_SIDES = 25_000
_SKETCHED_ROWS = 1 << 18


@dataclass(frozen=True, eq=False)
class Sides:
    """Each has a table's number, or 0 for any table, and then its labels."""

    store: Store  # with SIDE and POSITION
    labels: list[tuple[Any, ...]]
    sizes: Indices
    firsts: list[int]  # each side's first row

    @classmethod
    def of(cls, store: Store, columns: list[str], starts: Indices | None = None) -> "Sides":
        """With `starts`, each table is a side too. Past MOST_SIDES, the store is of no use."""
        if not columns:
            starts = np.array([0, len(store)]) if starts is None else starts
            labels = [(table,) for table in range(len(starts) - 1)]
            return cls(store.view(partial(_by_table, starts)), labels, np.diff(starts), [*starts])

        def coded(part: Part, start: int) -> tuple[Indices, Indices]:
            if starts is None:
                tables = np.zeros(size_of(part), np.intp)
                return tables, numbered(part[Label(name)] for name in columns)
            tables = _by_table(starts, part, start)[SIDE]
            return tables, numbered([tables, *(part[Label(name)] for name in columns)])

        def counted(part: Part, start: int) -> list[Any]:
            tables, codes = coded(part, start)
            rows = first_rows(codes)[: MOST_SIDES + 1]
            texts = (_names(part[Label(name)].take(rows)) for name in columns)
            own = list(zip(tables[rows].tolist(), *texts, strict=True))
            return [(start, own, np.bincount(codes)[: len(rows)], rows + start)]

        numbers: dict[tuple[Any, ...], int] = {}
        sizes, firsts, known = np.zeros(2 * MOST_SIDES + 2, np.intp), dict[int, int](), {}
        for start, own, counts, rows in store.fold(counted, list.__add__):
            sides = np.array([numbers.setdefault(label, len(numbers)) for label in own])
            firsts = dict(zip(sides.tolist(), rows.tolist(), strict=True)) | firsts
            known[start] = sides, sizes[sides]
            np.add.at(sizes, sides, counts)
            if len(numbers) > MOST_SIDES:
                break

        def marked(part: Part, start: int) -> Part:
            codes, (sides, earlier) = coded(part, start)[1], known[start]
            counts, ranks = np.bincount(codes), np.empty(len(codes), np.intp)
            ranks[codes.astype(np.uint16).argsort(kind="stable")] = np.arange(len(codes))
            ranks += (earlier - counts.cumsum() + counts)[codes]
            return part | {SIDE: sides[codes], POSITION: ranks}

        first = [firsts[side] for side in range(len(numbers))]
        return cls(store.view(marked), list(numbers), sizes[: len(numbers)], first)

    def share_keys(self, keys: list[str]) -> Mask:
        """For each side after the first, whether it holds at least half of the same keys."""
        work = partial(_keyed, _threshold(self.store), keys)
        sketch = _Sketch.of(self.store.fold(work, list.__add__))
        counts = np.bincount(sketch.sides, minlength=len(self.sizes))
        shared = np.bincount(sketch.sides[sketch.sides[sketch.firsts] == 0], minlength=len(counts))
        return np.asarray((2 * shared >= np.minimum(counts, counts[0])) & (shared > 0))[1:]

    def overlap(self, actual: str, keys: list[str]) -> tuple[Mask, bool]:
        """Whether each side's actual values are too like the last one's to be other rows; and
        whether many rows come again in another side, with the same keys and actual value."""
        threshold, column, count = _threshold(self.store), Number(actual), len(self.sizes)

        def sketched(part: Part, _: int) -> list[Any]:
            values, sides = part[column].astype(np.float64, copy=False), part[SIDE]
            with np.errstate(over="ignore"):
                single = np.nan_to_num(values.astype(np.float32) + np.float32(0), copy=False)
            by_value = scrambled(single.view(np.uint32).astype(np.uint64))
            sums = np.zeros(count, np.uint64)
            np.add.at(sums, sides, by_value)
            hashes = [scrambled(part[POSITION].astype(np.uint64)), by_value]
            hashes += [hashed(part[Label(name)] for name in keys)] if keys else []
            return [(sums, *(_chosen(own, threshold, sides, values) for own in hashes))]

        sums, *pieces = zip(*self.store.fold(sketched, list.__add__), strict=True)
        by_position, by_value, *by_key = map(_Sketch.of, pieces)
        sums, sizes = np.sum(sums, axis=0), self.sizes

        def per_side(sketch: _Sketch, weights: Any = None) -> NDArray[Any]:
            return np.bincount(sketch.sides, weights, count)

        values = by_position.values
        agrees = np.isclose(values, np.roll(values, 1), SAME_ACTUAL, 0, equal_nan=True)
        distinct = per_side(_Sketch.of([(values.view(np.uint64), by_position.sides, values, 1)]))
        in_order = per_side(by_position, agrees & by_position.follows) == per_side(by_position)
        are_equal = (in_order & (distinct >= 3))[1:] | ((distinct[1:] >= 10) & (np.diff(sums) == 0))
        # Values that often repeat are shared by chance.
        drawn = per_side(by_value)
        varies = (drawn >= 10) & (drawn >= 0.7 * per_side(by_value, by_value.counts))
        shared = per_side(by_value, by_value.follows)[1:] >= 0.95 * np.minimum(
            drawn[1:], drawn[:-1]
        )
        alike = (sizes[1:] < 2 * sizes[:-1]) & (sizes[:-1] < 2 * sizes[1:])
        same = (are_equal & (np.diff(sizes) == 0)) | (varies[1:] & varies[:-1] & shared & alike)
        return same, any(map(_comes_again, by_key))


@dataclass(frozen=True)
class _Sketch:
    """Each side's first row for some hashes, in order. A hash is in it for all sides or none."""

    hashes: Hashes
    sides: Indices
    values: NDArray[np.float64]
    counts: NDArray[Any]

    @classmethod
    def of(cls, pieces: Any) -> "_Sketch":
        columns = zip(*(np.broadcast_arrays(*piece) for piece in pieces), strict=True)
        hashes, sides, values, counts = map(np.concatenate, columns)
        order = np.lexsort((sides, hashes))
        is_new = np.ones(len(order), bool)
        is_new[1:] = (np.diff(hashes[order]) != 0) | (np.diff(sides[order]) != 0)
        rows, counts = order[is_new], np.bincount(is_new.cumsum() - 1, counts[order])
        return cls(hashes[rows], sides[rows], values[rows], counts)

    @property
    def firsts(self) -> Indices:
        return self.hashes.searchsorted(self.hashes)

    @property
    def follows(self) -> Mask:
        """Whether the side before has the same hash."""
        return np.asarray(
            (self.hashes == np.roll(self.hashes, 1)) & (self.sides == np.roll(self.sides, 1) + 1)
        )


def _names(labels: Any) -> list[str]:
    """Each date is spelled alone, or its name would depend on the others in its part."""
    if not is_date(labels):
        return texts_of(labels)
    return [texts_of(labels[row : row + 1])[0] for row in range(len(labels))]


def _by_table(starts: Indices, part: Part, start: int) -> Part:
    end = start + size_of(part)
    counts = np.diff(starts.clip(start, end))
    tables = np.repeat(np.arange(len(counts)), counts)
    return part | {SIDE: tables, POSITION: np.arange(start, end) - np.repeat(starts[:-1], counts)}


def _threshold(store: Store) -> np.uint64:
    return np.uint64(min(2**64 * _SKETCHED_ROWS // len(store), 2**64 - 1))


def _chosen(hashes: Hashes, threshold: np.uint64, sides: Indices, values: Any) -> tuple[Any, ...]:
    rows = np.flatnonzero(hashes <= threshold)
    own = _Sketch.of([(hashes[rows], sides[rows], values[rows], 1)])
    return own.hashes, own.sides, own.values, own.counts


def _keyed(threshold: np.uint64, keys: list[str], part: Part, _: int) -> list[Any]:
    hashes = hashed(part[Label(name)] for name in keys)
    return [_chosen(hashes, threshold, part[SIDE], part[SIDE])]


def _comes_again(sketch: _Sketch) -> bool:
    again = (sketch.sides != sketch.sides[sketch.firsts]) & np.isfinite(sketch.values)
    values, earlier = sketch.values[again], sketch.values[sketch.firsts[again]]
    if sketch.counts[again].sum() < 0.1 * sketch.counts.sum() or len(np.unique(values)) < 3:
        return False
    agrees = abs(values - earlier) <= 0.01 * abs(values)
    return bool(np.mean(agrees[(values != 0) | (earlier != 0)]) >= 0.95)  # zeros agree by chance
