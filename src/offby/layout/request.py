"""What the user asks of the rows, beyond how to read them."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

GRAINS = ("hour", "day", "week", "month", "quarter", "year")


class Term(NamedTuple):
    """A key of `by` or `sum_to`. The horizon has no column until the layout gives it one."""

    name: str
    column: str | None
    grain: str | None = None


@dataclass(frozen=True)
class Request:
    """Columns as the tables spell them. An array has become a column too."""

    by: dict[str, tuple[Term, ...]] = field(default_factory=dict)
    sum_to: tuple[Term, ...] = ()
    show: tuple[str, ...] = ()
    explored: tuple[str, ...] = ()
    arrays: dict[str, Any] = field(default_factory=dict)
    array_names: dict[str, str] = field(default_factory=dict)  # what to call each
    named: frozenset[str] = frozenset()  # by a keyword, so that they must be readable

    def shown(self, column: str) -> str:
        return self.array_names.get(column, column)

    @property
    def by_columns(self) -> list[str]:
        return [term.column for terms in self.by.values() for term in terms if term.column]

    @property
    def labels(self) -> list[str]:
        summed = (term.column for term in self.sum_to if term.column)
        return [*self.by_columns, *summed, *self.show, *self.explored]
