"""A few sentences for a manager. They claim no more than the intervals support."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

from offby import wording
from offby.analyses.bias import MATERIAL_BIAS, leans
from offby.results import Comparison, MetricInfo, Report
from offby.wording import short

AnyReport = TypeVar("AnyReport", bound=Report)

_BROKEN = ("constant-predictions", "copied-actuals", "wrong-scale")
_WEAKNESSES = ("zero-run", "band-bias", "band-error", "weak-segment", "segment-bias", "outliers")


def with_summary(report: AnyReport) -> AnyReport:
    own = [finding for finding in report.findings if finding.model == report.best]
    broken = [finding for finding in own if finding.code in _BROKEN]
    weakness = [finding for finding in own if finding.code in _WEAKNESSES][:1]
    fragile = [
        finding
        for finding in report.findings
        if finding.code == "fragile-ranking" and finding.numbers["order"][0] != report.best
    ]
    name = wording.subject(report.best, len(report.profiles))
    sentences = [
        *(finding.text for finding in broken),
        *([] if broken and report.profiles[report.best].mae == 0 else _verdict(report)),
        _stand_in(report),
        *(finding.text for finding in fragile),
        _misses(report),
        _context(report),
        _lean(report),
        *(f"Its main weakness: it{finding.text.removeprefix(name)}" for finding in weakness),
    ]
    said = [*broken, *weakness, *fragile, *(finding for finding in own if finding.code == "bias")]
    findings = tuple(replace(finding, in_summary=finding in said) for finding in report.findings)
    return replace(report, summary=tuple(filter(None, sentences)), findings=findings)


def _verdict(report: Report) -> list[str | None]:
    ranking = report.ranking
    if ranking is None or len(ranking.order) < 2:
        return []
    metric, baseline = report.setup.metric(ranking.metric), report.setup.baseline
    best, tied = ranking.order[0], ranking.tied_with_best
    by_model = {c.model: c for c in report.comparisons if c.metric == metric.key}
    if baseline in ranking.order and baseline != best:
        closest, tied = by_model[best], tuple(model for model in tied if model != baseline)
        if closest.verdict == "better":
            gap = _gap(report, metric, closest)
            return [
                f"{short(best)} is better than {short(baseline)}, by {gap} on {metric.label}.",
                f"{_several(tied)} cannot be told from {short(best)}." if tied else None,
            ]
        tied = (baseline,)
    else:
        closest = by_model.get((tied or ranking.order[1:])[0]) or by_model[best]
        if not tied and closest.verdict == "worse":
            models, gap = len(ranking.order), _gap(report, metric, closest)
            role = "the better model" if models == 2 else f"the best of {models} models"
            runner_up = short(closest.model) + ("" if models == 2 else ", the next best,")
            return [f"{short(best)} is {role}: {runner_up} is {gap} worse on {metric.label}."]
    if closest.verdict == "equivalent":
        return [_equivalent(report, metric, closest)]
    if closest.p_value is None:
        return [f"No clear winner: {short(best)} leads on {metric.label}, but no test is possible."]
    rows, rivals = closest.rows_to_decide, _several(tied or [closest.model])
    return [
        f"No clear winner: {short(best)} leads on {metric.label}, "
        f"but cannot be told from {rivals}.",
        f"A gap of this size takes about {rows:,} rows to decide." if rows else None,
    ]


def _stand_in(report: Report) -> str | None:
    first, ranking = report.setup.metrics[0], report.ranking
    if ranking is None or len(ranking.order) < 2 or ranking.metric == first.key:
        return None
    label = report.setup.metric(ranking.metric).label
    return f"{label} ranks the models because {first.label} is undefined for at least one."


def _equivalent(report: Report, metric: MetricInfo, comparison: Comparison) -> str:
    margin = report.setup.margin
    close = f", to within {wording.percent(margin)}" if margin and comparison.difference else ""
    pair = f"{short(comparison.baseline)} and {short(comparison.model)}"
    return f"{pair} are equivalent on {metric.label}{close}."


def _gap(report: Report, metric: MetricInfo, comparison: Comparison) -> str:
    size, unit = abs(comparison.difference or 0), report.setup.unit
    text = (
        wording.rough(size, unit)
        if metric.unit == "target"
        else wording.difference(size, metric.unit)
    )
    share = comparison.relative_difference
    return f"{text} ({wording.percent(abs(share))})" if share and metric.better == "lower" else text


def _several(models: Sequence[str]) -> str:
    names = [*map(short, models)]
    return wording.joined(names if len(names) <= 3 else [*names[:2], f"{len(names) - 2} others"])


def _misses(report: Report) -> str:
    profile, unit = report.profiles[report.best], report.setup.unit
    name = wording.subject(report.best, len(report.profiles))
    if profile.mae == 0:
        return f"{name} misses no row."
    weighted = "by weight, " if report.setup.weight else ""
    half, most = (
        f"within {wording.rough(miss, unit)}" if miss else "exact"
        for miss in (profile.medae, profile.nine_in_ten)
    )
    return (
        f"{name} misses by {wording.rough(profile.mae, unit)} on average; {weighted}half of its "
        f"predictions are {half}, and nine in ten {most}."
    )


def _context(report: Report) -> str | None:
    context, mae = report.context, report.profiles[report.best].mae
    if mae == 0 or context.mean_size == 0:
        return None
    size = wording.rough(context.mean_size, report.setup.unit)
    share = wording.percent(mae / context.mean_size)
    sentence = f"That average is {share} of an average-sized actual value ({size})"
    if context.median_guess_mae == 0:
        return sentence + "."
    ratio = mae / context.median_guess_mae
    if ratio >= 1.995:
        against = f"{wording.times(ratio)} the miss of"
    elif abs(ratio - 1) < 0.005:
        against = "the same as"
    else:
        against = f"{wording.percent(abs(1 - ratio))} {'less' if ratio < 1 else 'more'} than"
    return f"{sentence}, and {against} always guessing the median."


def _lean(report: Report) -> str | None:
    profile = report.profiles[report.best]
    bias = profile.bias.value or 0
    if profile.mae == 0:
        return None
    if leans(profile):
        slightly = "slightly " if abs(bias) < MATERIAL_BIAS * profile.mae else ""
        size = wording.rough(abs(bias), report.setup.unit)
        return f"It {slightly}{wording.direction(bias)}, by {size} on average."
    if profile.bias.low is None:
        return "These rows cannot show how sure that is, or which way it leans."
    return "It shows no clear lean, high or low."
