"""A report on the candidate, and the decision on it."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from offby.analyses.measured.overall import Study, scores_alone
from offby.analyses.report import report_on
from offby.analyses.which_metric.panel import is_mostly_zero, ranking_metric
from offby.claims.catalogue import kind_of
from offby.errors import OffbyError, UndefinedMetricError
from offby.gate import overall, soundness
from offby.gate.seeds import on_the_same_cases, over_seeds
from offby.gate.segments import SegmentGate, segment_gates
from offby.metrics.definition import Metric
from offby.metrics.ranges import WIS
from offby.metrics.relative import RELATIVE_BIAS
from offby.options import Options
from offby.predictions import Predictions
from offby.results import Cells, Comparison, Estimate, Gate, Scores, SegmentComparison


def gate_on(
    predictions: Predictions,
    compared: list[Metric] | None,
    limits: list[tuple[Metric, float]],
    options: Options,
) -> Gate:
    """The first model is the candidate. Without `compared`, the data choose the metrics."""
    setup, is_observed = predictions.setup, options.confidence is None
    whole = replace(
        predictions, schema=replace(predictions.schema, by=()), levels={}, training=None
    )
    survey, (new, *old) = Study.of(whole, options.independent), setup.models
    held = (compared or _usual_metrics(survey)) if old else []
    metrics = _distinct([*held, *(metric for metric, _ in limits)])
    report = report_on(survey, metrics, options)

    copy = soundness.copied_actuals(report)
    conditions = [
        *soundness.of_the_rows(predictions, bool(limits), options),
        *soundness.of_the_ranges(predictions, metrics, bool(old) and compared is None),
        *(on_the_same_cases(survey) if options.missing != "drop" else ()),
        *([] if copy is None else [soundness.copies(copy)]),
    ]
    comparisons = {comparison.metric: comparison for comparison in report.comparisons}
    if RELATIVE_BIAS in held and compared is None:  # the margin is a share of the average actual
        comparisons["relative_bias"] = replace(comparisons["relative_bias"], margin=setup.margin)
    scores = report.estimates.tables[0]
    for metric in held:
        values = [_defined(scores, model, metric).value or 0.0 for model in setup.models]
        conditions.append(overall.no_worse(metric, comparisons[metric.key], values, setup))
    gates = segment_gates(predictions, metrics, held[:1], options)
    conditions += [gate.no_worse(options.segment_margin) for gate in gates if held]

    limited = gates
    notes: tuple[str, ...] = ()
    levels = (predictions, *predictions.levels.values())
    if limits and any(_lacks_only_the_baseline(level) for level in levels):
        # The baseline's gaps must not excuse the candidate from a limit on those rows.
        alone, bounded = _alone(predictions), _distinct(metric for metric, _ in limits)
        scores = scores_alone(alone, bounded, options.independent)
        uppers = {label: _alone(level) for label, level in predictions.levels.items()}
        limited = segment_gates(replace(alone, levels=uppers), bounded, [], options)
        notes = ("The limits also count the rows that the baseline lacks.",)
    for metric, bound in limits:
        estimate = over_seeds(survey, metric, _defined(scores, new, metric))
        conditions.append(overall.within_limit(metric, estimate, bound, setup))
        conditions += [
            gate.within_limit(metric, bound) for gate in limited if gate.is_bound_by(metric)
        ]

    shown = [gate for gate in gates if gate.is_shown]
    own = (finding for finding in report.findings if finding.model == new and finding is not copy)
    faults = (f for f in own if kind_of(f) in ("broken", "data") or f.code == "drift")
    assert report.resampling is not None
    gate = Gate(
        replace(report.setup, by=tuple(own.breakdown.key.name for own in shown)),
        report.rows,
        report.resampling,
        new,
        tuple(conditions),
        (*soundness.accepted_gaps(predictions, options), *(finding.text for finding in faults)),
        Cells(Estimate, [report.estimates.tables[0], *_tables(shown, "estimates")]),
        tuple(comparisons[metric.key] for metric in held),
        Cells(SegmentComparison, _tables(shown, "comparisons")),
        notes if is_observed else (*notes, *_unseen(predictions)),
    )
    return _without_intervals(gate) if is_observed else gate


def _lacks_only_the_baseline(predictions: Predictions) -> bool:
    baselines = predictions.setup.models[1:]
    return any(map(predictions.gaps.get, baselines)) and predictions.first_alone is not None


def _alone(predictions: Predictions) -> Predictions:
    """With every row that the candidate predicts."""
    return predictions.first_alone() if predictions.first_alone else predictions


def _usual_metrics(survey: Study) -> list[Metric]:
    """The ranking metric; WIS, where both models have ranges; and the bias, among many zeros."""
    schema = survey.predictions.schema
    if schema.only_ranges and any(model.bounds for model in schema.models):
        raise OffbyError(
            "Ranges are compared by WIS, which needs the coverage that the bounds state. Give it "
            "with --level, such as --level 0.9 (level= in Python)."
        )
    have_ranges = all(set(model.quantiles) - {0.5} for model in schema.models)
    holds_bias = not schema.only_ranges and is_mostly_zero(survey.predictions)
    return _distinct(
        [ranking_metric(survey.predictions), *[WIS] * have_ranges, *[RELATIVE_BIAS] * holds_bias]
    )


def _distinct(metrics: Iterable[Metric]) -> list[Metric]:
    return list({metric.key: metric for metric in metrics}.values())


def _defined(scores: Scores, model: str, metric: Metric) -> Estimate:
    estimate = scores.cell(Estimate, 0, model, metric.key)
    if estimate.value is None:
        raise UndefinedMetricError(f"For {model!r}, {estimate.note}")
    return estimate


def _tables(gates: list[SegmentGate], name: str) -> list[Scores]:
    return list(filter(None, (getattr(gate.breakdown, name) for gate in gates)))


def _unseen(predictions: Predictions) -> tuple[str, ...]:
    """The rule of three: rarer events are absent from one sample in twenty, or more."""
    rows = float(len(predictions))
    if refits := predictions.schema.refits:  # a case that comes again shows no new kind of miss
        cases = refits.case.hashes(predictions.store.sample)
        rows *= len(np.unique(cases)) / len(cases)
    one_in = int(float(f"{rows / 3:.2g}"))
    note = f"A kind of miss rarer than about 1 in {one_in:,} rows may be absent from these rows."
    return (note,) * (one_in > 1)


def _without_intervals(gate: Gate) -> Gate:
    def bare(table: Scores) -> Scores:
        figures = dict(table.figures)
        figures |= dict.fromkeys(("low", "high"), np.full(table.shape, np.nan))
        if "note" in figures:
            figures["note"] = np.where(np.isnan(figures["value"]), figures["note"], None)  # type: ignore[call-overload]
        else:
            figures["verdict"] = np.full(table.shape, "undecided", object)
        return replace(table, figures=figures)

    def observed(own: Comparison) -> Comparison:
        gap = {"relative_difference": own.relative_difference, "margin": own.margin}
        return Comparison(own.model, own.baseline, own.metric, own.difference, **gap)  # type: ignore[arg-type]

    return replace(
        gate,
        estimates=Cells(Estimate, map(bare, gate.estimates.tables)),
        comparisons=tuple(map(observed, gate.comparisons)),
        segment_comparisons=Cells(SegmentComparison, map(bare, gate.segment_comparisons.tables)),
        notes=(
            *gate.notes,
            "The observed values are judged, with no allowance for chance.",
        ),
    )
