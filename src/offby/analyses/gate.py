"""The conditions of `offby check`. Each is judged by an interval, and says why."""

from dataclasses import replace

import numpy as np

from offby import wording
from offby.analyses.limits import limit_side
from offby.analyses.overall import Survey, scores_alone
from offby.analyses.panel import is_mostly_zero, ranking_metric
from offby.analyses.pipeline import BROKEN
from offby.analyses.report import report_on
from offby.errors import OffbyError, UndefinedMetricError, counted
from offby.inference.differences import margin_base
from offby.metrics.definition import Maximum, Metric
from offby.metrics.relative import RELATIVE_BIAS
from offby.options import Options
from offby.predictions import Predictions
from offby.results import Cells, Comparison, Condition, Estimate, Gate, Outcome, Report, Scores

_MOST_SEGMENTS_NAMED = 5


def gate_on(
    predictions: Predictions,
    compared: list[Metric] | None,
    limits: list[tuple[Metric, float]],
    options: Options,
) -> Gate:
    """A report, and a decision on it. Without `compared`, the data choose the metric."""
    setup = predictions.setup
    (new, *others), unit = setup.models, setup.unit
    survey = Survey.of(replace(predictions, levels={}, training=None), options.independent)
    schema, by_default = predictions.schema, bool(others) and compared is None
    if by_default and schema.only_ranges and any(model.bounds for model in schema.models):
        raise OffbyError(
            "Ranges are compared by WIS, which needs the coverage that the bounds state. Give it "
            "with --level, such as --level 0.9 (level= in Python)."
        )
    holds_bias = by_default and not schema.only_ranges and is_mostly_zero(survey)
    compared = (compared or [ranking_metric(survey)]) if others else []
    held = [*compared, *[RELATIVE_BIAS] * holds_bias]
    wanted = [*held, *(metric for metric, _ in limits)]
    report = report_on(survey, list({metric.key: metric for metric in wanted}.values()), options)
    whole, comparisons = report.estimates.tables[0], {c.metric: c for c in report.comparisons}

    # A row that the baseline lacks too cannot be compared. A limit is about every row.
    skipped = predictions.gaps.get(new, 0) if limits else predictions.first_alone_lacks
    conditions = [_leaves_rows_out(new, skipped)] if skipped else []
    faults = [finding for finding in report.findings if finding.model == new]
    copies = {f.model: f for f in report.findings if f.code == "copied-actuals"}
    # Where values seldom change, both models may often be exact, and honestly so.
    if new in copies and (len(copies) == 1 or copies[new].numbers["rows"] == report.rows.scored):
        conditions.append(Condition("no copied actual values", "fail", copies[new].text))
        faults.remove(copies[new])
    if holds_bias:  # the margin is then a share of the average actual, not of the baseline's bias
        comparisons["relative_bias"] = replace(comparisons["relative_bias"], margin=setup.margin)
    for metric in held:
        values = [_defined(whole, model, metric).value or 0.0 for model in setup.models]
        conditions.append(_no_worse(metric, comparisons[metric.key], values, options.margin, unit))
    tables = report.segment_comparisons.tables
    conditions += [
        _no_worse_anywhere(report, t, compared[0], options.segment_margin) for t in tables
    ]
    if limits and others and predictions.gaps.get(others[0]) and predictions.first_alone:
        # The baseline's gaps must not excuse the candidate from a limit on those rows.
        limited = list({metric.key: metric for metric, _ in limits}.values())
        whole = scores_alone(predictions.first_alone(), limited, options.independent)
    conditions += [_within_limit(m, _defined(whole, new, m), bound, unit) for m, bound in limits]
    warned = (*BROKEN, "zero-run", "drift")
    return Gate(
        report.setup,
        report.rows,
        report.resampling,
        new,
        tuple(conditions),
        tuple(finding.text for finding in faults if finding.code in warned),
        report.estimates if tables else Cells(Estimate, report.estimates.tables[:1]),
        tuple(comparisons[metric.key] for metric in held),
        report.segment_comparisons,
        _unseen(report.rows.scored),
    )


def _defined(scores: Scores, model: str, metric: Metric) -> Estimate:
    found = scores.cell(Estimate, 0, model, metric.key)
    if found.value is None:
        raise UndefinedMetricError(f"For {model!r}, {found.note}")
    return found


def _unseen(rows: int) -> tuple[str, ...]:
    """The rule of three: rarer events are absent from one sample in twenty, or more."""
    one_in = int(float(f"{rows / 3:.2g}"))
    note = f"A kind of miss rarer than about 1 in {one_in:,} rows may be absent from these rows."
    return (note,) * (one_in > 1)


def _no_worse_anywhere(report: Report, table: Scores, metric: Metric, margin: float) -> Condition:
    """Only a segment that is shown to be worse blocks. Those too small to tell are listed."""
    (model,), estimates = table.models, report.estimates.table(table.key)
    baseline = table.figures["baseline"].item(0)
    assert estimates is not None
    new, old = (estimates.column("value", own, metric.key) for own in (model, baseline))
    gap, *ends = (table.column(own, model, metric.key) for own in ("difference", "low", "high"))
    least, most = np.sort(np.array(ends) * (-1 if metric.better == "higher" else 1), axis=0)
    allowed = margin * margin_base(metric, old)
    name = f"{metric.key} at most {wording.percent(margin)} worse in any {table.key}"

    def listed(places: np.ndarray, figures: bool) -> str:
        texts = []
        for at in places[:_MOST_SEGMENTS_NAMED].tolist():
            ours, theirs = (
                (wording.measured(v[at], metric.unit, report.setup.unit) for v in (new, old))
                if figures
                else ("", "")
            )
            detail = f"{ours} against {theirs}, " * figures + counted(int(table.n[at]))
            segment = table.segment(at)
            name = wording.labelled(segment)
            if not name[:1].isalpha():  # a number says little without its column
                name = f"{wording.short(', '.join(segment))} {name}"
            texts.append(f"{name} ({detail})")
        more = len(places) - len(texts)
        return wording.joined(texts + [f"{more:,} more"] * (more > 0))

    failed = np.flatnonzero(least > allowed)
    unsure = ~(least > allowed) & ~(most <= allowed) & (gap != 0)
    doubts = {
        "Worse, perhaps by less": unsure & (least > 0),
        "Too small to tell": unsure & ~(least > 0),
    }
    untold = "".join(
        f" {words}: {listed(np.flatnonzero(own), words.startswith('Worse'))}."
        for words, own in doubts.items()
        if own.any()
    )
    if report.setup.actual in table.labels:
        untold += " Segments of the actual value favour a model that overstates high and low ones."
    if len(failed):
        failed = failed[np.argsort(-np.abs(gap[failed]) * table.n[failed], kind="stable")]
        return Condition(
            name, "fail", f"{metric.label} is worse in {listed(failed, True)}.{untold}"
        )
    return Condition(name, "pass", f"No segment is shown to be worse than that.{untold}")


def _no_worse(
    metric: Metric,
    comparison: Comparison,
    values: list[float],
    margin: float,
    unit: str | None,
) -> Condition:
    """Whether the candidate is shown to be no worse than the baseline by more than the margin."""
    assert comparison.difference is not None
    candidate, baseline = (wording.measured(value, metric.unit, unit) for value in values)
    allowed = comparison.margin or 0
    sign = -1 if metric.better == "higher" else 1
    name = f"{metric.key} at most {wording.percent(margin)} worse than {comparison.baseline}"
    if metric is RELATIVE_BIAS and allowed == margin:
        name = f"{metric.key} at most {wording.difference(margin, 'percent')} further from 0"
        comparison = replace(comparison, relative_difference=None)
    facts = f"{metric.label} is {candidate} against {baseline}"

    def change(worsening: float) -> str:
        size = wording.difference(abs(worsening), metric.unit, unit)
        return f"{size} {'worse' if worsening > 0 else 'better'}" if worsening else "no change"

    least = most = sign * (comparison.difference or 0)
    share = None if metric.ideal else comparison.relative_difference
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


def _within_limit(metric: Metric, found: Estimate, bound: float, unit: str | None) -> Condition:
    """A ceiling; for a score, a floor; for bias, a distance from zero."""
    assert found.value is not None

    def shown(value: float) -> str:
        return wording.measured(value, metric.unit, unit)

    relation, floor, ceiling = {
        "lower": ("at most ", -float("inf"), bound),
        "higher": ("at least ", bound, float("inf")),
        "zero": ("within ±", metric.ideal - bound, metric.ideal + bound),
    }[limit_side(metric)]
    around = f" of {shown(metric.ideal)}" if metric.ideal and limit_side(metric) == "zero" else ""
    name = f"{metric.key} {relation}{shown(bound)}{around}"
    facts = f"{metric.label} is {shown(found.value)}"
    if metric.key in ("mbe", "relative_bias"):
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


def _leaves_rows_out(candidate: str, rows: int) -> Condition:
    reason = (
        f"{candidate} has no prediction for {counted(rows)} that it is asked to cover. "
        "Leaving out hard rows flatters a model, so predict them all."
    )
    return Condition("no rows left out", "fail", reason)
