"""Parse a block of whole lines of a CSV file into columns, with every line accounted for.

Where a block has quotes, a sentinel row is put under it. If the sentinel does not come back as a
row, then the block's last row has a quote that is still open, and goes on in the next block.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import IO, TYPE_CHECKING, Any, Literal, NamedTuple, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from offby.array_types import ArrowArray, Floats, Integers, Mask
from offby.read import cells, quotes

if TYPE_CHECKING:
    from pyarrow.csv import InvalidRow

BLOCK_BYTES = 1 << 23
_PARSED_BYTES = 1 << 20  # so much stays in the cache
_ANY_EXTRA_SPACE = re.compile(rb"  |(?<![^\r\n]) | [\r\n]")
# Text in quotes, which is kept; or spaces that start a line, end one, or come before another.
_EXTRA_SPACE = re.compile(rb'("[^"]*")|(?<![^\r\n]) +| +(?=[ \r\n])')
_ESCAPED_QUOTE = re.compile(rb'(?<!\\)((?:\\\\)*)\\"')
_END_OF_FILE = "\x1a"  # Ctrl-Z, with which old programs end a file
_RAGGED = "has {} cells where the header has {}: {!r:.62}"
_STRAY_QUOTE = "opens a quote that takes in the rows below it"


@dataclass(frozen=True)
class Dialect:
    """How a file separates and quotes its cells."""

    delimiter: str
    quoted: bool = True  # if not, a quote is a character like any other
    escaped: bool = False  # Spark writes a quote within quotes as \"


@dataclass(frozen=True)
class ParsedBlock:
    """A block's columns by position, or else its first fault. Lines count from 0 in the block."""

    row_lines: range | Integers  # the line on which each row starts
    lines_used: int
    numbers: dict[int, Floats] = field(default_factory=dict)
    texts: dict[int, ArrowArray] = field(default_factory=dict)
    unfinished_row: bytes = b""  # a last row, whose quote is still open
    fault: str = ""  # what is wrong with the row after the lines that were used


class _RowFault(NamedTuple):
    """A row that cannot be read: its first line, and words that follow "Line 7 of the file"."""

    line: int
    description: str


@dataclass(frozen=True)
class BlockParser:
    """A parser of some columns of a file's blocks. It keeps no state, so threads can share it."""

    dialect: Dialect
    width: int  # the number of cells in a row
    number_columns: tuple[int, ...]
    text_columns: tuple[int, ...]
    missing: tuple[str, ...]  # the markers of a missing number
    decimal_mark: str | None  # with None, numbers are not parsed here, and come back as text
    trims: bool = True  # whether the spaces round each text are dropped

    def parse(self, data: bytes | bytearray) -> ParsedBlock:
        """The block's columns, by the fast path if it allows. UnicodeError unless it is UTF-8."""
        if not data.isascii():
            data.decode()  # to check the columns that are not in use, too
        if self.dialect.delimiter == " " and _ANY_EXTRA_SPACE.search(data):
            data = _EXTRA_SPACE.sub(rb"\1", data)
        if self.dialect.escaped and b'\\"' in data:
            data = _ESCAPED_QUOTE.sub(rb'\1""', data)
        return self._parse_plain(data) or self._parse_as_text(bytes(data))

    def _parse_plain(self, data: bytes | bytearray) -> ParsedBlock | None:
        """The block by the fast path, in which Arrow parses the numbers itself.

        None unless each line is one row, with plain numbers.
        """
        float_columns = tuple(c for c in self.number_columns if c not in self.text_columns)
        if not self.decimal_mark or not float_columns:
            return None
        has_quotes = self._has_quotes(data)
        if has_quotes:
            data = data + self._sentinel_row()
        try:
            table = self._read_csv(data, has_quotes, _convert_options(self, float_columns))
        except pa.ArrowInvalid:
            return None
        if has_quotes:
            if len(table) != count_line_feeds(data):
                return None
            table = table[: len(table) - 1]  # without the sentinel
        numbers = _as_numpy(table, float_columns)
        all_have_gaps = all(table[str(column)].null_count for column in float_columns)
        if all_have_gaps and np.logical_and.reduce([*map(np.isnan, numbers.values())]).any():
            return None  # a row with no number may be a blank row, which is to be skipped
        if not all(map(cells.lose_no_digits, numbers.values())):
            return None
        texts = {column: self._as_text(table[str(column)]) for column in self.text_columns}
        return ParsedBlock(range(len(table)), len(table), numbers=numbers, texts=texts)

    def _parse_as_text(self, data: bytes) -> ParsedBlock:
        """The block by the general path, with all its columns as text.

        It skips blank rows, follows cells over several lines, and finds the first faulty row.
        """
        ragged: list[InvalidRow] = []  # the rows with too many or too few cells

        def set_aside(row: "InvalidRow") -> Literal["skip"]:
            ragged.append(row)
            return "skip"

        has_quotes = self._has_quotes(data)
        as_text = _convert_options(self, None)
        table = self._read_csv(data + self._sentinel_row(), has_quotes, as_text, set_aside)

        # Rows are counted here with the ragged ones. The last is the sentinel, or is left open.
        row_count = len(table) + len(ragged)
        sound_rows = np.delete(np.arange(row_count), [*map(_position_of, ragged)])
        lines = data.splitlines(keepends=True) if has_quotes else []
        has_long_rows = len(lines) >= row_count
        if has_long_rows:
            row_starts = _row_starts(table, sound_rows, ragged)
        else:
            row_starts = np.arange(row_count, dtype=np.int64)

        stray_quote = self._first_stray_quote(lines, row_starts) if has_long_rows else None
        faults = [*filter(None, [stray_quote, self._first_ragged_row(ragged, row_starts)])]
        if faults:
            first = min(faults, key=lambda fault: fault.line)
            return ParsedBlock(range(0), lines_used=first.line, fault=first.description)

        sound_rows = sound_rows[sound_rows < row_count - 1]
        table = table[: len(sound_rows)]
        is_filled = self._filled_rows(table)
        columns = sorted({*self.number_columns, *self.text_columns})
        table = table.select(columns)
        if not is_filled.all():
            table = table.filter(is_filled)
        lines_used = int(row_starts[-1])
        is_a_row_a_line = len(table) == lines_used
        return ParsedBlock(
            row_lines=range(lines_used) if is_a_row_a_line else row_starts[sound_rows[is_filled]],
            lines_used=lines_used,
            texts=dict(zip(columns, map(self._as_text, table.columns), strict=True)),
            unfinished_row=b"".join(lines[lines_used:]),
        )

    def _first_stray_quote(self, lines: list[bytes], row_starts: Integers) -> _RowFault | None:
        """The first row whose quote seems to have swallowed other rows, if there is one."""
        first_lines = quotes.rows_with_stray_quotes(
            lines, row_starts, delimiter=self.dialect.delimiter, width=self.width
        )
        return _RowFault(int(first_lines[0]), _STRAY_QUOTE) if len(first_lines) else None

    def _first_ragged_row(
        self, ragged: "list[InvalidRow]", row_starts: Integers
    ) -> _RowFault | None:
        """The first row with the wrong number of cells, unless it is blank or still unfinished."""
        blanks = f" \t{_END_OF_FILE}{self.dialect.delimiter}"
        for row in ragged:
            position = _position_of(row)
            is_finished = position < len(row_starts) - 1
            if is_finished and row.text.strip(blanks):
                description = _RAGGED.format(row.actual_columns, self.width, row.text)
                return _RowFault(int(row_starts[position]), description)
        return None

    def _filled_rows(self, table: pa.Table) -> Mask:
        """Which rows are not blank. In a file of one column, a blank line is a missing value."""
        is_filled = np.full(len(table), self.width == 1)
        for column in table.columns:
            if is_filled.all():
                break
            is_filled |= np.asarray(pc.binary_length(_trimmed(column))) > 0
        return is_filled

    def _as_text(self, column: "pa.ChunkedArray[Any]") -> ArrowArray:
        """A parsed column of text as one array, trimmed unless it is to be copied as written."""
        return _trimmed(column) if self.trims else column.combine_chunks()

    def _has_quotes(self, data: bytes | bytearray) -> bool:
        """Whether any cell may be in quotes. Without them, Arrow parses faster."""
        return self.dialect.quoted and b'"' in data

    def _sentinel_row(self) -> bytes:
        """A row of zeros, to put under the others and see whether an open quote takes it in."""
        return (self.dialect.delimiter.join("0" * self.width) + "\n").encode()

    def _read_csv(
        self,
        data: bytes | bytearray,
        has_quotes: bool,
        convert_options: arrow_csv.ConvertOptions,
        on_ragged_row: 'Callable[[InvalidRow], Literal["skip"]] | None' = None,
    ) -> pa.Table:
        """The block as Arrow parses it, blank lines and all, with columns named "0", "1" and on."""
        return arrow_csv.read_csv(
            cast(IO[bytes], pa.BufferReader(data)),
            arrow_csv.ReadOptions(
                use_threads=False,  # or a bad row's number is not known
                block_size=len(data) + 1 if on_ragged_row else _PARSED_BYTES,
                column_names=[*map(str, range(self.width))],
            ),
            arrow_csv.ParseOptions(
                delimiter=self.dialect.delimiter,
                quote_char='"' if has_quotes else False,
                newlines_in_values=has_quotes,
                ignore_empty_lines=False,
                invalid_row_handler=on_ragged_row,
            ),
            convert_options,
        )


def count_line_feeds(data: bytes | bytearray) -> int:
    """The number of line feeds in the data. NumPy is several times quicker than `bytes.count`."""
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))


@lru_cache(maxsize=8)
def _convert_options(
    parser: BlockParser, float_columns: tuple[int, ...] | None
) -> arrow_csv.ConvertOptions:
    """Arrow's options to read these columns as floats, and the parser's text columns as text.

    With None, every column of the file is read as text. All of a file's blocks share the options.
    """
    if float_columns is None:
        float_columns, columns = (), [*range(parser.width)]
    else:
        columns = [*{*float_columns, *parser.text_columns}]
    types = {str(c): pa.float64() if c in float_columns else pa.large_string() for c in columns}
    return arrow_csv.ConvertOptions(
        check_utf8=False,  # `parse` has checked the whole block
        column_types=types,
        include_columns=list(types),
        null_values=list(parser.missing),
        decimal_point=parser.decimal_mark or ".",
    )


def _as_numpy(table: pa.Table, float_columns: tuple[int, ...]) -> dict[int, Floats]:
    """Some parsed columns of floats as NumPy arrays, by position, with NaN for null."""
    # One allocation, since a large one gets large pages, which are far quicker to touch.
    numbers = dict(zip(float_columns, np.empty((len(float_columns), len(table))), strict=True))
    for column, values in numbers.items():
        chunks = map(np.asarray, table[str(column)].chunks)
        np.concatenate([*chunks, []], out=values)  # the empty list, in case there is no chunk
    return numbers


def _position_of(row: "InvalidRow") -> int:
    """A ragged row's position among all the block's rows. Arrow counts them from 1."""
    assert row.number is not None  # it is known, as the block is parsed on one thread
    return row.number - 1


def _row_starts(table: pa.Table, sound_rows: Integers, ragged: "list[InvalidRow]") -> Integers:
    """The line on which each row starts, ragged or not, where some cells hold line breaks.

    `sound_rows` has the position of each of the table's rows among all of those.
    """
    line_counts = np.ones(len(table) + len(ragged), np.int64)
    line_counts[sound_rows] += sum(map(_count_line_breaks, table.columns))
    ragged_texts = pa.array([row.text for row in ragged], pa.string())
    line_counts[[*map(_position_of, ragged)]] += _count_line_breaks(ragged_texts)
    return np.cumsum(line_counts) - line_counts


def _count_line_breaks(text: "ArrowArray | pa.ChunkedArray[Any]") -> Integers:
    """The number of line breaks in each cell. A carriage return and a line feed make one."""
    feeds = np.asarray(pc.count_substring(text, "\n"))
    returns = np.asarray(pc.count_substring(text, "\r"))
    pairs = np.asarray(pc.count_substring(text, "\r\n")) if returns.any() else 0
    breaks: Integers = feeds + returns - pairs
    return breaks


def _trimmed(column: "pa.ChunkedArray[Any]") -> ArrowArray:
    """A column of text as one array, without the white space round each cell."""
    trimmed: ArrowArray = pc.utf8_trim_whitespace(column).combine_chunks()
    return trimmed
