"""Metric values from recipes: the one path behind the functions and the reports."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from offby.engine.store import SAMPLE_ROWS
from offby.errors import OffbyError, UndefinedMetricError, counted
from offby.metrics.definition import (
    Around,
    Centred,
    Exclusion,
    Extra,
    Floats,
    Maximum,
    Mean,
    Metric,
    Term,
    error,
)
from offby.metrics.terms import absolute_actual, absolute_error, actual, predicted, squared_error
from offby.scan import selection
from offby.scan.batch import Batch
from offby.scan.queries import Data, Steps, Summary, together
from offby.scan.totals import Groups, Totals, count, extent

NEAR_UNDERFLOW = 1e-290
_NEVER_VANISH = (error, absolute_error, absolute_actual, actual, predicted)
OVERFLOW = (
    "its formula overflows float64 or gives no number for these values. "
    "Use a larger unit, or MAE (mae)"
)
UNDERFLOW = "the values are too small for float64. Use a smaller unit, or MAE (mae)"


class NotFiniteError(OffbyError):
    """Some row is missing or infinite, or the errors overflow. The caller knows the place."""


@dataclass(slots=True)
class Measurement:
    """A value, or why there is none. A mean also carries its totals per unit, weights last."""

    value: float
    undefined: str | None = None
    totals: Floats | None = None
    nearby: selection.Nearby | None = None

    def required(self) -> float:
        if self.undefined:
            raise UndefinedMetricError(self.undefined)
        return self.value


def measure(
    data: Data, metrics: Sequence[Metric], units: Groups | None = None
) -> Steps[list[Measurement]]:
    """All the metrics from one pass, unless a centre or a bracket turns out to be far off."""
    summed: dict[Term | Centred, Term] = {}
    others: dict[object, Summary] = {}
    guessed: list[Around] = []
    absent = [lacking(metric, data.extras) for metric in metrics]
    for metric, note in zip(metrics, absent, strict=True):
        if note:
            continue
        recipe = metric.recipe
        if isinstance(recipe, Mean):
            for term in recipe.terms:
                if not isinstance(term, Centred):
                    summed[term] = term
                elif term not in summed:
                    summed[term] = around = yield from _centred(data, term)
                    if _is_guessed(data, term):
                        guessed.append(around)
                        summed |= {gap: gap for gap in gaps_of(around)}
        elif isinstance(recipe, Maximum):
            others[recipe] = extent(recipe.term)
        elif recipe not in others:
            others[recipe] = yield from selection.bracket(data, recipe.term, recipe.q, units)
            if recipe.term is not absolute_error:  # a user's term may give no number
                others[recipe.term] = count(lambda rows, t=recipe.term: np.isnan(rows[t]))  # type: ignore[misc]
        for exclusion in metric.excludes:
            others[exclusion] = count(exclusion.rows)
    # A size of the error is always totalled: any NaN or infinity shows up in that one sum.
    # It goes last, so that it reuses the error where another term has computed that.
    squares_do = squared_error in summed and absolute_error not in summed
    size = squared_error if squares_do else absolute_error
    summed[size] = summed.pop(size, size)
    sums, *rest = yield data.ask(Totals(tuple(summed.values()), units), *others.values())
    states = dict(zip(others, rest, strict=True))
    row_of = {term: row for row, term in enumerate(summed)}
    means = sums.sum(axis=1)
    means /= means[-1]
    check = means[row_of[size]]
    if squares_do and not math.isfinite(check):  # squares may overflow where the errors do not
        check = (yield data.ask(Totals((absolute_error,))))[0][0, 0]
    if not math.isfinite(check):
        raise NotFiniteError("The errors are too large for float64. Use a larger unit.")

    for around in guessed:
        row, gaps = row_of[around.term], means[[row_of[gap] for gap in gaps_of(around)]]
        true = np.add(around.centres, gaps)
        surplus = float(around.term.distance(*true[:, None], *around.centres)[0])
        if abs(surplus) <= abs(means[row]) / 2 < math.inf:
            sums[row] -= surplus * sums[-1]
        else:  # the sample was unlike the rows
            sums[row] = (yield data.ask(Totals((Around(around.term, tuple(true)),), units)))[0][0]
        means[row] = sums[row].sum() / sums[-1].sum()
    tiny = [term for term, row in row_of.items() if abs(means[row]) < NEAR_UNDERFLOW]
    tiny = [term for term in tiny if term not in _NEVER_VANISH and not isinstance(term, Around)]
    lost = (yield data.ask(*(underflows(summed[term]) for term in tiny))) if tiny else []
    vanished = {term for term, rows in zip(tiny, lost, strict=True) if rows}

    found = []
    for metric, note in zip(metrics, absent, strict=True):
        recipe = metric.recipe
        if note := note or outside_domain(metric, states):
            own = Measurement(math.nan, note)
        elif isinstance(recipe, Mean):
            rows = [row_of[term] for term in recipe.terms]
            own = of_means(metric, means[rows], data.size, not vanished.isdisjoint(recipe.terms))
            own.totals = None if units is None else sums[[*rows, -1]]
        elif isinstance(recipe, Maximum):
            own = checked(metric, float(states[recipe].high))
        elif states.get(recipe.term):
            own = checked(metric, math.nan)
        else:
            tried: Any = others[recipe]
            tried, kept = yield from selection.settled(data, tried, states[recipe], recipe.q)
            own = checked(metric, kept.quantiles([recipe.q])[0])
            own.nearby = selection.Nearby(data, tried, kept, sums.shape[1])
        found.append(own)
    return found


def lacking(metric: Metric, extras: Collection[Extra]) -> str | None:
    """Why a model without some further column has no value."""
    if metric.needs is None:
        return None
    if metric.needs_history and metric.needs[0] not in extras:
        raise OffbyError(f"{metric.label} needs the training values. Pass y_train to its function.")
    levels = [f"{name:g}" for name in extras if isinstance(name, float)]
    if all(name in extras for name in metric.needs) and (metric.needs or levels):
        return None
    has = f"the quantiles {', '.join(levels)}" if levels else "no quantiles"
    has = "a range of no stated level" if "low" in extras and not levels else has
    return f"Some scores of ranges are undefined, as the model has {has}."


def outside_domain(metric: Metric, counts: Mapping[Any, Any]) -> str | None:
    for exclusion in metric.excludes:
        if rows := counts[exclusion]:
            return excluded(metric, exclusion, rows)
    return None


def of_means(metric: Metric, means: Floats, rows: int, vanished: bool) -> Measurement:
    assert isinstance(metric.recipe, Mean)
    if vanished:
        return Measurement(math.nan, undefined(metric, UNDERFLOW))
    if not all(map(math.isfinite, means)):
        return checked(metric, math.nan)
    if metric.zero_divisor and not means[1:].all():
        return Measurement(math.nan, without_divisor(metric, rows))
    return checked(metric, float(metric.recipe.then(*means)))


def checked(metric: Metric, value: float) -> Measurement:
    if math.isfinite(value):
        return Measurement(value)
    return Measurement(math.nan, undefined(metric, OVERFLOW))


def excluded(metric: Metric, exclusion: Exclusion, rows: int) -> str:
    have = "has" if rows == 1 else "have"
    return undefined(metric, f"{counted(rows)} {have} {exclusion.cause}", metric.instead)


def without_divisor(metric: Metric, rows: int) -> str:
    return undefined(metric, f"{metric.zero_divisor} over {counted(rows)}", metric.instead)


def undefined(metric: Metric, cause: str, instead: str = "") -> str:
    return f"{metric.label} is undefined: {cause}." + (
        f" Use {instead} instead." if instead else ""
    )


def underflows(term: Term) -> Callable[[Batch], int]:
    """Tell a mean that is truly zero from one whose squares vanished."""

    def summarise(batch: Batch) -> int:
        try:
            with np.errstate(under="raise"):
                term(batch)
        except FloatingPointError:
            return 1
        return 0

    return summarise


def _centred(data: Data, term: Centred) -> Steps[Around]:
    if term.q is not None:
        centres = yield from together(selection.select(data, own, term.q) for own in term.about)
        return Around(term, tuple(centres))
    sample = data.sample()
    return Around(term, tuple(sample.mean(sample[t]) if len(sample) else 0.0 for t in term.about))


def _is_guessed(data: Data, term: Centred) -> bool:
    """Whether its centres come from a sample that is not all the rows."""
    return term.q is None and (data.size > SAMPLE_ROWS or data.view is not None)


def gaps_of(around: Around) -> list[Around]:
    """From each centre. Their means show how far off the centres are, at any offset."""
    pairs = zip(around.term.about, around.centres, strict=True)
    return [Around(Centred(np.subtract, (about,)), (centre,)) for about, centre in pairs]
