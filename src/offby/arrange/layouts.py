"""Several files, a file of actuals, or a long table, as one table with a column per model."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from offby import names
from offby.arrange.headers import Headers
from offby.arrange.hierarchy import parents_of
from offby.arrange.pairing import Compared
from offby.arrange.roles import Roles
from offby.arrange.sides import MOST_SIDES, Sides
from offby.arrange.stack import Stack, without
from offby.arrange.totals import Search, label_columns
from offby.engine.store import Store
from offby.errors import OffbyError
from offby.read import limits
from offby.read.columns import Label, Number
from offby.read.labels import decoded
from offby.read.table import Table

_MOST_COMPARED = 12
_STACKED = "The files are stacked."


@dataclass(frozen=True, eq=False)
class Layout:
    """The tables' rows. Those of one stack hold the same columns of predictions."""

    stacks: list[Stack]
    apart: bool  # whether the first stack holds the actual values
    each_file: list[bool]  # whether a stack's files are a model each
    compared: list[Compared]
    roles: Roles

    @property
    def is_plain(self) -> bool:
        long = self.roles.model_columns or self.roles.quantile_column
        return self.each_file == [False] and not (self.roles.on or long)

    @property
    def notes(self) -> list[str]:
        several = [len(stack.tables) > 1 for stack in self.stacks]
        notes = ["Each file is a model, as they hold the same rows."] * any(self.each_file)
        return notes + [_STACKED] * any(np.greater(several, self.each_file)[self.apart :])


def read_layout(tables: list[Table], truth: list[Table], roles: Roles) -> Layout:
    every = [*truth, *tables]
    groups = [*filter(None, [truth]), *_by_predictions(tables, truth, roles)]
    keys = [*roles.on, *roles.model_columns, *filter(None, [roles.quantile_column])]
    for name in keys:
        for table in every if name in roles.on else tables:
            if not table.has(name):
                raise OffbyError(
                    f"There is no column {name!r} in {table.source}. Name it alike in each."
                )
    if len(every) > 1 and any(table.on_a_cluster for table in every):
        raise OffbyError("A Dask or Spark frame must be the only table. Join it there first.")
    compared = [] if roles.on or len(groups) == 1 else _shared_columns(groups, roles)
    numbers = [*dict.fromkeys([roles.actual, *roles.predicted, *filter(None, [roles.weight])])]
    keys += [name for name in roles.labels if name in roles.named]
    optional = [*roles.labels, *roles.unit, *(column.name for column in compared)]
    if tables[0].on_a_cluster and roles.series is None:  # read again, its rows may be reordered
        optional += label_columns(tables[0], numbers)[1]
    whole = Stack.read(every, numbers, keys, [n for n in dict.fromkeys(optional) if n not in keys])
    stores = dict(zip(every, whole.stores, strict=True))
    stacks = [Stack(own, [stores[table] for table in own], whole.columns) for own in groups]
    for name in roles.paths:
        drawn = stacks[-1].store.sample.get(Label(name))
        if drawn is not None and parents_of(decoded(drawn).unique()) is not None:
            roles = replace(roles, series=name)
    if len(stacks) > 1 and roles.series is None:
        stacks = _without_totals(stacks, roles)
    roles = _with_long_columns(stacks[-1], roles) if len(stacks) == 1 + bool(truth) else roles
    actuals = stacks[0] if truth else None
    each_file = [
        stack is not actuals and _is_a_model_each(stack, actuals, roles) for stack in stacks
    ]
    layout = Layout(stacks, bool(truth), each_file, compared, roles)
    if len(stacks) == 1 and roles.series is None and not layout.is_plain:
        return replace(layout, stacks=_without_totals(stacks, roles))
    return layout


def _by_predictions(tables: list[Table], truth: list[Table], roles: Roles) -> list[list[Table]]:
    """Tables that share a column of predictions go together."""
    for table in truth or tables:
        if not table.has(roles.actual):
            raise OffbyError(f"There is no column {roles.actual!r} in {table.source}.")
    points = [model.point.name for model in roles.models if isinstance(model.point, Number)]
    held = {table: frozenset(filter(table.has, points)) for table in tables}
    groups: list[frozenset[str]] = []
    for own, table in {own: table for table, own in reversed(held.items())}.items():
        if not own and (points or truth) and len(tables) + len(truth) > 1:
            column = f"no column {points[0]!r}" if points else "no predictions"
            raise OffbyError(
                f"{table.source} has {column}. Name its predictions with --predicted too or, if "
                "it holds the actual values, pass it as --actuals."
            )
        groups = [*(g for g in groups if not g & own), own.union(*(g for g in groups if g & own))]
    found: dict[frozenset[str], list[Table]] = {}
    for table, own in held.items():
        found.setdefault(next(group for group in groups if own <= group), []).append(table)
    return list(found.values())


def _shared_columns(groups: list[list[Table]], roles: Roles) -> list[Compared]:
    """What shows whether rows pair by position, where their actual values cannot."""
    tables = [table for group in groups for table in group]
    if roles.actual not in roles.predicted and all(table.has(roles.actual) for table in tables):
        return []
    headers, values = Headers(tables), (roles.actual, *roles.predicted)
    found = [
        Compared(name, _is_a_key(name, headers, tables))
        for name in [*headers.names, ""]
        if name not in values and sum(table.has(name) for table in tables) > 1
        if all(table.names.count(name) < 2 for table in tables)
    ]
    return sorted(found, key=lambda c: not c.is_key and bool(c.name))[:_MOST_COMPARED]


def _is_a_key(name: str, headers: Headers, tables: list[Table]) -> bool:
    if names.names_a_row_number(name):
        return all(Headers([table]).holds_dates(name) for table in tables if table.has(name))
    return not names.names_a_model(name) and (names.names_a_key(name) or headers.holds_text(name))


def _without_totals(stacks: list[Stack], roles: Roles) -> list[Stack]:
    scored = [*dict.fromkeys([roles.actual, *roles.predicted])]
    return without(stacks, [Search(stack, scored).totals() for stack in stacks])


def case_keys(roles: Roles, columns: Any) -> list[str]:
    """What may say which case a row is, among these columns."""
    keys = [*roles.identifiers, *roles.dates, roles.series, roles.time, roles.cutoff]
    return [name for name in dict.fromkeys(keys) if name and Label(name) in columns]


def repeats_cases(store: Store, column: str, roles: Roles) -> bool:
    """Whether a column's labels repeat the same cases, as models do and makes of car do not."""
    drawn = store.sample.get(Label(column))
    if drawn is None or drawn.null_count or not 1 < len(drawn.unique()) <= limits.MODELS:
        return False
    sides = Sides.of(store, [column])
    if len(sides.labels) > limits.MODELS:
        return False
    if roles.on:
        return bool(sides.share_keys([*roles.on]).any())
    if Number(roles.actual) not in store.sample:
        return False
    same, again = sides.overlap(roles.actual, case_keys(roles, store.sample))
    return bool(same.all()) or again


def _with_long_columns(stack: Stack, roles: Roles) -> Roles:
    """Columns of quantile levels or of models. Scored as one model, their rows would be pooled."""
    store, levels = stack.store, roles.quantile_column
    if levels and levels not in roles.named and stack.has(roles.actual):
        sides = Sides.of(store, [levels])
        if len(sides.labels) > MOST_SIDES:
            return replace(roles, quantile_column=None, unit=())
        same, again = sides.overlap(roles.actual, [*roles.on, *roles.unit])
        if len(sides.labels) > 1 and not (same.any() or again or sides.sizes.max() < 10):
            roles = replace(roles, quantile_column=None, unit=())
    for column in filter(names.names_a_model, () if roles.model_columns else roles.rivals):
        if roles.quantile_column or repeats_cases(store, column, roles):
            rivals, unit = ([n for n in own if n != column] for own in (roles.rivals, roles.unit))
            return replace(roles, model_columns=(column,), rivals=(*rivals,), unit=(*unit,))
    return roles


def _is_a_model_each(stack: Stack, actuals: Stack | None, roles: Roles) -> bool:
    """Whether files repeat the same cases. If not, each holds some of the rows."""
    folders = {
        table.path.parent if table.path and table.is_a_part else table for table in stack.tables
    }
    if len(folders) == 1 or roles.model_columns:  # one file, or the parts of one
        return False
    sides, files = Sides.of(stack.store, [], stack.starts), [t.source for t in stack.tables]
    if keys := [*roles.on, *roles.unit]:
        cutoffs = [roles.cutoff] if roles.cutoff and stack.has(roles.cutoff) else []
        shared = sides.share_keys([*keys, *cutoffs])
        if shared.any() and not shared.all():
            raise OffbyError(
                f"{files[0]} holds the same rows as {files[shared.argmax() + 1]}, and other rows "
                f"than {files[shared.argmin() + 1]}. Make one file per model, or add a column of "
                "models and name it with --model-column."
            )
        return bool(shared.all())
    if actuals is not None:
        return len(actuals.store) in sides.sizes
    keys = [
        name for name in case_keys(roles, stack.columns) if all(t.has(name) for t in stack.tables)
    ]
    same, again = sides.overlap(roles.actual, keys)
    if same.any() and not same.all():
        raise OffbyError(
            f"{files[same.argmax()]} and {files[same.argmax() + 1]} hold the same actual values, "
            "and other files do not. Leave out any copy, or name the columns that identify a row "
            "with --on COLUMN."
        )
    if again and not same.any():
        flags = " ".join(f"--on {name!r}" for name in keys)
        raise OffbyError(f"The files hold some of the same rows. Pair them with {flags}.")
    return bool(same.all())
