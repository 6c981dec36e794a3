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
    """A missing prediction stays NaN. `outside` counts those beyond all the past predictions."""

    prediction: Floats
    low: Floats
    high: Floats
    outside: int
    note: str | None


def applied(repair: Repair, values: Floats, name: str, place: arrays.Place) -> Calibrated:
    predicted = values.astype(np.float64)
    with np.errstate(all="ignore"):
        low, high = repair.reach.ends(repair.correction, predicted)
        broken = ~np.isfinite(high - low) & ~np.isnan(predicted)
    arrays.refuse_rows(
        broken, name, "infinite or too large", place, "Correct or remove those rows."
    )
    outside = int(((predicted < repair.lowest_seen) | (predicted > repair.highest_seen)).sum())
    return Calibrated(repair.correction(predicted), low, high, outside, on_outside(repair, outside))


def on_outside(repair: Repair, count: int) -> str | None:
    if not count:
        return None
    ends = (wording.amount(e, repair.setup.unit) for e in (repair.lowest_seen, repair.highest_seen))
    return (
        f"{counted(count, 'prediction')} {'lies' if count == 1 else 'lie'} outside the range seen, "
        f"{' to '.join(ends)}, where the correction and the ranges are untested."
    )


def column_of(repair: Repair, table: SourceTable) -> str:
    """The model's own or, as its file or label was its name, one named only `prediction`."""
    model, known = repair.setup.models[0], table.unambiguous_names()
    for name in filter(table.has, repair.picked_by):
        raise OffbyError(
            f"The correction is for one label of {name!r}, and {table.source} may hold others. "
            "Give only that label's rows, without that column."
        )
    if table.has(own := repair.column or model):
        return table.find(own)
    bare = [name for name in known if names.names_a_prediction(name) and not names.stem(name)]
    if len(bare) == 1 and not any(map(names.names_a_model, known)):  # it may hold other models
        return bare[0]
    raise OffbyError(
        f"There is no column {own!r} in {table.source}. Give the new predictions of {model!r}, "
        "and of no other model, a column with that name."
    )
