"""Small regressions on the prediction, which the fits of corrections and of ranges share."""

import numpy as np
from scipy.optimize import isotonic_regression

from offby.array_types import Floats, Indices, Numbers
from offby.repair.aim import weighted_mean
from offby.scan.batch import Batch

_FEWEST_IN_A_BIN = 3  # at either end


def least_squares(x: Floats, y: Floats, weights: Floats) -> tuple[float, float]:
    """The intercept and the slope of weighted least squares. A constant `x` has a slope of 0."""
    mean_x, mean_y, span = weighted_mean(x, weights), weighted_mean(y, weights), np.ptp(x)
    if not span:
        return mean_y, 0.0
    scaled_x = weights * (x - mean_x) / span  # so that products of large values cannot overflow
    slope = float((scaled_x * (y - mean_y)).sum() / (scaled_x * (x - mean_x)).sum())
    return mean_y - slope * mean_x, slope


def monotone_fit(rows: Batch, values: Numbers, *, rising: bool) -> Floats:
    """For each row, the isotonic regression of some values on the prediction.

    Rows with the same prediction are pooled first, so that they get the same fit.
    """
    _, pools = np.unique(rows.predicted, return_inverse=True)
    weights = np.bincount(pools, rows.weight)
    means = np.bincount(pools, rows.weighted(values)) / weights
    fitted: Floats = isotonic_regression(means, weights=weights, increasing=rising).x[pools]
    return fitted


def even_cuts(bins: float) -> Floats:
    """The shares, between 0 and 1, that cut rows into about so many bins of equal size."""
    return np.linspace(0, 1, round(bins) + 1)[1:-1]


def prediction_bins(predicted: Floats, cuts: Floats) -> list[Indices]:
    """The rows of each bin, by rising prediction, cut at these shares. Ties stay together."""
    order = predicted.argsort()
    ordered = predicted[order]
    ranks = (cuts * len(order)).astype(np.intp)
    edges = ordered[ranks[(ranks >= _FEWEST_IN_A_BIN) & (ranks <= len(order) - _FEWEST_IN_A_BIN)]]
    repeated = edges[1:][np.diff(edges) == 0]  # a value that fills a bin has one to itself
    starts = np.union1d(ordered.searchsorted(edges), ordered.searchsorted(repeated, "right"))
    return [rows for rows in np.split(order, starts) if len(rows)]
