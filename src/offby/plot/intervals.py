"""Estimates with their intervals: by band, by segment and between models."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from offby import wording
from offby.errors import OffbyError, unknown_name
from offby.plot import style
from offby.plot.view import View, beyond_note, mark_beyond
from offby.results import Report, Setup

MOST_SEGMENTS = 15
_MOST_MODELS_PER_SEGMENT = 4


@dataclass(frozen=True)
class _Mark:
    model: str
    at: float  # along the other axis
    value: float | None
    low: float | None = None
    high: float | None = None


def bands(result: Report, metric: Literal["mae", "mbe"] = "mae", *, ax: Axes | None = None) -> Axes:
    """Every model's MAE, or its bias, in up to five bands of its predictions."""
    if metric not in ("mae", "mbe"):
        raise unknown_name("band metric", metric, ["mae", "mbe"])
    setup, marks = result.setup, []
    for model, profile in result.profiles.items():
        for band in profile.bands:
            found = band.mae if metric == "mae" else band.bias
            marks.append(_Mark(model, band.mean_prediction, found.value, found.low, found.high))
    if not marks:
        raise OffbyError(
            f"{result.rows.scored} rows are too few to band. Use error_against_predicted."
        )
    ax = style.new_axes(ax)
    beyond = _draw(ax, setup, marks, upright=True)
    ax.axhline(0, color=style.INK, linewidth=0.8)
    ax.set_xlabel(style.with_unit("Mean prediction in the band", setup.unit))
    ax.set_ylabel(style.with_unit("MAE" if metric == "mae" else "Bias", setup.unit))
    style.number_axis(ax.xaxis)
    style.number_axis(ax.yaxis)
    title = "Error" if metric == "mae" else "Bias"
    lean = "Below zero over-predicts." if metric == "mbe" else ""
    style.titled(ax, f"{title} by size of prediction", lean, _level(setup), beyond_note(beyond))
    _model_legend(ax, setup, setup.models)
    return ax


def segments(
    result: Report, by: str | None = None, metric: str | None = None, *, ax: Axes | None = None
) -> Axes:
    """A reported metric ("mbe" for bias) over a `by` column. Each defaults to the first."""
    setup, info = result.setup, result.setup.metric(metric)
    if not setup.by:
        raise OffbyError("The result has no segments. Evaluate with by='column' first.")
    by = setup.by[0] if by is None else by
    if by not in setup.by:
        raise unknown_name("by column", by, setup.by)
    models = (result.ranking.order if result.ranking else setup.models)[:_MOST_MODELS_PER_SEGMENT]
    found = [
        e
        for e in result.estimates
        if by in e.segment and e.metric == info.key and e.model in models
    ]
    labels = list(dict.fromkeys(estimate.segment[by] for estimate in found))
    cut = f"The worst {MOST_SEGMENTS} of {len(labels):,}." if len(labels) > MOST_SEGMENTS else ""
    labels = result.worst_segments(by, info.key)[:MOST_SEGMENTS] if cut else labels
    step = 0.7 / len(models)
    marks = [
        _Mark(
            e.model,
            labels.index(e.segment[by]) + step * (models.index(e.model) - (len(models) - 1) / 2),
            e.value,
            e.low,
            e.high,
        )
        for e in found
        if e.segment[by] in labels
    ]
    ax = style.new_axes(ax, _height(labels, len(models)))
    beyond = _dot_plot(ax, setup, marks, [style.label(label) for label in labels])
    style.metric_axis(ax.xaxis, info, setup.unit)
    style.titled(
        ax,
        f"{style.label(info.label, 14)} by {style.label(by, 18)}",
        cut,
        f"The best {len(models)} models." if len(models) < len(setup.models) else "",
        "Below zero over-predicts." if info.key == "mbe" else "",
        _level(setup),
        beyond_note(beyond),
    )
    _model_legend(ax, setup, models)
    return ax


def found_segments(
    result: Report,
    code: Literal["weak-segment", "segment-bias"] = "weak-segment",
    *,
    ax: Axes | None = None,
) -> Axes:
    """The segments that findings name, those from `explore` included."""
    setup = result.setup
    findings = [f for f in result.findings if f.code == code and f.segment][:MOST_SEGMENTS]
    if not findings:
        raise OffbyError(f"The result has no {code!r} finding to plot.")
    weak = code == "weak-segment"
    marks = [
        _Mark(
            f.model or "",
            row,
            f.numbers["mae" if weak else "bias"],
            f.numbers["low"],
            f.numbers["high"],
        )
        for row, f in enumerate(findings)
    ]
    labels = [
        "\n".join(f"{style.label(c, 14)}: {style.label(v, 14)}" for c, v in finding.segment.items())
        for finding in findings
    ]
    ax = style.new_axes(ax, _height(labels))
    beyond = _dot_plot(ax, setup, marks, labels)
    if weak:
        expected = [finding.numbers["expected_mae"] for finding in findings]
        ax.plot(
            expected, range(len(findings)), "|", color=style.INK, markersize=12, markeredgewidth=1.5
        )
    ax.set_xlabel(style.with_unit("MAE" if weak else "Bias", setup.unit))
    style.number_axis(ax.xaxis)
    note = (
        "A tick marks the usual MAE at such predictions." if weak else "Below zero over-predicts."
    )
    style.titled(
        ax, "Weak segments" if weak else "Biased segments", note, _level(setup), beyond_note(beyond)
    )
    _model_legend(ax, setup, list(dict.fromkeys(mark.model for mark in marks)))
    return ax


def differences(result: Report, metric: str | None = None, *, ax: Axes | None = None) -> Axes:
    """Each model's paired difference from the baseline or the leader, and any margin."""
    setup, info = result.setup, result.setup.metric(metric)
    chosen = [c for c in result.comparisons if c.metric == info.key and c.difference is not None]
    if not chosen:
        raise OffbyError(f"The result compares no models on {info.key}. Evaluate two or more.")
    chosen.sort(key=lambda comparison: comparison.difference or 0)
    baseline = chosen[0].baseline
    margin = chosen[0].margin or 0
    marks = [_Mark(c.model, row, c.difference, c.low, c.high) for row, c in enumerate(chosen)]
    labels = [f"{style.label(c.model)}\n{c.verdict}" for c in chosen]
    ax = style.new_axes(ax, _height(labels))
    beyond = _dot_plot(ax, setup, marks, labels, holding=(-margin, margin))
    if margin:
        ax.axvspan(-margin, margin, color=style.GREY, alpha=0.15, linewidth=0)
    measure = f"{info.label} size" if info.better == "zero" else info.label
    style.metric_axis(ax.xaxis, info, setup.unit, f"Difference in {measure}")
    style.titled(
        ax,
        f"Against {style.label(baseline)}",
        f"{'Right' if info.better == 'higher' else 'Left'} of zero is better.",
        _level(setup),
        f"Shading is the {wording.percent(setup.margin or 0)} margin." if margin else "",
        beyond_note(beyond),
    )
    return ax


def _dot_plot(
    ax: Axes, setup: Setup, marks: list[_Mark], labels: list[str], holding: tuple[float, ...] = (0,)
) -> int:
    ax.axvline(0, color=style.INK, linewidth=0.8)
    ax.set_yticks(range(len(labels)), labels)
    ax.set_ylim(len(labels) - 0.4, -0.6)
    ax.grid(visible=False, axis="y")
    ax.tick_params(axis="y", length=0)
    return _draw(ax, setup, marks, upright=False, holding=holding)


def _draw(
    ax: Axes, setup: Setup, marks: list[_Mark], upright: bool, holding: tuple[float, ...] = (0,)
) -> int:
    figures = np.array([(m.at, m.value, m.low, m.high) for m in marks], dtype=np.float64)
    # The values decide what is off the scale. Intervals may widen the view, but only so far.
    core = View.of(figures[:, 1][~np.isnan(figures[:, 1])], holding=holding)
    ends = figures[:, 2:][~core.outside(figures[:, 1])].ravel()
    view = View.of(ends[~np.isnan(ends)], holding=core.limits)
    (ax.set_ylim if upright else ax.set_xlim)(view.limits)
    beyond = 0
    for model in dict.fromkeys(mark.model for mark in marks):
        at, value, low, high = figures[[mark.model == model for mark in marks]].T
        colour = style.colour(setup, model)
        (ax.vlines if upright else ax.hlines)(
            at, low, high, color=colour, linewidth=1.6, alpha=0.75
        )
        x, y, views = (at, value, (None, view)) if upright else (value, at, (view, None))
        line = "-" if upright else ""
        ax.plot(
            x,
            y,
            color=colour,
            marker=style.marker(setup, model),
            markersize=5,
            linestyle=line,
            linewidth=1,
        )
        beyond += mark_beyond(ax, x, y, views[0], views[1], colour)
    return beyond


def _model_legend(ax: Axes, setup: Setup, models: Sequence[str]) -> None:
    if len(setup.models) > 1:
        style.legend(
            ax,
            {
                m: Line2D(
                    [],
                    [],
                    color=style.colour(setup, m),
                    marker=style.marker(setup, m),
                    markersize=5,
                )
                for m in models
            },
        )


def _level(setup: Setup) -> str:
    return f"Bars are {wording.percent(setup.confidence)} intervals."


def _height(labels: list[str], marks_per_label: int = 1) -> float:
    """Inches that keep the labels and the marks of a dot plot apart."""
    lines = max(label.count("\n") for label in labels) + 1
    return 1.9 + len(labels) * max(0.1 + 0.16 * lines, 0.06 + 0.1 * marks_per_label)
