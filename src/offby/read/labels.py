"""Columns that group, order or identify rows. Each gets one type in all parts of all tables."""

import operator
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from offby.engine import local, threads
from offby.engine import parts as engine
from offby.engine.parts import Part, size_of
from offby.engine.store import Store
from offby.errors import OffbyError
from offby.read import dates
from offby.read.cells import Style
from offby.read.notation import NumberText, must_stay_text
from offby.read.spellings import FAMILIES, FRACTIONS, Spellings, spelled, spellings_of
from offby.read.wanted import Label

TEXT = pa.large_string()
CODED = pa.dictionary(pa.int32(), TEXT)
ORDERED = pa.dictionary(pa.int32(), TEXT, ordered=True)
_JUDGED_ROWS = 2000
_MOST_DICTIONARIES = 4  # made side by side. To merge more would undo the gain
_UNITS = ("s", "ms", "us", "ns")


class Source(Protocol):
    def style_of(self, name: str) -> Style | None: ...

    def has(self, name: str) -> bool: ...


def typed(
    tables: Sequence[Source],
    stores: Sequence[Store],
    names: Collection[str],
    shown: Collection[str] = (),
    one_table: bool = False,
) -> list[Store]:
    """Read each label as all its rows allow: as dates, as numbers, or else as it is written.

    Args:
        shown: The labels that only name groups. A few values then keep even a padding zero.
        one_table: The tables are the files of one, whose rows might have fallen in any of them.
    """
    styles = [{Label(n): table.style_of(n) for n in names if table.has(n)} for table in tables]
    surveys = [
        store.parts.each(partial(_survey, own)) for store, own in zip(stores, styles, strict=True)
    ]
    found = [
        {c: reduce(operator.add, (own.get(c, Spellings()) for _, own in survey)) for c in style}
        if survey
        else {}
        for survey, style in zip(surveys, styles, strict=True)
    ]
    changes: list[dict[Label, _Change]] = [{} for _ in stores]
    for column in map(Label, names):
        holders = [number for number, own in enumerate(found) if column in own]
        own = [found[number][column] for number in holders]
        settled = _settled(own)
        sources = [(stores[number], styles[number][column]) for number in holders]
        if texts := _number_texts(column, sources, settled, one_table):
            only_text = all(
                style is not None and change.spelling != "number"
                for (_, style), change in zip(sources, settled, strict=True)
            )
            if must_stay_text(texts, only_text, column.name in shown):
                settled = _as_written(own)
        for number, change in zip(holders, settled, strict=True):
            if found[number][column].kinds != {change.kind} or change.kind == ORDERED:
                changes[number][column] = change
    in_memory = all(getattr(store.parts, "in_memory", False) for store in stores)
    spill, results = local.Spill(local.BYTES_IN_MEMORY if in_memory else None), []
    for store, survey, style, change_of in zip(stores, surveys, styles, changes, strict=True):
        parts, work = store.parts, partial(_changed, change_of, style)
        if change_of and isinstance(parts, local.LocalParts):
            parts = parts.assign(work, spill)
        elif change_of:
            parts = parts.assign(work)
        results.append(Store(parts, [size for size, _ in survey]))
    return results


def plain(values: Any, name: str, optional: bool = False) -> Any:
    """An Arrow array of one of a few types, which depends on no value."""
    return _as_plain(values, name, optional)


def _as_plain(values: Any, name: str, optional: bool, any_text: bool = False) -> Any:
    """With `any_text`, text keeps its own Arrow type, which spares a copy of it."""
    try:
        column = as_arrow(values, name)
        return column if any_text and _is_any_text(column) else _plain(column)
    except (OffbyError, pa.ArrowException) as problem:
        if optional:
            return pa.nulls(len(values))
        if isinstance(problem, OffbyError):
            raise
        kind = as_arrow(values, name).type
        raise OffbyError(f"{name} holds {kind}, which cannot label rows. Convert it.") from None


def kept_form(values: Any, name: str, optional: bool = False, code_any_text: bool = False) -> Any:
    """The values as `plain` gives them, but with text as codes where it repeats."""
    column = _as_plain(values, name, optional, any_text=True)
    if code_any_text or repeats(column):
        return coded(column)
    return column.cast(TEXT) if _is_any_text(column) else column


def coded(column: Any) -> Any:
    """Text as codes into one dictionary, which is far less to keep and to hash again."""
    if not _is_any_text(column):
        return column
    step = max(-(-len(column) // min(pa.cpu_count(), _MOST_DICTIONARIES)), 2 * engine.PART_ROWS)
    pieces = (column[start : start + step] for start in range(0, len(column) or 1, step))
    found = threads.each(lambda piece: _plain(piece.dictionary_encode()), pieces)
    return pa.concat_arrays(found) if len(found) > 1 else found[0]


def repeats(column: Any) -> bool:
    """Whether a column is text whose first rows mostly repeat one another."""
    first = column[:_JUDGED_ROWS]
    return _is_any_text(column) and len(first.unique()) < len(first) / 2


def _is_any_text(column: Any) -> bool:
    return is_text(column) or bool(pa.types.is_string_view(column.type))


def as_arrow(values: Any, name: str) -> Any:
    if hasattr(values, "to_arrow"):
        values = values.to_arrow()
    if str(getattr(values, "dtype", "")).startswith("period"):
        values = getattr(values, "dt", values).start_time
    if hasattr(getattr(values, "dtype", None), "categories"):  # of pandas, perhaps intervals
        own = getattr(values, "array", values)
        codes, categories = pa.array(own.codes, mask=own.codes < 0), as_arrow(own.categories, name)
        return pa.DictionaryArray.from_arrays(codes, categories, ordered=bool(own.ordered))
    try:
        is_arrow = isinstance(values, pa.Array | pa.ChunkedArray)
        column = values if is_arrow else pa.array(values, from_pandas=True)
        if isinstance(column, pa.ChunkedArray):
            column = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
        if not isinstance(column.type, pa.BaseExtensionType):
            return column
        values = column.to_pandas() if "pandas" in str(column.type) else column.to_pylist()
    except (pa.ArrowException, TypeError, OverflowError):
        pass
    cells = np.asarray(values, dtype=object)  # of mixed types, or such as intervals and UUIDs
    if cells.ndim != 1:
        raise OffbyError(f"{name} must be a column name, or one value per row.")
    blanks = ("None", "nan", "<NA>", "NaT")
    return pa.array([None if str(c) in blanks and str(c) is not c else str(c) for c in cells], TEXT)


def is_text(column: Any) -> bool:
    kind = getattr(column, "type", pa.null())
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind))


def is_number(kind: Any) -> bool:
    return bool(
        pa.types.is_floating(kind) or pa.types.is_integer(kind) or pa.types.is_decimal(kind)
    )


def decoded(column: Any) -> Any:
    return column.dictionary_decode() if pa.types.is_dictionary(column.type) else column


@dataclass(frozen=True)
class _Change:
    kind: Any
    spelling: str | None = None
    zone: str | None = None
    categories: Any = None


def _survey(styles: dict[Label, Style | None], _: int, part: Part) -> tuple[int, dict[Any, Any]]:
    return size_of(part), {c: spellings_of(part[c], styles[c]) for c in styles if c in part}


def _settled(tables: list[Spellings]) -> list[_Change]:
    """Tables may spell a column in their own ways, but one may also settle another's doubt."""
    pooled = reduce(operator.add, tables, Spellings())
    if not pooled.filled:
        return [_Change(pa.null())] * len(tables)
    if all(own.categories or not own.filled for own in tables):
        return [_Change(ORDERED, categories=pa.array(pooled.categories, TEXT))] * len(tables)
    for family in FAMILIES if pooled.fits is not None else ():
        shared = pooled.choice(family)
        chosen = [(shared or own.choice(family)) if own.fits is not None else "" for own in tables]
        if None in chosen:
            continue
        zone = dates.zone_of(pooled.offsets) if pooled.offsets else None
        kinds = {
            pa.timestamp(kind.unit, zone) if own.offsets and kind.tz else kind
            for own, spelling in zip(tables, chosen, strict=True)
            for kind in (own.fits or {}).get(spelling or "", ())
        }
        if (kind := _widest(kinds)) is not None:
            return [_Change(kind, spelling, zone) for spelling in chosen]
    return _as_written(tables)


def _as_written(tables: list[Spellings]) -> list[_Change]:
    is_coded = any(pa.types.is_dictionary(kind) for table in tables for kind in table.kinds)
    return [_Change(CODED if is_coded else TEXT)] * len(tables)


def _number_texts(
    column: Label,
    sources: list[tuple[Store, Style | None]],
    changes: list[_Change],
    one_table: bool,
) -> list[NumberText]:
    """The label in each table where it is text that is about to be read as floats."""
    groups: dict[object, tuple[list[Store], str, Style]] = {}
    for number, ((store, style), change) in enumerate(zip(sources, changes, strict=True)):
        if style is not None and change.spelling in FRACTIONS:
            table = change.spelling if one_table else number
            groups.setdefault(table, ([], change.spelling, style))[0].append(store)
    return [NumberText(stores, column, mark, style) for stores, mark, style in groups.values()]


def _widest(kinds: set[Any]) -> Any:
    """None for times of which only some have a zone, since they cannot be compared."""
    if len(kinds) == 1:
        return next(iter(kinds))
    if all(map(is_number, kinds)):
        return pa.int64() if all(map(pa.types.is_integer, kinds)) else pa.float64()
    unit = max((kind.unit for kind in kinds), key=_UNITS.index)
    if all(map(pa.types.is_duration, kinds)):
        return pa.duration(unit)
    zones = {kind.tz for kind in kinds}
    if None in zones:
        return pa.timestamp(unit) if len(zones) == 1 else None
    return pa.timestamp(unit, min(zones, key=lambda zone: (zone == "UTC", "/" not in zone, zone)))


def _changed(
    changes: dict[Label, _Change], styles: dict[Label, Style | None], _: int, part: Part
) -> Part:
    def changed(column: Label, values: Any, change: _Change) -> Any:
        if change.kind == ORDERED:
            codes = pc.index_in(decoded(values).cast(TEXT), change.categories)
            return pa.DictionaryArray.from_arrays(codes, change.categories, ordered=True)
        if change.spelling == "" or values.null_count == len(values):
            return pa.nulls(len(values), change.kind)
        if change.spelling is None:
            if values.type == change.kind:
                return values
            return coded(as_text(values)) if change.kind == CODED else as_text(values)
        try:
            return spelled(values, change.spelling, styles[column], change.zone).cast(change.kind)
        except pa.ArrowInvalid:
            raise OffbyError(
                f"{column.name!r} has several types, and {change.kind} cannot hold all its values. "
                "Save it with one type."
            ) from None

    return {c: changed(c, part[c], change) for c, change in changes.items() if c in part}


def as_text(column: Any) -> Any:
    text = decoded(column).cast(TEXT)
    if pa.types.is_floating(column.type):  # 7.0 is 7, however large
        whole = pc.and_(pc.equal(pc.floor(column), column), pc.less(pc.abs(column), 2.0**63))
        text = pc.if_else(whole, column.cast(pa.int64(), safe=False).cast(TEXT), text)
    return text


def _plain(column: Any) -> Any:
    kind = column.type
    if pa.types.is_dictionary(kind):
        values = _plain(column.dictionary)
        if values.type != TEXT or values.null_count:
            return values.take(column.indices)
        codes = column.indices.cast(pa.int32())
        return pa.DictionaryArray.from_arrays(codes, values, ordered=kind.ordered, safe=False)
    if pa.types.is_floating(kind):
        column = column.cast(pa.float64())
        is_nan = pc.is_nan(column)
        return pc.if_else(is_nan, None, column) if is_nan.true_count else column
    if pa.types.is_date(kind):
        return column.cast(pa.timestamp("ms"))
    if getattr(kind, "tz", None):
        dates.local_clock(pa.array([0], kind))  # it fails on a zone that this machine lacks
    keeps = pa.types.is_timestamp(kind) or pa.types.is_duration(kind) or pa.types.is_null(kind)
    return column if keeps or is_number(kind) else column.cast(TEXT)
