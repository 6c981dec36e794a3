"""The ways in which a column of labels can be read: as dates, as numbers, or only as text.

Each way is a spelling, and has a name:

- "timestamp", "duration" and "number": the column has such a type already.
- "digits": dates such as 20240131.
- Each of `dates.ORDERS`: dates as text, such as "day first".
- "integer": text of whole numbers, with no padding.
- "plain": text of numbers as a program writes them.
- "." and ",": text of numbers with that decimal mark, perhaps with thousands or a currency.
"""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from offby.array_types import ArrowArray, Floats
from offby.read import cells, dates, time_zones
from offby.read.cells import NumberStyle
from offby.read.time_zones import Offsets

# A family's spellings give types that can be merged. Earlier families and spellings win.
TIMES = ("timestamp", "digits", *dates.ORDERS)
FRACTIONS = ("plain", *cells.MARKS)
NUMBERS = ("number", "integer", *FRACTIONS)
FAMILIES = (TIMES, NUMBERS, ("duration",))
# Pairs of spellings that can both fit a cell, and read it differently: 01/02/2024, or 1,234.
_CONFUSABLE_PAIRS = (("day first", "month first"), cells.MARKS)
# Leading zeros, more digits than float64 holds, or a telephone number.
_A_CODE = r"^(0[\dxX]|-?\d{16,}($|\.)|\+\d{9,}$)"

_Readings = dict[str, ArrowArray]  # a column's values by each spelling that fits it


@dataclass(frozen=True)
class Spellings:
    """The spellings that fit some rows of a column. Added up, they say what fits all of it."""

    source_types: frozenset[pa.DataType] = frozenset()  # the types that the rows came in
    # Each spelling that fits, with the types that it gives. None until a cell surely has a value.
    fitting: dict[str, frozenset[pa.DataType]] | None = None
    clashing: frozenset[str] = frozenset()  # confusable spellings that read some cell differently
    offsets: Offsets = frozenset()  # of times that are written with offsets from UTC
    categories: dict[str, None] = field(default_factory=dict)  # in their order, if they have one
    is_filled: bool = False  # whether any cell is not null
    has_far_dates: bool = False  # whether a date is beyond those that nanoseconds reach

    def __add__(self, other: "Spellings") -> "Spellings":
        """The spellings that fit both sets of rows."""
        if self.fitting is None:
            fitting = other.fitting
        elif other.fitting is None:
            fitting = self.fitting
        else:
            shared = [spelling for spelling in self.fitting if spelling in other.fitting]
            fitting = {name: self.fitting[name] | other.fitting[name] for name in shared}
        return Spellings(
            source_types=self.source_types | other.source_types,
            fitting=fitting,
            clashing=self.clashing | other.clashing,
            offsets=self.offsets | other.offsets,
            categories=self.categories | other.categories,
            is_filled=self.is_filled or other.is_filled,
            has_far_dates=self.has_far_dates or other.has_far_dates,
        )

    def best_in(self, family: tuple[str, ...]) -> str | None:
        """The first spelling of a family that fits, or None.

        It is None too where a confusable spelling also fits, and reads some cell differently.
        """
        usable = [spelling for spelling in family if self._gives_one_type(spelling)]
        if not usable:
            return None
        best, in_doubt = usable[0], self.clashing.intersection(usable)
        for pair in _CONFUSABLE_PAIRS:
            if best in pair and in_doubt.issuperset(pair):
                return None
        return best

    def types_by(self, spelling: str) -> frozenset[pa.DataType]:
        """The types that a spelling gives the rows. There are none if it does not fit."""
        return (self.fitting or {}).get(spelling, frozenset())

    def _gives_one_type(self, spelling: str) -> bool:
        """Whether a spelling fits, and one type can hold all that it gives.

        None holds times both with and without a zone, or both nanoseconds and far dates.
        """
        types = self.types_by(spelling)
        have_zones = {bool(getattr(arrow_type, "tz", None)) for arrow_type in types}
        overflows = self.has_far_dates and any("ns" in str(arrow_type) for arrow_type in types)
        return len(have_zones) == 1 and not overflows


class PresentText(NamedTuple):
    """The text of a column's cells that hold a value, and how to spread it back over the rows."""

    text: ArrowArray
    positions: ArrowArray | None  # each row's in `text`, or null. None where `text` is every row


def spellings_of(column: ArrowArray, style: NumberStyle | None) -> Spellings:
    """The spellings that fit every cell of a column. Without a `style`, text spells no numbers."""
    arrow_type = column.type
    source_types = frozenset([arrow_type])
    if column.null_count == len(column):
        return Spellings(source_types)
    if isinstance(column, pa.DictionaryArray) and arrow_type.ordered:
        categories = dict.fromkeys(cast(list[str], column.dictionary.to_pylist()))
        return Spellings(source_types, fitting={}, categories=categories, is_filled=True)

    readings: _Readings | None
    offsets: Offsets = frozenset()
    if pa.types.is_timestamp(arrow_type):
        readings = {"timestamp": column}
    elif pa.types.is_duration(arrow_type):
        readings = {"duration": column}
    elif pa.types.is_integer(arrow_type) or pa.types.is_floating(arrow_type):
        readings = {"number": column} | _digit_readings(column)
    else:
        readings, offsets = _text_readings(column, _style_for(column, style))
    if readings is None:
        return Spellings(source_types, is_filled=True)
    date_readings = [values for name, values in readings.items() if name in dates.ORDERS]
    return Spellings(
        source_types,
        fitting={name: frozenset([values.type]) for name, values in readings.items()},
        clashing=_clashing_spellings(readings),
        offsets=offsets,
        is_filled=True,
        has_far_dates=any(map(dates.overflow_nanoseconds, date_readings)),
    )


def read_as(
    column: ArrowArray, spelling: str, style: NumberStyle | None, zone: str | None
) -> ArrowArray:
    """A column's values by a spelling that fits it. Without a `zone`, UTC offsets are dropped."""
    if spelling in ("timestamp", "duration", "number"):
        return column
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
        return dates.from_digits(column)
    style = _style_for(column, style) or NumberStyle()
    text, positions = present_text(column, style.missing)
    if len(text) == 0:
        return pa.nulls(len(column))
    values = _parsed(text, spelling, style, zone)
    return values if positions is None else values.take(positions)


def present_text(column: ArrowArray, missing: tuple[str, ...]) -> PresentText:
    """The text of the cells that are not missing. A coded column gives each value only once."""
    if isinstance(column, pa.DictionaryArray):
        used = column.indices.dictionary_encode()  # a dictionary may hold more than its rows do
        text, positions = present_text(column.dictionary.take(used.dictionary), missing)
        codes = used.indices
        return PresentText(text, codes if positions is None else positions.take(codes))
    text = cells.blanked(column.cast(pa.large_string()), missing)
    if not text.null_count:
        return PresentText(text, None)
    is_present = np.asarray(text.is_valid())
    return PresentText(text.drop_null(), pa.array(is_present.cumsum() - 1, mask=~is_present))


def _parsed(text: ArrowArray, spelling: str, style: NumberStyle, zone: str | None) -> ArrowArray:
    """Text with no missing cell, as the numbers or times that it has in this spelling."""
    if spelling == "integer":
        return text.cast(pa.int64())
    if spelling == "digits":
        return dates.from_digits(text.cast(pa.int64()))
    if spelling == "plain":
        return _with_nulls(np.asarray(text.cast(pa.float64())))
    if spelling in cells.MARKS:
        return _with_nulls(cells.read_numbers(text, style).by_mark[spelling])
    times, utc_offsets = dates.clock_times(text, spelling), dates.utc_offsets(text)
    if zone and utc_offsets is not None:
        times = pc.subtract(times, utc_offsets).cast(pa.timestamp(times.type.unit, zone))
    return times


def _with_nulls(values: Floats) -> ArrowArray:
    """Floats as an Arrow array with null for NaN, which is how a label marks a missing value."""
    return pa.array(values, pa.float64(), from_pandas=True)


def _clashing_spellings(readings: _Readings) -> frozenset[str]:
    """The spellings of each confusable pair in which both fit, and give different values."""
    clashing: list[str] = []
    for first, second in _CONFUSABLE_PAIRS:
        both_fit = first in readings and second in readings
        if both_fit and not readings[first].equals(readings[second]):
            clashing += [first, second]
    return frozenset(clashing)


def _text_readings(
    column: ArrowArray, style: NumberStyle | None
) -> tuple[_Readings | None, Offsets]:
    """A column of text by each spelling that fits it, and any offsets from UTC that it has.

    The readings are None where every cell may mean a missing value, as NA may.
    """
    missing, first = (style or NumberStyle()).missing, str(_first_value(column))
    if first not in missing and not first[:1].isdigit() and not _may_be_number_or_date(first):
        return {}, frozenset()  # most text is ruled out by one cell
    text = present_text(column, missing).text
    if len(text) == 0:
        return None, frozenset()
    first = _first_value(text)
    readings = _number_readings(text, style) if style and _may_be_a_number(first) else {}
    offsets: Offsets = frozenset()
    for order in dates.date_formats_of(first):
        with suppress(pa.ArrowInvalid):
            times, utc_offsets = dates.clock_times(text, order), dates.utc_offsets(text)
            if utc_offsets is not None:
                offsets |= time_zones.offsets_seen(times, utc_offsets)
                times = times.cast(pa.timestamp(times.type.unit, "UTC"))  # until the zone is known
            readings[order] = times
    return readings, offsets


def _number_readings(text: ArrowArray, style: NumberStyle) -> _Readings:
    """Text by each spelling of numbers that fits it. Codes, such as 007, have none."""
    with suppress(pa.ArrowInvalid):
        integers = cells.cast_or_fail_fast(text, pa.int64())
        if integers.cast(text.type).equals(text):  # 007 does not come back as it was
            return _integer_readings(integers, style)
    if _holds_a_code(text):
        return {}
    # Most columns soon rule out one mark, which then need not be tried on every cell.
    marks = list(cells.read_numbers(text[: cells.TRIAL_CELLS], style).by_mark)
    if not marks:
        return {}
    narrowed_style = replace(style, decimal=marks[0]) if len(marks) == 1 else style
    fit, floats = cells.read_numbers(text, narrowed_style)
    if fit.plain and style.is_plain and "." in floats:
        floats["plain"] = floats["."]
    return {name: _with_nulls(values) for name, values in floats.items()}


def _integer_readings(integers: ArrowArray, style: NumberStyle) -> _Readings:
    """The readings of text that spells these integers.

    Spellings of fractions fit too where floats hold them exactly, as another part may need those.
    """
    readings = {"integer": integers}
    if np.abs(np.asarray(integers)).max() < 10**cells.EXACT_DIGITS:
        fractions = ["plain", *style.marks] if style.is_plain else style.marks
        readings |= dict.fromkeys(fractions, pa.array([], pa.float64()))  # only the type matters
    return readings | _digit_readings(integers)


def _holds_a_code(text: ArrowArray) -> bool:
    """Whether any cell is an identifier that a number would spoil, such as a padded postal code."""
    # Cheap tests pick out the few cells on which to run the pattern.
    is_padded = pc.and_not(pc.starts_with(text, "0"), pc.starts_with(text, "0."))
    has_a_prefix = pc.or_(is_padded, pc.starts_with(text, "+"))
    is_long = pc.greater(pc.binary_length(text), cells.EXACT_DIGITS)
    suspects = text.filter(pc.or_(has_a_prefix, is_long))
    return bool(pc.match_substring_regex(suspects, _A_CODE).true_count)


def _digit_readings(numbers: ArrowArray) -> _Readings:
    """The numbers as dates, if they are all such as 20240131. Otherwise there is no reading."""
    if dates.EARLIEST_IN_DIGITS <= _first_value(numbers) <= dates.LATEST_IN_DIGITS:
        with suppress(pa.ArrowInvalid):
            return {"digits": dates.from_digits(numbers)}
    return {}


def _may_be_number_or_date(cell: str) -> bool:
    """Whether a column with this cell could be read as anything but text."""
    return _may_be_a_number(cell) or bool(dates.date_formats_of(cell))


def _may_be_a_number(cell: str) -> bool:
    """Whether a cell looks like a number, or is an infinity."""
    return cells.looks_like_number(cell) or cell.lower().lstrip("+-") in ("inf", "infinity")


def _style_for(column: ArrowArray, style: NumberStyle | None) -> NumberStyle | None:
    """The style in which to read a column's text. Decimals are read as their text, with a point."""
    return NumberStyle(decimal=".") if pa.types.is_decimal(column.type) else style


def _first_value(column: ArrowArray) -> Any:
    """A column's first value that is not null, as a Python object. It must have one."""
    row: int = pc.index(column.is_valid(), True).as_py() if column.null_count else 0
    return column[row].as_py()
