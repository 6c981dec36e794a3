"""Which columns to read from a table, and whether as numbers or as labels.

`Number` and `Label` are the keys of a part's columns, so one column can be read in both ways.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Protocol


@dataclass(frozen=True)
class Number:
    """The key of a column read as numbers: a NumPy array, with NaN for a missing value."""

    name: str


@dataclass(frozen=True)
class Label:
    """The key of a column read to group, order or identify rows.

    It is an Arrow array, with null for a missing value.
    """

    name: str


class _NamedColumns(Protocol):
    """A table that finds its columns by name, in any case or spacing, as `SourceTable` does."""

    def has(self, name: str) -> bool:
        """Whether the name matches a column."""

    def find(self, name: str) -> str:
        """The matching column's name, as the table spells it."""


@dataclass(frozen=True)
class Wanted:
    """A request for columns. It maps each key in the parts to the column's name in the table."""

    numbers: dict[Number, str]
    labels: dict[Label, str]
    optional: frozenset[Label] = frozenset()  # left blank, not refused, if they cannot label rows
    shown: frozenset[str] = frozenset()  # the labels that only name groups
    # Labels that are only searched. Where one holds measurements, its spelling is of no account.
    features: frozenset[str] = frozenset()
    verbatim: bool = False  # labels of text are to be copied: none is trimmed, or taken as missing

    @property
    def names(self) -> list[str]:
        """The table's columns to read, each once, with the numbers first."""
        return list(dict.fromkeys([*self.numbers.values(), *self.labels.values()]))

    def as_named_in(self, table: _NamedColumns) -> "Wanted":
        """The request for those columns that a table has, by the names that it gives them.

        The keys stay the same, so that files which differ in case or spacing can be stacked.
        """
        return replace(
            self,
            numbers={c: table.find(name) for c, name in self.numbers.items() if table.has(name)},
            labels={c: table.find(name) for c, name in self.labels.items() if table.has(name)},
        )

    def limited_to(self, names: Collection[str]) -> "Wanted":
        """The request for only those columns that have one of these names in the table."""
        return replace(
            self,
            numbers={column: name for column, name in self.numbers.items() if name in names},
            labels={column: name for column, name in self.labels.items() if name in names},
        )
