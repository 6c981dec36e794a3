"""A few sentences for a manager. They claim no more than the intervals support."""

import math
from collections.abc import Sequence
from dataclasses import replace

from offby import wording
from offby.analyses import forecast_summary
from offby.analyses.bias import is_material, leans
from offby.analyses.case import Case
from offby.analyses.cure import cure_for
from offby.analyses.layers import cutoffs_in
from offby.analyses.panel import is_mostly_zero
from offby.analyses.pipeline import BROKEN
from offby.metrics.definition import Metric
from offby.options import Options
from offby.results import Comparison, Finding, MetricInfo, Report
from offby.wording import short

_WEAKNESSES = ["zero-run", "band-bias", "band-error", "weak-segment", "segment-bias", "outliers"]
_WEAKNESSES += ["overfit"]


def with_summary(report: Report, best: Case, ranked: Metric, options: Options) -> Report:
    def first(*codes: str, model: str | None = report.best) -> list[Finding]:
        return [f for f in report.findings if f.code in codes and model in (None, f.model)][:1]

    broken, worse = first(*BROKEN), first("got-worse", model=None) + first("drift")
    # A segment in which the model gained on its rival is no argument against it.
    weakness = [] if worse else first(*_WEAKNESSES)
    fragile = [
        f for f in first("fragile-ranking", model=None) if f.numbers["order"][0] != best.model
    ]
    verdict = [] if broken and best.mae == 0 else [*filter(None, _verdict(report))]
    ranges, told = forecast_summary.ranges(report, best)
    mostly_zero = is_mostly_zero(best.overall)
    only_ranges = best.overall.predictions.schema.only_ranges
    sentences = [
        *(finding.text for finding in broken),
        *verdict,
        _stand_in(report, ranked, mostly_zero),
        *forecast_summary.disagreements(report, best),
        *(finding.text for finding in fragile + worse),
        _scope(report, best) if verdict else None,
        _misses(report),
        _context(report, mostly_zero),
        _lean(report),
        *ranges,
        _why_only_ranges(report, best) if only_ranges else None,
        *(f"Its main weakness: it{finding.text.removeprefix(best.name)}" for finding in weakness),
        cure_for(best, ranked, options) if first("bias") and not broken else None,
    ]
    said = [*broken, *worse, *weakness, *fragile, *first("bias"), *told]
    faults = worse or told or first("bias") or weakness
    decision = [
        *([finding.text for finding in broken] or verdict[:1]),
        *(ranges[: not told] if only_ranges else [_how_far(report, mostly_zero)]),
        *(finding.text for finding in faults[:1] if not broken),
        _action(report, next(iter(broken or faults), None)),
    ]
    return replace(
        report,
        summary=tuple(filter(None, sentences)),
        decision=tuple(filter(None, decision)),
        findings=tuple(replace(finding, in_summary=finding in said) for finding in report.findings),
    )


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
    beaten = [model for model in ranking.order[1:] if model not in ranking.tied_with_best]
    beaten = [model for model in beaten if model not in tied and model != closest.model]
    rows, rivals = closest.rows_to_decide, _several(tied or [closest.model])
    more = f"A gap of this size takes about {rows:,} rows to decide." if rows else None
    if time := closest.time_to_decide:
        more = (
            f"{time.capitalize()} would decide it"
            + ", if the gap holds" * bool("about" in time)
            + "."
        )
    return [
        f"No clear winner: {short(best)} leads on {metric.label}, "
        f"but cannot be told from {rivals}.",
        more,
        f"{_several(beaten)} {'is' if len(beaten) == 1 else 'are'} worse." if beaten else None,
    ]


def _scope(report: Report, best: Case) -> str:
    """What a winner is the winner of, where the rows hold one fit or one cutoff."""
    ranking, cutoffs = report.ranking, cutoffs_in(best.overall)
    decided = ("better", "worse")
    if not any(
        ranking and c.metric == ranking.metric and c.verdict in decided for c in report.comparisons
    ):
        return ""
    refits = best.overall.predictions.schema.refits
    if cutoffs > 1 or (refits and len(refits.key) > 1):
        return ""
    return f"The verdict is about {'this cutoff' if cutoffs else 'these fitted models'} alone."


def _stand_in(report: Report, ranked: Metric, mostly_zero: bool) -> str | None:
    first = report.setup.metrics[0]
    if len(report.profiles) < 2:
        return None
    if ranked.key != first.key:
        return (
            f"{ranked.label} ranks the models because {first.label} is undefined for at least one."
        )
    if ranked.key == "rmse" and mostly_zero:
        return "RMSE ranks the models: with most actual values 0, MAE rewards predicting 0."
    return None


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


def _why_only_ranges(report: Report, best: Case) -> str:
    """The sentences on why there are no point scores, and perhaps no ranking."""
    models = best.overall.predictions.schema.models
    bare = [model.name for model in models if model.only_range]
    whose = "it" if len(models) == 1 else _several(bare)
    gives = "gives" if len(bare) == 1 else "give"
    text = f"Only ranges are scored, as {whose} {gives} no point prediction or median."
    if report.ranking is None and len(models) > 1:
        text += " Without a score such as WIS for each, the models are not ranked."
    return text


def _misses(report: Report) -> str | None:
    profile, unit = report.profiles[report.best], report.setup.unit
    if profile.mae is None:
        return None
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


def _context(report: Report, mostly_zero: bool) -> str | None:
    context, mae = report.context, report.profiles[report.best].mae
    if not mae or context.mean_size == 0:
        return None
    size = wording.rough(context.mean_size, report.setup.unit)
    share = wording.percent(mae / context.mean_size)
    sentence = f"That average is {share} of an average-sized actual value ({size})"
    guess, guessing = context.median_guess_mae, "always guessing the median"
    if context.naive_mae is not None:
        season = "seasonal " * ((report.setup.season or 1) > 1)
        guess, guessing = context.naive_mae, f"the {season}naive forecast in the history"
    elif context.series_guess_mae is not None:
        guess, guessing = context.series_guess_mae, "always guessing each series' own median"
    elif mostly_zero:  # guessing 0 is hard to beat on MAE, and of no use
        guess = 0
    if guess == 0:
        return sentence + "."
    ratio = mae / guess
    if ratio >= 1.995:
        against = f"{wording.times(ratio)} the miss of"
    elif abs(ratio - 1) < 0.005:
        against = "the same as"
    else:
        against = f"{wording.percent(abs(1 - ratio))} {'less' if ratio < 1 else 'more'} than"
    return f"{sentence}, and {against} {guessing}."


def _lean(report: Report) -> str | None:
    profile = report.profiles[report.best]
    bias = profile.bias.value or 0
    drifted = any((f.code, f.model) == ("drift", report.best) for f in report.findings)
    if not profile.mae:
        return None
    if leans(profile):
        slightly = "" if is_material(profile, report.context) else "slightly "
        size = wording.rough(abs(bias), report.setup.unit)
        share = abs(bias) / (report.context.mean_size or math.inf)
        total = f", or {wording.percent(share)} in total" if 0.05 <= share < 10 else ""
        return f"It {slightly}{wording.direction(bias)}, by {size} on average{total}."
    if profile.bias.low is None:
        return "These rows cannot show how sure that is, or which way it leans."
    return "It shows no clear lean, high or low" + ", over the whole time" * drifted + "."


def _how_far(report: Report, mostly_zero: bool) -> str | None:
    profile, size = report.profiles[report.best], report.context.mean_size
    if not profile.mae or size == 0:
        return _misses(report)
    name = wording.subject(report.best, len(report.profiles))
    if mostly_zero and profile.bias.value:  # no single row can be foreseen
        side = "above" if profile.bias.value < 0 else "below"
        total = f"{wording.percent(abs(profile.bias.value) / size)} {side} the actual total"
        return f"{name} comes to {total}{'' if leans(profile) else ', which may be chance'}."
    return (
        f"{name} misses by {wording.rough(profile.mae, report.setup.unit)} on average, or "
        f"{wording.percent(profile.mae / size)} of an average actual value."
    )


def _action(report: Report, fault: Finding | None) -> str:
    """What to do, in a manager's words."""
    best, ranking, code = short(report.best), report.ranking, fault and fault.code
    if code in (*BROKEN, "zero-run"):
        return "Fix the pipeline before relying on these figures."
    steps = {
        "got-worse": "check those cases first",
        "drift": "find out what changed on that date",
        "narrow-range": "widen its ranges before anyone plans on them",
        "wide-range": "consider narrowing its ranges",
        "bias": "correct its lean",
        "overfit": "try a simpler model or more data",
        "outliers": "check the worst rows for errors in the data",
    }
    step = code and steps.get(code, "take extra care with those cases")
    if ranking is None or len(ranking.order) < 2:
        if step:
            return f"Next, {step}."
        if report.profiles[report.best].mae is None:
            return "No fault stands out, so judge whether the ranges are narrow enough to use."
        return "No fault stands out, so use it if that miss is acceptable."
    if report.setup.baseline in (report.best, *ranking.tied_with_best):
        choice = f"Keep {short(report.setup.baseline or '')} for now"
    elif ranking.tied_with_best:
        choice = f"Choose from {_several([report.best, *ranking.tied_with_best])} on other grounds"
    else:
        choice = f"Use {best}"
    return f"{choice}; then {step}." if step else f"{choice}."
