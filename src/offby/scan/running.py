"""Statistics that grow batch by batch, for metrics that need no second look at the rows."""

from dataclasses import dataclass

import numpy as np

from offby.array_types import Floats, Indices
from offby.metrics.definition import Around, Centred, Extra
from offby.scan.batch import Batch
from offby.scan.evaluator import NEAR_UNDERFLOW, Needs, Statistics, Summed, underflows
from offby.scan.one_group import gaps_of
from offby.scan.totals import TermTotals


@dataclass(frozen=True)
class TermTotal:
    """A term's weighted sum. A centred term also has its centres, and sums of gaps from them."""

    sum: float
    underflowed: bool
    centres: Floats
    gaps: Floats


@dataclass(frozen=True)
class Running:
    """The statistics of the rows so far, in the order of their `Needs`.

    It holds plain numbers and no terms, so that it pickles whatever the metrics are made of.
    """

    rows: int
    weight: float
    extras: tuple[Extra, ...]
    totals: list[TermTotal]
    maxima: Floats
    excluded_rows: Indices

    @classmethod
    @np.errstate(all="ignore")
    def of(cls, batch: Batch, needs: Needs) -> "Running":
        """The statistics of one batch."""
        return cls(
            rows=len(batch),
            weight=float(batch.total_weight),
            extras=tuple(batch.columns),
            totals=[_total_of(term, batch) for term in needs.summed],
            maxima=np.array([batch[maximum.term].max() for maximum in needs.maxima], np.float64),
            excluded_rows=np.array(
                [np.count_nonzero(batch[rule.rows]) for rule in needs.exclusions], np.intp
            ),
        )

    @np.errstate(all="ignore")
    def merged(self, other: "Running", needs: Needs) -> "Running":
        """The statistics of these rows and the other's together."""
        weight = self.weight + other.weight
        totals = []
        for term, ours, theirs in zip(needs.summed, self.totals, other.totals, strict=True):
            if isinstance(term, Centred):
                # The sum of all the rows' gaps from our centres, which leads to their means.
                all_gaps = (theirs.centres - ours.centres) * other.weight + ours.gaps + theirs.gaps
                pooled_means = ours.centres + all_gaps / weight
                ours = _moved(ours, self.weight, term, pooled_means)
                theirs = _moved(theirs, other.weight, term, pooled_means)
            underflowed = ours.underflowed or theirs.underflowed
            gaps = ours.gaps + theirs.gaps
            totals.append(TermTotal(ours.sum + theirs.sum, underflowed, ours.centres, gaps))
        return Running(
            rows=self.rows + other.rows,
            weight=weight,
            extras=self.extras,
            totals=totals,
            maxima=np.maximum(self.maxima, other.maxima),
            excluded_rows=self.excluded_rows + other.excluded_rows,
        )

    def statistics(self, needs: Needs) -> Statistics:
        """The rows so far as one group, in the form that the evaluator reads."""
        totals = dict(zip(needs.summed, self.totals, strict=True))
        return Statistics(
            rows=np.array([self.rows]),
            extras=self.extras,
            means={term: np.array([total.sum]) / self.weight for term, total in totals.items()},
            underflowed=[term for term, total in totals.items() if total.underflowed],
            excluded_rows=dict(zip(needs.exclusions, self.excluded_rows[:, None], strict=True)),
            maxima_and_quantiles=dict(zip(needs.maxima, self.maxima[:, None], strict=True)),
        )


def _total_of(term: Summed, batch: Batch) -> TermTotal:
    """A term's total over one batch. A centred term is taken round the batch's own means."""
    centres: list[float] = []
    gap_terms = []
    if isinstance(term, Centred):
        centres = [batch.mean(batch[about]) for about in term.about]
        term = Around(term, tuple(centres))
        gap_terms = gaps_of(term)
    total, *gaps, weight = TermTotals((term, *gap_terms))(batch)[:, 0].tolist()
    underflowed = abs(total) < NEAR_UNDERFLOW * weight and underflows(term, batch)
    if centres == [0] and not np.isfinite(total):
        total = 0.0  # counts that are all 0 have no deviance from their own mean
    return TermTotal(total, underflowed, np.array(centres), np.array(gaps))


def _moved(total: TermTotal, weight: float, term: Centred, centres: Floats) -> TermTotal:
    """A centred term's total round other centres, without its rows.

    To move a deviance's centre changes each row's distance by an amount that is linear in the
    row's values, so the total changes by a constant for each row and a slope for each gap.
    """
    steps = centres - total.centres
    if not steps.any():
        return total

    def distance(point: Floats, about: Floats) -> float:
        return float(term.distance(*point[:, None], *about)[0])

    constant = distance(total.centres, centres)
    from_gaps = 0.0
    for axis in np.flatnonzero((steps != 0) & (total.gaps != 0)):
        # The slope along one axis comes from a point that takes the whole step along it alone.
        point = np.where(np.arange(len(steps)) == axis, centres, total.centres)
        rise = distance(point, centres) - distance(point, total.centres) - constant
        from_gaps += total.gaps[axis] * rise / steps[axis]
    # If every centre moves and the distance is still 0, it was too small for float64.
    underflowed = total.underflowed or bool(constant == 0 and steps.all())
    new_sum = float(total.sum + weight * constant + from_gaps)
    return TermTotal(new_sum, underflowed, centres, total.gaps - weight * steps)
