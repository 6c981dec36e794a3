"""The evidence of one stack of tables: each question about its rows, answered by a fold."""

import operator
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from offby.array_types import Floats, Hashes, Indices
from offby.engine.parts import Part, labels_in
from offby.evidence import census, draws, keyed_sums, subtotals, sum_rows, tallies
from offby.layout.evidence import (
    Census,
    Crossing,
    Duplicates,
    Kind,
    SumCheck,
    SumRow,
    Supposition,
    Tally,
)
from offby.prepare.filters import rows_with_label
from offby.prepare.headers import kind_of
from offby.prepare.repeats import KeyReader, repeats_in
from offby.prepare.stack import Stack, input_positions
from offby.prepare.values import as_numpy, combination_codes, first_rows, hashed, texts_of
from offby.read.columns import Label, Number
from offby.read.table import SourceTable

_MOST_COMBINATIONS = 100  # from each part


class StackRows:
    """The `RowEvidence` of a stack. It remembers the answers that several rules ask for."""

    def __init__(self, stack: Stack, actual: str | None, points: list[str]) -> None:
        """`actual` and `points` are its columns of actual values, if any, and of predictions."""
        self._stack, self._actual, self._points = stack, actual, points
        self.name = stack.name
        self.files = [table.source for table in stack.tables]
        self.file_sizes: list[int] = np.diff(stack.starts).tolist()
        self.are_parts = are_parts_of_one(stack.tables)
        self.has_actual = actual is not None
        first_point = points[0] if points else ""
        self.value = actual or first_point  # the column that is added up
        label_columns = [column for column in stack.columns if isinstance(column, Label)]
        self._labels = {column.name for column in label_columns if stack.has(column.name)}
        self._kinds: dict[str, Kind] = {}
        self._blanks: dict[str, int] = {}
        self._censuses: dict[str, Census] = {}
        self._tallies: dict[Crossing, Tally] = {}

    def has(self, column: str) -> bool:
        """Whether it has the column, and that was read as labels."""
        return column in self._labels

    def kind(self, column: str) -> Kind:
        """What a column of labels holds, such as dates or text, as the sample shows it."""
        if column not in self._kinds:
            self._kinds[column] = kind_of(labels_in(self._stack.store.sample, Label(column)))
        return self._kinds[column]

    def blanks(self, columns: Sequence[str]) -> dict[str, int]:
        """How many rows are blank in each of some columns of labels."""
        uncounted = [name for name in columns if name not in self._blanks]

        def count_blanks(part: Part, _start: int) -> Indices:
            return np.array([labels_in(part, Label(name)).null_count for name in uncounted])

        if uncounted:
            counts = self._stack.store.reduce(count_blanks, operator.add)
            self._blanks |= zip(uncounted, counts.tolist(), strict=True)
        return {name: self._blanks[name] for name in columns}

    def precedes(self, earlier: str, later: str) -> bool:
        """Whether both hold dates, and no row's first is after its second, as with a cutoff."""

        def is_in_order(part: Part, _start: int) -> bool:
            firsts, seconds = labels_in(part, Label(earlier)), labels_in(part, Label(later))
            return not (as_numpy(firsts) > as_numpy(seconds)).any()

        are_dates = self.kind(earlier) == self.kind(later) == "date"
        return are_dates and bool(self._stack.store.fold(is_in_order, bool.__and__))

    def draw(self, columns: Sequence[str]) -> dict[str, Floats]:
        """Those of these columns that it has, as numbers, in the rows whose first two hash lowest.

        The first names the actual values. Where those are in other tables, a column of that name
        here is left out, unless it holds predictions.
        """
        stack = self._stack
        left_out = set() if self.has_actual else set(columns[:1]) - set(self._points)
        held: dict[str, Number | Label] = {}
        for name in columns:
            if stack.has(name) and name not in left_out:
                held[name] = Number(name) if Number(name) in stack.columns else Label(name)
        return draws.draw(stack.store, held) if held else {}

    def census(self, columns: Sequence[str]) -> dict[str, Census]:
        """Each column's labels, with the rows and the sum of `value` under each."""
        uncounted = [name for name in columns if name not in self._censuses]
        self._censuses |= census.censuses(self._stack.store, uncounted, Number(self.value))
        return {name: self._censuses[name] for name in columns}

    def tallies(self, crossings: Sequence[Crossing]) -> list[Tally]:
        """For each crossing, how often some sampled cases come under each label of its side."""
        # To hash the cases is most of the work, so their tally with no side is made now too.
        wanted = [*crossings, *(replace(crossing, side=None) for crossing in crossings)]
        untallied = [asked for asked in dict.fromkeys(wanted) if asked not in self._tallies]
        points = tuple(map(Number, self._points))
        reader = KeyReader(self._actual, self._stack.starts)
        new_tallies = tallies.tallies(self._stack.store, reader, points, untallied)
        self._tallies |= zip(untallied, new_tallies, strict=True)
        return [self._tallies[crossing] for crossing in crossings]

    def repeats(self, keys: Sequence[str]) -> Duplicates:
        """How many rows repeat another's keys, among all that have an actual value, and where."""
        return repeats_in(self._stack, keys, self._actual)

    def checksums(self, column: str) -> tuple[int, int]:
        """Checksums of a column's labels in their order, and in any order.

        They tell whether another stack has the same labels, and whether its rows line up.
        """

        def sums_of_hashes(part: Part, start: int) -> Hashes:
            """The wrapping sums of the labels' hashes, with their positions and without."""
            hashes = hashed([part[Label(column)]])
            places = np.arange(start, start + len(hashes), dtype=np.uint64)
            return np.array([hashed([hashes, places]).sum(), hashes.sum()])

        in_order, in_any_order = self._stack.store.reduce(sums_of_hashes, operator.add).tolist()
        return in_order, in_any_order

    def place_of(self, column: str, label: str) -> str:
        """Where the user finds the first row with a label, which some row must have."""

        def first_position(part: Part, start: int) -> list[int]:
            return list(input_positions(part, start)[rows_with_label(column, (label,), part)][:1])

        return self._stack.place(int(self._stack.store.reduce(first_position, list.__add__)[0]))

    def filled(self, supposed: Supposition, columns: Sequence[str]) -> list[str]:
        """Those of the columns that have a label in at least half of the supposed totals' rows."""

        def count_totals_and_blanks(part: Part, _start: int) -> Indices:
            """The rows of supposed totals, and then how many of them each column leaves blank."""
            is_total = rows_with_label(supposed.column, tuple(supposed.labels), part)
            blanks = (labels_in(part, Label(name)).filter(is_total).null_count for name in columns)
            return np.array([is_total.sum(), *blanks])

        totals, *blanks = self._stack.store.reduce(count_totals_and_blanks, operator.add)
        return [name for name, count in zip(columns, blanks, strict=True) if 2 * count <= totals]

    def combinations(self, columns: Sequence[str]) -> set[tuple[str, ...]]:
        """The labels that occur together in some columns: all, if few, or else at least 100."""

        def combinations_in(part: Part, _start: int) -> set[tuple[str, ...]]:
            labels = [labels_in(part, Label(name)) for name in columns]
            rows = first_rows(combination_codes(labels))[:_MOST_COMBINATIONS]
            return set(zip(*(texts_of(column.take(rows)) for column in labels), strict=True))

        return self._stack.store.reduce(combinations_in, set.__or__)

    def sums_by_key(self, supposed: Supposition, keys: Sequence[str]) -> SumCheck:
        """Whether supposed totals add up the rows that have the same keys."""
        return keyed_sums.sums_by_key(self._stack.store, Number(self.value), supposed, list(keys))

    def sums_in_place(self, supposed: Supposition) -> SumCheck:
        """Whether supposed totals add up the rows above or below them, as a sheet has them."""
        return subtotals.sums_in_place(self._stack, Number(self.value), supposed)

    def sum_rows(self) -> list[SumRow]:
        """The rows that add up all the others in their table, though no label says so."""
        prediction = Number(self._points[0]) if self._points else None
        return sum_rows.sum_rows(self._stack, Number(self.value), prediction)


def are_parts_of_one(tables: list[SourceTable]) -> bool:
    """Whether these are a single table, or the parts of one that lie in a single folder."""
    wholes = {table.path.parent if table.path and table.is_a_part else table for table in tables}
    return len(wholes) <= 1
