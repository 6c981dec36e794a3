"""Scores of a whole predictive distribution: a normal one, or one that is given by samples."""

import math

import numpy as np

from offby.array_types import Floats
from offby.metrics.definition import Entry, Mean, Metric, Rows
from offby.metrics.errors_in_units import NOT_NEGATIVE


def standard_score(rows: Rows) -> Floats:
    """Each error of a normal forecast, in its standard deviations."""
    return np.divide(rows.error, rows.columns["sigma"], out=rows.spare())


def _crps(rows: Rows) -> Floats:
    """Each row's CRPS. That of samples is worked out as they are read, and a normal's is closed.

    With z the standard score it is std × (z erf(z / √2) + √(2/π) exp(−z²/2) − 1/√π).
    """
    if "crps" in rows.columns:
        return rows.columns["crps"]
    from scipy.special import erf  # it is slow to import, and few metrics need it

    scaled = np.multiply(rows[standard_score], math.sqrt(0.5), out=rows.spare())
    spread = np.square(scaled, out=rows.spare())
    with np.errstate(under="ignore"):  # far from the mean the density is truly negligible
        np.exp(np.negative(spread, out=spread), out=spread)
        spread *= math.sqrt(2 / math.pi)
    spread -= 1 / math.sqrt(math.pi)
    spread *= rows.columns["sigma"]
    erf(scaled, out=scaled)
    scaled *= rows.error
    return np.add(scaled, spread, out=scaled)


def _negative_log_density(rows: Rows) -> Floats:
    """Minus the natural logarithm of each normal forecast's density at the actual value."""
    squares = np.square(rows[standard_score])
    score: Floats = np.log(rows.columns["sigma"]) + (squares + math.log(2 * math.pi)) / 2
    return score


CRPS = Metric(
    "crps",
    Mean(_crps),
    label="CRPS",
    bounds=NOT_NEGATIVE,
    needs=("crps",),
    meaning="Continuous ranked probability score: the average miss of a whole distribution.",
    formula="mean(E|X − actual| − E|X − Y| / 2), for independent draws X and Y of the forecast",
    use="To rank distributions. It is in the unit of the actual values, and for a forecast with no "
    "spread it equals MAE.",
)
LOG_SCORE = Metric(
    "log_score",
    Mean(_negative_log_density),
    label="Log score",
    unit="none",
    needs=("sigma",),
    is_logarithmic=True,
    meaning="The mean negative log density of the actual values under a normal forecast.",
    formula="mean(log(std × sqrt(2π)) + (e / std)² / 2)",
    use="To match a likelihood in training. One overconfident row can decide it.",
)

ENTRIES = (Entry(CRPS, "crps"), Entry(LOG_SCORE, "log_score"))
