"""Figures by segment, model and metric. They are arrays, and a cell becomes an object on demand."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields
from itertools import groupby, product
from typing import Any, Literal, TypeVar, overload

import numpy as np
from numpy.typing import NDArray

from offby.array_types import Numbers, Objects
from offby.errors import OffbyError
from offby.results.setup import Segment

Verdict = Literal["better", "worse", "equivalent", "undecided"]


@dataclass(frozen=True)
class Estimate:
    """`note` says why the value or the interval is missing, or why to doubt the interval."""

    model: str
    metric: str
    segment: Segment
    n: int
    value: float | None
    low: float | None
    high: float | None
    note: str | None


@dataclass(frozen=True)
class SegmentComparison:
    """As a `Comparison`, in one segment. The intervals of all segments hold together."""

    model: str
    metric: str
    segment: Segment
    n: int
    baseline: str
    difference: float | None
    low: float | None
    high: float | None
    relative_difference: float | None
    verdict: Verdict


Cell = TypeVar("Cell", Estimate, SegmentComparison)


@dataclass(frozen=True, eq=False)
class Scores:
    """The segments of one key, or all rows as one segment without labels.

    Each of `figures` is indexed by segment, model and metric: floats, with NaN for none, or text.
    """

    labels: dict[str, Objects]  # by column
    n: NDArray[np.int64]
    models: tuple[str, ...]
    metrics: tuple[str, ...]
    figures: dict[str, Numbers]

    @property
    def key(self) -> str:
        return "+".join(self.labels)

    @property
    def shape(self) -> tuple[int, int, int]:
        return len(self.n), len(self.models), len(self.metrics)

    def segment(self, index: int) -> Segment:
        return {column: labels[index] for column, labels in self.labels.items()}

    def find(self, segment: Segment) -> int | None:
        if segment.keys() != self.labels.keys():
            return None
        fits = np.ones(len(self.n), bool)
        for column, label in segment.items():
            fits &= self.labels[column] == label
        return int(fits.argmax()) if fits.any() else None

    def column(self, figure: str, model: str, metric: str) -> Numbers:
        """One figure for every segment."""
        return self.figures[figure][:, self.models.index(model), self.metrics.index(metric)]

    def any_worse(self) -> Any:
        """Of comparisons: for each segment, whether some model is shown to be worse there."""
        return (self.figures["verdict"] == "worse").any(axis=(1, 2))

    def cell(self, kind: type[Cell], index: int, model: str, metric: str) -> Cell:
        at = index, self.models.index(model), self.metrics.index(metric)
        found = {name: values.item(at) for name, values in self.figures.items()}
        known: dict[str, Any] = {name: None if v != v else v for name, v in found.items()}
        return kind(model, metric, self.segment(index), int(self.n[index]), **known)


class Cells(Sequence[Cell]):
    """Tables of scores, read as one sequence of cells."""

    def __init__(self, kind: type[Cell], tables: Iterable[Scores] = ()) -> None:
        self.kind: type[Cell] = kind
        self.tables = tuple(tables)

    @classmethod
    def of(cls, kind: type[Cell], cells: Iterable[Cell]) -> "Cells[Cell]":
        runs = groupby(cells, lambda cell: tuple(cell.segment))
        return cls(kind, [_table(list(run)) for _, run in runs])

    def table(self, key: str = "") -> Scores | None:
        """That of a key in `by`, or else of all rows."""
        return next((table for table in self.tables if table.key == key), None)

    def __len__(self) -> int:
        return sum(math.prod(table.shape) for table in self.tables)

    def __iter__(self) -> Iterator[Cell]:
        for table in self.tables:
            for at in product(range(len(table.n)), table.models, table.metrics):
                yield table.cell(self.kind, *at)

    @overload
    def __getitem__(self, index: int) -> Cell: ...

    @overload
    def __getitem__(self, index: slice) -> tuple[Cell, ...]: ...

    def __getitem__(self, index: int | slice) -> Cell | tuple[Cell, ...]:
        if isinstance(index, slice):
            return tuple(self[at] for at in range(len(self))[index])
        index = range(len(self))[index]
        for table in self.tables:
            if index < math.prod(table.shape):
                break
            index -= math.prod(table.shape)
        segment, model, metric = map(int, np.unravel_index(index, table.shape))
        return table.cell(self.kind, segment, table.models[model], table.metrics[metric])

    def __eq__(self, other: object) -> bool:
        same_size = isinstance(other, Sequence) and len(self) == len(other)
        return same_size and all(a == b for a, b in zip(self, other, strict=True))  # type: ignore[call-overload]

    def __repr__(self) -> str:
        return f"<{len(self):,} of {self.kind.__name__}>" if len(self) > 100 else repr(self[:])


def _table(cells: list[Cell]) -> Scores:
    models = tuple(dict.fromkeys(cell.model for cell in cells))
    metrics = tuple(dict.fromkeys(cell.metric for cell in cells))
    firsts = cells[:: len(models) * len(metrics)]
    grid = [
        (c.segment, c.n, model, metric) for c in firsts for model in models for metric in metrics
    ]
    if grid != [(cell.segment, cell.n, cell.model, cell.metric) for cell in cells]:
        raise OffbyError("its figures do not cover every segment, model and metric")
    figures = {
        own.name: np.array(
            [getattr(cell, own.name) for cell in cells],
            np.float64 if own.type == float | None else object,
        ).reshape(len(firsts), len(models), len(metrics))
        for own in fields(cells[0])[4:]
    }
    labels = {c: np.array([cell.segment[c] for cell in firsts], object) for c in cells[0].segment}
    return Scores(labels, np.array([cell.n for cell in firsts]), models, metrics, figures)
