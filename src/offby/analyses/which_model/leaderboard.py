"""The leaderboard, on which each of many series counts once."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import stdtrit

from offby.analyses.measured.breakdown import Breakdown
from offby.analyses.measured.overall import Overall
from offby.analyses.measured.series import metric_for_series
from offby.array_types import Floats
from offby.inference.dependence import Dependence
from offby.inference.ratios import RowLoss
from offby.inference.units import FEWEST_UNITS, Units
from offby.metrics.definition import Metric
from offby.metrics.errors_in_units import MAE
from offby.metrics.terms import absolute_error
from offby.results import Comparison, Standing
from offby.scan.batch import Batch
from offby.scan.queries import Steps, Summary
from offby.scan.totals import Codes

_RATIOS = (0.01, 100)
_MOST_BUCKETS = 100  # of series, and of times


def leaderboard_of(
    overall: Overall, series: Breakdown | None, ranked: Metric, best: str, is_ranked: bool
) -> Steps[tuple[Standing, ...]]:
    """Best first. Skill is against the baseline, or else against `best`."""
    models, metric = overall.models, metric_for_series(ranked)
    lacks_points = overall.predictions.schema.only_ranges and not (is_ranked and metric is ranked)
    if series is None or len(models) < 2 or lacks_points:
        return ()
    values = series.values[metric.key]
    is_known = ~np.isnan(values).any(axis=1)
    has_error = np.asarray((values > 0).all(axis=1))
    count, baseline = int(is_known.sum()), overall.predictions.setup.baseline or best
    if count < 2:
        return ()
    shares = yield from _shares_by_time(overall, series, metric, has_error)
    base, rivals, standings = models.index(baseline), len(models) - 1, []
    for at, model in enumerate(models):
        # A model ties with itself, which is taken off again.
        points = (np.sign(values - values[:, [at]]) + 1)[is_known].sum() / 2
        wins = float(points / count - 0.5) / rivals
        logs = np.log((values[has_error, at] / values[has_error, base]).clip(*_RATIOS))
        skills = _skills(overall, logs, None if shares is None else shares[at] - shares[base])
        rank, left_out = 1 + rivals * (1 - wins), count - len(logs)
        standings.append(
            Standing(model, baseline, metric.key, count, wins, rank, *skills, left_out)
        )
    return tuple(sorted(standings, key=lambda standing: -standing.win_rate))


def _shares_by_time(
    overall: Overall, series: Breakdown, metric: Metric, has_error: np.ndarray
) -> Steps[Floats | None]:
    """By model, bucket of series and stretch of time: its part in the mean log of the metric."""
    timeline = overall.units.timeline
    if timeline is None or len(timeline.moments) < FEWEST_UNITS or not has_error.any():
        return None
    loss, key, steps = RowLoss.of(metric), series.key, len(timeline.moments)
    if loss is None or len(metric.recipe.terms) > 1:  # type: ignore[union-attr]
        loss, metric = RowLoss(absolute_error, 1), MAE
    totals = series.values[metric.key] ** (1 / loss.power) * series.weight[:, None]
    factors = np.zeros((len(overall.models), len(key)))
    factors[:, series.codes[has_error]] = loss.power / totals[has_error].T / has_error.sum()
    buckets, lines = min(len(key), _MOST_BUCKETS), min(steps, _MOST_BUCKETS)

    def summary_of(model: int) -> Summary:
        def summarise(batch: Batch) -> Floats:
            codes = batch.block.column(key.codes).astype(np.intp)
            cells = codes % buckets * lines + batch.block.column(timeline.steps) * lines // steps
            parts = np.nan_to_num(batch.weighted(batch[loss.term]) * factors[model].take(codes))
            return Codes(cells, buckets * lines).sums(parts)

        return summarise

    sums = yield [query for data in overall.data for query in data.ask(summary_of(data.model))]
    return np.reshape(sums, (-1, buckets, lines))


def _skills(
    overall: Overall, logs: Floats, shares: Floats | None
) -> tuple[float | None, float | None, float | None]:
    """With its interval. Shocks that the series share add to the variance between them."""
    if len(logs) < 2:
        return (float(0 - np.expm1(logs[0])) if len(logs) else None), None, None
    variance, freedom = logs.var(ddof=1) / len(logs), len(logs) - 1.0
    if shares is not None and variance > 0:
        lines, units = shares.shape[1], overall.units
        stretches = Units("time", units.rows, units.seed, units.timeline, most=lines)
        together = np.vstack([shares.sum(axis=0), shares])
        design = replace(overall, dependence=Dependence()).design_of(
            np.ones(together.shape), stretches
        )
        spread = design.spread(together)
        shared, apart = spread.error[0] ** 2, max(variance - (spread.error[1:] ** 2).sum(), 0)
        pieces = shared**2 / spread.freedom[0] + apart**2 / freedom
        if shared + apart > variance:
            variance, freedom = shared + apart, (shared + apart) ** 2 / pieces
    reach = stdtrit(freedom, 1 - overall.design.alpha / 2) * np.sqrt(variance)
    skill, low, high = (0 - np.expm1(logs.mean() + np.array([0, reach, -reach]))).tolist()
    return (skill, low, high) if reach > 0 else (skill, None, None)


def beside_the_verdicts(
    board: Sequence[Standing], comparisons: Sequence[Comparison]
) -> tuple[Standing, ...]:
    """With each interval reaching 0, unless the pooled verdict finds the same winner."""
    verdicts = {(c.model, c.metric): c.verdict for c in comparisons}

    def widened(own: Standing) -> Standing:
        verdict = verdicts.get((own.model, own.metric))
        if verdict is None or own.skill_low is None or own.skill_high is None:
            return own
        low = own.skill_low if verdict == "better" else min(own.skill_low, 0)
        high = own.skill_high if verdict == "worse" else max(own.skill_high, 0)
        return replace(own, skill_low=low, skill_high=high)

    return tuple(map(widened, board))
