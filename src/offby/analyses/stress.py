"""What outliers would do to each metric: multiply some actual values, and measure again."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from offby.engine.parts import Part
from offby.metrics.definition import Floats, Metric
from offby.results import Shift
from offby.scan.dataset import Dataset, Indices
from offby.scan.panel import Panel, dataset
from offby.scan.values import measure

DRAWS = 50
SWEEP_ROWS = 20_000
SWEEP_SHARES = (0, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5)


def shifts(
    panel: Panel, metrics: Sequence[Metric], outliers: int, factor: float, seed: int
) -> list[Shift]:
    """Every model meets the same corrupted rows."""
    random = np.random.default_rng(seed)

    def values(rows: Indices) -> Floats:
        views = (panel.data(m, partial(_corrupted, m, rows, factor)) for m in panel.names)
        return np.array([[found.value for found in measure(data, metrics)] for data in views])

    before = values(np.empty(0, np.intp))
    draws = [
        values(random.choice(len(panel), outliers, replace=False))
        for _ in range(DRAWS if outliers else 1)
    ]
    figures = np.array([before, *np.quantile(draws, [0.5, 0.1, 0.9], axis=0)])
    return [
        Shift(
            model,
            metric.key,
            outliers,
            outliers / len(panel),
            *(None if np.isnan(value) else float(value) for value in figures[:, i, j]),
        )
        for i, model in enumerate(panel.names)
        for j, metric in enumerate(metrics)
    ]


def _corrupted(model: str, rows: Indices, factor: float, part: Part, start: int) -> Dataset:
    data = dataset(part, model)
    own = rows[(rows >= start) & (rows < start + len(data))] - start
    if len(own) == 0:
        return data
    actual = data.actual.astype(np.float64)
    with np.errstate(over="ignore"):
        actual[own] *= factor
    return replace(data, actual=actual)
