"""Comparisons and a ranking over all rows, corrected for how many models there are."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr

from offby.inference.design import Design
from offby.inference.differences import Difference, margin_base, relative
from offby.inference.intervals import NO_VARIATION, Intervals, is_signed
from offby.inference.retraining import Layered, Splits
from offby.metrics.definition import Metric
from offby.results import Comparison

_DRAWS = 4000
_TOO_FEW_GROUPS = "No interval: the cutoffs, seeds or groups are too few for this metric."


def best_first(metric: Metric, values: Mapping[str, float]) -> list[str]:
    """The models on which the metric is defined."""
    known = {model: metric.info.badness(v) for model, v in values.items() if not math.isnan(v)}
    return sorted(known, key=known.__getitem__)


class Basis(NamedTuple):
    """A design, and scores with the influences that it takes: by metric key, and then by model."""

    design: Design | Splits | Layered
    scores: Mapping[str, Mapping[str, Intervals]]


@dataclass(frozen=True)
class Comparer:
    """`basis_of` gives what the verdict on two models rests on."""

    usual: Basis
    basis_of: Callable[[str, str], Basis]
    identical: Callable[[str, str], bool]
    margin: float | None = None
    seed: int = 0

    @property
    def design(self) -> Design | Splits | Layered:
        return self.usual.design

    @property
    def scores(self) -> Mapping[str, Mapping[str, Intervals]]:
        return self.usual.scores

    def against(self, metric: Metric, reference: str, named: bool) -> list[Comparison]:
        """Every other model. A reference that is not `named` was picked for leading."""
        others = [model for model in self.scores[metric.key] if model != reference]
        gaps = {model: self._gap(metric, model, reference) for model in others}
        families = dict.fromkeys(gaps, float(len(gaps)))
        if not named and len(gaps) > 1:
            families = self._families_of_a_leader(metric, reference, gaps)
        return [self._compare(metric, m, reference, gaps[m], families[m]) for m in gaps]

    def _gap(self, metric: Metric, model: str, reference: str) -> Difference:
        design, scores = self.basis_of(model, reference)
        a, b = scores[metric.key][model], scores[metric.key][reference]
        gap = Difference.of(metric, a, b, design)
        return gap.with_tamed(metric, a, b, design) if isinstance(design, Design) else gap

    def _families_of_a_leader(
        self, metric: Metric, leader: str, gaps: dict[str, Difference]
    ) -> dict[str, float]:
        families, alpha = dict.fromkeys(gaps, 1.0), 1 - self.design.confidence
        # To beat every other model, each alone, is rarer luck than to beat one: it needs no more.
        if not all(gap.verdicts(gap.test(), metric)[0] == "worse" for gap in gaps.values()):
            order = sorted(gaps, key=lambda model: np.nan_to_num(gaps[model].score[0]))
            freedom = float(np.median([gap.freedom for gap in gaps.values()]))
            sizes = self._family_sizes(metric, [leader, *order], freedom)
            # Models drop out from the worst, and each that does leaves fewer pairs to allow for.
            stuck = None
            for model, family in reversed(list(zip(order, sizes, strict=True))):
                families[model] = stuck or family
                if not gaps[model].test(family).p_value[0] < alpha:
                    stuck = families[model]
        return families

    @np.errstate(all="ignore")
    def _family_sizes(self, metric: Metric, models: Sequence[str], freedom: float) -> list[float]:
        """How many independent tests all pairs of the first 2, 3... models are worth.

        This is the model confidence set: the largest t among them is drawn from their covariance.
        """
        pairs = [float(math.comb(count, 2)) for count in range(2, len(models) + 1)]
        influences = [self.scores[metric.key][model].influence for model in models]
        if metric.better == "zero" or any(own is None for own in influences):
            return pairs
        signed = is_signed(metric)
        vectors = np.vstack([self.design.vectors(own, signed) for own in influences])  # type: ignore[arg-type]
        vectors = (vectors - vectors[0]) / np.abs(vectors - vectors[0]).max()
        if not np.isfinite(vectors).all():
            return pairs
        random, roots = np.random.default_rng(self.seed), np.asarray(np.linalg.qr(vectors.T, "r"))
        roots *= np.where(np.diag(roots) < 0, -1, 1)[:, None]
        draws = np.einsum("km,kd->md", roots, random.standard_normal((len(roots), _DRAWS)))
        draws /= np.sqrt(random.chisquare(freedom, _DRAWS) / freedom)
        largest, sizes = np.zeros(_DRAWS), []
        for last, most in enumerate(pairs, 1):
            errors = np.linalg.norm(roots[:, :last] - roots[:, [last]], axis=0)
            scores = np.abs(draws[:last] - draws[last])[errors > 1e-9] / errors[errors > 1e-9, None]
            largest = np.maximum(largest, scores.max(axis=0, initial=0))
            alone = 2 * stdtr(freedom, -np.quantile(largest, self.design.confidence))
            sizes.append(float(np.clip(np.log(self.design.confidence) / np.log1p(-alone), 1, most)))
        return sizes

    def _compare(
        self, metric: Metric, model: str, baseline: str, gap: Difference, family: float
    ) -> Comparison:
        a, b = self.scores[metric.key][model], self.scores[metric.key][baseline]
        result = Comparison(model, baseline, metric.key)
        difference, base = float(gap.value[0]), float(b.value[0])
        if not math.isfinite(difference):
            return replace(result, note=(a if math.isnan(a.value[0]) else b).notes[0])
        margin = None if self.margin is None else self.margin * margin_base(metric, base)
        result = replace(result, difference=difference, margin=margin)
        test, errors = gap.test(family), [part.error[0] for part in gap.parts]
        if difference == 0 and self.identical(model, baseline):
            note = "The predictions are identical."
            result = replace(
                result, low=0.0, high=0.0, p_value=1.0, verdict="equivalent", note=note
            )
        elif not np.isfinite(errors).all():
            result = replace(result, note=a.notes[0] or b.notes[0] or _TOO_FEW_GROUPS)
        elif abs(difference) <= 1e-12 * abs(base) and not all(errors):
            # No unit tells them apart. That shows something only if the rows themselves vary.
            varied = all(own.low[0] < own.high[0] and own.varies for own in (a, b))
            result = replace(result, p_value=1.0, note=NO_VARIATION)
            result = replace(result, verdict="equivalent") if varied else result
        else:
            verdict = gap.verdicts(test, metric, margin)[0]
            result = replace(result, p_value=float(test.p_value[0]), verdict=verdict)
            if test.low[0] == test.high[0]:
                result = replace(result, note="No interval: no row changes the difference.")
            else:
                result = replace(result, low=float(test.low[0]), high=float(test.high[0]))
        ends = np.array([result.difference, result.low, result.high], np.float64)
        share, low, high = (None if v != v else v for v in relative(metric, ends, base).tolist())
        return replace(result, relative_difference=share, relative_low=low, relative_high=high)
