"""Actual values and one model's predictions, row by row, along time or another column."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from offby import wording
from offby.array_types import Floats, Indices, Numbers
from offby.errors import OffbyError
from offby.plot import style
from offby.plot.models import named_or_best, require_points
from offby.plot.rows import FEW_DOTS, draw_dots, evenly_spread, rows_along, sample_note
from offby.plot.view import View, mark_off_scale, off_scale_note, place_on_x_axis
from offby.results import Report, Sample

_MOST_JOINED = 300  # points that read well with a line through them
_MOST_WITH_BARS = 60


class _PlacedRows(NamedTuple):
    """A sample's rows, placed along the x axis."""

    sample: Sample
    x: Floats  # of every row in the sample
    shown: Indices  # the rows to draw, from left to right


def series(
    result: Report, model: str | None = None, *, along: Any = None, ax: Axes | None = None
) -> Axes:
    """Actual values and one model's predictions along time, or else along row order.

    Of many series, it shows the one that holds the most error. `along` may name a number or date
    column that `by` or `explore` read, or give one value per input row; it then shows all series.
    """
    require_points(result)
    model = named_or_best(result, model)
    result = result.on_rows_of(model)
    ax = style.styled_axes(ax)
    sample = _sample_to_draw(result, along)
    rows = _place_rows(ax, result, sample, along)
    view = View.of(sample.actual, holding=View.of(sample.predicted[model]).limits)
    off_scale = _draw_trace(ax, result, model, rows, view)
    zeros_note = _ring_suspect_zeros(ax, result, model, rows)
    ax.set_ylabel(_value_axis_label(result))
    title = "Actual and predicted"
    if sample.series:
        title += f": {style.label(sample.series, 18)}"
    style.add_title(ax, title, zeros_note, _rows_note(result, rows), off_scale_note(off_scale))
    _add_trace_legend(ax, result, model)
    return ax


def tiles(
    result: Report, model: str | None = None, *, along: Any = None, ax: Sequence[Axes] | None = None
) -> list[Axes]:
    """`series` three times on shared axes, with error bars of ± MAE, ± RMSE and ± median error.

    `ax` takes three Axes.
    """
    require_points(result)
    model = named_or_best(result, model)
    result = result.on_rows_of(model)
    axes = _three_axes(ax)
    profile, sample = result.profile(model), result.plotted
    bars = {"MAE": profile.mae or 0, "RMSE": profile.rmse or 0, "Median error": profile.medae or 0}
    low, high = View.of(sample.predicted[model]).limits
    longest_bar = max(bars.values())
    view = View.of(sample.actual, holding=(low - longest_bar, high + longest_bar))
    for tile, (name, size) in zip(axes, bars.items(), strict=True):
        rows = _thinned(result, model, _place_rows(style.styled_axes(tile), result, sample, along))
        _draw_error_bars(tile, result, model, rows, size)
        off_scale = _draw_trace(tile, result, model, rows, view)
        title = style.literal(f"± {name}: {wording.amount(size, result.setup.unit)}")
        if tile is axes[-1]:  # the notes hold for all three
            style.add_title(
                tile, title, sample_note(result, len(rows.shown)), off_scale_note(off_scale)
            )
        else:
            style.add_title(tile, title)
        _add_trace_legend(tile, result, model)
        if tile is not axes[0]:
            _share_scales(tile, axes[0])
    axes[0].set_ylabel(_value_axis_label(result))
    return axes


def _three_axes(given: Sequence[Axes] | None) -> list[Axes]:
    """The three Axes that the user gave, in any shape, or else those of a new figure."""
    if given is None:
        from matplotlib import pyplot  # only here, so that writing a page starts no GUI

        _, given = pyplot.subplots(1, 3, figsize=(12, 4), layout="constrained")
    axes = [given] if isinstance(given, Axes) else list(np.ravel(np.array(given, dtype=object)))
    if len(axes) != 3:
        raise OffbyError("tiles draws on three Axes. Pass ax=plt.subplots(1, 3)[1].")
    return axes


def _share_scales(tile: Axes, first_tile: Axes) -> None:
    """Tie a tile's axes to the first's, so that bars compare, unless the user tied them already."""
    if not tile.get_shared_y_axes().joined(tile, first_tile):
        tile.sharey(first_tile)
    if not tile.get_shared_x_axes().joined(tile, first_tile):
        tile.sharex(first_tile)


def _sample_to_draw(result: Report, along: Any) -> Sample:
    """The rows for `series`: of many series the one kept whole, unless the user gave `along`."""
    stretch = result.plotted.stretch
    if stretch and stretch.series and along is None:
        return stretch
    return result.plotted


def _place_rows(ax: Axes, result: Report, sample: Sample, along: Any) -> _PlacedRows:
    """Set up and label the x axis for `along`, and place the sample's rows on it."""
    name, values = _values_along(result, sample, along)
    ax.set_xlabel(style.label(name, 40))
    x, _ = place_on_x_axis(ax, values)
    is_one_series = sample is result.plotted.stretch
    return _PlacedRows(sample, x, rows_along(x, sample.actual, is_one_series))


def _values_along(result: Report, sample: Sample, along: Any) -> tuple[str, Numbers]:
    """The x axis's name, and each sampled row's value: of `along`, or else its time or number."""
    if along is None:
        along = result.setup.time
    if along is None:
        return "Row", sample.rows + 1
    if isinstance(along, str):
        if along not in sample.columns:
            raise OffbyError(
                f"The result keeps no number or date column {along!r}. Pass its values, as in "
                f"along=frame[{along!r}], or name it in by or time when you evaluate."
            )
        return along, sample.columns[along]
    name, values = str(getattr(along, "name", None) or "x"), np.asarray(along)
    if values.shape != (result.rows.read,) or values.dtype.kind not in "fiuM":
        raise OffbyError(
            f"along must hold a number or a date for each of the {result.rows.read:,} rows."
        )
    return name, values[sample.rows]


def _thinned(result: Report, model: str, rows: _PlacedRows) -> _PlacedRows:
    """The rows with few enough shown for their error bars to stay apart, the worst among them."""
    worst = [worst_row.row for worst_row in result.profile(model).worst_rows]
    is_kept = np.isin(rows.sample.rows[rows.shown], worst)
    is_kept[evenly_spread(len(rows.shown), _MOST_WITH_BARS)] = True
    return rows._replace(shown=rows.shown[is_kept])


def _draw_error_bars(ax: Axes, result: Report, model: str, rows: _PlacedRows, size: float) -> None:
    """Draw a bar of ± `size` round each prediction, to show which actual values lie within it."""
    x, predicted = rows.x[rows.shown], rows.sample.predicted[model][rows.shown]
    colour = style.colour(result.setup, model)
    ax.vlines(x, predicted - size, predicted + size, color=colour, alpha=0.35, linewidth=2)


def _draw_trace(ax: Axes, result: Report, model: str, rows: _PlacedRows, y_view: View) -> int:
    """Draw the actual values and the predictions, and count the points that are off the scale."""
    sample, shown = rows.sample, rows.shown
    x, actual, predicted = rows.x[shown], sample.actual[shown], sample.predicted[model][shown]
    colour, x_view = style.colour(result.setup, model), View(*ax.get_xlim())
    draw_dots(ax, x, actual, style.INK)
    # A line would invent the rows between samples, or join different series.
    are_all_rows = len(shown) == result.rows.scored
    may_join = sample is result.plotted.stretch or (are_all_rows and len(shown) <= _MOST_JOINED)
    if may_join and len(np.unique(x)) == len(x):
        marker = "o" if len(x) <= FEW_DOTS else ""
        ax.plot(x, predicted, color=colour, linewidth=1.5, marker=marker, markersize=2.5)
    else:
        draw_dots(ax, x, predicted, colour)
    ax.set_ylim(y_view.limits)
    style.number_axis(ax.yaxis)
    off_scale = mark_off_scale(ax, x, actual, x_view=x_view, y_view=y_view, colour=style.INK)
    off_scale += mark_off_scale(ax, x, predicted, x_view=x_view, y_view=y_view, colour=colour)
    return off_scale


def _ring_suspect_zeros(ax: Axes, result: Report, model: str, rows: _PlacedRows) -> str:
    """Ring the row that a `zero-run` finding points to, and give the note on that, or ""."""
    first_rows = [
        finding.numbers.get("first_row", -1)
        for finding in result.findings
        if finding.code == "zero-run" and finding.model in (model, None)
    ]
    x = rows.x[np.isin(rows.sample.rows, first_rows)]
    if len(x) == 0:
        return ""
    ax.plot(
        x,
        np.zeros(len(x)),
        "o",
        color=style.INK,
        fillstyle="none",
        markersize=13,
        markeredgewidth=1.5,
    )
    return "A ring marks the suspect zeros."


def _add_trace_legend(ax: Axes, result: Report, model: str) -> None:
    """Add the legend that tells the actual values from the predictions.

    Those bear the model's name only among several, and never if that name is itself "actual".
    """

    def dot(colour: str) -> Line2D:
        return Line2D([], [], color=colour, marker="o", markersize=4, linestyle="")

    name = model if len(result.setup.models) > 1 and model != "actual" else "predicted"
    style.add_legend(ax, {"actual": dot(style.INK), name: dot(style.colour(result.setup, model))})


def _value_axis_label(result: Report) -> str:
    """The label of an axis that predictions share with actual values, so not just "actual"."""
    name = result.setup.actual
    return style.with_unit("Value" if name == "actual" else name, result.setup.unit)


def _rows_note(result: Report, rows: _PlacedRows) -> str:
    """The note on which rows `series` shows: the latest of one series, a sample, or "" for all."""
    if not rows.sample.series:
        return sample_note(result, len(rows.shown))
    has_dropped_repeats = len(rows.shown) != len(rows.sample.rows)
    once = ", with one forecast for each time" if has_dropped_repeats else ""
    return f"The latest rows of the series that holds the most error{once}."
