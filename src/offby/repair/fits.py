"""Corrections, and the reach of ranges, each fitted to some rows."""

import math
from collections.abc import Callable

import numpy as np
from scipy.optimize import isotonic_regression

from offby.analyses.cure import Aim, scale, shift
from offby.metrics.definition import Floats
from offby.results.calibration import Correction, Decomposition, Method, Spread
from offby.scan.batch import Batch, Indices, effective_count

_STEPS = 30  # of reweighted least squares, towards a quantile's line
_NARROWEST = 1e-3  # of the usual miss over all rows
_MEAN = Aim(None, "")


def line(rows: Batch, aim: Aim) -> Correction:
    x, y, weights = rows.predicted, rows.actual, aim.weights(rows)
    intercept, slope = _regression(x, y, weights)
    for _ in range(0 if aim.q is None else _STEPS):
        misses = y - intercept - slope * x
        if not (sizes := np.abs(misses)).any():
            break
        pulls = np.abs((misses < 0) - (aim.q or 0)) / np.maximum(sizes / sizes.mean(), 1e-4)
        intercept, slope = _regression(x, y, weights * pulls)
    return Correction(aim.centre(y - slope * x, weights), slope)


def isotonic(rows: Batch, aim: Aim) -> Correction:
    """Through the centres of bins, so that it is smooth, and fits a median as well as a mean."""
    weights, slope = aim.weights(rows), max(line(rows, aim).slope, 0)
    rest = rows.actual - slope * rows.predicted
    bins = _bins(rows.predicted, round(len(rows) ** (1 / 3)))
    knots = np.array([_MEAN.centre(rows.predicted[at], weights[at]) for at in bins])
    values = slope * knots + [aim.centre(rest[at], weights[at]) for at in bins]
    values = isotonic_regression(values, weights=[weights[at].sum() for at in bins]).x
    return Correction(0.0, slope, tuple(np.sort(knots).tolist()), tuple(values.tolist()))


# From the simplest.
FITS: dict[Method, Callable[[Batch, Aim], Correction]] = {
    "none": lambda *_: Correction(),
    "shift": shift,
    "scale": scale,
    "line": line,
    "isotonic": isotonic,
}


def spread_of(rows: Batch, corrected: Floats) -> Spread:
    """The average miss in bins of the prediction, levelled as far as chance explains the gaps."""
    weights, misses = rows.weighted(np.ones(len(rows))), np.abs(rows.actual - corrected)
    bins = _bins(rows.predicted, round(0.8 * len(rows) ** (1 / 3)))
    for at in bins:  # one wild row must not widen its neighbours' ranges
        misses[at] = np.minimum(misses[at], np.quantile(misses[at], 0.95) or np.inf)
    knots, usual = (
        np.array([_MEAN.centre(values[at], weights[at]) for at in bins])
        for values in (rows.predicted, misses)
    )
    overall = _MEAN.centre(misses, weights) or 1.0
    logs = np.log(np.maximum(usual / overall, _NARROWEST))
    counts = np.array([effective_count(weights[at]) for at in bins])
    # In n rows, the logarithm of an average miss has a variance of about 0.6 / n.
    unlikeness = counts @ logs**2 / 0.6
    logs *= max(1 - 2 * len(bins) / unlikeness, 0) if unlikeness else 0
    power = 0.0
    if (sized := knots != 0).any():
        power = _regression(np.log(np.abs(knots[sized])), logs[sized], counts[sized])[1]
    usual = overall * np.exp(logs)
    return Spread(tuple(np.sort(knots).tolist()), tuple(usual.tolist()), min(max(power, 0.0), 1.0))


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
    weights = rows.weighted(np.ones(len(rows)))
    _, ties = np.unique(rows.predicted, return_inverse=True)
    totals = np.bincount(ties, weights)
    best = isotonic_regression(np.bincount(ties, weights * rows.actual) / totals, weights=totals).x
    guesses = rows.predicted, best[ties], rows.mean(rows.actual)
    mse, least, uncertainty = (rows.mean(np.square(rows.actual - guess)) for guess in guesses)
    if not math.isfinite(mse + uncertainty):
        return None
    return Decomposition(mse, max(mse - least, 0.0), max(uncertainty - least, 0.0), uncertainty)


def _regression(x: Floats, y: Floats, weights: Floats) -> tuple[float, float]:
    """The intercept and the slope of least squares."""
    middle, level = _MEAN.centre(x, weights), _MEAN.centre(y, weights)
    if not (span := np.ptp(x)):
        return level, 0.0
    gaps = weights * (x - middle) / span
    slope = float((gaps * (y - level)).sum() / (gaps * (x - middle)).sum())
    return level - slope * middle, slope


def _bins(predicted: Floats, count: int) -> list[Indices]:
    """Rows by rising prediction, with ties together. The ends change fastest, so get less."""
    order = predicted.argsort()
    even = np.arange(1, count) / count
    shares = (even + np.sin(even * np.pi / 2) ** 2) / 2
    ranked = predicted[order]
    edges = ranked[(shares * len(order)).astype(np.intp)]
    tied = edges[1:][np.diff(edges) == 0]  # a value that fills a bin has one of its own
    cuts = np.union1d(ranked.searchsorted(edges), ranked.searchsorted(tied, "right"))
    return [at for at in np.split(order, cuts) if len(at)]
