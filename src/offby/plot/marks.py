"""Points with interval bars, one colour to a model: what the plots of estimates are made of."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from offby import wording
from offby.errors import OffbyError
from offby.plot import style
from offby.plot.view import View, mark_beyond
from offby.results import Report, Setup

_MOST_MODELS = 4
_MOST_MARKERS = 16  # along a line


@dataclass(frozen=True)
class Mark:
    model: str
    at: float  # along the other axis
    value: float | None
    low: float | None = None
    high: float | None = None


def leading(result: Report, most: int = _MOST_MODELS) -> list[str]:
    ranked = result.ranking.order if result.ranking else ()
    return list(dict.fromkeys([*ranked, *result.setup.models]))[:most]


def require_points(result: Report) -> None:
    """Refuse a plot of predictions or errors, where only ranges were scored."""
    if result.profile(result.best).mae is None:
        raise OffbyError("This plot needs point predictions. For ranges, use coverage or fan.")


def offset(model: str, models: Sequence[str], room: float = 0.7) -> float:
    """Sets the models' marks side by side around one tick."""
    return room / len(models) * (models.index(model) - (len(models) - 1) / 2)


def dot_plot(
    ax: Axes, setup: Setup, marks: list[Mark], labels: list[str], holding: tuple[float, ...] = (0,)
) -> int:
    listed(ax, labels)
    return draw(ax, setup, marks, upright=False, holding=holding)


def listed(ax: Axes, labels: list[str]) -> None:
    """One labelled row each, from the top."""
    ax.axvline(0, color=style.INK, linewidth=0.8)
    ax.set_yticks(range(len(labels)), labels)
    ax.set_ylim(len(labels) - 0.4, -0.6)
    ax.grid(visible=False, axis="y")
    ax.tick_params(axis="y", length=0)


def draw(
    ax: Axes,
    setup: Setup,
    marks: list[Mark],
    upright: bool = True,
    holding: tuple[float, ...] = (0,),
    clipped: bool = True,
) -> int:
    """Gives the number of points that are off the scale."""
    figures = np.array([(m.at, m.value, m.low, m.high) for m in marks], dtype=np.float64)
    values, widths = figures[:, 1], figures[:, 3] - figures[:, 2]
    known = ~np.isnan(values)
    # Only a value that is both far and unsure is off the scale. Intervals widen it only so far.
    kept = values[known & (widths < np.abs(values)) if clipped else known]
    core = View.of(values[known], holding=(*holding, *kept))
    ends = figures[:, 2:][~core.outside(figures[:, 1])].ravel()
    view = View.of(ends[~np.isnan(ends)], holding=core.limits)
    (ax.set_ylim if upright else ax.set_xlim)(view.limits)
    beyond = 0
    for model in dict.fromkeys(mark.model for mark in marks):
        at, value, low, high = figures[[mark.model == model for mark in marks]].T
        colour, dense = style.colour(setup, model), upright and len(at) > _MOST_MARKERS
        if not dense:
            bars = ax.vlines if upright else ax.hlines
            bars(at, low, high, color=colour, linewidth=1.6, alpha=0.75)
        elif not np.isnan(low).all():
            ax.fill_between(at, low, high, color=colour, alpha=0.13, linewidth=0)
        x, y, views = (at, value, (None, view)) if upright else (value, at, (view, None))
        ax.plot(
            x,
            y,
            color=colour,
            marker=style.marker(setup, model),
            markersize=5,
            markevery=len(at) // 8 if dense else None,
            linestyle="-" if upright else "",
            linewidth=1.4 if dense else 1,
        )
        beyond += mark_beyond(ax, x, y, views[0], views[1], colour)
    return beyond


def model_legend(ax: Axes, setup: Setup, marks: list[Mark]) -> None:
    def key(model: str) -> Line2D:
        colour, marker = style.colour(setup, model), style.marker(setup, model)
        return Line2D([], [], color=colour, marker=marker, markersize=5)

    if len(setup.models) > 1:
        style.legend(ax, {model: key(model) for model in dict.fromkeys(m.model for m in marks)})


def level_note(setup: Setup, marks: list[Mark]) -> str:
    known = any(mark.low is not None for mark in marks)
    return f"With {wording.percent(setup.confidence or 0)} intervals." * known


def models_note(setup: Setup, models: Sequence[str]) -> str:
    return f"The best {len(models)} models." if len(models) < len(setup.models) else ""


def height(labels: list[str], marks_per_label: int = 1) -> float:
    """Inches that keep the labels and the marks of a dot plot apart."""
    lines = max(label.count("\n") for label in labels) + 1
    return 1.9 + len(labels) * max(0.1 + 0.16 * lines, 0.06 + 0.1 * marks_per_label)
