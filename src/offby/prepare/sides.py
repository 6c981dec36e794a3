"""Rows split by file or by label, each numbered within its side."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from offby.array_types import Indices
from offby.engine.parts import Part, size_of
from offby.engine.store import Store
from offby.prepare.stack import positions, tables_of
from offby.prepare.values import first_rows, is_date, numbered, texts_of
from offby.read.columns import Label

SIDE, POSITION = "side", "position"  # a row's side, and its number among that side's rows
MOST_SIDES = 25_000


@dataclass(frozen=True, eq=False)
class Sides:
    """The sides of a stack: its files, the labels of some columns, or their combinations."""

    store: Store  # with SIDE and POSITION
    labels: list[tuple[Any, ...]]  # its table's number, or 0 for any, and then its labels
    sizes: Indices
    firsts: list[int]  # each side's first row in the input

    @classmethod
    def of(cls, store: Store, columns: list[str], starts: Indices | None = None) -> "Sides":
        """With `starts`, each table is a side too. Past MOST_SIDES, the store is of no use."""
        if not columns:
            starts = np.array([0, len(store)]) if starts is None else starts
            labels = [(table,) for table in range(len(starts) - 1)]
            return cls(store.view(partial(_by_table, starts)), labels, np.diff(starts), [*starts])

        def coded(part: Part, start: int) -> tuple[Indices, Indices]:
            if starts is None:
                tables = np.zeros(size_of(part), np.intp)
                return tables, numbered(part[Label(name)] for name in columns)
            tables = tables_of(starts, part, start)
            return tables, numbered([tables, *(part[Label(name)] for name in columns)])

        def counted(part: Part, start: int) -> list[Any]:
            tables, codes = coded(part, start)
            rows = first_rows(codes)[: MOST_SIDES + 1]
            texts = (_names(part[Label(name)].take(rows)) for name in columns)
            own = list(zip(tables[rows].tolist(), *texts, strict=True))
            return [(start, own, np.bincount(codes)[: len(rows)], positions(part, start)[rows])]

        numbers: dict[tuple[Any, ...], int] = {}
        sizes, firsts, known = np.zeros(2 * MOST_SIDES + 2, np.intp), dict[int, int](), {}
        for start, own, counts, rows in store.fold(counted, list.__add__):
            sides = np.array([numbers.setdefault(label, len(numbers)) for label in own])
            firsts = dict(zip(sides.tolist(), rows.tolist(), strict=True)) | firsts
            known[start] = sides, sizes[sides]
            np.add.at(sizes, sides, counts)
            if len(numbers) > MOST_SIDES:
                break

        def marked(part: Part, start: int) -> Part:
            codes, (sides, earlier) = coded(part, start)[1], known[start]
            counts, ranks = np.bincount(codes), np.empty(len(codes), np.intp)
            ranks[codes.astype(np.uint16).argsort(kind="stable")] = np.arange(len(codes))
            ranks += (earlier - counts.cumsum() + counts)[codes]
            return part | {SIDE: sides[codes], POSITION: ranks}

        first = [firsts[side] for side in range(len(numbers))]
        return cls(store.view(marked), list(numbers), sizes[: len(numbers)], first)


def _names(labels: Any) -> list[str]:
    """Each date is spelled alone, or its name would depend on the others in its part."""
    if not is_date(labels):
        return texts_of(labels)
    return [texts_of(labels[row : row + 1])[0] for row in range(len(labels))]


def _by_table(starts: Indices, part: Part, start: int) -> Part:
    tables = tables_of(starts, part, start)
    return part | {SIDE: tables, POSITION: np.arange(start, start + size_of(part)) - starts[tables]}
