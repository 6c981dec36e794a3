"""Row terms: elementwise expressions that metrics share."""

import numpy as np

from offby.array_types import Floats
from offby.metrics.definition import Rows, error

# The Tweedie deviance comes from so many terms of a series, where the relative error is this small.
_SERIES_BELOW = 0.01
_SERIES_TERMS = 8


def actual(rows: Rows) -> Floats:
    """The actual values as a term, so that they can be totalled or centred like any other."""
    return rows.actual


def predicted(rows: Rows) -> Floats:
    """The predictions as a term, so that they can be totalled or centred like any other."""
    return rows.predicted


def absolute_actual(rows: Rows) -> Floats:
    """|actual|, which relative errors and WAPE divide by."""
    return np.abs(rows.actual, out=rows.spare())


def absolute_error(rows: Rows) -> Floats:
    """|actual − predicted|. It reuses the error only if another term has computed that."""
    if error in rows:
        return np.abs(rows.error, out=rows.spare())
    size = error(rows)  # in place: one array stays in the cache where two would not
    return np.abs(size, out=size)


def squared_error(rows: Rows) -> Floats:
    """(actual − predicted)², whose mean is MSE."""
    return np.square(rows.error, out=rows.spare())


def relative_error(rows: Rows) -> Floats:
    """|error| / |actual|, whose mean is MAPE."""
    return rows[absolute_error] / rows[absolute_actual]


def scaled_error(rows: Rows) -> Floats:
    """|error| over the naive forecast's mean absolute miss in training. Its mean is MASE."""
    return _over_scale(rows[absolute_error], rows.columns["scale"])


def scaled_squared_error(rows: Rows) -> Floats:
    """error² over the naive forecast's mean squared miss in training, for RMSSE."""
    return _over_scale(rows[squared_error], rows.columns["squared scale"])


def _over_scale(misses: Floats, scales: Floats) -> Floats:
    """Each miss over its scale, or 0 for a row with none, which the mean then does not count."""
    scaled: Floats = np.divide(misses, scales, out=np.zeros(len(misses)), where=scales > 0)
    return scaled


def symmetric_error(rows: Rows) -> Floats:
    """|error| over the mean of |actual| and |predicted|, or 0 if both are 0. Its mean is sMAPE."""
    size = rows[absolute_actual] / 2 + np.abs(rows.predicted) / 2
    share: Floats = np.divide(rows[absolute_error], size, out=np.zeros_like(size), where=size > 0)
    return share


def squared_log_error(rows: Rows) -> Floats:
    """(log(1 + actual) − log(1 + predicted))², whose mean is MSLE."""
    # One logarithm of the ratio: the difference of two would cancel for large, close values.
    ratio = rows[absolute_error] / (1 + np.minimum(rows.actual, rows.predicted))
    logarithm: Floats = np.log1p(ratio)
    return np.square(logarithm)


def squared_gap(values: Floats, centre: Floats) -> Floats:
    """The squared distance from a centre. Round the mean, its mean is the variance."""
    gaps = values - centre
    gaps *= gaps
    return gaps


def absolute_gap(values: Floats, centre: Floats) -> Floats:
    """The distance from a centre. Round the median, its mean is the MAE of the best constant."""
    gaps = values - centre
    return np.abs(gaps, out=gaps)


def quantile_error(rows: Rows, level: float) -> Floats:
    """The actual value less the model's quantile at this level or, without one, its prediction."""
    return rows.actual - rows.columns[level] if level in rows.columns else rows.error


def pinball(error: Floats, alpha: float) -> Floats:
    """The pinball loss: a unit too low costs `alpha`, and a unit too high 1 − `alpha`."""
    return np.maximum(alpha * error, (alpha - 1) * error)


def huber(size: Floats, delta: float) -> Floats:
    """The Huber loss of absolute errors: half their square up to `delta`, and linear past it."""
    quadratic_part = np.minimum(size, delta)
    return quadratic_part * (size - quadratic_part / 2)


def tweedie(y: Floats, mu: Floats | np.float64, power: float) -> Floats:
    """The Tweedie unit deviance of actuals `y` from predictions `mu`.

    Power 0 gives the squared error, 1 Poisson's deviance and 2 the gamma deviance.
    """
    if power == 0:
        return np.square(y - mu)
    gap = (y - mu) / mu
    # `half` is half of the deviance, in units of mu ** (2 − power).
    ratio = np.maximum(y / mu, 0)
    if power == 1:
        half = np.where(ratio > 0, ratio * np.log(ratio), 0) - gap
    elif power == 2:
        half = gap - np.log(ratio)
    else:
        half = ((ratio ** (2 - power) - 1) / (2 - power) - gap) / (1 - power)
    # The closed forms cancel where the prediction is close; their Taylor series does not.
    close = np.abs(gap) < _SERIES_BELOW
    half[close] = _half_deviance_by_series(gap[close], power)
    deviance: Floats = 2 * half * mu ** (2 - power)
    return deviance


def _half_deviance_by_series(gap: Floats, power: float) -> Floats:
    """Half the Tweedie deviance of 1 + `gap` from 1, for small gaps, by its Taylor series."""
    series = np.ones(len(gap))
    for k in reversed(range(_SERIES_TERMS)):  # Horner's rule
        series = 1 - series * gap * (power + k) / (k + 3)
    half: Floats = series * np.square(gap) / 2
    return half
