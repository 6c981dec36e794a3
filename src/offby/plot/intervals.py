"""Estimates with their intervals: by band, by segment and between models."""

from typing import Literal

import numpy as np
from matplotlib.axes import Axes

from offby import wording
from offby.errors import OffbyError, unknown_name
from offby.plot import marks, style
from offby.plot.marks import Mark
from offby.plot.view import beyond_note
from offby.results import Band, Estimate, Report, Scores, SegmentComparison

_MOST_SEGMENTS, _MOST_DIFFERENCES, _MOST_MODELS = 15, 20, 10
BELOW_ZERO = "Below zero over-predicts."


def bands(result: Report, metric: Literal["mae", "mbe"] = "mae", *, ax: Axes | None = None) -> Axes:
    """Each model's MAE, or its bias, in up to five bands of its predictions."""
    if metric not in ("mae", "mbe"):
        raise unknown_name("band metric", metric, ["mae", "mbe"])
    setup, models, points = result.setup, marks.leading(result, _MOST_MODELS), []
    for model, band in _bands(result, models):
        found = band.mae if metric == "mae" else band.bias
        points.append(Mark(model, band.mean_prediction, found.value, found.low, found.high))
    ax = style.new_axes(ax)
    beyond = marks.draw(ax, setup, points)
    ax.axhline(0, color=style.INK, linewidth=0.8)
    style.amount_axis(ax.xaxis, "Mean prediction in the band", setup.unit)
    style.amount_axis(ax.yaxis, "MAE" if metric == "mae" else "Bias", setup.unit)
    style.titled(
        ax,
        f"{'Error' if metric == 'mae' else 'Bias'} by size of prediction",
        BELOW_ZERO * (metric == "mbe"),
        marks.models_note(setup, models),
        marks.level_note(setup, points),
        beyond_note(beyond),
    )
    marks.model_legend(ax, setup, points)
    return ax


def reliability(result: Report, *, ax: Axes | None = None) -> Axes:
    """The mean actual value against the mean prediction, by band. A sound model is on the line."""
    setup, models, points = result.setup, marks.leading(result), []
    for model, band in _bands(result, models):
        at, errors = band.mean_prediction, (band.bias.value, band.bias.low, band.bias.high)
        points.append(Mark(model, at, *(None if e is None else at + e for e in errors)))
    ax, ends = style.new_axes(ax), (min(p.at for p in points), max(p.at for p in points))
    marks.draw(ax, setup, points, holding=ends, clipped=False)
    ax.axline((ends[0], ends[0]), slope=1, color=style.INK, linewidth=0.8)
    style.amount_axis(ax.xaxis, "Mean prediction in the band", setup.unit)
    style.amount_axis(ax.yaxis, "Mean actual value", setup.unit)
    notes = "Below the line over-predicts.", marks.models_note(setup, models)
    style.titled(ax, "Right on average?", *notes, marks.level_note(setup, points))
    marks.model_legend(ax, setup, points)
    return ax


def segments(
    result: Report, by: str | None = None, metric: str | None = None, *, ax: Axes | None = None
) -> Axes:
    """A reported metric ("mbe" for bias) over a `by` key. Each defaults to the first."""
    setup, info, models = result.setup, result.setup.metric(metric), marks.leading(result)
    scores = _of_key(result.estimates.tables[1:], by, "Evaluate with by='column' first")
    cut = len(scores.n) > _MOST_SEGMENTS
    shown = result.worst_segments(scores.key, info.key, _MOST_SEGMENTS) if cut else None
    places, points = shown or range(len(scores.n)), []
    labels = style.labels(", ".join(scores.segment(at).values()) for at in places)
    for row, at in enumerate(places):
        for e in (scores.cell(Estimate, at, model, info.key) for model in models):
            points.append(
                Mark(e.model, row + marks.offset(e.model, models), e.value, e.low, e.high)
            )
    ax = style.new_axes(ax, marks.height(labels, len(models)))
    beyond = marks.dot_plot(ax, setup, points, labels)
    style.metric_axis(ax.xaxis, info, setup.unit)
    lean = wording.ARTEFACT if setup.actual in scores.labels else BELOW_ZERO
    style.titled(
        ax,
        f"{style.label(info.label, 14)} by {style.label(scores.key, 18)}",
        f"The worst {_MOST_SEGMENTS} of {len(scores.n):,}." * cut,
        marks.models_note(setup, models),
        lean * (info.key in wording.BIASES),
        marks.level_note(setup, points),
        beyond_note(beyond),
    )
    marks.model_legend(ax, setup, points)
    return ax


def found_segments(
    result: Report,
    code: Literal["weak-segment", "segment-bias"] = "weak-segment",
    *,
    ax: Axes | None = None,
) -> Axes:
    """The segments that findings name, those from `explore` included."""
    setup, weak = result.setup, code == "weak-segment"
    names = ("mae", "low", "high", "expected_mae") if weak else ("bias", "low", "high")
    findings = [
        f
        for f in result.findings
        if f.code == code and f.segment and f.model
        if all(isinstance(f.numbers.get(name, ""), float | int | None) for name in names)
    ][:_MOST_SEGMENTS]
    if not findings:
        raise OffbyError(f"The result has no {code!r} finding to plot.")
    points = [
        Mark(f.model or "", row, *(f.numbers[name] for name in names[:3]))
        for row, f in enumerate(findings)
    ]
    labels = [_two_lines(finding.segment) for finding in findings]
    ax = style.new_axes(ax, marks.height(labels))
    beyond = marks.dot_plot(ax, setup, points, labels)
    if weak:
        expected = [finding.numbers["expected_mae"] for finding in findings]
        ax.plot(
            expected, range(len(findings)), "|", color=style.INK, markersize=12, markeredgewidth=1.5
        )
    style.amount_axis(ax.xaxis, "MAE" if weak else "Bias", setup.unit)
    note = "A tick marks the usual MAE at such predictions." if weak else BELOW_ZERO
    title = "Weak segments" if weak else "Biased segments"
    style.titled(ax, title, note, marks.level_note(setup, points), beyond_note(beyond))
    marks.model_legend(ax, setup, points)
    return ax


def differences(result: Report, metric: str | None = None, *, ax: Axes | None = None) -> Axes:
    """Each model's paired difference from the baseline or the leader, and any margin."""
    setup, info = result.setup, result.setup.metric(metric)
    chosen = [c for c in result.comparisons if c.metric == info.key and c.difference is not None]
    if not chosen:
        raise OffbyError(f"The result compares no models on {info.key}. Evaluate two or more.")
    chosen.sort(key=lambda c: (c.difference or 0) * (-1 if info.better == "higher" else 1))
    cut = f"The best {_MOST_DIFFERENCES} of {len(chosen)}." * (len(chosen) > _MOST_DIFFERENCES)
    chosen, margin = chosen[:_MOST_DIFFERENCES], chosen[0].margin or 0
    points = [Mark(c.model, row, c.difference, c.low, c.high) for row, c in enumerate(chosen)]
    names = style.labels(c.model for c in chosen)
    labels = [f"{name}\n{c.verdict}" for name, c in zip(names, chosen, strict=True)]
    labels = names if result.has_values_alone else labels
    shading = f"Shading is the {wording.percent(setup.margin or 0)} margin." if margin else ""
    title = f"Against {style.label(chosen[0].baseline)}"
    ax = _differences(result, info.key, points, labels, ax, (-margin, margin), title, cut, shading)
    if margin:
        ax.axvspan(-margin, margin, color=style.GREY, alpha=0.15, linewidth=0)
    return ax


def segment_differences(result: Report, by: str | None = None, *, ax: Axes | None = None) -> Axes:
    """The paired differences in each segment of a key: all, or those that changed for the worst."""
    tables = result.segment_comparisons.tables
    way_out = "Evaluate two models with by='column' and a confidence first"
    scores = _of_key(tables, by, way_out)
    info = result.setup.metric(scores.metrics[0])
    models = [m for m in marks.leading(result, len(result.setup.models)) if m in scores.models][:4]
    shown, cut = list(range(len(scores.n))), len(scores.n) > _MOST_SEGMENTS
    if cut:
        loss = scores.column("difference", models[0], info.key)
        sure = scores.any_worse()
        order = np.lexsort((loss if info.better == "higher" else -loss, ~sure))
        shown = order[:_MOST_SEGMENTS].tolist()
    found = [
        (row, scores.cell(SegmentComparison, at, model, info.key))
        for row, at in enumerate(shown)
        for model in models
    ]
    points = [
        Mark(c.model, row + marks.offset(c.model, models), c.difference, c.low, c.high)
        for row, c in found
    ]
    in_view = (0, *(c.difference or 0 for _, c in found if c.verdict == "worse"))
    labels = style.labels(", ".join(scores.segment(at).values()) for at in shown)
    baseline = style.label(scores.figures["baseline"].flat[0], 12)
    title = f"Against {baseline}, by {style.label(scores.key, 14)}"
    note = f"The worst {_MOST_SEGMENTS} of {len(scores.n):,}." * cut
    ax = _differences(result, info.key, points, labels, ax, in_view, title, note)
    marks.model_legend(ax, result.setup, points)
    return ax


def _differences(
    result: Report,
    metric: str,
    points: list[Mark],
    labels: list[str],
    ax: Axes | None,
    holding: tuple[float, ...],
    title: str,
    *notes: str,
) -> Axes:
    setup, info = result.setup, result.setup.metric(metric)
    ax = style.new_axes(ax, marks.height(labels, len(points) // len(labels)))
    beyond = marks.dot_plot(ax, setup, points, labels, holding=holding)
    style.metric_axis(ax.xaxis, info, setup.unit, f"Difference in {wording.compared(info)}")
    better = f"{'Right' if info.better == 'higher' else 'Left'} of zero is better."
    style.titled(ax, title, better, marks.level_note(setup, points), *notes, beyond_note(beyond))
    return ax


def _bands(result: Report, models: list[str]) -> list[tuple[str, Band]]:
    marks.require_points(result)
    if found := [(model, band) for model in models for band in result.profile(model).bands]:
        return found
    raise OffbyError(f"{result.rows.scored} rows are too few to band. Use error_against_predicted.")


def _of_key(tables: tuple[Scores, ...], key: str | None, way_out: str) -> Scores:
    if not tables:
        raise OffbyError(f"The result has no segments to plot. {way_out}.")
    if (found := next((t for t in tables if key in (None, t.key)), None)) is None:
        raise unknown_name("by column", key, (table.key for table in tables))
    return found


def _two_lines(segment: dict[str, str]) -> str:
    return "\n".join(f"{style.label(c, 14)}: {style.label(v, 14)}" for c, v in segment.items())
