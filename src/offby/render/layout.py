"""What the page of a report holds, and in which order."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from offby import wording
from offby.render import breakdowns, forecasts, prose, tables
from offby.render.blocks import Table, paragraph
from offby.results import Finding, Report

_FEW_ROWS = 100  # few enough to draw one by one, even in no special order
_VISIBLE_BARS = 0.015
_MOST_KEYS_PLOTTED, _MOST_FINDINGS, _MOST_MODELS, _MOST_MODELS_WITH_ROWS = 2, 40, 10, 3
_MOST_MODELS_ACROSS = 5
_SENTENCE_END = re.compile(r"(?<=\.) (?=[A-Z]|--|offby )")
_FLAG = re.compile(r"(?<![^ (])--[a-z]|offby\.calibrate")
_ON_METHOD = ("serial-dependence",)


@dataclass(frozen=True)
class Plot:
    """A function of `offby.plot`, and its arguments after the result."""

    name: str
    arguments: tuple[str, ...] = ()
    along: str | None = None


@dataclass(frozen=True)
class Pair:
    """Two columns, or one on a phone."""

    items: Sequence[Any]


@dataclass(frozen=True)
class Folded:
    title: str
    items: Sequence[Any]


@dataclass(frozen=True)
class Note:
    text: str


@dataclass(frozen=True)
class Points:
    """Sentences, each under a word that says its kind."""

    items: Sequence[tuple[str, str]]


def lead(report: Report) -> list[str]:
    return [_split(sentence)[0] for sentence in report.decision or report.summary]


def key_figures(report: Report) -> list[tuple[str, str, str]]:
    """The ranking metric first."""
    profile, unit = report.profiles[report.best], report.setup.unit
    metric = tables.ranking_metric(report)
    if profile.mae is None or profile.medae is None or profile.nine_in_ten is None:
        estimates = ((m, report.estimate(m.key, report.best)) for m in report.setup.metrics[:4])
        return [(m.label, tables.figure(e, m, unit).text, "") for m, e in estimates]
    figures = [("Average miss", wording.rough(profile.mae, unit), "MAE")]
    if metric.key != "mae":
        cell = tables.figure(report.estimate(metric.key, report.best), metric, unit)
        figures.insert(0, (metric.label, cell.text, "ranks the models" * bool(report.ranking)))
    if metric.key != "medae":
        figures.append(("Typical miss", wording.rough(profile.medae, unit), "half are closer"))
    figures[2:] = [
        ("Nine in ten within", wording.rough(profile.nine_in_ten, unit), "90th percentile")
    ]
    if profile.ranges:
        own = min(profile.ranges, key=lambda own: abs((own.level or 0) - 0.9))
        held = wording.percent(own.coverage.value or 0)
        figures[2] = (f"{wording.range_name(own.level)} holds", held, "of actual values")
    if share := tables.overall(report).get((report.best, "relative_bias")):
        text = tables.value_text(share.value, tables.SHARE, None, 2)
        return [*figures, ("Bias of the total", text, wording.lean(share))]
    bias = wording.rough(profile.bias.value or 0, unit)
    return [*figures, ("Bias", bias, wording.lean(profile.bias))]


def sections(report: Report, most: int) -> dict[str, list[Any]]:
    """`most` bounds the rows of a table of segments. A plot shows only where it first comes."""
    setup, profile = report.setup, report.profiles[report.best]
    ranges, horizon = forecasts.ranges(report), report.estimates.table(breakdowns.HORIZON)
    first = tables.ranking_metric(report).key
    over_time = [Plot("over_time", (key,)) for key in ("mae", "mbe")]
    coverage = [Plot("coverage"), Plot("coverage_by_band"), Plot("fan")]
    return {
        "How far off": [
            paragraph(*_rest_of_summary(report)),
            *narrowed(tables.headline(report), 1),
            *(Note(_split(note)[0]) for note in tables.notes(report)),
        ],
        "Which model": list(_which_model(report)),
        "Findings": list(_findings(report)),
        "Over time": [Pair(over_time)] * bool(profile.periods),
        "Ranges": [ranges, Pair([*coverage, forecasts.coverage_by_band(report)])] * bool(ranges),
        "By horizon": [
            Pair([Plot("horizon", (key,)) for key in _and_bias(report, first)]),
            Folded("The figures", list(_of_key(report, breakdowns.HORIZON, most))),
        ]
        if horizon
        else [],
        "Series": [Pair([Plot("worst_series"), Plot("series")]), *forecasts.series(report)]
        if report.worst_series
        else [],
        "The errors in pictures": list(_pictures(report)),
        "Segments": list(_segments(report, first, most)),
        "The worst rows": list(_worst_rows(report)),
        "Method": [
            *map(Note, [*prose.method(report), *_asides(report)]),
            Points([(m.label, m.meaning) for m in setup.metrics if m.meaning]),
        ],
    }


def _rest_of_summary(report: Report) -> list[str]:
    """What neither the page's opening, a finding nor the comparison's note says."""
    said = [*(report.decision or report.summary), *(finding.text for finding in report.findings)]
    rest = (own for own in report.summary if not any(text[-40:] in own for text in said))
    return [_split(sentence)[0] for sentence in rest if " decide" not in sentence]


def _which_model(report: Report) -> Iterator[Any]:
    first, best = tables.ranking_metric(report).key, tables.models_in_order(report)[:_MOST_MODELS]
    if compared := [c for c in report.comparisons if c.metric == first]:
        yield Pair([tables.comparisons(report.setup, compared), Plot("differences", (first,))])
        yield Note(prose.undecided(report))
    yield forecasts.leaderboard(report)
    if others := [c for c in report.comparisons if c.metric != first and c.model in best]:
        yield Folded("On the other metrics", [tables.comparisons(report.setup, others)])


def _findings(report: Report) -> Iterator[Any]:
    """Each beside the plot that shows it, in order of importance."""
    findings = [finding for finding in report.findings if finding.code not in _ON_METHOD]
    grouped: dict[Plot, list[tuple[str, str]]] = {}
    for finding in findings[:_MOST_FINDINGS]:
        point = finding.code.replace("-", " "), _split(finding.text)[0]
        grouped.setdefault(_plot_of(report, finding), []).append(point)
    yield from (Pair([Points(points), plot]) for plot, points in grouped.items())
    if len(findings) > _MOST_FINDINGS:
        yield Note(f"These are the {_MOST_FINDINGS} most important of {len(findings):,}.")
    if not findings:
        few = " So few rows can reveal only gross faults." * (report.rows.scored < _FEW_ROWS)
        if report.profiles[report.best].mae is None:
            yield paragraph(f"Nothing stands out in the ranges.{few}")
        else:
            yield paragraph(
                f"Nothing stands out: no clear bias, weak spot or sign of a broken pipeline.{few}"
            )


def _plot_of(report: Report, finding: Finding) -> Plot:
    model = finding.model or report.best
    match finding.code:
        case "band-error":
            return Plot("bands", ("mae",))
        case "band-bias" | "bias":
            return Plot("bands", ("mbe",))
        case "weak-segment" | "segment-bias":
            return Plot("found_segments", (finding.code,))
        case "got-worse":
            return Plot("segment_differences", ("+".join(finding.segment),))
        case "narrow-range" | "wide-range":
            return Plot("coverage_by_band" if "prediction" in finding.segment else "coverage")
        case "zero-run":
            return Plot("series", (model,), report.setup.time)
        case "constant-predictions" | "copied-actuals" | "wrong-scale":
            return Plot("predicted_against_actual", (model,))
        case "outliers" | "fragile-ranking":
            first = next((f.model for f in report.findings if f.code == "outliers"), None)
            return Plot("error_against_predicted", (first or model,))
    return Plot("")


def _pictures(report: Report) -> Iterator[Any]:
    setup, sample, best = report.setup, report.sample, report.best
    plots = [Plot("predicted_against_actual", (best,)), Plot("reliability")]
    plots += [Plot("error_distribution"), Plot("bands", ("mae",))]
    times = sample.columns.get(setup.time or "") if sample else None
    if one_series := times is not None and not setup.series and len(np.unique(times)) == len(times):
        plots += [Plot("error_against_predicted", (best,))]
    yield Pair([*plots, *[Plot("series", (best,))] * bool(setup.time and not setup.series)])
    # Where the values span far more than the errors, the bars would hide behind their dots.
    ordered = one_series or report.rows.scored <= _FEW_ROWS
    mae = report.profiles[best].mae
    if sample and ordered and mae and mae > _VISIBLE_BARS * np.ptp(sample.actual):
        yield Plot("tiles")


def _segments(report: Report, first: str, most: int) -> Iterator[Any]:
    others = [s for s in report.estimates.tables[1:] if s.key != breakdowns.HORIZON]
    for index, scores in enumerate(others):
        if index < _MOST_KEYS_PLOTTED:
            keys = [first] if report.setup.actual in scores.labels else _and_bias(report, first)
            yield Pair([Plot("segments", (scores.key, key)) for key in keys])
        yield from _of_key(report, scores.key, most)
    yield breakdowns.got_worse(report, most)


def _of_key(report: Report, key: str, most: int) -> Iterator[Table]:
    if scores := report.estimates.table(key):
        for table in breakdowns.of_key(report, scores, most):
            yield from narrowed(table, 2)


def _and_bias(report: Report, key: str) -> list[str]:
    biases = [m.key for m in report.setup.metrics if m.key in wording.BIASES]
    return list(dict.fromkeys([key, *biases[:1]]))


def _worst_rows(report: Report) -> Iterator[Any]:
    models = [m for m in tables.models_in_order(report) if report.profiles[m].worst_rows]
    for index, model in enumerate(models[:_MOST_MODELS_WITH_ROWS]):
        table = tables.worst_rows(report, model)
        untitled = replace(table, title="")
        first = replace(table, title=wording.short(model) * (len(models) > 1))
        yield Folded(table.title, [untitled]) if index else first
    if without := tables.without_outliers(report):
        yield from narrowed(without, 1)


def _asides(report: Report) -> list[str]:
    """What the sections above leave out, since it is for whoever runs offby."""
    findings = report.findings[:_MOST_FINDINGS]
    texts = [*report.decision, *report.summary, *tables.notes(report)]
    asides = [f.text if f.code in _ON_METHOD else _split(f.text)[1] for f in findings]
    return list(dict.fromkeys(filter(None, [*(_split(text)[1] for text in texts), *asides])))


def _split(text: str) -> tuple[str, str]:
    """What is for any reader; and any command, with the later sentences that name a flag."""
    words, command = wording.without_command(text)
    first, *rest = _SENTENCE_END.split(words + "." * bool(command))
    plain = (sentence for sentence in rest if not _FLAG.search(sentence))
    flagged = [*filter(_FLAG.search, rest), *[f"To correct a lean, run: {command}"] * bool(command)]
    return " ".join([first, *plain]), " ".join(flagged)


def narrowed(table: Table, fixed: int) -> Iterator[Table]:
    """Several tables that fit a printed page, each repeating the first `fixed` columns."""
    width = len(table.header) - fixed
    pieces = -(-width // _MOST_MODELS_ACROSS)
    step = -(-width // pieces)
    for start in range(fixed, fixed + width, step):
        rows = tuple((*row[:fixed], *row[start : start + step]) for row in table.rows)
        header = (*table.header[:fixed], *table.header[start : start + step])
        note = table.note * (start + step >= fixed + width)
        title = table.title * (start == fixed)
        yield replace(table, header=header, rows=rows, title=title, note=note)
