"""Which column plays which part: as the options name it, or as its own name tells."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from offby import names, wording
from offby.arrange import guess, splits
from offby.arrange.dates import GRAINS
from offby.arrange.headers import Headers
from offby.arrange.ranges import find_ranges, from_levels, level_of, model_of, with_ranges
from offby.arrange.values import texts_of
from offby.errors import OffbyError
from offby.options import Options, name_of
from offby.predictions import Model
from offby.read import limits
from offby.read.columns import Number
from offby.read.labels import is_number
from offby.read.table import Table

_MOST_OF_A_KIND = 4  # columns that are read only because of their names
_RESAMPLE = re.compile(r"(Fold|Repeat|Resample|Bootstrap|Slice)\d+")  # tidymodels' `id`
_OF_A_LEVEL = ("type", "output_type", "boundary", "interval_range")  # as the forecast hubs have


class Term(NamedTuple):
    """A key of `by` or `sum_to`."""

    name: str
    column: str
    grain: str | None = None


@dataclass(frozen=True)
class Roles:
    """Columns, spelled as in the tables. An array has become a column too."""

    actual: str = ""
    models: tuple[Model, ...] = ()
    picks: dict[str, str] = field(default_factory=dict)  # the only models wanted, perhaps labels
    weight: str | None = None
    time: str | None = None
    cutoff: str | None = None
    horizon: str | None = None  # a column of the tables, or else made from the time and the cutoff
    cluster: str | None = None
    series: str | None = None
    by: dict[str, tuple[Term, ...]] = field(default_factory=dict)
    sum_to: tuple[Term, ...] = ()
    show: tuple[str, ...] = ()
    fold: tuple[str, ...] = ()
    on: tuple[str, ...] = ()
    model_columns: tuple[str, ...] = ()
    quantile_column: str | None = None
    explored: tuple[str, ...] = ()
    # What may say which case a row is, why a case comes again, or that a row is for training.
    identifiers: tuple[str, ...] = ()
    dates: tuple[str, ...] = ()
    repeats: tuple[str, ...] = ()
    rivals: tuple[str, ...] = ()  # they may name models, or their settings
    unit: tuple[str, ...] = ()  # what tells the forecasts in a table of quantiles apart
    splits: tuple[str, ...] = ()
    named: frozenset[str] = frozenset()  # by the user, so that they must be readable
    arrays: dict[str, str] = field(default_factory=dict)  # column -> what to call it
    doubts_actual: bool = False
    doubts_models: bool = False
    notes: tuple[str, ...] = ()

    def shown(self, column: str) -> str:
        return self.arrays.get(column, column)

    @property
    def predicted(self) -> list[str]:
        columns = (column for model in self.models for column in model.columns)
        return list(dict.fromkeys(c.name for c in columns if isinstance(c, Number)))

    @property
    def by_columns(self) -> list[str]:
        return [term.column for terms in self.by.values() for term in terms]

    @property
    def labels(self) -> list[str]:
        """Those that stay with the scored rows."""
        columns = [self.time, self.cutoff, self.horizon, self.cluster, self.series]
        columns += [*self.by_columns, *(term.column for term in self.sum_to), *self.show]
        columns += [*self.fold, *self.explored, *self.identifiers, *self.dates, *self.repeats]
        return [c for c in dict.fromkeys([*columns, *self.rivals, *self.splits]) if c is not None]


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
            if self.headers.has(column):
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
    roles = _with_forecast_keys(_named_keys(options, find, own), every, own)
    roles = _with_values(replace(roles, actual=actual), options, find, own, actuals)
    if needs_predictions and not roles.models:
        taken = [*find.named, *roles.labels]
        raise guess.unclear_models(own, taken, roles.actual, not roles.doubts_actual)
    require_few_models(len(roles.models))
    if not truth and roles.actual in roles.predicted:
        raise OffbyError(
            f"{roles.actual!r} is named as both actual and predicted. Name two columns."
        )
    roles = replace(roles, named=frozenset(find.named), arrays=find.shown)
    roles = _with_hints(roles, every, own, options)
    if options.explore:
        roles = replace(roles, explored=_explorable(roles, every, bool(tables)))
    if find.values and len(tables) + len(truth) > 1:
        raise OffbyError("To join or stack tables, name their columns, and pass no arrays.")
    if find.values:
        tables = [tables[0].with_columns(find.values) if tables else Table.of(find.values)]
    return roles, tables


def require_few_models(count: int) -> None:
    if count > limits.MODELS:
        raise OffbyError(f"{count:,} models are too many. Score {limits.MODELS} at most.")


def no_horizon() -> OffbyError:
    return OffbyError(
        "There is no column 'horizon'. It can be derived from a cutoff column and a time, both "
        "of dates or both of whole numbers. Name the time with --time COLUMN."
    )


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


def _with_forecast_keys(roles: Roles, every: Headers, own: Headers) -> Roles:
    """The series, the time, the cutoff, the horizon and the quantile levels, where names tell."""
    time, series = roles.time, roles.series
    if guess.is_nixtla(every):
        time, series = time or every.find(names.TIME), series or every.find(names.SERIES)
    origins = [name for name in every.names if names.names_an_origin(name)]
    if time is None:
        dates = [n for n in every.names if names.names_a_time(n) and every.holds_dates(n)]
        dates = [name for name in dates if name not in origins] or dates
        time = dates[0] if len(dates) == 1 and names.words(dates[0]) != (names.CUTOFF,) else None

    def precedes_the_time(name: str) -> bool:
        both = every.side_by_side(time, name) if time and every.holds_dates(name) else None
        return both is not None and bool((both[0] >= both[1]).all())

    cutoffs = (
        n for n in origins if n != time and (n.lower() == names.CUTOFF or precedes_the_time(n))
    )
    cutoff = next(cutoffs, None)
    horizon = next(filter(names.names_a_horizon, every.names), None)
    horizon = horizon or (names.HORIZON if time and cutoff else None)
    levels = roles.quantile_column or next(
        (n for n in own.names if names.names_quantile_levels(n) and _holds_levels(own.head(n))),
        None,
    )

    def resolved(terms: tuple[Term, ...]) -> tuple[Term, ...]:
        if horizon is None and not all(term.column for term in terms):
            raise no_horizon()
        return tuple(term._replace(column=term.column or str(horizon)) for term in terms)

    by = {name: resolved(terms) for name, terms in roles.by.items()}
    roles = replace(roles, by=by, sum_to=resolved(roles.sum_to), quantile_column=levels)
    return replace(roles, time=time, series=series, cutoff=cutoff, horizon=horizon)


def _holds_levels(head: Any) -> bool:
    """A column of deciles or of each row's own percentile is a feature."""
    labels = set(texts_of(head)) if head is not None else set()
    levels = [level_of(label) for label in labels]
    repeats = len(labels) <= max(len(head) / 2, 23) if labels else False
    return repeats and None not in levels and any(isinstance(q, float) for q in levels)


def _with_values(
    roles: Roles, options: Options, find: _Finder, own: Headers, actuals: Headers
) -> Roles:
    """The actual values and the models."""
    every = find.headers
    keys = [*find.named, *filter(None, [roles.series, roles.quantile_column, roles.horizon])]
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
        taken = keys if actuals is not own else [*keys, *filter(every.has, points)]
        actual = every.find(guess.guess_actual(actuals, taken, own, points))
        roles = replace(roles, actual=actual, doubts_actual=not guess.is_surely_actual(actual))
    actual, passed = find.shown.get(roles.actual, roles.actual), []
    ranges = [r for r in ranges if actual not in r.columns.values()]
    if not models:
        lone = actuals is not own or bool(roles.model_columns or roles.quantile_column)
        taken = keys if actuals is not own else [*keys, actual]
        models, passed = guess.guess_models(own, taken, actual, ranges, lone)
        roles = replace(roles, doubts_models=guess.is_nixtla(own))
    roles = replace(roles, models=tuple(with_ranges(models, ranges, actual, not wanted)))
    used = set(roles.predicted)
    return replace(roles, notes=guess.passed_over([n for n in passed if n not in used]))


def _with_hints(roles: Roles, every: Headers, own: Headers, options: Options) -> Roles:
    values = {roles.actual, roles.weight, *roles.predicted}
    long = {*roles.model_columns, roles.quantile_column}
    free = [name for name in every.names if name not in values and name not in long]

    def named(*tests: Any) -> tuple[str, ...]:
        return tuple(n for n in free if any(test(n) for test in tests))[:_MOST_OF_A_KIND]

    def labels_resamples(name: str) -> bool:
        head = every.head(name) if name in ("id", "id2") else None
        return head is not None and all(map(_RESAMPLE.fullmatch, texts_of(head)))

    rivals = named(names.names_a_model, names.names_a_setting)
    rivals = tuple(name for name in rivals if own.has(name) and name not in roles.named)
    repeats = named(names.names_a_repeat, names.names_a_fold, labels_resamples)
    ids = named(lambda n: names.names_an_identifier(n) and n not in (*repeats, *rivals))
    roles = replace(
        roles,
        identifiers=ids,
        dates=named(lambda name: names.names_a_time(name) or names.names_an_origin(name)),
        repeats=repeats,
        rivals=rivals,
        splits=splits.possible_columns(every, free, options.split),
    )
    if (folds := named(names.names_a_fold, labels_resamples)) and not roles.fold:
        folds = tuple(dict.fromkeys([*(n for n in repeats if n not in folds), *folds]))
        note = (
            f"The rows may be from cross-validation, by {wording.joined(folds)}. To allow for "
            f"retraining, add {' '.join(f'--fold {name}' for name in folds)}."
        )
        roles = replace(roles, notes=(*roles.notes, note))
    if roles.quantile_column is None:
        return roles

    def is_a_key(name: str) -> bool:
        head = own.head(name)
        is_amount = head is None or (is_number(head.type) and not _are_whole(head))
        return not (is_amount or names.names_a_row_number(name) or name in _OF_A_LEVEL)

    models = roles.model_columns or tuple(filter(names.names_a_model, rivals))[:1]
    unit = (n for n in own.names if every.find(n) in free and n not in models and is_a_key(n))
    unit = tuple(map(every.find, unit))
    rivals = tuple(name for name in rivals if name not in models)
    return replace(roles, model_columns=models, rivals=rivals, unit=() if roles.on else unit)


def _are_whole(head: Any) -> bool:
    return not (np.asarray(head.drop_null()) % 1).any()


def _explorable(roles: Roles, every: Headers, has_tables: bool) -> tuple[str, ...]:
    if not has_tables:
        raise OffbyError("explore searches a table's other columns. Pass a frame or a file.")
    used = {*roles.named, *roles.predicted, *roles.model_columns, *roles.by_columns}
    used |= {roles.actual, roles.series or "", roles.quantile_column or ""}
    used -= {*roles.on, roles.time} - {*roles.by_columns, roles.series, roles.cluster}
    others = [name for name in every.names if name not in used]
    if len(others) > limits.EXPLORED_COLUMNS:
        raise OffbyError(
            f"explore searches at most {limits.EXPLORED_COLUMNS} columns, and there are "
            f"{len(others):,}. Drop some, or name the ones that matter with by."
        )
    return tuple(n for n in others if not names.names_a_derivative(n, roles.shown(roles.actual)))


def _by_name(given: Any, fallback: str) -> dict[str, Any]:
    """A name, a list of names, an array, or a mapping to any of those, as name -> column."""
    if given is None:
        return {}
    if isinstance(given, str):
        return {given: given}
    if isinstance(given, Mapping) and given and all(_is_a_level(key) for key in given):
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


def _is_a_level(key: Any) -> bool:
    return isinstance(key, Real) and 0 < float(key) < 1
