"""The order of the models, and their comparisons over all rows."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from offby.analyses.layers import Layers
from offby.analyses.overall import Overall
from offby.analyses.segments import Breakdown
from offby.errors import counted
from offby.inference.compare import Comparer, best_first
from offby.metrics.definition import Metric
from offby.results import Comparison, Ranking

_MOST_PRACTICAL = 20  # times the time that the rows cover
_DAY = np.timedelta64(1, "D")
_SPANS = (("year", 365.25), ("month", 30.44), ("week", 7), ("day", 1), ("hour", 1 / 24))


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

    comparer = Comparer(
        layers.usual, layers.basis_of, len(predictions), identical, setup.margin, setup.seed
    )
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
    return ranking, [
        _with_time(overall, own)
        if layers.basis_of(own.model, own.baseline).design is overall.design
        else own
        for own in comparisons
    ]


def _with_splits(
    found: Comparison, metric: Metric, models: tuple[str, ...], splits: Breakdown | None
) -> Comparison:
    if splits is None:
        return found
    badness = metric.info.badness(splits.values[metric.key])
    ours, theirs = (badness[:, models.index(model)] for model in (found.model, found.baseline))
    won, lost = int((ours < theirs).sum()), int((ours > theirs).sum())
    return replace(found, splits=len(ours), splits_won=won, splits_lost=lost)


def _with_time(overall: Overall, found: Comparison) -> Comparison:
    timeline = overall.units.timeline
    if timeline is None or found.verdict != "undecided" or found.p_value is None or found.splits:
        return found
    more = (found.rows_to_decide or np.inf) / len(overall.predictions) - 1
    if more > _MOST_PRACTICAL:
        return replace(found, time_to_decide="no practical amount of data")
    steps = len(timeline.moments)
    covered: Any = timeline.time.last - timeline.time.first
    count, unit = more * steps, "step"
    if isinstance(covered, np.timedelta64):
        days = more * covered / _DAY * steps / max(steps - 1, 1)
        # Weeks read well up to half a year, and each other unit from two of it.
        fitting = (s for s in _SPANS if days / s[1] >= (6 if s[0] == "month" else 2))
        unit, length = next(fitting, _SPANS[-1])
        count = days / length
    amount, _, noun = counted(max(int(float(f"{count:.2g}") + 0.5), 1), unit).partition(" ")
    return replace(found, time_to_decide=f"about {amount} more {noun}")
