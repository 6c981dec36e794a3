"""The leaderboard, on which each of many series counts once, whatever its size.

A model's win rate is the share of its contests, with each other model in each series, that it
wins. Its skill is 1 − the geometric mean over the series of its error over the baseline's.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from offby.analyses.measured.breakdown import Breakdown
from offby.analyses.measured.overall import MeasuredStudy
from offby.analyses.measured.series import metric_for_series
from offby.analyses.which_model.ranking import ModelOrder
from offby.array_types import Floats, Mask
from offby.inference.dependence import Dependence
from offby.inference.ratios import RowLoss
from offby.inference.units import FEWEST_UNITS, Units
from offby.metrics.definition import Mean, Metric
from offby.metrics.errors_in_units import MAE
from offby.metrics.terms import absolute_error
from offby.results import Comparison, Standing
from offby.scan.batch import Batch
from offby.scan.queries import ModelRows, Steps, together
from offby.scan.totals import Codes

_RATIO_LIMITS = (0.01, 100)  # so that no one series decides the geometric mean
_MOST_BUCKETS = 100  # of series, and of times


class _SkillEstimate(NamedTuple):
    """A model's skill, with the ends of its confidence interval where it has one."""

    value: float | None
    low: float | None = None
    high: float | None = None


def leaderboard_of(
    overall: MeasuredStudy, series: Breakdown | None, order: ModelOrder
) -> Steps[tuple[Standing, ...]]:
    """Each model's standing, by falling win rate. It takes two models and two series.

    Skill is against the baseline or, without one, the leader over all rows.
    """
    models, metric = overall.models, metric_for_series(order.ranked)
    is_ranking_metric = order.is_ranked and metric is order.ranked
    lacks_points = overall.predictions.schema.only_ranges and not is_ranking_metric
    if series is None or len(models) < 2 or lacks_points:
        return ()
    values = series.values[metric.key]  # by series and model
    is_defined = np.asarray(~np.isnan(values).any(axis=1))
    has_error = np.asarray((values > 0).all(axis=1))  # in every model, so that a ratio has a log
    series_count = int(is_defined.sum())
    if series_count < 2:
        return ()
    influences = yield from _influences_by_time(overall, series, metric, has_error)

    baseline = overall.predictions.setup.baseline or order.best_first[0]
    baseline_index, standings = models.index(baseline), []
    for index, model in enumerate(models):
        win_rate = _win_rate(values, index, is_defined)
        ratios = values[has_error, index] / values[has_error, baseline_index]
        log_ratios = np.log(ratios.clip(*_RATIO_LIMITS))
        influence = None if influences is None else influences[index] - influences[baseline_index]
        skill = _skill(overall, log_ratios, influence)
        standings.append(
            Standing(
                model=model,
                baseline=baseline,
                metric=metric.key,
                series=series_count,
                win_rate=win_rate,
                mean_rank=1 + (len(models) - 1) * (1 - win_rate),
                skill=skill.value,
                skill_low=skill.low,
                skill_high=skill.high,
                left_out=series_count - len(log_ratios),
            )
        )
    return tuple(sorted(standings, key=lambda standing: -standing.win_rate))


def _win_rate(values: Floats, model: int, is_defined: Mask) -> float:
    """The share of its contests that a model wins, with a tie as half a win.

    `values` are losses by series and model, and only the series where `is_defined` count.
    """
    points = (np.sign(values - values[:, [model]]) + 1)[is_defined].sum() / 2
    series_count, opponents = int(is_defined.sum()), len(values[0]) - 1
    # A model ties with itself, which is taken off again.
    return float(points / series_count - 0.5) / opponents


def _influences_by_time(
    overall: MeasuredStudy, series: Breakdown, metric: Metric, has_error: Mask
) -> Steps[Floats | None]:
    """Each cell's part in the mean log of the metric: by model, bucket of series and time stretch.

    They reveal shocks that the series share, such as a holiday. None without enough times.
    """
    timeline = overall.units.timeline
    if timeline is None or len(timeline.moments) < FEWEST_UNITS or not has_error.any():
        return None
    key, steps = series.key, len(timeline.moments)
    loss = RowLoss.of(metric)
    is_one_mean = isinstance(metric.recipe, Mean) and len(metric.recipe.terms) == 1
    if loss is None or not is_one_mean:  # it is no sum over rows, so MAE stands in
        loss, metric = RowLoss(absolute_error, 1), MAE
    total_losses = series.values[metric.key] ** (1 / loss.power) * series.weight[:, None]
    # How far a unit of loss in each series moves the mean log, by model and series.
    slopes = np.zeros((len(overall.models), len(key)))
    slopes[:, series.codes[has_error]] = loss.power / total_losses[has_error].T / has_error.sum()
    buckets, stretches = min(len(key), _MOST_BUCKETS), min(steps, _MOST_BUCKETS)

    def influences_of(rows: ModelRows) -> Steps[Floats]:
        """One model's influences, with a cell for each bucket of series and stretch of time."""
        model = rows.model

        def cell_totals(batch: Batch) -> Floats:
            """The influences of a batch's rows, added up in each cell."""
            codes = batch.block.column(key.codes).astype(np.intp)
            stretch = batch.block.column(timeline.steps) * stretches // steps
            cells = Codes(codes % buckets * stretches + stretch, buckets * stretches)
            row_influences = batch.weighted(batch[loss.term]) * slopes[model].take(codes)
            return cells.sums(np.nan_to_num(row_influences))

        return rows.summarise(cell_totals)

    by_model = yield from together(map(influences_of, overall.rows_by_model))
    return np.reshape(by_model, (-1, buckets, stretches))


def _skill(overall: MeasuredStudy, log_ratios: Floats, influence: Floats | None) -> _SkillEstimate:
    """A model's skill from the log of its ratio in each series, with Student's interval over those.

    `influence` is by bucket of series and stretch of time, where the rows have a time.
    """
    if len(log_ratios) == 0:
        return _SkillEstimate(None)
    # Here and below, a subtraction from 0 keeps the baseline's skill from being −0.
    if len(log_ratios) == 1:
        return _SkillEstimate(float(0 - np.expm1(log_ratios[0])))
    variance, freedom = log_ratios.var(ddof=1) / len(log_ratios), len(log_ratios) - 1.0
    if influence is not None and variance > 0:
        variance, freedom = _with_shared_shocks(overall, influence, variance, freedom)
    reach = stdtrit(freedom, 1 - overall.design.alpha / 2) * np.sqrt(variance)
    skill, low, high = (0 - np.expm1(log_ratios.mean() + np.array([0, reach, -reach]))).tolist()
    return _SkillEstimate(skill, low, high) if reach > 0 else _SkillEstimate(skill)


def _with_shared_shocks(
    overall: MeasuredStudy, influence: Floats, variance: float, freedom: float
) -> tuple[float, float]:
    """The variance of a mean over series and its degrees of freedom, allowing for shared shocks.

    It is the variance over time of all the series together, plus the part of the `variance`
    between series that their own noise in time does not explain. It is never less than before.
    """
    units = overall.units
    stretches = Units("time", units.rows, units.seed, units.timeline, most_units=influence.shape[1])
    lines = np.vstack([influence.sum(axis=0), influence])  # all the series, and then each bucket
    design = replace(overall, dependence=Dependence()).design_of(np.ones(lines.shape), stretches)
    spread = design.sampling_error(lines)
    over_time = spread.standard_error[0] ** 2
    between_series = max(variance - (spread.standard_error[1:] ** 2).sum(), 0)
    combined = over_time + between_series
    if combined > variance:
        satterthwaite_divisor = over_time**2 / spread.freedom[0] + between_series**2 / freedom
        return combined, combined**2 / satterthwaite_divisor
    return variance, freedom


def agreeing_with_verdicts(
    leaderboard: Sequence[Standing], comparisons: Sequence[Comparison]
) -> tuple[Standing, ...]:
    """The standings with intervals of skill that cannot contradict the verdicts over all rows.

    Each interval is widened to reach 0, unless the pooled verdict finds the same winner.
    """
    verdicts = {(c.model, c.metric): c.verdict for c in comparisons}

    def widened(standing: Standing) -> Standing:
        """The standing with each end that its verdict does not support moved out to 0."""
        verdict = verdicts.get((standing.model, standing.metric))
        if verdict is None or standing.skill_low is None or standing.skill_high is None:
            return standing
        low = standing.skill_low if verdict == "better" else min(standing.skill_low, 0)
        high = standing.skill_high if verdict == "worse" else max(standing.skill_high, 0)
        return replace(standing, skill_low=low, skill_high=high)

    return tuple(map(widened, leaderboard))
