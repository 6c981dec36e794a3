"""What all sources with an Arrow schema share: typed columns that come in batches of rows."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from offby.array_types import ArrowArray
from offby.engine import parts as engine
from offby.engine import progress, threads
from offby.engine.local import LocalParts, Spill
from offby.engine.parts import Part, Parts
from offby.read import arrays, label_arrays, periods
from offby.read.table import HEAD_ROWS, SourceTable
from offby.read.wanted import Wanted


class SchemaTable(SourceTable):
    """A source whose schema gives its columns' types. A subclass gives its rows, as `batches`."""

    def __init__(self, schema: pa.Schema, rough_rows: float) -> None:
        super().__init__(schema.names)
        self.schema, self.rough_rows, self.is_empty = schema, rough_rows, rough_rows == 0
        self._pandas_index = (schema.pandas_metadata or {}).get("index_columns", [])

    def batches(self, names: list[str], rows: int) -> Iterator[pa.RecordBatch]:
        """All the rows of the named columns, in batches of at most so many rows."""
        raise NotImplementedError

    def holds_text(self, name: str) -> bool:
        """Whether a column is text, coded or not, by its type."""
        if name in self._in_memory or name in self.partitions:
            return super().holds_text(name)
        arrow_type = self._type_of(name)
        if isinstance(arrow_type, pa.DictionaryType):
            arrow_type = arrow_type.value_type
        return "string" in str(arrow_type)

    def _type_of(self, name: str) -> pa.DataType:
        """A column's type as it will be read, in which pandas' Periods are timestamps."""
        field = self._field(name)
        arrow_type: pa.DataType = field.type
        return pa.timestamp("s") if periods.frequency_of(field) else arrow_type

    def _field(self, name: str) -> "pa.Field[Any]":
        """The schema's first field of this name. Arrow's own look-up fails on a repeated name."""
        return self.schema.field(self.schema.names.index(name))

    def _columns_of(
        self, batch: pa.RecordBatch | pa.Table, names: list[str]
    ) -> "dict[str, ArrowArray | pa.ChunkedArray[Any]]":
        """Some columns of a batch by name, with pandas' Periods as dates."""
        return {name: periods.as_dates(batch[name], self._field(name)) for name in names}

    def _stored_looks_numeric(self, name: str) -> bool:
        """Whether a column's type is of numbers. A saved pandas index is always a key instead."""
        return name not in self._pandas_index and label_arrays.is_number(self._type_of(name))

    def _stored_head(self, name: str) -> "ArrowArray | pa.ChunkedArray[Any]":
        """A column's first values, of which an empty source has none."""
        batch = self._first_batch(name)
        return pa.nulls(0) if batch is None else self._columns_of(batch, [name])[name]

    def _first_batch(self, name: str) -> pa.RecordBatch | pa.Table | None:
        """The first rows, with this column among theirs. None where there are none."""
        return next(filter(len, self.batches([name], HEAD_ROWS)), None)

    def _read_stored(self, wanted: Wanted, spill: Spill) -> Parts:
        """All the rows of the wanted columns. Labels take work, so a large source uses threads."""

        def convert(numbered_batch: tuple[int, pa.RecordBatch]) -> Part:
            """A batch as a part. A refusal places its rows in the whole source."""
            start, batch = numbered_batch
            columns = self._columns_of(batch, wanted.names)
            return part_of(columns, wanted, lambda row: self.place(start + row))

        is_worth_threads = bool(wanted.labels) and self.rough_rows > engine.PART_ROWS
        map_batches = threads.in_order if is_worth_threads else map
        batches = self._numbered_batches(wanted.names)
        return LocalParts.gathered(map_batches(convert, batches), spill)

    def _numbered_batches(self, names: list[str]) -> Iterator[tuple[int, pa.RecordBatch]]:
        """Each batch that has rows, after the position of its first. It reports progress."""
        start = 0
        for batch in filter(len, self.batches(names, engine.rows_per_part(len(names)))):
            yield start, batch
            start += len(batch)
            progress.tell(f"Reading {self.source}", start, None)


def part_of(columns: Any, wanted: Wanted, place: arrays.Place = arrays.at_position) -> Part:
    """The wanted columns as floats and labels, from a frame or a dict of columns by name."""
    part: Part = {
        column: arrays.as_column(columns[name], f"Column {name!r}", place).astype(float, copy=False)
        for column, name in wanted.numbers.items()
    }
    for label, name in wanted.labels.items():
        is_optional = label in wanted.optional
        part[label] = label_arrays.as_compact_labels(columns[name], name, optional=is_optional)
    return part


def copied_slices(batch: pa.RecordBatch, names: list[str], rows: int) -> Iterator[pa.RecordBatch]:
    """Some columns of a batch, in batches of at most so many rows.

    They are copies, since a slice would keep alive a buffer that the other columns may share.
    """
    for start in range(0, len(batch), rows):
        span = slice(start, start + rows)
        yield pa.record_batch({name: pa.concat_arrays([batch[name][span]]) for name in names})
