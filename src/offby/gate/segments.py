"""Conditions on every segment of a key, at every level of a hierarchy."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtri

from offby import wording
from offby.analyses.measured.breakdown import Breakdown, ComparedModels, break_down
from offby.analyses.measured.overall import Overall, Study
from offby.array_types import Floats, Integers, Mask, Objects
from offby.engine.parts import Part, size_of
from offby.errors import counted
from offby.gate.limits import Limit
from offby.groups import Key
from offby.inference.differences import margin_base
from offby.inference.ratios import RowLoss
from offby.metrics.definition import Maximum, Metric
from offby.metrics.terms import absolute_error
from offby.options import Options
from offby.predictions import Predictions
from offby.results import Condition, Outcome
from offby.scan.queries import answers, scan, together
from offby.scan.segments import group_sizes

_MOST_NAMED = 5
_FAR_WORSE = 2  # times the baseline's error there, and times the usual error
_WILDLY_WORSE = 5  # the same, where a test was possible and showed nothing


class _WholeLevel(Key):
    """All the rows of one level of a hierarchy, as one segment."""

    name = "level"

    def __init__(self, label: str) -> None:
        self._label = label

    @property
    def labels(self) -> dict[str, Objects]:
        return {self.name: np.array([self._label], object)}

    def __len__(self) -> int:
        return 1

    def codes(self, part: Part) -> Integers:
        return np.zeros(size_of(part), np.intp)


def segment_gates(
    predictions: Predictions, metrics: list[Metric], compared: list[Metric], options: Options
) -> list["SegmentGate"]:
    """One for each key in `by` at each level, and one for each upper level as a whole."""
    uppers = list(predictions.levels.items())[:-1]
    gates = []
    for label, level in (("", predictions), *uppers):
        keys = [*[_WholeLevel(label)] * bool(label), *level.schema.by]
        if not keys:
            continue
        survey = Study.of(level, options.independent)
        counts = answers(survey.data[0].ask(*map(group_sizes, keys)))
        overall, sizes = scan(level, together([survey.measure(metrics), counts]))
        family = sum(map(np.count_nonzero, sizes)) * (1 + len(uppers) * bool(label))
        pairing = None
        for metric in compared:
            pairing = ComparedModels(
                metric, (0,), 1, RowLoss.of(metric) or RowLoss(absolute_error, 1), family
            )
        for key, own in zip(keys, sizes, strict=True):
            breakdown = break_down(overall, key, own, metrics, (), pairing)
            gates.append(SegmentGate(overall, breakdown, label, pairing))
    return gates


@dataclass(frozen=True, eq=False)
class SegmentGate:
    """The candidate is the first model, and any baseline the second."""

    overall: Overall
    breakdown: Breakdown
    level: str  # of a hierarchy, or "" for the rows of the headline
    pairing: ComparedModels | None

    @property
    def is_asked_for(self) -> bool:
        return not isinstance(self.breakdown.key, _WholeLevel)

    def is_bound_by(self, metric: Metric) -> bool:
        """Unasked, an upper level is not held to a limit in units, as its values are sums."""
        return self.is_asked_for or metric.unit in ("percent", "none")

    @property
    def is_shown(self) -> bool:
        return not self.level

    @property
    def _is_observed(self) -> bool:
        return self.overall.predictions.setup.confidence is None

    @property
    def _none(self) -> str:
        return "No segment is" if self.is_asked_for else "It is not"

    @property
    def _scope(self) -> str:
        key, where = self.breakdown.key, f" of {self.level}" * bool(self.level)
        kind = f"{key.grouping} of " * bool(key.grouping and ":" not in key.name)
        return f"in any {kind}{key.name}{where}" if self.is_asked_for else f"at {self.level}"

    @np.errstate(all="ignore")
    def no_worse(self, margin: float) -> Condition:
        """A segment blocks if it is shown to be worse, or is far worse and cannot be tested."""
        assert self.pairing is not None
        assert self.breakdown.comparisons is not None
        metric, table = self.pairing.metric, self.breakdown.comparisons
        new, old = self.breakdown.values[metric.key].T
        figures = {name: own[:, 0, 0] for name, own in table.figures.items()}
        sign = -1 if metric.better == "higher" else 1
        least, most = np.sort([sign * figures["low"], sign * figures["high"]], axis=0)
        worsening, base = sign * figures["difference"], margin_base(metric, old)
        is_past, is_undefined = worsening > margin * base, np.isnan(worsening)

        failed, blocking = is_past, {f"{metric.label} is undefined in": is_undefined}
        if not self._is_observed:
            is_constant = np.isnan(least) & (figures["verdict"] == "worse")
            failed = is_past & ((least > margin * base) | is_constant)
            failed, doubts = self._by_ratios(margin, failed, is_past, worsening / base, least)
            blocking |= doubts
        is_open = ~np.any([failed, *blocking.values()], axis=0) & (worsening != 0)
        is_open &= ~(most <= margin * base) & (not self._is_observed)
        is_worse = figures["verdict"] == "worse"
        untold = {"Worse, perhaps by less:": is_open & is_worse}
        untold |= {"Worse, perhaps by chance:": is_open & ~is_worse & is_past}
        untold |= {"Too small to tell:": is_open & ~is_worse & ~is_past}

        def against(at: int) -> str:
            return " against ".join(self._shown(metric, own[at]) for own in (new, old))

        return self._condition(
            f"{metric.key} at most {wording.percent(margin)} worse {self._scope}",
            f"{self._none} {'' if self._is_observed else 'shown to be '}worse than that.",
            {f"{metric.label} is worse in": failed},
            blocking,
            untold,
            worsening,
            against,
        )

    def _by_ratios(
        self, margin: float, failed: Mask, is_past: Mask, excess: Floats, least: Floats
    ) -> tuple[Mask, dict[str, Mask]]:
        """The segments that fail, and by their cause those that leave the gate undecided."""
        assert self.pairing is not None
        (ratios,), metric = self.breakdown.ratios, self.pairing.metric
        rate = self.overall.design.alpha * len(failed) / self.pairing.family
        is_own = RowLoss.of(metric) is not None
        is_shown, is_shown_by_rows = (
            is_past & ~np.isnan(ratios.least(margin, rate, as_independent=plainly))
            for plainly in (False, True)
        )
        failed = failed | (is_shown & is_own)
        is_tested = ratios.is_testable if is_own else ~np.isnan(least)
        times = np.fmin(1 + excess, ratios.level**ratios.power)
        is_far = times >= np.where(is_tested | ~np.isnan(least), _WILDLY_WORSE, _FAR_WORSE)
        is_far = (is_far & is_past) | (is_shown_by_rows & (~is_tested | (1 + excess >= _FAR_WORSE)))
        is_plain = ratios.is_plainly_past(margin, rate) & is_past
        is_far |= is_plain & (1 + excess >= _FAR_WORSE)
        # What offby picked by itself may widen an interval, but must not let a failure through.
        is_masked = (is_shown_by_rows | is_plain) & self.overall.is_picked
        related = "Worse if its rows are independent, which --time or --cluster would settle:"
        return failed, {
            "Far worse, though the test cannot rule out chance:": is_far & ~failed,
            related: is_masked & ~is_far & ~failed,
        }

    @np.errstate(all="ignore")
    def within_limit(self, metric: Metric, bound: float) -> Condition:
        """A segment fails if it is shown to be beyond the limit, and blocks if it is seen to be."""
        table, limit = self.breakdown.estimates, Limit(metric, bound)
        assert table is not None
        value, low, high = (
            table.column(n, table.models[0], metric.key) for n in ("value", "low", "high")
        )
        excess = np.maximum(value - limit.ceiling, limit.floor - value)
        tail = self.overall.design.alpha / 2
        widening = ndtri(tail / len(value)) / ndtri(tail)  # for the number of segments
        failed = excess > widening * np.where(value > limit.ceiling, value - low, high - value)
        if self._is_observed or isinstance(metric.recipe, Maximum):
            failed = excess > 0
        is_shown = ((low >= limit.floor) & (high <= limit.ceiling)) | self._is_observed
        return self._condition(
            f"{limit.name(self.overall.predictions.setup.unit)} {self._scope}",
            f"{self._none} beyond the limit.",
            {f"{metric.label} is beyond the limit in": failed},
            {
                f"{metric.label} is undefined in": np.isnan(value),
                "Beyond it, perhaps by chance:": (excess > 0) & ~failed,
            },
            {"Within it, perhaps by chance:": (excess <= 0) & ~is_shown},
            excess,
            lambda at: self._shown(metric, value[at]),
        )

    def _shown(self, metric: Metric, value: float) -> str:
        return wording.measured(value, metric.unit, self.overall.predictions.setup.unit)

    def _condition(
        self,
        name: str,
        praise: str,
        failing: dict[str, Mask],
        blocking: dict[str, Mask],
        untold: dict[str, Mask],
        excess: Floats,
        figures: Callable[[int], str],
    ) -> Condition:
        """Each mask comes with the words that lead its segments, those most at stake first."""
        outcome: Outcome = "pass"
        for kind, masks in (("undecided", blocking), ("fail", failing)):
            outcome = kind if any(mask.any() for mask in masks.values()) else outcome  # type: ignore[assignment]
        sentences = [praise] * (outcome == "pass")
        for words, mask in (failing | blocking | untold).items():
            places = np.flatnonzero(mask)
            places = places[np.argsort(-excess[places] * self.breakdown.n[places], kind="stable")]
            has_figures = not words.startswith("Too small") and not np.isnan(excess[places]).any()
            if len(places):
                sentences.append(
                    f"{words} {self._listed(places, figures if has_figures else None)}."
                )
        if self.overall.predictions.setup.actual in self.breakdown.key.labels:
            sentences += ["Segments of the actual value favour a model that overstates its range."]
        return Condition(name, outcome, " ".join(sentences))

    def _listed(self, places: Any, figures: Callable[[int], str] | None) -> str:
        texts = []
        for at in places[:_MOST_NAMED].tolist():
            segment = self.breakdown.key.segment(self.breakdown.codes[at])
            name = wording.labelled(segment)
            if not name[:1].isalpha():  # a number says little without its column
                name = f"{wording.short(', '.join(segment))} {name}"
            details = [*([figures(at)] if figures else []), counted(int(self.breakdown.n[at]))]
            texts.append(f"{name} ({', '.join(details)})")
        more = len(places) - len(texts)
        return wording.joined(texts + [f"{more:,} more"] * (more > 0))
