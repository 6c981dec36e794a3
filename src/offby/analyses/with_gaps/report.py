"""The report on models with gaps, put together from reports on rows that have none.

Each model is described on its own rows, and each pair is compared on the rows that both have.
Relative skill ranks them, so a model gains nothing by skipping hard rows.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial

import numpy as np

from offby.analyses.findings import by_importance
from offby.analyses.measured.overall import MeasuredStudy, Study
from offby.analyses.report import report_on
from offby.analyses.values import values_alone
from offby.analyses.which_metric.panel import refuse_point_metrics
from offby.analyses.which_model.relative_skill import relative_skills
from offby.analyses.which_model.verdict_basis import coarser_studies
from offby.analyses.which_model.verdicts import verdicts_of
from offby.analyses.with_gaps.pair_ratios import pair_ratios, shared_counts
from offby.analyses.with_gaps.shared_rows import on_shared_rows, with_gaps_filled
from offby.analyses.with_gaps.tables import side_by_side
from offby.claims import changes, verdicts
from offby.claims.catalogue import with_sentences
from offby.errors import OffbyError, listed
from offby.inference.differences import family_p_value
from offby.metrics.definition import Metric
from offby.options import Options
from offby.predictions import Predictions
from offby.results import (
    Cells,
    Comparison,
    Estimate,
    Finding,
    Ranking,
    RelativeSkill,
    Report,
    Sample,
    SegmentComparison,
)
from offby.scan.queries import scan

_NO_ROWS = "There is no value, as the model predicts no row here."
_NO_SHARED_ROWS = "The two models share no row."
_PairReports = dict[str, Report | None]  # by model. None where it shares no row with the reference


def report_with_gaps(predictions: Predictions, metrics: list[Metric], options: Options) -> Report:
    """The report on models that predict different rows. Its statements have no sentences yet."""
    refuse_point_metrics(predictions.schema, metrics)
    setup, keys = predictions.setup, [*predictions.schema.by, *predictions.schema.explored]
    filled = with_gaps_filled(predictions)
    overall = scan(filled, Study.of(filled, options.independent).measure([]))
    skills = _skills(predictions, metrics[0], overall, options.independent)
    leader, *followers = (skill.model for skill in skills)

    report_of = partial(_report_without_gaps, metrics=metrics, options=options)
    alone = {model: report_of(on_shared_rows(predictions, [model])) for model in setup.models}
    against = cache(partial(_against, predictions, report_of))
    reference = setup.baseline or leader
    pairs = against(reference)
    on_ranking = _comparisons(against(leader), leader, metrics[:1])
    beaten = {comparison.model for comparison in on_ranking if comparison.verdict == "worse"}
    tied = tuple(model for model in followers if model not in beaten)

    by_model = {model: report.estimates.tables for model, report in alone.items()}
    estimates = side_by_side(by_model, keys, {"note": _NO_ROWS})
    by_segment = {model: pair.segment_comparisons.tables for model, pair in pairs.items() if pair}
    undecided = {"baseline": reference, "verdict": "undecided"}
    report = replace(
        alone[leader],
        setup=replace(alone[leader].setup, models=setup.models, baseline=setup.baseline),
        rows=predictions.rows,
        estimates=Cells(Estimate, estimates),
        comparisons=_comparisons(pairs, reference, metrics),
        segment_comparisons=Cells(
            SegmentComparison, side_by_side(by_segment, keys, undecided, like=estimates)
        ),
        ranking=Ranking(metrics[0].key, (leader, *followers), tied),
        relative_skill=skills,
    )
    if report.has_values_alone:
        return report
    return _with_claims(report, alone, pairs, list(verdicts_of(report, overall, on_ranking)))


def _skills(
    predictions: Predictions, metric: Metric, overall: MeasuredStudy, independent: bool
) -> tuple[RelativeSkill, ...]:
    """Each model's relative skill, the best first. It is an error if they cannot all have one."""
    if not metric.is_an_error:
        raise OffbyError(
            f"Models with gaps are ranked by ratios of an error, which {metric.label} is not. Name "
            "one such as mae first, or give missing as 'drop'."
        )
    models, counts = predictions.setup.models, shared_counts(predictions)
    rows_by_model = dict(zip(models, map(int, counts.diagonal()), strict=True))
    ratios = pair_ratios(predictions, metric, counts, overall)
    design = None if predictions.setup.confidence is None else overall.design
    skills = relative_skills(metric, ratios, rows_by_model, len(predictions), design)
    if skills[0].value is None:
        linked = {place for ratio in ratios for place in (ratio.model, ratio.other)}
        apart = [model for place, model in enumerate(models) if place not in linked]
        raise OffbyError(
            f"{listed(apart or list(models))} cannot be ranked: that takes rows shared with the "
            f"other models, on which {metric.label} is defined and above 0. Choose other models "
            f"with --predicted."
        )
    for coarser in coarser_studies(overall, independent) if design else ():
        ratios = pair_ratios(predictions, metric, counts, coarser)
        again = relative_skills(metric, ratios, rows_by_model, len(predictions), coarser.design)
        by_model = {skill.model: skill for skill in again}
        skills = tuple(_with_wider_interval(skill, by_model[skill.model]) for skill in skills)
    return skills


def _with_wider_interval(skill: RelativeSkill, other: RelativeSkill) -> RelativeSkill:
    """A skill with the wider of its two intervals, or with none if either is missing."""
    if skill.low is None or other.low is None:
        return replace(skill, low=None, high=None)
    return replace(skill, low=other.low, high=other.high) if other.low < skill.low else skill


def _report_without_gaps(rows: Predictions, metrics: list[Metric], options: Options) -> Report:
    """The usual report on some of the models, on rows that they all predict."""
    if options.confidence is None:
        return values_alone(rows, metrics, are_metrics_named=options.metrics is not None)
    return report_on(Study.of(rows, options.independent), metrics, options)


def _against(
    predictions: Predictions, report_of: Callable[[Predictions], Report], reference: str
) -> _PairReports:
    """A report on each other model and the reference, with intervals that hold together."""
    setup = predictions.setup
    others = [model for model in setup.models if model != reference]
    confidence = setup.confidence and setup.confidence ** (1 / len(others))  # Šidák's rule
    reports: _PairReports = {}
    compared = replace(predictions, training=None, levels={})  # a comparison needs neither
    for model in others:
        rows = on_shared_rows(compared, [model, reference])
        pair_setup = replace(rows.setup, baseline=reference, confidence=confidence)
        pair = replace(rows, setup=pair_setup)
        reports[model] = report_of(pair) if len(pair) else None
    return reports


def _comparisons(
    pairs: _PairReports, reference: str, metrics: Sequence[Metric]
) -> tuple[Comparison, ...]:
    """Each model's comparison with the reference, by metric, with p-values for the whole family."""
    comparisons = []
    for metric in metrics:
        for model, pair in pairs.items():
            if pair is None:
                comparisons.append(
                    Comparison(model, reference, metric.key, note=_NO_SHARED_ROWS, n=0)
                )
                continue
            (comparison,) = (c for c in pair.comparisons if c.metric == metric.key)
            p_value = comparison.p_value
            if p_value is not None:
                p_value = float(family_p_value(np.asarray(p_value), len(pairs)))
            comparisons.append(replace(comparison, p_value=p_value, n=pair.rows.scored))
    return tuple(comparisons)


def _with_claims(
    report: Report, alone: Mapping[str, Report], pairs: _PairReports, which_model: list[Finding]
) -> Report:
    """The report with each model's profile and findings, and with the statements of its summary."""
    recommended = alone[report.recommended]
    assert report.resampling is not None
    on_verdicts = [pair.resampling.verdicts for pair in pairs.values() if pair and pair.resampling]
    report = replace(
        report,
        profiles={model: of_model.profiles[model] for model, of_model in alone.items()},
        context=recommended.context,
        sample=_sample(report.plotted, {model: r.plotted for model, r in alone.items()}),
        resampling=replace(report.resampling, verdicts=next(filter(None, on_verdicts), None)),
    )
    findings = [finding for finding in recommended.findings if finding.model is None]
    for model, of_model in alone.items():
        faults = [finding for finding in of_model.findings if finding.model == model]
        findings += with_sentences(faults, replace(report.on_rows_of(model), findings=(*faults,)))
    if report.setup.baseline:
        for pair in filter(None, pairs.values()):
            findings += [f for f in pair.findings if f.code == changes.got_worse.code]
    statements = (*which_model, _on_the_gaps(report), *recommended.statements)
    return replace(
        report, findings=tuple(by_importance(findings, report.ranking)), statements=statements
    )


def _sample(of_the_leader: Sample, by_model: dict[str, Sample]) -> Sample:
    """The rows for plots: each model's own, with all the models' curves of error together."""
    curves = {m: curve for sample in by_model.values() for m, curve in sample.error_within.items()}
    return replace(of_the_leader, error_within=curves, by_model=by_model)


def _on_the_gaps(report: Report) -> Finding:
    """The statement of how the models were compared, which names the one with the fewest rows."""
    fewest = min(report.relative_skill, key=lambda skill: skill.rows)
    numbers = {"rows": fewest.rows, "of": report.rows.scored}
    return verdicts.gaps.finding(fewest.model, numbers)
