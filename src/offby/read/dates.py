"""Text as dates, in each order of day, month and year that fits every cell."""

import re
import zoneinfo
from collections.abc import Collection
from contextlib import suppress
from datetime import datetime
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from offby.read.cells import cast

_MONTHS = "january february march april may june july august september october november december"
_DAY, _YEAR, _NAME = r"(?P<day>\d\d?)", r"(?P<year>\d{4})", r"(?P<month>[a-z]{3,9})\.?"
_MONTH, _GAP = r"(?P<month>\d\d?)", "[-/. ]"
_CLOCK = (
    r"(?:(?:T|,? +)(?P<hour>\d\d?)(?::(?P<minute>\d\d)(?::(?P<second>\d\d)(?P<fraction>\.\d+)?)?)?"
    r" ?(?P<half>[ap]m)?)?"
)
ORDERS = {
    "year first": rf"{_YEAR}[-/.]{_MONTH}[-/.]{_DAY}{_CLOCK}",
    "day first": rf"{_DAY}{_GAP}{_MONTH}{_GAP}{_YEAR}{_CLOCK}",
    "month first": rf"{_MONTH}{_GAP}{_DAY}{_GAP}{_YEAR}{_CLOCK}",
    "day and name": rf"{_DAY}{_GAP}{_NAME},?{_GAP}{_YEAR}{_CLOCK}",
    "name and day": rf"{_NAME}{_GAP}{_DAY},?{_GAP}{_YEAR}{_CLOCK}",
}
# Each is read as its first day. R's tsibble and zoo, and pandas, write these.
PERIODS = {
    "quarter": rf"{_YEAR}[- ]?Q(?P<quarter>[1-4])",
    "quarter first": rf"Q(?P<quarter>[1-4])[- ]{_YEAR}",
    "named month": rf"{_YEAR}[- ]{_NAME}",
    "named month first": rf"{_NAME}[- ]{_YEAR}",
    "week": rf"{_YEAR}[- ]?W(?P<week>\d\d?)",
    "span of days": r"(?P<first>\d{4}-\d\d-\d\d)/\d{4}-\d\d-\d\d",
}
ORDERS |= PERIODS
_ONLY_A_MONTH = r"^(\d{4})[-/](\d\d)$"
_ZONE = r"(?P<end>:\d\d(?:\.\d+)?) ?(?P<zone>Z|UTC|GMT|[-+]\d\d(?::?\d\d)?)$"
_MOST_OFFSETS = 3  # in one time zone

Offsets = frozenset[tuple[int, int]]  # some instants, and the clock's lead on UTC then, in seconds


def orders_of(cell: str) -> list[str]:
    """The orders that may fit a column with this cell."""
    cell = re.sub(_ONLY_A_MONTH, r"\1-\2-01", re.sub(_ZONE, r"\1", cell[:60]))
    matches = {name: re.fullmatch(order, cell, re.IGNORECASE) for name, order in ORDERS.items()}
    return [name for name, match in matches.items() if match and _may_be_a_month(match)]


def clocks(text: Any, order: str) -> Any:
    """The times as the cells spell them, whatever their offsets. ArrowInvalid for a misfit."""
    if order in PERIODS:
        return _first_days(_extracted(text, f"(?i)^{PERIODS[order]}$"))
    if _has_a_zone(text):
        text = pc.replace_substring_regex(text, _ZONE, r"\1")
    if order == "year first":
        with suppress(pa.ArrowInvalid):
            return _from_iso(text)
        text = pc.replace_substring_regex(text, _ONLY_A_MONTH, r"\1-\2-01")
    found = _extracted(text, f"(?i)^{ORDERS[order]}$")
    month, hour, half = found["month"], found["hour"], pc.utf8_lower(found["half"])
    if "name" in order:
        month = pa.array(_month_numbers(month)).cast(pa.string())
    hours = np.asarray(_padded(hour).cast(pa.int64()))
    twelve, late = (np.asarray(pc.is_in(half, pa.array(own))) for own in (["am", "pm"], ["pm"]))
    hours = np.where(twelve & (hours <= 12), hours % 12 + 12 * late, hours)
    iso = pc.binary_join_element_wise(
        *(found["year"], "-", _padded(month), "-", _padded(found["day"]), " "),
        *(_padded(pa.array(hours).cast(pa.string())), ":", _padded(found["minute"]), ":"),
        *(_padded(found["second"]), found["fraction"], ""),
    )
    return _from_iso(iso)


def leads(text: Any) -> Any:
    """Each cell's lead on UTC, or None where the cells have no offsets."""
    if not _has_a_zone(text):
        return None
    zones = _extracted(text, _ZONE)["zone"].dictionary_encode()
    digits = [re.sub(r"[^-\d]", "", zone) for zone in zones.dictionary.to_pylist()]
    hours_and_minutes = [int(own.ljust(4 + ("-" in own), "0")) for own in digits]
    seconds = [np.sign(n) * (abs(n) // 100 * 3600 + abs(n) % 100 * 60) for n in hours_and_minutes]
    return pa.array(seconds, pa.int64()).take(zones.indices).cast(pa.duration("s"))


def offsets_of(clock: Any, lead: Any) -> Offsets:
    """The first and last instant of each day at each offset, which tell the time zone."""
    seconds = pc.subtract(clock, lead).cast(pa.timestamp("s"), safe=False).cast(pa.int64())
    table = pa.table({"at": seconds, "day": pc.divide(seconds, 86_400), "lead": lead})
    days = table.group_by(["day", "lead"], use_threads=False).aggregate([("at", "min_max")])
    ends, own = days["at_min_max"].to_pylist(), days["lead"].cast(pa.int64()).to_pylist()
    return frozenset((at, lead) for day, lead in zip(ends, own, strict=True) for at in day.values())


def zone_of(offsets: Offsets) -> str | None:
    """A zone whose clocks read as the cells do, so that both instants and local days are kept."""
    found = {lead for _, lead in offsets}
    if len(found) == 1:
        minutes = abs(lead := found.pop()) // 60
        return f"{'-' if lead < 0 else '+'}{minutes // 60:02}:{minutes % 60:02}" if lead else "UTC"
    if len(found) <= _MOST_OFFSETS:
        for name in sorted(zoneinfo.available_timezones()):
            if "/" in name and _keeps(zoneinfo.ZoneInfo(name), offsets):
                return name
    return None


def from_digits(numbers: Any) -> Any:
    """Numbers such as 20240131. ArrowInvalid unless they all are dates."""
    ends = pc.min_max(numbers).as_py()
    if ends["min"] is not None and not 1900_01_01 <= ends["min"] <= ends["max"] <= 2100_12_31:
        raise pa.ArrowInvalid
    days = numbers.cast(pa.int64()).dictionary_encode()
    digits = days.dictionary.cast(pa.string())
    iso = pc.replace_substring_regex(digits, r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3")
    return _from_iso(iso).take(days.indices)


def are_far(times: Any) -> bool:
    try:
        times.cast(pa.timestamp("ns", times.type.tz))
    except pa.ArrowInvalid:
        return True
    return False


def local_clock(column: Any) -> Any:
    """Timestamps as the clock read where the data were taken. Anything else is unchanged."""
    return pc.local_timestamp(column) if getattr(column.type, "tz", None) else column


def _may_be_a_month(match: re.Match[str]) -> bool:
    """False where a word that is no month stands in a month's place, as in Sales 2024."""
    month = match.groupdict().get("month", "1").lower()
    return month.isdigit() or any(name.startswith(month) for name in _MONTHS.split())


def _first_days(fields: dict[str, Any]) -> Any:
    """The start of each period, from the fields of its pattern. Weeks are ISO 8601's."""
    if "first" in fields:
        return _from_iso(fields["first"])
    years = (np.asarray(fields["year"].cast(pa.int64())) - 1970).astype("M8[Y]")
    if "week" in fields:
        weeks = np.asarray(fields["week"].cast(pa.int64()))
        thursdays = np.busday_offset(years.astype("M8[D]"), weeks - 1, "forward", weekmask="Thu")
        if (thursdays.astype("M8[Y]") != years).any():  # a week is of its Thursday's year
            raise pa.ArrowInvalid
        starts = thursdays - np.timedelta64(3, "D")
    elif "quarter" in fields:
        quarters = np.asarray(fields["quarter"].cast(pa.int64()))
        starts = years + (3 * (quarters - 1)).astype("m8[M]")
    else:
        starts = years + (_month_numbers(fields["month"]) - 1).astype("m8[M]")
    return pa.array(starts.astype("M8[us]"))


def _month_numbers(names: Any) -> Any:
    """From 1, for English names in full or cut short. ArrowInvalid for any other word."""
    known = pa.array([name[:length] for length in (3, 4, 9) for name in _MONTHS.split()])
    places = pc.index_in(pc.utf8_lower(names), known)
    if places.null_count:
        raise pa.ArrowInvalid
    return np.asarray(places) % 12 + 1


def _keeps(zone: zoneinfo.ZoneInfo, offsets: Collection[tuple[int, int]]) -> bool:
    with suppress(OverflowError, ValueError, OSError):
        found = ((datetime.fromtimestamp(at, zone).utcoffset(), lead) for at, lead in offsets)
        return all(own is not None and own.total_seconds() == lead for own, lead in found)
    return False


def _has_a_zone(text: Any) -> bool:
    first = text[0].as_py()
    return re.search(_ZONE, first) is not None


def _from_iso(text: Any) -> Any:
    try:
        return cast(text, pa.timestamp("us"))
    except pa.ArrowInvalid:
        return cast(text, pa.timestamp("ns"))


def _extracted(text: Any, pattern: str) -> dict[str, Any]:
    found = pc.extract_regex(text.cast(pa.string()), pattern)
    if found.null_count:
        raise pa.ArrowInvalid
    return {field.name: found.field(field.name) for field in found.type}


def _padded(digits: Any) -> Any:
    return pc.utf8_lpad(digits, 2, "0")
