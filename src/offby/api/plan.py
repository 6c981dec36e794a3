"""The request, validated once."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

from offby.errors import OffbyError
from offby.metrics.definition import Metric
from offby.results import Structure
from offby.sources.table import Reading, Table


@dataclass(frozen=True)
class Plan:
    """Each of `actual`, `weight`, `time` and `cluster` is a column's name or its values."""

    actual: Any
    predicted: Any
    metrics: list[Metric]
    reading: Reading
    weight: Any = None
    missing: str = "error"
    unit: str | None = None
    by: Any = None
    explore: bool = False
    time: Any = None
    cluster: Any = None
    independent: bool = False
    baseline: str | None = None
    margin: float | None = None
    confidence: float = 0.95
    seed: int = 0
    actuals: Any = None
    on: tuple[str, ...] = ()
    model_column: str | None = None
    history: Any = None
    series: Any = None
    season: int = 1
    actual_is_guessed: bool = False
    picked: dict[str, Any] | None = None  # the models to keep, each a name or its values

    def __post_init__(self) -> None:
        if not isinstance(self.season, Integral) or self.season < 1:
            raise OffbyError(f"season must be a whole number, 1 or more, not {self.season!r}.")
        if self.history is None and (self.season > 1 or any(m.key == "mase" for m in self.metrics)):
            raise OffbyError(
                "MASE and season need the training values. Give them with --history FILE "
                "(history= in Python), or use wape for a metric that is free of scale."
            )
        if self.missing not in ("error", "drop"):
            raise OffbyError(f"missing must be 'error' or 'drop', not {self.missing!r}.")
        if not isinstance(self.confidence, Real) or not 0.5 <= self.confidence <= 0.999:
            raise OffbyError(f"confidence must be from 0.5 to 0.999, not {self.confidence!r}.")
        if not isinstance(self.seed, Integral) or self.seed < 0:
            raise OffbyError(f"seed must be a whole number, 0 or more, not {self.seed!r}.")
        if self.unit is not None and not isinstance(self.unit, str):
            raise OffbyError(f"unit must be text, such as '$' or 'MW', not {self.unit!r}.")
        if sum((self.time is not None, self.cluster is not None, bool(self.independent))) > 1:
            raise OffbyError(
                "Give only one of time, cluster and independent: each says how to resample. "
                "For many series, time asks about future dates and cluster about other series."
            )

    @property
    def order(self) -> Any:
        return self.cluster if self.time is None else self.time

    def keys(self) -> list[Any]:
        """What is given for the roles beside actual and predicted, once those are settled."""
        given = (self.weight, self.order, self.series, *self.by.values())
        return [column for column in given if column is not None]

    def predicted_names(self) -> list[str]:
        return [column for column in self.predicted.values() if isinstance(column, str)]

    def names(self) -> list[str]:
        """The roles that are given by a column's name."""
        given = (self.actual, *self.predicted.values(), *self.keys())
        return [column for column in given if isinstance(column, str)]

    def only_names(self) -> bool:
        picks = (self.picked or {}).values()
        given = (self.actual, *self.predicted.values(), *self.keys(), *picks)
        return all(isinstance(column, str) for column in given)

    def scored_in(self, table: Table) -> list[str]:
        """The table's own names for the actual values and predictions that it holds."""
        named = [name for name in (self.actual, *self.predicted.values()) if isinstance(name, str)]
        return list(dict.fromkeys(table.find(name) for name in named if table.has(name)))

    def assembles(self, tables: list[Table], truth: list[Table]) -> bool:
        return len(tables) + len(truth) > 1 or bool(self.on) or self.model_column is not None

    @property
    def structure(self) -> Structure:
        if self.time is not None:
            return "time"
        return (
            "cluster" if self.cluster is not None else "independent" if self.independent else "rows"
        )


def reading(
    na: str | Iterable[str] | None, encoding: str, decimal: str | None, sheet: str | None
) -> Reading:
    if decimal not in (None, ".", ","):
        raise OffbyError(f"decimal must be '.' or ',', not {decimal!r}.")
    markers = (
        na if isinstance(na, Iterable) and not isinstance(na, str) else [] if na is None else [na]
    )
    return Reading(tuple(map(str, markers)), encoding, decimal, sheet)


def key_names(on: str | Iterable[str] | None) -> tuple[str, ...]:
    given: list[Any] = [*(on or ())] if isinstance(on, list | tuple) or on is None else [on]
    if not all(isinstance(name, str) for name in given):
        raise OffbyError("on must be a column's name, or a list of names.")
    return tuple(dict.fromkeys(given))


def named(given: Any, fallback: str) -> dict[str, Any]:
    """A name, a list of names, an array, or a mapping to any of those, as name -> column."""
    if given is None:
        return {}
    if isinstance(given, str):
        return {given: given}
    if isinstance(given, Mapping) or (hasattr(given, "iloc") and hasattr(given, "columns")):
        return {str(name): column for name, column in given.items()}
    if hasattr(given, "get_columns"):
        return {column.name: column for column in given.get_columns()}
    is_list = isinstance(given, list | tuple) or type(given).__name__ == "Index"
    if is_list and all(isinstance(item, str) for item in given):
        return {name: name for name in given}
    return {name_of(given, fallback): given}


def name_of(given: Any, fallback: str) -> str:
    name = given if isinstance(given, str) else getattr(given, "name", None)
    return name if isinstance(name, str) and name else fallback


def parse_number(given: Any, what: str) -> float:
    """A number, or text such as '25000' or '2%'."""
    text = str(given).strip()
    try:
        value = float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise OffbyError(f"{what} must be a plain number or a percentage, not {given!r}.")
    return value


def parse_margin(given: float | str) -> float:
    """As text it needs its % sign, since '0.5' might be meant in the data's unit."""
    margin = parse_number(given, "The margin")
    is_percentage = isinstance(given, str) and given.strip().endswith("%")
    if margin < 0 or (
        not is_percentage and (margin > 0 if isinstance(given, str) else margin >= 1)
    ):
        raise OffbyError(
            f"The margin is a share of the baseline's value, not {given!r}. "
            "Write it as a percentage, such as 2% (in Python, '2%' or 0.02)."
        )
    return margin
