"""Whether any case comes twice, checked on every row."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from offby.array_types import ArrowArray, Hashes, Indices
from offby.engine import parts as engine
from offby.engine.parts import Part, size_of
from offby.errors import OffbyError, listed
from offby.layout.evidence import FILE, Repeats
from offby.prepare import filters
from offby.prepare.runs import are_distinct_runs
from offby.prepare.stack import Stack, positions, tables_of
from offby.prepare.values import bucket_of, fingerprints
from offby.read.columns import Label, Number
from offby.results.layout import Layout

_GROUPS_EXAMINED = 256
_HASH = "hash"


class KeyReader(NamedTuple):
    """Reads keys from a part of a stack. The actual value and the file may be keys too."""

    actual: str | None  # None for a stack of predictions alone
    starts: Indices

    def column(self, name: str, part: Part, start: int) -> ArrowArray | np.ndarray:
        if name == FILE:
            return tables_of(self.starts, part, start)
        return as_key(part[Number(name)]) if name == self.actual else part[Label(name)]

    def hashes(self, keys: Sequence[str], part: Part, start: int) -> Hashes:
        return fingerprints((self.column(name, part, start) for name in keys), size_of(part))

    def values(self, part: Part) -> np.ndarray:
        return part[Number(self.actual)] if self.actual else np.zeros(size_of(part))


def as_key(values: np.ndarray) -> ArrowArray:
    return pa.array(values.astype(np.float64, copy=False), from_pandas=True)


def headline_rows(stack: Stack, layout: Layout, held_out: bool) -> Stack:
    """The lowest level of any hierarchy and, with `held_out`, only the split that is scored."""
    split = (
        layout.split if held_out and layout.split and stack.has(layout.split.column or "") else None
    )
    if (key := (layout.hierarchy, split)) not in stack.counted:
        rows = stack
        if layout.hierarchy:
            rows = rows.only(filters.not_among([layout.hierarchy]), "")
        if split:
            rows = rows.only(partial(filters.labelled, split.column or "", split.scored), "")
        stack.counted[key] = rows if rows is not stack and rows.starts[-1] else None
    return stack.counted[key] or stack


def refuse_repeats(stack: Stack, layout: Layout) -> None:
    if not layout.case:
        return
    keys = [*layout.case, *layout.repeats]
    repeats = repeats_in(headline_rows(stack, layout, True), keys, layout.actual)
    if repeats.rows:
        raise OffbyError(
            f"Repeated keys of {stack.name} would count a case twice: the same {listed(keys)} is "
            f"at {' and again at '.join(repeats.places)}. Remove the repeats, add a column to "
            "--on or to the layout's case, or name a column of models with --model-column."
        )


def repeats_in(stack: Stack, keys: Sequence[str], actual: str | None) -> Repeats:
    """Rows with no actual value are not scored, so they may repeat."""
    keys = sorted(set(keys))
    if (key := ("repeats", *keys)) not in stack.counted:
        stack.counted[key] = _repeats(stack, keys, KeyReader(actual, stack.starts))
    repeats: Repeats = stack.counted[key]
    return repeats


def _repeats(stack: Stack, keys: list[str], reader: KeyReader) -> Repeats:
    store = stack.store
    if are_distinct_runs(store, [name for name in keys if name not in (FILE, reader.actual)]):
        return Repeats(0, 0, ())
    hashes = store.parts.view(partial(_hashes, reader, keys, store.starts))
    if hashes.count > 1:
        count = -(-len(store) // engine.PART_ROWS)
        hashes = hashes.shuffle(lambda _, part: bucket_of(part[_HASH], count), count)
    rows, repeated = hashes.fold(_repeated, _both) or (0, np.empty(0, np.uint64))
    if not rows:
        return Repeats(0, 0, ())
    groups = store.fold(partial(_groups, reader, keys, repeated), _merged_groups)
    least, most = groups["least"], groups["most"]
    is_informative = (least != 0) | (most != 0)
    with np.errstate(all="ignore"):  # one copy may be rounded
        slack = np.minimum(0.02 * np.std([least, most]), 0.01 * abs(most))
        agrees = is_informative & ((most - least <= slack) | (most == least))
    shown = np.flatnonzero(agrees) if agrees.any() else np.arange(len(least))
    example = shown[groups["first"][shown].argmin()]
    places = tuple(stack.place(int(groups[end][example])) for end in ("first", "last"))
    # Zeros agree by chance, so they count only where no others repeat. A constant tells nothing.
    share = agrees.sum() / is_informative.sum() if is_informative.any() else 1
    return Repeats(rows, share if groups["lowest"] < groups["highest"] else 0, places)


def _hashes(reader: KeyReader, keys: list[str], starts: list[int], number: int, part: Part) -> Part:
    if not size_of(part):
        return {}
    hashes, lacking = reader.hashes(keys, part, starts[number]), np.isnan(reader.values(part))
    return {_HASH: np.sort(hashes[~lacking] if lacking.any() else hashes)}


def _repeated(_: int, part: Part) -> tuple[int, Hashes] | None:
    """How many rows repeat another, and the lowest of their hashes."""
    if not size_of(part):
        return None
    hashes = np.sort(part[_HASH])
    again = hashes[1:][hashes[1:] == hashes[:-1]]
    return len(again), again[np.diff(again, append=again[-1:] + np.uint64(1)) != 0][
        :_GROUPS_EXAMINED
    ]


def _both(first: tuple[int, Hashes], second: tuple[int, Hashes]) -> tuple[int, Hashes]:
    return first[0] + second[0], np.sort(np.append(first[1], second[1]))[:_GROUPS_EXAMINED]


def _groups(reader: KeyReader, keys: list[str], wanted: Hashes, part: Part, start: int) -> Part:
    """For each wanted hash, the least and the most of its actual values and of its rows.

    Also the lowest and the highest of all actual values.
    """
    hashes, values = reader.hashes(keys, part, start), reader.values(part)
    rows = np.flatnonzero((hashes <= wanted[-1]) & ~np.isnan(values))
    group = wanted.searchsorted(hashes[rows])
    is_wanted = wanted[group] == hashes[rows]
    rows, group = rows[is_wanted], group[is_wanted]
    ends: Part = {"lowest": np.fmin.reduce(values), "highest": np.fmax.reduce(values)}
    for low, high, own in (("least", "most", values), ("first", "last", positions(part, start))):
        ends[low], ends[high] = np.full(len(wanted), np.inf), np.full(len(wanted), -np.inf)
        np.minimum.at(ends[low], group, own[rows].astype(np.float64))
        np.maximum.at(ends[high], group, own[rows].astype(np.float64))
    return ends


def _merged_groups(first: Part, second: Part) -> Part:
    lows = {end: np.fmin(first[end], second[end]) for end in ("least", "first", "lowest")}
    return lows | {end: np.fmax(first[end], second[end]) for end in ("most", "last", "highest")}
