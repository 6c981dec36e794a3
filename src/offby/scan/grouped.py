"""Metric values for all the groups of a block at once."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from offby.metrics.definition import Around, Centred, Floats, Maximum, Mean, Metric, Term
from offby.scan import values
from offby.scan.batch import Batch, Dataset
from offby.scan.queries import Steps
from offby.scan.segments import Segments
from offby.scan.selection import running_total, weights_to_pass
from offby.scan.totals import Codes, Runs, is_of_the_actual

Notes = NDArray[np.object_]


@dataclass(eq=False)
class Sorted:
    """A term's values in each group of a block. It answers what `selection.Nearby` does."""

    segments: Segments
    values: Floats
    weight: Floats | None
    units: Runs | Codes

    @cached_property
    def table(self) -> tuple[Floats, Floats | None]:
        table = self.segments.padded(self.values, np.inf)
        if self.weight is None:
            table.sort()
            return table, None
        order = table.argsort()
        weights = np.take_along_axis(self.segments.padded(self.weight, 0.0), order, 1)
        running = running_total(weights, weights.sum(axis=1, keepdims=True))
        return np.take_along_axis(table, order, 1), running

    def at(self, levels: Floats) -> Floats:
        """A line of levels for each group."""
        (table, running), sizes = self.table, self.segments.sizes[:, None]
        reach, past = weights_to_pass(levels, sizes if running is None else running[:, -1:])
        if running is None:
            ranks = [np.ceil(reach) - 1, np.floor(past)]
        else:
            lines = running[:, None, :]
            ranks = [(lines < reach[..., None]).sum(-1), (lines <= past[..., None]).sum(-1)]
        a, b = (np.take_along_axis(table, r.clip(0, sizes - 1).astype(np.intp), 1) for r in ranks)
        return np.where(a == b, a, a / 2 + b / 2)

    def quantiles(self, levels: Floats) -> Steps[Floats]:
        yield from ()
        return self.at(levels)

    def weight_below(self, limit: Floats, counted: bool = True) -> Floats:
        limits = limit.repeat(self.segments.sizes)
        below = self.values <= limits if counted else self.values < limits
        weights = below if self.weight is None else below * self.weight
        return self.units.sums(weights).reshape(len(limit), -1)

    def neighbours(self, value: Floats) -> Steps[Floats]:
        yield from ()
        table, middle = self.table[0], value[:, None]
        under = np.where(table < middle, table, -np.inf).max(axis=1)
        return np.column_stack([under, np.where(table > middle, table, np.inf).min(axis=1)])


@dataclass(slots=True)
class Measurements:
    """As a `Measurement`, for many groups. Totals are by term, then by group and unit."""

    value: Floats
    notes: Notes
    totals: list[Floats] | None = None
    nearby: Any = None

    @classmethod
    def of(cls, one: values.Measurement) -> "Measurements":
        totals = None if one.totals is None else list(one.totals[:-1, None])
        return cls(np.array([one.value]), np.array([one.undefined], object), totals, one.nearby)

    def rule_out(self, groups: NDArray[Any], why: Callable[[int], str]) -> None:
        """Where a number is not 0. `why` words it, once for each different number."""
        if len(at := np.flatnonzero(groups.astype(bool) & np.equal(self.notes, None))):  # type: ignore[call-overload]
            self.value[at], self.notes[at] = np.nan, worded(groups[at], why)


def worded(numbers: NDArray[Any], words: Callable[[int], str]) -> Notes:
    distinct, places = np.unique(numbers, return_inverse=True)
    return np.array([words(int(number)) for number in distinct], object)[places]


class Measurer:
    """Measures a block's models one after another, and keeps what they share."""

    def __init__(self, segments: Segments, units: Runs | Codes) -> None:
        self.segments, self.units = segments, units
        weight = segments.schema.weight
        self.weights = self._by_unit(None if weight is None else segments.part[weight])
        self._weight = self.weights.sum(axis=1)
        self._batch: Batch
        self._totals: dict[Term | Centred, Floats] = {}
        self._sorted: dict[Term, Sorted] = {}

    def measure(self, model: int, metrics: list[Metric]) -> list[Measurements]:
        self._batch = Dataset.of(self.segments.part, self.segments.schema, model).batch()
        self._totals = {t: sums for t, sums in self._totals.items() if is_of_the_actual(t)}
        self._sorted = {}
        return list(map(self._measure, metrics))

    def _measure(self, metric: Metric) -> Measurements:
        batch, segments, recipe = self._batch, self.segments, metric.recipe
        found = Measurements(
            np.full(len(segments.sizes), np.nan), np.empty(len(segments.sizes), object)
        )
        if note := values.lacking(metric, batch.columns):
            found.notes[:] = note
            return found
        problems: list[tuple[NDArray[Any], Callable[[int], str]]] = [
            (segments.sums(batch[own.rows]), partial(values.excluded, metric, own))
            for own in metric.excludes
        ]
        if isinstance(recipe, Mean):
            found.totals = [self._total(term) for term in recipe.terms]
            means = [np.einsum("gu->g", sums) / self._weight for sums in found.totals]
            found.value, broken = recipe.of(means).copy(), ~np.isfinite(means).all(axis=0)
            for term, mean in zip(recipe.terms, means, strict=True):
                tiny = np.abs(mean) < values.NEAR_UNDERFLOW
                if tiny.any() and values.underflows(self._bound(term))(batch):
                    problems.append((tiny, lambda _: values.undefined(metric, values.UNDERFLOW)))
            if metric.zero_divisor:
                empty = segments.sizes * ~np.all(means[1:], axis=0)
                problems.append((empty, partial(values.without_divisor, metric)))
        elif isinstance(recipe, Maximum):
            found.value = np.maximum.reduceat(batch[recipe.term], segments.starts, dtype=np.float64)
            broken = np.isnan(found.value)
        else:
            found.nearby = self._sort(recipe.term)
            found.value = found.nearby.at(np.full((len(segments.sizes), 1), recipe.q))[:, 0]
            broken = np.isnan(found.nearby.table[0][:, -1])  # which sorts last
        broken |= ~np.isfinite(found.value)
        for groups, why in (
            *problems,
            (broken, lambda _: values.undefined(metric, values.OVERFLOW)),
        ):
            if groups.any():
                found.rule_out(groups, why)
        return found

    def _by_unit(self, rows: NDArray[Any] | None) -> Floats:
        return self.units.sums(rows).reshape(len(self.segments.sizes), -1)

    def _total(self, term: Term | Centred) -> Floats:
        if term not in self._totals:
            own = self._bound(term)(self._batch) if isinstance(term, Centred) else self._batch[term]
            self._totals[term] = self._by_unit(self._batch.weighted(own))
        return self._totals[term]

    def _sort(self, term: Term) -> Sorted:
        if term not in self._sorted:
            batch = self._batch
            self._sorted[term] = Sorted(self.segments, batch[term], batch.weight, self.units)
        return self._sorted[term]

    def _bound(self, term: Term | Centred) -> Term:
        """A centred term gets each group's own centres."""
        if not isinstance(term, Centred):
            return term
        batch, segments = self._batch, self.segments

        def centre(about: Term) -> Any:
            if term.q is not None:
                return self._sort(about).at(np.full((len(segments.sizes), 1), term.q))[:, 0]
            first = batch[about][segments.starts]  # so that a constant's mean is that constant
            gaps = batch.weighted(batch[about] - first.repeat(segments.sizes))
            return first + segments.sums(gaps) / self._weight

        return Around(term, tuple(centre(about).repeat(segments.sizes) for about in term.about))
