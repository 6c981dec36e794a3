"""CSV and its relatives, read in blocks that are parsed side by side."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from offby import limits
from offby.array_types import ArrowArray, Floats
from offby.engine import threads
from offby.engine.local import Spill
from offby.engine.parts import Part, Parts
from offby.errors import OffbyError
from offby.read import blocks, cells, label_arrays, sniffing
from offby.read.blocks import BlockParser, Dialect, ParsedBlock
from offby.read.cells import NumberStyle
from offby.read.streams import Stream
from offby.read.table import HEAD_ROWS, ReadOptions
from offby.read.text import Chunk, TextTable
from offby.read.wanted import Label, Wanted

_MOST_NAMES = HEAD_ROWS // 2  # more different cells among the first rows are measurements
_LINE_END = re.compile(rb"\r\n?|\n")
_SPARK_QUOTE = re.compile(rb'\\"[\w ]')  # no other dialect writes this


class _NotPlainError(Exception):
    """Some number is not plain. What the others mean may depend on it, so all are read again."""


class _BrokenRowError(OffbyError):
    """The refusal of a ragged row or a stray quote. The file may still fit another dialect."""


@dataclass(frozen=True)
class _BlockPlan:
    """How to turn each block into the wanted columns, in one attempt at reading a file."""

    parser: BlockParser
    wanted: Wanted  # without the measurements
    measurements: dict[Label, str]  # labels that are parsed as numbers
    number_names: list[str]  # of the wanted numbers and the measurements
    positions: dict[str, int]  # of each column in a row


class _BlockOutcome(NamedTuple):
    """A block of lines, and what came of parsing it."""

    data: bytes | bytearray
    parsed: ParsedBlock
    chunk: Chunk | None  # None for a faulty row, or for a number that was to be plain and is not


class DelimitedTable(TextTable):
    """A file of text in rows, whose delimiter, header and quoting are inferred."""

    def __init__(
        self, stream: Stream, reading: ReadOptions, start: bytes, previous: "DelimitedTable | None"
    ) -> None:
        """Find the delimiter and the header. `start` is the file's first bytes.

        A file that starts as the `previous` one did has the same layout, found at no cost.
        """
        self._delimiter: str
        self._header_line: int  # the header's last line, counted from 1
        self._header_bytes: bytes  # the lines down to that one, or none if they cannot be compared
        if previous and previous._shares_header_with(start):
            self._delimiter = previous._delimiter
            self._header_line, self._header_bytes = previous._header_line, previous._header_bytes
            super().__init__(stream, reading, previous._stored_names)
        else:
            head = sniffing.first_lines(stream)
            self._delimiter, header = sniffing.find_delimiter_and_header(head, stream.name)
            super().__init__(stream, reading, header.names)
            header_bytes = "".join(head[: header.line]).encode(errors="replace")
            self._header_line = header.line
            self._header_bytes = header_bytes if header_bytes.endswith(b"\n") else b""
            self._first_rows = header.first_rows
            self.is_empty = len(head) < HEAD_ROWS and not "".join(head[header.line :]).strip()
        self.rough_rows = stream.size * (start.count(b"\n") + 1) / (len(start) + 1)
        self._may_have_quotes = b'"' in start or stream.size > len(start)
        self._dialects = _dialects_to_try(self._delimiter, start)

    def _shares_header_with(self, start: bytes) -> bool:
        """Whether another file's first bytes are this one's title and header, and then rows."""
        if not self._header_bytes or not start.startswith(self._header_bytes):
            return False
        return bool(start[len(self._header_bytes) :].strip())

    @cached_property
    def _first_rows(self) -> list[list[str]]:
        """The first rows of data, which are read late where the header came from another file."""
        rows = sniffing.split_rows(sniffing.first_lines(self._stream), self._delimiter)
        below = [row.cells for row in rows if row.line > self._header_line]
        return [row for row in below if len(row) == len(self._stored_names) and any(row)]

    @cached_property
    def _number_style(self) -> NumberStyle:
        """How the file writes numbers, judged by its delimiter as well as its first rows."""
        if self._delimiter == ";":  # the delimiter of places that write a decimal comma
            commas_nearby = True
        elif self._delimiter == "," and not self._may_have_quotes:  # no cell can hold a comma
            commas_nearby = False
        else:
            commas_nearby = self._shows_decimal_commas()
        return NumberStyle(self._reading.na, self._reading.decimal, commas_nearby)

    def _read_stored(self, wanted: Wanted, spill: Spill) -> Parts:
        """The rows in the first dialect that fits. If none does, the likeliest's fault is given.

        In each dialect, the file is first read fast, in the hope that its numbers are plain.
        """
        refusals = []
        for dialect in self._dialects:
            try:
                with suppress(_NotPlainError):
                    chunks = self._chunks_in(dialect, wanted, assume_plain=True)
                    return self._gathered(chunks, wanted, spill)
                chunks = self._chunks_in(dialect, wanted, assume_plain=False)
                return self._gathered(chunks, wanted, spill)
            except _BrokenRowError as refusal:
                refusals.append(str(refusal))
        raise OffbyError(refusals[0])

    def _chunks_in(self, dialect: Dialect, wanted: Wanted, assume_plain: bool) -> Iterator[Chunk]:
        """The file's rows in one dialect, a block at a time, with their line numbers in the file.

        Each block is parsed ahead as if it began with a row. Where the block before turns out to
        end inside quotes, it is parsed again with that unfinished row in front.
        """
        plan = self._plan(dialect, wanted, assume_plain)

        def parse(data: bytes | bytearray) -> _BlockOutcome:
            """A block parsed by itself, so that any thread can do it. Its lines count from 0."""
            parsed = plan.parser.parse(data)
            chunk = None if parsed.fault else self._chunk_of_block(plan, parsed)
            return _BlockOutcome(data, parsed, chunk)

        map_blocks = threads.in_order if self._stream.size > blocks.BLOCK_BYTES else map
        line, unfinished_row = self._header_line + 1, b""
        with self._stream.explaining_failures("CSV"):
            for outcome in map_blocks(parse, self._data_blocks()):
                if unfinished_row:
                    outcome = parse(unfinished_row + outcome.data)
                parsed, chunk = outcome.parsed, outcome.chunk
                if parsed.fault:
                    raise self._broken_row(line + parsed.lines_used, parsed.fault)
                if chunk is None:
                    raise _NotPlainError
                if isinstance(parsed.row_lines, range):
                    yield replace(chunk, lines=range(line, line + len(parsed.row_lines)))
                else:
                    yield replace(chunk, lines=parsed.row_lines + line)
                line += parsed.lines_used
                unfinished_row = parsed.unfinished_row
                if len(unfinished_row) > limits.LINE_BYTES:
                    break
        if unfinished_row:
            raise self._broken_row(line, "opens a quote and never closes it")

    def _plan(self, dialect: Dialect, wanted: Wanted, assume_plain: bool) -> _BlockPlan:
        """The plan for one attempt at the file: which columns to parse as numbers or as text."""
        positions = {name: self._stored_names.index(name) for name in wanted.names}
        number_names = list(dict.fromkeys(wanted.numbers.values()))
        missing = self._number_style.missing
        mark = self._mark_if_plain(number_names) if assume_plain else None
        # To parse these as numbers at once is several times quicker than to type their text.
        measurements = {
            label: name
            for label, name in wanted.labels.items()
            if mark and label.name in wanted.features and self._holds_measurements(name, mark)
        }
        number_names += measurements.values()
        labels = {label: name for label, name in wanted.labels.items() if label not in measurements}
        parser = BlockParser(
            dialect=dialect,
            width=len(self._stored_names),
            number_columns=tuple(positions[name] for name in number_names),
            text_columns=tuple(positions[name] for name in dict.fromkeys(labels.values())),
            missing=missing,
            decimal_mark=mark,
            trims=not wanted.verbatim,
        )
        return _BlockPlan(
            parser=parser,
            wanted=replace(wanted, labels=labels),
            measurements=measurements,
            number_names=number_names,
            positions=positions,
        )

    def _mark_if_plain(self, names: list[str]) -> str | None:
        """The decimal mark that these columns must have if all their cells are plain with it.

        None where their first cells leave it in doubt, so that it cannot be given to the parser.
        """
        style = self._number_style
        if style.is_plain or style.decimal:
            return style.decimal or "."
        heads = (pa.array(self._first_cells(name), pa.string()) for name in names)
        fitting_marks = {tuple(cells.read_numbers(head, style).by_mark) for head in heads}
        for mark in cells.MARKS:
            if fitting_marks == {(mark,)}:  # every column fits this mark, and no other
                return mark
        return None

    def _holds_measurements(self, name: str, mark: str) -> bool:
        """Whether a column's first cells are plain numbers, and too varied to be names."""
        if len(set(self._first_cells(name))) <= _MOST_NAMES or self._mark_if_plain([name]) != mark:
            return False
        text = cells.blanked(self._stored_head(name), self._number_style.missing)
        if cells.plain_numbers(text, mark) is None:
            return False
        return label_arrays.is_number(self.head(name).type)  # and not codes, or dates in digits

    def _chunk_of_block(self, plan: _BlockPlan, parsed: ParsedBlock) -> Chunk | None:
        """A parsed block as the wanted columns, or None if a number that was to be plain is not."""
        wanted, positions = plan.wanted, plan.positions
        texts = {name: parsed.texts[i] for name, i in positions.items() if i in parsed.texts}
        copied_labels: Part = {}
        if wanted.verbatim:  # the parser has trimmed nothing, and only the numbers may be trimmed
            for label, name in wanted.labels.items():
                copied_labels[label] = cells.blanked(texts[name], ("",))
            texts = {n: pc.utf8_trim_whitespace(texts[n]) for n in plan.number_names if n in texts}
            wanted = replace(wanted, labels={})
        numbers = _plain_columns(plan, parsed, texts)
        if numbers is None:
            return None
        chunk = self._chunk(wanted, parsed.row_lines, numbers=numbers, texts=texts)
        measurements: Part = {
            label: pa.array(numbers[name], pa.float64(), from_pandas=True)
            for label, name in plan.measurements.items()
        }
        return replace(chunk, part=chunk.part | copied_labels | measurements)

    def _data_blocks(self) -> Iterator[bytearray]:
        """The blocks of lines below the header.

        In a file of one column, a blank line is a missing value unless it ends the file. So blank
        lines at the end of a block are held back until more rows follow.
        """
        lines_to_skip, held_back = self._header_line, bytearray()
        for data in self._stream.blocks(blocks.BLOCK_BYTES):
            while lines_to_skip and (line_end := _LINE_END.search(data)):
                del data[: line_end.end()]
                lines_to_skip -= 1
            if len(self._stored_names) == 1:
                data[:0] = held_back
                end = _end_of_last_filled_line(data)
                data, held_back = data[:end], data[end:]
            if data:
                yield data

    def _broken_row(self, line: int, fault: str) -> _BrokenRowError:
        """The refusal of the row at this line, with advice on quoting, which is the usual cause."""
        return _BrokenRowError(
            f"Line {line} of {self.source} {fault}. Correct or remove it. A cell that holds "
            f"{self._delimiter!r} needs quotes round it, and a quote within those is doubled."
        )


def _dialects_to_try(delimiter: str, start: bytes) -> list[Dialect]:
    """The ways in which a file with these first bytes may quote its cells, likeliest first."""
    usual, spark = Dialect(delimiter), Dialect(delimiter, escaped=True)
    dialects = [spark, usual] if _SPARK_QUOTE.search(start) else [usual, spark]
    if delimiter == "\t":  # tab-separated files often quote nothing
        dialects.append(Dialect(delimiter, quoted=False))
    return dialects


def _plain_columns(
    plan: _BlockPlan, parsed: ParsedBlock, texts: dict[str, ArrowArray]
) -> dict[str, Floats] | None:
    """A block's columns of numbers by name, cast from `texts` where the parser left them as text.

    None if one is not plain. There are none where the plan has no decimal mark to assume.
    """
    mark, missing = plan.parser.decimal_mark, plan.parser.missing
    if not mark:
        return {}
    numbers = {name: parsed.numbers[i] for name, i in plan.positions.items() if i in parsed.numbers}
    for name in plan.number_names:
        if name not in numbers:
            values = cells.plain_numbers(cells.blanked(texts[name], missing), mark)
            if values is None:
                return None
            numbers[name] = values
    return numbers


def _end_of_last_filled_line(data: bytearray) -> int:
    """The position after the break of the last line that is not blank, or 0 if all are blank."""
    filled_bytes = len(data.rstrip())
    line_end = _LINE_END.search(data, filled_bytes) if filled_bytes else None
    return line_end.end() if line_end else 0
