"""Values with intervals. The method follows from the kind of recipe, never from the metric."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import bdtr, ndtri

from offby.array_types import Floats, Indices
from offby.inference.design import Design
from offby.metrics.definition import Maximum, Mean, Metric, Quantile
from offby.results import Estimate, Segment
from offby.scan.evaluator import Measurement, Notes, OrderStatistics
from offby.scan.queries import Steps

NO_VARIATION = "No interval: these rows show no variation to estimate one from."
FEW_CARRY_IT = "A few rows carry this estimate, so its interval may be too narrow."
_NOT_SMOOTH = "No interval: the formula is not smooth at these values."
_TOO_FEW_BEYOND = "No interval: too few independent rows lie beyond this quantile to bound it."
_ROUNDING = 1e-11
_CARRIED_BY_FEW = 0.5  # the skew that four equal units would give
_UNITS_TO_TELL_BY = 20
_WIDEST_FALL = 9  # times. A few units can show no more than that
# Each way to steady a metric: to that scale, back from it, and the weight of its squared skew.
_SCALES: dict[str, tuple[Any, Any, float]] = {
    "plain": (np.asarray, np.asarray, 8),
    "size": (np.asarray, np.asarray, 8),
    "root": (np.sqrt, lambda root: np.maximum(root, 0) ** 2, 8),
    "log": (lambda score: np.sqrt(1 - score), lambda root: 1 - np.maximum(root, 0) ** 2, 8),
}


@dataclass(eq=False)
class Intervals:
    """A metric in each group, with NaN for no figure.

    `influence` is how far each unit moves the value. Two models' influences subtract to that of
    their difference, to which each adds its `grain`: the jump from one value to the next.
    """

    value: Floats
    low: Floats
    high: Floats
    notes: Notes
    influence: Floats | None = None
    grain: Any = 0.0
    totals: list[Floats] | None = None  # of a mean's terms, by group and unit

    @classmethod
    def of(cls, value: Floats, notes: Notes) -> "Intervals":
        return cls(value, np.full(len(value), np.nan), np.full(len(value), np.nan), notes)

    def withhold(self, groups: Any, note: Any) -> None:
        if groups.any():
            groups = groups & ~np.isnan(self.value)
            self.low[groups] = self.high[groups] = np.nan
            self.notes[groups] = note if isinstance(note, str) else note[groups]

    def estimate(self, model: str, metric: str, segment: Segment, n: int, at: int = 0) -> Estimate:
        figures = (float(own[at]) for own in (self.value, self.low, self.high))
        value, low, high = (None if figure != figure else figure for figure in figures)
        return Estimate(model, metric, segment, n, value, low, high, self.notes[at])

    @property
    def varies(self) -> bool:
        """A quantile's grain is an array, and its interval shows that the rows vary."""
        return np.ndim(self.grain) > 0 or bool(np.any(self.influence))


def is_signed(metric: Metric) -> bool:
    return metric.better == "zero" and metric.needs is None


def intervals(
    metric: Metric,
    found: Measurement,
    design: Design,
    sizes: Indices,
    weighted: bool,
    paired: bool = False,
) -> Steps[Intervals]:
    """`paired` also prepares what a comparison between models needs."""
    notes = np.empty(len(sizes), object) if found.notes is None else found.notes.copy()
    own = Intervals.of(found.values, notes)
    if isinstance(metric.recipe, Maximum):
        own.withhold(sizes > 0, "No interval: new rows can always exceed a maximum.")
        return own
    if (design.usable & ~np.isnan(found.values)).any():
        if isinstance(metric.recipe, Quantile):
            assert found.order_statistics is not None
            yield from _of_quantile(
                own, metric.recipe, found.order_statistics, design, sizes, weighted, paired
            )
        else:
            assert found.unit_totals is not None
            _of_means(own, metric, found.unit_totals, design)
        own.low[np.isnan(own.value)] = own.high[np.isnan(own.value)] = np.nan
    own.withhold(~design.usable, design.too_few)
    return own


def of_totals(metric: Metric, totals: Floats | list[Floats], design: Design) -> Intervals:
    """A mean, from the totals of its term, or of each of its terms, by group and unit."""
    assert isinstance(metric.recipe, Mean)
    totals = totals if isinstance(totals, list) else [totals]
    value = metric.recipe.of([term.sum(axis=1) / design.total for term in totals])
    own = Intervals.of(value, np.empty(len(value), object))
    _of_means(own, metric, totals, design)
    own.withhold(~design.usable, design.too_few)
    return own


@np.errstate(all="ignore")
def _of_means(own: Intervals, metric: Metric, totals: list[Floats], design: Design) -> None:
    """The jackknife, reaching further on the side of any skew. A size gets factors, not sums."""
    recipe, (steadied, restored, tail_weight) = metric.recipe, _SCALES[metric.steadied]
    assert isinstance(recipe, Mean)
    left_out = recipe.of([(np.einsum("gu->g", t)[:, None] - t) / design.rest for t in totals])
    own.influence = influence = own.value[:, None] - left_out
    own.totals, centre = totals, steadied(own.value)
    is_a_size = metric.steadied == "log" or (metric.better == "lower" and metric.bounds[0] >= 0)
    is_a_size |= metric.steadied == "size" and not (centre < 0).any()
    if is_a_size:  # a share of the value, which stays within ±1
        remaining = steadied(left_out)
        larger = np.maximum(np.maximum(remaining, centre[:, None]), np.finfo(float).tiny)
        influence = (centre[:, None] - remaining) / larger
    spread = design.spread(influence, is_signed(metric))
    t, skew = design.critical(spread), spread.skew
    further = np.abs(skew) * (2 * t * t + 1) / 6 + tail_weight * spread.tail**2
    below, above = ((t + further * (side * skew > 0)) * spread.error for side in (-1, 1))
    ends = centre - below, centre + above
    if is_a_size:
        fall = np.maximum(1 + below, np.exp(t * spread.error)).clip(max=_WIDEST_FALL)
        ends = centre / fall, centre * np.maximum(1 + above, np.exp((t * spread.error).clip(max=1)))
    ends = restored(ends[0]), restored(ends[1])
    own.low, own.high = (end(*ends).clip(*metric.bounds) for end in (np.minimum, np.maximum))

    carried = (np.abs(skew) > _CARRIED_BY_FEW) & (design.count >= _UNITS_TO_TELL_BY)
    own.notes[carried & ~np.isnan(own.value)] = FEW_CARRY_IT
    broken = ~np.isfinite(own.high - own.low)
    own.withhold(broken, _NOT_SMOOTH)
    unvarying = spread.error <= _ROUNDING * (1 if is_a_size else np.abs(centre))
    if broken.any():
        unvarying = np.where(broken, (own.influence == 0).all(axis=1), unvarying)
    own.influence[unvarying] = 0
    least, most = metric.bounds
    if recipe.then is not float or np.isinf(most - least):
        own.withhold(unvarying | (own.low == own.high), NO_VARIATION)
    elif (unvarying := unvarying & ~np.isnan(own.value)).any():
        # A bounded mean, such as a share of 100%, has an interval even so: few units can differ.
        value = own.value[unvarying]
        unseen = 1 - (design.alpha / 2) ** (1 / design.effective[unvarying])
        own.low[unvarying], own.high[unvarying] = (
            value + unseen * (b - value) for b in metric.bounds
        )
        own.notes[unvarying] = None


def _of_quantile(
    own: Intervals,
    recipe: Quantile,
    nearby: OrderStatistics,
    design: Design,
    sizes: Indices,
    weighted: bool,
    paired: bool,
) -> Steps[None]:
    """Order statistics or, under weights or dependence, Woodruff's interval."""
    q, exact = recipe.q, design.of_independent_rows and not weighted
    shares, influences = [], []
    for counted in () if exact and not paired else (True, False):
        below = nearby.weight_below(own.value, counted)
        shares.append(share := below.sum(axis=1) / design.total)
        # Ties move the share away from q, so only its design effect is carried over.
        inside = (share > 1e-12) & (share < 1 - 1e-12)
        scale = np.where(inside, np.sqrt(q * (1 - q) / (share * (1 - share))), 0)
        influences.append((below - share[:, None] * design.weights) / design.rest * scale[:, None])
    if exact:
        levels = _order_statistic_levels(sizes, q, design.alpha)
    else:
        spreads = [design.spread(influence) for influence in influences]
        least = np.sqrt(q * (1 - q) / sizes)  # never surer than independent rows would be
        reach = np.maximum(*(design.critical(s) * np.fmax(s.error, least) for s in spreads))
        levels = q + np.outer(reach, [-1, 1])
    unbounded = ~((levels[:, 0] > 0) & (levels[:, 1] < 1) & (levels[:, 0] < levels[:, 1]))
    levels[unbounded] = q
    own.low, own.high = (yield from nearby.quantiles(levels)).T.copy()
    if paired:
        slope = (own.high - own.low) / (levels[:, 1] - levels[:, 0])
        own.influence = -slope[:, None] * np.where(influences[0].any(1)[:, None], *influences)
        furthest = np.maximum(own.high - own.value, own.value - own.low)
        tied = np.maximum(shares[0] - shares[1], 1 / sizes)
        own.grain = np.minimum(slope * tied, furthest / -ndtri(design.alpha / 2))
    if (closed := (own.low == own.high) & ~unbounded & design.usable).any():
        # Ties have closed it, so it widens to the next value on each side.
        beside = yield from nearby.neighbours(own.value)
        beside = np.where(np.isfinite(beside), beside, own.value[:, None])
        own.low[closed], own.high[closed] = beside[closed].T
        own.withhold(own.low == own.high, NO_VARIATION)
    own.withhold(unbounded, _TOO_FEW_BEYOND)


def _order_statistic_levels(sizes: Indices, q: float, alpha: float) -> Floats:
    """Levels that pick the two order statistics which each miss at most alpha/2 of the time."""
    distinct, places = np.unique(sizes, return_inverse=True)
    rows, ends = distinct[:, None], []
    for tail in (alpha / 2, 1 - alpha / 2):
        # The binomial's quantile lies within a few counts of the normal's.
        first = np.floor(rows * q + ndtri(tail) * np.sqrt(rows * q * (1 - q))).astype(np.intp) - 4
        counts = first + np.arange(9)
        at_most = np.where(counts < 0, 0, bdtr(counts.clip(0, rows), rows, q))
        passed = at_most <= tail if tail < 0.5 else at_most < tail
        ends.append((first[:, 0] + passed.sum(axis=1) + (0.5 if tail > 0.5 else -0.5)) / distinct)
    levels: Floats = np.column_stack(ends)[places]
    return levels
