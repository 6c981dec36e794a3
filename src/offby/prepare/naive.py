"""The errors of the seasonal naive forecast, which repeats the value of one season earlier."""

from dataclasses import dataclass
from typing import NamedTuple, cast

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from offby.array_types import ArrowArray, Floats, Indices, Mask
from offby.engine import parts as engine
from offby.engine.parts import Part, labels_in, numbers_in, rows_of, size_of
from offby.engine.store import ROW, Store
from offby.prepare.calendars import Calendar
from offby.prepare.stack import input_positions
from offby.prepare.survey import Fault, Faults, merged_faults
from offby.prepare.values import as_numpy
from offby.read.columns import Label, Number

SERIES_CODE = "series"  # a column of the history: each row's series, or -1 if it is not forecast
REPEATED_TIME = "twice"  # the problem of a series that has one time in two rows
_TICKS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


@dataclass
class NaiveErrors:
    """The totals of the naive errors in some parts of a history. They merge with `+`."""

    totals: Floats  # three lines by group: the count of errors, their absolute and squared sums
    parts_per_series: Indices  # a series in several parts has wrong totals, and is done again
    faults: Faults  # by the name of the column

    def __add__(self, later: "NaiveErrors") -> "NaiveErrors":
        return NaiveErrors(
            totals=self.totals + later.totals,
            parts_per_series=self.parts_per_series + later.parts_per_series,
            faults=merged_faults(self.faults, later.faults),
        )


class _TimeOrder(NamedTuple):
    """The rows of a part in order of series and then of time."""

    rows: Indices | slice  # a slice where they are in order already, which copies nothing
    steps: NDArray[np.int64]  # of those rows. They rise, and two series are over a season apart


@dataclass(frozen=True)
class NaiveForecast:
    """The naive forecast of a history, whose errors are totalled for some groups of scored rows."""

    actual: Number
    time: Label
    calendar: Calendar | None  # None where the history has no time, and is in row order
    season: int  # in steps
    group_series: Indices  # each group's series, rising
    group_last_times: Floats | None  # the latest history that each may use; None for all of it

    def errors_in(self, part: Part, start: int) -> NaiveErrors:
        """The errors of the series in one part, worked out as if it held the whole of each."""
        errors = NaiveErrors(
            totals=np.zeros((3, len(self.group_series))),
            parts_per_series=np.zeros(self.group_series[-1] + 1, np.intp),
            faults=self._faults_in(part, start),
        )
        if numbers_in(part, SERIES_CODE).min() < 0:
            forecast_rows = np.flatnonzero(numbers_in(part, SERIES_CODE) >= 0)
            part = rows_of(part | {ROW: input_positions(part, start)}, forecast_rows)
        if size_of(part) == 0 or errors.faults:
            return errors

        order = self._time_order(part)
        errors.faults |= _repeated_times(order, part, start)
        series, steps = numbers_in(part, SERIES_CODE)[order.rows], order.steps
        if self.calendar is None or not self.calendar.step:
            # With no grid of times, each row is one step after the last of its series.
            steps = np.arange(len(steps)) + series.astype(np.int64) * (len(steps) + self.season)
        values = np.asarray(numbers_in(part, self.actual)[order.rows], np.float64)
        absolute_errors = self._absolute_errors(values, steps)

        series_codes = np.arange(len(errors.parts_per_series) + 1, dtype=series.dtype)
        series_starts = series.searchsorted(series_codes)
        errors.parts_per_series = np.sign(np.diff(series_starts))
        groups = np.flatnonzero(errors.parts_per_series[self.group_series])
        starts = series_starts[self.group_series[groups]]
        stops = series_starts[self.group_series[groups] + 1]
        if self.group_last_times is not None:
            times = labels_in(rows_of({self.time: part[self.time]}, order.rows), self.time)
            stops = _first_rows_after(times, starts, stops, self.group_last_times[groups])
        errors.totals[:, groups] = _totals_between(absolute_errors, starts, stops)
        return errors

    def _faults_in(self, part: Part, start: int) -> Faults:
        """The part's infinite values and missing times, for which the history is refused."""
        is_infinite = np.isinf(numbers_in(part, self.actual))
        faults = _fault(self.actual.name, "infinite", is_infinite, part, start)
        if self.calendar is not None and labels_in(part, self.time).null_count:
            lacks_time = np.asarray(labels_in(part, self.time).is_null())
            faults |= _fault(self.time.name, "missing", lacks_time, part, start)
        return faults

    def _time_order(self, part: Part) -> _TimeOrder:
        """The part's rows by series and time, on one scale of steps that all the series share."""
        if self.calendar is None:
            steps = np.arange(size_of(part))
        elif self.calendar.step:
            steps = self.calendar.count(labels_in(part, self.time)) // self.calendar.step
        else:  # only the ranks of the times have a meaning
            steps = np.unique(np.asarray(part[self.time]), return_inverse=True)[1]
        # With this much room, to look a season back never reaches into another series.
        steps_per_series = int(np.ptp(steps)) + 1 + self.season
        steps = numbers_in(part, SERIES_CODE).astype(np.int64) * steps_per_series + steps
        if (steps[1:] >= steps[:-1]).all():
            return _TimeOrder(slice(None), steps)
        rows = steps.argsort(kind="stable")
        return _TimeOrder(rows, steps[rows])

    def _absolute_errors(self, values: Floats, steps: NDArray[np.int64]) -> Floats:
        """Each value's distance from that of a season earlier, or NaN where there is none.

        One more NaN comes last, so that the end of the last series is a valid index.
        """
        errors = np.full(len(values) + 1, np.nan)
        lag = min(self.season, len(values))
        np.subtract(values[lag:], values[:-lag], out=errors[lag:-1])
        # Most rows find the season before that many rows up. Only those near a gap must search.
        after_a_gap = np.flatnonzero(steps[lag:] - steps[:-lag] != self.season) + lag
        rows = np.append(np.arange(lag), after_a_gap)
        earlier_rows = steps.searchsorted(steps[rows] - self.season)
        has_earlier = steps[earlier_rows] == steps[rows] - self.season
        errors[rows] = np.where(has_earlier, values[rows] - values[earlier_rows], np.nan)
        np.abs(errors, out=errors)
        return errors


def naive_errors(history: Store, forecast: NaiveForecast) -> NaiveErrors:
    """The naive errors of a whole history, which has the column SERIES_CODE.

    Most series lie within one part and take one pass. Only the others are shuffled, so that each
    is in one part, and worked out again.
    """
    errors: NaiveErrors | None = history.fold(forecast.errors_in, NaiveErrors.__add__)
    assert errors is not None
    spans_parts = np.append(errors.parts_per_series > 1, False)  # the last is for the code -1
    # After a repeated time the work goes on, since an earlier one may lie across two parts.
    has_other_faults = any(problem != REPEATED_TIME for _, problem in errors.faults)
    if has_other_faults or not spans_parts.any():
        return errors
    spanning = _gathered_series(history, forecast, spans_parts)
    redone: NaiveErrors | None = spanning.fold(forecast.errors_in, NaiveErrors.__add__)
    assert redone is not None
    merged = errors + redone
    merged.totals = np.where(spans_parts[forecast.group_series], redone.totals, errors.totals)
    return merged


def _gathered_series(history: Store, forecast: NaiveForecast, is_wanted: Mask) -> Store:
    """The rows of the series that are marked by their codes, with each series in one part."""
    columns = cast(list[str], [forecast.actual, forecast.time, SERIES_CODE])
    rows = history.where(lambda part: is_wanted.take(numbers_in(part, SERIES_CODE)), columns)
    if rows.parts.count <= 1:
        return rows
    count = -(-len(rows) // engine.PART_ROWS)

    def part_of_series(_: int, part: Part) -> Indices:
        return numbers_in(part, SERIES_CODE).astype(np.intp) % count

    return Store(rows.parts.shuffle(part_of_series, count))


def comparable_times(times: ArrowArray) -> Floats:
    """Times as floats, with dates in seconds by the local clock, so that any two tables compare."""
    values = as_numpy(times)
    if not isinstance(times.type, pa.TimestampType):
        return values
    seconds = values.view(np.int64) / _TICKS_PER_SECOND[times.type.unit]
    return np.where(np.isnat(values), np.nan, seconds) if times.null_count else seconds


def _fault(column: str, problem: str, is_faulty: Mask, part: Part, start: int) -> Faults:
    """The record of a problem in the marked rows of a part, which is empty if none is marked."""
    rows = int(np.count_nonzero(is_faulty))
    if not rows:
        return {}
    return {(column, problem): Fault(rows, int(input_positions(part, start)[is_faulty].min()))}


def _repeated_times(order: _TimeOrder, part: Part, start: int) -> Faults:
    """The record of any rows whose series has their time in an earlier row too."""
    gaps = np.diff(order.steps)
    if gaps.all():
        return {}
    sorted_rows = np.arange(len(order.steps))[order.rows]
    is_repeat = np.zeros(len(order.steps), bool)
    is_repeat[sorted_rows[1:][gaps == 0]] = True
    return _fault("", REPEATED_TIME, is_repeat, part, start)


def _first_rows_after(
    times: ArrowArray, starts: Indices, stops: Indices, limits: Floats
) -> Indices:
    """For each run of rising times, its first row past its limit, or else its stop.

    All the runs are bisected at once, so only the few times that are looked at are converted.
    """
    low, high = starts, stops
    while (is_open := low < high).any():
        middle = (low + high) // 2
        middle_times = comparable_times(times.take(np.minimum(middle, len(times) - 1)))
        is_within = is_open & (middle_times <= limits)
        low = np.where(is_within, middle + 1, low)
        high = np.where(is_within | ~is_open, high, middle)
    return low


def _totals_between(absolute_errors: Floats, starts: Indices, stops: Indices) -> list[Floats]:
    """The count, the sum and the sum of squares of the errors in each run, which may overlap.

    NaN errors are skipped, by setting them to 0 in place.
    """
    is_defined = ~np.isnan(absolute_errors)
    absolute_errors[~is_defined] = 0
    # Every other sum that `reduceat` gives is from a stop to the next start, and is dropped.
    edges = np.column_stack([starts, stops]).ravel()
    totals = []
    with np.errstate(over="ignore"):
        for terms in (is_defined, absolute_errors, absolute_errors * absolute_errors):
            sums = np.add.reduceat(terms, edges, dtype=np.float64)[::2]
            totals.append(np.where(starts < stops, sums, 0))  # it gives no 0 for an empty run
    return totals
