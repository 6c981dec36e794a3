"""Bands of a model's predictions, and bias or error that changes with them.

Bands of the actual value would invent bias.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from offby.analyses.measured.model import FEWEST_ROWS, DiagnosedModel
from offby.analyses.measured.overall import Study
from offby.array_types import Floats, Indices
from offby.claims.faults import band_bias, band_error
from offby.groups import Bands
from offby.inference.design import Design
from offby.inference.intervals import of_totals
from offby.inference.units import Units
from offby.metrics import terms
from offby.metrics.definition import Metric, Term, error
from offby.metrics.errors_in_units import MAE, MBE
from offby.results import Band, Estimate, Finding
from offby.scan.batch import Batch
from offby.scan.queries import ModelRows, Steps
from offby.scan.totals import Codes

_FEWEST_ROWS_TO_BAND = 50
_PAST_NEIGHBOUR = 1.1


@dataclass(frozen=True, eq=False)
class PredictionBands:
    """The bands that have rows. Totals are by term, and then by band and unit."""

    case: DiagnosedModel
    labels: list[str]
    rows: Indices
    sizes: Floats  # the mean absolute prediction
    design: Design
    totals: dict[Term, Floats]

    @property
    def shares(self) -> Floats:
        return self.design.total / self.design.total.sum()  # type: ignore[no-any-return]

    def means(self, term: Term) -> Floats:
        return self.totals[term].sum(axis=1) / self.design.total  # type: ignore[no-any-return]

    def estimates(self, metric: Metric, term: Term) -> list[Estimate]:
        found = of_totals(metric, self.totals[term], self.design)
        return [
            found.estimate(
                self.case.model, metric.key, {"prediction": label}, int(self.rows[at]), at
            )
            for at, label in enumerate(self.labels)
        ]

    def as_bands(self) -> tuple[Band, ...]:
        figures = self.estimates(MAE, terms.absolute_error), self.estimates(MBE, error)
        return tuple(map(Band, self.labels, self.means(terms.predicted).tolist(), *figures))


@dataclass(frozen=True, eq=False)
class BandTotals:
    """A model's totals in the bands that have rows, before their units' design is known."""

    labels: list[str]
    rows: Indices
    sizes: Floats  # the mean absolute prediction
    weights: Floats  # by band and unit
    totals: dict[Term, Floats]

    def banded(self, case: DiagnosedModel) -> PredictionBands:
        """The bands with the design that their intervals rest on."""
        design = case.overall.design_of(self.weights)
        return PredictionBands(case, self.labels, self.rows, self.sizes, design, self.totals)


def band_totals(survey: Study, data: ModelRows, further: list[Term]) -> Steps[BandTotals | None]:
    """Totals of the error, its size, the prediction and `further` terms. None for too few rows."""
    if data.size < _FEWEST_ROWS_TO_BAND:
        return None
    sample, units = data.sample(), survey.units
    # A range's coverage changes fast at the ends, so its bands must be true fifths.
    bands = Bands.of(sample.predicted, survey.predictions.setup.unit, exact=bool(further))
    wanted: list[Term] = [error, terms.absolute_error, terms.predicted, *further]
    signed = bool(sample.predicted.min() < 0)
    summed = [*wanted[2:], *[lambda rows: np.abs(rows.predicted)] * signed]
    (sums,) = yield data.ask(partial(_totals, bands, units, summed))
    sums = sums.sum(axis=2).reshape(len(sums), units.count, -1).transpose(0, 2, 1)
    filled = np.flatnonzero(sums[-1].any(axis=1))
    *own, weights, rows = sums[:, filled]
    return BandTotals(
        [bands.labels[at] for at in filled],
        rows.sum(axis=1).astype(np.intp),
        np.abs(own[-1 if signed else 2].sum(axis=1)) / weights.sum(axis=1),
        weights,
        dict(zip(wanted, own, strict=False)),
    )


def _totals(bands: Bands, units: Units, further: list[Term], batch: Batch) -> Floats:
    """Of the error, its size, each further term, the weights and the rows."""
    count = 2 * (len(bands.labels) - 1)
    codes = bands.codes(batch.predicted, known=True)
    codes += codes
    codes += batch.error < 0  # totals by sign give both the error and its size
    firsts = batch.block.shared((units, count), lambda: units(batch).scaled(count, np.int32))
    cells = Codes(firsts + codes, count * units.count)
    rows = cells.sums(None)
    sums = [cells.sums(batch.weighted(batch[term])) for term in (error, *further)]
    sums = [
        sums[0],
        np.abs(sums[0]),
        *sums[1:],
        rows if batch.weight is None else cells.sums(batch.weight),
        rows,
    ]
    return np.reshape(sums, (len(sums), -1, 2))


@np.errstate(all="ignore")
def find_band_faults(bands: PredictionBands | None) -> Iterator[Finding]:
    """At most one finding of each kind: the band with the most at stake."""
    if bands is not None and len(bands.labels) > 1 and bands.case.mae > 0:
        yield from filter(None, [_band_bias(bands), _band_error(bands)])


def _most_at_stake(bands: PredictionBands, stakes: Floats, found: Any) -> int | None:
    found = found & (bands.rows >= FEWEST_ROWS)
    return int(np.where(found, stakes, -1).argmax()) if found.any() else None


def _band_bias(bands: PredictionBands) -> Finding | None:
    case, shares = bands.case, bands.shares
    bias, mae, overall = bands.means(error), bands.means(terms.absolute_error), case.value("mbe")
    # The overall bias, as a constant or in proportion, is a finding of its own.
    explained = overall * np.array([0 * mae, 1 + 0 * mae, bands.sizes / (shares @ bands.sizes)])
    gap = np.maximum(bias - explained.max(axis=0), explained.min(axis=0) - bias)
    usual, stakes = mae / np.sqrt(bands.rows), shares * gap / case.mae / 2
    sure = case.is_sure(gap, bands.totals[error], bands.design, shares, len(mae), usual)
    if (at := _most_at_stake(bands, stakes, sure & (gap > band_bias.least * mae))) is None:
        return None
    found = bands.estimates(MBE, error)[at]
    numbers = {"rows": found.n, "bias": found.value, "low": found.low, "high": found.high}
    return band_bias.found(case.model, numbers, stakes[at], found.segment)


def _band_error(bands: PredictionBands) -> Finding | None:
    case, shares, sizes, mae = (
        bands.case,
        bands.shares,
        bands.sizes,
        bands.means(terms.absolute_error),
    )
    others = (1 - np.eye(len(mae))) * shares / (1 - shares)[:, None]
    # Errors that stay level are normal, and so are errors that grow in step with the values.
    expected = others @ mae * np.maximum(sizes / (others @ sizes), 1)
    # So is any path between the two, as with counts, which the next smaller band reveals.
    smaller = np.where((sizes > 0) & (sizes < sizes[:, None]), sizes, 0)
    in_step = np.where(smaller.any(axis=1), (mae / sizes)[smaller.argmax(axis=1)] * sizes, 0)
    large = (expected > 0) & (
        mae >= np.maximum(band_error.least * expected, _PAST_NEIGHBOUR * in_step)
    )
    totals, stakes = bands.totals[terms.absolute_error], shares * (mae - expected) / case.mae
    sure = case.is_sure(mae - expected, totals, bands.design, shares, len(mae))
    if (at := _most_at_stake(bands, stakes, large & sure)) is None:
        return None
    own, usual, label = float(mae[at]), float(expected[at]), bands.labels[at]
    numbers = {"rows": int(bands.rows[at]), "mae": own, "expected_mae": usual, "ratio": own / usual}
    return band_error.found(case.model, numbers, stakes[at], {"prediction": label})
