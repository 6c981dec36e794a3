"""Infer a time zone from times that are written with offsets from UTC, such as +02:00.

An Arrow column has one zone. With the right one, both the instants and the local days are kept.
"""

import zoneinfo
from contextlib import suppress
from datetime import datetime

import pyarrow as pa
import pyarrow.compute as pc

from offby.array_types import ArrowArray

# Some instants since 1970, each with the clock's offset from UTC then. Both are in seconds.
Offsets = frozenset[tuple[int, int]]

_MOST_OFFSETS = 3  # in one time zone
_SECONDS_IN_A_DAY = 86_400


def offsets_seen(clock_times: ArrowArray, utc_offsets: ArrowArray) -> Offsets:
    """The first and last instant of each day at each offset, which are enough to tell the zone."""
    instants = pc.subtract(clock_times, utc_offsets)
    seconds = instants.cast(pa.timestamp("s"), safe=False).cast(pa.int64())
    days = pc.divide(seconds, _SECONDS_IN_A_DAY)
    table = pa.table({"instant": seconds, "day": days, "offset": utc_offsets})
    spans = table.group_by(["day", "offset"], use_threads=False).aggregate([("instant", "min_max")])
    offsets = spans["offset"].cast(pa.int64()).to_pylist()
    seen: set[tuple[int, int]] = set()
    for ends, offset in zip(spans["instant_min_max"].to_pylist(), offsets, strict=True):
        assert ends is not None  # no cell is null
        assert offset is not None
        seen.update([(ends["min"], offset), (ends["max"], offset)])
    return frozenset(seen)


def zone_of(offsets: Offsets) -> str | None:
    """A zone whose clocks have these offsets at these instants, or None if none is found.

    One offset gives a fixed zone. Several, as from summer time, give the first place that fits.
    More offsets than one place usually has are not searched for.
    """
    distinct_offsets = {offset for _, offset in offsets}
    if len(distinct_offsets) == 1:
        return _fixed_zone(distinct_offsets.pop())
    if len(distinct_offsets) <= _MOST_OFFSETS:
        for name in sorted(zoneinfo.available_timezones()):
            is_a_place = "/" in name
            if is_a_place and _has_offsets(zoneinfo.ZoneInfo(name), offsets):
                return name
    return None


def _fixed_zone(offset: int) -> str:
    """Arrow's name for the zone that is always so many seconds ahead of UTC, such as +05:30."""
    if offset == 0:
        return "UTC"
    hours, minutes = divmod(abs(offset) // 60, 60)
    sign = "-" if offset < 0 else "+"
    return f"{sign}{hours:02}:{minutes:02}"


def _has_offsets(zone: zoneinfo.ZoneInfo, offsets: Offsets) -> bool:
    """Whether a zone has each offset at its instant. False if Python cannot reach some instant."""
    with suppress(OverflowError, ValueError, OSError):
        for instant, offset in offsets:
            zone_offset = datetime.fromtimestamp(instant, zone).utcoffset()
            if zone_offset is None or zone_offset.total_seconds() != offset:
                return False
        return True
    return False
