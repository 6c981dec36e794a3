"""Many series, and those of them to look at first."""

from dataclasses import replace
from typing import Any

import numpy as np

from offby.analyses.measured.breakdown import Breakdown
from offby.array_types import Floats
from offby.metrics.definition import Mean, Metric
from offby.metrics.errors_in_units import MAE
from offby.metrics.skill import MEDIAN_GUESS
from offby.results import Report, SeriesError

OWN_LEVEL = Metric("miss of its own level", Mean(MEDIAN_GUESS))
_MOST_LISTED = 30


def metric_for_series(ranked: Metric) -> Metric:
    """A ratio of two values means something only for a loss."""
    return ranked if ranked.better == "lower" and ranked.bounds[0] == 0 else MAE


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


def with_series(report: Report, series: Breakdown, only_ranges: bool) -> Report:
    if OWN_LEVEL.key in series.values and report.context:
        guess = float(np.average(series.values[OWN_LEVEL.key][:, 0], weights=series.weight))
        report = replace(report, context=replace(report.context, series_guess_mae=guess))
    if len(series.n) < 2:
        return report
    setup, models, best = report.setup, report.setup.models, report.best
    if only_ranges:
        return report
    others = (setup.baseline, *(report.ranking.order if report.ranking else ()))
    rival = next((models.index(model) for model in others if model and model != best), None)
    worst, lost = _listed(series, models, models.index(best), rival)
    return replace(report, worst_series=worst, lost_series=lost)
