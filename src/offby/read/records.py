"""What both forms of JSON share: rows that are objects, whose fields are the columns."""

import json
import math
from collections.abc import Iterable
from typing import Any

from offby.read.cell_tables import CellTable, cell_as_text
from offby.read.streams import Stream
from offby.read.table import ReadOptions
from offby.read.text import Chunk
from offby.read.wanted import Wanted

Record = dict[str, Any]  # one row, as a JSON object
NumberedRecord = tuple[int, Record]  # after its number in the file


class RecordTable(CellTable):
    """A table of JSON objects. An object that lacks a field has a missing value there."""

    def __init__(
        self, stream: Stream, reading: ReadOptions, fields: list[str], first_records: list[Record]
    ) -> None:
        super().__init__(stream, reading, fields)
        with stream.explaining_failures("JSON"):
            "".join(fields).encode()  # to refuse an escape that spells half a character
        self._first_rows = [
            [_as_valid_text(record.get(field)) for field in fields] for record in first_records
        ]
        self.is_empty = not fields

    def _verbatim_cell(self, cell: object) -> str | None:
        """A value as text to be copied: a string as it is, None for null or NaN, or else JSON."""
        if cell is None or isinstance(cell, str):
            return cell
        if type(cell) is float:
            return None if math.isnan(cell) else repr(cell)
        return json.dumps(cell, ensure_ascii=False)

    def _chunk_of_records(self, wanted: Wanted, records: Iterable[NumberedRecord]) -> Chunk:
        """The wanted fields of some objects, as a chunk of columns."""
        names = wanted.names
        with self._stream.explaining_failures("JSON"):
            rows = [(number, [*map(record.get, names)]) for number, record in records]
            return self._chunk_of_rows(wanted, rows)


def fields_of(records: Iterable[Record]) -> dict[str, None]:
    """The fields that any of the objects has, as a set in the order in which they first appear."""
    return {field: None for record in records for field in record}


def _as_valid_text(cell: object) -> str:
    """A value as text that Arrow accepts, with ? for any escape that spells half a character."""
    return cell_as_text(cell).encode(errors="replace").decode()
