"""Which column plays which part: as the plan names it, or as its own name tells."""

from dataclasses import replace
from typing import Any

import numpy as np

from offby.api.plan import Plan, name_of, named
from offby.errors import Names, OffbyError
from offby.read import limits, names
from offby.read.arrays import Numbers
from offby.read.table import Arranged, Headers, Table


def settle(plan: Plan, tables: list[Table], truth: list[Table], needs_predictions: bool) -> Plan:
    """The plan with every role filled, and every name spelled as in the tables."""
    own, every = _headers(tables), _headers([*truth, *tables])
    actuals = _headers(truth) if truth else own
    by = named(plan.by, "segment")
    if not tables and isinstance(plan.by, list | tuple) and len(plan.by):
        by = {"segment": plan.by}  # with no table, text in a list can only be labels
    predicted = _models_named(plan, every, several=len(tables) > 1 or bool(truth))
    if not tables and (plan.actual is None or (needs_predictions and not predicted)):
        raise OffbyError("Give a frame or a file with columns, or both actual= and predicted=.")

    def spelled(column: Any, table: Table = every) -> Any:
        if isinstance(column, str) and not tables:
            raise OffbyError(
                f"{column!r} is text, not numbers. If it is a column, pass its table first."
            )
        return table.find(column) if isinstance(column, str) else column

    def all_spelled(columns: dict[str, Any]) -> dict[str, Any]:
        return {
            spelled(name) if isinstance(column, str) and name == column else name: spelled(column)
            for name, column in columns.items()
        }

    plan = replace(
        plan,
        actual=spelled(plan.actual, actuals),
        predicted=all_spelled(predicted),
        by=all_spelled(by),
        on=tuple(map(spelled, plan.on)),
        model_column=spelled(plan.model_column, own),
        **{role: spelled(getattr(plan, role)) for role in ("weight", "time", "cluster", "series")},
    )
    plan = _with_guesses(_with_forecast_roles(plan, every), own, actuals, needs_predictions)
    if len(plan.predicted) > limits.MODELS:
        raise OffbyError(
            f"{len(plan.predicted):,} models are too many. Score {limits.MODELS} at most."
        )
    if not truth and isinstance(plan.actual, str) and plan.actual in plan.predicted_names():
        raise OffbyError(
            f"{plan.actual!r} is named as both actual and predicted. Name two columns."
        )
    return plan


def confirm_actual(plan: Plan, actual: Numbers, predicted: list[Numbers]) -> None:
    """A column that was taken on a weak hint must look like what the models predict."""
    if not plan.actual_is_guessed or names.surely_names_the_actual(plan.actual):
        return
    known = actual[np.isfinite(actual)].astype(np.float64)
    with np.errstate(all="ignore"):
        misses = [np.abs(actual.astype(np.float64) - p) for p in predicted if len(p) == len(actual)]
    misses = [miss[np.isfinite(miss)] for miss in misses if np.isfinite(miss).any()]
    if not misses:
        return
    usual = max(3 * np.median(np.abs(known - np.median(known))), np.median(np.abs(known)) / 2)
    counts_rows = len(known) >= 10 and (np.diff(known) == 1).all()
    if counts_rows or 0 < usual < min(map(np.median, misses)):
        raise names.unlikely_actual(plan.actual)


def explorable(tables: list[Table], plan: Plan) -> list[str]:
    if not tables:
        raise OffbyError("explore searches a table's other columns. Pass a frame or a file.")
    used = {*plan.names(), plan.model_column}
    others = [name for name in _headers(tables).unambiguous_names() if name not in used]
    if len(others) > limits.EXPLORED_COLUMNS:
        raise OffbyError(
            f"explore searches at most {limits.EXPLORED_COLUMNS} columns, and there are "
            f"{len(others):,}. Drop some, or name the ones that matter with by."
        )
    actual = name_of(plan.actual, "actual")
    return [name for name in others if not names.names_a_derivative(name, actual)]


def possible_model_columns(tables: list[Table], truth: list[Table], plan: Plan) -> list[str]:
    """Columns whose names suggest a long table, where the plan does not say."""
    if (
        not tables
        or truth
        or plan.model_column
        or len(plan.predicted) != 1
        or not plan.only_names()
    ):
        return []
    return [
        column
        for column in names.model_columns(tables[0])
        if column not in plan.names() and all(t.has(column) and t.has(plan.actual) for t in tables)
    ]


def picked(arranged: Arranged, plan: Plan) -> dict[str, Any]:
    """Each model's column. `check` wants only its candidate and its baseline."""
    if plan.picked is None:
        return arranged.predicted
    models = {alias: arranged.predicted[model] for alias, model in arranged.aliases.items()}
    models |= arranged.predicted
    known = Names("model", models)
    found = {
        name: models[known.find(pick)] if isinstance(pick, str) else pick
        for name, pick in plan.picked.items()
    }
    columns = [column for column in found.values() if isinstance(column, str)]
    if len(set(columns)) < len(columns):
        raise OffbyError("The candidate and the baseline are the same predictions. Name two.")
    return found


def _headers(tables: list[Table]) -> Table:
    return tables[0] if len(tables) == 1 else Headers(tables)


def _models_named(plan: Plan, every: Table, several: bool) -> dict[str, Any]:
    """The models that `check` picks are columns, unless they may be labels or files."""
    predicted = named(plan.predicted, "model")
    if plan.predicted is not None and not predicted:
        raise OffbyError("predicted is empty. There is nothing to score.")
    if plan.picked is None or predicted or plan.model_column is not None:
        return predicted
    columns = all(every.has(pick) for pick in plan.picked.values() if isinstance(pick, str))
    if columns or not (several or names.model_columns(every)):
        return {p if isinstance(p, str) else name: p for name, p in plan.picked.items()}
    return {}


def _with_forecast_roles(plan: Plan, every: Table) -> Plan:
    if not names.is_nixtla(every):
        return plan
    series = every.find(names.SERIES) if plan.series is None else plan.series
    time = every.find(names.TIME) if plan.structure == "rows" else plan.time
    return replace(plan, series=series, time=time)


def _with_guesses(plan: Plan, own: Table, actuals: Table, needs_predictions: bool) -> Plan:
    apart = actuals is not own
    keys = [*replace(plan, actual=None, predicted={}).names(), *plan.on]
    keys += filter(None, [plan.model_column])
    if plan.actual is None:
        taken = keys if apart else [*keys, *plan.predicted_names()]
        plan = replace(plan, actual=names.guess_actual(actuals, taken, own), actual_is_guessed=True)
    if plan.predicted:
        return plan
    actual = name_of(plan.actual, "")
    taken = keys if apart else [*keys, actual]
    guessed = names.guess_predicted(own, taken, actual, apart or plan.model_column is not None)
    if needs_predictions and not guessed:
        raise names.unclear_predictions(own, [*taken, actual])
    return replace(plan, predicted=named(guessed, ""))


def named(given: Any, fallback: str) -> dict[str, Any]:
    """A name, a list of names, an array, or a mapping to any of those, as name -> column."""
    if given is None:
        return {}
    if isinstance(given, str):
        return {given: given}
    if isinstance(given, Mapping) or (hasattr(given, "iloc") and hasattr(given, "columns")):
        return {str(name): column for name, column in given.items()}
    if hasattr(given, "get_columns"):
        return {column.name: column for column in given.get_columns()}
    is_list = isinstance(given, list | tuple) or type(given).__name__ == "Index"
    if is_list and all(isinstance(item, str) for item in given):
        return {name: name for name in given}
    return {name_of(given, fallback): given}


