"""Named columns, from a frame or a file."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from offby.engine import parts as engine
from offby.engine.local import Spill
from offby.engine.parts import Part, Parts
from offby.errors import Names, OffbyError
from offby.read import arrays, limits

_ROWS_TO_JUDGE_BY = 200

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Reading:
    """How to read a file."""

    na: tuple[str, ...] = ()
    encoding: str = "utf-8"
    decimal: str | None = None
    sheet: str | None = None
    lone_sheet: bool = False  # a workbook's only sheet is read, whatever `sheet` says


@dataclass(frozen=True)
class Wanted:
    """The columns of a part, and for each what the user gave: a column's name, or values."""

    numbers: dict[str, Any]
    keys: dict[str, Any]
    roles: dict[str, str]  # what messages call each
    optional: set[str]  # keys that are only explored

    def names(self) -> list[str]:
        return list(dict.fromkeys([*self.numbers.values(), *self.keys.values()]))

    def part(self, numbers: Callable[[str], Any], keys: Callable[[str], Any]) -> Part:
        numbers, keys = cache(numbers), cache(keys)
        own = {column: numbers(name) for column, name in self.numbers.items()}
        return own | {column: keys(name) for column, name in self.keys.items()}


class Table:
    """Columns in memory. A file overrides `_read` to read only the columns that are needed."""

    path: Path | None = None
    source = "the frame"
    is_file = False
    on_a_cluster = False
    among_others = False  # then a place must say which table it is in

    def __init__(self, names: Iterable[str], columns: Iterable[Any] = ()) -> None:
        self.names = list(names)
        if len(self.names) > limits.COLUMNS:
            raise OffbyError(
                f"There are {len(self.names):,} columns in {self.source}, and offby reads at most "
                f"{limits.COLUMNS:,}. Keep only those that matter."
            )
        self.columns = dict(zip(self.names, columns, strict=False))
        self.totals: Mask | None = None  # rows that add up other rows
        self._occurrences = Counter(self.names)
        self._index = Names("column", self.names)
        self._numbers: dict[str, arrays.Numbers] = {}

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def has(self, name: str) -> bool:
        return self._index.get(name) is not None

    def find(self, name: str) -> str:
        """A column's own spelling, from its name in any case or spacing."""
        name = self._index.find(name)
        if self._occurrences[name] > 1:
            raise OffbyError(f"More than one column is named {name!r}. Rename all but one.")
        return name

    def unambiguous_names(self) -> list[str]:
        return [name for name in self.names if name and self._occurrences[name] == 1]

    def load(self, names: Iterable[str]) -> None:
        """Make these columns available."""
        if new := [name for name in dict.fromkeys(names) if name not in self.columns]:
            self.columns |= zip(new, self._read(new), strict=True)

    def numbers(self, name: str) -> arrays.Numbers:
        if name not in self._numbers:
            self._numbers[name] = self._as_numbers(name)
        return self._numbers[name]

    def keys(self, name: str) -> Any:
        """A column that groups or orders the rows. It is blank in a totals row."""
        if self.totals is None:
            return self.columns[name]
        from offby.read import keys, matching  # PyArrow loads only when a key needs it

        rows = np.where(self.totals, -1, np.arange(len(self.totals)))
        return matching.taken(keys.as_arrow(self.columns[name], name), rows)

    def looks_numeric(self, name: str) -> bool:
        column = self.columns[name]
        try:
            head = getattr(column, "iloc", column)[:_ROWS_TO_JUDGE_BY]
            return arrays.as_column(head, name).dtype.kind != "b"
        except (OffbyError, TypeError):
            return False

    def holds_text(self, name: str) -> bool:
        kind = getattr(getattr(self.columns.get(name), "dtype", None), "kind", "O")
        return kind in "OUT" and not self.looks_numeric(name)

    def place(self, row: int) -> str:
        """Where the user finds this row."""
        return self._place(row) + (f" of {self.source}" if self.among_others else "")

    def origins(self) -> NDArray[np.intp]:
        """Each row's number among the rows of all the tables being put together."""
        raise NotImplementedError

    def place_in(self, name: str) -> arrays.Place:
        """Where the user finds this column's cell of a row."""
        return self.place

    def rough_size(self, most: int) -> float:
        """About how many rows reading it would bring into memory. Counting may stop at `most`."""
        return 0

    def spool(self, wanted: Wanted, spill: Spill) -> Parts:
        """Read it once, a chunk at a time."""
        from offby.read.spool import shelved

        return shelved(self._parts(wanted, spill), spill)

    def key_reader(self, wanted: Wanted) -> Callable[[Any, str], Any]:
        """What reads a spooled key, by its column. Only text files leave anything to read."""
        return lambda values, _: values

    def _parts(self, wanted: Wanted, spill: Spill) -> Iterator[Part]:
        from offby.read.keys import as_arrow

        whole = wanted.part(
            lambda name: self.numbers(name).astype(np.float64),
            lambda name: as_arrow(self.keys(name), name),
        )
        for start in range(0, len(self), engine.PART_ROWS):
            yield engine.rows_of(whole, slice(start, start + engine.PART_ROWS))

    def _read(self, names: list[str]) -> list[Any]:
        raise NotImplementedError

    def _as_numbers(self, name: str) -> arrays.Numbers:
        return arrays.as_column(self.columns[name], f"Column {name!r}", self.place)

    def _place(self, row: int) -> str:
        return arrays.place_in(next(iter(self.columns.values()), None))(row)


class Headers(Table):
    """The names in several tables as one list, to choose columns from before any is read."""

    def __init__(self, tables: list[Table]) -> None:
        self._holders: dict[str, Table] = {}
        for table in tables:
            seen = Names("column", self._holders)
            self._holders |= {name: table for name in table.names if seen.get(name) is None}
        super().__init__(self._holders)

    def find(self, name: str) -> str:
        name = super().find(name)
        return self._holders[name].find(name)

    def unambiguous_names(self) -> list[str]:
        tables = dict.fromkeys(self._holders.values())
        clear = {(table, name) for table in tables for name in table.unambiguous_names()}
        return [name for name, table in self._holders.items() if (table, name) in clear]

    def looks_numeric(self, name: str) -> bool:
        return self._holders[name].looks_numeric(name)

    def holds_text(self, name: str) -> bool:
        return self._holders[name].holds_text(name)


@dataclass(frozen=True)
class Arranged:
    """`predicted` maps each model to a column of `table`, and `aliases` a file to its model."""

    table: Table
    predicted: dict[str, Any]
    notes: list[str] = field(default_factory=list)
    aliases: dict[str, str] = field(default_factory=dict)
    each_file: bool = False  # whether files that share a column are a model each
