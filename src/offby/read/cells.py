"""Text cells as numbers. A spelling that could mean two numbers is refused, never guessed.

A mark is a decimal mark: a point or a comma. 1,234 is a number with either, so cells are read with
both, and the column as a whole decides.
"""

import re
from dataclasses import dataclass, field, replace
from functools import cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from offby.array_types import ArrowArray, Floats, Mask
from offby.errors import OffbyError, counted
from offby.read.arrays import EXACT_INTEGERS, TOO_MANY_DIGITS, Place

MARKS = (".", ",")
TRIAL_CELLS = 50  # a reading is tried on so many first, as most that fail do so early
EXACT_DIGITS = 15  # float64 holds every integer of so many digits
_MISSING = (
    *("", "NA", "N/A", "n.a.", "#N/A", "#NA", "<NA>", "?", "\\N"),
    *("NaN", "-nan", "NaT", "null", "None", "missing"),
)
_CURRENCY_CODES = "USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|BRL|SEK|NOK|DKK|PLN|IDR|ZAR"
_CURRENCY = rf"(?:[A-Z]{{0,2}}\$|[€£¥₹₩₽₺₪₫₴₦₱฿]|{_CURRENCY_CODES}|(?:kr|Rp|Rs)\.?|zł|Kč)"
_GROUP_SPACE = "[ \u00a0\u202f'\u2019]"  # spaces and apostrophes that separate thousands
_NUMBER_LIKE = re.compile(
    rf"[-−+( ]*+{_CURRENCY}?[-−( \xa0]*+[.,]?\d([\d.,]|{_GROUP_SPACE}(?=\d\d\d(?!\d)))*+"
    rf"([eE][-+]?\d+)?[-)% \xa0]*+{_CURRENCY}?"
)
_DECIMAL_COMMA = re.compile(r"\d,(\d\d?|\d{4,})\D*$")
# Patterns and their replacements, which are applied in this order.
_DECORATIONS = (
    (rf"^{_CURRENCY} *-$|^- *{_CURRENCY}$", "0"),  # the accounting format's zero
    (rf"^([-−(]?){_CURRENCY}[ \x{{a0}}]*|[ \x{{a0}}]*{_CURRENCY}$", r"\1"),
    (r"^\((.*)\)$", r"-\1"),  # a negative in brackets
    (r"^−|^(\d[^-]*)-$", r"-\1"),  # a true minus sign, or a hyphen last, as SAP writes it
    (rf"{_GROUP_SPACE}(\d\d\d)\b", r"\1"),
    (r"^\+", ""),
)


@dataclass(frozen=True)
class NumberStyle:
    """What is known of how a file writes its numbers, before any column has been read."""

    na: tuple[str, ...] = ()  # the user's further markers of a missing value
    decimal: str | None = None  # the mark, where it is stated
    commas_nearby: bool = False  # the file shows signs of decimal commas, so 1.234 may be 1234

    @property
    def is_plain(self) -> bool:
        """Whether a point can be taken for the mark: it is stated, or nothing suggests a comma."""
        return self.decimal == "." or (self.decimal is None and not self.commas_nearby)

    @property
    def marks(self) -> tuple[str, ...]:
        """The marks to try: the stated one, or else both."""
        return (self.decimal,) if self.decimal else MARKS

    @property
    def missing(self) -> tuple[str, ...]:
        """Every text that means a missing number."""
        return _missing_markers(self.na)


@dataclass(frozen=True)
class FlaggedCells:
    """How many cells of a column share some trouble, and the first of them, for a message."""

    count: int
    first_row: int
    first_text: str


@dataclass(frozen=True)
class MarkFit:
    """What some rows say of their column's decimal mark. All its rows together settle that."""

    plain: bool = True  # every cell is as a program writes numbers
    misfits: dict[str, FlaggedCells] = field(default_factory=dict)  # by the mark that they rule out
    ambiguous: FlaggedCells | None = None  # cells that the two marks read differently

    def followed_by(self, later: "MarkFit", start: int) -> "MarkFit":
        """The fit of these rows and some later ones together. Those begin at the row `start`."""
        misfits = {}
        for mark in MARKS:
            if flagged := _combined(self.misfits.get(mark), later.misfits.get(mark), start):
                misfits[mark] = flagged
        return MarkFit(
            plain=self.plain and later.plain,
            misfits=misfits,
            ambiguous=_combined(self.ambiguous, later.ambiguous, start),
        )

    def settled_mark(self, style: NumberStyle, name: str, place: Place) -> str:
        """The decimal mark of the whole column `name`.

        It is refused if no mark fits every cell, or if both do and they give different numbers.
        """
        marks = [mark for mark in style.marks if mark not in self.misfits]
        if not marks:
            misfits = (self.misfits[mark] for mark in style.marks)
            raise _not_numbers(name, min(misfits, key=lambda flagged: flagged.count), place)
        if len(marks) > 1 and self.ambiguous and not (self.plain and style.is_plain):
            raise _ambiguous_mark(name, self.ambiguous, style, place)
        return marks[0]


class NumberReadings(NamedTuple):
    """Some cells read as numbers with each decimal mark."""

    fit: MarkFit
    by_mark: dict[str, Floats]  # only the marks that fit every cell, with the point first


def read_numbers(text: ArrowArray, style: NumberStyle) -> NumberReadings:
    """The cells as numbers, by each mark that fits them all, with NaN for a missing value."""
    text = blanked(text, style.missing)
    plain_values = plain_numbers(text, ".")
    bare = text if plain_values is not None else _undecorated(text)
    by_mark: dict[str, Floats] = {}
    misfits: dict[str, FlaggedCells] = {}
    for mark in style.marks:
        if mark == "." and plain_values is not None:
            by_mark[mark] = plain_values
        elif flagged := _flagged(text, _misfit_mask(bare, mark)):
            misfits[mark] = flagged
        else:
            thousands_separator = "," if mark == "." else "."
            ungrouped = pc.replace_substring(bare, thousands_separator, "")
            by_mark[mark] = _floats(pc.replace_substring(ungrouped, mark, "."))
    ambiguous = None
    if len(by_mark) > 1:
        ambiguous = _flagged(text, (by_mark["."] != by_mark[","]) & ~np.isnan(by_mark["."]))
    is_plain = plain_values is not None or _casts_to_floats(text)
    return NumberReadings(MarkFit(is_plain, misfits, ambiguous), by_mark)


def plain_numbers(text: ArrowArray, mark: str) -> Floats | None:
    """The cells as numbers by a direct cast, which is the fast path, or None unless all are plain.

    A plain cell has no separator of thousands and no sign of a currency, and loses no digits.
    """
    if mark == ",":
        spoiled_points = pc.replace_substring(text, ".", "!")  # so that a point fails the cast
        text = pc.replace_substring(spoiled_points, ",", ".")
    try:
        values = _floats(text)
    except pa.ArrowInvalid:
        return None
    return values if lose_no_digits(values) else None


def cast_or_fail_fast(text: ArrowArray, arrow_type: pa.DataType) -> ArrowArray:
    """The text cast to a type, or else ArrowInvalid.

    Arrow is slow to fail, since it words an error for every cell, so the first few are tried first.
    """
    if len(text) > TRIAL_CELLS:
        text[:TRIAL_CELLS].cast(arrow_type)
    return text.cast(arrow_type)


def lose_no_digits(values: Floats) -> bool:
    """Whether no value is so large that it may be an integer which float64 has rounded."""
    least, most = np.fmin.reduce(values, initial=0), np.fmax.reduce(values, initial=0)
    return bool(least > -EXACT_INTEGERS and most < EXACT_INTEGERS)


def looks_like_number(text: str) -> bool:
    """Whether a cell is meant as a number, in any notation. It may still fail to be read as one."""
    return _NUMBER_LIKE.fullmatch(text) is not None


def has_decimal_comma(text: str) -> bool:
    """Whether a cell is a number whose last comma cannot separate thousands, as in 1,5."""
    return "," in text and looks_like_number(text) and _DECIMAL_COMMA.search(text) is not None


def blanked(text: ArrowArray, markers: tuple[str, ...]) -> ArrowArray:
    """The text with null in place of each of these markers of a missing value."""
    is_missing = pc.is_in(text, _as_arrow_text(markers))
    if is_missing.true_count:
        text = pc.if_else(is_missing, None, text)
    return text


def _combined(
    earlier: FlaggedCells | None, later: FlaggedCells | None, later_start: int
) -> FlaggedCells | None:
    """The flagged cells of two runs of rows together. The later run counts from `later_start`."""
    if later is None:
        return earlier
    if earlier is None:
        return replace(later, first_row=later.first_row + later_start)
    return replace(earlier, count=earlier.count + later.count)


def _not_numbers(name: str, misfits: FlaggedCells, place: Place) -> OffbyError:
    """The refusal of a column with cells that are no numbers, with advice that suits the first."""
    example = misfits.first_text
    where = f"{example[:40]!r} at {place(misfits.first_row)}"
    if re.fullmatch(r"-?\d+", example):  # an integer is a misfit only if it is too long
        return OffbyError(f"Column {name!r} has {where}, {TOO_MANY_DIGITS}")
    if misfits.count > 1:
        where += " is the first"
    if looks_like_number(example):
        advice = "Write every number in the column one way, without a unit."
    else:
        advice = f"Correct it, or pass --na {example[:40]!r} if it means a missing value."
    return OffbyError(
        f"Column {name!r} is not a number in {counted(misfits.count)}: {where}. {advice}"
    )


def _ambiguous_mark(
    name: str, ambiguous: FlaggedCells, style: NumberStyle, place: Place
) -> OffbyError:
    """The refusal of a column that either mark fits, which shows both readings of one cell."""
    example = ambiguous.first_text
    by_point, by_comma = read_numbers(pa.array([example]), style).by_mark.values()
    return OffbyError(
        f"Column {name!r} has {example!r} at {place(ambiguous.first_row)}, which could "
        f"be {by_point[0]:g} or {by_comma[0]:g}. Name the decimal mark: --decimal . or "
        "--decimal ,"
    )


@cache
def _missing_markers(user_markers: tuple[str, ...]) -> tuple[str, ...]:
    """The usual markers of a missing value and the user's, each as written and in three cases."""
    markers: list[str] = []
    for marker in (*_MISSING, *user_markers):
        markers += [marker, marker.lower(), marker.upper(), marker.capitalize()]
    return tuple(dict.fromkeys(markers))


@cache
def _as_arrow_text(markers: tuple[str, ...]) -> ArrowArray:
    """The markers as an Arrow array, made once since every block of a file looks them up."""
    return pa.array(markers, pa.large_string())


def _floats(text: ArrowArray) -> Floats:
    """The text as Arrow parses floats, with NaN for null. ArrowInvalid if any cell is no float."""
    return np.asarray(cast_or_fail_fast(text, pa.float64()))


def _casts_to_floats(text: ArrowArray) -> bool:
    """Whether Arrow parses every cell as a float, however large."""
    try:
        _floats(text)
    except pa.ArrowInvalid:
        return False
    return True


def _flagged(text: ArrowArray, is_flagged: Mask) -> FlaggedCells | None:
    """The count and the first of the cells that a mask flags, or None if it flags none."""
    rows = np.flatnonzero(is_flagged)
    if len(rows) == 0:
        return None
    first_row = int(rows[0])
    return FlaggedCells(len(rows), first_row, text[first_row].as_py())


def _undecorated(text: ArrowArray) -> ArrowArray:
    """The cells without currency signs or spaces between thousands, and negatives with a hyphen."""
    is_decorated = pc.match_substring_regex(text, r"[^-\d.,]|-$")
    if not is_decorated.true_count:
        return text
    for pattern, replacement in _DECORATIONS:
        text = pc.replace_substring_regex(text, pattern, replacement)
    return text


def _misfit_mask(text: ArrowArray, mark: str) -> Mask:
    """Which cells are no well-formed number with this mark, or an integer that would be rounded."""
    point, group = (r"\.", ",") if mark == "." else (",", r"\.")
    thousands = rf"[1-9]\d?\d?({group}\d\d\d)+"
    lakhs = rf"[1-9]\d?({group}\d\d)+{group}\d\d\d"  # as in India: 12,34,567
    whole = rf"(\d+|{thousands}|{lakhs})"
    pattern = rf"(?i)^[-+]?(({whole}({point}\d*)?|{point}\d+)(e[-+]?\d+)?|inf|infinity|nan)$"
    is_misfit: Mask = ~np.asarray(pc.match_substring_regex(text, pattern).fill_null(True))

    long_rows = np.flatnonzero(np.asarray(pc.binary_length(text).fill_null(0)) > EXACT_DIGITS)
    # Past 20 digits, a number is taken as a magnitude and not as a count.
    is_integer = np.asarray(pc.match_substring_regex(text.take(long_rows), r"^-?\d{16,20}$"))
    integer_rows = long_rows[is_integer]
    integers = text.take(integer_rows).cast(pa.decimal128(38, 0))
    is_misfit[integer_rows] = np.asarray(pc.greater(pc.abs(integers), pa.scalar(EXACT_INTEGERS)))
    return is_misfit
