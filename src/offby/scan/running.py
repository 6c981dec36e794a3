"""Totals that grow batch by batch, for metrics that need no second look at the rows."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from offby.metrics.definition import Centred, Maximum, Mean, Metric, Quantile, Rows, Term
from offby.scan import values
from offby.scan.dataset import Dataset
from offby.scan.totals import count, extent, totals

Slot = tuple[int, int]  # a metric's place in the list, and a term's or an exclusion's in the metric


def needs_all_rows(metric: Metric) -> bool:
    terms = metric.recipe.terms if isinstance(metric.recipe, Mean) else ()
    on_a_quantile = any(isinstance(term, Centred) and term.q is not None for term in terms)
    return on_a_quantile or isinstance(metric.recipe, Quantile)


@dataclass(frozen=True)
class Total:
    """A term's weighted sum. A centred term also has its centre, and the sum of gaps from it."""

    sum: float
    vanished: bool = False
    centre: float = 0.0
    gaps: float = 0.0


@dataclass(frozen=True)
class Running:
    """Plain numbers, so that it pickles whatever the metrics are made of."""

    rows: int
    weight: float
    totals: dict[Slot, Total]
    excluded: Counter[Slot]
    maxima: dict[int, float]

    @classmethod
    def of(cls, data: Dataset, metrics: Sequence[Metric]) -> "Running":
        sums: dict[Slot, Total] = {}
        excluded, maxima = Counter[Slot](), {}
        for i, metric in enumerate(metrics):
            for j, exclusion in enumerate(metric.excludes):
                excluded[i, j] = int(data.fold([count(exclusion.rows)])[0])
            if isinstance(metric.recipe, Maximum):
                maxima[i] = float(data.fold([extent(metric.recipe.term)])[0].high)
            elif isinstance(metric.recipe, Mean):
                sums |= {(i, j): _total(data, term) for j, term in enumerate(metric.recipe.terms)}
        return cls(len(data), float(data.fold([totals([])])[0][0, 0]), sums, excluded, maxima)

    def merged(self, other: "Running", metrics: Sequence[Metric]) -> "Running":
        sums = {}
        for (i, j), ours in self.totals.items():
            recipe, theirs = metrics[i].recipe, other.totals[i, j]
            assert isinstance(recipe, Mean)
            if isinstance(term := recipe.terms[j], Centred):
                pull = (theirs.centre - ours.centre) * other.weight + ours.gaps + theirs.gaps
                centre = ours.centre + pull / (self.weight + other.weight)
                ours = _moved(ours, self.weight, term, centre)
                theirs = _moved(theirs, other.weight, term, centre)
            vanished = ours.vanished or theirs.vanished
            sums[i, j] = Total(
                ours.sum + theirs.sum, vanished, ours.centre, ours.gaps + theirs.gaps
            )
        maxima = {i: float(np.maximum(high, other.maxima[i])) for i, high in self.maxima.items()}
        rows, weight = self.rows + other.rows, self.weight + other.weight
        return Running(rows, weight, sums, self.excluded + other.excluded, maxima)

    def measurement(self, i: int, metric: Metric) -> values.Measurement:
        counts = {exclusion: self.excluded[i, j] for j, exclusion in enumerate(metric.excludes)}
        if excluded := values.outside_domain(metric, counts):
            return excluded
        if not isinstance(metric.recipe, Mean):
            return values.checked(metric, self.maxima[i])
        own = [self.totals[i, j] for j in range(len(metric.recipe.terms))]
        with np.errstate(all="ignore"):
            means = np.array([total.sum for total in own]) / self.weight
            return values.of_means(metric, means, self.rows, lambda j: own[j].vanished)


def _total(data: Dataset, term: Term | Centred) -> Total:
    centre, terms = 0.0, [term] if not isinstance(term, Centred) else []
    if isinstance(term, Centred):
        centre, centred = values.centre_of(data, term.about), term
        terms = [lambda rows: centred.term(rows, centre), lambda rows: rows[centred.about] - centre]
    total, *rest = data.fold([totals(terms)])[0][:, 0].tolist()
    vanished = abs(total) < values.NEAR_UNDERFLOW * rest[-1] and values.underflows(data, terms[0])
    if isinstance(term, Centred) and centre == 0 and not np.isfinite(total):
        total = 0.0  # counts that are all 0 have no deviance from their own mean
    return Total(total, vanished, centre, rest[0] if len(rest) > 1 else 0)


def _moved(total: Total, weight: float, term: Centred, centre: float) -> Total:
    """About another centre. A deviance changes by an amount that is linear in the row's value."""
    if centre == total.centre:
        return total

    def deviance(value: float, about: float) -> float:
        with np.errstate(all="ignore"):
            return float(term.term(Rows(np.array([value]), np.zeros(1)), about)[0])

    step = centre - total.centre
    there = deviance(total.centre, centre)
    tilt = total.gaps and total.gaps * (-deviance(centre, total.centre) - there) / step
    vanished = total.vanished or there == 0
    return Total(total.sum + weight * there + tilt, vanished, centre, total.gaps - weight * step)
