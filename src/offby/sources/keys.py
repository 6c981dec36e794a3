"""Columns that group or order rows: `by`, `cluster`, `time`, and those that `explore` searches."""

import unicodedata
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from offby import grouping, wording
from offby.errors import OffbyError
from offby.grouping import MISSING, Grouping
from offby.sources import arrays, dates
from offby.sources.arrow import is_number
from offby.sources.names import names_an_identifier

_MOST_NUMBERS_AS_LABELS = 12
_MOST_INTEGERS_AS_LABELS = 50
_ROWS_TO_JUDGE_BY = 2000


def as_key(values: Any, name: str, keep_order: bool = False) -> Any:
    """One Arrow array of numbers, times or text; or, with `keep_order`, of ordered categories."""
    column = as_arrow(values, name)
    if pa.types.is_dictionary(column.type):
        if keep_order and column.type.ordered and not _has_plain_values(column):
            return column
        column = (
            column.cast(column.type.value_type)
            if _has_plain_values(column)
            else (column.dictionary.cast(pa.large_string()).take(column.indices))
        )
    kind = column.type
    if is_number(kind):
        return dates.dates_or_numbers(column if pa.types.is_integer(kind) else _floats(column))
    if pa.types.is_date(kind):
        return column.cast(pa.timestamp("ms"))
    if pa.types.is_timestamp(kind) or pa.types.is_duration(kind):
        return column
    try:
        return dates.dates_or_text(column.cast(pa.large_string()))
    except pa.ArrowException:
        raise OffbyError(f"{name} holds {kind}, which cannot label rows. Convert it.") from None


def segments(column: Any, name: str) -> Grouping:
    """Group by label, by band of a number, or by period."""
    if pa.types.is_timestamp(column.type):
        return grouping.in_periods(name, plain_values(column))
    if not is_number(column.type):
        return labels(column, name)
    values = np.asarray(column.cast(pa.float64(), safe=False))
    head = values[:_ROWS_TO_JUDGE_BY]
    whole = bool((head == np.round(head))[~np.isnan(head)].all())
    most = _MOST_INTEGERS_AS_LABELS if whole else _MOST_NUMBERS_AS_LABELS
    few = len(np.unique(head)) <= most + 1 and pc.count_distinct(column).as_py() <= most
    if few or (whole and names_an_identifier(name)):
        found = labels(column, name)
        return Grouping(name, found.codes, found.labels, values)
    return grouping.in_bands(name, values)


def labels(column: Any, name: str) -> Grouping:
    """One group per distinct value, in sorted order."""
    if pa.types.is_dictionary(column.type):
        distinct = column.dictionary
        codes = np.asarray(column.indices.cast(pa.int32()).fill_null(len(distinct)))
    else:
        codes, distinct = ranks(column)
    if pa.types.is_floating(distinct.type):
        texts = [wording.exact(value) for value in distinct.to_pylist()]
    elif pa.types.is_duration(distinct.type):
        texts = [
            str(gap).removesuffix(", 0:00:00").removesuffix(" 00:00:00")
            for gap in distinct.to_pylist()
        ]
    else:
        texts = distinct.cast(pa.large_string()).to_pylist()
    # An accent can be stored in two ways that look the same.
    merged: dict[str, int] = {}
    spelled = [unicodedata.normalize("NFC", text) for text in [*texts, MISSING]]
    renumbered = np.array([merged.setdefault(text, len(merged)) for text in spelled], np.int32)
    return Grouping(name, codes if len(merged) == len(spelled) else renumbered[codes], list(merged))


def ranks(column: Any) -> tuple[NDArray[np.int32], Any]:
    """The sorted distinct values, and each row's place among them. Missing rows come last."""
    if pa.types.is_floating(column.type):
        column = pc.add(column, 0.0)  # this turns -0 into 0
    encoded = column.dictionary_encode()
    order = np.asarray(pc.sort_indices(encoded.dictionary)).astype(np.intp)
    rank = np.full(len(order) + 1, len(order), np.int32)
    rank[order] = np.arange(len(order))
    codes = pa.array(rank).take(encoded.indices.fill_null(len(order)))
    return np.asarray(codes), encoded.dictionary.take(order)


def is_time(column: Any) -> bool:
    return bool(pa.types.is_timestamp(column.type)) or is_number(column.type)


def as_time(column: Any, name: str, place: arrays.Place) -> Any:
    """Numbers or timestamps. Text is refused, since it would sort by spelling."""
    if is_time(column):
        return column
    if pa.types.is_duration(column.type):
        return pa.array(np.asarray(column) / np.timedelta64(1, "s"), from_pandas=True)
    try:
        return column.cast(pa.float64())
    except pa.ArrowInvalid:
        row = dates.odd_one_out(column)
    raise OffbyError(
        f"The time column {name!r} must hold numbers, or dates that can be read in only one way, "
        f"but has {column[row].as_py()!r} at {place(row)}. Write dates as 2024-01-31 14:00."
    )


def is_identifier(column: Any, name: str) -> bool:
    """Whether nearly every row has its own text or its own place in a count."""
    head = column[:_ROWS_TO_JUDGE_BY].drop_null()
    if len(head) == 0 or pa.types.is_timestamp(column.type):
        return len(head) == 0
    if pc.count_distinct(head).as_py() < 0.9 * len(head):
        return False
    if not is_number(column.type) or names_an_identifier(name):
        return True
    values = np.asarray(head.cast(pa.float64(), safe=False))
    whole = (values == np.round(values)).all() and len(np.unique(values)) == len(values)
    return bool(whole and (np.ptp(values) < 2 * len(column) or (np.diff(values) > 0).all()))


def as_arrow(values: Any, name: str) -> Any:
    if isinstance(values, pa.ChunkedArray):
        return values.combine_chunks()
    if hasattr(values, "to_arrow"):
        return values.to_arrow()
    if str(getattr(values, "dtype", "")).startswith("period"):
        values = getattr(values, "dt", values).start_time
    try:
        column = pa.array(values, from_pandas=True)
        if isinstance(column, pa.ChunkedArray):
            column = column.combine_chunks()
        if not isinstance(getattr(column.type, "value_type", column.type), pa.BaseExtensionType):
            return column
    except (pa.ArrowException, TypeError, OverflowError):
        pass
    cells = np.asarray(values, dtype=object)  # mixed types, or pandas intervals
    if cells.ndim != 1:
        raise OffbyError(f"{name} must be a column name, or one value per row.")
    return pa.array([None if str(c) in ("None", "nan", "<NA>") else str(c) for c in cells])


def _floats(column: Any) -> Any:
    """Float64 with NaN as missing, copied only where that changes something."""
    column = column.cast(pa.float64())
    is_nan = pc.is_nan(column)
    return pc.if_else(is_nan, None, column) if is_nan.true_count else column


def _has_plain_values(column: Any) -> bool:
    kind = column.type.value_type
    return is_number(kind) or bool(pa.types.is_temporal(kind))


def plain_values(column: Any) -> NDArray[Any]:
    """Numbers, or timestamps as the clock read where the data were taken."""
    return np.asarray(pc.local_timestamp(column) if getattr(column.type, "tz", None) else column)
