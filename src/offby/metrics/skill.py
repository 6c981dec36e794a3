"""Deviances, and scores that set a model against the best constant guess."""

import math
from dataclasses import replace

import numpy as np

from offby.array_types import Floats
from offby.errors import OffbyError
from offby.metrics import terms
from offby.metrics.definition import Centred, Entry, Exclusion, Mean, Metric, Term, error
from offby.metrics.errors_in_units import NOT_NEGATIVE, infinite_quantile, spelled

_PREDICTION_NOT_POSITIVE = Exclusion(lambda rows: rows.predicted <= 0, "a prediction of 0 or less")
_NEGATIVE_ACTUAL = Exclusion(lambda rows: rows.actual < 0, "a negative actual value")
_ACTUAL_NOT_POSITIVE = Exclusion(lambda rows: rows.actual <= 0, "an actual value of 0 or less")

# The losses of the best constant guesses: the mean's squared error, and the median's absolute one.
ACTUAL_VARIANCE = Centred(terms.squared_gap, (terms.actual,))
MEDIAN_GUESS = Centred(terms.absolute_gap, (terms.actual,), q=0.5)
_ERROR_VARIANCE = Centred(terms.squared_gap, (error,))


def _skill_score(key: str, label: str, loss: Term | Centred, loss_of_guess: Centred) -> Metric:
    """A metric such as R²: 1 − the model's mean loss / that of the best constant guess."""
    return Metric(
        key,
        Mean(loss, loss_of_guess, then=lambda model, guess: 1 - model / guess),
        label=label,
        unit="none",
        better="higher",
        bounds=(-math.inf, 1),
        steadied="log",
        zero_divisor="the actual value never changes",
        instead="MAE (mae)",
        differs="Refuses constant actuals, and so a single row, where scikit-learn substitutes "
        "a number or NaN.",
    )


R2 = replace(
    _skill_score("r2", "R²", terms.squared_error, ACTUAL_VARIANCE),
    meaning="The share of squared error saved over always guessing the mean. 1 is perfect.",
    formula="1 − mean(e²) / var(actual)",
    use="To compare with no model at all. It depends on how spread out the test rows are.",
)
EXPLAINED_VARIANCE = replace(
    _skill_score("explained_variance", "Explained var.", _ERROR_VARIANCE, ACTUAL_VARIANCE),
    meaning="R² after forgiving the model its bias.",
    formula="1 − var(e) / var(actual)",
    use="When a constant offset will be corrected later. Otherwise use R².",
)


def _product_of_gaps(
    actual: Floats, predicted: Floats, mean_actual: Floats, mean_predicted: Floats
) -> Floats:
    """The product of each row's two gaps from the means. Its mean is the covariance."""
    return (actual - mean_actual) * (predicted - mean_predicted)


def _correlation(covariance: Floats, actual_variance: Floats, predicted_variance: Floats) -> Floats:
    """Pearson's correlation from its three moments, clipped since rounding could pass ±1."""
    correlation: Floats = covariance / (np.sqrt(actual_variance) * np.sqrt(predicted_variance))
    return np.clip(correlation, -1, 1)


PEARSON = Metric(
    "pearson",
    Mean(
        Centred(_product_of_gaps, (terms.actual, terms.predicted)),
        ACTUAL_VARIANCE,
        Centred(terms.squared_gap, (terms.predicted,)),
        then=_correlation,
    ),
    label="Correlation",
    unit="none",
    better="higher",
    bounds=(-1, 1),
    steadied="log",
    zero_divisor="the actual value or the prediction never changes",
    instead="MAE (mae)",
    meaning="Pearson's correlation: how closely predictions rise and fall with the actual values.",
    formula="cov(actual, predicted) / (sd(actual) × sd(predicted))",
    use="Beside an error, never alone: it forgives any offset and any factor.",
)


def d2_pinball(alpha: float) -> Metric:
    """The metric `d2_pinball@alpha`: the share of pinball loss saved over a constant quantile."""
    if not 0 < alpha < 1:
        raise OffbyError(f"The D² pinball score needs alpha between 0 and 1, not {alpha:g}.")
    guess = Centred(lambda y, q: terms.pinball(y - q, alpha), (terms.actual,), q=alpha)
    return replace(
        _skill_score(
            f"d2_pinball@{spelled(alpha)}",
            f"D² pinball {alpha:g}",
            lambda rows: terms.pinball(terms.quantile_error(rows, alpha), alpha),
            guess,
        ),
        asymmetric=alpha != 0.5,
        excludes=(infinite_quantile(alpha),),
        meaning=f"The share of pinball loss saved over always guessing the {alpha:g} quantile.",
        formula="1 − pinball(model) / pinball(quantile(actual, alpha))",
        use="To judge a quantile forecast on a scale where 1 is perfect.",
    )


D2_ABSOLUTE = replace(
    _skill_score("d2_absolute", "D² absolute", terms.absolute_error, MEDIAN_GUESS),
    meaning="The share of absolute error saved over always guessing the median.",
    formula="1 − mean(|e|) / mean(|actual − median(actual)|)",
    use="In place of R² when outliers should not dominate.",
)


def tweedie(power: float) -> Metric:
    """The metric `tweedie@power`: the mean Tweedie deviance. Poisson has power 1, and gamma 2."""
    return Metric(
        f"tweedie@{spelled(power)}",
        Mean(lambda rows: terms.tweedie(rows.actual, rows.predicted, power)),
        label=f"Tweedie {power:g}",
        unit="none",
        bounds=NOT_NEGATIVE,
        excludes=_tweedie_exclusions(power),
        instead="RMSE (rmse)",
        meaning=f"Mean Tweedie deviance: the miss if variance grows as the mean ^ {power:g}.",
        formula="mean(2 × (max(y, 0)^(2−p) / ((1−p)(2−p)) − y × μ^(1−p) / (1−p) "
        "+ μ^(2−p) / (2−p))), for actual y, prediction μ and power p",
        use="For amounts with many exact zeros, such as insurance claims (power from 1 to 2).",
    )


def _tweedie_exclusions(power: float) -> tuple[Exclusion, ...]:
    """The rows outside the domain of a Tweedie deviance with this power.

    A power between 0 and 1 is refused, as no Tweedie distribution has one.
    """
    if 0 < power < 1:
        raise OffbyError(f"The Tweedie power must be at most 0 or at least 1, not {power:g}.")
    if power == 0:
        return ()
    if power < 0:
        return (_PREDICTION_NOT_POSITIVE,)
    return (_NEGATIVE_ACTUAL if power < 2 else _ACTUAL_NOT_POSITIVE, _PREDICTION_NOT_POSITIVE)


POISSON = replace(
    tweedie(1),
    key="poisson",
    label="Poisson dev.",
    meaning="Mean Poisson deviance: the miss, judged as for counts.",
    formula="mean(2 × (actual × log(actual / predicted) − e))",
    use="For counts, where larger values are noisier.",
)
GAMMA = replace(
    tweedie(2),
    key="gamma",
    label="Gamma dev.",
    meaning="Mean gamma deviance: the miss, judged by ratio alone.",
    formula="mean(2 × (log(predicted / actual) + actual / predicted − 1))",
    use="For positive amounts whose noise is in proportion to their size.",
)


def d2_tweedie(power: float) -> Metric:
    """The metric `d2_tweedie@power`: the share of Tweedie deviance saved over guessing the mean."""
    guess = Centred(lambda y, mean: terms.tweedie(y, np.float64(mean), power), (terms.actual,))
    return replace(
        _skill_score(
            f"d2_tweedie@{spelled(power)}",
            f"D² Tweedie {power:g}",
            lambda rows: terms.tweedie(rows.actual, rows.predicted, power),
            guess,
        ),
        excludes=_tweedie_exclusions(power),
        meaning="The share of Tweedie deviance saved over always guessing the mean.",
        formula="1 − tweedie(model) / tweedie(mean(actual))",
        use="To judge a Tweedie, Poisson (power 1) or gamma (power 2) model against no model.",
    )


ENTRIES = (
    Entry(R2, "r2_score"),
    Entry(EXPLAINED_VARIANCE, "explained_variance_score"),
    Entry(PEARSON, "pearson_correlation"),
    Entry(tweedie(1.5), "mean_tweedie_deviance", tweedie),
    Entry(POISSON, "mean_poisson_deviance"),
    Entry(GAMMA, "mean_gamma_deviance"),
    Entry(D2_ABSOLUTE, "d2_absolute_error_score"),
    Entry(d2_pinball(0.9), "d2_pinball_score", d2_pinball),
    Entry(d2_tweedie(1.5), "d2_tweedie_score", d2_tweedie),
)
