"""CSV bytes cut at row ends, so that blocks can be parsed side by side."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from offby.read import limits
from offby.read.streams import Stream

BLOCK_BYTES = 1 << 23


@dataclass(frozen=True)
class Parsed:
    """`rows` number the rows kept, from 0, among all `count`. None means that all were kept."""

    columns: list[Any]
    rows: Any
    count: int
    ragged: Any = None  # the first row with too few or too many cells
    open_quote: bool = False


@dataclass(frozen=True)
class Block:
    data: Any
    skipped_lines: int
    quoted: bool
    even_quotes: bool
    delimiter: str
    width: int

    def as_numbers(self, wanted: list[int], floats: list[int], na: list[str]) -> Parsed | None:
        """The quick way. None where the block has anything but plain rows of plain numbers."""
        types = {
            str(column): pa.float64() if column in floats else pa.string() for column in wanted
        }
        try:
            table = self._read(types, None, include_columns=list(types), null_values=na)
        except pa.ArrowInvalid:
            return None
        gaps = [table[str(column)] for column in floats]
        if all(gap.null_count for gap in gaps):
            empty = np.logical_and.reduce([np.asarray(gap.is_null()) for gap in gaps])
            if empty.any():  # it may be a blank row
                return None
        columns = [table[str(c)] if c in floats else _trimmed(table[str(c)]) for c in wanted]
        return Parsed(columns, None, len(table))

    def as_text(self, wanted: list[int]) -> Parsed:
        ragged: list[Any] = []
        blank: list[int] = []

        def on_ragged_row(row: Any) -> str:
            if row.text.strip(f" \t\x1a{self.delimiter}"):
                ragged.append(row)
                return "error"
            blank.append(row.number - self.skipped_lines - 1)
            return "skip"

        try:
            table = self._read(
                dict.fromkeys(map(str, range(self.width)), pa.string()), on_ragged_row
            )
        except pa.ArrowInvalid as problem:
            if ragged:
                return Parsed([], None, ragged[0].number - self.skipped_lines - 1, ragged[0])
            if "UTF8" in str(problem):
                raise UnicodeError from None
            if self.skipped_lines and ("skip" in str(problem) or "Empty" in str(problem)):
                return Parsed([pa.array([], pa.string())] * len(wanted), None, 0)
            raise
        count = len(table) + len(blank)
        if not self.even_quotes and table.columns[-1][-1].as_py().count("\n") > 0:
            return Parsed([], None, count - 1, open_quote=True)
        filled = np.zeros(len(table), bool)
        for column in table.columns:
            filled |= np.asarray(pc.binary_length(_trimmed(column))) > 0
            if filled.all():
                break
        filled |= self.width == 1  # then a blank line is a missing value, and holds its place
        table = table.select(wanted)
        if filled.all() and not blank:
            return Parsed([*map(_trimmed, table.columns)], None, count)
        rows = np.delete(np.arange(count), blank)[filled]
        return Parsed([*map(_trimmed, table.filter(filled).columns)], rows, count)

    def _read(self, types: dict[str, Any], on_ragged_row: Any, **conversion: Any) -> Any:
        return arrow_csv.read_csv(
            pa.BufferReader(self.data),
            arrow_csv.ReadOptions(
                use_threads=False,  # or a bad row's number is not known
                block_size=len(self.data) + 1,
                skip_rows=self.skipped_lines,
                column_names=[str(column) for column in range(self.width)],
            ),
            arrow_csv.ParseOptions(
                delimiter=self.delimiter,
                newlines_in_values=self.quoted,
                ignore_empty_lines=False,
                invalid_row_handler=on_ragged_row,
            ),
            arrow_csv.ConvertOptions(column_types=types, **conversion),
        )


def blocks_of(stream: Stream, header_line: int, delimiter: str, width: int) -> Iterator[Block]:
    with stream.open_as_utf8() as source:
        tail, skipped = b"", header_line
        while True:
            data = bytearray(len(tail) + BLOCK_BYTES)
            data[: len(tail)] = tail
            if (fresh := source.readinto(memoryview(data)[len(tail) :])) < BLOCK_BYTES:
                tail = bytes(data[: len(tail) + fresh])
                break
            end, even = _last_row_end(data)
            if len(data) - end > limits.LINE_BYTES:
                raise stream.too_long("A row")
            tail = bytes(data[end:])
            if end:
                del data[end:]
                yield Block(data, skipped, b'"' in data, even, delimiter, width)
                skipped = 0
        if tail.strip():
            tail = tail.rstrip(b"\r\n") + b"\n"
            yield Block(tail, skipped, b'"' in tail, tail.count(b'"') % 2 == 0, delimiter, width)


def _last_row_end(data: bytearray) -> tuple[int, bool]:
    """Just past the last line break outside quotes, and whether the quotes before it pair up."""
    mark = b"\n" if b"\n" in data else b"\r"
    last = end = data.rfind(mark, 0, len(data) - (mark == b"\r")) + 1
    odd = b'"' in data and data.count(b'"', 0, end) % 2
    while odd and 0 < end > last - limits.LINE_BYTES // 2:
        before = data.rfind(mark, 0, end - 1) + 1
        odd, end = (odd + data.count(b'"', before, end)) % 2, before
    return (last, False) if odd else (end, True)


def _trimmed(column: Any) -> Any:
    return pc.utf8_trim_whitespace(column)
