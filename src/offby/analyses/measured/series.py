"""What a report says of many series: which hold the most error, and which one to plot."""

from dataclasses import replace

import numpy as np

from offby.analyses.measured.breakdown import Breakdown
from offby.array_types import Floats
from offby.metrics.definition import Mean, Metric
from offby.metrics.errors_in_units import MAE
from offby.metrics.skill import MEDIAN_GUESS
from offby.results import Report, SeriesError

# The MAE of always guessing the median. By series, it is a yardstick where there is no history.
MEDIAN_GUESS_MAE = Metric("miss of its own level", Mean(MEDIAN_GUESS))
_MOST_LISTED = 30


def metric_for_series(ranked: Metric) -> Metric:
    """The metric that compares models within each series: the ranking one, or else MAE.

    Series are compared by ratios, which mean something only for a loss that starts at 0.
    """
    return ranked if ranked.is_an_error else MAE


def series_to_plot(series: Breakdown, model: int, only_ranges: bool) -> int:
    """The code of the series that holds the most error or, without points, the most rows."""
    sizes = series.n if only_ranges else _error_shares(series, model)
    return int(series.codes[sizes.argmax()])


def with_series(report: Report, series: Breakdown, only_ranges: bool) -> Report:
    """The report with its lists of series, and the MAE of guessing each series' median.

    The lists are of the series that hold the most of the best model's error, and of those where
    its rival, the baseline or else the runner-up, gains the most on it.
    """
    if MEDIAN_GUESS_MAE.key in series.values and report.context:
        guess_maes = series.values[MEDIAN_GUESS_MAE.key][:, 0]
        guess_mae = float(np.average(guess_maes, weights=series.weight))
        report = replace(report, context=replace(report.context, series_guess_mae=guess_mae))
    if len(series.n) < 2 or only_ranges:
        return report

    models = report.setup.models
    best, rival = models.index(report.best), _rival_of_the_best(report)
    worst = _top_series(series, _error_shares(series, best), models, best, rival)
    lost: tuple[SeriesError, ...] = ()
    if rival is not None:
        mae = series.values["mae"]
        rival_gains = (mae[:, best] - mae[:, rival]) * series.weight
        lost = _top_series(series, rival_gains, models, best, rival)
    return replace(report, worst_series=worst, lost_series=lost)


def _rival_of_the_best(report: Report) -> int | None:
    """The place of the model that the best is shown beside: the baseline, or the runner-up."""
    ranked_models = report.ranking.order if report.ranking else ()
    for model in (report.setup.baseline, *ranked_models):
        if model and model != report.best:
            return report.setup.models.index(model)
    return None


def _error_shares(series: Breakdown, model: int) -> Floats:
    """Each series' share of a model's total absolute error."""
    totals = series.values["mae"][:, model] * series.weight
    shares: Floats = totals / (totals.sum() or 1)
    return shares


def _top_series(
    series: Breakdown, amounts: Floats, models: tuple[str, ...], best: int, rival: int | None
) -> tuple[SeriesError, ...]:
    """The best model's figures in the series with the largest positive `amounts`, largest first."""
    mae, bias, shares = series.values["mae"], series.values["mbe"], _error_shares(series, best)
    listed = min(_MOST_LISTED, np.count_nonzero(amounts > 0))
    return tuple(
        SeriesError(
            label=series.key.label(series.codes[place]),
            n=int(series.n[place]),
            share=float(shares[place]),
            mae=float(mae[place, best]),
            bias=float(bias[place, best]),
            rival=None if rival is None else models[rival],
            rival_mae=None if rival is None else float(mae[place, rival]),
        )
        for place in np.argsort(-amounts, kind="stable")[:listed].tolist()
    )
