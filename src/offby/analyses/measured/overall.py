"""Every model measured over all rows, with the units that its intervals rest on."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from offby.array_types import Floats
from offby.inference import dependence
from offby.inference.design import Design
from offby.inference.intervals import Intervals, intervals
from offby.inference.structure import units_of
from offby.inference.units import Units
from offby.metrics.catalogue import without_repeats
from offby.metrics.definition import Metric
from offby.metrics.errors_in_units import MAE, MBE
from offby.predictions import Predictions
from offby.results import Resampling, Scores
from offby.scan.batch import Batch
from offby.scan.evaluator import Measurement, Needs, Statistics, evaluate
from offby.scan.one_group import gather
from offby.scan.queries import ModelRows, Steps, answers, models_of, scan, together

_USUAL_CONFIDENCE = 0.95  # for the signs of a broken pipeline, where no interval is shown
ByModel = dict[str, Intervals]


@dataclass(frozen=True, eq=False)
class Study:
    """What is known before the first pass, from the schema and the sample."""

    predictions: Predictions
    data: list[ModelRows]
    units: Units

    @classmethod
    def of(cls, predictions: Predictions, independent: bool) -> "Study":
        data = models_of(predictions)
        return cls(predictions, data, units_of(predictions, data, independent))

    @property
    def models(self) -> tuple[str, ...]:
        return tuple(model.name for model in self.predictions.schema.models)

    @property
    def weighted(self) -> bool:
        return self.predictions.schema.weight is not None

    def sample(self, model: int = 0) -> Batch:
        return self.data[model].sample()

    def measure(self, metrics: Iterable[Metric]) -> Steps["Overall"]:
        wanted = without_repeats([*metrics, MAE, MBE])
        units, season = self.units, self.predictions.setup.season

        probes = [own.ask(dependence.probe(units, own.model))[0] for own in self.data]
        gathered = (gather(data, Needs.of(wanted, data.extras), units) for data in self.data)
        by_step, *statistics = yield from together([answers(probes), *gathered])
        measured = [{m.key: evaluate(m, of_model) for m in wanted} for of_model in statistics]
        by_unit = list(map(_probed_by_unit, statistics))
        shown = dependence.dependence_of(units, by_step, by_unit, season)
        return Overall(self.predictions, self.data, units, measured, shown, by_unit[0][-1:])


@dataclass(frozen=True, eq=False)
class Overall(Study):
    measured: list[dict[str, Measurement]]  # by model, and then by metric key
    dependence: dependence.Dependence
    unit_weights: Floats  # one line, as all the rows are one group

    @cached_property
    def design(self) -> Design:
        return self.design_of(self.unit_weights)

    def design_of(
        self, weights: Floats, units: Units | None = None, shape: tuple[int, int] | None = None
    ) -> Design:
        """For some groups of these rows."""
        confidence = self.predictions.setup.confidence or _USUAL_CONFIDENCE
        return Design(weights, units or self.units, self.dependence, confidence, shape)

    def values(self, key: str) -> dict[str, float]:
        return {m: own[key].value for m, own in zip(self.models, self.measured, strict=True)}

    def intervals(self, metrics: Sequence[Metric]) -> Steps[dict[str, ByModel]]:
        """By metric key."""
        sizes, paired = np.array([len(self.predictions)]), len(self.data) > 1
        found = yield from together(
            intervals(m, own[m.key], self.design, sizes, self.weighted, paired)
            for m in metrics
            for own in self.measured
        )
        each = iter(found)
        return {metric.key: {model: next(each) for model in self.models} for metric in metrics}

    @property
    def is_picked(self) -> bool:
        """Whether offby, and not the user, took some rows to be related."""
        units, schema = self.units, self.predictions.schema
        has_picked_time = not units.timeline.time.named if units.timeline else self.dependence.shown
        return has_picked_time or bool(units.clusters and schema.cluster is None)

    @property
    def resampling(self) -> Resampling:
        units, notes = self.units, [self.units.note]
        echo = max(self.dependence.of_errors, self.dependence.of_misses, key=lambda e: e.strength)
        if echo.strength >= 0.2:
            notes.append(
                f"Errors echo {echo.lag} {'steps' if units.timeline else 'rows'} later, which the "
                "intervals allow for; --independent overrides that."
            )
        note = " ".join(filter(None, notes)) or None
        return Resampling(units.structure, int(self.design.count[0]), self.dependence.shown, note)


def _probed_by_unit(statistics: Statistics) -> Floats:
    """The totals that dependence is judged by, and then the weights: a line each, by unit."""
    assert statistics.unit_totals is not None
    assert statistics.unit_weights is not None
    totals = [statistics.unit_totals[term] for term in dependence.PROBED]
    return np.vstack([*totals, statistics.unit_weights])


def scores_alone(predictions: Predictions, metrics: Sequence[Metric], independent: bool) -> Scores:
    """Estimates, and nothing else: for training rows, or another level of a hierarchy."""

    def steps() -> Steps[Scores]:
        overall = yield from Study.of(predictions, independent).measure(metrics)
        return as_scores((yield from overall.intervals(metrics)), metrics, len(predictions))

    return scan(predictions, steps())


def as_scores(found: dict[str, ByModel], metrics: Sequence[Metric], rows: int) -> Scores:
    keys = tuple(metric.key for metric in metrics)
    models = tuple(found[keys[0]])
    figures = {
        name: np.array([[[getattr(found[key][m], own)[0] for key in keys] for m in models]], kind)
        for name, own, kind in FIGURES
    }
    return Scores({}, np.array([rows]), models, keys, figures)


# An estimate's fields, the arrays of `Intervals` that hold them, and their types.
FIGURES = (
    ("value", "value", float),
    ("low", "low", float),
    ("high", "high", float),
    ("note", "notes", object),
)
