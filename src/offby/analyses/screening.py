"""A quick look at every segment and pair of segments, to choose the few worth testing."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from offby.analyses.case import FEWEST_ROWS
from offby.analyses.yardstick import Yardstick
from offby.engine.parts import Part, rows_of, size_of
from offby.groups import Key
from offby.metrics.definition import Floats, Term
from offby.metrics.terms import absolute_error
from offby.results import Segment
from offby.scan.dataset import merge_each, sample_positions
from offby.scan.panel import Panel, dataset
from offby.scan.totals import group_totals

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
    conditions: tuple[tuple[Key, int], ...]

    @property
    def segment(self) -> Segment:
        return {grouping.column: grouping.labels[code] for grouping, code in self.conditions}

    def mask(self, part: Part) -> NDArray[np.bool_]:
        masks: list[NDArray[np.bool_]] = [
            part[grouping.codes] == code for grouping, code in self.conditions
        ]
        return masks[0] if len(masks) == 1 else masks[0] & masks[1]


@dataclass(frozen=True)
class Shortlist:
    """The most promising segments first, and how many were looked at."""

    weak: list[Candidate]
    biased: list[Candidate]
    tried: int


def screen(panel: Panel, model: str, groupings: list[Key], pairs: bool) -> Shortlist:
    weak: list[Candidate] = []
    biased: list[Candidate] = []
    tried = 0
    for columns, sums, seen in _totals(panel, model, groupings, pairs):
        shares = sums[-1] / sums[-1].sum()
        cells = np.flatnonzero((shares * seen > FEWEST_ROWS - 0.5) & (shares <= _LARGEST_SHARE))
        tried += len(cells)
        miss, usual, unusual, _ = inside = sums[:, cells]
        outside = sums.sum(axis=1, keepdims=True) - inside
        with np.errstate(all="ignore"):
            # Where the other rows are exact, the ratio is infinite.
            weakness = np.log(np.minimum(miss / usual / (outside[0] / outside[1]), 1e6))
            lean = np.abs(unusual) / np.maximum(miss, usual)
        weak += _promising(columns, cells, weakness, shares[cells], seen, len(panel))
        biased += _promising(columns, cells, lean, shares[cells], seen, len(panel))
    return Shortlist(_best(weak), _best(biased), tried)


def _totals(
    panel: Panel, model: str, groupings: list[Key], pairs: bool
) -> Iterator[tuple[tuple[Key, ...], Floats, int]]:
    """Totals per cell, and the rows behind them. A column with more labels gets more rows."""
    drawn = panel.sample(SAMPLE_ROWS)
    yardstick = Yardstick.of(dataset(drawn, model))
    terms: list[Term] = [absolute_error, yardstick.usual_miss, yardstick.unusual_error]
    share = _ROWS_PER_LABEL * max(len(g.labels) for g in groupings) / len(panel)
    sizes = {grouping.codes: len(grouping.labels) for grouping in groupings}

    def own(part: Part, _: int) -> list[Any]:
        if share < 1:
            part = rows_of(part, sample_positions(size_of(part), math.ceil(share * size_of(part))))
        summaries = [group_totals(terms, part[codes], size) for codes, size in sizes.items()]
        return [size_of(part), *dataset(part, model).fold(summaries)]

    seen, *singles = panel.store.fold(own, merge_each)
    for grouping, sums in zip(groupings, singles, strict=True):
        yield (grouping,), sums, seen
    sample = dataset(drawn, model).whole()
    codes = {grouping: drawn[grouping.codes].astype(np.intp) for grouping in groupings}
    for a, b in combinations(groupings if pairs else [], 2):
        cells = len(a.labels) * len(b.labels)
        if cells <= _MOST_PAIR_CELLS:
            sums = group_totals(terms, codes[a] * len(b.labels) + codes[b], cells)(sample)
            yield (a, b), sums, size_of(drawn)


def _promising(
    columns: tuple[Key, ...],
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
