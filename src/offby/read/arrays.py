"""Lists, NumPy, pandas, Polars, Arrow and tensors as numeric arrays. Missing values become NaN."""

import math
from collections.abc import Callable, Mapping
from datetime import timedelta
from decimal import Decimal
from itertools import combinations
from numbers import Integral, Real
from typing import Any

import numpy as np

from offby.array_types import Mask, Numbers
from offby.errors import OffbyError, counted

Place = Callable[[int], str]

EXACT_INTEGERS = 2**53  # float64 holds every integer up to this
TOO_MANY_DIGITS = (
    "an integer with more digits than float64 holds. Subtract a common offset from the actual "
    "values and the predictions, or convert them to floats."
)
_SAFE_WEIGHTS = (1e-30, 1e30)


def at_position(row: int) -> str:
    return f"position {row}"


def as_numbers(values: Any, name: str, place: Place = at_position) -> Numbers:
    """An array of one or two dimensions, without a copy where the input allows."""
    array = values if type(values) is np.ndarray else _as_array(values, name)
    if array.ndim not in (1, 2):
        got = f"shape {array.shape}" if array.ndim else f"a {type(values).__name__}"
        raise OffbyError(f"{name} must be a list, array or column of numbers, but is {got}.")
    if array.size == 0:
        raise OffbyError(f"{name} is empty. There is nothing to score.")
    width = array.size // len(array)
    if array.dtype.kind in "iu" and array.itemsize == 8:
        _refuse_lost_digits(array, name, lambda cell: place(cell // width))
    if array.dtype.kind in "fiub":
        return array
    cells = (_as_float(cell, name, place, i // width) for i, cell in enumerate(array.flat))
    return np.fromiter(cells, np.float64, array.size).reshape(array.shape)


def as_column(values: Any, name: str, place: Place = at_position) -> Numbers:
    array = as_numbers(values, name, place)
    if array.ndim == 2 and array.shape[1] != 1:
        raise OffbyError(f"{name} must be one column, but has shape {array.shape}. Pass one.")
    return array if array.ndim == 1 else array[:, 0]


def as_scored(values: Any, name: str, place: Place = at_position) -> Numbers:
    column = as_column(values, name, place)
    return column.astype(np.float64) if column.dtype.kind == "b" else column


def refuse_rows(bad: Mask, name: str, problem: str, place: Place, advice: str) -> None:
    """Refuse if any row is bad, saying how many and which is first."""
    if bad.any():
        rows = np.flatnonzero(bad.reshape(len(bad), -1).any(axis=1))
        raise refusal(name, problem, len(rows), place(int(rows[0])), advice)


def refusal(name: str, problem: str, rows: int, first: str, advice: str) -> OffbyError:
    where = "at" if rows == 1 else "first at"
    return OffbyError(f"{name} is {problem} in {counted(rows)}, {where} {first}. {advice}")


def refuse_not_finite(values: Numbers, name: str, place: Place = at_position) -> None:
    refuse_rows(np.isnan(values), name, "missing", place, "Fill in or remove those rows.")
    refuse_rows(np.isinf(values), name, "infinite", place, "Correct or remove those rows.")


def checked_weights(weight: Numbers, name: str, place: Place = at_position) -> tuple[Numbers, bool]:
    """Usable weights, and whether any is zero."""
    least, most = float(weight.min()), float(weight.max())
    if not (least >= 0 and most < math.inf):
        refuse_not_finite(weight, name, place)
        refuse_rows(weight < 0, name, "negative", place, "Weights must be 0 or more.")
    if most == 0:
        raise OffbyError(f"{name} is 0 in every row. Give at least one row a positive weight.")
    if needs_rescaling(most):
        weight = rescaled(weight, most)
        least = float(weight.min())
    return weight, least == 0


def needs_rescaling(heaviest: float) -> bool:
    return not _SAFE_WEIGHTS[0] < heaviest < _SAFE_WEIGHTS[1]


def rescaled(weight: Numbers, heaviest: float) -> Numbers:
    """Scaling by a power of two is exact, and keeps products clear of float64's limits."""
    scaled: Numbers = np.ldexp(weight.astype(np.float64), -math.frexp(heaviest)[1])
    return scaled


def refuse_reordered_labels(inputs: Mapping[str, Any]) -> None:
    """Refuse inputs that hold the same labels in different orders, or other coordinates.

    Other labels pair by position: a test split keeps its old index while predictions get a new one.
    xarray's coordinates are never such leftovers, and say where and when each value is.
    """
    labelled = [(name, v) for name, v in inputs.items() if type(v) is not np.ndarray]
    for (first, a), (second, b) in combinations(labelled, 2):
        ours, theirs = _labels_of(a), _labels_of(b)
        for axis in (axis for axis in ours if axis in theirs):
            if _is_reordered(ours[axis], theirs[axis]):
                way = f"pass the second as .reindex({axis}=first.{axis})"
                raise OffbyError(
                    f"{first} and {second} have the same {axis} labels in a different order. "
                    f"To pair by label, {way if hasattr(b, 'iloc') else 'put them in one order'}; "
                    "to pair by position, pass the second as a NumPy array."
                )
        if _is_xarray(a) and _is_xarray(b):
            _refuse_other_coordinates(first, a.indexes, second, b.indexes)


def _refuse_other_coordinates(first: str, ours: Any, second: str, theirs: Any) -> None:
    for axis in (axis for axis in ours if axis in theirs):
        left, right = ours[axis], theirs[axis]
        if len(left) != len(right) or left.equals(right):
            continue
        if left.dtype.kind == right.dtype.kind == "f":  # one grid may be saved in two precisions
            differs = np.asarray(left, np.float32) != np.asarray(right, np.float32)
        else:
            differs = np.asarray(left, object) != np.asarray(right, object)
        if differs.any():
            row = int(differs.argmax())
            raise OffbyError(
                f"{first} and {second} have different {axis} coordinates: {left[row]} and "
                f"{right[row]} at position {row}. To pair by label, pass both through "
                "xarray.align; to pair by position, pass the second as a NumPy array."
            )


def _is_xarray(values: Any) -> bool:
    return hasattr(type(values), "dims") and hasattr(type(values), "indexes")


def _labels_of(values: Any) -> dict[str, Any]:
    """By axis: those of pandas, of xarray, and the column names of Polars and Arrow."""
    kind = type(values)
    if hasattr(kind, "iloc") and hasattr(kind, "axes") and not _is_on_a_cluster(values):
        return dict(zip(("index", "columns"), values.axes, strict=False))
    if _is_xarray(values):
        return {"dimension": list(values.dims), **values.indexes}
    if hasattr(kind, "__arrow_c_stream__") and hasattr(kind, "columns"):
        return {"columns": getattr(values, "column_names", None) or values.columns}
    return {}


def _is_reordered(left: Any, right: Any) -> bool:
    if len(left) != len(right):
        return False
    if hasattr(left, "isin") and hasattr(right, "isin"):
        return not left.equals(right) and left.isin(right).all() and right.isin(left).all()
    return list(left) != list(right) and set(left) == set(right)


def _is_on_a_cluster(values: Any) -> bool:
    return type(values).__module__.startswith(("dask.dataframe", "dask_expr", "pyspark"))


def _refuse_lost_digits(integers: Numbers, name: str, place: Place) -> None:
    if integers.max() > EXACT_INTEGERS or integers.min() < -EXACT_INTEGERS:
        cell = int(((integers > EXACT_INTEGERS) | (integers < -EXACT_INTEGERS)).argmax())
        raise OffbyError(f"{name} has {integers.flat[cell]} at {place(cell)}, {TOO_MANY_DIGITS}")


def _as_array(values: Any, name: str) -> Numbers:
    if _is_on_a_cluster(values) or type(values).__name__ == "LazyFrame":
        raise OffbyError(
            f"{name} is a lazy or distributed {type(values).__name__}, which this would bring "
            "into memory. Pass the frame to offby.evaluate and name its columns, or compute it."
        )
    if isinstance(values, np.ma.MaskedArray):
        numeric = values.dtype.kind in "fiub"
        data = values.data if numeric else values.data.astype(object)
        return np.where(np.ma.getmaskarray(values), np.float64("nan"), np.asarray(data))
    try:
        if hasattr(values, "detach"):  # a tensor, perhaps tracking gradients or in bfloat16
            values = values.detach()
            values = (
                values.float() if values.is_floating_point() and values.itemsize < 4 else values
            )
        if hasattr(values, "column_names"):  # an Arrow table
            return np.column_stack([_as_array(column, name) for column in values.columns])
        if str(getattr(values, "type", "")).startswith("decimal"):
            values = values.cast("string").cast(
                "float64"
            )  # a direct cast does not round to nearest
        if hasattr(getattr(values, "type", None), "index_type"):
            values = values.cast(values.type.value_type)  # or NumPy would fill a dictionary's nulls
        if isinstance(values, list | tuple) and not set(map(type, values)) <= {float, int}:
            # Cell by cell, so that NumPy neither unmasks values nor turns numbers into text.
            return np.array([_unwrapped(cell, name) for cell in values], dtype=object)
        return np.asarray(values)
    except OffbyError:
        raise
    except (TypeError, ValueError, RuntimeError) as problem:
        raise OffbyError(f"{name} cannot be read as an array of numbers: {problem}") from None


def _unwrapped(cell: Any, name: str) -> Any:
    if isinstance(cell, np.ndarray) or hasattr(cell, "detach"):
        array = _as_array(cell, name)
        return array[()] if array.ndim == 0 else list(array)
    return cell


def _as_float(cell: Any, name: str, place: Place, row: int) -> float:
    if isinstance(cell, timedelta | np.timedelta64):
        raise OffbyError(
            f"{name} holds durations. Convert actuals and predictions to numbers in one unit, "
            "for example by dividing by np.timedelta64(1, 's')."
        )
    if isinstance(cell, Integral | Decimal) and _has_too_many_digits(cell):
        raise OffbyError(f"{name} has {cell} at {place(row)}, {TOO_MANY_DIGITS}")
    if isinstance(cell, Real | Decimal | np.bool_):
        try:
            return float(cell)
        except (OverflowError, ValueError):
            return math.inf
    if cell is None or type(cell).__name__ in ("NAType", "MaskedConstant"):
        return math.nan
    shown = f"text {str(cell)[:40]!r}" if isinstance(cell, str) else f"a {type(cell).__name__}"
    raise OffbyError(
        f"{name} must hold numbers, but has {shown} at {place(row)}. Convert it first."
    )


def _has_too_many_digits(cell: Any) -> bool:
    """Past 64 bits, a number is taken as a magnitude and not as a count."""
    return str(cell).lstrip("-").isdigit() and EXACT_INTEGERS < abs(int(cell)) < 2**64


def place_in(column: Any) -> Place:
    """Name rows by position and, where pandas holds other labels, by those too."""

    def place(row: int) -> str:
        label = column.index[row] if hasattr(column, "iloc") else row
        return at_position(row) + ("" if str(label) == str(row) else f" (index {label})")

    return place
