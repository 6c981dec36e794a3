"""Rule 4: the one test of whether some sides hold the same cases, or each its own.

A side is a file, or a label of a column. In a table of cases by sides, rows that are all different
cases give a chi-squared statistic near its mean, however often their values tie. Sides that repeat
the same cases give far less. The moments are Haldane's (1940), for cells with few rows.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from offby.array_types import Numbers
from offby.layout.evidence import Basis, Crossing, RowEvidence, Tally

_SURE = 4  # standard deviations
_CHANCE = 0.05  # a table that is less likely than this is no accident
_MOSTLY = 0.8
_CLOSE, _BARELY_SHARED = 0.3, 0.97  # dispersions
_NEARLY_ZERO = 1e-9
_FEWEST_CASES = 12  # for a likeness to count without a test
_FEWEST_SHARED = 5  # cases. With fewer the statistic is far from normal, and one tie decides
_FEWEST_FOR_EXACT_TEST = 3  # cases
_FEWEST_COUNTED = 8  # cases, to say how often each comes


@dataclass(frozen=True)
class Overlap:
    """How far some sides hold the same cases. The defaults show no sign that they do."""

    sides: int = 0
    cases: int = 0
    dispersion: float = 1  # chi-squared over its mean by chance: 0 where all sides are the same
    is_beyond_chance: bool = False
    matched: float = 0  # the share of rows that lie outside the side with most of their case
    least_shared: float = 0  # the least share of any side's cases that the largest side has too

    @classmethod
    def of(cls, tally: Tally, copies: float = 1) -> "Overlap":
        """The overlap in a table of cases by sides, by Pearson's chi-squared in its lower tail.

        `copies` of each case, as under each model, are no more evidence than one.
        """
        by_case = np.bincount(tally.cases, tally.counts)
        by_side = np.bincount(tally.sides, tally.counts)
        rows, cases, sides = by_case.sum(), len(by_case), len(by_side)
        if sides < 2 or rows <= cases:
            return cls(sides, cases)
        statistic, mean, deviation = _chi_squared(tally, by_case, by_side, copies)
        fullest_cells = np.zeros(cases)
        np.maximum.at(fullest_cells, tally.cases, tally.counts)
        shared_cases = np.count_nonzero(fullest_cells < by_case)
        is_far_below = shared_cases >= _FEWEST_SHARED and mean - statistic > _SURE * deviation
        # A side may hold each case more often than another does, as a model of more levels would.
        is_same = statistic < _NEARLY_ZERO * rows and (cases > copies or np.ptp(by_side) == 0)
        if is_same:
            dispersion = 0.0
        elif mean > 0:
            dispersion = max(statistic / mean, _NEARLY_ZERO)  # as 0 is kept for the same cases
        else:
            dispersion = 1.0
        in_largest = np.isin(tally.cases, tally.cases[tally.sides == by_side.argmax()])
        return cls(
            sides=sides,
            cases=cases,
            dispersion=dispersion,
            is_beyond_chance=bool(is_far_below or (is_same and _is_unlikely(tally, copies))),
            matched=1 - fullest_cells.sum() / rows,
            least_shared=(np.bincount(tally.sides, in_largest) / np.bincount(tally.sides)).min(),
        )

    @property
    def is_same(self) -> bool:
        """Whether every side holds the very same cases, though with few that may be chance."""
        return bool(self.dispersion == 0)

    @property
    def is_shared(self) -> bool:
        """Whether the values alone prove that the sides share cases, with no name to say so."""
        return self.is_beyond_chance and self.dispersion < _MOSTLY

    @property
    def bears_out_a_name(self) -> bool:
        """Whether the sides share enough cases to confirm a column named like a model or a repeat.

        The name is one witness, so less will do than for `is_shared`.
        """
        is_close = bool(self.dispersion < _CLOSE) and self.cases >= _FEWEST_CASES
        is_real = self.is_beyond_chance and self.dispersion < _BARELY_SHARED
        return self.is_same or is_close or is_real


class _ChiSquared(NamedTuple):
    """Pearson's statistic, with its mean and standard deviation where no case is repeated."""

    statistic: float
    mean: float
    deviation: float


def _chi_squared(tally: Tally, by_case: Numbers, by_side: Numbers, copies: float) -> _ChiSquared:
    """The statistic of a table with these margins, and its moments by Haldane (1940)."""
    rows, cases, sides = by_case.sum(), len(by_case), len(by_side)
    cells = tally.counts**2 / (by_case[tally.cases] * by_side[tally.sides])
    unevenness = (rows / by_side).sum() - sides**2  # 0 where the sides are of one size
    variance = 2 * (sides - 1) * (1 - 1 / by_case).sum()
    variance += unevenness * ((1 / by_case).sum() - cases**2 / rows)
    return _ChiSquared(
        statistic=rows * (cells.sum() - 1),
        mean=(cases - copies) * (sides - 1) * rows / (rows - 1),
        deviation=math.sqrt(copies * max(variance, 0)),
    )


def _is_unlikely(tally: Tally, copies: float) -> bool:
    """Whether the hypergeometric chance of exactly this table, given its margins, is small.

    This decides where there are too few cases for chi-squared to be near normal.
    """

    def sum_of_log_factorials(counts: Numbers) -> float:
        values, times = np.unique(counts, return_counts=True)
        return sum(math.lgamma(v + 1) * n for v, n in zip(values, times, strict=True))

    margins = (np.bincount(tally.cases, tally.counts), np.bincount(tally.sides, tally.counts))
    log_chance = sum(map(sum_of_log_factorials, margins)) - sum_of_log_factorials(tally.counts)
    log_chance -= math.lgamma(tally.counts.sum() + 1)
    has_enough_cases = tally.cases.max() + 1 >= _FEWEST_FOR_EXACT_TEST * copies
    return has_enough_cases and log_chance / copies < math.log(_CHANCE)


def overlaps(
    rows: RowEvidence, columns: Sequence[str], bases: Sequence[Basis], given: Sequence[str] = ()
) -> dict[str, Overlap]:
    """For each column, how far its labels hold the same cases, on whichever basis shows it best.

    A basis says what tells a case: keys, or the actual value. Rows are one case only if they also
    agree in the columns that are `given`, which already explain some repeats.
    """
    crossings = []
    for column in columns:
        for keys, with_actual in bases:
            if with_actual or set(keys) - {column}:  # something else must tell the cases apart
                others = tuple(key for key in dict.fromkeys([*keys, *given]) if key != column)
                crossings.append(Crossing(others, with_actual, side=column))
    by_column = dict.fromkeys(columns, Overlap())
    if not crossings:
        return by_column
    if given:
        of_strata = Crossing(tuple(given), with_actual=False, side=None)
        *tallies, strata_tally = rows.tallies([*crossings, of_strata])
        strata = len(strata_tally.counts)
    else:
        tallies, strata = rows.tallies(crossings), 1
    for crossing, tally in zip(crossings, tallies, strict=True):
        # A case may have a copy in each stratum, but only a share of those are in the sample.
        share_drawn = tally.counts.sum() / sum(rows.file_sizes)
        overlap = Overlap.of(tally, copies=1 + max(strata - 1, 0) * share_drawn)
        column = crossing.side or ""
        by_column[column] = closest(by_column[column], overlap)
    return by_column


def closest(*candidates: Overlap) -> Overlap:
    """The overlap that gives the strongest sign of shared cases."""
    return max(
        candidates,
        key=lambda overlap: (overlap.bears_out_a_name, -overlap.dispersion, overlap.sides),
    )


def has_twin_sides(tally: Tally) -> bool:
    """Whether some two sides hold the very same cases, whatever the others hold.

    Each case gets a random number, and a side's sum of those is its signature.
    """
    of_case = np.random.default_rng(0).integers(1 << 32, size=tally.cases.max(initial=0) + 1)
    signatures = np.bincount(tally.sides, of_case[tally.cases] * tally.counts)
    signatures = signatures[np.bincount(tally.sides) >= _FEWEST_CASES]
    return len(np.unique(signatures)) < len(signatures)


def times_each_comes(tally: Tally) -> int:
    """How often every case comes, or nearly every one. 1 unless chance cannot explain it.

    Cases that tie are counted as one, so any multiple of that number fits too.
    """
    counts = tally.counts
    if len(counts) < _FEWEST_COUNTED:
        return 1
    values, frequencies = np.unique(counts, return_counts=True)
    common_divisor, commonest = int(np.gcd.reduce(counts)), int(values[frequencies.argmax()])
    for times in (common_divisor, commonest):
        share, chance = np.mean(counts % times == 0), 1 / times
        deviation = math.sqrt(chance * (1 - chance) / len(counts))
        if times > 1 and share >= max(_MOSTLY, chance + _SURE * deviation):
            return times
    return 1
