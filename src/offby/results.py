"""Frozen results. Renderers and plots read these and compute no statistics."""

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from offby.errors import Names, OffbyError, unknown_name

Segment = dict[str, str]  # column -> label; empty for all rows
Verdict = Literal["better", "worse", "equivalent", "undecided"]
Outcome = Literal["pass", "fail", "undecided"]
Structure = Literal["rows", "independent", "cluster", "time"]


def badness(better: str, value: float) -> float:
    """A metric's value on a scale where lower is always better."""
    return {"lower": value, "higher": -value, "zero": abs(value)}[better]


@dataclass(frozen=True)
class RowCounts:
    read: int
    scored: int
    left_out: dict[str, int]  # reason -> count


@dataclass(frozen=True)
class MetricInfo:
    key: str
    label: str
    unit: str
    better: str
    meaning: str


@dataclass(frozen=True)
class Setup:
    """What was scored, and how."""

    source: str | None  # the names of the files
    input_paths: tuple[Path, ...] = field(compare=False)  # never shown, and never replaced
    notes: tuple[str, ...]  # how the tables were put together
    actual: str
    models: tuple[str, ...]
    metrics: tuple[MetricInfo, ...]
    weight: str | None
    by: tuple[str, ...]
    time: str | None
    cluster: str | None
    series: str | None
    season: int | None
    unit: str | None
    baseline: str | None
    margin: float | None
    confidence: float
    seed: int

    def metric(self, key: str | None = None) -> MetricInfo:
        """The metric with this key, or else the first."""
        for metric in self.metrics:
            if key in (None, metric.key):
                return metric
        raise unknown_name("reported metric", key, (metric.key for metric in self.metrics))

    def model(self, name: str) -> str:
        return Names("model", self.models).find(name)


@dataclass(frozen=True)
class Resampling:
    """The units behind the intervals. `dependent` is true where blocks had to be lengthened."""

    structure: Structure
    units: int
    dependent: bool


@dataclass(frozen=True)
class Estimate:
    """`note` says why the value or the interval is missing."""

    model: str
    metric: str
    segment: Segment
    n: int
    value: float | None
    low: float | None
    high: float | None
    note: str | None


@dataclass(frozen=True)
class Comparison:
    """`difference` is model minus baseline; for bias, it is the difference in distance from 0."""

    model: str
    baseline: str
    metric: str
    difference: float | None = None
    low: float | None = None
    high: float | None = None
    p_value: float | None = None
    verdict: Verdict = "undecided"
    relative_difference: float | None = None
    relative_low: float | None = None
    relative_high: float | None = None
    margin: float | None = None  # in the metric's unit
    rows_to_decide: int | None = None
    note: str | None = None


@dataclass(frozen=True)
class Ranking:
    metric: str
    order: tuple[str, ...]  # best first
    tied_with_best: tuple[str, ...]  # not shown to be worse than the first


@dataclass(frozen=True)
class Finding:
    """`importance` orders findings: about the share of the error that is at stake."""

    code: str
    model: str | None
    text: str
    importance: float
    numbers: dict[str, Any]
    segment: Segment = field(default_factory=dict)
    in_summary: bool = False


@dataclass(frozen=True)
class Band:
    """The rows whose prediction lies in one range."""

    label: str
    mean_prediction: float
    mae: Estimate
    bias: Estimate


@dataclass(frozen=True)
class WorstRow:
    row: int  # position in the input, from 0
    place: str
    labels: Segment
    actual: float
    predicted: float
    error: float


@dataclass(frozen=True)
class Profile:
    """What the summary and the plots need of a model, whichever metrics were asked for."""

    model: str
    mae: float
    medae: float
    nine_in_ten: float
    rmse: float | None
    bias: Estimate
    bands: tuple[Band, ...]
    worst_rows: tuple[WorstRow, ...]


@dataclass(frozen=True)
class Context:
    """The actual values, as a yardstick for the errors."""

    median_actual: float
    mean_size: float  # the mean of abs(actual)
    median_guess_mae: float


@dataclass(frozen=True, eq=False)
class Sample:
    """A bounded choice of rows for plots, in input order. It always holds the worst rows."""

    rows: NDArray[np.intp]
    actual: NDArray[np.float64]
    predicted: dict[str, NDArray[np.float64]]
    columns: dict[str, NDArray[Any]]
    curve_rows: int  # how many rows lie behind `error_within`
    shares: NDArray[np.float64]
    error_within: dict[str, NDArray[np.float64]]  # the miss that each of `shares` stays within


@dataclass(frozen=True, repr=False)
class Report:
    setup: Setup
    rows: RowCounts
    resampling: Resampling
    estimates: tuple[Estimate, ...]
    comparisons: tuple[Comparison, ...]
    ranking: Ranking | None
    findings: tuple[Finding, ...]
    profiles: dict[str, Profile]
    context: Context
    sample: Sample | None = field(compare=False)  # a loaded result has none
    summary: tuple[str, ...] = ()

    @property
    def plotted(self) -> Sample:
        if self.sample is None:
            raise OffbyError("A loaded result holds no rows to plot. Evaluate the data again.")
        return self.sample

    @property
    def best(self) -> str:
        """The model that leads on the ranking metric."""
        return self.ranking.order[0] if self.ranking else self.setup.models[0]

    def estimate(
        self, metric: str, model: str | None = None, segment: Segment | None = None
    ) -> Estimate:
        """One estimate, by metric key. `model` may be left out where there is only one."""
        if model is None and len(self.setup.models) > 1:
            raise OffbyError(f"Name the model: one of {', '.join(map(repr, self.setup.models))}.")
        model = self.setup.model(self.setup.models[0] if model is None else model)
        wanted = (self.setup.metric(metric).key, model, segment or {})
        for estimate in self.estimates:
            if (estimate.metric, estimate.model, estimate.segment) == wanted:
                return estimate
        raise OffbyError(f"There is no segment {segment!r}. See the segments in .estimates.")

    def worst_segments(self, column: str, metric: str) -> list[str]:
        """A column's labels, from where the leading model does worst to where it does best."""
        better, wanted = self.setup.metric(metric).better, (self.best, metric)
        found = [e for e in self.estimates if column in e.segment and (e.model, e.metric) == wanted]
        found.sort(key=lambda e: math.inf if e.value is None else -badness(better, e.value))
        return [estimate.segment[column] for estimate in found]


@dataclass(frozen=True)
class Condition:
    name: str
    outcome: Outcome
    reason: str


@dataclass(frozen=True, repr=False)
class Gate:
    setup: Setup
    rows: RowCounts
    resampling: Resampling
    candidate: str
    conditions: tuple[Condition, ...]
    warnings: tuple[str, ...]
    estimates: tuple[Estimate, ...]
    comparisons: tuple[Comparison, ...]

    @property
    def outcome(self) -> Outcome:
        outcomes = {condition.outcome for condition in self.conditions}
        return "fail" if "fail" in outcomes else "undecided" if "undecided" in outcomes else "pass"

    @property
    def passed(self) -> bool:
        return self.outcome == "pass"

    @property
    def exit_status(self) -> int:
        return {"pass": 0, "fail": 1, "undecided": 3}[self.outcome]

    def __bool__(self) -> bool:
        """So that `assert offby.check(...)` cannot pass by accident."""
        return self.passed


@dataclass(frozen=True)
class Shift:
    """A metric before and after corrupting rows: the median draw, and the middle 80% of draws."""

    model: str
    metric: str
    rows: int
    share: float
    before: float | None
    after: float | None
    low: float | None
    high: float | None


@dataclass(frozen=True, repr=False)
class Stress:
    setup: Setup
    rows: RowCounts
    outliers: int
    factor: float
    draws: int
    sweep_rows: int
    shifts: tuple[Shift, ...]
    sweep: tuple[Shift, ...]


@dataclass(frozen=True)
class Reasoned:
    metric: str
    reason: str


@dataclass(frozen=True, repr=False)
class Recommendation:
    answers: tuple[str, ...]
    observations: tuple[str, ...]
    use: tuple[Reasoned, ...]
    avoid: tuple[Reasoned, ...]
    loss: str
    metrics: tuple[str, ...]  # those of `use` that a report can show
