"""The results of `stress` and `advise`, which help to choose a metric."""

from dataclasses import dataclass

from offby.results.setup import RowCounts, Setup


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
