"""From what the user passed to Predictions: settle the layout once, and then execute it."""

import os
from dataclasses import fields, replace
from typing import Any

from offby.errors import OffbyError, UnclearColumnsError
from offby.evidence.tables import SourceEvidence
from offby.inference.grouping import related_groups
from offby.layout import fit
from offby.layout.infer import held_out_files, infer, with_unused
from offby.layout.request import Request
from offby.layout.splits import with_choice
from offby.layout.stated import explorable, stated
from offby.options import Options
from offby.predictions import Predictions
from offby.prepare.pipeline import prepare
from offby.prepare.sources import Sources
from offby.read.table import Reading
from offby.render import layout_file
from offby.results.layout import Layout

_READING = ("na", "encoding", "decimal", "sheet")


def predictions_of(data: Any, options: Options, needs_predictions: bool = True) -> Predictions:
    sources, layout, request = settled(data, options, needs_predictions)
    for question in layout.questions[:1]:
        raise UnclearColumnsError(question.text, *question.commands)
    return executed(sources, layout, request, options)


def executed(sources: Sources, layout: Layout, request: Request, options: Options) -> Predictions:
    predictions = prepare(sources, layout, request, options)
    if options.layout is not None:
        share = 1 if request.sum_to else predictions.largest_share
        fit.refuse_a_sum_row(layout, SourceEvidence(sources, options.explore), share)
    elif layout.groups:
        predictions, layout = _with_related_groups(predictions, layout)
    return replace(predictions, layout=layout)


def _with_related_groups(predictions: Predictions, layout: Layout) -> tuple[Predictions, Layout]:
    """Only a group that the errors bear out is kept, so that a stated layout reads no other."""
    related = tuple(found.group for found in filter(None, [related_groups(predictions)]))
    kept = tuple(group.name for group in related)
    reasons = layout.reasons | dict.fromkeys(
        kept, "the gap between the models differs by its labels"
    )
    unused = {*layout.unused, *layout.groups}
    layout = replace(layout, groups=kept, reasons=reasons)
    unused -= layout.roles().keys()
    layout = replace(layout, unused=tuple(name for name in reasons if name in unused))
    return replace(predictions, schema=replace(predictions.schema, groups=related)), layout


def settled(
    data: Any, options: Options, needs_predictions: bool = True
) -> tuple[Sources, Layout, Request]:
    """The tables, which are read unless a question came first; their layout; and the request."""
    given, path = _given(options.layout)
    reading = {
        name: getattr(options if _is_set(options, name) else given or options, name)
        for name in _READING
    }
    sources = Sources(data, options, Reading(**reading), path)
    has_models = options.predicted is not None or options.picked or not needs_predictions
    if not sources.predictions and (options.actual is None or not has_models):
        raise OffbyError("Give a frame or a file with columns, or both actual= and predicted=.")
    evidence = SourceEvidence(sources, options.explore)
    if given is None:
        start = Layout(file_split=held_out_files(evidence, options.split), **reading)
    else:
        start = with_choice(replace(given, **reading), options.split)
        start = start if sources.history else replace(start, history=None)
        fit.refuse_other_files(start, evidence.files, options.split)
    headers = sources.headers(start)
    layout, request = stated(options, headers, start, given is not None)
    if given is None:
        layout = infer(evidence, layout, request, options, needs_predictions)
    else:
        fit.refuse_unusable(layout, needs_predictions)
        fit.refuse_other_columns(layout, given, request, headers)
        watched = fit.watched_columns(layout, request, headers.every)
        evidence.read(layout, request, watched)
        fit.refuse_other_labels(layout, evidence)
        fit.refuse_new_models(layout, evidence, watched)
        fit.refuse_new_sums(layout, request, evidence)
        reasons = dict.fromkeys(layout.roles(), "as stated")
        layout = with_unused(replace(layout, reasons=reasons), headers.every)
    if options.explore and not layout.questions:
        request = replace(request, explored=explorable(layout, request, headers.every))
    return sources, layout, request


def _is_set(options: Options, name: str) -> bool:
    return bool(getattr(options, name) != getattr(Layout, name))


def _given(layout: Any) -> tuple[Layout | None, str | None]:
    """Also gives its path, if it is saved."""
    if isinstance(layout, str | os.PathLike):
        return layout_file.load(layout), os.fspath(layout)
    if isinstance(layout, Layout):
        plain = {field.name: getattr(layout, field.name) for field in fields(Layout)}
        return layout_file.checked(Layout(**plain)), None
    if layout is not None:
        raise OffbyError("layout must be a path, or a Layout such as offby.inspect gives.")
    return None, None
