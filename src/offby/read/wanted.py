"""The two ways to read a column."""

from dataclasses import dataclass, replace
from typing import Any


@dataclass(frozen=True)
class Number:
    """A NumPy array, with NaN for a missing value."""

    name: str


@dataclass(frozen=True)
class Label:
    """An Arrow array that groups, orders or identifies rows, with null for a missing value."""

    name: str


@dataclass(frozen=True)
class Wanted:
    """For each column of a part, the table's own spelling of its name."""

    numbers: dict[Number, str]
    labels: dict[Label, str]
    optional: frozenset[Label] = frozenset()  # blank, where they cannot label rows
    shown: frozenset[str] = frozenset()  # the labels that only name groups
    # Labels that are only searched. Where one holds measurements, its spelling is of no account.
    features: frozenset[str] = frozenset()
    verbatim: bool = False  # labels of text are to be copied: none is trimmed, or taken as missing

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys([*self.numbers.values(), *self.labels.values()]))

    def spelled_by(self, table: Any) -> "Wanted":
        """Those that a table has, by the names that it gives them."""
        return replace(
            self,
            numbers={c: table.find(name) for c, name in self.numbers.items() if table.has(name)},
            labels={c: table.find(name) for c, name in self.labels.items() if table.has(name)},
        )

    def among(self, names: set[str]) -> "Wanted":
        return replace(
            self,
            numbers={column: name for column, name in self.numbers.items() if name in names},
            labels={column: name for column, name in self.labels.items() if name in names},
        )
