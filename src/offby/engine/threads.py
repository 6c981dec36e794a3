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
Task = TypeVar("Task")
Result = TypeVar("Result")
Scratch = Iterator[Floats]  # an endless supply of arrays to write into, each as long as a block
BorrowScratch = Callable[[], Scratch | None]  # gives None where the rows are too few to repay it

_FEWEST_BLOCK_ROWS = 1 << 16
_BLOCKS_TO_SHARE_OUT = 40  # what to cut the rows into, within the limits, to keep threads busy
_CACHED_VALUES = 1 << 19
_BLOCKS_PER_THREAD = 3  # fewer would not repay starting the thread
_MOST_THREADS = 8  # past this, memory bandwidth and the GIL are the limit
_CACHE_LINE = 64  # bytes
_RECYCLED_BYTES = 30 << 20


def recycle_arrays() -> None:
    """Have the allocator reuse the memory of freed arrays, which spares a page fault every 4 kB.

    glibc does so for every size up to the largest array that it has freed.
    """
    np.empty(_RECYCLED_BYTES, np.uint8)


def block_rows(size: int, arrays: int) -> int:
    """How many of `size` rows to put in a block, if about so many arrays are made from each.

    It is long enough that threads seldom wait for the GIL, and short enough to stay in the cache.
    """
    share = size if _this_thread.is_alone else size // _BLOCKS_TO_SHARE_OUT
    return max(min(share, _CACHED_VALUES // arrays), _FEWEST_BLOCK_ROWS)


def fold(
    size: int,
    rows_per_block: int,
    summarise: Callable[[slice, BorrowScratch], State],
    merge: Callable[[State, State], State],
) -> State:
    """The state of `size` rows, from blocks that are summarised side by side.

    They are merged in order, so no bit depends on the thread count. `summarise` can borrow scratch
    arrays, since fresh ones would cost more than the arithmetic. Each loan takes back the last.
    """
    if size <= min(rows_per_block, _FEWEST_BLOCK_ROWS):
        return summarise(slice(0, size), lambda: None)
    starts = range(0, size, rows_per_block)
    waiting = deque(starts)
    states: dict[int, State] = {}

    def summarise_waiting_blocks() -> None:
        """Take blocks until none is left. Every thread runs this, with scratch of its own."""
        arrays = _this_thread.scratch_arrays if _this_thread.is_alone else []
        try:
            while (start := _next_block(waiting)) is not None:
                block = slice(start, min(start + rows_per_block, size))
                states[start] = summarise(block, lambda: _lend(arrays, rows_per_block))
        finally:
            waiting.clear()  # after an error or Ctrl-C, the other threads stop too

    other_threads = min(_thread_count(), len(starts) // _BLOCKS_PER_THREAD) - 1
    with ThreadPoolExecutor(_MOST_THREADS) as pool:
        started = [
            pool.submit(copy_context().run, summarise_waiting_blocks) for _ in range(other_threads)
        ]
        summarise_waiting_blocks()
        for future in started:
            future.result()
    return reduce(merge, (states[start] for start in starts))


def map_side_by_side(function: Callable[[Task], Result], tasks: Iterable[Task]) -> list[Result]:
    """A function's results for a few large tasks, such as whole columns, done side by side."""
    tasks = list(tasks)
    return list(in_order(function, tasks) if len(tasks) > 1 else map(function, tasks))


def in_order(function: Callable[[Task], Result], tasks: Iterable[Task]) -> Iterator[Result]:
    """A function's results for a stream of tasks, done side by side and given in order.

    It runs only a few ahead of the result that is waited for, which bounds the memory.
    """
    thread_count = _thread_count()
    if thread_count == 1:
        yield from map(function, tasks)
        return

    def run_alone(task: Task) -> Result:
        with alone():
            return function(task)

    with ThreadPoolExecutor(thread_count) as pool:
        started: deque[Future[Result]] = deque()
        try:
            for task in tasks:
                started.append(pool.submit(copy_context().run, run_alone, task))
                if len(started) > thread_count:
                    yield started.popleft().result()
            while started:
                yield started.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)


@contextmanager
def alone() -> Iterator[None]:
    """Have this thread start no others, as the other cores are busy with other parts.

    It also keeps its scratch arrays from one fold to the next.
    """
    was_alone, _this_thread.is_alone = _this_thread.is_alone, True
    try:
        yield
    finally:
        _this_thread.is_alone = was_alone


class _ThreadState(threading.local):
    """What each thread remembers: whether it is inside `alone`, and the scratch it keeps there."""

    def __init__(self) -> None:
        self.is_alone = False
        self.scratch_arrays: list[Floats] = []


_this_thread = _ThreadState()


def _thread_count() -> int:
    """How many threads the current one may spread its work over, itself included."""
    return 1 if _this_thread.is_alone else min(_usable_cores(), _MOST_THREADS)


def _next_block(waiting: deque[int]) -> int | None:
    """The start of a block that no thread has taken, or None. One atomic pop needs no lock."""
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
    """How many cores this process may run on, which can be fewer than the machine has."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
