"""The fan chart: one model's prediction ranges row by row, with the actual values over them."""

from typing import NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from offby import wording
from offby.array_types import Floats, Indices, Mask, Numbers
from offby.errors import OffbyError
from offby.plot import style
from offby.plot.models import models_with_ranges
from offby.plot.ranges import nearest_level
from offby.plot.rows import FEW_DOTS, evenly_spread, rows_along
from offby.plot.view import View, mark_off_scale, off_scale_note, place_on_x_axis
from offby.results import Report, Sample, Setup

_LEVELS = (0.95, 0.8, 0.5)  # the ranges nearest to these are drawn, the widest first
_MOST_ROWS = 400
_MOST_VECTOR_BARS = 60  # more are drawn as a bitmap, which keeps a page small
_MISS_COLOUR = "#b3261e"


class _RangeEnds(NamedTuple):
    """The ends of one range in each row that is drawn. They may be infinite."""

    low: Floats
    high: Floats


def fan(result: Report, model: str | None = None, *, ax: Axes | None = None) -> Axes:
    """One model's ranges, with the actual values that miss the widest one marked.

    It runs along the latest stretch of one series or, without a time, along the prediction.
    Without either, the rows are in the order of their lower ends.
    """
    setup = result.setup
    model = models_with_ranges(result)[0] if model is None else setup.model(model)
    result = result.on_rows_of(model)
    sample = result.plotted.stretch or result.plotted
    if not (sampled_ranges := sample.ranges.get(model)):
        raise OffbyError(f"{model!r} has no ranges to plot.")
    levels = [nearest_level(result.profile(model), wanted) for wanted in _LEVELS]
    ax = style.styled_axes(ax)

    is_one_series = sample is result.plotted.stretch
    x_label, along = _values_along(setup, sample, model, widest_level=levels[0])
    every_x, x_view = place_on_x_axis(ax, along)
    ordered_rows = rows_along(every_x, sample.actual, is_one_series)
    rows = _thinned(ordered_rows, is_one_series)
    x, actual = every_x[rows], sample.actual[rows]
    ranges = {level: _RangeEnds(*(end[rows] for end in sampled_ranges[level])) for level in levels}
    widest = ranges[levels[0]]
    is_missed = (actual < widest.low) | (actual > widest.high)
    y_view = _value_view(actual, widest)

    colour, predicted = style.colour(setup, model), sample.predicted.get(model)
    # An area would invent the rows between samples, or join different series.
    may_join = is_one_series and 1 < len(np.unique(x)) == len(x)
    symbols = _draw_ranges(ax, x, ranges, y_view=y_view, colour=colour, may_join=may_join)
    if predicted is not None:
        is_along_time = setup.time in sample.columns
        line_or_dashes = "-" if may_join or not is_along_time else "_"
        ax.plot(x, predicted[rows], line_or_dashes, color=colour, linewidth=1.2)
    _draw_actual_values(ax, x, actual, is_missed)
    ax.set_ylim(y_view.limits)
    off_scale = mark_off_scale(ax, x, actual, x_view=x_view, y_view=y_view, colour=style.INK)

    ax.set_xlabel(x_label)
    style.amount_axis(ax.yaxis, setup.actual, setup.unit)
    has_infinite_ends = np.isinf(widest.low).any() or np.isinf(widest.high).any()
    style.add_title(
        ax,
        _title(setup, model, sample.series),
        "This series holds the most error." if sample.series and predicted is not None else "",
        "Each time shows one of its forecasts." if len(ordered_rows) < len(every_x) else "",
        f"Dots are actual values; {is_missed.sum():,} of these {len(x):,} miss.",
        "Infinite ends run to the edge." if has_infinite_ends else "",
        off_scale_note(off_scale),
    )
    symbols["miss"] = Line2D([], [], color=_MISS_COLOUR, marker="x", linestyle="")
    style.add_legend(ax, symbols)
    return ax


def _values_along(
    setup: Setup, sample: Sample, model: str, widest_level: float | None
) -> tuple[str, Numbers]:
    """The x axis's label and each row's value: its time, its prediction, or its lower end's rank.

    It is the first of those that the sample has.
    """
    if setup.time is not None and setup.time in sample.columns:
        return style.label(setup.time), sample.columns[setup.time]
    if model in sample.predicted:
        return style.with_unit("Predicted", setup.unit), sample.predicted[model]
    lower_ends, _ = sample.ranges[model][widest_level]
    return "Rows, in order of the lower end", lower_ends.argsort().argsort() + 1


def _thinned(ordered_rows: Indices, is_one_series: bool) -> Indices:
    """Few enough rows to tell apart: the latest of one series, or else an even spread."""
    if is_one_series:
        return ordered_rows[-_MOST_ROWS:]
    return ordered_rows[evenly_spread(len(ordered_rows), min(len(ordered_rows), _MOST_ROWS))]


def _value_view(actual: Floats, widest: _RangeEnds) -> View:
    """The view that holds the actual values and the finite ends of the widest range."""
    limits: list[float] = []
    for ends in widest:
        if np.isfinite(ends).any():
            limits += View.of(ends).limits
    return View.of(actual, holding=tuple(limits))


def _draw_ranges(
    ax: Axes,
    x: Floats,
    ranges: dict[float | None, _RangeEnds],
    *,
    y_view: View,
    colour: str,
    may_join: bool,
) -> dict[str, Artist]:
    """Draw each level's range as an area, or as a bar for each row, and give the legend's symbols.

    The ranges are translucent and lie on one another, so each symbol is darker than the last.
    """
    symbols: dict[str, Artist] = {}
    for layer, (level, ends) in enumerate(ranges.items()):
        low = np.nan_to_num(ends.low, neginf=y_view.low, posinf=y_view.high)
        high = np.nan_to_num(ends.high, neginf=y_view.low, posinf=y_view.high)
        if may_join:
            ax.fill_between(x, low, high, color=colour, alpha=0.2, linewidth=0)
        else:
            are_many = len(x) > _MOST_VECTOR_BARS
            ax.vlines(x, low, high, color=colour, alpha=0.2, linewidth=2, rasterized=are_many)
        opacity = 0.2 + 0.16 * layer
        symbols[wording.range_name(level)] = Patch(color=colour, alpha=opacity, linewidth=0)
    return symbols


def _draw_actual_values(ax: Axes, x: Floats, actual: Floats, is_missed: Mask) -> None:
    """Draw a dot for each actual value that the widest range holds, and a cross for each miss."""

    def draw(rows: Mask, marker: str, colour: str, size: float) -> None:
        """Draw some of the rows with one marker."""
        ax.plot(
            x[rows],
            actual[rows],
            marker=marker,
            color=colour,
            markersize=size,
            linestyle="",
            rasterized=len(x) > FEW_DOTS,
        )

    draw(~is_missed, "o", style.INK, size=2.2)
    draw(is_missed, "x", _MISS_COLOUR, size=5)


def _title(setup: Setup, model: str, series: str | None) -> str:
    """The chart's title, which names the model among several, and the series if it shows one."""
    title = f"{style.label(model, 16)}: ranges" if len(setup.models) > 1 else "Ranges"
    return f"{title} for {style.label(series, 14)}" if series else title
