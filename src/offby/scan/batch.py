"""The rows that a query sees: one model's, a block at a time."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from offby.array_types import Floats, Indices, Mask, Numbers
from offby.engine.parts import Part, numbers_in
from offby.engine.threads import Scratch
from offby.metrics.definition import Extra, Rows

if TYPE_CHECKING:
    from offby.predictions import Schema

Value = TypeVar("Value")
PartColumns = dict[Callable[[Part], Numbers], Numbers]  # derived columns, by what derives them

_EINSUM_RUN = 1024  # values that are added one after another
_ROUNDING = 1e-9  # a weighted share this close to 1 is of all the rows


@dataclass(slots=True, eq=False)
class RowBlock:
    """Some rows of a part, with what is worked out once for all the models that see them."""

    part: Part
    schema: "Schema"
    start: int  # the position of the part's first row, among all the scored rows
    rows: slice | Indices  # within the part
    part_columns: PartColumns = field(default_factory=dict)  # one cache for all the part's blocks
    _shared: dict[Hashable, Any] = field(default_factory=dict)

    @property
    def positions(self) -> Indices:
        """Each row's position among all the scored rows."""
        rows = self.rows
        return (np.arange(rows.start, rows.stop) if isinstance(rows, slice) else rows) + self.start

    def positions_of(self, rows: Indices) -> Indices:
        """The positions among all the scored rows of some rows, given by their place in here."""
        in_part = rows + self.rows.start if isinstance(self.rows, slice) else self.rows[rows]
        return in_part + self.start

    def column(self, read: Callable[[Part], Numbers]) -> Numbers:
        """These rows of a column that is worked out once for the part, such as a key's codes."""
        if read not in self.part_columns:
            self.part_columns[read] = read(self.part)
        return self.part_columns[read][self.rows]

    def shared(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        """A value that is the same for every model, computed when its key is first asked for."""
        if key not in self._shared:
            self._shared[key] = compute()
        value: Value = self._shared[key]
        return value

    def batch(self, model: int, scratch: Scratch | None = None) -> "Batch":
        """These rows as the model with this place in the schema sees them."""
        return ModelArrays.of(self.part, self.schema, model).batch(self.rows, scratch, self)

    def with_rows(self, rows: slice | Indices) -> "RowBlock":
        """Another block of the same part. It keeps the part's columns, and nothing `shared`."""
        return RowBlock(self.part, self.schema, self.start, rows, self.part_columns)


class Batch(Rows):
    """A block of one model's rows, with their weights: all that a summary is given."""

    __slots__ = ("_block", "_scratch", "_total_weight", "weight")

    def __init__(
        self,
        actual: Floats,
        predicted: Floats,
        weight: Floats | None = None,
        columns: Mapping[Extra, Floats] | None = None,
        scratch: Scratch | None = None,
        block: RowBlock | None = None,
    ):
        super().__init__(actual, predicted, columns)
        self.weight, self._scratch, self._block = weight, scratch, block
        self._total_weight: float | None = None

    def __len__(self) -> int:
        return len(self.actual)

    @property
    def block(self) -> RowBlock:
        """Where the rows lie in their table, which gives their positions and other columns."""
        assert self._block is not None, "plain arrays have no keys or positions"
        return self._block

    @property
    def is_shared(self) -> bool:
        """Whether other models see these same rows and actual values, through `block`."""
        return self._block is not None

    @property
    def total_weight(self) -> float:
        """The sum of the weights or, without any, the number of rows."""
        if self._total_weight is None:
            self._total_weight = len(self.actual) if self.weight is None else sum_of(self.weight)
        return self._total_weight

    def weights(self) -> Floats:
        """Each row's weight, always as an array: ones, where the rows have none."""
        return np.ones(len(self.actual)) if self.weight is None else self.weight

    def spare(self) -> Floats:
        size = len(self.actual)
        return np.empty(size) if self._scratch is None else next(self._scratch)[:size]

    def weighted(self, values: Numbers) -> Numbers:
        """Each value times its row's weight, in scratch memory. Without weights, the same array."""
        return values if self.weight is None else np.multiply(values, self.weight, out=self.spare())

    def mean(self, values: Numbers) -> float:
        """The weighted mean, taken round the first value, so that a constant's mean is exact."""
        first = float(values[0])
        return first + float(self.weighted(values - first).sum() / self.total_weight)

    def where(self, chosen: Mask) -> "Batch":
        """The chosen rows. If that is all of them it is this batch, with the terms it has made."""
        rows = np.flatnonzero(chosen)
        if len(rows) == len(chosen):
            return self
        block = self._block
        if block is not None:
            block = block.with_rows(block.positions_of(rows) - block.start)
        arrays = ModelArrays(self.actual, self.predicted, self.weight, self.columns)
        return arrays.batch(rows, block=block)

    def with_actual(self, actual: Floats) -> "Batch":
        """The same rows with other actual values. They share no totals with the unchanged rows."""
        block = self.block.with_rows(self.block.rows)
        return Batch(actual, self.predicted, self.weight, self.columns, block=block)


@dataclass(slots=True)
class ModelArrays:
    """One model's columns in memory, of any numeric type. They become float64 block by block."""

    actual: Numbers
    predicted: Numbers
    weight: Numbers | None = None
    columns: Mapping[Extra, Numbers] | None = None  # its quantiles, bounds and scales
    has_zero_weights: bool = False  # such rows are then dropped from each batch

    @classmethod
    def of(cls, part: Part, schema: "Schema", model: int) -> "ModelArrays":
        """A part's columns for the model with this place in the schema, without a copy."""
        extras = schema.extras(model)
        return cls(
            actual=numbers_in(part, schema.actual),
            predicted=numbers_in(part, schema.models[model].point),
            weight=None if schema.weight is None else numbers_in(part, schema.weight),
            columns={name: numbers_in(part, column) for name, column in extras.items()},
        )

    def __len__(self) -> int:
        return len(self.actual)

    def batch(
        self,
        rows: Indices | slice = slice(None),
        scratch: Scratch | None = None,
        block: RowBlock | None = None,
    ) -> Batch:
        """Some rows, or by default all, as float64. A slice of float64 columns copies nothing."""
        columns = None
        if self.columns:
            columns = {
                name: np.asarray(values[rows], np.float64) for name, values in self.columns.items()
            }
        batch = Batch(
            np.asarray(self.actual[rows], np.float64),
            np.asarray(self.predicted[rows], np.float64),
            None if self.weight is None else np.asarray(self.weight[rows], np.float64),
            columns,
            scratch,
            block,
        )
        if self.has_zero_weights and batch.weight is not None:
            # A row of weight 0 is no row. A missing value stays, so that it is still refused.
            return batch.where((batch.weight > 0) | ~np.isfinite(batch.actual - batch.predicted))
        return batch


def sum_of(values: Floats) -> float:
    """The sum of some values, in float64, by way of the sums of short runs.

    einsum adds faster than NumPy's pairwise sum, and over short runs about as exactly.
    """
    in_runs = len(values) - len(values) % _EINSUM_RUN
    total = np.add.reduce(values[in_runs:], dtype=np.float64)
    if in_runs:
        runs = values[:in_runs].reshape(-1, _EINSUM_RUN)
        total += np.einsum("ij->i", runs, dtype=np.float64).sum()
    return float(total)


def mostly_zero(actual: Numbers, weight: Numbers | None = None) -> bool:
    """Whether over half of the actual values, by weight, are 0, but not all.

    The median is then 0, so MAE rewards predicting nothing.
    """
    return bool(0.5 < np.average(actual == 0, weights=weight) < 1 - _ROUNDING)


def effective_count(weights: Floats) -> Any:
    """Kish's effective sample size: how many equal weights would carry as much information.

    It is taken along the last axis: a number for one line of weights, and an array for a table.
    """
    return weights.sum(axis=-1) ** 2 / np.vecdot(weights, weights)
