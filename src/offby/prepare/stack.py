"""Tables one after another, as one store whose rows can still be traced."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pyarrow as pa

from offby.array_types import Indices, Mask
from offby.engine.parts import Part, rows_of, size_of
from offby.engine.store import ROW, Store
from offby.read.columns import Label, Number
from offby.read.labels import typed
from offby.read.table import SourceTable

Condition = Callable[[Part], Mask]


@dataclass(frozen=True, eq=False)
class Stack:
    tables: list[SourceTable]
    stores: list[Store]  # with ROW, once any row is left out
    columns: list[Number | Label]  # which some of the tables may lack
    input_starts: Indices  # of each table, before any row was left out
    left_out: Mapping[str, int] = field(default_factory=dict)
    # What has been counted of these rows, so that to infer a layout and to check it is one pass.
    counted: dict[Any, Any] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, stores: Mapping[SourceTable, Store], columns: list[Number | Label]) -> "Stack":
        starts = np.cumsum([0, *map(len, stores.values())])
        return cls(list(stores), list(stores.values()), columns, starts)

    @cached_property
    def store(self) -> Store:
        filled = {t: store for t, store in zip(self.tables, self.stores, strict=True) if len(store)}
        held = [[c for c in self.columns if table.has(c.name)] for table in filled]
        return stacked(list(filled.values()) or self.stores[:1], held)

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
        table = int(self.input_starts.searchsorted(row, "right")) - 1
        return self.tables[table].place(int(row - self.input_starts[table]), index)

    def only(self, condition: Condition, reason: str) -> "Stack":
        """The rows that meet a condition. The others are counted under `reason`."""
        sizes = [store.parts.each(partial(_count, condition)) for store in self.stores]
        dropped = int(self.starts[-1]) - sum(map(sum, sizes))
        if not dropped:
            return self
        stores = [
            store.view(partial(_chosen, condition, int(first)), kept)
            for store, first, kept in zip(self.stores, self.input_starts, sizes, strict=False)
        ]
        left_out = {**self.left_out, reason: self.left_out.get(reason, 0) + dropped}
        return replace(self, stores=stores, left_out=left_out)


def retyped(stacks: list[Stack], shown: Collection[str]) -> list[Stack]:
    """With labels typed by the rows that remain, since a 'Total' keeps dates as text."""
    labels = dict.fromkeys(c.name for c in stacks[0].columns if isinstance(c, Label))
    stores = {
        t: store for stack in stacks for t, store in zip(stack.tables, stack.stores, strict=True)
    }
    stores = dict(
        zip(stores, typed(list(stores), list(stores.values()), labels, shown), strict=True)
    )
    return [replace(stack, stores=[stores[table] for table in stack.tables]) for stack in stacks]


def positions(part: Part, start: int) -> Indices:
    """Of its rows in the input."""
    return part[ROW] if ROW in part else np.arange(start, start + size_of(part))


def tables_of(starts: Indices, part: Part, start: int) -> Indices:
    """The number of each row's table, from where the tables start."""
    counts = np.diff(starts.clip(start, start + size_of(part)))
    return np.repeat(np.arange(len(counts)), counts)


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


def _count(condition: Condition, _: int, part: Part) -> int:
    return int(np.count_nonzero(condition(part))) if size_of(part) else 0


def _chosen(condition: Condition, first: int, part: Part, start: int) -> Part:
    keep, part = condition(part), part | {ROW: positions(part, first + start)}
    return part if keep.all() else rows_of(part, np.flatnonzero(keep))
