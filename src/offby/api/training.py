"""Metrics while a model is trained or tuned: as scorers, for early stopping, and as losses."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from offby.api import scoring
from offby.api.functions import scaled_score
from offby.array_types import Floats
from offby.errors import OffbyError, listed
from offby.metrics.catalogue import CATALOGUE, choose_metrics, portable
from offby.metrics.definition import Centred, Mean, Metric
from offby.metrics.errors_in_units import MAE


class Loss(NamedTuple):
    """One value per prediction, in its shape. The mean of `loss` is the metric."""

    loss: Floats
    gradient: Floats


@dataclass(frozen=True)
class _Judged:
    """A metric that pickles, so that other processes can compute it."""

    chosen: str | Metric
    y_train: Any
    season: int

    @classmethod
    def of(cls, metric: str | Metric, y_train: Any, season: int) -> "_Judged":
        chosen = _one(metric)
        if chosen.needs is not None and not chosen.needs_history:
            raise OffbyError(
                f"{chosen.key} judges a range, and a model in training gives one value a row. "
                "Judge each quantile by its pinball loss, such as 'pinball@0.9'."
            )
        if chosen.needs_history and y_train is None:
            raise OffbyError(f"{chosen.label} needs y_train, the training values.")
        if y_train is not None and not chosen.needs_history:
            raise OffbyError(f"{chosen.label} takes no y_train: only MASE and RMSSE do.")
        return cls(portable(chosen), y_train, season)

    def badness(self, y_true: Any, y_pred: Any, weight: Any) -> float:
        metric, how = _one(self.chosen), (weight, "uniform_average")
        if metric.needs_history:
            value = scaled_score(metric, y_true, y_pred, self.y_train, self.season, *how)
        else:
            value = scoring.score(metric, y_true, y_pred, *how)
        return float(metric.info.badness(value))

    def score(self, y_true: Any, y_pred: Any, sample_weight: Any = None) -> float:
        return -self.badness(y_true, y_pred, sample_weight)

    def for_lightgbm(self, first: Any, second: Any, weight: Any = None) -> tuple[str, float, bool]:
        """`fit` passes actuals, predictions and weights; `train`, predictions and a Dataset."""
        if hasattr(second, "get_label"):
            first, second, weight = second.get_label(), first, second.get_weight()
        metric, badness = _one(self.chosen), self.badness(first, second, weight)
        higher = metric.better == "higher"
        return metric.key, -badness if higher else badness, higher


def scorer(metric: str | Metric, *, y_train: Any = None, season: int = 1) -> Any:
    """A scorer for scikit-learn, where higher is better: an error comes negated.

    Bias scores minus its distance from zero. `y_train` and `season` are for MASE and RMSSE.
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
    """An `eval_metric` for `LGBMRegressor.fit`, or a `feval` for `lightgbm.train` and `cv`.

    Bias counts as its distance from zero.
    """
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
    blocks, shape = [data.batch() for data in outputs], np.shape(y_pred)
    return Loss(
        *(
            np.column_stack([b[part] for b in blocks]).reshape(shape) + 0.0
            for part in (term, chosen.gradient)
        )
    )


def _one(metric: str | Metric) -> Metric:
    return choose_metrics([metric])[0]
