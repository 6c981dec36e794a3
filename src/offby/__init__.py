"""How far off a regression model is, in which direction, where, and how sure that is."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from offby.api.classical import diebold_mariano
from offby.api.functions import (
    absolute_error_quantile,
    d2_absolute_error_score,
    d2_pinball_score,
    d2_tweedie_score,
    explained_variance_score,
    max_error,
    mean_absolute_error,
    mean_absolute_percentage_error,
    mean_absolute_scaled_error,
    mean_bias_error,
    mean_gamma_deviance,
    mean_huber_loss,
    mean_pinball_loss,
    mean_poisson_deviance,
    mean_squared_error,
    mean_squared_log_error,
    mean_tweedie_deviance,
    median_absolute_error,
    median_absolute_percentage_error,
    r2_score,
    root_mean_squared_error,
    root_mean_squared_log_error,
    share_within,
    symmetric_mean_absolute_percentage_error,
    weighted_absolute_percentage_error,
)
from offby.api.scoring import measure
from offby.errors import OffbyError, UndefinedMetricError
from offby.metrics.definition import Exclusion, Maximum, Mean, Metric, Quantile, Rows

if TYPE_CHECKING:
    from offby import plot
    from offby.api.accumulator import Accumulator
    from offby.api.advise import advise
    from offby.api.check import check
    from offby.api.evaluate import evaluate
    from offby.api.outputs import Advice, Check, Evaluation, StressTest
    from offby.api.stress import stress
    from offby.data import demo_path

# These load on first use, so that `import offby` costs little more than NumPy.
_LAZY = {
    "Accumulator": "api.accumulator",
    "advise": "api.advise",
    "check": "api.check",
    "evaluate": "api.evaluate",
    "stress": "api.stress",
    "demo_path": "data",
    **dict.fromkeys(("Advice", "Check", "Evaluation", "StressTest"), "api.outputs"),
}

__all__ = [
    "Accumulator",
    "Advice",
    "Check",
    "Evaluation",
    "Exclusion",
    "Maximum",
    "Mean",
    "Metric",
    "OffbyError",
    "Quantile",
    "Rows",
    "StressTest",
    "UndefinedMetricError",
    "absolute_error_quantile",
    "advise",
    "check",
    "d2_absolute_error_score",
    "d2_pinball_score",
    "d2_tweedie_score",
    "demo_path",
    "diebold_mariano",
    "evaluate",
    "explained_variance_score",
    "max_error",
    "mean_absolute_error",
    "mean_absolute_percentage_error",
    "mean_absolute_scaled_error",
    "mean_bias_error",
    "mean_gamma_deviance",
    "mean_huber_loss",
    "mean_pinball_loss",
    "mean_poisson_deviance",
    "mean_squared_error",
    "mean_squared_log_error",
    "mean_tweedie_deviance",
    "measure",
    "median_absolute_error",
    "median_absolute_percentage_error",
    "plot",
    "r2_score",
    "root_mean_squared_error",
    "root_mean_squared_log_error",
    "share_within",
    "stress",
    "symmetric_mean_absolute_percentage_error",
    "weighted_absolute_percentage_error",
]


def __getattr__(name: str) -> Any:
    if name == "plot":
        return import_module("offby.plot")
    if name in _LAZY:
        return getattr(import_module(f"offby.{_LAZY[name]}"), name)
    raise AttributeError(f"module 'offby' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
