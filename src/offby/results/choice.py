"""The results of `stress` and `advise`, which help to choose a metric."""

from dataclasses import dataclass

from offby.results.setup import RowCounts, Setup


@dataclass(frozen=True)
class Shift:
    """A model's metric before and after the actual values of some random rows are multiplied."""

    model: str
    metric: str
    rows: int  # how many were corrupted
    share: float  # of all the rows
    before: float | None
    after: float | None  # the median over the random draws
    low: float | None  # with `high`, the middle 80% of the draws
    high: float | None


@dataclass(frozen=True, repr=False)
class Stress:
    """The result of `stress`: how far each metric moves when some rows are made outliers."""

    setup: Setup
    rows: RowCounts
    outliers: int  # how many rows are corrupted in `shifts`
    factor: float  # what their actual values are multiplied by
    draws: int  # how many times the rows are chosen afresh
    sweep_rows: int  # the size of the sample that `sweep` is measured on
    shifts: tuple[Shift, ...]  # for each model and metric
    sweep: tuple[Shift, ...]  # the same, as a growing share of the rows is corrupted


@dataclass(frozen=True)
class Reasoned:
    """A metric to use or to avoid, with a reason that reads on from its name."""

    metric: str
    reason: str


@dataclass(frozen=True, repr=False)
class Recommendation:
    """The result of `advise`: the metrics that suit what the user cares about, and the data."""

    answers: tuple[str, ...]  # the questions that the user said yes to
    observations: tuple[str, ...]  # what the data showed that bears on the choice
    use: tuple[Reasoned, ...]
    avoid: tuple[Reasoned, ...]
    loss: str  # what to train with, in words
    metrics: tuple[str, ...]  # those of `use` that a report can show
