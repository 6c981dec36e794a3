"""The look that all plots share. It is set on each Axes, never on Matplotlib's global style."""

import math
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import cast

import numpy as np
from matplotlib.artist import Artist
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
SIZE = (5.0, 3.9)  # a figure's width and height, in inches
FIT_HEIGHT = "fit-height"  # the gid of an Axes whose figure a plot may resize
_POINTS_PER_INCH = 72
_LEGEND_LINE = 12.5  # points
# Widths in characters
_LONGEST_LABEL = 24
_NOTE_WIDTH = 58
_LEGEND_WIDTH = 44
_LEGEND_KEY_WIDTH = 4  # of an entry's symbol, with the gaps round it

_MOST_LOG_TICKS = 9  # with this many powers of ten in view, some are skipped
_SUFFIXES = {3: "k", 6: "M", 9: "B"}  # by power of ten


def colour(setup: Setup, model: str) -> str:
    """A model's colour. It goes by the order of the input, and so is the same in every plot."""
    return _COLOURS[setup.models.index(model) % len(_COLOURS)]


def marker(setup: Setup, model: str) -> str:
    """A model's marker, which tells it from the others where colour cannot."""
    return _MARKERS[setup.models.index(model) % len(_MARKERS)]


def literal(text: str) -> str:
    """The text escaped to show as it is, since Matplotlib reads mathematics between $ signs."""
    return wording.escape_controls(text).replace("$", r"\$")


def label(name: str, most: int = _LONGEST_LABEL) -> str:
    """A name from the user's data, cut to `most` characters and escaped, to be drawn."""
    return literal(wording.short(wording.escape_controls(name), most))


def labels(names: Iterable[str], most: int = _LONGEST_LABEL) -> list[str]:
    """A `label` for each of several names, cut so that they stay distinct."""
    visible_names = [wording.escape_controls(name) for name in names]
    return [literal(name) for name in wording.short_and_distinct(visible_names, most)]


def with_unit(name: str, unit: str | None) -> str:
    """An axis label, with its unit if there is one: "MAE (kg)"."""
    return label(name, 40) + (f" ({label(unit, 12)})" if unit else "")


def metric_axis(axis: Axis, metric: MetricInfo, unit: str | None, name: str = "") -> None:
    """Label an axis for a metric's values, in the data's `unit`, its square, percent or nothing."""
    unit_by_kind = {"target": unit, "percent": "%", "squared": f"{unit}²" if unit else None}
    axis.set_label_text(with_unit(name or metric.label, unit_by_kind.get(metric.unit)))
    number_axis(axis, scale=100 if metric.unit == "percent" else 1)


def amount_axis(axis: Axis, name: str, unit: str | None) -> None:
    """Label an axis, and set its ticks, for amounts in the data's unit."""
    axis.set_label_text(with_unit(name, unit))
    number_axis(axis)


def share_axis(axis: Axis, name: str) -> None:
    """Label an axis for shares, as percentages. A tick in the margin past 100% is left blank."""
    axis.set_label_text(name)
    axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    axis.set_major_formatter(lambda share, _: f"{share * 100:.3g}%" if share < 1.001 else "")


def number_axis(axis: Axis, scale: float = 1) -> None:
    """Give an axis a few round ticks with short labels, which show its values times `scale`."""
    axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 2.5, 5, 10]))
    axis.set_major_formatter(_ShortTicks(scale))


def log_axis(axis: Axis, floor: float, limits: tuple[float, float]) -> None:
    """Make an axis linear from zero to `floor`, a power of ten, and logarithmic beyond.

    Unlike a plain logarithmic scale, this one can show zeros and negative errors.
    """
    scale = SymmetricalLogScale(axis, linthresh=floor, linscale=0.8)
    axis.axes.set(**{f"{axis.axis_name}scale": scale})  # type: ignore[attr-defined]
    low, high = limits
    decades = math.log10(max(abs(low), abs(high), floor) / floor)
    powers = floor * 10.0 ** np.arange(decades + 1)
    powers_in_view = (powers <= abs(low)).sum() + (powers <= abs(high)).sum()
    step = powers_in_view // _MOST_LOG_TICKS + 1
    powers = powers[step - 1 :: step]
    ticks = [tick for tick in (*-powers[::-1], 0, *powers) if low <= tick <= high]
    # Each is formatted alone, so that it gets the suffix that suits its own size.
    axis.set_ticks(ticks, [_ShortTicks(1).format_ticks([tick])[0] for tick in ticks])
    axis.set_ticks([], minor=True)


def styled_axes(ax: Axes | None, height: float = SIZE[1]) -> Axes:
    """The user's Axes, or else those of a new figure, with the shared look.

    `height` is the inches that the plot needs. A user's own figure keeps its size.
    """
    if ax is None:
        from matplotlib import pyplot  # only here, so that writing a page starts no GUI

        ax = pyplot.figure(figsize=SIZE, layout="constrained").add_subplot(gid=FIT_HEIGHT)
    _add_height(ax, height - SIZE[1])
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(GREY)
    ax.tick_params(color=GREY, labelcolor=INK, labelsize=9)
    ax.grid(color=FAINT, linewidth=0.7)
    ax.set_axisbelow(True)
    return ax


def _add_height(ax: Axes, inches: float) -> None:
    """Make the figure taller, or shorter, if it is one that offby made and so may resize."""
    if ax.get_gid() == FIT_HEIGHT:
        figure = cast(Figure, ax.figure)
        figure.set_figheight(figure.get_figheight() + inches)


def add_title(ax: Axes, title: str, *notes: str) -> None:
    """Set the title, and write the notes that are not empty under the x axis's label.

    The notes are escaped here, but `title` must be `literal` already.
    """
    ax.set_title(title, loc="left", fontsize=11, fontweight="bold", color=INK)
    if text := " ".join(filter(None, notes)):
        ax.annotate(
            "\n".join(map(literal, textwrap.wrap(text, _NOTE_WIDTH))),
            xy=(1, 0),
            xycoords=("axes fraction", ax.xaxis.label),
            xytext=(0, -5),
            textcoords="offset points",
            ha="right",
            va="top",
            fontsize=8.5,
            color=GREY,
        )


def add_legend(ax: Axes, symbols: Mapping[str, Artist]) -> None:
    """Put a legend of named symbols between the title and the plot, where it hides nothing.

    Call it after `add_title`, as it moves the title up to make room.
    """
    names = labels(symbols, 18)
    columns = _legend_columns(names)
    ax.legend(
        list(symbols.values()),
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
    _add_height(ax, (lines - 1) * _LEGEND_LINE / _POINTS_PER_INCH)
    pad = 10 + _LEGEND_LINE * lines
    ax.set_title(
        ax.get_title("left"), loc="left", pad=pad, fontsize=11, fontweight="bold", color=INK
    )


def _legend_columns(names: list[str]) -> int:
    """How many entries a line of the legend holds: all if they fit, or as many as of the widest."""
    widths = [len(name) + _LEGEND_KEY_WIDTH for name in names]
    if sum(widths) <= _LEGEND_WIDTH:
        return len(names)
    return max(1, min(len(names), _LEGEND_WIDTH // max(widths)))


class _ShortTicks(Formatter):
    """Short tick labels, such as 250k for 250000, with as many digits as tell the ticks apart."""

    def __init__(self, scale: float) -> None:
        self.scale = scale  # 100 shows shares as percentages

    def __call__(self, x: float, pos: int | None = None) -> str:
        """One value in full, as for the cursor's position. Ticks go through `format_ticks`."""
        return f"{x * self.scale:.10g}"

    def format_ticks(self, values: Sequence[float]) -> list[str]:
        """The labels of all an axis's ticks, which share one suffix where they are large."""
        ticks = [value * self.scale for value in values]
        largest = max(map(abs, ticks), default=0)
        if largest == 0:
            return ["0"] * len(ticks)
        if not 10_000 <= largest < 1e12:
            # Rounding against the largest tick turns noise such as 1e-17 into 0.
            return [f"{round(tick / largest, 12) * largest:.9g}" for tick in ticks]
        power = int(math.log10(largest / 2)) // 3 * 3  # an axis up to 1,500k is not yet in millions
        return [f"{tick / 10**power:,.9g}{_SUFFIXES[power]}" if tick else "0" for tick in ticks]
