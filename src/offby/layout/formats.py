"""Rule 2: the output of a known tool is a row in this table."""

import re
from dataclasses import dataclass, replace

from offby.layout.evidence import Header

_NO_NAME = "(?!)"  # a pattern that matches nothing


@dataclass(frozen=True)
class Format:
    """The columns that mark a tool's output, and their roles. Of several names, the first counts.

    Ranges with usual names, such as `yhat_lower`, need no entry.
    """

    tool: str  # its name, for messages
    marks: tuple[str, ...]  # a table that has all of these columns is taken for its output
    actual: tuple[str, ...] = ()
    point: tuple[str, ...] = ()
    bounds: tuple[str, str] | None = None
    level: str | None = None  # a column that holds the coverage of the bounds
    series: tuple[str, ...] = ()
    time: tuple[str, ...] = ()
    cutoff: tuple[str, ...] = ()
    repeat: str | None = None  # tells the windows of a backtest apart, and is no cutoff
    model_column: tuple[str, ...] = ()
    quantile_column: tuple[str, ...] = ()
    kind_column: str | None = None  # says whether a row is a quantile, a mean or a sample
    forecast_rows: tuple[str, str] | None = None  # a column, and its label in those rows
    holds_the_actual: bool = False  # always, under the name that it had in training
    ignored: str = _NO_NAME  # a pattern for columns that are no actual value and no forecast
    other_numbers_are_models: bool = False  # whatever their names

    def ignores(self, name: str) -> bool:
        """Whether a column is a by-product of the tool, such as a trend, and not to be scored."""
        return name == self.level or re.fullmatch(self.ignored, name) is not None


_PROPHET = Format(
    "Prophet",
    ("ds", "yhat"),
    actual=("y",),
    series=("unique_id",),
    time=("ds",),
    ignored=r"cap|floor|(trend|weekly|yearly|daily|holidays|\w+_terms|extra_regressors_\w+?)"
    r"(_lower|_upper)?",
)
# The first that fits a table counts, so a narrower format comes before a wider one.
FORMATS = (
    replace(_PROPHET, marks=("yhat", "trend")),
    Format(
        "Nixtla",
        ("unique_id", "ds"),
        actual=("y",),
        series=("unique_id",),
        time=("ds",),
        cutoff=("cutoff",),
        ignored=r".*-(loc|scale|df|mu|total_count|logits|log_mu)(-\d+)?",
        other_numbers_are_models=True,
    ),
    _PROPHET,
    Format(
        "Amazon Forecast",
        ("item_id", "target_value"),
        actual=("target_value",),
        point=("mean",),
        series=("item_id",),
        time=("timestamp", "date"),
        repeat="backtestwindow_start_time",
        ignored="backtestwindow_end_time",
    ),
    Format(
        "AutoGluon",
        ("item_id", "timestamp", "mean"),
        actual=("target",),
        point=("mean",),
        series=("item_id",),
        time=("timestamp",),
    ),
    Format(
        "statsmodels",
        ("mean", "obs_ci_lower", "obs_ci_upper"),
        point=("mean",),
        bounds=("obs_ci_lower", "obs_ci_upper"),
        ignored=r"mean_(se|ci_lower|ci_upper)",  # of the fitted mean, and not of a new value
    ),
    Format(
        "statsmodels",
        ("mean", "mean_se", "mean_ci_lower", "mean_ci_upper"),  # of a state space model
        point=("mean",),
        bounds=("mean_ci_lower", "mean_ci_upper"),
        ignored="mean_se",
    ),
    Format(
        "statsmodels",
        ("mean", "pi_lower", "pi_upper"),
        point=("mean",),
        ignored="mean_numerical",
    ),
    Format(
        "fable",
        (".model", ".mean"),
        point=(".mean",),
        model_column=(".model",),
    ),
    Format(
        "fable",
        (".model", ".fitted"),
        point=(".fitted",),
        model_column=(".model",),
        ignored=r"\.innov",
    ),
    Format("tidymodels", (".pred", ".row"), point=(".pred",), holds_the_actual=True),
    Format("tidymodels", (".pred",), point=(".pred",), ignored=r"\.std_error"),
    Format(
        "a forecast hub",
        ("output_type", "output_type_id", "value"),
        actual=("observation", "oracle_value"),
        point=("value",),
        time=("target_end_date",),
        model_column=("model_id",),
        quantile_column=("output_type_id",),
        kind_column="output_type",
    ),
    Format(
        "scoringutils",
        ("observed", "predicted", "quantile_level"),
        actual=("observed",),
        point=("predicted",),
        quantile_column=("quantile_level",),
    ),
    Format(
        "BigQuery ML",
        ("forecast_timestamp", "forecast_value"),
        point=("forecast_value",),
        bounds=("prediction_interval_lower_bound", "prediction_interval_upper_bound"),
        level="confidence_level",
        time=("forecast_timestamp",),
        ignored=r"standard_error|confidence_interval_(lower|upper)_bound|ai_forecast_status",
    ),
    Format(
        "BigQuery ML",
        ("time_series_timestamp", "time_series_type", "time_series_data"),
        point=("time_series_data",),
        bounds=("prediction_interval_lower_bound", "prediction_interval_upper_bound"),
        level="confidence_level",
        time=("time_series_timestamp",),
        forecast_rows=("time_series_type", "forecast"),
        ignored=r"standard_error|time_series_adjusted_data|trend|seasonal_period_\w+|holiday_effect"
        r"|spikes_and_dips|step_changes|residual|ai_forecast_status",
    ),
    Format("Azure AutoML", ("_automl_forecast_origin",), cutoff=("_automl_forecast_origin",)),
    Format("Azure AutoML", ("_automl_target_col",), point=("_automl_target_col",)),
    Format("Azure AutoML", ("predicted", "prediction_interval"), point=("predicted",)),
    Format("ML.NET", ("Label", "Score"), actual=("Label",), point=("Score",), ignored=r"L\d-loss"),
)
UNKNOWN = Format("", ())


def format_of(header: Header) -> Format:
    """The first format whose marks the tables have, or else one that settles nothing."""
    return next((tool for tool in FORMATS if all(map(header.has, tool.marks))), UNKNOWN)


def first_of(candidates: tuple[str, ...], header: Header) -> str | None:
    """The first of these columns that the tables have, as they spell it."""
    return next((header.find(name) for name in candidates if header.has(name)), None)
