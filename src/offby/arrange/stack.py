"""Tables one after another, as one store whose rows can still be traced."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np
import pyarrow as pa

from offby.arrange.values import Indices
from offby.engine.parts import Part, rows_of, size_of
from offby.engine.store import ROW, Store
from offby.read.columns import Label, Number, read_columns
from offby.read.labels import typed
from offby.read.table import Table


@dataclass(frozen=True, eq=False)
class Stack:
    tables: list[Table]
    stores: list[Store]
    columns: list[Number | Label]  # which some of the tables may lack
    dropped: Indices = field(default_factory=lambda: np.empty(0, np.intp))  # of the input's rows
    input_starts: Indices | None = None  # where rows were dropped

    @classmethod
    def read(
        cls, tables: list[Table], numbers: list[str], keys: list[str], optional: Iterable[str] = ()
    ) -> "Stack":
        optional = list(optional)
        columns: list[Number | Label] = [*map(Number, numbers), *map(Label, [*keys, *optional])]
        return cls(tables, read_columns(tables, numbers, keys, optional), columns)

    @cached_property
    def store(self) -> Store:
        held = [[c for c in self.columns if table.has(c.name)] for table in self.tables]
        return stacked(self.stores, held)

    @cached_property
    def starts(self) -> Indices:
        return np.cumsum([0, *map(len, self.stores)])

    @property
    def name(self) -> str:
        more = len(self.tables) - 1
        return self.tables[0].source + (f" and {more:,} more" if more else "")

    def has(self, name: str) -> bool:
        return any(table.has(name) for table in self.tables)

    def place(self, row: int, index: bool = True) -> str:
        """Of a row of the input."""
        starts = self.starts if self.input_starts is None else self.input_starts
        table = int(starts.searchsorted(row, "right")) - 1
        return self.tables[table].place(int(row - starts[table]), index)


def without(stacks: list[Stack], dropped: list[Indices]) -> list[Stack]:
    """Labels are typed again, since a 'Total' keeps a column of dates as text."""
    if not any(map(len, dropped)):
        return stacks
    stores = []
    for stack, rows in zip(stacks, dropped, strict=True):
        for store, start in zip(stack.stores, stack.starts, strict=False):
            own = rows[slice(*rows.searchsorted([start, start + len(store)]))] - start
            sizes = np.diff(store.starts) - np.diff(own.searchsorted(store.starts))
            stores.append(store.view(partial(_without, own), sizes.tolist()))
    labels = [column.name for column in stacks[0].columns if isinstance(column, Label)]
    tables = [table for stack in stacks for table in stack.tables]
    kept = dict(zip(tables, typed(tables, stores, [*dict.fromkeys(labels)]), strict=True))
    return [
        Stack(stack.tables, [kept[t] for t in stack.tables], stack.columns, rows, stack.starts)
        for stack, rows in zip(stacks, dropped, strict=True)
    ]


def input_rows(dropped: Indices, positions: Any) -> Any:
    """Where rows were before others were dropped."""
    return positions + (dropped - np.arange(len(dropped))).searchsorted(positions, "right")


def positions(part: Part, start: int) -> Indices:
    return part[ROW] if ROW in part else np.arange(start, start + size_of(part))


def stacked(stores: list[Store], held: list[list[Any]]) -> Store:
    """Where a store lacks a column that another has, it is missing."""
    if len(stores) == 1:
        return stores[0]
    holders = {column: store for store, own in zip(stores, held, strict=True) for column in own}
    lacked = {c for own in held for c in holders.keys() - own}
    kinds = {c: getattr(holders[c].take(np.arange(1))[c], "type", None) for c in lacked}

    def filled(part: Part, _: int) -> Part:
        size = size_of(part)
        return part | {
            column: np.full(size, np.nan) if kind is None else pa.nulls(size, kind)
            for column, kind in kinds.items()
            if column not in part
        }

    return Store.stacked([store.view(filled) for store in stores] if kinds else stores)


def _without(rows: Indices, part: Part, start: int) -> Part:
    own = rows[slice(*rows.searchsorted([start, start + size_of(part)]))] - start
    return rows_of(part, np.delete(np.arange(size_of(part)), own)) if len(own) else part
