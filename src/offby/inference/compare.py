"""Comparisons and a ranking over all rows, corrected for how many models there are.

All the rows are one group, so every array of figures here has one element. A test's "family" is
the number of independent tests that it is corrected for.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr

from offby.array_types import Floats
from offby.inference.design import Design
from offby.inference.differences import Difference, margin_base, relative_change
from offby.inference.intervals import NO_VARIATION, Intervals, is_signed, none_if_nan
from offby.inference.retraining import Layered, Splits
from offby.metrics.definition import Metric
from offby.results import Comparison

_DRAWS = 4000  # simulated, of the models' joint sampling error
_ROUNDING = 1e-12  # of the baseline's value
_LEAST_ERROR = 1e-9  # of a simulated pair. Below it, the two models are the same
_TOO_FEW_GROUPS = "No interval: the cutoffs, seeds or groups are too few for this metric."


def best_first(metric: Metric, values: Mapping[str, float]) -> list[str]:
    """The models from best to worst by their values, without those whose value is NaN."""
    defined = [model for model, value in values.items() if not math.isnan(value)]
    return sorted(defined, key=lambda model: metric.info.badness(values[model]))


class Basis(NamedTuple):
    """What a verdict rests on: a design, and estimates whose influences are on its units."""

    design: Design | Splits | Layered
    scores: Mapping[str, Mapping[str, Intervals]]  # by metric key, and then by model


@dataclass(frozen=True)
class Comparer:
    """Compares models with a reference over all rows, and gives a verdict on each."""

    usual: Basis  # it lists the models, and shows how they are correlated
    basis_of: Callable[[str, str], Basis]  # for two models, whose gap may vary in further ways
    identical: Callable[[str, str], bool]  # whether two models predict the same in every row
    margin: float | None = None  # within which models are equivalent, as a share
    seed: int = 0

    @property
    def design(self) -> Design | Splits | Layered:
        """The design of the usual basis."""
        return self.usual.design

    @property
    def scores(self) -> Mapping[str, Mapping[str, Intervals]]:
        """The estimates of the usual basis, by metric key and then by model."""
        return self.usual.scores

    def against(self, metric: Metric, reference: str, named: bool) -> list[Comparison]:
        """Every other model's comparison with the reference, corrected for their number.

        A reference that the user has not `named` was picked for leading, which luck may explain.
        """
        others = [model for model in self.scores[metric.key] if model != reference]
        differences = {model: self._difference(metric, model, reference) for model in others}
        if not named and len(others) > 1:
            families = self._families_against_a_leader(metric, reference, differences)
        else:
            families = dict.fromkeys(others, float(len(others)))
        return [
            self._comparison(metric, model, reference, differences[model], families[model])
            for model in others
        ]

    def _difference(self, metric: Metric, model: str, reference: str) -> Difference:
        """Two models' paired difference, on the basis that suits that pair."""
        design, scores = self.basis_of(model, reference)
        of_model, of_reference = scores[metric.key][model], scores[metric.key][reference]
        difference = Difference.of(metric, of_model, of_reference, design)
        if isinstance(design, Design):
            return difference.with_trimmed(metric, of_model, of_reference, design)
        return difference

    def _families_against_a_leader(
        self, metric: Metric, leader: str, differences: dict[str, Difference]
    ) -> dict[str, float]:
        """The family of each model's test against a leader that the same rows picked.

        This is the model confidence set (Hansen, Lunde and Nason, 2011). Models drop out from the
        worst, and each that does leaves fewer pairs to allow for. Once one stays in, all that are
        nearer the leader keep its family.
        """
        families = dict.fromkeys(differences, 1.0)
        # To beat every other model, each alone, is rarer luck than to beat one: it needs no more.
        if all(gap.verdicts(gap.test(), metric)[0] == "worse" for gap in differences.values()):
            return families

        nearest_first = sorted(
            differences, key=lambda model: np.nan_to_num(differences[model].score[0])
        )
        freedom = float(np.median([gap.freedom for gap in differences.values()]))
        sizes = self._family_sizes(metric, [leader, *nearest_first], freedom)
        alpha = 1 - self.design.confidence
        final_family = None
        for model, family in reversed(list(zip(nearest_first, sizes, strict=True))):
            families[model] = family if final_family is None else final_family
            drops_out = differences[model].test(family).p_value[0] < alpha
            if not drops_out:
                final_family = families[model]
        return families

    @np.errstate(all="ignore")
    def _family_sizes(self, metric: Metric, models: Sequence[str], freedom: float) -> list[float]:
        """How many independent tests all pairs of the first 2, 3... models are worth.

        It is the number for which Šidák's rule gives the same critical value as the largest t among
        those pairs, drawn from the models' covariance. Where that is unknown, every pair counts.
        """
        pair_counts = [float(math.comb(count, 2)) for count in range(2, len(models) + 1)]
        root = self._covariance_root(metric, models)
        if root is None:
            return pair_counts
        random = np.random.default_rng(self.seed)
        draws = np.einsum("km,kd->md", root, random.standard_normal((len(root), _DRAWS)))
        draws /= np.sqrt(random.chisquare(freedom, _DRAWS) / freedom)  # from normal to Student's t

        confidence = self.design.confidence
        largest_t, sizes = np.zeros(_DRAWS), []
        for newest, pair_count in enumerate(pair_counts, 1):
            # Each model adds its pairs with those before it.
            errors = np.linalg.norm(root[:, :newest] - root[:, [newest]], axis=0)
            differs = errors > _LEAST_ERROR
            t = np.abs(draws[:newest] - draws[newest])[differs] / errors[differs, None]
            largest_t = np.maximum(largest_t, t.max(axis=0, initial=0))
            alpha_of_one = 2 * stdtr(freedom, -np.quantile(largest_t, confidence))
            family = np.log(confidence) / np.log1p(-alpha_of_one)
            sizes.append(float(np.clip(family, 1, pair_count)))
        return sizes

    def _covariance_root(self, metric: Metric, models: Sequence[str]) -> Floats | None:
        """A matrix R with a column for each model, for drawing their sampling errors together.

        R'R is in proportion to the covariance of their differences from the first model. It is None
        where that is unknown, or where the metric is a distance from an ideal, which has a kink.
        """
        if metric.better == "zero":
            return None
        by_model = []
        for model in models:
            influence = self.scores[metric.key][model].influence
            if influence is None:
                return None
            by_model.append(self.design.error_vectors(influence, is_signed(metric)))
        vectors = np.vstack(by_model)
        vectors = (vectors - vectors[0]) / np.abs(vectors - vectors[0]).max()
        if not np.isfinite(vectors).all():
            return None
        root = np.asarray(np.linalg.qr(vectors.T, "r"))
        root *= np.where(np.diag(root) < 0, -1, 1)[:, None]  # QR leaves each line's sign open
        return root

    def _comparison(
        self, metric: Metric, model: str, baseline: str, difference: Difference, family: float
    ) -> Comparison:
        """The result for one model, in the metric's unit and as shares of the baseline's value."""
        of_model, of_baseline = self.scores[metric.key][model], self.scores[metric.key][baseline]
        value, baseline_value = float(difference.value[0]), float(of_baseline.value[0])
        if not math.isfinite(value):
            undefined = of_model if math.isnan(of_model.value[0]) else of_baseline
            return Comparison(model, baseline, metric.key, note=undefined.notes[0])

        margin = None if self.margin is None else self.margin * margin_base(metric, baseline_value)
        observed = Comparison(model, baseline, metric.key, difference=value, margin=margin)
        tested = self._with_verdict(observed, metric, difference, family)
        figures = np.array([tested.difference, tested.low, tested.high], np.float64)
        share, low, high = map(none_if_nan, relative_change(metric, figures, baseline_value))
        return replace(tested, relative_difference=share, relative_low=low, relative_high=high)

    def _with_verdict(
        self, observed: Comparison, metric: Metric, difference: Difference, family: float
    ) -> Comparison:
        """An observed difference with its interval, p-value and verdict, or a note of why not."""
        of_model = self.scores[metric.key][observed.model]
        of_baseline = self.scores[metric.key][observed.baseline]
        if observed.difference == 0 and self.identical(observed.model, observed.baseline):
            note = "The predictions are identical."
            return replace(
                observed, low=0.0, high=0.0, p_value=1.0, verdict="equivalent", note=note
            )

        errors = [contrast.error[0] for contrast in difference.contrasts]
        if not np.isfinite(errors).all():
            note = of_model.notes[0] or of_baseline.notes[0] or _TOO_FEW_GROUPS
            return replace(observed, note=note)

        is_rounding = abs(difference.value[0]) <= _ROUNDING * abs(of_baseline.value[0])
        if is_rounding and not all(errors):
            # No unit tells them apart. That shows something only if the rows themselves vary.
            tied = replace(observed, p_value=1.0, note=NO_VARIATION)
            do_rows_vary = all(
                estimate.low[0] < estimate.high[0] and estimate.varies
                for estimate in (of_model, of_baseline)
            )
            return replace(tied, verdict="equivalent") if do_rows_vary else tied

        test = difference.test(family)
        verdict = difference.verdicts(test, metric, observed.margin)[0]
        tested = replace(observed, p_value=float(test.p_value[0]), verdict=verdict)
        if test.low[0] == test.high[0]:
            return replace(tested, note="No interval: no row changes the difference.")
        return replace(tested, low=float(test.low[0]), high=float(test.high[0]))
