"""Intervals for a quantile: order statistics or, under weights or dependence, Woodruff's."""

import math
from bisect import bisect_left, bisect_right
from functools import lru_cache

import numpy as np
from scipy.special import betaincc, stdtrit

from offby.inference.assessed import NO_VARIATION, Assessed, length
from offby.inference.units import Sureness, Units, resampled_totals
from offby.metrics.definition import Floats, Quantile, Term
from offby.scan.dataset import Batch, Data
from offby.scan.selection import NARROW, Bracket, sample_for_brackets, select
from offby.scan.totals import extent, totals
from offby.scan.values import Measurement

_GRID_POINTS = 65
_GRID_REACH = 4.0  # standard errors on each side
_PAIRED_RESAMPLES = 1000


def assess_quantile(
    data: Data, recipe: Quantile, found: Measurement, units: Units, sureness: Sureness, paired: bool
) -> Assessed:
    q, value = recipe.q, found.value
    if units.independent_rows and not data.weighted:
        share_error = math.sqrt(q * (1 - q) / len(data))
        levels = list(_order_statistic_levels(len(data), q, sureness.alpha))
    else:
        share_error = _share_error(data, recipe, value, units)
        reach = stdtrit(units.freedom, 1 - sureness.alpha / 2) * share_error
        levels = [q - reach, q + reach]
    if not 0 < levels[0] < levels[1] < 1:
        note = "No interval: too few independent rows lie beyond this quantile to bound it."
        return Assessed(value, note=note)
    if paired:
        offsets = np.linspace(-_GRID_REACH, _GRID_REACH, _GRID_POINTS)
        levels += np.clip(q + share_error * offsets, 0, 1).tolist()
    low, high, *grid = _quantiles(data, recipe.term, levels, found)
    spread = (
        _resampled(data, recipe, value, np.unique(grid), units, sureness.seed) if paired else None
    )
    if low == high:
        low, high = _nearest_other_values(data, recipe.term, value)
    if low == high:
        return Assessed(value, note=NO_VARIATION, spread=spread, resampled=True)
    return Assessed(value, low, high, spread=spread, resampled=True)


def _quantiles(data: Data, term: Term, levels: list[float], found: Measurement) -> list[float]:
    """The interval's ends, which are exact, and then the grid."""
    if found.nearby and found.nearby[0].holds(found.nearby[1], levels):
        return found.nearby[1].quantiles(levels)
    sample = sample_for_brackets(data)
    if sample is None or len(levels) == 2 or max(levels) - min(levels) <= NARROW:
        return select(data, term, levels)
    # An exact grid this wide would keep too many rows, and a sample draws it finely enough.
    with np.errstate(all="ignore"):
        grid = Bracket(term, levels)(data.sample()).quantiles(levels[2:])
    return [*select(data, term, levels[:2]), *grid]


@lru_cache(maxsize=4096)
def _order_statistic_levels(rows: int, q: float, alpha: float) -> tuple[float, float]:
    """Levels that pick the two order statistics which each miss at most alpha/2 of the time."""

    def at_most(count: int) -> float:
        return float(betaincc(count + 1, rows - count, q)) if count < rows else 1.0  # binomial

    low = bisect_right(range(rows + 1), alpha / 2, key=at_most)
    high = bisect_left(range(rows + 1), 1 - alpha / 2, key=at_most) + 1
    return (low - 0.5) / rows, (high - 0.5) / rows


def _share_error(data: Data, recipe: Quantile, value: float, units: Units) -> float:
    """The standard error of the share of weight below the true quantile."""
    term, q = recipe.term, recipe.q
    sides: list[Term] = [lambda rows: rows[term] <= value, lambda rows: rows[term] < value]
    *below, weights = data.fold([totals(sides, units.starts)])[0]
    inflation = 1 / len(data)  # never surer than independent rows of equal weight would be
    for counted in below:
        share = counted.sum() / weights.sum()
        if 0 < share < 1:
            # Ties move the share away from q, so only its design effect is carried over.
            variance = length((counted - share * weights) / weights.sum()) ** 2
            variance *= units.effective / units.freedom
            inflation = max(inflation, variance / (share * (1 - share)))
    return math.sqrt(inflation * q * (1 - q))


def _resampled(
    data: Data, recipe: Quantile, value: float, grid: Floats, units: Units, seed: int
) -> Floats:
    """How far each resample of units moves the quantile, on a grid of quantiles."""
    count, term = len(units.starts), recipe.term

    def histogram(batch: Batch) -> object:
        values = batch[term]
        rows = np.flatnonzero((values > grid[0]) & (values <= grid[-1]))
        unit = units.starts.searchsorted(rows + batch.start, "right") - 1
        weight = None if batch.weight is None else batch.weight[rows]
        return np.bincount(
            unit * len(grid) + grid.searchsorted(values[rows]), weight, count * len(grid)
        )

    lowest = totals([lambda rows: rows[term] <= grid[0]], units.starts)
    (below, weights), cells = data.fold([lowest, histogram])
    at_or_below = below[:, None] + cells.reshape(count, -1).cumsum(axis=1)
    surplus = (at_or_below - recipe.q * weights[:, None]) / weights.mean()
    drawn = resampled_totals(surplus.T, seed, _PAIRED_RESAMPLES)
    first, second = (
        np.minimum((drawn < edge).sum(axis=0), len(grid) - 1) for edge in (-1e-4, 1e-4)
    )
    draws = np.where(first == second, grid[first], grid[first] / 2 + grid[second] / 2)
    spread: Floats = (draws - value) * math.sqrt(units.effective / units.freedom / len(draws))
    return spread


def _nearest_other_values(data: Data, term: Term, value: float) -> tuple[float, float]:
    """Widen an interval that ties have closed, out to the next value on each side."""
    under, over = data.fold(
        [
            extent(lambda rows: np.where(rows[term] < value, rows[term], -np.inf)),
            extent(lambda rows: np.where(rows[term] > value, rows[term], np.inf)),
        ]
    )
    low, high = (float(end) if math.isfinite(end) else value for end in (under.high, over.low))
    return low, high
