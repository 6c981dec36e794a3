"""How long a block must be for neighbouring blocks to be about independent."""

from collections.abc import Iterator

import numpy as np
from scipy.special import ndtri

from offby.metrics.definition import Floats, error
from offby.metrics.terms import absolute_error
from offby.summaries.dataset import Dataset, Indices
from offby.summaries.panel import Panel
from offby.summaries.totals import even_starts, totals

_MOST_POINTS = 4096
_FEWEST_POINTS = 16
_FALSE_ALARMS = 0.01
_SCORE_WHEN_EXPECTED = 2.0
_VARIANCE_LOST = 0.05


def block_length(panel: Panel, step_starts: Indices | None, expected: bool) -> float:
    """In rows or time steps; 1 where no dependence shows. Less proof is needed where `expected`."""
    steps = len(panel) if step_starts is None else len(step_starts)
    if steps < _FEWEST_POINTS:
        return 1.0
    measured = [
        (scale, *_lag_one(series)) for scale, series in _at_every_scale(panel, steps, step_starts)
    ]
    strict = -ndtri(_FALSE_ALARMS / max(sum(len(scores) for *_, scores in measured), 1))
    length = 1.0
    for scale, correlations, scores in measured:
        shown = scores > (_SCORE_WHEN_EXPECTED if expected and scale == 1 else strict)
        if shown.any():
            # Blocks of length L lose 2r / ((1 - r²) L) of an AR(1) series' long-run variance.
            r = min(correlations[shown].max(), 0.999)
            length = max(length, scale * 2 * r / (1 - r * r) / _VARIANCE_LOST)
    return float(length)


def _at_every_scale(
    panel: Panel, steps: int, step_starts: Indices | None
) -> Iterator[tuple[float, Floats]]:
    """Series of totals over 1, 4, 16... steps. Long inputs show single steps in their middle."""
    models, points = list(panel.models.values()), min(steps, _MOST_POINTS)
    views = [(steps / points, _probes(models, even_starts(steps, points, step_starts)))]
    if steps > points:
        middle = np.arange(points + 1) + (steps - points - 1) // 2
        edges = middle if step_starts is None else step_starts[middle]
        stretch = [data.take(slice(edges[0], edges[-1])) for data in models]
        views.append((1, _probes(stretch, edges[:-1] - edges[0])))
    for scale, series in views:
        while len(series) and series.shape[1] >= _FEWEST_POINTS:
            yield scale, series
            series = np.add.reduceat(series, np.arange(0, series.shape[1], 4), axis=1)
            scale *= 4


def _probes(models: list[Dataset], starts: Indices) -> Floats:
    """Each model's error and its size, their gaps from the first model's, and all their signs."""
    sums = np.array([data.fold([totals([error, absolute_error], starts)])[0] for data in models])
    weights = sums[0, -1]
    sums = sums[:, :-1] / (sums[:, 1].max() or 1)
    series = np.concatenate([sums, sums[1:] - sums[0]]).reshape(-1, len(starts))
    series -= series.sum(axis=1, keepdims=True) * (weights / weights.sum())
    series = series[np.abs(series).max(axis=1) > 1e-9]  # what is left of a constant is rounding
    middle = np.partition(series, len(starts) // 2, axis=1)[:, [len(starts) // 2]]
    return np.concatenate([series, np.sign(series - middle)])


def _lag_one(series: Floats) -> tuple[Floats, Floats]:
    """Autocorrelations and their scores, self-normalised so that outliers raise no alarm."""
    centred = series - series.mean(axis=1, keepdims=True)
    products = centred[:, 1:] * centred[:, :-1]
    total = products.sum(axis=1)
    with np.errstate(invalid="ignore", divide="ignore"):
        return total / np.square(centred).sum(axis=1), total / np.linalg.norm(products, axis=1)
