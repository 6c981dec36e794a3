"""Segments where a model misses or leans more than it does at such predictions elsewhere."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from offby.analyses.measured.model import FEWEST_ROWS, DiagnosedModel
from offby.analyses.measured.yardstick import Yardstick
from offby.analyses.where.screening import SegmentSearch, SuspectSegment, screen
from offby.array_types import Floats, Mask
from offby.claims.faults import segment_bias, weak_segment
from offby.engine.store import sample_positions
from offby.inference.design import Design
from offby.inference.intervals import intervals_of_totals
from offby.inference.units import Units
from offby.metrics.definition import Term, error
from offby.metrics.errors_in_units import MAE, MBE
from offby.metrics.terms import absolute_error
from offby.results import Finding, Segment
from offby.scan.batch import Batch, ModelArrays
from offby.scan.queries import Steps, alongside, together
from offby.scan.totals import TermTotals

_ALLOWANCE = 1.1  # the usual MAE is itself only an estimate
_MATERIAL_STAKE = 0.005  # of all the error
_NEGLIGIBLE = 1e-6  # of a segment's MAE: a usual MAE below this gives no ratio
_MOST_REPORTED = 3
_FINE_UNITS = 4096  # so that a small segment of a sorted file has several
_YARDSTICK_ROWS = 20_000


class _SegmentTrial(NamedTuple):
    """A suspect segment, with what its test takes from the sample."""

    suspect: SuspectSegment
    in_sample: Mask  # the sampled rows that it holds
    terms: tuple[Term, ...]  # to total, in the order of the arrays of `_SegmentEvidence`
    units: Units


@dataclass(frozen=True, eq=False)
class _SegmentEvidence:
    """A segment's totals by unit, beside those of a yardstick made from the other rows."""

    segment: Segment
    rows: int
    share: float  # of all the weight
    design: Design
    miss: Floats  # of the absolute error
    error: Floats
    usual_miss: Floats  # of the absolute error that the yardstick expects
    unusual_error: Floats  # of the error, less the bias that the yardstick expects

    def mean(self, totals: Floats) -> float:
        """The segment's weighted mean of a term, from that term's totals by unit."""
        return float(totals.sum() / self.design.group_weights[0])


# It gives a segment's finding, if the evidence is enough after so many segments were tried.
_SegmentTest = Callable[[DiagnosedModel, _SegmentEvidence, int], Finding | None]


def find_segment_faults(model: DiagnosedModel, search: SegmentSearch) -> Steps[list[Finding]]:
    """A model's `weak-segment` and `segment-bias` findings: screened, then tested on all rows."""
    # It is no news that a forecast misses by more further ahead.
    keys = [key for key in search.keys if key is not model.overall.predictions.schema.horizon]
    if not keys or not model.mae > 0:
        return []
    shortlist = screen(model, search._replace(keys=keys))
    weak, biased = yield from alongside(
        _confirm(model, _weak_segment, shortlist.weak, shortlist.tried),
        _confirm(model, _segment_bias, shortlist.biased, shortlist.tried),
    )
    return [*weak, *biased]


def _confirm(
    model: DiagnosedModel, test: _SegmentTest, suspects: list[SuspectSegment], tried: int
) -> Steps[list[Finding]]:
    """The findings of the first few suspects that pass a test on all their rows.

    One fault shows in many overlapping segments. So a suspect that shares rows with an earlier
    finding must also pass on the sample without those rows.
    """
    trials = [trial for suspect in suspects if (trial := _trial_of(model, suspect))]
    evidence_by_trial = yield from together(_evidence_of_all_rows(model, t) for t in trials)

    findings: list[Finding] = []
    is_explained = np.zeros(len(model.sample), bool)
    for trial, evidence in zip(trials, evidence_by_trial, strict=True):
        if (trial.in_sample & is_explained).any():
            remainder = _evidence_of_unexplained_rows(model, trial, is_explained)
            if remainder is None or not test(model, remainder, tried):
                continue
        if evidence is not None and (finding := test(model, evidence, tried)):
            findings.append(finding)
            is_explained |= trial.in_sample
        if len(findings) == _MOST_REPORTED:
            break
    return findings


def _trial_of(model: DiagnosedModel, suspect: SuspectSegment) -> _SegmentTrial | None:
    """A suspect with a yardstick from the sampled rows outside it. None if those are too few."""
    sample = model.sample
    in_sample = suspect.mask(sample)
    outside = np.flatnonzero(~in_sample)
    if len(outside) < FEWEST_ROWS:
        return None
    drawn = outside[sample_positions(len(outside), _YARDSTICK_ROWS)]
    yardstick = Yardstick.of(
        ModelArrays(sample.actual, sample.predicted, sample.weight).batch(drawn)
    )
    terms = (absolute_error, error, yardstick.usual_miss, yardstick.unusual_error)
    return _SegmentTrial(suspect, in_sample, terms, _units_for(suspect, model.overall.units))


def _units_for(suspect: SuspectSegment, units: Units) -> Units:
    """The units for a segment's test: those of all rows, adapted so that it has several."""
    if units.clusters and units.clusters.identifier.name in suspect.segment:
        # The claim is about this one cluster.
        units = Units("time" if units.timeline else "rows", units.rows, units.seed, units.timeline)
    return replace(units, most_units=_FINE_UNITS) if units.structure == "rows" else units


def _evidence_of_all_rows(
    model: DiagnosedModel, trial: _SegmentTrial
) -> Steps[_SegmentEvidence | None]:
    """The evidence of all a segment's rows, or None if they are too few to name."""
    suspect = trial.suspect  # the view travels to the rows, and should not carry the whole trial

    def rows_in_segment(batch: Batch) -> Batch:
        return batch.where(suspect.mask(batch))

    segment_rows = model.rows.through(rows_in_segment)
    totals, rows = yield segment_rows.ask(TermTotals(trial.terms, trial.units), len)
    if rows < FEWEST_ROWS:
        return None
    return _as_evidence(model, trial, totals, int(rows), model.overall.design.group_weights[0])


def _evidence_of_unexplained_rows(
    model: DiagnosedModel, trial: _SegmentTrial, is_explained: Mask
) -> _SegmentEvidence | None:
    """The evidence of a segment's sampled rows that no earlier finding holds.

    None where those are under half of the segment, or too few to test.
    """
    sample = model.sample
    remainder = sample.where(trial.in_sample & ~is_explained)
    if len(remainder) < max(trial.in_sample.sum() / 2, FEWEST_ROWS):
        return None
    on_sample = trial._replace(units=replace(trial.units, rows=len(sample)))
    totals = TermTotals(on_sample.terms, on_sample.units)(remainder)
    return _as_evidence(model, on_sample, totals, len(remainder), sample.total_weight)


def _as_evidence(
    model: DiagnosedModel, trial: _SegmentTrial, totals: Floats, rows: int, whole_weight: float
) -> _SegmentEvidence:
    """A trial's evidence, from a line of totals by unit for each of its terms and the weight."""
    miss, signed_error, usual_miss, unusual_error = totals[:-1, None]
    return _SegmentEvidence(
        trial.suspect.segment,
        rows,
        share=totals[-1].sum() / whole_weight,
        design=model.overall.design_of(totals[-1:], trial.units),
        miss=miss,
        error=signed_error,
        usual_miss=usual_miss,
        unusual_error=unusual_error,
    )


def _weak_segment(model: DiagnosedModel, evidence: _SegmentEvidence, tried: int) -> Finding | None:
    """The finding that a segment's MAE is, surely and materially, above that of like rows."""
    mae, usual_mae = evidence.mean(evidence.miss), evidence.mean(evidence.usual_miss)
    stake = evidence.share * (mae - usual_mae) / model.mae
    if mae < weak_segment.threshold * usual_mae or stake < _MATERIAL_STAKE:
        return None
    surplus = evidence.miss - _ALLOWANCE * evidence.usual_miss
    # On the scale of logarithms, since the noise in a miss grows with its size.
    gap = mae * np.log(mae / max(_ALLOWANCE * usual_mae, _NEGLIGIBLE * mae))
    if not model.is_sure(gap, surplus, evidence.design, share=evidence.share, tried=tried):
        return None
    interval = intervals_of_totals(MAE, evidence.miss, evidence.design)
    estimate = interval.estimate(model.name, "mae", {}, evidence.rows)
    numbers = {
        "rows": evidence.rows,
        "mae": mae,
        "low": estimate.low,
        "high": estimate.high,
        "expected_mae": usual_mae,
        "ratio": mae / usual_mae if usual_mae > _NEGLIGIBLE * mae else None,
    }
    return weak_segment.finding(model.name, numbers, stake, evidence.segment)


def _segment_bias(model: DiagnosedModel, evidence: _SegmentEvidence, tried: int) -> Finding | None:
    """The finding that a segment leans, and further than other rows with such predictions do."""
    mae, bias = evidence.mean(evidence.miss), evidence.mean(evidence.error)
    unusual_bias = evidence.mean(evidence.unusual_error)
    gap = min(abs(bias), abs(unusual_bias)) if (bias > 0) == (unusual_bias > 0) else 0
    stake = evidence.share * gap / model.mae / 2
    if gap < segment_bias.threshold * mae or stake < _MATERIAL_STAKE:
        return None
    is_sure = model.is_sure(
        gap,
        evidence.error,
        evidence.design,
        share=evidence.share,
        tried=tried,
        miss_over_root_n=evidence.mean(evidence.usual_miss) / np.sqrt(evidence.rows),
    )
    if not is_sure:
        return None
    interval = intervals_of_totals(MBE, evidence.error, evidence.design)
    estimate = interval.estimate(model.name, "mbe", {}, evidence.rows)
    numbers = {"rows": evidence.rows, "bias": bias, "low": estimate.low, "high": estimate.high}
    return segment_bias.finding(model.name, numbers, stake, evidence.segment)
