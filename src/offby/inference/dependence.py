"""How long a block must be for neighbouring blocks to be about independent."""

from collections.abc import Iterator

import numpy as np
from scipy.special import ndtri

from offby.metrics.definition import Floats, error
from offby.metrics.terms import absolute_error
from offby.scan.dataset import Batch, Indices
from offby.scan.panel import Panel
from offby.scan.totals import even_steps, totals

MOST_POINTS = 4096
PROBED = (error, absolute_error)
_FEWEST_POINTS = 16
_FALSE_ALARMS = 0.01
_SCORE_WHEN_EXPECTED = 2.0
_VARIANCE_LOST = 0.05

# How many steps a point holds, and for each model the points' totals of `PROBED` and of weight.
View = tuple[float, Floats]


def views_of(panel: Panel) -> list[View]:
    """All the steps in even runs. A long input also shows single steps, in its middle."""
    steps = panel.steps
    if steps < _FEWEST_POINTS:
        return []
    points = min(steps, MOST_POINTS)
    summaries = [totals(PROBED, panel.rows_at(even_steps(steps, points)))]
    if steps > points:
        edges = panel.rows_at(np.arange(points + 1) + (steps - points - 1) // 2)
        summaries.append(lambda batch: _totals_between(batch, edges))
    sums = [np.array(states) for states in zip(*panel.fold_models(summaries), strict=True)]
    return list(zip((steps / points, 1), sums, strict=False))


@np.errstate(invalid="ignore", divide="ignore")
def block_length(views: list[View], expected: bool) -> float:
    """In steps; 1 where no dependence shows. Less proof is needed where it is `expected`."""
    measured = [(scale, *_lag_one(series)) for scale, series in _at_every_scale(views)]
    strict = -ndtri(_FALSE_ALARMS / max(sum(len(scores) for *_, scores in measured), 1))
    length = 1.0
    for scale, correlations, scores in measured:
        shown = scores > (_SCORE_WHEN_EXPECTED if expected and scale == 1 else strict)
        if shown.any():
            # Blocks of length L lose 2r / ((1 - r²) L) of an AR(1) series' long-run variance.
            r = min(correlations[shown].max(), 0.999)
            length = max(length, scale * 2 * r / (1 - r * r) / _VARIANCE_LOST)
    return float(length)


def _totals_between(batch: Batch, edges: Indices) -> Floats | int:
    if batch.span.stop <= edges[0] or batch.start >= edges[-1]:
        return 0
    sums: Floats = totals(PROBED, np.append(-1, edges))(batch)[:, 1:-1]
    return sums


def _at_every_scale(views: list[View]) -> Iterator[tuple[float, Floats]]:
    """Series of totals over 1, 4, 16... points."""
    for scale, sums in views:
        series = _probes(sums)
        while len(series) and series.shape[1] >= _FEWEST_POINTS:
            yield scale, series
            series = np.add.reduceat(series, np.arange(0, series.shape[1], 4), axis=1)
            scale *= 4


def _probes(sums: Floats) -> Floats:
    """Each model's error and its size, their gaps from the first model's, and all their signs."""
    weights = sums[0, -1]
    sums = sums[:, :-1] / (sums[:, 1].max() or 1)
    series = np.concatenate([sums, sums[1:] - sums[0]]).reshape(-1, len(weights))
    series -= series.sum(axis=1, keepdims=True) * (weights / weights.sum())
    series = series[np.abs(series).max(axis=1) > 1e-9]  # what is left of a constant is rounding
    middle = np.partition(series, len(weights) // 2, axis=1)[:, [len(weights) // 2]]
    return np.concatenate([series, np.sign(series - middle)])


def _lag_one(series: Floats) -> tuple[Floats, Floats]:
    """Autocorrelations and their scores, self-normalised so that outliers raise no alarm."""
    centred = series - series.sum(axis=1, keepdims=True) / series.shape[1]
    products = centred[:, 1:] * centred[:, :-1]
    total = products.sum(axis=1)
    return total / np.vecdot(centred, centred), total / np.sqrt(np.vecdot(products, products))
