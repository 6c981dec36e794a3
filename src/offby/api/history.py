"""The scale of MASE: how far each series' naive forecast missed in its history."""

from typing import Any

import numpy as np

from offby.api.plan import Plan, name_of
from offby.errors import OffbyError
from offby.metrics.definition import Floats
from offby.sources import arrays, keys, matching, names
from offby.sources.assembled import Indices, Piece, Side, key_column
from offby.sources.table import Headers, Table


def naive_misses(
    tables: list[Table], plan: Plan, rows: int, series: tuple[str, Any] | None, cutoffs: Any
) -> Floats:
    """One per row to score, and 0 where there is none. With cutoffs, later history is unseen."""
    head, actual = Headers(tables), name_of(plan.actual, "actual")
    time = next((t for t in (plan.time, names.TIME) if isinstance(t, str) and head.has(t)), None)
    taken = [*filter(None, [time, series and series[0]])]
    column = actual if head.has(actual) else names.guess_actual(head, taken, head)
    for table in tables:
        table.among_others = True
        table.load(map(table.find, [column, *filter(table.has, taken)]))
    past = Side("the history", [Piece.of(table) for table in tables])
    values = past.numbers(column)
    arrays.refuse_rows(
        np.isinf(values), repr(column), "infinite", past.place, "Correct those rows."
    )
    own, wanted = _series_codes(past, series, rows)
    steps, last = _steps(past, time, cutoffs, rows)

    # One number per row puts the history in order of series, and of time within each.
    span = max(steps.max(), last.max()) + 1
    order = np.argsort(own * span + steps, kind="stable")
    places, own, values = (own * span + steps)[order], own[order], values[order]
    if (repeats := np.flatnonzero(np.diff(places) == 0)).size:
        raise OffbyError(
            f"The history has the same {time} twice in one series, at "
            f"{past.place(int(order[repeats[0] + 1]))}. Remove it, or name the column that tells "
            "the series apart with --series."
        )
    lag = min(plan.season, len(values))
    misses = np.full(len(values) + 1, np.nan)
    misses[lag:-1] = np.where(own[lag:] == own[:-lag], np.abs(values[lag:] - values[:-lag]), np.nan)
    ends, stretch = np.unique(wanted * span + last, return_inverse=True)
    bounds = np.column_stack(
        [places.searchsorted(ends // span * span), places.searchsorted(ends, "right")]
    )
    sums, counts = (
        np.add.reduceat(terms, bounds.ravel(), dtype=np.float64)[::2]
        for terms in (np.nan_to_num(misses), ~np.isnan(misses))
    )
    usable = (counts > 0) & (bounds[:, 0] < bounds[:, 1])
    scales: Floats = np.divide(sums, counts, out=np.zeros(len(ends)), where=usable)[stretch]
    return scales


def _series_codes(past: Side, series: tuple[str, Any] | None, rows: int) -> tuple[Indices, Indices]:
    """Of the history's rows, and of the rows to score."""
    if series is None:
        return np.zeros(len(past), np.intp), np.zeros(rows, np.intp)
    name, labels = series
    own, wanted = np.split(
        matching.numbered(matching.stacked([key_column([past], name), labels], name)), [len(past)]
    )
    if len(wanted) != rows:
        raise OffbyError(f"{name!r} has length {len(wanted):,}. Give one series per row.")
    if wanted.min() > own.max():
        raise OffbyError(f"No {name} is in the history. Write the series the same way in both.")
    return own, wanted


def _steps(past: Side, time: str | None, cutoffs: Any, rows: int) -> tuple[Indices, Indices]:
    """The rank in time of the history's rows, and the last one that each row to score may see."""
    if time is None:
        return np.arange(len(past)), np.full(rows, len(past))
    moments = keys.as_time(key_column([past], time), time, past.place)
    arrays.refuse_rows(
        np.asarray(moments.is_null()), repr(time), "missing", past.place, "Fill it in."
    )
    if cutoffs is not None:
        moments = matching.stacked([moments, cutoffs], time)
        if not keys.is_time(moments):
            raise OffbyError(f"{names.CUTOFF} and the history's {time} are of different kinds.")
    ranks = keys.ranks(moments)[0].astype(np.intp)
    return ranks[: len(past)], np.full(rows, len(past)) if cutoffs is None else ranks[len(past) :]
