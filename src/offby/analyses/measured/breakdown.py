"""Estimates and comparisons for every segment of a key, as arrays."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from offby.analyses.measured.overall import FIGURES, Overall
from offby.array_types import Floats, Indices, Numbers
from offby.groups import Key
from offby.inference.dependence import Dependence
from offby.inference.design import Design
from offby.inference.differences import Difference, margin_base, relative
from offby.inference.intervals import Intervals, intervals
from offby.inference.ratios import Ratios, RowLoss, UsualLoss, ratio_figures
from offby.inference.units import Units
from offby.metrics import terms
from offby.metrics.definition import Mean, Metric
from offby.metrics.errors_in_units import MAE, MBE
from offby.results import Scores
from offby.scan.batch import ModelArrays
from offby.scan.evaluator import Measurement, Needs, evaluate
from offby.scan.many_groups import BlockMeasurer
from offby.scan.one_group import gather
from offby.scan.queries import Steps, at_once, scan, together
from offby.scan.segments import SegmentBlock, are_large, each_block, rows_in

MEAN_PREDICTION = Metric("mean prediction", Mean(terms.predicted))
Arrays = dict[str, Numbers]  # each by segment


@dataclass(frozen=True)
class ComparedModels:
    """Which models to compare with which in each segment, as one of `family` comparisons."""

    metric: Metric
    models: tuple[int, ...]
    baseline: int
    loss: RowLoss | None = None  # for the test of ratios
    family: int = 1


@dataclass(frozen=True, eq=False)
class Breakdown:
    """The segments of a key that have rows. `values` are by metric key, then segment and model."""

    key: Key
    codes: Indices
    n: Indices
    weight: Floats
    values: dict[str, Floats]
    estimates: Scores | None
    comparisons: Scores | None
    ratios: tuple[Ratios, ...] = ()  # of each paired model to the baseline


@dataclass(frozen=True, eq=False)
class _Scorer:
    """It travels to where the blocks are. Only `shown` metrics get intervals."""

    shown: list[Metric]
    metrics: list[Metric]  # those first
    pairing: ComparedModels | None
    units: Units
    dependence: Dependence
    confidence: float
    weighted: bool
    usual: tuple[UsualLoss, ...]  # of each paired model and the baseline

    def block(self, segments: SegmentBlock) -> tuple[Indices, Arrays]:
        if self.shown:
            units, shape = self.units.of_segments(segments)
        else:
            units, shape = segments.as_units, (1, 1)
        measurer = BlockMeasurer(segments, units)
        models = range(len(segments.schema.models))
        measured = (measurer.measure(model, self.metrics) for model in models)
        design = Design(measurer.unit_weights, self.units, self.dependence, self.confidence, shape)
        arrays = at_once(self.score(measured, design, segments.sizes))
        if self.pairing and self.usual:
            old, *new = (
                ModelArrays.of(segments.part, segments.schema, model).batch()
                for model in (self.pairing.baseline, *self.pairing.models)
            )
            pairs = zip(self.usual, new, strict=True)
            figures = [ratio_figures(*pair, old, segments, units, design) for pair in pairs]
            arrays["ratios"] = np.stack(figures, axis=1)
        return segments.codes, arrays

    def score(
        self, measured: Iterable[list[Measurement]], design: Design, sizes: Indices
    ) -> Steps[Arrays]:
        lines: dict[str, list[Any]] = {name: [] for name in ("values", *(f[0] for f in FIGURES))}
        paired = []
        for found in measured:
            lines["values"].append([own.values for own in found])
            for name, *_ in FIGURES:
                lines[name].append([])
            for metric, own in zip(self.shown, found, strict=False):
                is_paired = self.pairing is not None and metric.key == self.pairing.metric.key
                ends = yield from intervals(metric, own, design, sizes, self.weighted, is_paired)
                paired += [ends] * is_paired
                for name, attribute, _ in FIGURES:
                    lines[name][-1].append(getattr(ends, attribute))
        del lines["value"]
        arrays = {name: np.array(own).transpose(2, 0, 1) for name, own in lines.items() if own[0]}
        return arrays | {"weight": design.total} | self._compared(paired, design, sizes)

    def _compared(self, found: list[Intervals], design: Design, sizes: Indices) -> Arrays:
        if self.pairing is None:
            return {}
        metric, base, columns = self.pairing.metric, found[self.pairing.baseline], []
        for model in self.pairing.models:
            gap = Difference.of(metric, found[model], base, design, sizes)
            test = gap.test(self.pairing.family)
            low, high = np.where(test.low < test.high, [test.low, test.high], np.nan)
            share = relative(metric, gap.value, base.value)
            columns.append((gap.value, low, high, share, gap.verdicts(test, metric)))
        names = ("difference", "low", "high", "relative_difference", "verdict")
        stacked = (np.column_stack(own)[..., None] for own in zip(*columns, strict=True))
        return {f"paired {name}": own for name, own in zip(names, stacked, strict=True)}


def break_down(
    overall: Overall,
    key: Key,
    sizes: Indices,
    shown: Sequence[Metric],
    further: Sequence[Metric] = (),
    pairing: ComparedModels | None = None,
) -> Breakdown:
    """With intervals for `shown`, and plain values of `further`, MAE, bias and the predictions."""
    predictions, codes = overall.predictions, np.flatnonzero(sizes)
    metrics = list({m.key: m for m in (*shown, *further, MAE, MBE, MEAN_PREDICTION)}.values())
    units, confidence = overall.units.among(len(codes)), overall.design.confidence
    usual = tuple(_usual_losses(overall, pairing)) if pairing else ()
    scorer = _Scorer(
        [*shown], metrics, pairing, units, overall.dependence, confidence, overall.weighted, usual
    )
    pieces = each_block(predictions, key, sizes, units.carried if shown else {}, scorer.block)
    large = np.flatnonzero(are_large(sizes, predictions.schema)).tolist()
    scanned = (
        _large(overall, replace(scorer, units=overall.units), key, c, sizes[c]) for c in large
    )
    pieces += scan(predictions, together(scanned))

    places, arrays = np.cumsum(sizes > 0) - 1, {}
    for name, first in pieces[0][1].items():
        arrays[name] = np.empty((len(codes), *first.shape[1:]), first.dtype)
    while pieces:
        own, found = pieces.pop()
        for name, piece in found.items():
            arrays[name][places[own]] = piece

    whole = len(codes) == len(sizes)
    labels = {column: own if whole else own[codes] for column, own in key.labels.items()}
    table, estimates, comparisons = partial(Scores, labels, sizes[codes]), None, None
    if shown:
        figures = {"value": arrays["values"][..., : len(shown)]}
        figures |= {name: arrays[name] for name in ("low", "high", "note")}
        estimates = table(overall.models, tuple(metric.key for metric in shown), figures)
    values = {metric.key: arrays["values"][..., at] for at, metric in enumerate(metrics)}
    ratios: tuple[Ratios, ...] = ()
    if pairing:
        figures = {n.split()[1]: own for n, own in arrays.items() if n.startswith("paired")}
        if loss := pairing.loss:
            by_model = zip(usual, arrays["ratios"].transpose(1, 2, 0), strict=True)
            ratios = tuple(Ratios(loss.power, one.tilt, *own) for one, own in by_model)
        if pairing.loss == RowLoss.of(pairing.metric):
            rate = (1 - confidence) * len(codes) / max(pairing.family, len(codes))
            base = margin_base(pairing.metric, values[pairing.metric.key][:, pairing.baseline])
            for model, of_model in enumerate(ratios):
                columns = {name: figure[:, model, 0] for name, figure in figures.items()}
                _add_verdicts(columns, of_model, pairing.metric, base, rate)
        baseline = np.array(overall.models[pairing.baseline], object)
        figures = {"baseline": np.broadcast_to(baseline, figures["low"].shape)} | figures
        models = tuple(overall.models[model] for model in pairing.models)
        comparisons = table(models, (pairing.metric.key,), figures)
    weights = arrays["weight"]
    return Breakdown(key, codes, sizes[codes], weights, values, estimates, comparisons, ratios)


@np.errstate(all="ignore")
def _usual_losses(overall: Overall, pairing: ComparedModels) -> list[UsualLoss]:
    if pairing.loss is None:
        return []
    old = overall.sample(pairing.baseline)
    return [UsualLoss.of(pairing.loss.term, overall.sample(m), old) for m in pairing.models]


def _add_verdicts(
    columns: Arrays, ratios: Ratios, metric: Metric, base: Floats, rate: float
) -> None:
    """Where only the ratio decides, it also gives the end of the interval that is nearer 0."""
    # To miss a segment that got worse costs more, so it gets more of the false discovery rate.
    for side, verdict, share in ((1, "worse", 0.7), (-1, "better", 0.3)):
        sign = -side if metric.better == "higher" else side
        near = sign * base * side * (ratios.least(0, share * rate, side) - 1)
        is_new = (sign * near > 0) & (columns["verdict"] == "undecided")
        is_new &= sign * columns["difference"] > 0
        columns["verdict"][is_new] = verdict
        has_ends = is_new & ~np.isnan(columns["low"])
        columns["low" if sign > 0 else "high"][has_ends] = near[has_ends]


def _large(
    overall: Overall, scorer: _Scorer, key: Key, code: int, size: int
) -> Steps[tuple[Indices, Arrays]]:
    """A group too large to sort is scanned, as all the rows are."""
    view, units = partial(rows_in, key, code), overall.units
    statistics = yield from together(
        gather(data.through(view, int(size)), Needs.of(scorer.metrics, data.extras), units)
        for data in overall.data
    )
    weights = statistics[0].unit_weights
    measured = [[evaluate(m, of_model) for m in scorer.metrics] for of_model in statistics]
    arrays = yield from scorer.score(measured, overall.design_of(weights), np.array([size]))
    if scorer.usual:  # so many rows need no test but that of the difference
        arrays["ratios"] = np.full((1, len(scorer.usual), Ratios.FIGURES), np.nan)
    return np.array([code]), arrays
