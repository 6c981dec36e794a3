"""Axis limits that one huge miss cannot stretch. What falls outside is marked at the edge."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, date2num, get_epoch
from matplotlib.ticker import MaxNLocator

from offby.array_types import Floats, Indices, Mask, Numbers
from offby.plot import style

_REACH = 3.0  # times the range of the middle 80%
_MARGIN = 0.05
_WIDE = 25  # times from the lower quartile to the top twentieth, which an even scale cannot show
# Matplotlib's date ticks reach past the view, and fail outside the years 1 to 9999.
_USUAL_DATES = np.array(["1000", "8000"], "M8[D]")


@dataclass(frozen=True)
class View:
    low: float
    high: float

    @classmethod
    def of(cls, *columns: Any, holding: tuple[float, ...] = ()) -> "View":
        values = np.sort(np.concatenate([np.ravel(c) for c in columns]).astype(np.float64))
        values = values[~np.isinf(values)]
        if len(values) >= 5:
            tenth = max(len(values) // 10, 1)
            low, high = values[tenth], values[-1 - tenth]
            if high > low:
                reach = _REACH * (high - low)
                values = values[(values >= low - reach) & (values <= high + reach)]
        ends = [*values[:1], *values[-1:], *holding] or [0.0]
        margin = _MARGIN * (max(ends) - min(ends) or abs(ends[0]) or 1)
        return cls(float(min(ends) - margin), float(max(ends) + margin))

    @property
    def limits(self) -> tuple[float, float]:
        return self.low, self.high

    def outside(self, values: Numbers) -> Mask:
        return (values < self.low) | (values > self.high)


def positions(ax: Axes, values: Numbers) -> tuple[Floats, View]:
    """Numbers or dates as places on the x axis, which is set up for them."""
    dates = values.dtype.kind == "M"
    x = date2num(values) if dates else values.astype(np.float64)  # type: ignore[no-untyped-call]
    return x, span_axis(ax, x[~np.isnan(x)], dates)


def span_axis(ax: Axes, x: Floats, dates: bool) -> View:
    view = View.of(x)
    ax.set_xlim(view.limits)
    first, last = date2num(_USUAL_DATES)  # type: ignore[no-untyped-call]
    if not dates:
        style.number_axis(ax.xaxis)
    elif first < view.low and view.high < last:
        locator = AutoDateLocator(minticks=3, maxticks=7)  # type: ignore[no-untyped-call]
        ax.xaxis.set_major_locator(locator)
        formatter = ConciseDateFormatter(locator)  # type: ignore[no-untyped-call]
        formatter.formats[2], formatter.zero_formats[2:4] = "%d %b", ["%b\n%Y", "%d %b"]
        formatter.offset_formats = ["", "", "", "%Y", "%Y-%m-%d", "%Y-%m-%d %H:%M"]
        ax.xaxis.set_major_formatter(formatter)
    else:
        epoch = np.datetime64(get_epoch()).astype("M8[D]")  # type: ignore[no-untyped-call]
        ax.xaxis.set_major_locator(MaxNLocator(3, integer=True))
        ax.xaxis.set_major_formatter(lambda day, _: str(epoch + int(day)))
    return view


def in_order(x: Floats, actual: Numbers, whole: bool) -> Indices:
    """The rows by `x`. Where cutoffs overlap in a whole series, each time keeps its last row."""
    rows = x.argsort(kind="stable")[: (~np.isnan(x)).sum()]
    again = x[rows[:-1]] == x[rows[1:]]
    if whole and again.any() and (actual[rows[:-1]] == actual[rows[1:]])[again].all():
        rows = rows[np.append(~again, True)]
    return rows


def log_floor(actual: Numbers, predicted: Numbers) -> float | None:
    """Where a logarithmic scale should start, for values that are mostly zero or far apart."""
    sizes = np.concatenate([actual[actual > 0], predicted[predicted > 0]])
    if len(sizes) < 50 or (actual < 0).any():
        return None
    low, quartile, high = np.quantile(sizes, [0.05, 0.25, 0.95])
    wide = high > _WIDE * quartile or (mostly_zero(actual) and actual.max() > _WIDE * quartile)
    return float(10 ** np.floor(np.log10(max(low, high / 1e5)))) if wide else None


def mostly_zero(actual: Numbers) -> bool:
    return bool((actual == 0).mean() > 0.5)


def mark_beyond(
    ax: Axes, x: Numbers, y: Numbers, across: View | None, up: View | None, colour: str
) -> int:
    """Draw a triangle on the edge for each point out of view, and count them."""
    edge_x = x if across is None else np.clip(x, *across.limits)
    edge_y = y if up is None else np.clip(y, *up.limits)
    sides: dict[str, Mask] = {}
    if across is not None:
        sides |= {">": x > across.high, "<": x < across.low}
    if up is not None:
        sides |= {"^": y > up.high, "v": y < up.low}
    marked = np.zeros(len(x), bool)
    for shape, side in sides.items():
        if (fresh := side & ~marked).any():
            ax.plot(
                edge_x[fresh],
                edge_y[fresh],
                shape,
                color=colour,
                markersize=6,
                markeredgecolor="white",
                markeredgewidth=0.5,
                clip_on=False,
                zorder=4,
                rasterized=bool(fresh.sum() > 50),
            )
        marked |= side
    return int(marked.sum())


def beyond_note(count: int) -> str:
    if count == 0:
        return ""
    return (
        "A triangle marks a point off the scale."
        if count == 1
        else f"Triangles mark {count:,} points off the scale."
    )
