"""The evidence of some sources, and of each stack of their rows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from offby.array_types import Floats
from offby.engine.parts import Part
from offby.evidence import census, subtotals, sum_rows, sums, tallies
from offby.layout.evidence import (
    Census,
    Crossing,
    Headers,
    Kind,
    Repeats,
    RowEvidence,
    SumCheck,
    SumRow,
    Supposition,
    Tally,
)
from offby.layout.request import Request
from offby.layout.stated import explorable
from offby.prepare.filters import labelled
from offby.prepare.headers import kind_of
from offby.prepare.repeats import KeyReader, headline_rows, repeats_in
from offby.prepare.sources import Sources
from offby.prepare.stack import Stack, positions
from offby.prepare.values import first_rows, hashed, numbered, plain, texts_of
from offby.read.columns import Label, Number
from offby.read.table import SourceTable
from offby.results.layout import Layout

_MOST_COMBINATIONS = 100


class SourceEvidence:
    def __init__(self, sources: Sources, explores: bool) -> None:
        self.sources, self._explores = sources, explores
        self.files = [table.source for table in sources.predictions]
        self.actual_files = [table.source for table in sources.actuals]
        self._rows: dict[Stack, StackRows] = {}

    def headers(self, layout: Layout) -> Headers:
        return self.sources.headers(layout)

    def may_pair(self, layout: Layout) -> bool:
        tables, truth = self.sources.scored(layout)
        return bool(truth) or not _are_parts(tables)

    def columns_of(self, file: str) -> list[str]:
        return self.sources.named([file], self.sources.predictions)[0].names

    def read(
        self, layout: Layout, request: Request, labels: Sequence[str] = (), past: Sequence[str] = ()
    ) -> None:
        explored = explorable(layout, request, self.headers(layout).every) if self._explores else ()
        self.sources.read(layout, request, labels, past, explored)

    def rows(self, layout: Layout, held_out: bool = False) -> list[RowEvidence]:
        tables, truth = self.sources.scored(layout)
        rows: list[RowEvidence] = []
        for number, whole in enumerate(self.sources.stacks(layout, tables, truth)):
            stack = headline_rows(whole, layout, held_out)
            if stack not in self._rows:
                actual = None if truth and number else layout.actual
                points = [name for name in layout.numbers if stack.has(name) and name != actual]
                files = [table.source for table in stack.tables]
                self._rows[stack] = StackRows(stack, actual, points, files)
            rows.append(self._rows[stack])
        return rows

    def history(self, layout: Layout) -> RowEvidence:
        assert layout.history is not None
        stack = self.sources.past(layout)
        return StackRows(stack, layout.history.actual, [], [t.source for t in stack.tables])


class StackRows:
    def __init__(
        self, stack: Stack, actual: str | None, points: list[str], files: list[str]
    ) -> None:
        self._stack, self._actual, self._points = stack, actual, points
        self.name, self.files, self.are_parts = stack.name, files, _are_parts(stack.tables)
        self.file_sizes: list[int] = np.diff(stack.starts).tolist()
        self.value, self.has_actual = actual or "".join(points[:1]), actual is not None
        self._labels = {c.name for c in stack.columns if isinstance(c, Label) and stack.has(c.name)}
        self._kinds: dict[str, Kind] = {}
        self._blanks: dict[str, int] = {}
        self._censuses: dict[str, Census] = {}
        self._tallies: dict[Crossing, Tally] = {}

    def has(self, column: str) -> bool:
        return column in self._labels

    def kind(self, column: str) -> Kind:
        if column not in self._kinds:
            self._kinds[column] = kind_of(self._stack.store.sample[Label(column)])
        return self._kinds[column]

    def blanks(self, columns: Sequence[str]) -> dict[str, int]:
        if new := [name for name in columns if name not in self._blanks]:
            counts = self._stack.store.fold(
                lambda part, _: np.array([part[Label(name)].null_count for name in new]), np.add
            )
            self._blanks |= zip(new, counts.tolist(), strict=True)
        return {name: self._blanks[name] for name in columns}

    def precedes(self, earlier: str, later: str) -> bool:
        def holds(part: Part, _: int) -> bool:
            return not (plain(part[Label(earlier)]) > plain(part[Label(later)])).any()

        are_dates = self.kind(earlier) == self.kind(later) == "date"
        return are_dates and bool(self._stack.store.fold(holds, bool.__and__))

    def draw(self, columns: Sequence[str]) -> dict[str, Floats]:
        stack = self._stack
        spared = () if self.has_actual else set(columns[:1]) - set(self._points)
        held: dict[str, Number | Label] = {
            name: Number(name) if Number(name) in stack.columns else Label(name)
            for name in columns
            if stack.has(name) and name not in spared
        }
        return tallies.draw(stack.store, held) if held else {}

    def census(self, columns: Sequence[str]) -> dict[str, Census]:
        new = [name for name in columns if name not in self._censuses]
        self._censuses |= census.censuses(self._stack.store, new, Number(self.value))
        return {name: self._censuses[name] for name in columns}

    def tallies(self, crossings: Sequence[Crossing]) -> list[Tally]:
        # To hash the cases is most of the work, so their tally with no side is made now too.
        wanted = [*crossings, *(replace(crossing, side=None) for crossing in crossings)]
        new = [crossing for crossing in dict.fromkeys(wanted) if crossing not in self._tallies]
        points = tuple(map(Number, self._points))
        reader = KeyReader(self._actual, self._stack.starts)
        self._tallies |= zip(
            new, tallies.tallies(self._stack.store, reader, points, new), strict=True
        )
        return [self._tallies[crossing] for crossing in crossings]

    def repeats(self, keys: Sequence[str]) -> Repeats:
        return repeats_in(self._stack, keys, self._actual)

    def checksums(self, column: str) -> tuple[int, int]:
        def of_part(part: Part, start: int) -> np.ndarray:
            hashes = hashed([part[Label(column)]])
            places = np.arange(start, start + len(hashes), dtype=np.uint64)
            return np.array([hashed([hashes, places]).sum(), hashes.sum()])

        in_order, in_any_order = self._stack.store.fold(of_part, np.add).tolist()
        return in_order, in_any_order

    def place_of(self, column: str, label: str) -> str:
        def first(part: Part, start: int) -> list[int]:
            return list(positions(part, start)[labelled(column, (label,), part)][:1])

        return self._stack.place(int(self._stack.store.fold(first, list.__add__)[0]))

    def filled(self, supposed: Supposition, columns: Sequence[str]) -> list[str]:
        def counts(part: Part, _: int) -> np.ndarray:
            rows = labelled(supposed.column, tuple(supposed.labels), part)
            blanks = (part[Label(name)].filter(rows).null_count for name in columns)
            return np.array([rows.sum(), *blanks])

        totals, *blanks = self._stack.store.fold(counts, np.add)
        return [name for name, count in zip(columns, blanks, strict=True) if 2 * count <= totals]

    def combinations(self, columns: Sequence[str]) -> set[tuple[str, ...]]:
        def of_part(part: Part, _: int) -> set[tuple[str, ...]]:
            labels = [part[Label(name)] for name in columns]
            rows = first_rows(numbered(labels))[:_MOST_COMBINATIONS]
            return set(zip(*(texts_of(own.take(rows)) for own in labels), strict=True))

        return set(self._stack.store.fold(of_part, set.__or__))

    def sums_by_key(self, supposed: Supposition, keys: Sequence[str]) -> SumCheck:
        return sums.sums_by_key(self._stack.store, Number(self.value), supposed, list(keys))

    def sums_in_place(self, supposed: Supposition) -> SumCheck:
        return subtotals.sums_in_place(self._stack, Number(self.value), supposed)

    def sum_rows(self) -> list[SumRow]:
        prediction = Number(self._points[0]) if self._points else None
        return sum_rows.sum_rows(self._stack, Number(self.value), prediction)


def _are_parts(tables: list[SourceTable]) -> bool:
    """One table, or the parts of one."""
    return len({t.path.parent if t.path and t.is_a_part else t for t in tables}) <= 1
