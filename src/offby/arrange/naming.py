"""Which column plays which part: as the options name it, or as its own name tells."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from offby import names
from offby.arrange import guess
from offby.arrange.dates import GRAINS
from offby.arrange.headers import Headers
from offby.arrange.hints import explorable, with_forecast_keys, with_hints
from offby.arrange.ranges import find_ranges, from_levels, model_of, with_ranges
from offby.arrange.roles import Roles, Term, require_few_models
from offby.errors import OffbyError, UnclearColumnsError
from offby.options import Options, name_of
from offby.predictions import Model
from offby.read.columns import Number
from offby.read.table import Table


class _Finder:
    """Turns what the user gave into a column's name."""

    def __init__(self, headers: Headers, has_tables: bool) -> None:
        self.headers, self.has_tables = headers, has_tables
        self.named: set[str] = set()
        self.values: dict[str, Any] = {}
        self.shown: dict[str, str] = {}

    def column(self, given: Any, name: str) -> str:
        if isinstance(given, str):
            if not self.has_tables:
                raise OffbyError(
                    f"{given!r} is text, not numbers. If it is a column, pass its table first."
                )
            column = self.headers.find(given)
        else:
            column = name
            while self.headers.has(column) or column in self.values:
                column += "'"
            self.values[column], self.shown[column] = given, name
        self.named.add(column)
        return column

    def role(self, given: Any, role: str) -> str | None:
        return None if given is None else self.column(given, name_of(given, role))

    def terms(self, given: Any, name: str) -> tuple[Term, ...]:
        """A column, `horizon`, `date:grain`, or several of those joined by `+`."""
        if isinstance(given, str) and self.has_tables and not self.headers.has(given):
            column, _, grain = (piece.strip() for piece in given.rpartition(":"))
            if "+" in given.strip("+"):
                pieces = [piece.strip() for piece in given.split("+")]
                return tuple(dict.fromkeys(t for own in pieces for t in self.terms(own, own)))
            if given == names.HORIZON:
                return (Term(name, ""),)  # settled once the time and the cutoff are
            if column and self.headers.has(column):
                if grain not in GRAINS:
                    raise OffbyError(f"The grain of {given!r} must be one of {', '.join(GRAINS)}.")
                column = self.column(column, column)
                return (Term(f"{column}:{grain}" if name == given else name, column, grain),)
        column = self.column(given, name)
        return (Term(column if isinstance(given, str) and name == given else name, column),)


def find_roles(
    options: Options, tables: list[Table], truth: list[Table], needs_predictions: bool
) -> tuple[Roles, list[Table]]:
    """Also gives the tables, with any arrays as further columns."""
    own, every = Headers(tables), Headers([*truth, *tables])
    actuals = Headers(truth) if truth else own
    has_models = options.predicted is not None or options.picked or not needs_predictions
    if not tables and (options.actual is None or not has_models):
        raise OffbyError("Give a frame or a file with columns, or both actual= and predicted=.")
    find = _Finder(every, bool(tables))
    if isinstance(options.actual, str) and tables:
        actual = every.find(actuals.find(options.actual))
    else:
        actual = find.role(options.actual, "actual") or ""
    roles = with_forecast_keys(_named_keys(options, find, own), every, own)
    roles = _with_values(
        replace(roles, actual=actual), options, find, own, actuals, needs_predictions
    )
    if needs_predictions and not roles.models:
        taken = [*find.named, *roles.labels]
        raise guess.unclear_models(own, taken, roles.actual, not roles.doubts_actual)
    require_few_models(len(roles.models))
    if not truth and roles.actual in roles.predicted:
        raise OffbyError(
            f"{roles.actual!r} is named as both actual and predicted. Name two columns."
        )
    roles = replace(roles, named=frozenset(find.named), arrays=find.shown)
    roles = with_hints(roles, every, own, options)
    if options.explore:
        roles = replace(roles, explored=explorable(roles, every, bool(tables)))
    if find.values and len(tables) + len(truth) > 1:
        raise OffbyError("To join or stack tables, name their columns, and pass no arrays.")
    if find.values:
        tables = [tables[0].with_columns(find.values) if tables else Table.of(find.values)]
    return roles, tables


def _named_keys(options: Options, find: _Finder, own: Headers) -> Roles:
    by = _by_name(options.by, "segment")
    if not find.has_tables and isinstance(options.by, list | tuple) and len(options.by):
        by = {"segment": options.by}  # with no table, text in a list can only be labels
    keys = [find.terms(given, name) for name, given in by.items()]
    rivals = () if options.model_column is None else find.terms(options.model_column, "model")
    return Roles(
        weight=find.role(options.weight, "weight"),
        time=find.role(options.time, "time"),
        cluster=find.role(options.cluster, "cluster"),
        series=find.role(options.series, "series"),
        by={"+".join(term.name for term in terms): terms for terms in keys},
        sum_to=tuple(term for name in options.sum_to for term in find.terms(name, name)),
        show=tuple(find.column(name, name) for name in options.show),
        fold=tuple(find.column(name, name) for name in options.fold),
        on=tuple(find.column(name, name) for name in options.on),
        model_columns=tuple(own.find(term.column) for term in rivals),
        quantile_column=find.role(options.quantile_column, "quantile_column"),
    )


def _with_values(
    roles: Roles, options: Options, find: _Finder, own: Headers, actuals: Headers, needed: bool
) -> Roles:
    """The actual values and the models."""
    every = find.headers
    keys = [*find.named, *filter(None, [roles.series, roles.quantile_column, roles.horizon])]
    keys = [
        n for n in keys if not (n in (*roles.by_columns, *roles.show) and names.names_a_role(n))
    ]
    ranges = find_ranges([n for n in every.names if n not in keys and n != roles.actual])
    ranges = [r for r in ranges if all(map(every.is_numeric, r.columns.values()))]
    alone = {r.name or "quantiles": r for r in ranges if r.stands_alone}
    has_labels = bool(roles.model_columns) or any(map(names.names_a_model, own.names))

    def is_column(given: Any) -> bool:
        return not isinstance(given, str) or every.has(given) or given in alone

    def model(name: str, given: Any) -> Model:
        if isinstance(given, Mapping):
            return from_levels(name, given, lambda own, role: Number(find.column(own, role)))
        if isinstance(given, str) and given in alone and not every.has(given):
            return replace(model_of(alone[given]), name=name)
        column = find.column(given, name)
        return Model(column if isinstance(given, str) and name == given else name, Number(column))

    wanted, picks = _by_name(options.predicted, "model"), dict(options.picked or {})
    if options.predicted is not None and not wanted:
        raise OffbyError("predicted is empty. There is nothing to score.")
    if not picks and has_labels:  # a name that is no column may be a label in a long table
        picks = {name: given for name, given in wanted.items() if not is_column(given)}
        wanted = {name: given for name, given in wanted.items() if name not in picks}
    are_columns = all(map(is_column, picks.values())) or not (has_labels or every.tables > 1)
    if are_columns and not (wanted or roles.model_columns):
        wanted = {given if isinstance(given, str) else n: given for n, given in picks.items()}
    wanted |= {name: given for name, given in picks.items() if not isinstance(given, str)}
    models = [model(name, given) for name, given in wanted.items()]
    picks = {name: given if isinstance(given, str) else name for name, given in picks.items()}
    roles = replace(roles, models=tuple(models), picks=picks)
    if not roles.actual:
        points = [find.shown.get(column, column) for column in roles.predicted]
        # A submission may name its predictions as the file of actuals names those.
        taken = [*keys, *(name for name in points if actuals is own or not own.has(name))]
        actual = every.find(guess.guess_actual(actuals, taken, own, points))
        roles = replace(roles, actual=actual, doubts_actual=not guess.is_surely_actual(actual))
    actual, passed = find.shown.get(roles.actual, roles.actual), list[str]()
    ranges = [r for r in ranges if actual not in r.columns.values()]
    if not models:
        lone = actuals is not own or bool(roles.model_columns or roles.quantile_column)
        taken = keys if actuals is not own else [*keys, actual]
        with suppress(*() if needed else [UnclearColumnsError]):
            models, passed = guess.guess_models(own, taken, actual, ranges, lone)
        roles = replace(roles, doubts_models=needed and guess.is_nixtla(own))
    require_few_models(sum(model.has_point for model in models))
    roles = replace(roles, models=tuple(with_ranges(models, ranges, actual, not wanted)))
    used = set(roles.predicted)
    return replace(roles, notes=guess.passed_over([n for n in passed if n not in used]))


def _by_name(given: Any, fallback: str) -> dict[str, Any]:
    """A name, a list of names, an array, or a mapping to any of those, as name -> column."""
    if given is None:
        return {}
    if isinstance(given, str):
        return {given: given}
    if isinstance(given, Mapping) and _are_levels(list(given)):
        return {fallback: given}
    if isinstance(given, Mapping) or (hasattr(given, "iloc") and hasattr(given, "columns")):
        found: dict[str, Any] = {}
        for name, column in given.items():
            if str(name) in found:
                raise OffbyError(f"Two {fallback}s are both named {str(name)!r}. Rename one.")
            found[str(name)] = column
        return found
    if hasattr(given, "get_columns"):
        return {column.name: column for column in given.get_columns()}
    is_list = isinstance(given, list | tuple) or type(given).__name__ == "Index"
    if is_list and all(isinstance(item, str) for item in given):
        return {name: name for name in given}
    return {name_of(given, fallback): given}


def _are_levels(keys: list[Any]) -> bool:
    """Such as 0.1, 0.5 and 0.9, where 0.1, 0.3 and 0.5 may name models by a setting."""
    are_fractions = all(isinstance(key, float) and 0 < key < 1 for key in keys)
    return are_fractions and len(keys) > 1 and abs(min(keys) + max(keys) - 1) < 1e-9
