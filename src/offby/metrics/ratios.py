"""The valuers' ratio study, of predicted / actual, as the IAAO's standard defines it."""

from dataclasses import replace

import numpy as np

from offby.array_types import Floats
from offby.metrics import terms
from offby.metrics.definition import Centred, Entry, Exclusion, Mean, Metric, Quantile, Rows

_NOT_POSITIVE = Exclusion(
    lambda rows: np.minimum(rows.actual, rows.predicted) <= 0,
    "an actual or predicted value of 0 or less",
)


def _ratio(rows: Rows) -> Floats:
    """Each row's ratio of its prediction to its actual value, as of a valuation to a sale price."""
    return rows.predicted / rows.actual


def _excess(rows: Rows) -> Floats:
    """The ratio less 1, which keeps the digits that the ratio would lose."""
    return -rows.error / rows.actual


def _prb_moment(gap_power: int, size_power: int) -> Centred:
    """A term for one moment of PRB's regression: a power of the gap times a power of the size.

    The gap is a ratio's relative distance from the median ratio. The size is the row's value in
    doublings, counted from the median actual value so that the moments do not cancel.
    """

    def moment(
        excess: Floats, actual: Floats, median_excess: Floats, median_actual: Floats
    ) -> Floats:
        """Each row's gap and size, raised to their powers and multiplied."""
        gap = (excess - median_excess) / (1 + median_excess)
        # The value is the mean of the actual and of the prediction over the median ratio.
        size = np.log1p((actual - median_actual + actual * gap / 2) / median_actual) / np.log(2)
        product: Floats = gap**gap_power * size**size_power
        return product

    return Centred(moment, (_excess, terms.actual), q=0.5)


def _prb_slope(gap_by_size: Floats, gap: Floats, size: Floats, squared_size: Floats) -> Floats:
    """The least-squares slope of gap on size, from the means of these four moments."""
    return (gap_by_size - gap * size) / (squared_size - size**2)


def _dispersion(excess: Floats, median_excess: Floats) -> Floats:
    """Each ratio's distance from the median ratio, as a share of that. Its mean is COD."""
    return np.abs(excess - median_excess) / (1 + median_excess)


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
    recipe=Mean(Centred(_dispersion, (_excess,), q=0.5)),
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
    recipe=Mean(
        _ratio,
        terms.actual,
        terms.predicted,
        then=lambda ratio, actual, predicted: ratio * (actual / predicted),
    ),
    label="PRD",
    meaning="Price-related differential: above 1, cheap cases are valued higher than dear ones.",
    formula="mean(predicted / actual) / (sum(predicted) / sum(actual))",
    use="For fairness between cheap and dear. The IAAO asks for 0.98 to 1.03.",
)
PRB = replace(
    MEDIAN_RATIO,
    key="prb",
    recipe=Mean(
        _prb_moment(gap_power=1, size_power=1),
        _prb_moment(gap_power=1, size_power=0),
        _prb_moment(gap_power=0, size_power=1),
        _prb_moment(gap_power=0, size_power=2),
        then=_prb_slope,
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
