"""Signs that the pipeline is broken, as opposed to the model being poor."""

from collections.abc import Callable, Iterator

import numpy as np

from offby import wording
from offby.diagnosis.case import Case
from offby.metrics import terms
from offby.metrics.definition import Floats
from offby.results import Finding
from offby.summaries.totals import count, extent, positions

_FEWEST_ROWS = 5
_SAMPLE_ROWS = 1000
_COPIED_SHARE = 0.2  # of measured values, which a model hits exactly only by copying
_FEWEST_ZEROS = 3
_SUSPECT_SHARE = 0.9
_LONG_RUN = 20
_URGENT = 10.0

_REPAIRS: dict[str, Callable[[Floats], Floats]] = {
    "logarithms of the actual values: apply exp": np.exp,
    "log(1 + x) of the actual values: apply expm1": np.expm1,
    "base-10 logarithms of the actual values: raise 10 to them": lambda p: 10**p,
    "plain values while the actual values are logarithms: apply log": np.log,
}
_FACTORS = (10, 60, 100, 1000, 3600, 1_000_000, 1_000_000_000)


def find_breakage(case: Case) -> Finding | None:
    """A fault that makes every other finding about the model beside the point."""
    if len(case.data) < _FEWEST_ROWS or case.context.median_guess_mae == 0:
        return None
    span, equal = case.data.fold([extent(terms.predicted), count(lambda rows: rows.error == 0)])
    if span.low == span.high:
        text = (
            f"{case.name} predicts {case.amount(span.low)} for every row: "
            "check that it was fitted and given its inputs."
        )
        return Finding(
            "constant-predictions", case.model, text, _URGENT, {"value": float(span.low)}
        )
    sample = case.data.sample(_SAMPLE_ROWS)
    share = equal / len(case.data)
    copied = sample.actual[sample.error == 0]
    finely_measured = len(np.unique(copied[copied != copied.round()])) > max(0.9 * len(copied), 20)
    if share == 1 or (share >= _COPIED_SHARE and finely_measured):
        where = "every row" if share == 1 else f"{wording.percent(share)} of the rows"
        text = (
            f"{case.name} equals the actual value in {where}: check for a leak or a copied column."
        )
        return Finding("copied-actuals", case.model, text, _URGENT, {"rows": int(equal)})
    return _wrong_scale(case, sample.actual, sample.predicted)


def _wrong_scale(case: Case, actual: Floats, predicted: Floats) -> Finding | None:
    with np.errstate(all="ignore"):
        repaired = {advice: repair(predicted) for advice, repair in _REPAIRS.items()}
        for factor in _FACTORS:
            repaired[f"{factor:,} times too small: check the unit"] = predicted * factor
            repaired[f"{factor:,} times too large: check the unit"] = predicted / factor
        misses = {advice: np.abs(actual - p).mean() for advice, p in repaired.items()}
    advice = min(misses, key=lambda advice: np.nan_to_num(misses[advice], nan=np.inf))
    # Shrinking nonsense also helps, so the repair must beat a constant guess too.
    guess = np.abs(actual - case.context.median_actual).mean()
    now = np.abs(actual - predicted).mean()
    if not (misses[advice] < min(now / 2, guess) and now > guess):
        return None
    text = (
        f"{case.name} gives predictions that look {'' if 'times' in advice else 'like '}{advice}."
    )
    numbers = {"mae": case.profile.mae, "sampled_mae_after_repair": float(misses[advice])}
    return Finding("wrong-scale", case.model, text, _URGENT, numbers)


def find_zeros(case: Case, place: Callable[[int], str], in_actuals: bool) -> Iterator[Finding]:
    """Exact zeros on one side while the other is far from zero: a gap filled with 0."""
    data, side = case.data, terms.actual if in_actuals else terms.predicted
    zeros = np.concatenate(data.fold([positions(lambda rows: rows[side] == 0)])[0])
    if len(zeros) < _FEWEST_ZEROS:
        return
    other = np.abs((data.predicted if in_actuals else data.actual)[zeros].astype(np.float64))
    share = data.share_of(zeros)
    usual_miss = (case.profile.mae - share * other.mean()) / max(1 - share, 1e-9)
    far = other > 2 * usual_miss
    rows = np.sort(case.panel.input_rows(zeros[far]))
    edges = np.flatnonzero(np.diff(rows, prepend=-2, append=-2) != 1)
    if len(rows) < _FEWEST_ZEROS:
        return
    longest, start = int(np.diff(edges).max()), int(edges[np.diff(edges).argmax()])
    # Where zeros are part of life, as in sparse demand, only a long run is suspect.
    if far.mean() < _SUSPECT_SHARE and longest < _LONG_RUN:
        return
    first = place(int(rows[start]))
    where = f"{len(rows):,} consecutive rows" if longest == len(rows) else f"{len(rows):,} rows"
    run = f"from {first}" if longest == len(rows) else f"such as {first}"
    size = case.amount(float(other[far].mean()))
    text = (
        f"The actual value is exactly 0 in {where}, {run}, where about {size} was predicted"
        if in_actuals
        else f"{case.name} predicts exactly 0 for {where}, {run}, where the actual is about {size}"
    ) + ": check for gaps filled with zeros."
    numbers = {"rows": len(rows), "longest_run": longest, "first_row": int(rows[start])}
    yield Finding("zero-run", None if in_actuals else case.model, text, _URGENT / 2, numbers)
