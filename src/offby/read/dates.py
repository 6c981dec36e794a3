"""Text as dates, in each order of day, month and year that fits every cell.

The functions that parse a column take text with no nulls, and raise ArrowInvalid if any cell does
not fit.
"""

import re
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from offby.array_types import ArrowArray, Integers
from offby.read.cells import cast_or_fail_fast

_MONTH_NAMES = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_DAY, _MONTH, _YEAR = r"(?P<day>\d\d?)", r"(?P<month>\d\d?)", r"(?P<year>\d{4})"
_NAME = r"(?P<month>[a-z]{3,9})\.?"
_GAP = "[-/. ]"
_CLOCK = (
    r"(?:(?:T|,? +)(?P<hour>\d\d?)(?::(?P<minute>\d\d)(?::(?P<second>\d\d)(?P<fraction>\.\d+)?)?)?"
    r" ?(?P<half>[ap]m)?)?"
)
# Each is read as its first day. R's tsibble and zoo, and pandas, write these.
_PERIODS = {
    "quarter": rf"{_YEAR}[- ]?Q(?P<quarter>[1-4])",
    "quarter first": rf"Q(?P<quarter>[1-4])[- ]{_YEAR}",
    "named month": rf"{_YEAR}[- ]{_NAME}",
    "named month first": rf"{_NAME}[- ]{_YEAR}",
    "week": rf"{_YEAR}[- ]?W(?P<week>\d\d?)",
    "span of days": r"(?P<first>\d{4}-\d\d-\d\d)/\d{4}-\d\d-\d\d",
}
# The pattern of each way to write a date, by its name.
ORDERS = {
    "year first": rf"{_YEAR}[-/.]{_MONTH}[-/.]{_DAY}{_CLOCK}",
    "day first": rf"{_DAY}{_GAP}{_MONTH}{_GAP}{_YEAR}{_CLOCK}",
    "month first": rf"{_MONTH}{_GAP}{_DAY}{_GAP}{_YEAR}{_CLOCK}",
    "day and name": rf"{_DAY}{_GAP}{_NAME},?{_GAP}{_YEAR}{_CLOCK}",
    "name and day": rf"{_NAME}{_GAP}{_DAY},?{_GAP}{_YEAR}{_CLOCK}",
    **_PERIODS,
}
EARLIEST_IN_DIGITS, LATEST_IN_DIGITS = 1900_01_01, 2100_12_31  # other numbers are not dates
_ONLY_A_MONTH, _ITS_FIRST_DAY = r"^(\d{4})[-/](\d\d)$", r"\1-\2-01"
_UTC_OFFSET = r"(?P<end>:\d\d(?:\.\d+)?) ?(?P<zone>Z|UTC|GMT|[-+]\d\d(?::?\d\d)?)$"
_LONGEST_DATE = 60  # characters

_Fields = dict[str, ArrowArray]  # the text of each named group of a pattern, in every cell


def date_formats_of(cell: str) -> list[str]:
    """The names of the `ORDERS` that may fit a column with this cell. None do if it is no date."""
    cell = re.sub(_UTC_OFFSET, r"\1", cell[:_LONGEST_DATE])
    cell = re.sub(_ONLY_A_MONTH, _ITS_FIRST_DAY, cell)
    matches = {name: re.fullmatch(order, cell, re.IGNORECASE) for name, order in ORDERS.items()}
    return [name for name, match in matches.items() if match and _has_a_possible_month(match)]


def clock_times(text: ArrowArray, order: str) -> ArrowArray:
    """The timestamps that the cells spell in one of the `ORDERS`, ignoring any offsets from UTC."""
    whole_cell = f"(?i)^{ORDERS[order]}$"
    if order in _PERIODS:
        return _first_days(_fields(text, whole_cell))
    if _starts_with_an_offset(text):
        text = pc.replace_substring_regex(text, _UTC_OFFSET, r"\1")
    if order == "year first":
        with suppress(pa.ArrowInvalid):
            return _from_iso(text)  # the fast path
        text = pc.replace_substring_regex(text, _ONLY_A_MONTH, _ITS_FIRST_DAY)
    fields = _fields(text, whole_cell)
    if "name" in order:
        fields["month"] = pa.array(_month_numbers(fields["month"])).cast(pa.string())
    return _from_iso(_as_iso(fields))


def utc_offsets(text: ArrowArray) -> ArrowArray | None:
    """How far each cell's clock is ahead of UTC, as durations, or None if they have no offsets."""
    if not _starts_with_an_offset(text):
        return None
    zones = _fields(text, _UTC_OFFSET)["zone"].dictionary_encode()
    seconds = [_offset_in_seconds(zone.as_py()) for zone in zones.dictionary]
    return pa.array(seconds, pa.int64()).take(zones.indices).cast(pa.duration("s"))


def from_digits(numbers: ArrowArray) -> ArrowArray:
    """Numbers such as 20240131 as timestamps. ArrowInvalid unless all are dates, or null."""
    extremes = pc.min_max(numbers).as_py()
    least, most = extremes["min"], extremes["max"]
    if least is not None and not EARLIEST_IN_DIGITS <= least <= most <= LATEST_IN_DIGITS:
        raise pa.ArrowInvalid
    days = numbers.cast(pa.int64()).dictionary_encode()  # so that each day is parsed once
    digits = days.dictionary.cast(pa.string())
    iso = pc.replace_substring_regex(digits, r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3")
    return _from_iso(iso).take(days.indices)


def overflow_nanoseconds(times: ArrowArray) -> bool:
    """Whether any timestamp is outside the years 1677 to 2262, which 64-bit nanoseconds reach."""
    try:
        times.cast(pa.timestamp("ns", times.type.tz))
    except pa.ArrowInvalid:
        return True
    return False


def local_clock(column: ArrowArray) -> ArrowArray:
    """Timestamps as the clock read where the data were taken. Anything else is unchanged."""
    if getattr(column.type, "tz", None):
        column = pc.local_timestamp(column)
    return column


def _has_a_possible_month(match: re.Match[str]) -> bool:
    """Whether any word in the month's place begins a month's name. In Sales 2024 it does not."""
    month = match.groupdict().get("month")
    if month is None or month.isdigit():
        return True
    return any(name.startswith(month.lower()) for name in _MONTH_NAMES)


def _as_iso(fields: _Fields) -> ArrowArray:
    """The fields of dates and times joined as ISO 8601 text, which Arrow parses and checks."""
    month, day = _two_digits(fields["month"]), _two_digits(fields["day"])
    hour = _two_digits(pa.array(_hours_of_24(fields)).cast(pa.string()))
    minute, second = _two_digits(fields["minute"]), _two_digits(fields["second"])
    date = (fields["year"], "-", month, "-", day)
    time = (hour, ":", minute, ":", second, fields["fraction"])
    separator = ""
    iso: ArrowArray = pc.binary_join_element_wise(*date, " ", *time, separator)
    return iso


def _hours_of_24(fields: _Fields) -> Integers:
    """The hours on a 24-hour clock, where 12 am is 0 and 1 pm is 13. A date alone has hour 0."""
    hours = np.asarray(_two_digits(fields["hour"]).cast(pa.int64()))
    half = pc.utf8_lower(fields["half"])
    has_a_half = np.asarray(pc.is_in(half, pa.array(["am", "pm"])))
    is_pm = np.asarray(pc.is_in(half, pa.array(["pm"])))
    return np.where(has_a_half & (hours <= 12), hours % 12 + 12 * is_pm, hours)


def _offset_in_seconds(zone: str) -> int:
    """An offset such as +05:30, -0800, +02 or Z, as the seconds by which it is ahead of UTC."""
    digits = re.sub(r"\D", "", zone).ljust(4, "0")
    seconds = int(digits[:2]) * 3600 + int(digits[2:]) * 60
    return -seconds if zone.startswith("-") else seconds


def _first_days(fields: _Fields) -> ArrowArray:
    """The timestamp at which each period starts, from the fields of one of the `_PERIODS`."""
    if "first" in fields:
        return _from_iso(fields["first"])
    years = (np.asarray(fields["year"].cast(pa.int64())) - 1970).astype("M8[Y]")
    if "week" in fields:
        starts = _mondays(years, weeks=np.asarray(fields["week"].cast(pa.int64())))
    elif "quarter" in fields:
        quarters = np.asarray(fields["quarter"].cast(pa.int64()))
        starts = years + (3 * (quarters - 1)).astype("m8[M]")
    else:
        starts = years + (_month_numbers(fields["month"]) - 1).astype("m8[M]")
    timestamps: ArrowArray = pa.array(starts.astype("M8[us]"))
    return timestamps


def _mondays(years: NDArray[np.datetime64], weeks: Integers) -> NDArray[np.datetime64]:
    """The first day of each ISO 8601 week. ArrowInvalid for a week that its year does not have."""
    thursdays = np.busday_offset(years.astype("M8[D]"), weeks - 1, "forward", weekmask="Thu")
    if (thursdays.astype("M8[Y]") != years).any():  # a week is of its Thursday's year
        raise pa.ArrowInvalid
    return thursdays - np.timedelta64(3, "D")


def _month_numbers(names: ArrowArray) -> Integers:
    """Each month's number from 1, by its English name in full, or cut to three or four letters."""
    spellings: list[str] = []
    for length in (3, 4, None):
        spellings += [name[:length] for name in _MONTH_NAMES]
    positions = pc.index_in(pc.utf8_lower(names), pa.array(spellings))
    if positions.null_count:
        raise pa.ArrowInvalid
    numbers: Integers = np.asarray(positions) % 12 + 1
    return numbers


def _starts_with_an_offset(text: ArrowArray) -> bool:
    """Whether a column's first cell has an offset from UTC. All the others then must have one."""
    return re.search(_UTC_OFFSET, text[0].as_py()) is not None


def _from_iso(text: ArrowArray) -> ArrowArray:
    """ISO 8601 text as timestamps: in microseconds, which reach any year, unless it is finer."""
    try:
        return cast_or_fail_fast(text, pa.timestamp("us"))
    except pa.ArrowInvalid:
        return cast_or_fail_fast(text, pa.timestamp("ns"))


def _fields(text: ArrowArray, pattern: str) -> _Fields:
    """The text of each named group of a pattern in every cell. It is empty for a group left out."""
    matches = pc.extract_regex(text.cast(pa.string()), pattern)
    if matches.null_count:
        raise pa.ArrowInvalid
    return {group.name: matches.field(group.name) for group in matches.type}


def _two_digits(digits: ArrowArray) -> ArrowArray:
    """Digits padded with zeros to two places, so that a field which was left out is 00."""
    padded: ArrowArray = pc.utf8_lpad(digits, 2, "0")
    return padded
