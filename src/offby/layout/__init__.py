"""Decide what each column and each row of some tables is, or ask. Only this package guesses.

`infer` applies the rules in their order, and `fit` checks a layout that the user states. Both see
the tables only through `evidence`. These words recur:

- A *case* is one thing that is predicted, and its *keys* are the columns that tell cases apart.
- A *side* is a file, or a label of a column, that holds the same cases as another does: each model
  of a long table is one, and so is each quantile level.
- A *repeat* is a column, such as a cutoff or a seed, under whose labels a case may come again.
- A *stack* is the rows of all the tables that have the same columns of predictions, or of those
  that hold the actual values.
"""
