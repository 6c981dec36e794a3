"""From a long table or several tables, one row per case with a column per model."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from offby import limits, wording
from offby.array_types import Mask
from offby.engine.parts import Part
from offby.errors import Names, OffbyError, counted, listed
from offby.layout.ranges import levels_of_labels
from offby.layout.request import Request
from offby.predictions import ColumnId, Model
from offby.prepare import ranges
from offby.prepare.cases import Cases
from offby.prepare.filters import labelled
from offby.prepare.pairing import ORIGIN, Compared, Pairing, SideColumn, SourceRow
from offby.prepare.repeats import as_key
from offby.prepare.sides import MOST_SIDES, POSITION, SIDE, Sides
from offby.prepare.sources import carried_labels
from offby.prepare.stack import Stack, positions, stacked
from offby.prepare.values import hashed
from offby.read.columns import Label, Number
from offby.read.labels import decoded
from offby.read.table import SourceTable
from offby.results.layout import Layout
from offby.wording import MISSING


@dataclass(frozen=True)
class _Side:
    name: str
    stack: Stack
    table: SourceTable | None  # where each file is a model
    label: str | None
    level: float | str | None  # a quantile level, "point" or "extreme"


def require_few_models(count: int) -> None:
    if count > limits.MODELS:
        raise OffbyError(f"{count:,} models are too many. Score {limits.MODELS} at most.")


def chosen_models(
    models: list[Model], picks: dict[str, str], aliases: dict[str, str]
) -> list[Model]:
    """The models that are wanted, under the names that they were asked for by."""
    known = {model.name: model for model in models}
    known = {alias: known[name] for alias, name in aliases.items()} | known
    found = {name: known[Names("model", known).find(pick)] for name, pick in picks.items()}
    if len({*found.values()}) < len(found):
        raise OffbyError("The candidate and the baseline are the same predictions. Name two.")
    return [replace(model, name=name) for name, model in found.items()] or models


def widened(stacks: list[Stack], apart: bool, layout: Layout, request: Request) -> Cases:
    """With `apart`, the first stack holds the actual values."""
    stacks = [_without_bare_actuals(stack, layout) for stack in stacks]
    bases = [ranges.model_of(forecast) for forecast in layout.models]
    pieces = list(dict.fromkeys(piece for base in bases for piece in _pieces(base)))
    compared, carried = _compared(layout, request), _carried(stacks, layout, request)
    sides: list[_Side] = []
    sizes, stores, held, cells = list[int](), [], [], {}
    starts = np.cumsum([0, *(stack.input_starts[-1] for stack in stacks)])
    origin_type = np.int32 if starts[-1] < 2**31 else np.int64  # every row is moved, so it pays
    for stack, start in zip(stacks, starts, strict=False):
        is_truth = apart and stack is stacks[0]
        split, stack_sides = _sides(stack, Layout() if is_truth else layout)
        # A baseline may stand beside the actual values.
        others = stacks[1:] if is_truth else []
        its = [c for c in pieces if stack.has(c.name) and not any(s.has(c.name) for s in others)]
        cells[stack] = {piece: number for number, piece in enumerate(its)}
        wanted: dict[Any, Any] = {
            SideColumn(number): piece for piece, number in cells[stack].items()
        }
        wanted |= {c: c for c in (*carried, *map(Label, layout.case)) if c in stack.columns}
        if not apart or is_truth or layout.actual in layout.equal:
            wanted[Number(layout.actual)] = Number(layout.actual)
        wanted = {new: old for new, old in wanted.items() if stack.has(old.name)}
        wanted |= {} if layout.case else {POSITION: POSITION}
        store = ranges.with_ends(split.store, [c for c in its if isinstance(c, ranges.End)])
        tells = {
            own: np.array([side.table is None or side.table.has(own.name) for side in stack_sides])
            for own in compared
        }
        stores.append(store.view(partial(_uniform, wanted, tells, len(sides), origin_type(start))))
        held.append(list(wanted))
        sides, sizes = sides + stack_sides, sizes + split.sizes.tolist()

    def place_of(origin: int, index: bool = True) -> str:
        number = int(starts.searchsorted(origin, "right")) - 1
        return stacks[number].place(int(origin - starts[number]), index)

    models, aliases = _models(bases, sides, cells)
    require_few_models(len(models))
    models = chosen_models(models, layout.chosen, aliases)
    used = {m.name: [c for c in m.columns if isinstance(c, SideColumn)] for m in models}
    traced = {name: model_cells[0].side for name, model_cells in used.items()}
    repeats = [name for name in layout.repeats if layout.case and stacks[-1].has(name)]
    on = [*layout.case, *(name for name in repeats if all(stack.has(name) for stack in stacks))]
    pairing = Pairing(
        [side.name for side in sides],
        sizes,
        apart,
        on,
        [name for name in layout.case if name in request.named],
        Number(layout.actual),
        [cell for model_cells in used.values() for cell in model_cells],
        carried,
        compared,
        [side for side in traced.values() if side is not None],
        not apart or layout.actual in layout.equal,
        [name for name in repeats if name not in on],
    )
    store, extra = pairing.paired(stacked(stores, held), place_of)

    def place(row: int, model: str | None, index: bool) -> str:
        origin = SourceRow(traced[model] if model else None)
        return place_of(int(store.take(np.array([row]))[origin][0]), index)

    notes = _notes(stacks, apart, layout, sides, [*on, *pairing.within], extra)
    return Cases(store, layout, request, tuple(models), place, _left_out(stacks), tuple(notes))


def _without_bare_actuals(stack: Stack, layout: Layout) -> Stack:
    """A long table may have rows with an actual value alone, as scoringutils' examples do."""
    if not (layout.model_column and stack.has(layout.model_column[0])):
        return stack
    return stack.only(partial(_is_a_forecast, layout.model_column[0], layout.numbers), "no model")


def _is_a_forecast(column: str, numbers: list[str], part: Part) -> Mask:
    is_blank = np.all([np.isnan(part[c]) for c in map(Number, numbers) if c in part], axis=0)
    return np.asarray(~(is_blank & labelled(column, (MISSING, "NA"), part)))


def _pieces(model: Model) -> list[Number | ranges.End]:
    """The columns that the tables hold of it."""
    return [column for column in model.columns if isinstance(column, Number | ranges.End)]


def _left_out(stacks: list[Stack]) -> dict[str, int]:
    """The rows of several tables may be the same cases, so the table that lost most counts."""
    counts: Counter[str] = Counter()
    for stack in stacks:
        counts |= Counter(stack.left_out)
    return dict(counts)


def _compared(layout: Layout, request: Request) -> list[Compared]:
    compared = [Compared(name, True) for name in layout.equal if name != layout.actual]
    if layout.split and layout.split.column not in (*layout.case, *layout.repeats):
        compared.insert(0, Compared(layout.split.column or "", True, is_split=True))
    keys = {*layout.case, *layout.repeats, layout.actual, *(column.name for column in compared)}
    carried = dict.fromkeys([*request.by_columns, layout.weight, layout.horizon])
    compared += [
        Compared(name, True, is_carried=True) for name in carried if name and name not in keys
    ]
    return compared + [Compared(name, False) for name in layout.aligned]


def _carried(stacks: list[Stack], layout: Layout, request: Request) -> list[Number | Label]:
    """What a case keeps from the first of its rows that has it."""
    columns: list[Number | Label] = [
        *map(Label, dict.fromkeys([*carried_labels(layout), *request.labels]))
    ]
    columns += [Number(layout.weight)] if layout.weight else []
    return [column for column in columns if any(stack.has(column.name) for stack in stacks)]


def _are_models(stack: Stack, layout: Layout) -> bool:
    return layout.files == "models" and len(stack.tables) > 1


def _sides(stack: Stack, layout: Layout) -> tuple[Sides, list[_Side]]:
    rivals, levels = list(layout.model_column), layout.quantile_column
    each_file = _are_models(stack, layout)
    split = Sides.of(stack.store, layout.sides, stack.starts if each_file else None)
    count = len({labels[1 : 1 + len(rivals)] for labels in split.labels})
    if count > limits.MODELS:
        many = f"over {limits.MODELS}" if count > MOST_SIDES else f"{count:,}"
        raise OffbyError(
            f"{'+'.join(rivals)!r} names {many} models. Score {limits.MODELS} at most."
        )
    if len(split.labels) > MOST_SIDES:
        raise OffbyError(f"{levels!r} has too many different values to hold quantile levels.")
    meanings = levels_of_labels({labels[-1] for labels in split.labels}) if levels else {}
    sides = []
    for (number, *labels), first in zip(split.labels, split.firsts, strict=False):
        text = labels.pop() if levels else ""
        if meanings is None and levels_of_labels([text]) is None:
            raise OffbyError(
                f"{levels!r} is {text!r} at {stack.place(first)}. Write quantile levels as 0.1 or "
                "0.9."
            )
        if MISSING in labels:
            column = rivals[labels.index(MISSING)]
            raise OffbyError(f"{column!r} names no model at {stack.place(first)}. Fill it in.")
        table, label = stack.tables[number] if each_file else None, " ".join(labels) or None
        name = f"model {label!r}" if label else table.source if table else stack.name
        level = (meanings or {}).get(text)
        sides.append(_Side(name + (f" at {text}" if levels else ""), stack, table, label, level))
    if meanings is None:
        raise OffbyError(
            f"{levels!r} mixes ways to write quantile levels. Write them as 0.1 or 0.9."
        )
    return split, sides


def _uniform(
    wanted: dict[Any, Any],
    compared: dict[Compared, Mask],
    side: int,
    origin: np.integer,
    part: Part,
    start: int,
) -> Part:
    """A part with the columns that pairing needs. `compared` says which sides have each.

    Text is spelled out, since every piece of a shuffled part would carry its dictionary.
    """
    rows: Part = {SIDE: part[SIDE].astype(np.int32) + side}
    rows[ORIGIN] = positions(part, start).astype(origin.dtype) + origin
    for column, is_held in compared.items():
        labels = part.get(Label(column.name))
        if column.is_carried and Number(column.name) in part:
            labels = as_key(part[Number(column.name)].astype(np.float32))
        hashes = np.uint64(0) if labels is None else hashed([labels]) | np.uint64(1)
        rows[column] = hashes * is_held[part[SIDE]]
        if column.is_carried and labels is not None and labels.null_count:
            rows[column] *= np.asarray(labels.is_valid())
    for column, source in wanted.items():
        values = part[source]
        is_coded = isinstance(source, Label) and not getattr(values.type, "ordered", True)
        rows[column] = decoded(values) if is_coded else values
    return rows


def _models(
    bases: list[Model], sides: list[_Side], cells: dict[Stack, dict[Any, int]]
) -> tuple[list[Model], dict[str, str]]:
    """Also gives the other names of a model that is the only one in its file."""
    groups: dict[tuple[Stack, SourceTable | None, str | None], dict[Any, int]] = {}
    for number, side in enumerate(sides):
        levels = groups.setdefault((side.stack, side.table, side.label), {})
        if levels.setdefault(side.level, number) != number and side.level != "extreme":
            twice = listed([sides[levels[side.level]].name, side.name])
            raise OffbyError(f"{twice} are one quantile level. Write it one way, or keep one.")
    lone = [s.table or s.stack.tables[0] for s in sides if s.table or len(s.stack.tables) == 1]
    lone = list(dict.fromkeys(lone))
    stems = dict(zip(lone, _stems(lone), strict=True))
    models, files = [], {table: list[str]() for table in lone}
    for base in bases:
        lead = _pieces(base)[0]
        for (stack, table, label), levels in groups.items():
            if lead not in cells[stack] or (table and not table.has(lead.name)):
                continue
            words = [word for word in (stems[table] if table else None, label) if word]
            name = " ".join(words + [base.name] * (len(bases) > 1 or not words))
            if None in levels:
                moved = {piece: SideColumn(n, levels[None]) for piece, n in cells[stack].items()}
                models.append(_moved(base, name, moved))
            else:
                by_level = {level: SideColumn(cells[stack][lead], n) for level, n in levels.items()}
                quantiles = {q: cell for q, cell in by_level.items() if isinstance(q, float)}
                models.append(ranges.model_with(name, by_level.get("point"), quantiles))
            files.get(table or stack.tables[0], []).append(name)
    alone = {table: own[0] for table, own in files.items() if len(own) == 1}
    return models, {alias: name for t, name in alone.items() for alias in (stems[t], t.source)}


def _moved(model: Model, name: str, cells: dict[ColumnId, SideColumn]) -> Model:
    low, high = (cells.get(column) for column in model.bounds or (None, None))
    return ranges.model_with(
        name,
        cells[model.point] if model.has_point else None,
        {level: cells[column] for level, column in model.quantiles.items() if column in cells},
        (low, high) if low and high else None,
    )


def _notes(
    stacks: list[Stack], apart: bool, layout: Layout, sides: list[_Side], on: list[str], extra: int
) -> list[str]:
    notes = []
    if any(len(stack.tables) > 1 for stack in stacks[apart:]):
        each = "Each file is a model, as they hold the same rows."
        notes += [each if layout.files == "models" else "The files are stacked."]
    if layout.model_column:
        rivals, columns = map(wording.joined, (layout.model_column, layout.numbers))
        notes += [f"Models are the labels of {rivals}, with predictions in {columns}."]
    if layout.quantile_column:
        notes += [f"Quantile levels are in {layout.quantile_column}."]
    if any(side.level == "extreme" for side in sides):
        notes += ["The levels 0 and 1 have no score."]
    if len(sides) > 1:
        what = "Rows are paired" if layout.quantile_column else "Models are paired"
        what = f"Predictions are paired with {stacks[0].name}" if apart else what
        keys = wording.joined(name or "the index" for name in on)
        notes += [f"{what} on {keys}." if on else f"{what} by position, as no key is named."]
    if apart and extra:
        notes += [f"{counted(extra, 'prediction')} {'has' if extra == 1 else 'have'} no row there."]
    return notes


def _stems(tables: list[SourceTable]) -> list[str]:
    """Files' names without suffixes; or, where those repeat, their folders' names."""
    paths = [table.path or Path(table.source) for table in tables]
    spellings = [
        [Path(path.stem).stem if path.suffix == ".gz" else path.stem for path in paths],
        [path.parent.name for path in paths],
        [f"{path.parent.name}/{path.name}" for path in paths],
        [f"{path.name} {number}" for number, path in enumerate(paths, 1)],
    ]
    return next(names for names in spellings if max(Counter(names).values(), default=1) == 1)
