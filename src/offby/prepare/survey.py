"""The one fold over the rows: which can be scored, what is wrong in others, and their labels."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from offby.array_types import Mask
from offby.engine.parts import Part, size_of
from offby.predictions import ColumnId, Model
from offby.prepare.keys import Distinct, Reader
from offby.prepare.stack import positions
from offby.prepare.values import is_ordinal, plain
from offby.read.columns import Label

REASONS = ("no actual value", "zero weight", "missing prediction")
# From a column or a model's name, and what is wrong in it, to how many rows and the first.
Faults = dict[tuple[Any, str], tuple[int, int]]


def merged_faults(first: Faults, second: Faults) -> Faults:
    both = first.keys() & second.keys()
    sums = {f: (first[f][0] + second[f][0], min(first[f][1], second[f][1])) for f in both}
    return first | second | sums


@dataclass
class RowSurvey:
    kept: int = 0
    heaviest: float = 0
    left_out: Counter[str] = field(default_factory=Counter)
    faults: Faults = field(default_factory=dict)
    first_alone_lacks: int = 0  # rows that the first model lacks and every other has
    times: list[Any] = field(default_factory=list)  # the first and the last scored, in each part
    latest: list[Any] = field(default_factory=list)  # the same of rows with an actual value
    distinct: dict[Reader, Distinct] = field(default_factory=dict)
    total: float = 0  # of the actual values
    largest: float = 0  # of their sizes

    def __add__(self, later: "RowSurvey") -> "RowSurvey":
        return RowSurvey(
            self.kept + later.kept,
            max(self.heaviest, later.heaviest),
            self.left_out + later.left_out,
            merged_faults(self.faults, later.faults),
            self.first_alone_lacks + later.first_alone_lacks,
            self.times + later.times,
            self.latest + later.latest,
            {read: found + later.distinct[read] for read, found in self.distinct.items()},
            self.total + later.total,
            max(self.largest, later.largest),
        )

    def count(self, column: Any, problem: str) -> int:
        return self.faults.get((column, problem), (0, 0))[0]


@dataclass(frozen=True)
class Sieve:
    """All models are scored on the same rows."""

    actual: ColumnId
    models: tuple[Model, ...]
    weight: ColumnId | None
    time: Label | None
    needed: list[Label]  # which a scored row must have
    collected: dict[Reader, int]

    def survey(self, part: Part, start: int) -> RowSurvey:
        keep, known, found = self.sift(part, start)  # which leaves the actual values in the cache
        actual = part[self.actual] if known is None else part[self.actual][known]
        with np.errstate(all="ignore"):
            found.total = float(actual.sum(dtype=np.float64))
        found.largest = max(float(actual.max(initial=0)), -float(actual.min(initial=0)))
        found.distinct = {r: Distinct.of(r(part), most) for r, most in self.collected.items()}
        if self.time is not None and is_ordinal(part[self.time]):
            times = plain(part[self.time])
            found.times = _ends(times if keep is None else times[keep])
            found.latest = found.times if known is None else _ends(times[known])
        return found

    def sift(self, part: Part, start: int) -> tuple[Mask | None, Mask | None, RowSurvey]:
        """The rows to score and those that have an actual value, where that is not all of them."""
        weight = None if self.weight is None else part[self.weight]
        if self._is_clean(part):
            return (
                None,
                None,
                RowSurvey(size_of(part), 1 if weight is None else float(weight.max())),
            )
        keep, found, rows = np.ones(size_of(part), bool), RowSurvey(), positions(part, start)

        def leave_out(reason: str, marked: Mask) -> None:
            found.left_out[reason] = int(np.count_nonzero(marked & keep))
            keep[marked] = False

        def note(column: Any, problem: str, marked: Mask) -> Mask:
            if count := int(np.count_nonzero(marked := marked & keep)):
                found.faults[column, problem] = count, int(rows[marked.argmax()])
            return marked

        def in_any(test: Callable[[Any], Mask], model: Model) -> Mask:
            return np.asarray(np.any([test(part[column]) for column in model.columns], axis=0))

        leave_out("no actual value", np.isnan(part[self.actual]))
        if weight is not None:
            note(self.weight, "missing or infinite", ~np.isfinite(weight))
            note(self.weight, "negative", weight < 0)
            leave_out("zero weight", weight == 0)
        note(self.actual, "infinite", np.isinf(part[self.actual]))
        known, gaps = keep.copy(), np.zeros(len(keep), np.uint8)
        for model in reversed(self.models):
            note(model.name, "infinite", np.isinf(part[model.point]))  # a range may be open
            lacks = note(model.name, "missing", in_any(np.isnan, model))
            found.first_alone_lacks = int(np.count_nonzero(lacks & (gaps == 0)))
            gaps |= lacks
        leave_out("missing prediction", gaps > 0)
        for column in self.needed:
            note(column, "missing", np.asarray(part[column].is_null()))
        found.kept = int(np.count_nonzero(keep))
        found.heaviest = 1 if weight is None else float(weight[keep].max(initial=0))
        return keep, known, found

    def _is_clean(self, part: Part) -> bool:
        if any(part[column].null_count for column in self.needed):
            return False
        if self.weight and not 0 < part[self.weight].min() <= part[self.weight].max() < np.inf:
            return False
        scored = [*(part[c] for model in self.models for c in model.columns), part[self.actual]]
        with np.errstate(all="ignore"):
            return all(own.dtype.kind != "f" or np.isfinite(own.sum()) for own in scored)


def _ends(times: Any) -> list[Any]:
    ends = [np.fmin.reduce(times), np.fmax.reduce(times)] if len(times) else []
    return [end for end in ends if not np.isnan(end)]
