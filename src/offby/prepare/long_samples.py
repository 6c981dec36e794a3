"""The draws in a long table, which has a row for each, gathered by case and summarised."""

import numpy as np

from offby.array_types import Floats, Indices, Numbers
from offby.engine.parts import stable_order
from offby.metrics.draws import DrawSummariser, Figure


def figures_by_case(
    summariser: DrawSummariser, draws: Numbers, cases: Indices, actuals: Numbers
) -> dict[Figure, Floats]:
    """Each figure of each case, from one model's draws and the case that each belongs to.

    Cases may differ in their number of draws. One that has none gets NaN, as a missing forecast.
    """
    counts = np.bincount(cases, minlength=len(actuals))
    starts = counts.cumsum() - counts
    by_case = draws.take(stable_order(cases, len(actuals))).astype(np.float64, copy=False)
    columns = {figure: np.full(len(actuals), np.nan) for figure in summariser.figures}
    for count in np.unique(counts[counts > 0]).tolist():
        alike = np.flatnonzero(counts == count)
        table = by_case[starts[alike, None] + np.arange(count)]
        for figure, values in summariser.of_blocks(
            table.__getitem__, actuals[alike], count
        ).items():
            columns[figure][alike] = values
    return columns
