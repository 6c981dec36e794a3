"""Rule 1: what the user states wins. Here keywords become fields of a layout, and a request."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from numbers import Real
from typing import Any

from offby import limits, names
from offby.errors import Names, OffbyError
from offby.layout.evidence import Header, Headers
from offby.layout.ranges import Family, by_level, find_families, with_ranges
from offby.layout.request import GRAINS, Request, Term
from offby.options import Options, name_of
from offby.results.layout import Forecast, Layout
from offby.wording import MISSING


class _Finder:
    """Turns what the user gave into a column's name."""

    def __init__(self, header: Header) -> None:
        self.header = header
        self.named: set[str] = set()
        self.arrays: dict[str, Any] = {}
        self.array_names: dict[str, str] = {}

    def column(self, given: Any, name: str) -> str:
        if isinstance(given, str):
            if not self.header.tables:
                raise OffbyError(
                    f"{given!r} is text, not numbers. If it is a column, pass its table first."
                )
            column = self.header.find(given)
        else:
            column = name
            while self.header.has(column) or column in self.arrays:
                column += "'"
            self.arrays[column], self.array_names[column] = given, name
        self.named.add(column)
        return column

    def terms(self, given: Any, name: str) -> tuple[Term, ...]:
        """A column, `horizon`, `date:grain`, or several of those joined by `+`."""
        if isinstance(given, str) and self.header.tables and not self.header.has(given):
            column, _, grain = (piece.strip() for piece in given.rpartition(":"))
            if "+" in given.strip("+"):
                pieces = [piece.strip() for piece in given.split("+")]
                return tuple(dict.fromkeys(t for one in pieces for t in self.terms(one, one)))
            if given == names.HORIZON:
                return (Term(name, None),)
            if column and self.header.has(column):
                if grain not in GRAINS:
                    raise OffbyError(f"The grain of {given!r} must be one of {', '.join(GRAINS)}.")
                column = self.column(column, column)
                return (Term(f"{column}:{grain}" if name == given else name, column, grain),)
        column = self.column(given, name)
        return (Term(column if isinstance(given, str) and name == given else name, column),)


def stated(
    options: Options, headers: Headers, layout: Layout, is_given: bool
) -> tuple[Layout, Request]:
    """A layout that is given, or else still blank, with the fields that keywords set."""
    find = _Finder(headers.every)
    fields: dict[str, Any] = {}
    if isinstance(options.actual, str) and headers.every.tables:
        fields["actual"] = find.column(headers.actuals.find(options.actual), "")
    elif options.actual is not None:
        fields["actual"] = find.column(options.actual, name_of(options.actual, "actual"))
    by = _by_name(options.by, "segment")
    if not headers.every.tables and isinstance(options.by, list | tuple) and len(options.by):
        by = {"segment": options.by}  # with no table, text in a list can only be labels
    keys = [find.terms(values, name) for name, values in by.items()]
    for role in ("weight", "time", "cluster", "series", "quantile_column"):
        if (values := getattr(options, role)) is not None:
            fields[role] = find.column(values, name_of(values, role))
    if options.model_column is not None:
        terms = find.terms(options.model_column, "model")
        fields["model_column"] = tuple(headers.predictions.find(t.column or t.name) for t in terms)
    for role, columns in (("fold", options.fold), ("case", options.on)):
        fields |= {role: tuple(find.column(name, name) for name in columns)} if columns else {}
    fields |= {"time_is_optional": False} if "time" in fields else {}
    fields |= {"cluster": None} if options.independent else {}
    fields |= {"level": options.level} if options.level is not None else {}
    where = {find.column(name, name): _labels(wanted) for name, wanted in options.where.items()}
    layout = replace(layout, where=layout.where | where, **fields)
    sum_to = tuple(term for name in options.sum_to for term in find.terms(name, name))
    show = tuple(find.column(name, name) for name in options.show)
    layout = _with_models(layout, options, headers, find, is_given)
    return layout, Request(
        {"+".join(term.name for term in terms): terms for terms in keys},
        sum_to,
        show,
        arrays=find.arrays,
        array_names=find.array_names,
        named=frozenset(find.named),
    )


def _labels(wanted: Any) -> tuple[str, ...]:
    several = isinstance(wanted, list | tuple | set | frozenset | range)
    texts = (
        MISSING if one in (None, "") else str(one) for one in (wanted if several else [wanted])
    )
    return tuple(dict.fromkeys(texts))


def families_in(header: Header, columns: list[str]) -> list[Family]:
    def holds_ranges(column: str) -> bool:
        return any(re.match(r"[\[(].*[,\s]", label) for label in header.first_labels(column))

    return find_families(columns, header.is_numeric, holds_ranges)


def _with_models(
    layout: Layout, options: Options, headers: Headers, find: _Finder, is_given: bool
) -> Layout:
    """A name in `predicted`, `candidate` or `baseline` may be a column, a range or a label."""
    wanted, chosen = _by_name(options.predicted, "model"), dict(options.picked or {})
    if options.predicted is not None and not wanted:
        raise OffbyError("predicted is empty. There is nothing to score.")
    if not wanted and not chosen:
        return layout
    every = headers.every
    if is_given:
        held = [model for model in layout.models if all(map(every.has, model.columns))]
        known = {model.point: model for model in held if model.point}
        known |= {model.name: model for model in held}
        has_labels = bool(layout.model_column) or layout.files == "models"
    else:
        families = families_in(every, [name for name in every.names if name not in find.named])
        ranges = [family.alone() for family in families if family.is_central or family.has_median]
        known = {model.name: model for model in ranges if not every.has(model.name)}
        has_labels = bool(layout.model_column) or any(
            map(names.names_a_model, headers.predictions.names)
        )
    known_names = Names("model", known)

    def is_column(given: Any) -> bool:
        return not isinstance(given, str) or every.has(given) or bool(known_names.get(given))

    def model(name: str, given: Any) -> Forecast:
        if isinstance(given, Mapping):
            return _from_levels(name, given, find.column)
        if isinstance(given, str) and (spelled := known_names.get(given)):
            return replace(known[spelled], name=spelled if name == given else name)
        column = find.column(given, name)
        return Forecast(column if isinstance(given, str) and name == given else name, column)

    if not chosen and has_labels:
        chosen = {name: given for name, given in wanted.items() if not is_column(given)}
        wanted = {name: given for name, given in wanted.items() if name not in chosen}
    are_columns = all(map(is_column, chosen.values())) or not (has_labels or every.tables > 1)
    if are_columns and not (wanted or layout.model_column):
        wanted = {given if isinstance(given, str) else n: given for n, given in chosen.items()}
    wanted |= {name: given for name, given in chosen.items() if not isinstance(given, str)}
    models = [model(name, given) for name, given in wanted.items()]
    if _is_frame(options.predicted):
        models = _with_own_ranges(models)
    labels = {name: given if isinstance(given, str) else name for name, given in chosen.items()}
    labels = labels or (layout.chosen if has_labels else {})
    return replace(layout, models=tuple(models) or layout.models, chosen=labels)


def _with_own_ranges(models: list[Forecast]) -> list[Forecast]:
    """A frame of predictions may hold a model's quantiles, as sktime's and AutoGluon's do."""
    columns = {model.name: model.point or "" for model in models}
    for name in columns if len(columns) > 1 else ():
        is_a_key = names.names_an_identifier(name) or names.names_a_time(name)
        is_spread = getattr(names.parse(name).piece, "kind", None) == "deviation"
        if (is_a_key or is_spread) and not names.names_a_learner(name):
            raise OffbyError(
                f"The frame of predictions has {name!r}, which would be scored as a model. Leave "
                "it out or, if it is one, pass a dict of the columns."
            )
    families = [f for f in find_families(columns, lambda _: True, lambda _: False) if f.is_whole]
    in_ranges = {name for family in families for name in family.columns}
    ranged = with_ranges([Forecast(n, n) for n in columns if n not in in_ranges], families, "")
    used = {name for model in ranged for name in model.columns}
    ranged += [family.alone() for family in families if used.isdisjoint(family.columns)]
    return [
        Forecast(
            model.name,
            columns.get(model.point or ""),
            {level: columns[name] for level, name in model.quantiles.items()},
            columns.get(model.lower or ""),
            columns.get(model.upper or ""),
        )
        for model in ranged
    ]


def _from_levels(name: str, given: Mapping[Any, Any], find: Callable[[Any, str], str]) -> Forecast:
    """From a mapping of quantile levels, and perhaps "point", to columns or arrays."""
    for level in given:
        if level != "point" and not (isinstance(level, Real) and 0 < float(level) < 1):
            raise OffbyError(
                f"{name!r} has the quantile level {level!r}. Levels lie between 0 and 1, as 0.9 "
                "does, and 'point' marks a point prediction."
            )
    levels = (level for level in given if level != "point")
    quantiles = {float(q): find(given[q], f"{name} at {float(q):g}") for q in levels}
    point = find(given["point"], name) if "point" in given else None
    return Forecast(name, point, by_level(quantiles))


def _is_frame(given: Any) -> bool:
    return (hasattr(given, "iloc") and hasattr(given, "columns")) or hasattr(given, "get_columns")


def _by_name(given: Any, fallback: str) -> dict[str, Any]:
    """A name, a list of names, an array, or a mapping to any of those, as name -> column."""
    if given is None:
        return {}
    if isinstance(given, str):
        return {given: given}
    if isinstance(given, Mapping) and _are_levels(list(given)):
        return {fallback: given}
    if hasattr(given, "get_columns"):
        return {column.name: column for column in given.get_columns()}
    if isinstance(given, Mapping) or _is_frame(given):
        columns: dict[str, Any] = {}
        for name, column in given.items():
            if str(name) in columns:
                raise OffbyError(f"Two {fallback}s are both named {str(name)!r}. Rename one.")
            columns[str(name)] = column
        return columns
    is_list = isinstance(given, list | tuple) or type(given).__name__ == "Index"
    if is_list and all(isinstance(item, str) for item in given):
        return {name: name for name in given}
    return {name_of(given, fallback): given}


def _are_levels(keys: list[Any]) -> bool:
    """Such as 0.1, 0.5 and 0.9, where 0.1, 0.3 and 0.5 may name models by a setting."""
    are_fractions = all(isinstance(key, float) and 0 < key < 1 for key in keys)
    return are_fractions and len(keys) > 1 and abs(min(keys) + max(keys) - 1) < 1e-9


def explorable(layout: Layout, request: Request, header: Header) -> tuple[str, ...]:
    """The columns that `explore` searches: all but the forecasts and what is reported anyway."""
    if not header.tables:
        raise OffbyError("explore searches a table's other columns. Pass a frame or a file.")
    used = {
        layout.actual,
        layout.weight,
        layout.series,
        layout.cluster,
        *layout.fold,
        *layout.sides,
    }
    used |= {*request.labels, *(name for model in layout.models for name in model.columns)}
    used |= {n for n in layout.passed_over if names.names_a_prediction(n) or names.parse(n).piece}
    others = [name for name in header.names if name not in used]
    if len(others) > limits.EXPLORED_COLUMNS:
        raise OffbyError(
            f"explore searches at most {limits.EXPLORED_COLUMNS} columns, and there are "
            f"{len(others):,}. Drop some, or name the ones that matter with by."
        )
    actual = request.shown(layout.actual)
    return tuple(name for name in others if not names.names_a_derivative(name, actual))
