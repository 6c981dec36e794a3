"""What a claim is made of. An analysis runs its test, and its sentence follows from the numbers."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from offby import wording
from offby.errors import counted
from offby.results import Finding, MetricInfo, Report, Segment

# A broken model gets no other finding. A statement is part of the summary, and is no fault.
Kind = Literal["broken", "data", "change", "lean", "weakness", "range", "aside", "statement"]
_MOST_NAMED = 3


def named(report: Report, models: list[str]) -> str:
    """Such as "a and b", or "a, b and 7 others"."""
    names = dict(zip(report.setup.models, wording.distinct(report.setup.models), strict=True))
    shown = [names[model] for model in models]
    if len(shown) > _MOST_NAMED:
        shown[_MOST_NAMED - 1 :] = [f"{len(shown) - _MOST_NAMED + 1} others"]
    return wording.joined(shown)


@dataclass(frozen=True)
class Facts:
    """A claim that has passed its test, in the report that it is part of."""

    report: Report
    finding: Finding

    def __getitem__(self, number: str) -> Any:
        return self.finding.numbers[number]

    def get(self, number: str) -> Any:
        return self.finding.numbers.get(number)

    @property
    def subject(self) -> str:
        """The model at the start of a sentence. A lone one may be named only `y_pred`."""
        is_alone = len(self.report.setup.models) == 1
        return "The model" if is_alone else self.name(self.finding.model or self.report.best)

    @property
    def predictions(self) -> str:
        is_alone = len(self.report.setup.models) == 1
        return "its predictions" if is_alone else f"the predictions of {self.subject}"

    def name(self, model: str) -> str:
        return named(self.report, [model])

    def names(self, models: list[str]) -> str:
        return named(self.report, models)

    @property
    def metric(self) -> MetricInfo:
        return self.report.setup.metric(self["metric"])

    def amount(self, number: str) -> str:
        return wording.rough(self[number], self.report.setup.unit)

    def size(self, number: str) -> str:
        return wording.rough(abs(self[number]), self.report.setup.unit)

    def value(self, number: str) -> str:
        """A value of the claim's metric."""
        return wording.measured(self[number], self.metric.unit, self.report.setup.unit)

    def leans(self, number: str) -> str:
        return f"{wording.direction(self[number])} by {self.size(number)}"

    @property
    def where(self) -> str:
        return wording.where(self.finding.segment)

    @property
    def where_and_rows(self) -> str:
        return f"{self.where} ({counted(self['rows'])})"

    def how_many(self, holds: str) -> str:
        """A further sentence, where the claim holds for several segments of its key."""
        if len(self.get("segments") or ()) < 2:
            return ""
        key = "+".join(self["segments"][0])
        nouns = {self.report.setup.series: "series", "horizon": "horizons"}
        noun = nouns.get(key, f"segments by {wording.short(key)}")
        among = f"{self['of']:,} {noun}"
        among = f"the {among} with the most error" if self.get("is_partial") else among
        return f" {holds} {len(self['segments']):,} of {among}."


Words = Callable[[Facts], str]


@dataclass(frozen=True)
class Claim:
    """Something that a report may assert, and the evidence that it takes.

    `test` says what must be shown, with {least} for the threshold of size. `step` is what a reader
    should do about it, to follow "Use this model, but".
    """

    code: str
    sentence: Words
    kind: Kind
    test: str
    numbers: str
    least: float = 0
    step: Words | None = None
    is_brief: bool = False  # a statement that the terminal gives too

    def found(
        self,
        model: str | None,
        numbers: dict[str, Any],
        importance: float = 0,
        segment: Segment | None = None,
    ) -> Finding:
        """The claim for one model. It gets its sentence once the report is whole."""
        return Finding(self.code, model, "", float(importance), numbers, segment or {})


def claim(code: str, kind: Kind, **parts: Any) -> Callable[[Words], Claim]:
    """Declares the claim whose sentence the decorated function gives."""
    return lambda sentence: Claim(code, sentence, kind, **parts)
