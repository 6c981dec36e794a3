"""A report for the terminal: the decision, a few metrics and a few findings, on one screen."""

from collections.abc import Iterator
from dataclasses import replace

from offby import wording
from offby.claims.catalogue import CLAIMS, kind_of
from offby.render import breakdowns, prose, tables, text
from offby.render.blocks import Block, Bullets, Cell, Command, Heading, paragraph
from offby.results import Finding, MetricInfo, Report

MOST_SEGMENTS = 30
_MOST_LINES = 30
_MOST_FINDINGS = 3
_METRICS = ("mae", "medae", "rmse", "mbe", "mase")


def report(result: Report) -> Iterator[Block]:
    """Where the screen is full, the lesser metrics' intervals give way, and then findings."""
    found = _findings(result)
    screens = [(found, True), *((found[:count], False) for count in range(len(found), 0, -1))]
    for findings, has_intervals in [*screens, (found[:1], False)]:
        *top, footer = blocks = list(_screen(result, findings, has_intervals))
        if text.write(blocks).count("\n") < _MOST_LINES:
            break
    yield from top
    for scores in result.estimates.tables[1:]:
        if scores.key != breakdowns.HORIZON or not result.setup.is_horizon_unasked:
            yield from breakdowns.of_key(result, scores, MOST_SEGMENTS, brief=True)
    yield footer


def _screen(result: Report, findings: list[Finding], has_intervals: bool) -> Iterator[Block]:
    setup, metrics = result.setup, _metrics(result)
    if setup.title:
        yield Heading(setup.title)
    yield paragraph(" ".join(_opening(result)))
    headline = tables.headline(result, metrics)
    headline = replace(headline, rows=(*headline.rows, *_ranges(result, metrics)))
    headline = (
        headline if has_intervals or setup.are_metrics_named else headline.with_one_interval()
    )
    yield replace(headline, rows=(*headline.rows, *_verdicts(result)))
    remedies = [own for own in result.statements if own.code == "remedy"]
    if findings or remedies:
        yield Bullets(tuple(own.text for own in (*findings, *remedies)))
    yield from (Command(own.numbers["command"]) for own in remedies if own.numbers["command"])
    asides = [own.text for own in result.findings if own.code == "serial-dependence"]
    more = len(result.findings) - len(findings) - len(asides) - len(_in_the_opening(result))
    rest = f"{more:,} more finding{'s' * (more > 1)}" if more > 0 else "More"
    facts = [
        prose.rows_used(setup, result.rows),
        prose.columns_used(setup),
        prose.intervals(result),
    ]
    facts += [*asides, *tables.notes(result, metrics), f"{rest}: --format markdown or --html."]
    yield paragraph(" ".join(filter(None, facts)))


def _opening(result: Report) -> list[str]:
    """A stored result may have no statements, and then opens with its whole summary."""
    if not result.statements:
        return list(result.summary)
    brief = {
        own.text for own in result.statements if own.code in CLAIMS and CLAIMS[own.code].is_brief
    }
    brief |= {own.text for own in _in_the_opening(result)}
    return [*result.decision[:1], *(sentence for sentence in result.summary if sentence in brief)]


def _in_the_opening(result: Report) -> list[Finding]:
    told = [own for own in result.findings if own.in_summary]
    return [own for own in told if kind_of(own) == "broken" or not result.statements]


def _findings(result: Report) -> list[Finding]:
    """Those of the summary, then the recommended model's, and then one of another model."""
    opening = _in_the_opening(result)
    found = [f for f in result.findings if f not in opening and f.code != "serial-dependence"]
    own = [f for f in found if f.in_summary or f.model in (result.recommended, None)]
    own.sort(key=lambda finding: (finding.text not in result.decision, not finding.in_summary))
    others = [f for f in found if f not in own]
    is_urgent = bool(others) and kind_of(others[0]) in ("broken", "data")
    chosen: list[Finding] = []
    for finding in (*own[:1], *others[:is_urgent], *own[1:], *others[: not is_urgent]):
        if not any(_repeats(finding, earlier) for earlier in chosen):
            chosen.append(finding)
    return chosen[:_MOST_FINDINGS]


def _repeats(finding: Finding, earlier: Finding) -> bool:
    is_alike = (finding.code, finding.segment.keys()) == (earlier.code, earlier.segment.keys())
    return is_alike or bool(finding.segment and finding.segment == earlier.segment)


def _metrics(result: Report) -> list[MetricInfo]:
    setup, first = result.setup, tables.ranking_metric(result).key
    if setup.are_metrics_named or result.profiles[result.best].mae is None:
        return list(setup.metrics)
    return [metric for metric in setup.metrics if metric.key in (first, *_METRICS)]


def _ranges(result: Report, shown: list[MetricInfo]) -> Iterator[tuple[Cell, ...]]:
    """A row for the coverage of the main range, with each model's verdict."""
    profiles = [result.profiles[model] for model in tables.models_in_order(result)]
    for level in dict.fromkeys(own.main_range.level for own in profiles if own.ranges):
        found = [next((r for r in own.ranges if r.level == level), None) for own in profiles]
        if not any(own and own.coverage.metric in [m.key for m in shown] for own in found):
            cells = (tables.coverage(own) if own else Cell("") for own in found)
            yield (
                Cell("Coverage" if level is None else f"{wording.percent(level)} coverage"),
                *cells,
            )


def _verdicts(result: Report) -> Iterator[tuple[Cell, ...]]:
    metric, unit = tables.ranking_metric(result), result.setup.unit
    compared = {own.model: own for own in result.comparisons if own.metric == metric.key}

    reference = next((own.baseline for own in compared.values()), None)

    def cell(model: str) -> Cell:
        if (own := compared.get(model)) is None:
            return Cell(("baseline" if result.setup.baseline else "leads") * (model == reference))
        gap = tables.change(own, metric).text or tables.difference(own, metric, unit).text
        return Cell(gap, own.verdict, own.verdict, is_worded=True)

    if compared:
        yield Cell("Verdict"), *map(cell, tables.models_in_order(result))
