"""Recommend two or three metrics, from the user's answers and from what the data allow."""

import operator
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from offby import wording
from offby.analyses.which_metric.advice_tree import COMPANIONS, MAE, QUESTIONS, Leaf, advice_for
from offby.analyses.which_metric.panel import require_points
from offby.array_types import Floats, Indices
from offby.engine.parts import Part, numbers_in
from offby.errors import counted
from offby.options import Options
from offby.predictions import ColumnId, Predictions
from offby.results import Reasoned, Recommendation
from offby.scan.batch import mostly_zero

_FEWEST_METRICS, _MOST_METRICS = 2, 3
_LOWEST_LEVEL, _HIGHEST_LEVEL = 0.001, 0.999  # of a pinball loss
_WIDE_RANGE = 30  # times, from the 5th to the 95th percentile
_HEAVY_TAIL = 0.3  # of the squares, in the top 1% of rows; normal errors have 8%
_FEWEST_ROWS_FOR_TAILS = 30
_LARGEST_COUNT = 100  # whole numbers from here up are taken as amounts


@dataclass
class Traits:
    """What the data show that bears on the choice of a metric. Without data, it is empty."""

    observations: list[str] = field(default_factory=list)  # sentences for the reader
    ruled_out: dict[str, str] = field(default_factory=dict)  # the reason, by metric key
    suggested: list[Reasoned] = field(default_factory=list)
    allows_logarithm: bool = True  # of the actual values, in the loss to train on
    mostly_zero: Leaf | None = None  # the advice instead of the tree's, where most values are 0


class _AwkwardRows(NamedTuple):
    """How many rows have each kind of value that some metrics cannot take."""

    zero_actual: int
    negative_actual: int
    any_negative: int  # an actual value or a prediction
    beyond_logarithm: int  # either is −1 or less, where log(1 + y) is undefined


def recommend(options: Options, traits: Traits) -> Recommendation:
    """The metrics to use and to avoid, and a loss to train on, for the answers in `options`."""
    under_cost = float(options.under_cost)
    answers = {
        question: under_cost != 1 if question == "unequal_cost" else getattr(options, question)
        for question in QUESTIONS
    }
    leaf = advice_for(lambda question: answers[question])
    if traits.mostly_zero and not answers["unequal_cost"]:
        leaf = traits.mostly_zero
    # The quantile that is cheapest to predict, where too low costs so many times too high.
    level = min(max(under_cost / (1 + under_cost), _LOWEST_LEVEL), _HIGHEST_LEVEL)
    alpha = f"{level:.3g}"

    avoid = {choice.metric: choice.reason for choice in leaf.avoid} | traits.ruled_out
    companions = [choice for question, choice in COMPANIONS.items() if answers[question]]
    use = _metrics_to_use([*leaf.use, *companions, *traits.suggested], avoid, alpha)
    loss = leaf.loss.format(alpha=alpha)
    return Recommendation(
        answers=tuple(QUESTIONS[question] for question, is_yes in answers.items() if is_yes),
        observations=tuple(traits.observations),
        use=tuple(Reasoned(key, reason) for key, reason in use.items()),
        avoid=tuple(Reasoned(key, reason) for key, reason in avoid.items() if key not in use),
        loss=loss if traits.allows_logarithm else loss.replace("log(1 + y)", "arcsinh(y)"),
        metrics=tuple(key for key in use if key != "mase"),  # which needs a history
    )


def _metrics_to_use(choices: list[Reasoned], avoid: dict[str, str], alpha: str) -> dict[str, str]:
    """The first few choices that are not to be avoided: the reason for each, by metric key."""
    use: dict[str, str] = {}
    for choice in choices:
        if choice.metric not in avoid and len(use) < _MOST_METRICS:
            use.setdefault(choice.metric.format(alpha=alpha), choice.reason)
    # Where the data rule a metric out, the plain counterpart of what was asked for steps in.
    for choice in (MAE, COMPANIONS["noisy_outliers"]):
        if len(use) < _FEWEST_METRICS:
            use.setdefault(choice.metric, choice.reason)
    return use


def traits_of(predictions: Predictions) -> Traits:
    """What some rows show of zeros, negative values, tails and range. They need have no model.

    Counts are of all the rows. Tails and range are judged from a sample.
    """
    schema, store = predictions.schema, predictions.store
    require_points(schema, "Advice", "Score ranges by WIS and coverage, with offby report.")
    columns = [schema.actual, *(model.point for model in schema.models)]
    awkward = _AwkwardRows(
        *store.reduce(partial(_count_awkward_rows, columns), operator.add).tolist()
    )
    actual, *predicted = (numbers_in(store.sample, column).astype(np.float64) for column in columns)
    weight = None if schema.weight is None else numbers_in(store.sample, schema.weight)

    traits = Traits()
    if mostly_zero(actual, weight):
        traits.mostly_zero = _advice_for_mostly_zero(actual)
    _note_zeros(traits, awkward.zero_actual, len(predictions), predicted)
    _note_negatives(traits, awkward)
    _note_heavy_tails(traits, actual, predicted)
    _note_wide_range(traits, actual)
    return traits


def _count_awkward_rows(columns: list[ColumnId], part: Part, _start: int) -> Indices:
    """A part's `_AwkwardRows`, as an array that adds up. The first column is the actual value."""
    values = [numbers_in(part, column) for column in columns]
    actual, lowest = values[0], np.minimum.reduce(values, dtype=float)
    masks = (actual == 0, actual < 0, lowest < 0, lowest <= -1)
    return np.array([np.count_nonzero(mask) for mask in masks])


def _note_zeros(traits: Traits, zero_actuals: int, rows: int, predicted: list[Floats]) -> None:
    """Rule out the metrics that would divide by an actual 0, or take the log of a predicted 0."""
    if zero_actuals:
        traits.observations.append(f"The actual value is 0 in {counted(zero_actuals)}.")
        traits.ruled_out |= dict.fromkeys(("mape", "mdape"), "is undefined where the actual is 0")
    if zero_actuals == rows:
        traits.ruled_out["wape"] = "is undefined when every actual is 0"
    if traits.mostly_zero and any((values <= 0).any() for values in predicted):
        traits.ruled_out |= dict.fromkeys(("poisson", "tweedie@1.5"), "needs predictions above 0")


def _note_negatives(traits: Traits, awkward: _AwkwardRows) -> None:
    """Mention negative values, and rule out logarithms where those would get in their way."""
    if awkward.any_negative:
        traits.observations.append(
            f"An actual or predicted value is negative in {counted(awkward.any_negative)}."
        )
    if awkward.negative_actual or awkward.beyond_logarithm:
        traits.ruled_out["rmsle"] = "does not suit negative values"
        traits.allows_logarithm = not awkward.negative_actual


def _note_heavy_tails(traits: Traits, actual: Floats, predicted: list[Floats]) -> None:
    """Suggest the median error, where a few rows hold much of some model's squared error.

    Without a model, the errors are those of guessing the median.
    """
    errors_by_model = [actual - values for values in predicted] or [actual - np.median(actual)]
    share = max(map(_share_of_the_top_percent, errors_by_model))
    if share >= _HEAVY_TAIL:
        squares = "squared error" if predicted else "variance of the actual values"
        traits.observations.append(
            f"Tails are heavy: the top 1% of rows hold {wording.percent(share)} of the {squares}."
        )
        traits.suggested.append(COMPANIONS["noisy_outliers"])


def _note_wide_range(traits: Traits, actual: Floats) -> None:
    """Suggest a relative metric first, where the actual values have one sign and differ widely."""
    if not actual.any():
        return
    small, large = np.quantile(np.abs(actual[actual != 0]), [0.05, 0.95])
    has_both_signs = actual.min() < 0 < actual.max()
    if large >= _WIDE_RANGE * small and not has_both_signs:
        span = f"{wording.number(small)} to {wording.number(large)}"
        traits.observations.append(f"The range is wide: most values other than 0 run from {span}.")
        traits.suggested.insert(0, COMPANIONS["relative"])


def _advice_for_mostly_zero(actual: Floats) -> Leaf:
    """The advice where most actual values are 0: metrics that reward the right mean.

    The median is then 0, so what rewards it rewards predicting nothing.
    """
    use = (
        Reasoned("rmse", "rewards the right mean, and allows a prediction of 0"),
        Reasoned("relative_bias", "shows how far the total will be off"),
    )
    why_not = "rewards predicting nothing, since most actual values are 0"
    avoid = tuple(Reasoned(key, why_not) for key in ("mae", "medae", "wape", "mase"))
    if actual.min() < 0:  # which neither deviance takes
        return Leaf(use, avoid, "squared error")
    are_counts = (actual == actual.round()).all() and actual.max() < _LARGEST_COUNT
    if are_counts:
        poisson = Reasoned("poisson", "suits counts, and rewards the right mean")
        return Leaf((poisson, *use), avoid, "Poisson deviance")
    tweedie = Reasoned("tweedie@1.5", "suits amounts with many zeros, and rewards the right mean")
    return Leaf((tweedie, *use), avoid, "Tweedie deviance, with a power near 1.5")


def _share_of_the_top_percent(errors: Floats) -> float:
    """The share of the squared error in the worst 1% of some rows, or 0 for too few to tell."""
    sizes = np.abs(errors[np.isfinite(errors)])
    if len(sizes) < _FEWEST_ROWS_FOR_TAILS or not sizes.any():
        return 0.0
    squares = np.square(sizes / sizes.max())  # scaled, so that none overflows
    top_count = max(len(sizes) // 100, 1)
    return float(np.partition(squares, -top_count)[-top_count:].sum() / squares.sum())
