"""The scales of MASE and RMSSE: how far each series' naive forecast missed in its history."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from offby.array_types import ArrowArray, Floats, Indices, Integers
from offby.engine.parts import Part, labels_in, numbers_in, size_of
from offby.engine.store import ROW, Store
from offby.errors import OffbyError, counted
from offby.groups import Key
from offby.predictions import Schema
from offby.prepare.calendars import Calendar
from offby.prepare.cases import Cases
from offby.prepare.keys import CrossedKey, LabelKey, LabelReader, too_many_values
from offby.prepare.naive import (
    REPEATED_TIME,
    SERIES_CODE,
    NaiveErrors,
    NaiveForecast,
    comparable_times,
    naive_errors,
)
from offby.prepare.stack import Stack
from offby.prepare.times import require_time
from offby.prepare.transforms import transformed_history
from offby.prepare.values import hashed, is_date, is_ordinal
from offby.read.arrays import bad_rows_error
from offby.read.columns import Label, Number

SCALE, SQUARED_SCALE = "scale", "squared scale"  # the ids of the two columns of scales
_FIRST_ROWS = 4096


@dataclass(frozen=True)
class Scales:
    """The naive forecast's mean absolute and mean squared error, for each group of rows.

    Each array ends with a 0, which means no scale, for a row that is in no group.
    """

    key: Key | None  # None where all rows are one group
    absolute: Floats
    squared: Floats

    def of_scored_rows(self, part: Part, _: int) -> Part:
        """The two columns of scales, for the rows that the key was made from."""
        codes = self.key.codes(part) if self.key else np.zeros(size_of(part), np.intp)
        return self._columns(codes)

    def of_other_rows(self, part: Part, start: int) -> Part:
        """The two columns of scales for other rows, such as training rows.

        Their series are looked up, as some may be new. Scales by series and cutoff fit none.
        """
        if self.key is None:
            return self.of_scored_rows(part, start)
        if isinstance(self.key, LabelKey):
            return self._columns(self.key.find(self.key.read(part)))
        return self._columns(np.full(size_of(part), -1))

    def _columns(self, codes: Integers) -> Part:
        """The two scales of each row, from its group. A code of -1 picks the final 0."""
        return {SCALE: self.absolute[codes], SQUARED_SCALE: self.squared[codes]}


class _ScaleGroups(NamedTuple):
    """The groups of scored rows that share a scale: those of one series and any one cutoff."""

    key: Key | None  # None where all rows are one group
    series: Indices  # each group's, rising
    last_times: Floats | None  # the latest history that each may use; None for all of it


def find_scales(
    cases: Cases, history: Stack, season: int, transform: str | None
) -> tuple[Scales, str]:
    """The scales of the cases' rows, and a note on where they come from.

    A row's scale uses the history up to its cutoff, or else up to its series' first forecast, so
    that no value of the test period leaks into it.
    """
    layout = cases.layout
    assert layout.history is not None
    actual, time = layout.history.actual, layout.history.time
    series_name = None if layout.series is None else cases.request.display_name(layout.series)
    series_column = Label(series_name) if series_name else None
    series = cases.key_maker.exact(layout.series)
    if series_name and series is None:
        raise too_many_values(series_name)

    calendar = None
    if time:
        require_time(history.store, time, time, history.place)
        calendar = _calendar_of(history.store, Label(time), series_column)
    groups = _scale_groups(cases, series, history.store, time)
    forecast = NaiveForecast(
        actual=Number(actual),
        time=Label(time or ""),
        calendar=calendar,
        season=season,
        group_series=groups.series,
        group_last_times=groups.last_times,
    )
    values = transformed_history(history, actual, transform) if transform else history.store
    coded = values.view(partial(_with_series_codes, series, series_column))
    errors = naive_errors(coded, forecast)
    _refuse_faults(errors, time, history.place)
    if not errors.parts_per_series.any():
        raise OffbyError(
            f"No {series_name} is in the history. Write the series the same way in both."
        )
    order = f"in order of {time}" if time else "in row order"
    note = f"MASE is scaled by {actual} in {history.tables[0].source}, {order}."
    return _mean_errors(groups.key, errors), note


def notes_on_flat_history(scored: Store, schema: Schema) -> list[str]:
    """A note that counts the rows which have no scale, and which MASE therefore leaves out."""
    if schema.scale is None:
        return []
    rows = scored.reduce(
        lambda part, _: np.count_nonzero(numbers_in(part, SCALE) == 0), operator.add
    )
    if not 0 < rows < len(scored):
        return []
    return [
        f"MASE and RMSSE leave out {counted(int(rows))} with a flat history, or too short a one."
    ]


def _calendar_of(history: Store, time: Label, series: Label | None) -> Calendar:
    """The history's calendar, from its sample and its first rows, which show neighbouring times."""
    first_rows = np.arange(min(len(history), _FIRST_ROWS))
    rows = history.take(np.union1d(numbers_in(history.sample, ROW), first_rows))
    series_hashes = hashed([rows[series] if series else np.zeros(size_of(rows))])
    return Calendar.of(labels_in(rows, time), series_hashes)


def _with_series_codes(series: LabelKey | None, column: Label | None, part: Part, _: int) -> Part:
    """A part of the history with the code of each row's series, or -1 if that is not forecast."""
    if series is None:
        return part | {SERIES_CODE: np.zeros(size_of(part), np.int8)}
    return part | {SERIES_CODE: series.find(labels_in(part, column))}


def _refuse_faults(errors: NaiveErrors, time: str | None, place: Callable[[int], str]) -> None:
    """Refuse a history with an infinite value, a missing time, or one time twice in a series."""
    if not errors.faults:
        return
    (column, problem), fault = next(iter(errors.faults.items()))
    first = place(fault.first_row)
    if problem == REPEATED_TIME:
        raise OffbyError(
            f"The history has the same {time} twice in one series, at {first}. Remove it, or "
            "name the column that tells the series apart with --series."
        )
    raise bad_rows_error(repr(column), problem, fault.rows, first, "Correct or remove those rows.")


def _mean_errors(key: Key | None, errors: NaiveErrors) -> Scales:
    """The scales from the totals of the naive errors. A group with no error to average gets 0."""
    totals = np.append(errors.totals, np.zeros((3, 1)), axis=1)  # for the rows in no group
    counts, sums = totals[0], totals[1:]
    absolute, squared = np.divide(sums, counts, out=np.zeros_like(sums), where=counts > 0)
    return Scales(key, absolute, squared)


def _scale_groups(
    cases: Cases, series: LabelKey | None, history: Store, history_time: str | None
) -> _ScaleGroups:
    """The groups of rows that share a scale, and how much of the history each may use.

    All of it is used where there is no cutoff, and the rows' times do not compare with its own.
    """
    layout, sample = cases.layout, cases.store.sample
    each_series = np.arange(len(series) if series else 1)
    history_column = Label(history_time or "")
    if history_column not in history.sample:
        return _ScaleGroups(series, each_series, last_times=None)
    history_times = labels_in(history.sample, history_column)
    if layout.cutoff:
        return _groups_by_cutoff(cases, series, layout.cutoff, history_times)
    time = history_column if history_column in sample else Label(layout.time or "")
    if not _is_comparable(sample, time, history_times):
        return _ScaleGroups(series, each_series, last_times=None)
    first_forecasts = _first_forecast_times(cases, series, time, history_times.type)
    return _ScaleGroups(series, each_series, last_times=np.nextafter(first_forecasts, -np.inf))


def _groups_by_cutoff(
    cases: Cases, series: LabelKey | None, cutoff: str, history_times: ArrowArray
) -> _ScaleGroups:
    """A group for each series and cutoff, which may use the history up to that cutoff."""
    cutoffs = cases.key_maker.exact(cutoff)
    if cutoffs is None or not _is_comparable(cases.store.sample, Label(cutoff), history_times):
        raise OffbyError(f"{cutoff} and the history's times are of different kinds.")
    values = cases.survey.distinct[LabelReader(cutoff)].values
    assert values is not None
    last_times = np.full(len(cutoffs), -np.inf)  # a missing cutoff may use nothing
    last_times[cutoffs.find(values)] = _on_the_historys_clock(values, history_times.type)
    if series is None:
        return _ScaleGroups(cutoffs, np.zeros(len(cutoffs), np.intp), last_times)
    crossed = CrossedKey("", [series, cutoffs], cases.store)
    group_series, group_cutoffs = crossed.members
    return _ScaleGroups(crossed, group_series, last_times[group_cutoffs])


def _first_forecast_times(
    cases: Cases, series: LabelKey | None, time: Label, history_type: pa.DataType
) -> Floats:
    """Each series' earliest time with any prediction, where its history must end; else infinity."""
    points = [model.point for model in cases.models]

    def firsts_in_part(part: Part, _: int) -> Floats:
        """Each series' earliest time with a prediction in this part, or infinity."""
        is_forecast = ~np.all([np.isnan(numbers_in(part, point)) for point in points], axis=0)
        codes = series.codes(part) if series else np.zeros(size_of(part), np.intp)
        times = _on_the_historys_clock(labels_in(part, time), history_type)
        firsts = np.full(len(series) if series else 1, np.inf)
        np.fmin.at(firsts, codes, np.where(is_forecast, times, np.inf))
        return firsts

    first_times: Floats | None = cases.store.fold(
        firsts_in_part, lambda first, later: np.fmin(first, later)
    )
    assert first_times is not None
    return first_times


def _is_comparable(sample: Part, column: Label, history_times: ArrowArray) -> bool:
    """Whether the cases have the column, with dates if the history has dates and else numbers."""
    if column not in sample:
        return False
    times = labels_in(sample, column)
    return is_ordinal(times) and is_date(times) == is_date(history_times)


def _on_the_historys_clock(times: ArrowArray, history_type: pa.DataType) -> Floats:
    """Times as floats that compare with the history's: in its time zone, where both have one."""
    if getattr(times.type, "tz", None) and getattr(history_type, "tz", None):
        times = times.cast(history_type, safe=False)
    return comparable_times(times)
