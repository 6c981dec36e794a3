"""What each result says, and in which order, for the terminal and for Markdown."""

from collections.abc import Iterator
from dataclasses import replace

from offby import wording
from offby.errors import counted
from offby.render import breakdowns, forecasts, prose, tables
from offby.render.blocks import Block, Bullets, Cell, Heading, Table, paragraph
from offby.results import Finding, Gate, MetricInfo, Recommendation, Report, Shift, Stress

_BRIEF_FINDINGS = 3
BRIEF_SEGMENTS, _MOST_SEGMENTS = 30, 200


def report(result: Report, brief: bool) -> Iterator[Block]:
    """`brief` keeps to about one screen."""
    setup, first = result.setup, tables.ranking_metric(result).key
    if setup.title:
        yield Heading(setup.title)
    yield paragraph(prose.columns_used(setup), prose.rows_used(setup, result.rows))
    yield paragraph(" ".join(result.summary))
    headline = tables.headline(result)
    if brief:
        headline = replace(headline, rows=(*headline.rows, *forecasts.standings(result)))
    yield headline
    if chosen := [c for c in result.comparisons if not brief or c.metric == first]:
        yield tables.comparisons(setup, chosen)
    if not brief:
        yield from filter(None, [forecasts.leaderboard(result)])
    if not (brief and any(metric.key.startswith("coverage@") for metric in setup.metrics)):
        yield from filter(None, [forecasts.ranges(result)])
    sureness = [prose.intervals(result), "" if brief else prose.undecided(result)]
    sureness += [forecasts.skill_note(result)] * brief
    notes = list(filter(None, [*sureness, *tables.notes(result)]))
    yield paragraph(" ".join(notes)) if brief else paragraph(*notes)
    shown = brief_findings(result) if brief else result.findings
    more = sum(not finding.in_summary for finding in result.findings) - len(shown)
    texts = [finding.text for finding in shown] + [forecasts.series_in_brief(result)] * brief
    if any(texts):
        yield Heading("Findings" + f" ({more} more in --format markdown or --html)" * (more > 0))
        yield Bullets(tuple(filter(None, texts)))
    yield from _segments(result, brief)
    if not brief:
        yield from forecasts.series(result)
        yield from filter(None, [forecasts.coverage_by_band(result)])
        if result.profiles[result.best].worst_rows:
            yield tables.worst_rows(result, result.best)
        yield from filter(None, [tables.without_outliers(result)])


def _segments(result: Report | Gate, brief: bool) -> Iterator[Block]:
    most = BRIEF_SEGMENTS if brief else _MOST_SEGMENTS
    yield from breakdowns.of_each_key(result, most, brief)
    if any(len(scores.n) > most for scores in result.estimates.tables):
        form = "csv" if isinstance(result, Report) else "json"
        yield paragraph(f"--format {form} has every segment.")
    if not brief:
        yield from filter(None, [breakdowns.got_worse(result, most)])


def brief_findings(result: Report) -> list[Finding]:
    """The most important ones that the summary leaves out, without repeats for other models."""
    said = [finding for finding in result.findings if finding.in_summary]
    chosen: list[Finding] = []
    most = _BRIEF_FINDINGS - (len(result.worst_series) > 1)  # the series need the room
    for finding in (finding for finding in result.findings if not finding.in_summary):
        repeats = any(
            finding.segment == other.segment
            and (
                finding.segment
                or (finding.code == other.code and finding.importance <= other.importance)
            )
            for other in said + chosen
        )
        if finding.code == "serial-dependence" or (not repeats and len(chosen) < most):
            chosen.append(finding)
    return chosen


def gate(result: Gate, brief: bool) -> Iterator[Block]:
    yield Heading(prose.verdict(result))
    yield Bullets(tuple(f"{c.outcome.upper()}: {c.name}. {c.reason}" for c in result.conditions))
    yield from map(paragraph, result.warnings)
    yield tables.headline(result)
    if any(comparison.splits for comparison in result.comparisons):
        yield tables.comparisons(result.setup, result.comparisons)
    yield from _segments(result, brief)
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
        ends = (None, None) if shift.low == shift.high else (shift.low, shift.high)
        spanned = tables.ranged(after, shift.after, *ends, metric.unit == "percent")
        label = metric.label if len(setup.models) == 1 else f"{shift.model}: {metric.label}"
        rows.append((Cell(label), Cell(before), spanned, Cell(_change(shift, metric))))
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
