"""Give each column that groups, orders or identifies rows one type in all parts of all tables.

It takes two passes. The first surveys the spellings that fit each part: the ways to read its cells,
such as dates with the day first. The second converts every part by a spelling that fits them all.
"""

import operator
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import NamedTuple, Protocol

import pyarrow as pa
import pyarrow.compute as pc

from offby.array_types import ArrowArray
from offby.engine import local
from offby.engine.parts import Part, Parts, labels_in, size_of
from offby.engine.store import Store
from offby.errors import OffbyError
from offby.read import time_zones
from offby.read.cells import NumberStyle
from offby.read.label_arrays import (
    CODED,
    ORDERED,
    TEXT,
    as_text,
    coded,
    decoded,
    is_number,
    nulls,
)
from offby.read.notation import NumberText, must_stay_text
from offby.read.spellings import FAMILIES, FRACTIONS, Spellings, read_as, spellings_of
from offby.read.wanted import Label

# How each of a table's labels may spell numbers, or None where its text never does.
_Styles = dict[Label, NumberStyle | None]

_TIME_UNITS = ("s", "ms", "us", "ns")  # from the coarsest
_ALL_MISSING = ""  # the spelling in a table whose every cell is null, or a marker such as NA


class LabelSource(Protocol):
    """What the typing of labels needs to know of a table. `SourceTable` is one."""

    def style_of(self, name: str) -> NumberStyle | None:
        """How a column's text may spell numbers, or None if it never does."""

    def has(self, name: str) -> bool:
        """Whether the table has this column."""


class _PartSurvey(NamedTuple):
    """What the first pass learns of one part."""

    rows: int
    spellings: dict[Label, Spellings]


class _LabelInTable(NamedTuple):
    """One label's column in one table."""

    store: Store
    style: NumberStyle | None
    spellings: Spellings  # those that fit all its rows


@dataclass(frozen=True)
class _Conversion:
    """How to bring a label in one table to the type that it will have in all."""

    arrow_type: pa.DataType
    spelling: str | None = None  # None to keep the values as they are written
    zone: str | None = None  # for times that are written with offsets from UTC
    categories: ArrowArray | None = None  # for ordered categories: those of all tables, in order


def with_typed_labels(
    tables: Sequence[LabelSource],
    stores: Sequence[Store],
    names: Collection[str],
    shown: Collection[str] = (),
    one_table: bool = False,
) -> list[Store]:
    """The stores with each named label read as all its rows allow: as dates, numbers, or else text.

    Args:
        shown: The labels that only name groups. A few values then keep even a padding zero.
        one_table: The tables are the files of one, whose rows might have fallen in any of them.
    """
    styles = [_styles_of(table, names) for table in tables]
    surveys = [
        store.parts.per_part(partial(_survey, table_styles))
        for store, table_styles in zip(stores, styles, strict=True)
    ]
    spellings = [*map(_whole_table_spellings, surveys, styles)]

    conversions: list[dict[Label, _Conversion]] = [{} for _ in stores]
    for label in map(Label, names):
        holders = [number for number in range(len(stores)) if label in spellings[number]]
        columns = [_LabelInTable(stores[n], styles[n][label], spellings[n][label]) for n in holders]
        chosen = _conversions_for(label, columns, is_shown=label.name in shown, one_table=one_table)
        for number, column, conversion in zip(holders, columns, chosen, strict=True):
            if _is_needed(conversion, column.spellings):
                conversions[number][label] = conversion

    in_memory = all(getattr(store.parts, "in_memory", False) for store in stores)
    spill = local.Spill(local.BYTES_IN_MEMORY if in_memory else None)
    typed_stores = []
    for number, store in enumerate(stores):
        parts = _converted_parts(store.parts, conversions[number], styles[number], spill)
        typed_stores.append(Store(parts, [survey.rows for survey in surveys[number]]))
    return typed_stores


def _styles_of(table: LabelSource, names: Collection[str]) -> _Styles:
    """The number style of each of the named labels that a table has."""
    return {Label(name): table.style_of(name) for name in names if table.has(name)}


def _survey(styles: _Styles, _: int, part: Part) -> _PartSurvey:
    """The size of a part, and the spellings that fit each of its labels."""
    spellings = {
        label: spellings_of(labels_in(part, label), style)
        for label, style in styles.items()
        if label in part
    }
    return _PartSurvey(size_of(part), spellings)


def _whole_table_spellings(
    surveys: list[_PartSurvey], labels: Collection[Label]
) -> dict[Label, Spellings]:
    """The spellings that fit each label in every part of a table. One with no parts has none."""
    if not surveys:
        return {}
    return {
        label: reduce(operator.add, (part.spellings.get(label, Spellings()) for part in surveys))
        for label in labels
    }


def _conversions_for(
    label: Label, columns: list[_LabelInTable], *, is_shown: bool, one_table: bool
) -> list[_Conversion]:
    """A label's conversion in each table. Text stays text if numbers would lose something of it."""
    spellings = [column.spellings for column in columns]
    conversions = _to_one_type(spellings)
    number_texts = _number_texts(label, columns, conversions, one_table)
    if not number_texts:
        return conversions
    is_text_everywhere = all(
        column.style is not None and conversion.spelling != "number"
        for column, conversion in zip(columns, conversions, strict=True)
    )
    if must_stay_text(number_texts, only_text=is_text_everywhere, shown=is_shown):
        return _as_written(spellings)
    return conversions


def _to_one_type(tables: list[Spellings]) -> list[_Conversion]:
    """A label's conversion in each table, to the first type that fits all its rows in all of them.

    Ordered categories come first, then times, numbers and durations, and last of all text.
    """
    pooled = reduce(operator.add, tables, Spellings())
    if not pooled.is_filled:
        return [_Conversion(pa.null())] * len(tables)
    if all(table.categories or not table.is_filled for table in tables):
        categories = pa.array(pooled.categories, TEXT)
        return [_Conversion(ORDERED, categories=categories)] * len(tables)
    if pooled.fitting is not None:
        for family in FAMILIES:
            if conversions := _to_family(family, tables, pooled):
                return conversions
    return _as_written(tables)


def _to_family(
    family: tuple[str, ...], tables: list[Spellings], pooled: Spellings
) -> list[_Conversion] | None:
    """A label's conversion in each table by a spelling of this family, or None if one has none.

    Tables may spell a column in their own ways, but one may also settle another's doubt.
    """
    shared_spelling = pooled.best_in(family)
    chosen: list[str] = []
    for table in tables:
        if table.fitting is None:
            chosen.append(_ALL_MISSING)
        elif spelling := shared_spelling or table.best_in(family):
            chosen.append(spelling)
        else:
            return None
    zone = time_zones.zone_of(pooled.offsets) if pooled.offsets else None
    types: set[pa.DataType] = set()
    for table, spelling in zip(tables, chosen, strict=True):
        for arrow_type in table.types_by(spelling):
            if table.offsets and isinstance(arrow_type, pa.TimestampType) and arrow_type.tz:
                arrow_type = pa.timestamp(arrow_type.unit, zone)  # the survey put UTC for the zone
            types.add(arrow_type)
    common_type = _common_type(types)
    if common_type is None:
        return None
    return [_Conversion(common_type, spelling, zone) for spelling in chosen]


def _as_written(tables: list[Spellings]) -> list[_Conversion]:
    """A label's conversion to text in each table. It is coded in all if it came coded in any."""
    is_coded = any(any(map(pa.types.is_dictionary, table.source_types)) for table in tables)
    return [_Conversion(CODED if is_coded else TEXT)] * len(tables)


def _number_texts(
    label: Label, columns: list[_LabelInTable], conversions: list[_Conversion], one_table: bool
) -> list[NumberText]:
    """The label in each table where it is text that is about to be read as floats.

    With `one_table`, the files that share a spelling are taken together.
    """
    stores_by_group: dict[str | int, list[Store]] = {}
    number_texts = []
    for number, (column, conversion) in enumerate(zip(columns, conversions, strict=True)):
        if column.style is None or conversion.spelling not in FRACTIONS:
            continue
        group = conversion.spelling if one_table else number
        if group not in stores_by_group:
            stores = stores_by_group[group] = []  # the group's later files are added to this list
            number_texts.append(NumberText(stores, label, conversion.spelling, column.style))
        stores_by_group[group].append(column.store)
    return number_texts


def _common_type(types: set[pa.DataType]) -> pa.DataType | None:
    """The type that holds the values of all these, which are all numbers, durations or timestamps.

    None for times of which only some have a zone, since they cannot be compared.
    """
    if len(types) == 1:
        return next(iter(types))
    if all(map(is_number, types)):
        return pa.int64() if all(map(pa.types.is_integer, types)) else pa.float64()
    units = [t.unit for t in types if isinstance(t, pa.TimestampType | pa.DurationType)]
    finest_unit = max(units, key=_TIME_UNITS.index)
    if all(map(pa.types.is_duration, types)):
        return pa.duration(finest_unit)
    zones = {t.tz for t in types if isinstance(t, pa.TimestampType)}
    if None in zones:
        return pa.timestamp(finest_unit) if len(zones) == 1 else None
    return pa.timestamp(finest_unit, min(zones, key=_zone_rank))


def _zone_rank(zone: str) -> tuple[bool, bool, str]:
    """A sort key that prefers a place's zone to a fixed offset, and that to UTC, for local days."""
    return zone == "UTC", "/" not in zone, zone


def _is_needed(conversion: _Conversion, spellings: Spellings) -> bool:
    """Whether a column has to be converted. Ordered categories always do, to share their codes."""
    return spellings.source_types != {conversion.arrow_type} or conversion.arrow_type == ORDERED


def _converted_parts(
    parts: Parts, conversions: dict[Label, _Conversion], styles: _Styles, spill: local.Spill
) -> Parts:
    """A table's parts with these labels converted and kept. Local tables share the one spill."""
    if not conversions:
        return parts
    convert = partial(_converted_labels, conversions, styles)
    if isinstance(parts, local.LocalParts):
        return parts.assign(convert, spill)
    return parts.assign(convert)


def _converted_labels(
    conversions: dict[Label, _Conversion], styles: _Styles, _: int, part: Part
) -> Part:
    """Those of a part's labels that have a conversion, each converted."""
    return {
        label: _converted(label, labels_in(part, label), conversion, styles[label])
        for label, conversion in conversions.items()
        if label in part
    }


def _converted(
    label: Label, values: ArrowArray, conversion: _Conversion, style: NumberStyle | None
) -> ArrowArray:
    """Some values of a label in its common type. Any that the type cannot hold are refused."""
    arrow_type = conversion.arrow_type
    if conversion.categories is not None:
        codes = pc.index_in(decoded(values).cast(TEXT), conversion.categories)
        return pa.DictionaryArray.from_arrays(codes, conversion.categories, ordered=True)
    if conversion.spelling == _ALL_MISSING or values.null_count == len(values):
        return nulls(len(values), arrow_type)
    if conversion.spelling is None:
        if values.type == arrow_type:
            return values
        return coded(as_text(values)) if arrow_type == CODED else as_text(values)
    try:
        return read_as(values, conversion.spelling, style, conversion.zone).cast(arrow_type)
    except pa.ArrowInvalid:
        raise OffbyError(
            f"{label.name!r} has several types, and {arrow_type} cannot hold all its values. "
            "Save it with one type."
        ) from None
