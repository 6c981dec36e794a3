"""CSV and its relatives."""

import csv
from collections.abc import Iterator
from contextlib import closing
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from offby.errors import OffbyError
from offby.sources import limits
from offby.sources.header import HEAD_ROWS, Header, Row, find_header, find_lone_header
from offby.sources.streams import Stream
from offby.sources.table import Mask, Reading
from offby.sources.text import TextTable

_BLOCK_BYTES = 1 << 22
_DELIMITERS = "\t;|,"


class DelimitedTable(TextTable):
    def __init__(self, stream: Stream, reading: Reading) -> None:
        with stream.explained("CSV", csv.Error):
            delimiter, header = _find_layout(_head(stream), stream.name)
        super().__init__(stream, reading, header, delimiter)

    def _read(self, names: list[str]) -> list[Any]:
        wanted = [self.names.index(name) for name in names]
        pieces, filled = [], [np.empty(0, bool)]
        blank_lines: list[int] = []
        lone = len(self.names) == 1  # then a blank line is a missing value, and holds its place
        with self._stream.explained("CSV"):
            for batch in self._batches(blank_lines):
                filled.append(keep := _filled_rows(batch))
                pieces.append((batch if lone or keep.all() else batch.filter(keep)).select(wanted))
        keep, first = np.concatenate(filled), self._header.line + 1
        if lone:
            keep = np.logical_or.accumulate(keep[::-1])[::-1]
        lines = np.arange(first, first + len(keep) + len(blank_lines))
        self._found_rows(np.delete(lines, np.array(blank_lines, np.intp) - first)[keep])
        table = pa.Table.from_batches(pieces)[: len(self._lines)]
        return [pc.utf8_trim_whitespace(column) for column in table.columns]

    def _batches(self, blank_lines: list[int]) -> Iterator[Any]:
        ragged: list[Any] = []
        delimiter = self._style.delimiter

        def on_ragged_row(row: Any) -> str:
            if row.text.strip(f" \t\x1a{delimiter}"):
                ragged.append(row)
                return "error"
            blank_lines.append(row.number)
            return "skip"

        fields = [str(column) for column in range(len(self.names))]
        try:
            yield from arrow_csv.open_csv(
                self._stream.open(),
                arrow_csv.ReadOptions(
                    use_threads=False,  # or a bad row's number is not known
                    block_size=_BLOCK_BYTES,
                    skip_rows=self._header.line,
                    column_names=fields,
                    encoding=self._stream.encoding,
                ),
                arrow_csv.ParseOptions(
                    delimiter=delimiter,
                    newlines_in_values=True,
                    ignore_empty_lines=False,
                    invalid_row_handler=on_ragged_row,
                ),
                arrow_csv.ConvertOptions(column_types=dict.fromkeys(fields, pa.string())),
            )
        except pa.ArrowInvalid as problem:
            if ragged:
                row = ragged[0]
                raise OffbyError(
                    f"Line {row.number} of {self.source} has {row.actual_columns} cells where "
                    f"the header has {row.expected_columns}: {row.text[:60]!r}. Correct or remove "
                    f"it, and put quotes round any cell that holds {delimiter!r}."
                ) from None
            if "UTF8" in str(problem):
                raise UnicodeError from None
            if "straddl" in str(problem):
                raise self._stream.too_long("A row") from None
            if self._header.first_rows:
                raise


def _filled_rows(batch: Any) -> Mask:
    filled = np.zeros(len(batch), bool)
    for column in batch.columns:
        filled |= np.asarray(pc.binary_length(pc.utf8_trim_whitespace(column))) > 0
        if filled.all():
            break
    return filled


def _head(stream: Stream) -> list[str]:
    head, size = [], 0
    with closing(stream.lines()) as lines:
        for line in lines:
            head.append(line)
            size += len(line)
            if len(head) == HEAD_ROWS or (size > limits.LINE_BYTES // 4 and len(head) > 3):
                break
    return head


def _find_layout(head: list[str], source: str) -> tuple[str, Header]:
    """Choose the delimiter that splits the first lines most evenly."""
    if not "".join(head).strip():
        raise OffbyError(f"{source} is empty. There is nothing to score.")
    headers = ((mark, find_header(_split(head, mark))) for mark in _DELIMITERS)
    layouts = [(mark, header) for mark, header in headers if header]
    if layouts:
        return max(layouts, key=lambda layout: len(layout[1].first_rows))
    if lone := find_lone_header(_split(head, "\t")):
        return "\t", lone
    raise OffbyError(
        f"{source} has no header row above its numbers. Add one, such as actual,predicted, "
        "and separate cells with commas, semicolons, tabs or bars."
    )


def _split(head: list[str], delimiter: str) -> list[Row]:
    usual_limit = csv.field_size_limit(8 * limits.LINE_BYTES)
    try:
        reader = csv.reader(head, delimiter=delimiter)
        return [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
    finally:
        csv.field_size_limit(usual_limit)
