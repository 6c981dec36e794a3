"""Metrics relative to the size of the actual values, or to their history."""

import numpy as np

from offby.errors import OffbyError
from offby.metrics import terms
from offby.metrics.definition import Entry, Exclusion, Mean, Metric, Quantile, error
from offby.metrics.errors_in_units import NOT_NEGATIVE, spelled

_ZERO_ACTUAL = Exclusion(lambda rows: rows.actual == 0, "an actual value of 0")
_NO_HISTORY = "the history is flat, or too short,"
_NO_LOGARITHM = Exclusion(
    lambda rows: np.minimum(rows.actual, rows.predicted) <= -1,
    "an actual or predicted value at or below -1",
)

MAPE = Metric(
    "mape",
    Mean(terms.relative_error),
    label="MAPE",
    unit="percent",
    bounds=NOT_NEGATIVE,
    excludes=(_ZERO_ACTUAL,),
    instead="WAPE (wape)",
    meaning="Mean absolute percentage error: the average miss as a share of its actual value.",
    formula="mean(|e| / |actual|)",
    use="When every actual is well above zero. It favours models that predict too low.",
    differs="Refuses a zero actual, where scikit-learn divides by an epsilon and returns a huge "
    "number. For the same reason it stays right for actuals below 2e-16.",
)
MDAPE = Metric(
    "mdape",
    Quantile(terms.relative_error, 0.5),
    label="MdAPE",
    unit="percent",
    bounds=NOT_NEGATIVE,
    excludes=(_ZERO_ACTUAL,),
    instead="WAPE (wape)",
    meaning="Median absolute percentage error: the typical miss as a share of its actual value.",
    formula="median(|e| / |actual|)",
    use="For a relative error that outliers and tiny actuals cannot move.",
)
SMAPE = Metric(
    "smape",
    Mean(terms.symmetric_error),
    label="sMAPE",
    unit="percent",
    bounds=(0, 2),
    meaning="Symmetric MAPE: the average miss against the mean size of actual and prediction.",
    formula="mean(2|e| / (|actual| + |predicted|)), where 0/0 counts as 0",
    use="To compare with forecasting benchmarks. Any miss on a zero actual scores 200%.",
)
WAPE = Metric(
    "wape",
    Mean(terms.absolute_error, terms.absolute_actual, then=np.divide),
    label="WAPE",
    unit="percent",
    bounds=NOT_NEGATIVE,
    zero_divisor="every actual value is 0",
    instead="MAE (mae)",
    meaning="Weighted absolute percentage error: the total miss as a share of the total actual.",
    formula="sum(|e|) / sum(|actual|)",
    use="The safe percentage: it allows zeros, and large rows count more.",
)
MSLE = Metric(
    "msle",
    Mean(terms.squared_log_error),
    label="MSLE",
    steadied="root",
    unit="none",
    bounds=NOT_NEGATIVE,
    excludes=(_NO_LOGARITHM,),
    instead="WAPE (wape)",
    meaning="Mean squared log error: the average squared miss on a logarithmic scale.",
    formula="mean((log(1 + actual) − log(1 + predicted))²)",
    use="To match training on log(1 + y).",
)
RMSLE = Metric(
    "rmsle",
    Mean(terms.squared_log_error, then=np.sqrt),
    label="RMSLE",
    unit="none",
    bounds=NOT_NEGATIVE,
    excludes=(_NO_LOGARITHM,),
    instead="WAPE (wape)",
    meaning="Root mean squared log error: about the relative miss, counting large ratios more.",
    formula="sqrt(mean((log(1 + actual) − log(1 + predicted))²))",
    use="For positive values that span orders of magnitude.",
)
MASE = Metric(
    "mase",
    Mean(terms.scaled_error, lambda rows: rows.columns["scale"] > 0, then=np.divide),
    label="MASE",
    unit="none",
    bounds=NOT_NEGATIVE,
    needs=("scale",),
    zero_divisor=_NO_HISTORY,
    instead="WAPE (wape)",
    meaning="Mean absolute scaled error: the miss against a naive forecast's miss in training.",
    formula="mean(|e| / scale), where a series' scale is mean(|y_train[t] − y_train[t − season]|)",
    use="To compare series of different scales. A report needs their history.",
)


RMSSE = Metric(
    "rmsse",
    Mean(
        terms.scaled_squared_error,
        lambda rows: rows.columns["squared scale"] > 0,
        then=lambda scaled, share: np.sqrt(scaled / share),
    ),
    label="RMSSE",
    unit="none",
    bounds=NOT_NEGATIVE,
    needs=("squared scale",),
    zero_divisor=_NO_HISTORY,
    instead="RMSE (rmse)",
    meaning="Root mean squared scaled error: as MASE, with large misses counting more.",
    formula="sqrt(mean(e² / scale)), where a series' scale is "
    "mean((y_train[t] − y_train[t − season])²)",
    use="To compare series of different scales where many values are zero. It needs their history.",
)

RELATIVE_BIAS = Metric(
    "relative_bias",
    Mean(error, terms.absolute_actual, then=np.divide),
    label="Relative bias",
    unit="percent",
    better="zero",
    zero_divisor="every actual value is 0",
    instead="Bias (mbe)",
    meaning="The total error as a share of the total actual. Negative means it over-predicts.",
    formula="sum(e) / sum(|actual|)",
    use="When totals matter, as for premiums or stock.",
)


def within(tolerance: float) -> Metric:
    """The metric `within@tolerance`: the share of rows whose relative error is at most that."""
    if tolerance < 0:
        raise OffbyError(f"The tolerance must be 0 or more, not {tolerance:g}.")
    return Metric(
        f"within@{spelled(tolerance)}",
        Mean(lambda rows: rows[terms.absolute_error] <= tolerance * rows[terms.absolute_actual]),
        label=f"Within {tolerance * 100:g}%",
        unit="percent",
        better="higher",
        bounds=(0, 1),
        meaning=f"The share of rows predicted to within {tolerance * 100:g}% of the actual value.",
        formula="mean(|e| ≤ tolerance × |actual|)",
        use="When a prediction is either close enough or not.",
    )


ENTRIES = (
    Entry(MAPE, "mean_absolute_percentage_error"),
    Entry(MDAPE, "median_absolute_percentage_error"),
    Entry(SMAPE, "symmetric_mean_absolute_percentage_error"),
    Entry(WAPE, "weighted_absolute_percentage_error"),
    Entry(MSLE, "mean_squared_log_error"),
    Entry(RMSLE, "root_mean_squared_log_error"),
    Entry(within(0.1), "share_within", within),
    Entry(MASE, "mean_absolute_scaled_error"),
    Entry(RMSSE, "root_mean_squared_scaled_error"),
    Entry(RELATIVE_BIAS, "relative_bias"),
)
