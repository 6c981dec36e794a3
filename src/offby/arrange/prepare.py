"""From columns to a panel: the rows to score, coded by segment and in resampling order."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from offby.api.columns import Columns
from offby.api.plan import Plan, name_of
from offby.api.rows import Survey, sift, survey
from offby.api.segments import Segments
from offby.api.wanted import ORDER
from offby.engine.parts import Part, rows_of, size_of
from offby.errors import Names
from offby.results import RowCounts, Setup
from offby.read import arrays
from offby.scan.panel import ACTUAL, SCALE, STEP, WEIGHT, Panel, predictions
from offby.engine.store import ROW


@dataclass(frozen=True)
class Prepared:
    columns: Columns
    setup: Setup
    rows: RowCounts
    survey: Survey
    panel: Panel
    segments: Segments


def prepare(columns: Columns) -> Prepared:
    plan, models, store = columns.plan, list(columns.places), columns.store
    found, segments = survey(columns), Segments.of(columns)
    structure, seed, rules = plan.structure, int(plan.seed), segments.rules
    time = name_of(plan.time, "time")
    if structure == "time":
        from offby.read import keys  # PyArrow loads only when a key needs it

        keys.as_time(store.sample[ORDER], time, lambda row: columns.place(store.sample[ROW][row]))
    scored = [ACTUAL, WEIGHT, SCALE, *map(predictions, models)]
    rescaled = arrays.needs_rescaling(found.heaviest)

    def chosen(part: Part, start: int) -> Part:
        own = {column: part[column] for column in scored if column in part}
        own |= Segments.codes(rules, part)
        if rescaled:
            own[WEIGHT] = arrays.rescaled(own[WEIGHT], found.heaviest)
        if found.reasons or structure != "rows":
            own[ROW] = np.arange(start, start + size_of(part))
        if structure != "rows":
            own[STEP] = _steps(part.get(ORDER, own[ROW]), structure, time, seed)
        keep = sift(part, start, models)[0] if found.reasons else None
        return own if keep is None else rows_of(own, np.flatnonzero(keep))

    if rules or rescaled or found.reasons or structure != "rows":
        store = store.map(chosen, None if found.reasons else store.sizes)
    ordered = store if structure == "rows" else store.sorted_by(STEP)
    panel = Panel(ordered, tuple(models), plan.weight is not None, structure, store)
    rows = RowCounts(len(columns.store), len(store), found.reasons)
    return Prepared(columns, _setup(columns, plan), rows, found, panel, segments)


def _steps(column: Any, structure: str, time: str, seed: int) -> Any:
    """Chance orders clusters, and independent rows, so that any run of them is a fair sample."""
    from offby.read import keys, matching

    if structure == "time":
        return keys.as_floats(keys.as_time(column, time, lambda _: "a later row"))
    hashes = matching.scrambled(
        matching.hashed(column) ^ matching.scrambled(np.array([seed % 2**64], np.uint64))
    )
    return (hashes >> np.uint64(11)).astype(np.float64)


def _setup(columns: Columns, plan: Plan) -> Setup:
    def name(role: str) -> str | None:
        return None if getattr(plan, role) is None else name_of(getattr(plan, role), role)

    models = tuple(columns.places)
    return Setup(
        source=columns.source,
        input_paths=columns.paths,
        notes=columns.notes,
        actual=name_of(plan.actual, "actual"),
        models=models,
        metrics=tuple(metric.info for metric in plan.metrics),
        weight=name("weight"),
        by=tuple(plan.by),
        time=name("time"),
        cluster=name("cluster"),
        series=name("series"),
        season=None if plan.history is None else int(plan.season),
        unit=plan.unit or None,
        baseline=None if plan.baseline is None else Names("model", models).find(plan.baseline),
        margin=plan.margin,
        confidence=float(plan.confidence),
        seed=int(plan.seed),
    )
