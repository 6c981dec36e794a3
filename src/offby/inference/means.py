"""Intervals for a function of means: the delta method, studentised by resampling units."""

import math

import numpy as np
from scipy.special import stdtrit

from offby.inference.assessed import NO_VARIATION, Assessed, length
from offby.inference.units import Sureness, Units, resampled_totals
from offby.metrics.definition import Floats, Mean, Metric

_STEP = 1e-5
_ROUNDING = 1e-10
# A resample that lacks a lone outlier has almost no variance, and its t runs into the hundreds.
_MOST_STRETCH = 3.0


def assess_mean(
    metric: Metric, recipe: Mean, value: float, sums: Floats, units: Units, sureness: Sureness
) -> Assessed:
    shares = sums[-1] / sums[-1].sum()
    means = sums[:-1].sum(axis=1) / sums[-1].sum()
    deviations = sums[:-1] / sums[-1].sum() - means[:, None] * shares
    deviations *= math.sqrt(units.effective / units.freedom)
    slopes = _slopes(recipe, means, deviations)
    spread = slopes @ deviations
    error = length(spread)
    if not math.isfinite(error):
        return Assessed(value, note="No interval: the formula is not smooth at these values.")
    if error <= _ROUNDING * (np.abs(slopes) @ np.abs(means)):
        return _unvarying(metric, recipe, value, units, sureness)

    steps = _studentised_steps(spread / error, shares, units, sureness)
    ends = value + steps * error
    if len(means) == 1:
        # Through the formula, so that the interval of RMSE is the root of that of MSE.
        with np.errstate(all="ignore"):
            exact = np.array([recipe.then(mean) for mean in means[0] + steps * error / slopes[0]])
        ends = np.where(np.isfinite(exact), exact, ends)
    least, most = metric.bounds
    low, high = (min(max(end, least), most) for end in sorted(ends.tolist()))
    return Assessed(value, low, high, spread=spread)


def _unvarying(
    metric: Metric, recipe: Mean, value: float, units: Units, sureness: Sureness
) -> Assessed:
    """A bounded mean, such as a share of 100%, has an interval even so: few units can differ."""
    spread, (least, most) = np.zeros(len(units.starts)), metric.bounds
    if recipe.then is not float or math.isinf(most - least):
        return Assessed(value, note=NO_VARIATION, spread=spread)
    unseen = 1 - (sureness.alpha / 2) ** (1 / units.effective)
    return Assessed(
        value, value - unseen * (value - least), value + unseen * (most - value), spread=spread
    )


def _slopes(recipe: Mean, means: Floats, deviations: Floats) -> Floats:
    slopes = np.zeros(len(means))
    for i, deviation in enumerate(deviations):
        step = np.zeros(len(means))
        step[i] = _STEP * max(abs(means[i]), length(deviation))
        if step[i] > 0:
            with np.errstate(all="ignore"):
                rise = recipe.then(*(means + step)) - recipe.then(*(means - step))
                slopes[i] = rise / (2 * step[i])
    return slopes


def _studentised_steps(z: Floats, shares: Floats, units: Units, sureness: Sureness) -> Floats:
    """How many standard errors lie from the value to each end: the bootstrap-t."""
    moments = np.array([z, shares, z * z, z * shares, shares * shares])
    total, weight, zz, zs, ss = resampled_totals(moments, sureness.seed)
    shift = total / weight
    variance = np.maximum(zz - 2 * shift * zs + shift * shift * ss, 1e-12)
    t = total / np.sqrt(variance * units.effective / units.freedom)
    rank = int((len(t) - 1) * sureness.alpha / 2)
    t.sort()  # quicker than a partition at two ranks
    student = stdtrit(units.freedom, 1 - sureness.alpha / 2)
    below, above = (
        min(max(end, student / _MOST_STRETCH), student * _MOST_STRETCH)
        for end in (t[-1 - rank], -t[rank])
    )
    return np.array([-below, above], np.float64)
