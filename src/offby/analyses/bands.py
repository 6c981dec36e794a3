"""Bias and error that change with the size of the prediction."""

from collections.abc import Iterator

from offby import wording
from offby.analyses.case import FEWEST_ROWS, Case, Part
from offby.results import Finding

_MATERIAL_BIAS = 0.25  # of the band's MAE
_MATERIAL_ERROR = 1.3  # times the expected MAE
_PAST_NEIGHBOUR = 1.1


def find_band_faults(case: Case) -> Iterator[Finding]:
    """At most one finding of each kind: the band with the most at stake."""
    if len(case.bands) < 2 or case.profile.mae == 0:
        return
    bands = [band for band in case.bands if band.rows >= FEWEST_ROWS and band.share < 1]
    for test in (_band_bias, _band_error):
        found = filter(None, (test(case, band) for band in bands))
        yield from sorted(found, key=lambda finding: -finding.importance)[:1]


def _band_bias(case: Case, band: Part) -> Finding | None:
    bias, mae, overall = band.bias.value or 0, band.mae.value or 0, case.profile.bias.value or 0
    size = sum(part.share * part.mean_size for part in case.bands)
    # The overall bias, as a constant or in proportion, is a finding of its own.
    explained = (0, overall, overall * band.mean_size / size)
    gap = max(bias - max(explained), min(explained) - bias)
    if gap <= _MATERIAL_BIAS * mae:
        return None
    least = case.bias_error(mae, band.rows)
    if not case.is_sure(gap, band.bias, band.units, band.share, len(case.bands), least):
        return None
    text = (
        f"{case.name} {wording.direction(bias)} by {case.amount(abs(bias))} on average "
        f"where it predicts {band.label}."
    )
    numbers = {"rows": band.rows, "bias": bias, "low": band.bias.low, "high": band.bias.high}
    at_stake = band.share * gap / case.profile.mae / 2
    return Finding("band-bias", case.model, text, at_stake, numbers, {"prediction": band.label})


def _band_error(case: Case, band: Part) -> Finding | None:
    others = [part for part in case.bands if part is not band]
    mae = band.mae.value or 0
    other_mae = sum(part.share * (part.mae.value or 0) for part in others) / (1 - band.share)
    other_size = sum(part.share * part.mean_size for part in others) / (1 - band.share)
    if other_mae == 0 or other_size == 0:
        return None
    # Errors that stay level are normal, and so are errors that grow in step with the values.
    expected = other_mae * max(band.mean_size / other_size, 1)
    # So is any path between the two, as with counts, which the next smaller band reveals.
    smaller = max(
        (part for part in others if 0 < part.mean_size < band.mean_size),
        key=lambda part: part.mean_size,
        default=None,
    )
    in_step = (smaller.mae.value or 0) * band.mean_size / smaller.mean_size if smaller else 0
    if mae < max(_MATERIAL_ERROR * expected, _PAST_NEIGHBOUR * in_step):
        return None
    if not case.is_sure(mae - expected, band.mae, band.units, band.share, len(case.bands)):
        return None
    text = (
        f"{case.name} misses by {case.amount(mae)} on average where it predicts {band.label}: "
        f"{wording.times(mae / expected)} its miss elsewhere, even allowing for size."
    )
    numbers = {"rows": band.rows, "mae": mae, "expected_mae": expected, "ratio": mae / expected}
    at_stake = band.share * (mae - expected) / case.profile.mae
    return Finding("band-error", case.model, text, at_stake, numbers, {"prediction": band.label})
