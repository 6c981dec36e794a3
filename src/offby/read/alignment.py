"""Refuse labelled arrays whose labels show that to pair them by position would be a mistake.

offby pairs values by position, as scikit-learn does. Users of pandas and xarray may expect pairing
by label, and would get a wrong score with no sign of it.
"""

from collections.abc import Mapping
from itertools import combinations
from typing import Any

import numpy as np

from offby.errors import OffbyError


def refuse_reordered_labels(inputs: Mapping[str, Any]) -> None:
    """Refuse inputs that hold the same labels in different orders, or other coordinates.

    Other labels pair by position: a test split keeps its old index while predictions get a new one.
    xarray's coordinates are never such leftovers, and say where and when each value is.
    """
    labelled = [name for name, values in inputs.items() if type(values) is not np.ndarray]
    for first_name, second_name in combinations(labelled, 2):
        first, second = inputs[first_name], inputs[second_name]
        _refuse_reordered_axes(first_name, first, second_name, second)
        if _is_xarray(first) and _is_xarray(second):
            _refuse_other_coordinates(first_name, first, second_name, second)


def is_distributed(values: object) -> bool:
    """Whether it is a frame or a column of Dask or Spark, whose labels would take a job to see."""
    return type(values).__module__.startswith(("dask.dataframe", "dask_expr", "pyspark"))


def _refuse_reordered_axes(first_name: str, first: Any, second_name: str, second: Any) -> None:
    """Refuse two inputs that have, on some axis, the same labels in another order."""
    first_axes, second_axes = _labels_by_axis(first), _labels_by_axis(second)
    for axis in first_axes:
        if axis in second_axes and _is_reordered(first_axes[axis], second_axes[axis]):
            if hasattr(second, "iloc"):
                remedy = f"pass the second as .reindex({axis}=first.{axis})"
            else:
                remedy = "put them in one order"
            raise OffbyError(
                f"{first_name} and {second_name} have the same {axis} labels in a different order. "
                f"To pair by label, {remedy}; "
                "to pair by position, pass the second as a NumPy array."
            )


def _refuse_other_coordinates(first_name: str, first: Any, second_name: str, second: Any) -> None:
    """Refuse two xarray arrays whose coordinates differ along a dimension of the same length."""
    first_indexes, second_indexes = first.indexes, second.indexes
    for axis in first_indexes:
        if axis not in second_indexes:
            continue
        left, right = first_indexes[axis], second_indexes[axis]
        if len(left) != len(right) or left.equals(right):
            continue
        if left.dtype.kind == right.dtype.kind == "f":  # one grid may be saved in two precisions
            differs = np.asarray(left, np.float32) != np.asarray(right, np.float32)
        else:
            differs = np.asarray(left, object) != np.asarray(right, object)
        if differs.any():
            row = int(differs.argmax())
            raise OffbyError(
                f"{first_name} and {second_name} have different {axis} coordinates: {left[row]} "
                f"and {right[row]} at position {row}. To pair by label, pass both through "
                "xarray.align; to pair by position, pass the second as a NumPy array."
            )


def _is_xarray(values: object) -> bool:
    """Whether it is one of xarray's arrays, told without importing xarray."""
    return hasattr(type(values), "dims") and hasattr(type(values), "indexes")


def _labels_by_axis(values: Any) -> dict[str, Any]:
    """An input's labels by axis: pandas' and xarray's, or Polars' and Arrow's column names."""
    kind = type(values)
    if hasattr(kind, "iloc") and hasattr(kind, "axes") and not is_distributed(values):
        return dict(zip(("index", "columns"), values.axes, strict=False))
    if _is_xarray(values):
        return {"dimension": list(values.dims), **values.indexes}
    if hasattr(kind, "__arrow_c_stream__") and hasattr(kind, "columns"):
        return {"columns": getattr(values, "column_names", None) or values.columns}
    return {}


def _is_reordered(left: Any, right: Any) -> bool:
    """Whether two lists or pandas indexes hold the same labels, but not in the same order."""
    if len(left) != len(right):
        return False
    if hasattr(left, "isin") and hasattr(right, "isin"):
        return not left.equals(right) and left.isin(right).all() and right.isin(left).all()
    return list(left) != list(right) and set(left) == set(right)
