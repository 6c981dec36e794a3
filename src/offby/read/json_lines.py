"""JSON Lines: an object on each line, in a file of any size.

Arrow parses each block of lines if it can, which is fast. Python parses any other block, such as
one in which a field changes its type, and gives the same columns.
"""

import codecs
import io
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from itertools import islice
from typing import IO, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json as arrow_json

from offby import limits
from offby.array_types import ArrowArray
from offby.engine import threads
from offby.errors import OffbyError
from offby.read import blocks, cells, label_arrays
from offby.read.cell_tables import cell_as_text
from offby.read.records import NumberedRecord, RecordTable, fields_of
from offby.read.streams import Stream
from offby.read.table import HEAD_ROWS, ReadOptions
from offby.read.text import Chunk
from offby.read.wanted import Wanted

_JSON_STRING = r'"(?:[^"\\\n]|\\.)*"'
_DEEPEST = 4  # of objects within objects, past which a line is parsed to see its fields
_MATCHED_FIELDS = 500  # the most that a pattern lists. Lines with any later one are parsed
# Between these sizes, Arrow and Python write a float alike. Outside, one may use a power of ten.
_LEAST_ALIKE, _MOST_ALIKE = 1e-4, 1e9


class JsonLinesTable(RecordTable):
    """A file with a JSON object on each line. Its columns are the fields that any line has."""

    def __init__(self, stream: Stream, reading: ReadOptions) -> None:
        self._stream = stream
        with stream.explaining_failures("JSON Lines"), closing(stream.lines()) as lines:
            head = list(islice(lines, HEAD_ROWS))
            # The first objects, and some later ones that bring new fields.
            self._examples = [record for _, record in self._parsed_lines(head, first_line=1)]
            fields = fields_of(self._examples)
            if len(head) == HEAD_ROWS:
                self._add_late_fields(fields)
        super().__init__(stream, reading, list(fields), self._examples)
        self.rough_rows = stream.size * len(head) / (sum(map(len, head)) + 1)

    def _add_late_fields(self, fields: dict[str, None]) -> None:
        """Add to `fields` any that first appear further down, by a pass over the whole file.

        Only blocks that a pattern of the known fields does not match need to be parsed.
        """
        pattern = _pattern_of_only(fields)
        for first_line, data in self._numbered_blocks():
            if len(fields) > limits.COLUMNS:
                return
            if _block_matches(data, pattern):
                continue
            for _, record in self._parsed_block(data, first_line):
                has_a_new_field = not fields.keys() >= record.keys()
                if has_a_new_field and len(fields) <= limits.COLUMNS:
                    fields |= dict.fromkeys(record)
                    if len(self._examples) < 2 * HEAD_ROWS:
                        self._examples.append(record)  # to show what the field holds
            pattern = _pattern_of_only(fields)

    def _chunks(self, wanted: Wanted) -> Iterator[Chunk]:
        """The wanted fields of all the lines, from blocks that are parsed side by side."""
        types = {name: self._expected_type(name, wanted) for name in wanted.names}
        options = arrow_json.ParseOptions(pa.schema(types), unexpected_field_behavior="ignore")

        def parse(block: tuple[int, bytearray]) -> Chunk:
            """A block's chunk, by Arrow's parser where it can give one, and else by Python's."""
            first_line, data = block
            if not data.isascii():
                data.decode()  # to check the fields that are not in use, too
            if not wanted.verbatim:  # Arrow's parser keeps no cell's own type
                with suppress(pa.ArrowInvalid):
                    table = _read_json(data, options)
                    lines = range(first_line, first_line + blocks.count_line_feeds(data))
                    if chunk := self._chunk_of_table(wanted, table, lines):
                        return chunk
            return self._chunk_of_records(wanted, self._parsed_block(data, first_line))

        with self._stream.explaining_failures("JSON Lines"):
            yield from threads.in_order(parse, self._numbered_blocks())

    def _expected_type(self, name: str, wanted: Wanted) -> pa.DataType:
        """The type that Arrow is to parse a field as, judged by the first lines.

        Whole labels stay integers, which keeps the digits of long identifiers.
        """
        python_types = {type(record.get(name)) for record in self._examples}
        if str in python_types:
            return pa.string()
        if bool in python_types:
            return pa.bool_()
        is_a_label = name in wanted.labels.values()
        return pa.int64() if is_a_label and float not in python_types else pa.float64()

    def _chunk_of_table(self, wanted: Wanted, table: pa.Table, lines: range) -> Chunk | None:
        """The chunk of a block that Arrow has parsed, or None if Python must parse it instead.

        It must where some line is not one row, or where a number may have lost digits.
        """
        columns = {name: table[name].combine_chunks() for name in wanted.names}
        numbers = {
            name: np.asarray(column.cast(pa.float64(), safe=False))
            for name, column in columns.items()
            if label_arrays.is_number(column.type)
        }
        if len(table) != len(lines):
            return None
        for name, values in numbers.items():
            is_used_as_floats = name in wanted.numbers.values() or columns[name].type == "double"
            if is_used_as_floats and not cells.lose_no_digits(values):
                return None
        texts = {
            name: _column_as_text(column)
            for name, column in columns.items()
            if name not in numbers or name in wanted.labels.values()
        }
        numbers = {name: self._without_na_numbers(values) for name, values in numbers.items()}
        return self._chunk(wanted, lines, numbers=numbers, texts=texts)

    def _numbered_blocks(self) -> Iterator[tuple[int, bytearray]]:
        """The file's blocks of whole lines, each after the number of its first line."""
        line = 1
        for data in self._stream.blocks(blocks.BLOCK_BYTES // 8):  # Python's objects take more room
            yield line, data.removeprefix(codecs.BOM_UTF8) if line == 1 else data
            line += blocks.count_line_feeds(data)

    def _parsed_block(self, data: bytearray, first_line: int) -> Iterator[NumberedRecord]:
        """The objects in a block of lines, as Python parses them."""
        return self._parsed_lines(io.StringIO(data.decode(), newline=""), first_line)

    def _parsed_lines(self, lines: Iterable[str], first_line: int) -> Iterator[NumberedRecord]:
        """The object on each line that is not blank. A line with anything else is refused."""
        for number, line in enumerate(lines, first_line):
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


def _read_json(data: bytearray, options: arrow_json.ParseOptions) -> pa.Table:
    """A block as Arrow parses it, in one piece and on one thread, as other blocks use the rest."""
    in_one_piece = arrow_json.ReadOptions(use_threads=False, block_size=len(data) + 1)
    return arrow_json.read_json(cast(IO[bytes], pa.BufferReader(data)), in_one_piece, options)


def _column_as_text(column: ArrowArray) -> ArrowArray:
    """A column that Arrow parsed, as the same text that `cell_as_text` gives Python's values."""
    text: ArrowArray
    if pa.types.is_boolean(column.type):
        text = pc.if_else(column, "True", "False")
        return text
    text = label_arrays.as_text(column)
    if pa.types.is_floating(column.type):
        sizes = np.abs(np.asarray(column))
        may_differ = (sizes > 0) & ((sizes < _LEAST_ALIKE) | (sizes >= _MOST_ALIKE))
        respelled = pa.array(map(cell_as_text, column.filter(may_differ).to_pylist()), text.type)
        text = pc.replace_with_mask(text, may_differ, respelled)
    elif not label_arrays.is_number(column.type):
        text = pc.utf8_trim_whitespace(text)
    return text


def _block_matches(data: bytearray, pattern: str) -> bool:
    """Whether a block matches a pattern, by Arrow's engine, whose time is linear in the size."""
    offsets = np.array([0, len(data)], np.int64)
    buffers = [None, pa.py_buffer(offsets.data), pa.py_buffer(data)]
    as_one_cell = pa.Array.from_buffers(pa.large_binary(), 1, buffers)  # without a copy
    return bool(pc.match_substring_regex(as_one_cell, pattern).true_count)


def _pattern_of_only(fields: Iterable[str]) -> str:
    """A regular expression for lines of objects that have no fields other than these."""
    or_an_inner_object = ""  # with any fields. No pattern can nest without limit
    for _ in range(_DEEPEST):
        or_an_inner_object = rf'|\{{(?:[^"{{}}\n]|{_JSON_STRING}{or_an_inner_object})*\}}'
    keys = (json.dumps(field) for field in islice(fields, _MATCHED_FIELDS))
    any_key = "|".join(re.sub(r"([^\w\s])", r"\\\1", key) for key in keys) or '""'
    # A string is allowed only as one of those keys, or as a value, which no colon follows.
    piece = rf'[^"{{}}\n]|(?:{any_key}) *:|{_JSON_STRING} *[,\]]{or_an_inner_object}'
    return rf"^(?:\s*\{{(?:{piece})*(?:{_JSON_STRING} *)?\}})*\s*$"
