"""What can be known of tables before their rows are read: names, and the first values."""

import calendar
from collections import Counter
from functools import cached_property

import numpy as np
import pyarrow as pa

from offby.array_types import ArrowArray, Floats
from offby.errors import NameIndex, OffbyError
from offby.layout.evidence import Kind
from offby.prepare.values import as_numpy, is_date, texts_of
from offby.read.dates import date_formats_of
from offby.read.label_arrays import is_number
from offby.read.table import SourceTable, first_table_by_column

_FEWEST_VALUES_TO_COMPARE = 10  # distinct ones. Fewer could agree by chance
_ROUNDING_SLACK = 0.01  # of a standard deviation


class CombinedHeader:
    """The columns of several tables as one list: the `Header` that the rules of a layout ask.

    The first table with a column speaks for it, unless a method says otherwise.
    """

    def __init__(self, tables: list[SourceTable]) -> None:
        self.tables = len(tables)
        self.are_files = all(table.is_file for table in tables)
        self._tables = tables
        self._first_holder = first_table_by_column(tables)
        self._index = NameIndex("column", self._first_holder)
        self._is_numeric: dict[str, bool] = {}
        self._heads: dict[str, ArrowArray] = {}
        self.names: list[str] = []  # those that are not blank or doubled
        for table in dict.fromkeys(self._first_holder.values()):
            unambiguous = table.unambiguous_names()
            self.names += [name for name in unambiguous if self._first_holder.get(name) is table]

    def has(self, name: str) -> bool:
        """Whether some table has the column, in any case or spacing."""
        return self._index.get(name) is not None

    def find(self, name: str) -> str:
        """A column's name as its table spells it. One that is unknown or doubled is refused."""
        name = self._index.find(name)
        return self._first_holder[name].find(name)

    @cached_property
    def _representatives(self) -> dict[SourceTable, int]:
        """The first table with each list of names, and how many tables have that list.

        Thousands of files with one header are then asked about once.
        """
        counts = Counter(tuple(table.names) for table in self._tables)
        firsts = {tuple(table.names): table for table in reversed(self._tables)}
        return {firsts[names]: count for names, count in counts.items()}

    def holders(self, name: str) -> int:
        """How many of the tables have the column, and have it only once."""
        return sum(
            count
            for table, count in self._representatives.items()
            if table.has(name) and table.names.count(name) < 2
        )

    def leading(self) -> str | None:
        """The column where a totals row is apt to have its label: an index, or a file's first."""
        first = self._tables[0] if self._tables else SourceTable([])
        if first.names.count("") == 1:
            return ""
        return first.names[0] if first.is_file and first.names[0] in self.names else None

    def are_periods(self, columns: list[str]) -> list[str]:
        """Those of the columns that are named after a date or a month, as a pivot table's are."""
        months = {name.casefold() for name in (*calendar.month_abbr[1:], *calendar.month_name[1:])}
        return [name for name in columns if name.casefold() in months or date_formats_of(name)]

    def holds_numbers(self, name: str) -> bool:
        """Whether the column begins with numbers under every list of names that includes it."""
        tables = (table for table in self._representatives if table.has(name))
        return all(table.looks_numeric(table.find(name)) for table in tables)

    def is_numeric(self, name: str) -> bool:
        """Whether the column begins with numbers, in the first table that has it."""
        if name not in self._is_numeric:
            self._is_numeric[name] = self._first_holder[name].looks_numeric(name)
        return self._is_numeric[name]

    def holds_text(self, name: str) -> bool:
        """Whether the column holds text, as its stored type or else its first values show."""
        return self._first_holder[name].holds_text(name)

    def writes_labels_once(self, name: str) -> bool:
        """Whether each text comes once, and blanks below stand for it, as in a pivot table."""
        if self.kind(name) != "text":
            return False
        head = self._head(name)
        labels = texts_of(head.drop_null())
        are_distinct = len(labels) > 1 and len(set(labels)) == len(labels)
        has_many_blanks = len(labels) <= 2 * head.null_count
        return are_distinct and has_many_blanks and bool(head[0].is_valid)

    def kind(self, name: str) -> Kind:
        """The kind of value that the column begins with, in the first table that has it."""
        return kind_of(self._head(name))

    def kinds(self, name: str) -> list[Kind]:
        """The kind of value that the column begins with, in each table that has it."""
        return [kind_of(_head_of(table, name)) for table in self._tables if table.has(name)]

    def first_labels(self, name: str) -> list[str]:
        """The column's first values as text, without blanks."""
        return texts_of(self._head(name).drop_null())

    def first_numbers(self, name: str) -> Floats | None:
        """The column's first values as floats, or None if they are not numbers."""
        head = self._head(name)
        return as_numpy(head) if is_number(head.type) else None

    def nearly_agree(self, name: str) -> bool:
        """Whether the first two tables begin with the same numbers in a column, but for rounding.

        That suggests that they hold the same cases.
        """
        heads = (_head_of(table, name) for table in self._tables[:2] if table.has(name))
        numbers = [as_numpy(head) for head in heads if is_number(head.type)]
        if len(numbers) < 2:
            return False
        first, second = numbers
        if len(first) != len(second) or len(np.unique(first)) < _FEWEST_VALUES_TO_COMPARE:
            return False
        with np.errstate(all="ignore"):
            return bool((abs(first - second) < _ROUNDING_SLACK * first.std()).all())

    def _head(self, name: str) -> ArrowArray:
        """The column's first values, typed as labels once however many rules ask."""
        if name not in self._heads:
            self._heads[name] = _head_of(self._first_holder[name], name)
        return self._heads[name]


def kind_of(labels: ArrowArray) -> Kind:
    """The kind of value in a column, in a layout's terms. Durations count as whole numbers."""
    if pa.types.is_null(labels.type):
        return "blank"
    if is_date(labels):
        return "date"
    if pa.types.is_duration(labels.type):
        return "whole"
    if not is_number(labels.type):
        return "text"
    with np.errstate(invalid="ignore"):
        return "number" if (as_numpy(labels.drop_null()) % 1).any() else "whole"


def _head_of(table: SourceTable, name: str) -> ArrowArray:
    """A table's first values in a column, or none if it cannot label rows: to look is no error."""
    try:
        head: ArrowArray = table.head(table.find(name))
    except OffbyError:
        return pa.nulls(0)
    return head
