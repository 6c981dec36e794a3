"""Rows in parts, wherever those live. An engine offers three operations, and names no metric."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from offby.array_types import ArrowArray, Indices, Integers, Numbers

PART_ROWS = 1 << 19  # what reading, sorting and regrouping aim for
PART_BYTES = 1 << 25  # wide rows come in shorter parts
_BYTES_PER_VALUE = 8

Column = Numbers | ArrowArray  # a NumPy array of numbers, or an Arrow array of labels
Part = dict[Hashable, Column]  # some rows, as columns of one length
State = TypeVar("State")  # a small summary of some rows, which can be merged with another
Transform = Callable[[int, Part], Part]  # makes a new part from a part's number and its columns
Route = Callable[[int, Part], Integers]  # each row's new part, or -1 to drop it


class Parts(ABC):
    """A table in numbered parts, with the operations that every engine must supply.

    Each function is called with a part's number and its columns, perhaps in another process.
    """

    count: int
    sizes: Sequence[int] | None = None  # the rows of each part, where known without a pass

    @abstractmethod
    def fold(
        self,
        summarise: Callable[[int, Part], State | None],
        merge: Callable[[State, State], State],
        only: Sequence[int] | None = None,
    ) -> State | None:
        """The parts' states merged in order, skipping None. It is None if no part gives a state.

        `only` is a hint: parts whose numbers are not in it may be skipped.
        """

    @abstractmethod
    def map(self, transform: Transform) -> "Parts":
        """New parts, which are computed once and kept."""

    @abstractmethod
    def view(self, transform: Transform) -> "Parts":
        """New parts, which are computed on each use. It takes no pass, and keeps nothing."""

    def assign(self, new_columns: Transform) -> "Parts":
        """The same rows, with some columns added or replaced. These are computed once and kept."""
        return self.map(lambda number, part: part | new_columns(number, part))

    @abstractmethod
    def shuffle(self, route: Route, count: int) -> "Parts":
        """The rows dealt into `count` new parts, in order. A part that gets none has no columns."""

    def spilling(self) -> "Parts":
        """The same parts, with all that is made from them kept out of memory.

        A cluster manages its own memory, so by default nothing changes.
        """
        return self

    def per_part(self, summarise: Callable[[int, Part], State]) -> list[State]:
        """One small result for each part, in order."""
        return self.fold(lambda number, part: [summarise(number, part)], list.__add__) or []


def numbers_in(part: Part, column: Hashable) -> Numbers:
    """A part's column that is known to hold numbers."""
    return cast(Numbers, part[column])


def labels_in(part: Part, column: Hashable) -> ArrowArray:
    """A part's column that is known to hold labels."""
    return cast(ArrowArray, part[column])


def size_of(part: Part) -> int:
    """How many rows a part has: 0 if it has no columns."""
    return len(next(iter(part.values()), ()))


def bytes_of(part: Part) -> int:
    """The memory that a part's columns take."""
    return sum(column.nbytes for column in part.values())


def rows_per_part(columns: int) -> int:
    """How many rows to put in a part with so many columns, so that it stays within both limits."""
    return min(PART_ROWS, PART_BYTES // (_BYTES_PER_VALUE * max(columns, 1)))


def parts_for(rows: int) -> int:
    """How many parts of the usual length it takes to hold so many rows."""
    return (rows + PART_ROWS - 1) // PART_ROWS


def rows_of(part: Part, rows: Indices | slice) -> Part:
    """Some rows of a part, by position. A slice copies nothing."""
    if isinstance(rows, slice):
        return {name: column[rows] for name, column in part.items()}
    return {name: column.take(rows) for name, column in part.items()}


def joined(pieces: Iterable[Part]) -> Part:
    """One part with the rows of all the pieces, in order. Those that have rows share columns."""
    pieces = list(filter(size_of, pieces))
    if len(pieces) < 2:
        return pieces[0] if pieces else {}
    return {name: _concatenated(pieces, name) for name in pieces[0]}


def compact(part: Part) -> Part:
    """The same rows, freed from the larger Arrow arrays and dictionaries that they were cut from.

    Otherwise a few rows would take all the others with them when they are pickled or kept.
    """
    return {
        name: column if isinstance(column, np.ndarray) else _compact_labels(column)
        for name, column in part.items()
    }


def stable_order(codes: Integers, count: int) -> Indices:
    """The positions of the rows by rising code, each from 0 to below `count`. Ties keep order.

    A row's code and its position are packed into one integer, which sorts twice as fast as
    `argsort` orders the codes.
    """
    position_bits = (len(codes) - 1).bit_length()
    kind = np.uint32 if position_bits + (count - 1).bit_length() <= 32 else np.uint64
    packed: NDArray[np.unsignedinteger] = codes.astype(kind)
    packed <<= kind(position_bits)
    packed |= np.arange(len(codes), dtype=packed.dtype)
    packed.sort()
    packed &= kind((1 << position_bits) - 1)
    return packed.astype(np.intp)


def sorted_by_target(part: Part, targets: Integers, count: int) -> tuple[Part, list[int]]:
    """A part's rows in order of the part that a shuffle sends them to, without those sent to -1.

    It also gives `count + 1` edges: the rows of target k lie from edge k to edge k + 1.
    """
    order = stable_order(targets + np.int32(1), count + 1)  # the rows to drop come first
    edges = targets.searchsorted(np.arange(count + 1, dtype=np.int32), sorter=order)
    dropped = edges[0]
    return rows_of(part, order[dropped:]), (edges - dropped).tolist()


def merged(states: Iterable[State | None], merge: Callable[[State, State], State]) -> State | None:
    """The states merged from left to right, skipping None. It is None if there is no other."""
    total = None
    for state in states:
        if state is not None:
            total = state if total is None else merge(total, state)
    return total


def _compact_labels(column: ArrowArray) -> ArrowArray:
    """An Arrow array that holds on to little more memory than its own rows need."""
    import pyarrow as pa

    # To concatenate a single array is to copy just its rows.
    if not isinstance(column, pa.DictionaryArray):
        is_a_small_slice = column.get_total_buffer_size() > 2 * column.nbytes
        return pa.concat_arrays([column]) if is_a_small_slice else column
    if len(column.dictionary) > len(column) and not column.type.ordered:
        recoded: ArrowArray = column.dictionary_decode().dictionary_encode().cast(column.type)
        return recoded
    indices = _compact_labels(column.indices)
    dictionary = pa.concat_arrays([column.dictionary])  # the original may map a file
    return column.from_arrays(indices, dictionary, ordered=column.type.ordered, safe=False)


def _concatenated(pieces: list[Part], name: Hashable) -> Column:
    """One column of several parts, end to end, whether it is NumPy's or Arrow's."""
    if isinstance(pieces[0][name], np.ndarray):
        return np.concatenate([numbers_in(piece, name) for piece in pieces])
    import pyarrow as pa

    return pa.concat_arrays([labels_in(piece, name) for piece in pieces])
