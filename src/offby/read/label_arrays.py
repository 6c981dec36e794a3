"""Any library's column as an Arrow array of labels, in one of a few standard types.

Those are text, text coded into a dictionary, integers, decimals, float64, timestamps, durations
and null. What text spells, such as dates or numbers, is decided later, in `labels`.
"""

from typing import Any, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from offby.array_types import ArrowArray
from offby.engine import parts as engine
from offby.engine import threads
from offby.errors import OffbyError
from offby.read import dates

TEXT = pa.large_string()
CODED = pa.dictionary(pa.int32(), TEXT)
ORDERED = pa.dictionary(pa.int32(), TEXT, ordered=True)
_JUDGED_ROWS = 2000  # from which to tell whether text repeats
_MOST_DICTIONARIES = 4  # made side by side. To merge more would undo the gain
_MISSING_OBJECTS = ("None", "nan", "<NA>", "NaT")  # as `str` shows them


def as_labels(values: Any, name: str, optional: bool = False) -> ArrowArray:
    """The user's column in a standard type, which depends on its own type and on no value.

    A column that cannot label rows, such as one of lists, is refused, or is blank if `optional`.
    """
    return _converted(values, name, optional, keep_text_type=False)


def as_compact_labels(
    values: Any, name: str, *, optional: bool, always_code: bool = False
) -> ArrowArray:
    """The column as `as_labels` gives it, but with text as codes where it repeats, to be kept."""
    column = _converted(values, name, optional, keep_text_type=True)
    if always_code or is_repetitive_text(column):
        return coded(column)
    return column.cast(TEXT) if _is_text_or_view(column) else column


def as_arrow(values: Any, name: str) -> ArrowArray:
    """Any library's column as one Arrow array. What Arrow has no plain type for becomes text."""
    if hasattr(values, "to_arrow"):
        values = values.to_arrow()
    if str(getattr(values, "dtype", "")).startswith("period"):
        values = getattr(values, "dt", values).start_time
    if hasattr(getattr(values, "dtype", None), "categories"):
        return _from_categorical(getattr(values, "array", values), name)
    try:
        is_arrow = isinstance(values, pa.Array | pa.ChunkedArray)
        column = _in_one_piece(values if is_arrow else pa.array(values, from_pandas=True))
        if not isinstance(column.type, pa.BaseExtensionType):
            return column
        values = column.to_pandas() if "pandas" in str(column.type) else column.to_pylist()
    except (pa.ArrowException, TypeError, OverflowError):
        pass
    return _objects_as_text(values, name)


def coded(column: ArrowArray) -> ArrowArray:
    """Text as codes into one dictionary, which is far less to keep and to hash again.

    Any other column is unchanged. Long text is coded in pieces, side by side.
    """
    if not _is_text_or_view(column):
        return column
    piece_count = min(pa.cpu_count(), _MOST_DICTIONARIES)
    even_share = -(-len(column) // piece_count)  # rounded up
    step = max(even_share, 2 * engine.PART_ROWS)
    pieces = (column[start : start + step] for start in range(0, len(column) or 1, step))
    coded_pieces = threads.map_side_by_side(
        lambda piece: _standardised(piece.dictionary_encode()), pieces
    )
    return pa.concat_arrays(coded_pieces) if len(coded_pieces) > 1 else coded_pieces[0]


def decoded(column: ArrowArray) -> ArrowArray:
    """The column's values in place of any codes into a dictionary."""
    return column.dictionary_decode() if isinstance(column, pa.DictionaryArray) else column


def nulls(rows: int, arrow_type: pa.DataType) -> ArrowArray:
    """So many missing labels of any type. PyArrow's stubs take only a type that is known ahead."""
    column: ArrowArray = pa.nulls(rows, arrow_type)  # type: ignore[call-overload]
    return column


def one_coded_label(text: str | None) -> ArrowArray:
    """An array of one label. It is coded, so that to repeat it on every row costs little."""
    return pa.array([text], TEXT).dictionary_encode()


def as_text(column: ArrowArray) -> ArrowArray:
    """Labels of any type as text. 7.0 is 7, however large, so that it matches the integer."""
    text: ArrowArray = decoded(column).cast(TEXT)
    if pa.types.is_floating(column.type):
        fits_int64 = pc.less(pc.abs(column), 2.0**63)
        is_whole = pc.and_(pc.equal(pc.floor(column), column), fits_int64)
        text = pc.if_else(is_whole, column.cast(pa.int64(), safe=False).cast(TEXT), text)
    return text


def is_repetitive_text(column: ArrowArray) -> bool:
    """Whether a column is text whose first rows mostly repeat one another, so is worth coding."""
    first_rows = column[:_JUDGED_ROWS]
    return _is_text_or_view(column) and len(first_rows.unique()) < len(first_rows) / 2


def is_text(column: object) -> bool:
    """Whether a column is an Arrow array of text that is not coded. A NumPy array never is."""
    arrow_type = getattr(column, "type", pa.null())
    return pa.types.is_string(arrow_type) or pa.types.is_large_string(arrow_type)


def is_number(arrow_type: pa.DataType) -> bool:
    """Whether an Arrow type is one of floats, integers or decimals."""
    return (
        pa.types.is_floating(arrow_type)
        or pa.types.is_integer(arrow_type)
        or pa.types.is_decimal(arrow_type)
    )


def _is_text_or_view(column: ArrowArray) -> bool:
    """Whether a column is text that is not coded, even as string views, which Polars gives."""
    return is_text(column) or pa.types.is_string_view(column.type)


def _converted(values: Any, name: str, optional: bool, keep_text_type: bool) -> ArrowArray:
    """The user's column in a standard type. One that has none is refused, or blank if `optional`.

    With `keep_text_type`, text keeps its own Arrow type, which spares a copy if it is to be coded.
    """
    try:
        column = as_arrow(values, name)
        return column if keep_text_type and _is_text_or_view(column) else _standardised(column)
    except (OffbyError, pa.ArrowException) as problem:
        if optional:
            return pa.nulls(len(values))
        if isinstance(problem, OffbyError):
            raise
        arrow_type = as_arrow(values, name).type
        raise OffbyError(
            f"{name} holds {arrow_type}, which cannot label rows. Convert it."
        ) from None


def _standardised(column: ArrowArray) -> ArrowArray:
    """An Arrow array in the nearest standard type, with null for NaN, or else Arrow's error."""
    if isinstance(column, pa.DictionaryArray):
        return _standardised_dictionary(column)
    arrow_type = column.type
    if pa.types.is_floating(arrow_type):
        column = column.cast(pa.float64())
        is_nan = pc.is_nan(column)
        if is_nan.true_count:
            column = pc.if_else(is_nan, None, column)
        return column
    if pa.types.is_date(arrow_type):
        return column.cast(pa.timestamp("ms"))
    if getattr(arrow_type, "tz", None):
        dates.local_clock(pa.array([0], arrow_type))  # to fail now on a zone that is not installed
    is_standard = (
        pa.types.is_timestamp(arrow_type)
        or pa.types.is_duration(arrow_type)
        or pa.types.is_null(arrow_type)
        or is_number(arrow_type)
    )
    return column if is_standard else column.cast(TEXT)


def _standardised_dictionary(column: "pa.DictionaryArray[Any, Any]") -> ArrowArray:
    """Coded labels in a standard type. Only a dictionary of text with no null stays coded."""
    dictionary = _standardised(column.dictionary)
    if dictionary.type != TEXT or dictionary.null_count:
        return dictionary.take(column.indices)
    codes = column.indices.cast(pa.int32())
    is_ordered = column.type.ordered
    return pa.DictionaryArray.from_arrays(codes, dictionary, ordered=is_ordered, safe=False)


def _from_categorical(categorical: Any, name: str) -> ArrowArray:
    """A pandas Categorical as coded labels. Its categories may need converting, as intervals do."""
    codes = pa.array(categorical.codes, mask=categorical.codes < 0)
    categories = as_arrow(categorical.categories, name)
    return pa.DictionaryArray.from_arrays(codes, categories, ordered=bool(categorical.ordered))


def _in_one_piece(column: "ArrowArray | pa.ChunkedArray[Any]") -> ArrowArray:
    """An Arrow column as one array, which is copied only if it is in several chunks."""
    if not isinstance(column, pa.ChunkedArray):
        return column
    if column.num_chunks == 1:
        return cast(ArrowArray, column.chunk(0))
    return column.combine_chunks()


def _objects_as_text(values: Any, name: str) -> ArrowArray:
    """Python objects as text, for a column of mixed types, or of such as intervals and UUIDs."""
    cells = np.asarray(values, dtype=object)
    if cells.ndim != 1:
        raise OffbyError(f"{name} must be a column name, or one value per row.")
    return pa.array([*map(_object_as_text, cells)], TEXT)


def _object_as_text(cell: object) -> str | None:
    """An object as text, or None if it marks a missing value. The string "nan" is a label."""
    text = str(cell)
    return None if text in _MISSING_OBJECTS and text is not cell else text
