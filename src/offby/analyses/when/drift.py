"""The dates between which a model has been worse or has leaned, and a mix that only looks so."""

from typing import Any

import numpy as np

from offby.analyses.measured.model import DiagnosedModel
from offby.analyses.when.changepoints import Change, change_in, end_of_the_lean, leans_anew
from offby.analyses.when.trends import (
    ERROR,
    MISS,
    PLAIN_USUAL,
    ROWS,
    USUAL,
    WEIGHT,
    Trend,
    as_texts,
)
from offby.array_types import Floats
from offby.claims.changes import drift, mix_shift
from offby.groups import Key
from offby.metrics.terms import absolute_error
from offby.results import Finding, Period
from offby.scan.batch import Batch
from offby.scan.queries import Steps, together
from offby.scan.totals import Codes

_LEAST_STAKE = 0.001  # of all the error
_LEAST_IN_A_SERIES = 1.4  # times its miss before, since one of many always wanders
_CARRIED = 0.7  # of the change, by the series that are named
_MOST_NAMED = 3
_ONGOING = 0.5  # what is happening now matters more than its share of the rows says


def find_drift(
    case: DiagnosedModel, trend: Trend | None
) -> Steps[tuple[Finding | None, tuple[Period, ...]]]:
    """With the periods of the series that the finding is about, if it is about one."""
    if trend is None or case.mae == 0:
        return None, ()
    whole, series = trend.sums.sum(axis=1), case.overall.predictions.schema.series
    lines: dict[int | None, Floats] = {None: whole}
    if len(trend.apart) > 1:
        lines |= zip(trend.apart.tolist(), trend.sums.transpose(1, 0, 2)[1:], strict=True)
    # All the rows get half of the false alarms, and the series share the rest.
    alpha = case.overall.design.alpha / len(case.overall.data) / min(len(lines), 2)
    found = {None: change_in(whole, alpha, drift.least)} | {
        code: change_in(sums, alpha / len(series or lines), _LEAST_IN_A_SERIES)
        for code, sums in lines.items()
        if code is not None
    }
    changes = {code: change for code, change in found.items() if change}
    stakes = {
        code: _at_stake(lines[code], own) / whole[MISS].sum() for code, own in changes.items()
    }
    if max(stakes.values(), default=0) < _LEAST_STAKE:
        return (yield from _mix_shift(case, trend, alpha)), ()
    # A series that explains most of a change tells it better than the whole does.
    code = max(stakes, key=lambda code: stakes[code] * (_CARRIED if code is None else 1))
    change, segment, periods = changes[code], {}, ()
    numbers = _numbers(trend, lines[code], change)
    numbers["series"] = []
    if series is not None and len(series) > 1:
        if code is None:
            side = 0 if change.has_grown else int(np.sign(numbers["bias_after"]))
            named = yield from _carriers(case, trend, series, change, side)
        else:
            named, segment, periods = [code], series.segment(code), trend.periods(lines[code])  # type: ignore[assignment]
        drifted = sorted((own for own in stakes if own is not None), key=lambda own: -stakes[own])
        numbers |= {"series": [*map(series.label, named)]}
        numbers |= {"segments": [*map(series.segment, drifted)], "of": len(trend.apart)}
        numbers |= {"is_partial": len(trend.apart) < len(series)}
    importance = stakes[code] + _ONGOING * (change.end is None)
    return drift.found(case.model, numbers, importance, segment), periods


def ended_lean(trend: Trend | None, found: Finding | None) -> dict[str, Any]:
    """Where a model leans no more as it did: the date from which, and its bias since."""
    numbers: dict[str, Any] = {"gone_since": None, "bias_now": None}
    if trend is None:
        return numbers
    sums = trend.sums.sum(axis=1)
    start = end_of_the_lean(sums)
    if found and not found.segment and found.numbers["until"] and found.numbers["leans"]:
        start = as_texts(trend.lasts).index(found.numbers["until"]) + 1
    if start is not None:
        since = sums[:, start:].sum(axis=1)
        numbers["gone_since"] = as_texts(trend.firsts[[start]])[0]
        numbers["bias_now"] = float(since[ERROR] / since[WEIGHT])
    return numbers


def _numbers(trend: Trend, sums: Floats, change: Change) -> dict[str, Any]:
    before, during, since = change.totals(sums)
    numbers: dict[str, Any] = {"since": as_texts(trend.firsts[[change.start]])[0], "until": None}
    numbers["compared_from"] = as_texts(trend.firsts[[change.first]])[0] if change.first else None
    if change.end:
        last = np.flatnonzero(sums[ROWS, : change.end])[-1]
        numbers["until"] = as_texts(trend.lasts[[last]])[0]
    for name, totals in (("before", before), ("after", during), ("now", since)):
        mae, bias = (
            (totals[[MISS, ERROR]] / totals[WEIGHT]).tolist() if totals[ROWS] else [None] * 2
        )
        numbers |= {name: mae, f"bias_{name}": bias}
    numbers |= {"metric": "mae" if change.has_grown else "mbe", "rows": int(during[ROWS])}
    return numbers | {"leans": leans_anew(before, during)}


def _at_stake(sums: Floats, change: Change) -> float:
    before, during, _ = change.totals(sums)
    gaps = np.abs(during - before / before[USUAL] * during[USUAL])
    return float(gaps[MISS] + gaps[ERROR] / 4)


def _mix_shift(case: DiagnosedModel, trend: Trend, alpha: float) -> Steps[Finding | None]:
    """A lasting rise that is gone once the series and segments are allowed for."""
    sums = trend.sums.sum(axis=1)
    sums[USUAL] = sums[PLAIN_USUAL]
    change = change_in(sums, alpha, drift.least) if trend.factors else None
    if change is None or change.end or change.first or not change.has_grown:
        return None
    totals = yield from together(_by_group(case, trend, key, change, 0) for key in trend.factors)
    shares = {
        key: own[1] / own[1].sum(axis=0) for key, own in zip(trend.factors, totals, strict=True)
    }
    # What each group's change in share adds to the usual miss.
    added = {k: (own[:, 1] - own[:, 0]) * (trend.factors[k] - 1) for k, own in shares.items()}
    key = max(added, key=lambda key: added[key].sum())
    group = int(np.where(np.diff(shares[key])[:, 0] > 0, added[key], -np.inf).argmax())
    numbers = {
        k: v for k, v in _numbers(trend, sums, change).items() if k in ("since", "before", "after")
    }
    numbers |= {"key": key.name, "label": key.label(group)}
    numbers |= dict(zip(("share_before", "share_after"), shares[key][group].tolist(), strict=True))
    return mix_shift.found(case.model, numbers, _ONGOING / 2)


def _carriers(
    case: DiagnosedModel, trend: Trend, series: Key, change: Change, side: int
) -> Steps[list[int]]:
    """The few series that hold most of the growth in the miss or, by its `side`, in the lean."""
    own, weights = yield from _by_group(case, trend, series, change, side)
    changes = own[:, 1] - np.nan_to_num(own[:, 0] / weights[:, 0]) * weights[:, 1]
    order = np.argsort(-changes, kind="stable")[: min(_MOST_NAMED, len(series) // 2)]
    enough = changes[order].cumsum() >= _CARRIED * changes.clip(min=0).sum()
    return order[: enough.argmax() + 1].tolist() if enough.any() else []


def _by_group(
    case: DiagnosedModel, trend: Trend, key: Key, change: Change, side: int
) -> Steps[Floats]:
    """Totals of the miss or of one side's error, and of the weight: by group, before and during."""
    timeline = case.overall.units.timeline
    assert timeline is not None
    periods = [change.first, change.start, change.end or len(trend.firsts)]
    edges = trend.period_of_step.searchsorted(periods)

    def totals(batch: Batch) -> Floats:
        phases = edges.searchsorted(batch.block.column(timeline.steps), "right")
        cells = Codes(batch.block.column(key.codes).astype(np.intp) * 4 + phases, 4 * len(key))
        own = batch.weighted(side * batch.error if side else batch[absolute_error])
        return np.reshape([cells.sums(own), cells.sums(batch.weight)], (2, -1, 4))

    (sums,) = yield case.data.ask(totals)
    return sums[..., 1:3]  # type: ignore[no-any-return]
