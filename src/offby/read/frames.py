"""Whatever the user passed, as tables."""

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from offby.errors import OffbyError
from offby.read import arrays
from offby.read.table import Reading, SourceTable

_CLUSTERS = ("dask.dataframe", "pyspark.sql", "pyspark.pandas")
_LAZY_POLARS = "polars.lazyframe"


def open_tables(data: Any, reading: Reading, role: str = "The first argument") -> list[SourceTable]:
    """A frame, a file or a folder, or a list of those."""
    if data is None:
        return []
    several = isinstance(data, list | tuple) and data and all(map(is_table, data))
    tables: list[SourceTable] = []
    for number, item in enumerate(data if several else [data], 1):
        if isinstance(item, str | os.PathLike):
            from offby.read.files import open_path  # PyArrow loads only when a file needs it

            tables += open_path(item, reading, tables)
        elif is_table(item):
            tables.append(_from_frame(item))
            tables[-1].source = f"frame {number}" if several else "the frame"
        else:
            raise OffbyError(
                f"{role} must be a data frame or a path, not a {type(item).__name__}. Pass arrays "
                "by keyword, as in actual=y, predicted=p, and a query's rows through "
                "pandas.read_sql."
            )
    # An empty part holds no data, but any other empty file may be a model that failed to save.
    parts = [table for table in tables if not (table.is_empty and table.is_a_part)]
    for table in parts or tables:
        if table.is_empty:
            lack = "has a header but no rows" if table.names else "is empty"
            raise OffbyError(f"{table.source} {lack}. There is nothing to score.")
    return parts


def open_tables_beside(
    data: Any, reading: Reading, role: str, allow_array: bool = False
) -> list[SourceTable]:
    """The actuals or the history. Where such a workbook has one sheet, that is the one."""
    several = isinstance(data, list | tuple) and any(map(is_table, data[:1]))
    if allow_array and data is not None and not several and not is_table(data):
        tables = [SourceTable(["actual"], [arrays.as_column(data, role)])]
    else:
        tables = open_tables(data, replace(reading, lone_sheet=True), role)
    for table in tables:
        table.source = table.source if table.is_file else f"the {role}"
    return tables


def is_table(data: Any) -> bool:
    offers_arrow = hasattr(type(data), "__arrow_c_stream__") and not hasattr(type(data), "dtype")
    return (
        _library(data) in (*_CLUSTERS, _LAZY_POLARS)
        or isinstance(data, str | os.PathLike | Mapping)
        or _is_pandas(data)
        or (offers_arrow and not hasattr(data, "chunks"))
    )


def _library(data: Any) -> str:
    is_frame = type(data).__name__ in ("DataFrame", "LazyFrame")
    return ".".join(type(data).__module__.split(".")[:2]) if is_frame else ""


def _is_pandas(data: Any) -> bool:
    return hasattr(type(data), "iloc") and hasattr(type(data), "columns")


def _from_frame(frame: Any) -> SourceTable:
    if (library := _library(frame)) in _CLUSTERS:
        from offby.read.clusters import DaskTable, SparkTable

        if library == "dask.dataframe":
            return DaskTable(frame)
        return SparkTable(frame.to_spark() if library == "pyspark.pandas" else frame)
    if isinstance(frame, Mapping):
        return SourceTable.of(frame)
    if _is_pandas(frame):
        return _PandasTable(frame)
    from offby.read.arrow import LazyTable, open_batches

    if library == _LAZY_POLARS:
        return LazyTable(frame)
    # DuckDB runs nothing else on a connection while a result is open, and a second table or the
    # user's next query may need it.
    is_duckdb = type(frame).__module__.lstrip("_").startswith("duckdb")
    return open_batches(frame, _is_in_memory(frame), holds_a_connection=is_duckdb)


def _is_in_memory(frame: Any) -> bool:
    """Whether it knows its size in bytes, as Arrow's tables and batches and Polars' frames do."""
    return hasattr(type(frame), "nbytes") or hasattr(type(frame), "estimated_size")


class _PandasTable(SourceTable):
    """Its named index levels are keys, and never guessed to hold values."""

    def __init__(self, frame: Any) -> None:
        items, index = list(frame.items()), frame.index
        levels = [name for name in index.names if name is not None and name not in frame.columns]
        items += [(name, index.get_level_values(name).to_series(index)) for name in levels]
        for number, name in enumerate(index.names if index.nlevels > 1 else ()):
            if name is None and (name := f"level_{number}") not in frame.columns:
                levels.append(name)  # as reset_index would name it
                items.append((name, index.get_level_values(number).to_series(index)))
        if list(index.names) == [None] and "" not in frame.columns:
            items.append(("", index))  # as a saved frame has it
        super().__init__((str(name) for name, _ in items), (column for _, column in items))
        self._levels = set(map(str, levels))

    def looks_numeric(self, name: str) -> bool:
        return name not in self._levels and super().looks_numeric(name)

    def holds_text(self, name: str) -> bool:
        """A totals row's label may be the only text among an index's numbers."""
        return super().holds_text(name) if name else self._held[name].dtype.kind in "OUT"
