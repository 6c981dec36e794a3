"""What every report measures of a model: its main errors, its bands and its worst rows."""

from collections.abc import Callable

import numpy as np

from offby.analyses.case import Part
from offby.groups import Bands, Grouping
from offby.inference import dependence
from offby.inference.assessed import Assessed
from offby.inference.intervals import assess, assess_totals
from offby.inference.units import Sureness, Units, lay_out_cells
from offby.metrics import terms
from offby.metrics.catalogue import find_metric
from offby.metrics.definition import Floats
from offby.metrics.errors_in_units import MAE, MBE
from offby.results import Band, Context, Profile, WorstRow
from offby.scan.dataset import Batch, Data, Indices
from offby.scan.panel import Panel, dataset
from offby.scan.selection import select
from offby.engine.store import ROW
from offby.scan.totals import even_steps, largest, means_of
from offby.scan.values import measure

WORST_ROWS = 10
_FEWEST_ROWS_TO_BAND = 50


def context_of(data: Data) -> Context:
    (median,) = select(data, terms.actual, [0.5])
    size, guess = means_of(data, [terms.absolute_actual, lambda rows: np.abs(rows.actual - median)])
    return Context(median, size, guess)


def bands_of(
    panel: Panel, model: str, units: Units, sureness: Sureness, unit: str | None
) -> list[Part]:
    """Bands of one model's predictions. Bands of the actual value would invent bias."""
    if len(panel) < _FEWEST_ROWS_TO_BAND:
        return []
    data = panel.data(model)
    bands = Bands.of(data.sample().predicted, unit)
    starts = panel.rows_at(even_steps(panel.steps, min(panel.steps, dependence.MOST_POINTS)))
    sums = data.fold([lambda batch: _totals_by_cell(batch, bands, starts)])[0].sums
    parts = []
    for label, own in zip(bands.labels, sums.transpose(2, 0, 1), strict=False):
        error, miss, weight, rows, predicted, size = own[:, own[3] > 0]
        if len(rows):
            band_units = lay_out_cells(np.array([error, miss, weight]), units)
            mae, bias = (
                assess_totals(metric, np.array([total, weight]), band_units, sureness)
                for metric, total in ((MAE, miss), (MBE, error))
            )
            share, centre, size = (
                float(a.sum() / b.sum())
                for a, b in ((weight, sums[2]), (predicted, weight), (size, weight))
            )
            parts.append(Part(label, band_units, int(rows.sum()), share, centre, size, mae, bias))
    return parts


def _totals_by_cell(batch: Batch, bands: Bands, starts: Indices) -> "_Cells":
    """For each run of rows and each band, so that one pass serves all the bands."""
    count, first = len(bands.labels) - 1, int(starts.searchsorted(batch.start, "right")) - 1
    cuts = np.maximum(starts[first : starts.searchsorted(batch.span.stop)], batch.start)
    cells = np.repeat(np.arange(len(cuts)) * count, np.diff(cuts, append=batch.span.stop))
    cells += bands.codes(batch.predicted)

    def summed(values: Floats | None) -> Floats:
        return np.bincount(cells, values, len(cuts) * count).astype(np.float64)

    error, miss, predicted = (
        summed(batch.weighted(batch[term])) for term in (*dependence.PROBED, terms.predicted)
    )
    rows = summed(None)
    weight = rows if batch.weight is None else summed(batch.weight)
    size = predicted if batch.predicted.min() >= 0 else summed(batch.weighted(abs(batch.predicted)))
    return _Cells(first, np.reshape([error, miss, weight, rows, predicted, size], (6, -1, count)))


class _Cells:
    """Totals for a run of cells. The next run starts in its last cell, or just after."""

    def __init__(self, first: int, sums: Floats) -> None:
        self.first, self.sums = first, sums

    def __add__(self, later: "_Cells") -> "_Cells":
        at = later.first - self.first
        sums = np.concatenate([self.sums[:, :at], later.sums], axis=1)
        sums[:, at : self.sums.shape[1]] += self.sums[:, at:]
        return _Cells(self.first, sums)


def profile_of(
    model: str,
    data: Data,
    units: Units,
    sureness: Sureness,
    known: dict[str, Assessed],
    bands: list[Part],
    worst: tuple[WorstRow, ...],
) -> Profile:
    """`known` holds whatever the report has measured of the model already."""
    values = {key: assessed.value for key, assessed in known.items()}
    lacking = [key for key in ("mae", "medae", "quantile@0.9", "rmse") if key not in known]
    for key, found in zip(
        lacking, measure(data, [*map(find_metric, lacking)]) if lacking else [], strict=True
    ):
        values[key] = None if found.undefined else found.value
    bias = known.get("mbe") or assess(data, [MBE], units, sureness)[0]
    mae, medae, nine_in_ten = (values[key] or 0.0 for key in ("mae", "medae", "quantile@0.9"))
    return Profile(
        model,
        mae,
        medae,
        nine_in_ten,
        values["rmse"],
        bias.estimate(model, "mbe", {}, len(data)),
        tuple(_as_band(model, part) for part in bands),
        worst,
    )


def worst_rows(
    panel: Panel,
    model: str,
    place: Callable[[int], str],
    labels_of: Callable[[Indices], list[Grouping]],
) -> tuple[WorstRow, ...]:
    (found,) = panel.data(model).fold([largest(terms.absolute_error, WORST_ROWS)])
    if not (found.values > 0).any():
        return ()
    part = panel.store.take(found.rows[found.values > 0])
    data, groupings, worst = dataset(part, model), labels_of(part[ROW]), []
    for at, row in enumerate(part[ROW].tolist()):
        actual, predicted = float(data.actual[at]), float(data.predicted[at])
        labels = {grouping.column: grouping.value_at(at) for grouping in groupings}
        worst.append(WorstRow(row, place(row), labels, actual, predicted, actual - predicted))
    return tuple(worst)


def _as_band(model: str, part: Part) -> Band:
    segment = {"prediction": part.label}
    return Band(
        part.label,
        part.mean_prediction,
        part.mae.estimate(model, "mae", segment, part.rows),
        part.bias.estimate(model, "mbe", segment, part.rows),
    )
