"""Read the columns that a plan names, from its tables or among the arrays it was given."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from offby import wording
from offby.api import roles
from offby.api.plan import Plan, name_of
from offby.errors import Names, OffbyError
from offby.sources import arrays, names
from offby.sources.frames import open_tables, open_tables_beside
from offby.sources.table import Arranged, Mask, Table
from offby.sources.totals import find_totals

_HEAD = 10_000  # rows


@dataclass(frozen=True)
class Columns:
    """Whole columns in input order. Keys are still in their library's own form."""

    plan: Plan  # with its roles settled
    source: str | None
    paths: tuple[Path, ...]  # every file that was read
    notes: tuple[str, ...]
    totals: Mask | None
    place: arrays.Place
    places: dict[str, arrays.Place]  # of each model's predictions
    actual_name: str
    actual: arrays.Numbers
    predicted: dict[str, arrays.Numbers]
    weight: tuple[str, arrays.Numbers] | None
    scale: arrays.Numbers | None  # the naive forecast's miss in each row's history
    order: tuple[str, Any] | None  # the time or the cluster
    series: tuple[str, Any] | None
    by: dict[str, Any]
    others: dict[str, Any]


def find_columns(data: Any, plan: Plan, needs_predictions: bool = True) -> Columns:
    tables = open_tables(data, plan.reading)
    truth = open_tables_beside(plan.actuals, plan.reading, "actuals")
    history = open_tables_beside(plan.history, plan.reading, "history", allow_array=True)
    tables = _apart_from(tables, [*truth, *history])
    if truth and not tables:
        raise OffbyError("actuals joins two tables. Pass the predictions' frame or file first.")
    plan = roles.settle(plan, tables, truth, needs_predictions)
    others = roles.explorable([*truth, *tables], plan) if plan.explore else []
    cutoff = [names.CUTOFF] if history and any(t.has(names.CUTOFF) for t in tables) else []
    arranged = _arrange(tables, truth, plan, others + cutoff)
    table, predicted = arranged.table, _picked(arranged, plan)
    if not tables or table is tables[0]:
        _refuse_reordered(table, plan, predicted)

    def numbers(column: Any, role: str) -> arrays.Numbers:
        return table.numbers(column) if isinstance(column, str) else arrays.as_column(column, role)

    def key(column: Any, role: str) -> tuple[str, Any] | None:
        values = table.keys(column) if isinstance(column, str) else column
        return None if column is None else (name_of(column, role), values)

    def place(column: Any) -> arrays.Place:
        if isinstance(column, str):
            return table.place_in(column)
        return table.place if plan.names() else arrays.place_in(plan.actual)

    actual, series = numbers(plan.actual, "actual"), key(plan.series, "series")
    predictions = {
        name: numbers(column, f"predicted {name!r}") for name, column in predicted.items()
    }
    roles.confirm_actual(plan, actual[:_HEAD], [values[:_HEAD] for values in predictions.values()])
    scale, notes = None, arranged.notes
    if history:
        from offby.api.history import History  # PyArrow loads only when it is needed

        cutoffs = table.keys(table.find(cutoff[0])) if cutoff else None
        past = History.of(history, plan)
        scale, notes = (
            past.naive_misses(len(actual), series and series[1], cutoffs),
            [*notes, past.note],
        )
    if plan.explore and isinstance(plan.time, str) and plan.time not in plan.by:
        others.append(plan.time)
    weight_name = name_of(plan.weight, "weight")
    return Columns(
        plan,
        _source(tables),
        tuple(t.path for t in (*tables, *truth, *history) if t.path is not None),
        tuple(notes),
        table.totals,
        place(plan.actual),
        {name: place(column) for name, column in predicted.items()},
        name_of(plan.actual, "actual"),
        actual,
        predictions,
        None if plan.weight is None else (weight_name, numbers(plan.weight, "weight")),
        scale,
        key(plan.order, plan.structure),
        series,
        {name: table.keys(c) if isinstance(c, str) else c for name, c in plan.by.items()},
        {name: table.keys(name) for name in others},
    )


def _apart_from(tables: list[Table], others: list[Table]) -> list[Table]:
    """A folder or a pattern may take in the file of actuals, or a file named once more."""
    paths = [table.path.resolve() if table.path else table for table in tables]
    if len(set(paths)) < len(paths):
        twice = next(table for table, p in zip(tables, paths, strict=True) if paths.count(p) > 1)
        raise OffbyError(f"{twice.source} is given twice. Name each file once.")
    taken = {other.path.resolve() for other in others if other.path}
    return [table for table, p in zip(tables, paths, strict=True) if p not in taken] or tables


def _arrange(tables: list[Table], truth: list[Table], plan: Plan, others: list[str]) -> Arranged:
    if not tables:
        return Arranged(Table([]), plan.predicted)
    wanted = [*plan.names(), *others, *plan.on, *filter(None, [plan.model_column])]
    scored = [
        column for column in (plan.actual, *plan.predicted.values()) if isinstance(column, str)
    ]
    for table in (*truth, *tables):
        table.among_others = len(tables) + len(truth) > 1
        table.load(table.find(name) for name in wanted if table.has(name))
        own = list(dict.fromkeys(table.find(name) for name in scored if table.has(name)))
        if not own and table.among_others:
            raise OffbyError(f"{table.source} holds neither actual values nor predictions.")
        if own and plan.series is None:  # among series, a total is one like any other
            table.totals = find_totals(table, own)
    all_named = len(scored) > len(plan.predicted)
    if all_named and not truth and plan.model_column is None and len(plan.predicted) == 1:
        plan = replace(plan, model_column=_long_by(tables, plan))
    if not plan.assembles(tables, truth):
        return Arranged(tables[0], plan.predicted)
    roles_given = (plan.actual, *plan.predicted.values(), *plan.keys())
    if not plan.predicted or not all(isinstance(column, str) for column in roles_given):
        raise OffbyError("To join, stack or split tables, name their columns, and pass no arrays.")
    from offby.sources.layouts import Roles, arrange

    keys = [name for name in (*plan.keys(), *others) if name != plan.actual]
    return arrange(
        tables, truth, Roles(plan.actual, plan.predicted, keys, plan.on, plan.model_column)
    )


def _long_by(tables: list[Table], plan: Plan) -> str | None:
    """Scoring a long table as one model would pool its models."""
    for column in names.model_columns(tables[0]):
        if column not in plan.names() and all(t.has(column) and t.has(plan.actual) for t in tables):
            from offby.sources.layouts import is_long

            if is_long(tables, column, plan.actual):
                return column
    return None


def _picked(arranged: Arranged, plan: Plan) -> dict[str, Any]:
    """Each model's column. `check` wants only its candidate and its baseline."""
    if plan.picked is None:
        return arranged.predicted
    models = {alias: arranged.predicted[model] for alias, model in arranged.aliases.items()}
    models |= arranged.predicted
    known = Names("model", models)
    picked = {
        name: models[known.find(pick)] if isinstance(pick, str) else pick
        for name, pick in plan.picked.items()
    }
    columns = [column for column in picked.values() if isinstance(column, str)]
    if len(set(columns)) < len(columns):
        raise OffbyError("The candidate and the baseline are the same predictions. Name two.")
    return picked


def _refuse_reordered(table: Table, plan: Plan, predicted: dict[str, Any]) -> None:
    given = {"actual": plan.actual, **{f"predicted {name!r}": c for name, c in predicted.items()}}
    given |= {"weight": plan.weight, plan.structure: plan.order, "series": plan.series, **plan.by}
    arrays.refuse_reordered_labels(
        {role: table.columns[c] if isinstance(c, str) else c for role, c in given.items()}
    )


def _source(tables: list[Table]) -> str | None:
    files = [table.source for table in tables if table.is_file]
    return f"{len(files):,} files" if len(files) > 3 else wording.joined(files) if files else None
