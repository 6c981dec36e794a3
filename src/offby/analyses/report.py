"""The whole report: one scan to measure, a shuffle for each key, and one scan to follow up."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from offby.analyses.breakdowns import break_down_all
from offby.analyses.diagnosis import PROFILED, FirstScan, diagnose_all, first_look
from offby.analyses.findings import findings_of
from offby.analyses.how_far import profile
from offby.analyses.how_far.naive import against_naive
from offby.analyses.how_far.overview import overview_of
from offby.analyses.measured import series
from offby.analyses.measured.model import DiagnosedModel
from offby.analyses.measured.overall import Study, as_scores, scores_alone
from offby.analyses.sample import latest_rows, sample_of
from offby.analyses.what_is_broken.zeros import count_zeros
from offby.analyses.where.derived_columns import honest_keys
from offby.analyses.which_metric.panel import refuse_point_metrics
from offby.analyses.which_model.leaderboard import beside_the_verdicts, leaderboard_of
from offby.analyses.which_model.ranking import compare_models, first_defined
from offby.analyses.which_model.verdict_basis import layers_of
from offby.analyses.which_model.verdicts import verdicts_of
from offby.inference.compare import best_first
from offby.metrics import ranges, terms
from offby.metrics.definition import Metric
from offby.metrics.errors_in_units import MAE, MBE
from offby.options import Options
from offby.predictions import Predictions
from offby.results import (
    Cells,
    Estimate,
    Report,
    Scores,
    SegmentComparison,
)
from offby.scan.queries import Steps, answers, scan, together
from offby.scan.segments import group_sizes
from offby.scan.selection import select

_WIS_PARTS = (ranges.WIS, ranges.WIS_OVER, ranges.WIS_UNDER)


def report_on(survey: Study, metrics: list[Metric], options: Options) -> Report:
    """Its statements have no sentences yet: `claims.summary` gives them those."""
    predictions, schema = survey.predictions, survey.predictions.schema
    refuse_point_metrics(schema, metrics)
    first = scan(predictions, _measure(survey, metrics))
    overall, defined = first.overall, first_defined(first.overall, metrics)
    if schema.only_ranges:
        if options.metrics is None and defined is not ranges.WIS:
            defined = None  # coverage alone would favour a range that is endlessly wide
        ranked = defined or metrics[0]
        order = best_first(ranked, overall.values(ranked.key)) if defined else [survey.models[0]]
    else:
        if defined is None and len(survey.data) > 1:  # MAE is defined on any rows
            metrics, defined = [*metrics, MAE], MAE
        ranked = defined or MAE
        order = best_first(ranked, overall.values(ranked.key))
    best = DiagnosedModel(overall, survey.models.index(order[0]))

    names = filter(None, [best.model, predictions.setup.baseline])
    contenders = {name: DiagnosedModel(overall, survey.models.index(name)) for name in names}

    asked = [*dict.fromkeys(filter(None, (*schema.by, schema.series)))]
    keys = honest_keys(survey, asked, list(schema.explored))
    groups = break_down_all(overall, first.sizes, metrics, ranked, order, keys)
    shown_series = None
    if groups.series is not None:
        shown_series = series.to_plot(groups.series, best.index, schema.only_ranges)

    steps: list[Steps[Any]] = [
        overall.intervals(list({metric.key: metric for metric in (*metrics, MAE, MBE)}.values())),
        profile.context_of(survey.data[0], first.median, predictions.setup.actual),
        together(against_naive(case, first.median) for case in contenders.values()),
        diagnose_all(first, metrics, ranked, keys, groups.by_key, options.explore),
        latest_rows(survey, shown_series),
        leaderboard_of(overall, groups.series, ranked, order[0], defined is not None),
    ]
    scores, context, naive, diagnoses, stretch, board = scan(predictions, together(steps))

    layers = layers_of(overall, scores, metrics, groups.splits, options.independent)
    ranking, comparisons = (
        compare_models(overall, layers, metrics, ranked, groups.splits) if defined else (None, [])
    )
    resampling = replace(overall.resampling, verdicts=layers.note)
    tables = [as_scores(scores, metrics, len(predictions)), *groups.estimates]
    tables += _levels(predictions, tables[0], metrics, options)
    infos, by = tuple(metric.info for metric in metrics), tuple(t.key for t in tables[1:])
    is_named = options.metrics is not None
    report = Report(
        replace(predictions.setup, metrics=infos, by=by, are_metrics_named=is_named),
        predictions.rows,
        resampling,
        Cells(Estimate, tables),
        tuple(comparisons),
        ranking,
        (),
        diagnoses.profiles(scores["mbe"], options.independent),
        context,
        sample_of(survey, diagnoses.positions, stretch, shown_series),
        segment_comparisons=Cells(SegmentComparison, groups.comparisons),
    )
    if groups.series is not None:
        report = series.with_series(report, groups.series, schema.only_ranges)
        report = replace(report, leaderboard=beside_the_verdicts(board, comparisons))
    report = replace(
        report, findings=findings_of(report, diagnoses, scores["mae"], groups, metrics)
    )
    chosen = contenders[report.recommended]
    statements = *verdicts_of(report, overall), *overview_of(report, chosen)
    statements += tuple(own for own in naive if own and own.model == chosen.model)
    return replace(report, statements=statements)


def _measure(survey: Study, metrics: Sequence[Metric]) -> Steps[FirstScan]:
    schema = survey.predictions.schema
    fits = schema.refits.key if schema.refits else None
    keys = list(dict.fromkeys(filter(None, (*schema.by, schema.series, fits))))
    parts = _WIS_PARTS if any(model.quantiles for model in schema.models) else ()

    analyses: list[Steps[Any]] = [
        survey.measure([*PROFILED, *parts, *metrics]),
        select(survey.data[0], terms.actual, 0.5),
        answers(survey.data[0].ask(*map(group_sizes, keys))),
        count_zeros(survey.data[0], in_actuals=True),
        together(first_look(survey, data) for data in survey.data),
    ]
    overall, median, counts, *rest = yield from together(analyses)
    return FirstScan(overall, median, dict(zip(keys, counts, strict=True)), *rest)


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
