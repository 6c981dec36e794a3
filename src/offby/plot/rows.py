"""What the plots of single rows share. A result keeps only a sample of its rows for them."""

import numpy as np
from matplotlib.axes import Axes

from offby.array_types import Floats, Indices, Numbers
from offby.results import Report

FEW_DOTS = 200  # up to this many, each dot can be seen by itself


def draw_dots(ax: Axes, x: Numbers, y: Numbers, colour: str) -> None:
    """Draw a dot for each row. Many are small, faint and a bitmap, which keeps a page light."""
    are_few = len(x) <= FEW_DOTS
    ax.plot(
        x,
        y,
        "o",
        color=colour,
        markersize=4 if are_few else 2.6,
        alpha=0.9 if are_few else 0.4,
        markeredgewidth=0,
        rasterized=not are_few,
    )


def rows_along(x: Floats, actual: Numbers, is_one_series: bool) -> Indices:
    """The rows that have an `x`, in its order.

    In one series, overlapping cutoffs forecast a time more than once, which shows in a repeated
    actual value. Each time then keeps only its last row, so that a line can join them.
    """
    rows = x.argsort(kind="stable")[: (~np.isnan(x)).sum()]  # NaN sorts last
    earlier, later = rows[:-1], rows[1:]
    is_repeated = x[earlier] == x[later]
    if not is_one_series or not is_repeated.any():
        return rows
    if (actual[earlier] == actual[later])[is_repeated].all():
        rows = rows[np.append(~is_repeated, True)]
    return rows


def evenly_spread(total: int, count: int) -> Indices:
    """`count` indices from the first to the last of `total`, to thin out what would be crowded."""
    return np.linspace(0, total - 1, count).round().astype(np.intp)


def sample_note(result: Report, shown_rows: int) -> str:
    """The note that a plot shows only some of the scored rows, or "" where it shows all."""
    if shown_rows == result.rows.scored:
        return ""
    return f"A sample of {shown_rows:,} of {result.rows.scored:,} rows, with the worst kept."
