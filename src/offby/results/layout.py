"""A layout: what each column of some tables is, what one case is, and which rows are left out."""

from dataclasses import dataclass, field
from typing import Literal

from offby.results.setup import RowCounts

Labels = tuple[str, ...]  # as a report spells them, with "(missing)" for a blank


@dataclass(frozen=True)
class Forecast:
    """The columns of one model. A column given for both ends of a range holds "[low, high]"."""

    name: str
    point: str | None = None
    quantiles: dict[str, str] = field(default_factory=dict)  # by level, such as "0.9"
    lower: str | None = None  # with `upper`, a range whose names give no level
    upper: str | None = None

    @property
    def ends(self) -> list[str]:
        """The columns of its quantiles or bounds. One that holds both ends comes twice."""
        return [*self.quantiles.values(), *filter(None, [self.lower, self.upper])]

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys([*filter(None, [self.point]), *self.ends]))

    @property
    def texts(self) -> list[str]:
        """The columns that hold both ends of a range."""
        return [name for name in self.columns if self.ends.count(name) > 1]


@dataclass(frozen=True)
class Split:
    """Which rows are held out. Without a column, the labels are files' names."""

    column: str | None = None
    scored: Labels = ()
    training: Labels = ()
    other: Labels = ()


@dataclass(frozen=True)
class Totals:
    """The labels of rows that add up other rows, and those that only look as if they did."""

    column: str
    labels: Labels = ()
    data: Labels = ()


@dataclass(frozen=True)
class History:
    """The columns of the training values."""

    actual: str
    time: str | None = None
    totals: tuple[Totals, ...] = ()


@dataclass(frozen=True)
class Question:
    """A doubt that keeps a layout from being used. Each command holds flags that settle it."""

    text: str
    commands: tuple[tuple[str, ...], ...] = ()


@dataclass(frozen=True, repr=False)
class Layout:
    """How to read some tables. docs/layouts.md describes each field."""

    actual: str = ""
    models: tuple[Forecast, ...] = ()
    level: float | None = None  # the coverage of `lower` and `upper`
    weight: str | None = None

    model_column: tuple[str, ...] = ()
    quantile_column: str | None = None
    files: Literal["stacked", "models"] = "stacked"  # those with the same columns of predictions
    chosen: dict[str, str] = field(default_factory=dict)  # the only models to score, by new name

    case: tuple[str, ...] = ()  # with none, each row is a case, and rows pair by position
    repeats: tuple[str, ...] = ()  # a case may come once for each of their labels
    # What shows that rows which pair by position belong together.
    equal: tuple[str, ...] = ()
    aligned: tuple[str, ...] = ()  # these may differ, but not in their order alone

    series: str | None = None
    time: str | None = None
    time_is_optional: bool = False  # given up where rows lack it, or it has too few dates
    cutoff: str | None = None
    horizon: str | None = None
    cluster: str | None = None
    identifiers: tuple[str, ...] = ()  # tested for clustering
    groups: tuple[str, ...] = ()  # tested for a gap between models that differs by label
    fold: tuple[str, ...] = ()

    where: dict[str, Labels] = field(default_factory=dict)
    split: Split | None = None
    file_split: Split | None = None
    totals: tuple[Totals, ...] = ()
    hierarchy: Totals | None = None  # the series above the lowest level
    sums_are_data: bool = False  # any other row is scored, though it adds up others
    history: History | None = None

    passed_over: tuple[str, ...] = ()  # unused, though they look like part of a forecast
    unused: tuple[str, ...] = ()

    na: tuple[str, ...] = ()
    sheet: str | None = None
    encoding: str = "utf-8"
    decimal: str | None = None

    questions: tuple[Question, ...] = ()
    reasons: dict[str, str] = field(default_factory=dict, compare=False)  # by column, in order
    row_counts: RowCounts | None = field(default=None, compare=False)

    @property
    def numbers(self) -> list[str]:
        """The columns of predictions that hold one number a row."""
        columns = (name for m in self.models for name in m.columns if name not in m.texts)
        return list(dict.fromkeys(columns))

    @property
    def sides(self) -> list[str]:
        """The columns of a long table whose labels each hold a piece of the same cases."""
        return [*self.model_column, *filter(None, [self.quantile_column])]

    @property
    def split_column(self) -> str | None:
        return self.split.column if self.split else None

    def roles(self) -> dict[str, list[str]]:
        """For each column in use, what it is."""
        pairs: list[tuple[str | None, str]] = [(self.actual, "actual")]
        for model in self.models:
            pairs += [(model.point, "prediction")]
            pairs += [(c, f"quantile {q} of {model.name}") for q, c in model.quantiles.items()]
            pairs += [(model.lower, f"lower bound of {model.name}")]
            pairs += [(model.upper, f"upper bound of {model.name}")]
        pairs += [(self.quantile_column, "quantile level"), (self.weight, "weight")]
        pairs += [(self.series, "series"), (self.time, "time"), (self.cutoff, "cutoff")]
        pairs += [(self.horizon, "horizon"), (self.cluster, "cluster")]
        pairs += [(self.split_column, "split")]
        pairs += [(self.hierarchy.column if self.hierarchy else None, "hierarchy")]
        lists = {
            "model": self.model_column,
            "key": self.case,
            "repeat": self.repeats,
            "fold": self.fold,
            "identifier": self.identifiers,
            "group": self.groups,
            "check on pairing": (*self.equal, *self.aligned),
            "filter": tuple(self.where),
            "marks totals": tuple(totals.column for totals in self.totals),
        }
        pairs += [(column, role) for role, columns in lists.items() for column in columns]
        roles: dict[str, list[str]] = {}
        for column, role in pairs:
            if column is not None and (column or role != "actual"):
                roles.setdefault(column, []).append(role)
        return roles
