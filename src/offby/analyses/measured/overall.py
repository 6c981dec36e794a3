"""Every model measured over all rows, with the units that its intervals rest on."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from offby.array_types import Floats, Numbers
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
from offby.scan.queries import ModelRows, Steps, alongside, models_of, scan, together

_USUAL_CONFIDENCE = 0.95  # for the signs of a broken pipeline, where no interval is shown
_NOTABLE_ECHO = 0.2  # a seasonal autocorrelation of the errors that the report mentions

IntervalsByModel = dict[str, Intervals]  # one metric's, by model name
IntervalsByMetric = dict[str, IntervalsByModel]  # by metric key


@dataclass(frozen=True, eq=False)
class Study:
    """The rows to evaluate, with what the schema and the sample tell before the first pass."""

    predictions: Predictions
    rows_by_model: list[ModelRows]  # each model's rows, in the order of the schema
    units: Units  # the sets of rows that intervals take as independent draws

    @classmethod
    def of(cls, predictions: Predictions, independent: bool) -> "Study":
        """The study of these rows. `independent` is the user's word that they are unrelated."""
        rows_by_model = models_of(predictions)
        return cls(predictions, rows_by_model, units_of(predictions, rows_by_model, independent))

    @property
    def models(self) -> tuple[str, ...]:
        """The models' names, in the order of the schema."""
        return tuple(model.name for model in self.predictions.schema.models)

    @property
    def weighted(self) -> bool:
        """Whether the rows have weights."""
        return self.predictions.schema.weight is not None

    def sample(self, model: int = 0) -> Batch:
        """The sampled rows of the model with this place in the schema. They cost no pass."""
        return self.rows_by_model[model].sample()

    def measure(self, metrics: Iterable[Metric]) -> Steps["MeasuredStudy"]:
        """Every model's metrics over all rows, and the serial dependence of the errors.

        MAE and bias are always measured, as the test of dependence reads their totals.
        """
        all_metrics = without_repeats([*metrics, MAE, MBE])
        units, season = self.units, self.predictions.setup.season
        probing = together(
            rows.summarise(dependence.probe(units, rows.model)) for rows in self.rows_by_model
        )
        gathering = together(
            gather(rows, Needs.of(all_metrics, rows.extras), units) for rows in self.rows_by_model
        )
        totals_by_step, statistics_by_model = yield from alongside(probing, gathering)

        measured = [
            {metric.key: evaluate(metric, statistics) for metric in all_metrics}
            for statistics in statistics_by_model
        ]
        totals_by_unit = [_probed_by_unit(statistics) for statistics in statistics_by_model]
        return MeasuredStudy(
            self.predictions,
            self.rows_by_model,
            units,
            measured=measured,
            dependence=dependence.dependence_of(units, totals_by_step, totals_by_unit, season),
            unit_weights=totals_by_unit[0][-1:],
        )


@dataclass(frozen=True, eq=False)
class MeasuredStudy(Study):
    """A study after its first pass: each model's metrics over all rows, ready for intervals."""

    measured: list[dict[str, Measurement]]  # by model, and then by metric key
    dependence: dependence.Dependence  # whether and how the errors are autocorrelated
    unit_weights: Floats  # one line, as all the rows are one group

    @cached_property
    def design(self) -> Design:
        """The design that gives standard errors for estimates over all rows."""
        return self.design_of(self.unit_weights)

    def design_of(self, weights: Floats, units: Units | None = None) -> Design:
        """The design for some groups of these rows, given their weights by group and unit.

        It has the study's confidence and dependence and, unless others are given, its units.
        """
        confidence = self.predictions.setup.confidence or _USUAL_CONFIDENCE
        return Design(weights, units or self.units, self.dependence, confidence)

    def values(self, key: str) -> dict[str, float]:
        """Each model's value of the metric with this key, by name. NaN where it is undefined."""
        return {
            model: measurements[key].value
            for model, measurements in zip(self.models, self.measured, strict=True)
        }

    def intervals(self, metrics: Sequence[Metric]) -> Steps[IntervalsByMetric]:
        """Each model's interval for each of some measured metrics. A quantile's may take a pass."""
        sizes, paired = np.array([len(self.predictions)]), len(self.rows_by_model) > 1

        def of_each_model(metric: Metric) -> Steps[IntervalsByModel]:
            """One metric's interval for each model."""
            by_model = yield from together(
                intervals(metric, measured[metric.key], self.design, sizes, self.weighted, paired)
                for measured in self.measured
            )
            return dict(zip(self.models, by_model, strict=True))

        by_metric = yield from together(map(of_each_model, metrics))
        return dict(zip((metric.key for metric in metrics), by_metric, strict=True))

    @property
    def has_inferred_dependence(self) -> bool:
        """Whether offby, and not the user, took some rows to be related, in time or by cluster."""
        units, schema = self.units, self.predictions.schema
        has_picked_time = (
            not units.timeline.time.is_named if units.timeline else self.dependence.is_shown
        )
        return has_picked_time or bool(units.clusters and schema.cluster is None)

    @property
    def resampling(self) -> Resampling:
        """What a result says of how its intervals were made: the units, and any dependence."""
        units, notes = self.units, [self.units.note]
        echoes = (self.dependence.of_errors, self.dependence.of_misses)
        loudest = max(echoes, key=lambda echo: echo.strength)
        if loudest.strength >= _NOTABLE_ECHO:
            notes.append(
                f"Errors echo {loudest.lag} {'steps' if units.timeline else 'rows'} later, which "
                "the intervals allow for; --independent overrides that."
            )
        note = " ".join(filter(None, notes)) or None
        return Resampling(
            units.structure, int(self.design.count[0]), self.dependence.is_shown, note
        )


def _probed_by_unit(statistics: Statistics) -> Floats:
    """The totals that dependence is judged by, and then the weights: a line each, by unit."""
    assert statistics.unit_totals is not None
    assert statistics.unit_weights is not None
    totals = [statistics.unit_totals[term] for term in dependence.PROBED]
    return np.vstack([*totals, statistics.unit_weights])


def scores_alone(predictions: Predictions, metrics: Sequence[Metric], independent: bool) -> Scores:
    """Estimates with intervals, and no other part of a report.

    It serves rows beside the main ones: training rows, or another level of a hierarchy.
    """

    def measure_with_intervals() -> Steps[Scores]:
        overall = yield from Study.of(predictions, independent).measure(metrics)
        by_metric = yield from overall.intervals(metrics)
        return as_scores(by_metric, metrics, len(predictions))

    return scan(predictions, measure_with_intervals())


def as_scores(by_metric: IntervalsByMetric, metrics: Sequence[Metric], rows: int) -> Scores:
    """Intervals over all rows as a result's table, which has one segment and no labels."""
    keys = tuple(metric.key for metric in metrics)
    models = tuple(by_metric[keys[0]])

    def figure(read: Callable[[Intervals], Numbers], dtype: type) -> Numbers:
        """One field of the intervals, by segment, model and metric."""
        by_model = [[read(by_metric[key][model])[0] for key in keys] for model in models]
        return np.array([by_model], dtype)

    figures = {
        "value": figure(lambda interval: interval.value, float),
        "low": figure(lambda interval: interval.low, float),
        "high": figure(lambda interval: interval.high, float),
        "note": figure(lambda interval: interval.notes, object),
    }
    return Scores({}, np.array([rows]), models, keys, figures)
