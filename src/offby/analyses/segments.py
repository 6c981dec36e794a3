"""Estimates and comparisons for every segment of a key, as arrays."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from offby.analyses.overall import FIGURES, Overall
from offby.groups import Key
from offby.inference.dependence import Dependence
from offby.inference.design import Design
from offby.inference.differences import Difference, relative
from offby.inference.intervals import Intervals, intervals
from offby.inference.units import Units
from offby.metrics import terms
from offby.metrics.definition import Floats, Mean, Metric
from offby.metrics.errors_in_units import MAE, MBE
from offby.results import Scores
from offby.scan.batch import Batch, Indices
from offby.scan.grouped import Measurements, Measurer
from offby.scan.queries import Steps, at_once, scan, together
from offby.scan.segments import Segments, are_large, each_block
from offby.scan.totals import Codes
from offby.scan.values import measure

MEAN_PREDICTION = Metric("mean prediction", Mean(terms.predicted))
Arrays = dict[str, NDArray[Any]]  # each by segment


@dataclass(frozen=True)
class Pairing:
    """Which models to compare with which in each segment, as one of `family` comparisons."""

    metric: Metric
    models: tuple[int, ...]
    baseline: int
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


@dataclass(frozen=True, eq=False)
class _Scorer:
    """It travels to where the blocks are. Only `shown` metrics get intervals."""

    shown: list[Metric]
    metrics: list[Metric]  # those first
    pairing: Pairing | None
    units: Units
    dependence: Dependence
    confidence: float
    weighted: bool

    def block(self, segments: Segments) -> tuple[Indices, Arrays]:
        count = len(segments.sizes)
        if self.shown:
            units, shape = self.units.of_segments(segments)
        else:
            units, shape = Codes(np.arange(count).repeat(segments.sizes), count), (1, 1)
        measurer = Measurer(segments, units)
        models = range(len(segments.schema.models))
        measured = (measurer.measure(model, self.metrics) for model in models)
        return segments.codes, at_once(
            self.score(measured, measurer.weights, segments.sizes, shape)
        )

    def score(
        self,
        measured: Iterable[list[Measurements]],
        weights: Floats,
        sizes: Indices,
        shape: tuple[int, int],
    ) -> Steps[Arrays]:
        design = Design(weights, self.units, self.dependence, self.confidence, shape)
        lines: dict[str, list[Any]] = {name: [] for name in ("values", *(f[0] for f in FIGURES))}
        paired = []
        for found in measured:
            lines["values"].append([own.value for own in found])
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
    pairing: Pairing | None = None,
) -> Breakdown:
    """With intervals for `shown`, and plain values of `further`, MAE, bias and the predictions."""
    predictions, codes = overall.predictions, np.flatnonzero(sizes)
    metrics = list({m.key: m for m in (*shown, *further, MAE, MBE, MEAN_PREDICTION)}.values())
    units, confidence = overall.units.among(len(codes)), predictions.setup.confidence
    scorer = _Scorer(
        [*shown], metrics, pairing, units, overall.dependence, confidence, overall.weighted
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
    if pairing:
        figures = {n.split()[1]: own for n, own in arrays.items() if n.startswith("paired")}
        baseline = np.array(overall.models[pairing.baseline], object)
        figures = {"baseline": np.broadcast_to(baseline, figures["low"].shape)} | figures
        models = tuple(overall.models[model] for model in pairing.models)
        comparisons = table(models, (pairing.metric.key,), figures)
    values = {metric.key: arrays["values"][..., at] for at, metric in enumerate(metrics)}
    return Breakdown(key, codes, sizes[codes], arrays["weight"], values, estimates, comparisons)


def rows_in(key: Key, code: int, batch: Batch) -> Batch:
    return batch.where(batch.block.column(key.codes) == code)


def _large(
    overall: Overall, scorer: _Scorer, key: Key, code: int, size: int
) -> Steps[tuple[Indices, Arrays]]:
    """A group too large to sort is scanned, as all the rows are."""
    view, units = partial(rows_in, key, code), overall.units
    own = (measure(data.through(view, int(size)), scorer.metrics, units) for data in overall.data)
    found = yield from together(own)
    weights = next(one.totals[-1:] for one in found[0] if one.totals is not None)
    measured = [[*map(Measurements.of, own)] for own in found]
    return np.array([code]), (
        yield from scorer.score(measured, weights, np.array([size]), units.shape)
    )
