"""Whatever the user passed, as tables. No library is imported to recognise its frames."""

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from offby.errors import OffbyError
from offby.read import arrays
from offby.read.table import ReadOptions, SourceTable

_CLUSTER_LIBRARIES = ("dask.dataframe", "pyspark.sql", "pyspark.pandas")
_LAZY_POLARS = "polars.lazyframe"


def open_tables(
    data: Any, reading: ReadOptions, role: str = "The first argument"
) -> list[SourceTable]:
    """The tables in a frame, a file or a folder, or a list of those. A refusal calls it `role`."""
    if data is None:
        return []
    is_a_list = isinstance(data, list | tuple) and len(data) > 0 and all(map(is_table, data))
    tables: list[SourceTable] = []
    for number, item in enumerate(data if is_a_list else [data], 1):
        if isinstance(item, str | os.PathLike):
            from offby.read.files import open_path  # PyArrow loads only when a file needs it

            tables += open_path(item, reading, already_open=tables)
        elif is_table(item):
            table = _open_frame(item)
            table.source = f"frame {number}" if is_a_list else "the frame"
            tables.append(table)
        else:
            raise OffbyError(
                f"{role} must be a data frame or a path, not a {type(item).__name__}. Pass arrays "
                "by keyword, as in actual=y, predicted=p, and a query's rows through "
                "pandas.read_sql."
            )
    return _without_empty_parts(tables)


def open_companion_tables(
    data: Any, reading: ReadOptions, role: str, allow_array: bool = False
) -> list[SourceTable]:
    """The tables that go beside the predictions, in the `role` of the actuals or the history.

    Where such a workbook has one sheet, that is read, as `sheet` may be meant for the predictions.
    With `allow_array`, an array is taken as a column of actual values.
    """
    is_a_list = isinstance(data, list | tuple) and len(data) > 0 and is_table(data[0])
    if allow_array and data is not None and not is_a_list and not is_table(data):
        tables = [SourceTable(["actual"], [arrays.as_column(data, role)])]
    else:
        tables = open_tables(data, replace(reading, lone_sheet=True), role)
    for table in tables:
        if not table.is_file:
            table.source = f"the {role}"
    return tables


def is_table(data: object) -> bool:
    """Whether it is a path, a dict of columns or any library's frame, and not a single column."""
    return (
        _frame_library(data) in (*_CLUSTER_LIBRARIES, _LAZY_POLARS)
        or isinstance(data, str | os.PathLike | Mapping)
        or _is_pandas_frame(data)
        or _offers_an_arrow_table(data)
    )


def _without_empty_parts(tables: list[SourceTable]) -> list[SourceTable]:
    """The tables without a cluster's empty part files, unless those are all that there is.

    An empty part holds no data. Any other empty table is refused, as it may be a model that failed
    to save.
    """
    kept = [table for table in tables if not (table.is_empty and table.is_a_part)]
    for table in kept or tables:
        if table.is_empty:
            lack = "has a header but no rows" if table.names else "is empty"
            raise OffbyError(f"{table.source} {lack}. There is nothing to score.")
    return kept


def _frame_library(data: object) -> str:
    """The package of a DataFrame or LazyFrame, such as "pyspark.sql", or "" for anything else."""
    if type(data).__name__ not in ("DataFrame", "LazyFrame"):
        return ""
    return ".".join(type(data).__module__.split(".")[:2])


def _is_pandas_frame(data: object) -> bool:
    """Whether it is a pandas frame, or behaves as one."""
    return hasattr(type(data), "iloc") and hasattr(type(data), "columns")


def _offers_an_arrow_table(data: object) -> bool:
    """Whether it gives Arrow's batches, and is no Series or chunked array, which offer that too."""
    if not hasattr(type(data), "__arrow_c_stream__"):
        return False
    return not hasattr(type(data), "dtype") and not hasattr(data, "chunks")


def _open_frame(frame: Any) -> SourceTable:
    """The table for a frame or a dict of columns, by the reader that suits its library."""
    library = _frame_library(frame)
    if library in _CLUSTER_LIBRARIES:
        from offby.read.clusters import DaskTable, SparkTable

        if library == "dask.dataframe":
            return DaskTable(frame)
        return SparkTable(frame.to_spark() if library == "pyspark.pandas" else frame)
    if isinstance(frame, Mapping):
        return SourceTable.of(frame)
    if _is_pandas_frame(frame):
        return _PandasTable(frame)
    from offby.read.arrow_frames import LazyTable, open_batches

    if library == _LAZY_POLARS:
        return LazyTable(frame)
    # DuckDB runs nothing else on a connection while a result is open, and a second table or the
    # user's next query may need it.
    is_duckdb = type(frame).__module__.lstrip("_").startswith("duckdb")
    return open_batches(frame, in_memory=_is_in_memory(frame), holds_a_connection=is_duckdb)


def _is_in_memory(frame: object) -> bool:
    """Whether a frame is in memory, and no stream: it knows its size, as Arrow's and Polars' do."""
    return hasattr(type(frame), "nbytes") or hasattr(type(frame), "estimated_size")


class _PandasTable(SourceTable):
    """A pandas frame, with its index as further columns.

    The index's levels are keys, and are never guessed to hold values. A plain index with no name is
    the column "", as it is in a saved frame.
    """

    def __init__(self, frame: Any) -> None:
        levels = _index_levels(frame)
        columns = [*frame.items(), *levels]
        if list(frame.index.names) == [None] and "" not in frame.columns:
            columns.append(("", frame.index))
        super().__init__((str(name) for name, _ in columns), (values for _, values in columns))
        self._level_names = {str(name) for name, _ in levels}

    def looks_numeric(self, name: str) -> bool:
        """Whether a column seems to hold numbers to score, which an index level never does."""
        return name not in self._level_names and super().looks_numeric(name)

    def holds_text(self, name: str) -> bool:
        """Whether a column may hold text. The unnamed index is judged by its type alone.

        A totals row's label may be the only text among an index's numbers.
        """
        if name == "":
            return self._in_memory[name].dtype.kind in "OUT"  # NumPy's objects and strings
        return super().holds_text(name)


def _index_levels(frame: Any) -> list[tuple[object, Any]]:
    """The name and the Series of each level of a pandas index that is not a column already.

    A MultiIndex's unnamed levels come last, named as `reset_index` would name them.
    """
    index = frame.index
    levels = [
        (name, index.get_level_values(name).to_series(index))
        for name in index.names
        if name is not None and name not in frame.columns
    ]
    if index.nlevels > 1:
        for number, name in enumerate(index.names):
            default_name = f"level_{number}"
            if name is None and default_name not in frame.columns:
                levels.append((default_name, index.get_level_values(number).to_series(index)))
    return levels
