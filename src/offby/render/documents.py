"""What each result says, and in which order, for the terminal and for Markdown."""

from collections.abc import Iterator

from offby import wording
from offby.errors import counted
from offby.render import breakdowns, forecasts, prose, tables
from offby.render.blocks import Block, Bullets, Cell, Command, Heading, Table, paragraph
from offby.render.terminal import MOST_SEGMENTS
from offby.results import Gate, MetricInfo, Recommendation, Report, Shift, Stress

_MOST_SEGMENTS = 200


def report(result: Report) -> Iterator[Block]:
    """The whole of it, for Markdown."""
    setup = result.setup
    if setup.title:
        yield Heading(setup.title)
    yield paragraph(" ".join([*result.decision[: bool(result.statements)], *result.summary]))
    yield from map(Command, prose.commands(result))
    yield paragraph(prose.columns_used(setup), prose.rows_used(setup, result.rows))
    yield tables.headline(result)
    if result.comparisons:
        yield tables.comparisons(setup, result.comparisons)
    yield from filter(None, [forecasts.leaderboard(result), forecasts.ranges(result)])
    yield paragraph(prose.intervals(result), prose.undecided(result), *tables.notes(result))
    if result.findings:
        yield Heading("Findings")
        yield Bullets(tuple(finding.text for finding in result.findings))
    yield from filter(None, [forecasts.drift(result)])
    yield from _segments(result, brief=False)
    yield from forecasts.series(result)
    yield from filter(None, [forecasts.coverage_by_band(result)])
    if result.profiles[result.best].worst_rows:
        yield tables.worst_rows(result, result.best)
    yield from filter(None, [tables.without_outliers(result)])


def values(result: Report, brief: bool) -> Iterator[Block]:
    """A report of values alone, for the terminal or for Markdown."""
    if result.setup.title:
        yield Heading(result.setup.title)
    yield tables.headline(result)
    ranked = tables.ranking_metric(result).key
    if gaps := [gap for gap in result.comparisons if gap.metric == ranked or not brief]:
        yield tables.comparisons(result.setup, gaps)
    yield from _segments(result, brief)
    yield paragraph(" ".join(prose.facts_of_values(result)))


def _segments(result: Report | Gate, brief: bool) -> Iterator[Block]:
    most = MOST_SEGMENTS if brief else _MOST_SEGMENTS
    yield from breakdowns.of_each_key(result, most, brief)
    if not brief:
        yield from filter(None, [breakdowns.got_worse(result, most)])


def gate(result: Gate, brief: bool) -> Iterator[Block]:
    yield Heading(prose.verdict(result))
    yield Bullets(tuple(f"{word.upper()}: {text}" for word, text in prose.conditions(result)))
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
