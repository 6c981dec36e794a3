"""One table made of the rows of others: stacked, joined, or split by model."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from offby.errors import OffbyError
from offby.read import arrays, matching
from offby.read.table import Table

Indices = NDArray[np.intp]


@dataclass(frozen=True, eq=False)
class Piece:
    """Some rows of one table."""

    table: Table
    rows: Indices

    @classmethod
    def of(cls, table: Table) -> "Piece":
        rows = np.arange(len(table)) if table.totals is None else np.flatnonzero(~table.totals)
        return cls(table, rows)

    def numbers(self, name: str) -> arrays.Numbers:
        return self.table.numbers(self.table.find(name))[self.rows]


@dataclass(frozen=True, eq=False)
class Side:
    """Pieces that follow one another, and hold each case once: the actuals, or a model's rows."""

    name: str
    pieces: list[Piece]

    def __len__(self) -> int:
        return sum(len(piece.rows) for piece in self.pieces)

    def has(self, name: str) -> bool:
        return all(piece.table.has(name) for piece in self.pieces)

    def numbers(self, name: str) -> arrays.Numbers:
        return np.concatenate([[], *(p.numbers(name) for p in self.pieces)], dtype=np.float64)

    def place(self, row: int) -> str:
        for piece in self.pieces:
            if row < len(piece.rows):
                break
            row -= len(piece.rows)
        return piece.table.place(int(piece.rows[row]))

    def holding(self, name: str) -> "tuple[Side, NDArray[np.bool_]]":
        """The pieces that have a column, and which of the side's rows those are."""
        has = [piece.table.has(name) for piece in self.pieces]
        kept = [piece for piece, found in zip(self.pieces, has, strict=True) if found]
        return Side(self.name, kept), np.repeat(has, [len(piece.rows) for piece in self.pieces])


def key_column(sides: list[Side], name: str) -> Any:
    """A key's values for all the rows of the sides, one after another and of one type."""
    pieces = [piece for side in sides for piece in side.pieces]
    tables = list(dict.fromkeys(piece.table for piece in pieces))
    for table in tables:
        if not table.has(name):
            raise OffbyError(
                f"There is no column {name!r} in {table.source}. Name it alike in each."
            )
        table.load([table.find(name)])
    column = matching.stacked([table.keys(table.find(name)) for table in tables], name)
    starts = dict(zip(tables, np.cumsum([0, *map(len, tables)]), strict=False))
    return column.take(np.concatenate([starts[piece.table] + piece.rows for piece in pieces]))


class Assembled(Table):
    """`slots` say which row each row of a side becomes. Where sides overlap, the first counts."""

    def __init__(
        self, slots: dict[Side, Indices], sources: dict[str, tuple[str, list[Side]]], totals: int
    ) -> None:
        super().__init__(sources)
        self._slots, self._sources = slots, sources
        cases = max(int(found.max(initial=-1)) for found in slots.values()) + 1
        self._size = cases + totals
        self.totals = np.arange(self._size) >= cases if totals else None

    def keys(self, name: str) -> Any:
        column, parts = self._sources[name][0], self._holders(name)
        slots = np.concatenate([slots for _, slots in parts])
        rows = np.full(self._size, -1)
        rows[slots[::-1]] = np.arange(len(slots))[::-1]
        return matching.taken(key_column([side for side, _ in parts], column), rows)

    def origins_of(self, name: str | None) -> Indices:
        """What `place_in` would name, as numbers, where the tables number their rows."""
        found = np.full(self._size, -1)
        for side, slots in reversed([*(self._holders(name) if name else ()), *self._slots.items()]):
            own = [piece.table.origins()[piece.rows] for piece in side.pieces]
            found[slots] = np.concatenate([np.empty(0, np.intp), *own])
        return found

    def place_in(self, name: str) -> arrays.Place:
        return lambda row: _place_among([*self._holders(name), *self._slots.items()], row)

    def _place(self, row: int) -> str:
        return _place_among(list(self._slots.items()), row)

    def _as_numbers(self, name: str) -> arrays.Numbers:
        values = np.full(self._size, np.nan)
        for side, slots in reversed(self._holders(name)):
            found = side.numbers(self._sources[name][0])
            values[slots] = np.where(np.isnan(found), values[slots], found)
        return values

    def _holders(self, name: str) -> list[tuple[Side, Indices]]:
        column, sides = self._sources[name]
        held = ((side, *side.holding(column)) for side in sides)
        return [(part, self._slots[side][rows]) for side, part, rows in held if part.pieces]


def _place_among(parts: list[tuple[Side, Indices]], row: int) -> str:
    found = ((side, np.flatnonzero(slots == row)) for side, slots in parts)
    return next(side.place(int(rows[0])) for side, rows in found if len(rows))
