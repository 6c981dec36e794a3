"""Fold over blocks of rows on several threads. NumPy releases the GIL while it works."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from functools import reduce
from typing import TypeVar

import numpy as np

from offby.array_types import Floats

State = TypeVar("State")
Item = TypeVar("Item")
Scratch = Iterator[Floats]

_FEWEST_BLOCK_ROWS = 1 << 16
_CACHED_VALUES = 1 << 19
_BLOCKS_PER_THREAD = 3  # fewer would not repay starting the thread
_MOST_THREADS = 8  # past this, memory bandwidth and the GIL are the limit
_CACHE_LINE = 64
_RECYCLED_BYTES = 30 << 20


def recycle_arrays() -> None:
    """Have the allocator reuse the memory of freed arrays, which spares a page fault every 4 kB.

    glibc does so for every size up to the largest array that it has freed.
    """
    np.empty(_RECYCLED_BYTES, np.uint8)


def block_rows(size: int, summaries: int) -> int:
    """Long enough that threads seldom wait for the GIL, short enough to stay in the cache."""
    share = size if _thread.alone else size // 40
    return max(min(share, _CACHED_VALUES // summaries), _FEWEST_BLOCK_ROWS)


def fold(
    size: int,
    rows: int,
    summarise: Callable[[slice, Callable[[], Scratch | None]], State],
    merge: Callable[[State, State], State],
) -> State:
    """Summarise blocks of `rows` and merge in order, so no bit depends on the thread count.

    `summarise` can borrow scratch arrays, since fresh ones would cost more than the arithmetic.
    Each loan takes back the last.
    """
    if size <= min(rows, _FEWEST_BLOCK_ROWS):
        return summarise(slice(0, size), lambda: None)
    starts = range(0, size, rows)
    waiting = deque(starts)
    states: dict[int, State] = {}

    def work() -> None:
        arrays = _thread.arrays if _thread.alone else []
        try:
            while (start := _next_block(waiting)) is not None:
                block = slice(start, min(start + rows, size))
                states[start] = summarise(block, lambda: _lend(arrays, rows))
        finally:
            waiting.clear()  # after an error or Ctrl-C, the other threads stop too

    helpers = min(_threads(), len(starts) // _BLOCKS_PER_THREAD) - 1
    with ThreadPoolExecutor(_MOST_THREADS) as pool:
        started = [pool.submit(copy_context().run, work) for _ in range(helpers)]
        work()
        for helper in started:
            helper.result()
    return reduce(merge, (states[start] for start in starts))


def each(work: Callable[[Item], State], items: Iterable[Item]) -> list[State]:
    """Work on whole columns side by side."""
    items = list(items)
    return list(in_order(work, items) if len(items) > 1 else map(work, items))


def in_order(work: Callable[[Item], State], items: Iterable[Item]) -> Iterator[State]:
    """Work on items side by side, only a few ahead of the result that is waited for."""
    if (count := _threads()) == 1:
        yield from map(work, items)
        return

    def on_its_own(item: Item) -> State:
        with alone():
            return work(item)

    with ThreadPoolExecutor(count) as pool:
        started: deque[Future[State]] = deque()
        try:
            for item in items:
                started.append(pool.submit(copy_context().run, on_its_own, item))
                if len(started) > count:
                    yield started.popleft().result()
            while started:
                yield started.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)


@contextmanager
def alone() -> Iterator[None]:
    """The other cores are busy with other parts, so start no threads, and keep the scratch."""
    before, _thread.alone = _thread.alone, True
    try:
        yield
    finally:
        _thread.alone = before


class _Thread(threading.local):
    def __init__(self) -> None:
        self.alone = False
        self.arrays: list[Floats] = []


_thread = _Thread()


def _threads() -> int:
    return 1 if _thread.alone else min(_usable_cores(), _MOST_THREADS)


def _next_block(waiting: deque[int]) -> int | None:
    try:
        return waiting.popleft()
    except IndexError:
        return None


def _lend(arrays: list[Floats], rows: int) -> Scratch:
    """Yield one thread's scratch arrays, adding more on demand, each aligned for vector stores."""
    arrays[:] = [array for array in arrays if len(array) >= rows]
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
