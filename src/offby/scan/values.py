"""Metric values from recipes: the one path behind the functions and the reports."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from offby.errors import OffbyError, UndefinedMetricError, counted
from offby.metrics.definition import Centred, Floats, Maximum, Mean, Metric, Quantile, Term
from offby.metrics.terms import absolute_error
from offby.scan import selection
from offby.scan.dataset import Batch, Data, Indices, Summary
from offby.scan.totals import count, extent, totals

NEAR_UNDERFLOW = 1e-290
TOO_LARGE = "The errors are too large for float64. Use a larger unit."


class NotFiniteError(OffbyError):
    """Some row is missing or infinite, or the errors overflow. The caller knows the place."""


@dataclass(slots=True)
class Measurement:
    """A value, or why there is none. A mean also carries its totals per unit, weights last."""

    value: float
    undefined: str | None = None
    totals: Floats | None = None
    nearby: tuple[selection.Bracket, selection.Kept] | None = None  # the values round a quantile

    def required(self) -> float:
        if self.undefined:
            raise UndefinedMetricError(self.undefined)
        return self.value


def measure(
    data: Data, metrics: Sequence[Metric], starts: Indices | None = None
) -> list[Measurement]:
    """Measure all the metrics in one pass, after one for the centres that some need."""
    summed: dict[Term | Centred, Term] = {}
    others: dict[object, Summary] = {}
    needs_sample = any(isinstance(metric.recipe, Quantile) for metric in metrics)
    sample = selection.sample_for_brackets(data) if needs_sample else None
    for metric in metrics:
        recipe = metric.recipe
        if isinstance(recipe, Mean):
            summed |= {term: _bound(data, term) for term in recipe.terms if term not in summed}
        elif isinstance(recipe, Quantile):
            others[recipe] = selection.bracket(data, recipe.term, [recipe.q], sample)
        else:
            others[recipe] = extent(recipe.term)
        for exclusion in metric.excludes:
            others[exclusion] = count(exclusion.rows)
    # The absolute error is always totalled: any NaN or infinity shows up in that one sum.
    # It goes last, so that it reuses the error where another term has computed that.
    summed[absolute_error] = summed.pop(absolute_error, absolute_error)

    sums, *rest = data.fold([totals(list(summed.values()), starts), *others.values()])
    states = dict(zip(others, rest, strict=True))
    row_of = {term: row for row, term in enumerate(summed)}

    def finish(metric: Metric) -> Measurement:
        if excluded := outside_domain(metric, states):
            return excluded
        recipe = metric.recipe
        if isinstance(recipe, Mean):
            rows = [row_of[term] for term in recipe.terms]
            terms = [summed[term] for term in recipe.terms]
            found = of_means(metric, means[rows], len(data), lambda i: underflows(data, terms[i]))
            found.totals = sums[[*rows, -1]]
            return found
        if isinstance(recipe, Maximum):
            return checked(metric, float(states[recipe].high))
        # The built-in terms are numbers wherever no exclusion holds. A user's may not be.
        if recipe.term is not absolute_error and _has_nan(data, recipe.term):
            return checked(metric, math.nan)
        bracket = others[recipe]
        assert isinstance(bracket, selection.Bracket)
        found = checked(metric, bracket.finish(data, states[recipe])[0])
        found.nearby = bracket, states[recipe]
        return found

    with np.errstate(all="ignore"):
        means = sums.sum(axis=1)
        means /= means[-1]
        if not math.isfinite(means[row_of[absolute_error]]):
            raise NotFiniteError(TOO_LARGE)
        return [finish(metric) for metric in metrics]


def outside_domain(metric: Metric, counts: Mapping[Any, Any]) -> Measurement | None:
    for exclusion in metric.excludes:
        if rows := counts[exclusion]:
            have = "has" if rows == 1 else "have"
            return _undefined(metric, f"{counted(rows)} {have} {exclusion.cause}")
    return None


def of_means(
    metric: Metric, means: Floats, rows: int, vanished: Callable[[int], bool]
) -> Measurement:
    """`vanished` tells whether a term, by its place in the recipe, underflowed."""
    assert isinstance(metric.recipe, Mean)
    for place, mean in enumerate(means):
        if not math.isfinite(mean):
            return checked(metric, math.nan)
        if abs(mean) < NEAR_UNDERFLOW and vanished(place):
            return Measurement(
                math.nan,
                f"{metric.label} is undefined: the values are too small for float64. "
                "Use a smaller unit, or MAE (mae).",
            )
    if metric.zero_divisor and means[-1] == 0:
        return _undefined(metric, f"{metric.zero_divisor} over {counted(rows)}")
    return checked(metric, float(metric.recipe.then(*means)))


def checked(metric: Metric, value: float) -> Measurement:
    if math.isfinite(value):
        return Measurement(value)
    return Measurement(
        math.nan,
        f"{metric.label} is undefined: its formula overflows float64 or gives no number for "
        "these values. Use a larger unit, or MAE (mae).",
    )


def _undefined(metric: Metric, cause: str) -> Measurement:
    advice = f" Use {metric.instead} instead." if metric.instead else ""
    return Measurement(math.nan, f"{metric.label} is undefined: {cause}.{advice}")


def _bound(data: Data, term: Term | Centred) -> Term:
    """Give a centred term its centre."""
    if not isinstance(term, Centred):
        return term
    if term.q is not None:
        (centre,) = selection.select(data, term.about, [term.q])
    else:
        centre = centre_of(data, term.about)
    return lambda rows: term.term(rows, centre)


def centre_of(data: Data, term: Term) -> float:
    """The mean, which rounding must not move off a constant column's one value."""
    sums, firsts = data.fold([totals([term]), lambda batch: batch[term][:1].tolist()])
    mean = float(sums[0, 0]) / float(sums[1, 0])
    if not math.isclose(mean, firsts[0]):
        return mean
    (ends,) = data.fold([extent(term)])
    return float(min(max(mean, ends.low), ends.high))


def _has_nan(data: Data, term: Term) -> bool:
    return bool(data.fold([count(lambda rows: np.isnan(rows[term]))])[0])


def underflows(data: Data, term: Term) -> bool:
    """Tell a mean that is truly zero from one whose squares vanished."""

    def summarise(batch: Batch) -> int:
        try:
            with np.errstate(under="raise"):
                term(batch)
        except FloatingPointError:
            return 1
        return 0

    return bool(data.fold([summarise])[0])
