"""Frames that offer Arrow's batches: tables in memory, streams, and Polars' lazy queries."""

import math
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from io import IOBase
from itertools import chain
from typing import IO, TYPE_CHECKING, Any, cast

import pyarrow as pa

from offby.engine import local
from offby.engine.local import Spill
from offby.engine.parts import Parts
from offby.errors import OffbyError
from offby.read.arrow import SchemaTable, copied_slices
from offby.read.table import HEAD_ROWS, SourceTable
from offby.read.wanted import Wanted

if TYPE_CHECKING:
    from polars import LazyFrame

_SHORT_STREAM_SHARE = (
    64  # a stream is short if it takes at most one in so many of the bytes allowed
)


def open_batches(frame: Any, *, in_memory: bool, holds_a_connection: bool) -> SourceTable:
    """The table for an object with `__arrow_c_stream__`. A short stream is taken into memory."""
    with _explaining_failures():
        reader = pa.RecordBatchReader.from_stream(frame)
        if in_memory:
            return FrameTable(reader.read_all())
        batches, is_long = _first_batches(reader)
    first = pa.Table.from_batches(batches, reader.schema)
    if not is_long:
        return FrameTable(first)
    if holds_a_connection:
        return SpooledTable(first, reader)
    return StreamTable(first, reader)


class FrameTable(SchemaTable):
    """An Arrow table in memory, which is scored in place."""

    def __init__(self, table: pa.Table) -> None:
        self._table = table
        super().__init__(table.schema, len(table))

    def batches(self, names: list[str], rows: int) -> Iterator[pa.RecordBatch]:
        """The named columns in batches of at most so many rows, which copy nothing."""
        yield from self._table.select(names).to_batches(rows)

    def _first_batch(self, name: str) -> pa.Table:
        """The first rows of all the columns, whichever is asked for, as a slice costs nothing."""
        return self._table[:HEAD_ROWS]

    def _read_stored(self, wanted: Wanted, spill: Spill) -> Parts:
        """All the rows of the wanted columns. They are in memory already, so none is spilled."""
        if not wanted.labels:
            return super()._read_stored(wanted, Spill(math.inf))
        # Labels are read as whole columns, so that all parts share each dictionary.
        columns = self._columns_of(self._table, wanted.names)
        return SourceTable(wanted.names, columns.values()).read(wanted, spill).parts


class StreamTable(SchemaTable):
    """Batches that come only once. The first are kept, to tell what the columns hold."""

    def __init__(self, first: pa.Table, rest: Iterable[pa.RecordBatch]) -> None:
        super().__init__(first.schema, math.inf)
        self._first_rows = first[:HEAD_ROWS]
        # The list is shared with any copy of this table, and is emptied by whichever reads it.
        self._unread = [chain(first.to_batches(), rest)]

    def batches(self, names: list[str], rows: int) -> Iterator[pa.RecordBatch]:
        """The named columns in batches of at most so many rows, copied out of the stream's."""
        for batch in self._whole_batches():
            yield from copied_slices(batch, names, rows)

    def _first_batch(self, name: str) -> pa.Table:
        """The first rows, which were kept so that to look at them does not use up the stream."""
        return self._first_rows

    def _whole_batches(self) -> Iterator[pa.RecordBatch]:
        """The stream's batches, with all their columns. A second reading is refused."""
        if not self._unread:
            raise OffbyError(
                f"{self.source.capitalize()} is a stream, and has been read already. Open it "
                "again, or save it as Parquet."
            )
        with _explaining_failures():
            yield from self._unread.pop()


class SpooledTable(StreamTable):
    """A stream that is copied to a temporary file at once, to free the connection behind it."""

    def __init__(self, first: pa.Table, rest: Iterable[pa.RecordBatch]) -> None:
        super().__init__(first, rest)
        with local.refusing_a_full_disk("the rows"):
            self._file: IO[bytes] = tempfile.TemporaryFile(prefix="offby-")  # noqa: SIM115
            weakref.finalize(self, self._file.close)
            with pa.ipc.new_stream(self._file, first.schema) as writer:
                for batch in super()._whole_batches():
                    writer.write_batch(batch)
            self._file.flush()

    def _whole_batches(self) -> Iterator[pa.RecordBatch]:
        """The batches from the temporary file, which can be read any number of times."""
        self._file.seek(0)
        yield from pa.ipc.open_stream(cast(IOBase, self._file))


class LazyTable(SchemaTable):
    """A Polars query. Only the columns in use are computed, a batch at a time."""

    def __init__(self, frame: "LazyFrame") -> None:
        self._frame = frame
        super().__init__(self._first_rows.schema, math.inf if len(self._first_rows) else 0)

    def batches(self, names: list[str], rows: int) -> Iterator[pa.RecordBatch]:
        """The named columns in batches of at most so many rows, from a new run of the query."""
        import polars as pl

        # By position, since Polars reads some names as patterns.
        query = self._frame.select(pl.nth([self.schema.names.index(name) for name in names]))
        for table in _computed(query, rows):
            yield from table.to_batches(rows)

    @cached_property
    def _first_rows(self) -> pa.Table:
        """The first rows of all the columns, which are computed once."""
        return next(_computed(self._frame.head(HEAD_ROWS), batch_rows=None))

    def _first_batch(self, name: str) -> pa.Table:
        """The first rows, whichever column is asked for, so that the query is not run for each."""
        return self._first_rows


def _first_batches(reader: pa.RecordBatchReader) -> tuple[list[pa.RecordBatch], bool]:
    """A stream's batches until they show it too long to hold in memory, and whether they did."""
    batches = []
    rows = size = 0
    for batch in reader:
        batches.append(batch)
        rows += len(batch)
        size += batch.nbytes
        if rows >= HEAD_ROWS and size > local.BYTES_IN_MEMORY // _SHORT_STREAM_SHARE:
            return batches, True
    return batches, False


def _computed(query: "LazyFrame", batch_rows: int | None) -> Iterator[pa.Table]:
    """A Polars query's result in batches, or whole with no `batch_rows` or with an older Polars."""
    from polars.exceptions import PolarsError

    try:
        if batch_rows and hasattr(query, "collect_batches"):
            for frame in query.collect_batches(chunk_size=batch_rows):
                yield frame.to_arrow()
        else:
            yield query.collect().to_arrow()
    except (PolarsError, OSError) as problem:
        raise OffbyError(f"The lazy frame cannot be computed: {_first_line(problem)}") from None


@contextmanager
def _explaining_failures() -> Iterator[None]:
    """Turn the failure of a stream's source into a refusal."""
    try:
        yield
    except (pa.ArrowException, OSError) as problem:
        raise OffbyError(f"The frame cannot be read as a table: {_first_line(problem)}") from None


def _first_line(problem: Exception) -> str:
    """The first line of another library's error, without the plan or traceback that may follow."""
    return str(problem).strip().partition("\n")[0]
