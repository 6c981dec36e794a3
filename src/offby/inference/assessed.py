"""A value with its uncertainty, as the interval methods hand it on."""

import math
from dataclasses import dataclass

import numpy as np

from offby.metrics.definition import Floats
from offby.results import Estimate, Segment

NO_VARIATION = "No interval: these rows show no variation to estimate one from."


@dataclass(frozen=True, eq=False)
class Assessed:
    """`spread` is a vector whose length is the standard error.

    Subtracting two models' spreads gives the spread of their paired difference. It holds each
    unit's influence or, where `resampled`, each resample's deviation.
    """

    value: float | None
    low: float | None = None
    high: float | None = None
    note: str | None = None
    spread: Floats | None = None
    resampled: bool = False

    def estimate(self, model: str, metric: str, segment: Segment, rows: int) -> Estimate:
        return Estimate(model, metric, segment, rows, self.value, self.low, self.high, self.note)


def length(vector: Floats) -> float:
    """The Euclidean length, safe from overflow and underflow."""
    largest = float(np.abs(vector).max())
    return largest and largest * math.sqrt(np.square(vector / largest).sum())
