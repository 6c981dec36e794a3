"""The segments in which a model is worse than the one that it would replace."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from offby.analyses.measured.breakdown import Breakdown, ComparedModels
from offby.analyses.measured.overall import MeasuredStudy
from offby.claims.changes import got_worse
from offby.groups import Key
from offby.metrics.definition import Centred, Mean, Metric, Term
from offby.metrics.terms import absolute_error
from offby.results import Finding, Segment, SegmentComparison, Setup
from offby.scan.totals import Codes

_SUSPECT_SCORE = 2.5  # standard errors
_MOST_SUSPECT_KEYS = 3
_MOST_REPORTED = 3
_FIRST_IMPORTANCE = 0.8  # each later segment has a tenth less


class _WorseSegment(NamedTuple):
    """A segment that is shown to have got worse, with the numbers for its finding."""

    stake: float  # the size of the difference, times the segment's share of the weight
    segment: Segment
    numbers: dict[str, Any]


@np.errstate(all="ignore")
def suspect_keys(overall: MeasuredStudy, keys: list[Key], pairing: ComparedModels) -> list[Key]:
    """The few of some keys in which the sample hints at a segment that got worse.

    Only those are worth a breakdown of all the rows. A key's score is the largest, over its
    segments, of the summed gaps in loss over the root of their summed squares.
    """
    loss, baseline = _screening_loss(pairing.metric), overall.sample(pairing.baseline)
    scores = dict.fromkeys(keys, 0.0)
    for model in pairing.models:
        gaps = baseline.weighted(overall.sample(model)[loss] - baseline[loss])
        holds_up_overall = gaps.mean() < gaps.std() / np.sqrt(len(gaps))
        if not holds_up_overall:  # it would be no news that it is worse in places
            continue
        for key in keys:
            segments = Codes(baseline.block.column(key.codes).astype(np.intp), len(key))
            segment_scores = np.nan_to_num(segments.sums(gaps) / np.sqrt(segments.sums(gaps**2)))
            scores[key] = max(scores[key], segment_scores.max())
    highest = sorted(keys, key=lambda key: -scores[key])[:_MOST_SUSPECT_KEYS]
    return [key for key in highest if scores[key] > _SUSPECT_SCORE]


def _screening_loss(metric: Metric) -> Term:
    """The row term to screen by: the metric's own loss or, if it has none, the absolute error."""
    if isinstance(metric.recipe, Mean) and metric.better == "lower":
        term = metric.recipe.terms[0]
        if not isinstance(term, Centred):
            return term
    return absolute_error


def find_worsening(
    breakdowns: list[Breakdown], metric: Metric, model: str, setup: Setup
) -> Iterator[Finding]:
    """The findings for the few segments, of any key, where a model loses most to the baseline."""
    worse: list[_WorseSegment] = []
    for breakdown in breakdowns:
        worse += _worse_segments(breakdown, metric, model, setup)
    worse.sort(key=lambda candidate: -candidate.stake)
    for rank, (_, segment, numbers) in enumerate(worse[:_MOST_REPORTED]):
        yield got_worse.finding(model, numbers, _FIRST_IMPORTANCE - rank / 10, segment)


def _worse_segments(
    breakdown: Breakdown, metric: Metric, model: str, setup: Setup
) -> Iterator[_WorseSegment]:
    """The few segments of one key with most at stake, of those surely and materially worse."""
    table = breakdown.comparisons
    if table is None or len(breakdown.n) < 2:
        return
    differences, relative_differences, verdicts = (
        table.column(figure, model, metric.key)
        for figure in ("difference", "relative_difference", "verdict")
    )
    is_slight = np.abs(relative_differences) < got_worse.threshold  # false where there is no share
    places = np.flatnonzero((verdicts == "worse") & ~is_slight)
    stakes = np.abs(differences[places]) * breakdown.weight[places] / breakdown.weight.sum()
    by_stake = np.argsort(-stakes, kind="stable")
    places, stakes = places[by_stake].tolist(), stakes[by_stake]
    all_worse = [table.segment(place) for place in places]

    for place, stake in zip(places[:_MOST_REPORTED], stakes, strict=False):
        cell = table.cell(SegmentComparison, place, model, metric.key)
        values = dict(zip(setup.models, breakdown.values[metric.key][place].tolist(), strict=True))
        numbers = {
            "baseline": cell.baseline,
            "metric": metric.key,
            "rows": cell.n,
            "value": values[model],
            "baseline_value": values[cell.baseline],
            "difference": cell.difference,
            "low": cell.low,
            "high": cell.high,
            "segments": all_worse,
            "of": len(breakdown.n),
        }
        yield _WorseSegment(stake, cell.segment, numbers)
