"""A source of named columns, of which only the header and the first rows have been read."""

from collections import Counter
from collections.abc import Iterable, Mapping
from copy import copy
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from offby import limits
from offby.engine import threads
from offby.engine.local import LocalParts, Spill
from offby.engine.parts import Part, Parts, rows_of, size_of
from offby.engine.store import Store
from offby.errors import Names, OffbyError
from offby.read import arrays
from offby.read.wanted import Label, Wanted

if TYPE_CHECKING:
    from offby.read.cells import Style

HEAD_ROWS = 200


@dataclass(frozen=True)
class Reading:
    """How to read a file."""

    na: tuple[str, ...] = ()
    encoding: str = "utf-8"
    decimal: str | None = None
    sheet: str | None = None
    lone_sheet: bool = False  # a workbook's only sheet is read, whatever `sheet` says


class SourceTable:
    """Columns in memory. Other sources add theirs, by overriding the private methods."""

    path: Path | None = None
    source = "the frame"
    is_file = False
    on_a_cluster = False
    among_others = False  # then a place must say which table it is in
    is_empty = False  # where its first rows show that
    is_a_part = False  # of a folder's rows, or named like one
    rough_rows = 0.0  # about how many rows reading it would bring into memory
    partitions: Mapping[str, str | None] = {}  # from the names of its folders, such as day=3

    def __init__(self, names: Iterable[str], columns: Iterable[Any] = ()) -> None:
        self._name_columns(list(names))
        self._held = dict(zip(self.names, columns, strict=False))

    @staticmethod
    def of(columns: Mapping[Any, Any]) -> "SourceTable":
        arrays.refuse_reordered_labels(columns)
        return SourceTable(map(str, columns), columns.values())

    def with_columns(self, columns: Mapping[str, Any]) -> Self:
        """With arrays beside its own columns, or in place of those with the same names."""
        if columns and self.on_a_cluster:
            raise OffbyError("With a Dask or Spark frame, name its columns, and pass no arrays.")
        indexed = [column for column in self._held.values() if hasattr(column, "iloc")]
        arrays.refuse_reordered_labels({self.source: next(iter(indexed), None), **columns})
        table = copy(self)
        table._name_columns([*(name for name in self.names if name not in columns), *columns])
        table._held = self._held | dict(columns)
        return table

    def in_partitions(self, partitions: Mapping[str, str | None]) -> None:
        """A file's own column wins over a folder's name."""
        self.partitions = {name: text for name, text in partitions.items() if not self.has(name)}
        if self.partitions:
            self._name_columns([*self.names, *self.partitions])

    @property
    def files(self) -> list["SourceTable"]:
        """Those of a folder of parts. Any other table is its own."""
        return [self]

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

    def looks_numeric(self, name: str) -> bool:
        if name not in self._held:
            return name not in self.partitions and self._looks_numeric(name)
        try:
            return arrays.as_column(_first(self._held[name]), name).dtype.kind != "b"
        except (OffbyError, TypeError):
            return False

    def holds_text(self, name: str) -> bool:
        kind = getattr(getattr(self._held.get(name), "dtype", None), "kind", "O")
        return kind in "OUT" and not self.looks_numeric(name)

    def head(self, name: str) -> Any:
        """The first values, typed as labels. They are blank where they cannot label rows."""
        from offby.read import labels

        if name in self.partitions:
            values = [self.partitions[name]]
        else:
            values = _first(self._held[name]) if name in self._held else self._head(name)
        store = Store.whole({Label(name): labels.plain(values, name, optional=True)})
        (store,) = labels.typed([self], [store], [name])
        return store.parts.each(lambda _, part: part[Label(name)])[0]

    def place(self, row: int, index: bool = True) -> str:
        """Where the user finds this row. Without `index`, a pandas label is left out."""
        return self._place(row, index) + (f" of {self.source}" if self.among_others else "")

    def style_of(self, name: str) -> "Style | None":
        """How a column's text may spell numbers. A frame's text never does."""
        from offby.read.cells import Style

        name = self.find(name)
        if name in self.partitions:
            return Style(decimal=".")
        return None if name in self._held else self._style()

    def read(self, wanted: Wanted, spill: Spill) -> Store:
        """The labels are not yet typed, since that takes all their rows in all the tables."""
        names = set(wanted.names)
        held, fixed = wanted.among(names & {*self._held}), wanted.among(names & {*self.partitions})
        own = wanted.among(names - {*self._held, *self.partitions})
        if type(self)._parts is SourceTable._parts:
            return Store(LocalParts.sliced(self._whole(held, None)))
        if not own.names:  # its rows must still be counted
            first = Label(self.names[0])
            own = Wanted({}, {first: first.name}, frozenset([first]))
        store = Store(self._parts(own, spill))
        if held.names:
            whole = self._whole(held, len(store))
            store = store.view(lambda p, at: p | rows_of(whole, slice(at, at + size_of(p))))
        if fixed.names:
            row = self._partition_row(fixed)
            store = store.view(lambda p, _: p | rows_of(row, np.zeros(size_of(p), np.intp)))
        return store

    def _whole(self, wanted: Wanted, rows: int | None) -> Part:
        part: Part = {
            column: arrays.as_scored(self._held[name], f"Column {name!r}", self.place)
            for column, name in wanted.numbers.items()
        }
        if wanted.labels:
            from offby.read import labels  # PyArrow loads only when a label needs it

            def label(column: Label) -> Any:
                name, optional = wanted.labels[column], column in wanted.optional
                return labels.kept_form(self._held[name], name, optional, not optional)

            part |= zip(wanted.labels, threads.each(label, wanted.labels), strict=True)
        rows = size_of(part) if rows is None else rows
        for column, values in part.items():
            if len(values) != rows and column in wanted.optional:
                part[column] = labels.plain([None] * rows, column.name)
            elif len(values) != rows:
                raise OffbyError(
                    f"{column.name} has length {len(values):,}, but there are {rows:,} actual "
                    "values. Give one per row."
                )
        return part

    def _partition_row(self, wanted: Wanted) -> Part:
        from offby.read import cells

        row: Part = {c: cells.repeated(self.partitions[n]) for c, n in wanted.labels.items()}
        for column, name in wanted.numbers.items():
            style = cells.Style(decimal=".")
            text = cells.repeated(self.partitions[name]).dictionary_decode()
            fit, readings = cells.read(text, style)
            row[column] = readings[fit.mark(style, name, lambda _: self.source)]
        return row

    def _name_columns(self, names: list[str]) -> None:
        if len(names) > limits.COLUMNS:
            raise OffbyError(
                f"There are {len(names):,} columns in {self.source}, and offby reads at most "
                f"{limits.COLUMNS:,}. Keep only those that matter."
            )
        self.names, self._occurrences, self._index = names, Counter(names), Names("column", names)

    def _looks_numeric(self, name: str) -> bool:
        raise NotImplementedError

    def _head(self, name: str) -> Any:
        raise NotImplementedError

    def _parts(self, wanted: Wanted, spill: Spill) -> Parts:
        raise NotImplementedError

    def _style(self) -> "Style | None":
        return None

    def _place(self, row: int, index: bool) -> str:
        return arrays.place_in(next(iter(self._held.values()), None) if index else None)(row)


def holders_of(tables: Iterable[SourceTable]) -> dict[str, SourceTable]:
    """The columns of several tables, each with the first that has it in any spelling."""
    firsts: dict[tuple[str, ...], SourceTable] = {}
    for table in tables:
        firsts.setdefault(tuple(table.names), table)
    holders: dict[str, SourceTable] = {}
    for table in firsts.values():
        seen = Names("column", holders)
        holders |= {name: table for name in table.names if seen.get(name) is None}
    return holders


def _first(column: Any) -> Any:
    return getattr(column, "iloc", column)[:HEAD_ROWS]
