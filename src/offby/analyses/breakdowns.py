"""Which keys a report breaks the rows down by, and what it wants of each."""

from dataclasses import dataclass, replace

import numpy as np

from offby.analyses.measured.breakdown import Breakdown, ComparedModels, break_down
from offby.analyses.measured.overall import MeasuredStudy
from offby.analyses.measured.series import MEDIAN_GUESS_MAE, metric_for_series
from offby.analyses.which_model.ranking import ModelOrder
from offby.analyses.which_model.worsening import suspect_keys
from offby.array_types import Indices
from offby.groups import Key
from offby.inference.ratios import RowLoss
from offby.metrics.definition import Metric
from offby.predictions import Schema
from offby.results import Scores
from offby.scan.queries import answers, scan
from offby.scan.segments import group_sizes


@dataclass(frozen=True, eq=False)
class Breakdowns:
    """All of a report's figures by segment, sorted by what they are used for."""

    by_key: dict[Key, Breakdown]  # of the keys that findings may name
    estimates: list[Scores]  # a table for each key in `by`
    comparisons: list[Scores]  # the same, and for an explored key with a segment that got worse
    series: Breakdown | None
    splits: Breakdown | None  # by fit of the models: a fold or a seed


def break_down_all(
    overall: MeasuredStudy, sizes: dict[Key, Indices], order: ModelOrder, searched_keys: list[Key]
) -> Breakdowns:
    """The breakdowns by each key in `sizes`, which holds the rows of every segment.

    A breakdown takes a shuffle, so an explored key gets one only where the sample hints that a
    model is worse in some of its segments. `searched_keys` are those that findings may name.
    """
    predictions, schema = overall.predictions, overall.predictions.schema
    explored = [key for key in searched_keys if key in schema.explored]
    pairing = _models_to_compare(overall, order)
    suspects: list[Key] = []
    if pairing:
        suspects = suspect_keys(overall, explored, pairing)
        # Every explored segment counts as a test, since the suspects were picked from them all.
        segments = sum(np.count_nonzero(sizes[key]) for key in schema.by) + sum(map(len, explored))
        pairing = replace(pairing, family=int(segments) * len(pairing.models))
    suspect_sizes = scan(
        predictions, answers(overall.rows_by_model[0].ask(*map(group_sizes, suspects)))
    )
    sizes = sizes | dict(zip(suspects, suspect_sizes, strict=True))

    by_key: dict[Key, Breakdown] = {}
    for key, segment_sizes in sizes.items():
        shown: list[Metric] = []
        if key in schema.by:
            shown = order.metrics
        elif key in suspects:
            shown = [order.ranked]
        by_key[key] = break_down(
            overall,
            key,
            segment_sizes,
            shown=shown,
            further=_metrics_without_intervals(key, schema, order),
            pairing=pairing if shown else None,
        )

    return Breakdowns(
        by_key={key: breakdown for key, breakdown in by_key.items() if key in searched_keys},
        estimates=[table for key in schema.by if (table := by_key[key].estimates)],
        comparisons=_comparisons_to_report(by_key, schema),
        series=by_key[schema.series] if schema.series else None,
        splits=by_key[schema.refits.key] if schema.refits else None,
    )


def _models_to_compare(overall: MeasuredStudy, order: ModelOrder) -> ComparedModels | None:
    """The pairs to compare in each segment, or None for a lone model.

    Every model is set against the baseline or, without one, the leader against the runner-up.
    """
    models, baseline = overall.models, overall.predictions.setup.baseline
    if len(order.best_first) < 2:
        return None
    if baseline:
        compared = [model for model in models if model != baseline]
    else:
        compared, baseline = order.best_first[:1], order.best_first[1]
    return ComparedModels(
        metric=order.ranked,
        models=tuple(map(models.index, compared)),
        baseline=models.index(baseline),
        loss=RowLoss.of(order.ranked),
    )


def _metrics_without_intervals(key: Key, schema: Schema, order: ModelOrder) -> list[Metric]:
    """The metrics whose plain values are needed for each fit or each series, if the key is one."""
    metrics: list[Metric] = []
    if schema.refits and key is schema.refits.key:
        metrics += order.metrics
    if key is schema.series:
        metrics.append(metric_for_series(order.ranked))
        if schema.scale is None:  # with a history, the naive forecast is the yardstick
            metrics.append(MEDIAN_GUESS_MAE)
    return metrics


def _comparisons_to_report(by_key: dict[Key, Breakdown], schema: Schema) -> list[Scores]:
    """The comparisons of the keys that were asked for, and of others where a segment got worse."""
    tables = []
    for key, breakdown in by_key.items():
        table = breakdown.comparisons
        if table is not None and (key in schema.by or table.any_worse().any()):
            tables.append(table)
    return tables
