"""Prediction ranges: how often they hold, where they fail, and how they look."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from offby import wording
from offby.errors import OffbyError
from offby.plot import marks, style
from offby.plot.marks import Mark
from offby.plot.view import View, beyond_note, in_order, mark_beyond, positions
from offby.results import Report

_FAN_LEVELS = (0.95, 0.8, 0.5)
_MOST_IN_A_FAN = 400
_MISS = "#b3261e"


def coverage(result: Report, *, ax: Axes | None = None) -> Axes:
    """Observed against stated coverage. Honest ranges lie on the diagonal."""
    setup, models = result.setup, _with_ranges(result)
    found = [(m, r.level, r.coverage) for m in models for r in result.profile(m).ranges if r.level]
    if not found:
        raise OffbyError("The ranges state no level. Evaluate with level=0.9, or whichever it is.")
    ends = min(level for _, level, _ in found) - 0.05, 1.0
    points = [Mark(model, level, e.value, e.low, e.high) for model, level, e in found]
    ax = style.new_axes(ax)
    marks.draw(ax, setup, points, holding=ends, clipped=False)
    ax.plot(ends, ends, color=style.INK, linewidth=0.8)
    style.share_axis(ax.xaxis, "Stated coverage")
    style.share_axis(ax.yaxis, "Observed coverage")
    style.titled(
        ax, "Do the ranges hold?", "Below the line is too narrow.", marks.level_note(setup, points)
    )
    marks.model_legend(ax, setup, points)
    return ax


def coverage_by_band(result: Report, level: float | None = None, *, ax: Axes | None = None) -> Axes:
    """The coverage of one range, by default that nearest to 90%, in bands of the prediction."""
    marks.require_points(result)
    setup, models = result.setup, _with_ranges(result)
    level = _nearest(result, models[0], 0.9) if level is None else level
    points = [
        Mark(model, band.mean_prediction, e.value, e.low, e.high)
        for model in models
        for own in result.profile(model).ranges
        if own.level == level
        for band, e in zip(result.profile(model).bands, own.bands, strict=False)
    ]
    if not points:
        raise OffbyError(f"The result has no {wording.range_name(level).lower()} in bands to plot.")
    ax = style.new_axes(ax)
    marks.draw(ax, setup, points, holding=(level or 1, 1), clipped=False)
    if level:
        ax.axhline(level, color=style.INK, linewidth=0.8)
    style.amount_axis(ax.xaxis, "Mean prediction in the band", setup.unit)
    style.share_axis(ax.yaxis, "Observed coverage")
    note = "Below the line is too narrow." if level else ""
    title = f"{wording.range_name(level)} by size of prediction"
    style.titled(ax, title, note, marks.level_note(setup, points))
    marks.model_legend(ax, setup, points)
    return ax


def fan(result: Report, model: str | None = None, *, ax: Axes | None = None) -> Axes:
    """One model's ranges, with the actual values that miss the widest one marked.

    It runs along the latest stretch of one series or, without a time, along the prediction.
    Without either, the rows are in the order of their lower ends.
    """
    setup, sample = result.setup, result.plotted.stretch or result.plotted
    model = _with_ranges(result)[0] if model is None else setup.model(model)
    if not (ranges := sample.ranges.get(model)):
        raise OffbyError(f"{model!r} has no ranges to plot.")
    levels = dict.fromkeys(_nearest(result, model, own) for own in _FAN_LEVELS)
    ax, colour, timed = style.new_axes(ax), style.colour(setup, model), setup.time in sample.columns
    predicted, widest = sample.predicted.get(model), ranges[next(iter(levels))]
    if timed:
        along, x_label = sample.columns[setup.time or ""], style.label(setup.time or "")
    elif predicted is not None:
        along, x_label = predicted, style.with_unit("Predicted", setup.unit)
    else:
        along, x_label = widest[0].argsort().argsort() + 1, "Rows, in order of the lower end"
    x, across = positions(ax, along)
    whole = sample is result.plotted.stretch
    rows = in_order(x, sample.actual, whole)
    once = "Each time shows one of its forecasts." * (len(rows) < len(x))
    spread = np.linspace(0, len(rows) - 1, min(len(rows), _MOST_IN_A_FAN)).round().astype(int)
    rows = rows[-_MOST_IN_A_FAN:] if whole else rows[spread]
    x, actual = x[rows], sample.actual[rows]
    low, high = (end[rows] for end in widest)
    missed = (actual < low) | (actual > high)
    spans = (View.of(end).limits for end in (low, high) if np.isfinite(end).any())
    view = View.of(actual, holding=tuple(limit for span in spans for limit in span))
    is_open = np.isinf(low).any() or np.isinf(high).any()
    # An area would invent the rows between samples, or join different series.
    joined = whole and 1 < len(np.unique(x)) == len(x)
    keys: dict[str, Any] = {}
    for index, level in enumerate(levels):
        low, high = (
            np.nan_to_num(end[rows], neginf=view.low, posinf=view.high) for end in ranges[level]
        )
        if joined:
            ax.fill_between(x, low, high, color=colour, alpha=0.2, linewidth=0)
        else:
            ax.vlines(x, low, high, color=colour, alpha=0.2, linewidth=2, rasterized=len(x) > 60)
        keys[wording.range_name(level)] = Patch(color=colour, alpha=0.2 + 0.16 * index, linewidth=0)
    if predicted is not None:
        line = "-" if joined or not timed else "_"
        ax.plot(x, predicted[rows], line, color=colour, linewidth=1.2)
    dots: dict[str, Any] = {"linestyle": "", "rasterized": len(x) > 200}
    ax.plot(x[~missed], actual[~missed], marker="o", color=style.INK, markersize=2.2, **dots)
    ax.plot(x[missed], actual[missed], marker="x", color=_MISS, markersize=5, **dots)
    ax.set_ylim(view.limits)
    beyond = mark_beyond(ax, x, actual, across, view, style.INK)
    ax.set_xlabel(x_label)
    style.amount_axis(ax.yaxis, setup.actual, setup.unit)
    whose = f"{style.label(model, 16)}: ranges" if len(setup.models) > 1 else "Ranges"
    style.titled(
        ax,
        whose + (f" for {style.label(sample.series, 14)}" if sample.series else ""),
        "This series holds the most error." if sample.series and predicted is not None else "",
        once,
        f"Dots are actual values; {missed.sum():,} of these {len(x):,} miss.",
        "Infinite ends run to the edge." if is_open else "",
        beyond_note(beyond),
    )
    style.legend(ax, keys | {"miss": Line2D([], [], color=_MISS, marker="x", linestyle="")})
    return ax


def _nearest(result: Report, model: str, level: float) -> float | None:
    levels = (own.level for own in result.profile(model).ranges)
    return min(levels, key=lambda own: abs((own or 0) - level))


def _with_ranges(result: Report) -> list[str]:
    ranked = marks.leading(result, len(result.setup.models))
    if models := [model for model in ranked if result.profile(model).ranges]:
        return models[:4]
    raise OffbyError("No model has ranges. Give it quantile columns, such as p10 and p90.")
