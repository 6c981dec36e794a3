"""Text cells as numbers. A spelling that could mean two numbers is refused, never guessed."""

import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from offby.errors import OffbyError, counted
from offby.read.arrays import Numbers, Place

MISSING: tuple[str, ...] = ("", "NA", "N/A", "n/a", "na", "n.a.", "#N/A", "#NA", "<NA>", "?", "\\N")
MISSING += ("NaN", "nan", "NAN", "-nan", "null", "NULL", "Null", "None", "none", "missing")
_JUDGED_ROWS = 300
_CURRENCY = r"(?:[A-Z]{0,2}\$|[€£¥₹₩₽₺]|USD|EUR|GBP|CHF|kr\.?|zł)"
_GROUP_SPACE = "[ \u00a0\u202f'\u2019]"
_NUMBER_LIKE = re.compile(
    rf"[-−+( ]*+{_CURRENCY}?[-−( \xa0]*+\.?\d([\d.,]|{_GROUP_SPACE})*+([eE][-+]?\d+)?"
    rf"[)% ]*+{_CURRENCY}?"
)
_DECIMAL_COMMA = re.compile(r"\d,(\d\d?|\d{4,})\D*$")


@dataclass(frozen=True)
class Style:
    na: tuple[str, ...]
    decimal: str | None
    delimiter: str
    commas_nearby: bool = False  # then 1.234 is often a thousand and more

    @property
    def is_plain(self) -> bool:
        return self.decimal == "." or (self.decimal is None and not self.commas_nearby)


def looks_like_number(text: str) -> bool:
    return _NUMBER_LIKE.fullmatch(text) is not None


def has_decimal_comma(text: str) -> bool:
    return "," in text and looks_like_number(text) and _DECIMAL_COMMA.search(text) is not None


def numbers(text: Any, name: str, place: Place, style: Style) -> tuple[Numbers, str | None]:
    """The values and, where they fit only one, the decimal mark."""
    text = _blanked(text, (*MISSING, *style.na))
    if style.is_plain:
        try:
            return np.asarray(text.cast(pa.float64())), None
        except pa.ArrowInvalid:
            pass
    plain = _undecorated(text)
    marks = [style.decimal] if style.decimal else [".", ","]
    misfits = {mark: _misfits(plain, mark) for mark in marks}
    readings = [_read(plain, mark) for mark in marks if len(misfits[mark]) == 0]
    if not readings:
        rows = min(misfits.values(), key=len)
        cell = text[int(rows[0])].as_py()[:40]
        advice = f"Correct it, or pass --na {cell!r} if it means a missing value."
        if looks_like_number(cell):
            advice = "Write every number in the column one way, without a unit."
        raise OffbyError(
            f"Column {name!r} is not a number in {counted(len(rows))}: {cell!r} at "
            f"{place(int(rows[0]))}{' is the first' if len(rows) > 1 else ''}. {advice}"
        )
    differ = np.flatnonzero((readings[0] != readings[-1]) & ~np.isnan(readings[0]))
    if len(differ):
        row = int(differ[0])
        raise OffbyError(
            f"Column {name!r} has {text[row].as_py()!r} at {place(row)}, which could be "
            f"{readings[0][row]:g} or {readings[1][row]:g}. Name the decimal mark: "
            "--decimal . or --decimal ,"
        )
    fitting = [mark for mark in marks if len(misfits[mark]) == 0]
    return readings[0], fitting[0] if len(fitting) == 1 else None


def labels(text: Any, style: Style) -> Any:
    return _blanked(text, ("", *style.na))


def keys(text: Any, style: Style) -> Any:
    """Numbers where the column is numeric, and otherwise text, in which NA is a label."""
    text = labels(text, style)
    if all(cell in MISSING or looks_like_number(cell) for cell in _first_values(text)):
        with suppress(OffbyError):
            if not _is_a_code(text):
                return pa.array(numbers(text, "", str, style)[0], from_pandas=True)
    return text


def _first_values(text: Any) -> list[str]:
    return list(pc.unique(text[:_JUDGED_ROWS]).drop_null().to_pylist())


def _is_a_code(text: Any) -> bool:
    """Leading zeros, or more digits than float64 holds."""
    odd = pc.or_(pc.starts_with(text, "0"), pc.greater_equal(pc.binary_length(text), 16))
    return bool(pc.any(pc.match_substring_regex(text.filter(odd), r"^0\d|^\d{16,}$")).as_py())


def _blanked(text: Any, markers: tuple[str, ...]) -> Any:
    missing = pc.is_in(text, pa.array(markers))
    return pc.if_else(missing, None, text) if pc.any(missing).as_py() else text


def _undecorated(text: Any) -> Any:
    """Drop currency signs and spaces between thousands, and spell negatives with a hyphen."""
    for pattern, replacement in (
        (rf"^{_CURRENCY} *-$|^- *{_CURRENCY}$", "0"),  # the accounting format's zero
        (rf"^([-−(]?){_CURRENCY}[ \x{{a0}}]*|[ \x{{a0}}]*{_CURRENCY}$", r"\1"),
        (r"^\((.*)\)$", r"-\1"),
        ("^−", "-"),
        (rf"{_GROUP_SPACE}(\d\d\d)\b", r"\1"),
        (r"^\+", ""),
    ):
        text = pc.replace_substring_regex(text, pattern, replacement)
    return text


def _misfits(text: Any, mark: str) -> Numbers:
    point, group = (r"\.", ",") if mark == "." else (",", r"\.")
    whole = rf"(\d+|[1-9]\d?\d?({group}\d\d\d)+|[1-9]\d?({group}\d\d)+{group}\d\d\d)"  # or lakhs
    pattern = rf"(?i)^-?(({whole}({point}\d*)?|{point}\d+)(e[-+]?\d+)?|inf|infinity)$"
    return np.flatnonzero(~np.asarray(pc.match_substring_regex(text, pattern).fill_null(True)))


def _read(text: Any, mark: str) -> Numbers:
    ungrouped = pc.replace_substring(text, "," if mark == "." else ".", "")
    return np.asarray(pc.replace_substring(ungrouped, mark, ".").cast(pa.float64()))
