"""Recommend two or three metrics, from the user's answers and from what the data allow."""

from dataclasses import dataclass, field

import numpy as np

from offby import wording
from offby.analyses.which_metric.advice_tree import COMPANIONS, MAE, QUESTIONS, Leaf, walk
from offby.analyses.which_metric.panel import require_points
from offby.array_types import Floats, Indices
from offby.engine.parts import Part
from offby.errors import counted
from offby.options import Options
from offby.predictions import Predictions
from offby.results import Reasoned, Recommendation
from offby.scan.batch import mostly_zero

_MOST = 3
_WIDE_RANGE = 30  # from the 5th to the 95th percentile
_HEAVY_TAIL = 0.3  # of the squares, in the top 1% of rows; normal errors have 8%
_FEWEST_ROWS_FOR_TAILS = 30


@dataclass
class Traits:
    observations: list[str] = field(default_factory=list)
    ruled_out: dict[str, str] = field(default_factory=dict)
    suggested: list[Reasoned] = field(default_factory=list)
    allows_logarithm: bool = True
    mostly_zero: Leaf | None = None


def recommend(options: Options, traits: Traits) -> Recommendation:
    under_cost = float(options.under_cost)
    answers = {key: bool(getattr(options, key, under_cost != 1)) for key in QUESTIONS}
    leaf = walk(answers.__getitem__)
    if traits.mostly_zero and not answers["unequal_cost"]:
        leaf = traits.mostly_zero
    alpha = f"{min(max(under_cost / (1 + under_cost), 0.001), 0.999):.3g}"
    wanted = [*leaf.use, *(COMPANIONS[key] for key in COMPANIONS if answers[key])]
    avoid = {choice.metric: choice.reason for choice in leaf.avoid} | traits.ruled_out
    use: dict[str, str] = {}
    for choice in [*wanted, *traits.suggested]:
        if choice.metric not in avoid and len(use) < _MOST:
            use.setdefault(choice.metric.format(alpha=alpha), choice.reason)
    # Where the data rule a metric out, the plain counterpart of what was asked for steps in.
    for choice in (MAE, COMPANIONS["noisy_outliers"]):
        if len(use) < 2:
            use.setdefault(choice.metric, choice.reason)
    loss = leaf.loss.format(alpha=alpha)
    return Recommendation(
        tuple(QUESTIONS[key] for key, yes in answers.items() if yes),
        tuple(traits.observations),
        tuple(Reasoned(*item) for item in use.items()),
        tuple(Reasoned(*item) for item in avoid.items() if item[0] not in use),
        loss if traits.allows_logarithm else loss.replace("log(1 + y)", "arcsinh(y)"),
        tuple(key for key in use if key != "mase"),
    )


def traits_of(predictions: Predictions) -> Traits:
    """Counts are of all the rows. Tails and range are judged from a sample."""
    traits, schema, store = Traits(), predictions.schema, predictions.store
    require_points(schema, "Advice", "Score ranges by WIS and coverage, with offby report.")
    columns = [schema.actual, *(model.point for model in schema.models)]

    def counts(part: Part, _: int) -> Indices:
        actual, lowest = (
            part[columns[0]],
            np.minimum.reduce([part[c] for c in columns], dtype=float),
        )
        return np.array(
            [*map(np.count_nonzero, [actual == 0, actual < 0, lowest < 0, lowest <= -1])]
        )

    zeros, negative_actuals, negatives, beyond_logarithm = store.fold(counts, np.add).tolist()
    actual, *predicted = (store.sample[column].astype(np.float64) for column in columns)
    weight = None if schema.weight is None else store.sample[schema.weight]
    if mostly_zero(actual, weight):
        traits.mostly_zero = _mostly_zero(actual)
    if zeros:
        traits.observations.append(f"The actual value is 0 in {counted(zeros)}.")
        traits.ruled_out |= dict.fromkeys(("mape", "mdape"), "is undefined where the actual is 0")
    if zeros == len(predictions):
        traits.ruled_out["wape"] = "is undefined when every actual is 0"
    if traits.mostly_zero and any((own <= 0).any() for own in predicted):
        traits.ruled_out |= dict.fromkeys(("poisson", "tweedie@1.5"), "needs predictions above 0")
    if negatives:
        traits.observations.append(
            f"An actual or predicted value is negative in {counted(negatives)}."
        )
    if negative_actuals or beyond_logarithm:
        traits.ruled_out["rmsle"] = "does not suit negative values"
        traits.allows_logarithm = not negative_actuals

    misses = [actual - p for p in predicted] or [actual - np.median(actual)]
    share = max(map(_top_share, misses))
    if share >= _HEAVY_TAIL:
        what = "squared error" if predicted else "variance of the actual values"
        traits.observations.append(
            f"Tails are heavy: the top 1% of rows hold {wording.percent(share)} of the {what}."
        )
        traits.suggested.append(COMPANIONS["noisy_outliers"])
    if actual.any():
        small, large = np.quantile(np.abs(actual[actual != 0]), [0.05, 0.95])
        if large >= _WIDE_RANGE * small and not actual.min() < 0 < actual.max():
            span = f"{wording.number(small)} to {wording.number(large)}"
            traits.observations.append(
                f"The range is wide: most values other than 0 run from {span}."
            )
            traits.suggested.insert(0, COMPANIONS["relative"])
    return traits


def _mostly_zero(actual: Floats) -> Leaf:
    """The median is then 0, so what rewards it rewards predicting nothing."""
    counts = actual.min() >= 0 and bool((actual == actual.round()).all()) and actual.max() < 100
    deviance = Reasoned("poisson", "suits counts, and rewards the right mean")
    loss = "Poisson deviance"
    if not counts:
        deviance = Reasoned(
            "tweedie@1.5", "suits amounts with many zeros, and rewards the right mean"
        )
        loss = "Tweedie deviance, with a power near 1.5"
    nothing = "rewards predicting nothing, since most actual values are 0"
    use = (
        Reasoned("rmse", "rewards the right mean, and allows a prediction of 0"),
        Reasoned("relative_bias", "shows how far the total will be off"),
    )
    avoid = tuple(Reasoned(key, nothing) for key in ("mae", "medae", "wape", "mase"))
    if actual.min() < 0:
        return Leaf(use, avoid, "squared error")
    return Leaf((deviance, *use), avoid, loss)


def _top_share(errors: Floats) -> float:
    sizes = np.abs(errors[np.isfinite(errors)])
    if len(sizes) < _FEWEST_ROWS_FOR_TAILS or not sizes.any():
        return 0.0
    squares, top = np.square(sizes / sizes.max()), max(len(sizes) // 100, 1)
    return float(np.partition(squares, -top)[-top:].sum() / squares.sum())
