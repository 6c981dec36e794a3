"""Rows sorted into labelled groups: as they are, in bands of a number, or in periods."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from offby import wording

BANDS = 5
MISSING = "(missing)"
_MOST_PERIODS = 24
_ROWS_FOR_EDGES = 5000


@dataclass(frozen=True, eq=False)
class Grouping:
    """`codes` index `labels`. `values` are the numbers or dates behind bands and periods."""

    column: str
    codes: NDArray[np.integer]
    labels: list[str]
    values: NDArray[Any] | None = None

    def value_at(self, row: int) -> str:
        """A row's own value, which finds it better than its band or period does."""
        if self.values is None:
            return self.labels[int(self.codes[row])]
        value = self.values[row]
        if np.isnan(value):
            return MISSING
        if isinstance(value, np.datetime64):
            return str(np.datetime_as_string(value, "auto")).replace("T", " ")
        return wording.exact(float(value)) if isinstance(value, np.floating) else str(value)


@dataclass(frozen=True, eq=False)
class Key:
    """A grouping of rows that are not at hand. `codes` names their column of codes."""

    column: str
    labels: list[str]

    @property
    def codes(self) -> str:
        return f"codes {self.column}"


@dataclass(frozen=True)
class Bands:
    """Up to five bands of about equal size, with round edges. Each band holds its lower edge."""

    edges: list[float]
    labels: list[str]

    @classmethod
    def of(cls, sample: NDArray[Any], unit: str | None = None) -> "Bands":
        edges = _band_edges(sample)
        names = [_edge_name(edge, unit) for edge in edges]
        labels = ["all"]
        if names:
            between = [f"{low} to {high}" for low, high in pairwise(names)]
            labels = [f"under {names[0]}", *between, f"{names[-1]} and over"]
        return cls(edges, [*labels, MISSING])

    def codes(self, values: NDArray[Any]) -> NDArray[np.int8]:
        codes = np.zeros(len(values), np.int8)
        for edge in self.edges:
            codes += (values >= np.float64(edge)).view(np.int8)
        codes[np.isnan(values)] = len(self.labels) - 1
        return codes


@dataclass(frozen=True, eq=False)
class Periods:
    """The shortest calendar period that gives at most 24 groups, or else years."""

    starts: NDArray[np.datetime64]
    labels: list[str]

    @classmethod
    def of(cls, hours: NDArray[np.datetime64]) -> "Periods":
        """From the distinct hours, in order."""
        choices = list(_periods(hours))
        fitting = (c for c in choices if np.count_nonzero(np.diff(c[0])) < _MOST_PERIODS)
        starts, spelling = next(fitting, choices[-1])
        starts = np.unique(starts)
        return cls(starts, [*(_period_name(start, spelling) for start in starts), MISSING])

    def codes(self, moments: NDArray[np.datetime64]) -> NDArray[np.intp]:
        codes = self.starts.astype("M8[h]").searchsorted(moments.astype("M8[h]"), "right") - 1
        return np.where(np.isnat(moments), len(self.starts), codes)


def _periods(moments: NDArray[np.datetime64]) -> Iterator[tuple[NDArray[np.datetime64], str]]:
    days, months = moments.astype("M8[D]"), moments.astype("M8[M]")
    if (days != moments).any():
        yield moments.astype("M8[h]"), "hour"
    yield days, "plain"
    if (months != days).any():
        yield (
            days - ((days.astype(np.int64) + 3) % 7).astype("m8[D]"),
            "week",
        )  # day 0 was a Thursday
    yield months, "plain"
    yield months - (months.astype(np.int64) % 3).astype("m8[M]"), "quarter"
    yield moments.astype("M8[Y]"), "plain"


def _period_name(start: np.datetime64, spelling: str) -> str:
    text = str(start)
    if spelling == "hour":
        return text.replace("T", " ") + ":00"
    if spelling == "quarter":
        return f"{text[:-3]} Q{int(text[-2:]) // 3 + 1}"
    return f"week of {text}" if spelling == "week" else text


def _band_edges(values: NDArray[Any]) -> list[float]:
    if len(values) > _ROWS_FOR_EDGES:
        values = values[np.random.default_rng(0).integers(len(values), size=_ROWS_FOR_EDGES)]
    drawn = np.sort(values[np.isfinite(values)].astype(np.float64))
    if len(drawn) == 0:
        return []
    # An edge on the smallest value would leave its band empty, so it moves to the next value.
    past_smallest = drawn.searchsorted(drawn[0], "right")
    ranks = np.maximum(np.arange(1, BANDS) * len(drawn) // BANDS, past_smallest)
    exact = np.unique(drawn[ranks[ranks < len(drawn)]])
    for digits in range(1, 17):
        edges = np.array([float(f"{edge:.{digits}g}") for edge in exact])
        moved = np.abs(drawn.searchsorted(edges) - drawn.searchsorted(exact))
        if (moved <= 0.03 * len(drawn)).all():
            return [float(edge) for edge in edges]
    return [float(edge) for edge in exact]


def _edge_name(edge: float, unit: str | None) -> str:
    if not unit and edge.is_integer() and abs(edge) < 10_000:  # it may be a year
        return str(int(edge))
    digits = next(d for d in range(1, 18) if float(f"{edge:.{d}g}") == edge)
    return wording.amount(edge, unit, digits)
