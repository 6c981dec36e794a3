"""One model's rows, and the fold that every computation over them goes through."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from offby.engine import threads
from offby.metrics.definition import Floats, Rows

Indices = NDArray[np.intp]

SAMPLE_ROWS = 1 << 16


class Batch(Rows):
    """A block of rows with its weights and its place in the data set."""

    __slots__ = ("_scratch", "start", "weight")

    def __init__(
        self,
        actual: Floats,
        predicted: Floats,
        weight: Floats | None,
        start: int,
        scratch: Iterator[Floats] | None = None,
        scale: Floats | None = None,
    ):
        super().__init__(actual, predicted, scale)
        self._scratch = scratch
        self.weight = weight
        self.start = start

    @property
    def span(self) -> slice:
        return slice(self.start, self.start + len(self.actual))

    def effective_rows(self) -> float:
        return len(self.actual) if self.weight is None else effective_count(self.weight)

    def spare(self) -> Floats:
        size = len(self.actual)
        return np.empty(size) if self._scratch is None else next(self._scratch)[:size]

    def weighted(self, values: NDArray[Any]) -> NDArray[Any]:
        return values if self.weight is None else np.multiply(values, self.weight, out=self.spare())


# A summary turns a batch into a state. States merge with `+`, and hold no view of a term.
Summary = Callable[[Batch], Any]


class Data(Protocol):
    """One model's rows, which are reached only by folding over them or through a sample."""

    def __len__(self) -> int: ...

    @property
    def weighted(self) -> bool: ...

    def fold(self, summaries: Sequence[Summary]) -> list[Any]: ...

    def sample(self, size: int = SAMPLE_ROWS) -> Batch: ...


@dataclass(slots=True)
class Dataset:
    """Columns in memory, of any numeric type. They become float64 block by block."""

    actual: NDArray[Any]
    predicted: NDArray[Any]
    weight: NDArray[Any] | None = None
    has_zero_weights: bool = False
    scale: Floats | None = None

    def __len__(self) -> int:
        return len(self.actual)

    @property
    def weighted(self) -> bool:
        return self.weight is not None

    def fold(self, summaries: Sequence[Summary], start: int = 0) -> list[Any]:
        """Run all the summaries in one pass over the rows, and give each one's merged state."""

        def summarise(block: slice, scratch: Iterator[Floats] | None) -> list[Any]:
            batch = self._batch(block, start + block.start, scratch)
            return [summary(batch) for summary in summaries]

        # Rows outside a metric's domain are counted and refused later, not warned about.
        with np.errstate(all="ignore"):
            size = len(self.actual)
            return threads.fold(
                size, threads.block_rows(size, len(summaries)), summarise, merge_each
            )

    def sample(self, size: int = SAMPLE_ROWS) -> Batch:
        """The rows at `sample_positions`."""
        with np.errstate(all="ignore"):
            return self._batch(sample_positions(len(self), size), 0)

    def whole(self) -> Batch:
        return self._batch(slice(None), 0)

    def take(self, rows: NDArray[Any] | slice) -> "Dataset":
        weight, scale = (None if c is None else c[rows] for c in (self.weight, self.scale))
        return Dataset(
            self.actual[rows], self.predicted[rows], weight, self.has_zero_weights, scale
        )

    def _batch(
        self, rows: Indices | slice, start: int, scratch: Iterator[Floats] | None = None
    ) -> Batch:
        actual = np.asarray(self.actual[rows], dtype=np.float64)
        predicted = np.asarray(self.predicted[rows], dtype=np.float64)
        scale = None if self.scale is None else self.scale[rows]
        if self.weight is None:
            return Batch(actual, predicted, None, start, scratch, scale)
        weight = np.asarray(self.weight[rows], dtype=np.float64)
        if self.has_zero_weights:
            # A row of weight 0 is no row. A missing value stays, so that it is still refused.
            keep = (weight > 0) | ~np.isfinite(actual - predicted)
            actual, predicted, weight = actual[keep], predicted[keep], weight[keep]
            scale = None if scale is None else scale[keep]
        return Batch(actual, predicted, weight, start, scratch, scale)


def effective_count(weights: Floats) -> float:
    """How many equal weights would carry as much information (Kish's formula)."""
    return float(weights.sum() ** 2 / np.square(weights).sum())


@lru_cache(maxsize=4)
def sample_positions(rows: int, size: int = SAMPLE_ROWS) -> Indices:
    """Every row, or one at random from each of `size` stretches: no period can fool that."""
    if rows <= size:
        return np.arange(rows)
    edges = np.arange(size + 1) * rows // size
    return edges[:-1] + (np.random.default_rng(0).random(size) * np.diff(edges)).astype(np.intp)


def merge_each(left: list[Any], right: list[Any]) -> list[Any]:
    return [a + b for a, b in zip(left, right, strict=True)]
