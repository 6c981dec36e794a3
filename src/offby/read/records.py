"""JSON: an object on each line, or one document."""

import codecs
import io
import json
import math
import re
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from itertools import islice
from pathlib import PurePath
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json as arrow_json

from offby import limits
from offby.engine import threads
from offby.errors import OffbyError
from offby.read import blocks, cells, labels
from offby.read.streams import Stream
from offby.read.table import HEAD_ROWS, Reading, SourceTable
from offby.read.text import CellTable, Chunk, as_text, batched
from offby.read.wanted import Wanted

_TEXT = r'"(?:[^"\\\n]|\\.)*"'
_DEEPEST = 4  # of objects within objects, past which a line is parsed to see its fields
_MATCHED_FIELDS = 500

Record = tuple[int, dict[str, Any]]  # with its line


def open_json(stream: Stream, reading: Reading) -> SourceTable:
    """By its first line: a document's is either no whole object, or an object of columns."""
    with stream.explained("JSON"), stream.open() as source:
        start = bytes(source.read(limits.LINE_BYTES)).decode(stream.encoding, "ignore")
    first = start.lstrip("\ufeff \t\r\n").partition("\n")[0]
    found = None
    with suppress(ValueError, RecursionError):
        found = json.loads(first or "{}")
    is_lines = isinstance(found, dict) and not (found and _is_columns(found))
    return (JsonLinesTable if is_lines else JsonTable)(stream, reading)


class _Records(CellTable):
    def _begin(self, stream: Stream, reading: Reading, fields: list[str], head: list[Any]) -> None:
        super().__init__(stream, reading, fields)
        with stream.explained("JSON"):
            "".join(fields).encode()  # an escape may spell half a character
        rows = ((as_text(record.get(field)) for field in fields) for record in head)
        self._first_rows = [[cell.encode(errors="replace").decode() for cell in r] for r in rows]
        self.is_empty = not fields

    def _spelled(self, cell: Any) -> str | None:
        if cell is None or isinstance(cell, str):
            return cell
        if type(cell) is float:
            return None if math.isnan(cell) else repr(cell)
        return json.dumps(cell, ensure_ascii=False)

    def _of_records(self, wanted: Wanted, records: Iterable[Record]) -> Chunk:
        names = wanted.names
        with self._stream.explained("JSON"):
            return self._of_rows(wanted, [(n, [*map(own.get, names)]) for n, own in records])


class JsonTable(_Records):
    """A list of objects, or any of the layouts that pandas writes."""

    row_word = "row"

    def __init__(self, stream: Stream, reading: Reading) -> None:
        with stream.explained("JSON", ValueError, RecursionError), stream.open() as source:
            data = bytes(source.read(min(stream.size * 200, limits.JSON_BYTES) + 1))
            if len(data) > limits.JSON_BYTES:
                raise OffbyError(
                    f"{stream.name} is past the limit of {limits.JSON_BYTES // 10**6} MB for one "
                    "JSON document. Save it with an object on each line, or as Parquet."
                )
            document = json.loads(data.decode(stream.encoding).removeprefix("\ufeff"))
        self._records = _records_in(document, PurePath(stream.name).name.partition(".")[0])
        if self._records is None:
            raise OffbyError(
                f"{stream.name} holds no table. Write a list of objects, as "
                "to_json(orient='records') does."
            )
        fields = list({field: None for record in self._records for field in record})
        self._begin(stream, reading, fields, self._records[:HEAD_ROWS])

    def _chunks(self, wanted: Wanted) -> Iterator[Chunk]:
        records = enumerate(self._records or (), 1)
        return (self._of_records(wanted, some) for some in batched(records))


class JsonLinesTable(_Records):
    def __init__(self, stream: Stream, reading: Reading) -> None:
        self._stream = stream
        with stream.explained("JSON Lines"), closing(stream.lines()) as lines:
            head = list(islice(lines, HEAD_ROWS))
            self._records = [record for _, record in self._objects(head, 1)]
            fields = {field: None for record in self._records for field in record}
            if len(head) == HEAD_ROWS:
                self._add_late_fields(fields)
        self._begin(stream, reading, list(fields), self._records)
        self.rough_rows = stream.size * len(head) / (sum(map(len, head)) + 1)

    def _add_late_fields(self, fields: dict[str, None]) -> None:
        """Only lines that a pattern of the known fields does not match need to be parsed."""
        pattern = _only(fields)
        for line, data in self._blocks():
            if len(fields) > limits.COLUMNS:
                return
            buffers = [None, pa.py_buffer(np.array([0, len(data)], np.int64)), pa.py_buffer(data)]
            whole = pa.Array.from_buffers(pa.large_binary(), 1, buffers)  # without a copy
            if not pc.match_substring_regex(whole, pattern).true_count:
                for _, record in self._objects(_lines(data), line):
                    if not fields.keys() >= record.keys() and len(fields) <= limits.COLUMNS:
                        fields |= dict.fromkeys(record)
                        if len(self._records) < 2 * HEAD_ROWS:
                            self._records.append(record)  # to show what the field holds
                pattern = _only(fields)

    def _chunks(self, wanted: Wanted) -> Iterator[Chunk]:
        kinds = {name: self._kind_of(name, wanted) for name in wanted.names}
        options = arrow_json.ParseOptions(pa.schema(kinds), unexpected_field_behavior="ignore")

        def parse(block: tuple[int, bytearray]) -> Chunk:
            line, data = block
            if not data.isascii():
                data.decode()  # in the fields that are not in use, too
            if wanted.verbatim:  # Arrow's parser keeps no cell's own type
                return self._of_records(wanted, self._objects(_lines(data), line))
            with suppress(pa.ArrowInvalid):
                reading = arrow_json.ReadOptions(use_threads=False, block_size=len(data) + 1)
                table = arrow_json.read_json(pa.BufferReader(data), reading, options)
                if chunk := self._of_table(
                    wanted, table, range(line, line + blocks.line_feeds(data))
                ):
                    return chunk
            return self._of_records(wanted, self._objects(_lines(data), line))

        with self._stream.explained("JSON Lines"):
            yield from threads.in_order(parse, self._blocks())

    def _kind_of(self, name: str, wanted: Wanted) -> Any:
        """As the first lines have it. Lines that differ are parsed the slow way."""
        found = {type(record.get(name)) for record in self._records}
        if found & {str, bool}:
            return pa.string() if str in found else pa.bool_()
        return pa.float64() if float in found or name not in wanted.labels.values() else pa.int64()

    def _of_table(self, wanted: Wanted, table: Any, lines: range) -> Chunk | None:
        columns = {name: table[name].combine_chunks() for name in wanted.names}
        numbers = {
            name: np.asarray(column.cast(pa.float64(), safe=False))
            for name, column in columns.items()
            if labels.is_number(column.type)
        }
        inexact = (
            n for n in numbers if n in wanted.numbers.values() or columns[n].type == "double"
        )
        if len(table) != len(lines) or not all(cells.are_modest(numbers[n]) for n in inexact):
            return None
        texts = {
            name: _as_text(column)
            for name, column in columns.items()
            if name not in numbers or name in wanted.labels.values()
        }
        return self._chunk(wanted, lines, {n: self._unmarked(v) for n, v in numbers.items()}, texts)

    def _blocks(self) -> Iterator[tuple[int, bytearray]]:
        line = 1
        for data in self._stream.blocks(blocks.BLOCK_BYTES // 8):
            yield line, data.removeprefix(codecs.BOM_UTF8) if line == 1 else data
            line += blocks.line_feeds(data)

    def _objects(self, lines: Iterable[str], first: int) -> Iterator[Record]:
        for number, line in enumerate(lines, first):
            if line.isspace():
                continue
            try:
                record = json.loads(line)
            except (ValueError, RecursionError):
                record = None
            if not isinstance(record, dict):
                raise OffbyError(
                    f"Line {number} of {self._stream.name} is not a JSON object: "
                    f"{line.strip()[:60]!r}. Write one object a line, as "
                    "to_json(orient='records', lines=True) does."
                )
            yield number, record


def _as_text(column: Any) -> Any:
    """As `as_text` spells each cell."""
    if pa.types.is_boolean(column.type):
        return pc.if_else(column, "True", "False")
    text = labels.as_text(column)
    if pa.types.is_floating(column.type):  # Arrow and Python turn to powers of ten at other sizes
        sizes = np.abs(np.asarray(column))
        differs = (sizes > 0) & ((sizes < 1e-4) | (sizes >= 1e9))
        respelled = pa.array(map(as_text, column.filter(differs).to_pylist()), text.type)
        return pc.replace_with_mask(text, differs, respelled)
    return text if labels.is_number(column.type) else pc.utf8_trim_whitespace(text)


def _lines(data: bytearray) -> Iterable[str]:
    return io.StringIO(data.decode(), newline="")


def _only(fields: Iterable[str]) -> str:
    """A pattern for lines of objects with no other fields."""
    inner = ""
    for _ in range(_DEEPEST):
        inner = rf'|\{{(?:[^"{{}}\n]|{_TEXT}{inner})*\}}'
    spelled = (json.dumps(field) for field in islice(fields, _MATCHED_FIELDS))
    names = "|".join(re.sub(r"([^\w\s])", r"\\\1", name) for name in spelled) or '""'
    member = rf'[^"{{}}\n]|(?:{names}) *:|{_TEXT} *[,\]]{inner}'
    return rf"^(?:\s*\{{(?:{member})*(?:{_TEXT} *)?\}})*\s*$"


def _is_columns(document: dict[str, Any]) -> bool:
    return all(isinstance(column, list | dict) for column in document.values())


def _records_in(document: Any, name: str) -> list[dict[str, Any]] | None:
    if isinstance(document, list):
        if not any(isinstance(item, list | dict) for item in document):
            return [{name: item} for item in document]
        return document if all(isinstance(item, dict) for item in document) else None
    if not isinstance(document, dict):
        return None
    if isinstance(rows := document.get("data"), list) and "columns" in document:
        with suppress(TypeError, ValueError):
            return [dict(zip(map(str, document["columns"]), row, strict=True)) for row in rows]
    lists = [own for own in document.values() if isinstance(own, list) and own]
    if len(tables := [own for own in lists if isinstance(own[0], dict)]) == 1:
        return _records_in(tables[0], name)  # under a name such as "data"
    if not _is_columns(document) or len({*map(len, lists)}) > 1:
        return None
    records: dict[Any, dict[str, Any]] = {}
    for field, column in document.items():
        for row, cell in column.items() if isinstance(column, dict) else enumerate(column):
            records.setdefault(row, {})[field] = cell
    return list(records.values())
