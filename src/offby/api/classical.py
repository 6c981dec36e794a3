"""The Diebold-Mariano test, as R's forecast package computes it."""

import math
from numbers import Integral, Real
from typing import Any, Literal, NamedTuple

import numpy as np

from offby.errors import OffbyError, UndefinedMetricError
from offby.read import arrays


class DieboldMariano(NamedTuple):
    statistic: float  # positive where the second model has the lower loss
    p_value: float  # two-sided


def diebold_mariano(
    y_true: Any,
    y_pred_a: Any,
    y_pred_b: Any,
    *,
    h: int = 1,
    power: float = 2,
    variance: Literal["acf", "bartlett"] = "acf",
) -> DieboldMariano:
    """Test whether two forecasts, `h` steps ahead, have equal mean abs(error) ** `power`.

    Rows must be in time order. The small-sample correction of Harvey, Leybourne and Newbold
    is applied.
    """
    from scipy.special import stdtr  # slow to import

    inputs = {"y_true": y_true, "y_pred_a": y_pred_a, "y_pred_b": y_pred_b}
    arrays.refuse_reordered_labels(inputs)
    actual, a, b = columns = [arrays.as_column(v, name).astype(float) for name, v in inputs.items()]
    for name, column in zip(inputs, columns, strict=True):
        arrays.refuse_not_finite(column, name)
    rows = len(actual)
    if not rows == len(a) == len(b):
        raise OffbyError(f"The inputs have {rows}, {len(a)} and {len(b)} rows. They must match.")
    if not isinstance(h, Integral) or not 1 <= h < rows:
        raise OffbyError(f"h must be a whole number from 1 to below the {rows} rows, not {h!r}.")
    if not isinstance(power, Real) or not 0 < power < math.inf:
        raise OffbyError(f"power must be a number above 0, not {power!r}.")
    if variance not in ("acf", "bartlett"):
        raise OffbyError(f"variance must be 'acf' or 'bartlett', not {variance!r}.")

    misses = np.abs([actual - a, actual - b])
    losses = (misses / (misses.max() or 1)) ** power  # the statistic has no unit
    gap = losses[0] - losses[1]
    if not gap.any():
        return DieboldMariano(0.0, 1.0)
    centred = gap - gap.mean()
    covariances = np.array([centred[lag:] @ centred[: rows - lag] for lag in range(h)]) / rows
    if variance == "bartlett":
        covariances *= 1 - np.arange(h) / h
    long_run = 2 * covariances.sum() - covariances[0]
    if long_run <= (1e-12 * gap.mean()) ** 2:
        raise UndefinedMetricError(
            f"The test is undefined: over these {rows:,} rows the variance of the loss difference "
            "is not positive. Use variance='bartlett' where h is above 1, or offby.evaluate."
        )
    correction = (rows + 1 - 2 * h + h * (h - 1) / rows) / rows
    statistic = float(gap.mean() * math.sqrt(correction * rows / long_run))
    return DieboldMariano(statistic, float(2 * stdtr(rows - 1, -abs(statistic))))
