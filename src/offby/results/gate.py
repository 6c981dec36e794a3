"""The result of `check`."""

from dataclasses import dataclass, field
from typing import Literal

from offby.results.layout import Layout
from offby.results.report import Comparison
from offby.results.scores import Cells, Estimate, SegmentComparison
from offby.results.setup import Resampling, RowCounts, Setup

Outcome = Literal["pass", "fail", "undecided"]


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
    estimates: Cells[Estimate]
    comparisons: tuple[Comparison, ...]
    segment_comparisons: Cells[SegmentComparison] = field(
        default_factory=lambda: Cells(SegmentComparison)
    )
    notes: tuple[str, ...] = ()  # what the gate could not see
    layout: Layout | None = None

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
