"""Typed columns: Parquet and Arrow files, and frames that offer the Arrow C stream."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from offby.engine import parts as engine
from offby.engine import progress
from offby.engine.local import Spill
from offby.engine.parts import Part
from offby.errors import OffbyError
from offby.read import arrays
from offby.read.streams import Stream
from offby.read.table import Reading, Table, Wanted


def from_stream(frame: Any) -> Table:
    try:
        table = pa.RecordBatchReader.from_stream(frame).read_all()
    except pa.ArrowException as problem:
        raise OffbyError(f"The frame cannot be read as a table: {problem}") from None
    return Table(table.column_names, table.columns)


def is_number(kind: Any) -> bool:
    return bool(
        pa.types.is_floating(kind) or pa.types.is_integer(kind) or pa.types.is_decimal(kind)
    )


class _Typed(Table):
    is_file = True
    kind = "Parquet"

    def __init__(self, streams: list[Stream], schema: Any, rows: float) -> None:
        self.path, self.source = streams[0].path, streams[0].name
        super().__init__(schema.names)
        self._streams, self._schema, self._rows = streams, schema, rows
        self._index_columns = (schema.pandas_metadata or {}).get("index_columns", [])

    def looks_numeric(self, name: str) -> bool:
        return name not in self._index_columns and is_number(self._schema.field(name).type)

    def rough_size(self, most: int) -> float:
        return self._rows

    def _batches(self, names: list[str]) -> Iterator[Any]:
        raise NotImplementedError

    def _checked_batches(self, names: list[str]) -> Iterator[Any]:
        with self._streams[0].explained(self.kind):
            yield from filter(len, self._batches(names))
        for stream in self._streams:
            stream.refuse_change()

    def _read(self, names: list[str]) -> list[Any]:
        batches, types = list(self._checked_batches(names)), self._schema.field
        return [pa.chunked_array([b[name] for b in batches], types(name).type) for name in names]

    def _parts(self, wanted: Wanted, spill: Spill) -> Iterator[Part]:
        start = 0
        for batch in self._checked_batches(wanted.names()):

            def numbers(name: str, batch: Any = batch, start: int = start) -> Any:
                place = lambda row: self.place(start + row)  # noqa: E731
                return arrays.as_column(batch[name], f"Column {name!r}", place).astype(np.float64)

            yield wanted.part(numbers, batch.column)
            start += len(batch)
            progress.tell(f"Reading {self.source}", start, None)

    def _place(self, row: int) -> str:
        return f"row {row + 1}"


class ParquetTable(_Typed):
    def __init__(self, stream: Stream, _: Reading) -> None:
        import pyarrow.parquet as pq

        with stream.explained("Parquet", ValueError), stream.raw() as raw:
            file = pq.ParquetFile(raw)
            super().__init__([stream], file.schema_arrow, file.metadata.num_rows)

    def _batches(self, names: list[str]) -> Iterator[Any]:
        import pyarrow.parquet as pq

        with self._streams[0].raw() as raw:
            file = pq.ParquetFile(raw, buffer_size=1 << 20, pre_buffer=False)
            yield from file.iter_batches(engine.PART_ROWS, columns=names)


class PartitionedTable(_Typed):
    """Parquet files in folders such as `day=3/`, whose names are columns too."""

    def __init__(self, folder: Path, files: list[Path]) -> None:
        import pyarrow.dataset as ds

        streams = [Stream(file, "utf-8") for file in files]
        streams[0].name = folder.resolve().name
        with streams[0].explained("Parquet", ValueError):
            self._dataset = ds.dataset(
                [str(file.absolute()) for file in files],
                partitioning="hive",
                partition_base_dir=str(folder.absolute()),
            )
            super().__init__(streams, self._dataset.schema, self._dataset.count_rows())

    def _batches(self, names: list[str]) -> Iterator[Any]:
        import pyarrow.dataset as ds

        for file in self._dataset.get_fragments():  # one at a time, or it would read far ahead
            columns = {name: ds.field(name) for name in names}
            yield from file.to_batches(self._schema, columns, batch_readahead=1, use_threads=False)


class ArrowTable(_Typed):
    """Arrow's file format, also called Feather, or its stream format."""

    kind = "Arrow"

    def __init__(self, stream: Stream, _: Reading) -> None:
        with stream.explained("Arrow", ValueError), stream.raw() as file:
            super().__init__([stream], _opened(file).schema, math.inf)

    def rough_size(self, most: int) -> float:
        rows = 0
        for batch in self._checked_batches([]):
            if (rows := rows + len(batch)) > most:
                break
        return rows

    def _batches(self, names: list[str]) -> Iterator[Any]:
        with self._streams[0].raw() as file:
            reader = _opened(file)
            is_file = hasattr(reader, "get_batch")
            for batch in (
                map(reader.get_batch, range(reader.num_record_batches)) if is_file else reader
            ):
                batch.validate(full=True)  # the reader trusts the file's offsets
                yield batch


def _opened(file: Any) -> Any:
    opener = pa.ipc.open_file if file.read(6) == b"ARROW1" else pa.ipc.open_stream
    file.seek(0)
    return opener(file)
