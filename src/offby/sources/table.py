"""Named columns, from a frame or a file."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from offby.errors import OffbyError, unknown_name
from offby.sources import arrays

_ROWS_TO_JUDGE_BY = 200


@dataclass(frozen=True)
class Reading:
    """How to read a text file."""

    na: tuple[str, ...] = ()
    encoding: str = "utf-8"
    decimal: str | None = None


class Table:
    """Columns in memory. A file overrides `load` to read only the columns that are needed."""

    path: Path | None = None

    def __init__(self, names: Iterable[str], columns: Iterable[Any] = ()) -> None:
        self.names = list(names)
        self.columns = dict(zip(self.names, columns, strict=False))
        self._occurrences = Counter(self.names)

    def require(self, name: str) -> None:
        if name not in self._occurrences:
            raise unknown_name("column", name, filter(None, self.names))
        if self._occurrences[name] > 1:
            raise OffbyError(f"More than one column is named {name!r}. Rename all but one.")

    def unambiguous_names(self) -> list[str]:
        return [name for name in self.names if name and self._occurrences[name] == 1]

    def load(self, names: list[str]) -> None:
        """Make these columns available."""

    def numbers(self, name: str) -> arrays.Numbers:
        return arrays.as_column(self.columns[name], f"Column {name!r}", self.place)

    def keys(self, name: str) -> Any:
        """A column that groups or orders the rows."""
        return self.columns[name]

    def looks_numeric(self, name: str) -> bool:
        column = self.columns[name]
        try:
            head = getattr(column, "iloc", column)[:_ROWS_TO_JUDGE_BY]
            return arrays.as_column(head, name).dtype.kind != "b"
        except (OffbyError, TypeError):
            return False

    def place(self, row: int) -> str:
        """Where the user finds this row."""
        first = next(iter(self.columns.values()), None)
        return arrays.place_in(first)(row)


def open_table(data: Any, reading: Reading) -> Table:
    if data is None:
        return Table([])
    if isinstance(data, str | os.PathLike):
        return _open_file(Path(data).expanduser(), reading)
    if isinstance(data, Mapping) or (hasattr(data, "iloc") and hasattr(data, "columns")):
        items = list(data.items())
        arrays.refuse_reordered_labels(dict(items) if isinstance(data, Mapping) else {})
        return Table((str(name) for name, _ in items), (column for _, column in items))
    if hasattr(data, "__arrow_c_stream__") and not hasattr(data, "dtype"):
        from offby.sources.arrow import from_stream

        return from_stream(data)
    raise OffbyError(
        f"The first argument must be a data frame or a path, not a {type(data).__name__}. "
        "Pass arrays by keyword, as in actual=y, predicted=p, and collect a lazy frame first."
    )


def _open_file(path: Path, reading: Reading) -> Table:
    # PyArrow loads only when a file needs it.
    from offby.sources.arrow import ParquetTable
    from offby.sources.delimited import DelimitedTable

    if not os.access(path, os.F_OK):  # Path.exists raises on an overlong name
        raise OffbyError(f"There is no file {str(path)!r}. Check the path.")
    if path.suffix.lower() in (".xlsx", ".xls", ".ods", ".json", ".jsonl", ".feather", ".zip"):
        raise OffbyError(f"{path.name} is not CSV or Parquet. Save it as one of those.")
    if path.is_dir() or path.suffix.lower() in (".parquet", ".pq"):
        return ParquetTable(path)
    return DelimitedTable(path, reading)
