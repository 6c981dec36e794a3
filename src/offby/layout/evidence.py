"""What the rules may ask about tables. No answer about rows depends on their order or number."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from offby.array_types import ArrowArray, Floats, Indices, Mask
from offby.layout.request import Request
from offby.results.layout import Layout

Counts = Indices
Kind = Literal["whole", "number", "date", "text", "blank"]
Basis = tuple[tuple[str, ...], bool]  # what tells a case: keys, and whether the actual value does
FILE = "\0file"  # stands for a column that holds each row's file


class Header(Protocol):
    """The columns of some tables, as their names and first rows show them."""

    names: list[str]  # those that are not blank or doubled
    tables: int
    are_files: bool

    def has(self, name: str) -> bool: ...

    def find(self, name: str) -> str: ...

    def holders(self, name: str) -> int:
        """How many of the tables have the column."""

    def leading(self) -> str | None:
        """The first column, where a table's totals row is apt to have its label."""

    def are_periods(self, columns: list[str]) -> list[str]:
        """Those that are named after a date or a month."""

    def holds_numbers(self, name: str) -> bool:
        """In every table that has the column."""

    def is_numeric(self, name: str) -> bool: ...

    def holds_text(self, name: str) -> bool: ...

    def writes_labels_once(self, name: str) -> bool:
        """Whether its text comes once, and blanks stand for the label above them."""

    def kind(self, name: str) -> Kind: ...

    def kinds(self, name: str) -> list[Kind]:
        """In each of the tables that have the column."""

    def first_labels(self, name: str) -> list[str]: ...

    def first_numbers(self, name: str) -> Floats | None: ...

    def nearly_agree(self, name: str) -> bool:
        """Whether two tables begin with the same numbers in a column, but for rounding."""


@dataclass(frozen=True)
class Headers:
    """`actuals` is `predictions` itself where the actual values have no table of their own."""

    every: Header
    predictions: Header
    actuals: Header
    history: Header | None

    @property
    def apart(self) -> bool:
        return self.actuals is not self.predictions


@dataclass(frozen=True)
class Census:
    """A column's labels, with the rows and the values under each. A last entry has all others.

    Of a column with too many labels to list, only a blank and those that may mark totals are.
    """

    labels: ArrowArray
    rows: Counts
    valued: Counts  # rows that have a value
    sums: Floats
    sizes: Floats  # sums of absolute values

    @property
    def is_complete(self) -> bool:
        return not self.rows[-1]

    def among(self, labels: list[str]) -> Mask:
        """Which entries are those of some labels."""
        if not labels:
            return np.zeros(len(self.rows), bool)
        return np.append(pc.is_in(self.labels, pa.array(labels, self.labels.type)), False)


@dataclass(frozen=True)
class Crossing:
    """Asks how often each case comes under each label of `side`."""

    keys: tuple[str, ...]
    with_actual: bool  # whether the actual value is one more key
    side: str | None


@dataclass(frozen=True)
class Tally:
    """The cells of a table of cases by sides, for the cases with the lowest hashes."""

    cases: Counts  # numbered from 0, as are the sides
    sides: Counts
    counts: Counts


@dataclass(frozen=True)
class Repeats:
    """Of all rows that have an actual value, those whose keys are another's too."""

    rows: int  # beyond the first of each
    agreeing: float  # the share of such groups of rows that have one actual value
    places: tuple[str, ...]  # of two such rows


@dataclass(frozen=True)
class Supposition:
    """That the rows with each of `labels` add up those with its `members`, or else all others."""

    column: str
    labels: list[str]
    members: list[list[str] | None]
    times: int = 1  # more where the members are of several levels, each of which has the whole sum


@dataclass(frozen=True)
class SumCheck:
    """For each supposed total, counts of its rows."""

    checked: Counts
    unchecked: Counts  # which had no rows to add up
    not_sums: Counts
    not_means: Counts
    proofs: Counts  # sums of several values that are not 0


@dataclass(frozen=True)
class SumRow:
    """A row whose value is the sum of the others in its table, or a half or a third of that."""

    place: str
    others: int  # whose values are not 0
    times: int  # how often the others hold it
    prediction_agrees: bool | None  # None where it has none


class RowEvidence(Protocol):
    """The rows of the tables that hold the same columns of predictions, or the actual values."""

    name: str
    files: list[str]
    file_sizes: list[int]
    are_parts: bool  # of one table
    value: str  # the column that is added up: the actual values, if it has those
    has_actual: bool

    def has(self, column: str) -> bool:
        """Whether it has the column, and that was read as labels."""

    def kind(self, column: str) -> Kind: ...

    def blanks(self, columns: Sequence[str]) -> dict[str, int]: ...

    def precedes(self, earlier: str, later: str) -> bool:
        """Whether both hold dates, and no row's first is after its second."""

    def draw(self, columns: Sequence[str]) -> dict[str, Floats]:
        """Those of these columns that it has, in the rows whose first two hash lowest."""

    def census(self, columns: Sequence[str]) -> dict[str, Census]: ...

    def tallies(self, crossings: Sequence[Crossing]) -> list[Tally]: ...

    def repeats(self, keys: Sequence[str]) -> Repeats: ...

    def checksums(self, column: str) -> tuple[int, int]:
        """Of its labels in their order, and in any order."""

    def place_of(self, column: str, label: str) -> str:
        """Where the user finds the first row with a label."""

    def filled(self, supposed: Supposition, columns: Sequence[str]) -> list[str]:
        """Those of the columns that have a label in at least half of the supposed totals."""

    def combinations(self, columns: Sequence[str]) -> set[tuple[str, ...]]:
        """The labels that occur together in columns that have few, or at least 100 of those."""

    def sums_by_key(self, supposed: Supposition, keys: Sequence[str]) -> SumCheck:
        """Against the rows that have the same keys."""

    def sums_in_place(self, supposed: Supposition) -> SumCheck:
        """Against the rows above or below, as a sheet has them."""

    def sum_rows(self) -> list[SumRow]: ...


class Evidence(Protocol):
    """Some tables, which are read once."""

    files: list[str]  # of predictions
    actual_files: list[str]

    def headers(self, layout: Layout) -> Headers:
        """Of the files that it scores."""

    def may_pair(self, layout: Layout) -> bool:
        """Whether it scores several tables that are not just the parts of one."""

    def columns_of(self, file: str) -> list[str]: ...

    def read(
        self, layout: Layout, request: Request, labels: Sequence[str], past: Sequence[str]
    ) -> None:
        """The columns that those use, and further labels of the tables and of the history."""

    def rows(self, layout: Layout, held_out: bool = False) -> list[RowEvidence]:
        """Without the rows that it filters out or takes for totals. Any actuals come first."""

    def history(self, layout: Layout) -> RowEvidence: ...
