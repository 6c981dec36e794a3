"""Bias or error in one band of a model's predictions that the other bands do not explain."""

from collections.abc import Iterator

import numpy as np

from offby.analyses.measured.model import FEWEST_ROWS
from offby.analyses.where.bands import PredictionBands
from offby.array_types import Floats, Mask
from offby.claims.faults import band_bias, band_error
from offby.metrics.definition import error
from offby.metrics.errors_in_units import MBE
from offby.metrics.terms import absolute_error
from offby.results import Finding

_PAST_NEIGHBOUR = 1.1  # times the MAE that the next smaller band suggests


@np.errstate(all="ignore")
def find_band_faults(bands: PredictionBands | None) -> Iterator[Finding]:
    """A model's `band-bias` and `band-error` findings: of each, the band with the most at stake."""
    if bands is not None and len(bands.labels) > 1 and bands.model.mae > 0:
        yield from filter(None, [_band_bias(bands), _band_error(bands)])


def _most_at_stake(bands: PredictionBands, stakes: Floats, is_faulty: Mask) -> int | None:
    """The faulty band with the largest stake, of those with enough rows for a finding to name."""
    is_eligible = is_faulty & (bands.rows >= FEWEST_ROWS)
    return int(np.where(is_eligible, stakes, -1).argmax()) if is_eligible.any() else None


def _band_bias(bands: PredictionBands) -> Finding | None:
    """The finding that a band surely and materially leans more than the overall bias explains."""
    model, shares = bands.model, bands.shares
    bias, mae = bands.means(error), bands.means(absolute_error)
    # The overall bias is a finding of its own. In a band it may show not at all, in full, or in
    # proportion to the predictions, so only a bias outside those three counts.
    in_proportion = bands.sizes / (shares @ bands.sizes)
    multiples = np.array([np.zeros(len(mae)), np.ones(len(mae)), in_proportion])
    explained = model.value("mbe") * multiples
    gap = np.maximum(bias - explained.max(axis=0), explained.min(axis=0) - bias)
    is_sure = model.is_sure(
        gap,
        bands.totals[error],
        bands.design,
        share=shares,
        tried=len(mae),
        miss_over_root_n=mae / np.sqrt(bands.rows),
    )
    stakes = shares * gap / model.mae / 2
    band = _most_at_stake(bands, stakes, is_sure & (gap > band_bias.threshold * mae))
    if band is None:
        return None
    estimate = bands.estimates(MBE, error)[band]
    numbers = {
        "rows": estimate.n,
        "bias": estimate.value,
        "low": estimate.low,
        "high": estimate.high,
    }
    return band_bias.finding(model.name, numbers, stakes[band], estimate.segment)


def _band_error(bands: PredictionBands) -> Finding | None:
    """The finding that a band's MAE is, surely and materially, above what the others suggest."""
    model, shares, mae = bands.model, bands.shares, bands.means(absolute_error)
    expected = _mae_from_other_bands(mae, bands.sizes, shares)
    from_neighbour = _mae_from_next_smaller_band(mae, bands.sizes)
    bar = np.maximum(band_error.threshold * expected, _PAST_NEIGHBOUR * from_neighbour)
    is_material = (expected > 0) & (mae >= bar)
    excess = mae - expected
    is_sure = model.is_sure(
        excess, bands.totals[absolute_error], bands.design, share=shares, tried=len(mae)
    )
    stakes = shares * excess / model.mae
    band = _most_at_stake(bands, stakes, is_material & is_sure)
    if band is None:
        return None
    band_mae, expected_mae = float(mae[band]), float(expected[band])
    numbers = {
        "rows": int(bands.rows[band]),
        "mae": band_mae,
        "expected_mae": expected_mae,
        "ratio": band_mae / expected_mae,
    }
    return band_error.finding(model.name, numbers, stakes[band], {"prediction": bands.labels[band]})


def _mae_from_other_bands(mae: Floats, sizes: Floats, shares: Floats) -> Floats:
    """The MAE to expect of each band: that of all the others, scaled up if its values are larger.

    Errors that stay level are normal, and so are errors that grow in step with the values.
    """
    weights_of_others = (1 - np.eye(len(mae))) * shares / (1 - shares)[:, None]
    growth = np.maximum(sizes / (weights_of_others @ sizes), 1)
    expected: Floats = weights_of_others @ mae * growth
    return expected


def _mae_from_next_smaller_band(mae: Floats, sizes: Floats) -> Floats:
    """Each band's MAE, had it grown in step with the values from the next smaller band, or 0.

    Errors may grow by any path between level and in step, as those of counts do. That is normal
    too, and the next smaller band reveals it.
    """
    smaller_sizes = np.where((sizes > 0) & (sizes < sizes[:, None]), sizes, 0)
    next_smaller = smaller_sizes.argmax(axis=1)
    return np.where(smaller_sizes.any(axis=1), (mae / sizes)[next_smaller] * sizes, 0)
