"""What an overall verdict allows for beyond the rows: folds, seeds, cutoffs and groups."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from offby.analyses.measured.breakdown import Breakdown
from offby.analyses.measured.overall import ByModel, Overall, Study
from offby.engine.parts import Part
from offby.errors import counted
from offby.groups import Identifier, Key
from offby.inference.compare import Basis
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
    usual: Basis
    note: str | None = None
    grouped: Basis | None = None  # which also allows for the groups of a label column
    pairs: frozenset[tuple[str, str]] = frozenset()  # of the models whose gap differs by those

    def basis_of(self, model: str, baseline: str) -> Basis:
        return self.grouped if self.grouped and (model, baseline) in self.pairs else self.usual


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
        return Layers(Basis(overall.design, scores))
    if refits and refits.test_ratio is not None and splits and fits >= FEWEST_SPLITS:
        design = Splits(fits, refits.test_ratio, overall.design.confidence)
        note = f"Verdicts allow for retraining, over {fits:,} splits by {refits.key.name}."
        return Layers(Basis(design, _by_split(scores, splits)), note)

    ways: dict[str, Identifier] = {}
    notes = []
    if schema.cutoff and 1 < cutoffs_in(overall) <= _MOST_CUTOFFS and not independent:
        ways["cutoffs"] = _identifier(schema.cutoff)
        notes += ["Verdicts take the forecasts of one cutoff together."]
    if related := related_groups(overall.predictions):
        ways["groups"] = related.group
        name = related.group.name
        notes += [f"Verdicts allow for a gap that differs by {name}; --independent overrides that."]
    if refits and fits >= FEWEST_SPLITS:
        ways["seeds"] = _identifier(refits.key)
        notes += [f"Verdicts allow for {counted(fits, 'fit')}, by {refits.key.name}."]
    steps = (_scored(overall, _few_units(overall, way), metrics) for way in ways.values())
    found = dict(zip(ways, scan(overall.predictions, together(steps)), strict=True))

    def layered(*names: str) -> Basis:
        groups, seeds = [found[name] for name in names if name in found], found.get("seeds")
        if not (groups or seeds):
            return Basis(overall.design, scores)
        design = Layered(overall.design, tuple(own for own, _ in groups), seeds and seeds[0])
        layers = [own for _, own in (*groups, *filter(None, [seeds]))]
        return Basis(design, _side_by_side([scores, *layers]))

    pairs = related.pairs if related else frozenset()
    return Layers(layered("cutoffs"), " ".join(notes) or None, layered("cutoffs", "groups"), pairs)


def cutoffs_in(survey: Study) -> int:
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
    regrouped = yield from Study(overall.predictions, overall.data, units).measure(metrics)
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
