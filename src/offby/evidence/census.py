"""A column's labels, with the rows and the values under each."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from offby import limits
from offby.array_types import ArrowArray, Floats
from offby.engine.parts import Part, size_of
from offby.engine.store import Store
from offby.layout.evidence import Census
from offby.layout.marks import MAY_MARK
from offby.prepare.values import one_zero, spelled
from offby.read.columns import Label, Number
from offby.read.labels import decoded, is_text
from offby.scan.totals import Codes
from offby.wording import MISSING

_NEARLY_ALL = 0.995  # of a sample's labels are distinct only where there are millions


@dataclass(frozen=True)
class _Counts:
    """Pieces of labels, each with rows of counts and sums. None once there are too many labels."""

    pieces: list[tuple[ArrowArray, Floats]] | None
    rest: Floats

    def __add__(self, later: "_Counts") -> "_Counts":
        if self.pieces is None or later.pieces is None:
            return _Counts(None, self.rest)
        (labels, sums), (more_labels, more) = self.pieces[-1], later.pieces[0]
        pieces = self.pieces + later.pieces
        if labels.equals(more_labels):
            pieces = [*self.pieces[:-1], (labels, sums + more), *later.pieces[1:]]
        if sum(len(labels) for labels, _ in pieces) > 3 * limits.SEGMENTS:
            pieces = [_merged(pieces)]
        is_few = len(pieces) > 1 or len(pieces[0][0]) <= limits.SEGMENTS
        return _Counts(pieces if is_few else None, self.rest + later.rest)


def censuses(store: Store, columns: Sequence[str], value: Number) -> dict[str, Census]:
    def has_few(name: str) -> bool:
        if len(store) <= limits.SEGMENTS:
            return True
        drawn = store.sample[Label(name)].drop_null()
        return len(drawn.unique()) <= _NEARLY_ALL * len(drawn)

    counts = _counted(store, {name: has_few(name) for name in columns}, value)
    too_many = [name for name, own in counts.items() if own.pieces is None]
    counts |= _counted(store, dict.fromkeys(too_many, False), value)
    return {name: _census(own) for name, own in counts.items()}


def _counted(store: Store, is_complete: dict[str, bool], value: Number) -> dict[str, _Counts]:
    if not is_complete:
        return {}
    counts: dict[str, _Counts] = store.fold(
        partial(_of_part, is_complete, value),
        lambda first, later: {name: first[name] + later[name] for name in first},
    )
    return counts


def _of_part(is_complete: dict[str, bool], value: Number, part: Part, _: int) -> dict[str, _Counts]:
    values = (
        part[value].astype(np.float64, copy=False) if value in part else np.zeros(size_of(part))
    )
    least, most = values.min(), values.max()  # NaN if any value is
    is_known = None if np.isfinite([least, most]).all() else np.isfinite(values)
    values = values if is_known is None else np.where(is_known, values, 0)
    sizes = None if least >= 0 else abs(values)

    def count(column: ArrowArray, every_label: bool) -> _Counts:
        labels, codes = _coded(column) if every_label else _only_marks(column)
        sums = np.empty((4, len(labels) + 1))
        add = Codes(codes, len(labels) + 1).sums
        sums[0], sums[2] = add(None), add(values)
        sums[1] = sums[0] if is_known is None else add(is_known)
        sums[3] = sums[2] if sizes is None else add(sizes)
        return _Counts([(labels, sums[:, :-1])], sums[:, -1])

    return {name: count(part[Label(name)], every) for name, every in is_complete.items()}


def _coded(column: ArrowArray) -> tuple[ArrowArray, np.ndarray]:
    """Its labels, of which the last is a blank, and each row's place among them."""
    if not pa.types.is_dictionary(column.type):
        column = column.cast(pa.int8()) if pa.types.is_null(column.type) else column
        column = one_zero(column).dictionary_encode()
    labels, codes = column.dictionary, column.indices
    codes = codes.fill_null(len(labels)) if column.null_count else codes
    return pa.concat_arrays([labels, pa.nulls(1, labels.type)]), np.asarray(codes)


def _only_marks(column: ArrowArray) -> tuple[ArrowArray, np.ndarray]:
    """Any other row gets the place after the last label."""
    column = decoded(column)
    is_kept = column.is_null()
    if is_text(column):
        is_kept = pc.match_substring_regex(column, MAY_MARK).fill_null(True)
    labels, kept_codes = _coded(column.filter(is_kept))
    codes = np.full(len(column), len(labels))
    codes[np.asarray(is_kept)] = kept_codes
    return labels, codes


def _merged(pieces: list[tuple[ArrowArray, Floats]]) -> tuple[ArrowArray, Floats]:
    if len(pieces) == 1:
        return pieces[0]
    labels, codes = _coded(pa.concat_arrays([labels for labels, _ in pieces]))
    sums = np.hstack([sums for _, sums in pieces])
    return labels, np.array([np.bincount(codes, own, len(labels)) for own in sums])


def _census(counts: _Counts) -> Census:
    if counts.pieces is None:  # even its marks are too many
        return Census(pa.array([], pa.large_string()), *np.ones((2, 1), np.intp), *np.zeros((2, 1)))
    labels, sums = _merged(counts.pieces)
    occurs = sums[0] > 0
    rows, valued, totals, sizes = np.column_stack([sums[:, occurs], counts.rest])
    texts = spelled(labels.filter(occurs)).fill_null(MISSING)
    return Census(texts, rows.astype(np.intp), valued.astype(np.intp), totals, sizes)
