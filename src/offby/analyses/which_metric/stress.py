"""What outliers would do to each metric: multiply some actual values, and measure again."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from offby.analyses.which_metric.panel import refuse_point_metrics
from offby.array_types import Indices
from offby.engine.parts import rows_of, size_of
from offby.engine.store import Store, sample_positions
from offby.errors import OffbyError
from offby.metrics.definition import Metric
from offby.options import Options
from offby.predictions import Predictions
from offby.results import Shift, Stress
from offby.scan.batch import Batch
from offby.scan.one_group import measure
from offby.scan.queries import models_of, scan, together

_DRAWS = 50
_SWEEP_ROWS = 20_000
_SWEEP_SHARES = (0, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5)
_ROWS_IN_A_PASS = 1 << 29  # times the draws, each of which keeps the values round its quantiles


def stress_test(predictions: Predictions, metrics: Sequence[Metric], options: Options) -> Stress:
    refuse_point_metrics(predictions.schema, metrics)
    outliers, factor, drawn = int(options.outliers), float(options.factor), predictions.store.sample
    if outliers > len(predictions):
        raise OffbyError(
            f"outliers must be a whole number from 1 to the {len(predictions):,} rows, "
            f"not {outliers!r}."
        )
    few = Store.whole(rows_of(drawn, sample_positions(size_of(drawn), _SWEEP_ROWS)))
    counts = sorted({int(share * len(few)) for share in _SWEEP_SHARES})
    swept = replace(predictions, store=few)
    return Stress(
        replace(predictions.setup, metrics=tuple(metric.info for metric in metrics)),
        predictions.rows,
        outliers,
        factor,
        _DRAWS,
        len(few),
        tuple(_shifts(predictions, metrics, outliers, factor)),
        tuple(shift for count in counts for shift in _shifts(swept, metrics, count, factor)),
    )


def _shifts(
    predictions: Predictions, metrics: Sequence[Metric], outliers: int, factor: float
) -> list[Shift]:
    """Every model meets the same corrupted rows."""
    random, models = np.random.default_rng(predictions.setup.seed), models_of(predictions)
    sizes = [0, *[outliers] * (_DRAWS if outliers else 1)]
    draws = [np.sort(random.choice(len(predictions), size, replace=False)) for size in sizes]
    # The clean sample brackets every draw, so they share each block that they leave as it is.
    views = [
        replace(data, view=partial(_corrupted, rows, factor)) for rows in draws for data in models
    ]
    step, found = max(_ROWS_IN_A_PASS // len(predictions), 1), []
    for start in range(0, len(views), step):
        own = together(measure(data, metrics) for data in views[start : start + step])
        found += [[one.value for one in measured] for measured in scan(predictions, own)]
    before, *after = np.reshape(found, (len(draws), len(models), len(metrics)))
    figures = np.array([before, *np.quantile(after, [0.5, 0.1, 0.9], axis=0)])
    return [
        Shift(
            model.name,
            metric.key,
            outliers,
            outliers / len(predictions),
            *(None if np.isnan(value) else float(value) for value in figures[:, i, j]),
        )
        for i, model in enumerate(predictions.schema.models)
        for j, metric in enumerate(metrics)
    ]


def _corrupted(rows: Indices, factor: float, batch: Batch) -> Batch:
    start = batch.block.positions_of(np.zeros(1, np.intp))[0]
    first, end = rows.searchsorted([start, start + len(batch)])
    if first == end:
        return batch
    actual = batch.actual.copy()
    actual[rows[first:end] - start] *= factor
    return batch.with_actual(actual)
