"""The result of `calibrate`: a correction, ranges round it, and how both did on held-out rows."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from offby.array_types import Floats
from offby.errors import OffbyError
from offby.results.report import Comparison
from offby.results.scores import Estimate
from offby.results.setup import Resampling, RowCounts, Setup

Method = Literal["none", "shift", "scale", "line", "isotonic"]


@dataclass(frozen=True)
class Correction:
    """A line or, with `knots`, a curve through their `values` that goes on at `slope`."""

    intercept: float = 0.0
    slope: float = 1.0
    knots: tuple[float, ...] = ()
    values: tuple[float, ...] = ()
    never_negative: bool = False  # as no past actual value was

    def __post_init__(self) -> None:
        _require_a_curve(self.knots, self.values, 0)

    def __call__(self, predicted: Floats) -> Floats:
        if not self.knots:
            return self.floored(self.intercept + self.slope * predicted, predicted)
        beyond = predicted - predicted.clip(self.knots[0], self.knots[-1])
        curve = np.interp(predicted, self.knots, self.values)
        return self.floored(curve + self.slope * beyond, predicted)

    def floored(self, values: Floats, predicted: Floats) -> Floats:
        """What the model itself puts below 0 may stay there."""
        return np.maximum(values, np.minimum(predicted, 0)) if self.never_negative else values


@dataclass(frozen=True)
class Spread:
    """A range's relative width at each knot. Past them it grows as the size to a power."""

    knots: tuple[float, ...]
    widths: tuple[float, ...]
    power: float

    def __post_init__(self) -> None:
        _require_a_curve(self.knots, self.widths, 1)

    def __call__(self, predicted: Floats) -> Floats:
        largest = max(abs(self.knots[0]), abs(self.knots[-1])) or np.inf
        growth: Floats = np.maximum(np.abs(predicted) / largest, 1) ** self.power
        return np.interp(predicted, self.knots, self.widths) * growth


@dataclass(frozen=True)
class Reach:
    """How far a range runs `below` and `above` the corrected prediction, where its width is 1."""

    spread: Spread
    below: float
    above: float
    zero_up_to: float | None  # the ranges of predictions up to this also hold 0

    def ends(self, correction: Correction, predicted: Floats) -> tuple[Floats, Floats]:
        corrected, usual = correction(predicted), self.spread(predicted)
        low = correction.floored(corrected - self.below * usual, corrected)
        if self.zero_up_to is not None:
            low = np.where(predicted <= self.zero_up_to, np.minimum(low, 0), low)
        return low, corrected + self.above * usual


@dataclass(frozen=True)
class Decomposition:
    """Of the uncorrected predictions: mse = miscalibration − discrimination + uncertainty."""

    mse: float
    miscalibration: float
    discrimination: float
    uncertainty: float


@dataclass(frozen=True, repr=False)
class Repair:
    """Estimates and comparisons are on held-out rows, and name a method as their model."""

    method: Method
    setup: Setup
    rows: RowCounts
    resampling: Resampling
    fitted_rows: int  # all the scored rows, or an even sample
    held_out_rows: int
    held_out: Literal["rows", "clusters", "later rows"]
    fitted_for: str  # "median", "mean" or a quantile
    correction: Correction
    level: float
    reach: Reach
    lowest_seen: float  # of the past predictions
    highest_seen: float
    estimates: tuple[Estimate, ...]
    comparisons: tuple[Comparison, ...]  # against "none", on the first metric
    coverage: tuple[Estimate, ...]  # of all held-out rows, and then by band of the prediction
    widths: tuple[float, ...]  # the average, for each of those
    decomposition: Decomposition | None  # where float64 can hold the squares
    column: str | None = None  # of the model's point predictions, where it had one to itself
    picked_by: tuple[str, ...] = ()  # the columns whose labels chose the model or the target

    @property
    def gain(self) -> Comparison | None:
        """The chosen correction against none."""
        return next((own for own in self.comparisons if own.model == self.method), None)


def _require_a_curve(knots: tuple[float, ...], values: tuple[float, ...], fewest: int) -> None:
    if not len(knots) == len(values) >= fewest or (np.diff(knots) < 0).any():
        raise OffbyError("its knots do not rise, or lack their values")
