"""Dask and Spark frames. Their rows stay where they are."""

from functools import partial
from typing import Any

import numpy as np

from offby.engine.local import Spill
from offby.engine.parts import Part, Parts
from offby.errors import OffbyError
from offby.read import arrays, keys
from offby.read.table import Table, Wanted


class ClusterTable(Table):
    on_a_cluster = True

    def __init__(
        self, frame: Any, numeric: dict[str, bool], flags: set[str], names: list[str]
    ) -> None:
        super().__init__(names)
        self._frame, self._numeric, self._flags = frame, numeric, flags

    def looks_numeric(self, name: str) -> bool:
        return self._numeric[name]

    def rough_size(self, most: int) -> float:
        return np.inf

    def _columns_for(self, wanted: Wanted) -> list[str]:
        for name in wanted.numbers.values():
            if not self._numeric[name] and name not in self._flags:
                raise OffbyError(f"Column {name!r} must hold numbers. Cast it to double first.")
        return wanted.names()

    def _read(self, names: list[str]) -> list[Any]:
        raise OffbyError("This would bring the whole frame to one machine. Collect it first.")

    def _place(self, row: int) -> str:
        return arrays.at_position(row)


class DaskTable(ClusterTable):
    def __init__(self, frame: Any) -> None:
        if frame.index.name is not None and frame.index.name not in frame.columns:
            frame = frame.reset_index()
        frame = frame.rename(columns=str)
        numeric = {name: _is_numeric(kind) for name, kind in frame.dtypes.items()}
        flags = {name for name, kind in frame.dtypes.items() if kind.kind == "b"}
        super().__init__(frame, numeric, flags, list(frame.columns))

    def spool(self, wanted: Wanted, spill: Spill) -> Parts:
        from offby.engine.dask import DaskParts

        return DaskParts.of(self._frame[self._columns_for(wanted)], partial(_part, wanted))


class SparkTable(ClusterTable):
    def __init__(self, frame: Any) -> None:
        from pyspark.sql.types import NumericType

        if "connect" in type(frame).__module__:
            raise OffbyError("Spark Connect has no RDDs, which offby needs. Use a classic session.")
        numeric = {field.name: isinstance(field.dataType, NumericType) for field in frame.schema}
        flags = {name for name, kind in frame.dtypes if kind == "boolean"}
        super().__init__(frame, numeric, flags, frame.columns)

    def spool(self, wanted: Wanted, spill: Spill) -> Parts:
        from offby.engine.spark import SparkParts

        # By position, since Spark reads dots in a name, and folds its case.
        frame = self._frame.toDF(*(f"c{i}" for i in range(len(self.names))))
        names = self._columns_for(wanted)
        frame = frame.select([f"c{self.names.index(name)}" for name in names])
        return SparkParts.of(frame, partial(_renamed_part, wanted, names))


def _is_numeric(kind: Any) -> bool:
    return kind.kind in "fiu" or "decimal" in str(kind)


def _renamed_part(wanted: Wanted, names: list[str], batch: Any) -> Part:
    return _part(wanted, dict(zip(names, batch.columns, strict=True)))


def _part(wanted: Wanted, rows: Any) -> Part:
    if len(rows[wanted.names()[0]]) == 0:
        return {}
    return wanted.part(
        lambda name: arrays.as_column(rows[name], f"Column {name!r}").astype(np.float64),
        lambda name: keys.as_arrow(rows[name], name),
    )
