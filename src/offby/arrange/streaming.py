"""Tables beyond memory, and frames on a cluster."""

import operator
from functools import reduce
from typing import Any

import numpy as np

from offby.api import roles
from offby.api.buckets import assemble
from offby.api.plan import Plan
from offby.api.wanted import Found, wanted_by
from offby.engine.local import Spill
from offby.engine.parts import Part
from offby.errors import OffbyError
from offby.read import limits, names, segments, totals
from offby.read.spool import with_typed_keys
from offby.read.table import Arranged, Table, Wanted
from offby.engine.store import Store


def stream(
    tables: list[Table], truth: list[Table], plan: Plan, others: list[str], cutoffs: bool
) -> Found:
    suspects = roles.possible_model_columns(tables, truth, plan)[:1]
    if not plan.assembles(tables, truth):
        (table,) = tables
        if suspects and not all(map(table.has, (plan.picked or {}).values())):
            raise _unclear_models(suspects[0])
        predicted = roles.picked(Arranged(table, plan.predicted), plan)
        wanted = wanted_by(plan, predicted, others, cutoffs and table.find(names.CUTOFF))
        wanted.keys.update({f"key {name}": name for name in suspects})
        (store,) = read([table], [wanted], plan)
        _refuse_unclear_models([store], suspects)
        return Found(store, table.place, dict.fromkeys(predicted, table.place), [])
    if any(table.on_a_cluster for table in (*truth, *tables)):
        raise OffbyError(
            "A Dask or Spark frame needs one row per case, and a column per model. Join or pivot "
            "it there first."
        )
    if plan.model_column is not None and not plan.on:
        raise OffbyError(f"To pair the models in {plan.model_column!r}, name their keys with --on.")
    extra = [*others, *[names.CUTOFF] * cutoffs, *plan.on, *suspects]
    keys = [*plan.keys(), *extra, *filter(None, [plan.model_column])]
    wanted_of = [_own_columns(table, plan, keys, others) for table in (*truth, *tables)]
    stores = read([*truth, *tables], wanted_of, plan)
    _refuse_unclear_models(stores, suspects)
    return assemble(tables, truth, stores, plan, others, cutoffs)


def read(tables: list[Table], wanted: list[Wanted], plan: Plan) -> list[Store]:
    spill = Spill()
    raw = [(t.spool(w, spill), t.key_reader(w)) for t, w in zip(tables, wanted, strict=True)]
    called = {column: own.roles.get(column, column) for own in wanted for column in own.keys}
    parts = with_typed_keys(raw, called, set().union(*(own.optional for own in wanted)))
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


def _refuse_unclear_models(stores: list[Store], suspects: list[str]) -> None:
    """Whether its labels repeat the same cases would take a join to tell, so the user is asked."""
    for name in suspects:

        def labels(part: Part, _: int, column: str = f"key {name}") -> segments.Distinct:
            return segments.Distinct.of(part[column], limits.MODELS)

        found = reduce(operator.add, (store.fold(labels, operator.add) for store in stores))
        if found.values is not None and len(found.values) > 1:
            raise _unclear_models(name)


def _unclear_models(name: str) -> OffbyError:
    return OffbyError(
        f"{name!r} may name models, which would be scored as one. If it does, pass --model-column "
        f"{name!r} and --on KEY. If not, pass --by {name!r}."
    )
