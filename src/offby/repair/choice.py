"""Choose a correction and set its ranges, each judged on rows that it was not fitted to."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from offby import names, wording
from offby.analyses.bands import banded
from offby.analyses.case import Case
from offby.analyses.cure import Aim, Folds
from offby.analyses.overall import Overall, Survey
from offby.analyses.panel import require_points
from offby.engine.parts import Part, rows_of
from offby.engine.store import Store
from offby.errors import OffbyError, counted
from offby.inference.compare import Basis, Comparer
from offby.inference.differences import margin_base
from offby.inference.units import FEWEST_UNITS
from offby.metrics import ranges, terms
from offby.metrics.definition import Floats, Metric, ends_of
from offby.metrics.errors_in_units import MBE, RMSE
from offby.predictions import Model, Predictions
from offby.repair.fits import FITS, conformal, decomposed, rows_needed, spread_of, zero_up_to
from offby.results import Comparison, Estimate
from offby.results.calibration import Correction, Method, Reach, Repair
from offby.scan.batch import Batch, Mask, effective_count
from offby.scan.queries import Data, answers, scan
from offby.scan.totals import extent

_FOLDS = 5
_WORTHWHILE = 0.005  # of the metric
_PAST_TIES = 1 + 1e-9  # or rounding may put a whole run of equal values just outside a range


@np.errstate(all="ignore")
def repair_of(
    predictions: Predictions, metrics: Sequence[Metric], level: float, independent: bool
) -> Repair:
    """One pass finds the extremes. All else is done on the sample, which is small."""
    require_points(predictions.schema, "Calibration", "Add one, and name it with --predicted.")
    model, store = predictions.schema.models[0], predictions.store
    asked = Data(len(store), NotImplemented).ask(*map(extent, (terms.actual, terms.predicted)))
    actual, seen = scan(predictions, answers(asked))
    sample = _on(predictions, store.sample, [Model(model.name, model.point)])
    overall = scan(sample, Survey.of(sample, independent).measure(metrics))
    overall.measured[0][metrics[0].key].required()
    drawn, aim = overall.sample(), Aim.of(metrics[0])
    rows = Batch(drawn.actual, drawn.predicted, drawn.weight)
    _require_rows(rows, level)

    def fit(method: Method, chosen: Batch) -> Correction:
        return replace(FITS[method](chosen, aim), never_negative=bool(actual.low >= 0))

    folds = Folds.of(overall, drawn, _FOLDS)
    splits = [(rows.where(fitted), fitted, held) for fitted, held in folds]
    fits = {method: [fit(method, own) for own, _, _ in splits] for method in FITS}
    corrected: dict[str, Floats] = {method: rows.predicted.copy() for method in FITS}
    for method, found in fits.items():
        for correction, (_, _, held) in zip(found, splits, strict=True):
            corrected[method][held] = correction(rows.predicted[held])
    corrected = {method: own for method, own in corrected.items() if np.isfinite(own).all()}
    judged = _judged(overall, folds.judged, corrected, [Model(name, name) for name in corrected])
    # Any correction removes a bias, so RMSE chooses among those that do.
    ranked = RMSE if metrics[0].key in wording.BIASES else metrics[0]
    shown = list({metric.key: metric for metric in (*metrics, ranked, MBE)}.values())
    held_out = scan(judged.predictions, judged.measure(shown))
    scores = scan(judged.predictions, held_out.intervals(shown))
    count = len(judged.predictions)
    basis = Basis(held_out.design, scores)
    comparer = Comparer(
        basis, lambda *_: basis, count, lambda a, b: np.array_equal(corrected[a], corrected[b])
    )
    gains = [_against(comparer, metrics[0], m, "none") for m in corrected if m != "none"]
    least = _WORTHWHILE * margin_base(metrics[0], held_out.values(metrics[0].key)["none"])
    worthy = [g.model for g in gains if g.verdict == "better" and abs(g.difference or 0) >= least]
    method = _simplest(comparer, ranked, worthy)

    correction = fit(method, rows)
    reach, low, high = _ranges(rows, splits, fits[method], correction, level)
    ranged = Model(method, model.point, dict(zip(ends_of(level), ("low", "high"), strict=True)))  # type: ignore[arg-type]
    coverage, widths = _coverage(
        _judged(overall, folds.judged, {"low": low, "high": high}, [ranged]), level
    )
    return Repair(
        method,
        replace(predictions.setup, by=(), metrics=tuple(metric.info for metric in shown)),
        predictions.rows,
        overall.resampling,
        len(rows),
        count,
        "later rows" if folds.forward else "clusters" if overall.units.clusters else "rows",
        aim.name,
        correction,
        level,
        reach,
        float(seen.low),
        float(seen.high),
        tuple(
            scores[m.key][own].estimate(own, m.key, {}, count) for own in corrected for m in shown
        ),
        tuple(gains),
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


def _require_rows(rows: Batch, level: float) -> None:
    needed = max(rows_needed(level), FEWEST_UNITS)
    worth = int(effective_count(rows.weights()) + 1e-6)
    if worth < needed:
        uneven = f", whose uneven weights count for {worth:,}" * (worth < len(rows))
        raise OffbyError(
            f"A {level * 100:g}% range takes at least {needed:,} past rows, not "
            f"{counted(len(rows))}{uneven}. Give more rows, or a lower --level (level= in Python)."
        )


def _on(predictions: Predictions, part: Part, models: list[Model]) -> Predictions:
    schema = replace(predictions.schema, models=tuple(models))
    return replace(predictions, store=Store.whole(part), schema=schema)


def _judged(overall: Overall, chosen: Mask, columns: Part, models: list[Model]) -> Survey:
    """The held-out rows with further columns, in units of the same kind as all rows."""
    units, part = overall.units, overall.predictions.store.sample | columns
    found = _on(overall.predictions, rows_of(part, np.flatnonzero(chosen)), models)
    cluster = units.clusters.identifier if units.clusters else None
    found = replace(found, schema=replace(found.schema, cluster=cluster, identifiers=()))
    return Survey.of(found, units.structure == "independent")


def _against(comparer: Comparer, metric: Metric, method: str, simpler: str) -> Comparison:
    pair = {name: comparer.scores[metric.key][name] for name in (method, simpler)}
    basis = Basis(comparer.design, {metric.key: pair})
    return replace(comparer, usual=basis).against(metric, simpler, named=True)[0]


def _simplest(comparer: Comparer, metric: Metric, methods: list[str]) -> Any:
    """The first that the best of them is not shown to beat."""
    values = {method: float(comparer.scores[metric.key][method].value[0]) for method in methods}
    badness = {method: metric.info.badness(value) for method, value in values.items()}
    best = min(methods, key=badness.__getitem__, default="none")
    slack = _WORTHWHILE * margin_base(metric, values.get(best, 0))
    if {"shift", "scale"} <= {*methods}:  # they are equally simple
        loser = "shift" if badness["scale"] < badness["shift"] - 1e-6 * slack else "scale"
        methods = [method for method in methods if method != loser]
    for method in methods:
        is_near = badness[method] - badness[best] <= slack
        if is_near or _against(comparer, metric, method, best).verdict != "worse":
            return method
    return best


def _ranges(
    rows: Batch,
    splits: list[tuple[Batch, Mask, Mask]],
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


def _coverage(survey: Survey, level: float) -> tuple[tuple[Estimate, ...], tuple[float, ...]]:
    predictions, name = survey.predictions, survey.models[0]
    coverage, width = metrics = ranges.coverage(level), ranges.width(level)
    covered, wide = own = [metric.recipe.terms[0] for metric in metrics]  # type: ignore[union-attr]
    overall = scan(predictions, survey.measure(metrics))
    found = scan(predictions, overall.intervals([coverage]))[coverage.key][name]
    estimates = [found.estimate(name, coverage.key, {}, len(predictions))]
    widths = [overall.values(width.key)[name]]
    bands = scan(predictions, banded(Case(overall, 0), own))  # type: ignore[arg-type]
    if bands is not None and len(bands.labels) > 1:
        estimates += bands.estimates(coverage, covered)  # type: ignore[arg-type]
        widths += bands.means(wide).tolist()  # type: ignore[arg-type]
    return tuple(estimates), tuple(widths)
