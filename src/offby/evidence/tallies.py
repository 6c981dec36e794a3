"""Samples that are drawn by a hash, so that neither the order nor the parts of the rows matter."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from offby.array_types import Floats, Hashes, Indices, Mask
from offby.engine.parts import Part, joined, rows_of, size_of
from offby.engine.store import Store
from offby.layout.evidence import Basis, Crossing, Tally
from offby.prepare.repeats import KeyReader, as_key
from offby.prepare.values import fingerprints, first_rows, numbered, plain
from offby.read.columns import Label, Number
from offby.read.labels import is_number

_CASES = 1024
_MOST_CELLS = 1 << 18
_DRAWN_ROWS = 4096
_NO_BOUND = np.uint64(2**64 - 1)
_HASH = "hash"


@dataclass(frozen=True)
class _Cells:
    """How many rows have each case and side, for all the cases whose hashes are below `bound`."""

    cases: Hashes
    sides: Hashes
    counts: Indices
    bound: np.uint64 = _NO_BOUND

    @classmethod
    def of(cls, cases: Hashes, sides: Hashes, counts: Indices | None, bound: np.uint64) -> "_Cells":
        cells = numbered([fingerprints([cases, sides], len(cases))])
        firsts, sums = first_rows(cells), np.bincount(cells, counts).astype(np.intp)
        order = cases[firsts].argsort()
        return cls(cases[firsts][order], sides[firsts][order], sums[order], bound).cut()

    @classmethod
    def of_one_side(cls, ordered: np.ndarray) -> "_Cells":
        cases = _distinct(ordered)
        counts = np.diff(ordered.searchsorted(cases), append=len(ordered))
        return cls(cases.astype(np.uint64), np.zeros(len(cases), np.uint64), counts).cut()

    def cut(self) -> "_Cells":
        past = [*_distinct(self.cases)[_CASES:][:1], *self.cases[_MOST_CELLS:][:1]]
        bound = min([self.bound, *past])
        end = self.cases.searchsorted(bound)
        return _Cells(self.cases[:end], self.sides[:end], self.counts[:end], bound)

    def __add__(self, other: "_Cells") -> "_Cells":
        end = other.cases.searchsorted(self.bound)  # the rest would be cut anyway
        return _Cells.of(
            np.append(self.cases, other.cases[:end]),
            np.append(self.sides, other.sides[:end]),
            np.append(self.counts, other.counts[:end]),
            min(self.bound, other.bound),
        )


def tallies(
    store: Store, reader: KeyReader, points: Sequence[Number], crossings: Sequence[Crossing]
) -> list[Tally]:
    """Of the rows that have an actual value and a prediction."""
    if not crossings:
        return []
    found = store.fold(
        partial(_of_part, reader, points, crossings), lambda a, b: [*map(_Cells.__add__, a, b)]
    )
    return [Tally(numbered([own.cases]), numbered([own.sides]), own.counts) for own in found]


def _of_part(
    reader: KeyReader,
    points: Sequence[Number],
    crossings: Sequence[Crossing],
    part: Part,
    start: int,
) -> list[_Cells]:
    drawn: dict[Basis, tuple[Indices, np.ndarray]] = {}  # the rows of the lowest cases, and hashes
    cells = []
    for crossing in crossings:
        if (basis := (crossing.keys, crossing.with_actual)) not in drawn:
            hashes = _case_hashes(reader, *basis, part, start)
            rows = _rows_of_lowest(hashes, _CASES + 1)
            if not _are_scored(reader, points, part, rows).all():  # draw again among the others
                scored = np.flatnonzero(_are_scored(reader, points, part, slice(None)))
                rows = scored[_rows_of_lowest(hashes[scored], _CASES + 1)]
            drawn[basis] = rows, hashes[rows]
        rows, cases = drawn[basis]
        if crossing.side is None:
            cells.append(_Cells.of_one_side(np.sort(cases)))
        else:
            labels = reader.column(crossing.side, part, start).take(rows)
            sides = fingerprints([labels], len(rows))
            cells.append(_Cells.of(cases.astype(np.uint64), sides, None, _NO_BOUND))
    return cells


def _are_scored(
    reader: KeyReader, points: Sequence[Number], part: Part, rows: Indices | slice
) -> Mask:
    """Which of some rows have an actual value and, where the part holds any, a prediction."""
    blanks = [np.isnan(part[point][rows]) for point in points if point in part]
    is_unpredicted = np.all(blanks, axis=0) if blanks else False
    return np.asarray(~(np.isnan(reader.values(part)[rows]) | is_unpredicted))


def _case_hashes(
    reader: KeyReader, keys: tuple[str, ...], with_actual: bool, part: Part, start: int
) -> np.ndarray:
    columns = [reader.column(name, part, start) for name in keys]
    if with_actual:
        with np.errstate(over="ignore"):  # as float32, so that such a copy agrees
            rounded = reader.values(part).astype(np.float32)
        rounded += 0  # -0 becomes 0
        bits = rounded.view(np.uint32)
        bits ^= np.uint32(0x5BD1E995)
        bits *= np.uint32(0x9E3779B1)
        columns.append(bits)
    return bits if with_actual and not keys else fingerprints(columns, size_of(part))


def _rows_of_lowest(hashes: np.ndarray, count: int) -> Indices:
    """The rows that hold any of the `count` lowest of the different hashes."""
    most = np.iinfo(hashes.dtype).max
    # Hashes are even, so a low bar usually passes enough of them. Repeats call for a higher one.
    for slack in (2, 32, np.inf):
        share = slack * count / max(len(hashes), 1)
        bar = hashes.dtype.type(most * share if share < 1 else most)
        rows = np.flatnonzero(hashes <= bar)
        distinct = _distinct(np.sort(hashes[rows]))
        if len(distinct) >= count or bar == most:
            break
    return rows[hashes[rows] < distinct[count]] if len(distinct) > count else rows


def _distinct(ordered: np.ndarray) -> np.ndarray:
    return ordered.compress(np.append(True, ordered[1:] != ordered[:-1])[: len(ordered)])


def draw(store: Store, columns: dict[str, Number | Label]) -> dict[str, Floats]:
    """The different rows whose first two columns hash lowest. Text becomes NaN."""

    def numbers(column: Number | Label, part: Part) -> Floats:
        values = part[column]
        if isinstance(column, Number):
            return np.asarray(values, np.float64)
        return plain(values) if is_number(values.type) else np.full(len(values), np.nan)

    def lowest(rows: Part) -> Part:
        return rows_of(rows, np.unique(rows[_HASH], return_index=True)[1][:_DRAWN_ROWS])

    def of_part(part: Part, _: int) -> Part:
        keys = (as_key(numbers(column, part)) for column in list(columns.values())[:2])
        hashes = fingerprints(keys, size_of(part))
        rows = _rows_of_lowest(hashes, _DRAWN_ROWS)
        chosen = rows_of({column: part[column] for column in columns.values()}, rows)
        return lowest({_HASH: hashes[rows]} | {c: numbers(c, chosen) for c in chosen})

    drawn = store.fold(of_part, lambda first, later: lowest(joined([first, later])))
    return {name: drawn[column] for name, column in columns.items()}
