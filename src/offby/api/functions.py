"""One function per metric, with scikit-learn's arguments.

Each returns a float, or an array for `multioutput="raw_values"`. For ranges and quantiles, `y_pred`
maps each level to its predictions, as in `{0.1: low, 0.5: median, 0.9: high}`.
"""

from collections.abc import Mapping
from numbers import Integral
from typing import Any, Protocol

import numpy as np

from offby.api import scoring
from offby.errors import OffbyError, UndefinedMetricError
from offby.metrics import relative, skill
from offby.metrics.catalogue import CATALOGUE, find_metric
from offby.metrics.definition import Metric, central_levels, rounded_level
from offby.metrics.errors_in_units import MAE, MSE
from offby.read import arrays
from offby.scan.batch import ModelArrays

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
relative_bias = _function("relative_bias")
pearson_correlation = _function("pearson")
mean_poisson_deviance = _function("poisson")
mean_gamma_deviance = _function("gamma")
d2_absolute_error_score = _function("d2_absolute")
weighted_interval_score = _function("wis")
wis_overprediction = _function("wis_over")
wis_underprediction = _function("wis_under")
wis_spread = _function("wis_spread")
weighted_quantile_loss = _function("wql")
median_ratio = _function("median_ratio")
coefficient_of_dispersion = _function("cod")
price_related_differential = _function("prd")
price_related_bias = _function("prb")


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


def share_within_units(
    y_true: Any,
    y_pred: Any,
    *,
    sample_weight: Any = None,
    tolerance: float = 0.5,
    multioutput: Any = _AVERAGE,
) -> Any:
    """The share of rows with abs(error) at most `tolerance`."""
    return scoring.score(
        find_metric(f"within_units@{tolerance}"), y_true, y_pred, sample_weight, multioutput
    )


def interval_coverage(
    y_true: Any,
    y_pred: Any,
    *,
    sample_weight: Any = None,
    level: float | None = None,
    multioutput: Any = _AVERAGE,
) -> Any:
    """The share of actual values in the central range of `level`; by default, the widest given."""
    return scoring.score(
        _of_range("coverage", y_pred, level), y_true, y_pred, sample_weight, multioutput
    )


def mean_interval_width(
    y_true: Any,
    y_pred: Any,
    *,
    sample_weight: Any = None,
    level: float | None = None,
    multioutput: Any = _AVERAGE,
) -> Any:
    """The average width of the central range of `level`; by default, the widest given."""
    return scoring.score(
        _of_range("width", y_pred, level), y_true, y_pred, sample_weight, multioutput
    )


def mean_interval_score(
    y_true: Any,
    y_pred: Any,
    *,
    sample_weight: Any = None,
    level: float | None = None,
    multioutput: Any = _AVERAGE,
) -> Any:
    """A range's width, plus 2 / (1 − `level`) times how far values fall outside it."""
    return scoring.score(
        _of_range("interval_score", y_pred, level), y_true, y_pred, sample_weight, multioutput
    )


def r2_score(
    y_true: Any,
    y_pred: Any,
    *,
    sample_weight: Any = None,
    force_finite: bool = False,
    multioutput: Any = _AVERAGE,
) -> Any:
    """The share of squared error saved over always guessing the mean. 1 is perfect."""
    return scoring.score(
        _unforced(skill.R2, force_finite), y_true, y_pred, sample_weight, multioutput
    )


def explained_variance_score(
    y_true: Any,
    y_pred: Any,
    *,
    sample_weight: Any = None,
    force_finite: bool = False,
    multioutput: Any = _AVERAGE,
) -> Any:
    """R² after forgiving the model its bias."""
    return scoring.score(
        _unforced(skill.EXPLAINED_VARIANCE, force_finite),
        y_true,
        y_pred,
        sample_weight,
        multioutput,
    )


def mean_absolute_scaled_error(
    y_true: Any,
    y_pred: Any,
    *,
    sample_weight: Any = None,
    y_train: Any,
    season: int = 1,
    multioutput: Any = _AVERAGE,
) -> Any:
    """MAE over the MAE, on `y_train`, of repeating the value from `season` rows before."""
    return scaled_score(relative.MASE, y_true, y_pred, y_train, season, sample_weight, multioutput)


def root_mean_squared_scaled_error(
    y_true: Any,
    y_pred: Any,
    *,
    sample_weight: Any = None,
    y_train: Any,
    season: int = 1,
    multioutput: Any = _AVERAGE,
) -> Any:
    """RMSE over the RMSE, on `y_train`, of repeating the value from `season` rows before."""
    return scaled_score(relative.RMSSE, y_true, y_pred, y_train, season, sample_weight, multioutput)


def scaled_score(
    metric: Metric,
    y_true: Any,
    y_pred: Any,
    y_train: Any,
    season: int,
    sample_weight: Any,
    multioutput: Any,
) -> Any:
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
    found, (name,) = [], metric.needs or ()
    naive = MAE if name == "scale" else MSE
    for column, series in enumerate(history.T):
        (scale,) = scoring.values_of([ModelArrays(series[season:], series[:-season])], 0, [naive])
        if scale == 0:
            raise UndefinedMetricError(
                f"{metric.label} is undefined: y_train is flat at season {season} over its "
                f"{len(series):,} rows. Use MAE (mae) instead."
            )
        outputs[column].columns = {name: np.broadcast_to(scale, len(outputs[column]))}
        found += scoring.values_of(outputs, column, [metric])
    return scoring.combine_outputs(found, multioutput)


def _of_range(name: str, y_pred: Any, level: float | None) -> Metric:
    if level is None:
        given = (
            [rounded_level(q) for q in y_pred if isinstance(q, float)]
            if isinstance(y_pred, Mapping)
            else []
        )
        if not (levels := central_levels(given)):
            raise OffbyError("y_pred must hold both ends of a range, as in {0.1: low, 0.9: high}.")
        level = levels[-1]
    return find_metric(f"{name}@{level}")


def _unforced(metric: Metric, force_finite: bool) -> Metric:
    if force_finite:
        raise OffbyError("offby invents no finite score. Leave force_finite out, or pass False.")
    return metric


globals()["__all__"] = [entry.function for entry in CATALOGUE.values()]  # hidden from type checkers
