"""pandas' Periods in Arrow and Parquet, read without pandas, which the command never loads."""

import json
import re
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from offby.array_types import ArrowArray, Integers
from offby.errors import OffbyError

_EXTENSION = "pandas.period"
_MONTHS = ("JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC")
_WEEKDAYS = ("SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT")
_MONTHS_IN = {"Y": 12, "A": 12, "Q": 3, "M": 1}
_NUMPY_UNITS = {"D": "D", "h": "h", "min": "m", "s": "s", "ms": "ms", "us": "us", "ns": "ns"}
_NUMPY_UNITS |= {"H": "h", "T": "m", "S": "s", "L": "ms", "U": "us", "N": "ns"}  # before pandas 2.2
_EPOCH_WEEKDAY = 3  # 1 January 1970 was a Thursday, three days after a Monday


def frequency_of(field: "pa.Field[Any]") -> str | None:
    """The frequency of a column of Periods, such as Q-DEC. None for any other column."""
    if getattr(field.type, "extension_name", None) == _EXTENSION:  # where pandas is loaded
        return str(field.type.freq)
    metadata = field.metadata or {}
    if metadata.get(b"ARROW:extension:name") != _EXTENSION.encode():
        return None
    return str(json.loads(metadata[b"ARROW:extension:metadata"])["freq"])


def as_dates(
    column: "ArrowArray | pa.ChunkedArray[Any]", field: "pa.Field[Any]"
) -> "ArrowArray | pa.ChunkedArray[Any]":
    """Periods as the moments at which they start. Any other column is unchanged."""
    frequency = frequency_of(field)
    if frequency is None:
        return column
    if isinstance(column, pa.ChunkedArray):
        column = column.combine_chunks()
    ordinals: ArrowArray = getattr(column, "storage", column)
    try:
        starts = _starts(np.asarray(ordinals.fill_null(0)), frequency)
    except (KeyError, ValueError):
        raise OffbyError(
            f"Column {field.name!r} holds periods of the unknown frequency {frequency!r}. "
            "Convert them with to_timestamp()."
        ) from None
    starts = starts.astype(np.promote_types(starts.dtype, "M8[s]"))  # Arrow's coarsest timestamps
    return pa.array(starts, mask=np.asarray(ordinals.is_null()))


def _starts(ordinals: Integers, frequency: str) -> NDArray[np.datetime64]:
    """The start of each period, from its ordinal, which counts periods since 1970.

    The frequency may name the month that ends a year, or the day that ends a week: Q-MAR, W-FRI.
    """
    unit, _, end = re.sub(r"^\d+", "", frequency).partition("-")
    if months := _MONTHS_IN.get(unit.removesuffix("E")):
        months_before_december = _MONTHS.index("DEC") - _MONTHS.index(end or "DEC")
        return (ordinals * months - months_before_december).astype("M8[M]")
    if unit == "W":
        # The week numbered 1 ends on Sunday, 4 January, so that numbered 0 starts on day -10.
        return (ordinals * 7 + _WEEKDAYS.index(end or "SUN") - 10).astype("M8[D]")
    if unit == "B":  # business days, five to a week
        weeks, weekdays = np.divmod(ordinals + _EPOCH_WEEKDAY, 5)
        days: Integers = weeks * 7 + weekdays - _EPOCH_WEEKDAY
        return days.astype("M8[D]")
    return ordinals.astype(f"M8[{_NUMPY_UNITS[unit]}]")
