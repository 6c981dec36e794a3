"""Text as dates, where it can be read in only one way."""

import re
from contextlib import suppress
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

_YEAR_FIRST = re.compile(r"\d{4}[-/]\d\d([-/]\d\d.*)?")
_YEAR_LAST = re.compile(
    r"\w{1,9}[-/. ]\w{1,9},?[-/. ]\d{4}(?P<time> \d\d?:\d\d(?P<seconds>:\d\d)?)?"
)
_ORDERS = ("%d-%m-%Y", "%m-%d-%Y", "%d-%b-%Y", "%b-%d-%Y")


def dates_or_text(text: Any) -> Any:
    """The first value sets the spelling. If another breaks it, the column stays text."""
    row = pc.index(text.is_valid(), True).as_py()
    first = text[row].as_py() if row >= 0 else ""
    if _YEAR_FIRST.fullmatch(first):
        iso = pc.replace_substring(text, "/", "-")
        if len(first) == len("2024-01"):
            iso = pc.replace_substring_regex(iso, r"^(\d{4}-\d\d)$", r"\1-01")
        for kind in (pa.timestamp("us"), pa.timestamp("ns"), pa.timestamp("ns", "UTC")):
            with suppress(pa.ArrowInvalid):
                return iso.cast(kind)
    elif spelling := _YEAR_LAST.fullmatch(first):
        clock = " %H:%M:%S" if spelling["seconds"] else " %H:%M" if spelling["time"] else ""
        dashed = pc.replace_substring_regex(text, r"^(\w+)[-/. ](\w+),?[-/. ](\d{4})", r"\1-\2-\3")
        readings = []
        for order in _ORDERS:
            with suppress(pa.ArrowInvalid):
                readings.append(pc.strptime(dashed, order + clock, "s"))
        if readings and readings[0].equals(readings[-1]):
            return readings[0]
    return text


def odd_one_out(text: Any) -> int:
    """The row most likely to have kept a column from being read as dates."""
    shapes = pc.replace_substring_regex(text, r"\d+", "0")
    usual = shapes.drop_null()[0]
    return max(int(pc.index(pc.not_equal(shapes, usual), True).as_py()), 0)


def dates_or_numbers(numbers: Any) -> Any:
    """Numbers such as 20240131 are dates, if they all are."""
    first = numbers[:1].to_pylist()
    if first and first[0] is not None and 1900_01_01 <= first[0] <= 2100_12_31:
        with suppress(pa.ArrowInvalid):
            digits = numbers.cast(pa.int64()).cast(pa.string())
            iso = pc.replace_substring_regex(digits, r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3")
            return iso.cast(pa.timestamp("s"))
    return numbers
