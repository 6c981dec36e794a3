"""Text cells as numbers. A spelling that could mean two numbers is refused, never guessed."""

import re
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from offby.array_types import Numbers
from offby.errors import OffbyError, counted
from offby.read.arrays import EXACT_INTEGERS, TOO_MANY_DIGITS, Place

MARKS = (".", ",")
JUDGED_CELLS = 50
_MISSING = ("", "NA", "N/A", "n.a.", "#N/A", "#NA", "<NA>", "?", "\\N", "NaN", "-nan", "NaT")
_MISSING += ("null", "None", "missing")  # type: ignore[assignment]
_CODES = "USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|BRL|SEK|NOK|DKK|PLN|IDR|ZAR"
_CURRENCY = rf"(?:[A-Z]{{0,2}}\$|[€£¥₹₩₽₺₪₫₴₦₱฿]|{_CODES}|(?:kr|Rp|Rs)\.?|zł|Kč)"
_GROUP_SPACE = "[ \u00a0\u202f'\u2019]"
_NUMBER_LIKE = re.compile(
    rf"[-−+( ]*+{_CURRENCY}?[-−( \xa0]*+[.,]?\d([\d.,]|{_GROUP_SPACE}(?=\d\d\d(?!\d)))*+"
    rf"([eE][-+]?\d+)?[-)% \xa0]*+{_CURRENCY}?"
)
_DECIMAL_COMMA = re.compile(r"\d,(\d\d?|\d{4,})\D*$")


@dataclass(frozen=True)
class Style:
    na: tuple[str, ...] = ()
    decimal: str | None = None
    commas_nearby: bool = False  # then 1.234 is often a thousand and more

    @property
    def is_plain(self) -> bool:
        return self.decimal == "." or (self.decimal is None and not self.commas_nearby)

    @property
    def marks(self) -> tuple[str, ...]:
        return (self.decimal,) if self.decimal else MARKS

    @property
    def missing(self) -> tuple[str, ...]:
        """All that means a missing number."""
        return _in_any_case(self.na)


@dataclass(frozen=True)
class Found:
    """Some cells of a column, and the first of them."""

    count: int
    row: int
    text: str


@dataclass(frozen=True)
class Fit:
    """What some rows say of their column's decimal mark. All its rows together settle that."""

    plain: bool = True  # as a program writes numbers
    misfits: dict[str, Found] = field(default_factory=dict)  # by mark
    doubt: Found | None = None  # cells that the two marks read differently

    def then(self, later: "Fit", start: int) -> "Fit":
        """With the rows from `start` on."""

        def both(first: Found | None, second: Found | None) -> Found | None:
            if first and second:
                return replace(first, count=first.count + second.count)
            return first or (second and replace(second, row=second.row + start))

        misfits = {mark: both(self.misfits.get(mark), later.misfits.get(mark)) for mark in MARKS}
        return Fit(
            self.plain and later.plain,
            {mark: found for mark, found in misfits.items() if found},
            both(self.doubt, later.doubt),
        )

    def mark(self, style: Style, name: str, place: Place) -> str:
        marks = [mark for mark in style.marks if mark not in self.misfits]
        if not marks:
            found = min((self.misfits[mark] for mark in style.marks), key=lambda f: f.count)
            where = f"{found.text[:40]!r} at {place(found.row)}"
            if re.fullmatch(r"-?\d+", found.text):
                raise OffbyError(f"Column {name!r} has {where}, {TOO_MANY_DIGITS}")
            advice = f"Correct it, or pass --na {found.text[:40]!r} if it means a missing value."
            if looks_like_number(found.text):
                advice = "Write every number in the column one way, without a unit."
            raise OffbyError(
                f"Column {name!r} is not a number in {counted(found.count)}: {where}"
                f"{' is the first' if found.count > 1 else ''}. {advice}"
            )
        if len(marks) > 1 and self.doubt and not (self.plain and style.is_plain):
            point, comma = read(pa.array([self.doubt.text]), style)[1].values()
            raise OffbyError(
                f"Column {name!r} has {self.doubt.text!r} at {place(self.doubt.row)}, which could "
                f"be {point[0]:g} or {comma[0]:g}. Name the decimal mark: --decimal . or "
                "--decimal ,"
            )
        return marks[0]


def read(text: Any, style: Style) -> tuple[Fit, dict[str, Numbers]]:
    """The values by each mark that fits every cell."""
    text = blanked(text, style.missing)
    values = plain(text, ".")
    bare = text if values is not None else _undecorated(text)
    readings, misfits = {}, {}
    for mark in style.marks:
        if mark == "." and values is not None:
            readings[mark] = values
        elif found := _found(text, _misfits(bare, mark)):
            misfits[mark] = found
        else:
            ungrouped = pc.replace_substring(bare, "," if mark == "." else ".", "")
            readings[mark] = _floats(pc.replace_substring(ungrouped, mark, "."))
    doubt = None
    if len(readings) > 1:
        doubt = _found(text, (readings["."] != readings[","]) & ~np.isnan(readings["."]))
    is_plain = values is not None or _casts(text)
    return Fit(is_plain, misfits, doubt), readings


def plain(text: Any, mark: str) -> Numbers | None:
    """Cells with nothing to think about: no thousands, no sign of a currency, no lost digits."""
    if mark == ",":
        text = pc.replace_substring(pc.replace_substring(text, ".", "!"), ",", ".")
    try:
        values = _floats(text)
    except pa.ArrowInvalid:
        return None
    return values if are_modest(values) else None


def cast(text: Any, kind: Any) -> Any:
    """Arrow is slow to fail, since it words an error for every cell."""
    if len(text) > JUDGED_CELLS:
        text[:JUDGED_CELLS].cast(kind)
    return text.cast(kind)


def are_modest(values: Numbers) -> bool:
    """Whether none is so large that it may be an integer which has lost digits."""
    least, most = np.fmin.reduce(values, initial=0), np.fmax.reduce(values, initial=0)
    return bool(least > -EXACT_INTEGERS and most < EXACT_INTEGERS)


def looks_like_number(text: str) -> bool:
    return _NUMBER_LIKE.fullmatch(text) is not None


def has_decimal_comma(text: str) -> bool:
    return "," in text and looks_like_number(text) and _DECIMAL_COMMA.search(text) is not None


def blanked(text: Any, markers: tuple[str, ...]) -> Any:
    missing = pc.is_in(text, _texts(markers))
    return pc.if_else(missing, None, text) if missing.true_count else text


def repeated(text: str | None) -> Any:
    """One label, of which copies cost little."""
    return pa.array([text], pa.large_string()).dictionary_encode()


@cache
def _in_any_case(own: tuple[str, ...]) -> tuple[str, ...]:
    cases = (str, str.lower, str.upper, str.capitalize)
    return tuple(dict.fromkeys(case(marker) for marker in (*_MISSING, *own) for case in cases))


@cache
def _texts(markers: tuple[str, ...]) -> Any:
    return pa.array(markers, pa.large_string())


def _floats(text: Any) -> Numbers:
    return np.asarray(cast(text, pa.float64()))


def _casts(text: Any) -> bool:
    try:
        _floats(text)
    except pa.ArrowInvalid:
        return False
    return True


def _found(text: Any, chosen: Any) -> Found | None:
    rows = np.flatnonzero(chosen)
    return Found(len(rows), int(rows[0]), text[int(rows[0])].as_py()) if len(rows) else None


def _undecorated(text: Any) -> Any:
    """Drop currency signs and spaces between thousands, and spell negatives with a hyphen."""
    if not pc.match_substring_regex(text, r"[^-\d.,]|-$").true_count:
        return text
    for pattern, replacement in (
        (rf"^{_CURRENCY} *-$|^- *{_CURRENCY}$", "0"),  # the accounting format's zero
        (rf"^([-−(]?){_CURRENCY}[ \x{{a0}}]*|[ \x{{a0}}]*{_CURRENCY}$", r"\1"),
        (r"^\((.*)\)$", r"-\1"),
        (r"^−|^(\d[^-]*)-$", r"-\1"),  # or last, as SAP writes it
        (rf"{_GROUP_SPACE}(\d\d\d)\b", r"\1"),
        (r"^\+", ""),
    ):
        text = pc.replace_substring_regex(text, pattern, replacement)
    return text


def _misfits(text: Any, mark: str) -> Any:
    point, group = (r"\.", ",") if mark == "." else (",", r"\.")
    whole = rf"(\d+|[1-9]\d?\d?({group}\d\d\d)+|[1-9]\d?({group}\d\d)+{group}\d\d\d)"  # or lakhs
    pattern = rf"(?i)^[-+]?(({whole}({point}\d*)?|{point}\d+)(e[-+]?\d+)?|inf|infinity|nan)$"
    misfits = ~np.asarray(pc.match_substring_regex(text, pattern).fill_null(True))
    long = np.flatnonzero(np.asarray(pc.binary_length(text).fill_null(0)) >= 16)
    integers = long[np.asarray(pc.match_substring_regex(text.take(long), r"^-?\d{16,20}$"))]
    digits = text.take(integers).cast(pa.decimal128(38, 0))
    misfits[integers] = np.asarray(pc.greater(pc.abs(digits), pa.scalar(EXACT_INTEGERS)))
    return misfits
