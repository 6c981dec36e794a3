"""Corrections, and the reach of ranges, each fitted to some rows."""

import math

import numpy as np
from scipy.optimize import isotonic_regression

from offby.array_types import Floats, Indices, Numbers
from offby.repair.aim import Aim
from offby.results.calibration import Correction, Decomposition, Method, Spread
from offby.scan.batch import Batch, effective_count, sum_of

_STEPS = 15  # of reweighted least squares, towards a quantile's line
_OVERSHOOT = 2  # the most that cannot raise the loss. It halves the steps that are needed
_LEAST_MISS = 1e-4  # of the average miss, which bounds the weight of a row on the line
_FEWEST_IN_A_BIN, _ROWS_FOR_A_WIDTH = 3, 20
_LOG_VARIANCE = 0.6  # over n, about that of the logarithm of the average of n misses
_MEAN = Aim(None, "")


def shift(rows: Batch, aim: Aim) -> Correction:
    return Correction(intercept=aim.centre(rows.error, aim.weights(rows)))


def scale(rows: Batch, aim: Aim) -> Correction:
    """For the mean it is the ratio of the totals, which a few large rows cannot decide."""
    if not len(rows := rows.where(rows.predicted != 0)):
        return Correction()
    weights = aim.weights(rows) * np.abs(rows.predicted)
    return Correction(slope=aim.centre(rows.actual / rows.predicted, weights, rows.predicted < 0))


def line(rows: Batch, aim: Aim) -> Correction:
    """The line of least squares or, for a quantile, that of quantile regression."""
    x, y, weights = rows.predicted, rows.actual, aim.weights(rows)
    intercept, slope = _regression(x, y, weights)
    if aim.q is not None and np.ptp(x):
        slope = _quantile_slope(x, y - intercept - slope * x, weights, aim.q) + slope
    return Correction(aim.centre(y - slope * x, weights), slope)


def _quantile_slope(x: Floats, y: Floats, weights: Floats, q: float) -> float:
    """The slope of quantile regression, by reweighted least squares from the line at zero.

    Each step weighs a row by its pinball loss over its squared miss.
    """
    span, height = np.ptp(x), np.abs(y).max()
    if not height:
        return 0.0
    # Round a middle value, so that a far-off row cannot make the moments cancel.
    x, y = (x - np.median(x[:: len(x) // 1000 + 1])) / span, y / height
    products = np.array([np.ones(len(x)), x, y, x * x, x * y]) * weights
    intercept, slope, misses, pulls = 0.0, 0.0, np.empty(len(x)), np.empty(len(x))
    for _ in range(_STEPS):
        np.subtract(y, np.multiply(x, slope, out=misses), out=misses)
        misses -= intercept
        sizes = np.abs(misses, out=pulls)
        if not (usual := sum_of(sizes) / len(x)):
            break
        np.divide(usual, sizes.clip(_LEAST_MISS * usual, np.inf, out=pulls), out=pulls)
        if q != 0.5:
            pulls *= np.abs((misses < 0) - q)
        sums = np.einsum("kr,r->k", products, pulls)
        mean_x, mean_y, mean_square, mean_product = sums[1:] / sums[0]
        best_slope = (mean_product - mean_x * mean_y) / (mean_square - mean_x**2)
        intercept += _OVERSHOOT * (mean_y - best_slope * mean_x - intercept)
        slope += _OVERSHOOT * (best_slope - slope)
    return float(slope * height / span)


def isotonic(rows: Batch, aim: Aim, straight: Correction) -> Correction:
    """A rising curve round the `straight` line of the same rows.

    It runs through the centres of bins, so that it is smooth, and fits a median as well as a mean.
    """
    weights, slope = aim.weights(rows), max(straight.slope, 0)
    rest = rows.actual - slope * rows.predicted
    # A model bends most at its ends, so the bins are smallest there.
    bins = _bins(rows.predicted, np.sin(_steps(2 * len(rows) ** (1 / 3)) * np.pi / 2) ** 2)
    knots = np.array([_MEAN.centre(rows.predicted[at], weights[at]) for at in bins])
    values = slope * knots + [aim.centre(rest[at], weights[at]) for at in bins]
    values = isotonic_regression(values, weights=[weights[at].sum() for at in bins]).x
    return Correction(0.0, slope, tuple(np.sort(knots).tolist()), tuple(values.tolist()))


def fit_each(rows: Batch, aim: Aim) -> dict[Method, Correction]:
    """Every method's correction for these rows, from the simplest."""
    straight = line(rows, aim)
    return {
        "none": Correction(),
        "shift": shift(rows, aim),
        "scale": scale(rows, aim),
        "line": straight,
        "isotonic": isotonic(rows, aim, straight),
    }


def spread_of(rows: Batch, corrected: Floats) -> Spread:
    """The average miss in bins of the prediction, as far as chance does not explain the gaps."""
    weights, misses = rows.weights(), np.abs(rows.actual - corrected)
    bins = _bins(rows.predicted, _steps(min(len(rows) ** (1 / 3), len(rows) / _ROWS_FOR_A_WIDTH)))
    knots = np.sort([_MEAN.centre(rows.predicted[at], weights[at]) for at in bins])
    counts = np.array([effective_count(weights[at]) for at in bins])
    sizes = np.log([_MEAN.centre(np.abs(rows.predicted[at]), weights[at]) for at in bins])
    sized = np.isfinite(sizes)
    sizes = np.maximum(sizes, sizes[sized].min()) if sized.any() else np.zeros(len(bins))
    sizes -= _MEAN.centre(sizes, counts)

    def trust(gaps: Floats, freedom: int) -> float:
        """James and Stein's, at twice the caution."""
        unlikeness = float(counts @ gaps**2) / _LOG_VARIANCE
        return max(1 - 2 * freedom / unlikeness, 0.0) if unlikeness else 0.0

    spread = Spread(tuple(knots.tolist()), (1.0,) * len(knots), 0.0)
    for _ in range(2 if misses.any() else 0):  # the second round allows for growth within a bin
        ratios = misses / spread(rows.predicted)
        usual = spread(knots) * [_tamed_mean(ratios[at], weights[at]) for at in bins]
        logs = np.log(np.maximum(usual, usual[usual > 0].min() / 10))
        logs -= _MEAN.centre(logs, counts)
        slope = _regression(sizes, logs, counts)[1]
        power, rest = slope * trust(slope * sizes, 2), logs - slope * sizes
        widths = np.exp(power * sizes + trust(rest, len(bins)) * rest)
        spread = Spread(spread.knots, tuple(widths.tolist()), min(max(power, 0.0), 1.0))
    return spread


def zero_up_to(rows: Batch, level: float) -> float | None:
    """The highest prediction at which an actual value of 0 is too common to leave out."""
    if (rows.actual < 0).any() or rows.actual.all():
        return None
    common = rows.predicted[_monotone(rows, rows.actual == 0, False) > (1 - level) / 2]
    return float(common.max()) if len(common) else None


def rows_needed(level: float) -> int:
    """Each end is passed by at most one in so many rows, the new one among them."""
    return math.ceil(2 / (1 - level) - 1 - 1e-9)


def conformal(scores: Floats, weights: Floats, level: float) -> Floats:
    """How far below and above 0 a new score stays, each with half of the chance of a miss."""
    share = min((1 + level) / 2 * (1 + 1 / effective_count(weights)), 1)
    aim = Aim(share * (1 - 1e-12), "")
    return np.maximum([aim.centre(-scores, weights), aim.centre(scores, weights)], 0)


def decomposed(rows: Batch) -> Decomposition | None:
    """By how the isotonic regression of the actual values on the predictions would score."""
    guesses = rows.predicted, _monotone(rows, rows.actual, True), rows.mean(rows.actual)
    mse, least, uncertainty = (rows.mean(np.square(rows.actual - guess)) for guess in guesses)
    if not math.isfinite(mse + uncertainty):
        return None
    return Decomposition(mse, max(mse - least, 0.0), max(uncertainty - least, 0.0), uncertainty)


def _monotone(rows: Batch, values: Numbers, rising: bool) -> Floats:
    """For each row, the isotonic regression of some values on the prediction."""
    _, ties = np.unique(rows.predicted, return_inverse=True)
    totals = np.bincount(ties, rows.weight)
    means = np.bincount(ties, rows.weighted(values)) / totals
    fitted: Floats = isotonic_regression(means, weights=totals, increasing=rising).x[ties]
    return fitted


def _tamed_mean(values: Floats, weights: Floats) -> float:
    """One wild row must not widen its neighbours' ranges."""
    most = np.quantile(values, 0.95, method="lower") or np.inf
    return _MEAN.centre(np.minimum(values, most), weights)


def _regression(x: Floats, y: Floats, weights: Floats) -> tuple[float, float]:
    """The intercept and the slope of least squares."""
    middle, level = _MEAN.centre(x, weights), _MEAN.centre(y, weights)
    if not (span := np.ptp(x)):
        return level, 0.0
    gaps = weights * (x - middle) / span
    slope = float((gaps * (y - level)).sum() / (gaps * (x - middle)).sum())
    return level - slope * middle, slope


def _steps(bins: float) -> Floats:
    return np.linspace(0, 1, round(bins) + 1)[1:-1]


def _bins(predicted: Floats, shares: Floats) -> list[Indices]:
    """Rows by rising prediction, cut at these shares. Ties stay together."""
    order = predicted.argsort()
    ranked = predicted[order]
    ranks = (shares * len(order)).astype(np.intp)
    edges = ranked[ranks[(ranks >= _FEWEST_IN_A_BIN) & (ranks <= len(order) - _FEWEST_IN_A_BIN)]]
    tied = edges[1:][np.diff(edges) == 0]  # a value that fills a bin has one of its own
    cuts = np.union1d(ranked.searchsorted(edges), ranked.searchsorted(tied, "right"))
    return [at for at in np.split(order, cuts) if len(at)]
