"""In which of many segments one model's loss is a multiple of another's.

Each row's loss is divided by the usual loss at its size of prediction. The test is on the logarithm
of the two models' ratio, with variances shrunk across segments (Smyth, 2004), and the false
discovery rate is controlled (Benjamini and Hochberg, 1995). In small segments it finds more than a
test of the difference does.

`new` is the model under test, and `old` is its baseline. "Freedom" is degrees of freedom.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import digamma, polygamma, stdtr

from offby.array_types import Floats, Mask
from offby.inference.design import Design, t_critical
from offby.inference.units import FEWEST_UNITS
from offby.metrics.definition import Centred, Mean, Metric, Term
from offby.scan.batch import Batch
from offby.scan.segments import SegmentBlock
from offby.scan.totals import Codes, Runs

_MOST_BANDS = 20
_ROWS_PER_BAND = 25
_ROWS_PER_FREEDOM = 4  # for heavy tails
_UNITS_PER_FREEDOM = 2  # likewise, of a stretch of time or a cluster
_FEWEST_TO_SHRINK = 5  # segments
_LEAST_ROW_VARIANCE = 1e-12  # any less is rounding
_LEAST_EXCESS_VARIANCE = 0.001  # of the logs of segments' variances. It bounds the prior's freedom
_MOST_TRIGAMMAS = 1000  # as the function is slow
_LARGEST_RATIO = 1e6


class RowLoss(NamedTuple):
    """A row term whose mean, to some power, is in proportion to a metric's error.

    For RMSE it is the squared error, and the power is 0.5. A score's error is 1 minus the score.
    """

    term: Term
    power: float

    @classmethod
    def of(cls, metric: Metric) -> "RowLoss | None":
        """The loss behind a metric, or None where it has none, as for bias or a quantile."""
        recipe, is_a_score = metric.recipe, metric.steadied == "log"
        is_a_loss = metric.is_an_error
        if not isinstance(recipe, Mean) or not (is_a_loss or is_a_score):
            return None
        term = recipe.terms[0]
        if isinstance(term, Centred):
            return None
        # A recipe is any function, so it is tried: to double the mean must twice have one effect.
        with np.errstate(all="ignore"):
            doubling_means = np.array([0.125, 0.25, 0.5])
            other_means = [np.ones(len(doubling_means))] * (len(recipe.terms) - 1)
            values = recipe.of([doubling_means, *other_means])
            power, next_power = np.diff(np.log2(1 - values if is_a_score else values))
        return cls(term, float(power)) if power > 0 and math.isclose(power, next_power) else None


@dataclass(frozen=True, eq=False)
class UsualLoss:
    """The mean loss at each size of prediction, by which a row's loss is scaled.

    Without that, a few large rows would decide a segment's ratio.
    """

    term: Term
    edges: Floats  # of bands of the two models' mean prediction
    losses: Floats  # the two models' mean loss in each band
    baseline_edges: Floats  # the same for the baseline alone, in bands of its own prediction
    baseline_losses: Floats
    tilt: float = 0  # how far the scaling moves the log of the models' ratio, over all rows

    @classmethod
    def of(cls, term: Term, new: Batch, old: Batch) -> "UsualLoss":
        """The usual losses, from both models' predictions for the same sample of rows."""

        def ratio_of_totals(scale: Floats | int) -> np.float64:
            """The ratio of the two models' total losses, with each row's divided by `scale`."""
            new_total: np.float64 = np.sum(new.weighted(new[term] / scale))
            old_total: np.float64 = np.sum(old.weighted(old[term] / scale))
            return new_total / old_total

        predicted = _mean_prediction(new, old)
        edges, losses = _losses_by_band(predicted, new[term] / 2 + old[term] / 2)
        scaled_ratio = ratio_of_totals(losses[edges.searchsorted(predicted)])
        tilt = float(np.nan_to_num(np.log(scaled_ratio / ratio_of_totals(1)), posinf=0, neginf=0))
        baseline_edges, baseline_losses = _losses_by_band(old.predicted, old[term])
        return cls(term, edges, losses, baseline_edges, baseline_losses, tilt)

    def of_rows(self, new: Batch, old: Batch) -> Floats:
        """The usual loss for each row, by the band of its mean prediction."""
        predicted, bands = _mean_prediction(new, old), np.zeros(len(new), np.uint8)
        for edge in self.edges:  # for so few edges, this is quicker than a search
            bands += predicted > edge
        return self.losses.take(bands)


def _mean_prediction(new: Batch, old: Batch) -> Floats:
    """Each row's mean of the two predictions, which favours neither and cannot overflow."""
    return new.predicted / 2 + old.predicted / 2


def _losses_by_band(predicted: Floats, losses: Floats) -> tuple[Floats, Floats]:
    """The edges of equally filled bands of the predictions, and the mean loss in each.

    The means are to be divisors, so a band with no loss takes that of all the rows, or else 1.
    """
    band_count = int(np.clip(len(predicted) // _ROWS_PER_BAND, 1, _MOST_BANDS))
    edges = np.unique(np.quantile(predicted, np.arange(1, band_count) / band_count))
    bands, losses = edges.searchsorted(predicted), np.nan_to_num(losses, posinf=0)
    rows = np.bincount(bands, minlength=len(edges) + 1)
    means = np.bincount(bands, losses, len(rows)) / np.maximum(rows, 1)
    return edges, np.where(means > 0, means, losses.mean() or 1)


class _LogRatio(NamedTuple):
    """The logarithm of the ratio of two models' total losses, in each segment of a block."""

    value: Floats
    variance: Floats  # were the rows independent
    row_influence: Floats  # of each row on its segment's value
    new_total: Floats


def _log_ratio(segments: SegmentBlock, new_losses: Floats, old_losses: Floats) -> _LogRatio:
    """Each segment's log ratio, from the rows' losses. It stays finite if one model has no loss."""
    sizes = segments.sizes
    new_total, old_total = segments.sums(new_losses), segments.sums(old_losses)
    new_total, old_total = (
        np.fmax(new_total, old_total / _LARGEST_RATIO),
        np.fmax(old_total, new_total / _LARGEST_RATIO),
    )
    influence = new_losses * (1 / new_total).repeat(sizes)
    influence -= old_losses * (1 / old_total).repeat(sizes)
    variance = segments.sums(influence * influence) * sizes / (sizes - 1)
    return _LogRatio(np.log(new_total / old_total), variance, influence, new_total)


def ratio_figures(
    usual: UsualLoss,
    new: Batch,
    old: Batch,
    segments: SegmentBlock,
    units: Runs | Codes,
    design: Design,
) -> Floats:
    """A line for each segment of a block, with the arrays of `Ratios` as its columns, in order.

    Blocks are worked apart, and the test needs all segments at once, so only these figures leave.
    """
    sizes, weight = segments.sizes, new.weight
    new_losses, old_losses = new.weighted(new[usual.term]), old.weighted(old[usual.term])
    raw = _log_ratio(segments, new_losses, old_losses)
    scale = usual.of_rows(new, old)
    scaled = _log_ratio(segments, new_losses / scale, old_losses / scale)
    effective_rows = (
        sizes if weight is None else design.group_weights**2 / segments.sums(weight * weight)
    )

    grouped_variance, grouped_freedom = np.zeros(len(sizes)), np.full(len(sizes), np.inf)
    if not design.has_independent_rows:
        unit_influence = units.sums(scaled.row_influence).reshape(len(sizes), -1)
        sampling_error = design.sampling_error_for_a_search(unit_influence, signed=False)
        variance = np.where(design.usable, sampling_error.standard_error**2, np.nan)
        # A segment that is one unit is compared with itself, so its rows are all that can vary.
        has_several = design.count > 1
        grouped_variance[has_several] = variance[has_several]
        grouped_freedom[has_several] = sampling_error.freedom[has_several] / _UNITS_PER_FREEDOM

    bands = usual.baseline_edges.searchsorted(segments.sums(old.predicted) / sizes)
    times_usual = raw.new_total / design.group_weights / usual.baseline_losses[bands]
    return np.column_stack(
        [
            scaled.value,
            scaled.variance,
            effective_rows,
            grouped_variance,
            grouped_freedom,
            raw.value,
            raw.variance,
            times_usual,
        ]
    )


@dataclass(frozen=True, eq=False)
class Ratios:
    """The ratio of a model's loss to its baseline's in each segment, and the tests of it.

    NaN stands where a segment has no figure.
    """

    power: float  # that turns a ratio of losses into one of the metric
    tilt: float  # as in UsualLoss
    scaled_log: Floats  # of the ratio of the scaled losses
    scaled_variance: Floats  # of that, were the rows independent
    effective_rows: Floats  # of equal weight
    grouped_variance: Floats  # given time and clusters: 0 without them, NaN with too few
    grouped_freedom: Floats
    raw_log: Floats  # of the ratio of the losses as they are
    raw_variance: Floats
    times_usual: Floats  # the model's mean loss, over the baseline's usual one at that size

    FIGURES = 8  # the arrays above

    @property
    def is_testable(self) -> Mask:
        """Whether each segment has enough rows, and enough units, for `shown_bound` to judge it."""
        return np.asarray((self.effective_rows >= FEWEST_UNITS) & ~np.isnan(self.grouped_variance))

    @np.errstate(all="ignore")
    def is_plainly_past(self, margin: float, rate: float) -> Mask:
        """Whether each segment is worse by over the margin, by a t test of its unscaled losses.

        Scaling can hide a fault such as a wrong unit, which moves rows to a band of its own. Rows
        count as independent, and Bonferroni's rule holds the chance of any false alarm to `rate`.
        """
        t = (self.raw_log - self._as_log_ratio(margin)) / np.sqrt(self.raw_variance)
        p_values = stdtr((self.effective_rows - 1) / _ROWS_PER_FREEDOM, -t)
        is_significant = p_values < rate / len(self.raw_log)
        return np.asarray((self.effective_rows >= FEWEST_UNITS) & is_significant)

    def _as_log_ratio(self, margin: float) -> float:
        """The log ratio of losses at which the metric is worse by this share."""
        return math.log1p(margin) / self.power

    @cached_property
    @np.errstate(all="ignore")
    def _moderated(self) -> tuple[Floats, Floats]:
        """Each segment's variance and freedom for independent rows, helped by the other segments.

        A few rows may agree by luck, so a small variance is raised toward the usual one, whose
        degrees of freedom it gains (Smyth, 2004).
        """
        rows = self.effective_rows
        freedom = np.where(rows >= FEWEST_UNITS, (rows - 1) / _ROWS_PER_FREEDOM, np.nan)
        row_variance = self.scaled_variance * rows
        is_informative = (row_variance > _LEAST_ROW_VARIANCE) & (freedom > 0)
        if np.count_nonzero(is_informative) < _FEWEST_TO_SHRINK:
            return self.scaled_variance, freedom
        prior_variance, prior_freedom = _variance_prior(
            row_variance[is_informative], freedom[is_informative]
        )
        total_freedom = prior_freedom + freedom
        shrunk = (prior_freedom * prior_variance + freedom * row_variance) / total_freedom
        # A large variance is kept, since it shows that a row or two carry the ratio.
        return np.maximum(shrunk, row_variance) / rows, total_freedom

    @np.errstate(all="ignore")
    def shown_bound(
        self, margin: float, rate: float, side: int = 1, as_independent: bool = False
    ) -> Floats:
        """A confidence bound on the metric's ratio, in each segment shown to be past the margin.

        It is the bound nearer 1, and other segments get NaN. `rate` is the false discovery rate.
        `side` is 1 for worse, and -1 for better. `as_independent` ignores time and clusters.
        """
        variance, freedom = self._moderated
        if not as_independent:
            variance = np.maximum(variance, self.grouped_variance)
            freedom = np.minimum(freedom, self.grouped_freedom)
        allowed = self._as_log_ratio(margin)
        log_ratio = side * self.scaled_log - max(side * self.tilt, 0)
        error, excess = np.sqrt(variance), log_ratio - allowed

        # Scaling weighs the rows differently, so the plain losses must lean the same way.
        raw_agrees = side * self.raw_log - allowed > np.sqrt(self.raw_variance)
        suspects = np.flatnonzero(raw_agrees & (excess > error))
        p_values = stdtr(freedom[suspects], -(excess / error)[suspects])
        threshold = _false_discovery_threshold(p_values, rate, tests=len(log_ratio))

        bounds = np.full(len(log_ratio), np.nan)
        if threshold:
            shown = suspects[p_values <= threshold]
            reach = t_critical(freedom[shown].round(1), threshold) * error[shown]
            least_log = np.minimum(log_ratio[shown] - reach, side * self.raw_log[shown])
            bounds[shown] = np.exp(side * self.power * np.maximum(least_log, allowed))
        return bounds


def _variance_prior(variances: Floats, freedom: Floats) -> tuple[float, float]:
    """The usual variance among segments, and the freedom that it is worth (Smyth, 2004).

    It is worth more, the less the variances' logarithms differ beyond what chance would give.
    """
    half_freedom = freedom / 2
    logs = np.log(variances) - digamma(half_freedom) + np.log(half_freedom)
    thinning = len(half_freedom) // _MOST_TRIGAMMAS + 1
    by_chance = polygamma(1, half_freedom[::thinning]).mean()
    prior_freedom = 1 + 2 / max(logs.var(ddof=1) - by_chance, _LEAST_EXCESS_VARIANCE)
    prior_variance = np.exp(logs.mean() + digamma(prior_freedom / 2) - np.log(prior_freedom / 2))
    return prior_variance, prior_freedom


def _false_discovery_threshold(p_values: Floats, rate: float, tests: int) -> float:
    """The p-value up to which tests count, by Benjamini and Hochberg's rule; 0 if none does.

    `p_values` may leave out those of the `tests` that could not count.
    """
    ordered = np.sort(p_values[~np.isnan(p_values)])
    thresholds = rate * np.arange(1, len(ordered) + 1) / tests
    return float(thresholds[ordered <= thresholds].max(initial=0))
