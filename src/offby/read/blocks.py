"""Some lines of a CSV file as columns, with every line accounted for."""

import re
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from offby.read import cells

BLOCK_BYTES = 1 << 23
_PARSED_BYTES = 1 << 20  # so much stays in the cache
_EXTRA_SPACE = re.compile(rb'("[^"]*")|(?<![^\r\n]) +| +(?=[ \r\n])')
_ESCAPED_QUOTE = re.compile(rb'(?<!\\)((?:\\\\)*)\\"')
_RAGGED = "has {} cells where the header has {}: {!r:.62}"
_STRAY = "opens a quote that takes in the rows below it"


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    quoted: bool = True
    escaped: bool = False  # Spark writes a quote within quotes as \"


@dataclass(frozen=True)
class Parsed:
    """Lines count from the block's first. The columns are by position."""

    lines: Any  # of the rows: a range, or an array
    count: int  # of the lines that were used
    numbers: dict[int, Any] = field(default_factory=dict)
    texts: dict[int, Any] = field(default_factory=dict)
    rest: bytes = b""  # a last row, whose quote is still open
    fault: str = ""  # of the row after the lines that were used


@dataclass(frozen=True)
class Parser:
    dialect: Dialect
    width: int
    numbers: tuple[int, ...]
    texts: tuple[int, ...]
    missing: tuple[str, ...]
    mark: str | None  # with which numbers may be parsed at once
    trims: bool = True  # the spaces round each text

    def parse(self, data: bytes | bytearray) -> Parsed:
        if not data.isascii():
            data.decode()  # in the columns that are not in use, too
        if self.dialect.delimiter == " " and re.search(rb"  |(?<![^\r\n]) | [\r\n]", data):
            data = _EXTRA_SPACE.sub(rb"\1", data)
        if self.dialect.escaped and b'\\"' in data:
            data = _ESCAPED_QUOTE.sub(rb'\1""', data)
        return self._plain_rows(data) or self._any_rows(bytes(data))

    def _plain_rows(self, data: bytes | bytearray) -> Parsed | None:
        """The quick way. None unless each line is a row, with plain numbers."""
        floats = [c for c in self.numbers if self.mark and c not in self.texts]
        if not floats:
            return None
        quoted = self.dialect.quoted and b'"' in data
        if quoted:
            data = data + self._last_row()
        try:
            table = self._read(data, quoted, _conversion(self, tuple(floats)))
        except pa.ArrowInvalid:
            return None
        if quoted and len(table) != line_feeds(data):
            return None
        table = table[: len(table) - quoted]
        # One allocation, since a large one gets large pages, which are far quicker to touch.
        numbers = dict(zip(floats, np.empty((len(floats), len(table))), strict=True))
        for column, values in numbers.items():
            np.concatenate([*map(np.asarray, table[str(column)].chunks), []], out=values)
        gaps = all(table[str(column)].null_count for column in floats)
        if gaps and np.logical_and.reduce([*map(np.isnan, numbers.values())]).any():
            return None  # it may be a blank row
        if not all(map(cells.are_modest, numbers.values())):
            return None
        texts = {column: self._text(table[str(column)]) for column in self.texts}
        return Parsed(range(len(table)), len(table), numbers, texts)

    def _any_rows(self, data: bytes) -> Parsed:
        ragged: list[Any] = []

        def skip(row: Any) -> str:
            ragged.append(row)
            return "skip"

        quoted = self.dialect.quoted and b'"' in data
        table = self._read(data + self._last_row(), quoted, _conversion(self, None), skip)
        # For each row, ragged or not, the lines that it takes. The last is ours, or is left open.
        spans = np.ones(len(table) + len(ragged), np.int64)
        rows = np.delete(np.arange(len(spans)), [row.number - 1 for row in ragged])
        lines = data.splitlines(keepends=True) if quoted else []
        if len(lines) >= len(spans):
            spans[rows] += sum(map(_line_ends, table.columns))
            spans[[row.number - 1 for row in ragged]] += _line_ends([row.text for row in ragged])
        starts = np.cumsum(spans) - spans
        count, rows = int(starts[-1]), rows[rows < len(spans) - 1]
        faults = [
            (int(starts[row.number - 1]), _RAGGED.format(row.actual_columns, self.width, row.text))
            for row in ragged
            if row.number < len(spans) and row.text.strip(f" \t\x1a{self.dialect.delimiter}")
        ][:1]
        if len(lines) >= len(spans):
            faults[:0] = [(int(line), _STRAY) for line in self._stray_quotes(lines, starts)[:1]]
        if faults:
            line, fault = min(faults, key=lambda found: found[0])
            return Parsed((), line, fault=fault)
        table = table[: len(rows)]
        filled = np.full(len(table), self.width == 1)  # then a blank line holds a missing value
        for column in table.columns:
            if not filled.all():
                filled |= np.asarray(pc.binary_length(_trimmed(column))) > 0
        used = sorted({*self.numbers, *self.texts})
        table = table.select(used) if filled.all() else table.select(used).filter(filled)
        texts = dict(zip(used, map(self._text, table.columns), strict=True))
        found = range(count) if len(table) == count else starts[rows[filled]]
        return Parsed(found, count, {}, texts, b"".join(lines[count:]))

    def _text(self, column: Any) -> Any:
        return _trimmed(column) if self.trims else column.combine_chunks()

    def _stray_quotes(self, lines: list[bytes], starts: Any) -> Any:
        """The first lines of rows whose quotes are ill-formed, or hold what look like more rows."""
        text, mark = pa.array(lines, pa.large_string()), self.dialect.delimiter
        is_inner = np.asarray(pc.count_substring(text, mark)) >= self.width - 1
        is_inner[starts[starts < len(lines)]] = False
        inner = np.flatnonzero(is_inner)
        firsts = starts[starts.searchsorted(inner) - 1]
        shapes, first_shapes = _shapes(text.take(inner), mark), _shapes(text.take(firsts), mark)
        numbers = np.asarray(pc.count_substring(shapes, "0"))
        alike = np.asarray(pc.equal(shapes, first_shapes)) & (numbers > 0)
        # The first line may lack a value, so the others are also compared among themselves.
        again = np.asarray(pc.equal(shapes[1:], shapes[:-1])) & (np.diff(firsts) == 0)
        alike[1:] |= again & (numbers[1:] > 1)
        long = np.flatnonzero(np.diff(starts) > 1)
        rows = pa.LargeListArray.from_arrays(starts, text).take(long)
        cell = rf'("([^"]|"")*" *|[^"{mark}\n][^{mark}\n]*|)'
        pattern = rf"^{cell}([{mark}]{cell})*[\r\n]*$"
        formed = pc.match_substring_regex(pc.binary_join(rows, pa.scalar("", text.type)), pattern)
        return np.union1d(firsts[alike], starts[long[~np.asarray(formed)]])

    def _last_row(self) -> bytes:
        """It is put under the others, to see whether a quote takes it in."""
        return (self.dialect.delimiter.join("0" * self.width) + "\n").encode()

    def _read(self, data: Any, quoted: bool, conversion: Any, on_ragged_row: Any = None) -> Any:
        return arrow_csv.read_csv(
            pa.BufferReader(data),
            arrow_csv.ReadOptions(
                use_threads=False,  # or a bad row's number is not known
                block_size=len(data) + 1 if on_ragged_row else _PARSED_BYTES,
                column_names=[*map(str, range(self.width))],
            ),
            arrow_csv.ParseOptions(
                delimiter=self.dialect.delimiter,
                quote_char='"' if quoted else False,
                newlines_in_values=quoted,
                ignore_empty_lines=False,
                invalid_row_handler=on_ragged_row,
            ),
            conversion,
        )


def line_feeds(data: bytes | bytearray) -> int:
    """Several times quicker than `count`."""
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))


@lru_cache(maxsize=8)
def _conversion(parser: Parser, floats: tuple[int, ...] | None) -> Any:
    """Without `floats`, every column as text."""
    columns = range(parser.width) if floats is None else {*floats, *parser.texts}
    types = {str(c): pa.float64() if c in (floats or ()) else pa.large_string() for c in columns}
    return arrow_csv.ConvertOptions(
        check_utf8=False,
        column_types=types,
        include_columns=list(types),
        null_values=list(parser.missing),
        decimal_point=parser.mark or ".",
    )


def _line_ends(text: Any) -> Any:
    text = pa.array(text, pa.string()) if isinstance(text, list) else text
    feeds, returns = (np.asarray(pc.count_substring(text, end)) for end in "\n\r")
    return feeds + returns - (np.asarray(pc.count_substring(text, "\r\n")) if returns.any() else 0)


def _shapes(lines: Any, mark: str) -> Any:
    """With x for each cell of text, and 0 for each number."""
    words = pc.replace_substring_regex(lines, rf"[^{mark}]*[^\PLeE][^{mark}]*", "x")
    numbers = pc.replace_substring_regex(words, rf"[^{mark}]*\d[^{mark}]*", "0")
    return pc.replace_substring_regex(numbers, rf"[^{mark}x0]", "")


def _trimmed(column: Any) -> Any:
    return pc.utf8_trim_whitespace(column).combine_chunks()
