"""A model that leans one way, and one whose small bias hides large errors."""

from collections.abc import Iterator

from offby import wording
from offby.analyses.case import Case
from offby.analyses.panel import is_mostly_zero
from offby.results import Context, Finding, Profile

_MATERIAL_BIAS = 0.1  # of the MAE
_MATERIAL_SHARE = 0.05  # of the average actual value
_NEAR_ZERO = 0.05
_LARGE_AGAINST_VALUES = 0.1
_LARGE_AGAINST_GUESSING = 0.4
_CLEARLY_LARGER = 1.2


def leans(profile: Profile) -> bool:
    """Whether the interval of the bias leaves out zero, or every row misses the same way."""
    bias = profile.bias
    if bias.low is None or bias.high is None:
        return bias.n >= 6 and abs(bias.value or 0) > (profile.mae or 0) * (1 - 1e-9)
    return not bias.low <= 0 <= bias.high


def is_material(profile: Profile, context: Context) -> bool:
    """Where most values are 0, MAE is so large that a costly bias looks small beside it."""
    mae = profile.mae or 0
    least = min(_MATERIAL_BIAS * mae, _MATERIAL_SHARE * context.mean_size or mae)
    return abs(profile.bias.value or 0) >= least


def find_bias(case: Case, rivals: list[Profile], context: Context) -> Iterator[Finding]:
    profile = rivals[case.index]
    bias, mae = profile.bias.value or 0.0, profile.mae
    numbers = {"bias": bias, "low": profile.bias.low, "high": profile.bias.high, "mae": mae}
    if not mae:
        return
    if leans(profile) and is_material(profile, context):
        size = context.mean_size if abs(bias) < context.mean_size < mae else mae
        of = "its average miss" if size == mae else "the average actual value"
        text = (
            f"{case.name} {wording.direction(bias)} by {case.amount(abs(bias))} on average, "
            f"which is {wording.percent(abs(bias) / size)} of {of}."
        )
        yield Finding("bias", case.model, text, min(abs(bias) / size, 1) / 2, numbers)
    elif (
        not is_mostly_zero(case.overall)
        and profile.bias.low is not None
        and abs(bias) <= _NEAR_ZERO * mae
    ):
        # Any unbiased model's errors cancel. It is news only where the bias would mislead.
        large = mae >= max(
            _LARGE_AGAINST_VALUES * context.mean_size,
            _LARGE_AGAINST_GUESSING * context.median_guess_mae,
        )
        flattered = any(
            mae >= _CLEARLY_LARGER * (rival.mae or 0) and abs(rival.bias.value or 0) > 2 * abs(bias)
            for rival in rivals
            if leans(rival)
        )
        if large or flattered:
            little = (
                f"a bias of only {case.amount(abs(bias))}" if abs(bias) > 1e-6 * mae else "no bias"
            )
            text = (
                f"{case.name} has {little} because its errors "
                f"cancel out: it misses by {case.amount(mae)} on average."
            )
            yield Finding("errors-cancel", case.model, text, 0.1 if flattered else 0.02, numbers)
