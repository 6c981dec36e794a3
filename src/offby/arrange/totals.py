"""Rows that add up other rows. Scored, each would count as one huge prediction."""

from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from offby.arrange.stack import Stack
from offby.arrange.values import Indices, Mask, numbered
from offby.engine.parts import Part, size_of
from offby.errors import OffbyError
from offby.read.columns import Label, Number
from offby.read.labels import is_text
from offby.read.table import Table

_SUMS = "(sub|sub-)?totals?|sum|(zwischen)?summe|gesamt(ergebnis)?|totale|totaal"
_STATISTICS = "average|avg|mean|median|min|max|count|std|stdev"
_LABEL = rf"\b({_SUMS}|average|avg|mean)\b|^(all|overall|{_STATISTICS}):?$|合计|合計|总计|итого"
_BARE_SUM = rf"^(grand )?({_SUMS}):?$"
_STATISTIC = rf"^({_STATISTICS}):?$"
_FOOTING = rf"^(grand )?({_SUMS})\b|{_STATISTIC}"
_FOOT_ROWS = 8
_LABEL_COLUMNS = 5
_NUMBER_COLUMNS = 3
_QUICK_ROWS, _QUICK_TABLES = 200_000, 100  # their labels take no time to read
_HINTING_ROWS = 1 << 16
_ROUNDING = 5e-3  # a sheet adds up more digits than it shows
_FEWEST_TOTALLED = 3
_SURELY_TOTALLED = 8
_ROLLED_UP = (2, 3)  # how often SQL's ROLLUP has counted each row, above its grand total

Floats = NDArray[np.float64]
Tally = list[tuple[int, Floats, float]]  # for each part: its first table, their sums, the largest


def label_columns(table: Table, scored: list[str]) -> tuple[list[str], list[str]]:
    """Those of text; and those with a file's first column, where a label may be the only text."""
    own = {table.find(name) for name in scored if table.has(name)}
    others = [name for name in table.unambiguous_names() if name not in own]
    others += [""] * (table.names.count("") == 1)
    texts = list(islice(filter(table.holds_text, others), _LABEL_COLUMNS))
    first = [name for name in table.names[:1] if table.is_file and name in others]
    return texts, list(dict.fromkeys([*first, *texts]))


class Search:
    """Labels are read where the numbers hint at a total, and mark one where those confirm it."""

    def __init__(self, stack: Stack, scored: list[str]) -> None:
        self.stack = stack
        self.columns = [Number(name) for name in filter(stack.has, scored)][:_NUMBER_COLUMNS]
        self.texts, self.labels = label_columns(stack.tables[0], scored)
        summed = self.columns if self.labels else self.columns[:1]
        self.tally = partial(_tally, stack.starts, summed, bool(self.texts))

    def totals(self, tally: Tally | None = None) -> Indices:
        """`tally` may come from a fold that did other work too."""
        stack = self.stack
        is_quick = len(stack.store) <= _QUICK_ROWS and len(stack.tables) <= _QUICK_TABLES
        with np.errstate(all="ignore"):
            if not (is_quick and self.labels) and not self._is_hinted(tally):
                return np.empty(0, np.intp)
            labelled = stack
            if not all(Label(name) in stack.columns for name in self.labels):
                labelled = Stack.read(stack.tables, [c.name for c in self.columns], [], self.labels)
            work = partial(_candidates, stack.starts, self.columns, self.labels)
            rows = _Rows.of(labelled.store.fold(work, list.__add__), stack.starts)
            found = rows.positions[_totals(rows, stack)]
        if len(found) == len(stack.store):
            raise OffbyError(
                f"Every row of {stack.name} is labelled like a totals row. Relabel them."
            )
        return found

    def _is_hinted(self, tally: Tally | None) -> bool:
        store, starts = self.stack.store, self.stack.starts
        tally = tally or store.fold(self.tally, list.__add__)
        sums = np.zeros((len(starts) - 1, tally[0][1].shape[1]))
        for first, own, _ in tally:
            sums[first : first + len(own)] += own
        foot = np.maximum(starts[1:, None] - np.arange(1, _FOOT_ROWS + 1), starts[:-1, None])
        head = np.arange(min(starts[1], _HINTING_ROWS) if self.texts else 0)
        part = store.take(np.concatenate([head, foot.ravel()]))
        values = np.nan_to_num(np.column_stack([part[c] for c in self.columns]).astype(np.float64))
        top, feet = values[: len(head)], values[len(head) :].reshape(*foot.shape, -1)
        feet = feet[..., : sums.shape[1]]
        # What is left once the rows from each one down are taken away.
        above = sums[:, None] - feet.cumsum(axis=1)
        if any(_equal(times * feet, above).any() for times in (1, *_ROLLED_UP)):
            return True
        if not self.texts:
            return False
        running = top.cumsum(axis=0)
        usual = np.nanquantile(abs(store.sample[self.columns[0]].astype(np.float64)), 0.999)
        heads = (self.stack.tables[0].head(name) for name in self.texts)
        return bool(
            _equal(feet[:, 0], above[:, 0] / (np.diff(starts)[:, None] - 1)).mean() >= 0.5
            or _equal(top[2:], running[1:-1]).any()
            or _equal(2 * top[:1], running[2:]).any()
            or _holds_a_mean(top, running)
            or max(largest for *_, largest in tally) > 20 * usual > 0
            or any(_matches(head, _LABEL).any() for head in heads)
        )


def _holds_a_mean(top: Floats, running: Floats) -> bool:
    """Of the rows above it. Many rows are near that by chance, so it must be all but exact."""
    means = running[1:-1] / np.arange(2, len(top))[:, None]
    spread = np.median(abs(top[:1000] - top[:1000].mean(axis=0)), axis=0)
    share = 1e-5 if top.shape[1] > 1 else 1e-8
    return bool(((abs(top[2:] - means) < share * spread).all(axis=1) & top[2:].any(axis=1)).any())


def _equal(values: Floats, figures: Floats) -> Mask:
    """In every column of a row, where a blank agrees with anything but the first is no blank."""
    close = abs(values - figures) <= _ROUNDING * abs(figures)
    return np.asarray((close | (values == 0)).all(axis=-1) & (values[..., 0] != 0))


def _tally(starts: Indices, columns: list[Number], ends: bool, part: Part, start: int) -> Tally:
    first, last = starts.searchsorted([start, start + size_of(part) - 1], "right") - 1
    edges = np.maximum(starts[first : last + 1] - start, 0)

    def sums(values: NDArray[Any]) -> Floats:
        found = np.add.reduceat(values, edges, dtype=np.float64)
        if np.isfinite(found).all():
            return found
        return np.add.reduceat(np.where(np.isfinite(values), values, 0), edges, dtype=np.float64)

    values = part[columns[0]]
    with np.errstate(all="ignore"):
        largest = max(float(np.fmax.reduce(values)), -float(np.fmin.reduce(values))) if ends else 0
        return [(int(first), np.column_stack([sums(part[c]) for c in columns]), largest)]


def _matches(column: Any, pattern: str) -> Mask:
    if pa.types.is_dictionary(column.type):
        known = np.append(_matches(column.dictionary, pattern), False)
        return known.take(column.indices.fill_null(-1))  # type: ignore[no-any-return]
    if not is_text(column):
        return np.zeros(len(column), bool)
    return np.asarray(pc.match_substring_regex(column, pattern, ignore_case=True).fill_null(False))


def _candidates(
    starts: Indices, columns: list[Number], labels: list[str], part: Part, start: int
) -> list[tuple[Any, ...]]:
    """The labelled rows and each table's ends, with the sums and counts of the rows before."""
    texts = [part[Label(name)] for name in labels if Label(name) in part]
    hits = [_matches(text, _LABEL) for text in texts]
    ends = (starts[:, None] - np.arange(_FOOT_ROWS + 1)).ravel() - start
    ends = ends[(ends >= 0) & (ends < size_of(part))]
    rows = np.unique(np.concatenate([ends, *map(np.flatnonzero, hits)]))
    found = pa.nulls(len(rows), pa.large_string())
    for text, hit in zip(texts, hits, strict=True):
        if hit.any():
            own = text.take(pa.array(rows, mask=~hit[rows])).cast(pa.large_string())
            found = pc.coalesce(found, own)
    values = np.array([part[column] for column in columns], np.float64)
    known = np.isfinite(values)
    terms = np.vstack([np.where(known, values, 0), known, known[:1] & (values[:1] != 0)])
    running, own = terms.cumsum(axis=1), terms[:, rows].T
    return [(rows + start, found, own, running[:, rows].T - own, running[:, -1].copy())]


@dataclass(frozen=True)
class _Rows:
    """`own` and `before` hold each column's sum, then its count, then the count of non-zeros."""

    positions: Indices
    labels: Any
    own: Floats
    before: Floats
    first: Indices  # of these rows, the one that starts a row's table
    last: Indices

    @classmethod
    def of(cls, parts: list[tuple[Any, ...]], starts: Indices) -> "_Rows":
        rows, labels, own, before, sums = zip(*parts, strict=True)
        earlier = np.cumsum(sums, axis=0) - sums
        positions = np.concatenate(rows)
        table, bounds = starts.searchsorted(positions, "right") - 1, positions.searchsorted(starts)
        running = np.vstack([part + offset for part, offset in zip(before, earlier, strict=True)])
        spans = bounds[table], bounds[table + 1] - 1
        return cls(positions, pa.concat_arrays(labels), np.vstack(own), running, *spans)

    def above(self, totals: Mask, ends: Mask) -> Floats:
        """The data above each row, up to the nearest of `ends`."""
        before, after = self._running(totals)
        end = np.maximum.accumulate(np.where(ends, np.arange(len(ends)), -1))
        end = np.append(-1, end[:-1])
        return before - np.where((end >= self.first)[:, None], after[end], before[self.first])

    def below(self, totals: Mask, ends: Mask) -> Floats:
        before, after = self._running(totals)
        end = np.minimum.accumulate(np.where(ends, np.arange(len(ends)), len(ends))[::-1])[::-1]
        end = np.append(end[1:], len(ends))
        inside = (end <= self.last)[:, None]
        return np.where(inside, before[end % len(ends)], after[self.last]) - after

    def fit(self, span: Floats, mean: bool, tolerance: float = _ROUNDING) -> Mask:
        (sums, counts), (values, known) = (np.hsplit(a[:, :-1], 2) for a in (span, self.own))
        figures = sums / counts if mean else sums
        close = abs(figures - values) <= tolerance * abs(figures)
        return np.asarray((close | (known == 0)).all(axis=1) & counts.any(axis=1))

    def _running(self, totals: Mask) -> tuple[Floats, Floats]:
        removed = self.own * totals[:, None]
        after = self.before + self.own - removed.cumsum(axis=0)
        return after - self.own + removed, after


def _totals(rows: _Rows, stack: Stack) -> Mask:
    labelled, label = np.asarray(rows.labels.is_valid()), numbered([rows.labels])
    totals = _confirmed(rows, labelled)
    # A label that is no sum in one place is data in every place.
    data = np.isin(label, label[labelled & ~totals])
    if (totals & data).any():
        totals = _confirmed(rows, labelled & ~np.isin(label, label[totals & data]))
        totals &= ~np.isin(label, label[labelled & ~totals])
    columns = rows.own.shape[1] // 2
    is_foot = rows.positions[rows.last] - rows.positions < _FOOT_ROWS
    is_foot &= rows.own[:, columns] > 0
    totals = _with_the_foot(rows, totals, is_foot, stack)
    feet = np.flatnonzero(is_foot)
    is_last = np.isin(np.arange(len(label)), feet[np.diff(rows.last[feet], append=-1) != 0])
    footing = is_last & (np.bincount(label)[label] == 1) & _matches(rows.labels, _FOOTING)
    if (unconfirmed := ~totals & (footing | _matches(rows.labels, _BARE_SUM))).any():
        row = int(unconfirmed.argmax())
        raise OffbyError(
            f"The row at {stack.place(rows.positions[row])} is labelled "
            f"{rows.labels[row].as_py()!r} like a totals row, but does not add up the rows beside "
            "it. Remove all totals and group rows or, if it is data, relabel it or name its "
            "column with --series."
        )
    return totals


def _confirmed(rows: _Rows, labelled: Mask) -> Mask:
    """Each total that is found bounds the groups beside it, and so may confirm another."""
    totals = nothing = np.zeros(len(labelled), bool)
    follows = np.append(False, np.diff(rows.positions) == 1)
    while (labelled & ~totals).any():
        higher = totals & follows & np.roll(totals, 1)  # a region's total follows its last town's
        spans = [rows.above(totals, ends) for ends in (nothing, labelled, totals, higher)]
        spans += [rows.below(totals, ends) for ends in (nothing, labelled, totals)]
        spans += [rows.above(labelled, nothing) + rows.below(labelled, nothing)]
        fits = np.any([rows.fit(span, mean) for span in spans for mean in (False, True)], axis=0)
        if not (fits & labelled & ~totals).any():
            break
        totals = totals | (fits & labelled)
    return totals


def _with_the_foot(rows: _Rows, totals: Mask, is_foot: Mask, stack: Stack) -> Mask:
    """A sum needs no label at the foot of a table, and the statistics under it are no data."""
    nothing, columns = np.zeros(len(totals), bool), rows.own.shape[1] // 2
    above = rows.above(totals, nothing)
    is_sum = is_foot & ~totals & rows.fit(above, False, 1e-4) & above[:, :columns].all(axis=1)
    is_sum &= rows.own[:, columns:-1].all(axis=1)
    # Without a label, a short table may end in its own sum by chance.
    is_sure = (above[:, -1] >= _SURELY_TOTALLED) & (columns > 1)
    fewest = _FEWEST_TOTALLED if columns > 1 else _SURELY_TOTALLED
    if (doubtful := is_sum & ~is_sure & (above[:, -1] >= fewest)).any():
        raise OffbyError(
            f"The row at {stack.place(rows.positions[doubtful.argmax()])} is the sum of those "
            "above, so it looks like a totals row. Label it Total or, if it is data, move it up."
        )
    is_rollup = np.any([rows.fit(above / times, False, 1e-6) for times in _ROLLED_UP], axis=0)
    is_rollup &= is_foot & ~totals & is_sure & rows.own[:, :columns].all(axis=1)
    if (is_rollup := is_rollup & (above[:, -1] >= 2 * _SURELY_TOTALLED)).any():
        raise OffbyError(
            f"The row at {stack.place(rows.positions[is_rollup.argmax()])} looks like a grand "
            "total under subtotals that have no label, as SQL's ROLLUP writes them. Remove those "
            "rows or, if it is data, move it up."
        )
    totals, feet = np.array(totals | (is_sum & is_sure), bool), np.flatnonzero(is_foot)
    is_statistic = _matches(rows.labels, _STATISTIC)
    while totals[feet].any():
        is_under = totals[feet[:-1]] & (rows.last[feet[:-1]] == rows.last[feet[1:]])
        under = feet[1:][is_under & ~totals[feet[1:]]]
        under = under[(is_statistic | rows.fit(rows.above(totals, nothing), True))[under]]
        if len(under) == 0:
            break
        totals[under] = True
    return totals
