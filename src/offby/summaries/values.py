"""Metric values from recipes: the one path behind the functions and the reports."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from offby.errors import OffbyError, UndefinedMetricError, counted
from offby.metrics.definition import Centred, Floats, Maximum, Mean, Metric, Quantile, Term
from offby.metrics.terms import absolute_error
from offby.summaries import selection
from offby.summaries.dataset import Batch, Dataset, Indices, Summary
from offby.summaries.totals import count, extent, totals

_NEAR_UNDERFLOW = 1e-290


class NotFiniteError(OffbyError):
    """Some row is missing or infinite, or the errors overflow. The caller knows the place."""


@dataclass(slots=True)
class Measurement:
    """A value, or why there is none. A mean also carries its totals per unit, weights last."""

    value: float
    undefined: str | None = None
    totals: Floats | None = None

    def required(self) -> float:
        if self.undefined:
            raise UndefinedMetricError(self.undefined)
        return self.value


def measure(
    data: Dataset, metrics: Sequence[Metric], starts: Indices | None = None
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
        for exclusion in metric.excludes:
            if rows := states[exclusion]:
                have = "has" if rows == 1 else "have"
                return _undefined(metric, f"{counted(rows)} {have} {exclusion.cause}")
        recipe = metric.recipe
        if isinstance(recipe, Mean):
            rows = [row_of[term] for term in recipe.terms]
            terms = [summed[term] for term in recipe.terms]
            return _of_means(data, metric, recipe, terms, means[rows], sums[[*rows, -1]])
        if isinstance(recipe, Maximum):
            return _checked(metric, float(states[recipe].high))
        # The built-in terms are numbers wherever no exclusion holds. A user's may not be.
        if recipe.term is not absolute_error and _has_nan(data, recipe.term):
            return _checked(metric, math.nan)
        bracket = others[recipe]
        assert isinstance(bracket, selection.Bracket)
        return _checked(metric, bracket.finish(data, states[recipe])[0])

    with np.errstate(all="ignore"):
        means = sums.sum(axis=1)
        means /= means[-1]
        if not math.isfinite(means[row_of[absolute_error]]):
            raise NotFiniteError("The errors are too large for float64. Use a larger unit.")
        return [finish(metric) for metric in metrics]


def _of_means(
    data: Dataset, metric: Metric, recipe: Mean, terms: list[Term], means: Floats, sums: Floats
) -> Measurement:
    for term, mean in zip(terms, means, strict=True):
        if not math.isfinite(mean):
            return _checked(metric, math.nan)
        if abs(mean) < _NEAR_UNDERFLOW and _underflows(data, term):
            return Measurement(
                math.nan,
                f"{metric.label} is undefined: the values are too small for float64. "
                "Use a smaller unit, or MAE (mae).",
            )
    if metric.zero_divisor and means[-1] == 0:
        return _undefined(metric, f"{metric.zero_divisor} over {counted(len(data))}")
    return _checked(metric, float(recipe.then(*means)), sums)


def _checked(metric: Metric, value: float, sums: Floats | None = None) -> Measurement:
    if math.isfinite(value):
        return Measurement(value, None, sums)
    return Measurement(
        math.nan,
        f"{metric.label} is undefined: its formula overflows float64 or gives no number for "
        "these values. Use a larger unit, or MAE (mae).",
    )


def _undefined(metric: Metric, cause: str) -> Measurement:
    advice = f" Use {metric.instead} instead." if metric.instead else ""
    return Measurement(math.nan, f"{metric.label} is undefined: {cause}.{advice}")


def _bound(data: Dataset, term: Term | Centred) -> Term:
    """Give a centred term its centre."""
    if not isinstance(term, Centred):
        return term
    if term.q is not None:
        (centre,) = selection.select(data, term.about, [term.q])
    else:
        centre = _centre(data, term.about)
    return lambda rows: term.term(rows, centre)


def _centre(data: Dataset, term: Term) -> float:
    """The mean, which rounding must not move off a constant column's one value."""
    sums, firsts = data.fold([totals([term]), lambda batch: batch[term][:1].tolist()])
    mean = float(sums[0, 0]) / float(sums[1, 0])
    if not math.isclose(mean, firsts[0]):
        return mean
    (ends,) = data.fold([extent(term)])
    return float(min(max(mean, ends.low), ends.high))


def _has_nan(data: Dataset, term: Term) -> bool:
    return bool(data.fold([count(lambda rows: np.isnan(rows[term]))])[0])


def _underflows(data: Dataset, term: Term) -> bool:
    """Tell a mean that is truly zero from one whose squares vanished."""

    def summarise(batch: Batch) -> int:
        try:
            with np.errstate(under="raise"):
                term(batch)
        except FloatingPointError:
            return 1
        return 0

    return bool(data.fold([summarise])[0])
