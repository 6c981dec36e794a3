"""Turn tables into Predictions as a layout says. This runs once, may refuse, and never guesses.

`pipeline` runs the steps, in this order:

1. `sources` reads the tables into stacks, and `filters` drops the rows that the layout leaves out.
2. `assembly` makes a row for each case. For long or joined tables, `widen` and `pairing` do that.
3. `selection` and `latest` choose the cases, `history` scales them, and `sums` adds them up.
4. `survey` makes one pass over them, from which `refusals`, `schema` and `finish` work.
"""
