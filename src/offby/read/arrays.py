"""Lists, NumPy, pandas, Polars, Arrow and tensors as checked arrays of numbers.

Missing values become NaN. Throughout, `name` is what a refusal calls the input, and `place` words
where one of its rows is.
"""

import math
from collections.abc import Callable
from datetime import timedelta
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

import numpy as np

from offby.array_types import Mask, Numbers
from offby.errors import OffbyError, counted
from offby.read.alignment import is_distributed
from offby.read.alignment import refuse_reordered_labels as refuse_reordered_labels

Place = Callable[[int], str]  # from a row's position to where the user finds it, such as "line 7"

EXACT_INTEGERS = 2**53  # float64 holds every integer up to this
TOO_MANY_DIGITS = (
    "an integer with more digits than float64 holds. Subtract a common offset from the actual "
    "values and the predictions, or convert them to floats."
)
_NUMERIC_KINDS = "fiub"  # NumPy's floats, signed and unsigned integers, and booleans
_LEAST_SAFE_WEIGHT, _GREATEST_SAFE_WEIGHT = 1e-30, 1e30


def at_position(row: int) -> str:
    """The place of a row in an array, which has nothing but its position to go by."""
    return f"position {row}"


def place_in(column: Any) -> Place:
    """A `Place` that names rows by position and, where pandas holds other labels, by those too."""

    def place(row: int) -> str:
        """The row's position, and its index label where that reads differently."""
        label = column.index[row] if hasattr(column, "iloc") else row
        if str(label) == str(row):
            return at_position(row)
        return f"{at_position(row)} (index {label})"

    return place


def as_numbers(values: Any, name: str, place: Place = at_position) -> Numbers:
    """The input as a numeric array of one or two dimensions, without a copy where it allows."""
    array = values if type(values) is np.ndarray else _as_array(values, name)
    if array.ndim not in (1, 2):
        description = f"shape {array.shape}" if array.ndim else f"a {type(values).__name__}"
        raise OffbyError(
            f"{name} must be a list, array or column of numbers, but is {description}."
        )
    if array.size == 0:
        raise OffbyError(f"{name} is empty. There is nothing to score.")
    width = array.size // len(array)
    if array.dtype.kind in "iu" and array.itemsize == 8:
        _refuse_lost_digits(array, name, lambda cell: place(cell // width))
    if array.dtype.kind in _NUMERIC_KINDS:
        return array
    floats = (_as_float(cell, name, place, i // width) for i, cell in enumerate(array.flat))
    return np.fromiter(floats, np.float64, array.size).reshape(array.shape)


def as_column(values: Any, name: str, place: Place = at_position) -> Numbers:
    """The input as a numeric array of one dimension. A table of one column is accepted too."""
    array = as_numbers(values, name, place)
    if array.ndim == 2 and array.shape[1] != 1:
        raise OffbyError(f"{name} must be one column, but has shape {array.shape}. Pass one.")
    return array if array.ndim == 1 else array[:, 0]


def as_scored(values: Any, name: str, place: Place = at_position) -> Numbers:
    """The input as a column to score, with booleans as floats, since NumPy cannot subtract them."""
    column = as_column(values, name, place)
    return column.astype(np.float64) if column.dtype.kind == "b" else column


def refuse_rows(bad: Mask, name: str, problem: str, place: Place, advice: str) -> None:
    """Refuse if any row is bad, saying how many and which is first."""
    if bad.any():
        rows = np.flatnonzero(bad.reshape(len(bad), -1).any(axis=1))
        raise bad_rows_error(
            name, problem, rows=len(rows), first=place(int(rows[0])), advice=advice
        )


def bad_rows_error(name: str, problem: str, rows: int, first: str, advice: str) -> OffbyError:
    """The error for a column with a problem in so many rows. `first` is the first one's place."""
    where = "at" if rows == 1 else "first at"
    return OffbyError(f"{name} is {problem} in {counted(rows)}, {where} {first}. {advice}")


def refuse_not_finite(values: Numbers, name: str, place: Place = at_position) -> None:
    """Refuse missing values, and then infinite ones, each with its own advice."""
    refuse_rows(np.isnan(values), name, "missing", place, "Fill in or remove those rows.")
    refuse_rows(np.isinf(values), name, "infinite", place, "Correct or remove those rows.")


def checked_weights(weight: Numbers, name: str, place: Place = at_position) -> tuple[Numbers, bool]:
    """The weights, rescaled if they are extreme, and whether any of them is zero.

    Weights that are missing, infinite, negative or all zero are refused.
    """
    lightest, heaviest = float(weight.min()), float(weight.max())
    if not (lightest >= 0 and heaviest < math.inf):
        refuse_not_finite(weight, name, place)
        refuse_rows(weight < 0, name, "negative", place, "Weights must be 0 or more.")
    if heaviest == 0:
        raise OffbyError(f"{name} is 0 in every row. Give at least one row a positive weight.")
    if needs_rescaling(heaviest):
        weight = rescaled(weight, heaviest)
        lightest = float(weight.min())
    return weight, lightest == 0


def needs_rescaling(heaviest: float) -> bool:
    """Whether the greatest weight is so far from 1 that products could overflow or underflow."""
    return not _LEAST_SAFE_WEIGHT < heaviest < _GREATEST_SAFE_WEIGHT


def rescaled(weight: Numbers, heaviest: float) -> Numbers:
    """The weights times the power of two that brings the heaviest to between 0.5 and 1.

    Scaling by a power of two is exact, and keeps products clear of float64's limits.
    """
    _, exponent = math.frexp(heaviest)
    scaled: Numbers = np.ldexp(weight.astype(np.float64), -exponent)
    return scaled


def _refuse_lost_digits(integers: Numbers, name: str, place_of_cell: Place) -> None:
    """Refuse integers that float64 would round, since their errors would then be wrong."""
    if integers.max() > EXACT_INTEGERS or integers.min() < -EXACT_INTEGERS:
        cell = int(((integers > EXACT_INTEGERS) | (integers < -EXACT_INTEGERS)).argmax())
        raise OffbyError(
            f"{name} has {integers.flat[cell]} at {place_of_cell(cell)}, {TOO_MANY_DIGITS}"
        )


def _as_array(values: Any, name: str) -> Numbers:
    """Any library's array as NumPy's, of any shape. Its cells may still be Python objects."""
    if is_distributed(values) or type(values).__name__ == "LazyFrame":
        raise OffbyError(
            f"{name} is a lazy or distributed {type(values).__name__}, which this would bring "
            "into memory. Pass the frame to offby.evaluate and name its columns, or compute it."
        )
    if isinstance(values, np.ma.MaskedArray):
        is_numeric = values.dtype.kind in _NUMERIC_KINDS
        data = values.data if is_numeric else values.data.astype(object)
        return np.where(np.ma.getmaskarray(values), np.float64("nan"), np.asarray(data))
    try:
        if hasattr(values, "detach"):
            values = _plain_tensor(values)
        if hasattr(values, "column_names"):  # an Arrow table
            return np.column_stack([_as_array(column, name) for column in values.columns])
        if str(getattr(values, "type", "")).startswith("decimal"):
            # A direct cast does not round to nearest.
            values = values.cast("string").cast("float64")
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


def _plain_tensor(tensor: Any) -> Any:
    """A tensor that NumPy can take: one that tracks no gradients, and is not in bfloat16."""
    tensor = tensor.detach()
    is_narrow_float = tensor.is_floating_point() and tensor.itemsize < 4
    return tensor.float() if is_narrow_float else tensor


def _unwrapped(cell: object, name: str) -> object:
    """An item of a list, with any array or tensor as a scalar or a list, and NaN where masked."""
    if isinstance(cell, np.ndarray) or hasattr(cell, "detach"):
        array = _as_array(cell, name)
        return array[()] if array.ndim == 0 else list(array)
    return cell


def _as_float(cell: object, name: str, place: Place, row: int) -> float:
    """A Python object as a float, or NaN for a missing value. Text is refused, and not parsed."""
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


def _has_too_many_digits(number: Integral | Decimal) -> bool:
    """Whether it is an integer that float64 may round.

    Past 64 bits, a number is taken as a magnitude and not as a count, so rounding does no harm.
    """
    is_whole = str(number).lstrip("-").isdigit()
    return is_whole and EXACT_INTEGERS < abs(int(number)) < 2**64
