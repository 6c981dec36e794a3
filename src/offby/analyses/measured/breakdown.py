"""Estimates and comparisons for every segment of a key, as arrays."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from offby.analyses.measured.overall import MeasuredStudy
from offby.analyses.measured.segment_figures import (
    GapFigures,
    IntervalFigures,
    SegmentFigures,
    join_pieces,
)
from offby.array_types import Floats, Indices, Numbers, Objects
from offby.groups import Key
from offby.inference.dependence import Dependence
from offby.inference.design import Design
from offby.inference.differences import Difference, margin_base, relative_change
from offby.inference.intervals import Intervals, intervals
from offby.inference.ratios import Ratios, RowLoss, UsualLoss, ratio_figures
from offby.inference.units import Units
from offby.metrics import terms
from offby.metrics.catalogue import without_repeats
from offby.metrics.definition import Mean, Metric
from offby.metrics.errors_in_units import MAE, MBE
from offby.results import Scores
from offby.scan.batch import ModelArrays
from offby.scan.evaluator import Measurement, Needs, evaluate
from offby.scan.many_groups import BlockMeasurer
from offby.scan.one_group import gather
from offby.scan.queries import Steps, at_once, scan, together
from offby.scan.segments import SegmentBlock, are_large, map_blocks, rows_in
from offby.scan.totals import Codes, Runs

MEAN_PREDICTION = Metric("mean prediction", Mean(terms.predicted))
# Shares of the false discovery rate. To miss a segment that got worse costs more.
_RATE_FOR_WORSE, _RATE_FOR_BETTER = 0.7, 0.3


@dataclass(frozen=True)
class ComparedModels:
    """Which models to compare with a baseline in each segment, and on which metric."""

    metric: Metric
    models: tuple[int, ...]  # places in the schema, as is `baseline`
    baseline: int
    loss: RowLoss | None = None  # for the test of ratios; without one, there is no such test
    family: int = 1  # how many comparisons, over all keys, share the false alarms


@dataclass(frozen=True, eq=False)
class Breakdown:
    """The figures of each segment of a key that has rows, in the order of their codes."""

    key: Key
    codes: Indices
    n: Indices  # each segment's rows
    weight: Floats  # and their total weight
    values: dict[str, Floats]  # by metric key, and then by segment and model
    estimates: Scores | None  # with intervals, where some metrics are shown
    comparisons: Scores | None  # where some models are compared
    ratios: tuple[Ratios, ...] = ()  # of each compared model's loss to the baseline's


@dataclass(frozen=True, eq=False)
class _SegmentScorer:
    """The settings and steps that turn whole segments into their figures.

    It travels to the processes that hold the rows, so it must hold no store.
    """

    shown: list[Metric]  # those that get intervals
    metrics: list[Metric]  # all that get values, with the shown ones first
    pairing: ComparedModels | None
    units: Units
    dependence: Dependence
    confidence: float
    weighted: bool
    usual_losses: tuple[UsualLoss, ...]  # for each compared model, where ratios are tested

    def score_block(self, segments: SegmentBlock) -> SegmentFigures:
        """The figures of a block of segments whose rows are all in memory."""
        if self.shown:
            units, shape = self.units.of_segments(segments)
        else:  # values alone need no units within a segment
            units, shape = segments.as_units, (1, 1)
        measurer = BlockMeasurer(segments, units)
        models = range(len(segments.schema.models))
        # Lazily, so that the models' sorted rows are not all held at once.
        measured = (measurer.measure(model, self.metrics) for model in models)
        design = Design(measurer.unit_weights, self.units, self.dependence, self.confidence, shape)
        figures = at_once(self.score(measured, design, segments.codes, segments.sizes))
        return figures._replace(ratios=self._ratios(segments, units, design))

    def score(
        self, measured: Iterable[list[Measurement]], design: Design, codes: Indices, sizes: Indices
    ) -> Steps[SegmentFigures]:
        """Some segments' values, intervals and gaps, from each model's measurement of `metrics`."""
        values: list[list[Floats]] = []  # by model and metric, as are the next three
        lows: list[list[Floats]] = []
        highs: list[list[Floats]] = []
        notes: list[list[Objects]] = []
        of_compared_metric: list[Intervals] = []  # by model. Only these keep their influences
        for measurements in measured:
            values.append([measurement.values for measurement in measurements])
            lows.append([])
            highs.append([])
            notes.append([])
            for metric, measurement in zip(self.shown, measurements, strict=False):
                is_compared = self.pairing is not None and metric.key == self.pairing.metric.key
                interval = yield from intervals(
                    metric, measurement, design, sizes, self.weighted, is_compared
                )
                lows[-1].append(interval.low)
                highs[-1].append(interval.high)
                notes[-1].append(interval.notes)
                if is_compared:
                    of_compared_metric.append(interval)

        ends = None
        if self.shown:
            ends = IntervalFigures(_by_segment(lows), _by_segment(highs), _by_segment(notes))
        gaps = _gaps(self.pairing, of_compared_metric, design, sizes) if self.pairing else None
        return SegmentFigures(
            codes,
            weight=design.group_weights,
            values=_by_segment(values),
            intervals=ends,
            gaps=gaps,
        )

    def _ratios(self, segments: SegmentBlock, units: Runs | Codes, design: Design) -> Floats | None:
        """What the test of ratios needs of a block, by segment and compared model, if it is run."""
        if self.pairing is None or not self.usual_losses:
            return None
        baseline_rows, *compared_rows = (
            ModelArrays.of(segments.part, segments.schema, model).batch()
            for model in (self.pairing.baseline, *self.pairing.models)
        )
        by_model = [
            ratio_figures(usual_loss, rows, baseline_rows, segments, units, design)
            for usual_loss, rows in zip(self.usual_losses, compared_rows, strict=True)
        ]
        return np.stack(by_model, axis=1)


def break_down(
    overall: MeasuredStudy,
    key: Key,
    sizes: Indices,
    shown: Sequence[Metric],
    further: Sequence[Metric] = (),
    pairing: ComparedModels | None = None,
) -> Breakdown:
    """Every model's figures in each segment of a key. `sizes` are the rows of each of its codes.

    The `shown` metrics get intervals. The `further` ones get values alone, as do MAE, bias and
    the mean prediction, which findings need. The metric of a `pairing` must be among those shown.
    """
    scorer = _SegmentScorer(
        shown=[*shown],
        metrics=without_repeats([*shown, *further, MAE, MBE, MEAN_PREDICTION]),
        pairing=pairing,
        units=overall.units.for_segments(int(np.count_nonzero(sizes))),
        dependence=overall.dependence,
        confidence=overall.design.confidence,
        weighted=overall.weighted,
        usual_losses=_usual_losses(overall, pairing) if pairing else (),
    )
    figures = _score_segments(overall, scorer, key, sizes)
    codes, rows = figures.codes, sizes[figures.codes]
    labels = key.labels
    if len(codes) < len(sizes):
        labels = {column: texts[codes] for column, texts in labels.items()}
    values = {metric.key: figures.values[..., place] for place, metric in enumerate(scorer.metrics)}

    estimates = None
    if figures.intervals is not None:
        columns = {"value": figures.values[..., : len(shown)]} | figures.intervals._asdict()
        shown_keys = tuple(metric.key for metric in shown)
        estimates = Scores(labels, rows, overall.models, shown_keys, columns)

    comparisons = None
    ratios: tuple[Ratios, ...] = ()
    if pairing is not None:
        assert figures.gaps is not None
        ratios = _as_ratios(figures.ratios, pairing.loss, scorer.usual_losses)
        if pairing.loss == RowLoss.of(pairing.metric):  # or the ratios are of another metric
            baseline_values = values[pairing.metric.key][:, pairing.baseline]
            _decide_by_ratios(figures.gaps, ratios, pairing, baseline_values, overall.design.alpha)
        comparisons = _as_comparisons(figures.gaps, pairing, overall.models, labels, rows)
    return Breakdown(
        key,
        codes,
        n=rows,
        weight=figures.weight,
        values=values,
        estimates=estimates,
        comparisons=comparisons,
        ratios=ratios,
    )


def _score_segments(
    overall: MeasuredStudy, scorer: _SegmentScorer, key: Key, sizes: Indices
) -> SegmentFigures:
    """The figures of all a key's segments: most in shuffled blocks, and large ones by a scan."""
    predictions = overall.predictions
    carried = scorer.units.carried_columns if scorer.shown else {}
    pieces = map_blocks(predictions, key, sizes, carried, scorer.score_block)
    large_codes = np.flatnonzero(are_large(sizes, predictions.schema)).tolist()
    scans = (_score_large_segment(overall, scorer, key, code, sizes[code]) for code in large_codes)
    pieces += scan(predictions, together(scans))
    return join_pieces(pieces, sizes)


def _score_large_segment(
    overall: MeasuredStudy, scorer: _SegmentScorer, key: Key, code: int, size: int
) -> Steps[SegmentFigures]:
    """The figures of one segment that is too large to sort. It is scanned, as all the rows are."""
    view = partial(rows_in, key, code)
    statistics_by_model = yield from together(
        gather(rows.through(view, int(size)), Needs.of(scorer.metrics, rows.extras), overall.units)
        for rows in overall.rows_by_model
    )
    measured = [
        [evaluate(metric, statistics) for metric in scorer.metrics]
        for statistics in statistics_by_model
    ]
    unit_weights = statistics_by_model[0].unit_weights
    assert unit_weights is not None
    design = overall.design_of(unit_weights)
    figures = yield from scorer.score(measured, design, np.array([code]), np.array([size]))
    if not scorer.usual_losses:
        return figures
    # So many rows need no test but that of the difference.
    return figures._replace(ratios=np.full((1, len(scorer.usual_losses), Ratios.FIGURES), np.nan))


def _by_segment(by_model_and_metric: Sequence[Sequence[Numbers]]) -> Numbers:
    """Arrays with a figure for each segment, as one array by segment, model and metric."""
    return np.array(by_model_and_metric).transpose(2, 0, 1)


def _gaps(
    pairing: ComparedModels, by_model: list[Intervals], design: Design, sizes: Indices
) -> GapFigures:
    """Each compared model's paired difference from the baseline in some segments, and its test."""
    metric, baseline = pairing.metric, by_model[pairing.baseline]
    by_compared_model = []
    for model in pairing.models:
        gap = Difference.of(metric, by_model[model], baseline, design, sizes)
        test = gap.test(pairing.family)
        low, high = np.where(test.low < test.high, [test.low, test.high], np.nan)
        share = relative_change(metric, gap.value, baseline.value)
        by_compared_model.append((gap.value, low, high, share, gap.verdicts(test, metric)))
    by_figure = zip(*by_compared_model, strict=True)
    return GapFigures(*(np.column_stack(columns)[..., None] for columns in by_figure))


@np.errstate(all="ignore")
def _usual_losses(overall: MeasuredStudy, pairing: ComparedModels) -> tuple[UsualLoss, ...]:
    """For each compared model, the loss that is usual for it and the baseline at each prediction.

    They come from the sample. The test of ratios divides by them, so that large rows do not rule.
    """
    if pairing.loss is None:
        return ()
    term, baseline = pairing.loss.term, overall.sample(pairing.baseline)
    return tuple(UsualLoss.of(term, overall.sample(model), baseline) for model in pairing.models)


def _as_ratios(
    figures: Floats | None, loss: RowLoss | None, usual_losses: tuple[UsualLoss, ...]
) -> tuple[Ratios, ...]:
    """The test of ratios for each compared model, from any `SegmentFigures.ratios`."""
    if figures is None or loss is None:
        return ()
    by_model = zip(usual_losses, figures.transpose(1, 2, 0), strict=True)
    return tuple(Ratios(loss.power, usual_loss.tilt, *arrays) for usual_loss, arrays in by_model)


def _decide_by_ratios(
    gaps: GapFigures,
    ratios_by_model: tuple[Ratios, ...],
    pairing: ComparedModels,
    baseline_values: Floats,
    alpha: float,
) -> None:
    """Settle, in place, the undecided segments where the more powerful test of ratios is sure.

    The ratio's bound then replaces the end of the interval that is nearer 0, so that the interval
    agrees with the verdict.
    """
    metric, segments = pairing.metric, len(baseline_values)
    rate = alpha * segments / max(pairing.family, segments)  # this key's false discovery rate
    base = margin_base(metric, baseline_values)
    sides = ((1, "worse", _RATE_FOR_WORSE), (-1, "better", _RATE_FOR_BETTER))
    for model, ratios in enumerate(ratios_by_model):
        gap = gaps.of_model(model)
        for side, verdict, share_of_rate in sides:
            sign = -side if metric.better == "higher" else side  # of a difference on this side
            near_end = sign * base * side * (ratios.shown_bound(0, share_of_rate * rate, side) - 1)
            is_settled = (sign * near_end > 0) & (gap.verdict == "undecided")
            is_settled &= sign * gap.difference > 0
            gap.verdict[is_settled] = verdict
            has_interval = is_settled & ~np.isnan(gap.low)
            ends = gap.low if sign > 0 else gap.high
            ends[has_interval] = near_end[has_interval]


def _as_comparisons(
    gaps: GapFigures,
    pairing: ComparedModels,
    models: tuple[str, ...],
    labels: dict[str, Objects],
    rows: Indices,
) -> Scores:
    """The gaps as a result's table, whose cells are `SegmentComparison`s."""
    baseline = np.array(models[pairing.baseline], object)
    figures = {"baseline": np.broadcast_to(baseline, gaps.low.shape)} | gaps._asdict()
    compared = tuple(models[model] for model in pairing.models)
    return Scores(labels, rows, compared, (pairing.metric.key,), figures)
