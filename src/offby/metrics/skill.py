"""Deviances, and scores that set a model against the best constant guess."""

import math
from dataclasses import replace

import numpy as np

from offby.errors import OffbyError
from offby.metrics import terms
from offby.metrics.definition import Centred, Entry, Exclusion, Mean, Metric, Term, error
from offby.metrics.errors_in_units import NOT_NEGATIVE, infinite_quantile, spelled

_PREDICTION_NOT_POSITIVE = Exclusion(lambda rows: rows.predicted <= 0, "a prediction of 0 or less")
_NEGATIVE_ACTUAL = Exclusion(lambda rows: rows.actual < 0, "a negative actual value")
_ACTUAL_NOT_POSITIVE = Exclusion(lambda rows: rows.actual <= 0, "an actual value of 0 or less")

ACTUAL_VARIANCE = Centred(terms.squared_gap, (terms.actual,))
MEDIAN_GUESS = Centred(terms.absolute_gap, (terms.actual,), 0.5)
_ERROR_VARIANCE = Centred(terms.squared_gap, (error,))


def _score(key: str, label: str, loss: Term | Centred, loss_of_guess: Centred) -> Metric:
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
    _score("r2", "R²", terms.squared_error, ACTUAL_VARIANCE),
    meaning="The share of squared error saved over always guessing the mean. 1 is perfect.",
    formula="1 − mean(e²) / var(actual)",
    use="To compare with no model at all. It depends on how spread out the test rows are.",
)
EXPLAINED_VARIANCE = replace(
    _score("explained_variance", "Explained var.", _ERROR_VARIANCE, ACTUAL_VARIANCE),
    meaning="R² after forgiving the model its bias.",
    formula="1 − var(e) / var(actual)",
    use="When a constant offset will be corrected later. Otherwise use R².",
)


PEARSON = Metric(
    "pearson",
    Mean(
        Centred(lambda y, p, ym, pm: (y - ym) * (p - pm), (terms.actual, terms.predicted)),
        ACTUAL_VARIANCE,
        Centred(terms.squared_gap, (terms.predicted,)),
        then=lambda both, y, p: np.clip(both / (np.sqrt(y) * np.sqrt(p)), -1, 1),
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
    if not 0 < alpha < 1:
        raise OffbyError(f"The D² pinball score needs alpha between 0 and 1, not {alpha:g}.")
    guess = Centred(lambda y, q: terms.pinball(y - q, alpha), (terms.actual,), alpha)
    return replace(
        _score(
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
    _score("d2_absolute", "D² absolute", terms.absolute_error, MEDIAN_GUESS),
    meaning="The share of absolute error saved over always guessing the median.",
    formula="1 − mean(|e|) / mean(|actual − median(actual)|)",
    use="In place of R² when outliers should not dominate.",
)


def tweedie(power: float) -> Metric:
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
    guess = Centred(lambda y, mean: terms.tweedie(y, np.float64(mean), power), (terms.actual,))
    return replace(
        _score(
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
