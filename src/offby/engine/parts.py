"""Rows in parts, wherever those live. An engine offers three operations, and names no metric."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

PART_ROWS = 1 << 19  # what reading, sorting and regrouping aim for

Part = dict[Any, Any]  # columns of one length: NumPy arrays, or Arrow arrays for keys
State = TypeVar("State")
Route = Callable[[int, Part], NDArray[np.integer]]  # each row's new part, or -1 to drop it


class Parts(ABC):
    """Each function is called with a part's number and its columns, perhaps in another process."""

    count: int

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
    def shuffle(self, route: Route, count: int) -> "Parts":
        """Move rows between parts, keeping their order. A part that gets none has no columns."""

    def each(self, work: Callable[[int, Part], State]) -> list[State]:
        """One small result per part."""
        return self.fold(lambda number, part: [work(number, part)], list.__add__) or []


def size_of(part: Part) -> int:
    return len(next(iter(part.values()), ()))


def rows_of(part: Part, rows: NDArray[np.intp] | slice) -> Part:
    return {
        name: column[rows] if isinstance(column, np.ndarray) else _arrow_rows(column, rows)
        for name, column in part.items()
    }


def joined(pieces: Iterable[Part]) -> Part:
    """One after another."""
    pieces = list(filter(size_of, pieces))
    if len(pieces) < 2:
        return pieces[0] if pieces else {}
    return {name: _concatenated([piece[name] for piece in pieces]) for name in pieces[0]}


def routed(part: Part, targets: NDArray[np.integer], count: int) -> tuple[Part, list[int]]:
    """The rows in order of their target, and where each target's rows start and the last end."""
    shifted = (targets + 1).astype(np.min_scalar_type(count))  # narrow integers sort by radix
    ends = np.bincount(shifted, minlength=count + 1).cumsum()
    return rows_of(part, shifted.argsort(kind="stable")[ends[0] :]), (ends - ends[0]).tolist()


def merged(states: Iterable[State | None], merge: Callable[[State, State], State]) -> State | None:
    total = None
    for state in states:
        if state is not None:
            total = state if total is None else merge(total, state)
    return total


def _arrow_rows(column: Any, rows: NDArray[np.intp] | slice) -> Any:
    # A slice of an Arrow array would be pickled with all that it is cut from.
    return column.take(np.arange(*rows.indices(len(column))) if isinstance(rows, slice) else rows)


def _concatenated(columns: list[Any]) -> Any:
    if isinstance(columns[0], np.ndarray):
        return np.concatenate(columns)
    import pyarrow as pa

    return pa.concat_arrays(columns)
