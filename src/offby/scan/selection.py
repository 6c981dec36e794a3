"""Exact weighted quantiles without sorting the data.

A sample brackets the quantile. One pass weighs what lies below the bracket and keeps what lies
inside, and the quantile is selected there. If the bracket is crowded or misses, a histogram pass
finds one that cannot miss. A bracket that would keep too much is first narrowed, by passes that
keep a sample of what is inside. The sample affects the speed and never the answer.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeVar

import numpy as np

from offby.array_types import Floats, Integers, Mask, Numbers
from offby.engine.store import SAMPLE_ROWS
from offby.metrics.definition import Term
from offby.scan.batch import Batch, effective_count, sum_of
from offby.scan.queries import ModelRows, Steps, together
from offby.scan.totals import Groups

_STANDARD_ERRORS = 4.0  # a bracket misses about once in 15,000 samples
_MOST_SLACK = 0.05  # the share of rows a bracket may keep beyond the levels asked for
_HISTOGRAM_CELLS = 1024
_TIE = 1e-13  # cumulative weights this close are equal, so rescaling weights changes nothing
_FEW_INSIDE = 1024  # values that a block may keep, beyond its slack, before ties are looked for
_HEAVY_TIE = 8  # a tie is heavy if it holds more than one in so many of the values kept
# A sort is quicker than selection for fewer values, or for more ranks among them.
_FEWEST_VALUES_TO_SELECT = 10_000
_MOST_RANKS_TO_SELECT = 4
_MOST_KEPT = 1 << 21  # values, however many rows there are

Levels = TypeVar("Levels", float, Floats)  # of one quantile, or of many


class KeptValues(NamedTuple):
    """Some of a term's values that lay inside a bracket, with the weight and the unit of each."""

    values: Floats
    weights: Floats | None  # None where all are 1
    units: Integers | None = None  # None where no interval is wanted

    def where(self, chosen: Mask) -> "KeptValues":
        """The chosen values, with their weights and units."""
        return KeptValues(
            self.values[chosen],
            None if self.weights is None else self.weights[chosen],
            None if self.units is None else self.units[chosen],
        )

    def weights_or_ones(self) -> Floats:
        """Each value's weight, always as an array."""
        return np.ones(len(self.values)) if self.weights is None else self.weights


def weights_to_pass(levels: Levels, total: Levels) -> tuple[Levels, Levels]:
    """The two cumulative weights that locate a quantile among sorted values of this total weight.

    The quantile is the mean of the first value to reach the one, and the first to pass the other.
    That is NumPy's `averaged_inverted_cdf`, with weights.
    """
    # Level 1 is put out of reach, so that it gives the last value, however little that weighs.
    out_of_reach = (levels >= 1) * total
    return levels * total * (1 - _TIE) + out_of_reach, levels * total * (1 + _TIE)


def running_total(weights: Floats, total: float | Floats) -> Floats:
    """A cumulative sum along the last axis that does not drift.

    Each weight is split in two. The coarse part is rounded to the precision of `total`, and so
    adds up exactly. The rest is too small for its rounding to matter.
    """
    coarse = (weights + total) - total
    running: Floats = coarse.cumsum(axis=-1) + (weights - coarse).cumsum(axis=-1)
    return running


@dataclass(slots=True)
class Kept:
    """The state of a bracket: the weight below it, the weight of all rows, and what lay inside."""

    below: float
    total: float
    pieces: list[KeptValues]
    below_by_unit: Floats | int = 0  # it stays 0 without units

    def __add__(self, other: "Kept") -> "Kept":
        return Kept(
            self.below + other.below,
            self.total + other.total,
            self.pieces + other.pieces,
            self.below_by_unit + other.below_by_unit,
        )

    def joined(self) -> KeptValues:
        """All that lay inside, as one piece. It replaces the pieces, so they are joined once."""
        if len(self.pieces) > 1:
            self.pieces = [_concatenated(self.pieces)]
        return self.pieces[0]

    def quantiles(self, levels: Sequence[float]) -> list[float]:
        """The quantiles of all the rows, if the bracket holds them, or NaN if it kept nothing."""
        values, weights, _ = self.joined()
        last = len(values) - 1
        if last < 0:
            return [math.nan] * len(levels)
        marks = [weights_to_pass(q, self.total) for q in levels]
        # `ranks` and `ends` are of each level's lower value, and then of each one's upper value.
        if weights is None:
            ranks = [math.ceil(to_reach - self.below) - 1 for to_reach, _ in marks]
            ranks += [math.floor(to_pass - self.below) for _, to_pass in marks]
            ends = _at_ranks(values, [min(max(rank, 0), last) for rank in ranks])
        else:
            order = values.argsort()
            running = self.below + running_total(weights[order], self.total)
            to_reach, to_pass = zip(*marks, strict=True)
            ranks = [*running.searchsorted(to_reach), *running.searchsorted(to_pass, "right")]
            ends = [float(values[order[min(rank, last)]]) for rank in ranks]
        pairs = zip(ends, ends[len(levels) :], strict=False)
        return [lower if lower == upper else lower / 2 + upper / 2 for lower, upper in pairs]


@dataclass(frozen=True, slots=True)
class Bracket:
    """A summary that keeps a term's values from `low` to `high`, and weighs those below.

    With no ends it keeps them all, which gives any quantile of a single batch.
    """

    term: Term
    low: float = -math.inf
    high: float = math.inf
    units: Groups | None = None  # with these, it also notes each value's unit, for an interval
    stride: int = 1  # above 1, it keeps a sample of about one value in so many

    def __call__(self, batch: Batch) -> Kept:
        """The bracket's state over one batch."""
        values, weight = np.asarray(batch[self.term], dtype=np.float64), batch.weight
        total = batch.total_weight
        units = self.units(batch) if self.units else None
        if self.keeps_all and self.stride == 1:
            every_value = KeptValues(values.copy(), weight, units.codes if units else None)
            return Kept(0, total, [every_value])

        is_below = values < self.low
        below_by_unit: Floats | int = 0
        if units:
            below_by_unit = units.sums(batch.weighted(is_below))
            below = float(below_by_unit.sum())
        elif weight is None:
            below = float(np.count_nonzero(is_below))
        else:
            below = sum_of(batch.weighted(is_below))
        # Inside is up to `high` and not below. It overwrites `is_below`, to spare an array.
        inside = np.not_equal(values <= self.high, is_below, out=is_below).nonzero()[0]
        piece = KeptValues(
            values.take(inside),
            None if weight is None else weight.take(inside),
            units.groups_of(inside).astype(np.int16) if units else None,
        )
        if self.stride > 1:
            return Kept(below, total, [self._thinned(piece, seed=int(below))])
        is_crowded = len(inside) >= _FEW_INSIDE + _MOST_SLACK * len(values)
        pieces = self._with_ends_piled(piece) if is_crowded else [piece]
        return Kept(below, total, pieces, below_by_unit)

    @property
    def keeps_all(self) -> bool:
        """Whether it has no ends, and so cannot miss."""
        return self.low == -math.inf and self.high == math.inf

    def holds(self, kept: Kept, levels: Sequence[float]) -> bool:
        """Whether its state shows that the quantiles at all these levels lie safely inside it."""
        if self.keeps_all:
            return True
        values, weights, _ = kept.joined()
        inside = len(values) if weights is None else weights.sum()
        margin = 10 * _TIE * kept.total  # at a tie, the quantile also needs the value beyond
        too_high = self.low > -math.inf and kept.below > min(levels) * kept.total - margin
        too_low = self.high < math.inf and kept.below + inside < max(levels) * kept.total + margin
        return not (too_high or too_low)

    def _thinned(self, piece: KeptValues, seed: int) -> KeptValues:
        """A random one in `stride` of the values, each weighted to stand for that many."""
        is_drawn = np.random.default_rng(seed).random(len(piece.values)) < 1 / self.stride
        return KeptValues(piece.values, self.stride * piece.weights_or_ones()).where(is_drawn)

    def _with_ends_piled(self, piece: KeptValues) -> list[KeptValues]:
        """The same values in less memory: a heavy tie is kept once a unit, with all its weight.

        Only the ends are looked at, since a tie that heavy is always an end.
        """
        piles = []
        for end in (self.low, self.high):
            is_tied = piece.values == end
            if np.count_nonzero(is_tied) > len(is_tied) // _HEAVY_TIE:
                piles.append(_piled(piece.where(is_tied), end))
                piece = piece.where(~is_tied)
        return [*piles, piece]


def bracket(data: ModelRows, term: Term, q: float, units: Groups | None = None) -> Steps[Bracket]:
    """A bracket that very likely holds a quantile. Where rows are few, it keeps them all."""
    if data.size <= SAMPLE_ROWS:
        return Bracket(term, units=units)
    sample = data.sample()
    values = sample[term]
    size = len(sample) if sample.weight is None else effective_count(sample.weight)
    if size > _HISTOGRAM_CELLS:  # a smaller sample would place it less well than a histogram
        if units:  # widen it to hold the ends of the quantile's interval too, for independent rows
            size /= (1 + math.sqrt(size / data.size)) ** 2
        low_level, high_level = _levels_round(q, 0, 1, size)
        low, high = Bracket(term)(sample).quantiles([max(low_level, 0), min(high_level, 1)])
        low = low if low_level > 0 else -math.inf
        high = high if high_level < 1 else math.inf
        share_inside = np.count_nonzero((values > low) & (values < high)) / len(values)
        if share_inside <= _MOST_SLACK:
            wide = Bracket(term, low, high)
            narrow = yield from _narrowed(data, wide, q, rows_inside=share_inside * data.size)
            return replace(narrow, units=units)
    return (yield from _by_histogram(data, term, q, units))


def settled(data: ModelRows, tried: Bracket, kept: Kept, q: float) -> Steps[tuple[Bracket, Kept]]:
    """A bracket that holds the quantile, with its state: the one tried, unless that missed."""
    if tried.holds(kept, [q]):
        return tried, kept
    sure = yield from _by_histogram(data, tried.term, q, tried.units)
    return sure, (yield from data.summarise(sure))


def select(data: ModelRows, term: Term, q: float) -> Steps[float]:
    """The exact weighted quantile `q` of a term over all the rows, usually from one pass."""
    tried = yield from bracket(data, term, q)
    kept = yield from data.summarise(tried)
    _, kept = yield from settled(data, tried, kept, q)
    return kept.quantiles([q])[0]


@dataclass(slots=True)
class BracketedValues:
    """The values round a quantile of all the rows, as the `OrderStatistics` of a single group.

    What the bracket kept is usually enough for the quantile's interval, with no further pass.
    """

    data: ModelRows
    bracket: Bracket
    kept: Kept
    unit_count: int

    def quantiles(self, levels: Floats) -> Steps[Floats]:
        """The quantiles at one line of levels. If any lies outside the bracket, it asks anew."""
        wanted = levels[0].tolist()
        if self.bracket.holds(self.kept, wanted):
            return np.array([self.kept.quantiles(wanted)])
        quantiles = yield from together(select(self.data, self.bracket.term, q) for q in wanted)
        return np.array([quantiles])

    def weight_below(self, limit: Floats, with_ties: bool = True) -> Floats:
        """Each unit's weight of rows under the limit, or NaN if that lies outside the bracket."""
        if not self.bracket.low <= limit[0] <= self.bracket.high:
            return np.full((1, self.unit_count), np.nan)
        values, weights, units = self.kept.joined()
        assert units is not None
        is_below = values <= limit if with_ties else values < limit
        weights_below = is_below * (1.0 if weights is None else weights)
        below = self.kept.below_by_unit + np.bincount(units, weights_below, self.unit_count)
        return below[None].astype(np.float64)

    def neighbours(self, value: Floats) -> Steps[Floats]:
        """The next value below and above a value, or an infinite one. It takes a pass."""
        term, middle = self.bracket.term, value[0]

        def nearest(batch: Batch) -> list[tuple[float, float]]:
            """One batch's pair of neighbours, in a list so that states merge by joining."""
            values = batch[term].astype(np.float64, copy=False)
            below = np.where(values < middle, values, -np.inf).max(initial=-np.inf)
            above = np.where(values > middle, values, np.inf).min(initial=np.inf)
            return [(below, above)]

        pairs = yield from self.data.summarise(nearest)
        return np.array([[max(below for below, _ in pairs), min(above for _, above in pairs)]])


def _concatenated(pieces: list[KeptValues]) -> KeptValues:
    """Several pieces as one. A piled tie has weights even where rows have none, so some may."""
    weights = None
    if any(piece.weights is not None for piece in pieces):
        weights = np.concatenate([piece.weights_or_ones() for piece in pieces])
    units = [piece.units for piece in pieces if piece.units is not None]  # all have them, or none
    values = np.concatenate([piece.values for piece in pieces])
    return KeptValues(values, weights, np.concatenate(units) if units else None)


def _piled(tied: KeptValues, value: float) -> KeptValues:
    """Copies of one value as a single entry with all their weight, or as one for each unit."""
    if tied.units is None:
        weight = len(tied.values) if tied.weights is None else tied.weights.sum()
        return KeptValues(np.full(1, value), np.array([weight], np.float64))
    by_unit = np.bincount(tied.units, tied.weights).astype(np.float64)
    units = np.flatnonzero(by_unit).astype(np.int16)
    weights = by_unit[by_unit > 0]
    return KeptValues(np.full(len(weights), value), weights, units)


def _at_ranks(values: Floats, ranks: list[int]) -> list[float]:
    """The values that would stand at these places, were they sorted."""
    if len(values) < _FEWEST_VALUES_TO_SELECT or len(ranks) > _MOST_RANKS_TO_SELECT:
        ordered = np.sort(values)
    else:
        ordered, start = values.copy(), 0
        for rank in sorted(set(ranks)):  # NumPy vectorises only the selection of a single rank
            ordered[start:].partition(rank - start)
            start = rank + 1
    picked: list[float] = ordered[ranks].tolist()
    return picked


def _levels_round(q: float, low: float, high: float, size: float) -> tuple[float, float]:
    """Two levels whose quantiles in a sample very likely enclose the quantile `q` of all the rows.

    The sample has `size` of the rows between the levels `low` and `high`. The margin is some
    binomial standard errors of a level, each with the step of one sampled row added.
    """
    spread = math.sqrt(max((q - low) * (high - q), 0) / size) + (high - low) / size
    return q - _STANDARD_ERRORS * spread, q + _STANDARD_ERRORS * spread


def _narrowed(data: ModelRows, wide: Bracket, q: float, rows_inside: float) -> Steps[Bracket]:
    """A bracket for the quantile `q` that keeps few enough values to fit in memory.

    Each pass samples what is inside, and moves the ends in to where that sample puts the quantile.
    """
    while rows_inside > _MOST_KEPT:
        stride = math.ceil(2 * rows_inside / _MOST_KEPT)
        kept = yield from data.summarise(replace(wide, stride=stride))
        values, weights, _ = kept.joined()
        if len(values) == 0:
            break
        assert weights is not None  # a sampled value stands for several
        low_level = kept.below / kept.total
        high_level = (kept.below + weights.sum()) / kept.total
        # The sample's own total is unsure too, so it counts for less than its size.
        size = effective_count(weights)
        new_low_level, new_high_level = _levels_round(
            q, low_level, 2 * high_level - low_level, size
        )
        low, high = kept.quantiles([max(new_low_level, 0), min(new_high_level, 1)])
        wide = replace(
            wide,
            low=low if new_low_level > low_level else wide.low,
            high=high if new_high_level < high_level else wide.high,
        )
        share_left = float(np.mean((values > wide.low) & (values < wide.high)))
        if share_left >= 0.5:  # another pass would gain too little
            break
        rows_inside *= share_left
    return wide


def _by_histogram(data: ModelRows, term: Term, q: float, units: Groups | None) -> Steps[Bracket]:
    """A bracket that cannot miss the quantile `q`, from a pass that weighs all the rows in cells.

    The cells' edges are evenly spaced ranks of the sample.
    """
    drawn = np.sort(data.sample()[term])
    edges = np.unique(drawn[:: len(drawn) // _HISTOGRAM_CELLS + 1])

    def histogram(batch: Batch) -> Numbers:
        return np.bincount(edges.searchsorted(batch[term]), batch.weight, len(edges) + 1)

    at_or_below = np.cumsum((yield from data.summarise(histogram)))
    total = at_or_below[-1]
    margin = 1e-9 * total  # far more than the rounding in these sums
    first_cell = at_or_below.searchsorted(q * total - margin)
    last_cell = at_or_below.searchsorted(q * total + margin, "right")  # it may be one past the end
    bounds = np.concatenate([[-math.inf], edges, [math.inf, math.inf]])
    return Bracket(term, bounds[first_cell], bounds[last_cell + 1], units)
