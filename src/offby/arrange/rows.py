"""Which rows are scored. All models are scored on the same ones."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from offby.api.columns import Columns
from offby.api.plan import name_of
from offby.api.wanted import ORDER, TOTALS
from offby.engine.parts import Part, size_of
from offby.errors import OffbyError
from offby.read import arrays
from offby.read.table import Mask
from offby.scan.panel import ACTUAL, WEIGHT, predictions

_REASONS = ("totals row", "no actual value", "zero weight", "missing prediction")
_NO_PREDICTION = (
    "Skipping rows can flatter a model. Fill them in, or leave them out for every model with "
    "--missing drop (missing='drop' in Python)."
)

Fault = tuple[str, str]  # a column, and what is wrong in it


@dataclass
class Survey:
    kept: int
    heaviest: float
    left_out: Counter[str] = field(default_factory=Counter)
    faults: dict[Fault, tuple[int, int]] = field(default_factory=dict)  # how many, and the first
    first_alone_lacks: int = 0  # rows that the first model lacks and every other has

    def __add__(self, later: "Survey") -> "Survey":
        faults = later.faults | {
            fault: (count + later.faults.get(fault, (0, 0))[0], first)
            for fault, (count, first) in self.faults.items()
        }
        return Survey(
            self.kept + later.kept,
            max(self.heaviest, later.heaviest),
            self.left_out + later.left_out,
            faults,
            self.first_alone_lacks + later.first_alone_lacks,
        )

    def gaps(self, model: str) -> int:
        """Rows that have an actual value and no prediction."""
        return self.faults.get((predictions(model), "missing"), (0, 0))[0]

    @property
    def reasons(self) -> dict[str, int]:
        return {reason: self.left_out[reason] for reason in _REASONS if self.left_out[reason]}


def survey(columns: Columns) -> Survey:
    """Count the rows to leave out, and refuse those that may not be."""
    plan, models = columns.plan, list(columns.places)
    found: Survey = columns.store.fold(lambda p, at: sift(p, at, models)[1], Survey.__add__)
    weight, infinite = name_of(plan.weight, "weight"), "Correct or remove those rows."
    rules = [
        (WEIGHT, "missing or infinite", weight, "Every row needs a weight."),
        (WEIGHT, "negative", weight, "Weights must be 0 or more."),
        (ACTUAL, "infinite", name_of(plan.actual, "actual"), infinite),
        *((predictions(model), "infinite", model, infinite) for model in models),
        *((predictions(m), "missing", m, _NO_PREDICTION) for m in models if plan.missing != "drop"),
        (ORDER, "missing", name_of(plan.order, plan.structure), "Fill in or remove those rows."),
    ]
    places = {predictions(model): place for model, place in columns.places.items()}
    for column, problem, name, advice in rules:
        if fault := found.faults.get((column, problem)):
            place = places.get(column, columns.place)(fault[1])
            raise arrays.refusal(repr(name), problem, fault[0], place, advice)
    if not found.kept:
        reasons = ", ".join(f"{reason}: {count:,}" for reason, count in found.reasons.items())
        raise OffbyError(f"No row is left to score ({reasons}). Check the columns.")
    return found


def sift(part: Part, start: int, models: list[str]) -> tuple[Mask | None, Survey]:
    """The rows to keep, or None for all of them."""
    weight, scored = part.get(WEIGHT), [ACTUAL, *map(predictions, models)]
    if _is_clean(part, scored):
        return None, Survey(size_of(part), 1 if weight is None else float(weight.max()))
    keep, found = np.ones(size_of(part), bool), Survey(0, 1)

    def leave_out(reason: str, rows: Mask) -> None:
        found.left_out[reason] = int(np.count_nonzero(rows & keep))
        keep[rows] = False

    def note(column: str, problem: str, rows: Mask) -> Mask:
        if count := int(np.count_nonzero(rows := rows & keep)):
            found.faults[column, problem] = count, start + int(rows.argmax())
        return rows

    if TOTALS in part:
        leave_out("totals row", part[TOTALS])
    leave_out("no actual value", np.isnan(part[ACTUAL]))
    if weight is not None:
        note(WEIGHT, "missing or infinite", ~np.isfinite(weight))
        note(WEIGHT, "negative", weight < 0)
        leave_out("zero weight", weight == 0)
    for column in scored:
        note(column, "infinite", np.isinf(part[column]))
    if gaps := [note(column, "missing", np.isnan(part[column])) for column in scored[1:]]:
        found.first_alone_lacks = int(np.count_nonzero(gaps[0] & (sum(gaps) == 1)))
        leave_out("missing prediction", np.logical_or.reduce(gaps))
    if ORDER in part:
        note(ORDER, "missing", np.asarray(part[ORDER].is_null()))
    found.kept = int(np.count_nonzero(keep))
    found.heaviest = 1 if weight is None else float(weight[keep].max(initial=0))
    return keep, found


def _is_clean(part: Part, scored: list[str]) -> bool:
    if TOTALS in part or (ORDER in part and part[ORDER].null_count):
        return False
    if WEIGHT in part and not 0 < part[WEIGHT].min() <= part[WEIGHT].max() < np.inf:
        return False
    with np.errstate(all="ignore"):
        return all(np.isfinite(part[column].sum(dtype=np.float64)) for column in scored)
