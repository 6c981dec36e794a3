"""Plain values from arrays: scikit-learn's arguments on top of the one measuring path."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from offby.array_types import Floats, Numbers
from offby.errors import OffbyError, UndefinedMetricError
from offby.metrics import skill
from offby.metrics.catalogue import MetricChoice, choose_metrics
from offby.metrics.definition import Mean, Metric, rounded_level
from offby.read import arrays
from offby.scan import one_group
from offby.scan.batch import ModelArrays
from offby.scan.queries import scan_arrays

_VARIANCE = Metric("variance", Mean(skill.ACTUAL_VARIANCE))


def measure(
    y_true: Any, y_pred: Any, *, metrics: MetricChoice = None, sample_weight: Any = None
) -> dict[str, float]:
    """Several metrics from one pass, without intervals: the default panel, or `metrics`.

    >>> measure([3, -0.5, 2, 7], [2.5, 0, 2, 8], metrics=["mae", "mbe"])
    {'mae': 0.5, 'mbe': -0.25}
    """
    chosen = choose_metrics(metrics)
    outputs = split_outputs(y_true, y_pred, sample_weight)
    table = [values_of(outputs, column, chosen) for column in range(len(outputs))]
    return averaged(chosen, table)


def averaged(metrics: Sequence[Metric], table: list[list[float]]) -> dict[str, float]:
    """Over outputs, each of which has a row in the table."""
    return {m.key: sum(found) / len(found) for m, *found in zip(metrics, *table, strict=True)}


def score(metric: Metric, y_true: Any, y_pred: Any, sample_weight: Any, multioutput: Any) -> Any:
    outputs = split_outputs(y_true, y_pred, sample_weight)
    found = [values_of(outputs, column, [metric])[0] for column in range(len(outputs))]
    if isinstance(multioutput, str) and multioutput == "variance_weighted":
        if metric is not skill.R2 and metric is not skill.EXPLAINED_VARIANCE:
            raise OffbyError("multioutput='variance_weighted' is for R² and explained variance.")
        multioutput = [values_of(outputs, column, [_VARIANCE])[0] for column in range(len(found))]
    return combine_outputs(found, multioutput)


def split_outputs(y_true: Any, y_pred: Any, sample_weight: Any) -> list[ModelArrays]:
    """One data set per output column."""
    if isinstance(y_pred, Mapping):
        return _with_quantiles(y_true, y_pred, sample_weight)
    actual, predicted = arrays.as_numbers(y_true, "y_true"), arrays.as_numbers(y_pred, "y_pred")
    if len(actual) != len(predicted) or actual.size != predicted.size:
        raise OffbyError(
            f"y_true has shape {actual.shape} and y_pred has shape {predicted.shape}. "
            "Give one prediction for each actual value."
        )
    weight, has_zeros = None, False
    if sample_weight is not None:
        weight, has_zeros = _weights(sample_weight, "sample_weight", len(actual), "row")
    arrays.refuse_reordered_labels(
        {"y_true": y_true, "y_pred": y_pred, "sample_weight": sample_weight}
    )
    actual, predicted = actual.reshape(len(actual), -1), predicted.reshape(len(actual), -1)
    return [
        ModelArrays(actual[:, column], predicted[:, column], weight, None, has_zeros)
        for column in range(actual.shape[1])
    ]


def _with_quantiles(
    y_true: Any, by_level: Mapping[Any, Any], sample_weight: Any
) -> list[ModelArrays]:
    """The quantile nearest the median stands in for the prediction."""
    if not by_level or not all(isinstance(level, Real) and 0 < level < 1 for level in by_level):  # type: ignore[operator]
        raise OffbyError("y_pred must map quantile levels, each between 0 and 1, to predictions.")
    found = {rounded_level(q): split_outputs(y_true, p, sample_weight) for q, p in by_level.items()}
    return [
        replace(data, columns={level: own[column].predicted for level, own in found.items()})
        for column, data in enumerate(found[min(found, key=lambda level: abs(level - 0.5))])
    ]


def values_of(outputs: list[ModelArrays], column: int, metrics: Sequence[Metric]) -> list[float]:
    data = outputs[column]
    where = f" (output {column})" if len(outputs) > 1 else ""
    if data.columns and 0.5 not in data.columns and isinstance(next(iter(data.columns)), float):
        for metric in (m for m in metrics if m.needs is None and not m.asymmetric):
            raise OffbyError(f"{metric.label} needs a point prediction. Add the level 0.5.")
    for name in {name for metric in metrics for name in metric.needs or ()}:
        if data.columns and name in data.columns:  # a missing end would only count as not covering
            arrays.refuse_not_finite(data.columns[name], f"y_pred{where}")
    try:
        found = scan_arrays(data, lambda rows: one_group.measure(rows, metrics))
        if all(own.notes is None for own in found):
            return [own.value for own in found]
        problem: OffbyError = UndefinedMetricError(
            f"{next(filter(None, (f.undefined for f in found)))}{where}"
        )
    except one_group.NotFiniteError as overflow:
        problem = OffbyError(str(overflow))
    arrays.refuse_not_finite(data.actual, f"y_true{where}")
    for own in (data.predicted, *(data.columns or {}).values()):
        arrays.refuse_not_finite(own, f"y_pred{where}")
    raise problem


def combine_outputs(found: list[float], multioutput: Any) -> float | Floats:
    if not isinstance(multioutput, str):
        weight, _ = _weights(multioutput, "multioutput", len(found), "output")
        return float(np.average(found, weights=weight))
    if multioutput == "uniform_average":
        return sum(value / len(found) for value in found)
    if multioutput == "raw_values":
        return np.array(found)
    raise OffbyError(
        "multioutput must be 'uniform_average', 'raw_values' or one weight per output, "
        f"not {multioutput!r}."
    )


def _weights(given: Any, name: str, size: int, item: str) -> tuple[Numbers, bool]:
    weight = arrays.as_column(given, name)
    if len(weight) != size:
        raise OffbyError(f"{name} has length {len(weight):,}. It needs {size:,}, one per {item}.")
    return arrays.checked_weights(weight, name)
