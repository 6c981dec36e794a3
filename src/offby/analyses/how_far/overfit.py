"""A model that is much further off on held-out rows than on the rows that it was trained on."""

from collections.abc import Iterator

from offby.claims.faults import overfit
from offby.results import Estimate, Finding

_IMPORTANCE = 0.15


def find_overfit(held_out: Estimate, training: Estimate | None) -> Iterator[Finding]:
    """The `overfit` finding, if the held-out MAE is well above the training MAE, and surely so.

    It is sure where the two intervals do not overlap.
    """
    if training is None or held_out.value is None or held_out.low is None or training.value is None:
        return
    training_high = 0 if training.value == 0 else training.high  # a perfect fit has no interval
    is_sure = training_high is not None and held_out.low > training_high
    if is_sure and held_out.value >= overfit.threshold * training.value:
        numbers = {
            "mae": held_out.value,
            "training_mae": training.value,
            "training_rows": training.n,
        }
        yield overfit.finding(held_out.model, numbers, _IMPORTANCE)
