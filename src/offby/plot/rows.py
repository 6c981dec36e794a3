"""Plots of the rows that a result keeps."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from offby import wording
from offby.array_types import Indices, Numbers
from offby.errors import OffbyError
from offby.plot import marks, style
from offby.plot.view import (
    View,
    beyond_note,
    in_order,
    log_floor,
    mark_beyond,
    mostly_zero,
    positions,
)
from offby.results import Report, Sample

_MOST_JOINED = 300  # points that read well with a line through them
_MOST_WITH_BARS = 60
_FEW = 200


def predicted_against_actual(
    result: Report, model: str | None = None, *, ax: Axes | None = None
) -> Axes:
    """One model, the best by default. Perfect predictions lie on the diagonal."""
    model, ax, setup = _model(result, model), style.new_axes(ax), result.setup
    actual, predicted = result.plotted.actual, result.plotted.predicted[model]
    view = View.of(actual, holding=View.of(predicted).limits)
    if floor := log_floor(actual, predicted):
        view = _whole(np.concatenate([actual, predicted]), floor)
    ax.plot(view.limits, view.limits, color=style.INK, linewidth=0.8, zorder=3)
    notes = _scatter(ax, actual, predicted, view, view, style.colour(setup, model), floor)
    ax.set_xlabel(style.with_unit(_actual_name(result), setup.unit))
    ax.set_ylabel(style.with_unit("Predicted", setup.unit))
    title = _title(result, model, "Predicted against actual")
    zeros = f"{(actual == 0).mean():.0%} of the actual values are 0." * mostly_zero(actual)
    style.titled(ax, title, "Above the line is too high.", zeros, _sampled(result), notes)
    return ax


def error_against_predicted(
    result: Report, model: str | None = None, *, ax: Axes | None = None
) -> Axes:
    """One model, the best by default. A funnel shows errors that grow; a slope shows bias."""
    model, ax, setup = _model(result, model), style.new_axes(ax), result.setup
    predicted = result.plotted.predicted[model]
    error = result.plotted.actual - predicted
    ax.axhline(0, color=style.INK, linewidth=0.8, zorder=3)
    views = View.of(predicted), View.of(error, holding=(0,))
    if floor := log_floor(result.plotted.actual, predicted):
        views = _whole(predicted, floor), _whole(np.append(error, 0), floor)
    notes = _scatter(ax, predicted, error, *views, style.colour(setup, model), floor)
    ax.set_xlabel(style.with_unit("Predicted", setup.unit))
    ax.set_ylabel(style.with_unit("Actual − predicted", setup.unit))
    title = _title(result, model, "Error against predicted")
    style.titled(ax, title, "Below the line is too high.", _sampled(result), notes)
    return ax


def outliers(result: Report, model: str | None = None, *, ax: Axes | None = None) -> Axes:
    """One model's errors on a scale that holds them all, with a ring round its worst rows."""
    model, ax, setup = _model(result, model), style.new_axes(ax), result.setup
    predicted = result.plotted.predicted[model]
    _dots(ax, predicted, result.plotted.actual - predicted, style.colour(setup, model))
    ax.axhline(0, color=style.INK, linewidth=0.8, zorder=3)
    found = [f.numbers for f in result.findings if (f.code, f.model) == ("outliers", model)]
    rows = result.profile(model).worst_rows[: found[0]["rows"] if found else 1]
    worst = {(row.predicted, row.error) for row in rows if not (found and setup.weight)}
    worst |= {(own["predicted"], own["actual"] - own["predicted"]) for own in found}
    x, y = [point[0] for point in sorted(worst)], [point[1] for point in sorted(worst)]
    ax.plot(x, y, "o", color=style.INK, fillstyle="none", markersize=10, markeredgewidth=1.1)
    ax.margins(0.08)
    style.amount_axis(ax.xaxis, "Predicted", setup.unit)
    style.amount_axis(ax.yaxis, "Actual − predicted", setup.unit)
    rings = (
        f"Rings mark the {len(worst)} worst rows."
        if len(worst) > 1
        else "A ring marks the worst row."
    )
    style.titled(
        ax, _title(result, model, "The largest misses"), rings * bool(worst), _sampled(result)
    )
    return ax


def series(
    result: Report, model: str | None = None, *, along: Any = None, ax: Axes | None = None
) -> Axes:
    """Actual values and one model's predictions along time, or else along row order.

    Of many series, it shows the one that holds the most error. `along` may name a number or date
    column that `by` or `explore` read, or give one value per input row; it then shows all series.
    """
    model, ax, sample = _model(result, model), style.new_axes(ax), _drawn(result, along)
    x, rows = _along(result, sample, along, ax)
    view = View.of(sample.actual, holding=View.of(sample.predicted[model]).limits)
    beyond = _draw_series(ax, result, sample, model, x, rows, view)
    zeros = [f for f in result.findings if f.code == "zero-run" and f.model in (model, None)]
    at = x[np.isin(sample.rows, [finding.numbers.get("first_row", -1) for finding in zeros])]
    if len(at):
        ax.plot(
            at,
            np.zeros(len(at)),
            "o",
            color=style.INK,
            fillstyle="none",
            markersize=13,
            markeredgewidth=1.5,
        )
    ax.set_ylabel(_value_name(result))
    ring = "A ring marks the suspect zeros." if len(at) else ""
    title = "Actual and predicted" + (
        f": {style.label(sample.series, 18)}" if sample.series else ""
    )
    style.titled(ax, title, ring, _sampled(result, len(rows), sample), beyond_note(beyond))
    _series_legend(ax, result, model)
    return ax


def tiles(
    result: Report, model: str | None = None, *, along: Any = None, ax: Sequence[Axes] | None = None
) -> list[Axes]:
    """`series` three times on shared axes, with error bars of ± MAE, ± RMSE and ± median error.

    `ax` takes three Axes.
    """
    model = _model(result, model)
    if ax is None:
        from matplotlib import pyplot

        _, ax = pyplot.subplots(1, 3, figsize=(12, 4), layout="constrained")
    if isinstance(ax, Axes) or len(axes := list(np.ravel(np.array(ax, dtype=object)))) != 3:
        raise OffbyError("tiles draws on three Axes. Pass ax=plt.subplots(1, 3)[1].")
    profile, sample = result.profile(model), result.plotted
    predicted = sample.predicted[model]
    bars = {"MAE": profile.mae or 0, "RMSE": profile.rmse or 0, "Median error": profile.medae or 0}
    low, high = View.of(predicted).limits
    view = View.of(
        result.plotted.actual, holding=(low - max(bars.values()), high + max(bars.values()))
    )
    for tile, (name, size) in zip(axes, bars.items(), strict=True):
        x, rows = _along(result, sample, along, style.new_axes(tile))
        rows = _thinned(result, model, rows)
        colour = style.colour(result.setup, model)
        tile.vlines(
            x[rows],
            predicted[rows] - size,
            predicted[rows] + size,
            color=colour,
            alpha=0.35,
            linewidth=2,
        )
        beyond = _draw_series(tile, result, sample, model, x, rows, view)
        notes = (_sampled(result, len(rows)), beyond_note(beyond)) if tile is axes[-1] else ()
        style.titled(
            tile, style.literal(f"± {name}: {wording.amount(size, result.setup.unit)}"), *notes
        )
        _series_legend(tile, result, model)
        if tile is not axes[0] and not tile.get_shared_y_axes().joined(tile, axes[0]):
            tile.sharey(axes[0])
        if tile is not axes[0] and not tile.get_shared_x_axes().joined(tile, axes[0]):
            tile.sharex(axes[0])
    axes[0].set_ylabel(_value_name(result))
    return axes


def _scatter(
    ax: Axes,
    x: Numbers,
    y: Numbers,
    across: View,
    up: View,
    colour: str,
    floor: float | None,
) -> str:
    """Gives a note on the scale."""
    _dots(ax, x, y, colour)
    for axis, view in ((ax.xaxis, across), (ax.yaxis, up)):
        style.log_axis(axis, floor, view.limits) if floor else style.number_axis(axis)
    ax.set(xlim=across.limits, ylim=up.limits)
    beyond = mark_beyond(ax, x, y, across, up, colour)
    return "The scales are logarithmic." if floor else beyond_note(beyond)


def _whole(values: Numbers, floor: float) -> View:
    """A logarithmic scale has room for every value."""
    low, high = float(values.min()), float(values.max())
    return View(low - 0.3 * max(abs(low), floor), high + 0.4 * max(abs(high), floor))


def _dots(ax: Axes, x: Numbers, y: Numbers, colour: str) -> None:
    few = len(x) <= _FEW
    size, alpha = (4, 0.9) if few else (2.6, 0.4)
    ax.plot(
        x, y, "o", color=colour, markersize=size, alpha=alpha, markeredgewidth=0, rasterized=not few
    )


def _draw_series(
    ax: Axes,
    result: Report,
    sample: Sample,
    model: str,
    x: Numbers,
    rows: Indices,
    view: View,
) -> int:
    x, actual, predicted = x[rows], sample.actual[rows], sample.predicted[model][rows]
    colour, across = style.colour(result.setup, model), View(*ax.get_xlim())
    _dots(ax, x, actual, style.INK)
    # A line would invent the rows between samples, or join different series.
    whole = sample is result.plotted.stretch or len(rows) == result.rows.scored <= _MOST_JOINED
    if whole and len(np.unique(x)) == len(x):
        ax.plot(x, predicted, color=colour, linewidth=1.5, marker="o" * (len(x) <= _FEW), ms=2.5)
    else:
        _dots(ax, x, predicted, colour)
    ax.set_ylim(view.limits)
    style.number_axis(ax.yaxis)
    beyond = mark_beyond(ax, x, actual, across, view, style.INK)
    return beyond + mark_beyond(ax, x, predicted, across, view, colour)


def _drawn(result: Report, along: Any) -> Sample:
    stretch = result.plotted.stretch
    return stretch if stretch and stretch.series and along is None else result.plotted


def _series_legend(ax: Axes, result: Report, model: str) -> None:
    name = model if len(result.setup.models) > 1 and model != "actual" else "predicted"
    colours = {"actual": style.INK, name: style.colour(result.setup, model)}
    style.legend(
        ax,
        {
            n: Line2D([], [], color=c, marker="o", markersize=4, linestyle="")
            for n, c in colours.items()
        },
    )


def _along(result: Report, sample: Sample, along: Any, ax: Axes) -> tuple[Numbers, Indices]:
    """Set up the x axis. Gives the sampled rows' positions on it, and those rows in its order."""
    along = result.setup.time if along is None else along
    if along is None:
        name, x = "Row", sample.rows + 1
    elif isinstance(along, str):
        if along not in sample.columns:
            raise OffbyError(
                f"The result keeps no number or date column {along!r}. Pass its values, as in "
                f"along=frame[{along!r}], or name it in by or time when you evaluate."
            )
        name, x = along, sample.columns[along]
    else:
        name, x = str(getattr(along, "name", None) or "x"), np.asarray(along)
        if x.shape != (result.rows.read,) or x.dtype.kind not in "fiuM":
            raise OffbyError(
                f"along must hold a number or a date for each of the {result.rows.read:,} rows."
            )
        x = x[sample.rows]
    ax.set_xlabel(style.label(name, 40))
    places, _ = positions(ax, x)
    return places, in_order(places, sample.actual, sample is result.plotted.stretch)


def _thinned(result: Report, model: str, rows: Indices) -> Indices:
    """Few enough rows for their bars to stay apart, the worst among them."""
    keep = np.isin(result.plotted.rows[rows], [row.row for row in result.profile(model).worst_rows])
    keep[np.linspace(0, len(rows) - 1, _MOST_WITH_BARS).round().astype(int)] = True
    return rows[keep]


def _model(result: Report, model: str | None) -> str:
    marks.require_points(result)
    return result.best if model is None else result.setup.model(model)


def _value_name(result: Report) -> str:
    name = result.setup.actual
    return style.with_unit("Value" if name == "actual" else name, result.setup.unit)


def _actual_name(result: Report) -> str:
    name = result.setup.actual
    if name == "actual":
        return "Actual"
    return name if "actual" in name.casefold() else f"Actual {name}"


def _title(result: Report, model: str, what: str) -> str:
    return what if len(result.setup.models) == 1 else f"{style.label(model, 18)}: {what.lower()}"


def _sampled(result: Report, shown: int | None = None, sample: Sample | None = None) -> str:
    if sample and sample.series:
        once = ", with one forecast for each time" * (shown != len(sample.rows))
        return f"The latest rows of the series that holds the most error{once}."
    shown = len(result.plotted.rows) if shown is None else shown
    if shown == result.rows.scored:
        return ""
    return f"A sample of {shown:,} of {result.rows.scored:,} rows, with the worst kept."
