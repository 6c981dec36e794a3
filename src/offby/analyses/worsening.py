"""Where a model is worse than the one it would replace, and worse than on its training rows."""

from collections.abc import Iterator

import numpy as np

from offby import wording
from offby.analyses.overall import Overall
from offby.analyses.segments import Breakdown, Pairing
from offby.errors import counted
from offby.groups import Key
from offby.metrics.definition import Centred, Mean, Metric
from offby.metrics.terms import absolute_error
from offby.results import Estimate, Finding, SegmentComparison, Setup
from offby.scan.totals import Codes

_SUSPECT_SCORE = 2.5
_MOST_SUSPECT_KEYS = 3
_MATERIAL_WORSENING = 0.05
_MOST_FOUND = 3
_OVERFIT = 1.5  # times the training error


@np.errstate(all="ignore")
def suspect_keys(overall: Overall, keys: list[Key], pairing: Pairing) -> list[Key]:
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
        worse = np.flatnonzero((verdicts == "worse") & ~(np.abs(shares) < _MATERIAL_WORSENING))
        stakes = np.abs(gaps[worse]) * own.weight[worse] / own.weight.sum()
        for stake, at in sorted(zip(stakes, worse, strict=True), reverse=True)[:_MOST_FOUND]:
            cell = table.cell(SegmentComparison, int(at), model, metric.key)
            values = dict(zip(setup.models, own.values[metric.key][at].tolist(), strict=True))
            found.append((stake, cell, values[model], values[cell.baseline]))
    found.sort(key=lambda one: -one[0])
    for place, (_, cell, new, old) in enumerate(found[:_MOST_FOUND]):
        share = cell.relative_difference if metric.better == "lower" else None
        shown = [wording.measured(value, metric.unit, setup.unit) for value in (new, old)]
        text = (
            f"{wording.short(model)} is {f'{wording.percent(share)} ' if share else ''}worse than "
            f"{wording.short(cell.baseline)} where {wording.described(cell.segment)} "
            f"({counted(cell.n)}): {metric.label} is {shown[0]} against {shown[1]}."
        )
        numbers = {"baseline": cell.baseline, "metric": metric.key, "rows": cell.n, "value": new}
        numbers |= {"baseline_value": old, "difference": cell.difference}
        numbers |= {"low": cell.low, "high": cell.high}
        yield Finding("got-worse", model, text, 0.8 - place / 10, numbers, cell.segment)


def find_overfit(held_out: Estimate, training: Estimate | None, setup: Setup) -> Iterator[Finding]:
    if training is None or held_out.value is None or held_out.low is None or training.value is None:
        return
    ceiling = 0 if training.value == 0 else training.high
    if (
        ceiling is not None
        and held_out.low > ceiling
        and held_out.value >= _OVERFIT * training.value
    ):
        new, old = (wording.rough(value, setup.unit) for value in (held_out.value, training.value))
        text = (
            f"{wording.subject(held_out.model, len(setup.models))} misses by {new} on average on "
            f"held-out rows, against {old} on its training rows: it is overfitted."
        )
        numbers = {
            "mae": held_out.value,
            "training_mae": training.value,
            "training_rows": training.n,
        }
        yield Finding("overfit", held_out.model, text, 0.15, numbers)
