"""Rows that have only their values to mark them as totals. That is one witness, so offby asks."""

import numpy as np

from offby.array_types import Floats
from offby.layout.evidence import Header, RowEvidence, SumRow
from offby.results.layout import Layout

FEWEST_ADDED = 3  # rows or labels, for their sum to be more than chance
SURELY_ADDED = 8  # the same, where no second column bears the sum out
WAY_OUT = (
    "Remove all such rows and any subtotals, or say what they are in a layout: offby inspect "
    "--format toml."
)
_FEWEST_GROUPS = 3  # in a row, each beside its sum
_ROUNDING = 1e-4  # of a sum


def questions_about_sum_rows(rows: RowEvidence) -> list[str]:
    """A question for each single row that adds up all the others."""
    questions = []
    for row in sure_sum_rows(rows):
        likeness = ", as a grand total over subtotals is in SQL's ROLLUP" if row.times > 1 else ""
        questions.append(
            f"The row at {row.place} is the sum of the others{likeness}, but is not labelled as a "
            f"totals row. {WAY_OUT}"
        )
    return questions


def sure_sum_rows(rows: RowEvidence) -> list[SumRow]:
    """The rows that hold the sum of their table's other rows, where chance cannot explain it."""
    return list(filter(_is_beyond_chance, rows.sum_rows()))


def _is_beyond_chance(row: SumRow) -> bool:
    """Whether a row adds up too many others for chance. Fewer do if its prediction agrees."""
    if row.prediction_agrees is False:
        return False
    fewest = FEWEST_ADDED if row.prediction_agrees else SURELY_ADDED
    return row.others >= fewest * row.times**2


def question_about_subtotals(header: Header, layout: Layout) -> str | None:
    """A question, if the table opens with groups of rows that are each beside their sum.

    The actual values and the first predictions must both show the same groups.
    """
    columns = [name for name in (layout.actual, *layout.numbers[:1]) if header.has(name)]
    first_rows = [values for values in map(header.first_numbers, columns) if values is not None]
    if len(first_rows) < 2:
        return None
    actual, predicted = first_rows
    for sum_leads in (True, False):
        sizes = _group_sizes(actual, sum_leads)
        if len(sizes) == _FEWEST_GROUPS and sizes == _group_sizes(predicted, sum_leads):
            row, side = (1, "below") if sum_leads else (sizes[0] + 1, "above")
            return (
                f"Row {row} is the sum of the {sizes[0]} rows {side} it, and others follow in the "
                f"same way, as subtotals do. {WAY_OUT}"
            )
    return None


@np.errstate(all="ignore")
def _group_sizes(values: Floats, sum_leads: bool) -> list[int]:
    """How many rows each of the first groups has, where a group follows or precedes its sum."""
    sizes: list[int] = []
    while len(values) > 2 and len(sizes) < _FEWEST_GROUPS:
        members, totals = (values[1:], values[0]) if sum_leads else (values[:-1], values[1:])
        adds_up = abs(members.cumsum() - totals) < _ROUNDING * abs(totals)
        ends_a_group = adds_up & ((members != 0).cumsum() > 1)  # one value again is no sum
        if not ends_a_group.any():
            break
        sizes.append(int(ends_a_group.argmax()) + 1)
        values = values[sizes[-1] + 1 :]
    return sizes
