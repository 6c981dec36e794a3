"""The rows to score, and a typed schema that says what each of their columns is."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field

from offby.engine.parts import Part
from offby.engine.store import Store
from offby.groups import Identifier, Key, Time
from offby.metrics.definition import Extra, rounded_level
from offby.results import RowCounts, Setup
from offby.results.layout import Layout

# It finds a NumPy array of numbers, of any type, in a part. Only quantiles and bounds may be
# infinite.
ColumnId = Hashable


@dataclass(frozen=True, eq=False)
class Model:
    name: str
    point: ColumnId  # the median's, where the model gives only quantiles
    quantiles: Mapping[float, ColumnId] = field(default_factory=dict)  # by rising level
    bounds: tuple[ColumnId, ColumnId] | None = None  # of a range whose level is not known
    has_point: bool = True
    # It has no median either. `point` is then the finite middle of its innermost range, which
    # spares the scans a path of their own. No figure made from that may reach a result.
    only_range: bool = False
    # The levels that the tables fill in and that they leave blank, before models are cut to those
    # that they share. None stands for bounds with no level.
    given_levels: frozenset[float | None] = frozenset()
    blank_levels: frozenset[float | None] = frozenset()

    @property
    def columns(self) -> list[ColumnId]:
        return list(dict.fromkeys([self.point, *self.quantiles.values(), *(self.bounds or ())]))


@dataclass(frozen=True, eq=False)
class Refits:
    """The fits of the models that the rows come from."""

    key: Key
    case: Identifier  # which may come once in each fit
    test_ratio: float | None  # of a fit's test rows to its training rows; None for seeds
    repeat: Key | None = None  # where cross-validation is repeated


@dataclass(frozen=True, eq=False)
class Schema:
    """It holds no rows, and travels to a cluster's workers."""

    actual: ColumnId
    models: tuple[Model, ...]
    weight: ColumnId | None = None  # above 0, and far from float64's limits
    # The naive forecast's mean absolute and mean squared miss in the row's history; 0 for none.
    scale: ColumnId | None = None
    squared_scale: ColumnId | None = None
    by: tuple[Key, ...] = ()
    horizon: Key | None = None  # one of `by`, with its groups in order
    explored: tuple[Key, ...] = ()  # each of at most 200 groups
    series: Key | None = None  # it may be one of `by` too
    time: Time | None = None
    cluster: Identifier | None = None
    identifiers: tuple[Identifier, ...] = ()  # which may prove to be clusters
    groups: tuple[Identifier, ...] = ()  # other labels, which a verdict may have to allow for
    cutoff: Key | None = None
    refits: Refits | None = None

    @property
    def only_ranges(self) -> bool:
        """Whether only ranges can be scored, as some model gives nothing else."""
        return any(model.only_range for model in self.models)

    @property
    def numbers(self) -> list[ColumnId]:
        """Every column that a metric may read."""
        own = (column for model in self.models for column in model.columns)
        every = (self.actual, self.weight, self.scale, self.squared_scale, *own)
        return [column for column in dict.fromkeys(every) if column is not None]

    def extras(self, model: int) -> dict[Extra, ColumnId]:
        """The further columns that a model's metrics may read."""
        own = self.models[model]
        low, high = own.bounds or (None, None)
        named: dict[Extra, ColumnId] = {"low": low, "high": high, "scale": self.scale}
        named |= {"squared scale": self.squared_scale}
        named |= {rounded_level(level): column for level, column in own.quantiles.items()}
        return {name: column for name, column in named.items() if column is not None}


@dataclass(frozen=True)
class Unjudged:
    """The labels of a column that have rows in the tables, and none that is scored."""

    column: str
    labels: tuple[str, ...]
    of: int  # labels in all
    is_asked_for: bool  # in `by`, and not only as the series


@dataclass(frozen=True, eq=False)
class Predictions:
    """`store` holds the scored rows and no others, in the order of the input.

    Where any was left out, its `ROW` column keeps each row's position in the input.
    """

    store: Store
    schema: Schema
    setup: Setup  # without its metrics
    rows: RowCounts
    # Where the user finds an input row: a model's prediction or, for None, the actual value.
    place: Callable[[int, str | None], str]
    # For a few rows, their own values of the columns that may name a row in results.
    labels: Callable[[Part], dict[str, list[str]]]
    gaps: Mapping[str, int] = field(default_factory=dict)  # rows that each model does not predict
    first_alone_lacks: int = 0  # rows that the first model lacks and every other has
    first_alone: "Callable[[], Predictions] | None" = None  # it, on all the rows that it predicts
    training: "Predictions | None" = None  # the training rows, which were left out
    # Where the table holds a hierarchy, its levels from the top. The last is these rows.
    levels: Mapping[str, "Predictions"] = field(default_factory=dict)
    # With `last`, how far the predictions run past the last actual value, if too far to be due.
    overrun: str | None = None
    unjudged: tuple[Unjudged, ...] = ()  # found only for a gate
    are_training_rows: bool = False  # by their split, and with no others to score
    largest_share: float = 0  # of any row in the sum of the actual values
    layout: Layout | None = None  # that the tables were read by

    def __len__(self) -> int:
        return len(self.store)
