"""The rows of several sides as one row per case: paired by their keys, or by position."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from offby import names, wording
from offby.array_types import Hashes, Indices, Integers, Mask
from offby.engine import parts as engine
from offby.engine.parts import Part, size_of
from offby.engine.store import Store
from offby.errors import OffbyError, counted
from offby.prepare.repeats import as_key
from offby.prepare.sides import POSITION, SIDE
from offby.prepare.values import bucket_of, fingerprints, first_rows, numbered, texts_of
from offby.read.arrays import refusal
from offby.read.columns import Label, Number

ORIGIN = "origin"  # a row's position among the rows of all the sides
_SAME_ACTUAL = 1e-5  # of its size and of the usual size, so that a float32 copy agrees
_RANK, _FOUND = "rank", "found"
_FULLEST = 1 << 22  # rows in one bucket
_MOST_IN_MEMORY = 1 << 22  # rows. Pairing copies each several times over
_MOST_CELLS = 1 << 25
_NAME_A_KEY = "Name the columns that identify a row, with --on COLUMN (on= in Python)."


@dataclass(frozen=True)
class SideColumn:
    """A side's column of predictions, which is the same-numbered one of any side before pairing."""

    number: int
    side: int | None = None


@dataclass(frozen=True)
class Compared:
    """The hashes of a column that paired rows should agree on, and 0 where a table lacks it."""

    name: str
    is_key: bool  # it must be equal. Any other may differ, but not in its order alone
    is_split: bool = False
    is_carried: bool = False  # a case has one value of it, which a blank does not contradict


@dataclass(frozen=True)
class SourceRow:
    """Where a side's row came from or, for None, the actual value."""

    side: int | None


@dataclass
class _Found:
    """What a bucket's rows showed: the first of each fault, and counts."""

    faults: dict[Any, tuple[Any, ...]] = field(default_factory=dict)
    counts: Counter[Any] = field(default_factory=Counter)

    def __add__(self, other: "_Found") -> "_Found":
        faults = {k: min(v, other.faults.get(k, v)) for k, v in self.faults.items()}
        return _Found(other.faults | faults, self.counts + other.counts)


@dataclass(frozen=True)
class Pairing:
    """With `apart`, side 0 holds the actual values."""

    sides: list[str]
    sizes: list[int]
    apart: bool
    on: list[str]
    required: list[str]  # of `on`, those that may not be missing
    actual: Number
    cells: list[SideColumn]
    carried: list[Number | Label]
    compared: list[Compared]
    traced: list[int]
    has_copies: bool  # of the actual values, in several sides
    within: list[str] = field(default_factory=list)  # tell apart the cases of one actual value

    def paired(self, rows: Store, place: Callable[[int], str]) -> tuple[Store, int]:
        """The cases in input order, and how many of them are not among the actuals.

        Rows that belong together go to one bucket, and each bucket is paired whole.
        """
        for name, size in zip(self.sides, self.sizes, strict=True):
            if not self.on and size != self.sizes[0]:
                raise OffbyError(
                    f"There are {counted(self.sizes[0])} in {self.sides[0]} and {size:,} in "
                    f"{name}, so they cannot pair by position. {_NAME_A_KEY}"
                )
        cases = self._bucketed(rows).map(self._cases)
        found: _Found = cases.fold(lambda part, _: part[_FOUND][0], _Found.__add__)
        self._refuse(found, rows, place)
        cases = cases.view(lambda part, _: {c: v for c, v in part.items() if c != _FOUND})
        return cases.sorted_by(_RANK) if self.on else cases, found.counts["extra"]

    def _bucketed(self, rows: Store) -> Store:
        """The rows in parts that each hold whole cases."""
        count = -(-len(rows) // engine.PART_ROWS)
        parts = rows.parts.spilling() if len(rows) > _MOST_IN_MEMORY else rows.parts
        buckets = Store(parts.shuffle(lambda _, part: self._bucket(part, count), count))
        if max(buckets.sizes) > _FULLEST:
            raise OffbyError(
                "The keys repeat, or are missing, in very many rows. Add a column to --on."
            )
        return buckets

    def _key(self, name: str, part: Part) -> Any:
        return as_key(part[self.actual]) if name == self.actual.name else part[Label(name)]

    def _bucket(self, part: Part, count: int) -> Integers:
        if not self.on:
            return part[POSITION] * count // self.sizes[0]  # type: ignore[no-any-return]
        if count == 1:
            return np.zeros(size_of(part), np.intp)
        keys = (self._key(name, part) for name in self.on)
        return bucket_of(fingerprints(keys, size_of(part)), count)

    def _cases(self, part: Part, _: int) -> Part:
        found, origin = _Found(), part[ORIGIN]
        for name in self.required:
            if (column := self._key(name, part)).null_count:
                found.faults["missing", name] = (origin[np.asarray(column.is_null()).argmax()],)
                found.counts[name] = column.null_count
        case, rows, kept = self._matched(part, found)
        lead = first_rows(case, len(kept))
        lead = np.where(rows[0] >= 0, rows[0], lead) if self.apart else lead

        def first_with(known: Mask) -> Indices:
            if known[lead].all():
                return lead
            holders = np.append(np.flatnonzero(known), -1)
            return np.where(known[lead], lead, holders[first_rows(case[known], len(kept))])

        values = part[self.actual]
        holder = rows[0] if self.apart else first_with(~np.isnan(values))
        cases: Part = {self.actual: _at(values, holder)}
        if self.has_copies:
            with np.errstate(invalid="ignore"):
                paired = cases[self.actual][case]
                usual = np.median(abs(np.nan_to_num(values[:: len(values) // 1000 + 1])))
                differ = abs(values - paired) > _SAME_ACTUAL * (abs(paired) + usual)
            for row in np.flatnonzero(differ)[:1]:
                found.faults["actual"] = origin[row], float(values[row]), float(paired[row])
        for compared in self.compared:
            hashes = part[compared]
            other = first_with(hashes != 0)[case]
            differ = np.flatnonzero((hashes != hashes[other]) & (hashes != 0))
            for row in differ[np.unique(part[SIDE][differ], return_index=True)[1]]:
                sides = int(part[SIDE][other[row]]), int(part[SIDE][row])
                found.faults[compared, *sides] = origin[row], origin[other[row]]
        for column in self.carried:
            own = part[column]
            if isinstance(column, Label) and not own.null_count:
                cases[column] = _at(own, lead)
                continue
            known = ~np.isnan(own) if isinstance(column, Number) else np.asarray(own.is_valid())
            cases[column] = _at(own, first_with(known))
        cases |= {cell: _at(part[SideColumn(cell.number)], rows[cell.side]) for cell in self.cells}
        for side, own in [(None, holder), *((side, rows[side]) for side in self.traced)]:
            cases[SourceRow(side)] = origin[np.where(own >= 0, own, lead)]
        cases[_RANK] = origin[lead]
        cases = cases if kept.all() else engine.rows_of(cases, np.flatnonzero(kept))
        found.counts.update(dict(enumerate(((rows >= 0) & (rows[0] >= 0)).sum(axis=1).tolist())))
        found.counts["extra"] = int((rows[0] < 0).sum())
        cases[_FOUND] = np.broadcast_to(np.array(found), size_of(cases))  # it travels as a column
        return cases

    def _matched(self, part: Part, found: _Found) -> tuple[Indices, Indices, Mask]:
        """Each row's case, each side's row for each case or -1, and the cases that are real."""
        side, sides = part[SIDE].astype(np.intp), len(self.sides)
        if not self.on:
            case = part[POSITION] - part[POSITION].min()
            rows = first_rows(side * (count := case.max() + 1) + case).reshape(sides, count)
            return case, rows, np.ones(count, bool)
        key = numbered(self._key(name, part) for name in self.on)
        case = numbered([key, *(part[Label(name)] for name in self.within)]) if self.within else key
        if sides * (count := case.max() + 1) > max(_MOST_CELLS, 4 * len(case)):
            raise OffbyError("The models have few keys in common. Check the columns of --on.")
        rows = first_rows(side * count + case, sides * count).reshape(sides, count)
        if np.count_nonzero(rows >= 0) == len(case) and not self.within:  # no key repeats
            return case, rows, np.ones(count, bool)
        earlier = rows[side, case]
        again = earlier != np.arange(len(case))
        is_predicted = np.bincount(key[side > 0], minlength=key.max() + 1) > 0
        actual_row = first_rows(key[side == 0], len(is_predicted))  # those rows come first
        # A row with nothing to pair with is left out, so it may repeat.
        multiplies = again & (is_predicted & (actual_row >= 0))[key] if self.apart else again
        for row in np.flatnonzero(multiplies)[:1]:
            found.faults["repeated"] = part[ORIGIN][row], part[ORIGIN][earlier[row]], side[row]
        if (lone := again & ~multiplies).any():
            case = np.where(lone, count - 1 + lone.cumsum(), case)
            rows = first_rows(side * (count := case.max() + 1) + case, sides * count)
            rows = rows.reshape(sides, count)
        if not (self.apart and self.within):
            return case, rows, np.ones(count, bool)
        own_key = key[first_rows(case)]
        rows[0] = np.where(rows[0] >= 0, rows[0], actual_row[own_key])
        return case, rows, (rows[1:] >= 0).any(axis=0) | ~is_predicted[own_key]

    def _refuse(self, found: _Found, rows: Store, place: Callable[[int], str]) -> None:
        def key_at(origin: int) -> str:
            part = rows.fold(partial(_row_from, origin), list.__add__)[0]
            return ", ".join(f"{n} {texts_of(self._key(n, part))[0][:40]!r}" for n in self.on)

        faults = found.faults
        for name in self.required:
            if fault := faults.get(("missing", name)):
                advice = "Fill in or remove those rows."
                count, first = found.counts[name], place(fault[0])
                raise refusal(f"The key {name!r}", "missing", count, first, advice)
        if "repeated" in faults:
            again, first, side = faults["repeated"]
            raise OffbyError(
                f"Repeated keys of {self.sides[side]} would multiply rows: {key_at(again)} is at "
                f"{place(first)} and again at {place(again)}. Remove the repeats, add a column to "
                "--on, name a column of models with --model-column, or tell forecasts that were "
                "made at different times apart by a column named cutoff."
            )
        for side in (side for side in range(len(self.sides)) if not found.counts[side]):
            first, other = (rows.fold(partial(_first_of, n), list.__add__)[0] for n in (side, 0))
            raise OffbyError(
                f"No key of {self.sides[side]} is in {self.sides[0]}: one has {key_at(first)} and "
                f"the other {key_at(other)}. Write the keys the same way in both."
            )
        if "actual" in faults:
            origin, value, other = faults["actual"]
            advice = "Correct one, or add a column to --on." if self.on else _NAME_A_KEY
            raise OffbyError(
                f"{self.actual.name!r} is {wording.exact(value)} at {place(origin)}, but "
                f"{wording.exact(other)} in the row paired with it. {advice}"
            )
        for column in self.compared:
            differ = {k[1:]: v for k, v in faults.items() if k[0] == column}
            # A split keeps its old row numbers, and a feature may be rounded. Their order tells.
            if differ and not column.is_key:
                sums = rows.fold(partial(_sums, column, len(self.sides)), np.add)
                differ = {(a, b): fault for (a, b), fault in differ.items() if sums[a] == sums[b]}
            for origin, other in sorted(differ.values())[:1]:
                if column.is_split:
                    raise OffbyError(
                        f"The models do not agree on which rows are held out: {column.name!r} "
                        f"differs between {place(other)} and {place(origin)}. Give them one "
                        f"split, or score the rows that all hold out with --where "
                        f"{column.name}=LABEL --missing drop."
                    )
                if column.is_carried:
                    raise OffbyError(
                        f"{column.name!r} differs between {place(other)} and {place(origin)}, "
                        "which are one case. Give each case one value of it, or score one model "
                        "at a time with --where."
                    )
                advice = f"Join them with --on {column.name!r} (on= in Python), and any other keys."
                if names.names_a_row_number(column.name):
                    advice = (
                        "If one table was numbered afresh, remove that column from it. If both "
                        f"kept their numbers, join them with --on {column.name!r}."
                    )
                raise OffbyError(
                    f"{repr(column.name) if column.name else 'The index'} differs between "
                    f"{place(other)} and {place(origin)}, so the rows cannot pair by position. "
                    + advice
                )


def _row_from(origin: int, part: Part, _: int) -> list[Part]:
    rows = np.flatnonzero(part[ORIGIN] == origin)
    return [engine.rows_of(part, rows)] if len(rows) else []


def _first_of(side: int, part: Part, _: int) -> list[int]:
    return list(part[ORIGIN][part[SIDE] == side][:1])


def _sums(column: Compared, sides: int, part: Part, _: int) -> Hashes:
    sums = np.zeros(sides, np.uint64)
    np.add.at(sums, part[SIDE], part[column])
    return sums


def _at(column: Any, rows: Indices) -> Any:
    """The values at these rows, and a missing one for each -1."""
    is_missing = rows < 0
    if not isinstance(column, np.ndarray):
        return column.take(pa.array(rows, mask=is_missing if is_missing.any() else None))
    values = column.take(rows).astype(np.float64, copy=False)
    values[is_missing] = np.nan
    return values
