"""What every report measures of a model: its main errors, its bands and its worst rows."""

from collections.abc import Callable

import numpy as np

from offby.diagnosis.case import Part
from offby.grouping import Grouping, in_bands
from offby.inference.assessed import Assessed
from offby.inference.intervals import assess
from offby.inference.units import Sureness, Units, lay_out
from offby.metrics import terms
from offby.metrics.catalogue import find_metric
from offby.metrics.errors_in_units import MAE, MBE
from offby.results import Band, Context, Profile, WorstRow
from offby.summaries.dataset import Dataset
from offby.summaries.panel import Panel
from offby.summaries.selection import select
from offby.summaries.totals import largest, means_of
from offby.summaries.values import measure

WORST_ROWS = 10
_FEWEST_ROWS_TO_BAND = 50


def context_of(data: Dataset) -> Context:
    (median,) = select(data, terms.actual, [0.5])
    size, guess = means_of(data, [terms.absolute_actual, lambda rows: np.abs(rows.actual - median)])
    return Context(median, size, guess)


def bands_of(panel: Panel, units: Units, sureness: Sureness, unit: str | None) -> list[Part]:
    """Bands of one model's predictions. Bands of the actual value would invent bias."""
    if len(panel) < _FEWEST_ROWS_TO_BAND:
        return []
    parts = []
    for label, rows in in_bands("prediction", panel.first.predicted, unit).members():
        band = panel.take(rows)
        band_units = lay_out(band, units)
        share = panel.first.share_of(rows)
        centre, size = means_of(band.first, [terms.predicted, lambda rows: np.abs(rows.predicted)])
        mae, bias = assess(band.first, [MAE, MBE], band_units, sureness)
        parts.append(Part(label, band_units, len(rows), share, centre, size, mae, bias))
    return parts


def profile_of(
    panel: Panel,
    units: Units,
    sureness: Sureness,
    known: dict[str, Assessed],
    bands: list[Part],
    worst: tuple[WorstRow, ...],
) -> Profile:
    """`panel` holds one model, and `known` whatever the report has measured of it already."""
    ((model, data),) = panel.models.items()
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
    panel: Panel, place: Callable[[int], str], groupings: list[Grouping]
) -> tuple[WorstRow, ...]:
    data = panel.first
    (found,) = data.fold([largest(terms.absolute_error, WORST_ROWS)])
    positions = found.rows[found.values > 0]
    worst = []
    for at, row in zip(positions, panel.input_rows(positions).tolist(), strict=True):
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
