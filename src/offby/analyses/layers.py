"""What an overall verdict allows for beyond the rows: folds, seeds, cutoffs and groups."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from offby.analyses.overall import ByModel, Overall, Survey
from offby.analyses.segments import Breakdown
from offby.engine.parts import Part
from offby.errors import counted
from offby.groups import Identifier, Key
from offby.inference.design import Design
from offby.inference.grouping import related_groups
from offby.inference.retraining import FEWEST_SPLITS, Layered, Splits
from offby.inference.structure import cluster_units
from offby.inference.units import Units
from offby.metrics.definition import Metric
from offby.scan.queries import Steps, scan, together

_MOST_CUTOFFS = 24  # past that, stretches of time hold several each

ByMetric = dict[str, ByModel]


@dataclass(frozen=True)
class Layers:
    """`scores` have the influences that `design` takes."""

    design: Design | Splits | Layered
    scores: ByMetric
    note: str | None = None


def layers_of(
    overall: Overall,
    scores: ByMetric,
    metrics: Sequence[Metric],
    splits: Breakdown | None,
    independent: bool,
) -> Layers:
    schema = overall.predictions.schema
    refits, fits = schema.refits, 0 if splits is None else len(splits.n)
    if len(overall.models) == 1:
        return Layers(overall.design, scores)
    if refits and refits.test_ratio is not None and splits and fits >= FEWEST_SPLITS:
        design = Splits(fits, refits.test_ratio, overall.design.confidence)
        note = f"Verdicts allow for retraining, over {fits:,} splits by {refits.key.name}."
        return Layers(design, _by_split(scores, splits), note)

    groups: dict[str, Identifier] = {}
    if schema.cutoff and 1 < cutoffs_in(overall) <= _MOST_CUTOFFS and not independent:
        groups["the forecasts of one cutoff"] = _identifier(schema.cutoff)
    if related := related_groups(overall.predictions):
        groups[f"rows with the same {related.name}"] = related
    seeds = [_identifier(refits.key)] if refits and fits >= FEWEST_SPLITS else []
    if not (groups or seeds):
        return Layers(overall.design, scores)
    units = [_few_units(overall, identifier) for identifier in (*groups.values(), *seeds)]
    others = scan(overall.predictions, together(_scored(overall, own, metrics) for own in units))
    designs = [design for design, _ in others]
    layered = Layered(overall.design, tuple(designs[: len(groups)]), designs[-1] if seeds else None)
    notes = [f"Verdicts take {' and '.join(groups)} together."] * bool(groups)
    notes += [f"Verdicts allow for {counted(fits, 'fit')}, by {own.name}." for own in seeds]
    return Layers(layered, _side_by_side([scores, *(own for _, own in others)]), " ".join(notes))


def cutoffs_in(survey: Survey) -> int:
    """How many the sample has."""
    cutoff = survey.predictions.schema.cutoff
    return len(np.unique(cutoff.codes(survey.predictions.store.sample))) if cutoff else 0


def _identifier(key: Key) -> Identifier:
    return Identifier(key.name, partial(_codes, key))


def _codes(key: Key, part: Part) -> np.ndarray:
    return key.codes(part).astype(np.uint64)


def _few_units(overall: Overall, identifier: Identifier) -> Units:
    """They can only widen an interval, so two of them will do."""
    return replace(cluster_units(overall.predictions, identifier), fewest=FEWEST_SPLITS)


def _scored(
    overall: Overall, units: Units, metrics: Sequence[Metric]
) -> Steps[tuple[Design, ByMetric]]:
    regrouped = yield from Survey(overall.predictions, overall.data, units).measure(metrics)
    return regrouped.design, (yield from regrouped.intervals(metrics))


def _side_by_side(layers: list[ByMetric]) -> ByMetric:
    joined: ByMetric = {}
    for key in layers[-1]:
        for model, first in layers[0][key].items():
            pieces = [layer[key][model].influence for layer in layers]
            known = [piece for piece in pieces if piece is not None]
            influence = np.hstack(known) if len(known) == len(pieces) else None
            joined.setdefault(key, {})[model] = replace(first, influence=influence)
    return joined


def _by_split(scores: ByMetric, splits: Breakdown) -> ByMetric:
    return {
        key: {
            model: replace(own, influence=splits.values[key][None, :, at], grain=0.0)
            for at, (model, own) in enumerate(by_model.items())
        }
        for key, by_model in scores.items()
    }
