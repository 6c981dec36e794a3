"""A quick look at every segment and pair of segments, to choose the few worth testing."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from offby.diagnosis.case import FEWEST_ROWS
from offby.diagnosis.yardstick import Yardstick
from offby.grouping import Grouping
from offby.metrics.definition import Floats, Term
from offby.metrics.terms import absolute_error
from offby.results import Segment
from offby.summaries.dataset import Dataset, sample_positions
from offby.summaries.totals import group_totals

SAMPLE_ROWS = 30_000
_ROWS_PER_LABEL = 10_000  # enough to screen a column's labels by
_MOST_PAIR_CELLS = 10_000
_LARGEST_SHARE = 0.6  # a segment larger than this is the rule, not the exception
_LEAST_EFFECT = 0.1  # low, since a large segment drags the yardstick toward itself
_LEAST_SCORE = 2.0
_PAIR_HANDICAP = 0.85  # one column is the simpler story
_MOST_TESTED = 8


@dataclass(frozen=True)
class Candidate:
    """One label of one column, or of each of two."""

    score: float
    conditions: tuple[tuple[Grouping, int], ...]

    @property
    def segment(self) -> Segment:
        return {grouping.column: grouping.labels[code] for grouping, code in self.conditions}

    def mask(self) -> NDArray[np.bool_]:
        masks: list[NDArray[np.bool_]] = [
            grouping.codes == code for grouping, code in self.conditions
        ]
        return masks[0] if len(masks) == 1 else masks[0] & masks[1]


@dataclass(frozen=True)
class Shortlist:
    """The most promising segments first, and how many were looked at."""

    weak: list[Candidate]
    biased: list[Candidate]
    tried: int


def screen(data: Dataset, groupings: list[Grouping], pairs: bool) -> Shortlist:
    weak: list[Candidate] = []
    biased: list[Candidate] = []
    tried = 0
    for columns, sums, seen in _totals(data, groupings, pairs):
        shares = sums[-1] / sums[-1].sum()
        cells = np.flatnonzero((shares * seen > FEWEST_ROWS - 0.5) & (shares <= _LARGEST_SHARE))
        tried += len(cells)
        miss, usual, unusual, _ = inside = sums[:, cells]
        outside = sums.sum(axis=1, keepdims=True) - inside
        with np.errstate(all="ignore"):
            # Where the other rows are exact, the ratio is infinite.
            weakness = np.log(np.minimum(miss / usual / (outside[0] / outside[1]), 1e6))
            lean = np.abs(unusual) / np.maximum(miss, usual)
        weak += _promising(columns, cells, weakness, shares[cells], seen, len(data))
        biased += _promising(columns, cells, lean, shares[cells], seen, len(data))
    return Shortlist(_best(weak), _best(biased), tried)


def _totals(
    data: Dataset, groupings: list[Grouping], pairs: bool
) -> Iterator[tuple[tuple[Grouping, ...], Floats, int]]:
    """Totals per cell, and the rows behind them. A column with more labels gets more rows."""
    positions = sample_positions(len(data), SAMPLE_ROWS)
    yardstick = Yardstick.of(data.take(positions))
    terms: list[Term] = [absolute_error, yardstick.usual_miss, yardstick.unusual_error]
    rows = sample_positions(len(data), _ROWS_PER_LABEL * max(len(g.labels) for g in groupings))
    singles = data.take(rows).fold(
        [group_totals(terms, g.codes[rows], len(g.labels)) for g in groupings]
    )
    for grouping, sums in zip(groupings, singles, strict=True):
        yield (grouping,), sums, len(rows)
    sample = data.sample(SAMPLE_ROWS)
    codes = {grouping: grouping.codes[positions].astype(np.intp) for grouping in groupings}
    for a, b in combinations(groupings if pairs else [], 2):
        cells = len(a.labels) * len(b.labels)
        if cells <= _MOST_PAIR_CELLS:
            sums = group_totals(terms, codes[a] * len(b.labels) + codes[b], cells)(sample)
            yield (a, b), sums, len(positions)


def _promising(
    columns: tuple[Grouping, ...],
    cells: NDArray[np.intp],
    effects: Floats,
    shares: Floats,
    seen: int,
    rows: int,
) -> Iterator[Candidate]:
    scores = effects * np.sqrt(shares * rows) * _PAIR_HANDICAP ** (len(columns) - 1)
    shown = (effects >= _LEAST_EFFECT) & (effects * np.sqrt(shares * seen) >= _LEAST_SCORE)
    for index in sorted(np.flatnonzero(shown), key=lambda i: -scores[i])[:_MOST_TESTED]:
        codes = np.unravel_index(cells[index], [len(column.labels) for column in columns])
        yield Candidate(scores[index], tuple(zip(columns, map(int, codes), strict=True)))


def _best(candidates: list[Candidate]) -> list[Candidate]:
    """Single columns get their own places, or one fault's many pairs would crowd them out."""
    ranked = sorted(candidates, key=lambda candidate: -candidate.score)
    singles, pairs = ([c for c in ranked if len(c.conditions) == n][:_MOST_TESTED] for n in (1, 2))
    return sorted(singles + pairs, key=lambda candidate: -candidate.score)
