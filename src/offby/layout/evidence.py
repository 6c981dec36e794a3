"""What the rules may ask about tables. No answer about rows depends on their order or number.

The rules import no reader and no engine: `offby.evidence` and `offby.prepare` give the answers.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Protocol, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from offby.array_types import ArrowArray, Floats, Indices, Mask
from offby.layout.request import Request
from offby.results.layout import Layout

Counts = Indices
Kind = Literal["whole", "number", "date", "text", "blank"]  # a "number" column has fractions
Basis = tuple[tuple[str, ...], bool]  # what tells a case: keys, and whether the actual value does
BY_ACTUAL: Basis = ((), True)  # rows with the same actual value count as one case
FILE = "\0file"  # stands for a column that holds each row's file


def by_keys(keys: Sequence[str]) -> Basis:
    """The basis on which rows with the same keys count as one case, whatever their values."""
    return tuple(keys), False


class Header(Protocol):
    """The columns of some tables, as their names and first rows show them."""

    names: list[str]  # those that are not blank or doubled
    tables: int  # how many
    are_files: bool  # and none is a frame

    def has(self, name: str) -> bool:
        """Whether a column has this name, or just one has it in another case or spacing."""

    def find(self, name: str) -> str:
        """A column's name as the tables spell it. A name that fits no one column is refused."""

    def holders(self, name: str) -> int:
        """How many of the tables have the column."""

    def leading(self) -> str | None:
        """The first column, where a table's totals row is apt to have its label.

        That is "" for an unnamed index, and None for a frame without one.
        """

    def are_periods(self, columns: list[str]) -> list[str]:
        """The columns that are named after a date or a month, as those of a pivot table are."""

    def holds_numbers(self, name: str) -> bool:
        """Whether the column looks numeric in every table that has it."""

    def is_numeric(self, name: str) -> bool:
        """Whether the column looks numeric in the first table that has it."""

    def holds_text(self, name: str) -> bool:
        """Whether the column holds text in the first table that has it."""

    def writes_labels_once(self, name: str) -> bool:
        """Whether each of the column's labels comes once, and blanks stand for the one above."""

    def kind(self, name: str) -> Kind:
        """The kind of the column's first values, in the first table that has it."""

    def kinds(self, name: str) -> list[Kind]:
        """The kind of the column's first values, in each of the tables that have it."""

    def first_labels(self, name: str) -> list[str]:
        """The column's first values as text, without the blanks."""

    def first_numbers(self, name: str) -> Floats | None:
        """The column's first values, or None unless they are numbers."""

    def nearly_agree(self, name: str) -> bool:
        """Whether two tables begin with the same numbers in a column, but for rounding."""


@dataclass(frozen=True)
class Headers:
    """The header of all the scored tables together, and that of each kind of table."""

    every: Header  # of the predictions and the actual values, but not of the history
    predictions: Header
    actuals: Header  # `predictions` itself, where the actual values have no table of their own
    history: Header | None

    @property
    def has_actuals_table(self) -> bool:
        """Whether the actual values come in a table of their own, as with --actuals."""
        return self.actuals is not self.predictions


def label_texts(labels: ArrowArray) -> list[str]:
    """Some labels of a census as a list. They are all text, since even a blank is spelled out."""
    return cast("list[str]", labels.to_pylist())


@dataclass(frozen=True)
class Census:
    """A column's labels, with the rows and the values under each.

    Of a column with too many labels to list, only a blank and those that may mark totals are
    listed. The counts and sums have one more entry than `labels`, for the rows of all the others.
    """

    labels: ArrowArray
    rows: Counts
    rows_with_values: Counts  # rows that have a value
    sums: Floats
    absolute_sums: Floats  # sums of absolute values

    @property
    def is_complete(self) -> bool:
        """Whether every label of the column is listed, so that the last entry has no rows."""
        return not self.rows[-1]

    def entries_of(self, labels: list[str]) -> Mask:
        """Which entries are those of some labels."""
        if not labels:
            return np.zeros(len(self.rows), bool)
        return np.append(pc.is_in(self.labels, pa.array(labels, self.labels.type)), False)

    def rows_with(self, label: str) -> int:
        """How many rows have a label."""
        return int(self.rows[self.entries_of([label])].sum())


@dataclass(frozen=True)
class Crossing:
    """A request for a contingency table: how often each case comes under each label of `side`."""

    keys: tuple[str, ...]  # that tell a case
    with_actual: bool  # whether the actual value is one more key
    side: str | None  # None counts each case's rows all together


@dataclass(frozen=True)
class Tally:
    """The filled cells of a table of cases by sides, for the cases with the lowest hashes."""

    cases: Counts  # numbered from 0, as are the sides
    sides: Counts
    counts: Counts  # of rows


@dataclass(frozen=True)
class Duplicates:
    """The rows whose keys are another row's too, among all that have an actual value."""

    rows: int  # beyond the first of each
    share_agreeing: float  # the share of such groups of rows that have one actual value
    places: tuple[str, ...]  # of two such rows


@dataclass(frozen=True)
class Supposition:
    """A claim to test: the rows with each of `labels` add up those with that label's `members`."""

    column: str
    labels: list[str]
    members: list[list[str] | None]  # for each label; None stands for all that are not in `labels`
    times: int = 1  # more where the members are of several levels, each of which has the whole sum


@dataclass(frozen=True)
class SumCheck:
    """How a supposition fared: for each of its labels, counts of the rows that have it."""

    checked: Counts
    unchecked: Counts  # which had no rows to add up
    not_sums: Counts  # checked, and not the sum of their members
    not_means: Counts  # checked, and not their mean
    proofs: Counts  # sums of several values that are not 0


@dataclass(frozen=True)
class SumRow:
    """A row whose value is the sum of the others in its table, or a half or a third of that."""

    place: str
    others: int  # how many other rows have a value that is not 0
    times: int  # how often the others hold it
    prediction_agrees: bool | None  # whether its prediction is such a sum too; None without one


class RowEvidence(Protocol):
    """A stack: the rows of the tables with the same columns of predictions, or of the actuals."""

    name: str  # for messages
    files: list[str]
    file_sizes: list[int]  # in rows
    are_parts: bool  # whether it is one table, or its files are the parts of one
    value: str  # the column that is added up: the actual values, if it has those
    has_actual: bool

    def has(self, column: str) -> bool:
        """Whether it has the column, and that was read as labels."""

    def kind(self, column: str) -> Kind:
        """The kind of a column's labels, by a sample of all the rows."""

    def blanks(self, columns: Sequence[str]) -> dict[str, int]:
        """How many rows are blank in each column."""

    def precedes(self, earlier: str, later: str) -> bool:
        """Whether both columns hold dates, and in no row is the first after the second."""

    def draw(self, columns: Sequence[str]) -> dict[str, Floats]:
        """A sample of rows, as numbers, in those of the columns that it has.

        The rows are those whose first two columns hash lowest, so that their order does not matter.
        """

    def census(self, columns: Sequence[str]) -> dict[str, Census]:
        """Each column's labels, with the number of rows and the sum of `value` under each."""

    def tallies(self, crossings: Sequence[Crossing]) -> list[Tally]:
        """The table of cases by sides that each crossing asks for, all from one pass."""

    def repeats(self, keys: Sequence[str]) -> Duplicates:
        """The rows that these keys fail to tell apart. `FILE` and the actual may be keys too."""

    def checksums(self, column: str) -> tuple[int, int]:
        """Two hashes of a column's labels: one of them in their order, and one in any order."""

    def place_of(self, column: str, label: str) -> str:
        """Where the user finds the first row with a label."""

    def filled(self, supposed: Supposition, columns: Sequence[str]) -> list[str]:
        """Those of the columns that have a label in at least half of the supposed totals."""

    def combinations(self, columns: Sequence[str]) -> set[tuple[str, ...]]:
        """The labels that occur together in columns that have few, or at least 100 of those."""

    def sums_by_key(self, supposed: Supposition, keys: Sequence[str]) -> SumCheck:
        """A check of each supposed total against the member rows that have the same keys."""

    def sums_in_place(self, supposed: Supposition) -> SumCheck:
        """A check of each supposed total against the rows above or below it, as in a sheet."""

    def sum_rows(self) -> list[SumRow]:
        """The single rows that hold the sum of the others in their table, by values alone."""


def census_of(rows: RowEvidence, column: str) -> Census:
    """The census of a single column."""
    return rows.census([column])[column]


def labels_of(rows: RowEvidence, column: str) -> list[str]:
    """All the labels of a column, sorted, or none where it has too many to list."""
    census = census_of(rows, column)
    return sorted(label_texts(census.labels)) if census.is_complete else []


class Evidence(Protocol):
    """Some tables, which are read once."""

    files: list[str]  # of predictions
    actual_files: list[str]

    def headers(self, layout: Layout) -> Headers:
        """The headers of the files that the layout scores."""

    def may_pair(self, layout: Layout) -> bool:
        """Whether the layout scores several tables that are not just the parts of one."""

    def columns_of(self, file: str) -> list[str]:
        """The names of the columns in one file of predictions, whether or not it is scored."""

    def read(
        self, layout: Layout, request: Request, labels: Sequence[str], past: Sequence[str]
    ) -> None:
        """Read the columns that the layout and the request use, before any question about rows.

        `labels` are further columns of the tables to read as labels, and `past` of the history.
        """

    def rows(self, layout: Layout, held_out: bool = False) -> list[RowEvidence]:
        """The stacks, without the rows that the layout filters out or takes for totals.

        Any table of actual values comes first. With `held_out`, only the scored split is left.
        """

    def history(self, layout: Layout) -> RowEvidence:
        """The rows of the training values, without those that the layout takes for totals."""
