"""The scales of MASE and RMSSE: how far each series' naive forecast missed in its history."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from offby.array_types import Floats, Indices, Integers
from offby.engine import parts as engine
from offby.engine.parts import Part, rows_of, size_of
from offby.engine.store import ROW, Store
from offby.errors import OffbyError
from offby.groups import Key
from offby.prepare.cases import Cases
from offby.prepare.dates import Calendar
from offby.prepare.keys import Crossed, Labels, Reader, too_many
from offby.prepare.stack import Stack, positions
from offby.prepare.survey import Faults, merged_faults
from offby.prepare.times import require_time
from offby.prepare.values import hashed, is_date, is_ordinal, plain
from offby.read.arrays import refusal
from offby.read.columns import Label, Number

SCALE, SQUARED_SCALE = "scale", "squared scale"
_SERIES, _FIRST_ROWS = "series", 4096


@dataclass(frozen=True)
class Scales:
    """For each group of `key`, or for all rows, and then 0 for a row that is in no group."""

    key: Key | None
    absolute: Floats
    squared: Floats

    def __call__(self, part: Part, _: int) -> Part:
        return self._of(self.key.codes(part) if self.key else np.zeros(size_of(part), np.intp))

    def of_other_rows(self, part: Part, start: int) -> Part:
        """Such as training rows, whose series may be new. They have no cutoff of these."""
        if isinstance(self.key, Labels):
            return self._of(self.key.find(self.key.read(part)))
        return self(part, start) if self.key is None else self._of(np.full(size_of(part), -1))

    def _of(self, codes: Integers) -> Part:
        return {SCALE: self.absolute[codes], SQUARED_SCALE: self.squared[codes]}


def find_scales(cases: Cases, stack: Stack, season: int) -> tuple[Scales, str]:
    """A row's scale is from the history up to its cutoff, or else before its series is forecast."""
    layout = cases.layout
    assert layout.history is not None
    name, column, time = layout.series, layout.history.actual, layout.history.time
    name = name and cases.request.shown(name)
    store, series = stack.store, cases.segments.exact(layout.series)
    if name and series is None:
        raise too_many(name)

    place = stack.place
    calendar, labels = None, Label(name) if name else None
    if time:
        require_time(store, time, time, place)
        rows = store.take(np.union1d(store.sample[ROW], np.arange(min(len(store), _FIRST_ROWS))))
        groups = hashed([rows[labels] if labels else np.zeros(size_of(rows))])
        calendar = Calendar.of(rows[Label(time)], groups)
    own_time = time if Label(time or "") in cases.store.sample else layout.time
    key, owners, ends = _limits(cases, series, own_time, store.sample.get(Label(time or "")))
    naive = _Naive(Number(column), Label(time or ""), calendar, season, owners, ends)

    def coded(part: Part, start: int) -> Part:
        codes = series.find(part[labels]) if series else np.zeros(size_of(part), np.int8)
        return part | {_SERIES: codes}

    found = _folded(store.view(coded), naive)
    for (problem, subject), (count, row) in found.faults.items():
        if problem == "twice":
            raise OffbyError(
                f"The history has the same {time} twice in one series, at {place(row)}. Remove "
                "it, or name the column that tells the series apart with --series."
            )
        raise refusal(repr(subject), problem, count, place(row), "Correct or remove those rows.")
    if not found.parts.any():
        raise OffbyError(f"No {name} is in the history. Write the series the same way in both.")
    sums = np.append(found.sums, np.zeros((3, 1)), axis=1)
    absolute, squared = np.divide(sums[1:], sums[0], out=np.zeros_like(sums[1:]), where=sums[0] > 0)
    order = f"in order of {time}" if time else "in row order"
    note = f"MASE is scaled by {column} in {stack.tables[0].source}, {order}."
    return Scales(key, absolute, squared), note


def _limits(
    cases: Cases, series: Labels | None, own_time: str | None, past: Any
) -> tuple[Key | None, Indices, Any]:
    """The groups of rows that share a scale, each one's series, and the last time that it sees."""
    layout, sample = cases.layout, cases.store.sample
    owners, kind = np.arange(len(series) if series else 1), getattr(past, "type", None)

    def comparable(name: str | None) -> bool:
        column = sample.get(Label(name or ""))
        return column is not None and is_ordinal(column) and is_date(column) == is_date(past)

    def local(column: Any) -> Any:
        are_zoned = getattr(column.type, "tz", None) and getattr(kind, "tz", None)
        return _ticks(column.cast(kind, safe=False) if are_zoned else column)

    if past is None or not (layout.cutoff or comparable(own_time)):
        return series, owners, None
    if layout.cutoff:
        cutoffs = cases.segments.exact(layout.cutoff)
        if cutoffs is None or not comparable(layout.cutoff):
            raise OffbyError(f"{layout.cutoff} and the history's times are of different kinds.")
        ends = np.full(len(cutoffs), -np.inf)
        known = cases.survey.distinct[Reader(layout.cutoff)].values
        ends[cutoffs.find(known)] = local(known)
        if series is None:
            return cutoffs, np.zeros(len(cutoffs), np.intp), ends
        both = Crossed("", [series, cutoffs], cases.store)
        return both, both.members[0], ends[both.members[1]]
    time, points, count = Label(own_time or ""), [m.point for m in cases.models], len(owners)

    def firsts(part: Part, _: int) -> Floats:
        forecast = ~np.all([np.isnan(part[point]) for point in points], axis=0)
        codes = series.codes(part) if series else np.zeros(size_of(part), np.intp)
        found = np.full(count, np.inf)
        np.fmin.at(found, codes, np.where(forecast, local(part[time]), np.inf))
        return found

    return series, owners, np.nextafter(cases.store.fold(firsts, np.fmin), -np.inf)


def _ticks(times: Any) -> Floats:
    """Dates in seconds by the local clock, so that those of any two tables compare."""
    values = plain(times)
    if not is_date(times):
        return values
    ticks = values.view(np.int64) / 1000 ** ("s", "ms", "us", "ns").index(times.type.unit)
    return np.where(np.isnat(values), np.nan, ticks) if times.null_count else ticks


@dataclass
class _Misses:
    sums: Floats  # for each group: the count of misses, their sum, and that of their squares
    parts: Indices  # for each series, how many parts hold some of it
    faults: Faults

    def __add__(self, later: "_Misses") -> "_Misses":
        faults = merged_faults(self.faults, later.faults)
        return _Misses(self.sums + later.sums, self.parts + later.parts, faults)


@dataclass(frozen=True)
class _Naive:
    value: Number
    time: Label
    calendar: Calendar | None
    season: int
    owners: Indices  # each group's series, in order
    ends: Floats | None  # and the last time that it sees

    def misses(self, part: Part, start: int) -> _Misses:
        """Of the series in one part, as if it held all of each."""
        found = _Misses(np.zeros((3, len(self.owners))), np.zeros(self.owners[-1] + 1, np.intp), {})

        def note(problem: str, name: str, rows: Any) -> None:
            if count := np.count_nonzero(rows):
                found.faults[problem, name] = int(count), int(positions(part, start)[rows].min())

        note("infinite", self.value.name, np.isinf(part[self.value]))
        if self.calendar is not None and part[self.time].null_count:
            note("missing", self.time.name, np.asarray(part[self.time].is_null()))
        if part[_SERIES].min() < 0:
            known = np.flatnonzero(part[_SERIES] >= 0)
            part = rows_of(part | {ROW: positions(part, start)}, known)
        if size_of(part) == 0 or found.faults:
            return found
        order, steps = self._ordered(part)
        series, values = part[_SERIES][order], np.asarray(part[self.value][order], np.float64)
        if not (gaps := np.diff(steps)).all():
            again = np.zeros(len(steps), bool)
            again[np.arange(len(steps))[order][1:][gaps == 0]] = True
            note("twice", "", again)
        if self.calendar is None or not self.calendar.step:
            steps = np.arange(len(steps)) + series.astype(np.int64) * (len(steps) + self.season)
        misses = self._lagged(values, steps)
        bounds = series.searchsorted(np.arange(len(found.parts) + 1, dtype=series.dtype))
        found.parts = np.sign(np.diff(bounds))
        groups = np.flatnonzero(found.parts[self.owners])
        low, high = bounds[self.owners[groups]], bounds[self.owners[groups] + 1]
        if self.ends is not None:
            times = rows_of({self.time: part[self.time]}, order)[self.time]
            high = _seen(times, low, high, self.ends[groups])
        known = ~np.isnan(misses)
        misses[~known] = 0
        spans = np.column_stack([low, high]).ravel()
        with np.errstate(over="ignore"):
            for row, terms in enumerate((known, misses, misses * misses)):
                sums = np.add.reduceat(terms, spans, dtype=np.float64)[::2]
                found.sums[row, groups] = np.where(low < high, sums, 0)
        return found

    def _ordered(self, part: Part) -> tuple[Any, NDArray[np.int64]]:
        """The rows by series and time, and a rising number for each that keeps series far apart."""
        if self.calendar is None:
            steps = np.arange(size_of(part))
        elif self.calendar.step:
            steps = self.calendar.count(part[self.time]) // self.calendar.step
        else:
            steps = np.unique(np.asarray(part[self.time]), return_inverse=True)[1]
        span = int(np.ptp(steps)) + 1 + self.season
        steps = part[_SERIES].astype(np.int64) * span + steps
        if (steps[1:] >= steps[:-1]).all():
            return slice(None), steps
        order = steps.argsort(kind="stable")
        return order, steps[order]

    def _lagged(self, values: Floats, steps: NDArray[np.int64]) -> Floats:
        """Each row's miss, or NaN where nothing is known a season earlier; and one NaN more."""
        misses, lag = np.full(len(values) + 1, np.nan), min(self.season, len(values))
        np.subtract(values[lag:], values[:-lag], out=misses[lag:-1])
        # Most rows find the season before that many rows up. Only those near a gap must search.
        rows = np.append(
            np.arange(lag), np.flatnonzero(steps[lag:] - steps[:-lag] != self.season) + lag
        )
        earlier = steps.searchsorted(steps[rows] - self.season)
        is_there = steps[earlier] == steps[rows] - self.season
        misses[rows] = np.where(is_there, values[rows] - values[earlier], np.nan)
        np.abs(misses, out=misses)
        return misses


def _seen(times: Any, low: Indices, high: Indices, ends: Floats) -> Indices:
    """Where the times in each run of rows first pass its end, by bisecting all runs at once."""
    while (open_ := low < high).any():
        middle = (low + high) // 2
        is_seen = open_ & (_ticks(times.take(np.minimum(middle, len(times) - 1))) <= ends)
        low, high = np.where(is_seen, middle + 1, low), np.where(is_seen | ~open_, high, middle)
    return low


def _folded(store: Store, naive: _Naive) -> _Misses:
    """A series that spans parts is put together in one, and worked out again."""
    found: _Misses = store.fold(naive.misses, _Misses.__add__)
    is_split = np.append(found.parts > 1, False)
    if not is_split.any() or any(problem != "twice" for problem, _ in found.faults):
        return found
    columns: list[Any] = [naive.value, naive.time, _SERIES]
    split = store.where(lambda part: is_split.take(part[_SERIES]), columns)
    if split.parts.count > 1:
        count = -(-len(split) // engine.PART_ROWS)
        split = Store(split.parts.shuffle(lambda _, p: p[_SERIES].astype(np.intp) % count, count))
    again: _Misses = split.fold(naive.misses, _Misses.__add__)
    whole = found + again
    whole.sums = np.where(is_split[naive.owners], again.sums, found.sums)
    return whole
