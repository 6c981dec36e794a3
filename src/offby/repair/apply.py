"""New predictions, corrected and with their ranges."""

from dataclasses import dataclass

import numpy as np

from offby import names, wording
from offby.array_types import Floats
from offby.errors import OffbyError, counted
from offby.read import arrays
from offby.read.table import SourceTable
from offby.results.calibration import Repair


@dataclass(frozen=True, eq=False)
class Calibrated:
    """Corrected predictions, with the ends of each one's range.

    A missing prediction stays NaN. `outside` counts those beyond all the past predictions, and
    `note` says so in words.
    """

    prediction: Floats
    low: Floats
    high: Floats
    outside: int
    note: str | None


def apply_repair(repair: Repair, values: Floats, name: str, place: arrays.Place) -> Calibrated:
    """New predictions after a calibration. Any whose range would not be finite are refused.

    `name` and `place` are for that refusal: what the values are called, and where a row is.
    """
    predicted = values.astype(np.float64)
    with np.errstate(all="ignore"):
        low, high = repair.reach.ends(repair.correction, predicted)
        overflows = ~np.isfinite(high - low) & ~np.isnan(predicted)
    arrays.refuse_rows(
        overflows, name, "infinite or too large", place, "Correct or remove those rows."
    )
    outside = int(((predicted < repair.lowest_seen) | (predicted > repair.highest_seen)).sum())
    note = extrapolation_note(repair, outside)
    return Calibrated(repair.correction(predicted), low, high, outside, note)


def extrapolation_note(repair: Repair, count: int) -> str | None:
    """A warning that so many predictions lie beyond all the past ones, or None if none does."""
    if not count:
        return None
    lowest = wording.amount(repair.lowest_seen, repair.setup.unit)
    highest = wording.amount(repair.highest_seen, repair.setup.unit)
    return (
        f"{counted(count, 'prediction')} {'lies' if count == 1 else 'lie'} outside the range seen, "
        f"{lowest} to {highest}, where the correction and the ranges are untested."
    )


def column_of(repair: Repair, table: SourceTable) -> str:
    """The column of a new table that holds the calibrated model's predictions.

    It is the one with the past column's name or, as a model may be named after its file or label,
    a lone one named only like `prediction`. A table that may mix in other models is refused.
    """
    for label_column in repair.picked_by:
        if table.has(label_column):
            raise OffbyError(
                f"The correction is for one label of {label_column!r}, and {table.source} may hold "
                "others. Give only that label's rows, without that column."
            )
    model, columns = repair.setup.models[0], table.unambiguous_names()
    expected = repair.column or model
    if table.has(expected):
        return table.find(expected)
    generic = [name for name in columns if names.names_a_prediction(name) and not names.stem(name)]
    may_hold_other_models = any(map(names.names_a_model, columns))
    if len(generic) == 1 and not may_hold_other_models:
        return generic[0]
    raise OffbyError(
        f"There is no column {expected!r} in {table.source}. Give the new predictions of "
        f"{model!r}, and of no other model, a column with that name."
    )
