"""Signs that the pipeline is broken, as opposed to the model being poor."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from offby import wording
from offby.analyses.case import Case
from offby.engine.store import sample_positions
from offby.metrics.definition import Floats, Rows
from offby.results import Finding
from offby.scan.queries import Steps
from offby.scan.totals import count

_FEWEST_ROWS = 5
_SAMPLE_ROWS = 1000
_COPIED_SHARE = 0.2  # of measured values, which a model hits exactly only by copying
URGENT = 10.0
BROKEN = ("constant-predictions", "copied-actuals", "wrong-scale")

_REPAIRS: dict[str, Callable[[Floats], Floats]] = {
    "logarithms of the actual values: apply exp": np.exp,
    "log(1 + x) of the actual values: apply expm1": np.expm1,
    "base-10 logarithms of the actual values: raise 10 to them": lambda p: 10**p,
    "plain values while the actual values are logarithms: apply log": np.log,
}
_FACTORS = (10, 60, 100, 1000, 3600, 1_000_000, 1_000_000_000)


def find_breakage(case: Case, median: float) -> Steps[Finding | None]:
    """A fault that makes every other finding about the model beside the point."""
    drawn = case.sample
    if case.data.size < _FEWEST_ROWS or (drawn.actual == median).all():
        return None
    sample = drawn.where(np.isin(np.arange(len(drawn)), sample_positions(len(drawn), _SAMPLE_ROWS)))
    first, equal = float(drawn.predicted[0]), 0
    others = np.count_nonzero(drawn.predicted != first)
    if not others or np.mean(drawn[_is_exact]) >= _COPIED_SHARE / 2:  # only then can either hold
        others, equal = yield case.data.ask(
            count(lambda rows: rows.predicted != first), count(_is_exact)
        )
    if not others:
        text = (
            f"{case.name} predicts {case.amount(first)} for every row: "
            "check that it was fitted and given its inputs."
        )
        return Finding("constant-predictions", case.model, text, URGENT, {"value": first})
    share = equal / case.data.size
    copied = sample.actual[_is_exact(sample)]
    finely_measured = len(np.unique(copied[copied != copied.round()])) > max(0.9 * len(copied), 20)
    varied = len(np.unique(copied)) > max(0.5 * len(copied), 20)
    if case.mae == 0 or (finely_measured and share >= _COPIED_SHARE) or (varied and share >= 0.99):
        where = "every row" if share == 1 else f"{wording.percent(share)} of the rows"
        text = (
            f"{case.name} equals the actual value in {where}: check for a leak or a copied column."
        )
        return Finding("copied-actuals", case.model, text, URGENT, {"rows": int(equal)})
    return _wrong_scale(case, sample.actual, sample.predicted, median)


def _wrong_scale(case: Case, actual: Floats, predicted: Floats, median: float) -> Finding | None:
    with np.errstate(all="ignore"):
        repaired = {advice: repair(predicted) for advice, repair in _REPAIRS.items()}
        for factor in _FACTORS:
            repaired[f"{factor:,} times too small: check the unit"] = predicted * factor
            repaired[f"{factor:,} times too large: check the unit"] = predicted / factor
        misses = {advice: np.abs(actual - p).mean() for advice, p in repaired.items()}
    advice = min(misses, key=lambda advice: np.nan_to_num(misses[advice], nan=np.inf))
    # Shrinking nonsense also helps, so the repair must beat a constant guess too.
    guess = np.abs(actual - median).mean()
    now = np.abs(actual - predicted).mean()
    if not (misses[advice] < min(now / 2, guess) and now > guess):
        return None
    text = (
        f"{case.name} gives predictions that look {'' if 'times' in advice else 'like '}{advice}."
    )
    numbers = {"mae": case.mae, "sampled_mae_after_repair": float(misses[advice])}
    return Finding("wrong-scale", case.model, text, URGENT, numbers)


def _is_exact(rows: Rows) -> NDArray[np.bool_]:
    """But for rounding, to float32 or to cents."""
    copies = (rows.actual, rows.actual.astype(np.float32), rows.actual.round(2))
    return np.asarray(np.logical_or.reduce([rows.predicted == copy for copy in copies]))
