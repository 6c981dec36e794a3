"""The tables of a report over all rows, shared by the terminal, Markdown and HTML."""

from collections.abc import Sequence
from dataclasses import replace

from offby import wording
from offby.errors import counted
from offby.render.blocks import Cell, Table
from offby.results import (
    Comparison,
    Estimate,
    Gate,
    MetricInfo,
    Range,
    Report,
    SegmentComparison,
    Setup,
)

AMOUNT = MetricInfo("", "", "target", "lower", "")
SHARE = MetricInfo("", "", "percent", "higher", "")


def value_text(value: float | None, metric: MetricInfo, unit: str | None, digits: int = 3) -> str:
    return "undefined" if value is None else wording.measured(value, metric.unit, unit, digits)


def ranged(
    text: str, value: float | None, low: float | None, high: float | None, percentage: bool = False
) -> Cell:
    if low is None or high is None:
        return Cell(text, value=value)
    full, brief = (wording.span(low, high, percentage, compact) for compact in (False, True))
    return Cell(text, full, brief, value=value)


def figure(estimate: Estimate, metric: MetricInfo, unit: str | None, leans: bool = True) -> Cell:
    value, low, high = estimate.value, estimate.low, estimate.high
    text = value_text(value, metric, unit, wording.digits_for(value or 0, low, high))
    cell = ranged(text, value, low, high, metric.unit == "percent")
    if low is not None and high is not None and wording.is_far_below(metric, low):
        end = wording.span(-1, high).partition(" to ")[2]
        span = "below -1" + ("" if wording.is_far_below(metric, high) else f" to {end}")
        cell = Cell(text, span, span)
    remark = wording.lean(estimate) if leans and metric.key in wording.BIASES else ""
    return Cell(text, cell.span, cell.brief_span, remark, value)


def amount(value: float, unit: str | None, remark: str = "") -> Cell:
    return Cell(wording.amount(value, unit), remark=remark, value=value)


def share(value: float) -> Cell:
    return Cell(wording.percent(value), value=value)


def count(n: int) -> Cell:
    return Cell(f"{n:,}", value=n)


def models_in_order(result: Report | Gate) -> list[str]:
    """Best first."""
    ranked = result.ranking.order if isinstance(result, Report) and result.ranking else ()
    return [*ranked, *(model for model in result.setup.models if model not in ranked)]


def ranking_metric(result: Report | Gate) -> MetricInfo:
    ranking = result.ranking if isinstance(result, Report) else None
    return result.setup.metric(ranking.metric if ranking else None)


def overall(result: Report | Gate) -> dict[tuple[str, str], Estimate]:
    """The estimates over all rows, by model and metric."""
    table = result.estimates.tables[0]
    return {(m, k): table.cell(Estimate, 0, m, k) for m in table.models for k in table.metrics}


def coverage(own: Range) -> Cell:
    """With the verdict on the range."""
    return replace(figure(own.coverage, SHARE, None), remark=own.verdict or "")


def shown_metrics(result: Report | Gate) -> list[MetricInfo]:
    """Unasked, no percentage is given of logarithms, or of values with both signs."""
    context = result.context if isinstance(result, Report) else None
    is_plain = context is None or result.setup.are_metrics_named or context.has_shares
    return [metric for metric in result.setup.metrics if is_plain or metric.key != "wape"]


def headline(result: Report | Gate, metrics: Sequence[MetricInfo] = ()) -> Table:
    setup, models, found = result.setup, models_in_order(result), overall(result)
    metrics, profiles = metrics or shown_metrics(result), getattr(result, "profiles", {})
    ranges = {
        (model, own.coverage.metric): own for model in profiles for own in profiles[model].ranges
    }

    def cell(model: str, metric: MetricInfo) -> Cell:
        plain, own = (
            figure(found[model, metric.key], metric, setup.unit),
            ranges.get((model, metric.key)),
        )
        return replace(plain, remark=own.verdict or "") if own else plain

    rows = [(Cell(m.label), *(cell(model, m) for model in models)) for m in metrics]
    training = [profiles[model].training for model in models if model in profiles]
    if any(training):
        cells = (figure(own, AMOUNT, setup.unit) if own else Cell("") for own in training)
        after = next((at for at, m in enumerate(metrics, 1) if m.key == "mae"), len(rows))
        rows.insert(after, (Cell("Training MAE"), *cells))
    return Table(("Metric", *models), tuple(rows), of_metrics=True)


def notes(result: Report | Gate, metrics: Sequence[MetricInfo] = ()) -> list[str]:
    """Each reason for a missing value, or a missing or doubtful interval, once."""
    setup, lines = result.setup, []
    keys = [metric.key for metric in metrics or shown_metrics(result)]
    affected: dict[str, list[Estimate]] = {}
    for estimate in overall(result).values():
        if estimate.note and estimate.metric in keys:
            affected.setdefault(estimate.note, []).append(estimate)
    for note, group in affected.items():
        models = list(dict.fromkeys(wording.short(e.model) for e in group))
        labels = list(dict.fromkeys(setup.metric(e.metric).label for e in group))
        subjects = [wording.joined(models)] if len(models) < len(setup.models) else []
        if group[0].value is None:  # then the note names the metric
            lines.append(". ".join([*subjects, note]))
            continue
        subjects[:0] = [wording.joined(labels)] * (len(labels) < len(keys))
        lines.append(f"{note.rstrip('.')} ({' of '.join(subjects)})." if subjects else note)
    return lines


def comparisons(setup: Setup, chosen: Sequence[Comparison]) -> Table:
    several = len({comparison.metric for comparison in chosen}) > 1
    folded = any(comparison.splits for comparison in chosen)
    tested = setup.confidence is not None
    keys, rows = [metric.key for metric in setup.metrics], []
    for c in sorted(chosen, key=lambda c: (keys.index(c.metric), c.difference or 0)):
        metric = setup.metric(c.metric)
        name = f"{c.model}: {wording.compared(metric)}" if several else c.model
        p = Cell("" if c.p_value is None else wording.p_value(c.p_value), value=c.p_value)
        won = [Cell(f"{c.splits_won} of {c.splits}" if c.splits else "")] * folded
        gap = difference(c, metric, setup.unit), change(c, metric)
        rows.append((Cell(name), *gap, *[p] * tested, *won, *[Cell(c.verdict)] * tested))
    header = (
        f"Against {chosen[0].baseline}",
        "Difference"
        if several
        else f"{wording.compared(setup.metric(chosen[0].metric))} difference",
        "Change",
        *["p"] * tested,
        *["Splits won"] * folded,
        *["Verdict"] * tested,
    )
    return Table(header, tuple(rows), (0, len(header) - 1) if tested else (0,))


def difference(c: Comparison | SegmentComparison, metric: MetricInfo, unit: str | None) -> Cell:
    if c.difference is None:
        return Cell("undefined")
    text = wording.signed(wording.difference(c.difference, metric.unit, unit))
    if c.low is None or c.high is None or c.low == c.high:
        return Cell(text, value=c.difference)
    scale = 100 if metric.unit == "percent" else 1
    return ranged(text, c.difference, c.low * scale, c.high * scale)


def change(c: Comparison | SegmentComparison, metric: MetricInfo) -> Cell:
    # A percentage of a bias near zero would only alarm.
    if c.relative_difference is None or metric.better == "zero":
        return Cell("")
    return Cell(wording.signed(wording.percent(c.relative_difference)), value=c.relative_difference)


def worst_rows(report: Report, model: str) -> Table:
    worst, setup = report.profiles[model].worst_rows, report.setup
    weighted = any(row.weight is not None for row in worst)
    keys = list(dict.fromkeys(key for row in worst for key in row.labels))
    naming = [key for key in (setup.series, setup.time) if key in keys]
    others = [key for key in keys if key not in naming]
    rows = (
        (
            *(Cell(wording.short(row.labels.get(key, ""))) for key in naming),
            Cell(row.place),
            *(Cell(wording.short(row.labels.get(key, ""))) for key in others),
            amount(row.actual, setup.unit),
            amount(row.predicted, setup.unit),
            amount(abs(row.error), setup.unit, "too high" if row.error < 0 else "too low"),
            *[amount(row.weight or 0, None)] * weighted,
        )
        for row in worst
    )
    header = (*naming, "Where", *others, "Actual", "Predicted", "Miss", *["Weight"] * weighted)
    note = "These add the most to the weighted error." if weighted else ""
    title = "The worst rows" + (f" of {wording.short(model)}" if len(setup.models) > 1 else "")
    return Table(header, tuple(rows), tuple(range(len(keys) + 1)), title, note)


def without_outliers(report: Report) -> Table | None:
    found = {f.model: f.numbers for f in report.findings if f.code == "outliers" and f.model}
    if not found:
        return None
    setup = report.setup

    def cell(model: str, metric: MetricInfo) -> Cell:
        values = report.estimate(metric.key, model).value, found[model]["without"][metric.key]
        before, after = (value_text(value, metric, setup.unit) for value in values)
        return Cell(after, remark=f"(was {before})")

    header = ("Metric", *(f"{model} without {counted(found[model]['rows'])}" for model in found))
    known = [
        m for m in shown_metrics(report) if all(m.key in own["without"] for own in found.values())
    ]
    rows = ((Cell(m.label), *(cell(model, m) for model in found)) for m in known)
    note = "For comparison only: every other figure includes them."
    return Table(header, tuple(rows), title="Without the huge misses", note=note, of_metrics=True)
