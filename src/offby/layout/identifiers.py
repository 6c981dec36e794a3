"""The columns that identify a case or its subject, which the intervals test for clustering."""

import numpy as np

from offby.errors import listed
from offby.layout.case_tables import CaseTables
from offby.layout.evidence import Crossing, RowEvidence
from offby.layout.overlap import times_each_comes

_MOST_SUSPECTS = 200  # unread columns whose first rows are looked at


def find_identifiers(
    tables: CaseTables, rows: RowEvidence, repeats: list[str], may_ask: bool
) -> None:
    """Set the identifiers: the columns so named, and the actual values if each comes equally often.

    Such values tell their cases as an identifier would. If they come again even within the
    `repeats`, and `may_ask`, offby asks about any unread column that may be why.
    """
    draft, layout = tables.draft, tables.draft.layout
    identifiers = [name for name in tables.kinds.identifiers if name not in layout.sides]
    if rows.has_actual and not (layout.series or layout.cutoff):
        crossings = [
            Crossing(tuple(tables.sides), with_actual=True, side=None),
            Crossing((*tables.sides, *repeats), with_actual=True, side=None),
        ]
        times, times_unexplained = map(times_each_comes, rows.tallies(crossings))
        if times > 1:
            identifiers.append(layout.actual)
        if times_unexplained > 1 and may_ask and not layout.questions:
            _ask_about_unread_columns(tables, times_unexplained)
    draft.decide("named like an identifier", identifiers, identifiers=tuple(identifiers))


def _ask_about_unread_columns(tables: CaseTables, times: int) -> None:
    """Ask about unread number columns that may explain why each actual value comes `times` times.

    Those are the ones whose first rows have no more than so many different values.
    """
    layout, header = tables.draft.layout, tables.header

    def has_few_values(name: str) -> bool:
        values = header.first_numbers(name)
        return values is not None and len(np.unique(values)) <= times

    used = {*layout.roles(), *layout.passed_over, *tables.kinds.to_read}
    unread = [name for name in header.names if name not in used][:_MOST_SUSPECTS]
    if suspects := list(filter(has_few_values, unread)):
        tables.draft.ask(
            f"Each actual value comes {times} times, and the rows may differ in "
            f"{listed(suspects)}. Give a column of models as --model-column, or one of "
            "repeats as --fold. If the rows are all different cases, add --independent.",
            ["--model-column", "NAME"],
        )
