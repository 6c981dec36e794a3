"""Fold over blocks of rows on several threads. NumPy releases the GIL while it works."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import reduce
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

State = TypeVar("State")
Scratch = Iterator[NDArray[np.float64]]

_FEWEST_BLOCK_ROWS = 1 << 16
_CACHED_VALUES = 1 << 19
_BLOCKS_PER_THREAD = 3  # fewer would not repay starting the thread
_MOST_THREADS = 8  # past this, memory bandwidth and the GIL are the limit
_CACHE_LINE = 64


def block_rows(size: int, summaries: int) -> int:
    """Long enough that threads seldom wait for the GIL, short enough to stay in the cache."""
    return max(min(size // 40, _CACHED_VALUES // summaries), _FEWEST_BLOCK_ROWS)


def fold(
    size: int,
    rows: int,
    summarise: Callable[[slice, Scratch | None], State],
    merge: Callable[[State, State], State],
) -> State:
    """Summarise blocks of `rows` and merge in order, so no bit depends on the thread count.

    `summarise` is lent scratch arrays, since fresh ones would cost more than the arithmetic.
    """
    if size <= rows:
        return summarise(slice(0, size), None)
    starts = range(0, size, rows)
    waiting = deque(starts)
    states: dict[int, State] = {}

    def work() -> None:
        arrays: list[NDArray[np.float64]] = []
        try:
            while (start := _next_block(waiting)) is not None:
                states[start] = summarise(slice(start, start + rows), _lend(arrays, rows))
        finally:
            waiting.clear()  # after an error or Ctrl-C, the other threads stop too

    helpers = min(_usable_cores(), _MOST_THREADS, len(starts) // _BLOCKS_PER_THREAD) - 1
    with ThreadPoolExecutor(_MOST_THREADS) as pool:
        started = [pool.submit(copy_context().run, work) for _ in range(helpers)]
        work()
        for helper in started:
            helper.result()
    return reduce(merge, (states[start] for start in starts))


def each(work: Callable[[str], State], names: Iterable[str]) -> list[State]:
    """Work on whole columns side by side."""
    with ThreadPoolExecutor(min(_usable_cores(), _MOST_THREADS)) as pool:
        return list(pool.map(work, names))


def _next_block(waiting: deque[int]) -> int | None:
    try:
        return waiting.popleft()
    except IndexError:
        return None


def _lend(arrays: list[NDArray[np.float64]], rows: int) -> Scratch:
    """Yield one thread's scratch arrays, adding more on demand, each aligned for vector stores."""
    yield from arrays
    while True:
        spacious = np.empty(rows + _CACHE_LINE)
        offset = -spacious.ctypes.data % _CACHE_LINE // spacious.itemsize
        arrays.append(spacious[offset : offset + rows])
        yield arrays[-1]


def _usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
