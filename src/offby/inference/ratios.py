"""In which of many segments one model's loss is a multiple of another's.

Each row's loss is divided by the usual loss at its size of prediction. The test is on the logarithm
of the two models' ratio, with variances shrunk across segments (Smyth, 2004), and the false
discovery rate is controlled (Benjamini and Hochberg, 1995).
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.special import digamma, polygamma, stdtr

from offby.array_types import Floats, Mask
from offby.inference.design import Design, t_critical
from offby.inference.units import FEWEST_UNITS
from offby.metrics.definition import Centred, Mean, Metric, Term
from offby.scan.batch import Batch
from offby.scan.segments import SegmentBlock
from offby.scan.totals import Codes, Runs

_BANDS = 20
_ROWS_PER_BAND = 25
_ROWS_PER_FREEDOM = 4  # for heavy tails
_UNITS_PER_FREEDOM = 2  # likewise, of a stretch of time or a cluster
_FEWEST_TO_SHRINK = 5  # segments
_LARGEST_RATIO = 1e6


class RowLoss(NamedTuple):
    """A row term whose mean, to some power, is in proportion to a metric's error."""

    term: Term
    power: float

    @classmethod
    def of(cls, metric: Metric) -> "RowLoss | None":
        recipe, is_a_score = metric.recipe, metric.steadied == "log"
        is_a_loss = metric.better == "lower" and metric.bounds[0] == 0
        if not isinstance(recipe, Mean) or not (is_a_loss or is_a_score):
            return None
        if isinstance(term := recipe.terms[0], Centred):
            return None
        with np.errstate(all="ignore"):
            others = [np.ones(3)] * (len(recipe.terms) - 1)
            values = recipe.of([np.array([0.125, 0.25, 0.5]), *others])
            first, second = np.diff(np.log2(1 - values if is_a_score else values))
        return cls(term, float(first)) if first > 0 and math.isclose(first, second) else None


@dataclass(frozen=True, eq=False)
class UsualLoss:
    """Two models' mean loss, in bands of their mean prediction."""

    term: Term
    edges: Floats
    losses: Floats
    baseline_edges: Floats  # the same for the baseline alone, in bands of its own prediction
    baseline_losses: Floats
    tilt: float = 0  # how far dividing by them moves the log of the models' ratio, over all rows

    @classmethod
    def of(cls, term: Term, new: Batch, old: Batch) -> "UsualLoss":
        """From a sample of each model."""
        sizes, losses = new.predicted / 2 + old.predicted / 2, new[term] / 2 + old[term] / 2
        edges, usual = _by_band(sizes, losses)
        bands = edges.searchsorted(sizes)
        scaled, raw = (
            np.sum(new.weighted(new[term] / scale)) / np.sum(old.weighted(old[term] / scale))
            for scale in (usual[bands], 1)
        )
        tilt = float(np.nan_to_num(np.log(scaled / raw), posinf=0, neginf=0))
        return cls(term, edges, usual, *_by_band(old.predicted, old[term]), tilt)

    def at(self, new: Batch, old: Batch) -> Floats:
        sizes, bands = new.predicted / 2 + old.predicted / 2, np.zeros(len(new), np.uint8)
        for edge in self.edges:
            bands += sizes > edge
        return self.losses.take(bands)


def _by_band(sizes: Floats, losses: Floats) -> tuple[Floats, Floats]:
    """The edges of some bands of the sizes, and the mean loss in each."""
    count = int(np.clip(len(sizes) // _ROWS_PER_BAND, 1, _BANDS))
    edges = np.unique(np.quantile(sizes, np.arange(1, count) / count))
    bands, losses = edges.searchsorted(sizes), np.nan_to_num(losses, posinf=0)
    rows = np.bincount(bands, minlength=len(edges) + 1)
    means = np.bincount(bands, losses, len(rows)) / np.maximum(rows, 1)
    return edges, np.where(means > 0, means, losses.mean() or 1)


def ratio_figures(
    usual: UsualLoss,
    new: Batch,
    old: Batch,
    segments: SegmentBlock,
    units: Runs | Codes,
    design: Design,
) -> Floats:
    """For each segment of a block, the fields of `Ratios` after `tilt`."""
    sizes, weight = segments.sizes, new.weight
    losses = [batch.weighted(batch[usual.term]) for batch in (new, old)]
    raw, raw_shares, total = _log_ratio(segments, *losses)
    scale = usual.at(new, old)
    log, shares, _ = _log_ratio(segments, losses[0] / scale, losses[1] / scale)
    rows = sizes if weight is None else design.total**2 / segments.sums(weight * weight)
    variance, raw_variance = (
        segments.sums(own * own) * sizes / (sizes - 1) for own in (shares, raw_shares)
    )
    grouped, freedom = np.zeros(len(sizes)), np.full(len(sizes), np.inf)
    if not design.of_independent_rows:
        spread = design.spread_for_a_search(units.sums(shares).reshape(len(sizes), -1), False)
        # A segment that is one unit is compared with itself, so its rows are all that can vary.
        is_several = design.count > 1
        grouped[is_several] = np.where(design.usable, spread.error**2, np.nan)[is_several]
        freedom[is_several] = spread.freedom[is_several] / _UNITS_PER_FREEDOM
    bands = usual.baseline_edges.searchsorted(segments.sums(old.predicted) / sizes)
    level = total / design.total / usual.baseline_losses[bands]
    return np.column_stack([log, variance, rows, grouped, freedom, raw, raw_variance, level])


def _log_ratio(segments: SegmentBlock, new: Floats, old: Floats) -> tuple[Floats, Floats, Floats]:
    """With each row's influence on it, and the total of `new`."""
    ours, theirs = segments.sums(new), segments.sums(old)
    ours, theirs = np.fmax(ours, theirs / _LARGEST_RATIO), np.fmax(theirs, ours / _LARGEST_RATIO)
    shares = new * (1 / ours).repeat(segments.sizes) - old * (1 / theirs).repeat(segments.sizes)
    return np.log(ours / theirs), shares, ours


@dataclass(frozen=True, eq=False)
class Ratios:
    """Of one model's loss to another's, by segment. NaN where a segment has no figure."""

    power: float  # that turns a ratio of losses into one of the metric
    tilt: float  # as in UsualLoss
    log: Floats  # of the scaled losses
    variance: Floats  # of that, were the rows independent
    rows: Floats  # effective
    grouped_variance: Floats  # given time and clusters: 0 without them, NaN with too few
    grouped_freedom: Floats
    raw_log: Floats  # of the losses as they are
    raw_variance: Floats
    level: Floats  # the first model's mean loss, over the baseline's usual one at that size

    FIGURES = 8

    @property
    def is_testable(self) -> Mask:
        return np.asarray((self.rows >= FEWEST_UNITS) & ~np.isnan(self.grouped_variance))

    @np.errstate(all="ignore")
    def is_plainly_past(self, margin: float, rate: float) -> Mask:
        """On the unscaled losses, as independent rows, by Bonferroni's rule.

        Scaling can hide a fault such as a wrong unit, which moves rows to a band of its own.
        """
        score = (self.raw_log - math.log1p(margin) / self.power) / np.sqrt(self.raw_variance)
        chances = stdtr((self.rows - 1) / _ROWS_PER_FREEDOM, -score)
        return np.asarray((self.rows >= FEWEST_UNITS) & (chances < rate / len(self.log)))

    @cached_property
    @np.errstate(all="ignore")
    def _shrunk(self) -> tuple[Floats, Floats]:
        """Variances and degrees of freedom, for independent rows."""
        freedom = np.where(self.rows >= FEWEST_UNITS, (self.rows - 1) / _ROWS_PER_FREEDOM, np.nan)
        squares = self.variance * self.rows
        known = (squares > 1e-12) & (freedom > 0)
        if np.count_nonzero(known) < _FEWEST_TO_SHRINK:
            return self.variance, freedom
        halves = freedom[known] / 2
        logs = np.log(squares[known]) - digamma(halves) + np.log(halves)
        step = len(halves) // 1000 + 1  # the trigamma function is slow
        prior = 1 + 2 / max(logs.var(ddof=1) - polygamma(1, halves[::step]).mean(), 0.001)
        usual = np.exp(logs.mean() + digamma(prior / 2) - np.log(prior / 2))
        shrunk = (prior * usual + freedom * squares) / (prior + freedom)
        # A large variance is kept, since it shows that a row or two carry the ratio.
        return np.maximum(shrunk, squares) / self.rows, prior + freedom

    @np.errstate(all="ignore")
    def least(self, margin: float, rate: float, side: int = 1, as_independent: bool = False) -> Any:
        """Where a segment is shown to be past the margin, a bound on the metric's ratio; else NaN.

        `rate` is the false discovery rate. `side` is 1 for worse, and -1 for better.
        """
        (variance, freedom), allowed = self._shrunk, math.log1p(margin) / self.power
        if not as_independent:
            variance = np.maximum(variance, self.grouped_variance)
            freedom = np.minimum(freedom, self.grouped_freedom)
        log = side * self.log - max(side * self.tilt, 0)
        error, excess = np.sqrt(variance), log - allowed
        # Scaling weighs the rows differently, so the plain losses must lean the same way.
        agrees = side * self.raw_log - allowed > np.sqrt(self.raw_variance)
        suspects = np.flatnonzero(agrees & (excess > error))
        chances = stdtr(freedom[suspects], -(excess / error)[suspects])
        ordered = np.sort(chances[~np.isnan(chances)])
        bars = rate * np.arange(1, len(ordered) + 1) / len(self.log)
        bar = bars[ordered <= bars].max(initial=0)
        shown, bounds = suspects[chances <= bar if bar else []], np.full(len(self.log), np.nan)
        reach = t_critical(freedom[shown].round(1), bar) * error[shown] if bar else 0
        logs = np.minimum(log[shown] - reach, side * self.raw_log[shown])
        bounds[shown] = np.exp(side * self.power * np.maximum(logs, allowed))
        return bounds
