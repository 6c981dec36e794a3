"""A model that leans one way, and one whose small bias flatters it against a rival."""

from collections.abc import Iterator

import numpy as np

from offby.claims import faults
from offby.metrics.catalogue import is_built_in
from offby.metrics.definition import Metric
from offby.results import Context, Estimate, Finding, Profile
from offby.scan.batch import Batch, ModelArrays
from offby.scan.one_group import measure
from offby.scan.queries import scan_arrays

_MATERIAL_SHARE = 0.05  # of the average actual value
_NEAR_ZERO = 0.05  # of the MAE
_UNEVEN = 0.25  # of the cost of the dearer side
_CLEAR_TOTAL = 0.1  # of the total of the actual values' sizes


def leans(profile: Profile) -> bool:
    """Whether the interval of the bias leaves out zero, or every row misses the same way."""
    bias = profile.bias
    if bias.low is None or bias.high is None:
        is_one_sided = abs(bias.value or 0) > (profile.mae or 0) * (1 - 1e-9)
        return bias.n >= 6 and is_one_sided
    return not bias.low <= 0 <= bias.high


def is_material(profile: Profile, context: Context) -> bool:
    """Where most values are 0, MAE is so large that a costly bias looks small beside it."""
    mae = profile.mae or 0
    least = min(faults.bias.least * mae, _MATERIAL_SHARE * context.mean_size or mae)
    return abs(profile.bias.value or 0) >= least


def share_of_total(profile: Profile, context: Context) -> float | None:
    """How far the predictions' total falls short of the actual total, where that means anything."""
    mean = context.mean_actual or 0
    has_total = mean > _CLEAR_TOTAL * context.mean_size and not context.is_logarithm
    return (profile.bias.value or 0) / mean if has_total else None


def rewards_a_lean(metric: Metric, sample: Batch) -> bool:
    """A user's own metric does where the same misses cost clearly more on one side."""
    if metric.asymmetric or is_built_in(metric) or metric.needs is not None:
        return metric.asymmetric
    low, high = (
        scan_arrays(
            ModelArrays(sample.actual, sample.actual + side * np.abs(sample.error), sample.weight),
            lambda data: measure(data, [metric]),
        )[0].value
        for side in (-1, 1)
    )
    return abs(abs(low) - abs(high)) > _UNEVEN * max(abs(low), abs(high))


def find_bias(
    profile: Profile, mae: Estimate, rivals: list[Profile], context: Context
) -> Iterator[Finding]:
    bias, size = profile.bias, abs(profile.bias.value or 0)
    if not profile.mae:
        return
    numbers = {"bias": bias.value or 0.0, "low": bias.low, "high": bias.high, "mae": profile.mae}
    if leans(profile) and is_material(profile, context):
        scale = context.mean_size if size < context.mean_size < profile.mae else profile.mae
        numbers["share_of_total"] = share_of_total(profile, context)
        yield faults.bias.found(profile.model, numbers, min(size / scale, 1) / 2)
    elif mae.low is not None and size <= _NEAR_ZERO * profile.mae:
        outdone = [
            rival
            for rival in rivals
            if leans(rival) and is_material(rival, context)
            if abs(rival.bias.value or 0) > 2 * size
            if (rival.mae or 0) < min(profile.mae / faults.errors_cancel.least, mae.low)
        ]
        for rival in sorted(outdone, key=lambda rival: rival.mae or 0)[:1]:
            against = {"rival": rival.model, "rival_mae": rival.mae}
            yield faults.errors_cancel.found(profile.model, numbers | against, 0.1)
