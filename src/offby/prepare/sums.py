"""`sum_to`: the sums of the rows within each combination of some keys."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from offby import wording
from offby.engine import parts as engine
from offby.engine.parts import Part, rows_of, size_of
from offby.engine.store import ROW, Store
from offby.errors import OffbyError, counted
from offby.predictions import Model
from offby.prepare.cases import Cases, kept
from offby.prepare.dates import Calendar, period_starts
from offby.prepare.segments import no_dates
from offby.prepare.values import first_rows, hashed, is_date, is_ordinal, numbered, plain
from offby.read.columns import Label, Number
from offby.read.labels import decoded

_FIRST, _ORIGIN = "first row", Label("")


def summed(cases: Cases) -> Cases:
    """Forecasts from different cutoffs or repeats stay apart, and ranges are not summed."""
    layout, request, sample = cases.layout, cases.request, cases.store.sample
    grains = {term.column or "": term.grain for term in request.sum_to}
    for term in request.sum_to:
        if term.grain and not is_date(sample[Label(term.column or "")]):
            raise no_dates(term)
    if layout.weight:
        raise OffbyError("A sum has no weight of its own. Give only one of sum_to and weight.")
    if any(model.only_range for model in cases.models):
        raise OffbyError("Ranges do not add up, so sum_to needs a point prediction or a median.")
    timed = layout.time in grains and not grains[layout.time]
    apart = [layout.cutoff, *layout.fold, *(n for n in layout.repeats if n != layout.horizon)]
    apart += [layout.horizon] * timed
    keys = [*dict.fromkeys([*grains, *filter(None, apart)])]
    for column in (*request.by_columns, *request.show, *filter(None, [layout.cluster])):
        if column not in keys:
            raise OffbyError(
                f"The sums run across {request.shown(column)!r}, so it cannot label them. Add it "
                "to --sum-to, or leave it out."
            )
    origin = None if layout.cutoff or timed else _origin(cases)
    values = [Number(layout.actual), *(model.point for model in cases.models)]

    def keyed(part: Part, _: int) -> Part:
        own: Part = {Label(name): _coarser(part[Label(name)], grains.get(name)) for name in keys}
        own |= {} if origin is None else {_ORIGIN: origin(part)}
        return _sums(values, own | {c: part[c] for c in values} | {_FIRST: part[ROW]})

    known = kept(cases.store, lambda part, _: ~np.isnan(part[values[0]]))
    pieces = known.map(keyed)
    count = max(-(-len(pieces) // engine.PART_ROWS), 1)

    def route(_: int, part: Part) -> Any:
        return (hashed(v for c, v in part.items() if c in map(Label, keys)) % count).astype(np.intp)

    store = Store(pieces.parts.shuffle(route, count)).map(lambda part, _: _sums(values, part))
    store = store.sorted_by(_FIRST) if len(store) else store

    def place(row: int, model: str | None, index: bool) -> str:
        first = int(store.take(np.array([row]))[_FIRST][0])
        return f"the sum from {cases.place(first, model, index)}"

    left_out = {**cases.left_out, "no actual value": len(cases.store) - len(known)}
    reasons = ", ".join(f"{reason}: {rows:,}" for reason, rows in left_out.items() if rows)
    within = [term.name for term in request.sum_to] + [
        n for n in keys[len(grains) :] if n != layout.horizon
    ]
    notes = [
        f"{counted(len(known))} are summed by {wording.joined(within)} into "
        f"{counted(len(store), 'sum')}."
        + (f" Left out before that were {reasons}." * bool(reasons))
    ]
    notes += ["Ranges are not summed."] * any(len(model.columns) > 1 for model in cases.models)
    others = [name for name in grains if name not in (layout.time, layout.cutoff, layout.horizon)]
    lone = others[0] if len(others) == 1 and layout.time in keys and layout.series else None
    layout = replace(
        layout,
        series=layout.series if layout.series in keys else lone,
        identifiers=tuple(name for name in layout.identifiers if name in keys),
        groups=(),
        time=layout.time if layout.time in keys else layout.cutoff,  # its sums share their fortunes
        horizon=layout.horizon if layout.horizon in keys else None,
    )
    request = replace(request, explored=tuple(name for name in request.explored if name in keys))
    models = tuple(Model(model.name, model.point) for model in cases.models)
    return Cases(store, layout, request, models, place, {}, (*cases.notes, *notes), cases.overrun)


def _origin(cases: Cases) -> Any:
    """With a horizon and no cutoff, the cutoff is that many steps before the time."""
    layout, sample = cases.layout, cases.store.sample
    time, horizon = Label(layout.time or ""), Label(layout.horizon or "")
    if layout.time is None or layout.horizon is None or not is_ordinal(sample[time]):
        return None
    if not pa.types.is_integer(sample[horizon].type):
        return lambda part: part[horizon]
    calendar = Calendar.of(sample[time], np.zeros(size_of(sample)))
    if not calendar.step:
        return lambda part: part[horizon]
    return lambda part: pa.array(calendar.count(part[time]) - plain(part[horizon]) * calendar.step)


def _coarser(column: Any, grain: str | None) -> Any:
    if grain is None:
        return column if getattr(column.type, "ordered", False) else decoded(column)
    return pa.array(period_starts(plain(column), grain).astype("M8[s]"))


def _sums(values: list[Any], part: Part) -> Part:
    """A sum that lacks one of its predictions is missing."""
    labels = {column: own for column, own in part.items() if isinstance(column, Label)}
    groups = numbered(labels.values())
    firsts = rows_of(labels | {_FIRST: part[_FIRST]}, first_rows(groups))
    return firsts | {column: np.bincount(groups, part[column]) for column in values}
