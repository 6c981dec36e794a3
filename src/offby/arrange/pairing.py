"""Which rows of different sides are the same case: by their keys, or by position."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow.compute as pc

from offby import wording
from offby.errors import OffbyError, counted
from offby.read import arrays, matching, names
from offby.read.assembled import Indices, Side, key_column

_NAME_A_KEY = "Name the columns that identify a row, with --on COLUMN (on= in Python)."
_SAME_ACTUAL = 1e-5  # relative, so that a float32 copy agrees


def key_codes(sides: list[Side], on: Iterable[str]) -> list[Indices]:
    """For each side, its rows' keys as numbers from 0, in order of first appearance."""
    ends = np.cumsum([len(side) for side in sides])[:-1]
    codes = np.zeros(sum(map(len, sides)), np.intp)
    for name in on:
        column = key_column(sides, name)
        absent = np.split(np.asarray(column.is_null()), ends)
        for side, rows in zip(sides, absent, strict=True):
            advice = "Fill in or remove those rows."
            arrays.refuse_rows(rows, f"The key {name!r}", "missing", side.place, advice)
        own = matching.numbered(column)
        codes = matching.numbered(codes * (own.max(initial=0) + 1) + own) if codes.any() else own
    return np.split(codes, ends)


def by_key(sides: list[Side], on: tuple[str, ...], whole: bool) -> list[Indices]:
    slots = key_codes(sides, on)
    for side, found in zip(sides, slots, strict=True):
        repeats = np.bincount(found) > 1
        if repeats.any():
            first, second = np.flatnonzero(found == repeats.argmax())[:2].tolist()
            raise OffbyError(
                f"Repeated keys of {side.name} would multiply rows: "
                f"{_key_at(side, first, on)} is at {side.place(first)} and again at "
                f"{side.place(second)}. Remove the repeats, add a column to --on, or name a "
                "column of models with --model-column."
            )
        if whole and len(found) and found.min() >= len(sides[0]) > 0:
            raise OffbyError(
                f"No key of {side.name} is in {sides[0].name}: one has {_key_at(side, 0, on)} "
                f"and the other {_key_at(sides[0], 0, on)}. Write the keys the same way in both."
            )
    return slots


def by_position(sides: list[Side], actual: str, scored: set[str]) -> list[Indices]:
    first = sides[0]
    for side in sides[1:]:
        require_length(first.name, len(first), side.name, len(side))
        if actual in scored or not (first.has(actual) and side.has(actual)):
            _refuse_other_keys(first, side, {actual, *scored})
    return [np.arange(len(first))] * len(sides)


def require_length(first: str, rows: int, other: str, its_rows: int) -> None:
    if rows != its_rows:
        raise OffbyError(
            f"There are {counted(rows)} in {first} and {its_rows:,} in {other}, so they cannot "
            f"pair by position. {_NAME_A_KEY}"
        )


def refuse_other_actuals(slots: dict[Side, Indices], actual: str, on: tuple[str, ...]) -> None:
    """Paired rows that disagree on the actual value are not the same case."""
    holders = [side for side in slots if side.has(actual)]
    known = np.full(sum(map(len, slots)) if len(holders) > 1 else 0, np.nan)
    for side in holders if len(holders) > 1 else ():
        values, earlier = side.numbers(actual), known[slots[side]]
        with np.errstate(invalid="ignore"):
            differ = np.flatnonzero(np.abs(values - earlier) > _SAME_ACTUAL * np.abs(earlier))
        if len(differ):
            row = int(differ[0])
            advice = "Correct one, or add a column to --on." if on else _NAME_A_KEY
            raise OffbyError(
                f"{actual!r} is {wording.exact(float(values[row]))} at {side.place(row)}, but "
                f"{wording.exact(float(earlier[row]))} in the row paired with it. {advice}"
            )
        known[slots[side]] = np.where(np.isnan(earlier), values, earlier)


def same_cases(a: arrays.Numbers, b: arrays.Numbers) -> bool:
    """Whether two sets of actual values are too alike to be different rows."""
    if not 0.5 < len(a) / max(len(b), 1) < 2:
        return False
    if len(a) == len(b) and np.allclose(a, b, _SAME_ACTUAL, 0, equal_nan=True):
        return len(np.unique(a)) >= 3
    a, b = (np.sort(values[~np.isnan(values)]) for values in (a, b))
    distinct = [np.count_nonzero(np.diff(values)) + 1 for values in (a, b)]
    if min(distinct) < 10:
        return False
    if distinct[0] < 0.7 * len(a) or distinct[1] < 0.7 * len(b):
        return np.array_equal(a, b)  # values that often repeat are shared by chance
    a, b = sorted((a, b), key=len)
    return bool(np.mean(b[b.searchsorted(a).clip(max=len(b) - 1)] == a) >= 0.95)


def repeated_cases(sides: list[Side], actual: str) -> list[str]:
    """The identifiers, if under the same ones the sides hold about the same actual values."""
    head = sides[0].pieces[0].table
    shared = [
        name
        for name in head.unambiguous_names()
        if names.names_a_key(name)
        and not (names.names_a_row_number(name) or name in (actual, *names.model_columns(head)))
        and all(side.has(name) for side in sides)
    ]
    values = np.concatenate([side.numbers(actual) for side in sides])
    cases = np.zeros(len(values), np.intp)
    for name in shared:
        cases = matching.numbered(cases * len(cases) + matching.numbered(key_column(sides, name)))
    owners = np.repeat(np.arange(len(sides)), [len(side) for side in sides])
    first = np.unique(cases, return_index=True)[1][cases]
    again = np.flatnonzero((owners != owners[first]) & np.isfinite(values))
    if not shared or len(again) < 0.1 * len(cases) or len(np.unique(values[again])) < 3:
        return []
    gaps = np.abs(values[again] - values[first[again]])
    return shared if np.mean(gaps <= 0.01 * np.abs(values[again])) >= 0.95 else []


def _refuse_other_keys(first: Side, side: Side, scored: set[str]) -> None:
    table = side.pieces[0].table
    scored = {table.find(name) for name in scored if table.has(name)}
    for name in dict.fromkeys(table.names):
        if name in scored or not (first.has(name) and side.has(name)):
            continue
        if any(piece.table.names.count(name) > 1 for piece in (*first.pieces, *side.pieces)):
            continue
        ours, theirs = np.split(matching.numbered(key_column([first, side], name)), 2)
        differ = np.flatnonzero(ours != theirs)
        # A split keeps its old row numbers, and a feature may be rounded. Their order still tells.
        is_key = names.names_a_key(name) or table.holds_text(name)
        strict = is_key and not names.names_a_row_number(name)
        if len(differ) and (strict or np.array_equal(np.sort(ours), np.sort(theirs))):
            raise OffbyError(
                f"{repr(name) if name else 'The index'} differs between "
                f"{first.place(int(differ[0]))} and {side.place(int(differ[0]))}, so the rows "
                f"cannot pair by position. Join them with --on {name!r} (on= in Python), and any "
                "other keys."
            )


def _key_at(side: Side, row: int, on: tuple[str, ...]) -> str:
    def shown(column: Any) -> str:
        return str(pc.cast(column[row], "large_string").as_py())[:40].removesuffix(".000000")

    return ", ".join(f"{name} {shown(key_column([side], name))!r}" for name in on)
