"""A model's totals and estimates in bands of its predictions, each about a fifth of the rows.

Bands of the actual value would invent bias.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from offby.analyses.measured.model import DiagnosedModel
from offby.analyses.measured.overall import Study
from offby.array_types import Floats, Indices
from offby.groups import Bands
from offby.inference.design import Design
from offby.inference.intervals import intervals_of_totals
from offby.inference.units import Units
from offby.metrics import terms
from offby.metrics.definition import Metric, Rows, Term, error
from offby.metrics.errors_in_units import MAE, MBE
from offby.results import Band, Estimate
from offby.scan.batch import Batch
from offby.scan.queries import ModelRows, Steps
from offby.scan.totals import Codes

_FEWEST_ROWS_TO_BAND = 50


@dataclass(frozen=True, eq=False)
class PredictionBands:
    """A model's bands that have rows, with the design that gives their means intervals."""

    model: DiagnosedModel
    labels: list[str]
    rows: Indices
    sizes: Floats  # the mean absolute prediction
    design: Design
    totals: dict[Term, Floats]  # each by band and unit

    @property
    def shares(self) -> Floats:
        """Each band's share of the total weight."""
        shares: Floats = self.design.group_weights / self.design.group_weights.sum()
        return shares

    def means(self, term: Term) -> Floats:
        """Each band's weighted mean of one of the terms that were totalled."""
        means: Floats = self.totals[term].sum(axis=1) / self.design.group_weights
        return means

    def estimates(self, metric: Metric, term: Term) -> list[Estimate]:
        """Each band's estimate, with its interval, of a metric that is the mean of `term`."""
        intervals = intervals_of_totals(metric, self.totals[term], self.design)
        return [
            intervals.estimate(
                self.model.name, metric.key, {"prediction": label}, int(self.rows[band]), band
            )
            for band, label in enumerate(self.labels)
        ]

    def as_bands(self) -> tuple[Band, ...]:
        """The bands as a profile gives them: each with its mean prediction, MAE and bias."""
        maes, biases = self.estimates(MAE, terms.absolute_error), self.estimates(MBE, error)
        return tuple(map(Band, self.labels, self.means(terms.predicted).tolist(), maes, biases))


@dataclass(frozen=True, eq=False)
class BandTotals:
    """A model's totals in the bands that have rows, before their units' design is known."""

    labels: list[str]
    rows: Indices
    sizes: Floats  # the mean absolute prediction
    weights: Floats  # by band and unit
    totals: dict[Term, Floats]  # likewise

    def with_design(self, model: DiagnosedModel) -> PredictionBands:
        """The bands with the design that their intervals rest on, once the model is measured."""
        design = model.overall.design_of(self.weights)
        return PredictionBands(model, self.labels, self.rows, self.sizes, design, self.totals)


def band_totals(study: Study, data: ModelRows, further: list[Term]) -> Steps[BandTotals | None]:
    """One model's totals by band: of the error, its size, the prediction and `further` terms.

    The sample sets the edges, so this needs no earlier pass. None for too few rows.
    """
    if data.size < _FEWEST_ROWS_TO_BAND:
        return None
    sample, units = data.sample(), study.units
    # A range's coverage changes fast at the ends, so its bands must be true fifths.
    bands = Bands.of(sample.predicted, study.predictions.setup.unit, exact=bool(further))
    summed: list[Term] = [terms.predicted, *further]
    has_negatives = bool(sample.predicted.min() < 0)
    if has_negatives:  # without any, the total of the predictions is that of their sizes
        summed.append(_absolute_prediction)
    by_sign = yield from data.summarise(partial(_totals_by_sign, bands, units, summed))

    by_kind_band_unit = by_sign.sum(axis=2).reshape(len(by_sign), units.count, -1).swapaxes(1, 2)
    filled = np.flatnonzero(by_kind_band_unit[-1].any(axis=1))
    *term_totals, weights, rows = by_kind_band_unit[:, filled]
    totals = dict(zip([error, terms.absolute_error, *summed], term_totals, strict=True))
    size_totals = totals.pop(_absolute_prediction) if has_negatives else totals[terms.predicted]
    return BandTotals(
        labels=[bands.labels[band] for band in filled],
        rows=rows.sum(axis=1).astype(np.intp),
        sizes=np.abs(size_totals.sum(axis=1)) / weights.sum(axis=1),
        weights=weights,
        totals=totals,
    )


def _absolute_prediction(rows: Rows) -> Floats:
    """A row term: the size of the prediction, with which errors may be expected to grow."""
    return np.abs(rows.predicted)


def _totals_by_sign(bands: Bands, units: Units, summed: list[Term], batch: Batch) -> Floats:
    """A batch's totals by kind, by unit and band together, and by the sign of the error.

    The kinds are the error, its size, each `summed` term, the weight and the rows. To total by
    sign gives both the error and its size from one sum.
    """
    cells_per_unit = 2 * (len(bands.labels) - 1)  # the last label is for missing values
    cell_in_unit = bands.codes(batch.predicted, known=True)
    cell_in_unit += cell_in_unit
    cell_in_unit += batch.error < 0
    first_cell_of_unit = batch.block.shared(
        (units, cells_per_unit), lambda: units(batch).scaled(cells_per_unit, np.int32)
    )
    cells = Codes(first_cell_of_unit + cell_in_unit, cells_per_unit * units.count)
    rows = cells.sums(None)
    errors, *others = (cells.sums(batch.weighted(batch[term])) for term in (error, *summed))
    weights = rows if batch.weight is None else cells.sums(batch.weight)
    totals = [errors, np.abs(errors), *others, weights, rows]
    return np.reshape(totals, (len(totals), -1, 2))
