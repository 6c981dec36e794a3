"""What the page of a report holds, and in which order."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from offby import wording
from offby.claims import verdicts
from offby.render import breakdowns, forecasts, prose, tables
from offby.render.blocks import Command, Table, paragraph
from offby.results import Finding, Report

_FEW_ROWS = 100  # few enough to draw one by one, even in no special order
_VISIBLE_BARS = 0.015
_MOST_KEYS_PLOTTED, _MOST_FINDINGS, _MOST_MODELS, _MOST_MODELS_WITH_ROWS = 2, 40, 10, 3
_MOST_MODELS_ACROSS = 5
_ON_MODELS = tuple(claim.code for claim in verdicts.CLAIMS)
_ON_METHOD = ("serial-dependence",)


@dataclass(frozen=True)
class Plot:
    """A function of `offby.plot`, and its arguments after the result."""

    name: str
    arguments: tuple[Any, ...] = ()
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
    """The average miss is left to the key figures."""
    average = [
        own.text for own in report.statements if own.code == "average" and own.numbers["mae"]
    ]
    return [sentence for sentence in report.decision or report.summary if sentence not in average]


def key_figures(report: Report) -> list[tuple[str, str, str]]:
    """The ranking metric first."""
    profile, unit = report.profiles[report.recommended], report.setup.unit
    metric = tables.ranking_metric(report)
    if profile.mae is None or profile.medae is None or profile.nine_in_ten is None:
        estimates = (
            (m, report.estimate(m.key, report.recommended)) for m in report.setup.metrics[:4]
        )
        return [(m.label, tables.figure(e, m, unit).text, "") for m, e in estimates]
    shares = [own.numbers["share"] for own in report.statements if own.code == "average"]
    remark = f"{wording.percent(shares[0])} of an average value" if any(shares) else "MAE"
    figures = [("Average miss", wording.rough(profile.mae, unit), remark)]
    if metric.key != "mae":
        cell = tables.figure(report.estimate(metric.key, report.recommended), metric, unit)
        figures.insert(0, (metric.label, cell.text, "ranks the models" * bool(report.ranking)))
    if metric.key != "medae":
        figures.append(("Typical miss", wording.rough(profile.medae, unit), "half are closer"))
    figures[2:] = [
        ("Nine in ten within", wording.rough(profile.nine_in_ten, unit), "90th percentile")
    ]
    if profile.ranges:
        own = profile.main_range
        held = wording.percent(own.coverage.value or 0)
        figures[2] = (
            f"{wording.range_name(own.level)} holds",
            held,
            own.verdict or "of actual values",
        )
    if share := tables.overall(report).get((report.recommended, "relative_bias")):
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
            *map(Note, tables.notes(report)),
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
            *map(Note, prose.method(report)),
            *(Note(finding.text) for finding in report.findings if finding.code in _ON_METHOD),
            *[Note("This command makes the correction.")] * bool(prose.commands(report)),
            *map(Command, prose.commands(report)),
            Points([(m.label, m.meaning) for m in setup.metrics if m.meaning]),
        ],
    }


def _rest_of_summary(report: Report) -> list[str]:
    """What neither the page's opening nor a finding says."""
    said = [*(report.decision or report.summary), *(finding.text for finding in report.findings)]
    said += [own.text for own in report.statements if own.code in ("average", *_ON_MODELS)]
    return [sentence for sentence in report.summary if sentence not in said]


def _which_model(report: Report) -> Iterator[Any]:
    first, best = tables.ranking_metric(report).key, tables.models_in_order(report)[:_MOST_MODELS]
    stated = (own.text for own in report.statements if own.code in _ON_MODELS)
    yield paragraph(*(text for text in stated if text not in report.decision))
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
        point = finding.code.replace("-", " "), finding.text
        grouped.setdefault(_plot_of(report, finding), []).append(point)
    yield from (Pair([Points(points), plot]) for plot, points in grouped.items())
    yield forecasts.drift(report)
    if len(findings) > _MOST_FINDINGS:
        yield Note(f"These are the {_MOST_FINDINGS} most important of {len(findings):,}.")
    if not findings:
        few = " So few rows can reveal only gross faults." * (report.rows.scored < _FEW_ROWS)
        yield paragraph(
            f"Nothing stands out: no fault is both sure and large enough to matter.{few}"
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
            level, key = finding.numbers["level"], "+".join(finding.segment)
            if key == "prediction":
                return Plot("coverage_by_band", (level,))
            return Plot("segments", (key, f"coverage@{level:g}")) if key else Plot("coverage")
        case "drift":
            return Plot("drift", (model,))
        case "mix-shift":
            return Plot("over_time", ("mae",))
        case "capped-actuals":
            return Plot("predicted_against_actual", (model,))
        case "zero-run":
            return Plot("series", (model,), report.setup.time)
        case "constant-predictions" | "copied-actuals" | "wrong-scale":
            return Plot("predicted_against_actual", (model,))
        case "outliers":
            return Plot("outliers", (model,))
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
