"""Summaries whose states are totals, counts and extremes."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from itertools import pairwise

import numpy as np

from offby.array_types import Floats, Indices, Numbers
from offby.engine.parts import PART_ROWS
from offby.metrics import terms
from offby.metrics.definition import Around, Centred, Term
from offby.scan.batch import Batch, RowBlock, sum_of
from offby.scan.queries import Summary

_FEW_RUNS = 12
_OF_THE_ACTUAL = (terms.actual, terms.absolute_actual)


@dataclass(slots=True)
class Codes:
    """A block's rows in groups, by a code below `count` for each."""

    codes: Indices
    count: int

    def sums(self, values: Numbers | None) -> Floats:
        """Each group's total or, without values, its rows."""
        from scipy.sparse import csr_array  # not before it is needed, as plain functions never do

        own = _ones(len(self.codes)) if values is None else values.astype(np.float64, copy=False)
        # A sparse row adds up its repeats at twice the speed of bincount, which holds the GIL.
        ends = np.array([0, len(own)], np.result_type(self.codes, np.int32))  # spares a cast
        row = csr_array((own, self.codes, ends), shape=(1, self.count))
        return row.toarray()[0]  # type: ignore[no-any-return]

    def at(self, rows: Indices) -> Indices:
        return self.codes[rows]

    def scaled(self, factor: int, kind: type[np.integer] = np.intp) -> Indices:
        """Each row's group times a factor, which leaves room to split each group so many ways."""
        return np.multiply(self.codes, factor, dtype=kind, casting="unsafe")


def _ones(size: int) -> Floats:
    """So many ones, which are not to be written to."""
    return _kept_ones()[:size] if size <= PART_ROWS else np.ones(size)


@cache
def _kept_ones() -> Floats:
    return np.ones(PART_ROWS)


@dataclass(slots=True)
class Runs:
    """The same, where groups from `first` on are runs of rows. These add up much faster."""

    edges: Indices
    first: int
    count: int

    @classmethod
    def of(cls, starts: Indices, block: RowBlock) -> "Runs | Codes":
        """Group k starts at the position `starts[k]`."""
        if not isinstance(block.rows, slice):
            before = np.diff(block.positions.searchsorted(starts), append=len(block.rows))
            return Codes(np.arange(len(starts)).repeat(before), len(starts))
        low, high = block.start + block.rows.start, block.start + block.rows.stop
        first, end = starts.searchsorted((low + 1, high)).tolist()
        edges = np.append(np.maximum(starts[first - 1 : end], low), high) - low
        return cls(edges, first - 1, len(starts))

    @property
    def codes(self) -> Indices:
        return self.scaled(1)

    def scaled(self, factor: int, kind: type[np.integer] = np.intp) -> Indices:
        """Each row's group times a factor, which leaves room to split each group so many ways."""
        groups = np.arange(self.first, self.first + len(self.edges) - 1, dtype=kind)
        return (groups * factor).repeat(self.edges[1:] - self.edges[:-1])

    def sums(self, values: Numbers | None) -> Floats:
        sums = np.zeros(self.count)
        own = sums[self.first : self.first + len(self.edges) - 1]
        if values is None:
            own[:] = self.edges[1:] - self.edges[:-1]
        elif len(own) == len(values):
            own[:] = values
        elif values.dtype == bool and len(own) <= _FEW_RUNS:
            own[:] = [np.count_nonzero(values[a:b]) for a, b in pairwise(self.edges.tolist())]
        else:
            np.add.reduceat(values, self.edges[:-1], dtype=np.float64, out=own)
        return sums

    def at(self, rows: Indices) -> Indices:
        before = rows.searchsorted(self.edges)
        counts = before[1:] - before[:-1]
        return np.arange(self.first, self.first + len(counts)).repeat(counts)


Groups = Callable[[Batch], Runs | Codes]


@dataclass(frozen=True, slots=True)
class TermTotals:
    """Weighted totals: a row per term, then one of weights; a column per group, or only one."""

    terms: tuple[Term, ...]
    groups: Groups | None = None

    def __call__(self, batch: Batch) -> Floats:
        groups = None if self.groups is None else self.groups(batch)

        def total(term: Term | None) -> Floats | float:
            values = batch.weight if term is None else batch.weighted(batch[term])
            if groups is not None:
                return groups.sums(values)
            return len(batch) if values is None else sum_of(values)

        def shared_total(term: Term | None) -> Floats | float:
            if term is None or is_of_the_actual(term):  # it is the same for every model
                return batch.block.shared((term, self.groups), lambda: total(term))
            return total(term)

        totals = map(shared_total if batch.is_shared else total, (*self.terms, None))
        return np.array([*totals], np.float64).reshape(len(self.terms) + 1, -1)


def is_of_the_actual(term: Term | Centred) -> bool:
    own = term.term if isinstance(term, Around) else term
    return own.about == (terms.actual,) if isinstance(own, Centred) else own in _OF_THE_ACTUAL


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
    """The positions of the largest values, largest first and earliest among equals."""

    rows: Indices
    values: Floats
    most: int

    @classmethod
    def of(cls, rows: Indices, values: Floats, most: int) -> "Largest":
        order = np.argsort(-values, kind="stable")[:most]
        return cls(rows[order], values[order], most)

    def __add__(self, other: "Largest") -> "Largest":
        if len(self.rows) == self.most and not (other.values[:1] > self.values[-1]).any():
            return self
        rows, values = np.append(self.rows, other.rows), np.append(self.values, other.values)
        return self.of(rows, values, self.most)


def largest(term: Callable[[Batch], Floats], most: int, least: float) -> Summary:
    """Of the rows that reach `least`, which a sample can tell."""

    def summarise(batch: Batch) -> Largest:
        values = term(batch)
        rows = np.flatnonzero(values >= least)
        return Largest.of(batch.block.positions_of(rows), values[rows], most)

    return summarise
