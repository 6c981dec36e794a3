"""Tables beyond memory, and frames on a cluster."""

from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from offby.api import roles
from offby.api.buckets import assemble
from offby.api.plan import Plan
from offby.api.wanted import Found, wanted_by
from offby.engines.local import Shelf
from offby.engines.parts import Part
from offby.errors import OffbyError
from offby.sources import limits, names, pairing, segments, totals
from offby.sources.spool import with_typed_keys
from offby.sources.table import Arranged, Table, Wanted
from offby.summaries.panel import ACTUAL
from offby.summaries.store import Store

_LABEL = "label"
_TOP_VALUES = 200


def stream(
    tables: list[Table], truth: list[Table], plan: Plan, others: list[str], cutoffs: bool
) -> Found:
    suspects = roles.possible_model_columns(tables, truth, plan)[:1]
    if not plan.assembles(tables, truth):
        (table,) = tables
        are_columns = all(map(table.has, (plan.picked or {}).values()))
        predicted = (
            roles.picked(Arranged(table, plan.predicted), plan) if are_columns else plan.predicted
        )
        wanted = wanted_by(plan, predicted, others, cutoffs and table.find(names.CUTOFF))
        wanted.keys.update(zip([_LABEL], suspects, strict=False))
        (store,) = read([table], [wanted], plan)
        if not suspects or not _is_long([store], _LABEL, ACTUAL):
            kept = roles.picked(Arranged(table, plan.predicted), plan)
            return Found(store, table.place, dict.fromkeys(kept, table.place), [])
        plan = replace(plan, model_column=suspects[0])
    if any(table.on_a_cluster for table in (*truth, *tables)):
        what = f"spread {plan.model_column!r}" if plan.model_column else "join the tables"
        raise OffbyError(
            f"A Dask or Spark frame needs one row per case, and a column per model: {what} there "
            "first, or name a column of models in by."
        )
    if plan.model_column is not None and not plan.on:
        raise OffbyError(f"To pair the models in {plan.model_column!r}, name their keys with --on.")
    extra = [*others, *[names.CUTOFF] * cutoffs, *plan.on, *suspects]
    keys = [*plan.keys(), *extra, *filter(None, [plan.model_column])]
    wanted_of = [_own_columns(table, plan, keys, others) for table in (*truth, *tables)]
    stores = read([*truth, *tables], wanted_of, plan)
    if suspects and _is_long(stores, f"key {suspects[0]}", f"number {plan.actual}"):
        plan = replace(plan, model_column=suspects[0])
    return assemble(tables, truth, stores, plan, others, cutoffs)


def read(tables: list[Table], wanted: list[Wanted], plan: Plan) -> list[Store]:
    shelf = Shelf()
    parts = [table.spool(own, shelf) for table, own in zip(tables, wanted, strict=True)]
    del shelf  # its file goes once the typed copy is made
    called = {column: own.roles.get(column, column) for own in wanted for column in own.keys}
    parts = with_typed_keys(parts, called, set().union(*(own.optional for own in wanted)))
    stores = [Store(own) for own in parts]
    for table, store, own in zip(tables, stores, wanted, strict=True):
        if len(store) == 0:
            raise OffbyError(f"There are no rows in {table.source}. There is nothing to score.")
        if plan.series is None:
            scored = plan.scored_in(table)
            _refuse_totals(table, store, [c for c, name in own.numbers.items() if name in scored])
    return stores


def _own_columns(table: Table, plan: Plan, keys: list[str], optional: list[str]) -> Wanted:
    numbers = [plan.actual, *plan.predicted.values(), *filter(None, [plan.weight])]
    return Wanted(
        {f"number {name}": table.find(name) for name in numbers if table.has(name)},
        {f"key {name}": table.find(name) for name in keys if table.has(name)},
        {f"key {name}": name for name in keys},
        {f"key {name}" for name in optional},
    )


def _refuse_totals(table: Table, store: Store, columns: list[str]) -> None:
    def sums(part: Part, _: int) -> Any:
        found = np.array([part[column].sum() for column in columns])
        return np.array([np.nansum(part[c]) for c in columns]) if np.isnan(found).any() else found

    rows = np.unique([*range(min(len(store), totals.HINTING_ROWS)), len(store) - 1])
    ends = store.take(rows)
    with np.errstate(all="ignore"):
        whole = store.fold(sums, np.add)
    totals.refuse_in_large(
        [ends[column] for column in columns], whole, lambda i: table.place(rows[i])
    )


def _is_long(stores: list[Store], column: str, actual: str) -> bool:
    """Models share their largest actual values, and makes of car do not."""

    def largest(part: Part, _: int) -> dict[str, Any]:
        groups = segments.labels(part[column], column)
        if len(groups.labels) - 1 > limits.MODELS:
            return {}
        values = (part[actual][groups.codes == code] for code in range(len(groups.labels) - 1))
        return dict(zip(groups.labels, map(_top, values), strict=False))

    def together(a: dict[str, Any], b: dict[str, Any]) -> dict[str, Any]:
        return a | b | {label: _top(np.append(a[label], b[label])) for label in a if label in b}

    found: dict[str, Any] = {}
    for store in stores:
        found = together(found, store.fold(largest, together))
    return len(found) > 1 and all(pairing.same_cases(a, b) for a, b in pairwise(found.values()))


def _top(values: Any) -> Any:
    return np.sort(values[np.isfinite(values)])[-_TOP_VALUES:]
