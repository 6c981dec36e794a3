"""From a layout that is not plain, one row per case with a column per model."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, cast

import numpy as np

from offby import wording
from offby.arrange.layouts import Layout
from offby.arrange.pairing import ORIGIN, Cell, Origin, Pairing
from offby.arrange.ranges import from_levels, level_of
from offby.arrange.roles import Roles, require_few_models
from offby.arrange.sides import MOST_SIDES, POSITION, SIDE, Sides
from offby.arrange.stack import Stack, input_rows, stacked
from offby.arrange.values import hashed
from offby.engine.parts import Part, size_of
from offby.engine.store import Store
from offby.errors import Names, OffbyError, counted
from offby.groups import MISSING
from offby.predictions import Model
from offby.read import limits
from offby.read.columns import Label, Number
from offby.read.labels import decoded
from offby.read.table import Table

Place = Callable[[int, str | None, bool], str]  # of a row, for a model, with any pandas label


@dataclass(frozen=True)
class _Side:
    name: str
    stack: Stack
    table: Table | None  # where each file is a model
    label: str | None
    level: Any


def picked(models: list[Model], picks: dict[str, str], aliases: dict[str, str]) -> list[Model]:
    """The models that are wanted, under the names that they were asked for by."""
    known = {model.name: model for model in models}
    known = {alias: known[name] for alias, name in aliases.items()} | known
    found = {name: known[Names("model", known).find(pick)] for name, pick in picks.items()}
    if len({*found.values()}) < len(found):
        raise OffbyError("The candidate and the baseline are the same predictions. Name two.")
    return [replace(model, name=name) for name, model in found.items()] or models


def widened(layout: Layout) -> tuple[Store, Roles, Place]:
    roles, stacks = layout.roles, layout.stacks
    sides: list[_Side] = []
    sizes, stores, held, numbers = list[int](), [], [], {}
    starts = np.cumsum([0, *(len(stack.store) for stack in stacks)])
    for number, (stack, each_file) in enumerate(zip(stacks, layout.each_file, strict=True)):
        is_truth = layout.apart and number == 0
        split, own = _sides(stack, each_file, None if is_truth else roles)
        # A baseline may stand beside the actual values.
        others = stacks[1:] if is_truth else []
        values = [n for n in roles.predicted if stack.has(n) and not any(s.has(n) for s in others)]
        numbers[stack] = {Number(name): cell for cell, name in enumerate(values)}
        renamed: dict[Any, Any] = {Cell(cell): c for c, cell in numbers[stack].items()}
        renamed |= {c: c for c in stack.columns if stack.has(c.name) and c not in numbers[stack]}
        renamed = {c: v for c, v in renamed.items() if _is_needed(c, roles, layout.apart, is_truth)}
        work = partial(_uniform, renamed, layout.compared, len(sides), int(starts[number]))
        stores.append(split.store.view(work))
        held.append([*renamed])
        sides, sizes = sides + own, sizes + split.sizes.tolist()
    rows, columns = stacked(stores, held), {column for own in held for column in own}

    def place_of(origin: int, index: bool = True) -> str:
        number = int(starts.searchsorted(origin, "right")) - 1
        stack = stacks[number]
        return stack.place(input_rows(stack.dropped, origin - starts[number]), index)

    models, aliases = _models(sides, numbers, roles)
    require_few_models(len(models))
    models = picked(models, roles.picks, aliases)
    on = [name for name in roles.on or roles.unit if all(stack.has(name) for stack in stacks)]
    carried: list[Number | Label] = [*map(Label, roles.labels), Number(roles.weight or "")]
    traced = {m.name: m.point.side for m in models if isinstance(m.point, Cell)}
    pairing = Pairing(
        [side.name for side in sides],
        sizes,
        layout.apart,
        on,
        [*roles.on],
        Number(roles.actual),
        [cell for model in models for cell in model.columns if isinstance(cell, Cell)],
        [column for column in carried if column in columns],
        layout.compared,
        [side for side in traced.values() if side is not None],
        [name for name in roles.unit if on and name not in on],
    )
    reasons = [roles.cutoff, roles.horizon, *roles.fold, *roles.repeats, *roles.splits]
    repeats = [n for n in dict.fromkeys(reasons) if n and n not in on and stacks[-1].has(n)]
    store, within, extra = pairing.paired(rows, place_of, repeats if on else [])

    def place(row: int, model: str | None, index: bool) -> str:
        origin = Origin(traced[model] if model else None)
        return place_of(int(store.take(np.array([row]))[origin][0]), index)

    notes = [*layout.notes, *_notes(layout, len(sides), [*on, *within], extra)]
    return store, replace(roles, models=tuple(models), notes=(*roles.notes, *notes)), place


def _sides(stack: Stack, each_file: bool, roles: Roles | None) -> tuple[Sides, list[_Side]]:
    rivals = [*roles.model_columns] if roles else []
    levels = [roles.quantile_column] if roles and roles.quantile_column else []
    split = Sides.of(stack.store, rivals + levels, stack.starts if each_file else None)
    count = len({labels[1 : 1 + len(rivals)] for labels in split.labels})
    if count > limits.MODELS:
        many = f"over {limits.MODELS}" if count > MOST_SIDES else f"{count:,}"
        raise OffbyError(
            f"{'+'.join(rivals)!r} names {many} models. Score {limits.MODELS} at most."
        )
    if len(split.labels) > MOST_SIDES:
        raise OffbyError(f"{levels[0]!r} has too many different values to hold quantile levels.")
    sides = []
    for (number, *labels), first in zip(split.labels, split.firsts, strict=False):
        level = level_of(text := labels.pop()) if levels else None
        if MISSING in labels or (levels and level is None):
            place = stack.place(input_rows(stack.dropped, first))
            raise OffbyError(
                f"{rivals[labels.index(MISSING)]!r} names no model at {place}. Fill it in."
                if MISSING in labels
                else f"{levels[0]!r} is {text!r} at {place}. Write quantile levels as 0.1 or 0.9."
            )
        table, label = stack.tables[number] if each_file else None, " ".join(labels) or None
        name = f"model {label!r}" if label else table.source if table else stack.name
        sides.append(_Side(name + (f" at {text}" if levels else ""), stack, table, label, level))
    return split, sides


def _is_needed(column: Any, roles: Roles, apart: bool, is_truth: bool) -> bool:
    """With keys and a file of actuals, any actual values beside the predictions are not used."""
    if column == Number(roles.actual):
        return is_truth or not (apart and roles.on)
    return not isinstance(column, Number) or column.name == roles.weight


def _uniform(
    renamed: dict[Any, Any], compared: list[Any], side: int, origin: int, part: Part, start: int
) -> Part:
    """Text is spelled out, since every piece of a shuffled part would carry its dictionary."""
    size = size_of(part)
    rows = {SIDE: part[SIDE] + side, POSITION: part[POSITION]}
    rows[ORIGIN] = np.arange(origin + start, origin + start + size)
    for column in compared:
        own = part.get(Label(column.name))
        rows[column] = np.zeros(size, np.uint64) if own is None else hashed([own]) | np.uint64(1)
    for column, source in renamed.items():
        values = part[source]
        is_coded = isinstance(source, Label) and not getattr(values.type, "ordered", True)
        rows[column] = decoded(values) if is_coded else values
    return rows


def _models(
    sides: list[_Side], numbers: dict[Stack, dict[Number, int]], roles: Roles
) -> tuple[list[Model], dict[str, str]]:
    """Also gives the other names of a model that is the only one in its file."""
    groups: dict[tuple[Stack, Table | None, str | None], dict[Any, int]] = {}
    for number, side in enumerate(sides):
        groups.setdefault((side.stack, side.table, side.label), {})[side.level] = number
    lone = [s.table or s.stack.tables[0] for s in sides if s.table or len(s.stack.tables) == 1]
    lone = list(dict.fromkeys(lone))
    stems = dict(zip(lone, _stems(lone), strict=True))
    models, files = [], {table: list[str]() for table in lone}
    for base in roles.models:
        for (stack, table, label), levels in groups.items():
            cells, point = numbers[stack], cast(Number, base.point)
            if point not in cells or (table and not table.has(point.name)):
                continue
            words = [word for word in (stems[table] if table else None, label) if word]
            name = " ".join(words + [base.name] * (len(roles.models) > 1 or not words))
            if len(levels) > 1 or roles.quantile_column in roles.named:
                own = {level: Cell(cells[point], side) for level, side in levels.items()}
                models.append(from_levels(name, own, lambda cell, _: cell))
            else:
                (number,) = levels.values()
                models.append(_moved(base, name, {c: Cell(n, number) for c, n in cells.items()}))
            files.get(table or stack.tables[0], []).append(name)
    alone = {table: own[0] for table, own in files.items() if len(own) == 1}
    return models, {alias: name for t, name in alone.items() for alias in (stems[t], t.source)}


def _moved(model: Model, name: str, cells: dict[Any, Cell]) -> Model:
    low, high = (cells.get(column) for column in model.bounds or (None, None))
    return Model(
        name,
        cells[model.point],
        {level: cells[column] for level, column in model.quantiles.items() if column in cells},
        (low, high) if low and high else None,
        model.has_point,
    )


def _notes(layout: Layout, sides: int, on: list[str], extra: int) -> list[str]:
    roles, notes = layout.roles, []
    if roles.model_columns:
        rivals, columns = map(wording.joined, (roles.model_columns, roles.predicted))
        notes += [f"Models are the labels of {rivals}, with predictions in {columns}."]
    if roles.quantile_column:
        notes += [f"Quantile levels are in {roles.quantile_column}."]
    if sides > 1:
        what = "Rows are paired" if roles.quantile_column else "Models are paired"
        what = f"Predictions are paired with {layout.stacks[0].name}" if layout.apart else what
        notes += [
            f"{what} on {wording.joined(on)}." if on else f"{what} by position, as no key is named."
        ]
    if layout.apart and extra:
        notes += [f"{counted(extra, 'prediction')} {'has' if extra == 1 else 'have'} no row there."]
    return notes


def _stems(tables: list[Table]) -> list[str]:
    """Files' names without suffixes; or, where those repeat, their folders' names."""
    paths = [table.path or Path(table.source) for table in tables]
    spellings = [
        [Path(path.stem).stem if path.suffix == ".gz" else path.stem for path in paths],
        [path.parent.name for path in paths],
        [f"{path.parent.name}/{path.name}" for path in paths],
        [f"{path.name} {number}" for number, path in enumerate(paths, 1)],
    ]
    return next(names for names in spellings if max(Counter(names).values(), default=1) == 1)
