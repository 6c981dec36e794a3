"""Samples that are drawn by a hash, so that neither the order nor the parts of the rows matter."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from offby.engine.parts import Part, joined, rows_of, size_of
from offby.engine.store import Store
from offby.layout.evidence import Crossing, Floats, Tally
from offby.prepare.repeats import KeyReader, as_key
from offby.prepare.values import Hashes, Indices, fingerprints, first_rows, numbered, plain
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

    def cut(self) -> "_Cells":
        past = [*_distinct(self.cases)[_CASES:][:1], *self.cases[_MOST_CELLS:][:1]]
        bound = min([self.bound, *past])
        end = self.cases.searchsorted(bound)
        return _Cells(self.cases[:end], self.sides[:end], self.counts[:end], bound)

    def __add__(self, other: "_Cells") -> "_Cells":
        return _Cells.of(
            np.append(self.cases, other.cases),
            np.append(self.sides, other.sides),
            np.append(self.counts, other.counts),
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
    drawn: dict[tuple[tuple[str, ...], bool], tuple[Indices, Hashes]] = {}
    bounds, cells = {}, []
    for crossing in crossings:
        if (basis := (crossing.keys, crossing.with_actual)) not in drawn:
            rows, cases, bounds[basis] = _drawn_cases(reader, *basis, part, start)
            lacking = [np.isnan(part[point][rows]) for point in points if point in part]
            is_predicted = ~np.all(lacking, axis=0) if lacking else slice(None)
            drawn[basis] = rows[is_predicted], cases[is_predicted]
        rows, cases = drawn[basis]
        column = None if crossing.side is None else reader.column(crossing.side, part, start)
        sides = fingerprints([] if column is None else [column.take(rows)], len(rows))
        cells.append(_Cells.of(cases, sides, None, bounds[basis]))
    return cells


def _drawn_cases(
    reader: KeyReader, keys: tuple[str, ...], with_actual: bool, part: Part, start: int
) -> tuple[Indices, Hashes, np.uint64]:
    """The rows of the cases with the lowest hashes, those hashes, and a bound above them all."""
    values = reader.values(part)
    columns = [reader.column(name, part, start) for name in keys]
    if with_actual:
        with np.errstate(over="ignore"):  # as float32, so that such a copy agrees
            bits = np.add(values, 0, dtype=np.float32, casting="unsafe").view(np.uint32)
        bits ^= np.uint32(0x5BD1E995)
        bits *= np.uint32(0x9E3779B1)
        columns.append(bits)
    hashes = bits if with_actual and not keys else fingerprints(columns, size_of(part))
    rows = _lowest(hashes, _CASES)
    bound = np.uint64(hashes[rows].max()) + np.uint64(1) if len(rows) < len(hashes) else _NO_BOUND
    rows = rows[~np.isnan(values[rows])]
    return rows, hashes[rows].astype(np.uint64), bound


def _lowest(hashes: np.ndarray, count: int) -> Indices:
    """The rows with the `count` lowest of the different hashes."""
    most = np.iinfo(hashes.dtype).max
    for share in (4 * count / len(hashes), 100 * count / len(hashes)):
        if share < 1:
            rows = np.flatnonzero(hashes < hashes.dtype.type(most * share))
            if len(distinct := _distinct(np.sort(hashes[rows]))) >= count:
                return rows[hashes[rows] <= distinct[count - 1]]  # type: ignore[no-any-return]
    return np.flatnonzero(hashes <= _distinct(np.sort(hashes))[:count][-1])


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
        rows = _lowest(hashes, _DRAWN_ROWS)
        chosen = rows_of({column: part[column] for column in columns.values()}, rows)
        return lowest({_HASH: hashes[rows]} | {c: numbers(c, chosen) for c in chosen})

    drawn = store.fold(of_part, lambda first, later: lowest(joined([first, later])))
    return {name: drawn[column] for name, column in columns.items()}
