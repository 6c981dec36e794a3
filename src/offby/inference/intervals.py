"""Values with intervals. The method follows from the kind of recipe, never from the metric."""

from collections.abc import Sequence

import numpy as np

from offby.inference.assessed import Assessed
from offby.inference.means import assess_mean
from offby.inference.quantiles import assess_quantile
from offby.inference.units import Sureness, Units
from offby.metrics.definition import Floats, Maximum, Mean, Metric, Quantile
from offby.results import Estimate, Segment
from offby.scan.dataset import Data
from offby.scan.panel import Panel
from offby.scan.values import Measurement, measure

Scores = dict[str, dict[str, Assessed]]  # model -> metric key -> result


def assess(
    data: Data, metrics: Sequence[Metric], units: Units, sureness: Sureness, paired: bool = False
) -> list[Assessed]:
    """`paired` also prepares what a comparison between models needs."""

    def with_interval(metric: Metric, found: Measurement) -> Assessed:
        recipe = metric.recipe
        if found.undefined:
            return Assessed(None, note=found.undefined)
        if isinstance(recipe, Maximum):
            return Assessed(found.value, note="No interval: new rows can always exceed a maximum.")
        if units.too_few:
            return Assessed(found.value, note=units.too_few)
        if isinstance(recipe, Quantile):
            return assess_quantile(data, recipe, found, units, sureness, paired)
        assert found.totals is not None
        return assess_mean(metric, recipe, found.value, found.totals, units, sureness)

    return list(map(with_interval, metrics, measure(data, metrics, units.starts)))


def assess_totals(metric: Metric, sums: Floats, units: Units, sureness: Sureness) -> Assessed:
    """A plain mean, from its term's totals and the weights in the cells that make up the units."""
    assert isinstance(metric.recipe, Mean)
    value = float(sums[0].sum() / sums[1].sum())
    if units.too_few:
        return Assessed(value, note=units.too_few)
    sums = np.add.reduceat(sums, units.starts, axis=1)
    return assess_mean(metric, metric.recipe, value, sums, units, sureness)


def assess_models(
    panel: Panel, metrics: Sequence[Metric], units: Units, sureness: Sureness, paired: bool = False
) -> Scores:
    keys = [metric.key for metric in metrics]
    return {
        model: dict(zip(keys, assess(data, metrics, units, sureness, paired), strict=True))
        for model, data in panel.models.items()
    }


def as_estimates(scores: Scores, segment: Segment, rows: int) -> list[Estimate]:
    return [
        assessed.estimate(model, key, segment, rows)
        for model, by_key in scores.items()
        for key, assessed in by_key.items()
    ]
