"""The miss and the bias that are usual for a prediction of a given size."""

from dataclasses import dataclass

import numpy as np

from offby.groups import Bands
from offby.metrics import terms
from offby.metrics.definition import Floats, Rows, error
from offby.scan.dataset import Dataset
from offby.scan.totals import group_totals


@dataclass(frozen=True, eq=False)
class Yardstick:
    """Straight lines through the means of five bands of the prediction."""

    centres: Floats
    misses: Floats
    biases: Floats

    @classmethod
    def of(cls, data: Dataset) -> "Yardstick":
        bands = Bands.of(data.predicted)
        wanted = [terms.predicted, terms.absolute_error, error]
        (sums,) = data.fold([group_totals(wanted, bands.codes(data.predicted), len(bands.labels))])
        sums = sums[:, sums[-1] > 0]
        return cls(*sums[:-1] / sums[-1])

    def usual_miss(self, rows: Rows) -> Floats:
        # Past the outer bands, errors may grow in step with the values.
        growth = np.maximum(np.abs(rows.predicted) / (np.abs(self.centres).max() or np.inf), 1)
        return np.asarray(np.interp(rows.predicted, self.centres, self.misses) * growth)

    def unusual_error(self, rows: Rows) -> Floats:
        return rows.error - np.interp(rows.predicted, self.centres, self.biases)
