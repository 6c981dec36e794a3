"""Several files, a file of actuals, or a long table, as one table with a column per model."""

from collections import Counter
from dataclasses import dataclass
from itertools import accumulate, pairwise
from pathlib import Path

import numpy as np

from offby import wording
from offby.errors import OffbyError, counted
from offby.read import limits, matching, pairing, segments
from offby.read.assembled import Assembled, Indices, Piece, Side, key_column
from offby.read.table import Arranged, Table


@dataclass(frozen=True)
class Roles:
    """Columns by name. `predicted` maps each model to its column."""

    actual: str
    predicted: dict[str, str]
    others: list[str]
    on: tuple[str, ...]
    model_column: str | None
    # Where the tables are only a bucket of the rows, what was found of the whole:
    each_file: bool | None = None
    labels: tuple[str, ...] = ()


_EACH_FILE = "Each file is a model, as they hold the same rows."

Models = dict[str, tuple[str, Side]]  # name -> column, rows


def arrange(tables: list[Table], truth: list[Table], roles: Roles) -> Arranged:
    """`truth` holds the actual values. Without it, they stand beside the predictions."""
    given_apart = bool(truth)
    for table in tables:
        if not any(map(table.has, roles.predicted.values())):
            raise OffbyError(
                f"{table.source} has no column {next(iter(roles.predicted.values()))!r}. Name its "
                "predictions with --predicted too or, if it holds the actual values, pass it as "
                "--actuals."
            )
    for table in truth or tables:
        if not table.has(roles.actual):
            raise OffbyError(f"There is no column {roles.actual!r} in {table.source}.")
    actuals = _side(truth) if truth else None
    models, how = _models(tables, actuals, roles)
    if len(models) > limits.MODELS:
        raise OffbyError(f"{len(models):,} models are too many. Score {limits.MODELS} at most.")
    listed = [actuals, *(side for _, side in models.values())]
    sides = [side for side in dict.fromkeys(listed) if side is not None]
    found = (
        pairing.by_key(sides, roles.on, whole=roles.each_file is None)
        if roles.on
        else pairing.by_position(sides, roles.actual, set(roles.predicted.values()))
    )
    slots = dict(zip(sides, found, strict=True))
    if not given_apart or (not roles.on and roles.actual not in roles.predicted.values()):
        pairing.refuse_other_actuals(slots, roles.actual, roles.on)
    sources = {name: (name, sides) for name in roles.others}
    sources[roles.actual] = roles.actual, sides[:1] if given_apart else sides
    sources |= {f"\0{model}": (column, [side]) for model, (column, side) in models.items()}
    totals = sum(len(t) - len(Piece.of(t).rows) for t in truth or tables)
    return Arranged(
        Assembled(slots, sources, totals),
        {model: f"\0{model}" for model in models},
        [*how, *_pairing_notes(slots, actuals, roles.on)],
        _aliases(tables, models),
        _EACH_FILE in how,
    )


def by_position(
    heads: list[Table], sizes: dict[Table, int], roles: Roles
) -> tuple[bool, list[int], int]:
    """From tables' first rows and sizes: whether each is a model, its start, and the end."""
    truth = [table for table in sizes if table not in heads]
    groups: dict[object, list[Table]] = {None: truth} if truth else {}
    for table in heads:
        groups.setdefault(tuple(map(table.has, roles.predicted.values())), []).append(table)
    shared = max((own for key, own in groups.items() if key is not None), key=len)
    each_file = len(shared) > 1 and (
        sum(map(sizes.__getitem__, truth)) in map(sizes.__getitem__, shared)
        if truth
        else _one_model_each(tuple(shared), None, roles)
    )
    sides = [*filter(None, [truth]), *([t] for t in heads)] if each_file else list(groups.values())
    starts: dict[Table, int] = {}
    lengths = []
    for side in sides:
        ends = list(accumulate(map(sizes.__getitem__, side), initial=0))
        starts |= dict(zip(side, ends, strict=False))
        lengths.append(ends[-1])
        pairing.require_length(_side(sides[0]).name, lengths[0], _side(side).name, ends[-1])
    return each_file, [starts[table] for table in sizes], lengths[0]


def is_long(tables: list[Table], column: str, actual: str) -> bool:
    """Whether a column's labels repeat the same cases, as models do and makes of car do not."""
    groups = _by_label(_side(tables), column, refuse=False)
    values = [side.numbers(actual) for side in groups.values()]
    return len(values) > 1 and (
        all(pairing.same_cases(values[0], other) for other in values[1:])
        or bool(pairing.repeated_cases(list(groups.values()), actual))
    )


def _models(tables: list[Table], actuals: Side | None, roles: Roles) -> tuple[Models, list[str]]:
    if roles.model_column is not None:
        if len(roles.predicted) > 1:
            raise OffbyError(
                "A long table has one column of predictions. Name it with --predicted."
            )
        (column,) = roles.predicted.values()
        groups = _by_label(_side(tables), roles.model_column, refuse=True)
        absent = [Piece(tables[0], np.empty(0, np.intp))]
        groups = {label: Side(f"model {label!r}", absent) for label in roles.labels} | groups
        note = f"Models are the labels of {roles.model_column}, with predictions in {column}."
        return {label: (column, side) for label, side in groups.items()}, [note]
    models: Models = {}
    notes = {}
    sides: dict[tuple[Table, ...], Side] = {}
    for model, column in roles.predicted.items():
        holders = tuple(table for table in tables if table.has(column))
        if not holders:  # a baseline may stand beside the actual values
            assert actuals is not None
            models[model] = column, actuals
        elif len(holders) > 1 and _one_model_each(holders, actuals, roles):
            notes[_EACH_FILE] = True
            for table, stem in zip(holders, _stems(holders), strict=True):
                name = stem if len(roles.predicted) == 1 else f"{stem} {model}"
                models[name] = column, sides.setdefault((table,), _side([table]))
        else:
            notes |= {"The files are stacked.": True} if len(holders) > 1 else {}
            models[model] = column, sides.setdefault(holders, _side(list(holders)))
    return models, list(notes)


def _one_model_each(tables: tuple[Table, ...], actuals: Side | None, roles: Roles) -> bool:
    """Whether files repeat the same cases. If not, each holds some of the rows."""
    if roles.each_file is not None:
        return roles.each_file
    sides = [_side([table]) for table in tables]
    if roles.on:
        first, *rest = pairing.key_codes(sides, roles.on)
        shared = [np.isin(codes, first).sum() >= min(len(codes), len(first)) / 2 for codes in rest]
        if any(shared) and not all(shared):
            raise OffbyError(
                f"{sides[0].name} holds the same rows as {sides[shared.index(True) + 1].name}, and "
                f"other rows than {sides[shared.index(False) + 1].name}. Make one file per model, "
                "or add a column of models and name it with --model-column."
            )
        return all(shared)
    if actuals is not None:
        return any(len(side) == len(actuals) for side in sides)
    values = (side.numbers(roles.actual) for side in sides)
    repeats = [pairing.same_cases(a, b) for a, b in pairwise(values)]
    if any(repeats) and not all(repeats):
        a, b = (sides[repeats.index(True) + i].name for i in (0, 1))
        raise OffbyError(
            f"{a} and {b} hold the same actual values, and other files do not. Leave out any "
            "copy, or name the columns that identify a row with --on COLUMN."
        )
    if not any(repeats) and (ids := pairing.repeated_cases(sides, roles.actual)):
        flags = " ".join(f"--on {name!r}" for name in ids)
        raise OffbyError(f"The files hold some of the same rows. Pair them with {flags}.")
    return all(repeats)


def _by_label(side: Side, column: str, refuse: bool) -> dict[str, Side]:
    labels = key_column([side], column)
    found = segments.labels(labels, column)
    if labels.null_count or len(found.labels) - 1 > limits.MODELS:
        if not refuse:
            return {}
        if labels.null_count:
            place = side.place(int(np.asarray(labels.is_null()).argmax()))
            raise OffbyError(f"{column!r} names no model at {place}. Fill it in.")
        raise OffbyError(
            f"{column!r} names {len(found.labels) - 1:,} models. Score {limits.MODELS} at most."
        )
    codes = np.split(found.codes, np.cumsum([len(piece.rows) for piece in side.pieces])[:-1])
    groups = {}
    for code in matching.distinct(found.codes):
        pieces = [
            Piece(p.table, p.rows[c == code]) for p, c in zip(side.pieces, codes, strict=True)
        ]
        label = found.labels[code]
        groups[label] = Side(f"model {label!r}", [piece for piece in pieces if len(piece.rows)])
    return groups


def _pairing_notes(
    slots: dict[Side, Indices], actuals: Side | None, on: tuple[str, ...]
) -> list[str]:
    if len(slots) == 1:
        return []
    what = (
        f"Predictions are paired with {actuals.name}"
        if actuals is not None
        else "Models are paired"
    )
    if not on:
        return [f"{what} by position, as no key is named."]
    notes = [f"{what} on {wording.joined(on)}."]
    if actuals is not None:
        extra = max(int(found.max(initial=-1)) for found in slots.values()) + 1 - len(actuals)
        have = "has" if extra == 1 else "have"
        notes += [f"{counted(extra, 'prediction')} {have} no row there."] * (extra > 0)
    return notes


def _aliases(tables: list[Table], models: Models) -> dict[str, str]:
    held: dict[Table, list[str]] = {table: [] for table in tables}
    for model, (_, side) in models.items():
        if len(side.pieces) == 1:
            held.get(side.pieces[0].table, []).append(model)
    return {
        name: held[table][0]
        for table, stem in zip(tables, _stems(tuple(tables)), strict=True)
        for name in (stem, table.source)
        if len(held[table]) == 1
    }


def _stems(tables: tuple[Table, ...]) -> list[str]:
    """Files' names without suffixes; or, where those repeat, their folders' names."""
    paths = [table.path or Path(table.source) for table in tables]
    spellings = [
        [Path(path.stem).stem if path.suffix == ".gz" else path.stem for path in paths],
        [path.parent.name for path in paths],
        [f"{path.parent.name}/{path.name}" for path in paths],
        [f"{path.name} {number}" for number, path in enumerate(paths, 1)],
    ]
    return next(names for names in spellings if max(Counter(names).values(), default=1) == 1)


def _side(tables: list[Table]) -> Side:
    name = tables[0].source + (f" and {len(tables) - 1:,} more" if len(tables) > 1 else "")
    return Side(name, [Piece.of(table) for table in tables])
