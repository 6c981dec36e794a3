"""A few huge misses, and whether the ranking rests on them. No headline number leaves them out."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from typing import NamedTuple

import numpy as np

from offby.analyses.measured.model import DiagnosedModel
from offby.analyses.measured.yardstick import Yardstick
from offby.analyses.what_is_broken import tails
from offby.analyses.what_is_broken.huge_misses import HugeMisses, HugeMissRule
from offby.array_types import Indices
from offby.claims.faults import fragile_ranking, outliers
from offby.inference.compare import best_first
from offby.metrics.definition import Metric
from offby.results import Finding, WorstRow
from offby.scan.batch import Batch, mostly_zero
from offby.scan.one_group import measure
from offby.scan.queries import Steps, alongside, together
from offby.scan.totals import Largest, largest

_MOST_TRIED = 5  # models whose huge misses are taken from all the others too
_IMPORTANCE_OF_A_NEW_LEADER, _IMPORTANCE_OF_A_LOWER_CHANGE = 1.0, 0.05


@dataclass(frozen=True)
class Outliers:
    """One model's outliers: huge misses that hold much of its error, and are no mere long tail."""

    model: DiagnosedModel
    rows: int
    share: float  # of the squared error
    worst_position: Indices  # of the one row that adds most
    metrics_without: dict[str, float | None]  # the model's values without those rows, by key

    def finding(self, worst: WorstRow, place: str) -> Finding:
        """The `outliers` finding, once the worst row is fetched and has words for its `place`."""
        numbers = {
            "rows": self.rows,
            "share_of_squared_error": self.share,
            "worst": place,
            "actual": worst.actual,
            "predicted": worst.predicted,
            "without": self.metrics_without,
        }
        return outliers.finding(self.model.name, numbers, self.share**2 / 2)


class _SuspectMisses(NamedTuple):
    """A model's huge misses, where they hold enough of its squared error to matter."""

    model: DiagnosedModel
    huge: HugeMisses
    share: float  # of the squared error


class _TrimmedValues(NamedTuple):
    """A model's values of some metrics without some rows."""

    rows_left_out: int
    values: list[float | None]  # None for a metric that is then undefined


def find_outliers(
    models: list[DiagnosedModel],
    huge_by_model: list[HugeMisses | None],
    metrics: Sequence[Metric],
    ranked: Metric,
) -> Steps[tuple[list[Outliers], Finding | None]]:
    """Each model's outliers, and the finding that the order on `ranked` rests on some of them."""
    suspects = _material_suspects(models, huge_by_model)
    are_outliers = yield from together(
        _stand_apart(suspect.model, suspect.huge.rule) for suspect in suspects
    )
    confirmed = list(compress(suspects, are_outliers))
    worst_positions = yield from together(map(_worst_position, confirmed))
    trimmed_by_model, fragility = yield from alongside(
        together(_measure_without(model, metrics, [huge.rule]) for model, huge, _ in confirmed),
        _find_fragile_ranking(models, confirmed, ranked),
    )

    keys = [metric.key for metric in metrics]
    outliers_by_model = [
        Outliers(
            suspect.model,
            rows=trimmed.rows_left_out,
            share=suspect.share,
            worst_position=worst,
            metrics_without=dict(zip(keys, trimmed.values, strict=True)),
        )
        for suspect, worst, trimmed in zip(
            confirmed, worst_positions, trimmed_by_model, strict=True
        )
    ]
    return outliers_by_model, fragility


def _material_suspects(
    models: list[DiagnosedModel], huge_by_model: list[HugeMisses | None]
) -> list[_SuspectMisses]:
    """The huge misses of each model in which they hold a material share of the squared error."""
    suspects = []
    for model, huge in zip(models, huge_by_model, strict=True):
        if huge is None:
            continue
        total_weight = model.overall.design.group_weights[0]
        share_per_square = (huge.rule.least / model.value("rmse")) ** 2 / total_weight
        share = huge.total_square * share_per_square
        if share >= outliers.threshold:
            suspects.append(_SuspectMisses(model, huge, min(float(share), 1)))
    return suspects


def _stand_apart(model: DiagnosedModel, rule: HugeMissRule) -> Steps[bool]:
    """Whether a model's largest misses are more than the end of a long tail.

    Where most actual values are 0, the tail is that of the other rows.
    """
    rows = model.rows.through(_not_zero) if mostly_zero(model.sample.actual) else model.rows
    sample = rows.sample()
    if rule.yardstick:  # the suspects must not raise the usual miss
        others = sample.where(~np.isin(np.arange(len(sample)), rule.rows(sample)))
        rule = replace(rule, yardstick=Yardstick.of(others))
    sampled = np.sort(rule.relative_misses(sample))
    least = sampled[-tails.MOST_TESTED :][0]  # the largest of all rows are no smaller
    top, row_count = yield rows.ask(largest(rule.relative_misses, tails.MOST_TESTED, least), len)
    return tails.stand_apart(top.values, sampled, row_count)


def _not_zero(batch: Batch) -> Batch:
    """A view of the rows whose actual value is not 0."""
    return batch.where(batch.actual != 0)


def _worst_position(suspect: _SuspectMisses) -> Steps[Indices]:
    """The position of the huge miss that adds most to the squared error, for a finding to name."""
    above_zero = float(np.finfo(float).tiny)
    summary = largest(suspect.huge.rule.squares, 1, above_zero)
    worst: Largest = yield from suspect.model.rows.summarise(summary)
    return worst.rows


def _measure_without(
    model: DiagnosedModel, metrics: Sequence[Metric], rules: list[HugeMissRule]
) -> Steps[_TrimmedValues]:
    """A model's metrics without the rows that any of some rules picks, for whichever model."""
    kept = model.rows.through(partial(_without_huge_misses, tuple(rules), model.index))
    kept_count, measurements = yield from alongside(kept.summarise(len), measure(kept, metrics))
    values = [None if measured.undefined else measured.value for measured in measurements]
    return _TrimmedValues(model.rows.size - kept_count, values)


def _without_huge_misses(rules: tuple[HugeMissRule, ...], model: int, batch: Batch) -> Batch:
    """A view of one model's rows, without those where any rule's own model has a huge miss."""
    block, is_kept = batch.block, np.ones(len(batch), bool)

    def rows_picked_by(rule: HugeMissRule) -> Indices:
        return rule.rows(batch if rule.model == model else block.batch(rule.model))

    for rule in rules:  # each is applied once to a block, however many models are measured
        is_kept[block.shared(rule, partial(rows_picked_by, rule))] = False
    return batch.where(is_kept)


def _find_fragile_ranking(
    models: list[DiagnosedModel], confirmed: list[_SuspectMisses], ranked: Metric
) -> Steps[Finding | None]:
    """The finding that the models' order changes once some outliers are left out of them all.

    It tries one model's outliers at a time, fewest first, and then those of all together. Of the
    trials that change the order, the first that changes the leader is preferred.
    """
    order = best_first(ranked, models[0].overall.values(ranked.key))
    if len(models) < 2 or len(order) < len(models):
        return None
    by_rank = sorted(confirmed, key=lambda suspect: order.index(suspect.model.name))
    tried = [suspect.huge for suspect in by_rank[:_MOST_TRIED]]
    trials = [[huge.rule] for huge in sorted(tried, key=lambda huge: huge.count)]
    if len(tried) > 1:
        trials.append([huge.rule for huge in tried])
    changes = yield from together(_change_of_order(models, ranked, order, t) for t in trials)
    return max(filter(None, changes), key=lambda change: change.importance, default=None)


def _change_of_order(
    models: list[DiagnosedModel], ranked: Metric, order: list[str], rules: list[HugeMissRule]
) -> Steps[Finding | None]:
    """The finding about the first place in `order` that changes without the rows of some rules."""
    trimmed = yield from together(_measure_without(model, [ranked], rules) for model in models)
    values = {model.name: trimmed[model.index].values[0] for model in models}
    with_nans = {name: math.nan if value is None else value for name, value in values.items()}
    new_order = best_first(ranked, with_nans)
    for place, (overtaken, overtaker) in enumerate(zip(order, new_order, strict=False)):
        if values[overtaken] != values[overtaker]:  # to swap places in a tie is no change
            numbers = {
                "rows": trimmed[0].rows_left_out,
                "metric": ranked.key,
                "order": new_order,
                "without": values,
                "overtaken": overtaken,
            }
            importance = (
                _IMPORTANCE_OF_A_NEW_LEADER if place == 0 else _IMPORTANCE_OF_A_LOWER_CHANGE
            )
            return fragile_ranking.finding(overtaker, numbers, importance)
    return None
