"""A source of named columns, of which only the header and the first rows have been read."""

from collections import Counter
from collections.abc import Iterable, Mapping
from copy import copy
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from offby import limits
from offby.array_types import ArrowArray
from offby.engine import threads
from offby.engine.local import LocalParts, Spill
from offby.engine.parts import Part, Parts, labels_in, rows_of, size_of
from offby.engine.store import Store
from offby.errors import NameIndex, OffbyError
from offby.read import arrays
from offby.read.alignment import refuse_reordered_labels
from offby.read.wanted import Label, Number, Wanted

if TYPE_CHECKING:
    from offby.read.cells import NumberStyle

HEAD_ROWS = 200  # the first rows, from which a header and the kinds of the columns are judged


@dataclass(frozen=True)
class ReadOptions:
    """The user's options for how to read a file."""

    na: tuple[str, ...] = ()  # further markers of a missing value
    encoding: str = "utf-8"
    decimal: str | None = None  # the decimal mark, or None to infer it
    sheet: str | None = None
    lone_sheet: bool = False  # a workbook's only sheet is read, whatever `sheet` says


class SourceTable:
    """A table whose columns can be inspected cheaply, and then read into a store.

    A column is one of three kinds: an array in memory, a constant from the name of a partition's
    folder, or one that the source stores. This class handles the first two. A subclass for each
    format adds the third, by overriding the private methods at the end.

    Modules that need PyArrow are imported where they are used, so that plain arrays never load it.
    """

    path: Path | None = None
    source = "the frame"  # what messages call it
    is_file = False
    on_a_cluster = False
    is_named_in_places = False  # then a place must say which table it is in
    is_empty = False  # where its first rows show that
    is_a_part = False  # of a folder's rows, or named like one
    rough_rows = 0.0  # about how many rows reading it would bring into memory
    partitions: Mapping[str, str | None] = {}  # from the names of its folders, such as day=3

    def __init__(self, names: Iterable[str], columns: Iterable[Any] = ()) -> None:
        """Name the columns. Where they are in memory, `columns` has their arrays in that order."""
        self._set_names(list(names))
        self._in_memory = dict(zip(self.names, columns, strict=False))

    @staticmethod
    def of(columns: Mapping[Any, Any]) -> "SourceTable":
        """A table of the user's arrays, by name, whose rows are paired by position."""
        refuse_reordered_labels(columns)
        return SourceTable(map(str, columns), columns.values())

    def with_columns(self, columns: Mapping[str, Any]) -> Self:
        """A copy with these arrays beside its columns, or in place of those of the same names."""
        if columns and self.on_a_cluster:
            raise OffbyError("With a Dask or Spark frame, name its columns, and pass no arrays.")
        indexed = [column for column in self._in_memory.values() if hasattr(column, "iloc")]
        refuse_reordered_labels({self.source: next(iter(indexed), None), **columns})
        table = copy(self)
        kept_names = [name for name in self.names if name not in columns]
        table._set_names([*kept_names, *columns])
        table._in_memory = self._in_memory | dict(columns)
        return table

    def add_partitions(self, partitions: Mapping[str, str | None]) -> None:
        """Add a constant column for each folder such as day=3, unless the file has that column."""
        self.partitions = {name: text for name, text in partitions.items() if not self.has(name)}
        if self.partitions:
            self._set_names([*self.names, *self.partitions])

    @property
    def files(self) -> list["SourceTable"]:
        """The tables that it is made of: the files of a folder of parts, or else itself alone."""
        return [self]

    def has(self, name: str) -> bool:
        """Whether the name matches a column, as typed or in another case or spacing."""
        return self._name_finder.get(name) is not None

    def find(self, name: str) -> str:
        """A column's name as the table spells it, from its name in any case or spacing.

        A name that matches no column, or several, is refused.
        """
        name = self._name_finder.find(name)
        if self._name_counts[name] > 1:
            raise OffbyError(f"More than one column is named {name!r}. Rename all but one.")
        return name

    def unambiguous_names(self) -> list[str]:
        """The names that pick out one column: those that are neither blank nor repeated."""
        return [name for name in self.names if name and self._name_counts[name] == 1]

    def looks_numeric(self, name: str) -> bool:
        """Whether a column's type or first rows suggest numbers to score. Booleans do not."""
        if name not in self._in_memory:
            return name not in self.partitions and self._stored_looks_numeric(name)
        try:
            return arrays.as_column(_head_of(self._in_memory[name]), name).dtype.kind != "b"
        except (OffbyError, TypeError):
            return False

    def holds_text(self, name: str) -> bool:
        """Whether a column may hold text, such as the label of a row of totals."""
        dtype = getattr(self._in_memory.get(name), "dtype", None)
        may_be_text = getattr(dtype, "kind", "O") in "OUT"  # NumPy's objects and strings
        return may_be_text and not self.looks_numeric(name)

    def head(self, name: str) -> ArrowArray:
        """A column's first values, typed as labels. They are blank where they cannot label rows."""
        from offby.read import label_arrays, labels

        if name in self.partitions:
            values = [self.partitions[name]]
        elif name in self._in_memory:
            values = _head_of(self._in_memory[name])
        else:
            values = self._stored_head(name)
        store = Store.whole({Label(name): label_arrays.as_labels(values, name, optional=True)})
        (store,) = labels.with_typed_labels([self], [store], [name])
        return store.parts.per_part(lambda _, part: labels_in(part, Label(name)))[0]

    def place(self, row: int, index: bool = True) -> str:
        """Where the user finds this row, for a message. `index` adds any pandas label."""
        place = self._place_within(row, index)
        return f"{place} of {self.source}" if self.is_named_in_places else place

    def style_of(self, name: str) -> "NumberStyle | None":
        """How a column's text may spell numbers, or None if it never does, as in a frame."""
        from offby.read.cells import NumberStyle

        name = self.find(name)
        if name in self.partitions:
            return NumberStyle(decimal=".")
        return None if name in self._in_memory else self._label_style()

    def read(self, wanted: Wanted, spill: Spill) -> Store:
        """All the rows of the wanted columns, of whichever of the three kinds.

        The labels are not yet typed, since that takes all their rows in all the tables.
        """
        in_memory = wanted.limited_to(self._in_memory)
        is_all_in_memory = type(self)._read_stored is SourceTable._read_stored
        if is_all_in_memory:
            return Store(LocalParts.sliced(self._read_in_memory(in_memory, rows=None)))

        stored = wanted.limited_to(set(wanted.names) - {*self._in_memory, *self.partitions})
        if not stored.names:  # its rows must still be counted
            first = Label(self.names[0])
            stored = Wanted({}, {first: first.name}, optional=frozenset([first]))
        store = Store(self._read_stored(stored, spill))
        if in_memory.names:
            store = _with_arrays(store, self._read_in_memory(in_memory, rows=len(store)))
        constant = wanted.limited_to(self.partitions)
        if constant.names:
            store = _with_constants(store, self._partition_row(constant))
        return store

    def _read_in_memory(self, wanted: Wanted, rows: int | None) -> Part:
        """The wanted arrays as one part. Each must have `rows` rows, or as many as the first."""
        part: Part = {
            column: arrays.as_scored(self._in_memory[name], f"Column {name!r}", self.place)
            for column, name in wanted.numbers.items()
        }
        if wanted.labels:
            from offby.read import label_arrays

            def read_label(column: Label) -> ArrowArray:
                """One label's array. Text that is sure to be used is always coded."""
                name, optional = wanted.labels[column], column in wanted.optional
                return label_arrays.as_compact_labels(
                    self._in_memory[name], name, optional=optional, always_code=not optional
                )

            part |= zip(
                wanted.labels, threads.map_side_by_side(read_label, wanted.labels), strict=True
            )
        rows = size_of(part) if rows is None else rows
        columns: list[Number | Label] = [*wanted.numbers, *wanted.labels]
        for column in columns:
            length = len(part[column])
            if length == rows:
                continue
            if column not in wanted.optional:
                raise OffbyError(
                    f"{column.name} has length {length:,}, but there are {rows:,} actual "
                    "values. Give one per row."
                )
            part[column] = label_arrays.as_labels([None] * rows, column.name)
        return part

    def _partition_row(self, wanted: Wanted) -> Part:
        """A part of one row, with the values that the names of its folders give these columns."""
        from offby.read import cells, label_arrays

        row: Part = {
            label: label_arrays.one_coded_label(self.partitions[name])
            for label, name in wanted.labels.items()
        }
        style = cells.NumberStyle(decimal=".")
        for column, name in wanted.numbers.items():
            text = label_arrays.decoded(label_arrays.one_coded_label(self.partitions[name]))
            fit, by_mark = cells.read_numbers(text, style)
            row[column] = by_mark[fit.settled_mark(style, name, lambda _: self.source)]
        return row

    def _set_names(self, names: list[str]) -> None:
        """Take these as the columns' names, and index them for look-up. Too many are refused."""
        if len(names) > limits.COLUMNS:
            raise OffbyError(
                f"There are {len(names):,} columns in {self.source}, and offby reads at most "
                f"{limits.COLUMNS:,}. Keep only those that matter."
            )
        self.names = names
        self._name_counts = Counter(names)
        self._name_finder = NameIndex("column", names)

    def _stored_looks_numeric(self, name: str) -> bool:
        """Whether a column that the source stores seems to hold numbers to score."""
        raise NotImplementedError

    def _stored_head(self, name: str) -> Any:
        """The first values of a column that the source stores, as any library's array."""
        raise NotImplementedError

    def _read_stored(self, wanted: Wanted, spill: Spill) -> Parts:
        """All the rows of some columns that the source stores."""
        raise NotImplementedError

    def _label_style(self) -> "NumberStyle | None":
        """How the text of the source's labels may spell numbers, or None if it never does."""
        return None

    def _place_within(self, row: int, index: bool) -> str:
        """A row's place, such as "line 7", without the name of the table."""
        first_column = next(iter(self._in_memory.values()), None)
        return arrays.place_in(first_column if index else None)(row)


def first_table_by_column(tables: Iterable[SourceTable]) -> dict[str, SourceTable]:
    """The column names of several tables, each with the first table that has it in any spelling."""
    first_with_header: dict[tuple[str, ...], SourceTable] = {}  # many files mostly share one
    for table in tables:
        first_with_header.setdefault(tuple(table.names), table)
    holders: dict[str, SourceTable] = {}
    for table in first_with_header.values():
        seen = NameIndex("column", holders)
        holders |= {name: table for name in table.names if seen.get(name) is None}
    return holders


def _with_arrays(store: Store, whole_columns: Part) -> Store:
    """A view of the store in which each part also has its rows of some whole columns."""

    def extended(part: Part, start: int) -> Part:
        return part | rows_of(whole_columns, slice(start, start + size_of(part)))

    return store.view(extended)


def _with_constants(store: Store, row: Part) -> Store:
    """A view of the store in which every row also has the values of this one row."""

    def extended(part: Part, _: int) -> Part:
        return part | rows_of(row, np.zeros(size_of(part), np.intp))

    return store.view(extended)


def _head_of(column: Any) -> Any:
    """The first values of the user's array, by position even where pandas has an index."""
    return getattr(column, "iloc", column)[:HEAD_ROWS]
