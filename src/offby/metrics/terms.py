"""Row terms: elementwise expressions that metrics share."""

import numpy as np

from offby.array_types import Floats
from offby.metrics.definition import Rows, error

_SERIES_BELOW = 0.01
_SERIES_TERMS = 8


def actual(rows: Rows) -> Floats:
    return rows.actual


def predicted(rows: Rows) -> Floats:
    return rows.predicted


def absolute_actual(rows: Rows) -> Floats:
    return np.abs(rows.actual, out=rows.spare())


def absolute_error(rows: Rows) -> Floats:
    if error in rows:
        return np.abs(rows.error, out=rows.spare())
    size = error(rows)  # in place: one array stays in the cache where two would not
    return np.abs(size, out=size)


def squared_error(rows: Rows) -> Floats:
    return np.square(rows.error, out=rows.spare())


def relative_error(rows: Rows) -> Floats:
    return rows[absolute_error] / rows[absolute_actual]


def scaled_error(rows: Rows) -> Floats:
    return rows[absolute_error] / rows.columns["scale"]


def scaled_squared_error(rows: Rows) -> Floats:
    return rows[squared_error] / rows.columns["squared scale"]


def symmetric_error(rows: Rows) -> Floats:
    size = rows[absolute_actual] / 2 + np.abs(rows.predicted) / 2
    share: Floats = np.divide(rows[absolute_error], size, out=np.zeros_like(size), where=size > 0)
    return share


def squared_log_error(rows: Rows) -> Floats:
    # One logarithm of the ratio: the difference of two would cancel for large, close values.
    ratio = rows[absolute_error] / (1 + np.minimum(rows.actual, rows.predicted))
    logarithm: Floats = np.log1p(ratio)
    return np.square(logarithm)


def squared_gap(values: Floats, centre: Floats) -> Floats:
    gaps = values - centre
    gaps *= gaps
    return gaps


def absolute_gap(values: Floats, centre: Floats) -> Floats:
    gaps = values - centre
    return np.abs(gaps, out=gaps)


def quantile_error(rows: Rows, level: float) -> Floats:
    """That of the model's own quantile, where it has one."""
    return rows.actual - rows.columns[level] if level in rows.columns else rows.error


def pinball(error: Floats, alpha: float) -> Floats:
    return np.maximum(alpha * error, (alpha - 1) * error)


def huber(size: Floats, delta: float) -> Floats:
    quadratic_part = np.minimum(size, delta)
    return quadratic_part * (size - quadratic_part / 2)


def tweedie(y: Floats, mu: Floats | np.float64, power: float) -> Floats:
    """The unit deviance of actuals `y` from predictions `mu`."""
    if power == 0:
        return np.square(y - mu)
    gap = (y - mu) / mu
    ratio = np.maximum(y / mu, 0)
    if power == 1:
        half = np.where(ratio > 0, ratio * np.log(ratio), 0) - gap
    elif power == 2:
        half = gap - np.log(ratio)
    else:
        half = ((ratio ** (2 - power) - 1) / (2 - power) - gap) / (1 - power)
    # The closed forms cancel where the prediction is close; their Taylor series does not.
    close = np.abs(gap) < _SERIES_BELOW
    small, series = gap[close], np.ones(np.count_nonzero(close))
    for k in reversed(range(_SERIES_TERMS)):
        series = 1 - series * small * (power + k) / (k + 3)
    half[close] = series * np.square(small) / 2
    deviance: Floats = 2 * half * mu ** (2 - power)
    return deviance
