"""Segments where a model misses or leans more than it does at such predictions elsewhere."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from offby.analyses.measured.model import FEWEST_ROWS, DiagnosedModel
from offby.analyses.measured.yardstick import Yardstick
from offby.analyses.where.screening import Shortlist, SuspectSegment
from offby.array_types import Floats
from offby.claims.faults import segment_bias, weak_segment
from offby.engine.store import sample_positions
from offby.inference.design import Design
from offby.inference.intervals import of_totals
from offby.inference.units import Units
from offby.metrics.definition import error
from offby.metrics.errors_in_units import MAE, MBE
from offby.metrics.terms import absolute_error
from offby.results import Finding, Segment
from offby.scan.batch import Batch, ModelArrays
from offby.scan.queries import Steps, together
from offby.scan.totals import TermTotals

_ALLOWANCE = 1.1  # the usual MAE is itself only an estimate
_MATERIAL_STAKE = 0.005  # of all the error
_MOST_FOUND = 3
_FINE_UNITS = 4096  # so that a small segment of a sorted file has several
_YARDSTICK_ROWS = 20_000


@dataclass(frozen=True, eq=False)
class _Suspect:
    """A segment's totals by unit, beside those of a yardstick made from the other rows."""

    segment: Segment
    rows: int
    share: float
    design: Design
    tried: int
    miss: Floats
    error: Floats
    usual: Floats
    unusual: Floats

    def mean(self, totals: Floats) -> float:
        return float(totals.sum() / self.design.total[0])


Test = Callable[[DiagnosedModel, _Suspect], Finding | None]


def find_segment_faults(case: DiagnosedModel, shortlist: Shortlist) -> Steps[list[Finding]]:
    weak, biased = yield from together(
        _confirm(case, test, candidates, shortlist.tried)
        for test, candidates in ((_weak_segment, shortlist.weak), (_segment_bias, shortlist.biased))
    )
    return [*weak, *biased]


def _confirm(
    case: DiagnosedModel, test: Test, candidates: list[SuspectSegment], tried: int
) -> Steps[list[Finding]]:
    """Test each candidate on all its rows. The sample tells whether an earlier one explains it."""
    sample = case.sample
    masks = {own: own.mask(sample) for own in candidates}
    candidates = [own for own in candidates if np.count_nonzero(~masks[own]) >= FEWEST_ROWS]
    asked = {}
    for own in candidates:
        others = np.flatnonzero(~masks[own])
        drawn_rows = others[sample_positions(len(others), _YARDSTICK_ROWS)]
        yardstick = Yardstick.of(
            ModelArrays(sample.actual, sample.predicted, sample.weight).batch(drawn_rows)
        )
        wanted = (absolute_error, error, yardstick.usual_miss, yardstick.unusual_error)
        asked[own] = TermTotals(wanted, _units_for(own, case.overall.units))

    def tested(
        own: SuspectSegment, sums: Floats, rows: int, units: Units, whole: float
    ) -> Finding | None:
        if rows < FEWEST_ROWS:
            return None
        design, share = case.overall.design_of(sums[-1:], units), sums[-1].sum() / whole
        return test(case, _Suspect(own.segment, rows, share, design, tried, *sums[:-1, None]))

    def totalled(own: SuspectSegment) -> Steps[list[Floats]]:
        def view(batch: Batch) -> Batch:
            return batch.where(own.mask(batch))

        return (yield case.data.through(view).ask(asked[own], len))

    findings: list[Finding] = []
    explained = np.zeros(len(sample), bool)
    states = yield from together(map(totalled, candidates))
    for own, (sums, rows) in zip(candidates, states, strict=True):
        units, mask = _units_for(own, case.overall.units), masks[own]
        if (mask & explained).any():
            fresh, drawn = sample.where(mask & ~explained), replace(units, rows=len(sample))
            whole = sample.total_weight
            if len(fresh) < max(mask.sum() / 2, FEWEST_ROWS) or not tested(
                own, replace(asked[own], groups=drawn)(fresh), len(fresh), drawn, whole
            ):
                continue
        if finding := tested(own, sums, int(rows), units, case.overall.design.total[0]):
            findings.append(finding)
            explained |= mask
        if len(findings) == _MOST_FOUND:
            break
    return findings


def _units_for(candidate: SuspectSegment, units: Units) -> Units:
    if units.clusters and units.clusters.identifier.name in candidate.segment:
        # The claim is about this one cluster.
        units = Units("time" if units.timeline else "rows", units.rows, units.seed, units.timeline)
    return replace(units, most=_FINE_UNITS) if units.structure == "rows" else units


def _weak_segment(case: DiagnosedModel, suspect: _Suspect) -> Finding | None:
    mae, usual = suspect.mean(suspect.miss), suspect.mean(suspect.usual)
    at_stake = suspect.share * (mae - usual) / case.mae
    if mae < weak_segment.least * usual or at_stake < _MATERIAL_STAKE:
        return None
    surplus = suspect.miss - _ALLOWANCE * suspect.usual
    # On the scale of logarithms, since the noise in a miss grows with its size.
    gap = mae * np.log(mae / max(_ALLOWANCE * usual, 1e-6 * mae))
    if not case.is_sure(gap, surplus, suspect.design, suspect.share, suspect.tried):
        return None
    ratio = mae / usual if usual > 1e-6 * mae else None
    miss = of_totals(MAE, suspect.miss, suspect.design).estimate(
        case.model, "mae", {}, suspect.rows
    )
    numbers = {"rows": suspect.rows, "mae": mae, "low": miss.low, "high": miss.high}
    numbers |= {"expected_mae": usual, "ratio": ratio}
    return weak_segment.found(case.model, numbers, at_stake, suspect.segment)


def _segment_bias(case: DiagnosedModel, suspect: _Suspect) -> Finding | None:
    mae, bias, unusual = map(suspect.mean, (suspect.miss, suspect.error, suspect.unusual))
    # It must lean, and lean further that way than other rows with such predictions do.
    gap = min(abs(bias), abs(unusual)) if (bias > 0) == (unusual > 0) else 0
    at_stake = suspect.share * gap / case.mae / 2
    if gap < segment_bias.least * mae or at_stake < _MATERIAL_STAKE:
        return None
    usual = suspect.mean(suspect.usual) / np.sqrt(suspect.rows)
    if not case.is_sure(gap, suspect.error, suspect.design, suspect.share, suspect.tried, usual):
        return None
    found = of_totals(MBE, suspect.error, suspect.design).estimate(
        case.model, "mbe", {}, suspect.rows
    )
    numbers = {"rows": suspect.rows, "bias": bias, "low": found.low, "high": found.high}
    return segment_bias.found(case.model, numbers, at_stake, suspect.segment)
