"""Dates as periods, and as steps of the data's own calendar."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from offby.array_types import Floats, Numbers
from offby.layout.request import GRAINS
from offby.prepare.values import counted_in, is_date, plain

_UNITS = dict(zip(GRAINS, "hDDMMY", strict=True))
_MOST_PERIODS = 24
_MONDAY = np.datetime64("1970-01-05")

Moments = NDArray[np.datetime64]


def period_starts(moments: Moments, grain: str) -> Moments:
    starts = moments.astype(f"M8[{_UNITS[grain]}]")
    if grain == "week":
        return starts - (starts - _MONDAY).view(np.int64) % 7  # type: ignore[no-any-return]
    return starts - starts.view(np.int64) % 3 if grain == "quarter" else starts


def period_names(hours: Moments, grain: str | None) -> Any:
    """Without a grain, by the shortest period that gives at most 24, or else by year."""
    grain = grain or _fitting_grain(hours)
    starts = period_starts(hours, grain)
    texts = pa.array(np.datetime_as_string(starts), pa.string())
    if grain == "quarter":
        for number, month in enumerate(("01", "04", "07", "10"), 1):
            texts = pc.replace_substring_regex(texts, f"-{month}$", f" Q{number}")
    spelling = {"hour": (r"T(\d\d)$", r" \1:00"), "week": ("^(.)", r"week of \1")}.get(grain)
    return pc.replace_substring_regex(texts, *spelling, max_replacements=1) if spelling else texts


def _fitting_grain(hours: Moments) -> str:
    needless = {"hour": "day", "week": "month"}  # where every date starts one of these
    for grain in GRAINS:
        if grain in needless and (period_starts(hours, needless[grain]) == hours).all():
            continue
        if len(np.unique(period_starts(hours, grain))) <= _MOST_PERIODS:
            break
    return grain


@dataclass(frozen=True)
class Calendar:
    """Counts time in months, in days (perhaps only working days), in microseconds or as it is."""

    unit: str | None  # None for numbers
    weekdays: tuple[bool, ...] | None = None
    step: int = 1  # 0 where the times keep to no grid

    @classmethod
    def of(cls, times: Any, series: Numbers) -> "Calendar":
        """From some rows. Series may keep the same pace on different days."""
        known = np.asarray(times.is_valid())
        times, series = times.filter(known), series[known]
        moments = plain(times)
        order = np.lexsort((moments, series))
        together = series[order][1:] == series[order][:-1]

        def gaps(unit: str | None, weekdays: tuple[bool, ...] | None = None) -> NDArray[np.int64]:
            found = np.diff(cls(unit, weekdays).count(times)[order])[together]
            return np.unique(found[found > 0])

        unit, weekdays = None, None
        if is_date(times):
            days = moments.astype("M8[D]")
            unit = "D" if len(np.unique(moments - days)) <= 1 else "us"
        elif not (abs(moments) < 2**53).all() or (moments % 1).any() or _are_year_codes(moments):
            return cls(None, None, 0)
        if unit == "D" and len(apart := gaps("D")):
            of_month = (days - days.astype("M8[M]")).view(np.int64)
            if apart[0] >= 26 and (np.ptp(of_month) <= 4 or of_month.min() >= 25):
                unit = "M"
            elif np.gcd.reduce(apart) == 1:
                weekdays = _working_days(days)
        found = gaps(unit, weekdays)
        step = int(np.gcd.reduce(found)) if len(found) else 1
        return cls(unit, weekdays, step if step in found or not len(found) else 0)

    def count(self, times: Any) -> NDArray[np.int64]:
        """Units since some fixed time. Hours go by the instant, as a local clock may repeat one."""
        if times.null_count:
            times = times.fill_null(pa.scalar(0).cast(times.type))
        if self.unit is None:
            return plain(times).astype(np.int64)
        if self.unit != "D":
            moments = np.asarray(times) if self.unit == "us" else plain(times)
            return moments.astype(f"M8[{self.unit}]").view(np.int64)
        days = counted_in(plain(times), "D")
        if self.weekdays is None:
            return days
        week, day = np.divmod(days - _MONDAY.astype(np.int64), 7)
        return week * sum(self.weekdays) + np.cumsum(self.weekdays)[day]  # type: ignore[no-any-return]


def _are_year_codes(numbers: Floats) -> bool:
    """Such as 202412, which 202501 follows."""
    return bool(((numbers > 190000) & (numbers < 210100) & (numbers % 100 <= 53)).all())


def _working_days(days: Moments) -> tuple[bool, ...] | None:
    """A weekend that never occurs is no gap. One absent day may be, until it is a habit."""
    occurs = np.bincount((days - _MONDAY).view(np.int64) % 7, minlength=7) > 0
    if not occurs[5:].any():
        return (True,) * 5 + (False,) * 2
    is_habit = 5 <= occurs.sum() < 7 and np.ptp(days.view(np.int64)) >= 28
    return tuple(occurs.tolist()) if is_habit else None
