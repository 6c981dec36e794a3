"""Segments where a model misses or leans more than it does at such predictions elsewhere."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from offby import wording
from offby.analyses.case import FEWEST_ROWS, Case
from offby.analyses.screening import SAMPLE_ROWS, Candidate, screen
from offby.analyses.yardstick import Yardstick
from offby.engine.parts import Part
from offby.errors import counted
from offby.groups import Key
from offby.inference.intervals import assess
from offby.inference.units import lay_out
from offby.metrics.definition import Mean, Metric, error
from offby.metrics.errors_in_units import MAE, MBE
from offby.metrics.terms import absolute_error
from offby.results import Finding, Segment
from offby.scan.panel import WEIGHT, Condition, Panel, dataset
from offby.scan.totals import means_of

_MATERIAL_ERROR = 1.3  # times the usual MAE
_ALLOWANCE = 1.1  # the usual MAE is itself only an estimate
_MATERIAL_BIAS = 0.35  # of the segment's MAE
_MATERIAL_STAKE = 0.005  # of all the error
_MOST_FOUND = 3

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class _Suspect:
    """A segment's rows, with a yardstick made from the other rows."""

    segment: Segment
    panel: Panel
    share: float
    yardstick: Yardstick
    tried: int

    @property
    def where(self) -> str:
        return f"{wording.described(self.segment)} ({counted(len(self.panel))})"


Test = Callable[[Case, _Suspect], Finding | None]


def find_segment_faults(case: Case, groupings: list[Key], pairs: bool) -> Iterator[Finding]:
    if groupings and case.profile.mae > 0:
        shortlist = screen(case.panel, case.model, groupings, pairs)
        yield from _confirm(case, _weak_segment, shortlist.weak, shortlist.tried)
        yield from _confirm(case, _segment_bias, shortlist.biased, shortlist.tried)


def _confirm(case: Case, test: Test, candidates: list[Candidate], tried: int) -> list[Finding]:
    """Test each candidate on all its rows, skipping any that an earlier finding explains."""
    sample = case.panel.sample(SAMPLE_ROWS)

    def tested(
        candidate: Candidate, condition: Condition, rows: int, share: float
    ) -> Finding | None:
        others = dataset(sample, case.model).take(~candidate.mask(sample))
        if min(rows, len(others)) < FEWEST_ROWS:
            return None
        panel = case.panel.where(condition, [case.model])
        if panel.structure == "cluster" and panel.steps == 1:
            panel = replace(panel, structure="rows")  # the claim is about this cluster
        return test(case, _Suspect(candidate.segment, panel, share, Yardstick.of(others), tried))

    findings: list[Finding] = []
    explaining: list[Candidate] = []
    for candidate in candidates:
        fresh = partial(_unexplained, candidate, tuple(explaining))
        (size, share), (left, share_left) = _sizes(case.panel, [candidate.mask, fresh])
        if left < size and (left < size / 2 or not tested(candidate, fresh, left, share_left)):
            continue
        if finding := tested(candidate, candidate.mask, size, share):
            findings.append(finding)
            explaining.append(candidate)
        if len(findings) == _MOST_FOUND:
            break
    return findings


def _unexplained(candidate: Candidate, explaining: tuple[Candidate, ...], part: Part) -> Mask:
    mask = candidate.mask(part)
    for other in explaining:
        mask &= ~other.mask(part)
    return mask


def _sizes(panel: Panel, conditions: list[Condition]) -> list[tuple[int, float]]:
    """How many rows meet each condition, and their share of the weight."""

    def own(part: Part, _: int) -> NDArray[np.float64]:
        masks, weight = [condition(part) for condition in conditions], part.get(WEIGHT)
        rows = [*map(np.count_nonzero, masks), len(masks[0])]
        if weight is None:
            return np.array([rows, rows], np.float64)
        return np.array([rows, [weight.sum(dtype=np.float64, where=m) for m in (*masks, True)]])

    rows, weights = panel.store.fold(own, np.add)
    return [(int(rows[i]), float(weights[i] / weights[-1])) for i in range(len(conditions))]


def _weak_segment(case: Case, suspect: _Suspect) -> Finding | None:
    data, usual_miss = suspect.panel.first, suspect.yardstick.usual_miss
    mae, usual = means_of(data, [absolute_error, usual_miss])
    at_stake = suspect.share * (mae - usual) / case.profile.mae
    if mae < _MATERIAL_ERROR * usual or at_stake < _MATERIAL_STAKE:
        return None
    surplus = Metric(
        "surplus", Mean(lambda rows: rows[absolute_error] - _ALLOWANCE * rows[usual_miss])
    )
    units = lay_out(suspect.panel, case.units)
    found, miss = assess(data, [surplus, MAE], units, case.sureness)
    if not case.is_sure(found.value or 0, found, units, suspect.share, suspect.tried):
        return None
    ratio = mae / usual if usual > 1e-6 * mae else None
    against = (
        f"{wording.times(ratio)} the usual for predictions of that size"
        if ratio
        else "the other rows are exact"
    )
    text = f"{case.name} misses by {case.amount(mae)} on average where {suspect.where}: {against}."
    numbers = {
        "rows": len(data),
        "mae": mae,
        "low": miss.low,
        "high": miss.high,
        "expected_mae": usual,
        "ratio": ratio,
    }
    return Finding("weak-segment", case.model, text, at_stake, numbers, suspect.segment)


def _segment_bias(case: Case, suspect: _Suspect) -> Finding | None:
    data = suspect.panel.first
    terms = [absolute_error, error, suspect.yardstick.usual_miss, suspect.yardstick.unusual_error]
    mae, bias, usual, unusual = means_of(data, terms)
    # It must lean, and lean further that way than other rows with such predictions do.
    gap = min(abs(bias), abs(unusual)) if (bias > 0) == (unusual > 0) else 0
    at_stake = suspect.share * gap / case.profile.mae / 2
    if gap < _MATERIAL_BIAS * mae or at_stake < _MATERIAL_STAKE:
        return None
    units = lay_out(suspect.panel, case.units)
    (found,) = assess(data, [MBE], units, case.sureness)
    least = case.bias_error(usual, len(data))
    if not case.is_sure(gap, found, units, suspect.share, suspect.tried, least):
        return None
    text = (
        f"{case.name} {wording.direction(bias)} by {case.amount(abs(bias))} on average "
        f"where {suspect.where}."
    )
    numbers = {"rows": len(data), "bias": bias, "low": found.low, "high": found.high}
    return Finding("segment-bias", case.model, text, at_stake, numbers, suspect.segment)
