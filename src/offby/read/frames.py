"""Whatever the user passed, as tables."""

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from offby.errors import OffbyError
from offby.read import arrays
from offby.read.table import Reading, Table

_CLUSTERS = ("dask.dataframe", "pyspark.sql", "pyspark.pandas")


def open_tables(data: Any, reading: Reading, role: str = "The first argument") -> list[Table]:
    """A frame, a file or a folder, or a list of those."""
    if data is None:
        return []
    several = isinstance(data, list | tuple) and data and all(map(_is_table, data))
    tables: list[Table] = []
    for number, item in enumerate(data if several else [data], 1):
        if isinstance(item, str | os.PathLike):
            from offby.read.files import open_path  # PyArrow loads only when a file needs it

            tables += open_path(item, reading, len(tables))
        elif _is_table(item):
            tables.append(_from_frame(item))
            tables[-1].source = f"frame {number}" if several else "the frame"
        else:
            raise OffbyError(
                f"{role} must be a data frame or a path, not a {type(item).__name__}. Pass arrays "
                "by keyword, as in actual=y, predicted=p, and collect a lazy frame first."
            )
    return tables


def open_tables_beside(
    data: Any, reading: Reading, role: str, allow_array: bool = False
) -> list[Table]:
    """The actuals or the history. Where such a workbook has one sheet, that is the one."""
    several = isinstance(data, list | tuple) and any(map(_is_table, data[:1]))
    if allow_array and data is not None and not several and not _is_table(data):
        tables = [Table(["actual"], [arrays.as_column(data, role)])]
    else:
        tables = open_tables(data, replace(reading, lone_sheet=True), role)
    for table in tables:
        table.source = table.source if table.is_file else f"the {role}"
    return tables


def _is_table(data: Any) -> bool:
    offers_arrow = hasattr(data, "__arrow_c_stream__") and not hasattr(data, "dtype")
    return (
        _library(data) in _CLUSTERS
        or isinstance(data, str | os.PathLike | Mapping)
        or _is_pandas(data)
        or offers_arrow
    )


def _library(data: Any) -> str:
    is_frame = type(data).__name__ == "DataFrame"
    return ".".join(type(data).__module__.split(".")[:2]) if is_frame else ""


def _is_pandas(data: Any) -> bool:
    return hasattr(type(data), "iloc") and hasattr(type(data), "columns")


def _from_frame(frame: Any) -> Table:
    if _library(frame) in _CLUSTERS:
        from offby.read.clusters import DaskTable, SparkTable

        if _library(frame) == "dask.dataframe":
            return DaskTable(frame)
        return SparkTable(frame.to_spark() if _library(frame) == "pyspark.pandas" else frame)
    if isinstance(frame, Mapping):
        arrays.refuse_reordered_labels(frame)
        items = list(frame.items())
    elif _is_pandas(frame):
        items, index = list(frame.items()), frame.index
        levels = [name for name in index.names if name is not None and name not in frame.columns]
        items += [(name, index.get_level_values(name).to_series(index)) for name in levels]
        if list(index.names) == [None] and "" not in frame.columns:
            items.append(("", index.to_series()))  # as a saved frame has it
        return _Indexed(items, levels)
    else:
        from offby.read.arrow import from_stream

        return from_stream(frame)
    return Table((str(name) for name, _ in items), (column for _, column in items))


class _Indexed(Table):
    """A pandas frame. Its named index levels are keys, and never guessed to hold values."""

    def __init__(self, items: list[tuple[Any, Any]], levels: list[Any]) -> None:
        super().__init__((str(name) for name, _ in items), (column for _, column in items))
        self._levels = set(map(str, levels))

    def looks_numeric(self, name: str) -> bool:
        return name not in self._levels and super().looks_numeric(name)

    def holds_text(self, name: str) -> bool:
        """A totals row's label may be the only text among an index's numbers."""
        return self.columns[name].dtype.kind in "OUT" and (not name or super().holds_text(name))
