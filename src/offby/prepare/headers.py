"""What can be known of tables before their rows are read: names, and the first values."""

import calendar
from collections import Counter
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from offby.array_types import ArrowArray, Floats
from offby.errors import Names, OffbyError
from offby.layout.evidence import Kind
from offby.prepare.values import is_date, plain, texts_of
from offby.read.dates import orders_of
from offby.read.labels import is_number
from offby.read.table import SourceTable, holders_of


class Columns:
    """The columns of several tables as one list. The first table with a column speaks for it."""

    def __init__(self, tables: list[SourceTable]) -> None:
        self.tables, self._tables = len(tables), tables
        self.are_files = all(table.is_file for table in tables)
        self._holders = holders_of(tables)
        self._numeric: dict[str, bool] = {}
        self._heads: dict[str, Any] = {}
        self.names = [  # those that are not blank or doubled
            name
            for table in dict.fromkeys(self._holders.values())
            for name in table.unambiguous_names()
            if self._holders.get(name) is table
        ]
        self._index = Names("column", self._holders)

    def has(self, name: str) -> bool:
        return self._index.get(name) is not None

    def find(self, name: str) -> str:
        name = self._index.find(name)
        return self._holders[name].find(name)

    @cached_property
    def _alike(self) -> dict[SourceTable, int]:
        """One table for each list of names, with how many have that list."""
        lists = Counter(tuple(table.names) for table in self._tables)
        firsts = {tuple(table.names): table for table in reversed(self._tables)}
        return {firsts[names]: count for names, count in lists.items()}

    def holders(self, name: str) -> int:
        alike = self._alike.items()
        return sum(n for table, n in alike if table.has(name) and table.names.count(name) < 2)

    def leading(self) -> str | None:
        first = self._tables[0] if self._tables else SourceTable([])
        if first.names.count("") == 1:
            return ""
        return first.names[0] if first.is_file and first.names[0] in self.names else None

    def are_periods(self, columns: list[str]) -> list[str]:
        months = {name.casefold() for name in (*calendar.month_abbr[1:], *calendar.month_name[1:])}
        return [name for name in columns if name.casefold() in months or orders_of(name)]

    def holds_numbers(self, name: str) -> bool:
        tables = (table for table in self._alike if table.has(name))
        return all(table.looks_numeric(table.find(name)) for table in tables)

    def is_numeric(self, name: str) -> bool:
        if name not in self._numeric:
            self._numeric[name] = self._holders[name].looks_numeric(name)
        return self._numeric[name]

    def holds_text(self, name: str) -> bool:
        return self._holders[name].holds_text(name)

    def writes_labels_once(self, name: str) -> bool:
        head = self._head(name)
        labels = texts_of(head.drop_null()) if self.kind(name) == "text" else []
        return 1 < len(set(labels)) == len(labels) <= 2 * head.null_count and head[0].is_valid

    def kind(self, name: str) -> Kind:
        return kind_of(self._head(name))

    def kinds(self, name: str) -> list[Kind]:
        return [kind_of(_head_of(table, name)) for table in self._tables if table.has(name)]

    def first_labels(self, name: str) -> list[str]:
        return texts_of(self._head(name).drop_null())

    def first_numbers(self, name: str) -> Floats | None:
        head = self._head(name)
        return plain(head) if is_number(head.type) else None

    def nearly_agree(self, name: str) -> bool:
        heads = (_head_of(table, name) for table in self._tables[:2] if table.has(name))
        firsts = [plain(head) for head in heads if is_number(head.type)]
        if len(firsts) < 2 or len(firsts[0]) != len(firsts[1]) or len(np.unique(firsts[0])) < 10:
            return False
        with np.errstate(all="ignore"):
            return bool((abs(firsts[0] - firsts[1]) < 0.01 * firsts[0].std()).all())

    def _head(self, name: str) -> Any:
        if name not in self._heads:
            self._heads[name] = _head_of(self._holders[name], name)
        return self._heads[name]


def kind_of(labels: ArrowArray) -> Kind:
    if pa.types.is_null(labels.type):
        return "blank"
    if is_date(labels):
        return "date"
    if pa.types.is_duration(labels.type):
        return "whole"
    if not is_number(labels.type):
        return "text"
    with np.errstate(invalid="ignore"):
        return "number" if (plain(labels.drop_null()) % 1).any() else "whole"


def _head_of(table: SourceTable, name: str) -> Any:
    """Blank for a column that cannot label rows."""
    try:
        return table.head(table.find(name))
    except OffbyError:
        return pa.nulls(0)
