"""A calibration: the chosen correction, and ranges round it that are judged on held-out rows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from offby import names
from offby.analyses.measured.model import DiagnosedModel
from offby.analyses.measured.overall import Study
from offby.analyses.where.bands import band_totals
from offby.analyses.which_metric.panel import require_points
from offby.array_types import Floats, Mask
from offby.metrics import ranges, terms
from offby.metrics.definition import Metric, ends_of
from offby.predictions import Model, Predictions
from offby.repair.choice import Split, choice_for, held_out_survey
from offby.repair.fits import conformal, decomposed, spread_of, zero_up_to
from offby.results import Estimate
from offby.results.calibration import Correction, Reach, Repair
from offby.scan.batch import Batch
from offby.scan.queries import ModelRows, answers, scan
from offby.scan.totals import extent

_PAST_TIES = 1 + 1e-9  # or rounding may put a whole run of equal values just outside a range


@np.errstate(all="ignore")
def repair_of(
    predictions: Predictions, metrics: Sequence[Metric], level: float, independent: bool
) -> Repair:
    """One pass finds the extremes. All else is done on the sample, which is small."""
    require_points(predictions.schema, "Calibration", "Add one, and name it with --predicted.")
    asked = ModelRows(len(predictions), NotImplemented).ask(
        *map(extent, (terms.actual, terms.predicted))
    )
    actual, seen = scan(predictions, answers(asked))
    choice = choice_for(predictions, metrics, level, independent, bool(actual.low >= 0))
    overall, rows, folds = choice.overall, choice.rows, choice.folds
    reach, low, high = _ranges(rows, choice.splits, choice.fits, choice.correction, level)
    ends = dict(zip(ends_of(level), ("low", "high"), strict=True))
    ranged = Model(choice.method, predictions.schema.models[0].point, ends)  # type: ignore[arg-type]
    held_out = held_out_survey(overall, folds.judged, {"low": low, "high": high}, [ranged])
    coverage, widths = _coverage(held_out, level)
    return Repair(
        choice.method,
        replace(predictions.setup, by=(), metrics=tuple(metric.info for metric in choice.metrics)),
        predictions.rows,
        overall.resampling,
        len(rows),
        len(held_out.predictions),
        "later rows" if folds.forward else "clusters" if overall.units.clusters else "rows",
        choice.aim.name,
        choice.correction,
        level,
        reach,
        float(seen.low),
        float(seen.high),
        choice.estimates,
        choice.gains,
        coverage,
        widths,
        decomposed(rows),
        _column_of(predictions),
        tuple(filter(_picks, predictions.layout.where if predictions.layout else ())),
    )


def _picks(column: str) -> bool:
    return names.names_a_model(column) or names.names_a_target(column)


def _column_of(predictions: Predictions) -> str | None:
    layout = predictions.layout
    if layout is None or layout.sides:
        return None
    name = predictions.setup.models[0]
    wanted = (model for model in layout.models if model.name == layout.chosen.get(name, name))
    return next((model.point or model.quantiles.get("0.5") for model in wanted), None)


def _ranges(
    rows: Batch,
    splits: list[Split],
    corrections: list[Correction],
    final: Correction,
    level: float,
) -> tuple[Reach, Floats, Floats]:
    """The reach for new rows, and the ends that each held-out row gets from the other folds."""
    weights, scores = rows.weights(), np.full(len(rows), np.nan)
    fitted = [(own, c) for (own, _, _), c in zip(splits, corrections, strict=True)] + [
        (rows, final)
    ]
    spreads = [spread_of(own, correction(own.predicted)) for own, correction in fitted]

    def scored(at: int, chosen: Mask) -> Floats:
        predicted = rows.predicted[chosen]
        return (rows.actual[chosen] - fitted[at][1](predicted)) / spreads[at](predicted)

    def reach(at: int, chosen: Mask) -> Reach:
        """Folds blur the ties among counts, so the fit's own scores must be covered too."""
        ends = conformal(scored(at, chosen), weights[chosen], level)
        known = chosen & ~np.isnan(scores)
        if known.any():
            ends = np.maximum(ends, conformal(scores[known], weights[known], level))
        below, above = (ends * _PAST_TIES).tolist()
        return Reach(spreads[at], below, above, zero_up_to(fitted[at][0], level))

    for at, (_, _, held) in enumerate(splits):
        scores[held] = scored(at, held)
    low, high = np.zeros((2, len(rows)))
    for at, (_, chosen, held) in enumerate(splits):
        low[held], high[held] = reach(at, chosen).ends(corrections[at], rows.predicted[held])
    return reach(-1, np.ones(len(rows), bool)), low, high


def _coverage(survey: Study, level: float) -> tuple[tuple[Estimate, ...], tuple[float, ...]]:
    predictions, name = survey.predictions, survey.models[0]
    coverage, width = metrics = ranges.coverage(level), ranges.width(level)
    covered, wide = own = [metric.recipe.terms[0] for metric in metrics]  # type: ignore[union-attr]
    overall = scan(predictions, survey.measure(metrics))
    found = scan(predictions, overall.intervals([coverage]))[coverage.key][name]
    estimates = [found.estimate(name, coverage.key, {}, len(predictions))]
    widths = [overall.values(width.key)[name]]
    totals = scan(predictions, band_totals(overall, overall.data[0], own))  # type: ignore[arg-type]
    bands = totals.banded(DiagnosedModel(overall, 0)) if totals else None
    if bands is not None and len(bands.labels) > 1:
        estimates += bands.estimates(coverage, covered)  # type: ignore[arg-type]
        widths += bands.means(wide).tolist()  # type: ignore[arg-type]
    return tuple(estimates), tuple(widths)
