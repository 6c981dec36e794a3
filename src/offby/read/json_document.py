"""One JSON document that holds a table, and is parsed whole."""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import PurePath
from typing import Any

from offby import limits
from offby.errors import OffbyError
from offby.read.cell_tables import batched
from offby.read.records import Record, RecordTable, fields_of
from offby.read.streams import Stream
from offby.read.table import HEAD_ROWS, ReadOptions
from offby.read.text import Chunk
from offby.read.wanted import Wanted

_PIECE_BYTES = 1 << 20


class JsonTable(RecordTable):
    """A list of objects, or any of the layouts that pandas writes."""

    row_word = "row"

    def __init__(self, stream: Stream, reading: ReadOptions) -> None:
        file_stem = PurePath(stream.name).name.partition(".")[0]
        records = _records_in(_parsed_document(stream), lone_column=file_stem)
        if records is None:
            raise OffbyError(
                f"{stream.name} holds no table. Write a list of objects, as "
                "to_json(orient='records') does."
            )
        self._records = records
        super().__init__(stream, reading, list(fields_of(records)), records[:HEAD_ROWS])

    def _chunks(self, wanted: Wanted) -> Iterator[Chunk]:
        """The wanted fields of all the objects, a batch at a time, with rows counted from 1."""
        numbered_records = enumerate(self._records, 1)
        return (self._chunk_of_records(wanted, batch) for batch in batched(numbered_records))


def holds_columns(document: dict[str, Any]) -> bool:
    """Whether every value of a JSON object is a list or an object, as a column would be."""
    return all(isinstance(column, list | dict) for column in document.values())


def _parsed_document(stream: Stream) -> Any:
    """The file's JSON value. A file past the limit is refused, as it is parsed in memory."""
    with stream.explaining_failures("JSON", ValueError, RecursionError), stream.open() as source:
        data = bytearray()  # read in pieces, since Arrow allocates all that is asked for
        while len(data) <= limits.JSON_BYTES and (piece := source.read(_PIECE_BYTES)):
            data += piece
        if len(data) > limits.JSON_BYTES:
            raise OffbyError(
                f"{stream.name} is past the limit of {limits.JSON_BYTES // 10**6} MB for one "
                "JSON document. Save it with an object on each line, or as Parquet."
            )
        return json.loads(data.decode(stream.encoding).removeprefix("\ufeff"))


def _records_in(document: Any, lone_column: str) -> list[Record] | None:
    """A document's rows as objects, or None if it holds no table.

    A list of bare values is one column, which is named `lone_column`.
    """
    if isinstance(document, list):
        if not any(isinstance(item, list | dict) for item in document):
            return [{lone_column: item} for item in document]
        return document if all(isinstance(item, dict) for item in document) else None
    if not isinstance(document, dict):
        return None

    rows = document.get("data")
    if isinstance(rows, list) and "columns" in document:  # pandas' orient="split"
        with suppress(TypeError, ValueError):
            return [dict(zip(map(str, document["columns"]), row, strict=True)) for row in rows]
    lists = [value for value in document.values() if isinstance(value, list) and value]
    lists_of_objects = [items for items in lists if isinstance(items[0], dict)]
    if len(lists_of_objects) == 1:  # under a name such as "data"
        return _records_in(lists_of_objects[0], lone_column)
    differ_in_length = len({*map(len, lists)}) > 1
    if not holds_columns(document) or differ_in_length:
        return None
    return _records_of_columns(document)


def _records_of_columns(columns: dict[str, Any]) -> list[Record]:
    """The rows of an object of columns, each a list, or an object keyed by the row's label."""
    records: dict[str | int, Record] = {}
    for field, column in columns.items():
        cells = column.items() if isinstance(column, dict) else enumerate(column)
        for row, cell in cells:
            records.setdefault(row, {})[field] = cell
    return list(records.values())
