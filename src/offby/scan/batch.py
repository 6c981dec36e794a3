"""The rows that a query sees: one model's, a block at a time."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from offby.array_types import Floats, Indices, Mask, Numbers
from offby.engine.parts import Part
from offby.metrics.definition import Extra, Rows

if TYPE_CHECKING:
    from offby.predictions import Schema

Value = TypeVar("Value")
_RUN = 1024


@dataclass(slots=True, eq=False)
class RowBlock:
    """Some rows of a part, with what all the models share. `start` is the part's position."""

    part: Part
    schema: "Schema"
    start: int
    rows: slice | Indices
    of_part: dict[Hashable, Any] = field(default_factory=dict)
    _shared: dict[Hashable, Any] = field(default_factory=dict)

    @property
    def positions(self) -> Indices:
        """Among all the scored rows."""
        rows = self.rows
        return (np.arange(rows.start, rows.stop) if isinstance(rows, slice) else rows) + self.start

    def positions_of(self, rows: Indices) -> Indices:
        own = self.rows
        return (rows + own.start if isinstance(own, slice) else own[rows]) + self.start

    def column(self, read: Callable[[Part], Numbers]) -> Numbers:
        """These rows of something that is worked out for the whole part, such as a key's codes."""
        if read not in self.of_part:
            self.of_part[read] = read(self.part)
        values: Numbers = self.of_part[read][self.rows]
        return values

    def shared(self, key: Hashable, work: Callable[[], Value]) -> Value:
        if key not in self._shared:
            self._shared[key] = work()
        value: Value = self._shared[key]
        return value

    def batch(self, model: int, scratch: Iterator[Floats] | None = None) -> "Batch":
        return ModelArrays.of(self.part, self.schema, model).batch(self.rows, scratch, self)


class Batch(Rows):
    """A block of one model's rows, with their weights."""

    __slots__ = ("_block", "_scratch", "_total_weight", "weight")

    def __init__(
        self,
        actual: Floats,
        predicted: Floats,
        weight: Floats | None = None,
        columns: Mapping[Extra, Floats] | None = None,
        scratch: Iterator[Floats] | None = None,
        block: RowBlock | None = None,
    ):
        super().__init__(actual, predicted, columns)
        self.weight, self._scratch, self._block = weight, scratch, block
        self._total_weight: float | None = None

    def __len__(self) -> int:
        return len(self.actual)

    @property
    def block(self) -> RowBlock:
        assert self._block is not None, "plain arrays have no keys or positions"
        return self._block

    @property
    def is_shared(self) -> bool:
        """Whether other models see these same rows and actual values, through `block`."""
        return self._block is not None

    @property
    def total_weight(self) -> float:
        if self._total_weight is None:
            self._total_weight = len(self.actual) if self.weight is None else sum_of(self.weight)
        return self._total_weight

    def weights(self) -> Floats:
        """Ones, where the rows have none."""
        return np.ones(len(self.actual)) if self.weight is None else self.weight

    def spare(self) -> Floats:
        size = len(self.actual)
        return np.empty(size) if self._scratch is None else next(self._scratch)[:size]

    def weighted(self, values: Numbers) -> Numbers:
        return values if self.weight is None else np.multiply(values, self.weight, out=self.spare())

    def mean(self, values: Numbers) -> float:
        """Taken round the first value, so that rounding cannot move it off a constant."""
        first = float(values[0])
        return first + float(self.weighted(values - first).sum() / self.total_weight)

    def where(self, chosen: Mask) -> "Batch":
        rows, block = np.flatnonzero(chosen), self._block
        if len(rows) == len(chosen):
            return self
        if block is not None:
            at = block.positions_of(rows) - block.start
            block = RowBlock(block.part, block.schema, block.start, at, block.of_part)
        return ModelArrays(self.actual, self.predicted, self.weight, self.columns).batch(
            rows, None, block
        )

    def with_actual(self, actual: Floats) -> "Batch":
        """The same rows with other actual values. They share no totals with the unchanged rows."""
        block = self.block
        block = RowBlock(block.part, block.schema, block.start, block.rows, block.of_part)
        return Batch(actual, self.predicted, self.weight, self.columns, None, block)


@dataclass(slots=True)
class ModelArrays:
    """One model's columns in memory, of any numeric type. They become float64 block by block."""

    actual: Numbers
    predicted: Numbers
    weight: Numbers | None = None
    columns: Mapping[Extra, Numbers] | None = None
    has_zero_weights: bool = False

    @classmethod
    def of(cls, part: Part, schema: "Schema", model: int) -> "ModelArrays":
        further = {name: part[column] for name, column in schema.extras(model).items()}
        weight = None if schema.weight is None else part[schema.weight]
        return cls(part[schema.actual], part[schema.models[model].point], weight, further)

    def __len__(self) -> int:
        return len(self.actual)

    def batch(
        self,
        rows: Indices | slice = slice(None),
        scratch: Iterator[Floats] | None = None,
        block: RowBlock | None = None,
    ) -> Batch:
        batch = Batch(
            np.asarray(self.actual[rows], np.float64),
            np.asarray(self.predicted[rows], np.float64),
            None if self.weight is None else np.asarray(self.weight[rows], np.float64),
            self.columns and {n: np.asarray(c[rows], np.float64) for n, c in self.columns.items()},
            scratch,
            block,
        )
        if self.has_zero_weights and batch.weight is not None:
            # A row of weight 0 is no row. A missing value stays, so that it is still refused.
            return batch.where((batch.weight > 0) | ~np.isfinite(batch.actual - batch.predicted))
        return batch


def sum_of(values: Floats) -> float:
    """einsum adds faster than NumPy's pairwise sum, and over short runs about as exactly."""
    whole = len(values) - len(values) % _RUN
    total = np.add.reduce(values[whole:], dtype=np.float64)
    if whole:
        total += np.einsum("ij->i", values[:whole].reshape(-1, _RUN), dtype=np.float64).sum()
    return float(total)


def mostly_zero(actual: Numbers, weight: Numbers | None = None) -> bool:
    """The median is then 0, so MAE rewards predicting nothing."""
    return bool(0.5 < np.average(actual == 0, weights=weight) < 1 - 1e-9)


def effective_count(weights: Floats) -> Any:
    """How many equal weights would carry as much information, along the last axis (Kish)."""
    return weights.sum(axis=-1) ** 2 / np.vecdot(weights, weights)
