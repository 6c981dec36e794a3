"""What each result says, and in which order, for the terminal and for Markdown."""

from collections.abc import Iterator
from dataclasses import replace

from offby import wording
from offby.errors import counted
from offby.render import prose, tables
from offby.render.blocks import Block, Bullets, Cell, Heading, Table, paragraph
from offby.results import Finding, Gate, MetricInfo, Recommendation, Report, Shift, Stress

_BRIEF_FINDINGS = 3
_BRIEF_SEGMENTS = 30


def report(result: Report, brief: bool) -> Iterator[Block]:
    """`brief` keeps to about one screen."""
    setup = result.setup
    yield paragraph(prose.columns_used(setup), prose.rows_used(setup, result.rows))
    yield paragraph(" ".join(result.summary))
    yield tables.headline(result)
    if result.comparisons and result.ranking:
        chosen = [c for c in result.comparisons if not brief or c.metric == result.ranking.metric]
        yield tables.comparisons(setup, chosen)
    yield paragraph(*notes(result))
    shown = brief_findings(result) if brief else result.findings
    more = sum(not finding.in_summary for finding in result.findings) - len(shown)
    if shown:
        yield Heading("Findings" + f" ({more} more in --format markdown or --html)" * (more > 0))
        yield Bullets(tuple(finding.text for finding in shown))
    for column in setup.by:
        title, table = tables.segments(result, column, _BRIEF_SEGMENTS if brief else None)
        yield from (Heading(title), replace(table, header=("", *table.header[1:])))
    if not brief and result.profiles[result.best].worst_rows:
        yield Heading(f"The worst rows of {result.best}")
        yield tables.worst_rows(result, result.best)
    if not brief and (without := tables.without_outliers(result)):
        yield from (Heading("Without the huge misses"), without)


def notes(result: Report) -> list[str]:
    """How sure the table is, and why any value or interval is missing from it."""
    sureness = " ".join(filter(None, [prose.intervals(result), *prose.undecided(result)]))
    overall = (estimate for estimate in result.estimates if not estimate.segment)
    return list(filter(None, [sureness, *tables.notes(overall, result.setup)]))


def brief_findings(result: Report) -> list[Finding]:
    """The most important ones that the summary leaves out, without repeats for other models."""
    said = [finding for finding in result.findings if finding.in_summary]
    chosen: list[Finding] = []
    for finding in (finding for finding in result.findings if not finding.in_summary):
        repeats = any(
            finding.segment == other.segment
            and (
                finding.segment
                or (finding.code == other.code and finding.importance <= other.importance)
            )
            for other in said + chosen
        )
        if finding.code == "serial-dependence" or (not repeats and len(chosen) < _BRIEF_FINDINGS):
            chosen.append(finding)
    return chosen


def gate(result: Gate) -> Iterator[Block]:
    yield Heading(prose.verdict(result))
    yield Bullets(tuple(f"{c.outcome.upper()}: {c.name}. {c.reason}" for c in result.conditions))
    yield from map(paragraph, result.warnings)
    yield tables.headline(result)
    yield paragraph(*prose.facts(result))


def stress(result: Stress) -> Iterator[Block]:
    setup, factor = result.setup, wording.number(result.factor)
    yield paragraph(prose.columns_used(setup), prose.rows_used(setup, result.rows))
    yield Heading(
        f"With the actual values of {counted(result.outliers, 'random row')} multiplied by {factor}"
    )
    rows = []
    for shift in result.shifts:
        metric = setup.metric(shift.metric)
        before, after = (
            tables.value_text(value, metric, setup.unit) for value in (shift.before, shift.after)
        )
        spans = ["", ""]
        if shift.low is not None and shift.high is not None and shift.low < shift.high:
            percentage = metric.unit == "percent"
            spans = [wording.span(shift.low, shift.high, percentage, c) for c in (False, True)]
        label = metric.label if len(setup.models) == 1 else f"{shift.model}: {metric.label}"
        rows.append((Cell(label), Cell(before), Cell(after, *spans), Cell(_change(shift, metric))))
    yield Table(("Metric", "Before", "After", "Change"), tuple(rows))
    yield paragraph(f"After is the median of {result.draws} draws; the range holds 8 draws in 10.")
    for model in setup.models:
        sampled = (
            f", on {result.sweep_rows:,} sampled rows"
            if result.sweep_rows < result.rows.scored
            else ""
        )
        yield Heading(f"{model}, as more rows are multiplied by {factor}{sampled}")
        by_count: dict[int, list[Cell]] = {}
        for shift in (shift for shift in result.sweep if shift.model == model):
            cells = by_count.setdefault(shift.rows, [Cell(f"{shift.share:.0%} ({shift.rows:,})")])
            cells.append(
                Cell(tables.value_text(shift.after, setup.metric(shift.metric), setup.unit))
            )
        header = ("Rows", *(metric.label for metric in setup.metrics))
        yield Table(header, tuple(map(tuple, by_count.values())))


def _change(shift: Shift, metric: MetricInfo) -> str:
    if shift.before is None or shift.after is None:
        return ""
    if metric.better != "lower" or shift.before <= 0:
        return wording.signed(wording.difference(shift.after - shift.before, metric.unit))
    ratio = shift.after / shift.before
    return wording.times(ratio) if ratio >= 2 else f"{ratio - 1:+.1%}"


def advice(result: Recommendation) -> Iterator[Block]:
    if result.answers:
        yield from (Heading("You said yes to"), Bullets(result.answers))
    else:
        yield paragraph("With nothing special at stake (offby advise --help lists what can be):")
    if result.observations:
        yield from (Heading("In the data"), Bullets(result.observations))
    for title, choices in (("Use", result.use), ("Avoid", result.avoid)):
        if choices:
            yield Heading(title)
            yield Bullets(tuple(f"{choice.metric} {choice.reason}." for choice in choices))
    flags = " ".join(f"--metric {key}" for key in result.metrics)
    yield paragraph(f"Train with {result.loss}.", f"Report with: offby report FILE {flags}")
