"""The conditions of `offby check`. Each is judged by an interval, and says why."""

from offby import wording
from offby.errors import counted
from offby.inference.assessed import Assessed
from offby.metrics.definition import Maximum, Metric
from offby.results import Comparison, Condition, Outcome


def no_worse(
    metric: Metric,
    comparison: Comparison,
    values: tuple[float, float],
    margin: float,
    unit: str | None,
) -> Condition:
    """Whether the candidate is shown to be no worse than the baseline by more than the margin."""
    assert comparison.difference is not None
    candidate, baseline = (wording.measured(value, metric.unit, unit) for value in values)
    allowed = comparison.margin or 0
    sign = -1 if metric.better == "higher" else 1
    name = f"{metric.key} at most {wording.percent(margin)} worse than {comparison.baseline}"
    facts = f"{metric.label} is {candidate} against {baseline}"

    def change(worsening: float) -> str:
        size = wording.difference(abs(worsening), metric.unit, unit)
        return f"{size} {'worse' if worsening > 0 else 'better'}" if worsening else "no change"

    least = most = sign * comparison.difference
    share = comparison.relative_difference
    facts += f", {wording.percent(abs(share))} {'worse' if most > 0 else 'better'}" if share else ""
    if comparison.low is not None and comparison.high is not None:
        least, most = sorted((sign * comparison.low, sign * comparison.high))
        if least < most:
            facts += f": from {change(least)} to {change(most)}"
            facts += f", where the margin allows {change(allowed)}"
    elif comparison.verdict == "undecided":
        return Condition(name, "undecided", f"{facts}. {comparison.note}")
    if most <= allowed:
        return Condition(name, "pass", f"{facts}.")
    if least > allowed:
        return Condition(name, "fail", f"{facts}.")
    return Condition(name, "undecided", f"{facts}. That spans the margin.")


def within_limit(metric: Metric, found: Assessed, bound: float, unit: str | None) -> Condition:
    """A ceiling; for a score, a floor; for bias, a distance from zero."""
    assert found.value is not None

    def shown(value: float) -> str:
        return wording.measured(value, metric.unit, unit)

    relation, floor, ceiling = {
        "lower": ("at most ", -float("inf"), bound),
        "higher": ("at least ", bound, float("inf")),
        "zero": ("within ±", -bound, bound),
    }[metric.better]
    name = f"{metric.key} {relation}{shown(bound)}"
    facts = f"{metric.label} is {shown(found.value)}"
    if metric.key == "mbe":
        facts += f", so the model {wording.direction(found.value)}" if found.value else ""
    if found.low is None or found.high is None:
        # A maximum seen above the limit stays above it, whatever other rows hold.
        broken = isinstance(metric.recipe, Maximum) and found.value > ceiling
        outcome: Outcome = "fail" if broken else "undecided"
        return Condition(name, outcome, f"{facts}." + ("" if broken else f" {found.note}"))
    facts += f" (from {shown(found.low)} to {shown(found.high)})"
    if floor <= found.low and found.high <= ceiling:
        return Condition(name, "pass", f"{facts}.")
    if found.low > ceiling or found.high < floor:
        return Condition(name, "fail", f"{facts}, all beyond the limit.")
    return Condition(name, "undecided", f"{facts}. That spans the limit.")


def leaves_rows_out(candidate: str, rows: int) -> Condition:
    reason = (
        f"{candidate} has no prediction for {counted(rows)} that it is asked to cover. "
        "Leaving out hard rows flatters a model, so predict them all."
    )
    return Condition("no rows left out", "fail", reason)
