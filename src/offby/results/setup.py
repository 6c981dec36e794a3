"""What was scored, and how."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from offby.errors import Names, unknown_name

Segment = dict[str, str]  # column -> label; empty for all rows
Structure = Literal["rows", "independent", "cluster", "time", "time and cluster"]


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
    ideal: float = 0  # where `better` is "zero", it is the distance from this that counts

    def badness(self, value: Any) -> Any:
        """Values on a scale where lower is always better."""
        if self.better == "zero":
            return abs(value - self.ideal)
        return -value if self.better == "higher" else value


@dataclass(frozen=True)
class Setup:
    source: str | None  # the names of the files
    input_paths: tuple[Path, ...] = field(compare=False)  # never shown, and never replaced
    notes: tuple[str, ...]  # how the columns were chosen and the tables put together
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
    confidence: float | None  # None where only the observed values count
    seed: int
    title: str | None = None
    period: tuple[str, ...] = ()  # the first and the last time scored
    fold: tuple[str, ...] = ()
    sum_to: tuple[str, ...] = ()
    is_paired: bool = False  # a scored row was put together from several rows of the tables
    are_metrics_named: bool = True  # by the user, and not the default panel
    is_horizon_unasked: bool = False  # it is in `by` only because the rows have one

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
    """The units behind the intervals. `dependent` is true where neighbours' errors are related."""

    structure: Structure
    units: int
    dependent: bool
    note: str | None = None  # what offby concluded by itself, with the flag that overrides it
    verdicts: str | None = None  # what else the overall verdicts allow for
