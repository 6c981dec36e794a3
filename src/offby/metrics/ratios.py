"""The valuers' ratio study, of predicted / actual, as the IAAO's standard defines it."""

from dataclasses import replace
from typing import Any

import numpy as np

from offby.array_types import Floats
from offby.metrics import terms
from offby.metrics.definition import Centred, Entry, Exclusion, Mean, Metric, Quantile, Rows

_NOT_POSITIVE = Exclusion(
    lambda rows: np.minimum(rows.actual, rows.predicted) <= 0,
    "an actual or predicted value of 0 or less",
)


def _ratio(rows: Rows) -> Floats:
    return rows.predicted / rows.actual


def _excess(rows: Rows) -> Floats:
    """The ratio less 1, which keeps the digits that the ratio would lose."""
    return -rows.error / rows.actual


def _moment(of_level: int, of_size: int) -> Centred:
    """Of a ratio's gap from the median, and of the value in doublings: the two sides of PRB."""

    def moment(excess: Floats, actual: Floats, median: Floats, typical: Floats) -> Any:
        gap = (excess - median) / (1 + median)
        size = np.log1p((actual - typical + actual * gap / 2) / typical) / np.log(2)
        return gap**of_level * size**of_size

    return Centred(moment, (_excess, terms.actual), 0.5)


MEDIAN_RATIO = Metric(
    "median_ratio",
    Quantile(_ratio, 0.5),
    label="Median ratio",
    unit="none",
    better="zero",
    ideal=1,
    excludes=(_NOT_POSITIVE,),
    instead="relative bias (relative_bias)",
    meaning="The typical prediction as a multiple of its actual value. 1 is right.",
    formula="median(predicted / actual)",
    use="For the level of valuations. The IAAO asks for 0.90 to 1.10.",
)
COD = replace(
    MEDIAN_RATIO,
    key="cod",
    recipe=Mean(Centred(lambda excess, m: np.abs(excess - m) / (1 + m), (_excess,), 0.5)),
    label="COD",
    unit="percent",
    better="lower",
    ideal=0,
    bounds=(0, np.inf),
    instead="WAPE (wape)",
    meaning="Coefficient of dispersion: how far the ratios stray from their median, on average.",
    formula="mean(|ratio − median ratio|) / median ratio, where ratio = predicted / actual",
    use="For how uniform valuations are. The IAAO asks for 5% to 15% for most homes.",
)
PRD = replace(
    MEDIAN_RATIO,
    key="prd",
    recipe=Mean(_ratio, terms.actual, terms.predicted, then=lambda r, y, p: r * (y / p)),
    label="PRD",
    meaning="Price-related differential: above 1, cheap cases are valued higher than dear ones.",
    formula="mean(predicted / actual) / (sum(predicted) / sum(actual))",
    use="For fairness between cheap and dear. The IAAO asks for 0.98 to 1.03.",
)
PRB = replace(
    MEDIAN_RATIO,
    key="prb",
    recipe=Mean(
        *(_moment(*powers) for powers in ((1, 1), (1, 0), (0, 1), (0, 2))),
        then=lambda both, gap, size, square: (both - gap * size) / (square - size**2),
    ),
    label="PRB",
    unit="percent",
    ideal=0,
    meaning="Price-related bias: how much the ratios rise each time the value doubles.",
    formula="the slope of (ratio − m) / m on log2((actual + predicted / m) / 2), where ratio = "
    "predicted / actual and m is its median",
    use="For fairness between cheap and dear. The IAAO asks for −5% to 5%.",
)

ENTRIES = (
    Entry(MEDIAN_RATIO, "median_ratio"),
    Entry(COD, "coefficient_of_dispersion"),
    Entry(PRD, "price_related_differential"),
    Entry(PRB, "price_related_bias"),
)
