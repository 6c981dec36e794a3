"""How sure: intervals and comparisons, as closed forms over arrays of unit totals."""
