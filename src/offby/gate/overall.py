"""Conditions on all the rows. Each is judged by an interval, and says why."""

from dataclasses import replace

from offby import wording
from offby.gate.limits import Limit
from offby.metrics.definition import Maximum, Metric
from offby.metrics.relative import RELATIVE_BIAS
from offby.results import Comparison, Condition, Estimate, Outcome, Setup


def no_worse(
    metric: Metric, comparison: Comparison, values: list[float], setup: Setup
) -> Condition:
    """Whether the candidate is shown to be no worse than the baseline by more than the margin."""
    assert comparison.difference is not None
    margin, unit = setup.margin or 0, setup.unit
    candidate, baseline = (wording.measured(value, metric.unit, unit) for value in values)
    allowed = comparison.margin or 0
    sign = -1 if metric.better == "higher" else 1
    name = f"{metric.key} at most {wording.percent(margin)} worse than {comparison.baseline}"
    if metric is RELATIVE_BIAS and allowed == margin:
        name = f"{metric.key} at most {wording.difference(margin, 'percent')} further from 0"
        comparison = replace(comparison, relative_difference=None)
    facts = f"{metric.label} is {candidate} against {baseline}"

    def size(change: float) -> str:
        return wording.difference(abs(change), metric.unit, unit)

    least = most = sign * (comparison.difference or 0)
    share = None if metric.ideal else comparison.relative_difference
    facts += f", {wording.percent(abs(share))} {'worse' if most > 0 else 'better'}" if share else ""
    if comparison.low is not None and comparison.high is not None and setup.confidence:
        least, most = sorted((sign * comparison.low, sign * comparison.high))
        if most < 0:
            facts += f". The gain is between {size(most)} and {size(least)}" * (least < most)
        elif least > 0:
            facts += f". The loss is between {size(least)} and {size(most)}" * (least < most)
        elif least < most:
            facts += f". It could be up to {size(least)} better, or {size(most)} worse"
    elif comparison.verdict == "undecided" and setup.confidence:
        return Condition(name, "undecided", f"{facts}. {comparison.note}")
    facts += f". The margin allows a loss of {size(allowed)}" * (most > 0)
    outcome: Outcome = "pass" if most <= allowed else "fail" if least > allowed else "undecided"
    return Condition(name, outcome, f"{facts}.")


def within_limit(metric: Metric, found: Estimate, bound: float, setup: Setup) -> Condition:
    assert found.value is not None

    def shown(value: float) -> str:
        return wording.measured(value, metric.unit, setup.unit)

    limit = Limit(metric, bound)
    name, floor, ceiling = limit.name(setup.unit), limit.floor, limit.ceiling
    facts = f"{metric.label} is {shown(found.value)}"
    if metric.key in ("mbe", "relative_bias"):
        is_shown = setup.confidence is None or (found.low or 0) * (found.high or 0) > 0
        facts += f", so the model {wording.direction(found.value)}" * bool(found.value and is_shown)
    if setup.confidence is None:
        return Condition(name, "pass" if floor <= found.value <= ceiling else "fail", f"{facts}.")
    if found.low is None or found.high is None:
        # A maximum seen above the limit stays above it, whatever other rows hold.
        broken = isinstance(metric.recipe, Maximum) and found.value > ceiling
        outcome: Outcome = "fail" if broken else "undecided"
        return Condition(name, outcome, f"{facts}." + ("" if broken else f" {found.note}"))
    low = "below -1" if wording.is_far_below(metric.info, found.low) else shown(found.low)
    facts += f" (from {low} to {shown(found.high)})"
    if floor <= found.low and found.high <= ceiling:
        return Condition(name, "pass", f"{facts}.")
    if found.low > ceiling or found.high < floor:
        return Condition(name, "fail", f"{facts}, all beyond the limit.")
    return Condition(name, "undecided", f"{facts}. That spans the limit.")
