"""Each pair of models' ratio on the rows that both have, from passes that all the pairs share."""

from collections.abc import Callable
from functools import partial
from itertools import combinations

import numpy as np

from offby.analyses.measured.overall import MeasuredStudy
from offby.analyses.which_model.relative_skill import LogRatio, log_ratio
from offby.array_types import Floats, Mask
from offby.engine.parts import Part
from offby.inference.intervals import Intervals, intervals
from offby.metrics.definition import Metric
from offby.predictions import Predictions
from offby.scan.batch import Batch
from offby.scan.evaluator import Needs, evaluate
from offby.scan.one_group import gather
from offby.scan.queries import ModelRows, Steps, models_of, scan, together

_RowTest = Callable[[Part], Mask]


def shared_counts(predictions: Predictions) -> Floats:
    """How many rows each two models both predict. The diagonal has each model's own count."""
    models = predictions.schema.models

    def counts_in(part: Part, _start: int) -> Floats:
        has_row = np.array([model.predicts(part) for model in models], np.float64)
        counts: Floats = has_row @ has_row.T
        return counts

    return predictions.store.reduce(counts_in, np.add)


def pair_ratios(
    predictions: Predictions, metric: Metric, counts: Floats, filled: MeasuredStudy
) -> list[LogRatio]:
    """The log ratio of each pair that has one. All have influences on the units of `filled`."""
    rows_by_model = models_of(predictions)
    tests = [model.predicts for model in predictions.schema.models]

    def of_pair(first: int, second: int) -> Steps[LogRatio | None]:
        """One pair's ratio, or None if the sample holds no row of both to guide a pass."""
        view = partial(_where_both, tests[first], tests[second])
        size = int(counts[first, second])
        pair = [rows_by_model[model].through(view, size) for model in (first, second)]
        if not len(pair[0].sample()):
            return None
        of_first, of_second = yield from together(_estimate(rows, metric, filled) for rows in pair)
        return log_ratio(first, second, of_first, of_second)

    pairs = [pair for pair in combinations(range(len(tests)), 2) if counts[pair]]
    ratios = scan(predictions, together(of_pair(*pair) for pair in pairs))
    return [ratio for ratio in ratios if ratio is not None]


def _where_both(first: _RowTest, second: _RowTest, batch: Batch) -> Batch:
    """The rows of a batch that two models both predict."""
    return batch.where(batch.block.column(first) & batch.block.column(second))


def _estimate(rows: ModelRows, metric: Metric, filled: MeasuredStudy) -> Steps[Intervals]:
    """A metric on some of the rows, with the influence of each unit of all the rows."""
    statistics = yield from gather(rows, Needs.of([metric], rows.extras), filled.units)
    assert statistics.unit_weights is not None
    design, sizes = filled.design_of(statistics.unit_weights), np.array([rows.size])
    measurement = evaluate(metric, statistics)
    return (yield from intervals(metric, measurement, design, sizes, filled.weighted, paired=True))
