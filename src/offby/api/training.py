"""Metrics while a model is trained or tuned: as scorers, for early stopping, and as losses."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from offby.api import scoring
from offby.api.functions import mean_absolute_scaled_error
from offby.errors import OffbyError, listed
from offby.metrics.catalogue import CATALOGUE, choose_metrics, portable
from offby.metrics.definition import Centred, Floats, Mean, Metric
from offby.metrics.errors_in_units import MAE
from offby.results import badness


class Loss(NamedTuple):
    """One value per prediction, in its shape. The mean of `loss` is the metric."""

    loss: Floats
    gradient: Floats


@dataclass(frozen=True)
class _Judged:
    """A metric that pickles, so that other processes can compute it."""

    chosen: str | Metric
    history: dict[str, Any]

    @classmethod
    def of(cls, metric: str | Metric, y_train: Any, season: int) -> "_Judged":
        chosen = _one(metric)
        if (chosen.key == "mase") != (y_train is not None):
            raise OffbyError("MASE needs y_train, the training values, and no other metric does.")
        return cls(
            portable(chosen), {} if y_train is None else {"y_train": y_train, "season": season}
        )

    def value(self, y_true: Any, y_pred: Any, weight: Any) -> float:
        if self.history:
            return float(
                mean_absolute_scaled_error(y_true, y_pred, sample_weight=weight, **self.history)
            )
        return float(scoring.score(_one(self.chosen), y_true, y_pred, weight, "uniform_average"))

    def score(self, y_true: Any, y_pred: Any, sample_weight: Any = None) -> float:
        return -badness(_one(self.chosen).better, self.value(y_true, y_pred, sample_weight))

    def for_lightgbm(self, y_true: Any, y_pred: Any, weight: Any) -> tuple[str, float, bool]:
        metric, value = _one(self.chosen), self.value(y_true, y_pred, weight)
        return (
            metric.key,
            abs(value) if metric.better == "zero" else value,
            metric.better == "higher",
        )


def scorer(metric: str | Metric, *, y_train: Any = None, season: int = 1) -> Any:
    """A scorer for scikit-learn, where higher is better: an error comes negated.

    Bias scores minus its distance from zero. `y_train` and `season` are for MASE.
    """
    judged = _Judged.of(metric, y_train, season)
    try:
        from sklearn import config_context
        from sklearn.metrics import make_scorer
    except ImportError:
        raise OffbyError("A scorer needs scikit-learn. Run: pip install scikit-learn") from None
    with config_context(enable_metadata_routing=True):
        return make_scorer(judged.score).set_score_request(sample_weight=True)


def lightgbm_metric(metric: str | Metric, *, y_train: Any = None, season: int = 1) -> Any:
    """An `eval_metric` for `LGBMRegressor.fit`. Bias counts as its distance from zero."""
    return _Judged.of(metric, y_train, season).for_lightgbm


def row_loss(y_true: Any, y_pred: Any, *, metric: str | Metric = "mae") -> Loss:
    """Each row's loss, and its gradient with respect to the prediction: 0 at a corner.

    >>> row_loss([3, 1, 2], [2.5, 2, 2]).gradient
    array([-1.,  1.,  0.])
    """
    chosen = _one(metric)
    term = chosen.recipe.terms[0] if isinstance(chosen.recipe, Mean) else None
    if chosen.gradient is None or term is None or isinstance(term, Centred):
        losses = [entry.example.key for entry in CATALOGUE.values() if entry.example.gradient]
        raise OffbyError(f"{chosen.key} is not a loss with a gradient. Use {listed(losses)}.")
    outputs = scoring.split_outputs(y_true, y_pred, None)
    for column in range(len(outputs)):
        scoring.values_of(outputs, column, [MAE, chosen])  # refuses what has no loss
    blocks, shape = [data.whole() for data in outputs], np.shape(y_pred)
    return Loss(
        *(
            np.column_stack([b[part] for b in blocks]).reshape(shape) + 0.0
            for part in (term, chosen.gradient)
        )
    )


def _one(metric: str | Metric) -> Metric:
    return choose_metrics([metric])[0]
