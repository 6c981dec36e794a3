"""Exact weighted quantiles without sorting the data.

A sample brackets the quantile. One pass weighs what lies below the bracket and keeps what lies
inside, and the quantile is selected there. If the bracket is crowded or misses, a histogram pass
finds one that cannot miss. A bracket that would keep too much is first narrowed, by passes that
keep a sample of what is inside. The sample affects the speed and never the answer.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from offby.array_types import Floats, Numbers
from offby.engine.store import SAMPLE_ROWS
from offby.metrics.definition import Term
from offby.scan.batch import Batch, effective_count, sum_of
from offby.scan.queries import ModelRows, Steps, together
from offby.scan.totals import Groups

_STANDARD_ERRORS = 4.0  # a bracket misses about once in 15,000 samples
_MOST_SLACK = 0.05  # the share of rows a bracket may keep beyond the levels asked for
_HISTOGRAM_CELLS = 1024
_TIE = 1e-13  # cumulative weights this close are equal, so rescaling weights changes nothing
_FEW_INSIDE = 1024
_WORTH_SELECTING, _MOST_SELECTED = 10_000, 4  # values, and ranks among them. Else a sort is quicker
_MOST_KEPT = 1 << 21  # values, however many rows there are


class KeptValues(NamedTuple):
    values: Floats
    weights: Floats | None
    units: Numbers | None = None

    def where(self, rows: Any) -> "KeptValues":
        return KeptValues(*(None if own is None else own[rows] for own in self))  # type: ignore[arg-type]


def weights_to_pass(levels: Any, total: Any) -> tuple[Any, Any]:
    """A quantile is the mean of the first value to reach one weight, and the first past another.

    That is NumPy's `averaged_inverted_cdf`, with weights.
    """
    return levels * total * (1 - _TIE) + (levels >= 1) * total, levels * total * (1 + _TIE)


def running_total(weights: Floats, total: Any) -> Floats:
    """A cumulative sum that does not drift: its coarse part adds up exactly."""
    coarse = (weights + total) - total
    running: Floats = coarse.cumsum(axis=-1) + (weights - coarse).cumsum(axis=-1)
    return running


@dataclass(slots=True)
class Kept:
    """The state of a bracket: the weight below it, the weight of all rows, and what lay inside."""

    below: float
    total: float
    pieces: list[KeptValues]
    below_by_unit: Any = 0

    def __add__(self, other: "Kept") -> "Kept":
        return Kept(
            self.below + other.below,
            self.total + other.total,
            self.pieces + other.pieces,
            self.below_by_unit + other.below_by_unit,
        )

    def joined(self) -> KeptValues:
        if len(self.pieces) > 1:
            values, weights, units = zip(*self.pieces, strict=True)
            weighted = any(own is not None for own in weights)
            filled = (np.ones(len(v)) if w is None else w for v, w, _ in self.pieces)
            whole = KeptValues(
                np.concatenate(values),
                np.concatenate([*filled]) if weighted else None,
                None if units[0] is None else np.concatenate(units),
            )
            self.pieces = [whole]
        return self.pieces[0]

    def quantiles(self, levels: Sequence[float]) -> list[float]:
        values, weights, _ = self.joined()
        last = len(values) - 1
        if last < 0:
            return [math.nan] * len(levels)
        marks = [weights_to_pass(q, self.total) for q in levels]
        if weights is None:
            ranks = [math.ceil(reach - self.below) - 1 for reach, _ in marks]
            ranks += [math.floor(past - self.below) for _, past in marks]
            ranks = [min(max(rank, 0), last) for rank in ranks]
            ends = _at_ranks(values, ranks)
        else:
            order, (reach, past) = values.argsort(), zip(*marks, strict=True)
            running = self.below + running_total(weights[order], self.total)
            found = [*running.searchsorted(reach), *running.searchsorted(past, "right")]
            ends = [float(values[order[min(rank, last)]]) for rank in found]
        return [
            a if a == b else a / 2 + b / 2 for a, b in zip(ends, ends[len(levels) :], strict=False)
        ]


@dataclass(frozen=True, slots=True)
class Bracket:
    """A summary that keeps the values from `low` to `high`, and with `units`, whose each is."""

    term: Term
    low: float = -math.inf
    high: float = math.inf
    units: Groups | None = None
    stride: int = 1  # above 1, it keeps only a sample of them

    def __call__(self, batch: Batch) -> Kept:
        values, weight = np.asarray(batch[self.term], dtype=np.float64), batch.weight
        total = batch.total_weight
        units = self.units(batch) if self.units else None
        if self.keeps_all and self.stride == 1:
            return Kept(
                0, total, [KeptValues(values.copy(), weight, units.codes if units else None)]
            )
        under = values < self.low
        by_unit: Any = 0
        if units:
            by_unit = units.sums(batch.weighted(under))
            below = by_unit.sum()
        else:
            below = np.count_nonzero(under) if weight is None else sum_of(batch.weighted(under))
        inside = np.not_equal(values <= self.high, under, out=under).nonzero()[0]
        weight = None if weight is None else weight.take(inside)
        piece = KeptValues(
            values.take(inside), weight, units.at(inside).astype(np.int16) if units else None
        )
        if self.stride > 1:
            drawn = np.random.default_rng(int(below)).random(len(inside)) < 1 / self.stride
            weight = np.ones(len(inside)) if weight is None else weight
            return Kept(below, total, [KeptValues(piece.values, self.stride * weight).where(drawn)])
        few = len(inside) < _FEW_INSIDE + _MOST_SLACK * len(under)
        return Kept(float(below), total, [piece] if few else self._with_ends_piled(piece), by_unit)

    @property
    def keeps_all(self) -> bool:
        return self.low == -math.inf and self.high == math.inf

    def holds(self, kept: Kept, levels: Sequence[float]) -> bool:
        if self.keeps_all:
            return True
        values, weights, _ = kept.joined()
        inside = len(values) if weights is None else weights.sum()
        margin = 10 * _TIE * kept.total
        too_high = self.low > -math.inf and kept.below > min(levels) * kept.total - margin
        too_low = self.high < math.inf and kept.below + inside < max(levels) * kept.total + margin
        return not (too_high or too_low)

    def _with_ends_piled(self, piece: KeptValues) -> list[KeptValues]:
        """Keep a heavily tied value once a unit. A tie that heavy is always an end."""
        pieces = []
        for end in (self.low, self.high):
            tied = piece.values == end
            if np.count_nonzero(tied) > len(tied) // 8:
                _, weights, units = piece.where(tied)
                if units is None:
                    pile = np.array([tied.sum() if weights is None else weights.sum()], float)
                else:
                    pile = np.bincount(units, weights).astype(np.float64)
                    units, pile = np.flatnonzero(pile).astype(np.int16), pile[pile > 0]
                pieces.append(KeptValues(np.full(len(pile), end), pile, units))
                piece = piece.where(~tied)
        return [*pieces, piece]


def bracket(data: ModelRows, term: Term, q: float, units: Groups | None = None) -> Steps[Bracket]:
    """A bracket that very likely holds a quantile. Where rows are few, it keeps them all."""
    if data.size <= SAMPLE_ROWS:
        return Bracket(term, units=units)
    sample = data.sample()
    values = sample[term]
    size = len(sample) if sample.weight is None else effective_count(sample.weight)
    if size > _HISTOGRAM_CELLS:
        # The bracket also holds the ends of the quantile's interval, for independent rows.
        first, last = _widened(q, 0, 1, size / (1 + bool(units) * math.sqrt(size / data.size)) ** 2)
        low, high = Bracket(term)(sample).quantiles([max(first, 0), min(last, 1)])
        low, high = low if first > 0 else -math.inf, high if last < 1 else math.inf
        inside = np.count_nonzero((values > low) & (values < high)) / len(values)
        if inside <= _MOST_SLACK:
            narrow = yield from _narrowed(data, Bracket(term, low, high), q, inside * data.size)
            return replace(narrow, units=units)
    return (yield from _by_histogram(data, term, q, units))


def settled(data: ModelRows, tried: Bracket, kept: Kept, q: float) -> Steps[tuple[Bracket, Kept]]:
    """These if they hold the quantile, or else a bracket that does, with its state."""
    if not tried.holds(kept, [q]):
        tried = yield from _by_histogram(data, tried.term, q, tried.units)
        (kept,) = yield data.ask(tried)
    return tried, kept


def select(data: ModelRows, term: Term, q: float) -> Steps[float]:
    tried = yield from bracket(data, term, q)
    (kept,) = yield data.ask(tried)
    _, kept = yield from settled(data, tried, kept, q)
    return kept.quantiles([q])[0]


@dataclass(slots=True)
class Nearby:
    """The values round a quantile of all the rows, as one group: enough for its interval."""

    data: ModelRows
    bracket: Bracket
    kept: Kept
    units: int

    def quantiles(self, levels: Floats) -> Steps[Floats]:
        wanted = levels[0].tolist()
        if self.bracket.holds(self.kept, wanted):
            return np.array([self.kept.quantiles(wanted)])
        found = yield from together(select(self.data, self.bracket.term, q) for q in wanted)
        return np.array([found])

    def weight_below(self, limit: Floats, with_ties: bool = True) -> Floats:
        """By unit, and NaN where the limit lies outside the bracket."""
        if not self.bracket.low <= limit[0] <= self.bracket.high:
            return np.full((1, self.units), np.nan)
        values, weights, units = self.kept.joined()
        is_below = values <= limit if with_ties else values < limit
        weights = is_below * (1.0 if weights is None else weights)
        assert units is not None
        below: Floats = self.kept.below_by_unit + np.bincount(units, weights, self.units)
        return below[None].astype(np.float64)

    def neighbours(self, value: Floats) -> Steps[Floats]:
        """The next value on each side, or an infinite one."""
        term, middle = self.bracket.term, value[0]

        def nearest(batch: Batch) -> list[tuple[float, float]]:
            values = batch[term].astype(np.float64, copy=False)
            under = np.where(values < middle, values, -np.inf).max(initial=-np.inf)
            return [(under, np.where(values > middle, values, np.inf).min(initial=np.inf))]

        (found,) = yield self.data.ask(nearest)
        return np.array([[max(low for low, _ in found), min(high for _, high in found)]])


def _at_ranks(values: Floats, ranks: list[int]) -> list[float]:
    """The values that would stand at these places, were they sorted."""
    if len(values) < _WORTH_SELECTING or len(ranks) > _MOST_SELECTED:
        ordered = np.sort(values)
    else:
        ordered, start = values.copy(), 0
        for rank in sorted(set(ranks)):  # NumPy vectorises only the selection of a single rank
            ordered[start:].partition(rank - start)
            start = rank + 1
    picked: list[float] = ordered[ranks].tolist()
    return picked


def _widened(q: float, low: float, high: float, size: float) -> tuple[float, float]:
    """Levels that a sample of the rows between `low` and `high` very likely puts outside `q`."""
    spread = math.sqrt(max((q - low) * (high - q), 0) / size) + (high - low) / size
    return q - _STANDARD_ERRORS * spread, q + _STANDARD_ERRORS * spread


def _narrowed(data: ModelRows, wide: Bracket, q: float, rows_inside: float) -> Steps[Bracket]:
    while rows_inside > _MOST_KEPT:
        (kept,) = yield data.ask(replace(wide, stride=math.ceil(2 * rows_inside / _MOST_KEPT)))
        values, weights, _ = kept.joined()
        if len(values) == 0:
            break
        low, high = kept.below / kept.total, (kept.below + weights.sum()) / kept.total
        # The sample's own total is unsure too, so it counts for less than its size.
        first, last = _widened(q, low, 2 * high - low, effective_count(weights))
        ends = kept.quantiles([max(first, 0), min(last, 1)])
        wide = replace(
            wide,
            low=ends[0] if first > low else wide.low,
            high=ends[1] if last < high else wide.high,
        )
        share = float(np.mean((values > wide.low) & (values < wide.high)))
        rows_inside *= share if share < 0.5 else 0
    return wide


def _by_histogram(data: ModelRows, term: Term, q: float, units: Groups | None) -> Steps[Bracket]:
    drawn = np.sort(data.sample()[term])
    edges = np.unique(drawn[:: len(drawn) // _HISTOGRAM_CELLS + 1])

    def histogram(batch: Batch) -> object:
        return np.bincount(edges.searchsorted(batch[term]), batch.weight, len(edges) + 1)

    at_or_below = np.cumsum((yield data.ask(histogram))[0])
    margin = 1e-9 * at_or_below[-1]  # far more than the rounding in these sums
    first = at_or_below.searchsorted(q * at_or_below[-1] - margin)
    last = at_or_below.searchsorted(q * at_or_below[-1] + margin, "right")
    bounds = np.concatenate([[-math.inf], edges, [math.inf, math.inf]])
    return Bracket(term, bounds[first], bounds[last + 1], units)
