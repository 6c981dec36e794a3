"""The steps from what the user passed to Predictions. A small input is a large one in one part."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from math import isclose
from operator import add
from typing import Any

import numpy as np

from offby import wording
from offby.arrange import guess, selection, splits
from offby.arrange.cases import Cases
from offby.arrange.finish import finished, refuse_faults
from offby.arrange.history import find_scales
from offby.arrange.layouts import Layout, read_layout
from offby.arrange.naming import find_roles
from offby.arrange.ranges import on_shared_levels
from offby.arrange.repeats import explained
from offby.arrange.roles import Roles, no_horizon
from offby.arrange.stack import Stack, input_rows, positions, without
from offby.arrange.sums import summed
from offby.arrange.totals import Search
from offby.arrange.widen import picked, widened
from offby.engine.parts import Part
from offby.engine.store import ROW
from offby.errors import OffbyError
from offby.options import Options
from offby.predictions import Model, Predictions
from offby.read.columns import Label, Number
from offby.read.frames import open_tables, open_tables_beside
from offby.read.table import Reading, Table


def arrange(data: Any, options: Options, needs_predictions: bool = True) -> Predictions:
    reading = Reading(options.na, options.encoding, options.decimal, options.sheet)
    tables = open_tables(data, reading)
    truth = open_tables_beside(options.actuals, reading, "actuals")
    history = open_tables_beside(options.history, reading, "history", allow_array=True)
    if truth and not tables:
        raise OffbyError("actuals joins two tables. Pass the predictions' frame or file first.")
    paths = tuple(f.path for table in (*tables, *truth, *history) for f in table.files if f.path)
    tables = _apart_from(tables, [*truth, *history])
    for table in (*truth, *tables):
        table.among_others = len(tables) + len(truth) > 1
    every = tables
    tables, other_files = splits.of_files(every, options.split)
    own_truth, other_truth = splits.of_files(truth, options.split) if other_files else (truth, {})

    cases, trained = _cases(tables, own_truth, options, needs_predictions), None
    if files := other_files.get(splits.TRAINING):
        with suppress(OffbyError):  # they may hold no predictions
            known = other_truth.get(splits.TRAINING, truth)
            trained = _cases(files, known, options, needs_predictions)
    # Beside unmarked files with the same rows, longer_training.csv is one more model.
    if trained and not splits.any_held_out(every) and _are_the_same_rows(cases, trained):
        tables, other_files, trained = every, {}, None
        cases = _cases(tables, truth, options, needs_predictions)
    source = {"source": _source(tables), "input_paths": paths}
    cases, training = selection.held_out(cases, options.split, bool(other_files))
    if other_files:
        cases, training = _counting(cases, other_files), trained or training
    if history and cases.roles.sum_to:
        cases = cases.noting("The history is not summed, so there is no MASE.")
    elif history and len(cases.store):
        scales, note = find_scales(cases, history, int(options.season))
        cases = cases.with_store(cases.store.assign(scales)).noting(note)
        training = training and training.with_store(training.store.assign(scales.of_other_rows))

    def scored(cases: Cases, options: Options = options) -> Predictions:
        cases = cases if options.last is None else selection.latest(cases, options.last)
        if cases.roles.sum_to:
            if not all(Label(term.column) in cases.store.sample for term in cases.roles.sum_to):
                raise no_horizon()
            refuse_faults(cases, replace(options, missing="drop"))
            cases = summed(cases)
        return finished(cases, options, source)

    levels = selection.by_level(cases)
    if levels:
        lowest = [*levels][-1]
        note = f"{cases.roles.series} is a hierarchy of {len(levels)} levels. The lowest is scored."
        cases = levels[lowest].noting(note)
    elif cases.roles.series in cases.roles.paths:  # it only looked like a hierarchy
        cases = cases.with_store(cases.store, series=None)
    found = scored(cases)
    if levels and not options.sum_to:
        higher = {name: scored(level) for name, level in levels.items() if name != lowest}
        found = replace(found, levels=higher | {lowest: found})
    if training is not None:
        with suppress(OffbyError):  # training rows never cause a refusal
            lenient = replace(options, missing="drop", last=None)
            found = replace(found, training=scored(training, lenient))
    return found


def _cases(tables: list[Table], truth: list[Table], options: Options, needed: bool) -> Cases:
    roles, tables = find_roles(options, tables, truth, needed)
    layout = read_layout(tables, truth, roles)
    roles, stack = layout.roles, layout.stacks[0] if layout.is_plain else None
    if stack is None:
        store, roles, place = widened(layout)
        totals = sum(len(s.dropped) for s in layout.stacks[: 1 if truth else None])
        cases = _prepared(
            Cases(store, roles, place, {"totals row": totals} if totals else {}), options
        )
    else:
        cases = _plain(layout, stack, options)
        # Among series, a total is one like any other.
        if roles.series is None and roles.actual not in roles.arrays:
            search = Search(stack, [roles.actual, *roles.predicted])
            cases = replace(cases, tally=search.tally)
            if len(rows := search.totals(cases.survey.tally)):
                (stack,) = without([stack], [rows])
                cases = _plain(layout, stack, options)
    _confirm_guesses(cases)
    roles = explained(cases.store, cases.roles, stack, options.independent)
    if roles.horizon != cases.roles.horizon:
        return replace(cases, roles=roles)
    return cases.with_store(cases.store, **vars(roles))


def _plain(layout: Layout, stack: Stack, options: Options) -> Cases:
    roles, store, dropped = layout.roles, stack.store, stack.dropped
    models = tuple(picked([*roles.models], roles.picks, {}))
    roles = replace(roles, models=models, notes=(*roles.notes, *layout.notes))
    if len(dropped):
        store = store.view(lambda part, at: part | {ROW: input_rows(dropped, positions(part, at))})
    left_out = {"totals row": len(dropped)} if len(dropped) else {}
    cases = Cases(store, roles, lambda row, _, index: stack.place(row, index), left_out)
    return _prepared(cases, options)


def _prepared(cases: Cases, options: Options) -> Cases:
    """With the ranges that can be compared, and the horizon."""

    def ranged(model: Model) -> Model:
        """In a long table, a model without ranges has blanks for them."""
        blank = [c for c in model.columns[1:] if np.isnan(cases.store.sample[c]).all()]
        quantiles = {level: c for level, c in model.quantiles.items() if c not in blank}
        return replace(model, quantiles=quantiles, bounds=None if blank else model.bounds)

    models, notes = on_shared_levels([*map(ranged, cases.roles.models)], options.level)
    roles = replace(cases.roles, models=tuple(models), notes=(*cases.roles.notes, *notes))
    return selection.with_horizon(replace(cases, roles=roles))


def _confirm_guesses(cases: Cases) -> None:
    roles = cases.roles
    if roles.doubts_actual or roles.doubts_models:
        head = cases.store.sample
        actual = head[Number(roles.actual)].astype(np.float64)
        models = {model.name: head[model.point].astype(np.float64) for model in roles.models}
        with np.errstate(all="ignore"):
            if roles.doubts_actual:
                guess.confirm_actual(roles.actual, actual, [*models.values()], head[ROW])
            if roles.doubts_models and not (roles.model_columns or roles.picks):
                guess.confirm_models(actual, models)


def _are_the_same_rows(first: Cases, second: Cases) -> bool:
    def total(roles: Roles, part: Part, _: int) -> float:
        values = part[Number(roles.actual)].astype(np.float64)
        for model in roles.models[:1]:
            values[np.isnan(part[model.point])] = 0
        return float(abs(values[np.isfinite(values)]).sum())

    if len(first.store) != len(second.store):
        return False
    ours, theirs = (own.store.fold(partial(total, own.roles), add) for own in (first, second))
    return isclose(ours, theirs, rel_tol=1e-7)


def _counting(cases: Cases, files: dict[str, list[Table]]) -> Cases:
    """With the rows of the files that are not scored among those left out."""
    left_out = dict(cases.left_out)
    for kind, tables in files.items():
        reason = "training row" if kind == splits.TRAINING else "other split"
        stacks = (Stack.read([table], [], [], table.unambiguous_names()[:1]) for table in tables)
        left_out[reason] = left_out.get(reason, 0) + sum(len(stack.store) for stack in stacks)
    source = _source([table for tables in files.values() for table in tables])
    note = f"Left out as another split, by name: {source}. Choose others with --split."
    return replace(cases, left_out=left_out).noting(note)


def _apart_from(tables: list[Table], others: list[Table]) -> list[Table]:
    """A folder or a pattern may take in the file of actuals, or a file named once more."""

    def identity(table: Table) -> Any:
        status = table.path.stat() if table.path else None
        return (status.st_dev, status.st_ino) if status and status.st_ino else table.path or table

    files: dict[Any, Table] = {}
    for table in tables:
        if files.setdefault(identity(table), table) is not table:
            raise OffbyError(f"{table.source} is given twice. Name each file once.")
    taken = set(map(identity, others))
    return [table for file, table in files.items() if file not in taken] or tables


def _source(tables: list[Table]) -> str | None:
    files = [table.source for table in tables if table.is_file]
    return f"{len(files):,} files" if len(files) > 3 else wording.joined(files) if files else None
