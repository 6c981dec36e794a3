"""Whether errors persist from step to step, and whether they echo a season later."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from offby.array_types import Floats
from offby.inference.units import Units
from offby.metrics.definition import error
from offby.metrics.terms import absolute_error
from offby.scan.batch import Batch
from offby.scan.queries import Summary
from offby.scan.totals import Codes

PROBED = (error, absolute_error)
_WINDOW = 8192  # steps
_FEWEST_POINTS = 16
_MOST_MODELS = 10
_FALSE_ALARMS = 0.01
_LAGS = (7, 24, 168)
_FEWEST_CYCLES = 2.5
_FALSE_ECHOES = 0.006  # at each lag: a score of 2.5, for one series
_LOUDEST_ECHO = 0.9
_WILD = 5  # times the distance that holds nine steps in ten


@dataclass(frozen=True)
class Echo:
    lag: int = 1
    strength: float = 0
    score: float = 0

    def gain(self, frequencies: Floats) -> Floats:
        """The variance in the long run, over that at these frequencies."""
        ripple = 2 * self.strength * np.cos(self.lag * frequencies)
        return (1 + self.strength**2 - ripple) / (1 - self.strength) ** 2


@dataclass(frozen=True)
class Dependence:
    """`of_errors` echoes in the signed errors, and `of_misses` in their sizes."""

    shown: bool = False
    of_errors: Echo = Echo()
    of_misses: Echo = Echo()


def probe(units: Units, model: int) -> Summary:
    """Totals of the error, its size and the weight, for each step in the middle of the time."""
    count = min(units.steps, _WINDOW)
    first = (units.steps - count) // 2

    def summarise(batch: Batch) -> Floats | int:
        block = batch.block
        if units.shape[0] < _FEWEST_POINTS or model >= _MOST_MODELS:
            return 0
        if units.timeline:
            codes = block.column(units.timeline.steps)
        else:
            low, high = block.positions_of(np.array([0, len(batch) - 1]))
            if high < first or low >= first + count:
                return 0
            codes = block.positions
        steps = Codes((codes - first + 1).clip(0, count + 1), count + 2)
        sums = [steps.sums(batch.weighted(batch[term])) for term in PROBED]
        return np.array([*sums, steps.sums(batch.weight)])[:, 1:-1]

    return summarise


@np.errstate(all="ignore")
def dependence_of(
    units: Units, by_step: list[Floats | int], by_unit: list[Floats], season: int | None
) -> Dependence:
    """From each model's `probe`, and its totals of the same by unit."""
    window = np.array([sums for sums in by_step if isinstance(sums, np.ndarray)])
    if len(window) == 0:
        return Dependence()
    views = [_series(window)]
    if units.steps > _WINDOW:
        lines = np.array(by_unit[: len(window)]).reshape(len(window), 3, *units.shape).sum(axis=3)
        views.append(_series(lines))
    scores = [score for view in views for score in _lag_one_scores(np.concatenate(view))]
    strict = -ndtri(_FALSE_ALARMS / max(len(scores), 1))
    lags = sorted({*_LAGS, season or 1} - {1})
    echoes = [_loudest_echo(series, lags) for series in views[0]]
    shown = any(score > strict for score in (*scores, *(echo.score for echo in echoes)))
    return Dependence(shown, *echoes) if shown or units.timeline else Dependence()


def _series(sums: Floats) -> list[Floats]:
    """Centred errors, and centred sizes: each model's, and their gaps from the first model's."""
    weights, found = sums[0, -1], []
    for own in sums.transpose(1, 0, 2)[:2] / (sums[:, 1].max() or 1):
        series = np.concatenate([own, own[1:] - own[0]])
        series -= series.sum(axis=1, keepdims=True) * (weights / weights.sum())
        found.append(series[np.abs(series).max(axis=1) > 1e-9])  # the rest is rounding
    return found


def _lag_one_scores(series: Floats) -> Iterator[float]:
    """Of the series and their signs, in totals over 1, 4, 16... points."""
    if len(series):
        series = np.concatenate([series, np.sign(series - _quantile_of_each(series, 0.5))])
    while len(series) and series.shape[1] >= _FEWEST_POINTS:
        correlation, error = _correlation(series - series.mean(axis=1, keepdims=True), 1)
        yield from (correlation / error).tolist()
        series = np.add.reduceat(series, np.arange(0, series.shape[1], 4), axis=1)


def _correlation(series: Floats, lag: int) -> tuple[Floats, Floats]:
    """With its standard error, which is self-normalised so that outliers raise no alarm."""
    products, squares = series[:, lag:] * series[:, :-lag], np.square(series).sum(axis=1)
    return products.sum(axis=1) / squares, np.sqrt(np.square(products).sum(axis=1)) / squares


def _quantile_of_each(series: Floats, q: float) -> Floats:
    """Each line's interpolated quantile, as a column. A sort is quicker than `np.quantile`."""
    ordered, rank = np.sort(series), q * (series.shape[1] - 1)
    lower, upper = ordered[:, [math.floor(rank)]], ordered[:, [math.ceil(rank)]]
    quantiles: Floats = lower + (rank % 1) * (upper - lower)
    return quantiles


def _tamed(series: Floats) -> Floats:
    gaps = series - _quantile_of_each(series, 0.5)
    reach = _WILD * _quantile_of_each(np.abs(gaps), 0.9)
    return np.asarray(np.clip(gaps, -reach, reach))


def _loudest_echo(series: Floats, lags: list[int]) -> Echo:
    least = -ndtri(_FALSE_ECHOES / max(len(series), 1))
    steps, loudest = series.shape[1], Echo()
    series = (
        _tamed(series) if len(series) else series
    )  # or one wild step would echo, through the mean of its phase
    for lag in (lag for lag in lags if len(series) and steps >= _FEWEST_CYCLES * lag):
        phase = np.arange(steps) % lag
        usual = np.array([np.bincount(phase, own) for own in series]) / np.bincount(phase)
        rest = series - usual[:, phase]
        rest = rest[:, 1:] - _correlation(rest, 1)[0][:, None] * rest[:, :-1]
        strength, error = _correlation(rest, lag)
        # Taking out each phase's mean, and the lack of pairs at the ends, both lower it.
        strength = strength * steps / (steps - lag)
        strength += (1 + strength) * lag / (steps - lag)
        scores = np.nan_to_num(strength / error * (1 - lag / steps) ** 1.5)
        if scores.max() > max(loudest.score, least):
            best = scores.argmax()
            loudest = Echo(lag, min(float(strength[best]), _LOUDEST_ECHO), float(scores[best]))
    return loudest
