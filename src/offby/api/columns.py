"""Find the columns that a plan names, in the table or among the arrays it was given."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from offby.api.plan import MOST_MODELS, Plan, name_of, named
from offby.errors import OffbyError
from offby.sources import arrays, names
from offby.sources.table import Table, open_table

MOST_EXPLORED = 100


@dataclass(frozen=True)
class Columns:
    """Whole columns in input order. Keys are still in their library's own form."""

    path: Path | None
    from_table: bool
    place: arrays.Place
    actual_name: str
    actual: arrays.Numbers
    predicted: dict[str, arrays.Numbers]
    weight: tuple[str, arrays.Numbers] | None
    order: tuple[str, Any] | None  # the time or the cluster
    by: dict[str, Any]
    others: dict[str, Any]


def find_columns(data: Any, plan: Plan, needs_predictions: bool = True) -> Columns:
    table = open_table(data, plan.reading)
    order = plan.cluster if plan.time is None else plan.time
    by = named(plan.by, "segment")
    if data is None and isinstance(plan.by, list | tuple) and len(plan.by):
        by = {"segment": plan.by}  # with no table, text in a list can only be labels
    actual, predicted = _actual_and_predicted(
        table, plan, [plan.weight, order, *by.values()], needs_predictions
    )
    given = [actual, *predicted.values(), plan.weight, order, *by.values()]
    wanted = list(dict.fromkeys(column for column in given if isinstance(column, str)))
    if wanted and data is None:
        raise OffbyError(
            f"{wanted[0]!r} is text, not numbers. If it is a column, pass its table first."
        )
    for name in wanted:
        table.require(name)
    actual_name = name_of(actual, "actual")
    others = _explorable(table, wanted, actual_name) if plan.explore else []
    periods = (
        [plan.time] if plan.explore and isinstance(plan.time, str) and plan.time not in by else []
    )
    table.load(wanted + others)

    in_memory = [table.columns[c] if isinstance(c, str) else c for c in given]
    roles = [
        "actual",
        *(f"predicted {name!r}" for name in predicted),
        "weight",
        plan.structure,
        *by,
    ]
    arrays.refuse_reordered_labels(dict(zip(roles, in_memory, strict=True)))
    place = table.place if wanted else arrays.place_in(actual)

    def numbers(column: Any, role: str) -> arrays.Numbers:
        return table.numbers(column) if isinstance(column, str) else arrays.as_column(column, role)

    def key(column: Any) -> Any:
        return table.keys(column) if isinstance(column, str) else column

    return Columns(
        table.path,
        bool(wanted),
        place,
        actual_name,
        numbers(actual, "actual"),
        {name: numbers(column, f"predicted {name!r}") for name, column in predicted.items()},
        None
        if plan.weight is None
        else (name_of(plan.weight, "weight"), numbers(plan.weight, "weight")),
        None if order is None else (name_of(order, plan.structure), key(order)),
        {name: key(column) for name, column in by.items()},
        {name: key(name) for name in others + periods},
    )


def _actual_and_predicted(
    table: Table, plan: Plan, used: list[Any], needs_predictions: bool
) -> tuple[Any, dict[str, Any]]:
    actual, predicted = plan.actual, named(plan.predicted, "model")
    if plan.predicted is not None and not predicted:
        raise OffbyError("predicted is empty. There is nothing to score.")
    if not table.names and (actual is None or (needs_predictions and not predicted)):
        raise OffbyError("Give a frame or a file with columns, or both actual= and predicted=.")
    taken = [c for c in (actual, *predicted.values(), *used) if isinstance(c, str)]
    for name in taken if table.names else ():
        table.require(name)
    if actual is None:
        actual = names.guess_actual(table, taken)
    if not predicted:
        guessed = names.guess_predicted(table, taken, name_of(actual, ""), needs_predictions)
        predicted = named(guessed, "")
    if len(predicted) > MOST_MODELS:
        raise OffbyError(f"{len(predicted):,} models are too many. Score {MOST_MODELS} at most.")
    if isinstance(actual, str) and any(
        isinstance(c, str) and c == actual for c in predicted.values()
    ):
        raise OffbyError(f"{actual!r} is named as both actual and predicted. Name two columns.")
    return actual, predicted


def _explorable(table: Table, used: list[str], actual: str) -> list[str]:
    if not table.names:
        raise OffbyError("explore searches a table's other columns. Pass a frame or a file.")
    others = [name for name in table.unambiguous_names() if name not in used]
    if len(others) > MOST_EXPLORED:
        raise OffbyError(
            f"explore searches at most {MOST_EXPLORED} columns, and there are {len(others):,}. "
            "Drop some, or name the ones that matter with by."
        )
    return [name for name in others if not names.names_a_derivative(name, actual)]
