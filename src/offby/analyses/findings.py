"""All of a report's findings, in order of importance."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from offby.analyses.breakdowns import Breakdowns
from offby.analyses.diagnosis import Diagnoses, Diagnosis
from offby.analyses.how_far.bias import find_bias, rewards_a_lean
from offby.analyses.how_far.profile import named, worst_rows
from offby.analyses.measured.model import DiagnosedModel
from offby.analyses.measured.overall import ByModel, Overall
from offby.analyses.when.drift import ended_lean
from offby.analyses.where.segment_counts import with_counts
from offby.analyses.which_model.worsening import find_overfit, find_worsening
from offby.claims import faults
from offby.claims.catalogue import kind_of, worded
from offby.inference.design import MOST_COSINES
from offby.metrics.definition import Metric
from offby.results import Finding, Ranking, Report
from offby.scan.batch import Batch

_PAST_THE_CAP = 0.01  # of the predictions


def findings_of(
    report: Report, diagnoses: Diagnoses, maes: ByModel, groups: Breakdowns, metrics: list[Metric]
) -> tuple[Finding, ...]:
    overall, ranking = diagnoses.overall, report.ranking
    found = [own.broken for own in diagnoses.of_models]
    sound = {own.case.model: own for own in diagnoses.of_models if own.is_sound}
    for own in sound.values():
        of_model = with_counts(own.case, [*_faults(report, own, maes)], [*groups.by_key.values()])
        found += [f for f in of_model if not _is_due_lean(f, own.case, metrics[0], diagnoses.cap)]
    huge = {own.case.model: own for own in diagnoses.outliers if own.case.model in sound}
    positions = [huge[m].worst if m in huge else np.empty(0, np.intp) for m in overall.models]
    worst = dict(zip(overall.models, worst_rows(overall.predictions, positions), strict=True))
    for model, outliers in huge.items():
        (row,) = worst[model]
        found.append(outliers.finding(row, named(overall.predictions, row.labels, row.place)))
    if sound:
        found += [diagnoses.zeros and diagnoses.zeros[0], diagnoses.cap, diagnoses.flip]
    if groups.comparisons and ranking:
        # It is no news that a model which is worse overall is worse in places.
        ranked = next(metric for metric in metrics if metric.key == ranking.metric)
        worse = {
            c.model for c in report.comparisons if (c.metric, c.verdict) == (ranked.key, "worse")
        }
        for model in (model for model in groups.comparisons[0].models if model not in worse):
            found += find_worsening([*groups.by_key.values()], ranked, model, report.setup)
    return worded(_weighed([*filter(None, found), *_serial_dependence(overall)], ranking), report)


def _faults(report: Report, diagnosis: Diagnosis, maes: ByModel) -> Iterator[Finding]:
    model = diagnosis.case.model
    profile, mae = (
        report.profiles[model],
        maes[model].estimate(model, "mae", {}, report.rows.scored),
    )
    yield from diagnosis.faults
    assert report.context is not None
    for finding in find_bias(profile, mae, [*report.profiles.values()], report.context):
        drift = next((own for own in diagnosis.faults if own.code == "drift"), None)
        ended = ended_lean(diagnosis.trend, drift) if finding.code == "bias" else {}
        yield replace(finding, numbers=finding.numbers | ended)
    yield from find_overfit(mae, profile.training)


def predicts_past(cap: Finding | None, sample: Batch) -> bool:
    """Whether the model is of values that the cap hides, so that it only seems to run high."""
    return bool(cap and np.mean(sample.predicted > cap.numbers["cap"]) >= _PAST_THE_CAP)


def _is_due_lean(
    finding: Finding, case: DiagnosedModel, first: Metric, cap: Finding | None
) -> bool:
    """A median is meant to lean where values are skewed, as is a model of an uneven cost."""
    if kind_of(finding) != "lean":
        return False
    is_median = not case.overall.predictions.schema.models[case.index].has_point
    is_capped = finding.numbers["bias"] < 0 and predicts_past(cap, case.sample)
    return is_median or is_capped or rewards_a_lean(first, case.sample)


def _weighed(findings: list[Finding], ranking: Ranking | None) -> list[Finding]:
    """The lower a model ranks, the less likely it is to be chosen, so the less its faults count."""
    places = {model: place for place, model in enumerate(ranking.order if ranking else (), 1)}
    weighed = [
        finding
        if finding.model is None or finding.code == faults.fragile_ranking.code
        else replace(finding, importance=finding.importance / places.get(finding.model, 1))
        for finding in findings
    ]
    return sorted(weighed, key=lambda finding: -finding.importance)


def _serial_dependence(overall: Overall) -> list[Finding]:
    if overall.units.structure != "rows" or not overall.dependence.shown:
        return []
    rows = len(overall.predictions)
    blocks = min(int(overall.design.count[0]), 2 * MOST_COSINES)
    numbers = {"blocks": blocks, "rows_per_block": round(rows / blocks)}
    return [faults.serial_dependence.found(None, numbers, 0.01)]
