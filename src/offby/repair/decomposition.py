"""How much of a model's mean squared error a correction could remove."""

import math

import numpy as np

from offby.array_types import Floats
from offby.repair.regression import monotone_fit
from offby.results.calibration import Decomposition
from offby.scan.batch import Batch


def decomposed(rows: Batch) -> Decomposition | None:
    """The mean squared error as miscalibration − discrimination + uncertainty; None on overflow.

    The isotonic regression of the actual values on the predictions is the best rising correction.
    Miscalibration is what it gains over the predictions, and discrimination over the plain mean.
    """

    def mse_of(predicted: Floats | float) -> float:
        return rows.mean(np.square(rows.actual - predicted))

    mse, uncertainty = mse_of(rows.predicted), mse_of(rows.mean(rows.actual))
    recalibrated_mse = mse_of(monotone_fit(rows, rows.actual, rising=True))
    if not math.isfinite(mse + uncertainty):
        return None
    return Decomposition(
        mse=mse,
        miscalibration=max(mse - recalibrated_mse, 0.0),
        discrimination=max(uncertainty - recalibrated_mse, 0.0),
        uncertainty=uncertainty,
    )
