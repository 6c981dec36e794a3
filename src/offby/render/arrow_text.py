"""Arrow columns as lines of text, so that CSV and JSON are written with no Python for a row."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from offby.array_types import ArrowArray

_LEAST_WITH_AN_EXPONENT = 1e10  # from this size on, Arrow writes a float such as 1e+10


def as_text(column: ArrowArray, missing: str) -> ArrowArray:
    """A column as strings, with `missing` in place of null. Floats still read as floats."""
    text: ArrowArray = column.cast(pa.string())
    if pa.types.is_floating(column.type):  # Arrow writes 2.0 as 2, which reads as an integer
        is_whole = pc.equal(pc.floor(column), column)
        lacks_a_point = pc.and_(is_whole, pc.less(pc.abs(column), _LEAST_WITH_AN_EXPONENT))
        if lacks_a_point.true_count:
            text = pc.binary_join_element_wise(text, pc.if_else(lacks_a_point, ".0", ""), "")
    return text.fill_null(missing)


def lines(parts: Sequence[ArrowArray | str]) -> str:
    """One string of every row's parts, row after row. A part is a column of text, or a constant.

    Nothing is put between them, so the parts must hold the delimiters and the end of the line.
    """
    large = pa.large_string()  # its 64-bit offsets allow more than 2 GB of text
    large_parts = [pa.scalar(p, large) if isinstance(p, str) else p.cast(large) for p in parts]
    no_separator = pa.scalar("", large)
    rows = pc.binary_join_element_wise(*large_parts, no_separator)
    # Arrow keeps an array's strings end to end in one buffer, so they are joined already.
    _validity, _offsets, characters = rows.buffers()
    return str(characters[: pc.sum(pc.binary_length(rows)).as_py()], "utf-8")
