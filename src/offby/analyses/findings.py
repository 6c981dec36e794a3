"""All of a report's findings, in order of importance."""

from dataclasses import replace

from offby.analyses.bias import find_bias
from offby.analyses.breakdowns import Breakdowns
from offby.analyses.diagnosis import Diagnoses
from offby.analyses.overall import ByModel, Overall
from offby.analyses.profile import named
from offby.analyses.worsening import find_overfit, find_worsening
from offby.inference.design import MOST_COSINES
from offby.metrics.definition import Metric
from offby.results import Finding, Ranking, Report

_LEANS = ("bias", "band-bias", "segment-bias")


def findings_of(
    report: Report, diagnoses: Diagnoses, maes: ByModel, groups: Breakdowns, metrics: list[Metric]
) -> tuple[Finding, ...]:
    overall, setup, ranking = diagnoses.overall, report.setup, report.ranking
    found = [own.broken for own in diagnoses.of_models]
    sound = {own.case.model: own for own in diagnoses.of_models if own.is_sound}
    for model, own in sound.items():
        held_out = maes[model].estimate(model, "mae", {}, report.rows.scored)
        found += [*own.faults, *find_bias(own.case, [*report.profiles.values()], report.context)]
        found += find_overfit(held_out, report.profiles[model].training, setup)
    for outliers in (own for own in diagnoses.outliers if own.case.model in sound):
        row = report.profiles[outliers.case.model].worst_rows[0]
        found.append(outliers.finding(row, named(overall.predictions, row.labels, row.place)))
    # A median is meant to lean where values are skewed.
    medians = {model.name for model in overall.predictions.schema.models if not model.has_point}
    found = [f for f in found if not (f and f.code in _LEANS and f.model in medians)]
    if sound:
        found += [diagnoses.zeros and diagnoses.zeros[0], diagnoses.flip]
    if groups.comparisons and ranking:
        # It is no news that a model which is worse overall is worse in places.
        ranked = next(metric for metric in metrics if metric.key == ranking.metric)
        worse = {
            c.model for c in report.comparisons if (c.metric, c.verdict) == (ranked.key, "worse")
        }
        for model in (model for model in groups.comparisons[0].models if model not in worse):
            found += find_worsening([*groups.by_key.values()], ranked, model, setup)
    return _weighed([*filter(None, found), *_serial_dependence(overall)], metrics[0], ranking)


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
