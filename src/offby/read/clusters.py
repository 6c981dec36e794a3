"""Dask and Spark frames. Their rows stay where they are."""

from collections.abc import Iterable
from functools import cached_property, partial
from typing import Any

from offby.engine.local import Spill
from offby.engine.parts import Part, Parts, rows_per_part
from offby.errors import OffbyError
from offby.read.arrow import part_of
from offby.read.table import HEAD_ROWS, SourceTable
from offby.read.wanted import Wanted


class ClusterTable(SourceTable):
    on_a_cluster = True

    def __init__(
        self, frame: Any, numeric: dict[str, bool], flags: set[str], names: list[str]
    ) -> None:
        super().__init__(names)
        self._frame, self._numeric, self._flags = frame, numeric, flags

    def _looks_numeric(self, name: str) -> bool:
        return self._numeric[name]

    def _names_in(self, wanted: Wanted) -> list[str]:
        for name in wanted.numbers.values():
            if not self._numeric[name] and name not in self._flags:
                raise OffbyError(f"Column {name!r} must hold numbers. Cast it to double first.")
        return wanted.names


class DaskTable(ClusterTable):
    def __init__(self, frame: Any) -> None:
        if frame.index.name is not None and frame.index.name not in frame.columns:
            frame = frame.reset_index()
        frame = frame.rename(columns=str)
        numeric = {name: _is_numeric(kind) for name, kind in frame.dtypes.items()}
        flags = {name for name, kind in frame.dtypes.items() if kind.kind == "b"}
        super().__init__(frame, numeric, flags, list(frame.columns))

    @cached_property
    def _first_rows(self) -> Any:
        """From as few partitions as hold them, since a filter may have left the first empty."""
        heads, count = (
            self._frame.map_partitions(lambda rows: rows.iloc[:HEAD_ROWS], meta=self._frame),
            1,
        )
        while len(found := heads.partitions[:count].compute()) < HEAD_ROWS:
            if count >= heads.npartitions:
                break
            count *= 8
        return found.iloc[:HEAD_ROWS]

    def _head(self, name: str) -> Any:
        return self._first_rows[name]

    def _parts(self, wanted: Wanted, spill: Spill) -> Parts:
        from offby.engine.dask import DaskParts

        return DaskParts.of(self._frame[self._names_in(wanted)], partial(_part, wanted))


class SparkTable(ClusterTable):
    def __init__(self, frame: Any) -> None:
        from pyspark.sql.types import NumericType

        numeric = {field.name: isinstance(field.dataType, NumericType) for field in frame.schema}
        flags = {name for name, kind in frame.dtypes if kind == "boolean"}
        super().__init__(frame, numeric, flags, frame.columns)

    @cached_property
    def _first_rows(self) -> Any:
        return self._selected(range(len(self.names))).take(HEAD_ROWS)

    def _head(self, name: str) -> Any:
        return [row[self.names.index(name)] for row in self._first_rows]

    def _parts(self, wanted: Wanted, spill: Spill) -> Parts:
        from offby.engine.spark import SparkParts

        names = self._names_in(wanted)
        rows, read = rows_per_part(len(names)), partial(_renamed_part, wanted, names)
        return SparkParts.of(self._selected(map(self.names.index, names)), rows, read)

    def _selected(self, columns: Iterable[int]) -> Any:
        """By position, since Spark reads dots in a name, and folds its case."""
        frame = self._frame.toDF(*(f"c{i}" for i in range(len(self.names))))
        return frame.select([f"c{i}" for i in columns])


def _is_numeric(kind: Any) -> bool:
    return kind.kind in "fiu" or "decimal" in str(kind)


def _renamed_part(wanted: Wanted, names: list[str], batch: Any) -> Part:
    return _part(wanted, dict(zip(names, batch.columns, strict=True)))


def _part(wanted: Wanted, rows: Any) -> Part:
    return part_of(rows, wanted) if len(rows[wanted.names[0]]) else {}
