"""What each role's column is called once it has been read."""

from dataclasses import dataclass
from typing import Any

from offby.api.plan import Plan, name_of
from offby.read.arrays import Place
from offby.read.table import Wanted
from offby.scan.panel import ACTUAL, WEIGHT, predictions
from offby.engine.store import Store

ORDER, SERIES, CUTOFF, TOTALS = "order", "series", "cutoff", "totals"


@dataclass(frozen=True)
class Found:
    store: Store
    place: Place
    places: dict[str, Place]  # by model
    notes: list[str]


def key_of(name: str) -> str:
    return f"key {name}"


def wanted_by(plan: Plan, predicted: dict[str, Any], others: list[str], cutoff: Any) -> Wanted:
    numbers = {ACTUAL: plan.actual, **{predictions(m): c for m, c in predicted.items()}}
    keys = {ORDER: plan.order, SERIES: plan.series, CUTOFF: cutoff or None}
    keys |= {key_of(name): column for name, column in plan.by.items()}
    keys |= {key_of(name): name for name in others}
    roles = {ACTUAL: "actual", **{predictions(m): f"predicted {m!r}" for m in predicted}}
    roles |= {key_of(name): name for name in (*plan.by, *others)}
    roles |= {WEIGHT: "weight", ORDER: name_of(plan.order, plan.structure), CUTOFF: CUTOFF}
    return Wanted(
        numbers | ({} if plan.weight is None else {WEIGHT: plan.weight}),
        {column: given for column, given in keys.items() if given is not None},
        roles | {SERIES: name_of(plan.series, "series")},
        set(map(key_of, others)),
    )
