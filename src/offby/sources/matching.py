"""Keys made comparable across tables, and rows found by them."""

from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from offby.errors import OffbyError
from offby.sources.arrow import is_number
from offby.sources.keys import as_arrow, as_key


def stacked(columns: list[Any], name: str) -> Any:
    """Keys from several tables as one array, in which the same key is always the same value."""
    found = [as_key(column, name) for column in columns]
    if len(found) == 1:
        return found[0]
    kinds = [column.type for column in found if column.null_count < len(column)] or [pa.int64()]
    if all(map(pa.types.is_integer, kinds)) and pa.uint64() not in kinds:
        common = pa.int64()
    elif all(map(pa.types.is_floating, kinds)):
        common = pa.float64()
    elif all(map(pa.types.is_timestamp, kinds)) and len({bool(kind.tz) for kind in kinds}) == 1:
        finest = max((kind.unit for kind in kinds), key=["s", "ms", "us", "ns"].index)
        common = pa.timestamp(finest, kinds[0].tz)
    elif len(set(kinds)) == 1:
        common = kinds[0]
    else:
        found = [_whole_as_integers(as_arrow(column, name)) for column in columns]
        numbers = all(is_number(column.type) for column in found)
        whole = all(column.type == pa.int64() for column in found)
        common = pa.int64() if whole else pa.float64() if numbers else pa.large_string()
    cast = [
        c.cast(common, safe=False) if c.null_count < len(c) else pa.nulls(len(c), common)
        for c in found
    ]
    return as_key(pa.concat_arrays(cast), name)  # together they may settle how dates are spelled


def taken(column: Any, rows: NDArray[np.intp]) -> Any:
    """The values at these rows, and a missing one for each -1."""
    return column.take(pa.array(rows, mask=rows < 0))


def numbered(values: Any) -> NDArray[np.intp]:
    """A number from 0 for each distinct value, in order of first appearance."""
    encoded = pa.array(values).dictionary_encode(null_encoding="encode")
    return np.asarray(encoded.indices, np.intp)


def distinct(codes: NDArray[np.int32]) -> list[int]:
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
