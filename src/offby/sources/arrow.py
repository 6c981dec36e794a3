"""Typed columns: Parquet and Arrow files, and frames that offer the Arrow C stream."""

from pathlib import Path
from typing import Any

import pyarrow as pa

from offby.errors import OffbyError
from offby.sources.streams import Stream
from offby.sources.table import Reading, Table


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

    def __init__(self, path: Path | None, source: str, schema: Any) -> None:
        self.path, self.source, self._schema = path, source, schema
        super().__init__(schema.names)
        self._index_columns = (schema.pandas_metadata or {}).get("index_columns", [])

    def looks_numeric(self, name: str) -> bool:
        return name not in self._index_columns and is_number(self._schema.field(name).type)

    def _place(self, row: int) -> str:
        return f"row {row + 1}"


class ParquetTable(_Typed):
    def __init__(self, stream: Stream, _: Reading) -> None:
        import pyarrow.parquet as pq

        self._stream = stream
        with stream.explained("Parquet", ValueError), stream.raw() as file:
            super().__init__(stream.path, stream.name, pq.ParquetFile(file).schema_arrow)

    def _read(self, names: list[str]) -> list[Any]:
        import pyarrow.parquet as pq

        with self._stream.explained("Parquet"), self._stream.raw() as file:
            table = pq.ParquetFile(file).read(names)
        return [table[name] for name in names]


class PartitionedTable(_Typed):
    """Parquet files in folders such as `day=3/`, whose names are columns too."""

    def __init__(self, folder: Path, files: list[Path]) -> None:
        import pyarrow.dataset as ds

        self._stream = Stream(files[0], "utf-8")
        self._stream.name = folder.resolve().name
        with self._stream.explained("Parquet", ValueError):
            self._dataset = ds.dataset(
                [str(file.absolute()) for file in files],
                partitioning="hive",
                partition_base_dir=str(folder.absolute()),
            )
            super().__init__(folder.absolute(), self._stream.name, self._dataset.schema)

    def _read(self, names: list[str]) -> list[Any]:
        import pyarrow.dataset as ds

        with self._stream.explained("Parquet"):
            return list(self._dataset.to_table({name: ds.field(name) for name in names}).columns)


class ArrowTable(_Typed):
    """Arrow's file format, also called Feather, or its stream format."""

    def __init__(self, stream: Stream, _: Reading) -> None:
        with stream.explained("Arrow", ValueError), stream.raw() as file:
            opener = pa.ipc.open_file if file.read(6) == b"ARROW1" else pa.ipc.open_stream
            file.seek(0)
            self._table = opener(file).read_all()
            self._table.validate(full=True)  # the reader trusts the file's offsets
            super().__init__(stream.path, stream.name, self._table.schema)

    def _read(self, names: list[str]) -> list[Any]:
        return [self._table[name] for name in names]
