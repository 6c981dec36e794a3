"""The scale of MASE: how far each series' naive forecast missed in its history."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from offby.api.plan import Plan, name_of
from offby.errors import OffbyError
from offby.metrics.definition import Floats
from offby.read import arrays, keys, matching, names, pairing
from offby.read.assembled import Indices, Piece, Side, key_column
from offby.read.table import Headers, Table
from offby.read.totals import find_totals


@dataclass(frozen=True)
class History:
    values: Floats
    series: tuple[str, Any] | None
    time: tuple[str, Any] | None
    season: int
    note: str

    @classmethod
    def of(cls, tables: list[Table], plan: Plan) -> "History":
        head, actual = Headers(tables), name_of(plan.actual, "actual")
        series = None if plan.series is None else name_of(plan.series, "series")
        time = _time_column(head, plan.time, actual)
        taken = [*filter(None, [time, series])]
        column = head.find(actual) if head.has(actual) else names.guess_actual(head, taken, head)
        for table in tables:
            table.among_others = True
            table.load(map(table.find, [column, *filter(table.has, taken)]))
            if series is None:
                table.totals = find_totals(table, [table.find(column)])
        past = Side("the history", [Piece.of(table) for table in tables])
        values = past.numbers(column)
        arrays.refuse_rows(np.isinf(values), repr(column), "infinite", past.place, "Correct it.")
        order = f"in order of {time}" if time else "in row order"
        return cls(
            values,
            None if series is None else (series, key_column([past], series)),
            None if time is None else (time, _moments(past, time, series)),
            plan.season,
            f"MASE is scaled by {column} in {tables[0].source}, {order}.",
        )

    def require_any(self, series: Any) -> None:
        own, wanted = self._series_codes(series, 1)
        if self.series is not None and wanted.min() > own.max():
            raise OffbyError(
                f"No {self.series[0]} is in the history. Write the series the same way in both."
            )

    def naive_misses(self, rows: int, series: Any, cutoffs: Any) -> Floats:
        """One per row to score, and 0 where there is none. Past a cutoff, history is unseen."""
        own, wanted = self._series_codes(series, rows)
        steps, last = self._steps(cutoffs, rows)
        # One number per row puts the history in order of series, and of time within each.
        span = max(steps.max(), last.max()) + 1
        order = np.argsort(own * span + steps, kind="stable")
        places, own, values = (own * span + steps)[order], own[order], self.values[order]
        lag = min(self.season, len(values))
        misses = np.full(len(values) + 1, np.nan)
        misses[lag:-1] = np.where(
            own[lag:] == own[:-lag], abs(values[lag:] - values[:-lag]), np.nan
        )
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

    def _series_codes(self, series: Any, rows: int) -> tuple[Indices, Indices]:
        """Of the history's rows, and of the rows to score."""
        if self.series is None:
            return np.zeros(len(self.values), np.intp), np.zeros(rows, np.intp)
        name, labels = self.series
        codes = matching.numbered(matching.stacked([labels, series], name))
        own, wanted = np.split(codes, [len(labels)])
        return own, wanted

    def _steps(self, cutoffs: Any, rows: int) -> tuple[Indices, Indices]:
        """The rank in time of the history's rows, and the last that each row to score may see."""
        size = len(self.values)
        if self.time is None:
            return np.arange(size), np.full(rows, size)
        name, moments = self.time
        if cutoffs is not None:
            moments = matching.stacked([moments, cutoffs], name)
            if not keys.is_time(moments):
                raise OffbyError(f"{names.CUTOFF} and the history's {name} are of different kinds.")
        ranks = keys.ranks(moments)[0].astype(np.intp)
        return ranks[:size], np.full(rows, size) if cutoffs is None else ranks[size:]


def _time_column(head: Table, named: Any, actual: str) -> str | None:
    if isinstance(named, str) and head.has(named):
        return named
    found = [n for n in head.unambiguous_names() if names.names_a_time(n) and n != actual]
    found = [name for name in found if len(found) == 1 or not head.looks_numeric(name)]
    return found[0] if len(found) == 1 else None


def _moments(past: Side, time: str, series: str | None) -> Any:
    moments = keys.as_time(key_column([past], time), time, past.place)
    (codes,) = pairing.key_codes([past], filter(None, [series, time]))
    if len(repeats := np.flatnonzero(codes != np.arange(len(codes)))):
        raise OffbyError(
            f"The history has the same {time} twice in one series, at "
            f"{past.place(int(repeats[0]))}. Remove it, or name the column that tells the series "
            "apart with --series."
        )
    return moments
