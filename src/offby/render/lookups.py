"""What every renderer looks up in a report or a gate: which models and metrics, in which order."""

from itertools import product

from offby.results import Estimate, Gate, MetricInfo, Report


def models_in_order(result: Report | Gate) -> list[str]:
    """The models from the best. Those with no rank, as in a gate, follow in their given order."""
    ranked = result.ranking.order if isinstance(result, Report) and result.ranking else ()
    return [*ranked, *(model for model in result.setup.models if model not in ranked)]


def ranking_metric(result: Report | Gate) -> MetricInfo:
    """The metric that the models are ranked by or, where they are not ranked, the first."""
    ranking = result.ranking if isinstance(result, Report) else None
    return result.setup.metric(ranking.metric if ranking else None)


def shown_metrics(result: Report | Gate) -> list[MetricInfo]:
    """The metrics that tables show: all, but for a WAPE that nobody asked for and that misleads.

    A percentage means nothing of logarithms, or of values with both signs.
    """
    context = result.context if isinstance(result, Report) else None
    shows_wape = context is None or result.setup.are_metrics_named or context.has_shares
    return [metric for metric in result.setup.metrics if shows_wape or metric.key != "wape"]


def overall_estimates(result: Report | Gate) -> dict[tuple[str, str], Estimate]:
    """The estimates over all rows, by model and metric key."""
    scores = result.estimates.tables[0]
    return {
        (model, metric): scores.cell(Estimate, 0, model, metric)
        for model, metric in product(scores.models, scores.metrics)
    }
