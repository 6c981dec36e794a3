"""The look that all plots share. It is set on each Axes, never on Matplotlib's global style."""

import math
import textwrap
from collections.abc import Iterable, Sequence
from typing import Any, cast

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.scale import SymmetricalLogScale
from matplotlib.ticker import Formatter, MaxNLocator

from offby import wording
from offby.results import MetricInfo, Setup

INK, GREY, FAINT = "#1d2733", "#66707c", "#e4e8ec"
# Okabe and Ito's palette, then darker hues of Paul Tol's. Markers differ too.
_COLOURS = (
    "#0072b2",
    "#d55e00",
    "#009e73",
    "#cc79a7",
    "#e69f00",
    "#56b4e9",
    "#332288",
    "#882255",
    "#999933",
    "#117733",
)
_MARKERS = "osDPXvp*h<>"
SIZE = (5.0, 3.9)
FIT_HEIGHT = "fit-height"  # the gid of an Axes whose figure a plot may resize
_LEGEND_LINE = 12.5  # points
_LONGEST_LABEL = 24
_SUFFIXES = {3: "k", 6: "M", 9: "B"}


def colour(setup: Setup, model: str) -> str:
    return _COLOURS[setup.models.index(model) % len(_COLOURS)]


def marker(setup: Setup, model: str) -> str:
    return _MARKERS[setup.models.index(model) % len(_MARKERS)]


def literal(text: str) -> str:
    """Matplotlib reads text between dollar signs as mathematics."""
    return wording.visible(text).replace("$", r"\$")


def label(name: str, most: int = _LONGEST_LABEL) -> str:
    return literal(wording.short(wording.visible(name), most))


def labels(names: Iterable[str], most: int = _LONGEST_LABEL) -> list[str]:
    """Several labels that stay distinct."""
    return [*map(literal, wording.distinct([*map(wording.visible, names)], most))]


def with_unit(name: str, unit: str | None) -> str:
    return label(name, 40) + (f" ({label(unit, 12)})" if unit else "")


def metric_axis(axis: Axis, metric: MetricInfo, unit: str | None, name: str = "") -> None:
    units = {"target": unit, "percent": "%", "squared": unit and f"{unit}²"}
    axis.set_label_text(with_unit(name or metric.label, units.get(metric.unit)))
    number_axis(axis, 100 if metric.unit == "percent" else 1)


def amount_axis(axis: Axis, name: str, unit: str | None) -> None:
    axis.set_label_text(with_unit(name, unit))
    number_axis(axis)


def share_axis(axis: Axis, name: str) -> None:
    axis.set_label_text(name)
    axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    axis.set_major_formatter(lambda share, _: f"{share * 100:.3g}%" if share < 1.001 else "")


def log_axis(axis: Axis, floor: float, view: tuple[float, float]) -> None:
    """Even from zero to `floor`, a power of ten, and logarithmic beyond."""
    scale = SymmetricalLogScale(axis, linthresh=floor, linscale=0.8)
    axis.axes.set(**{f"{axis.axis_name}scale": scale})  # type: ignore[attr-defined]
    powers = floor * 10.0 ** np.arange(math.log10(max(*map(abs, view), floor) / floor) + 1)
    step = sum((powers <= abs(end)).sum() for end in view) // 9 + 1
    powers = powers[step - 1 :: step]
    ticks = [tick for tick in (*-powers[::-1], 0, *powers) if view[0] <= tick <= view[1]]
    axis.set_ticks(ticks, [_Brief(1).format_ticks([tick])[0] for tick in ticks])
    axis.set_ticks([], minor=True)


def new_axes(ax: Axes | None, height: float = SIZE[1]) -> Axes:
    if ax is None:
        from matplotlib import pyplot  # only here, so that writing a page starts no GUI

        ax = pyplot.figure(figsize=SIZE, layout="constrained").add_subplot(gid=FIT_HEIGHT)
    _grow(ax, height - SIZE[1])
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(GREY)
    ax.tick_params(color=GREY, labelcolor=INK, labelsize=9)
    ax.grid(color=FAINT, linewidth=0.7)
    ax.set_axisbelow(True)
    return ax


def _grow(ax: Axes, inches: float) -> None:
    if ax.get_gid() == FIT_HEIGHT:
        figure = cast(Figure, ax.figure)
        figure.set_figheight(figure.get_figheight() + inches)


def titled(ax: Axes, title: str, *notes: str) -> None:
    """`title` must be literal already. Notes go under the axis label."""
    ax.set_title(title, loc="left", fontsize=11, fontweight="bold", color=INK)
    if text := " ".join(filter(None, notes)):
        ax.annotate(
            "\n".join(map(literal, textwrap.wrap(text, 58))),
            xy=(1, 0),
            xycoords=("axes fraction", ax.xaxis.label),
            xytext=(0, -5),
            textcoords="offset points",
            ha="right",
            va="top",
            fontsize=8.5,
            color=GREY,
        )


def legend(ax: Axes, entries: dict[str, Any]) -> None:
    """Between the title and the plot, where it hides nothing. Call it after `titled`."""
    names = labels(entries, 18)
    fits_one_line = sum(len(name) + 4 for name in names) <= 44
    columns = (
        len(names) if fits_one_line else max(1, min(len(names), 44 // (max(map(len, names)) + 4)))
    )
    ax.legend(
        list(entries.values()),
        names,
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=columns,
        frameon=False,
        fontsize=9,
        borderaxespad=0.2,
        borderpad=0,
        handlelength=1.4,
        handletextpad=0.4,
        columnspacing=1.1,
        labelspacing=0.3,
    )
    lines = math.ceil(len(names) / columns)
    _grow(ax, (lines - 1) * _LEGEND_LINE / 72)
    pad = 10 + _LEGEND_LINE * lines
    ax.set_title(
        ax.get_title("left"), loc="left", pad=pad, fontsize=11, fontweight="bold", color=INK
    )


def number_axis(axis: Axis, scale: float = 1) -> None:
    axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 2.5, 5, 10]))
    axis.set_major_formatter(_Brief(scale))


class _Brief(Formatter):
    """250k for 250000, with as many digits as tell the ticks apart."""

    def __init__(self, scale: float) -> None:
        self.scale = scale

    def __call__(self, x: float, pos: int | None = None) -> str:
        return f"{x * self.scale:.10g}"

    def format_ticks(self, values: Sequence[float]) -> list[str]:
        ticks = [value * self.scale for value in values]
        largest = max(map(abs, ticks), default=0)
        if not 10_000 <= largest < 1e12:
            return [
                f"{round(tick / largest, 12) * largest if largest else 0:.9g}" for tick in ticks
            ]
        power = int(math.log10(largest / 2)) // 3 * 3
        return [f"{tick / 10**power:,.9g}{_SUFFIXES[power]}" if tick else "0" for tick in ticks]
