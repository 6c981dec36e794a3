"""A quick look at every segment and pair of segments, to choose the few worth testing."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from offby.diagnosis.case import FEWEST_ROWS
from offby.grouping import Grouping
from offby.metrics.definition import Floats, Term
from offby.results import Segment
from offby.summaries.dataset import Dataset, sample_positions
from offby.summaries.totals import group_totals

_ROWS_FOR_PAIRS = 40_000
_MOST_PAIR_CELLS = 10_000
_LARGEST_SHARE = 0.6  # a segment larger than this is the rule, not the exception


@dataclass(frozen=True)
class Candidate:
    """One label of one column, or of each of two."""

    conditions: tuple[tuple[Grouping, int], ...]

    @property
    def segment(self) -> Segment:
        return {grouping.column: grouping.labels[code] for grouping, code in self.conditions}

    def mask(self) -> NDArray[np.bool_]:
        masks = [grouping.codes == code for grouping, code in self.conditions]
        return masks[0] if len(masks) == 1 else masks[0] & masks[1]


@dataclass(frozen=True)
class Survey:
    """For each cell of one or two columns that is large enough: its rows, and its share of totals."""

    groupings: tuple[Grouping, ...]
    cells: NDArray[np.intp]
    rows: Floats
    inside: Floats  # a row per term, as a mean over all rows
    outside: Floats

    def candidate(self, index: int) -> Candidate:
        codes = np.unravel_index(self.cells[index], [len(g.labels) for g in self.groupings])
        return Candidate(tuple(zip(self.groupings, map(int, codes), strict=True)))


def survey(
    data: Dataset, terms: list[Term], groupings: list[Grouping], pairs: bool
) -> Iterator[Survey]:
    """Single columns are totalled over all rows, and pairs over a sample."""
    singles = data.fold([group_totals(terms, g.codes, len(g.labels)) for g in groupings])
    for grouping, sums in zip(groupings, singles, strict=True):
        yield _survey((grouping,), sums, len(data), len(data))
    if not pairs:
        return
    positions = sample_positions(len(data), _ROWS_FOR_PAIRS)
    sample = data.sample(_ROWS_FOR_PAIRS)
    codes = {grouping: grouping.codes[positions].astype(np.intp) for grouping in groupings}
    for a, b in combinations(groupings, 2):
        cells = len(a.labels) * len(b.labels)
        if cells <= _MOST_PAIR_CELLS:
            sums = group_totals(terms, codes[a] * len(b.labels) + codes[b], cells)(sample)
            yield _survey((a, b), sums, len(positions), len(data))


def _survey(groupings: tuple[Grouping, ...], sums: Floats, seen: int, rows: int) -> Survey:
    means = sums / sums[-1].sum()
    shares = means[-1]
    cells = np.flatnonzero((shares * seen > FEWEST_ROWS - 0.5) & (shares <= _LARGEST_SHARE))
    inside = means[:-1, cells]
    outside = means[:-1].sum(axis=1, keepdims=True) - inside
    return Survey(groupings, cells, shares[cells] * rows, inside, outside)
