"""Which metrics a report gives, and which of them ranks."""

from collections.abc import Iterable

from offby import wording
from offby.errors import OffbyError
from offby.metrics import ranges
from offby.metrics.catalogue import DEFAULT_PANEL, choose_metrics, find_metric
from offby.metrics.definition import Metric, central_levels, rounded_level
from offby.options import Options
from offby.predictions import Model, Predictions, Schema
from offby.scan.batch import mostly_zero

_MOST_RANGES = 2
_USUAL_LEVELS = (0.9, 0.5, 0.8, 0.95)


def require_history(metrics: list[Metric], options: Options) -> None:
    scaled = [metric.label for metric in metrics if metric.needs_history]
    if scaled and options.sum_to:
        raise OffbyError(
            f"{scaled[0]} has no scale for sums, as the history is not summed. Use wape."
        )
    if options.history is None and (scaled or options.season > 1):
        raise OffbyError(
            f"{(scaled or ['MASE'])[0]} and season need the training values. Give them with "
            "--history FILE (history= in Python), or use wape for a metric that is free of scale."
        )


def require_points(schema: Schema, task: str, way_out: str) -> None:
    """Refuse a task that needs a point prediction, where some model gives only a range."""
    if names := [wording.short(model.name) for model in schema.models if model.only_range]:
        raise OffbyError(
            f"{task} needs a point prediction or a median, and {wording.joined(names)} "
            f"{'gives' if len(names) == 1 else 'give'} only a range. {way_out}"
        )


def refuse_point_metrics(schema: Schema, metrics: Iterable[Metric]) -> None:
    """Refuse any metric that would score the middle of a range as if it were a prediction."""
    bare = [model for model in schema.models if model.only_range]
    for metric in metrics:
        if any(_reads_point(metric, model) for model in bare):
            key = "wis" if all(model.quantiles for model in bare) else "coverage"
            way_out = f"Name a metric of ranges, such as {key}"
            if len(bare) < len(schema.models):
                way_out += ", with --metric, or score the models apart with --predicted"
            require_points(schema, metric.label, f"{way_out}.")


def _reads_point(metric: Metric, model: Model) -> bool:
    name, _, level = metric.key.partition("@")
    if name in ("pinball", "d2_pinball"):
        return rounded_level(level) not in model.quantiles
    return metric.needs is None or metric.needs_history


def is_mostly_zero(predictions: Predictions) -> bool:
    """Whether most of the actual values are 0, by the sample."""
    sample, schema = predictions.store.sample, predictions.schema
    return mostly_zero(sample[schema.actual], sample.get(schema.weight))


def ranking_metric(predictions: Predictions) -> Metric:
    """The metric that ranks the models where the user names none."""
    if not any(model.has_point for model in predictions.schema.models):
        return ranges.WIS
    return find_metric("rmse" if is_mostly_zero(predictions) else "mae")


def default_panel(predictions: Predictions) -> list[Metric]:
    """The metrics of a report where the user names none. The first ranks."""
    schema, first = predictions.schema, ranking_metric(predictions)
    if schema.only_ranges and first is ranges.WIS:
        keys = [] if all(model.bounds for model in schema.models) else [first.key]
    else:
        keys = [first.key, *DEFAULT_PANEL, *["relative_bias"] * is_mostly_zero(predictions)]
        keys += ["mase"] * (schema.scale is not None)
    models = range(len(schema.models))
    levels = {level for model in models for level in central_levels(schema.extras(model))}
    stated = sorted(filter(None, levels), key=lambda own: (_place(own), -own))[:_MOST_RANGES]
    for level in (*sorted(stated), *[None] * (None in levels)):
        keys += [ranges.coverage(level).key, ranges.width(level).key]
    return choose_metrics(keys + ["wis"] * any(model.quantiles for model in schema.models))


def _place(level: float) -> int:
    return _USUAL_LEVELS.index(level) if level in _USUAL_LEVELS else len(_USUAL_LEVELS)
