"""Rows that have only their values to mark them as totals. That is one witness, so offby asks."""

import numpy as np

from offby.array_types import Floats
from offby.layout.evidence import Header, RowEvidence, SumRow
from offby.results.layout import Layout

FEWEST_ADDED = 3
SURELY_ADDED = 8  # where no second column bears the sum out
WAY_OUT = (
    "Remove all such rows and any subtotals, or say what they are in a layout: offby inspect "
    "--format toml."
)
_FEWEST_GROUPS = 3


def unlabelled_sums(rows: RowEvidence) -> list[str]:
    """Questions about single rows that add up all the others."""
    return [
        f"The row at {row.place} is the sum of the others"
        + (", as a grand total over subtotals is in SQL's ROLLUP" if row.times > 1 else "")
        + f", but is not labelled as a totals row. {WAY_OUT}"
        for row in sure_sum_rows(rows)
    ]


def sure_sum_rows(rows: RowEvidence) -> list[SumRow]:
    """Those that add up too many rows for chance."""
    return [
        row
        for row in rows.sum_rows()
        if row.prediction_agrees is not False
        if row.others >= (FEWEST_ADDED if row.prediction_agrees else SURELY_ADDED) * row.times**2
    ]


def outlined_sums(header: Header, layout: Layout) -> list[str]:
    """A question about a table that opens with groups of rows, each beside its sum."""
    columns = [name for name in (layout.actual, *layout.numbers[:1]) if header.has(name)]
    firsts = [values for values in map(header.first_numbers, columns) if values is not None]
    for side in ("below", "above") if len(firsts) > 1 else ():
        sizes, of_predictions = (_group_sizes(values, side == "below") for values in firsts)
        if sizes == of_predictions and len(sizes) == _FEWEST_GROUPS:
            return [
                f"Row {1 if side == 'below' else sizes[0] + 1} is the sum of the {sizes[0]} rows "
                f"{side} it, and others follow in the same way, as subtotals do. {WAY_OUT}"
            ]
    return []


@np.errstate(all="ignore")
def _group_sizes(values: Floats, sum_leads: bool) -> list[int]:
    """How many rows each of the first groups has, where a group follows or precedes its sum."""
    sizes: list[int] = []
    while len(values) > 2 and len(sizes) < _FEWEST_GROUPS:
        members, totals = (values[1:], values[0]) if sum_leads else (values[:-1], values[1:])
        fits = (abs(members.cumsum() - totals) < 1e-4 * abs(totals)) & ((members != 0).cumsum() > 1)
        if not fits.any():
            break
        sizes.append(int(fits.argmax()) + 1)
        values = values[sizes[-1] + 1 :]
    return sizes
