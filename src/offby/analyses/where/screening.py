"""A quick look at every segment and pair of segments, to choose the few worth testing.

A segment is judged against the usual miss: the absolute error of all rows with such predictions.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np

from offby.analyses.measured.breakdown import MEAN_PREDICTION, Breakdown
from offby.analyses.measured.model import FEWEST_ROWS, DiagnosedModel
from offby.analyses.measured.yardstick import Yardstick
from offby.array_types import Floats, Indices, Mask
from offby.engine.store import sample_positions
from offby.groups import Key
from offby.metrics.terms import absolute_error
from offby.results import Segment
from offby.scan.batch import Batch
from offby.scan.totals import Codes

_MOST_SAMPLED_LABELS = 201  # a key with more is screened by the totals of all its rows
_ROWS_FOR_PAIRS = 30_000
_MOST_PAIR_CELLS = 10_000
_LARGEST_SHARE = 0.6  # a segment larger than this is the rule, not the exception
_LARGEST_RATIO = 1e6  # where the other rows are exact, a segment's ratio to them is infinite
_LEAST_EFFECT = 0.1  # low, since a large segment drags the yardstick toward itself
_LEAST_SCORE = 2.5  # the effect, times the root of the rows
_LEAST_STAKE = 0.002  # of all the error
_PAIR_HANDICAP = 0.85  # one column is the simpler story
_MOST_TESTED = 8


class SegmentSearch(NamedTuple):
    """Where to look for segments in which a model is at fault."""

    keys: list[Key]
    breakdowns: dict[Key, Breakdown]  # of those keys that have one, as all with many labels do
    with_pairs: bool  # whether two keys are also crossed


@dataclass(frozen=True)
class SuspectSegment:
    """A segment that is worth a test on all its rows: one label of a key, or of each of two."""

    score: float  # the higher, the sooner it is tested
    conditions: tuple[tuple[Key, int], ...]  # each key, with the code of its label

    @property
    def segment(self) -> Segment:
        """The segment's label in each column, as a finding names it."""
        labels: Segment = {}
        for key, code in self.conditions:
            labels |= key.segment(code)
        return labels

    def mask(self, batch: Batch) -> Mask:
        """Whether each of a batch's rows is in the segment."""
        masks = [batch.block.column(key.codes) == code for key, code in self.conditions]
        mask: Mask = masks[0] if len(masks) == 1 else masks[0] & masks[1]
        return mask


@dataclass(frozen=True)
class Shortlist:
    """The segments to test for each kind of fault, the most promising first."""

    weak: list[SuspectSegment]  # which seem to miss by more than is usual
    biased: list[SuspectSegment]  # which seem to lean
    tried: int  # how many were looked at, which the tests must allow for


class _ScreenedCells(NamedTuple):
    """The totals in each cell of a key, or of two keys crossed."""

    keys: tuple[Key, ...]
    codes: Indices  # of the cells, which count through the last key's labels first
    # By kind and cell. The kinds are the absolute error, the usual miss, the error less the usual
    # bias, and the weight.
    totals: Floats
    rows_seen: int  # in all the cells


@np.errstate(all="ignore")
def screen(model: DiagnosedModel, search: SegmentSearch) -> Shortlist:
    """The segments where a model seems weak or biased. It takes no pass over the rows."""
    weak: list[SuspectSegment] = []
    biased: list[SuspectSegment] = []
    tried = 0
    for cells in _cells_to_screen(model, search):
        suspects = _suspects_among(cells)
        weak += suspects.weak
        biased += suspects.biased
        tried += suspects.tried
    return Shortlist(_most_promising(weak), _most_promising(biased), tried)


def _suspects_among(cells: _ScreenedCells) -> Shortlist:
    """The cells of one key or pair of keys that seem most weak, and those that seem most biased."""
    whole = cells.totals.sum(axis=1, keepdims=True)
    whole_miss, _, _, whole_weight = whole
    shares = cells.totals[-1] / whole_weight
    has_enough_rows = shares * cells.rows_seen > FEWEST_ROWS - 0.5  # a share is rounded
    eligible = np.flatnonzero(has_enough_rows & (shares <= _LARGEST_SHARE))
    inside = cells.totals[:, eligible]
    miss, usual_miss, unusual_error, _ = inside
    miss_outside, usual_miss_outside, _, _ = whole - inside
    stakes = np.maximum(miss, usual_miss) / whole_miss

    def suspects(effects: Floats) -> list[SuspectSegment]:
        """The few cells whose effect is large, well supported by rows, and of enough error."""
        scores = effects * np.sqrt(shares[eligible] * cells.rows_seen)
        is_clear = (effects >= _LEAST_EFFECT) & (scores >= _LEAST_SCORE)
        passed = np.flatnonzero(is_clear & (effects * stakes >= _LEAST_STAKE))
        # Keys are screened on different numbers of rows, which must not decide between them.
        scores *= _PAIR_HANDICAP ** (len(cells.keys) - 1) / np.sqrt(cells.rows_seen)
        highest = passed[np.argsort(-scores[passed], kind="stable")[:_MOST_TESTED]]
        return [
            SuspectSegment(scores[place], _conditions(cells.keys, cells.codes[eligible[place]]))
            for place in highest
        ]

    ratios = miss / usual_miss / (miss_outside / usual_miss_outside)
    weakness = np.log(np.minimum(ratios, _LARGEST_RATIO))
    lean = np.abs(unusual_error) / np.maximum(miss, usual_miss)
    return Shortlist(suspects(weakness), suspects(lean), tried=len(eligible))


def _conditions(keys: tuple[Key, ...], cell: int) -> tuple[tuple[Key, int], ...]:
    """Each key with its own code, from the code of a cell of the keys crossed."""
    codes = np.unravel_index(cell, [len(key) for key in keys])
    return tuple(zip(keys, map(int, codes), strict=True))


def _cells_to_screen(model: DiagnosedModel, search: SegmentSearch) -> Iterator[_ScreenedCells]:
    """The totals of each key and, if asked, of pairs: from the sample, unless labels are many."""
    yardstick = Yardstick.of(model.sample)
    sampled_keys = []
    for key in search.keys:
        if len(key) <= _MOST_SAMPLED_LABELS:
            sampled_keys.append(key)
        else:
            yield _cells_of_all_rows(model, key, search.breakdowns[key], yardstick)
    if sampled_keys:
        yield from _cells_of_the_sample(model.sample, sampled_keys, yardstick, search.with_pairs)


def _cells_of_all_rows(
    model: DiagnosedModel, key: Key, breakdown: Breakdown, yardstick: Yardstick
) -> _ScreenedCells:
    """A key's totals from its breakdown, as the sample would hold too few rows of each label."""
    mae, bias, mean_prediction = (
        breakdown.values[metric][:, model.index] for metric in ("mae", "mbe", MEAN_PREDICTION.key)
    )
    usual_miss, usual_bias = yardstick.miss_at(mean_prediction), yardstick.bias_at(mean_prediction)
    means = np.array([mae, usual_miss, bias - usual_bias, np.ones(len(mae))])
    return _ScreenedCells((key,), breakdown.codes, means * breakdown.weight, model.rows.size)


def _cells_of_the_sample(
    sample: Batch, keys: list[Key], yardstick: Yardstick, with_pairs: bool
) -> Iterator[_ScreenedCells]:
    """The sample's totals for each key and then, on fewer rows, for each pair of keys."""
    terms = (absolute_error, yardstick.usual_miss, yardstick.unusual_error)
    columns = [*(sample.weighted(sample[term]) for term in terms), sample.weight]
    codes = {key: sample.block.column(key.codes).astype(np.intp) for key in keys}
    for key in keys:
        yield _totalled((key,), Codes(codes[key], len(key)), columns)
    if not with_pairs:
        return
    rows = sample_positions(len(sample), _ROWS_FOR_PAIRS)
    columns = [None if column is None else column[rows] for column in columns]
    codes = {key: key_codes[rows] for key, key_codes in codes.items()}
    for first, second in combinations(codes, 2):
        cell_count = len(first) * len(second)
        if cell_count <= _MOST_PAIR_CELLS and first.labels.keys().isdisjoint(second.labels):
            cells = Codes(codes[first] * len(second) + codes[second], cell_count)
            yield _totalled((first, second), cells, columns)


def _totalled(keys: tuple[Key, ...], cells: Codes, columns: list[Floats | None]) -> _ScreenedCells:
    """Some columns added up in each cell. A column of None counts the rows."""
    totals = np.array([cells.sums(column) for column in columns])
    return _ScreenedCells(keys, np.arange(cells.count), totals, rows_seen=len(cells.codes))


def _most_promising(suspects: list[SuspectSegment]) -> list[SuspectSegment]:
    """The few suspects with the highest scores, highest first.

    Single keys get places of their own, or one fault's many pairs would crowd them out.
    """
    ranked = sorted(suspects, key=lambda suspect: -suspect.score)
    singles = [suspect for suspect in ranked if len(suspect.conditions) == 1]
    pairs = [suspect for suspect in ranked if len(suspect.conditions) == 2]
    kept = singles[:_MOST_TESTED] + pairs[:_MOST_TESTED]
    return sorted(kept, key=lambda suspect: -suspect.score)
