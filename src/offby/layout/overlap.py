"""Rule 4: the one test of whether some sides hold the same cases, or each its own.

A side is a file, or a label of a column. In a table of cases by sides, rows that are all different
cases give a chi-squared statistic near its mean, however often their values tie. Sides that repeat
the same cases give far less. The moments are Haldane's (1940), for cells with few rows.
"""

import math
from dataclasses import dataclass

import numpy as np

from offby.layout.evidence import Tally

_SURE = 4  # standard deviations
_CHANCE = 0.05
_MOSTLY = 0.8
_FEWEST_CASES = 12
_FEWEST_SHARED = 5  # cases. With fewer the statistic is far from normal, and one tie decides


@dataclass(frozen=True)
class Overlap:
    sides: int = 0
    cases: int = 0
    dispersion: float = 1  # chi-squared over its mean by chance: 0 where all sides are the same
    is_beyond_chance: bool = False
    matched: float = 0  # the share of rows whose case comes in a larger side too
    least_shared: float = 0  # of any side's cases, the share that the largest side has too

    @classmethod
    def of(cls, tally: Tally, copies: float = 1) -> "Overlap":
        """`copies` of each case, as under each model, are no more evidence than one."""
        by_case, by_side = (np.bincount(own, tally.counts) for own in (tally.cases, tally.sides))
        rows, cases, sides = by_case.sum(), len(by_case), len(by_side)
        if sides < 2 or rows <= cases:
            return cls(sides, cases)
        cells = tally.counts**2 / (by_case[tally.cases] * by_side[tally.sides])
        statistic = rows * (cells.sum() - 1)
        mean = (cases - copies) * (sides - 1) * rows / (rows - 1)
        unevenness = (rows / by_side).sum() - sides**2
        variance = 2 * (sides - 1) * (1 - 1 / by_case).sum()
        variance += unevenness * ((1 / by_case).sum() - cases**2 / rows)
        deviation = math.sqrt(copies * max(variance, 0))
        fullest = np.zeros(cases)
        np.maximum.at(fullest, tally.cases, tally.counts)
        # A side may hold each case more often than another does, as a model of more levels would.
        is_same = statistic < 1e-9 * rows and (cases > copies or np.ptp(by_side) == 0)
        in_largest = np.isin(tally.cases, tally.cases[tally.sides == by_side.argmax()])
        shared_cases = np.count_nonzero(fullest < by_case)
        is_far_below = shared_cases >= _FEWEST_SHARED and mean - statistic > _SURE * deviation
        return cls(
            sides,
            cases,
            0 if is_same else max(statistic / mean, 1e-9) if mean > 0 else 1,
            bool(is_far_below or (is_same and _is_unlikely(tally, copies))),
            1 - fullest.sum() / rows,
            (np.bincount(tally.sides, in_largest) / np.bincount(tally.sides)).min(),
        )

    @property
    def is_same(self) -> bool:
        return bool(self.dispersion == 0)

    @property
    def is_shared(self) -> bool:
        """On the values alone."""
        return self.is_beyond_chance and self.dispersion < _MOSTLY

    @property
    def bears_out_a_name(self) -> bool:
        """Where the column is named like a model or a repeat, less will do."""
        is_close = bool(self.dispersion < 0.3) and self.cases >= _FEWEST_CASES
        return self.is_same or is_close or (self.is_beyond_chance and self.dispersion < 0.97)


def _is_unlikely(tally: Tally, copies: float) -> bool:
    """By the hypergeometric chance of exactly this table, given its margins."""

    def log_factorials(counts: np.ndarray) -> float:
        values, times = np.unique(counts, return_counts=True)
        return sum(math.lgamma(v + 1) * n for v, n in zip(values, times, strict=True))

    margins = (np.bincount(own, tally.counts) for own in (tally.cases, tally.sides))
    chance = sum(map(log_factorials, margins)) - log_factorials(tally.counts)
    chance -= math.lgamma(tally.counts.sum() + 1)
    return tally.cases.max() + 1 >= 3 * copies and chance / copies < math.log(_CHANCE)


def twin_sides(tally: Tally) -> bool:
    """Whether some two sides hold the very same cases, whatever the others hold."""
    marks = np.random.default_rng(0).integers(1 << 32, size=tally.cases.max(initial=0) + 1)
    signatures = np.bincount(tally.sides, marks[tally.cases] * tally.counts)
    signatures = signatures[np.bincount(tally.sides) >= _FEWEST_CASES]
    return len(np.unique(signatures)) < len(signatures)


def times_each_comes(tally: Tally) -> int:
    """How often every case comes, or nearly every one. 1 unless chance cannot explain it."""
    counts = tally.counts
    if len(counts) == 0:
        return 1
    values, frequencies = np.unique(counts, return_counts=True)
    for times in (int(np.gcd.reduce(counts)), int(values[frequencies.argmax()])):
        share, chance = np.mean(counts % times == 0), 1 / times
        deviation = math.sqrt(chance * (1 - chance) / len(counts))
        if times > 1 and len(counts) >= 8 and share >= max(_MOSTLY, chance + _SURE * deviation):
            return times
    return 1
