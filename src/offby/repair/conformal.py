"""Split-conformal ranges round a corrected prediction.

A row's score is its error over the usual miss at that size of prediction, which a `Spread` gives.
A range reaches as far as a quantile of the scores, on each side. `level` is its coverage.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from offby.array_types import Floats, Indices, Mask
from offby.repair.aim import Aim, weighted_mean
from offby.repair.folds import FoldSplit
from offby.repair.regression import even_cuts, least_squares, monotone_fit, prediction_bins
from offby.results.calibration import Correction, Reach, Spread
from offby.scan.batch import Batch, effective_count

_ROWS_FOR_A_WIDTH = 20
_SPREAD_ROUNDS = 2  # the second allows for growth within a bin
_LOG_VARIANCE = 0.6  # over n, about that of the logarithm of the average of n misses
_NO_MISS_RATIO = 10  # a bin with no miss is so many times narrower than the narrowest other
_WINSORISED_AT = 0.95
_PAST_TIES = 1 + 1e-9  # or rounding may put a whole run of equal values just outside a range


class ConformalRanges(NamedTuple):
    """The reach for new rows, and the range that each held-out row gets from the other folds."""

    reach: Reach
    low: Floats  # by row, and 0 for one that is never held out
    high: Floats


class _RangeFit(NamedTuple):
    """A correction and the usual miss round it, both fitted to the `training` rows."""

    training: Batch
    correction: Correction
    spread: Spread

    @classmethod
    def of(cls, training: Batch, correction: Correction) -> "_RangeFit":
        """The fit for a correction that was made from these same rows."""
        return cls(training, correction, _spread_of(training, correction(training.predicted)))

    def scores(self, rows: Batch, chosen: Mask) -> Floats:
        """The chosen rows' corrected errors, each over the usual miss at its prediction."""
        predicted = rows.predicted[chosen]
        return (rows.actual[chosen] - self.correction(predicted)) / self.spread(predicted)


def rows_needed(level: float) -> int:
    """The fewest past rows that a range of this level takes: 19 for 0.9.

    A new row passes the highest of n scores one time in n + 1, and each end may miss only
    (1 − level) / 2 of the time.
    """
    return math.ceil(2 / (1 - level) - 1 - 1e-9)  # less a hair, or rounding may add a row


def conformal_ranges(
    rows: Batch,
    splits: Sequence[FoldSplit],
    corrections: Sequence[Correction],
    final_correction: Correction,
    level: float,
) -> ConformalRanges:
    """Ranges round a correction, with each fold in turn as the calibration set.

    `corrections` were fitted to the training rows of each split, and `final_correction` to all.
    """
    weights = rows.weights()
    fits = [
        _RangeFit.of(split.training, correction)
        for split, correction in zip(splits, corrections, strict=True)
    ]
    held_out_scores = np.full(len(rows), np.nan)
    for split, fit in zip(splits, fits, strict=True):
        held_out_scores[split.is_held_out] = fit.scores(rows, split.is_held_out)

    def reach_of(fit: _RangeFit, is_training: Mask) -> Reach:
        """A reach that covers the training rows' scores, both when held out and under this fit.

        Folds blur the ties among counts, so the held-out scores alone would not do.
        """
        bounds = _score_bounds(fit.scores(rows, is_training), weights[is_training], level)
        was_held_out = is_training & ~np.isnan(held_out_scores)
        if was_held_out.any():
            when_held_out = _score_bounds(
                held_out_scores[was_held_out], weights[was_held_out], level
            )
            bounds = np.maximum(bounds, when_held_out)
        below, above = (bounds * _PAST_TIES).tolist()
        return Reach(fit.spread, below, above, zero_up_to=_zero_up_to(fit.training, level))

    low, high = np.zeros((2, len(rows)))
    for split, fit in zip(splits, fits, strict=True):
        reach, is_held_out = reach_of(fit, split.is_training), split.is_held_out
        low[is_held_out], high[is_held_out] = reach.ends(
            fit.correction, rows.predicted[is_held_out]
        )
    final_reach = reach_of(_RangeFit.of(rows, final_correction), np.ones(len(rows), bool))
    return ConformalRanges(final_reach, low, high)


def _score_bounds(scores: Floats, weights: Floats, level: float) -> Floats:
    """How far below and above 0 a new score stays, each with half of the chance of a miss.

    These are conformal quantiles: their level is raised by (n + 1) / n, to count the new row.
    """
    q = min((1 + level) / 2 * (1 + 1 / effective_count(weights)), 1)
    quantile = Aim(q * (1 - 1e-12), "")  # a hair lower, so that it is a score and no midpoint
    return np.maximum([quantile.centre(-scores, weights), quantile.centre(scores, weights)], 0)


def _zero_up_to(rows: Batch, level: float) -> float | None:
    """The highest prediction at which an actual value of 0 is too common to leave out of a range.

    It is None where there is no such prediction, or some actual value is negative.
    """
    if (rows.actual < 0).any() or rows.actual.all():
        return None
    chance_of_zero = monotone_fit(rows, rows.actual == 0, rising=False)
    predicted = rows.predicted[chance_of_zero > (1 - level) / 2]
    return float(predicted.max()) if len(predicted) else None


def _spread_of(rows: Batch, corrected: Floats) -> Spread:
    """The relative size of the usual miss at each prediction, which sets a range's width there.

    The logs of the bins' average misses are split into a power of the prediction's size, and the
    rest. Each part is kept only as far as chance does not explain it.
    """
    weights, misses = rows.weights(), np.abs(rows.actual - corrected)
    bin_count = min(len(rows) ** (1 / 3), len(rows) / _ROWS_FOR_A_WIDTH)
    bins = prediction_bins(rows.predicted, even_cuts(bin_count))
    knots = np.sort([weighted_mean(rows.predicted[in_bin], weights[in_bin]) for in_bin in bins])
    spread = Spread(knots=tuple(knots.tolist()), widths=(1.0,) * len(knots), power=0.0)
    if not misses.any():
        return spread

    bin_rows = np.array([effective_count(weights[in_bin]) for in_bin in bins])
    log_sizes = _log_sizes(rows.predicted, weights, bins)
    log_sizes -= weighted_mean(log_sizes, bin_rows)
    for _ in range(_SPREAD_ROUNDS):
        ratios = misses / spread(rows.predicted)
        mean_ratios = [_winsorised_mean(ratios[in_bin], weights[in_bin]) for in_bin in bins]
        usual = spread(knots) * mean_ratios
        log_misses = np.log(np.maximum(usual, usual[usual > 0].min() / _NO_MISS_RATIO))
        log_misses -= weighted_mean(log_misses, bin_rows)

        _, slope = least_squares(log_sizes, log_misses, bin_rows)
        trend = slope * log_sizes
        off_trend = log_misses - trend
        power = slope * _share_to_keep(trend, bin_rows, freedom=2)
        kept_off_trend = _share_to_keep(off_trend, bin_rows, freedom=len(bins)) * off_trend
        widths = np.exp(power * log_sizes + kept_off_trend)
        spread = Spread(spread.knots, tuple(widths.tolist()), power=min(max(power, 0.0), 1.0))
    return spread


def _log_sizes(predicted: Floats, weights: Floats, bins: list[Indices]) -> Floats:
    """The log of each bin's mean absolute prediction. A bin of zeros takes the lowest other."""
    logs = np.log([weighted_mean(np.abs(predicted[in_bin]), weights[in_bin]) for in_bin in bins])
    is_finite = np.isfinite(logs)
    return np.maximum(logs, logs[is_finite].min()) if is_finite.any() else np.zeros(len(bins))


def _share_to_keep(deviations: Floats, bin_rows: Floats, freedom: int) -> float:
    """How much of some deviations in the bins' log misses to believe, from 0 to 1.

    It is James and Stein's shrinkage, at twice the caution, for so many degrees of `freedom`.
    """
    chi_square = float(bin_rows @ deviations**2) / _LOG_VARIANCE
    return max(1 - 2 * freedom / chi_square, 0.0) if chi_square else 0.0


def _winsorised_mean(values: Floats, weights: Floats) -> float:
    """The mean with the largest values capped, so that one wild row cannot widen others' ranges."""
    cap = np.quantile(values, _WINSORISED_AT, method="lower") or np.inf  # 0 would erase them all
    return weighted_mean(np.minimum(values, cap), weights)
