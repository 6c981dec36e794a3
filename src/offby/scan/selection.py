"""Exact weighted quantiles without sorting the data.

A sample brackets the quantile. One pass weighs what lies below the bracket and keeps what lies
inside, and the quantile is selected there. If the bracket is crowded or misses, a histogram pass
finds one that cannot miss. A bracket that would keep too much is first narrowed, by passes that
keep a sample of what is inside. The sample affects the speed and never the answer.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from offby.metrics.definition import Floats, Term
from offby.scan.dataset import SAMPLE_ROWS, Batch, Data, effective_count

_STANDARD_ERRORS = 4.0  # a bracket misses about once in 15,000 samples
_MOST_SLACK = 0.05  # the share of rows a bracket may keep beyond the levels asked for
_HISTOGRAM_CELLS = 1024
_TIE = 1e-13  # cumulative weights this close are equal, so rescaling weights changes nothing
_FEW_INSIDE = 1024
_FEW_LEVELS = 4
_SORTED_QUICKER = 1 << 16  # up to this many values, a vector sort beats selection
_MOST_KEPT = 1 << 21  # values, however many rows there are
NARROW = 0.02  # levels this close share a bracket

Piece = tuple[Floats, Floats | None]  # values and their weights


@dataclass(slots=True)
class Kept:
    """The state of a bracket: the weight below it, the weight of all rows, and what lay inside."""

    below: float
    total: float
    pieces: list[Piece]

    def __add__(self, other: "Kept") -> "Kept":
        return Kept(self.below + other.below, self.total + other.total, self.pieces + other.pieces)

    def quantiles(self, levels: Sequence[float]) -> list[float]:
        """NumPy's `averaged_inverted_cdf`, with weights."""
        values = np.concatenate([piece for piece, _ in self.pieces])
        last = len(values) - 1
        if last < 0:
            return [math.nan] * len(levels)
        # A quantile is the mean of the first value to reach its weight and the first past it.
        reach = [q * self.total * (1 - _TIE) if q < 1 else 2 * self.total for q in levels]
        past = [q * self.total * (1 + _TIE) for q in levels]
        if all(weights is None for _, weights in self.pieces):
            ranks = [math.ceil(r - self.below) - 1 for r in reach]
            ranks += [math.floor(p - self.below) for p in past]
            ranks = [min(max(rank, 0), last) for rank in ranks]
            if len(levels) <= _FEW_LEVELS and len(values) > _SORTED_QUICKER:
                values.partition(ranks)
            else:
                values.sort()
        else:
            weights = np.concatenate([np.ones(len(v)) if w is None else w for v, w in self.pieces])
            order = values.argsort()
            running = self.below + _running_total(weights[order], self.total)
            found = [*running.searchsorted(reach), *running.searchsorted(past, "right")]
            ranks = [order[min(rank, last)] for rank in found]
        ends = values[ranks].tolist()
        return [
            a if a == b else a / 2 + b / 2 for a, b in zip(ends, ends[len(levels) :], strict=False)
        ]


@dataclass(slots=True)
class Bracket:
    """A summary that keeps the values from `low` to `high`, to find the quantiles at `levels`."""

    term: Term
    levels: Sequence[float]
    low: float = -math.inf
    high: float = math.inf
    stride: int = 1  # above 1, it keeps only a sample of them

    def __call__(self, batch: Batch) -> Kept:
        values, weight = np.asarray(batch[self.term], dtype=np.float64), batch.weight
        total = len(values) if weight is None else weight.sum()
        if self.low == -math.inf and self.high == math.inf and self.stride == 1:
            return Kept(0, total, [(values.copy(), weight)])
        under = values < self.low
        below = np.count_nonzero(under) if weight is None else batch.weighted(under).sum()
        inside = np.not_equal(values <= self.high, under, out=under).nonzero()[0]
        values, weight = values.take(inside), None if weight is None else weight.take(inside)
        if self.stride > 1:
            drawn = np.random.default_rng(batch.start).random(len(values)) < 1 / self.stride
            weight = np.ones(len(values)) if weight is None else weight
            return Kept(float(below), total, [(values[drawn], self.stride * weight[drawn])])
        if len(inside) < _FEW_INSIDE + _MOST_SLACK * len(under):
            return Kept(float(below), total, [(values, weight)])
        return Kept(float(below), total, self._pile_up_ends(values, weight))

    def holds(self, kept: Kept, levels: Sequence[float]) -> bool:
        if self.low == -math.inf and self.high == math.inf:
            return True
        inside = math.fsum(len(v) if w is None else w.sum() for v, w in kept.pieces)
        margin = 10 * _TIE * kept.total
        too_high = self.low > -math.inf and kept.below > min(levels) * kept.total - margin
        too_low = self.high < math.inf and kept.below + inside < max(levels) * kept.total + margin
        return not (too_high or too_low)

    def finish(self, data: Data, kept: Kept) -> list[float]:
        if not self.holds(kept, self.levels):
            (kept,) = data.fold([_bracket_by_histogram(data, self.term, self.levels)])
        return kept.quantiles(self.levels)

    def _pile_up_ends(self, values: Floats, weight: Floats | None) -> list[Piece]:
        """Keep a heavily tied value once. A tie that heavy is always an end of the bracket."""
        pieces: list[Piece] = []
        for end in (self.low, self.high):
            tied = values == end
            ties = np.count_nonzero(tied)
            if ties > len(values) // 8:
                pile = ties if weight is None else weight[tied].sum()
                pieces.append((np.array([end]), np.array([pile], dtype=np.float64)))
                values, weight = values[~tied], None if weight is None else weight[~tied]
        return [*pieces, (values, weight)]


def bracket(data: Data, term: Term, levels: Sequence[float], sample: Batch | None) -> Bracket:
    """A bracket that very likely holds the quantiles at `levels`."""
    if sample is None:
        return Bracket(term, levels)
    with np.errstate(all="ignore"):
        values, size = sample[term], sample.effective_rows()
    if not size > _HISTOGRAM_CELLS:
        return _bracket_by_histogram(data, term, levels)
    first, last = _widened(levels, 0, 1, size)
    low, high = Bracket(term, levels)(sample).quantiles([max(first, 0), min(last, 1)])
    found = Bracket(term, levels, low if first > 0 else -math.inf, high if last < 1 else math.inf)
    inside = float(np.mean((values > found.low) & (values < found.high)))
    if inside > max(levels) - min(levels) + _MOST_SLACK:
        return _bracket_by_histogram(data, term, levels)
    return _narrowed(data, found, inside * len(data))


def _widened(levels: Sequence[float], low: float, high: float, size: float) -> list[float]:
    """Levels that a sample of the rows between `low` and `high` very likely puts outside these."""
    ends = []
    for level, side in ((min(levels), -1), (max(levels), 1)):
        spread = math.sqrt(max((level - low) * (high - level), 0) / size) + (high - low) / size
        ends.append(level + side * _STANDARD_ERRORS * spread)
    return ends


def _narrowed(data: Data, wide: Bracket, rows_inside: float) -> Bracket:
    while rows_inside > _MOST_KEPT:
        (kept,) = data.fold([replace(wide, stride=math.ceil(2 * rows_inside / _MOST_KEPT))])
        values, weights = (np.concatenate(side) for side in zip(*kept.pieces, strict=True))
        if len(values) == 0:
            break
        low, high = kept.below / kept.total, (kept.below + weights.sum()) / kept.total
        # The sample's own total is unsure too, so it counts for less than its size.
        first, last = _widened(wide.levels, low, 2 * high - low, effective_count(weights))
        ends = kept.quantiles([max(first, 0), min(last, 1)])
        wide = replace(
            wide,
            low=ends[0] if first > low else wide.low,
            high=ends[1] if last < high else wide.high,
        )
        share = float(np.mean((values > wide.low) & (values < wide.high)))
        rows_inside *= share if share < 0.5 else 0  # the levels themselves are that far apart
    return wide


def sample_for_brackets(data: Data) -> Batch | None:
    """None where the data are so few that keeping them all is quicker."""
    size = min(len(data) // 8, SAMPLE_ROWS)
    return data.sample(size) if size > SAMPLE_ROWS // 8 else None


def select(data: Data, term: Term, levels: Sequence[float]) -> list[float]:
    """Exact quantiles of a term."""
    sample = sample_for_brackets(data)
    apart = sample is not None and len(levels) <= _FEW_LEVELS and max(levels) - min(levels) > NARROW
    groups = [[level] for level in levels] if apart else [levels]
    brackets = [bracket(data, term, group, sample) for group in groups]
    states = zip(brackets, data.fold(brackets), strict=True)
    return [value for summary, kept in states for value in summary.finish(data, kept)]


def _bracket_by_histogram(data: Data, term: Term, levels: Sequence[float]) -> Bracket:
    with np.errstate(all="ignore"):
        drawn = np.sort(data.sample()[term])
    edges = np.unique(drawn[:: len(drawn) // _HISTOGRAM_CELLS + 1])

    def histogram(batch: Batch) -> object:
        return np.bincount(edges.searchsorted(batch[term]), batch.weight, len(edges) + 1)

    at_or_below = np.cumsum(data.fold([histogram])[0])
    margin = 1e-9 * at_or_below[-1]  # far more than the rounding in these sums
    first = at_or_below.searchsorted(min(levels) * at_or_below[-1] - margin)
    last = at_or_below.searchsorted(max(levels) * at_or_below[-1] + margin, "right")
    bounds = np.concatenate([[-math.inf], edges, [math.inf, math.inf]])
    return Bracket(term, levels, bounds[first], bounds[last + 1])


def _running_total(weights: Floats, total: float) -> Floats:
    """A cumulative sum that does not drift: its coarse part adds up exactly."""
    coarse = (weights + total) - total
    running: Floats = coarse.cumsum() + (weights - coarse).cumsum()
    return running
