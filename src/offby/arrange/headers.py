"""What can be known of tables before their rows are read: names, and the first values."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from offby.arrange.values import is_date, plain
from offby.errors import Names, OffbyError
from offby.read.labels import is_number
from offby.read.table import Table, holders_of

_SEARCHED = 100


class Headers:
    """The columns of several tables as one list. The first table with a column speaks for it."""

    def __init__(self, tables: list[Table]) -> None:
        self.tables = len(tables)
        self._holders = holders_of(tables)
        self._numeric: dict[str, bool] = {}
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

    def is_numeric(self, name: str) -> bool:
        if name not in self._numeric:
            self._numeric[name] = self._holders[name].looks_numeric(name)
        return self._numeric[name]

    def holds_text(self, name: str) -> bool:
        return self._holders[name].holds_text(name)

    def text_heads(self, among: list[str]) -> dict[str, Any]:
        """The first different values of the text columns among the first of these."""
        heads = {name: self.head(name) for name in among[:_SEARCHED] if self.holds_text(name)}
        return {name: head.unique() for name, head in heads.items() if head is not None}

    def holds_dates(self, name: str) -> bool:
        return (head := self.head(name)) is not None and is_date(head)

    def head(self, name: str, table: Table | None = None) -> Any:
        """None for a column that cannot label rows."""
        table = self._holders[name] if table is None else table
        try:
            return table.head(table.find(name))
        except OffbyError:
            return None

    def side_by_side(self, first: str, second: str) -> NDArray[Any] | None:
        """The first complete rows of two columns of one table, both of numbers or both of dates."""
        table = self._holders.get(second)
        if table is None or not table.has(first):
            return None
        a, b = self.head(first, table), self.head(second)
        if a is None or b is None or len(a) != len(b):
            return None
        if not (is_date(a) and is_date(b)) and not (is_number(a.type) and is_number(b.type)):
            return None
        both = np.array([plain(a), plain(b)])
        return both[:, np.isfinite(both).all(axis=0)]
