"""What each side of a stack holds, and the named models that the sides make up."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from offby import limits
from offby.errors import NameIndex, OffbyError, listed
from offby.layout.ranges import levels_of_labels
from offby.predictions import ColumnId, Model
from offby.prepare import ranges
from offby.prepare.pairing_plan import SideColumn
from offby.prepare.sides import MOST_SIDES, Sides
from offby.prepare.stack import Stack
from offby.read.columns import Number
from offby.read.table import SourceTable
from offby.results.layout import Layout
from offby.wording import MISSING

TableColumn = Number | ranges.RangeEnd  # a column of predictions that is read from a table
# A quantile level, "point", or "extreme" for 0 and 1. None where no column gives levels.
_Level = float | str | None


class SideOwner(NamedTuple):
    """Whose predictions a side holds. The sides of one owner differ only in quantile level."""

    stack: Stack
    table: SourceTable | None  # where each file is a model
    label: str | None  # where a column names the models


@dataclass(frozen=True)
class SideRole:
    """What one side holds: whose predictions, and at which quantile level."""

    name: str  # as messages call it
    owner: SideOwner
    level: _Level


def require_few_models(count: int) -> None:
    """Refuse more models than offby takes, before their columns fill the memory."""
    if count > limits.MODELS:
        raise OffbyError(f"{count:,} models are too many. Score {limits.MODELS} at most.")


def chosen_models(
    models: list[Model], chosen: Mapping[str, str], aliases: Mapping[str, str]
) -> list[Model]:
    """The chosen models under their new names, or all of them if none is chosen.

    `chosen` maps each new name to a model's own, or to an alias of it such as its file's name.
    """
    by_name = {model.name: model for model in models}
    by_name = {alias: by_name[name] for alias, name in aliases.items()} | by_name
    index = NameIndex("model", by_name)
    by_new_name = {new_name: by_name[index.find(name)] for new_name, name in chosen.items()}
    if len(set(by_new_name.values())) < len(by_new_name):
        raise OffbyError("The candidate and the baseline are the same predictions. Name two.")
    return [replace(model, name=name) for name, model in by_new_name.items()] or models


def table_columns(model: Model) -> list[TableColumn]:
    """The model's columns that the tables hold, which leaves out the middle of a range."""
    return [column for column in model.columns if isinstance(column, TableColumn)]


def split_into_sides(stack: Stack, layout: Layout) -> tuple[Sides, list[SideRole]]:
    """A stack's rows split by file, model and quantile level, and what each side holds."""
    files_are_models = layout.files == "models" and len(stack.tables) > 1
    # The draws of a forecast stay in one side, as their numbers need not agree between forecasts.
    splitting = [name for name in layout.sides if name not in layout.sample_column]
    sides = Sides.of(stack.store, splitting, stack.starts if files_are_models else None)
    _refuse_too_many_sides(sides, layout)
    level_column = layout.quantile_column
    # None where the labels cannot all be read as levels. A refusal then cites the first bad one.
    levels = levels_of_labels({side.texts[-1] for side in sides.labels}) if level_column else {}

    roles = []
    for side, first_row in zip(sides.labels, sides.first_rows, strict=True):
        model_texts = side.texts[: len(layout.model_column)]
        level_text = side.texts[-1] if level_column else ""
        if levels is None and levels_of_labels([level_text]) is None:
            raise OffbyError(
                f"{level_column!r} is {level_text!r} at {stack.place(first_row)}. Write quantile "
                "levels as 0.1 or 0.9."
            )
        if MISSING in model_texts:
            column = layout.model_column[model_texts.index(MISSING)]
            raise OffbyError(f"{column!r} names no model at {stack.place(first_row)}. Fill it in.")
        table = stack.tables[side.table] if files_are_models else None
        owner = SideOwner(stack, table, label=" ".join(model_texts) or None)
        name = f"{_described(owner)} at {level_text}" if level_column else _described(owner)
        roles.append(SideRole(name, owner, levels.get(level_text) if levels else None))
    if levels is None:
        raise OffbyError(
            f"{level_column!r} mixes ways to write quantile levels. Write them as 0.1 or 0.9."
        )
    return sides, roles


def _refuse_too_many_sides(sides: Sides, layout: Layout) -> None:
    """Refuse a column of models or of levels with so many labels that it must be something else."""
    model_count = len({side.texts[: len(layout.model_column)] for side in sides.labels})
    if model_count > limits.MODELS:
        # Past MOST_SIDES the count was stopped, so it is not the true one.
        many = f"over {limits.MODELS}" if model_count > MOST_SIDES else f"{model_count:,}"
        raise OffbyError(
            f"{'+'.join(layout.model_column)!r} names {many} models. Score {limits.MODELS} at most."
        )
    if len(sides.labels) > MOST_SIDES:
        raise OffbyError(
            f"{layout.quantile_column!r} has too many different values to hold quantile levels."
        )


def _described(owner: SideOwner) -> str:
    """What a message calls an owner's rows: by its label, or else by its file or files."""
    if owner.label:
        return f"model {owner.label!r}"
    return owner.table.source if owner.table else owner.stack.name


def models_of_sides(
    templates: list[Model],
    roles: list[SideRole],
    column_numbers: Mapping[Stack, Mapping[TableColumn, int]],
) -> tuple[list[Model], dict[str, str]]:
    """The models as paired rows hold them, and the aliases of any that is alone in its file.

    `templates` are the layout's models, and each gives a model for every owner that has its
    columns. `column_numbers` has the number that each stack's columns go by while they are paired.
    """
    sides_by_owner = _sides_by_owner(roles)
    stems = _file_stems(roles)
    models = []
    names_by_table: dict[SourceTable, list[str]] = {table: [] for table in stems}
    for template in templates:
        first_column = table_columns(template)[0]
        for (stack, table, label), sides_by_level in sides_by_owner.items():
            if first_column not in column_numbers[stack]:
                continue
            if table and not table.has(first_column.name):
                continue
            words = [word for word in (stems[table] if table else None, label) if word]
            if len(templates) > 1 or not words:
                words.append(template.name)
            name = " ".join(words)
            models.append(_paired_model(template, name, column_numbers[stack], sides_by_level))
            if (home := table or stack.tables[0]) in names_by_table:
                names_by_table[home].append(name)

    aliases = {}
    for table, model_names in names_by_table.items():
        if len(model_names) == 1:
            aliases[stems[table]] = aliases[table.source] = model_names[0]
    return models, aliases


def _sides_by_owner(roles: list[SideRole]) -> dict[SideOwner, dict[_Level, int]]:
    """Each owner's side for each quantile level. A level that is spelled in two ways is refused."""
    by_owner: dict[SideOwner, dict[_Level, int]] = {}
    for side, role in enumerate(roles):
        first_side = by_owner.setdefault(role.owner, {}).setdefault(role.level, side)
        if first_side != side and role.level != "extreme":
            both = listed([roles[first_side].name, role.name])
            raise OffbyError(f"{both} are one quantile level. Write it one way, or keep one.")
    return by_owner


def _paired_model(
    template: Model,
    name: str,
    column_numbers: Mapping[TableColumn, int],
    sides_by_level: Mapping[_Level, int],
) -> Model:
    """One owner's model: all the template's columns of one side, or one column of several sides.

    The second is for a table that is long in its quantile levels.
    """
    if None in sides_by_level:
        side = sides_by_level[None]
        new_ids: dict[ColumnId, SideColumn] = {
            column: SideColumn(number, side) for column, number in column_numbers.items()
        }
        return _with_new_ids(template, name, new_ids)
    number = column_numbers[table_columns(template)[0]]
    by_level = {level: SideColumn(number, side) for level, side in sides_by_level.items()}
    quantiles = {level: column for level, column in by_level.items() if isinstance(level, float)}
    return ranges.model_with(name, by_level.get("point"), quantiles)


def _with_new_ids(model: Model, name: str, new_ids: Mapping[ColumnId, SideColumn]) -> Model:
    """The model under a new name, with its columns' ids after pairing, less any with none."""
    if model.draws and all(draw in new_ids for draw in model.draws):
        return Model(name, new_ids[model.point], draws=tuple(map(new_ids.get, model.draws)))
    if model.sigma in new_ids:
        return replace(model, name=name, point=new_ids[model.point], sigma=new_ids[model.sigma])
    bounds = None
    if model.bounds and all(end in new_ids for end in model.bounds):
        bounds = new_ids[model.bounds[0]], new_ids[model.bounds[1]]
    return ranges.model_with(
        name,
        point=new_ids[model.point] if model.has_point else None,
        quantiles={
            level: new_ids[column] for level, column in model.quantiles.items() if column in new_ids
        },
        bounds=bounds,
    )


def _file_stems(roles: list[SideRole]) -> dict[SourceTable, str]:
    """A short name for each table that is not stacked with others, by which to call its model."""
    unstacked = []
    for role in roles:
        if role.owner.table:
            unstacked.append(role.owner.table)
        elif len(role.owner.stack.tables) == 1:
            unstacked.append(role.owner.stack.tables[0])
    tables = list(dict.fromkeys(unstacked))
    paths = [table.path or Path(table.source) for table in tables]
    return dict(zip(tables, _distinct_names(paths), strict=True))


def _distinct_names(paths: list[Path]) -> list[str]:
    """The plainest names that tell these files apart: stems, folders, both, or else numbered."""
    spellings = [
        [Path(path.stem).stem if path.suffix == ".gz" else path.stem for path in paths],
        [path.parent.name for path in paths],
        [f"{path.parent.name}/{path.name}" for path in paths],
        [f"{path.name} {number}" for number, path in enumerate(paths, 1)],
    ]
    return next(names for names in spellings if len(set(names)) == len(names))
