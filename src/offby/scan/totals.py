"""Summaries whose states are totals, counts and extremes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from offby.metrics.definition import Floats, Term
from offby.scan.dataset import Batch, Data, Indices, Summary

_RUN = 1024


def totals(terms: Sequence[Term], starts: Indices | None = None) -> Summary:
    """Weighted totals: a row per term, then one of weights; a column per unit.

    Unit k is the run of rows from `starts[k]`. Without `starts`, all rows are one unit.
    """

    def summarise(batch: Batch) -> Floats:
        size = len(batch.actual)
        columns = [batch.weighted(batch[term]) for term in terms]
        if starts is None:
            weight = size if batch.weight is None else batch.weight.sum()
            return np.array([*map(_sum, columns), weight], dtype=np.float64)[:, None]
        first, end = starts.searchsorted((batch.start + 1, batch.start + size)).tolist()
        units = slice(first - 1, end)
        cuts = np.maximum(starts[units] - batch.start, 0)
        state = np.zeros((len(terms) + 1, len(starts)))
        if batch.weight is None:
            state[-1, units] = np.concatenate((cuts[1:], (size,))) - cuts
        else:
            columns.append(batch.weight)
        for row, column in enumerate(columns):
            state[row, units] = np.add.reduceat(column, cuts, dtype=np.float64)
        return state

    return summarise


def _sum(values: Floats) -> float:
    """einsum adds faster than NumPy's pairwise sum, and over short runs about as exactly."""
    whole = len(values) - len(values) % _RUN
    total = np.add.reduce(values[whole:], dtype=np.float64)
    if whole:
        total += np.einsum("ij->i", values[:whole].reshape(-1, _RUN), dtype=np.float64).sum()
    return float(total)


def means_of(data: Data, terms: Sequence[Term]) -> list[float]:
    *sums, weight = data.fold([totals(terms)])[0][:, 0].tolist()
    return [total / weight for total in sums]


def group_totals(terms: Sequence[Term], codes: NDArray[np.integer], groups: int) -> Summary:
    """Like `totals`, with a column per group. `codes` gives each row's group."""

    def summarise(batch: Batch) -> Floats:
        group = codes[batch.span].astype(np.intp, copy=False)
        columns = [*(batch.weighted(batch[term]) for term in terms), batch.weight]
        return np.array([np.bincount(group, column, groups) for column in columns], np.float64)

    return summarise


def count(condition: Term) -> Summary:
    return lambda batch: np.count_nonzero(batch[condition])


@dataclass(slots=True)
class Extent:
    low: float
    high: float

    def __add__(self, other: "Extent") -> "Extent":
        return Extent(np.minimum(self.low, other.low), np.maximum(self.high, other.high))


def extent(term: Term) -> Summary:
    def summarise(batch: Batch) -> Extent:
        values = batch[term]
        return Extent(values.min(), values.max()) if len(values) else Extent(np.inf, -np.inf)

    return summarise


@dataclass(slots=True)
class Largest:
    """The rows with the largest values of a term, largest first and earliest among equals."""

    rows: Indices
    values: Floats
    most: int

    def __add__(self, other: "Largest") -> "Largest":
        rows, values = np.append(self.rows, other.rows), np.append(self.values, other.values)
        return _largest_of(rows, values, self.most)


def largest(term: Term, most: int, least: float = -np.inf) -> Summary:
    """Of the rows that reach `least`."""

    def summarise(batch: Batch) -> Largest:
        values = batch[term]
        # The least of so many maxima is a floor, which is quicker to find than the exact one.
        floor = values[: len(values) // most * most].reshape(most, -1).max(axis=1, initial=least)
        rows = np.flatnonzero(values >= floor.min())
        return _largest_of(rows + batch.start, values[rows], most)

    return summarise


def _largest_of(rows: Indices, values: Floats, most: int) -> Largest:
    order = np.argsort(-values, kind="stable")[:most]
    return Largest(rows[order], values[order], most)


def even_steps(steps: int, runs: int) -> Indices:
    """The first step of each of so many even runs."""
    return np.arange(runs) * steps // runs
