"""From cases to Predictions: refuse what cannot be scored, leave out the rest, make the keys."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from offby.array_types import Hashes
from offby.engine.parts import Part
from offby.engine.store import Store
from offby.errors import Names, OffbyError, listed
from offby.groups import Identifier, Key, Time
from offby.options import Options
from offby.predictions import Predictions, Schema
from offby.prepare.cases import Cases, kept
from offby.prepare.history import SCALE, SQUARED_SCALE
from offby.prepare.keys import Crossed, Labels, too_many
from offby.prepare.refits import refits_of
from offby.prepare.selection import holds_only_training_rows
from offby.prepare.survey import REASONS
from offby.prepare.times import require_time
from offby.prepare.values import hashed, plain, texts_of
from offby.read import arrays
from offby.read.columns import Label, Number
from offby.read.labels import is_text
from offby.results import RowCounts, Setup

_FIRST_ROWS = 4096
_MOST_HORIZONS = 1000  # shown unasked
_NO_PREDICTION = (
    "Skipping rows can flatter a model. Fill them in, or leave them out for every model with "
    "--missing drop (missing='drop' in Python)."
)


def finished(cases: Cases, options: Options, source: dict[str, Any]) -> Predictions:
    """`source` has the fields of Setup that tell of the files."""
    refuse_faults(cases, options)
    layout, request = cases.layout, cases.request
    found, sieve, store = cases.survey, cases.sieve, cases.store
    if found.kept < len(store):
        store = kept(store, lambda part, start: sieve.sift(part, start)[0])
    if layout.weight and arrays.needs_rescaling(found.heaviest):
        store = store.view(partial(_rescaled, Number(layout.weight), found.heaviest))
    schema = _schema(cases, store, options)
    store = _with_codes(store, [*schema.by, *filter(None, [schema.series])])
    left_out = {**cases.left_out, **{r: found.left_out[r] for r in REASONS if found.left_out[r]}}
    models = tuple(model.name for model in cases.models)
    baseline = None if options.baseline is None else [*(options.picked or [options.baseline])][-1]
    if not isinstance(baseline, str | None):
        raise OffbyError("baseline must be the name of one of the models.")
    setup = Setup(
        **source,
        notes=cases.notes,
        actual=request.shown(layout.actual),
        models=models,
        metrics=(),
        weight=layout.weight and request.shown(layout.weight),
        by=tuple(key.name for key in schema.by),
        time=schema.time.name if schema.time else None,
        cluster=schema.cluster.name if schema.cluster else None,
        series=None if schema.series is None else schema.series.name,
        season=None if schema.scale is None else int(options.season),
        unit=options.unit or None,
        baseline=baseline and Names("model", models).find(baseline),
        margin=options.margin,
        confidence=options.confidence and float(options.confidence),
        seed=int(options.seed),
        title=options.title or None,
        period=tuple(texts_of(pa.array([min(found.times), max(found.times)])))
        if schema.time
        else (),
        fold=layout.fold,
        sum_to=tuple(term.name for term in request.sum_to),
        is_horizon_unasked=schema.horizon is not None and schema.horizon.name not in request.by,
    )
    shown = {request.shown(c): c for c in (layout.series, layout.time) if c}
    shown = {name: c for name, c in shown.items() if name in (setup.series, setup.time)}
    terms = [term for terms in request.by.values() for term in terms]
    for term in (*terms, *request.sum_to):
        shown[request.shown(term.column or "") if term.grain else term.name] = term.column or ""
    shown |= {schema.horizon.name: layout.horizon or ""} if schema.horizon else {}
    gaps = {model: found.count(model, "missing") for model in models}

    def first_alone() -> Predictions:
        alone = replace(cases, models=cases.models[:1])
        return finished(alone, replace(options, baseline=None), source)

    return Predictions(
        store,
        schema,
        setup,
        RowCounts(found.kept + sum(left_out.values()), found.kept, left_out),
        lambda row, model: cases.place(row, model, False),
        partial(_labels, shown | {name: name for name in request.show}),
        gaps,
        found.first_alone_lacks,
        first_alone
        if found.left_out["missing prediction"] > gaps.get([*models, ""][0], 0)
        else None,
        overrun=cases.overrun,
        are_training_rows=holds_only_training_rows(layout),
        largest_share=found.largest / abs(found.total) if found.total else 0,
    )


def refuse_faults(cases: Cases, options: Options) -> None:
    layout, request, found = cases.layout, cases.request, cases.survey
    weight, infinite = Number(layout.weight or ""), "Correct or remove those rows."
    models = [model.name for model in cases.models]
    rules: list[tuple[Any, str, str]] = [
        (weight, "missing or infinite", "Every row needs a weight."),
        (weight, "negative", "Weights must be 0 or more."),
        *((column, "infinite", infinite) for column in (Number(layout.actual), *models)),
    ]
    lacking = [model for model in models if found.count(model, "missing")]
    if not found.kept and len(lacking) > 1:
        raise OffbyError(
            f"{listed(lacking)} share no row: each row lacks one of them. Score one at a time, "
            "with --predicted NAME and --missing drop."
        )
    advice = _NO_PREDICTION
    if any(len(model.columns) > 1 for model in cases.models if model.name in lacking):
        advice = f"A row that lacks one of its quantiles counts as missing. {advice}"
    if layout.model_column and not layout.chosen and len(lacking) < len(models):
        advice += " Or name the complete models with --predicted."
    rules += [(model, "missing", advice) for model in lacking if options.missing != "drop"]
    named = [None if layout.time_is_optional else layout.time, layout.cluster, *layout.fold]
    rules += [(Label(name), "missing", "Fill in or remove those rows.") for name in named if name]
    for column, problem, advice in rules:
        if fault := found.faults.get((column, problem)):
            model = column if isinstance(column, str) else None
            name, place = model or request.shown(column.name), cases.place(fault[1], model, True)
            raise arrays.refusal(repr(name), problem, fault[0], place, advice)
    if not found.kept:
        counts = {**cases.left_out, **found.left_out}
        reasons = ", ".join(f"{reason}: {count:,}" for reason, count in counts.items() if count)
        raise OffbyError(f"No row is left to score ({reasons}). Check the columns.")


def _schema(cases: Cases, store: Store, options: Options) -> Schema:
    layout, request, segments = cases.layout, cases.request, replace(cases.segments, store=store)
    by = {name: segments.by(name, terms) for name, terms in request.by.items()}
    series = segments.exact(layout.series)
    if series is None and options.series is not None and layout.series:
        raise too_many(request.shown(layout.series or ""))
    asked = (
        by[n] for n, terms in request.by.items() if [t.column for t in terms] == [layout.horizon]
    )
    horizon = next(asked, None)
    if horizon is None and layout.horizon and options.picked is None:
        own = segments.exact(layout.horizon)
        if own is not None and 1 < len(own) <= _MOST_HORIZONS:
            horizon = by[own.name] = own
    time = _time(cases, options)
    identifiers = [] if layout.cluster or options.independent else _identifiers(cases, store)
    groups = () if layout.cluster or options.independent else layout.groups
    hidden = [identifier.name for identifier in identifiers] + [*by]
    explored = (segments.explored(name) for name in request.explored if name not in hidden)
    scaled = SCALE in store.sample
    return Schema(
        Number(layout.actual),
        cases.models,
        Number(layout.weight) if layout.weight else None,
        SCALE if scaled else None,
        SQUARED_SCALE if scaled else None,
        tuple(by.values()),
        horizon,
        tuple(key for key in explored if key is not None),
        series,
        time,
        _identifier(request.shown(layout.cluster), Label(layout.cluster))
        if layout.cluster
        else None,
        tuple(identifiers),
        tuple(_identifier(name, Label(name)) for name in groups if Label(name) in store.sample),
        segments.exact(layout.cutoff),
        refits_of(segments, options.independent),
    )


def _with_codes(store: Store, keys: list[Key]) -> Store:
    keys = [own for key in keys for own in (key.keys if isinstance(key, Crossed) else [key])]
    labels = {key.read: key for key in keys if isinstance(key, Labels)}
    texts = [key for read, key in labels.items() if is_text(read(store.sample))]
    if not texts:
        return store
    return store.assign(lambda part, _: {c: v for key in texts for c, v in key.kept(part).items()})


def _time(cases: Cases, options: Options) -> Time | None:
    """One that offby picked is given up, where one that the user named is refused."""
    layout, request, times = cases.layout, cases.request, cases.survey.times
    named = not layout.time_is_optional
    if layout.time is None or (not named and (options.independent or layout.cluster)):
        return None
    name, column = request.shown(layout.time), Label(layout.time)
    if named:
        require_time(cases.store, layout.time, name, lambda row: cases.place(row, None, True))
    if not times or cases.survey.count(column, "missing") or not np.isfinite(times).all():
        if named:
            raise OffbyError(f"The time column {name!r} is infinite in some rows. Correct those.")
        return None
    return Time(name, partial(_times, column), min(times), max(times), named)


def _identifiers(cases: Cases, store: Store) -> list[Identifier]:
    """Those whose values repeat. The actual values serve only where no other does."""
    layout = cases.layout
    labels = [name for name in layout.identifiers if name not in (layout.actual, layout.series)]
    # A sample seldom holds two rows that are neighbours.
    glances = [store.sample, store.take(np.arange(min(_FIRST_ROWS, len(store))))] if labels else []
    repeated = [name for name in labels if any(_repeats(part.get(Label(name))) for part in glances)]
    if layout.actual in layout.identifiers and not repeated:
        return [_identifier(cases.request.shown(layout.actual), Number(layout.actual))]
    return [_identifier(name, Label(name)) for name in repeated]


def _repeats(column: Any) -> bool:
    if column is None or column.null_count > len(column) / 2:
        return False
    return 1 < len(column.drop_null().unique()) < len(column) - column.null_count


def _identifier(name: str, column: Label | Number) -> Identifier:
    return Identifier(name, partial(_hashes, column))


def _hashes(column: Label | Number, part: Part) -> Hashes:
    values = part[column]
    return hashed([pa.array(values, pa.float64()) if isinstance(column, Number) else values])


def _times(column: Label, part: Part) -> Any:
    return plain(part[column])


def _labels(columns: dict[str, str], part: Part) -> dict[str, list[str]]:
    return {name: texts_of(part[Label(column)]) for name, column in columns.items()}


def _rescaled(weight: Number, heaviest: float, part: Part, _: int) -> Part:
    return part | {weight: arrays.rescaled(part[weight], heaviest)}
