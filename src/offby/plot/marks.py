"""Points with interval bars, one colour to a model: what the plots of estimates are made of."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from offby import wording
from offby.array_types import Floats
from offby.plot import style
from offby.plot.view import View, mark_off_scale
from offby.results import Estimate, Setup

BELOW_ZERO = "Below zero over-predicts."  # the note for any plot of a bias
_MOST_MARKERS = 16  # along a line. With more points, a band replaces their bars
_MARKERS_WHEN_DENSE = 8
_ROW_ROOM = 0.7  # the share of a dot plot's row that its marks spread over


@dataclass(frozen=True)
class Mark:
    """One model's estimate, with its interval, at one place in a plot."""

    model: str
    position: float  # along the other axis: a prediction, a time, or a row of a dot plot
    value: float | None
    low: float | None = None
    high: float | None = None

    @classmethod
    def of(cls, model: str, position: float, estimate: Estimate) -> "Mark":
        """The mark that shows an estimate's value and interval."""
        return cls(model, position, estimate.value, estimate.low, estimate.high)


def offset_in_row(model: str, models: Sequence[str]) -> float:
    """How far a model's mark lies from the middle of its row, so that no two models' overlap."""
    return _ROW_ROOM / len(models) * (models.index(model) - (len(models) - 1) / 2)


def dot_plot(
    ax: Axes, setup: Setup, marks: list[Mark], labels: list[str], holding: tuple[float, ...] = (0,)
) -> int:
    """Draw marks on labelled rows, with their values along x, and count those off the scale."""
    label_rows(ax, labels)
    return draw(ax, setup, marks, values_on_y=False, holding=holding)


def label_rows(ax: Axes, labels: list[str]) -> None:
    """Turn the y axis into one labelled row for each label, from the top, with a line at x = 0."""
    ax.axvline(0, color=style.INK, linewidth=0.8)
    ax.set_yticks(range(len(labels)), labels)
    ax.set_ylim(len(labels) - 0.4, -0.6)
    ax.grid(visible=False, axis="y")
    ax.tick_params(axis="y", length=0)


def dot_plot_height(labels: list[str], marks_per_label: int = 1) -> float:
    """The inches that keep the labels and the marks of a dot plot apart."""
    label_lines = max(label.count("\n") for label in labels) + 1
    row_height = max(0.1 + 0.16 * label_lines, 0.06 + 0.1 * marks_per_label)
    return 1.9 + len(labels) * row_height  # the rest is for the title, the axis and the notes


def draw(
    ax: Axes,
    setup: Setup,
    marks: list[Mark],
    *,
    values_on_y: bool = True,
    holding: tuple[float, ...] = (0,),
    may_clip: bool = True,
) -> int:
    """Draw each model's marks, fit the axis of their values, and count those off the scale.

    With `values_on_y`, a line joins a model's marks. The axis always shows `holding` and, unless it
    `may_clip`, every value.
    """
    # None becomes NaN, which Matplotlib leaves undrawn.
    figures = np.array([(m.position, m.value, m.low, m.high) for m in marks], dtype=np.float64)
    view = _value_view(figures[:, 1], figures[:, 2:], holding, may_clip)
    set_limits = ax.set_ylim if values_on_y else ax.set_xlim
    set_limits(view.limits)
    off_scale = 0
    for model in dict.fromkeys(mark.model for mark in marks):
        is_of_model = [mark.model == model for mark in marks]
        off_scale += _draw_model(ax, setup, model, figures[is_of_model], view, values_on_y)
    return off_scale


def _value_view(
    values: Floats, intervals: Floats, holding: tuple[float, ...], may_clip: bool
) -> View:
    """The view for some estimates, each with a line of `intervals` that holds its two ends.

    Only a value that is both far and unsure is off the scale. Intervals widen the view only so far.
    """
    is_defined = ~np.isnan(values)
    must_show = is_defined
    if may_clip:
        widths = intervals[:, 1] - intervals[:, 0]
        must_show = is_defined & (widths < np.abs(values))
    view = View.of(values[is_defined], holding=(*holding, *values[must_show]))
    ends = intervals[~view.outside(values)].ravel()
    return View.of(ends[~np.isnan(ends)], holding=view.limits)


def _draw_model(
    ax: Axes, setup: Setup, model: str, figures: Floats, view: View, values_on_y: bool
) -> int:
    """Draw one model's marks, and count those off the scale.

    `figures` has a line for each mark: its position, its value, and the ends of its interval.
    """
    positions, values, lows, highs = figures.T
    colour = style.colour(setup, model)
    is_dense = values_on_y and len(positions) > _MOST_MARKERS
    if not is_dense:
        draw_bars = ax.vlines if values_on_y else ax.hlines
        draw_bars(positions, lows, highs, color=colour, linewidth=1.6, alpha=0.75)
    elif not np.isnan(lows).all():
        ax.fill_between(positions, lows, highs, color=colour, alpha=0.13, linewidth=0)
    x, y = (positions, values) if values_on_y else (values, positions)
    ax.plot(
        x,
        y,
        color=colour,
        marker=style.marker(setup, model),
        markersize=5,
        markevery=len(positions) // _MARKERS_WHEN_DENSE if is_dense else None,
        linestyle="-" if values_on_y else "",
        linewidth=1.4 if is_dense else 1,
    )
    x_view, y_view = (None, view) if values_on_y else (view, None)
    return mark_off_scale(ax, x, y, x_view=x_view, y_view=y_view, colour=colour)


def model_legend(ax: Axes, setup: Setup, marks: list[Mark]) -> None:
    """Add a legend of the models that have marks, unless the result has only one model."""

    def symbol_of(model: str) -> Line2D:
        colour, marker = style.colour(setup, model), style.marker(setup, model)
        return Line2D([], [], color=colour, marker=marker, markersize=5)

    if len(setup.models) > 1:
        models = dict.fromkeys(mark.model for mark in marks)
        style.add_legend(ax, {model: symbol_of(model) for model in models})


def confidence_note(setup: Setup, marks: list[Mark]) -> str:
    """The note that gives the confidence level of the bars, or "" where no mark has one."""
    if all(mark.low is None for mark in marks):
        return ""
    return f"With {wording.percent(setup.confidence or 0)} intervals."
