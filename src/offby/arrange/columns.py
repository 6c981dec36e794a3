"""Read the columns that a plan names, from its tables or among the arrays it was given."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from offby import wording
from offby.api import roles
from offby.api.plan import Plan
from offby.api.wanted import CUTOFF, SERIES, TOTALS, Found, wanted_by
from offby.engine.parts import Part, size_of
from offby.engine.threads import each
from offby.errors import OffbyError
from offby.read import arrays, names
from offby.read.frames import open_tables, open_tables_beside
from offby.read.table import Arranged, Table
from offby.read.totals import find_totals
from offby.scan.panel import ACTUAL, SCALE, predictions
from offby.engine.store import Store

ROWS_IN_MEMORY = 1_100_000  # files with more are streamed. Any spreadsheet has fewer
_HEAD = 10_000  # rows


@dataclass(frozen=True)
class Columns:
    """Every row in input order, under the names that `api.wanted` gives."""

    plan: Plan  # with its roles settled
    source: str | None
    paths: tuple[Path, ...]  # every file that was read
    notes: tuple[str, ...]
    store: Store
    place: arrays.Place
    places: dict[str, arrays.Place]  # of each model's predictions
    others: list[str]  # the columns to explore


def find_columns(data: Any, plan: Plan, needs_predictions: bool = True) -> Columns:
    tables = open_tables(data, plan.reading)
    truth = open_tables_beside(plan.actuals, plan.reading, "actuals")
    history = open_tables_beside(plan.history, plan.reading, "history", allow_array=True)
    tables = _apart_from(tables, [*truth, *history])
    if truth and not tables:
        raise OffbyError("actuals joins two tables. Pass the predictions' frame or file first.")
    plan = roles.settle(plan, tables, truth, needs_predictions)
    others = roles.explorable([*truth, *tables], plan) if plan.explore else []
    if plan.explore and isinstance(plan.time, str) and plan.time not in plan.by:
        others.append(plan.time)
    cutoffs = bool(history) and any(table.has(names.CUTOFF) for table in tables)
    for table in (*truth, *tables):
        table.among_others = len(tables) + len(truth) > 1
        if table.among_others and not plan.scored_in(table):
            raise OffbyError(f"{table.source} holds neither actual values nor predictions.")
    if _is_large([*truth, *tables], plan):
        from offby.api.streaming import stream

        found = stream(tables, truth, plan, others, cutoffs)
    else:
        found = _in_memory(tables, truth, plan, others, cutoffs)
    store, notes = found.store, found.notes
    if plan.actual_is_guessed:
        head = store.take(np.arange(min(len(store), _HEAD)))
        roles.confirm_actual(plan, head[ACTUAL], [head[predictions(m)] for m in found.places])
    if history:
        store, note = _with_scale(store, history, plan)
        notes = [*notes, note]
    paths = tuple(t.path for t in (*tables, *truth, *history) if t.path is not None)
    return Columns(
        plan, _source(tables), paths, tuple(notes), store, found.place, found.places, others
    )


def _apart_from(tables: list[Table], others: list[Table]) -> list[Table]:
    """A folder or a pattern may take in the file of actuals, or a file named once more."""
    paths = [table.path.resolve() if table.path else table for table in tables]
    if len(set(paths)) < len(paths):
        twice = next(table for table, p in zip(tables, paths, strict=True) if paths.count(p) > 1)
        raise OffbyError(f"{twice.source} is given twice. Name each file once.")
    taken = {other.path.resolve() for other in others if other.path}
    return [table for table, p in zip(tables, paths, strict=True) if p not in taken] or tables


def _is_large(tables: list[Table], plan: Plan) -> bool:
    if not plan.only_names():
        if any(table.on_a_cluster for table in tables):
            raise OffbyError("With a Dask or Spark frame, name its columns, and pass no arrays.")
        return False  # the arrays beside the table are in memory already
    room = float(ROWS_IN_MEMORY)
    return any((room := room - table.rough_size(int(room))) < 0 for table in tables)


def _in_memory(
    tables: list[Table], truth: list[Table], plan: Plan, others: list[str], cutoffs: bool
) -> Found:
    arranged = _arrange(tables, truth, plan, others + [names.CUTOFF] * cutoffs)
    table, predicted = arranged.table, roles.picked(arranged, plan)
    wanted = wanted_by(plan, predicted, others, cutoffs and table.find(names.CUTOFF))
    if not tables or table is tables[0]:
        given = {wanted.roles[c]: v for c, v in (wanted.numbers | wanted.keys).items()}
        arrays.refuse_reordered_labels(
            {role: table.columns[v] if isinstance(v, str) else v for role, v in given.items()}
        )
    part: Part = {
        column: table.numbers(v)
        if isinstance(v, str)
        else arrays.as_column(v, wanted.roles[column])
        for column, v in wanted.numbers.items()
    }

    def key(column: str) -> Any:
        from offby.read import keys  # PyArrow loads only when a key needs it

        given = wanted.keys[column]
        values = table.keys(given) if isinstance(given, str) else given
        return keys.typed(values, wanted.roles[column], column in wanted.optional, size_of(part))

    part |= zip(wanted.keys, each(key, wanted.keys), strict=True)
    for column, values in part.items():
        if len(values) != size_of(part):
            raise OffbyError(
                f"{wanted.roles[column]} has length {len(values):,}, but there are "
                f"{size_of(part):,} actual values. Give one per row."
            )
    if table.totals is not None:
        part[TOTALS] = table.totals

    def place(column: Any) -> arrays.Place:
        if isinstance(column, str):
            return table.place_in(column)
        return table.place if plan.names() else arrays.place_in(plan.actual)

    places = {model: place(column) for model, column in predicted.items()}
    return Found(Store.whole(part), place(plan.actual), places, arranged.notes)


def _arrange(tables: list[Table], truth: list[Table], plan: Plan, others: list[str]) -> Arranged:
    if not tables:
        return Arranged(Table([]), plan.predicted)
    wanted = [*plan.names(), *others, *plan.on, *filter(None, [plan.model_column])]
    for table in (*truth, *tables):
        table.load(table.find(name) for name in wanted if table.has(name))
        # Among series, a total is one like any other.
        if (own := plan.scored_in(table)) and plan.series is None:
            table.totals = find_totals(table, own)
    for column in roles.possible_model_columns(tables, truth, plan):
        from offby.read.layouts import is_long

        if is_long(tables, column, plan.actual):  # scored as one model, it would pool them
            plan = replace(plan, model_column=column)
            break
    if not plan.assembles(tables, truth):
        return Arranged(tables[0], plan.predicted)
    if not plan.predicted or not plan.only_names():
        raise OffbyError("To join, stack or split tables, name their columns, and pass no arrays.")
    from offby.read.layouts import Roles, arrange

    keys = [name for name in (*plan.keys(), *others) if name != plan.actual]
    return arrange(
        tables, truth, Roles(plan.actual, plan.predicted, keys, plan.on, plan.model_column)
    )


def _with_scale(store: Store, history: list[Table], plan: Plan) -> tuple[Store, str]:
    from offby.api.history import History  # PyArrow loads only when it is needed

    past = History.of(history, plan)
    past.require_any(store.sample.get(SERIES))

    def scaled(part: Part, _: int) -> Part:
        return part | {SCALE: past.naive_misses(size_of(part), part.get(SERIES), part.get(CUTOFF))}

    return store.map(scaled, store.sizes), past.note


def _source(tables: list[Table]) -> str | None:
    files = [table.source for table in tables if table.is_file]
    return f"{len(files):,} files" if len(files) > 3 else wording.joined(files) if files else None
