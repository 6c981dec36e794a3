"""The report as one HTML page that needs no script and no network, and its notebook form."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from offby import wording
from offby.render import documents, prose, tables
from offby.render.blocks import Table
from offby.results import Finding, Gate, Report

if TYPE_CHECKING:
    from offby.render.pictures import Picture, Subject

_FEW_ROWS = 100  # few enough to draw one by one, even in no special order
_VISIBLE_BARS = 0.015
# Bounds on what grows with the data, which keep the page small.
_MOST_SEGMENTS = 30
_MOST_SEGMENT_COLUMNS_PLOTTED = 2
_MOST_CLOUDS_IN_FINDINGS = 3
_MOST_MODELS_ACROSS = 5
_MOST_MODELS_WITH_ROWS = 3


@dataclass(frozen=True)
class _Illustrated:
    findings: list[Finding]
    picture: "Picture | None"


def compact(report: Report) -> str:
    segments = [_segments(report, column) for column in report.setup.by]
    context = _shared(report) | {"findings": documents.brief_findings(report), "segments": segments}
    return _environment().get_template("compact.html").render(context)


def gate_page(gate: Gate) -> str:
    context = {"verdict": prose.verdict(gate), "facts": prose.facts(gate)}
    template = _environment().get_template("check.html")
    return template.render(context, gate=gate, headline=tables.headline(gate))


def page(report: Report) -> str:
    from offby import plot  # Matplotlib is slow to import, and the compact form needs none
    from offby.render.pictures import Subject, picture, tiles

    setup, best, ranking = report.setup, report.best, report.ranking
    grouped = _grouped(report)
    overview = [Subject(plot.predicted_against_actual, (best,)), Subject(plot.error_distribution)]
    if report.profiles[best].bands:
        overview += [Subject(plot.bands, (key,)) for key in ("mae", "mbe")]
    if setup.time:
        overview += [Subject(plot.series, (best,)), Subject(plot.error_against_predicted, (best,))]
    overview = [subject for subject in overview if report.sample or not subject.needs_rows]
    ordered = setup.time is not None or report.rows.scored <= _FEW_ROWS
    # Where the values span far more than the errors, the bars would hide behind their dots.
    spread = np.ptp(report.sample.actual) if report.sample else np.inf
    ordered &= bool(report.profiles[best].mae > _VISIBLE_BARS * spread)
    segments = []
    for index, column in enumerate(setup.by):
        keys = dict.fromkeys(
            [setup.metrics[0].key, *(m.key for m in setup.metrics if m.key == "mbe")]
        )
        plotted = keys if index < _MOST_SEGMENT_COLUMNS_PLOTTED else ()
        pictures = [picture(report, Subject(plot.segments, (column, key))) for key in plotted]
        segments.append((*_segments(report, column), pictures))
    compared = [c for c in report.comparisons if ranking and c.metric == ranking.metric]
    others = [c for c in report.comparisons if c not in compared]
    drawable = any(comparison.difference is not None for comparison in compared)
    with_rows = [m for m in tables.models_in_order(report) if report.profiles[m].worst_rows]
    context = _shared(report) | {
        "key_figures": _key_figures(report),
        "differences": picture(report, Subject(plot.differences, (compared[0].metric,)))
        if drawable
        else None,
        "other_comparisons": others and tables.comparisons(setup, others),
        "groups": [
            _Illustrated(found, picture(report, subject) if subject else None)
            for subject, found in grouped.items()
        ],
        "overview": [picture(report, subject) for subject in overview if subject not in grouped],
        "wide_bars": ordered and tiles(report, stacked=False),
        "tall_bars": ordered and tiles(report, stacked=True),
        "segments": segments,
        "worst": {m: tables.worst_rows(report, m) for m in with_rows[:_MOST_MODELS_WITH_ROWS]},
        "without": list(_narrowed(table, 1)) if (table := tables.without_outliers(report)) else [],
        "method": prose.method(report),
    }
    return _environment().get_template("page.html").render(context)


def _shared(report: Report) -> dict[str, Any]:
    setup, ranking = report.setup, report.ranking
    compared = [c for c in report.comparisons if ranking and c.metric == ranking.metric]
    return {
        "report": report,
        "columns_used": prose.columns_used(setup),
        "rows_used": prose.rows_used(setup, report.rows),
        "headline": list(_narrowed(tables.headline(report), 1)),
        "comparisons": compared and tables.comparisons(setup, compared),
        "notes": documents.notes(report),
    }


def _segments(report: Report, column: str) -> tuple[str, list[Table]]:
    title, table = tables.segments(report, column, _MOST_SEGMENTS)
    return title, list(_narrowed(table, 2))


def _grouped(report: Report) -> "dict[Subject | None, list[Finding]]":
    """Findings under the plot that shows them, in order of importance."""
    from offby.render.pictures import subject_of

    grouped: dict[Subject | None, list[Finding]] = {}
    for finding in report.findings:
        subject = subject_of(report, finding)
        clouds = sum(known.is_cloud for known in grouped if known)
        fits = subject in grouped or not subject.is_cloud or clouds < _MOST_CLOUDS_IN_FINDINGS
        fits &= bool(report.sample) or not subject.needs_rows
        grouped.setdefault(subject if fits else None, []).append(finding)
    return grouped


def _key_figures(report: Report) -> list[tuple[str, str, str]]:
    profile, unit = report.profiles[report.best], report.setup.unit
    return [
        ("Average miss", wording.rough(profile.mae, unit), "MAE"),
        ("Typical miss", wording.rough(profile.medae, unit), "half are closer"),
        ("Nine in ten within", wording.rough(profile.nine_in_ten, unit), "90th percentile"),
        ("Bias", wording.rough(profile.bias.value or 0, unit), tables.lean(profile.bias)),
    ]


def _narrowed(table: Table, fixed: int) -> Iterator[Table]:
    """Several tables that fit a printed page, each repeating the first `fixed` columns."""
    width = len(table.header) - fixed
    pieces = -(-width // _MOST_MODELS_ACROSS)
    step = -(-width // pieces)
    for start in range(fixed, fixed + width, step):
        rows = tuple((*row[:fixed], *row[start : start + step]) for row in table.rows)
        yield Table((*table.header[:fixed], *table.header[start : start + step]), rows, table.wordy)


def _as_text(value: Any) -> Any:
    return (
        wording.visible(value)
        if isinstance(value, str) and not isinstance(value, Markup)
        else value
    )


def _breakable(name: str) -> Markup:
    """Let long_snake_case_names wrap at their underscores."""
    pieces = wording.visible(name).split("_")
    return Markup("_<wbr>").join(pieces)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("offby.render"),
        autoescape=True,
        finalize=_as_text,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["breakable"] = _breakable
    return environment
