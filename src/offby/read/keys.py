"""Columns that group or order rows: `by`, `cluster`, `time`, and those that `explore` searches."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from offby.errors import OffbyError
from offby.read import arrays, dates
from offby.read.arrow import is_number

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


def typed(values: Any, name: str, optional: bool, rows: int) -> Any:
    """`as_key`, with text encoded once. What cannot be explored comes back blank."""
    try:
        column = as_key(values, name, keep_order=True)
    except OffbyError:
        if not optional:
            raise
        return pa.nulls(rows)
    if optional and len(column) != rows:
        return pa.nulls(rows)
    head = column[:_ROWS_TO_JUDGE_BY]
    return (
        column.dictionary_encode()
        if is_text(column) and len(head.unique()) < len(head) / 2
        else column
    )


def is_text(column: Any) -> bool:
    kind = getattr(column, "type", pa.null())
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind))


def decoded(column: Any) -> Any:
    return column.dictionary_decode() if pa.types.is_dictionary(column.type) else column


def one_zero(column: Any) -> Any:
    return pc.add(column, 0.0) if pa.types.is_floating(column.type) else column  # -0 becomes 0


def as_floats(times: Any) -> NDArray[np.float64]:
    plain = times.cast(pa.int64()) if pa.types.is_timestamp(times.type) else times
    return np.asarray(plain.cast(pa.float64(), safe=False))


def ranks(column: Any) -> tuple[NDArray[np.int32], Any]:
    """The sorted distinct values, and each row's place among them. Missing rows come last."""
    encoded = one_zero(column).dictionary_encode()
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
    column = decoded(column)
    try:
        return column.cast(pa.float64())
    except pa.ArrowInvalid:
        row = dates.odd_one_out(column)
    raise OffbyError(
        f"The time column {name!r} must hold numbers, or dates that can be read in only one way, "
        f"but has {column[row].as_py()!r} at {place(row)}. Write dates as 2024-01-31 14:00."
    )


def as_arrow(values: Any, name: str) -> Any:
    if isinstance(values, pa.ChunkedArray):
        return values.combine_chunks()
    if hasattr(values, "to_arrow"):
        return values.to_arrow()
    if str(getattr(values, "dtype", "")).startswith("period"):
        values = getattr(values, "dt", values).start_time
    if isinstance(values, pa.Array):
        return values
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
