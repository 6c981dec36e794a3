"""The whole report: one scan to measure, a shuffle for each key, and one scan to follow up."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from offby.analyses import profile, series
from offby.analyses.bias import find_bias
from offby.analyses.breakdowns import Breakdowns, break_down_all
from offby.analyses.case import Case
from offby.analyses.derived import honest_keys
from offby.analyses.diagnosis import PROFILED, diagnose
from offby.analyses.drift import Trend, trend_of
from offby.analyses.outliers import FarOut, far_out, find_outliers
from offby.analyses.overall import Overall, Survey, as_scores, scores_alone
from offby.analyses.ranking import compare_models, first_defined
from offby.analyses.sample import latest_rows, sample_of
from offby.analyses.summary import with_summary
from offby.analyses.worsening import find_overfit, find_worsening
from offby.analyses.zeros import find_zeros
from offby.groups import Key
from offby.inference.compare import best_first
from offby.inference.design import MOST_COSINES
from offby.metrics import ranges
from offby.metrics.definition import Metric
from offby.metrics.errors_in_units import MAE, MBE
from offby.options import Options
from offby.predictions import Predictions
from offby.results import (
    Cells,
    Comparison,
    Estimate,
    Finding,
    Ranking,
    Report,
    Scores,
    SegmentComparison,
)
from offby.scan.batch import Indices
from offby.scan.queries import Steps, answers, scan, together
from offby.scan.segments import group_sizes

_LEANS = ("bias", "band-bias", "segment-bias")
_WIS_PARTS = (ranges.WIS, ranges.WIS_OVER, ranges.WIS_UNDER)


@dataclass(frozen=True, eq=False)
class _FirstScan:
    overall: Overall
    median: float
    sizes: dict[Key, Indices]
    far_out: list[FarOut | None]
    trends: list[Trend | None]


def report_on(survey: Survey, metrics: list[Metric], options: Options) -> Report:
    predictions, schema = survey.predictions, survey.predictions.schema
    first = scan(predictions, _measure(survey, metrics))
    overall, ranked = first.overall, first_defined(first.overall, metrics)
    if ranked is None and len(survey.data) > 1:  # MAE is defined on any rows
        metrics, ranked = [*metrics, MAE], MAE
    order = best_first(ranked or MAE, overall.values((ranked or MAE).key))
    asked = [*dict.fromkeys(filter(None, (*schema.by, schema.series)))]
    keys = honest_keys(survey, asked, list(schema.explored))
    groups = break_down_all(overall, first.sizes, metrics, ranked or MAE, order, keys)
    best, cases = survey.models.index(order[0]), [Case(overall, d.model) for d in survey.data]
    worst_series = None
    if groups.series is not None:
        worst_series = int(groups.series.codes[series.error_shares(groups.series, best).argmax()])

    analyses: list[Steps[Any]] = [
        overall.intervals(list({m.key: m for m in (*metrics, MAE, MBE)}.values())),
        profile.context_of(survey.data[0], first.median),
        find_outliers(cases, first.far_out, metrics, ranked or MAE),
        find_zeros(min(cases, key=lambda case: case.mae), in_actuals=True),
        latest_rows(survey, worst_series),
        *(
            diagnose(case, first.median, trend, keys, groups.by_key, options.explore)
            for case, trend in zip(cases, first.trends, strict=True)
        ),
    ]
    scores, context, (outliers, flip), zeros, stretch, *diagnoses = scan(
        predictions, together(analyses)
    )

    ranking, comparisons = None, list[Comparison]()
    if ranked is not None:
        ranking, comparisons = compare_models(overall, scores, metrics, ranked, groups.splits)
    tables = [as_scores(scores, metrics, len(predictions)), *groups.estimates]
    tables += _levels(predictions, tables[0], metrics, options)
    setup = replace(predictions.setup, metrics=tuple(metric.info for metric in metrics))
    setup = replace(setup, by=tuple(table.key for table in tables[1:]))
    training = predictions.training and scores_alone(
        predictions.training, [MAE], options.independent
    )
    worst = profile.worst_rows(predictions, [own.worst for own in diagnoses])
    profiles = [
        own.profile(
            scores["mbe"][model].estimate(model, "mbe", {}, len(predictions)),
            rows,
            training.cell(Estimate, 0, model, "mae") if training else None,
        )
        for model, own, rows in zip(survey.models, diagnoses, worst, strict=True)
    ]
    if groups.series is not None and schema.scale is None:
        levels = groups.series.values[series.OWN_LEVEL.key][:, 0]
        context = replace(
            context, series_guess_mae=float(np.average(levels, None, groups.series.weight))
        )

    findings = [own.broken for own in diagnoses]
    for own, found in zip(diagnoses, profiles, strict=True):
        if own.is_sound:
            held_out = scores["mae"][found.model].estimate(found.model, "mae", {}, len(predictions))
            findings += [*own.faults, *find_bias(own.case, profiles, context)]
            findings += find_overfit(held_out, found.training, setup)
    for own in (own for own in outliers if diagnoses[own.case.index].is_sound):
        row = profiles[own.case.index].worst_rows[0]
        findings.append(own.finding(row, profile.named(predictions, row.labels, row.place)))
    if any(own.is_sound for own in diagnoses):
        findings += [zeros and zeros[0], flip]
    # It is no news that a model which is worse overall is worse in places.
    worse = {
        c.model for c in comparisons if ranked and (c.metric, c.verdict) == (ranked.key, "worse")
    }
    for model in (m for m in groups.compared_models if m not in worse):
        findings += find_worsening(list(groups.by_key.values()), ranked or MAE, model, setup)

    named = [*(own.worst for own in diagnoses), [at for own in diagnoses for at in own.zeros]]
    label = (
        None if worst_series is None or not schema.series else schema.series.segment(worst_series)
    )
    report = Report(
        setup,
        predictions.rows,
        overall.resampling,
        Cells(Estimate, tables),
        tuple(comparisons),
        ranking,
        _weighed([*filter(None, findings), *_serial_dependence(overall)], metrics[0], ranking),
        {found.model: found for found in profiles},
        context,
        sample_of(
            survey,
            np.concatenate([*named, zeros[1:] if zeros else []]).astype(np.intp),
            stretch,
            ", ".join(label.values()) if label else None,
        ),
        segment_comparisons=Cells(SegmentComparison, groups.comparisons),
    )
    return with_summary(
        _with_series(report, groups, ranked or MAE, order), cases[best], ranked or MAE, options
    )


def _measure(survey: Survey, metrics: Sequence[Metric]) -> Steps[_FirstScan]:
    schema = survey.predictions.schema
    keys = list(dict.fromkeys(filter(None, (*schema.by, schema.series, schema.splits))))
    parts = _WIS_PARTS if any(model.quantiles for model in schema.models) else ()

    analyses: list[Steps[Any]] = [
        survey.measure([*PROFILED, *parts, *metrics]),
        profile.median_actual(survey.data[0]),
        answers(survey.data[0].ask(*map(group_sizes, keys))),
        together(map(far_out, survey.data)),
        together(trend_of(survey, data) for data in survey.data),
    ]
    overall, median, counts, *rest = yield from together(analyses)
    return _FirstScan(overall, median, dict(zip(keys, counts, strict=True)), *rest)


def _levels(
    predictions: Predictions, lowest: Scores, metrics: list[Metric], options: Options
) -> list[Scores]:
    """The levels of a hierarchy, as the segments of one more key."""
    if not predictions.levels:
        return []
    *above, _ = predictions.levels.values()
    own = [*(scores_alone(level, metrics, options.independent) for level in above), lowest]
    figures = {name: np.vstack([table.figures[name] for table in own]) for name in lowest.figures}
    labels = {"level": np.array([*predictions.levels], object)}
    return [replace(lowest, labels=labels, n=np.hstack([t.n for t in own]), figures=figures)]


def _with_series(report: Report, groups: Breakdowns, ranked: Metric, order: list[str]) -> Report:
    if groups.series is None or len(groups.series.n) < 2:
        return report
    setup, models = report.setup, report.setup.models
    rival = next((m for m in (setup.baseline, *order) if m not in (None, order[0])), None)
    places = models.index(order[0]), None if rival is None else models.index(rival)
    worst, lost = series.listed_series(groups.series, models, *places)
    metric, baseline = series.metric_for_series(ranked), setup.baseline or order[0]
    board = series.leaderboard(groups.series, models, metric, baseline, setup.confidence)
    return replace(report, leaderboard=board, worst_series=worst, lost_series=lost)


def _weighed(
    findings: list[Finding], first: Metric, ranking: Ranking | None
) -> tuple[Finding, ...]:
    """The lower a model ranks, the less likely it is to be chosen, so the less its faults count."""
    places = {model: place for place, model in enumerate(ranking.order if ranking else (), 1)}
    weighed = [
        finding
        if finding.model is None or finding.code == "fragile-ranking"
        else replace(finding, importance=finding.importance / places.get(finding.model, 1))
        for finding in findings
        if not (first.asymmetric and finding.code in _LEANS)
    ]
    return tuple(sorted(weighed, key=lambda finding: -finding.importance))


def _serial_dependence(overall: Overall) -> list[Finding]:
    if overall.units.structure != "rows" or not overall.dependence.shown:
        return []
    text = (
        "Neighbouring rows have related errors, so the intervals take the row order as time; "
        "name --time or --cluster, or --independent if the rows are only sorted."
    )
    rows = len(overall.predictions)
    blocks = min(int(overall.design.count[0]), 2 * MOST_COSINES)
    numbers = {"blocks": blocks, "rows_per_block": round(rows / blocks)}
    return [Finding("serial-dependence", None, text, 0.01, numbers)]
