"""The layouts. Each takes a `Chance` and about how many rows to write, and returns a `Draft`."""

from tables.layouts import backtests, columns, files, questions, subsets, totals

LAYOUTS = [
    *columns.LAYOUTS,
    *files.LAYOUTS,
    *backtests.LAYOUTS,
    *subsets.LAYOUTS,
    *totals.LAYOUTS,
    *questions.LAYOUTS,
]
