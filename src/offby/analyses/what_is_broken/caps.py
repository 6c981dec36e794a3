"""Actual values that sit at a cap, as sales do at the stock and prices at a survey's top code."""

import numpy as np

from offby.claims.pipeline import capped_actuals
from offby.results import Finding
from offby.scan.queries import ModelRows, Steps
from offby.scan.totals import count

_FEWEST_ROWS = 10  # at the cap, in the sample
_FEWEST_VALUES = 20  # different ones: a rating from 1 to 10 has a top, and no cap
_NEIGHBOURS = 10  # the values under the cap that it is set against
_TIMES_AS_COMMON = 5


def find_cap(model_rows: ModelRows) -> Steps[Finding | None]:
    """The finding that the actual values pile up at their highest, and so are likely censored.

    The sample shows the pile, and a pass then counts it and checks that no row lies above it.
    """
    sampled = model_rows.sample().actual
    cap = float(sampled.max())
    if np.count_nonzero(sampled == cap) < max(
        capped_actuals.threshold * len(sampled), _FEWEST_ROWS
    ):
        return None
    _, rows_by_value = np.unique(sampled, return_counts=True)
    commonest_neighbour = rows_by_value[-1 - _NEIGHBOURS : -1].max(initial=0)
    is_piled_up = rows_by_value[-1] >= _TIMES_AS_COMMON * commonest_neighbour
    if len(rows_by_value) < _FEWEST_VALUES or not is_piled_up or cap == 0:
        return None
    rows_at_cap, rows_above = yield model_rows.ask(
        count(lambda rows: rows.actual == cap), count(lambda rows: rows.actual > cap)
    )
    if rows_above:
        return None
    share = int(rows_at_cap) / model_rows.size
    numbers = {"cap": cap, "rows": int(rows_at_cap), "share": share}
    return capped_actuals.finding(None, numbers, importance=min(2 * share, 1))
