"""What outliers would do to each metric: multiply some actual values, and measure again."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from offby.metrics.definition import Floats, Metric
from offby.results import Shift
from offby.summaries.panel import Panel
from offby.summaries.values import measure

DRAWS = 50
SWEEP_ROWS = 20_000
SWEEP_SHARES = (0, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5)


def shifts(
    panel: Panel, metrics: Sequence[Metric], outliers: int, factor: float, seed: int
) -> list[Shift]:
    """Every model meets the same corrupted rows."""
    random = np.random.default_rng(seed)
    actual = panel.first.actual.astype(np.float64)

    def values() -> Floats:
        found = (measure(replace(data, actual=actual), metrics) for data in panel.models.values())
        return np.array([[measurement.value for measurement in row] for row in found])

    before, draws = values(), []
    for _ in range(DRAWS if outliers else 1):
        rows = random.choice(len(panel), outliers, replace=False)
        with np.errstate(over="ignore"):
            actual[rows] *= factor
        draws.append(values())
        actual[rows] = panel.first.actual[rows]
    figures = np.array([before, *np.quantile(draws, [0.5, 0.1, 0.9], axis=0)])
    return [
        Shift(
            model,
            metric.key,
            outliers,
            outliers / len(panel),
            *(None if np.isnan(value) else float(value) for value in figures[:, i, j]),
        )
        for i, model in enumerate(panel.models)
        for j, metric in enumerate(metrics)
    ]
