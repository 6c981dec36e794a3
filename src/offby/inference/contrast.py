"""A paired difference, or sum, of two estimates: Student's t, widened on the side of any skew."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from offby.inference.assessed import Assessed, length

_ROUNDING = 1e-8


@dataclass(frozen=True)
class Contrast:
    """Where a few rows favour one side by far, other samples would hold more or fewer of them.

    Hall's (1992) cubic transformation of t allows for that. Of it and plain t, the more
    cautious is used.
    """

    value: float
    error: float
    skew: float = 0.0

    @classmethod
    def of(cls, a: Assessed, b: Assessed, sign: int, alpha: float) -> "Contrast":
        assert a.value is not None
        assert b.value is not None
        assert a.spread is not None
        assert b.spread is not None
        value, spread = a.value + sign * b.value, a.spread + sign * b.spread
        error = length(spread)
        if error <= _ROUNDING * (length(a.spread) + length(b.spread)):
            return cls(value, 0.0)
        if not a.resampled:
            return cls(value, error, float(((spread / error) ** 3).sum()))
        # Tied values make the draws jump, which their standard deviation understates.
        reach = np.abs(np.quantile(spread, [alpha / 2, 1 - alpha / 2])).max()
        return cls(value, max(error, float(reach * math.sqrt(len(spread)) / -ndtri(alpha / 2))))

    @property
    def score(self) -> float:
        """How many standard errors the value is from zero."""
        if self.error == 0:
            return math.inf
        t, skew = min(abs(self.value) / self.error, 1e9), math.copysign(1, self.value) * self.skew
        return max(min(t, t + skew * t**2 / 3 + skew**2 * t**3 / 27 + skew / 6), 0)

    def ends(self, critical: float) -> tuple[float, float]:
        below, above = (max(critical, _undone(critical, side * self.skew)) for side in (1, -1))
        return self.value - below * self.error, self.value + above * self.error


def _undone(score: float, skew: float) -> float:
    """The t that Hall's transformation takes to this score."""
    if abs(skew) < 1e-6:
        return score
    return 3 * (math.cbrt(1 + skew * (score - skew / 6)) - 1) / skew
