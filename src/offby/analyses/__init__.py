"""Analyses: each states its queries, reads their answers, and gives figures or findings.

Throughout, an *error* is actual minus predicted, a *miss* is an absolute error, and a *lean* is a
bias. The *usual miss* is the mean miss of rows with predictions of that size. *Units* are the sets
of rows that intervals take as independent draws, and a *key* sorts rows into *segments*.
"""
