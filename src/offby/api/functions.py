"""One function per metric, with scikit-learn's arguments.

Each returns a float, or an array for `multioutput="raw_values"`.
"""

from numbers import Integral
from typing import Any, Protocol

import numpy as np

from offby.api import scoring
from offby.errors import OffbyError, UndefinedMetricError
from offby.metrics import relative
from offby.metrics.catalogue import CATALOGUE, find_metric
from offby.metrics.errors_in_units import MAE
from offby.read import arrays
from offby.scan.dataset import Dataset

_AVERAGE = "uniform_average"


class MetricFunction(Protocol):
    def __call__(
        self, y_true: Any, y_pred: Any, *, sample_weight: Any = None, multioutput: Any = _AVERAGE
    ) -> Any: ...


def _function(key: str) -> MetricFunction:
    metric = CATALOGUE[key].example

    def function(
        y_true: Any, y_pred: Any, *, sample_weight: Any = None, multioutput: Any = _AVERAGE
    ) -> Any:
        return scoring.score(metric, y_true, y_pred, sample_weight, multioutput)

    function.__name__ = function.__qualname__ = CATALOGUE[key].function
    function.__doc__ = (
        f"{metric.meaning}\n\n{metric.formula}, where e = y_true − y_pred.\n\n{metric.use}"
    )
    return function


mean_absolute_error = _function("mae")
median_absolute_error = _function("medae")
mean_bias_error = _function("mbe")
mean_squared_error = _function("mse")
root_mean_squared_error = _function("rmse")
max_error = _function("max_error")
mean_absolute_percentage_error = _function("mape")
median_absolute_percentage_error = _function("mdape")
symmetric_mean_absolute_percentage_error = _function("smape")
weighted_absolute_percentage_error = _function("wape")
mean_squared_log_error = _function("msle")
root_mean_squared_log_error = _function("rmsle")
r2_score = _function("r2")
explained_variance_score = _function("explained_variance")
mean_poisson_deviance = _function("poisson")
mean_gamma_deviance = _function("gamma")
d2_absolute_error_score = _function("d2_absolute")


def absolute_error_quantile(
    y_true: Any,
    y_pred: Any,
    *,
    sample_weight: Any = None,
    q: float = 0.9,
    multioutput: Any = _AVERAGE,
) -> Any:
    """The miss that a share `q` of the rows stay within."""
    return scoring.score(find_metric(f"quantile@{q}"), y_true, y_pred, sample_weight, multioutput)


def share_within(
    y_true: Any,
    y_pred: Any,
    *,
    sample_weight: Any = None,
    tolerance: float = 0.1,
    multioutput: Any = _AVERAGE,
) -> Any:
    """The share of rows with abs(error) at most `tolerance` × abs(actual)."""
    return scoring.score(
        find_metric(f"within@{tolerance}"), y_true, y_pred, sample_weight, multioutput
    )


def mean_pinball_loss(
    y_true: Any,
    y_pred: Any,
    *,
    sample_weight: Any = None,
    alpha: float = 0.5,
    multioutput: Any = _AVERAGE,
) -> Any:
    """The average miss, with too low costing `alpha` and too high `1 - alpha`."""
    return scoring.score(
        find_metric(f"pinball@{alpha}"), y_true, y_pred, sample_weight, multioutput
    )


def mean_huber_loss(
    y_true: Any,
    y_pred: Any,
    *,
    sample_weight: Any = None,
    delta: float = 1.0,
    multioutput: Any = _AVERAGE,
) -> Any:
    """A loss that squares misses up to `delta` and grows linearly past that."""
    return scoring.score(find_metric(f"huber@{delta}"), y_true, y_pred, sample_weight, multioutput)


def mean_tweedie_deviance(
    y_true: Any,
    y_pred: Any,
    *,
    sample_weight: Any = None,
    power: float = 0,
    multioutput: Any = _AVERAGE,
) -> Any:
    """The mean Tweedie deviance: power 0 is MSE, 1 is Poisson and 2 is gamma."""
    return scoring.score(
        find_metric(f"tweedie@{power}"), y_true, y_pred, sample_weight, multioutput
    )


def d2_pinball_score(
    y_true: Any,
    y_pred: Any,
    *,
    sample_weight: Any = None,
    alpha: float = 0.5,
    multioutput: Any = _AVERAGE,
) -> Any:
    """The share of pinball loss saved over always guessing the `alpha` quantile."""
    return scoring.score(
        find_metric(f"d2_pinball@{alpha}"), y_true, y_pred, sample_weight, multioutput
    )


def d2_tweedie_score(
    y_true: Any,
    y_pred: Any,
    *,
    sample_weight: Any = None,
    power: float = 0,
    multioutput: Any = _AVERAGE,
) -> Any:
    """The share of Tweedie deviance saved over always guessing the mean."""
    return scoring.score(
        find_metric(f"d2_tweedie@{power}"), y_true, y_pred, sample_weight, multioutput
    )


def mean_absolute_scaled_error(
    y_true: Any,
    y_pred: Any,
    *,
    y_train: Any,
    season: int = 1,
    sample_weight: Any = None,
    multioutput: Any = _AVERAGE,
) -> Any:
    """MAE over the MAE, on `y_train`, of repeating the value from `season` rows before."""
    outputs = scoring.split_outputs(y_true, y_pred, sample_weight)
    history = arrays.as_numbers(y_train, "y_train")
    arrays.refuse_not_finite(history, "y_train")
    history = history.reshape(len(history), -1)
    if not isinstance(season, Integral) or not 0 < season < len(history):
        raise OffbyError(
            f"season must be a whole number from 1 to below the length of y_train "
            f"({len(history):,}), not {season!r}."
        )
    if history.shape[1] != len(outputs):
        raise OffbyError(f"y_train needs one column per output ({len(outputs)}), as y_true has.")
    found = []
    for column, series in enumerate(history.T):
        (scale,) = scoring.values_of([Dataset(series[season:], series[:-season])], 0, [MAE])
        if scale == 0:
            raise UndefinedMetricError(
                f"MASE is undefined: y_train is flat at season {season} over its "
                f"{len(series):,} rows. Use MAE (mae) instead."
            )
        outputs[column].scale = np.broadcast_to(scale, len(outputs[column]))
        found += scoring.values_of(outputs, column, [relative.MASE])
    return scoring.combine_outputs(found, multioutput)


globals()["__all__"] = [entry.function for entry in CATALOGUE.values()]  # hidden from type checkers
