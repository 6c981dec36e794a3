"""Keys made comparable across tables, and rows found by them."""

import zlib
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from offby.errors import OffbyError
from offby.read.arrow import is_number
from offby.read.keys import as_arrow, as_key, decoded, is_text, one_zero


def stacked(columns: list[Any], name: str) -> Any:
    """Keys from several tables as one array, in which the same key is always the same value."""
    found = [as_key(column, name) for column in columns]
    if len(found) == 1:
        return found[0]
    kinds = [column.type for column in found if column.null_count < len(column)]
    common = common_type(kinds)
    if common == pa.large_string() or (common == pa.float64() and len(set(kinds)) > 1):
        found = [_whole_as_integers(decoded(as_arrow(column, name))) for column in columns]
        common = common_type([column.type for column in found if column.null_count < len(column)])
    together = pa.concat_arrays([converted(column, common) for column in found])
    return as_key(together, name)  # together they may settle how dates are spelled


def common_type(kinds: list[Any]) -> Any:
    kinds = [kind for kind in kinds if kind != pa.null()] or [pa.int64()]
    if all(map(pa.types.is_integer, kinds)):
        return kinds[0] if len(set(kinds)) == 1 else pa.int64()
    if all(map(is_number, kinds)):
        return pa.float64()
    if all(map(pa.types.is_timestamp, kinds)) and len({bool(kind.tz) for kind in kinds}) == 1:
        finest = max((kind.unit for kind in kinds), key=["s", "ms", "us", "ns"].index)
        return pa.timestamp(finest, min(kind.tz or "" for kind in kinds) or None)
    return (
        kinds[0] if len(set(kinds)) == 1 and pa.types.is_duration(kinds[0]) else pa.large_string()
    )


def converted(column: Any, kind: Any) -> Any:
    if column.null_count == len(column):
        return pa.nulls(len(column), kind)
    return (_whole_as_integers(column) if kind == pa.large_string() else column).cast(
        kind, safe=False
    )


def hashed(column: Any) -> NDArray[np.uint64]:
    """A number for each value, which is the same in every part and every process."""
    if isinstance(column, np.ndarray):
        return column.astype(np.uint64)
    if pa.types.is_floating(column.type):
        return np.asarray(one_zero(column.fill_null(0))).view(np.uint64)
    if is_text(column) or pa.types.is_dictionary(column.type):
        encoded = column if pa.types.is_dictionary(column.type) else column.dictionary_encode()
        texts = encoded.dictionary.cast(pa.large_binary()).to_pylist()
        sums = np.array([*map(zlib.crc32, texts), 0], np.uint64)
        return sums[np.asarray(encoded.indices.fill_null(len(texts)))]  # type: ignore[no-any-return]
    return np.asarray(column.cast(pa.int64(), safe=False).fill_null(0)).view(np.uint64)


def scrambled(numbers: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """Far from any order: multiply by odd constants, and fold the high bits into the low."""
    for factor in (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
        numbers = (numbers + np.uint64(1)) * np.uint64(factor)
        numbers ^= numbers >> np.uint64(31)
    return numbers


def taken(column: Any, rows: NDArray[np.intp]) -> Any:
    """The values at these rows, and a missing one for each -1."""
    return column.take(pa.array(rows, mask=rows < 0))


def numbered(values: Any) -> NDArray[np.intp]:
    """A number from 0 for each distinct value, in order of first appearance."""
    encoded = pa.array(values).dictionary_encode(null_encoding="encode")
    return np.asarray(encoded.indices, np.intp)


def distinct(codes: NDArray[np.integer]) -> list[int]:
    """In order of first appearance."""
    return list(pc.unique(codes).to_pylist())


def rows_with(values: Any, pattern: str) -> dict[int, str]:
    """The rows whose text holds a pattern, in any case."""
    try:
        text = as_arrow(values, "").cast(pa.large_string())
    except (OffbyError, pa.ArrowException):
        return {}
    rows = pc.indices_nonzero(pc.match_substring_regex(text, pattern, ignore_case=True))
    return dict(zip(rows.to_pylist(), text.take(rows).to_pylist(), strict=True))


def _whole_as_integers(column: Any) -> Any:
    if is_number(column.type):
        with suppress(pa.ArrowInvalid):
            return column.cast(pa.int64())
    return column
