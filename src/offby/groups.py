"""What sorts rows into groups. Each works on any part of the rows, in any process."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from decimal import ROUND_FLOOR, Context
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from offby import wording
from offby.array_types import Floats, Hashes, Integers, Numbers, Objects
from offby.engine.parts import Part
from offby.wording import MISSING

BANDS = 5
_ROWS_FOR_EDGES = 5000
# The share of the rows that rounding an edge may move to another band.
_USUAL_SLACK, _EXACT_SLACK = 0.03, 0.001
_PLAIN_DIGITS = 3  # an edge with no more digits is rounded to the nearest, and a longer one down
_MOST_DIGITS = 16


class Key(ABC):
    """Labelled groups: a column's values, its bands or periods, or several keys crossed."""

    name: str

    @property
    def grouping(self) -> str:
        """The word for a group that spans many values, "band" or "period", or else nothing."""
        return ""

    @property
    @abstractmethod
    def labels(self) -> dict[str, Objects]:
        """For each column behind the key, every group's label. A group may have no rows."""

    @abstractmethod
    def __len__(self) -> int:
        """How many groups there are."""

    @abstractmethod
    def codes(self, part: Part) -> Integers:
        """Each row's group."""

    def __bool__(self) -> bool:
        """Always true, so that `if key` asks whether there is one, and never counts its groups."""
        return True

    def values(self, part: Part) -> Numbers | None:
        """The numbers or dates behind the labels, if there are any."""
        return None

    def label(self, code: int) -> str:
        """A group's label as one text, with those of crossed columns joined by commas."""
        return ", ".join(self.segment(code).values())

    def segment(self, code: int) -> dict[str, str]:
        """A group's label in each column behind the key, as results name a segment."""
        return {column: labels[code] for column, labels in self.labels.items()}


@dataclass(frozen=True, eq=False)
class Identifier:
    """A column with any number of values, known only by a hash of each."""

    name: str
    hashes: Callable[[Part], Hashes]


@dataclass(frozen=True, eq=False)
class Time:
    """The column that says when each row is.

    `values` are float64, or datetime64 in one unit as the local clock read. No row lacks one.
    """

    name: str
    values: Callable[[Part], Numbers]
    first: float | np.datetime64  # the earliest of them
    last: float | np.datetime64
    is_named: bool  # by the user, and not picked by offby


@dataclass(frozen=True)
class Bands:
    """Up to five bands of about equal size, with round edges. Each band holds its lower edge."""

    edges: list[float]
    labels: list[str]  # one for each band, and then one for missing values

    @classmethod
    def of(cls, sample: Numbers, unit: str | None = None, exact: bool = False) -> "Bands":
        """Bands at about the fifths of a sample, labelled in a unit.

        With `exact`, the edges keep nearer to the true fifths, and so are less round.
        """
        edges = _band_edges(sample, _EXACT_SLACK if exact else _USUAL_SLACK)
        names = [_edge_name(edge, unit) for edge in edges]
        labels = ["all"]
        if names:
            between = [f"{low} to {high}" for low, high in pairwise(names)]
            labels = [f"under {names[0]}", *between, f"{names[-1]} and over"]
        return cls(edges, [*labels, MISSING])

    def codes(self, values: Numbers, known: bool = False) -> NDArray[np.int8]:
        """Each value's band, with the last code for NaN. `known` says there is none to look for."""
        codes = np.zeros(len(values), np.int8)
        for edge in self.edges:
            codes += (values >= np.float64(edge)).view(np.int8)
        if not known:
            codes[np.isnan(values)] = len(self.labels) - 1
        return codes


def scrambled(numbers: Hashes) -> Hashes:
    """A hash of each 64-bit number, which keeps nothing of their order.

    It multiplies by odd constants, and folds the high bits into the low.
    """
    for factor in (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
        numbers = (numbers + np.uint64(1)) * np.uint64(factor)
        numbers ^= numbers >> np.uint64(31)
    return numbers


def _band_edges(values: Numbers, slack: float) -> list[float]:
    """The edges between bands: the quintiles of the finite values, less any repeats.

    They are as round as they can be while each moves only a share `slack` of the rows.
    """
    if len(values) > _ROWS_FOR_EDGES:
        values = values[np.random.default_rng(0).integers(len(values), size=_ROWS_FOR_EDGES)]
    drawn = np.sort(values[np.isfinite(values)].astype(np.float64))
    if len(drawn) == 0:
        return []
    # An edge on the smallest value would leave its band empty, so it moves to the next value.
    past_smallest = drawn.searchsorted(drawn[0], "right")
    ranks = np.maximum(np.arange(1, BANDS) * len(drawn) // BANDS, past_smallest)
    exact = np.unique(drawn[ranks[ranks < len(drawn)]])
    for digits in range(1, _MOST_DIGITS + 1):
        edges = _rounded_edges(exact, digits)
        rows_moved = np.abs(drawn.searchsorted(edges) - drawn.searchsorted(exact))
        if (rows_moved <= slack * len(drawn)).all():
            return edges
    return [float(edge) for edge in exact]


def _rounded_edges(edges: Floats, digits: int) -> list[float]:
    """Edges to so many significant digits: to the nearest if those are few, and otherwise down.

    Where few digits will not do, many rows may tie with an edge, and to round up would move them.
    """
    if digits <= _PLAIN_DIGITS:
        return [float(f"{edge:.{digits}g}") for edge in edges]
    downwards = Context(digits, ROUND_FLOOR)
    return [float(downwards.create_decimal(repr(edge))) for edge in edges.tolist()]


def _edge_name(edge: float, unit: str | None) -> str:
    """An edge as a band's label writes it. A small whole number has no thousands separator."""
    if not unit and edge.is_integer() and abs(edge) < 10_000:  # it may be a year
        return str(int(edge))
    return wording.in_full(edge, unit)


def as_identifier(key: Key) -> Identifier:
    """A key as an identifier, with its codes for hashes, so that its groups can be clusters."""
    return Identifier(key.name, lambda part: key.codes(part).astype(np.uint64))
