"""The frequency of a time column, so that lags and horizons can be counted in its steps."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from offby.array_types import ArrowArray, Floats, Numbers
from offby.prepare.periods import MONDAY
from offby.prepare.values import Moments, as_numpy, is_date, units_since_1970

_EXACT_INTEGERS_BELOW = 2**53  # in a float64
_SHORTEST_MONTHLY_GAP = 26  # days. A weekend can take two from February's 28
_MOST_DRIFT_IN_MONTH = 4  # days by which a monthly date may move, as to avoid a weekend
_MONTH_END_FROM = 25  # days after the 1st
_SATURDAY = 5
_MONDAY_TO_FRIDAY = (True, True, True, True, True, False, False)
_DAYS_TO_SHOW_A_CLOSED_DAY = 28


@dataclass(frozen=True)
class Calendar:
    """A regular grid of times: the unit that they are counted in, and the units in one step."""

    unit: Literal["M", "D", "us"] | None  # months, days or microseconds; None for plain numbers
    weekdays: tuple[bool, ...] | None = None  # the days that count, from Monday; None for all
    step: int = 1  # 0 where the times keep to no grid

    @classmethod
    def of(cls, times: ArrowArray, series: Numbers) -> "Calendar":
        """The calendar that a sample of times keeps to, given a code for each one's series.

        Gaps are measured within series, since those may keep the same pace on different days.
        """
        has_time = np.asarray(times.is_valid())
        times, series = times.filter(has_time), series[has_time]
        moments = as_numpy(times)
        order = np.lexsort((moments, series))
        is_same_series = series[order][1:] == series[order][:-1]

        def gaps_in(calendar: Calendar) -> NDArray[np.int64]:
            """The distinct gaps between a series' successive times, rising, in its units."""
            gaps = np.diff(calendar.count(times)[order])[is_same_series]
            return np.unique(gaps[gaps > 0])

        if is_date(times):
            calendar = _calendar_of_dates(moments, gaps_in)
        elif _are_whole(moments) and not _are_year_codes(moments):
            calendar = cls(unit=None)
        else:
            return cls(unit=None, step=0)
        return replace(calendar, step=_common_step(gaps_in(calendar)))

    def count(self, times: ArrowArray) -> NDArray[np.int64]:
        """Each time in units since a fixed origin. A missing time is counted as the epoch.

        Times of day go by the instant and not by the local clock, which may repeat an hour.
        """
        if times.null_count:
            times = times.fill_null(pa.scalar(0).cast(times.type))
        if self.unit is None:
            return as_numpy(times).astype(np.int64)
        if self.unit == "us":
            return np.asarray(times).astype("M8[us]").view(np.int64)
        if self.unit == "M":
            return as_numpy(times).astype("M8[M]").view(np.int64)
        days = units_since_1970(as_numpy(times), "D")
        if self.weekdays is None:
            return days
        week, weekday = np.divmod(days - MONDAY.astype(np.int64), 7)
        working_days: NDArray[np.int64] = (
            week * sum(self.weekdays) + np.cumsum(self.weekdays)[weekday]
        )
        return working_days


def _calendar_of_dates(
    moments: Moments, gaps_in: Callable[[Calendar], NDArray[np.int64]]
) -> Calendar:
    """The unit that suits these dates, and any working days. The step is still to be found."""
    days = moments.astype("M8[D]")
    times_of_day = np.unique(moments - days)
    if len(times_of_day) > 1:
        return Calendar("us")
    gaps = gaps_in(Calendar("D"))
    if len(gaps) and gaps[0] >= _SHORTEST_MONTHLY_GAP and _keep_their_day_of_month(days):
        return Calendar("M")
    if len(gaps) and np.gcd.reduce(gaps) == 1:
        return Calendar("D", _working_days(days))
    return Calendar("D")


def _keep_their_day_of_month(days: Moments) -> bool:
    """Whether all fall on about one day of the month, or at its end, as monthly dates do."""
    days_into_month = (days - days.astype("M8[M]")).view(np.int64)
    return bool(
        np.ptp(days_into_month) <= _MOST_DRIFT_IN_MONTH or days_into_month.min() >= _MONTH_END_FROM
    )


def _common_step(gaps: NDArray[np.int64]) -> int:
    """The gap of which all others are multiples, or 0 if there is none. With no gaps it is 1."""
    if not len(gaps):
        return 1
    divisor = int(np.gcd.reduce(gaps))
    return divisor if divisor in gaps else 0


def _are_whole(numbers: Floats) -> bool:
    """Whether all are integers that a float holds exactly, and so can count steps."""
    return bool((abs(numbers) < _EXACT_INTEGERS_BELOW).all()) and not (numbers % 1).any()


def _are_year_codes(numbers: Floats) -> bool:
    """Whether all read as a year and a month or week. Those are no grid: 202501 follows 202412."""
    year_fits = (numbers > 1900_00) & (numbers < 2101_00)
    return bool((year_fits & (numbers % 100 <= 53)).all())


def _working_days(days: Moments) -> tuple[bool, ...] | None:
    """Which days of the week a daily series has, from Monday, or None if all seven count.

    A weekend that never occurs is no gap. Other absent days may be missing rows, so they are
    taken as closed only once four weeks bear that out.
    """
    occurs = np.bincount((days - MONDAY).view(np.int64) % 7, minlength=7) > 0
    if not occurs[_SATURDAY:].any():
        return _MONDAY_TO_FRIDAY
    lacks_a_day_or_two = occurs.sum() in (5, 6)
    if lacks_a_day_or_two and np.ptp(days.view(np.int64)) >= _DAYS_TO_SHOW_A_CLOSED_DAY:
        return tuple(occurs.tolist())
    return None
