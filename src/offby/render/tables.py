"""The tables of a report, shared by the terminal, Markdown and HTML."""

from collections.abc import Iterable, Sequence

from offby import wording
from offby.errors import counted
from offby.render.blocks import Cell, Table
from offby.results import Comparison, Estimate, Gate, MetricInfo, Report, Setup

_METRICS_PER_SEGMENT = 4


def value_text(value: float | None, metric: MetricInfo, unit: str | None, digits: int = 3) -> str:
    return "undefined" if value is None else wording.measured(value, metric.unit, unit, digits)


def figure(estimate: Estimate, metric: MetricInfo, unit: str | None) -> Cell:
    digits = wording.digits_for(estimate.value or 0, estimate.low, estimate.high)
    text = value_text(estimate.value, metric, unit, digits)
    remark = lean(estimate) if metric.key == "mbe" else ""
    if estimate.low is None or estimate.high is None:
        return Cell(text, remark=remark)
    full, brief = (
        wording.span(estimate.low, estimate.high, metric.unit == "percent", compact)
        for compact in (False, True)
    )
    return Cell(text, full, brief, remark)


def lean(bias: Estimate) -> str:
    """Always the direction in words, hedged where the interval holds zero."""
    if not bias.value:
        return "no lean"
    if bias.low is not None and bias.high is not None and bias.low <= 0 <= bias.high:
        return "may " + wording.direction(bias.value).removesuffix("s")
    return wording.direction(bias.value)


def models_in_order(result: Report | Gate) -> list[str]:
    """Best first."""
    ranked = result.ranking.order if isinstance(result, Report) and result.ranking else ()
    return [*ranked, *(model for model in result.setup.models if model not in ranked)]


def headline(result: Report | Gate) -> Table:
    setup, models = result.setup, models_in_order(result)
    overall = {(e.metric, e.model): e for e in result.estimates if not e.segment}
    rows = (
        (Cell(m.label), *(figure(overall[m.key, model], m, setup.unit) for model in models))
        for m in setup.metrics
    )
    return Table(("Metric", *models), tuple(rows))


def notes(estimates: Iterable[Estimate], setup: Setup) -> list[str]:
    """Each reason for a missing value or interval, once, with what it applies to."""
    affected: dict[str, list[Estimate]] = {}
    for estimate in estimates:
        if estimate.note:
            affected.setdefault(estimate.note, []).append(estimate)
    lines = []
    for note, group in affected.items():
        models = list(dict.fromkeys(wording.short(e.model) for e in group))
        labels = list(dict.fromkeys(setup.metric(e.metric).label for e in group))
        subjects = models if len(models) < len(setup.models) else []
        if group[0].value is not None and len(labels) < len(setup.metrics):
            subjects = labels + subjects
        lines.append(f"{', '.join(subjects)}. {note}" if subjects else note)
    return lines


def comparisons(setup: Setup, chosen: Sequence[Comparison]) -> Table:
    several = len({comparison.metric for comparison in chosen}) > 1
    keys, rows = [metric.key for metric in setup.metrics], []
    for comparison in sorted(chosen, key=lambda c: (keys.index(c.metric), c.difference or 0)):
        metric = setup.metric(comparison.metric)
        name = f"{comparison.model}: {_compared(metric)}" if several else comparison.model
        p = "" if comparison.p_value is None else wording.p_value(comparison.p_value)
        rows.append(
            (
                Cell(name),
                *_difference(comparison, metric, setup.unit),
                Cell(p),
                Cell(comparison.verdict),
            )
        )
    first = setup.metric(chosen[0].metric)
    header = (
        f"Against {chosen[0].baseline}",
        "Difference" if several else f"{_compared(first)} difference",
        "Change",
        "p",
        "Verdict",
    )
    return Table(header, tuple(rows), (0, 4))


def _compared(metric: MetricInfo) -> str:
    return f"{metric.label} size" if metric.better == "zero" else metric.label


def _difference(comparison: Comparison, metric: MetricInfo, unit: str | None) -> tuple[Cell, Cell]:
    if comparison.difference is None:
        return Cell("undefined"), Cell("")
    text = wording.signed(wording.difference(comparison.difference, metric.unit, unit))
    share = comparison.relative_difference
    # A percentage of a bias near zero would only alarm.
    known = share is not None and metric.better != "zero"
    change = Cell(wording.signed(wording.percent(share or 0)) if known else "")
    if comparison.low is None or comparison.high is None or comparison.low == comparison.high:
        return Cell(text), change
    scale = 100 if metric.unit == "percent" else 1
    low, high = comparison.low * scale, comparison.high * scale
    return Cell(text, wording.span(low, high), wording.span(low, high, compact=True)), change


def segments(report: Report, column: str, most: int | None = None) -> tuple[str, Table]:
    """A title and a table: the ranking metric for every model, or several metrics for one."""
    setup, models = report.setup, models_in_order(report)
    first = setup.metric(report.ranking.metric if report.ranking else None)
    shown = [(model, first) for model in models]
    if len(models) == 1:
        shown = [(models[0], metric) for metric in setup.metrics[:_METRICS_PER_SEGMENT]]
    found = {
        (e.segment[column], e.model, e.metric): e for e in report.estimates if column in e.segment
    }
    sizes = {label: estimate.n for (label, _, _), estimate in found.items()}
    labels = list(sizes)
    title = f"{first.label} by {column}" if len(models) > 1 else f"By {column}"
    if most is not None and len(labels) > most:
        title += f": the worst {most} of {len(labels):,} (--format csv has all)"
        labels = report.worst_segments(column, first.key)[:most]
    rows = (
        (
            Cell(label),
            Cell(f"{sizes[label]:,}"),
            *(
                figure(found[label, model, metric.key], metric, setup.unit)
                for model, metric in shown
            ),
        )
        for label in labels
    )
    names = models if len(models) > 1 else [metric.label for _, metric in shown]
    return title, Table((column, "Rows", *names), tuple(rows))


def worst_rows(report: Report, model: str) -> Table:
    worst, unit = report.profiles[model].worst_rows, report.setup.unit
    columns = list(worst[0].labels) if worst else []
    rows = (
        (
            Cell(row.place),
            *(Cell(wording.short(row.labels[column])) for column in columns),
            Cell(wording.amount(row.actual, unit)),
            Cell(wording.amount(row.predicted, unit)),
            Cell(
                wording.amount(abs(row.error), unit),
                remark="too high" if row.error < 0 else "too low",
            ),
        )
        for row in worst
    )
    header = ("Where", *columns, "Actual", "Predicted", "Miss")
    return Table(header, tuple(rows), tuple(range(len(columns) + 1)))


def without_outliers(report: Report) -> Table | None:
    found = {f.model: f.numbers for f in report.findings if f.code == "outliers" and f.model}
    if not found:
        return None
    setup = report.setup

    def change(model: str, metric: MetricInfo) -> Cell:
        values = report.estimate(metric.key, model).value, found[model]["without"][metric.key]
        before, after = (value_text(value, metric, setup.unit) for value in values)
        return Cell(after, remark=f"(was {before})")

    header = ("Metric", *(f"{model} without {counted(found[model]['rows'])}" for model in found))
    rows = ((Cell(m.label), *(change(model, m) for model in found)) for m in setup.metrics)
    return Table(header, tuple(rows))
