"""The miss and the bias that are usual for a prediction of a given size."""

from dataclasses import dataclass

import numpy as np

from offby.array_types import Floats
from offby.groups import Bands
from offby.metrics.definition import Rows
from offby.metrics.terms import absolute_error
from offby.scan.batch import Batch
from offby.scan.totals import Codes


@dataclass(frozen=True, eq=False)
class Yardstick:
    """Straight lines through the means of five bands of the prediction."""

    centres: Floats
    misses: Floats
    biases: Floats

    @classmethod
    def of(cls, batch: Batch) -> "Yardstick":
        bands = Bands.of(batch.predicted)
        codes = Codes(bands.codes(batch.predicted, known=True).astype(np.intp), len(bands.labels))
        columns, weights = (
            (batch.predicted, batch[absolute_error], batch.error),
            codes.sums(batch.weight),
        )
        return cls(
            *(codes.sums(batch.weighted(c))[weights > 0] / weights[weights > 0] for c in columns)
        )

    def miss_at(self, predicted: Floats) -> Floats:
        # Past the outer bands, errors may grow in step with the values.
        growth = np.maximum(np.abs(predicted) / (np.abs(self.centres).max() or np.inf), 1)
        return np.asarray(np.interp(predicted, self.centres, self.misses) * growth)

    def bias_at(self, predicted: Floats) -> Floats:
        return np.asarray(np.interp(predicted, self.centres, self.biases))

    def usual_miss(self, rows: Rows) -> Floats:
        return self.miss_at(rows.predicted)

    def unusual_error(self, rows: Rows) -> Floats:
        return rows.error - self.bias_at(rows.predicted)
