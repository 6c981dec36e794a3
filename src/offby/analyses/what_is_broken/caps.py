"""Actual values that sit at a cap, as sales do at the stock and prices at a survey's top code."""

import numpy as np

from offby.claims.pipeline import capped_actuals
from offby.results import Finding
from offby.scan.queries import ModelRows, Steps
from offby.scan.totals import count

_FEWEST_ROWS = 10
_NEIGHBOURS, _FEWEST_VALUES = 10, 20  # a rating from 1 to 10 has a top, and no cap
_TIMES_AS_COMMON = 5


def find_cap(data: ModelRows) -> Steps[Finding | None]:
    drawn = data.sample().actual
    cap = float(drawn.max())
    if np.count_nonzero(drawn == cap) < max(capped_actuals.least * len(drawn), _FEWEST_ROWS):
        return None
    counts = np.unique(drawn, return_counts=True)[1]
    is_piled_up = counts[-1] >= _TIMES_AS_COMMON * counts[-1 - _NEIGHBOURS : -1].max(initial=0)
    if len(counts) < _FEWEST_VALUES or not is_piled_up or cap == 0:
        return None
    at, above = yield data.ask(
        count(lambda rows: rows.actual == cap), count(lambda rows: rows.actual > cap)
    )
    numbers = {"cap": cap, "rows": int(at), "share": int(at) / data.size}
    return None if above else capped_actuals.found(None, numbers, min(2 * at / data.size, 1))
