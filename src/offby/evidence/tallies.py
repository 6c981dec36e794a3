"""How often each case comes under each label of a column, for a sample of the cases.

The sample is of the cases with the lowest hashes, so a case is in it with all its rows or none.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from offby.array_types import Hashes, Indices, Mask
from offby.engine.parts import Part, numbers_in, size_of
from offby.engine.store import Store
from offby.evidence.lowest_hashes import distinct_hashes, rows_of_lowest
from offby.layout.evidence import Basis, Crossing, Tally
from offby.prepare.repeats import KeyReader
from offby.prepare.values import combination_codes, fingerprints, first_rows
from offby.read.columns import Number

_MOST_CASES = 1024
_MOST_CELLS = 1 << 18
_NO_BOUND = np.uint64(2**64 - 1)

_CaseHashes = NDArray[np.unsignedinteger]  # of 64 bits, or of 32 if made of the actual value alone


@dataclass(frozen=True)
class _TallyCells:
    """How many rows have each case and side, for all the cases whose hashes are below `bound`."""

    cases: Hashes  # rising
    sides: Hashes
    counts: Indices
    bound: np.uint64 = _NO_BOUND

    @classmethod
    def of(
        cls, cases: Hashes, sides: Hashes, counts: Indices | None, bound: np.uint64
    ) -> "_TallyCells":
        """The cells of some pairs of a case and a side. Without `counts`, each pair is one row."""
        cell_of_pair = combination_codes([fingerprints([cases, sides], len(cases))])
        firsts = first_rows(cell_of_pair)
        cell_counts = np.bincount(cell_of_pair, counts).astype(np.intp)
        order = cases[firsts].argsort()
        return cls(cases[firsts][order], sides[firsts][order], cell_counts[order], bound).trimmed()

    @classmethod
    def of_one_side(cls, sorted_cases: _CaseHashes) -> "_TallyCells":
        """The cells of some rows that have no side: one for each case, which needs no hashing."""
        cases = distinct_hashes(sorted_cases)
        counts = np.diff(sorted_cases.searchsorted(cases), append=len(sorted_cases))
        return cls(cases.astype(np.uint64), np.zeros(len(cases), np.uint64), counts).trimmed()

    def trimmed(self) -> "_TallyCells":
        """These cells, with the bound lowered until they are few enough. No case is split."""
        bound, distinct_cases = self.bound, distinct_hashes(self.cases)
        if len(distinct_cases) > _MOST_CASES:
            bound = min(bound, distinct_cases[_MOST_CASES])
        if len(self.cases) > _MOST_CELLS:
            bound = min(bound, self.cases[_MOST_CELLS])
        end = self.cases.searchsorted(bound)
        return _TallyCells(self.cases[:end], self.sides[:end], self.counts[:end], bound)

    def __add__(self, other: "_TallyCells") -> "_TallyCells":
        """The cells of both sets of rows, below the lower bound, where both counts are whole."""
        end = other.cases.searchsorted(self.bound)  # the rest would be trimmed anyway
        return _TallyCells.of(
            cases=np.append(self.cases, other.cases[:end]),
            sides=np.append(self.sides, other.sides[:end]),
            counts=np.append(self.counts, other.counts[:end]),
            bound=min(self.bound, other.bound),
        )


def tallies(
    store: Store, reader: KeyReader, points: Sequence[Number], crossings: Sequence[Crossing]
) -> list[Tally]:
    """A tally for each crossing, from one pass, of the rows that would be scored.

    Those have an actual value, and a prediction in any of the columns `points`.
    """
    if not crossings:
        return []
    by_crossing = store.reduce(
        partial(_cells_of_part, reader, points, crossings),
        lambda earlier, later: [a + b for a, b in zip(earlier, later, strict=True)],
    )
    return [
        Tally(combination_codes([cells.cases]), combination_codes([cells.sides]), cells.counts)
        for cells in by_crossing
    ]


def _cells_of_part(
    reader: KeyReader,
    points: Sequence[Number],
    crossings: Sequence[Crossing],
    part: Part,
    start: int,
) -> list[_TallyCells]:
    """One part's cells for each crossing. Those that tell cases in the same way share a draw."""
    draws: dict[Basis, tuple[Indices, _CaseHashes]] = {}  # some rows, and their cases
    cells = []
    for crossing in crossings:
        basis = (crossing.keys, crossing.with_actual)
        if basis not in draws:
            hashes = _case_hashes(reader, crossing, part, start)
            rows = _scored_rows_of_lowest_cases(reader, points, part, hashes)
            draws[basis] = rows, hashes[rows]
        rows, cases = draws[basis]
        if crossing.side is None:
            cells.append(_TallyCells.of_one_side(np.sort(cases)))
        else:
            labels = reader.column(crossing.side, part, start).take(rows)
            sides = fingerprints([labels], len(rows))
            cells.append(_TallyCells.of(cases.astype(np.uint64), sides, None, _NO_BOUND))
    return cells


def _scored_rows_of_lowest_cases(
    reader: KeyReader, points: Sequence[Number], part: Part, hashes: _CaseHashes
) -> Indices:
    """The scored rows of the cases that hash lowest, with one case to spare, to set the bound.

    Usually every row is scored, so at first only those that are drawn are looked at.
    """
    rows = rows_of_lowest(hashes, _MOST_CASES + 1)
    if _are_scored(reader, points, part, rows).all():
        return rows
    scored = np.flatnonzero(_are_scored(reader, points, part, slice(None)))
    return scored[rows_of_lowest(hashes[scored], _MOST_CASES + 1)]


def _are_scored(
    reader: KeyReader, points: Sequence[Number], part: Part, rows: Indices | slice
) -> Mask:
    """Which of some rows have an actual value and, where the part holds any, a prediction."""
    blanks = [np.isnan(numbers_in(part, point)[rows]) for point in points if point in part]
    is_unpredicted = np.all(blanks, axis=0) if blanks else False
    return np.asarray(~(np.isnan(reader.actual_values(part)[rows]) | is_unpredicted))


def _case_hashes(reader: KeyReader, crossing: Crossing, part: Part, start: int) -> _CaseHashes:
    """A hash of each row's case: of its keys and, if the crossing says so, its actual value."""
    columns = [reader.column(name, part, start) for name in crossing.keys]
    if crossing.with_actual:
        of_actual = _actual_hashes(reader, part)
        if not columns:
            return of_actual
        columns.append(of_actual)
    return fingerprints(columns, size_of(part))


def _actual_hashes(reader: KeyReader, part: Part) -> NDArray[np.uint32]:
    """A quick hash of each row's actual value as float32, so that a copy in that type agrees."""
    with np.errstate(over="ignore"):
        rounded = reader.actual_values(part).astype(np.float32)
    rounded += 0  # -0 becomes 0
    bits = rounded.view(np.uint32)
    bits ^= np.uint32(0x5BD1E995)  # or 0, a common value, would always hash lowest
    bits *= np.uint32(0x9E3779B1)  # an odd factor, so different values keep different hashes
    return bits
