"""Paired differences between two models: Student's t, widened on the side of any skew."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri, stdtr

from offby.array_types import Floats
from offby.inference.design import Design, t_critical
from offby.inference.intervals import Intervals, is_signed, of_totals
from offby.inference.retraining import Layered, Splits
from offby.metrics.definition import Mean, Metric

_ROUNDING = 1e-8
_WILD = 5  # times the pull that four units in five stay within
_MOST_TAMED = 0.1  # of the units


@dataclass(frozen=True, eq=False)
class Contrast:
    """A difference or a sum, by group.

    Where a few rows favour one side by far, other samples would hold more or fewer of them.
    Hall's (1992) cubic transformation of t allows for that. Of it and plain t, the more
    cautious is used.
    """

    value: Floats
    error: Floats
    skew: Floats

    @property
    def score(self) -> Floats:
        """How many standard errors the value is from zero."""
        t, skew = np.minimum(np.abs(self.value) / self.error, 1e9), np.sign(self.value) * self.skew
        hall = t + skew * t**2 / 3 + skew**2 * t**3 / 27 + skew / 6
        return np.where(self.error == 0, np.inf, np.minimum(t, hall).clip(min=0))

    def ends(self, critical: Floats) -> list[Floats]:
        def reach(skew: Floats) -> Floats:
            undone = 3 * (np.cbrt(1 + skew * (critical - skew / 6)) - 1) / skew
            return np.where(np.abs(skew) < 1e-6, critical, np.maximum(critical, undone))

        return [self.value - side * reach(side * self.skew) * self.error for side in (1, -1)]


@dataclass(frozen=True, eq=False)
class Test:
    critical: Floats
    low: Floats
    high: Floats
    p_value: Floats


@dataclass(frozen=True, eq=False)
class Difference:
    """Model minus baseline or, for a metric with an ideal, the gap between their distances."""

    value: Floats
    parts: list[Contrast]
    freedom: Floats
    confidence: float
    rows: Any = None  # in each group, where this is a search of many
    # By side, the difference without the wild units that pull it to that side.
    tamed: dict[int, "Difference"] = field(default_factory=dict)

    @classmethod
    @np.errstate(all="ignore")
    def of(
        cls,
        metric: Metric,
        a: Intervals,
        b: Intervals,
        design: Design | Splits | Layered,
        rows: Any = None,
    ) -> "Difference":
        """Its error is NaN where either model has no influences. A search gives its `rows`."""
        ours, theirs, parts = a.value - metric.ideal, b.value - metric.ideal, []
        freedom = np.ones(len(ours))
        many = design if rows is not None and isinstance(design, Design) else None
        # |a| - |b| has a kink at zero, but a - b and a + b have none, and together fix it.
        for sign in (1, -1) if metric.better == "zero" else (-1,):
            error, skew = np.full(len(ours), np.nan), np.zeros(len(ours))
            if a.influence is not None and b.influence is not None:
                spread_of = many.spread_for_a_search if many else design.spread
                spread = spread_of(a.influence + sign * b.influence, is_signed(metric))
                error, freedom = spread.error, spread.freedom
                skew = spread.skew if isinstance(metric.recipe, Mean) else skew
                own = np.nan_to_num(a.high - a.low) + np.nan_to_num(b.high - b.low)
                error = np.where(error <= _ROUNDING * own, 0, error)
                error = np.hypot(error, np.hypot(a.grain, b.grain))
            if isinstance(design, Design):
                error[~design.usable] = np.nan
            parts.append(Contrast(ours + sign * theirs, error, skew))
        return cls(difference_of(metric, a.value, b.value), parts, freedom, design.confidence, rows)

    @np.errstate(all="ignore")
    def with_tamed(
        self, metric: Metric, a: Intervals, b: Intervals, design: Design
    ) -> "Difference":
        """For one group. What holds even without a model's luckiest units holds with them too."""
        if metric.better == "zero" or a.totals is None or b.totals is None:
            return self
        assert a.influence is not None
        assert b.influence is not None
        pulls, filled = a.influence - b.influence, design.weights > 0
        pulls = pulls - np.median(pulls[filled])
        bar = _WILD * np.quantile(np.abs(pulls[filled]), 0.8)
        tamed: dict[int, Difference] = {}
        for side in (1, -1):
            kept = ~(side * pulls > bar) | ~filled
            if 0 < (~kept).sum() <= _MOST_TAMED * filled.sum() and bar > 0:
                rest = design.with_weights(design.weights * kept)
                pair = (
                    of_totals(metric, [t * kept for t in own], rest) for own in (a.totals, b.totals)
                )
                without = Difference.of(metric, next(pair), next(pair), rest)
                is_cautious = side * without.value[0] < side * self.value[0]
                tamed |= {side: without} if is_cautious and without.parts[0].error[0] > 0 else {}
        return replace(self, tamed=tamed)

    @property
    @np.errstate(all="ignore")
    def score(self) -> Any:
        return np.minimum.reduce([part.score for part in self.parts])

    @np.errstate(all="ignore")
    def test(self, family: float = 1) -> Test:
        """As one of `family` tests, whose intervals hold together (Šidák)."""
        tail, score = -np.expm1(np.log(self.confidence) / family) / 2, self.score
        critical = t_critical(self.freedom, tail)
        # With no variation, all that is known is that every unit agrees: a sign test.
        p = np.where(score == np.inf, 2.0**-self.freedom, 2 * stdtr(self.freedom, -score))
        if (rows := self.rows) is not None:
            # Among many small groups, some have all their rows on one side by luck, and t is then
            # huge. The sum over the root of the sum of squares keeps to the normal tail even so.
            normal = -ndtri(tail)
            critical = np.maximum(critical, normal * np.sqrt((rows - 1) / (rows - normal**2)))
            p = np.maximum(p, 2 * ndtr(-np.sqrt(rows / (1 + (rows - 1) / score**2))))
        corners, *other = (part.ends(critical) for part in self.parts)
        if other:
            pairs = [(u, v) for u in corners for v in other[0]]
            corners = [np.sign(u) * np.sign(v) * np.minimum(abs(u), abs(v)) for u, v in pairs]
        p = np.where(self.value == 0, np.where(np.isnan(p), p, 1), p)
        low, high = np.min(corners, axis=0), np.max(corners, axis=0)
        p = -np.expm1(family * np.log1p(-p.clip(max=1)))
        for side, without in self.tamed.items():
            rest = without.test(family)
            low = np.maximum(low, rest.low) if side > 0 else low
            high = np.minimum(high, rest.high) if side < 0 else high
            p = np.minimum(p, rest.p_value) if side * without.value[0] > 0 else p
        return Test(critical, low, high, p)

    def verdicts(self, test: Test, metric: Metric, margin: Any = None) -> Any:
        improved = self.value > 0 if metric.better == "higher" else self.value < 0
        choice = np.where(test.p_value < 1 - self.confidence, 1 + improved, 0)
        if margin is not None:
            choice[np.maximum(-test.low, test.high) < margin] = 3
        return np.array(["undecided", "worse", "better", "equivalent"], object)[choice]


@np.errstate(all="ignore")
def difference_of(metric: Metric, model: Floats, baseline: Floats) -> Floats:
    """Model minus baseline or, for a metric with an ideal, the gap between their distances."""
    ours, theirs = model - metric.ideal, baseline - metric.ideal
    return np.abs(ours) - np.abs(theirs) if metric.better == "zero" else ours - theirs


def margin_base(metric: Metric, baseline: Any) -> Any:
    """What a margin is a share of. 2% of an R² near 1 would allow many times the error."""
    is_score = (metric.better, metric.unit, metric.bounds[1]) == ("higher", "none", 1)
    return 1 - baseline if is_score else metric.ideal or abs(baseline)


@np.errstate(all="ignore")
def relative(metric: Metric, change: Any, baseline: Any) -> Any:
    """As a share of the baseline's value. Nothing falls by more than all of it."""
    share = np.divide(change, abs(baseline - metric.ideal))
    if metric.better == "zero" or metric.bounds[0] >= 0:
        share = np.maximum(share, -1)
    return np.where((share >= -1) & (share < 1e100), share, np.nan)
