"""Axis limits that one huge miss cannot stretch. What falls outside is marked at the edge."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

_REACH = 3.0  # times the range of the middle 80%
_MARGIN = 0.05


@dataclass(frozen=True)
class View:
    low: float
    high: float

    @classmethod
    def of(cls, *columns: Any, holding: tuple[float, ...] = ()) -> "View":
        values = np.sort(np.concatenate([np.ravel(c) for c in columns]).astype(np.float64))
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

    def outside(self, values: NDArray[Any]) -> NDArray[np.bool_]:
        return (values < self.low) | (values > self.high)


def mark_beyond(
    ax: Axes, x: NDArray[Any], y: NDArray[Any], across: View | None, up: View | None, colour: str
) -> int:
    """Draw a triangle on the edge for each point out of view, and count them."""
    edge_x = x if across is None else np.clip(x, *across.limits)
    edge_y = y if up is None else np.clip(y, *up.limits)
    sides: dict[str, NDArray[np.bool_]] = {}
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
