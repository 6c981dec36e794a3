"""Dask and Spark frames. Their rows stay where they are."""

from collections.abc import Iterable
from functools import cached_property, partial
from typing import Any

import pyarrow as pa

from offby.engine.local import Spill
from offby.engine.parts import Part, Parts, rows_per_part
from offby.errors import OffbyError
from offby.read.arrow import part_of
from offby.read.table import HEAD_ROWS, SourceTable
from offby.read.wanted import Wanted

_SEARCH_GROWTH = 8  # each search for the first rows takes in so many times more partitions


class ClusterTable(SourceTable):
    """A distributed frame, whose schema says which columns hold numbers without running a job."""

    on_a_cluster = True

    def __init__(
        self, frame: Any, *, names: list[str], is_numeric: dict[str, bool], booleans: set[str]
    ) -> None:
        super().__init__(names)
        self._frame, self._is_numeric, self._booleans = frame, is_numeric, booleans

    def _stored_looks_numeric(self, name: str) -> bool:
        """Whether the schema gives a column a type of numbers."""
        return self._is_numeric[name]

    def _refuse_other_than_numbers(self, wanted: Wanted) -> None:
        """Refuse to score a column of neither numbers nor booleans, before a job fails on it."""
        for name in wanted.numbers.values():
            if not self._is_numeric[name] and name not in self._booleans:
                raise OffbyError(f"Column {name!r} must hold numbers. Cast it to double first.")


class DaskTable(ClusterTable):
    """A Dask frame. A named index is one of its columns."""

    def __init__(self, frame: Any) -> None:
        if frame.index.name is not None and frame.index.name not in frame.columns:
            frame = frame.reset_index()
        frame = frame.rename(columns=str)
        super().__init__(
            frame,
            names=list(frame.columns),
            is_numeric={name: _is_numeric_dtype(dtype) for name, dtype in frame.dtypes.items()},
            booleans={name for name, dtype in frame.dtypes.items() if dtype.kind == "b"},
        )

    @cached_property
    def _first_rows(self) -> Any:
        """The first rows as a pandas frame, from as few partitions as hold them.

        One may not be enough, since a filter may have left the first empty.
        """
        heads = self._frame.map_partitions(lambda rows: rows.iloc[:HEAD_ROWS], meta=self._frame)
        partition_count = 1
        while True:
            rows = heads.partitions[:partition_count].compute()
            if len(rows) >= HEAD_ROWS or partition_count >= heads.npartitions:
                return rows.iloc[:HEAD_ROWS]
            partition_count *= _SEARCH_GROWTH

    def _stored_head(self, name: str) -> Any:
        """A column's first values, as a pandas Series."""
        return self._first_rows[name]

    def _read_stored(self, wanted: Wanted, spill: Spill) -> Parts:
        """The wanted columns as parts that stay on Dask's workers."""
        from offby.engine.dask import DaskParts

        self._refuse_other_than_numbers(wanted)
        return DaskParts.of(self._frame[wanted.names], partial(_part_of_rows, wanted))


class SparkTable(ClusterTable):
    """A Spark frame."""

    def __init__(self, frame: Any) -> None:
        from pyspark.sql.types import NumericType

        super().__init__(
            frame,
            names=frame.columns,
            is_numeric={f.name: isinstance(f.dataType, NumericType) for f in frame.schema},
            booleans={name for name, type_name in frame.dtypes if type_name == "boolean"},
        )

    @cached_property
    def _first_rows(self) -> Any:
        """The first rows, as a list of Spark's rows, fetched by one job for all the columns."""
        return self._selected(range(len(self.names))).take(HEAD_ROWS)

    def _stored_head(self, name: str) -> list[object]:
        """A column's first values, as Python objects."""
        return [row[self.names.index(name)] for row in self._first_rows]

    def _read_stored(self, wanted: Wanted, spill: Spill) -> Parts:
        """The wanted columns as parts that stay on Spark's executors."""
        from offby.engine.spark import SparkParts

        self._refuse_other_than_numbers(wanted)
        names = wanted.names
        frame = self._selected(map(self.names.index, names))
        read_batch = partial(_part_of_spark_batch, wanted, names)
        return SparkParts.of(frame, rows_per_part(len(names)), read_batch)

    def _selected(self, positions: Iterable[int]) -> Any:
        """The frame's columns at these positions, renamed c0, c1 and on.

        Their own names are not used, since Spark reads dots in a name, and folds its case.
        """
        frame = self._frame.toDF(*(f"c{i}" for i in range(len(self.names))))
        return frame.select([f"c{i}" for i in positions])


def _is_numeric_dtype(dtype: Any) -> bool:
    """Whether a pandas dtype is one of floats, integers or decimals."""
    return dtype.kind in "fiu" or "decimal" in str(dtype)


def _part_of_spark_batch(wanted: Wanted, names: list[str], batch: pa.RecordBatch) -> Part:
    """The wanted columns of a batch whose columns were renamed. `names` are their true names."""
    return _part_of_rows(wanted, dict(zip(names, batch.columns, strict=True)))


def _part_of_rows(wanted: Wanted, rows: Any) -> Part:
    """The wanted columns of a partition, on a worker. An empty one gives a part with no columns."""
    return part_of(rows, wanted) if len(rows[wanted.names[0]]) else {}
