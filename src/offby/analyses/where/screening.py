"""A quick look at every segment and pair of segments, to choose the few worth testing."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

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

MOST_SAMPLED_LABELS = 201  # a key with more is screened by the totals of all its rows
_ROWS_FOR_PAIRS = 30_000
_MOST_PAIR_CELLS = 10_000
_LARGEST_SHARE = 0.6  # a segment larger than this is the rule, not the exception
_LEAST_EFFECT = 0.1  # low, since a large segment drags the yardstick toward itself
_LEAST_SCORE = 2.5
_LEAST_STAKE = 0.002  # of all the error
_PAIR_HANDICAP = 0.85  # one column is the simpler story
_MOST_TESTED = 8

Table = tuple[tuple[Key, ...], Indices, Floats, int]  # keys, cells, their totals, and the rows seen


@dataclass(frozen=True)
class SuspectSegment:
    """One label of one key, or of each of two."""

    score: float
    conditions: tuple[tuple[Key, int], ...]

    @property
    def segment(self) -> Segment:
        return {c: label for key, code in self.conditions for c, label in key.segment(code).items()}

    def mask(self, batch: Batch) -> Mask:
        masks = [batch.block.column(key.codes) == code for key, code in self.conditions]
        mask: Mask = masks[0] if len(masks) == 1 else masks[0] & masks[1]
        return mask


@dataclass(frozen=True)
class Shortlist:
    """The most promising segments first, and how many were looked at."""

    weak: list[SuspectSegment]
    biased: list[SuspectSegment]
    tried: int


@np.errstate(all="ignore")
def screen(
    case: DiagnosedModel, keys: list[Key], breakdowns: dict[Key, Breakdown], pairs: bool
) -> Shortlist:
    weak: list[SuspectSegment] = []
    biased: list[SuspectSegment] = []
    tried = 0
    for columns, cells, sums, seen in _tables(case, keys, breakdowns, pairs):
        whole = sums.sum(axis=1, keepdims=True)
        shares = sums[-1] / whole[-1]
        at = np.flatnonzero((shares * seen > FEWEST_ROWS - 0.5) & (shares <= _LARGEST_SHARE))
        tried += len(at)
        miss, usual, unusual, _ = inside = sums[:, at]
        outside = whole - inside
        # Where the other rows are exact, the ratio is infinite.
        weakness = np.log(np.minimum(miss / usual / (outside[0] / outside[1]), 1e6))
        lean = np.abs(unusual) / np.maximum(miss, usual)
        stake = np.maximum(miss, usual) / whole[0]
        for found, effects in ((weak, weakness), (biased, lean)):
            scores = effects * np.sqrt(shares[at] * seen)
            shown = (effects >= _LEAST_EFFECT) & (scores >= _LEAST_SCORE)
            shown = np.flatnonzero(shown & (effects * stake >= _LEAST_STAKE))
            scores *= _PAIR_HANDICAP ** (len(columns) - 1) / np.sqrt(seen)
            for one in shown[np.argsort(-scores[shown], kind="stable")[:_MOST_TESTED]]:
                codes = np.unravel_index(cells[at[one]], [*map(len, columns)])
                found.append(
                    SuspectSegment(scores[one], tuple(zip(columns, map(int, codes), strict=True)))
                )
    return Shortlist(_best(weak), _best(biased), tried)


def _tables(
    case: DiagnosedModel, keys: list[Key], breakdowns: dict[Key, Breakdown], pairs: bool
) -> Iterator[Table]:
    """Totals of the miss, the usual miss, the unusual error and the weight."""
    sample, yardstick = case.sample, Yardstick.of(case.sample)
    few = [key for key in keys if len(key) <= MOST_SAMPLED_LABELS]
    for key in (key for key in keys if key not in few):
        own = breakdowns[key]
        mae, bias, at = (own.values[k][:, case.index] for k in ("mae", "mbe", MEAN_PREDICTION.key))
        means = [mae, yardstick.miss_at(at), bias - yardstick.bias_at(at), np.ones(len(at))]
        yield (key,), own.codes, np.array(means) * own.weight, case.data.size
    if not few:
        return
    terms = (absolute_error, yardstick.usual_miss, yardstick.unusual_error)
    columns = [*(sample.weighted(sample[term]) for term in terms), sample.weight]

    def table(own: tuple[Key, ...], codes: Indices, count: int) -> Table:
        sums = np.array([*map(Codes(codes, count).sums, columns)])
        return own, np.arange(count), sums, len(codes)

    coded = {key: sample.block.column(key.codes).astype(np.intp) for key in few}
    yield from (table((key,), codes, len(key)) for key, codes in coded.items())
    rows = sample_positions(len(sample), _ROWS_FOR_PAIRS)
    columns = [None if column is None else column[rows] for column in columns]
    coded = {key: codes[rows] for key, codes in coded.items() if pairs}
    for a, b in combinations(coded, 2):
        if len(a) * len(b) <= _MOST_PAIR_CELLS and a.labels.keys().isdisjoint(b.labels):
            yield table((a, b), coded[a] * len(b) + coded[b], len(a) * len(b))


def _best(candidates: list[SuspectSegment]) -> list[SuspectSegment]:
    """Single columns get their own places, or one fault's many pairs would crowd them out."""
    ranked = sorted(candidates, key=lambda candidate: -candidate.score)
    singles, pairs = ([c for c in ranked if len(c.conditions) == n][:_MOST_TESTED] for n in (1, 2))
    return sorted(singles + pairs, key=lambda candidate: -candidate.score)
