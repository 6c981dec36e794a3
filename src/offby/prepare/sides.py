"""Rows split by file or by label, each numbered within its side.

A side is a set of rows that holds one piece of every case, such as one model's rows of a long
table, or one model's file. Pairing then puts the sides' rows together.
"""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from offby.array_types import ArrowArray, Indices
from offby.engine.parts import Part, labels_in, size_of
from offby.engine.store import Store
from offby.prepare.stack import input_positions, table_numbers
from offby.prepare.values import combination_codes, first_rows, is_date, texts_of
from offby.read.columns import Label

SIDE, POSITION = "side", "position"  # a row's side, and its number among that side's rows
MOST_SIDES = 25_000  # few enough for a uint16, which NumPy sorts by radix


class SideLabels(NamedTuple):
    """What tells one side from the others."""

    table: int  # its table's number, or 0 where tables are not sides
    texts: tuple[str, ...]  # its label in each of the columns that split the rows


@dataclass(frozen=True, eq=False)
class Sides:
    """The sides of a stack: its files, the labels of some columns, or their combinations."""

    store: Store  # with SIDE and POSITION
    labels: list[SideLabels]  # in order of first appearance
    sizes: Indices
    first_rows: list[int]  # each side's, in the input

    @classmethod
    def of(cls, store: Store, columns: list[str], table_starts: Indices | None = None) -> "Sides":
        """The rows split by their labels in `columns` and, given `table_starts`, by table too.

        The count stops soon after MOST_SIDES. The caller must then refuse, and not use the store.
        """
        if columns:
            return _sides_by_label(store, _Splitter(columns, table_starts))
        starts = np.array([0, len(store)]) if table_starts is None else table_starts
        return cls(
            store=store.view(partial(_with_tables_as_sides, starts)),
            labels=[SideLabels(table, ()) for table in range(len(starts) - 1)],
            sizes=np.diff(starts),
            first_rows=starts[:-1].tolist(),
        )


class _SidesInPart(NamedTuple):
    """The sides that occur in one part, in order of their first rows there."""

    start: int  # of the part, which identifies it
    labels: list[SideLabels]
    sizes: Indices
    first_rows: Indices  # in the input


class _PartOffsets(NamedTuple):
    """For each side that occurs in one part, where it stands in the whole."""

    sides: Indices  # its number among all the sides
    earlier_rows: Indices  # its rows in earlier parts


@dataclass(frozen=True)
class _Splitter:
    """Splits any one part into sides. It holds no store, so it can go to workers."""

    columns: list[str]
    table_starts: Indices | None  # None where tables are not sides

    def tables_and_codes(self, part: Part, start: int) -> tuple[Indices, Indices]:
        """Each row's table, and a code for its side that holds within this part alone."""
        labels = [part[Label(name)] for name in self.columns]
        if self.table_starts is None:
            return np.zeros(size_of(part), np.intp), combination_codes(labels)
        tables = table_numbers(self.table_starts, part, start)
        return tables, combination_codes([tables, *labels])

    def sides_in(self, part: Part, start: int) -> _SidesInPart:
        """The part's sides, up to one more than the limit, which is enough to refuse them."""
        tables, codes = self.tables_and_codes(part, start)
        rows = first_rows(codes)[: MOST_SIDES + 1]
        by_column = [_side_texts(labels_in(part, Label(name)).take(rows)) for name in self.columns]
        by_side = zip(*by_column, strict=True)
        return _SidesInPart(
            start=start,
            labels=list(map(SideLabels, tables[rows].tolist(), by_side)),
            sizes=np.bincount(codes)[: len(rows)],
            first_rows=input_positions(part, start)[rows],
        )

    def with_sides(self, offsets: dict[int, _PartOffsets], part: Part, start: int) -> Part:
        """The part with SIDE and POSITION. `offsets` are by the start of each part."""
        _, codes = self.tables_and_codes(part, start)
        sides, earlier_rows = offsets[start]
        # A row's rank in a stable sort by side, less its side's first rank, counts within the side.
        sizes = np.bincount(codes)
        ranks = np.empty(len(codes), np.intp)
        ranks[codes.astype(np.uint16).argsort(kind="stable")] = np.arange(len(codes))
        first_ranks = sizes.cumsum() - sizes
        ranks += (earlier_rows - first_ranks)[codes]
        return part | {SIDE: sides[codes], POSITION: ranks}


def _sides_by_label(store: Store, splitter: _Splitter) -> Sides:
    """The sides that labels make. One pass lists each part's, and then all are numbered."""
    parts: list[_SidesInPart] | None = store.fold(
        lambda part, start: [splitter.sides_in(part, start)], list.__add__
    )
    assert parts is not None
    numbers: dict[SideLabels, int] = {}
    first_row_of: dict[int, int] = {}
    offsets: dict[int, _PartOffsets] = {}
    sizes = np.zeros(2 * (MOST_SIDES + 1), np.intp)  # the part that passes the limit may double it
    for in_part in parts:
        sides = np.array([numbers.setdefault(labels, len(numbers)) for labels in in_part.labels])
        first_rows_here = dict(zip(sides.tolist(), in_part.first_rows.tolist(), strict=True))
        first_row_of = first_rows_here | first_row_of
        offsets[in_part.start] = _PartOffsets(sides, earlier_rows=sizes[sides])
        np.add.at(sizes, sides, in_part.sizes)
        if len(numbers) > MOST_SIDES:
            break
    return Sides(
        store=store.view(partial(splitter.with_sides, offsets)),
        labels=list(numbers),
        sizes=sizes[: len(numbers)],
        first_rows=[first_row_of[side] for side in range(len(numbers))],
    )


def _side_texts(labels: ArrowArray) -> list[str]:
    """Sides' labels as text. A date is spelled alone, or the others in its part would matter."""
    if not is_date(labels):
        return texts_of(labels)
    return [texts_of(labels[row : row + 1])[0] for row in range(len(labels))]


def _with_tables_as_sides(table_starts: Indices, part: Part, start: int) -> Part:
    """The part with SIDE and POSITION where each table is one side, which takes no pass."""
    tables = table_numbers(table_starts, part, start)
    rows_in_table = np.arange(start, start + size_of(part)) - table_starts[tables]
    return part | {SIDE: tables, POSITION: rows_in_table}
