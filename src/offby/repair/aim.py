"""Which centre of the actual values a metric rewards a prediction for."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from offby.array_types import Floats
from offby.engine.store import sample_positions
from offby.metrics.catalogue import is_built_in
from offby.metrics.definition import Metric
from offby.scan.batch import Batch, ModelArrays
from offby.scan.one_group import measure
from offby.scan.queries import scan_arrays

_OF_THE_MEAN = {"rmse", "mbe", "relative_bias", "r2", "explained_variance", "pearson"}
_OF_THE_MEAN |= {"tweedie", "poisson", "gamma", "d2_tweedie"}
_ROWS_TO_TRY = 10_000
_QUANTILES_TRIED = np.arange(1, 100) / 100


@dataclass(frozen=True)
class Aim:
    """What a metric rewards: the quantile `q` of the actual value or, without one, its mean."""

    q: float | None
    family: str

    @classmethod
    def of(cls, metric: Metric, rows: Batch) -> "Aim":
        family, _, parameter = metric.key.partition("@")
        if not is_built_in(metric):
            return _by_trial(metric, rows)
        if family in _OF_THE_MEAN or metric.unit == "squared":
            return cls(None, family)
        return cls(float(parameter) if family in ("pinball", "d2_pinball") else 0.5, family)

    @property
    def name(self) -> str:
        return {None: "mean", 0.5: "median"}.get(self.q) or f"{self.q:g} quantile"

    def weights(self, rows: Batch) -> Floats:
        divisor = {"mape": rows.actual, "median_ratio": rows.predicted}.get(self.family)
        if divisor is None or not divisor.all():
            return rows.weights()
        return rows.weighted(1 / np.abs(divisor))

    def centre(self, values: Floats, weights: Floats, flipped: Any = False) -> float:
        """A `flipped` value was divided by a negative number, which turns its quantile round."""
        if self.q is None:
            return float((values * weights).sum() / weights.sum())
        wanted = (weights * np.abs(flipped - self.q)).sum()
        if weights.min() == weights.max():  # a plain sort is several times quicker
            values, below = np.sort(values), weights[:-1].cumsum()
        else:
            order = values.argsort()
            values, below = values[order], weights[order[:-1]].cumsum()
        ends = [below.searchsorted(wanted), below.searchsorted(wanted, "right")]
        return float((values[ends] / 2).sum())


def _by_trial(metric: Metric, rows: Batch) -> Aim:
    """A user's own metric rewards the centre of the errors by which a shift suits it best."""
    drawn = ModelArrays(rows.actual, rows.predicted, rows.weight).batch(
        sample_positions(len(rows), _ROWS_TO_TRY)
    )

    def badness(aim: Aim) -> float:
        shifted = drawn.predicted + aim.centre(drawn.error, drawn.weights())
        dataset = ModelArrays(drawn.actual, shifted, drawn.weight)
        (found,) = scan_arrays(dataset, lambda data: measure(data, [metric]))
        return np.inf if found.undefined else float(metric.info.badness(found.value))

    return min((Aim(q, "") for q in (None, *_QUANTILES_TRIED.tolist())), key=badness)
