"""The order of the models, and their comparisons over all rows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from offby.analyses.measured.breakdown import Breakdown
from offby.analyses.measured.overall import Overall
from offby.analyses.which_model.verdict_basis import Layers
from offby.inference.compare import Comparer, best_first
from offby.metrics.definition import Metric
from offby.results import Comparison, Ranking


def first_defined(overall: Overall, metrics: Sequence[Metric]) -> Metric | None:
    """The first that has a value for every model."""
    return next((m for m in metrics if not np.isnan([*overall.values(m.key).values()]).any()), None)


def compare_models(
    overall: Overall,
    layers: Layers,
    metrics: Sequence[Metric],
    ranked: Metric,
    splits: Breakdown | None,
) -> tuple[Ranking, list[Comparison]]:
    """Each model against the baseline or, without one, the leader."""
    predictions, setup = overall.predictions, overall.predictions.setup

    if len(overall.models) == 1:
        return Ranking(ranked.key, overall.models, ()), []

    def identical(model: str, baseline: str) -> bool:
        a, b = (
            predictions.schema.models[overall.models.index(m)].columns for m in (model, baseline)
        )
        return len(a) == len(b) and bool(
            predictions.store.fold(
                lambda part, _: all(
                    np.array_equal(part[x], part[y]) for x, y in zip(a, b, strict=True)
                ),
                min,
            )
        )

    comparer = Comparer(layers.usual, layers.basis_of, identical, setup.margin, setup.seed)
    order = best_first(ranked, overall.values(ranked.key))
    reference, named = setup.baseline or order[0], setup.baseline is not None
    found = {metric.key: comparer.against(metric, reference, named) for metric in metrics}
    against_best = found[ranked.key]
    if reference != order[0]:
        against_best = comparer.against(ranked, order[0], named=False)
    beaten = {own.model for own in against_best if own.verdict == "worse"}
    ranking = Ranking(ranked.key, tuple(order), tuple(m for m in order[1:] if m not in beaten))
    comparisons = [
        _with_splits(own, metric, overall.models, splits)
        for metric in metrics
        for own in found[metric.key]
    ]
    return ranking, comparisons


def _with_splits(
    found: Comparison, metric: Metric, models: tuple[str, ...], splits: Breakdown | None
) -> Comparison:
    if splits is None:
        return found
    badness = metric.info.badness(splits.values[metric.key])
    ours, theirs = (badness[:, models.index(model)] for model in (found.model, found.baseline))
    won, lost = int((ours < theirs).sum()), int((ours > theirs).sum())
    return replace(found, splits=len(ours), splits_won=won, splits_lost=lost)
