"""pandas' Periods in Arrow and Parquet, read without pandas, which the command never loads."""

import json
import re
from typing import Any

import numpy as np
import pyarrow as pa

from offby.errors import OffbyError

_EXTENSION = "pandas.period"
_MONTHS = ("JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC")
_WEEKDAYS = ("SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT")
_MONTHS_IN = {"Y": 12, "A": 12, "Q": 3, "M": 1}
_NUMPY_UNITS = {"D": "D", "h": "h", "min": "m", "s": "s", "ms": "ms", "us": "us", "ns": "ns"}
_NUMPY_UNITS |= {"H": "h", "T": "m", "S": "s", "L": "ms", "U": "us", "N": "ns"}  # before pandas 2.2


def frequency_of(field: Any) -> str | None:
    """The frequency of a column of Periods, such as Q-DEC. None for any other column."""
    if getattr(field.type, "extension_name", None) == _EXTENSION:
        return str(field.type.freq)
    metadata = field.metadata or {}
    if metadata.get(b"ARROW:extension:name") != _EXTENSION.encode():
        return None
    return str(json.loads(metadata[b"ARROW:extension:metadata"])["freq"])


def as_dates(column: Any, field: Any) -> Any:
    """Periods as the moments at which they start. Any other column is unchanged."""
    if (frequency := frequency_of(field)) is None:
        return column
    column = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
    ordinals = getattr(column, "storage", column)
    try:
        starts = _starts(np.asarray(ordinals.fill_null(0)), frequency)
    except (KeyError, ValueError):
        raise OffbyError(
            f"Column {field.name!r} holds periods of the unknown frequency {frequency!r}. "
            "Convert them with to_timestamp()."
        ) from None
    starts = starts.astype(np.promote_types(starts.dtype, "M8[s]"))
    return pa.array(starts, mask=np.asarray(ordinals.is_null()))


def _starts(ordinals: Any, frequency: str) -> Any:
    """An ordinal counts periods since 1970. The frequency may name the month or day ending one."""
    unit, _, end = re.sub(r"^\d+", "", frequency).partition("-")
    if months := _MONTHS_IN.get(unit.removesuffix("E")):
        return (ordinals * months + _MONTHS.index(end or "DEC") - 11).astype("M8[M]")
    if unit == "W":  # the week numbered 1 ends on Sunday, 4 January
        return (ordinals * 7 + _WEEKDAYS.index(end or "SUN") - 10).astype("M8[D]")
    if unit == "B":  # weekdays, from a Thursday
        weeks, days = np.divmod(ordinals + 3, 5)
        return (weeks * 7 + days - 3).astype("M8[D]")
    return ordinals.astype(f"M8[{_NUMPY_UNITS[unit]}]")
