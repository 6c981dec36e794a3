"""Figures by segment, model and metric. They are arrays, and a cell becomes an object on demand."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields
from itertools import groupby, product
from typing import Any, Literal, TypeVar, overload

import numpy as np
from numpy.typing import NDArray

from offby.array_types import Mask, Numbers, Objects
from offby.errors import OffbyError
from offby.results.setup import Segment

Verdict = Literal["better", "worse", "equivalent", "undecided"]

_MOST_CELLS_IN_A_REPR = 100
# The fields of a cell that say which cell it is. The rest are its figures.
_PLACING_FIELDS = ("model", "metric", "segment", "n")


@dataclass(frozen=True)
class Estimate:
    """One model's value of one metric in one segment, with its confidence interval.

    `note` says why the value or the interval is missing, or why to doubt the interval.
    """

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
    """A model's difference from the baseline in one segment, as a `Comparison` is over all rows.

    The intervals are simultaneous: those of all segments hold together.
    """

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
    """A table of estimates or comparisons for the segments of one key.

    All rows together are one segment without labels.

    Each of `figures` is indexed by segment, model and metric: floats, with NaN for none, or text.
    """

    labels: dict[str, Objects]  # by column, each segment's label
    n: NDArray[np.int64]  # each segment's count of rows
    models: tuple[str, ...]
    metrics: tuple[str, ...]
    figures: dict[str, Numbers]  # by the name of a cell's field, such as "value" or "verdict"
    # By segment and model, the rows where models have gaps. `n` then holds the most of any model.
    model_n: NDArray[np.int64] | None = None

    @property
    def counts(self) -> NDArray[np.int64]:
        """The rows behind the figures, by segment and model."""
        if self.model_n is None:
            return np.broadcast_to(self.n[:, None], self.shape[:2])
        return self.model_n

    @property
    def key(self) -> str:
        """The key as `by` spells it, such as "region+month". It is empty for all rows."""
        return "+".join(self.labels)

    @property
    def shape(self) -> tuple[int, int, int]:
        """The numbers of segments, models and metrics, which is the shape of each figure."""
        return len(self.n), len(self.models), len(self.metrics)

    def segment(self, index: int) -> Segment:
        """The labels of the segment at this index."""
        return {column: labels[index] for column, labels in self.labels.items()}

    def find(self, segment: Segment) -> int | None:
        """The index of the segment with these labels, or None if this table does not hold it."""
        if segment.keys() != self.labels.keys():
            return None
        matches = np.ones(len(self.n), bool)
        for column, label in segment.items():
            matches &= self.labels[column] == label
        return int(matches.argmax()) if matches.any() else None

    def column(self, figure: str, model: str, metric: str) -> Numbers:
        """One figure of one model and metric, for every segment."""
        return self.figures[figure][:, self.models.index(model), self.metrics.index(metric)]

    def any_worse(self) -> Mask:
        """For each segment of a table of comparisons, whether some model is shown to be worse."""
        is_worse: Mask = (self.figures["verdict"] == "worse").any(axis=(1, 2))
        return is_worse

    def cell(self, kind: type[Cell], index: int, model: str, metric: str) -> Cell:
        """The figures of one segment, model and metric as an object, with None in place of NaN."""
        position = index, self.models.index(model), self.metrics.index(metric)
        figures: dict[str, Any] = {}  # floats or text, as the fields of `kind` are
        for name, values in self.figures.items():
            figure = values.item(position)
            is_nan = figure != figure  # unlike math.isnan, this takes text too
            figures[name] = None if is_nan else figure
        rows = self.n[index] if self.model_n is None else self.model_n[position[:2]]
        return kind(model, metric, self.segment(index), int(rows), **figures)


class Cells(Sequence[Cell]):
    """Tables of scores, read as one sequence of cells: by table, segment, model and metric.

    A cell is made only when it is asked for, as a report may hold millions.
    """

    def __init__(self, kind: type[Cell], tables: Iterable[Scores] = ()) -> None:
        self.kind: type[Cell] = kind
        self.tables = tuple(tables)

    @classmethod
    def of(cls, kind: type[Cell], cells: Iterable[Cell]) -> "Cells[Cell]":
        """The tables that hold these cells, which come in their order, as in a saved result."""
        runs_by_key = groupby(cells, lambda cell: tuple(cell.segment))
        return cls(kind, [_as_table(list(run)) for _, run in runs_by_key])

    def table(self, key: str = "") -> Scores | None:
        """The table of a key in `by`, or by default that of all rows. None if there is none."""
        return next((table for table in self.tables if table.key == key), None)

    def __len__(self) -> int:
        return sum(math.prod(table.shape) for table in self.tables)

    def __iter__(self) -> Iterator[Cell]:
        for table in self.tables:
            for segment, model, metric in product(range(len(table.n)), table.models, table.metrics):
                yield table.cell(self.kind, segment, model, metric)

    @overload
    def __getitem__(self, index: int) -> Cell: ...

    @overload
    def __getitem__(self, index: slice) -> tuple[Cell, ...]: ...

    def __getitem__(self, index: int | slice) -> Cell | tuple[Cell, ...]:
        """The cell at a position that counts on from one table to the next, or a tuple of them."""
        if isinstance(index, slice):
            return tuple(self[position] for position in range(len(self))[index])
        index = range(len(self))[index]  # counts a negative index from the end, and checks bounds
        for table in self.tables:
            if index < math.prod(table.shape):
                break
            index -= math.prod(table.shape)
        segment, model, metric = map(int, np.unravel_index(index, table.shape))
        return table.cell(self.kind, segment, table.models[model], table.metrics[metric])

    def __eq__(self, other: object) -> bool:
        """Whether the other is any sequence of the same cells, such as a tuple."""
        if not isinstance(other, Sequence) or len(self) != len(other):
            return False
        return all(ours == theirs for ours, theirs in zip(self, other, strict=True))

    def __repr__(self) -> str:
        if len(self) > _MOST_CELLS_IN_A_REPR:
            return f"<{len(self):,} of {self.kind.__name__}>"
        return repr(self[:])


def _as_table(cells: list[Cell]) -> Scores:
    """The cells of one key as arrays. They must be a full grid of segments, models and metrics.

    The error's message continues the sentence with which `offby.load` refuses a file.
    """
    models = tuple(dict.fromkeys(cell.model for cell in cells))
    metrics = tuple(dict.fromkeys(cell.metric for cell in cells))
    first_of_each_segment = cells[:: len(models) * len(metrics)]
    full_grid = [
        (first.segment, model, metric)
        for first, model, metric in product(first_of_each_segment, models, metrics)
    ]
    if full_grid != [(cell.segment, cell.model, cell.metric) for cell in cells]:
        raise OffbyError("its figures do not cover every segment, model and metric")

    shape = len(first_of_each_segment), len(models), len(metrics)
    figures = {}
    for field in fields(cells[0]):
        if field.name not in _PLACING_FIELDS:
            values = [getattr(cell, field.name) for cell in cells]
            dtype = np.float64 if field.type == float | None else object
            figures[field.name] = np.array(values, dtype).reshape(shape)
    labels = {
        column: np.array([cell.segment[column] for cell in first_of_each_segment], object)
        for column in cells[0].segment
    }
    counts = np.array([cell.n for cell in cells]).reshape(shape)
    if np.ptp(counts, axis=2).any():
        raise OffbyError("its figures do not cover every segment, model and metric")
    model_n = counts[:, :, 0] if np.ptp(counts, axis=1).any() else None
    return Scores(labels, counts.max(axis=(1, 2)), models, metrics, figures, model_n)
