"""CSV and its relatives."""

import csv
import re
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import replace
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from offby import limits
from offby.engine import threads
from offby.engine.local import Spill
from offby.engine.parts import Parts
from offby.errors import OffbyError
from offby.names import names_a_role
from offby.read import blocks, cells, labels
from offby.read.blocks import Dialect, Parsed, Parser
from offby.read.cells import Style
from offby.read.header import HeaderRow, Row, find_header, find_lone_header
from offby.read.streams import Stream
from offby.read.table import HEAD_ROWS, Reading
from offby.read.text import Chunk, TextTable
from offby.read.wanted import Wanted

_DELIMITERS = "\t;|,"
_MOST_NAMES = HEAD_ROWS // 2  # different cells among the first rows
_LINE_END = re.compile(rb"\r\n?|\n")
_SPARK_QUOTE = re.compile(rb'\\"[\w ]')  # no other dialect writes this


class _NotPlainError(Exception):
    """Some number is not plain. What the others mean may depend on it, so all are read again."""


class _BrokenRowError(OffbyError):
    """Quotes of another dialect may be the cause."""


class DelimitedTable(TextTable):
    def __init__(
        self, stream: Stream, reading: Reading, start: bytes, like: "DelimitedTable | None"
    ) -> None:
        """A file that starts as the one before it did has the same layout, found at no cost."""
        self._top: bytes = like._top if like else b""  # the lines down to the header
        if like and self._top and start.startswith(self._top) and start[len(self._top) :].strip():
            self._delimiter: str = like._delimiter
            self._line: int = like._line
            super().__init__(stream, reading, like._own_names)
        else:
            head = _head(stream)
            self._delimiter, header = _find_layout(head, stream.name)
            super().__init__(stream, reading, header.names)
            top = "".join(head[: header.line]).encode(errors="replace")
            self._line, self._top = header.line, top if top.endswith(b"\n") else b""
            self._first_rows = header.first_rows
            self.is_empty = len(head) < HEAD_ROWS and not "".join(head[header.line :]).strip()
        self.rough_rows = stream.size * (start.count(b"\n") + 1) / (len(start) + 1)
        self._may_have_quotes = b'"' in start or stream.size > len(start)
        usual, spark = Dialect(self._delimiter), Dialect(self._delimiter, escaped=True)
        self._dialects = [spark, usual] if _SPARK_QUOTE.search(start) else [usual, spark]
        self._dialects += [Dialect("\t", quoted=False)] * (self._delimiter == "\t")

    @cached_property
    def _first_rows(self) -> list[list[str]]:
        rows = _split(_head(self._stream), self._delimiter)
        width = len(self._own_names)
        return [row for line, row in rows if line > self._line and len(row) == width and any(row)]

    @cached_property
    def _number_style(self) -> Style:
        commas = self._delimiter == ";"
        if not commas and (self._delimiter != "," or self._may_have_quotes):
            commas = any(cells.has_decimal_comma(c) for row in self._first_rows for c in row)
        return Style(self._reading.na, self._reading.decimal, commas)

    def _parts(self, wanted: Wanted, spill: Spill) -> Parts:
        refusals = []
        for dialect in self._dialects:
            try:
                with suppress(_NotPlainError):
                    return self._gathered(self._chunks_in(dialect, wanted, True), wanted, spill)
                return self._gathered(self._chunks_in(dialect, wanted, False), wanted, spill)
            except _BrokenRowError as refusal:
                refusals.append(str(refusal))
        raise OffbyError(refusals[0])

    def _quick_mark(self, names: list[str]) -> str | None:
        """The mark that these columns must have if all their cells are plain numbers with it."""
        style = self._number_style
        if style.is_plain or style.decimal:
            return style.decimal or "."
        heads = (pa.array(self._first_cells(name), pa.string()) for name in names)
        marks = {tuple(cells.read(head, style)[1]) for head in heads}
        return marks.pop()[0] if marks in ({(".",)}, {(",",)}) else None

    def _holds_measurements(self, name: str, mark: str) -> bool:
        """Whether a column's first cells are plain numbers, and too varied to be names."""
        if len(set(self._first_cells(name))) <= _MOST_NAMES or self._quick_mark([name]) != mark:
            return False
        written = cells.blanked(self._head(name), self._number_style.missing)
        return cells.plain(written, mark) is not None and labels.is_number(self.head(name).type)

    def _chunks_in(self, dialect: Dialect, wanted: Wanted, quick: bool) -> Iterator[Chunk]:
        at = {name: self._own_names.index(name) for name in wanted.names}
        numbers = list(dict.fromkeys(wanted.numbers.values()))
        missing = self._number_style.missing
        mark = self._quick_mark(numbers) if quick else None
        # To parse these as numbers at once is several times quicker than to type their text.
        measured = {
            label: name
            for label, name in wanted.labels.items()
            if mark and label.name in wanted.features and self._holds_measurements(name, mark)
        }
        numbers += measured.values()
        wanted = replace(
            wanted, labels={c: n for c, n in wanted.labels.items() if c not in measured}
        )
        parser = Parser(
            dialect,
            len(self._own_names),
            tuple(at[name] for name in numbers),
            tuple(at[name] for name in dict.fromkeys(wanted.labels.values())),
            missing,
            mark,
            trims=not wanted.verbatim,
        )

        def parse(data: bytes | bytearray) -> tuple[Parsed, Chunk | None]:
            parsed = parser.parse(data)
            if parsed.fault:
                return parsed, None
            texts = {name: parsed.texts[i] for name, i in at.items() if i in parsed.texts}
            copies = {}
            if wanted.verbatim:
                copies = {c: cells.blanked(texts[n], ("",)) for c, n in wanted.labels.items()}
                texts = {n: pc.utf8_trim_whitespace(texts[n]) for n in numbers if n in texts}
            known = {name: parsed.numbers[i] for name, i in at.items() if i in parsed.numbers}
            for name in numbers if mark else ():
                if name not in known:
                    known[name] = cells.plain(cells.blanked(texts[name], missing), mark or ".")
            if any(values is None for values in known.values()):
                return parsed, None
            uncopied = replace(wanted, labels={}) if copies else wanted
            chunk = self._chunk(uncopied, parsed.lines, known, texts)
            features = {c: pa.array(known[n], from_pandas=True) for c, n in measured.items()}
            return parsed, replace(chunk, part=chunk.part | copies | features)

        def early(data: bytearray) -> tuple[bytearray, tuple[Parsed, Chunk | None]]:
            return data, parse(data)

        through = threads.in_order if self._stream.size > blocks.BLOCK_BYTES else map
        line, rest = self._line + 1, b""
        with self._stream.explained("CSV"):
            for data, found in through(early, self._blocks()):
                parsed, chunk = parse(rest + data) if rest else found
                if parsed.fault:
                    raise self._broken(line + parsed.count, parsed.fault)
                if chunk is None:
                    raise _NotPlainError
                own = parsed.lines
                lines = range(line, line + len(own)) if isinstance(own, range) else own + line
                yield Chunk(lines, chunk.part, chunk.fits)
                line, rest = line + parsed.count, parsed.rest
                if len(rest) > limits.LINE_BYTES:
                    break
        if rest:
            raise self._broken(line, "opens a quote and never closes it")

    def _blocks(self) -> Iterator[bytearray]:
        """Those below the header, without the blank lines that end the file."""
        above, blanks = self._line, bytearray()
        for data in self._stream.blocks(blocks.BLOCK_BYTES):
            while above and (end := _LINE_END.search(data)):
                del data[: end.end()]
                above -= 1
            if len(self._own_names) == 1:  # where any other is a missing value
                data[:0] = blanks
                filled = len(data.rstrip())
                end = _LINE_END.search(data, filled) if filled else None
                cut = end.end() if end else 0
                data, blanks = data[:cut], data[cut:]
            if data:
                yield data

    def _broken(self, line: int, fault: str) -> OffbyError:
        return _BrokenRowError(
            f"Line {line} of {self.source} {fault}. Correct or remove it. A cell that holds "
            f"{self._delimiter!r} needs quotes round it, and a quote within those is doubled."
        )


def _head(stream: Stream) -> list[str]:
    head, size = [], 0
    with stream.explained("CSV"), closing(stream.lines()) as lines:
        for line in lines:
            head.append(line)
            size += len(line)
            if len(head) == HEAD_ROWS or (size > limits.LINE_BYTES // 4 and len(head) > 3):
                break
    return head


def _find_layout(head: list[str], source: str) -> tuple[str, HeaderRow]:
    """Choose the delimiter that splits the first lines most evenly."""
    if not "".join(head).strip():
        return ",", HeaderRow(0, [], [])
    headers = ((mark, find_header(_split(head, mark))) for mark in _DELIMITERS)
    layouts = [(mark, header) for mark, header in headers if header]
    if layouts:
        return max(layouts, key=lambda layout: len(layout[1].first_rows))
    lone, spaced = find_lone_header(_split(head, "\t")), find_header(_split(head, " "))
    if spaced and not any(mark in line for line in head[spaced.line :] for mark in "\t;|"):
        # A space may also group the digits of one column: 1 200.
        has_numbers = any(map(cells.looks_like_number, (c for r in spaced.first_rows for c in r)))
        if has_numbers and (not lone or sum(map(names_a_role, spaced.names)) > 1):
            return " ", spaced
    if lone:
        return "\t", lone
    raise OffbyError(
        f"{source} has no header row above its numbers. Add one, such as actual,predicted, "
        "and separate cells with commas, semicolons, tabs, bars or spaces."
    )


def _split(head: list[str], delimiter: str) -> list[Row]:
    spaced = delimiter == " "
    lines = (line.strip().removeprefix("# ") + "\n" for line in head) if spaced else head
    usual_limit = csv.field_size_limit(8 * limits.LINE_BYTES)
    try:
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=spaced)
        return [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
    finally:
        csv.field_size_limit(usual_limit)
