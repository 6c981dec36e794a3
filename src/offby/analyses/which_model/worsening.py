"""Where a model is worse than the one it would replace, and worse than on its training rows."""

from collections.abc import Iterator

import numpy as np

from offby.analyses.measured.breakdown import Breakdown, ComparedModels
from offby.analyses.measured.overall import Overall
from offby.claims.changes import got_worse
from offby.claims.faults import overfit
from offby.groups import Key
from offby.metrics.definition import Centred, Mean, Metric
from offby.metrics.terms import absolute_error
from offby.results import Estimate, Finding, SegmentComparison, Setup
from offby.scan.totals import Codes

_SUSPECT_SCORE = 2.5
_MOST_SUSPECT_KEYS = 3
_MOST_FOUND = 3


@np.errstate(all="ignore")
def suspect_keys(overall: Overall, keys: list[Key], pairing: ComparedModels) -> list[Key]:
    """The few explored keys in which the sample hints at a segment that got worse."""
    recipe, term = pairing.metric.recipe, absolute_error
    if isinstance(recipe, Mean) and pairing.metric.better == "lower":
        term = term if isinstance(recipe.terms[0], Centred) else recipe.terms[0]  # type: ignore[assignment]
    base, scores = overall.sample(pairing.baseline), dict.fromkeys(keys, 0.0)
    for model in pairing.models:
        gaps = base.weighted(overall.sample(model)[term] - base[term])
        for key in keys if gaps.mean() < gaps.std() / np.sqrt(len(gaps)) else ():
            codes = Codes(base.block.column(key.codes).astype(np.intp), len(key))
            own = np.nan_to_num(codes.sums(gaps) / np.sqrt(codes.sums(gaps**2)))
            scores[key] = max(scores[key], own.max())
    ranked = sorted(keys, key=lambda key: -scores[key])[:_MOST_SUSPECT_KEYS]
    return [key for key in ranked if scores[key] > _SUSPECT_SCORE]


def find_worsening(
    breakdowns: list[Breakdown], metric: Metric, model: str, setup: Setup
) -> Iterator[Finding]:
    found = []
    for own in breakdowns:
        if (table := own.comparisons) is None or len(own.n) < 2:
            continue
        gaps, shares, verdicts = (
            table.column(name, model, metric.key)
            for name in ("difference", "relative_difference", "verdict")
        )
        worse = np.flatnonzero((verdicts == "worse") & ~(np.abs(shares) < got_worse.least))
        stakes = np.abs(gaps[worse]) * own.weight[worse] / own.weight.sum()
        order = np.argsort(-stakes, kind="stable")
        segments = [table.segment(at) for at in worse[order].tolist()]
        for stake, at in zip(stakes[order], worse[order][:_MOST_FOUND], strict=False):
            cell = table.cell(SegmentComparison, int(at), model, metric.key)
            values = dict(zip(setup.models, own.values[metric.key][at].tolist(), strict=True))
            numbers = {"baseline": cell.baseline, "metric": metric.key, "rows": cell.n}
            numbers |= {"value": values[model], "baseline_value": values[cell.baseline]}
            numbers |= {"difference": cell.difference, "low": cell.low, "high": cell.high}
            found.append((stake, cell.segment, numbers | {"segments": segments, "of": len(own.n)}))
    found.sort(key=lambda one: -one[0])
    for place, (_, segment, numbers) in enumerate(found[:_MOST_FOUND]):
        yield got_worse.found(model, numbers, 0.8 - place / 10, segment)


def find_overfit(held_out: Estimate, training: Estimate | None) -> Iterator[Finding]:
    if training is None or held_out.value is None or held_out.low is None or training.value is None:
        return
    ceiling = 0 if training.value == 0 else training.high
    is_apart = ceiling is not None and held_out.low > ceiling
    if is_apart and held_out.value >= overfit.least * training.value:
        numbers = {"mae": held_out.value, "training_mae": training.value}
        yield overfit.found(held_out.model, numbers | {"training_rows": training.n}, 0.15)
