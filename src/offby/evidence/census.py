"""A column's labels, with the rows and the values under each."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from offby import limits
from offby.array_types import ArrowArray, Floats, Indices
from offby.engine.parts import Part, labels_in, numbers_in, size_of
from offby.engine.store import Store
from offby.layout.evidence import Census
from offby.layout.marks import MAY_MARK
from offby.prepare.values import as_arrow_text, without_negative_zero
from offby.read.columns import Label, Number
from offby.read.label_arrays import decoded, is_text
from offby.scan.totals import Codes
from offby.wording import MISSING

_NEARLY_ALL = 0.995  # of a sample's labels are distinct only where there are millions
_MOST_UNMERGED = 3  # times the limit on labels. Pieces wait until then, as merging them is slow

# The lines of a table of figures: the rows, those with a value, their sum, and that of their sizes.
_FIGURES = _ROWS, _VALUED, _SUM, _SIZE = range(4)


class _LabelFigures(NamedTuple):
    """Some labels, with a table that has a line for each of `_FIGURES` and a column for each."""

    labels: ArrowArray
    figures: Floats


@dataclass(frozen=True)
class _CensusState:
    """One column's census over some of the parts. A label may still be in several pieces."""

    pieces: list[_LabelFigures] | None  # None once there are too many labels
    unlisted: Floats  # the figures of the rows whose labels are not listed

    def __add__(self, later: "_CensusState") -> "_CensusState":
        """The census of both. Neighbours with the same labels, as is usual, are added at once."""
        if self.pieces is None or later.pieces is None:
            return _CensusState(None, self.unlisted)
        last, following = self.pieces[-1], later.pieces[0]
        pieces = self.pieces + later.pieces
        if last.labels.equals(following.labels):
            both = _LabelFigures(last.labels, last.figures + following.figures)
            pieces = [*self.pieces[:-1], both, *later.pieces[1:]]
        if sum(len(piece.labels) for piece in pieces) > _MOST_UNMERGED * limits.SEGMENTS:
            pieces = [_merged(pieces)]
        has_too_many = len(pieces) == 1 and len(pieces[0].labels) > limits.SEGMENTS
        return _CensusState(None if has_too_many else pieces, self.unlisted + later.unlisted)


def censuses(store: Store, columns: Sequence[str], value: Number) -> dict[str, Census]:
    """The census of each of some columns of labels, with the sums of `value`, usually in one pass.

    Of a column with too many labels, only the blank and those that may mark totals are listed. If
    the sample does not foresee that, it takes a second pass.
    """

    def seems_to_have_few_labels(name: str) -> bool:
        """Whether the sample suggests that a column's labels are few enough to list."""
        if len(store) <= limits.SEGMENTS:
            return True
        drawn = labels_in(store.sample, Label(name)).drop_null()
        return len(drawn.unique()) <= _NEARLY_ALL * len(drawn)

    states = _states(store, {name: seems_to_have_few_labels(name) for name in columns}, value)
    too_many = [name for name, state in states.items() if state.pieces is None]
    states |= _states(store, dict.fromkeys(too_many, False), value)
    return {name: _finished(state) for name, state in states.items()}


def _states(store: Store, lists_all: dict[str, bool], value: Number) -> dict[str, _CensusState]:
    """Some columns' states, from one pass. `lists_all` says of each whether to list every label."""
    if not lists_all:
        return {}
    return store.reduce(
        partial(_states_of_part, lists_all, value),
        lambda earlier, later: {name: earlier[name] + later[name] for name in earlier},
    )


def _states_of_part(
    lists_all: dict[str, bool], value: Number, part: Part, _start: int
) -> dict[str, _CensusState]:
    """Each column's state over one part. A missing or infinite value adds nothing to the sums."""
    if value in part:
        values = numbers_in(part, value).astype(np.float64, copy=False)
    else:
        values = np.zeros(size_of(part))
    least, most = values.min(), values.max()  # NaN if any value is
    # These two are None where they would only repeat another figure, which spares adding them.
    is_finite = None if np.isfinite([least, most]).all() else np.isfinite(values)
    values = values if is_finite is None else np.where(is_finite, values, 0)
    sizes = None if least >= 0 else abs(values)

    def state_of(name: str) -> _CensusState:
        """One column's figures by label. One more group, after the labels, has all other rows."""
        column = labels_in(part, Label(name))
        labels, codes = _coded(column) if lists_all[name] else _coded_marks(column)
        by_label = Codes(codes, len(labels) + 1)
        figures = np.empty((len(_FIGURES), by_label.count))
        figures[_ROWS] = by_label.sums(None)
        figures[_VALUED] = figures[_ROWS] if is_finite is None else by_label.sums(is_finite)
        figures[_SUM] = by_label.sums(values)
        figures[_SIZE] = figures[_SUM] if sizes is None else by_label.sums(sizes)
        return _CensusState([_LabelFigures(labels, figures[:, :-1])], figures[:, -1])

    return {name: state_of(name) for name in lists_all}


def _coded(column: ArrowArray) -> tuple[ArrowArray, Indices]:
    """A column's labels, of which the last is a blank, and each row's place among them."""
    if isinstance(column, pa.DictionaryArray):
        encoded = column
    else:
        typed = column.cast(pa.int8()) if pa.types.is_null(column.type) else column
        encoded = without_negative_zero(typed).dictionary_encode()
    labels, codes = encoded.dictionary, encoded.indices
    if encoded.null_count:
        codes = pc.fill_null(codes, len(labels))
    return pa.concat_arrays([labels, pa.nulls(1, labels.type)]), np.asarray(codes)


def _coded_marks(column: ArrowArray) -> tuple[ArrowArray, Indices]:
    """Only the labels that may mark a total, such as "All" or a blank, and each row's place.

    Any other row gets the place after the last label.
    """
    column = decoded(column)
    may_mark = column.is_null()
    if is_text(column):
        may_mark = pc.match_substring_regex(column, MAY_MARK).fill_null(True)
    labels, codes_of_marks = _coded(column.filter(may_mark))
    codes = np.full(len(column), len(labels))
    codes[np.asarray(may_mark)] = codes_of_marks
    return labels, codes


def _merged(pieces: list[_LabelFigures]) -> _LabelFigures:
    """Several pieces as one, in which the figures of equal labels are added up."""
    if len(pieces) == 1:
        return pieces[0]
    labels, codes = _coded(pa.concat_arrays([piece.labels for piece in pieces]))
    figures = np.hstack([piece.figures for piece in pieces])
    sums = [np.bincount(codes, line, len(labels)) for line in figures]
    return _LabelFigures(labels, np.array(sums))


def _finished(state: _CensusState) -> Census:
    """The census from the state of all the parts: the labels that occur, as text."""
    if state.pieces is None:  # even its marks are too many. One unlisted row makes it incomplete
        return Census(pa.array([], pa.large_string()), *np.ones((2, 1), np.intp), *np.zeros((2, 1)))
    labels, figures = _merged(state.pieces)
    occurs = figures[_ROWS] > 0
    rows, valued, sums, sizes = np.column_stack([figures[:, occurs], state.unlisted])
    texts = pc.fill_null(as_arrow_text(labels.filter(occurs)), MISSING)
    return Census(texts, rows.astype(np.intp), valued.astype(np.intp), sums, sizes)
