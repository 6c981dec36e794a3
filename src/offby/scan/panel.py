"""Several models on the same rows, in resampling order, wherever the rows live."""

import operator
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from offby.engine import parts as engine
from offby.engine import threads
from offby.engine.parts import Part, rows_of, size_of
from offby.groups import Key
from offby.results import Structure
from offby.scan.dataset import (
    SAMPLE_ROWS,
    Batch,
    Dataset,
    Indices,
    Summary,
    merge_each,
    sample_positions,
)
from offby.engine.store import Store

ACTUAL, WEIGHT, SCALE = "actual", "weight", "scale"
STEP = "step"  # rises with the time, or is the same within a cluster

Found = TypeVar("Found")
Condition = Callable[[Part], NDArray[np.bool_]]
View = Callable[[Part, int], Dataset]


def predictions(model: str) -> str:
    return f"predicted {model}"


def dataset(part: Part, model: str) -> Dataset:
    return Dataset(part[ACTUAL], part[predictions(model)], part.get(WEIGHT), scale=part.get(SCALE))


@dataclass(frozen=True, eq=False)
class StoredData:
    """One model's rows in a store, as `view` presents each part."""

    store: Store
    view: View
    size: int
    weighted: bool

    def __len__(self) -> int:
        return self.size

    def fold(self, summaries: Sequence[Summary]) -> list[Any]:
        view = self.view

        def work(part: Part, start: int) -> list[Any] | None:
            data = view(part, start)
            return data.fold(summaries, start) if len(data) else None

        states: list[Any] = self.store.fold(work, merge_each)
        return states

    def sample(self, size: int = SAMPLE_ROWS) -> Batch:
        drawn = self.view(self.store.sample, 0)
        return drawn.sample(size)


@dataclass(frozen=True, eq=False)
class Panel:
    """Every resampling unit is one run of rows. `unsorted` holds them in the input's order."""

    store: Store
    names: tuple[str, ...]
    weighted: bool
    structure: Structure = "rows"
    unsorted: Store | None = None

    def __len__(self) -> int:
        return len(self.store)

    def data(self, model: str, view: View | None = None, size: int | None = None) -> StoredData:
        view = view or (lambda part, _: dataset(part, model))
        return StoredData(self.store, view, len(self) if size is None else size, self.weighted)

    @property
    def models(self) -> dict[str, StoredData]:
        return {model: self.data(model) for model in self.names}

    @property
    def first(self) -> StoredData:
        return self.data(self.names[0])

    def fold_models(self, summaries: Sequence[Summary]) -> list[list[Any]]:
        """The same summaries of every model, in one pass."""
        names = self.names
        states: list[list[Any]] = self.store.fold(
            lambda part, start: [dataset(part, name).fold(summaries, start) for name in names],
            lambda left, right: list(map(merge_each, left, right)),
        )
        return states

    def sample(self, size: int) -> Part:
        drawn = self.store.sample
        return rows_of(drawn, sample_positions(size_of(drawn), size))

    def where(self, condition: Condition, names: Sequence[str] | None = None) -> "Panel":
        """Some rows, of these models or of all."""
        chosen = replace(self, names=tuple(names or self.names), unsorted=None)
        return replace(chosen, store=self.store.where(condition, chosen._scored_columns))

    def each_segment(self, key: Key, work: Callable[["Panel", str], Found]) -> list[Found]:
        """In the order of the labels. Segments that fit in memory are worked on where they lie."""
        column, labels, wanted = key.codes, key.labels, self._scored_columns
        shape = self.names, self.weighted, self.structure
        parts, found = self.store.parts, {}
        if parts.count > 1:
            sizes = self.store.fold(lambda p, _: np.bincount(p[column], None, len(labels)), np.add)
            for code in np.flatnonzero(large := sizes > engine.PART_ROWS).tolist():
                found[code] = work(self.where(lambda p, c=code: p[column] == c), labels[code])  # type: ignore[misc]
            if not sizes[~large].any():
                return list(found.values())
            homes = np.where(large, -1, np.where(large, 0, sizes).cumsum() // engine.PART_ROWS)
            parts = parts.shuffle(lambda _, part: homes[part[column]], int(homes.max()) + 1)

        def own(_: int, part: Part) -> dict[int, Found] | None:
            if not size_of(part):
                return None
            scored = {name: part[name] for name in wanted if name in part}
            return {
                code: work(Panel(Store.whole(rows_of(scored, rows)), *shape), labels[code])
                for code, rows in _members(part[column], len(labels))
            }

        # Small segments keep Python busy, so more threads would only fight over it.
        with threads.alone() if parts.count > 1 else nullcontext():
            found |= parts.fold(own, operator.or_) or {}
        return [found[code] for code in sorted(found)]

    @property
    def steps(self) -> int:
        """How many times or clusters there are; or else, rows."""
        return self._steps_before[-1][0] if self._has_steps else len(self)

    def rows_at(self, steps: Indices) -> Indices:
        """The first row of each of these steps, which must rise."""
        if not self._has_steps:
            return steps
        before = dict(zip(self.store.starts, self._steps_before, strict=True))

        def own(part: Part, start: int) -> list[Indices]:
            count, previous = before[start]
            firsts = np.flatnonzero(np.diff(part[STEP], prepend=previous) != 0) + start
            return [firsts[steps[(steps >= count) & (steps < count + len(firsts))] - count]]

        return np.concatenate(self.store.fold(own, list.__add__))

    @property
    def _has_steps(self) -> bool:
        return self.structure in ("time", "cluster")

    @cached_property
    def _steps_before(self) -> list[tuple[int, float]]:
        """For each part, and for the end: how many steps began before it, and the last one."""

        def ends(_: int, part: Part) -> tuple[float, int, float] | None:
            steps = part.get(STEP, ())
            return (
                (steps[0], int(np.count_nonzero(np.diff(steps))), steps[-1]) if len(steps) else None
            )

        found = [(0, np.nan)]
        for own in self.store.parts.each(ends):
            count, previous = found[-1]
            found.append((count + own[1] + int(own[0] != previous), own[2]) if own else found[-1])
        return found

    @property
    def _scored_columns(self) -> list[str]:
        return [ACTUAL, WEIGHT, SCALE, STEP, *map(predictions, self.names)]


def _members(codes: NDArray[np.integer], groups: int) -> list[tuple[int, Indices]]:
    order = codes.astype(np.min_scalar_type(groups)).argsort(kind="stable")  # sorts by radix
    members = np.split(order, np.bincount(codes, minlength=groups).cumsum()[:-1])
    return [(code, rows) for code, rows in enumerate(members) if len(rows)]
