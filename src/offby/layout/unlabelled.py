"""Rows that have only their values to mark them as totals. That is one witness, so offby asks."""

import numpy as np

from offby.layout.evidence import Floats, Header, Rows, SumRow
from offby.results.layout import Layout

FEWEST_ADDED = 3
SURELY_ADDED = 8  # where no second column bears the sum out
WAY_OUT = "Remove such rows, or say what they are in a layout: offby inspect --format toml."
_FEWEST_GROUPS = 3


def unlabelled_sums(rows: Rows) -> list[str]:
    """Questions about single rows that add up all the others."""
    return [
        f"The row at {row.place} is the sum of the others"
        + (", as a grand total over subtotals is in SQL's ROLLUP" if row.times > 1 else "")
        + f", but is not labelled as a totals row. {WAY_OUT}"
        for row in sure_sum_rows(rows)
    ]


def sure_sum_rows(rows: Rows) -> list[SumRow]:
    """Those that add up too many rows for chance."""
    return [
        row
        for row in rows.sum_rows()
        if row.prediction_agrees is not False
        if row.others >= (FEWEST_ADDED if row.prediction_agrees else SURELY_ADDED) * row.times**2
    ]


def outlined_sums(header: Header, layout: Layout) -> list[str]:
    """A question about a table that opens as a compact pivot table does: each sum over its rows."""
    columns = [name for name in (layout.actual, *layout.numbers[:1]) if header.has(name)]
    firsts = [header.first_numbers(name) for name in columns]
    sizes = [_group_sizes(values) for values in firsts if values is not None]
    if len(sizes) < 2 or sizes[0] != sizes[1] or len(sizes[0]) < _FEWEST_GROUPS:
        return []
    return [
        f"The first row is the sum of the {sizes[0][0]} rows below it, and others follow in the "
        f"same way, as in a pivot table's compact form. {WAY_OUT}"
    ]


def _group_sizes(values: Floats) -> list[int]:
    """How many rows each of the first groups has, where a group follows its sum."""
    sizes: list[int] = []
    while len(values) > 2 and len(sizes) < _FEWEST_GROUPS:
        total, rest = values[0], values[1:]
        with np.errstate(all="ignore"):
            fits = np.isclose(rest.cumsum(), total, 1e-4, 0) & ((rest != 0).cumsum() > 1)
        if not fits.any():
            break
        sizes.append(int(fits.argmax()) + 1)
        values = rest[sizes[-1] :]
    return sizes
