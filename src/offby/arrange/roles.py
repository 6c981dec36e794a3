"""The part that each column plays."""

from dataclasses import dataclass, field
from typing import NamedTuple

from offby.errors import OffbyError
from offby.predictions import Model
from offby.read import limits
from offby.read.columns import Number


class Term(NamedTuple):
    """A key of `by` or `sum_to`."""

    name: str
    column: str
    grain: str | None = None


@dataclass(frozen=True)
class Roles:
    """Columns, spelled as in the tables. An array has become a column too."""

    actual: str = ""
    models: tuple[Model, ...] = ()
    picks: dict[str, str] = field(default_factory=dict)  # the only models wanted, perhaps labels
    weight: str | None = None
    time: str | None = None
    cutoff: str | None = None
    horizon: str | None = None  # a column of the tables, or else made from the time and the cutoff
    cluster: str | None = None
    series: str | None = None
    by: dict[str, tuple[Term, ...]] = field(default_factory=dict)
    sum_to: tuple[Term, ...] = ()
    show: tuple[str, ...] = ()
    fold: tuple[str, ...] = ()
    on: tuple[str, ...] = ()
    model_columns: tuple[str, ...] = ()
    quantile_column: str | None = None
    explored: tuple[str, ...] = ()
    # What may say which case a row is, why a case comes again, or that a row is for training.
    identifiers: tuple[str, ...] = ()
    dates: tuple[str, ...] = ()
    repeats: tuple[str, ...] = ()
    rivals: tuple[str, ...] = ()  # they may name models, or their settings
    unit: tuple[str, ...] = ()  # what tells the forecasts in a table of quantiles apart
    splits: tuple[str, ...] = ()
    paths: tuple[str, ...] = ()  # they may name the series of a hierarchy
    named: frozenset[str] = frozenset()  # by the user, so that they must be readable
    arrays: dict[str, str] = field(default_factory=dict)  # column -> what to call it
    repeats_actuals: bool = False  # each comes several times, so that it tells its case
    doubts_actual: bool = False
    doubts_models: bool = False
    notes: tuple[str, ...] = ()

    def shown(self, column: str) -> str:
        return self.arrays.get(column, column)

    @property
    def predicted(self) -> list[str]:
        columns = (column for model in self.models for column in model.columns)
        return list(dict.fromkeys(c.name for c in columns if isinstance(c, Number)))

    @property
    def by_columns(self) -> list[str]:
        return [term.column for terms in self.by.values() for term in terms]

    @property
    def labels(self) -> list[str]:
        """Those that stay with the scored rows."""
        columns = [self.time, self.cutoff, self.horizon, self.cluster, self.series]
        columns += [*self.by_columns, *(term.column for term in self.sum_to), *self.show]
        columns += [*self.fold, *self.explored, *self.identifiers, *self.dates, *self.repeats]
        return [
            c
            for c in dict.fromkeys([*columns, *self.rivals, *self.splits, *self.paths])
            if c is not None
        ]


def require_few_models(count: int) -> None:
    if count > limits.MODELS:
        raise OffbyError(f"{count:,} models are too many. Score {limits.MODELS} at most.")


def no_horizon() -> OffbyError:
    return OffbyError(
        "There is no column 'horizon'. It can be derived from a cutoff column and a time, both "
        "of dates or both of whole numbers. Name the time with --time COLUMN."
    )
