"""The ways in which a column of labels can be read: as dates, as numbers, or only as text."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from offby.read import cells, dates
from offby.read.cells import Style

# Each is a spelling's name, with those that win first. A column that has a type keeps it.
TIMES = ("timestamp", "digits", *dates.ORDERS)
FRACTIONS = ("plain", *cells.MARKS)
NUMBERS = ("number", "integer", *FRACTIONS)
FAMILIES = (TIMES, NUMBERS, ("duration",))
_RIVALS = ({"day first", "month first"}, set(cells.MARKS))
# Leading zeros, more digits than float64 holds, or a telephone number.
_A_CODE = r"^(0[\dxX]|-?\d{16,}($|\.)|\+\d{9,}$)"


@dataclass(frozen=True)
class Spellings:
    """What fits some rows of a column. Added up, they say what fits all of it."""

    kinds: frozenset[Any] = frozenset()  # the types that it came in
    fits: dict[str, frozenset[Any]] | None = None  # each with its types; None before any value
    clashes: frozenset[str] = frozenset()  # spellings that read a cell otherwise than a rival does
    offsets: dates.Offsets = frozenset()
    categories: dict[str, None] = field(default_factory=dict)  # in their order, if they have one
    filled: bool = False
    far: bool = False  # whether a date is beyond those that nanoseconds reach

    def __add__(self, other: "Spellings") -> "Spellings":
        a, b = self.fits, other.fits
        fits = b if a is None else a if b is None else {n: a[n] | b[n] for n in a if n in b}
        return Spellings(
            self.kinds | other.kinds,
            fits,
            self.clashes | other.clashes,
            self.offsets | other.offsets,
            self.categories | other.categories,
            self.filled or other.filled,
            self.far or other.far,
        )

    def choice(self, family: tuple[str, ...]) -> str | None:
        """The spelling of this family to read it by, unless two disagree."""
        fitting = [name for name in family if self._has_one_type(name)]
        rivals = next((pair for pair in _RIVALS if pair.intersection(fitting[:1])), set())
        in_doubt = rivals and rivals <= self.clashes.intersection(fitting)
        return fitting[0] if fitting and not in_doubt else None

    def _has_one_type(self, name: str) -> bool:
        kinds = (self.fits or {}).get(name, ())
        zoned = {bool(getattr(kind, "tz", None)) for kind in kinds}
        return len(zoned) == 1 and not (self.far and any("ns" in str(kind) for kind in kinds))


def spellings_of(column: Any, style: Style | None) -> Spellings:
    kind = column.type
    if column.null_count == len(column):
        return Spellings(frozenset([kind]))
    if getattr(kind, "ordered", False):
        categories = dict.fromkeys(column.dictionary.to_pylist())
        return Spellings(frozenset([kind]), {}, categories=categories, filled=True)
    readings: dict[str, Any] | None
    offsets: dates.Offsets = frozenset()
    if pa.types.is_timestamp(kind) or pa.types.is_duration(kind):
        readings = {"timestamp" if pa.types.is_timestamp(kind) else "duration": column}
    elif pa.types.is_integer(kind) or pa.types.is_floating(kind):
        readings = {"number": column} | _digits(column)
    else:
        readings, offsets = _of_text(column, _style_for(column, style))
    if readings is None:
        return Spellings(frozenset([kind]), filled=True)
    pairs = ([readings[name] for name in pair if name in readings] for pair in _RIVALS)
    differ = [len(pair) > 1 and not pair[0].equals(pair[1]) for pair in pairs]
    return Spellings(
        frozenset([kind]),
        {name: frozenset([values.type]) for name, values in readings.items()},
        frozenset(name for pair, d in zip(_RIVALS, differ, strict=True) if d for name in pair),
        offsets,
        filled=True,
        far=any(dates.are_far(readings[name]) for name in readings if name in dates.ORDERS),
    )


def spelled(column: Any, spelling: str, style: Style | None, zone: str | None) -> Any:
    """The column by a spelling that fits it. Offsets from UTC are dropped without a `zone`."""
    if spelling in ("timestamp", "duration", "number"):
        return column
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
        return dates.from_digits(column)
    style = _style_for(column, style) or Style()
    text, rows = distinct(column, style.missing)
    if len(text) == 0:
        return pa.nulls(len(column))
    if spelling in ("integer", "digits"):
        values = text.cast(pa.int64())
        values = dates.from_digits(values) if spelling == "digits" else values
    elif spelling in NUMBERS:
        floats = text.cast(pa.float64()) if spelling == "plain" else None
        floats = cells.read(text, style)[1][spelling] if floats is None else np.asarray(floats)
        values = pa.array(floats, from_pandas=True)
    else:
        values, lead = dates.clocks(text, spelling), dates.leads(text)
        if zone and lead is not None:
            values = pc.subtract(values, lead).cast(pa.timestamp(values.type.unit, zone))
    return values if rows is None else values.take(rows)


def _of_text(column: Any, style: Style | None) -> tuple[dict[str, Any] | None, dates.Offsets]:
    """No readings at all, where every cell may mean a missing value, as NA may."""
    missing, first = (style or Style()).missing, _first(column)
    if first not in missing and not first[:1].isdigit() and not _may_be_typed(first):
        return {}, frozenset()
    text, _ = distinct(column, missing)
    if len(text) == 0:
        return None, frozenset()
    first = _first(text)
    readings = _numbers(text, style) if style and _may_be_a_number(first) else {}
    offsets: dates.Offsets = frozenset()
    for order in dates.orders_of(first):
        with suppress(pa.ArrowInvalid):
            clock, lead = dates.clocks(text, order), dates.leads(text)
            if lead is not None:
                offsets |= dates.offsets_of(clock, lead)
                clock = clock.cast(pa.timestamp(clock.type.unit, "UTC"))
            readings[order] = clock
    return readings, offsets


def _numbers(text: Any, style: Style) -> dict[str, Any]:
    with suppress(pa.ArrowInvalid):
        integers = cells.cast(text, pa.int64())
        if integers.cast(text.type).equals(text):  # 007 is not
            short = np.abs(np.asarray(integers)).max() < 10**15
            others = ["plain"] * style.is_plain + [*style.marks] if short else []
            floats = dict.fromkeys(others, pa.array([], pa.float64()))  # only their type matters
            return {"integer": integers} | floats | _digits(integers)
    padded = pc.and_not(pc.starts_with(text, "0"), pc.starts_with(text, "0."))
    padded = pc.or_(padded, pc.starts_with(text, "+"))
    odd = text.filter(pc.or_(padded, pc.greater_equal(pc.binary_length(text), 16)))
    if pc.match_substring_regex(odd, _A_CODE).true_count:
        return {}
    marks = list(cells.read(text[: cells.JUDGED_CELLS], style)[1])  # most columns soon rule one out
    if not marks:
        return {}
    fit, readings = cells.read(text, replace(style, decimal=marks[0]) if len(marks) == 1 else style)
    if fit.plain and style.is_plain and "." in readings:
        readings["plain"] = readings["."]
    return {name: pa.array(values, from_pandas=True) for name, values in readings.items()}


def _digits(numbers: Any) -> dict[str, Any]:
    if 1900_01_01 <= _first(numbers) <= 2100_12_31:
        with suppress(pa.ArrowInvalid):
            return {"digits": dates.from_digits(numbers)}
    return {}


def _may_be_typed(cell: str) -> bool:
    return _may_be_a_number(cell) or bool(dates.orders_of(cell))


def _may_be_a_number(cell: str) -> bool:
    return cells.looks_like_number(cell) or cell.lower().lstrip("+-") in ("inf", "infinity")


def _style_for(column: Any, style: Style | None) -> Style | None:
    return Style(decimal=".") if pa.types.is_decimal(column.type) else style


def _first(column: Any) -> Any:
    row = pc.index(column.is_valid(), True).as_py() if column.null_count else 0
    value = column[row].as_py()
    return str(value) if pa.types.is_decimal(column.type) else value


def distinct(column: Any, missing: tuple[str, ...]) -> tuple[Any, Any]:
    """The text that is no missing value and, unless that is every row's, which each row has."""
    if pa.types.is_dictionary(column.type):
        used = column.indices.dictionary_encode()  # a dictionary may hold more than its rows do
        text, rows = distinct(column.dictionary.take(used.dictionary), missing)
        return text, used.indices if rows is None else rows.take(used.indices)
    text = cells.blanked(column.cast(pa.large_string()), missing)
    if not text.null_count:
        return text, None
    filled = np.asarray(text.is_valid())
    return text.drop_null(), pa.array(filled.cumsum() - 1, mask=~filled)
