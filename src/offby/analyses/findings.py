"""All of a report's findings, in order of importance."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from offby.analyses.breakdowns import Breakdowns
from offby.analyses.diagnosis import Diagnoses, Diagnosis
from offby.analyses.how_far.bias import find_bias, rewards_a_lean
from offby.analyses.how_far.overfit import find_overfit
from offby.analyses.how_far.worst_rows import row_in_words, worst_rows
from offby.analyses.measured.model import DiagnosedModel
from offby.analyses.measured.overall import IntervalsByModel, MeasuredStudy
from offby.analyses.when.drift import ended_lean
from offby.analyses.where.segment_counts import with_counts
from offby.analyses.which_model.worsening import find_worsening
from offby.claims import faults
from offby.claims.catalogue import kind_of, with_sentences
from offby.inference.design import MOST_COSINES
from offby.metrics.definition import Metric
from offby.results import Finding, Ranking, Report
from offby.scan.batch import Batch

_PAST_THE_CAP = 0.01  # of the predictions
_IMPORTANCE_OF_DEPENDENCE = 0.01  # low, as it explains the intervals and is no fault of a model


def findings_of(
    report: Report,
    diagnoses: Diagnoses,
    maes: IntervalsByModel,
    breakdowns: Breakdowns,
    metrics: list[Metric],
) -> tuple[Finding, ...]:
    """The findings that a report gives, each with its sentence, the most important first.

    A broken model gets no other finding about its errors, and a bias that is due is no fault.
    """
    findings = [diagnosis.broken for diagnosis in diagnoses.of_models if diagnosis.broken]
    sound = [diagnosis for diagnosis in diagnoses.of_models if diagnosis.is_sound]
    for diagnosis in sound:
        model, model_faults = diagnosis.model, list(_faults(report, diagnosis, maes))
        for finding in with_counts(model, model_faults, list(breakdowns.by_key.values())):
            if not _is_due_lean(finding, model, metrics[0], diagnoses.cap):
                findings.append(finding)
    findings += _outlier_findings(diagnoses, {diagnosis.model.name for diagnosis in sound})
    if sound:
        if diagnoses.zero_actuals:
            findings.append(diagnoses.zero_actuals.finding)
        findings += filter(None, [diagnoses.cap, diagnoses.fragile_ranking])
    findings += _segments_that_got_worse(report, breakdowns, metrics)
    findings += _serial_dependence(diagnoses.overall)
    return with_sentences(by_importance(findings, report.ranking), report)


def _faults(report: Report, diagnosis: Diagnosis, maes: IntervalsByModel) -> Iterator[Finding]:
    """One model's faults: those of its diagnosis, then bias and overfitting from its profile."""
    name = diagnosis.model.name
    profile = report.profiles[name]
    mae = maes[name].estimate(name, "mae", {}, report.rows.scored)
    drift = next((fault for fault in diagnosis.faults if fault.code == "drift"), None)
    yield from diagnosis.faults
    assert report.context is not None
    for finding in find_bias(profile, mae, list(report.profiles.values()), report.context):
        ending = ended_lean(diagnosis.trend, drift) if finding.code == "bias" else {}
        yield replace(finding, numbers=finding.numbers | ending)
    yield from find_overfit(mae, profile.training)


def _outlier_findings(diagnoses: Diagnoses, sound_models: set[str]) -> Iterator[Finding]:
    """The finding of each sound model that has outliers, which names the worst of those rows."""
    predictions, models = diagnoses.overall.predictions, diagnoses.overall.models
    reported = [outliers for outliers in diagnoses.outliers if outliers.model.name in sound_models]
    positions = [np.empty(0, np.intp) for _ in models]
    for outliers in reported:
        positions[outliers.model.index] = outliers.worst_position
    worst_by_model = worst_rows(predictions, positions)
    for outliers in reported:
        (row,) = worst_by_model[outliers.model.index]
        yield outliers.finding(row, row_in_words(predictions, row.labels, row.place))


def _segments_that_got_worse(
    report: Report, breakdowns: Breakdowns, metrics: list[Metric]
) -> Iterator[Finding]:
    """The first few segments where a model is materially worse than the baseline, unlike overall.

    It is no news that a model which is worse overall is worse in places.
    """
    if not breakdowns.comparisons or report.ranking is None:
        return
    ranked = next(metric for metric in metrics if metric.key == report.ranking.metric)
    worse_overall = {
        comparison.model
        for comparison in report.comparisons
        if (comparison.metric, comparison.verdict) == (ranked.key, "worse")
    }
    for model in breakdowns.comparisons[0].models:
        if model not in worse_overall:
            yield from find_worsening(list(breakdowns.by_key.values()), ranked, model, report.setup)


def predicts_past_cap(cap: Finding | None, sample: Batch) -> bool:
    """Whether a model predicts values above a cap that the actual values are held to.

    It is then a model of the values that the cap hides, and only seems to run high.
    """
    return bool(cap and np.mean(sample.predicted > cap.numbers["cap"]) >= _PAST_THE_CAP)


def _is_due_lean(
    finding: Finding, model: DiagnosedModel, first_metric: Metric, cap: Finding | None
) -> bool:
    """Whether a finding is of a bias that the model is meant to have, and so is no fault.

    A median is meant to lean where values are skewed. So is a model of an uneven cost, and one of
    values that a cap hides.
    """
    if kind_of(finding) != "lean":
        return False
    is_median = model.overall.predictions.schema.models[model.index].has_median_as_point
    is_capped = finding.numbers["bias"] < 0 and predicts_past_cap(cap, model.sample)
    return is_median or is_capped or rewards_a_lean(first_metric, model.sample)


def by_importance(findings: list[Finding], ranking: Ranking | None) -> list[Finding]:
    """The findings in order of importance, once that is divided by their model's rank.

    The lower a model ranks, the less likely it is to be chosen, so the less its faults count.
    """
    ranks = {model: rank for rank, model in enumerate(ranking.order if ranking else (), 1)}

    def discounted(finding: Finding) -> Finding:
        """The finding with its importance over its model's rank, if it is a fault of one model."""
        if finding.model is None or finding.code == faults.fragile_ranking.code:
            return finding
        return replace(finding, importance=finding.importance / ranks.get(finding.model, 1))

    return sorted(map(discounted, findings), key=lambda finding: -finding.importance)


def _serial_dependence(overall: MeasuredStudy) -> Iterator[Finding]:
    """The finding that neighbouring rows have related errors, where nothing names a time."""
    if overall.units.structure != "rows" or not overall.dependence.is_shown:
        return
    blocks = min(int(overall.design.count[0]), 2 * MOST_COSINES)
    numbers = {"blocks": blocks, "rows_per_block": round(len(overall.predictions) / blocks)}
    yield faults.serial_dependence.finding(None, numbers, _IMPORTANCE_OF_DEPENDENCE)
