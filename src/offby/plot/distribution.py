"""The cumulative distribution of the absolute error, with the usual metrics marked on it."""

from collections.abc import Iterable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.legend import Legend
from matplotlib.ticker import PercentFormatter

from offby import wording
from offby.array_types import Floats
from offby.plot import style
from offby.plot.models import leading_models, named_or_best, require_points
from offby.results import Report

_SHOWN_SHARE = 0.97  # of the rows, whose misses the x axis reaches
_FURTHEST_METRIC = 3  # times that reach. A metric further out does not stretch the axis
_HEADROOM = 1.15
_MOST_MODELS = 10


def error_distribution(result: Report, model: str | None = None, *, ax: Axes | None = None) -> Axes:
    """What share of rows is within a given miss, for up to ten models.

    The median error, MAE and RMSE are marked for `model`, the best by default.
    """
    require_points(result)
    setup, sample = result.setup, result.plotted
    ax = style.styled_axes(ax)
    profile = result.profile(named_or_best(result, model))
    curves = {}
    for name in dict.fromkeys([*leading_models(result, _MOST_MODELS), profile.model]):
        (curves[name],) = ax.plot(
            sample.error_within[name],
            sample.shares,
            color=style.colour(setup, name),
            linewidth=2.2 if name == profile.model else 1.1,
        )
    metrics = {
        "Median error": profile.medae or 0,
        "MAE": profile.mae or 0,
        "RMSE": np.inf if profile.rmse is None else profile.rmse,
    }
    edge = _right_edge(sample.error_within[profile.model], sample.shares, metrics.values())
    heading = style.label(profile.model) if len(curves) > 1 else None
    metrics_legend = _mark_metrics(ax, metrics, edge, unit=setup.unit, heading=heading)
    ax.set(
        xlim=(0, edge),
        ylim=(0, 1.02),
        xlabel=style.with_unit("Size of the miss", setup.unit),
        ylabel="Rows within it",
    )
    style.number_axis(ax.xaxis)
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    note = ""
    if sample.curve_rows < result.rows_of(result.best):
        note = f"Curves from a sample of {sample.curve_rows:,} rows; marks from all."
    style.add_title(ax, "What share is within a given miss", note)
    if len(curves) > 1:
        ax.add_artist(metrics_legend)  # or the second legend would replace it
        style.add_legend(ax, curves)
    return ax


def _right_edge(misses: Floats, shares: Floats, metric_values: Iterable[float]) -> float:
    """Where the x axis ends: past nearly all the misses, and past the metrics that lie near them.

    One huge miss can carry RMSE far past the curve. It is then named but not drawn.
    """
    reach = float(np.interp(_SHOWN_SHARE, shares, misses))
    near_values = [value for value in metric_values if value < _FURTHEST_METRIC * reach]
    # Where nearly every row is exact, the largest miss sets the scale, and 1 where all are.
    return _HEADROOM * max([reach, *near_values]) or misses[-1] or 1


def _mark_metrics(
    ax: Axes, metrics: dict[str, float], edge: float, *, unit: str | None, heading: str | None
) -> Legend:
    """Draw an upright at each of three metrics' values, and give the legend that states them.

    In the legend, an arrow follows a value that lies past the `edge` of the plot.
    """
    lines, entries = [], []
    for (name, value), dashes in zip(metrics.items(), (":", "-", "--"), strict=True):
        position = min(value, 2 * edge)  # out of sight, but finite
        lines.append(ax.axvline(position, color=style.INK, linewidth=1, linestyle=dashes))
        arrow = " →" if value > edge else ""
        entries.append(style.literal(f"{name} {wording.rough(value, unit)}{arrow}"))
    return ax.legend(
        lines,
        entries,
        title=heading,
        loc="lower right",
        fontsize=9,
        title_fontsize=9,
        framealpha=0.95,
        edgecolor=style.FAINT,
    )
