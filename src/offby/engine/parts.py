"""Rows in parts, wherever those live. An engine offers three operations, and names no metric."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from offby.array_types import ArrowArray, Indices, Integers, Numbers

PART_ROWS = 1 << 19  # what reading, sorting and regrouping aim for
PART_BYTES = 1 << 25  # wide rows come in shorter parts

Column = Numbers | ArrowArray  # a NumPy array of numbers, or an Arrow array of labels
Part = dict[Hashable, Column]  # some rows, as columns of one length
State = TypeVar("State")
Route = Callable[[int, Part], Integers]  # each row's new part, or -1 to drop it


class Parts(ABC):
    """Each function is called with a part's number and its columns, perhaps in another process."""

    count: int
    sizes: Sequence[int] | None = None  # where they are known without a pass

    @abstractmethod
    def fold(
        self,
        work: Callable[[int, Part], State | None],
        merge: Callable[[State, State], State],
        only: Sequence[int] | None = None,
    ) -> State | None:
        """Merge the parts' states in order, skipping None. Parts not in `only` may be skipped."""

    @abstractmethod
    def map(self, work: Callable[[int, Part], Part]) -> "Parts":
        """New parts, which are computed once and kept."""

    @abstractmethod
    def view(self, work: Callable[[int, Part], Part]) -> "Parts":
        """New parts, which are computed on each use. It takes no pass, and keeps nothing."""

    def assign(self, work: Callable[[int, Part], Part]) -> "Parts":
        """The same rows, with the columns that `work` gives added or replaced, and kept."""
        return self.map(lambda number, part: part | work(number, part))

    @abstractmethod
    def shuffle(self, route: Route, count: int) -> "Parts":
        """Move rows between parts, keeping their order. A part that gets none has no columns."""

    def spilling(self) -> "Parts":
        """The same parts, with all that is made from them kept out of memory."""
        return self

    def each(self, work: Callable[[int, Part], State]) -> list[State]:
        """One small result per part."""
        return self.fold(lambda number, part: [work(number, part)], list.__add__) or []


def numbers_in(part: Part, column: Hashable) -> Numbers:
    """A part's column that is known to hold numbers."""
    return cast(Numbers, part[column])


def labels_in(part: Part, column: Hashable) -> ArrowArray:
    """A part's column that is known to hold labels."""
    return cast(ArrowArray, part[column])


def size_of(part: Part) -> int:
    return len(next(iter(part.values()), ()))


def bytes_of(part: Part) -> int:
    return sum(column.nbytes for column in part.values())


def rows_per_part(columns: int) -> int:
    return min(PART_ROWS, PART_BYTES // (8 * max(columns, 1)))


def rows_of(part: Part, rows: Indices | slice) -> Part:
    """A slice copies nothing."""
    sliced = isinstance(rows, slice)
    return {name: column[rows] if sliced else column.take(rows) for name, column in part.items()}


def joined(pieces: Iterable[Part]) -> Part:
    """One after another."""
    pieces = list(filter(size_of, pieces))
    if len(pieces) < 2:
        return pieces[0] if pieces else {}
    return {name: _concatenated([piece[name] for piece in pieces]) for name in pieces[0]}


def compact(part: Part) -> Part:
    """Without the larger Arrow arrays and dictionaries that its rows were cut from."""
    return {name: c if isinstance(c, np.ndarray) else _compact(c) for name, c in part.items()}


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


def routed(part: Part, targets: Integers, count: int) -> tuple[Part, list[int]]:
    """The rows in order of their target, and where each target's rows start and the last end."""
    order = stable_order(targets + np.int32(1), count + 1)  # the rows to drop come first
    starts = targets.searchsorted(np.arange(count + 1, dtype=np.int32), sorter=order)
    return rows_of(part, order[starts[0] :]), (starts - starts[0]).tolist()


def merged(states: Iterable[State | None], merge: Callable[[State, State], State]) -> State | None:
    total = None
    for state in states:
        if state is not None:
            total = state if total is None else merge(total, state)
    return total


def _compact(column: Any) -> Any:
    if hasattr(column, "dictionary"):
        if len(column.dictionary) > len(column) and not column.type.ordered:
            return column.dictionary_decode().dictionary_encode().cast(column.type)
        own = _compact(column.indices), _concatenated([column.dictionary])  # it may map a file
        return column.from_arrays(*own, ordered=column.type.ordered, safe=False)
    return _concatenated([column]) if column.get_total_buffer_size() > 2 * column.nbytes else column


def _concatenated(columns: list[Any]) -> Any:
    if isinstance(columns[0], np.ndarray):
        return np.concatenate(columns)
    import pyarrow as pa

    return pa.concat_arrays(columns)
