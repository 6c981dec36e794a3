"""Choose a correction, judged on rows that it was not fitted to."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from offby import wording
from offby.analyses.measured.overall import Overall, Study
from offby.array_types import Floats, Mask
from offby.engine import threads
from offby.engine.parts import Part, rows_of
from offby.engine.store import Store
from offby.errors import OffbyError, counted
from offby.inference.compare import Basis, Comparer
from offby.inference.differences import margin_base
from offby.inference.units import FEWEST_UNITS
from offby.metrics.definition import Metric
from offby.metrics.errors_in_units import MBE, RMSE
from offby.predictions import Model, Predictions
from offby.repair.aim import Aim
from offby.repair.fits import fit_each, rows_needed
from offby.repair.folds import Folds
from offby.results import Comparison, Estimate
from offby.results.calibration import Correction, Method
from offby.scan.batch import Batch, effective_count
from offby.scan.queries import scan

_FOLDS = 5
_WORTHWHILE = 0.005  # of the metric

Split = tuple[Batch, Mask, Mask]  # the rows to fit on, which they are, and which are held out


@dataclass(frozen=True, eq=False)
class Choice:
    """Estimates and gains are on held-out rows, and name a method as their model."""

    method: Method
    correction: Correction  # fitted to all the rows
    fits: list[Correction]  # to those of each split
    aim: Aim
    metrics: list[Metric]
    estimates: tuple[Estimate, ...]
    gains: tuple[Comparison, ...]
    overall: Overall
    rows: Batch
    folds: Folds
    splits: list[Split]


@np.errstate(all="ignore")
def choice_for(
    predictions: Predictions,
    metrics: Sequence[Metric],
    level: float,
    independent: bool,
    never_negative: bool,
) -> Choice:
    """For the first model and the first metric, from the sample."""
    model, store = predictions.schema.models[0], predictions.store
    sample = _on(predictions, store.sample, [Model(model.name, model.point)])
    overall = scan(sample, Study.of(sample, independent).measure(metrics))
    overall.measured[0][metrics[0].key].required()
    drawn = overall.sample()
    rows = Batch(drawn.actual, drawn.predicted, drawn.weight)
    _require_rows(rows, level)
    aim = Aim.of(metrics[0], rows)

    def fit_to(chosen: Batch) -> dict[Method, Correction]:
        corrections = fit_each(chosen, aim).items()
        return {m: replace(each, never_negative=never_negative) for m, each in corrections}

    folds = Folds.of(overall, drawn, _FOLDS)
    splits = [(rows.where(fitted), fitted, held) for fitted, held in folds]
    to_all_rows, *by_split = threads.each(fit_to, [rows, *(split[0] for split in splits)])
    fits = {method: [corrections[method] for corrections in by_split] for method in by_split[0]}
    corrected: dict[str, Floats] = {method: rows.predicted.copy() for method in fits}
    for method, found in fits.items():
        for correction, (_, _, held) in zip(found, splits, strict=True):
            corrected[method][held] = correction(rows.predicted[held])
    corrected = {method: own for method, own in corrected.items() if np.isfinite(own).all()}
    judged = held_out_survey(
        overall, folds.judged, corrected, [Model(name, name) for name in corrected]
    )
    # Any correction removes a bias, so RMSE chooses among those that do.
    ranked = RMSE if metrics[0].key in wording.BIASES else metrics[0]
    shown = list({metric.key: metric for metric in (*metrics, ranked, MBE)}.values())
    held_out = scan(judged.predictions, judged.measure(shown))
    scores = scan(judged.predictions, held_out.intervals(shown))
    count = len(judged.predictions)
    basis = Basis(held_out.design, scores)
    comparer = Comparer(
        basis, lambda *_: basis, lambda a, b: np.array_equal(corrected[a], corrected[b])
    )
    gains = [_against(comparer, metrics[0], m, "none") for m in corrected if m != "none"]
    least = _WORTHWHILE * margin_base(metrics[0], held_out.values(metrics[0].key)["none"])
    worthy = [g.model for g in gains if g.verdict == "better" and abs(g.difference or 0) >= least]
    method = _simplest(comparer, ranked, worthy)
    estimates = (
        scores[m.key][own].estimate(own, m.key, {}, count) for own in corrected for m in shown
    )
    return Choice(
        method,
        to_all_rows[method],
        fits[method],
        aim,
        shown,
        (*estimates,),
        (*gains,),
        overall,
        rows,
        folds,
        splits,
    )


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


def held_out_survey(overall: Overall, chosen: Mask, columns: Part, models: list[Model]) -> Study:
    """The held-out rows with further columns, in units of the same kind as all rows."""
    units, part = overall.units, overall.predictions.store.sample | columns
    found = _on(overall.predictions, rows_of(part, np.flatnonzero(chosen)), models)
    cluster = units.clusters.identifier if units.clusters else None
    found = replace(found, schema=replace(found.schema, cluster=cluster, identifiers=()))
    return Study.of(found, units.structure == "independent")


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
