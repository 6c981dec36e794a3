"""The corrections of a model's predictions, each fitted to some rows for a metric's `Aim`."""

import numpy as np
from scipy.optimize import isotonic_regression

from offby.array_types import Floats
from offby.repair.aim import Aim, weighted_mean
from offby.repair.regression import even_cuts, least_squares, prediction_bins
from offby.results.calibration import Correction, Method
from offby.scan.batch import Batch, sum_of

_STEPS = 15  # of reweighted least squares, towards a quantile's line
_OVERSHOOT = 2  # the most that cannot raise the loss. It halves the steps that are needed
_LEAST_MISS = 1e-4  # of the average miss, which bounds the weight of a row on the line
_ROWS_FOR_A_MIDDLE = 1000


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


def shift(rows: Batch, aim: Aim) -> Correction:
    """The correction that adds a constant: the mean or the quantile of the errors."""
    return Correction(intercept=aim.centre(rows.error, aim.weights(rows)))


def scale(rows: Batch, aim: Aim) -> Correction:
    """The correction that multiplies by a constant: the centre of actual over predicted.

    Rows count by the size of their prediction. So for the mean it is the ratio of the totals, which
    a few large rows cannot decide as they would in least squares.
    """
    rows = rows.where(rows.predicted != 0)
    if len(rows) == 0:
        return Correction()
    weights = aim.weights(rows) * np.abs(rows.predicted)
    ratios = rows.actual / rows.predicted
    return Correction(slope=aim.centre(ratios, weights, flipped=rows.predicted < 0))


def line(rows: Batch, aim: Aim) -> Correction:
    """The straight correction: the line of least squares or, for a quantile, of its regression."""
    predicted, actual, weights = rows.predicted, rows.actual, aim.weights(rows)
    intercept, slope = least_squares(predicted, actual, weights)
    if aim.q is not None and np.ptp(predicted):
        residuals = actual - intercept - slope * predicted
        slope += _quantile_slope(predicted, residuals, weights, aim.q)
    return Correction(intercept=aim.centre(actual - slope * predicted, weights), slope=slope)


def _quantile_slope(x: Floats, y: Floats, weights: Floats, q: float) -> float:
    """The slope of quantile regression, by reweighted least squares from the line at zero.

    Each step weighs a row by its pinball loss over its squared miss.
    """
    x_scale, y_scale = np.ptp(x), np.abs(y).max()
    if not y_scale:
        return 0.0
    # Round a middle value, so that a far-off row cannot make the moments cancel.
    middle = np.median(x[:: len(x) // _ROWS_FOR_A_MIDDLE + 1])
    x, y = (x - middle) / x_scale, y / y_scale
    moment_terms = np.array([np.ones(len(x)), x, y, x * x, x * y]) * weights
    intercept, slope = 0.0, 0.0
    residuals, step_weights = np.empty(len(x)), np.empty(len(x))  # every step reuses them
    for _ in range(_STEPS):
        np.subtract(y, np.multiply(x, slope, out=residuals), out=residuals)
        residuals -= intercept
        misses = np.abs(residuals, out=step_weights)
        mean_miss = sum_of(misses) / len(x)
        if not mean_miss:
            break
        misses.clip(_LEAST_MISS * mean_miss, np.inf, out=misses)
        np.divide(mean_miss, misses, out=step_weights)
        if q != 0.5:
            step_weights *= np.abs((residuals < 0) - q)
        sums = np.einsum("kr,r->k", moment_terms, step_weights)
        mean_x, mean_y, mean_square, mean_product = sums[1:] / sums[0]
        best_slope = (mean_product - mean_x * mean_y) / (mean_square - mean_x**2)
        intercept += _OVERSHOOT * (mean_y - best_slope * mean_x - intercept)
        slope += _OVERSHOOT * (best_slope - slope)
    return float(slope * y_scale / x_scale)


def isotonic(rows: Batch, aim: Aim, straight: Correction) -> Correction:
    """The curved correction, which never falls, round the `straight` line of the same rows.

    It runs through the centres of bins, so that it is smooth, and fits a median as well as a mean.
    """
    weights, slope = aim.weights(rows), max(straight.slope, 0)
    residuals = rows.actual - slope * rows.predicted
    # A model bends most at its ends, so the bins are smallest there.
    cuts = np.sin(even_cuts(bins=2 * len(rows) ** (1 / 3)) * np.pi / 2) ** 2
    bins = prediction_bins(rows.predicted, cuts)
    knots = np.array([weighted_mean(rows.predicted[in_bin], weights[in_bin]) for in_bin in bins])
    centres = slope * knots + [aim.centre(residuals[in_bin], weights[in_bin]) for in_bin in bins]
    values = isotonic_regression(centres, weights=[weights[in_bin].sum() for in_bin in bins]).x
    return Correction(
        slope=slope, knots=tuple(np.sort(knots).tolist()), values=tuple(values.tolist())
    )
