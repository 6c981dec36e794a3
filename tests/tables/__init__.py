"""Seeded tables whose true figures are known, and a judge of what offby makes of them.

`generate` goes through these modules in turn, and `judging` then calls offby.

    known        draws the actual values and each model's predictions, and computes the truth
    names        names their columns
    layouts      arranges them, as a `draft`
    temptations  adds columns that must change nothing
    writing      orders the rows and columns, and saves them in a format

A table must be fair. Its truth can be told from the table and its options, if only by checking
sums or sizes. Where a careful analyst might still ask, the table is marked as not `obvious`.
"""

from tables.generating import Table, generate
from tables.judging import Judgement, agree, evaluate, figures_of, judge

__all__ = ["Judgement", "Table", "agree", "evaluate", "figures_of", "generate", "judge"]
