"""Segments where a model misses or leans more than it does at such predictions elsewhere."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from offby import wording
from offby.diagnosis.case import FEWEST_ROWS, Case
from offby.diagnosis.screening import Candidate, Survey, survey
from offby.errors import counted
from offby.grouping import Grouping
from offby.inference.intervals import assess
from offby.inference.units import lay_out
from offby.metrics.definition import Floats, Mean, Metric, Rows, Term
from offby.metrics.errors_in_units import MAE, MBE
from offby.metrics.terms import absolute_error
from offby.results import Finding
from offby.summaries.dataset import Indices
from offby.summaries.totals import means_of

_MATERIAL_ERROR = 1.3  # times the expected MAE
_ALLOWANCE = 1.1  # the expected MAE is itself only an estimate
_MATERIAL_BIAS = 0.35  # of the segment's MAE
_MATERIAL_STAKE = 0.005  # of all the error
_MOST_TESTED = 10
_MOST_FOUND = 3
_PAIR_HANDICAP = 0.85  # one column is the simpler story

# From means over a segment and over the other rows: how far past material the fault is, or <= 0.
Excess = Callable[[Floats, Floats], Floats]


def find_segment_faults(case: Case, groupings: list[Grouping], pairs: bool) -> Iterator[Finding]:
    if not groupings or not case.bands or case.profile.mae == 0:
        return
    terms = _terms(case)
    surveys = list(survey(case.data, terms, groupings, pairs))
    tried = sum(len(found.cells) for found in surveys)
    search = _Search(case, terms, np.array(means_of(case.data, terms)), surveys, tried)
    yield from search.run(_error_excess, search.weak_segment)
    yield from search.run(_bias_excess, search.segment_bias)


def _terms(case: Case) -> list[Term]:
    """The miss, the miss expected at that prediction, and the error less the bias expected."""
    centres = [band.mean_prediction for band in case.bands]
    maes = [band.mae.value or 0 for band in case.bands]
    biases = [band.bias.value or 0 for band in case.bands]
    outermost = max(band.mean_size for band in case.bands) or 1

    def expected_miss(rows: Rows) -> Floats:
        # Past the outer bands, errors may grow in step with the values.
        growth = np.maximum(np.abs(rows.predicted) / outermost, 1)
        return np.asarray(np.interp(rows.predicted, centres, maes) * growth)

    def unexpected_error(rows: Rows) -> Floats:
        return rows.error - np.interp(rows.predicted, centres, biases)

    return [absolute_error, expected_miss, unexpected_error]


def _error_excess(inside: Floats, outside: Floats) -> Floats:
    # Where the other rows are exact, any miss is infinitely worse; the cap keeps scores finite.
    ratio = np.minimum((inside[0] / inside[1]) / (outside[0] / outside[1]), 1e6)
    return np.where(ratio >= _MATERIAL_ERROR, np.log(ratio), 0)


def _bias_excess(inside: Floats, outside: Floats) -> Floats:
    lean = np.abs(inside[2]) / np.maximum(inside[0], inside[1])
    return np.where(lean >= _MATERIAL_BIAS, lean, 0)


@dataclass(frozen=True)
class _Search:
    case: Case
    terms: list[Term]
    overall: Floats
    surveys: list[Survey]
    tried: int

    def run(
        self, excess: Excess, test: Callable[[Candidate, Indices], Finding | None]
    ) -> list[Finding]:
        """Test the most promising segments, skipping any that an earlier finding explains."""
        findings: list[Finding] = []
        explained = np.zeros(len(self.case.data), bool)
        for candidate in self._most_promising(excess):
            mask = candidate.mask()
            if findings and not self._stands_alone(excess, np.flatnonzero(mask & ~explained), mask):
                continue
            rows = np.flatnonzero(mask)
            finding = test(candidate, rows) if len(rows) >= FEWEST_ROWS else None
            if finding and finding.importance >= _MATERIAL_STAKE:
                findings.append(finding)
                explained |= mask
            if len(findings) == _MOST_FOUND:
                break
        return findings

    def weak_segment(self, candidate: Candidate, rows: Indices) -> Finding | None:
        case, part = self.case, self.case.panel.only(self.case.model).take(rows)
        share, inside, outside = self._split(rows)
        with np.errstate(all="ignore"):
            elsewhere = max(outside[0] / outside[1], 0)
            if not _error_excess(inside, outside) > 0:
                return None
        mae, expected = inside[0] / share, elsewhere * inside[1] / share
        surplus = Metric(
            "surplus", Mean(lambda r: r[absolute_error] - _ALLOWANCE * elsewhere * r[self.terms[1]])
        )
        units = lay_out(part, case.units)
        (found,) = assess(part.first, [surplus], units, case.sureness)
        if not case.is_sure(found.value or 0, found, units, share, self.tried):
            return None
        ratio = mae / expected if expected > 1e-6 * mae else None
        against = (
            f"{wording.times(ratio)} the usual for predictions of that size"
            if ratio
            else "the other rows are all but exact"
        )
        text = (
            f"{case.name} misses by {case.amount(mae)} on average where "
            f"{wording.described(candidate.segment)} ({counted(len(rows))}): {against}."
        )
        numbers = {"rows": len(rows), "mae": mae, "expected_mae": expected, "ratio": ratio}
        at_stake = share * (mae - expected) / case.profile.mae
        return Finding("weak-segment", case.model, text, at_stake, numbers, candidate.segment)

    def segment_bias(self, candidate: Candidate, rows: Indices) -> Finding | None:
        case, part = self.case, self.case.panel.only(self.case.model).take(rows)
        share, units = self._split(rows)[0], lay_out(part, case.units)
        metrics = [MAE, MBE, Metric("unexpected", Mean(self.terms[2]))]
        mae, bias, unexpected = assess(part.first, metrics, units, case.sureness)
        lean, beyond = bias.value or 0, unexpected.value or 0
        gap = min(abs(lean), abs(beyond)) if lean * beyond > 0 else 0
        if gap < _MATERIAL_BIAS * (mae.value or 0):
            return None
        if not case.is_sure(gap, bias, units, share, self.tried):
            return None
        text = (
            f"{case.name} {wording.direction(lean)} by {case.amount(abs(lean))} on average where "
            f"{wording.described(candidate.segment)} ({counted(len(rows))})."
        )
        numbers = {"rows": len(rows), "bias": lean, "low": bias.low, "high": bias.high}
        at_stake = share * gap / case.profile.mae / 2
        return Finding("segment-bias", case.model, text, at_stake, numbers, candidate.segment)

    def _most_promising(self, excess: Excess) -> list[Candidate]:
        scored = []
        for found in self.surveys:
            with np.errstate(all="ignore"):
                scores = excess(found.inside, found.outside) * np.sqrt(found.rows)
            scores *= _PAIR_HANDICAP ** (len(found.groupings) - 1)
            best = np.argsort(-scores, kind="stable")[:_MOST_TESTED]
            scored += [(scores[i], found, i) for i in best if scores[i] > 0]
        scored.sort(key=lambda entry: -entry[0])
        # Single columns get their own places, or one fault's many pairs would crowd them out.
        singles = [entry for entry in scored if len(entry[1].groupings) == 1][:_MOST_TESTED]
        pairs = [entry for entry in scored if len(entry[1].groupings) == 2][:_MOST_TESTED]
        chosen = sorted(singles + pairs, key=lambda entry: -entry[0])
        return [found.candidate(int(index)) for _, found, index in chosen]

    def _stands_alone(self, excess: Excess, fresh: Indices, mask: np.ndarray) -> bool:
        if len(fresh) < max(FEWEST_ROWS, np.count_nonzero(mask) / 2):
            return False
        with np.errstate(all="ignore"):
            return bool(excess(*self._split(fresh)[1:]) > 0)

    def _split(self, rows: Indices) -> tuple[float, Floats, Floats]:
        """The rows' share of the weight, and the parts of the overall means in and out of them."""
        data = self.case.data
        share = data.share_of(rows)
        inside = share * np.array(means_of(data.take(rows), self.terms))
        return share, inside, np.asarray(self.overall - inside)
