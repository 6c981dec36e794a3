"""Paired comparisons between models, corrected for how many were made."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri, stdtr, stdtrit

from offby.inference.assessed import NO_VARIATION, Assessed
from offby.inference.contrast import Contrast
from offby.inference.intervals import Scores
from offby.inference.units import Sureness, Units
from offby.metrics.definition import Metric
from offby.results import Comparison, Ranking, Verdict, badness
from offby.scan.panel import Panel, predictions

_POWER = 0.8
_SCORE = ("higher", "none", 1)


def best_first(metric: Metric, values: Mapping[str, float | None]) -> list[str]:
    """The models on which the metric is defined."""
    known = {
        model: badness(metric.better, value) for model, value in values.items() if value is not None
    }
    return sorted(known, key=known.__getitem__)


@dataclass(frozen=True)
class Judge:
    panel: Panel
    scores: Scores
    units: Units
    sureness: Sureness
    margin: float | None = None

    def rank(self, metrics: Sequence[Metric], baseline: str | None) -> Ranking | None:
        """By the first metric that has a value for every model."""
        for metric in metrics:
            values = {model: scores[metric.key].value for model, scores in self.scores.items()}
            if len(order := best_first(metric, values)) == len(values):
                family = self._family(named=order[0] == baseline)
                tied = [
                    model
                    for model in order[1:]
                    if self.compare(metric, model, order[0], family).verdict != "worse"
                ]
                return Ranking(metric.key, tuple(order), tuple(tied))
        return None

    def compare_all(
        self, metrics: Sequence[Metric], baseline: str | None, leader: str
    ) -> list[Comparison]:
        family = self._family(named=baseline is not None)
        reference = leader if baseline is None else baseline
        return [
            self.compare(metric, model, reference, family)
            for metric in metrics
            for model in self.scores
            if model != reference
        ]

    def compare(self, metric: Metric, model: str, baseline: str, family: int = 1) -> Comparison:
        """One of `family` comparisons, whose intervals hold together (Šidák)."""
        a, b = self.scores[model][metric.key], self.scores[baseline][metric.key]
        result = Comparison(model, baseline, metric.key)
        if a.value is None or b.value is None:
            return replace(result, note=a.note if a.value is None else b.note)
        toward_zero = metric.better == "zero"
        difference = abs(a.value) - abs(b.value) if toward_zero else a.value - b.value
        # 2% of an R² near 1 would allow many times the error, so it is 2% of what is left.
        base = (
            1 - b.value
            if (metric.better, metric.unit, metric.bounds[1]) == _SCORE
            else abs(b.value)
        )
        margin = None if self.margin is None else self.margin * base
        result = replace(result, difference=difference, margin=margin)
        if difference == 0 and self._identical(model, baseline):
            note = "The predictions are identical."
            result = replace(
                result, low=0.0, high=0.0, p_value=1.0, verdict="equivalent", note=note
            )
        elif a.spread is None or b.spread is None:
            result = replace(result, note=a.note if a.spread is None else b.note)
        else:
            # |a| - |b| has a kink at zero, but a - b and a + b have none, and together fix it.
            signs = (-1, 1) if toward_zero else (-1,)
            parts = [Contrast.of(a, b, sign, self.sureness.alpha) for sign in signs]
            result = self._tested(result, metric, parts, family, a, b)
        return _with_relative(result, abs(b.value))

    def _family(self, named: bool) -> int:
        """A leader is picked from these rows, so any pair might have been the one compared."""
        return len(self.scores) - 1 if named else math.comb(len(self.scores), 2)

    def _tested(
        self,
        result: Comparison,
        metric: Metric,
        parts: list[Contrast],
        family: int,
        a: Assessed,
        b: Assessed,
    ) -> Comparison:
        assert result.difference is not None
        assert b.value is not None
        critical = -stdtrit(self.units.freedom, (1 - self.sureness.confidence ** (1 / family)) / 2)
        ends = [part.ends(critical) for part in parts]
        corners = list(ends[0])
        if len(parts) == 2:
            corners = [
                np.sign(u) * np.sign(v) * min(abs(u), abs(v)) for u in ends[0] for v in ends[1]
            ]
        low, high = float(min(corners)), float(max(corners))
        if abs(result.difference) <= 1e-12 * abs(b.value) and not all(part.error for part in parts):
            # Equal in every resample. That shows something only if the rows themselves vary.
            varied = all(x.low is not None and (x.resampled or np.any(x.spread)) for x in (a, b))
            verdict: Verdict = "equivalent" if varied else "undecided"
            return replace(result, p_value=1.0, verdict=verdict, note=NO_VARIATION)

        t = min(part.score for part in parts)
        # With no variation, all that is known is that every unit agrees: a sign test.
        p = 2 * stdtr(self.units.freedom, -t) if t < math.inf else 2.0**-self.units.freedom
        p = 1.0 if p >= 1 else -math.expm1(family * math.log1p(-p))
        verdict = "undecided"
        if result.margin is not None and max(-low, high) < result.margin:
            verdict = "equivalent"
        elif p < self.sureness.alpha:
            improved = result.difference > 0 if metric.better == "higher" else result.difference < 0
            verdict = "better" if improved else "worse"
        result = replace(result, p_value=p, verdict=verdict)
        if low == high:
            return replace(
                result, note="No interval: the difference is the same in every resample."
            )
        needed = None
        if verdict == "undecided" and t > 1e-3:
            needed = int(float(f"{len(self.panel) * ((critical + ndtri(_POWER)) / t) ** 2:.2g}"))
        return replace(result, low=low, high=high, rows_to_decide=needed)

    def _identical(self, model: str, baseline: str) -> bool:
        a, b = predictions(model), predictions(baseline)
        return bool(self.panel.store.fold(lambda part, _: np.array_equal(part[a], part[b]), min))


def _with_relative(result: Comparison, base: float) -> Comparison:
    def relative(value: float | None) -> float | None:
        return None if value is None or base == 0 or math.isinf(value / base) else value / base

    return replace(
        result,
        relative_difference=relative(result.difference),
        relative_low=relative(result.low),
        relative_high=relative(result.high),
    )
