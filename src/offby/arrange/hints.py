"""The keys that the user did not name, and that their own names tell of."""

import re
from dataclasses import replace
from typing import Any

import numpy as np

from offby import names, wording
from offby.arrange import guess, splits
from offby.arrange.headers import Headers
from offby.arrange.hierarchy import may_hold_one
from offby.arrange.ranges import level_of
from offby.arrange.roles import Roles, Term, no_horizon
from offby.arrange.values import texts_of
from offby.errors import OffbyError
from offby.options import Options
from offby.read import limits
from offby.read.labels import is_number

_MOST_OF_A_KIND = 4  # columns that are read only because of their names
_RESAMPLE = re.compile(r"(Fold|Repeat|Resample|Bootstrap|Slice)\d+")  # tidymodels' `id`
_OF_A_LEVEL = ("type", "output_type", "boundary", "interval_range")  # as the forecast hubs have


def with_forecast_keys(roles: Roles, every: Headers, own: Headers) -> Roles:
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


def with_hints(roles: Roles, every: Headers, own: Headers, options: Options) -> Roles:
    values = {roles.actual, roles.weight, *roles.predicted}
    long = {*roles.model_columns, roles.quantile_column}
    free = [name for name in every.names if name not in values and name not in long]

    def named(*tests: Any) -> tuple[str, ...]:
        return tuple(n for n in free if any(test(n) for test in tests))[:_MOST_OF_A_KIND]

    def labels_resamples(name: str) -> bool:
        head = every.head(name) if name in ("id", "id2") else None
        return head is not None and all(map(_RESAMPLE.fullmatch, texts_of(head)))

    def is_a_path(name: str) -> bool:
        return name in heads and (names.names_a_series(name) or may_hold_one(heads[name]))

    heads = every.text_heads(free)
    rivals = named(names.names_a_model, names.names_a_setting)
    rivals = tuple(name for name in rivals if own.has(name) and name not in roles.named)
    repeats = named(names.names_a_repeat, names.names_a_fold, labels_resamples)
    ids = named(lambda n: names.names_an_identifier(n) and n not in (*repeats, *rivals))
    roles = replace(
        roles,
        identifiers=ids,
        dates=named(names.names_a_time, names.names_an_origin, names.may_name_a_horizon),
        repeats=repeats,
        rivals=rivals,
        splits=() if options.split == "all" else splits.possible_columns(free, heads),
        paths=() if roles.series else named(is_a_path),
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

    unit = [every.find(name) for name in own.names if every.find(name) in free and is_a_key(name)]
    return roles if roles.on else replace(roles, unit=tuple(unit))


def _are_whole(head: Any) -> bool:
    return not (np.asarray(head.drop_null()) % 1).any()


def explorable(roles: Roles, every: Headers, has_tables: bool) -> tuple[str, ...]:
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
