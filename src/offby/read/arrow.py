"""Typed columns: Parquet, Arrow and NumPy files, and frames that offer Arrow's batches."""

import math
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import chain
from typing import IO, Any

import numpy as np
import pyarrow as pa

from offby.engine import local, progress, threads
from offby.engine import parts as engine
from offby.engine.local import LocalParts, Spill
from offby.engine.parts import Part, Parts
from offby.errors import OffbyError
from offby.read import arrays, labels, periods
from offby.read.streams import Stream
from offby.read.table import HEAD_ROWS, Reading, SourceTable
from offby.read.wanted import Wanted

_CODE_BYTES = 4  # a column of text that takes less for each row is stored as codes


def part_of(columns: Any, wanted: Wanted, place: arrays.Place = arrays.at_position) -> Part:
    """From anything that gives a column by its name."""
    part: Part = {
        column: arrays.as_column(columns[name], f"Column {name!r}", place).astype(float, copy=False)
        for column, name in wanted.numbers.items()
    }
    for label, name in wanted.labels.items():
        part[label] = labels.kept_form(columns[name], name, label in wanted.optional)
    return part


class _Typed(SourceTable):
    def __init__(self, schema: Any, rows: float) -> None:
        super().__init__(schema.names)
        self.schema, self.rough_rows, self.is_empty = schema, rows, rows == 0
        self._index_columns = (schema.pandas_metadata or {}).get("index_columns", [])

    def holds_text(self, name: str) -> bool:
        if name in self._held or name in self.partitions:
            return super().holds_text(name)
        kind = self._kind_of(name)
        return "string" in str(kind.value_type if pa.types.is_dictionary(kind) else kind)

    def batches(self, names: list[str], rows: int) -> Iterator[Any]:
        """Of at most so many rows."""
        raise NotImplementedError

    def _kind_of(self, name: str) -> Any:
        field = self._field(name)
        return pa.timestamp("s") if periods.frequency_of(field) else field.type

    def _field(self, name: str) -> Any:
        return self.schema.field(self.schema.names.index(name))

    def _columns(self, batch: Any, names: list[str]) -> dict[str, Any]:
        """By name, with pandas' Periods as dates."""
        return {name: periods.as_dates(batch[name], self._field(name)) for name in names}

    def _looks_numeric(self, name: str) -> bool:
        return name not in self._index_columns and labels.is_number(self._kind_of(name))

    def _head(self, name: str) -> Any:
        batch = self._first_batch(name)
        return pa.nulls(0) if batch is None else self._columns(batch, [name])[name]

    def _first_batch(self, name: str) -> Any:
        """The first rows, with this column among theirs. None where there are none."""
        return next(filter(len, self.batches([name], HEAD_ROWS)), None)

    def _parts(self, wanted: Wanted, spill: Spill) -> Parts:
        def numbered() -> Iterator[tuple[int, Any]]:
            start, names = 0, wanted.names
            for batch in filter(len, self.batches(names, engine.rows_per_part(len(names)))):
                yield start, batch
                progress.tell(f"Reading {self.source}", start := start + len(batch), None)

        def part(item: tuple[int, Any]) -> Part:
            columns = self._columns(item[1], wanted.names)
            return part_of(columns, wanted, lambda row: self.place(item[0] + row))

        through = threads.in_order if wanted.labels and self.rough_rows > engine.PART_ROWS else map
        return LocalParts.gathered(through(part, numbered()), spill)


class FrameTable(_Typed):
    """An Arrow table in memory, which is scored in place."""

    def __init__(self, table: Any) -> None:
        self._table = table
        super().__init__(table.schema, len(table))

    def _first_batch(self, name: str) -> Any:
        return self._table[:HEAD_ROWS]

    def batches(self, names: list[str], rows: int) -> Iterator[Any]:
        yield from self._table.select(names).to_batches(rows)

    def _parts(self, wanted: Wanted, spill: Spill) -> Parts:
        if not wanted.labels:
            return super()._parts(wanted, Spill(math.inf))
        whole = SourceTable(wanted.names, self._columns(self._table, wanted.names).values())
        return whole.read(wanted, spill).parts  # so that all parts share each dictionary


class StreamTable(_Typed):
    """Batches that come only once. The first are kept, to tell what the columns hold."""

    def __init__(self, first: Any, rest: Iterator[Any]) -> None:
        super().__init__(first.schema, math.inf)
        self._first_rows = first[:HEAD_ROWS]
        self._unread = [chain(first.to_batches(), rest)]  # shared with any copy of this table

    def _first_batch(self, name: str) -> Any:
        return self._first_rows

    def batches(self, names: list[str], rows: int) -> Iterator[Any]:
        for batch in self._stream():
            yield from _copied(batch, names, rows)

    def _stream(self) -> Iterator[Any]:
        if not self._unread:
            raise OffbyError(
                f"{self.source.capitalize()} is a stream, and has been read already. Open it "
                "again, or save it as Parquet."
            )
        with _explained():
            yield from self._unread.pop()


class SpooledTable(StreamTable):
    """A stream that is copied to a temporary file at once, to free the connection behind it."""

    def __init__(self, first: Any, rest: Iterator[Any]) -> None:
        super().__init__(first, rest)
        with local.room_for("the rows"):
            self._file: IO[bytes] = tempfile.TemporaryFile(prefix="offby-")  # noqa: SIM115
            weakref.finalize(self, self._file.close)
            with pa.ipc.new_stream(self._file, first.schema) as writer:
                for batch in super()._stream():
                    writer.write_batch(batch)
            self._file.flush()

    def _stream(self) -> Iterator[Any]:
        self._file.seek(0)
        yield from pa.ipc.open_stream(self._file)


def open_batches(frame: Any, in_memory: bool, holds_a_connection: bool) -> SourceTable:
    """The table for an object with `__arrow_c_stream__`. A short stream is taken into memory."""
    with _explained():
        reader = pa.RecordBatchReader.from_stream(frame)
        if in_memory:
            return FrameTable(reader.read_all())
        batches, rows, size, is_long = [], 0, 0, False
        for batch in reader:
            batches.append(batch)
            rows, size = rows + len(batch), size + batch.nbytes
            if is_long := rows >= HEAD_ROWS and size > local.BYTES_IN_MEMORY // 64:
                break
    first = pa.Table.from_batches(batches, reader.schema)
    if not is_long:
        return FrameTable(first)
    return (SpooledTable if holds_a_connection else StreamTable)(first, reader)


class LazyTable(_Typed):
    """A Polars query. Only the columns in use are computed, a batch at a time."""

    def __init__(self, frame: Any) -> None:
        self._frame = frame
        super().__init__(self._first_rows.schema, math.inf if len(self._first_rows) else 0)

    @cached_property
    def _first_rows(self) -> Any:
        return next(self._computed(self._frame.head(HEAD_ROWS), None))

    def _first_batch(self, name: str) -> Any:
        return self._first_rows

    def batches(self, names: list[str], rows: int) -> Iterator[Any]:
        import polars as pl

        query = self._frame.select(pl.nth([self.schema.names.index(name) for name in names]))
        for table in self._computed(query, rows):
            yield from table.to_batches(rows)

    def _computed(self, query: Any, rows: int | None) -> Iterator[Any]:
        from polars.exceptions import PolarsError

        try:
            streams = rows and hasattr(query, "collect_batches")
            for frame in query.collect_batches(chunk_size=rows) if streams else [query.collect()]:
                yield frame.to_arrow()
        except (PolarsError, OSError) as problem:
            cause = str(problem).strip().partition("\n")[0]
            raise OffbyError(f"The lazy frame cannot be computed: {cause}") from None


class _TypedFile(_Typed):
    is_file = True
    kind = ""

    def __init__(self, stream: Stream, _: Reading) -> None:
        self._stream, self.path, self.source = stream, stream.path, stream.name
        with stream.explained(self.kind, ValueError), stream.raw() as raw:
            super().__init__(*self._outline(raw))

    def _outline(self, raw: Any) -> tuple[Any, float]:
        """The schema, and about how many rows there are."""
        raise NotImplementedError

    def _read(self, raw: Any, names: list[str], rows: int) -> Iterator[Any]:
        raise NotImplementedError

    def batches(self, names: list[str], rows: int) -> Iterator[Any]:
        with self._stream.explained(self.kind), self._stream.raw() as raw:
            yield from self._read(raw, names, rows)
        self._stream.refuse_change()

    def _place(self, row: int, index: bool) -> str:
        return f"row {row + 1}"


class ParquetTable(_TypedFile):
    kind = "Parquet"

    def _outline(self, raw: Any) -> tuple[Any, float]:
        file = self._opened(raw)
        return file.schema_arrow, file.metadata.num_rows

    def _read(self, raw: Any, names: list[str], rows: int) -> Iterator[Any]:
        file = self._opened(raw)
        if texts := [n for n in names if self._kind_of(n) in (pa.string(), pa.large_string())]:
            group = file.metadata.row_group(0)
            chunks = map(group.column, range(group.num_columns))
            sizes = {chunk.path_in_schema: chunk.total_uncompressed_size for chunk in chunks}
            coded = [name for name in texts if sizes.get(name, 0) < _CODE_BYTES * group.num_rows]
            file = self._opened(raw, metadata=file.metadata, read_dictionary=coded)
        for batch in file.iter_batches(rows, columns=names):
            batch.validate(full=bool(texts))  # the reader trusts the file's text and its codes
            yield batch

    def _opened(self, raw: Any, **options: Any) -> Any:
        import pyarrow.parquet as pq

        return pq.ParquetFile(
            raw,
            buffer_size=1 << 16,
            pre_buffer=False,
            coerce_int96_timestamp_unit="us",  # nanoseconds end in 2262
            page_checksum_verification=True,
            **options,
        )


class ArrowTable(_TypedFile):
    """Arrow's file format, also called Feather, or its stream format."""

    kind = "Arrow"

    def _outline(self, raw: Any) -> tuple[Any, float]:
        schema = _opened(raw).schema
        return schema, raw.size() / (4 * len(schema) + 1)

    def _read(self, raw: Any, names: list[str], rows: int) -> Iterator[Any]:
        reader = _opened(raw, sorted(map(self.schema.names.index, names)))
        is_file = hasattr(reader, "get_batch")
        for batch in map(reader.get_batch, range(reader.num_record_batches)) if is_file else reader:
            batch.validate(full=True)  # the reader trusts the file's offsets
            yield from _copied(batch, names, rows)


class ArrayTable(SourceTable):
    """A .npy file, which is never unpickled. One column is named after the file."""

    is_file = True

    def __init__(self, stream: Stream, _: Reading) -> None:
        self.path, self.source = stream.path, stream.name
        with stream.explained("a NumPy array", ValueError, MemoryError), stream.open() as source:
            array = np.lib.format.read_array(source, allow_pickle=False)
        if array.dtype.names and array.ndim == 1:
            super().__init__(array.dtype.names, (array[name] for name in array.dtype.names))
        else:
            columns = arrays.as_numbers(array, stream.name).reshape(len(array), -1).T
            stem = stream.path.name.partition(".npy")[0] if stream.path else "values"
            super().__init__(map(str, range(len(columns))) if len(columns) > 1 else [stem], columns)

    def _place(self, row: int, index: bool) -> str:
        return arrays.at_position(row)


def _copied(batch: Any, names: list[str], rows: int) -> Iterator[Any]:
    """Some columns in shorter batches. They are copies, since the others may share a buffer."""
    for start in range(0, len(batch), rows):
        yield pa.record_batch(
            {n: pa.concat_arrays([batch[n][start : start + rows]]) for n in names}
        )


@contextmanager
def _explained() -> Iterator[None]:
    """Turn the failure of a stream's source into a refusal."""
    try:
        yield
    except (pa.ArrowException, OSError) as problem:
        cause = str(problem).strip().partition("\n")[0]
        raise OffbyError(f"The frame cannot be read as a table: {cause}") from None


def _opened(file: Any, columns: list[int] | None = None) -> Any:
    file.seek(0)
    opener = pa.ipc.open_file if file.read(6) == b"ARROW1" else pa.ipc.open_stream
    file.seek(0)
    return opener(file, options=pa.ipc.IpcReadOptions(included_fields=columns))
