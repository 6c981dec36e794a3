"""The two ways to read a column."""

from dataclasses import dataclass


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

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys([*self.numbers.values(), *self.labels.values()]))

    def among(self, names: set[str]) -> "Wanted":
        return Wanted(
            {column: name for column, name in self.numbers.items() if name in names},
            {column: name for column, name in self.labels.items() if name in names},
            self.optional,
        )
