"""Which keys a report breaks the rows down by, and what it wants of each."""

from dataclasses import dataclass, replace

import numpy as np

from offby.analyses.measured.breakdown import Breakdown, ComparedModels, break_down
from offby.analyses.measured.overall import Overall
from offby.analyses.measured.series import OWN_LEVEL, metric_for_series
from offby.analyses.which_model.worsening import suspect_keys
from offby.array_types import Indices
from offby.groups import Key
from offby.inference.ratios import RowLoss
from offby.metrics.definition import Metric
from offby.results import Scores
from offby.scan.queries import answers, scan
from offby.scan.segments import group_sizes


@dataclass(frozen=True, eq=False)
class Breakdowns:
    by_key: dict[Key, Breakdown]
    estimates: list[Scores]
    comparisons: list[Scores]
    series: Breakdown | None
    splits: Breakdown | None


def break_down_all(
    overall: Overall,
    sizes: dict[Key, Indices],
    metrics: list[Metric],
    ranked: Metric,
    order: list[str],
    honest: list[Key],
) -> Breakdowns:
    """An explored key is broken down only where a model seems worse in some of its segments."""
    predictions, schema = overall.predictions, overall.predictions.schema
    fits = schema.refits.key if schema.refits else None
    explored = [key for key in honest if key in schema.explored]
    pairing = _pairing(overall, ranked, order)
    suspects = suspect_keys(overall, explored, pairing) if pairing else []
    if pairing:
        segments = sum(np.count_nonzero(sizes[key]) for key in schema.by) + sum(map(len, explored))
        pairing = replace(pairing, family=int(segments) * len(pairing.models))

    counts = scan(predictions, answers(overall.data[0].ask(*map(group_sizes, suspects))))
    sizes, found = sizes | dict(zip(suspects, counts, strict=True)), {}
    for key, own in sizes.items():
        shown = metrics if key in schema.by else [ranked] * (key in suspects)
        further = [*metrics] if key is fits else []
        if key is schema.series:
            further += [metric_for_series(ranked), *[OWN_LEVEL] * (schema.scale is None)]
        found[key] = break_down(overall, key, own, shown, further, pairing if shown else None)

    def is_news(table: Scores | None, key: Key) -> bool:
        return table is not None and (key in schema.by or table.any_worse().any())

    return Breakdowns(
        {key: own for key, own in found.items() if key in honest},
        [table for key in schema.by if (table := found[key].estimates)],
        [own.comparisons for key, own in found.items() if is_news(own.comparisons, key)],  # type: ignore[misc]
        found[schema.series] if schema.series else None,
        found[fits] if fits else None,
    )


def _pairing(overall: Overall, ranked: Metric, order: list[str]) -> ComparedModels | None:
    """Every model against the baseline or, without one, the leader against the runner-up."""
    models, baseline = overall.models, overall.predictions.setup.baseline
    if len(order) < 2:
        return None
    compared = [m for m in models if m != baseline] if baseline else order[:1]
    indexes = tuple(map(models.index, compared))
    return ComparedModels(ranked, indexes, models.index(baseline or order[1]), RowLoss.of(ranked))
