"""Joins beyond memory: rows that belong together go to one bucket, and each is arranged whole."""

from dataclasses import replace
from typing import Any

import numpy as np

from offby.api import roles
from offby.api.plan import Plan
from offby.api.wanted import Found, wanted_by
from offby.engine import parts as engine
from offby.engine.local import LocalParts, Spill, mapped
from offby.engine.parts import Part, size_of
from offby.errors import OffbyError, counted
from offby.read import layouts, limits, matching, names, segments
from offby.read.arrays import Place
from offby.read.assembled import Assembled
from offby.read.table import Arranged, Table
from offby.engine.store import ROW, Store

_FULLEST = 3
_RANK = "rank"  # the order in which joined rows first appear


class _Bucket(Table):
    """Some rows of a large table, which still know their place in it."""

    def __init__(self, whole: Table, columns: list[str], part: Part, first_row: int) -> None:
        self.path, self.source = whole.path, whole.source
        super().__init__(dict.fromkeys(column.partition(" ")[2] for column in columns))
        self._whole, self._part, self._first_row = whole, part, first_row

    def __len__(self) -> int:
        return size_of(self._part)

    def load(self, names: Any) -> None:
        """All that is wanted is here."""

    def numbers(self, name: str) -> Any:
        return self._part[f"number {name}"]

    def keys(self, name: str) -> Any:
        return self._part.get(f"key {name}", self._part.get(f"number {name}"))

    def holds_text(self, name: str) -> bool:
        return False

    def origins(self) -> Any:
        return self._part[ROW] + self._first_row

    def place(self, row: int) -> str:
        return self._whole.place(int(self._part[ROW][row]))


def assemble(
    tables: list[Table],
    truth: list[Table],
    stores: list[Store],
    plan: Plan,
    others: list[str],
    cutoffs: bool,
) -> Found:
    every, firsts = [*truth, *tables], np.cumsum([0, *map(len, stores)])
    empty = [engine.rows_of(store.take(np.arange(1)), np.arange(0)) for store in stores]
    keys = [*plan.keys(), *others, *[names.CUTOFF] * cutoffs]
    given = layouts.Roles(plan.actual, plan.predicted, keys, plan.on, plan.model_column)

    def as_tables(parts: list[Part]) -> list[Table]:
        return [
            _Bucket(table, [c for c in none if c != ROW], part or none, int(first))
            for table, part, none, first in zip(every, parts, empty, firsts, strict=False)
        ]

    def arranged(parts: list[Part]) -> Arranged:
        own = as_tables(parts)
        return layouts.arrange(own[len(truth) :], own[: len(truth)], given)

    count = -(-int(firsts[-1]) // engine.PART_ROWS)
    if plan.on:
        buckets = _shuffled(stores, [_by_key(plan.on, count)] * len(stores), count)
        sizes_of = np.sum([parts.sizes for parts in buckets], axis=0)
        if sizes_of.max() > _FULLEST * engine.PART_ROWS:  # too many to load, even to say which
            raise OffbyError(
                "The keys repeat, or are missing, in very many rows. Add a column to --on."
            )
        decided = arranged([parts.loaders[0]() for parts in buckets]).each_file
    else:
        most = max(engine.PART_ROWS // len(stores), 100)
        heads = as_tables([store.take(np.arange(min(len(store), most))) for store in stores])
        sizes = dict(zip(heads, map(len, stores), strict=True))
        decided, offsets, total = layouts.by_position(heads[len(truth) :], sizes, given)
        buckets = _shuffled(stores, [_by_row(at, total, count) for at in offsets], count)
    given = replace(given, each_file=decided, labels=_labels(stores[len(truth) :], plan))
    shape = arranged([{} for _ in stores])
    predicted = roles.picked(shape, plan)
    wanted = wanted_by(plan, predicted, others, cutoffs and names.CUTOFF)
    located = {plan.actual: "origin", **{c: f"origin of {m}" for m, c in predicted.items()}}

    def part_of(bucket: int, _: Part) -> Part:
        table = arranged([parts.loaders[bucket]() for parts in buckets]).table
        assert isinstance(table, Assembled)
        part = wanted.part(table.numbers, table.keys)
        part |= {column: table.origins_of(name) for name, column in located.items()}
        return part | {_RANK: table.origins_of(None).astype(np.float64)}

    store = Store(mapped(LocalParts([dict] * count), part_of, Spill()))
    buckets.clear()
    store = store.sorted_by(_RANK) if plan.on else store

    def place_by(column: str) -> Place:
        def place(row: int) -> str:
            origin = int(store.take(np.array([row]))[column][0])
            table = int(firsts.searchsorted(origin, "right")) - 1
            return every[table].place(origin - int(firsts[table]))

        return place

    places = {model: place_by(located[column]) for model, column in predicted.items()}
    return Found(store, place_by("origin"), places, shape.notes)


def _shuffled(stores: list[Store], routes: list[Any], count: int) -> list[LocalParts]:
    spill, shuffled = Spill(), []
    for store, route in zip(stores, routes, strict=True):
        assert isinstance(store.parts, LocalParts)
        numbered = LocalParts(
            lambda load=load, start=start: _numbered(load(), start)
            for load, start in zip(store.parts.loaders, store.starts, strict=False)
        )
        shuffled.append(numbered.shuffle(route, count, spill))
    return shuffled


def _numbered(part: Part, start: int) -> Part:
    return part | {ROW: np.arange(start, start + size_of(part))}


def _by_key(on: tuple[str, ...], count: int) -> Any:
    def route(_: int, part: Part) -> Any:
        mixed = np.zeros(size_of(part), np.uint64)
        for name in on:
            if f"key {name}" not in part:
                raise OffbyError(f"Not every table has the column {name!r}. Name it alike in each.")
            mixed = matching.scrambled(mixed ^ matching.hashed(part[f"key {name}"]))
        return (mixed % np.uint64(count)).astype(np.intp)

    return route


def _by_row(offset: int, total: int, count: int) -> Any:
    return lambda _, part: (part[ROW] + offset) * count // total


def _labels(stores: list[Store], plan: Plan) -> tuple[str, ...]:
    """All of a long table's models, since a bucket may lack some."""
    if plan.model_column is None:
        return ()
    column = f"key {plan.model_column}"

    def own(part: Part, _: int) -> dict[str, None]:
        groups = segments.labels(part[column], column)
        codes = matching.distinct(groups.codes)[: limits.MODELS + 2]
        return dict.fromkeys(groups.labels[c] for c in codes if c < len(groups.labels) - 1)

    found = {label: None for store in stores for label in store.fold(own, dict.__or__)}
    if len(found) > limits.MODELS:
        raise OffbyError(
            f"{plan.model_column!r} names over {counted(limits.MODELS, 'model')}. "
            f"Score {limits.MODELS} at most."
        )
    return tuple(found)
