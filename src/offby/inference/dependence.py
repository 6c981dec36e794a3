"""Tests of serial dependence: whether errors persist from step to step, or echo a season later.

A step is one time, or one row where no time is known. Either kind of dependence makes intervals
for independent rows too narrow.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from offby.array_types import Floats
from offby.inference.units import Units
from offby.metrics.definition import error
from offby.metrics.terms import absolute_error
from offby.scan.batch import Batch
from offby.scan.queries import Summary
from offby.scan.totals import Codes

PROBED = (error, absolute_error)  # the row terms that are tested
_WINDOW = 8192  # the most steps that are looked at one by one
_FEWEST_POINTS = 16  # in a series that is tested
_COARSENING = 4  # points that are added into one, for the test at the next scale
_MOST_MODELS = 10
_FALSE_ALARMS = 0.01  # over all the tests at lag one
_USUAL_SEASONS = (7, 24, 168)  # a week of days, a day of hours and a week of hours
_FEWEST_CYCLES = 2.5
_FALSE_ECHOES = 0.006  # at each lag: a score of 2.5, for one series
_STRONGEST_ECHO = 0.9
_WILD, _USUAL_SHARE = 5, 0.9  # five times the distance that holds nine steps in ten
_ROUNDING = 1e-9  # of the largest total of absolute errors


@dataclass(frozen=True)
class Echo:
    """An autocorrelation of the errors at a seasonal lag. The default is none."""

    lag: int = 1  # in steps
    strength: float = 0  # the correlation
    score: float = 0  # how many standard errors that is above 0

    def gain(self, frequencies: Floats) -> Floats:
        """The factor by which the long-run variance exceeds the variance at each frequency.

        It is that of an autoregression at this lag, and undoes what the echo hides from an estimate
        made at those frequencies, which are in radians a step.
        """
        ripple = 2 * self.strength * np.cos(self.lag * frequencies)
        return (1 + self.strength**2 - ripple) / (1 - self.strength) ** 2


@dataclass(frozen=True)
class Dependence:
    """What the tests showed. The default is no dependence."""

    is_shown: bool = False  # whether any test, at lag one or of an echo, is significant
    of_errors: Echo = Echo()  # in the signed errors
    of_misses: Echo = Echo()  # in the absolute errors


class _ErrorSeries(NamedTuple):
    """The centred series that are tested, a line each: the models', and then their gaps."""

    errors: Floats
    misses: Floats  # absolute errors


def probe(units: Units, model: int) -> Summary:
    """A summary that gathers one model's series for `dependence_of`, in the same pass as all else.

    Its state has totals of the error, its size and the weight, for each step of a window in the
    middle of the time. It is 0 where there is nothing to add or to test.
    """
    window = min(units.steps, _WINDOW)
    first_step = (units.steps - window) // 2

    def totals_by_step(batch: Batch) -> Floats | int:
        """The batch's totals, by term and step of the window."""
        block = batch.block
        if units.shape[0] < _FEWEST_POINTS or model >= _MOST_MODELS:
            return 0
        if units.timeline:
            steps = block.column(units.timeline.steps)
        else:
            first_row, last_row = block.positions_of(np.array([0, len(batch) - 1]))
            if last_row < first_step or first_row >= first_step + window:
                return 0
            steps = block.positions
        # A spare code at each end takes the rows outside the window, and is then cut off.
        codes = Codes((steps - first_step + 1).clip(0, window + 1), window + 2)
        totals = [codes.sums(batch.weighted(batch[term])) for term in PROBED]
        return np.array([*totals, codes.sums(batch.weight)])[:, 1:-1]

    return totals_by_step


@np.errstate(all="ignore")
def dependence_of(
    units: Units, by_step: list[Floats | int], by_unit: list[Floats], season: int | None
) -> Dependence:
    """The dependence in the errors, from each model's `probe` and its totals of the same by unit.

    With no timeline, echoes count only if some test is significant, as row order may mean nothing.
    """
    window_totals = np.array([totals for totals in by_step if isinstance(totals, np.ndarray)])
    models = len(window_totals)
    if models == 0:
        return Dependence()
    in_window = _centred_series(window_totals)
    lag_one_scores = list(_lag_one_scores(np.concatenate(in_window)))
    if units.steps > _WINDOW:  # slow swings may show only over the whole time
        unit_totals = np.array(by_unit[:models]).reshape(models, len(PROBED) + 1, *units.shape)
        by_stretch = _centred_series(unit_totals.sum(axis=3))
        lag_one_scores += _lag_one_scores(np.concatenate(by_stretch))

    lags = sorted({*_USUAL_SEASONS, season or 1} - {1})
    of_errors = _clearest_echo(in_window.errors, lags)
    of_misses = _clearest_echo(in_window.misses, lags)

    critical = -ndtri(_FALSE_ALARMS / max(len(lag_one_scores), 1))  # Bonferroni's rule
    shown = any(score > critical for score in (*lag_one_scores, of_errors.score, of_misses.score))
    return Dependence(shown, of_errors, of_misses) if shown or units.timeline else Dependence()


def _centred_series(totals: Floats) -> _ErrorSeries:
    """The series to test, from totals by model, term (error, its size, weight) and step.

    Each model has one, as has its gap from the first model, since comparisons rest on gaps. A
    series that is constant but for rounding is left out.
    """
    weights = totals[0, -1]
    scale = totals[:, 1].max() or 1

    def centred(by_model: Floats) -> Floats:
        """The models' lines and their gaps, each less its mean times the steps' weights."""
        series = np.concatenate([by_model, by_model[1:] - by_model[0]])
        series -= series.sum(axis=1, keepdims=True) * (weights / weights.sum())
        varying: Floats = series[np.abs(series).max(axis=1) > _ROUNDING]
        return varying

    errors, misses = totals.transpose(1, 0, 2)[: len(PROBED)] / scale
    return _ErrorSeries(centred(errors), centred(misses))


def _lag_one_scores(series: Floats) -> Iterator[float]:
    """The lag-one autocorrelations of each series and of its signs, in standard errors.

    They are taken of totals over 1, 4, 16... points, so that weak but lasting dependence shows too.
    """
    if len(series) == 0:
        return
    series = np.concatenate([series, np.sign(series - _quantile_of_each(series, 0.5))])
    while series.shape[1] >= _FEWEST_POINTS:
        centred = series - series.mean(axis=1, keepdims=True)
        correlation, standard_error = _autocorrelation(centred, 1)
        yield from (correlation / standard_error).tolist()
        series = np.add.reduceat(series, np.arange(0, series.shape[1], _COARSENING), axis=1)


def _autocorrelation(series: Floats, lag: int) -> tuple[Floats, Floats]:
    """Each centred line's autocorrelation at a lag, and its standard error.

    The standard error is self-normalised, so that outliers raise no alarm.
    """
    products, squares = series[:, lag:] * series[:, :-lag], np.square(series).sum(axis=1)
    return products.sum(axis=1) / squares, np.sqrt(np.square(products).sum(axis=1)) / squares


def _quantile_of_each(series: Floats, q: float) -> Floats:
    """Each line's interpolated quantile, as a column. A sort is quicker than `np.quantile`."""
    ordered, rank = np.sort(series), q * (series.shape[1] - 1)
    lower, upper = ordered[:, [math.floor(rank)]], ordered[:, [math.ceil(rank)]]
    quantiles: Floats = lower + (rank % 1) * (upper - lower)
    return quantiles


def _winsorised(series: Floats) -> Floats:
    """Each line less its median, with wild steps clipped so that none can decide a test alone."""
    deviations = series - _quantile_of_each(series, 0.5)
    limit = _WILD * _quantile_of_each(np.abs(deviations), _USUAL_SHARE)
    return np.asarray(np.clip(deviations, -limit, limit))


def _clearest_echo(series: Floats, lags: list[int]) -> Echo:
    """The most significant echo in any of the series at any of the lags, or none."""
    clearest = Echo()
    if len(series) == 0:
        return clearest
    critical = -ndtri(_FALSE_ECHOES / len(series))
    series = _winsorised(series)  # or one wild step would echo, through the mean of its phase
    for lag in lags:
        if series.shape[1] < _FEWEST_CYCLES * lag:
            continue
        strengths, scores = _seasonal_autocorrelation(series, lag)
        if scores.max() > max(clearest.score, critical):
            line = scores.argmax()
            clearest = Echo(lag, min(float(strengths[line]), _STRONGEST_ECHO), float(scores[line]))
    return clearest


def _seasonal_autocorrelation(series: Floats, lag: int) -> tuple[Floats, Floats]:
    """Each line's autocorrelation at a seasonal lag, and how many standard errors it is above 0.

    A fixed seasonal pattern and persistence from one step to the next are taken out first, as
    either would pass for an echo.
    """
    steps = series.shape[1]
    phases = np.arange(steps) % lag
    phase_means = np.array([np.bincount(phases, line) for line in series]) / np.bincount(phases)
    adjusted = series - phase_means[:, phases]
    persistence, _ = _autocorrelation(adjusted, 1)
    residuals = adjusted[:, 1:] - persistence[:, None] * adjusted[:, :-1]
    strengths, standard_errors = _autocorrelation(residuals, lag)
    # Taking out each phase's mean, and the lack of pairs at the ends, both lower the correlation.
    strengths = strengths * steps / (steps - lag)
    strengths += (1 + strengths) * lag / (steps - lag)
    # Those corrections also enlarge its standard error.
    return strengths, np.nan_to_num(strengths / standard_errors * (1 - lag / steps) ** 1.5)
