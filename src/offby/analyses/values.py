"""A report of values alone, for `confidence=None`: no intervals, tests or findings."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from offby.analyses.which_metric.panel import refuse_point_metrics
from offby.analyses.which_model.relative_skill import skills_on_the_same_rows
from offby.array_types import Floats, Indices
from offby.groups import Key
from offby.inference.compare import best_first
from offby.inference.differences import difference_of, relative_change
from offby.inference.intervals import Intervals
from offby.metrics.definition import Metric
from offby.predictions import Predictions
from offby.results import Cells, Comparison, Estimate, Ranking, RelativeSkill, Report, Scores
from offby.scan.evaluator import Measurement, Notes
from offby.scan.many_groups import BlockMeasurer
from offby.scan.one_group import measure
from offby.scan.queries import ModelRows, Steps, alongside, answers, models_of, scan, together
from offby.scan.segments import SegmentBlock, are_large, group_sizes, map_blocks, rows_in

_ONE_GROUP = np.zeros(1, np.intp)


class _GroupValues(NamedTuple):
    """Some groups of a key, with their values and notes by group, model and metric."""

    codes: Indices
    values: Floats
    notes: Notes | None  # None where every value is defined

    @classmethod
    def of(cls, codes: Indices, by_model: Sequence[Sequence[Measurement]]) -> "_GroupValues":
        """The piece that holds each model's measurement of each metric."""
        shape = (len(codes), len(by_model), len(by_model[0]))
        values, notes = np.empty(shape), None
        for model, measurements in enumerate(by_model):
            for metric, measurement in enumerate(measurements):
                values[:, model, metric] = measurement.values
                if measurement.notes is not None:
                    notes = np.empty(shape, object) if notes is None else notes
                    notes[:, model, metric] = measurement.notes
        return cls(codes, values, notes)


def values_alone(
    predictions: Predictions, metrics: list[Metric], are_metrics_named: bool
) -> Report:
    """Each model's metrics over all rows and in each segment, and the gaps between the models."""
    schema, models = predictions.schema, models_of(predictions)
    refuse_point_metrics(schema, metrics)
    counting = answers(models[0].ask(*map(group_sizes, schema.by)))
    measuring = _of_one_group(models, metrics, _ONE_GROUP)
    whole, sizes = scan(predictions, alongside(measuring, counting))

    overall = _as_scores(predictions, metrics, [whole], {}, np.array([len(predictions)]))
    tables = [overall]
    for key, rows in zip(schema.by, sizes, strict=True):
        pieces = _of_each_segment(predictions, metrics, key, rows)
        tables.append(_as_scores(predictions, metrics, pieces, key.labels, rows))
    if predictions.levels:
        tables.append(_of_each_level(predictions, metrics, whole))

    ranking = _ranking(overall, metrics, predictions, are_metrics_named)
    setup = replace(
        predictions.setup,
        metrics=tuple(metric.info for metric in metrics),
        by=tuple(table.key for table in tables[1:]),
        are_metrics_named=are_metrics_named,
    )
    reference = setup.baseline or (ranking.order[0] if ranking else setup.models[0])
    return Report(
        setup,
        predictions.rows,
        resampling=None,
        estimates=Cells(Estimate, tables),
        comparisons=tuple(_gaps(overall, metrics, reference)),
        ranking=ranking,
        findings=(),
        profiles={},
        context=None,
        sample=None,
        relative_skill=_relative_skill(overall, metrics, ranking),
    )


def _relative_skill(
    overall: Scores, metrics: list[Metric], ranking: Ranking | None
) -> tuple[RelativeSkill, ...]:
    """Each model's relative skill on the ranking metric, with no interval."""
    if ranking is None:
        return ()
    ranked = metrics[overall.metrics.index(ranking.metric)]
    estimates = {
        model: Intervals.without_ends(
            overall.column("value", model, ranked.key), np.empty(1, object)
        )
        for model in overall.models
    }
    return skills_on_the_same_rows(ranked, estimates, int(overall.n[0]), design=None)


def _of_one_group(
    models: list[ModelRows], metrics: list[Metric], code: Indices
) -> Steps[_GroupValues]:
    """The values over all the rows that these models' queries see."""
    by_model = yield from together(measure(rows, metrics) for rows in models)
    return _GroupValues.of(code, by_model)


def _of_each_segment(
    predictions: Predictions, metrics: list[Metric], key: Key, sizes: Indices
) -> list[_GroupValues]:
    """The values in every segment of a key that has rows."""
    pieces = map_blocks(predictions, key, sizes, {}, partial(_of_block, metrics))
    scans = []
    for code in np.flatnonzero(are_large(sizes, predictions.schema)).tolist():
        view, size = partial(rows_in, key, code), int(sizes[code])
        models = [rows.through(view, size) for rows in models_of(predictions)]
        scans.append(_of_one_group(models, metrics, np.array([code])))
    return pieces + scan(predictions, together(scans))


def _of_block(metrics: list[Metric], segments: SegmentBlock) -> _GroupValues:
    """The values in a block of segments whose rows are all in memory."""
    measurer, models = BlockMeasurer(segments, segments.as_units), len(segments.schema.models)
    return _GroupValues.of(
        segments.codes, [measurer.measure(model, metrics) for model in range(models)]
    )


def _of_each_level(predictions: Predictions, metrics: list[Metric], lowest: _GroupValues) -> Scores:
    """The levels of a hierarchy, as the segments of one more key. `lowest` is of these rows."""
    levels = list(predictions.levels.values())
    upper_levels = levels[:-1]
    pieces = [
        scan(level, _of_one_group(models_of(level), metrics, np.array([code])))
        for code, level in enumerate(upper_levels)
    ]
    pieces.append(lowest._replace(codes=np.array([len(upper_levels)])))
    labels = {"level": np.array([*predictions.levels], object)}
    return _as_scores(predictions, metrics, pieces, labels, np.array([*map(len, levels)]))


def _as_scores(
    predictions: Predictions,
    metrics: list[Metric],
    pieces: list[_GroupValues],
    labels: dict[str, Notes],
    sizes: Indices,
) -> Scores:
    """One table of the groups that have rows, in the order of their codes."""
    has_rows = sizes > 0
    places = has_rows.cumsum() - 1
    shape = (int(places[-1]) + 1, len(predictions.schema.models), len(metrics))
    values, notes = np.empty(shape), np.broadcast_to(np.array(None), shape)
    if any(piece.notes is not None for piece in pieces):
        notes = notes.copy()
    for piece in pieces:
        values[places[piece.codes]] = piece.values
        if piece.notes is not None:
            notes[places[piece.codes]] = piece.notes
    no_ends = np.broadcast_to(np.nan, shape)
    return Scores(
        {column: texts[has_rows] for column, texts in labels.items()},
        sizes[has_rows],
        predictions.setup.models,
        tuple(metric.key for metric in metrics),
        {"value": values, "low": no_ends, "high": no_ends, "note": notes},
    )


def _ranking(
    overall: Scores, metrics: list[Metric], predictions: Predictions, are_metrics_named: bool
) -> Ranking | None:
    """The order on the first metric that every model has. With no test, none is shown worse."""
    for place, metric in enumerate(metrics):
        values = overall.figures["value"][0, :, place]
        if np.isnan(values).any():
            continue
        if predictions.schema.only_ranges and not are_metrics_named and metric.key != "wis":
            return None  # coverage alone would favour a range that is endlessly wide
        order = best_first(metric, dict(zip(overall.models, values.tolist(), strict=True)))
        return Ranking(metric.key, tuple(order), tuple(order[1:]))
    return None


def _gaps(overall: Scores, metrics: list[Metric], reference: str) -> Iterator[Comparison]:
    """Each other model's observed difference from the reference, on each metric."""
    other_models = [model for model in overall.models if model != reference]
    for metric in metrics:
        base = overall.column("value", reference, metric.key)
        for model in other_models:
            gap = difference_of(metric, overall.column("value", model, metric.key), base)
            difference, share = gap.item(), relative_change(metric, gap, base).item()
            yield Comparison(
                model,
                reference,
                metric.key,
                difference if math.isfinite(difference) else None,
                relative_difference=share if math.isfinite(share) else None,
            )
