"""Totals that grow batch by batch, for metrics that need no second look at the rows."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from offby.errors import UndefinedMetricError
from offby.metrics.definition import Around, Centred, Floats, Maximum, Mean, Metric, Quantile, Term
from offby.scan import values
from offby.scan.batch import Batch
from offby.scan.totals import Totals

Slot = tuple[int, int]  # a metric's place in the list, and a term's or an exclusion's in the metric


def needs_all_rows(metric: Metric) -> bool:
    terms = metric.recipe.terms if isinstance(metric.recipe, Mean) else ()
    on_a_quantile = any(isinstance(term, Centred) and term.q is not None for term in terms)
    return on_a_quantile or isinstance(metric.recipe, Quantile)


@dataclass(frozen=True)
class Total:
    """A term's weighted sum. A centred term also has its centres, and sums of gaps from them."""

    sum: float
    vanished: bool
    centres: Floats
    gaps: Floats


@dataclass(frozen=True)
class Running:
    """Plain numbers, so that it pickles whatever the metrics are made of."""

    rows: int
    weight: float
    totals: dict[Slot, Total]
    excluded: Counter[Slot]
    maxima: dict[int, float]

    @classmethod
    @np.errstate(all="ignore")
    def of(cls, batch: Batch, metrics: Sequence[Metric]) -> "Running":
        sums: dict[Slot, Total] = {}
        excluded, maxima = Counter[Slot](), {}
        for i, metric in enumerate(metrics):
            if note := values.lacking(metric, batch.columns):
                raise UndefinedMetricError(note)
            for j, exclusion in enumerate(metric.excludes):
                excluded[i, j] = int(np.count_nonzero(batch[exclusion.rows]))
            if isinstance(metric.recipe, Maximum):
                maxima[i] = float(batch[metric.recipe.term].max())
            elif isinstance(metric.recipe, Mean):
                sums |= {(i, j): _total(batch, term) for j, term in enumerate(metric.recipe.terms)}
        return cls(len(batch), float(Totals(())(batch)[0, 0]), sums, excluded, maxima)

    @np.errstate(all="ignore")
    def merged(self, other: "Running", metrics: Sequence[Metric]) -> "Running":
        sums, weight = {}, self.weight + other.weight
        for (i, j), ours in self.totals.items():
            recipe, theirs = metrics[i].recipe, other.totals[i, j]
            assert isinstance(recipe, Mean)
            if isinstance(term := recipe.terms[j], Centred):
                pull = (theirs.centres - ours.centres) * other.weight + ours.gaps + theirs.gaps
                centres = ours.centres + pull / weight
                ours = _moved(ours, self.weight, term, centres)
                theirs = _moved(theirs, other.weight, term, centres)
            vanished, gaps = ours.vanished or theirs.vanished, ours.gaps + theirs.gaps
            sums[i, j] = Total(ours.sum + theirs.sum, vanished, ours.centres, gaps)
        maxima = {i: float(np.maximum(high, other.maxima[i])) for i, high in self.maxima.items()}
        return Running(self.rows + other.rows, weight, sums, self.excluded + other.excluded, maxima)

    @np.errstate(all="ignore")
    def value(self, i: int, metric: Metric) -> float:
        counts = {exclusion: self.excluded[i, j] for j, exclusion in enumerate(metric.excludes)}
        if note := values.outside_domain(metric, counts):
            raise UndefinedMetricError(note)
        if not isinstance(metric.recipe, Mean):
            return values.checked(metric, self.maxima[i]).required()
        own = [self.totals[i, j] for j in range(len(metric.recipe.terms))]
        means = np.array([total.sum for total in own]) / self.weight
        vanished = (np.abs(means) < values.NEAR_UNDERFLOW) & [total.vanished for total in own]
        return values.of_means(metric, means, self.rows, vanished.any()).required()


def _total(batch: Batch, term: Term | Centred) -> Total:
    centres: list[float] = []
    gaps = []
    if isinstance(term, Centred):
        centres = [batch.mean(batch[about]) for about in term.about]
        term = Around(term, tuple(centres))
        gaps = values.gaps_of(term)
    total, *rest, weight = Totals((term, *gaps))(batch)[:, 0].tolist()
    vanished = abs(total) < values.NEAR_UNDERFLOW * weight and bool(values.underflows(term)(batch))
    if centres == [0] and not np.isfinite(total):
        total = 0.0  # counts that are all 0 have no deviance from their own mean
    return Total(total, vanished, np.array(centres), np.array(rest))


def _moved(total: Total, weight: float, term: Centred, centres: Floats) -> Total:
    """Round other centres. That changes each row's distance by an amount linear in its values."""
    steps = centres - total.centres
    if not steps.any():
        return total

    def distance(point: Floats, about: Floats) -> Any:
        return term.distance(*point[:, None], *about)[0]

    there, tilt = distance(total.centres, centres), 0.0
    for axis in np.flatnonzero((steps != 0) & (total.gaps != 0)):
        point = np.where(np.arange(len(steps)) == axis, centres, total.centres)
        rise = distance(point, centres) - distance(point, total.centres) - there
        tilt += total.gaps[axis] * rise / steps[axis]
    vanished = total.vanished or bool(there == 0 and steps.all())
    return Total(
        float(total.sum + weight * there + tilt), vanished, centres, total.gaps - weight * steps
    )
