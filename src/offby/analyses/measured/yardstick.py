"""The absolute error and the bias that are usual for a prediction of a given size.

Errors often grow with the values, so a segment or a period is judged against this yardstick, and
is not called weak merely because its values are large.
"""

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
    """MAE and bias as piecewise linear functions of the prediction, through up to five bands."""

    centres: Floats  # each band's mean prediction
    misses: Floats  # its mean absolute error
    biases: Floats  # its mean error

    @classmethod
    def of(cls, batch: Batch) -> "Yardstick":
        """The yardstick fitted to some rows, from the weighted means of each band that has any."""
        bands = Bands.of(batch.predicted)
        codes = Codes(bands.codes(batch.predicted, known=True).astype(np.intp), len(bands.labels))
        weights = codes.sums(batch.weight)
        has_rows = weights > 0

        def band_means(values: Floats) -> Floats:
            return codes.sums(batch.weighted(values))[has_rows] / weights[has_rows]

        return cls(
            centres=band_means(batch.predicted),
            misses=band_means(batch[absolute_error]),
            biases=band_means(batch.error),
        )

    def miss_at(self, predicted: Floats) -> Floats:
        """The mean absolute error that is usual at each of some predictions."""
        # Past the outer bands, errors may grow in step with the values.
        growth = np.maximum(np.abs(predicted) / (np.abs(self.centres).max() or np.inf), 1)
        return np.asarray(np.interp(predicted, self.centres, self.misses) * growth)

    def bias_at(self, predicted: Floats) -> Floats:
        """The mean error that is usual at each of some predictions."""
        return np.asarray(np.interp(predicted, self.centres, self.biases))

    def usual_miss(self, rows: Rows) -> Floats:
        """A row term: the absolute error to expect of each row, given its prediction."""
        return self.miss_at(rows.predicted)

    def unusual_error(self, rows: Rows) -> Floats:
        """A row term: each row's error, less the bias that is usual at its prediction."""
        return rows.error - self.bias_at(rows.predicted)
