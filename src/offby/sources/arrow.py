"""Parquet files, and frames that offer the Arrow C stream."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from offby.errors import OffbyError
from offby.sources.table import Table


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


class ParquetTable(Table):
    def __init__(self, path: Path) -> None:
        self.path, self.source = path.absolute(), path.name
        with self._explained():
            self._dataset = pq.ParquetDataset(path.resolve())
            super().__init__(self._dataset.schema.names)
        if not self.names:
            raise OffbyError(f"{self.source} holds no Parquet data. Name a CSV or Parquet file.")

    def load(self, names: list[str]) -> None:
        with self._explained():
            table = self._dataset.read(columns=names)
        self.columns = {name: table[name] for name in names}

    def looks_numeric(self, name: str) -> bool:
        return is_number(self._dataset.schema.field(name).type)

    def place(self, row: int) -> str:
        return f"row {row + 1}"

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (pa.ArrowException, OSError) as problem:
            cause = str(problem).strip().splitlines()[0].rpartition("': ")[2]
            raise OffbyError(f"{self.source} cannot be read as Parquet: {cause}") from None
