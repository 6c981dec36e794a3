"""Many series, each of which counts once: the leaderboard, and those to look at first."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import stdtrit

from offby.analyses.segments import Breakdown
from offby.metrics.definition import Floats, Mean, Metric
from offby.metrics.errors_in_units import MAE
from offby.metrics.skill import MEDIAN_GUESS
from offby.results import Report, SeriesError, Standing

OWN_LEVEL = Metric("miss of its own level", Mean(MEDIAN_GUESS))
_RATIOS = (0.01, 100)
_MOST_LISTED = 30


def metric_for_series(ranked: Metric) -> Metric:
    """A ratio of two values means something only for a loss."""
    return ranked if ranked.better == "lower" and ranked.bounds[0] == 0 else MAE


@np.errstate(all="ignore")
def _leaderboard(
    series: Breakdown, models: tuple[str, ...], metric: Metric, baseline: str, confidence: float
) -> tuple[Standing, ...]:
    values = series.values[metric.key]
    values = values[~np.isnan(values).any(axis=1)]
    count, rivals, base = len(values), len(models) - 1, values[:, models.index(baseline)]
    if count < 2 or rivals == 0:
        return ()
    standings = []
    for model, own in zip(models, values.T, strict=True):
        # A model ties with itself, which is taken off again.
        wins = float((np.sign(values - own[:, None]) + 1).sum() / 2 / count - 0.5) / rivals
        logs = np.log(np.where(own == base, 1, own / base).clip(*_RATIOS))
        reach = stdtrit(count - 1, (1 + confidence) / 2) * logs.std(ddof=1) / np.sqrt(count)
        skill, low, high = (0 - np.expm1(logs.mean() + np.array([0, reach, -reach]))).tolist()
        ends = (low, high) if reach > 0 else (None, None)
        rank = 1 + rivals * (1 - wins)
        standings.append(Standing(model, baseline, metric.key, count, wins, rank, skill, *ends))
    return tuple(sorted(standings, key=lambda standing: -standing.win_rate))


def _error_shares(series: Breakdown, model: int) -> Floats:
    errors = series.values["mae"][:, model] * series.weight
    shares: Floats = errors / (errors.sum() or 1)
    return shares


def _listed(
    series: Breakdown, models: tuple[str, ...], best: int, rival: int | None
) -> tuple[tuple[SeriesError, ...], tuple[SeriesError, ...]]:
    """Those that hold the most error, and those where the rival gains the most."""
    mae, shares = series.values["mae"], _error_shares(series, best)

    def listed(sizes: Any) -> tuple[SeriesError, ...]:
        places = np.argsort(-sizes, kind="stable")[: min(_MOST_LISTED, np.count_nonzero(sizes > 0))]
        return tuple(
            SeriesError(
                series.key.label(series.codes[at]),
                int(series.n[at]),
                float(shares[at]),
                float(mae[at, best]),
                float(series.values["mbe"][at, best]),
                *((None, None) if rival is None else (models[rival], float(mae[at, rival]))),
            )
            for at in places.tolist()
        )

    lost = () if rival is None else listed((mae[:, best] - mae[:, rival]) * series.weight)
    return listed(shares), lost


def to_plot(series: Breakdown, model: int, only_ranges: bool) -> int:
    """The code of the series that holds the most error or, without points, the most rows."""
    return int(series.codes[(series.n if only_ranges else _error_shares(series, model)).argmax()])


def with_series(report: Report, series: Breakdown, ranked: Metric, only_ranges: bool) -> Report:
    if OWN_LEVEL.key in series.values:
        guess = float(np.average(series.values[OWN_LEVEL.key][:, 0], weights=series.weight))
        report = replace(report, context=replace(report.context, series_guess_mae=guess))
    if len(series.n) < 2:
        return report
    setup, models, best = report.setup, report.setup.models, report.best
    metric, baseline = metric_for_series(ranked), setup.baseline or best
    if not only_ranges or (report.ranking and metric is ranked):
        board = _leaderboard(series, models, metric, baseline, setup.confidence)
        report = replace(report, leaderboard=board)
    if only_ranges:
        return report
    others = (setup.baseline, *(report.ranking.order if report.ranking else ()))
    rival = next((models.index(model) for model in others if model and model != best), None)
    worst, lost = _listed(series, models, models.index(best), rival)
    return replace(report, worst_series=worst, lost_series=lost)
