"""A column of labels as hashes, codes, plain numbers or text."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from offby.array_types import Hashes, Indices, Numbers
from offby.groups import scrambled
from offby.read.dates import local_clock
from offby.read.labels import decoded, is_number
from offby.wording import MISSING

_FIRST_BYTES = np.array([(1 << 8 * count) - 1 for count in range(9)], np.uint64)


def is_date(column: Any) -> bool:
    return bool(pa.types.is_timestamp(column.type))


def is_ordinal(column: Any) -> bool:
    """Whether it can say when a row is. Text cannot, since it would sort by spelling."""
    return is_date(column) or is_number(column.type) or pa.types.is_duration(column.type)


def one_zero(column: Any) -> Any:
    return pc.add(column, 0.0) if pa.types.is_floating(column.type) else column  # -0 becomes 0


def plain(column: Any) -> Numbers:
    """Float64, or datetime64 as the local clock read. A duration is in seconds."""
    if is_date(column):
        return np.asarray(local_clock(column))
    if pa.types.is_duration(column.type):
        return np.asarray(np.asarray(column) / np.timedelta64(1, "s"))
    return np.asarray(column.cast(pa.float64(), safe=False))


def counted_in(moments: NDArray[np.datetime64], unit: str) -> NDArray[np.int64]:
    """Whole hours ('h') or days ('D') since 1970. Dividing is far quicker than a cast."""
    size = np.array(1, f"m8[{unit}]").astype(moments.dtype.str.replace("M", "m"))
    return moments.view(np.int64) // int(size.view(np.int64))


def hashed(columns: Iterable[Any]) -> Hashes:
    """A number for each row's values, which is the same in every part and every process."""
    mixed: Any = np.uint64(0)
    for column in columns:
        mixed = scrambled(mixed ^ _bits(column))
    return np.asarray(mixed)


def fingerprints(columns: Iterable[Any], rows: int) -> Hashes:
    """Like `hashed`, and three times as quick. Only the high bits are even."""
    mixed = np.full(rows, np.uint64(0x243F6A8885A308D3))
    for column in columns:
        mixed ^= mixed >> np.uint64(29)
        bits = _bits(column)
        mixed ^= bits
        mixed ^= bits >> np.uint64(32)  # a float or a date may differ in its high bits alone
        mixed *= np.uint64(0x9E3779B97F4A7C15)
    return mixed


def bucket_of(hashes: Hashes, count: int) -> Indices:
    """A number below `count` for each hash, from its high bits."""
    buckets = hashes >> np.uint64(32)
    buckets *= np.uint64(count)
    buckets >>= np.uint64(32)
    return buckets.view(np.intp)


def _bits(column: Any) -> Hashes:
    if isinstance(column, np.ndarray):
        return column.astype(np.uint64)
    if pa.types.is_dictionary(column.type):
        if len(column.dictionary) > len(column):
            return _bits(decoded(column))
        known = np.append(_bits(column.dictionary), np.uint64(0))
        return known.take(column.indices.fill_null(len(known) - 1))  # type: ignore[no-any-return]
    if pa.types.is_floating(column.type):
        return np.asarray(one_zero(column).fill_null(np.inf)).view(np.uint64)
    if is_ordinal(column):
        return np.asarray(column.cast(pa.int64(), safe=False).fill_null(-(2**63))).view(np.uint64)
    return _text_bits(column.cast(pa.large_string()).fill_null(""))


def _text_bits(text: Any) -> Hashes:
    """Eight bytes at a time, for all the rows that are that long."""
    _, offsets, data = text.buffers()
    ends = np.frombuffer(offsets, np.int64, len(text) + 1, 8 * text.offset)
    padded = b"".join([memoryview(data or b"")[ends[0] : ends[-1]], bytes(8)])
    words = np.ndarray(len(padded) - 7, "<u8", padded, strides=(1,))
    bits = np.zeros(len(text), np.uint64)
    rows, at, left = np.arange(len(text)), ends[:-1] - ends[0], np.diff(ends)
    while len(rows):
        if not (longer := left > 0).all():
            rows, at, left = rows[longer], at[longer], left[longer]
        bits[rows] = scrambled(bits[rows] ^ (words[at] & _FIRST_BYTES[np.minimum(left, 8)]))
        at, left = at + 8, left - 8
    return bits


def numbered(columns: Iterable[Any]) -> Indices:
    """A number from 0 for each combination of values, in order of first appearance."""

    def codes_of(column: Any) -> Indices:
        column = pa.array(column) if isinstance(column, np.ndarray) else column
        column = column.indices if pa.types.is_dictionary(column.type) else one_zero(column)
        column = column.cast(pa.int8()) if pa.types.is_null(column.type) else column
        return np.asarray(column.dictionary_encode(null_encoding="encode").indices, np.intp)

    codes, *others = map(codes_of, columns)
    for own in others:
        codes = codes_of(codes * (own.max(initial=0) + 1) + own)
    return codes


def first_rows(codes: Indices, count: int | None = None) -> Indices:
    """Where each code first appears, or -1."""
    rows = np.full(codes.max(initial=-1) + 1 if count is None else count, -1)
    rows[codes[::-1]] = np.arange(len(codes))[::-1]
    return rows


def spelled(column: Any) -> Any:
    """As Arrow text, with every digit that a value has."""
    column = decoded(column).cast(pa.float64()) if _is_float(column) else decoded(column)
    if is_date(column):
        moments = plain(column)
        known = moments[~np.isnat(moments)]
        exact = (unit for unit in ("D", "m", "s") if (known.astype(f"M8[{unit}]") == known).all())
        texts = np.datetime_as_string(moments, next(exact, None))  # type: ignore[arg-type]
        column = pc.replace_substring(pa.array(texts, pa.string(), np.isnat(moments)), "T", " ")
    elif pa.types.is_duration(column.type):
        gaps = pa.array([gap if gap is None else str(gap) for gap in column.to_pylist()], "string")
        column = pc.replace_substring_regex(gaps, ",? 0?0:00:00$", "")
    elif _is_float(column):
        whole = pc.and_(pc.equal(pc.floor(column), column), pc.less(pc.abs(column), 1e16))
        single = column.cast(pa.float32(), safe=False)  # without the noise of having been one
        column = pc.case_when(
            pc.make_struct(whole, pc.equal(single, column)),
            *(c.cast("string") for c in (column.cast(pa.int64(), safe=False), single, column)),
        )
    return column.cast(pa.large_string())


def texts_of(column: Any) -> list[str]:
    return list(spelled(column).fill_null(MISSING).to_pylist())


def _is_float(column: Any) -> bool:
    return bool(pa.types.is_floating(column.type))
