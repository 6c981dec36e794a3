"""Signs that the pipeline is broken, as opposed to the model being poor."""

from collections.abc import Callable

import numpy as np

from offby.analyses.measured.model import DiagnosedModel
from offby.array_types import Floats, Mask
from offby.claims.pipeline import constant_predictions, copied_actuals, wrong_scale
from offby.engine.store import sample_positions
from offby.metrics import terms
from offby.metrics.definition import Rows
from offby.results import Finding
from offby.scan.batch import Batch
from offby.scan.queries import Steps
from offby.scan.totals import count, extent

URGENT = 10.0
_FEWEST_ROWS = 5
_SAMPLE_ROWS = 1000
_FEWEST_VALUES = 10
_MOST_DECIMALS = 6
_UNSEEN = 0.01  # of the actual values' last digit: no model can know them more closely

_REPAIRS: dict[str, Callable[[Floats], Floats]] = {
    "exp": np.exp,
    "expm1": np.expm1,
    "exp10": lambda predicted: 10**predicted,
    "log": np.log,
}
_FACTORS = (10, 60, 100, 1000, 3600, 1_000_000, 1_000_000_000)


def find_breakage(case: DiagnosedModel, median: float) -> Steps[Finding | None]:
    """A fault that makes every other finding about the model beside the point."""
    drawn = case.sample
    if case.data.size < _FEWEST_ROWS or (drawn.actual == median).all():
        return None
    sample = drawn.where(np.isin(np.arange(len(drawn)), sample_positions(len(drawn), _SAMPLE_ROWS)))
    return (
        (yield from _constant(case, median))
        or (yield from _copied(case, sample))
        or _wrong_scale(case, sample.actual, sample.predicted, median)
    )


def _constant(case: DiagnosedModel, median: float) -> Steps[Finding | None]:
    drawn = case.sample
    value = float(drawn.predicted[0])
    room = constant_predictions.least * min(abs(value), np.abs(drawn.actual - median).mean())
    if np.ptp(drawn.predicted) > room:
        return None
    (ends,) = yield case.data.ask(extent(terms.predicted))
    low, high = float(ends.low), float(ends.high)
    numbers = {"value": low + (high - low) / 2, "low": low, "high": high}
    return constant_predictions.found(case.model, numbers, URGENT) if high - low <= room else None


def _copied(case: DiagnosedModel, sample: Batch) -> Steps[Finding | None]:
    equal, rows = 0, case.data.size
    if np.mean(case.sample[_is_exact]) >= copied_actuals.least / 2:
        (equal,) = yield case.data.ask(count(_is_exact))
    copied = sample.actual[_is_exact(sample)]
    is_finely_measured = len(np.unique(copied[copied != copied.round()])) > max(
        0.9 * len(copied), 20
    )
    is_varied = len(np.unique(copied)) > max(0.5 * len(copied), 20)
    least = copied_actuals.least if is_finely_measured else 0.99 if is_varied else np.inf
    if case.mae == 0 or equal / rows >= least:
        return copied_actuals.found(case.model, {"rows": int(equal), "is_exact": True}, URGENT)
    has_noise = equal < rows / 2 and len(np.unique(sample.actual)) >= _FEWEST_VALUES
    if has_noise and case.mae < _UNSEEN * _last_digit(sample.actual):
        return copied_actuals.found(case.model, {"rows": rows, "is_exact": False}, URGENT)
    return None


def _last_digit(values: Floats) -> float:
    """The place of the last digit that some values are written to, or 0 where they have many."""
    places = (d for d in range(_MOST_DECIMALS + 1) if (values == values.round(d)).all())
    return next((10.0**-decimals for decimals in places), 0)


@np.errstate(all="ignore")
def _wrong_scale(
    case: DiagnosedModel, actual: Floats, predicted: Floats, median: float
) -> Finding | None:
    repaired = {(name, 1): repair(predicted) for name, repair in _REPAIRS.items()}
    for factor in _FACTORS:
        repaired["multiply", factor] = predicted * factor
        repaired["divide", factor] = predicted / factor
    misses = {repair: np.abs(actual - own).mean() for repair, own in repaired.items()}
    best = min(misses, key=lambda repair: np.nan_to_num(misses[repair], nan=np.inf))
    # Shrinking nonsense also helps, so the repair must beat a constant guess too, and a shift.
    guess, now = np.abs(actual - median).mean(), np.abs(actual - predicted).mean()
    shifted = np.abs(actual - predicted - np.median(actual - predicted)).mean()
    if not (misses[best] < min(now / 2, guess, shifted) and now > guess):
        return None
    numbers = {"mae": case.mae, "sampled_mae_after_repair": float(misses[best])}
    return wrong_scale.found(case.model, numbers | {"repair": best[0], "factor": best[1]}, URGENT)


def _is_exact(rows: Rows) -> Mask:
    """But for rounding, to float32 or to cents."""
    copies = (rows.actual, rows.actual.astype(np.float32), rows.actual.round(2))
    return np.asarray(np.logical_or.reduce([rows.predicted == copy for copy in copies]))
