"""The steps from a layout to Predictions. A small input is a large one in one part."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from offby import names, wording
from offby.engine.parts import Part
from offby.errors import OffbyError
from offby.layout.request import Request
from offby.options import Options
from offby.predictions import Predictions
from offby.prepare import ranges, selection
from offby.prepare.cases import Cases
from offby.prepare.finish import finished, refuse_faults
from offby.prepare.history import find_scales
from offby.prepare.overrun import overrun_of
from offby.prepare.partners import without_partners
from offby.prepare.repeats import refuse_repeats
from offby.prepare.sources import Sources, carried_labels, source_of
from offby.prepare.stack import Stack
from offby.prepare.sums import summed
from offby.prepare.unjudged import unjudged_in
from offby.prepare.values import texts_of
from offby.prepare.widen import chosen_models, require_few_models, widened
from offby.read.columns import Label
from offby.read.table import SourceTable
from offby.results.layout import Layout

_MOST_NAMED = 5


def prepare(sources: Sources, layout: Layout, request: Request, options: Options) -> Predictions:
    """`sources` have been read."""
    tables, truth = sources.scored(layout)
    cases, training = selection.held_out(_cases(sources, layout, request, tables, truth))
    if layout.file_split:
        cases = _counting_other_files(cases, sources)
        with suppress(OffbyError):  # they may hold no predictions
            files = sources.named(layout.file_split.training, sources.predictions)
            known = sources.named(layout.file_split.training, sources.actuals) or truth
            if files:
                training = _named_like(_cases(sources, layout, request, files, known), cases)
    if layout.history and request.sum_to:
        cases = cases.noting("The history is not summed, so there is no MASE.")
    elif layout.history and len(cases.store):
        scales, note = find_scales(cases, sources.past(layout), int(options.season))
        cases = cases.with_store(cases.store.assign(scales), (note,))
        training = training and training.with_store(training.store.assign(scales.of_other_rows))
    source: dict[str, Any] = {"source": source_of(tables), "input_paths": sources.paths}
    source["is_paired"] = bool(truth or layout.sides) or layout.files == "models"

    cases, higher = selection.by_level(cases)
    predictions = _scored(cases, options, source)
    if higher and not request.sum_to:
        levels = [*(_scored(level, options, source, cases) for level in higher), predictions]
        numbered = {f"level {number}": level for number, level in enumerate(levels, 1)}
        predictions = replace(predictions, levels=numbered)
    if training is not None:
        with suppress(OffbyError):  # training rows never cause a refusal
            lenient = replace(options, missing="drop", last=None)
            lowest, _ = selection.by_level(training)
            predictions = replace(predictions, training=_scored(lowest, lenient, source))
    return predictions


def _named_like(training: Cases, cases: Cases) -> Cases | None:
    """With rf_train called rf_test. None unless every model has training rows."""

    def unmarked(name: str) -> tuple[str, ...]:
        return tuple(word for word in names.words(name) if not names.split_of(word))

    known = {unmarked(model.name): model for model in training.models}
    if len(known) < len(training.models) or any(
        unmarked(m.name) not in known for m in cases.models
    ):
        return None
    models = (replace(known[unmarked(model.name)], name=model.name) for model in cases.models)
    return replace(training, models=tuple(models))


def _scored(
    cases: Cases, options: Options, source: dict[str, Any], lowest: Cases | None = None
) -> Predictions:
    """An upper level of a hierarchy has the same stretch of time as the `lowest`."""
    is_gated, every, recent = options.candidate is not None, cases, cases
    if options.last is not None:
        stretch = selection.latest(lowest or cases, options.last)
        if is_gated:
            recent = selection.latest(lowest or cases, options.last, 2).of(cases)
            cases = replace(cases, overrun=None if lowest else overrun_of(cases, stretch.length))
        cases = stretch.of(cases)
    if lowest and not cases.survey.kept:
        raise _empty_level(every, options)
    unjudged = (*unjudged_in(cases, recent, every),) if is_gated else ()
    if cases.request.sum_to:
        refuse_faults(cases, replace(options, missing="drop"))
        cases = summed(cases)
    return replace(finished(cases, options, source), unjudged=unjudged)


def _empty_level(cases: Cases, options: Options) -> OffbyError:
    assert cases.layout.hierarchy is not None
    column = cases.layout.hierarchy.column
    label = texts_of(cases.store.sample[Label(column)][:1])[0]
    rows = "row" if options.last is None else "row of the last stretch"
    return OffbyError(
        f"At the level of {label!r} in {column!r}, no {rows} has an actual value and every "
        "prediction. Fill those rows in, or remove that level."
    )


def _cases(
    sources: Sources,
    layout: Layout,
    request: Request,
    tables: list[SourceTable],
    truth: list[SourceTable],
) -> Cases:
    """A row for each case and repeat, with a column for each piece of each model."""
    require_few_models(len(layout.models))
    stacks = sources.stacks(layout, tables, truth)
    notes = [*_passed_over(layout), *_about_folds(layout), *_about_where(layout)]
    if len(stacks) == 1 and not layout.sides and layout.files == "stacked":
        cases = _plain(stacks[0], layout, request)
    else:
        stacks = without_partners(stacks, sources.unfiltered(layout, tables, truth), layout)
        cases = widened(stacks, bool(truth), layout, request)
    store = ranges.with_middles(cases.store, cases.models)
    models = ranges.without_blank_ranges(store, cases.models)
    models, about_levels = ranges.on_shared_levels(models, layout.level)
    scored = [
        f
        for f in layout.models
        if layout.sides or not layout.chosen or f.name in layout.chosen.values()
    ]
    notes += [
        *cases.notes,
        *ranges.naming_ranges(tuple(scored), request.array_names),
        *about_levels,
    ]
    return selection.with_horizon(
        replace(cases, store=store, models=tuple(models), notes=tuple(notes))
    )


def _plain(stack: Stack, layout: Layout, request: Request) -> Cases:
    refuse_repeats(stack, layout)
    models = chosen_models([*map(ranges.model_of, layout.models)], layout.chosen, {})
    ends = [c for model in models for c in model.columns if isinstance(c, ranges.End)]
    labels = set(map(Label, [*carried_labels(layout), *request.labels]))
    work = partial(_without_labels, {c for c in stack.columns if isinstance(c, Label)} - labels)
    store = ranges.with_ends(stack.store, ends)
    store = store.map(work, store.sizes) if stack.left_out else store.view(work)
    notes = ("The files are stacked.",) * (len(stack.tables) > 1)
    place = lambda row, _, index: stack.place(row, index)  # noqa: E731
    return Cases(store, layout, request, tuple(models), place, stack.left_out, notes)


def _without_labels(unused: set[Label], part: Part, _: int) -> Part:
    return {column: values for column, values in part.items() if column not in unused}


def _passed_over(layout: Layout) -> list[str]:
    shown = wording.joined(layout.passed_over, _MOST_NAMED)
    return [f"Not scored: {shown}. Name any that is a model with --predicted."] * bool(shown)


def _about_where(layout: Layout) -> list[str]:
    kept = [
        f"{name} is {' or '.join(map(wording.short, own))}" for name, own in layout.where.items()
    ]
    return [f"Only the rows where {wording.joined(kept)} are read."] * bool(kept)


def _about_folds(layout: Layout) -> list[str]:
    """tidymodels calls its resamples id and id2."""
    folds = [name for name in layout.repeats if names.names_a_fold(name) or name in ("id", "id2")]
    if layout.fold or not folds:
        return []
    columns = [*filter(names.names_a_repeat, (n for n in layout.repeats if n not in folds)), *folds]
    return [
        f"The rows may be from cross-validation, by {wording.joined(columns)}. To allow for "
        f"retraining, add {' '.join(f'--fold {name}' for name in columns)}."
    ]


def _counting_other_files(cases: Cases, sources: Sources) -> Cases:
    """With the rows of the files that are not scored among those left out."""
    split, left_out, others = cases.layout.file_split, dict(cases.left_out), []
    assert split is not None
    for reason, files in ((selection.TRAINING, split.training), (selection.OTHER, split.other)):
        if tables := sources.named(files, sources.predictions):
            left_out[reason] = left_out.get(reason, 0) + sources.rows_in(tables)
            others += tables
    note = f"Left out as another split, by name: {source_of(others)}. Choose others with --split."
    return replace(cases, left_out=left_out).noting(*[note] * bool(others))
