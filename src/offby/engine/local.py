"""Parts on this machine: in memory while they are few, and past that in a temporary file."""

import mmap
import pickle
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from offby.engine import parts as engine
from offby.engine import progress, threads
from offby.engine.parts import Part, Parts, Route, State, bytes_of, joined, rows_of, size_of
from offby.errors import OffbyError

BYTES_IN_MEMORY = 1 << 29  # rows that take no more are never written out
_ALIGNMENT = 64

Loader = Callable[[], Part]


@contextmanager
def room_for(what: str) -> Iterator[None]:
    try:
        yield
    except OSError as problem:
        import tempfile

        raise OffbyError(
            f"A temporary copy of {what} cannot be written in {tempfile.gettempdir()}: "
            f"{problem.strerror}. Make room there, or set TMPDIR to another folder."
        ) from None


class Spill:
    """Keeps parts. Its file has no name, so nothing is left behind however the process ends."""

    def __init__(self, room: float | None = None) -> None:
        """`room` is how many bytes stay in memory."""
        self._room = BYTES_IN_MEMORY // 64 if room is None else room
        self._end, self._lock = 0, threading.Lock()
        self._file: Any = None

    @property
    def in_memory(self) -> bool:
        return self._file is None

    def keep(self, part: Part) -> Loader:
        with self._lock:
            self._room -= bytes_of(part)
            if self._room >= 0:
                return part.copy
            buffers: list[pickle.PickleBuffer] = []
            outline = pickle.dumps(engine.compact(part), 5, buffer_callback=buffers.append)
            with room_for("the rows"):
                return partial(self._load, outline, *self._write([b.raw() for b in buffers]))

    def _write(self, buffers: list[memoryview]) -> tuple[int, list[slice]]:
        if self._file is None:
            import tempfile  # it is slow to import, and the plain functions need none

            self._file = tempfile.TemporaryFile(prefix="offby-", buffering=0)  # noqa: SIM115
            weakref.finalize(self, self._file.close)
        start = self._end + -self._end % mmap.ALLOCATIONGRANULARITY
        places, size = [], 0
        for buffer in buffers:
            size += -size % _ALIGNMENT
            self._file.seek(start + size)
            places.append(slice(size, size := size + len(buffer)))
            while buffer:
                buffer = buffer[self._file.write(buffer) :]
        self._end = start + size
        self._file.truncate(self._end)
        return start, places

    def _load(self, outline: bytes, start: int, places: list[slice]) -> Part:
        """Only the columns that get used are read, and they are let go with the part."""
        view, size = memoryview(b""), places[-1].stop if places else 0
        if size:
            mapped = mmap.mmap(self._file.fileno(), size, access=mmap.ACCESS_READ, offset=start)
            view = memoryview(mapped)
        part: Part = pickle.loads(outline, buffers=[view[place] for place in places])
        return part


class LocalParts(Parts):
    def __init__(
        self, loaders: Iterable[Loader], sizes: Sequence[int] | None = None, in_memory: bool = False
    ) -> None:
        self.loaders, self.sizes, self.in_memory = list(loaders), sizes, in_memory
        self.count = len(self.loaders)

    @classmethod
    def whole(cls, part: Part) -> "LocalParts":
        """One part, which is in memory already."""
        return cls([part.copy], [size_of(part)], True)

    @classmethod
    def sliced(cls, whole: Part) -> "LocalParts":
        """Columns that are in memory already, without a copy."""
        edges = [*range(0, size_of(whole), engine.PART_ROWS), size_of(whole)]
        parts = [rows_of(whole, slice(*span)) for span in pairwise(edges)]
        return cls([part.copy for part in parts], [*map(size_of, parts)], True)

    @classmethod
    def gathered(cls, pieces: Iterable[Part], spill: Spill) -> "LocalParts":
        """Small pieces are put together, since every part costs each pass a little time."""
        return cls._kept(((spill.keep(part), size_of(part)) for part in _larger(pieces)), spill)

    @classmethod
    def _kept(cls, parts: Iterable[tuple[Loader, int]], spill: Spill) -> "LocalParts":
        kept = list(parts)
        return cls([load for load, _ in kept], [size for _, size in kept], spill.in_memory)

    def fold(
        self,
        work: Callable[[int, Part], State | None],
        merge: Callable[[State, State], State],
        only: Sequence[int] | None = None,
    ) -> State | None:
        return engine.merged(self._through(work, only), merge)

    def map(self, work: Callable[[int, Part], Part], shared: Spill | None = None) -> "LocalParts":
        """Many tables may share one spill."""
        spill = shared or self._spill()

        def keep(number: int, part: Part) -> tuple[Loader, int]:
            part = work(number, part)
            return spill.keep(part), size_of(part)

        return self._kept(self._through(keep), spill)

    def view(self, work: Callable[[int, Part], Part]) -> "LocalParts":
        def load(number: int) -> Part:
            return work(number, self.loaders[number]())

        return LocalParts((partial(load, n) for n in range(self.count)), None, self.in_memory)

    def assign(self, work: Callable[[int, Part], Part], shared: Spill | None = None) -> Parts:
        new = self.map(work, shared)
        both = self.view(lambda number, part: part | new.loaders[number]())
        return LocalParts(both.loaders, self.sizes, self.in_memory and new.in_memory)

    def shuffle(self, route: Route, count: int, shared: Spill | None = None) -> "LocalParts":
        spill = shared or self._spill()

        def sort(number: int, part: Part) -> tuple[Loader, list[int]] | None:
            if not size_of(part):
                return None
            rows, starts = engine.routed(part, route(number, part), count)
            return spill.keep(rows), starts

        sources = [source for source in self._through(sort) if source]
        # Rows from the file are copied, so that it can be unmapped at once.
        rows: Any = slice if spill.in_memory else np.arange

        def gather(target: int) -> Part:
            spans = ((load, starts[target], starts[target + 1]) for load, starts in sources)
            return joined(rows_of(load(), rows(a, b)) for load, a, b in spans if a < b)

        sizes = np.diff([[0] * (count + 1), *(starts for _, starts in sources)]).sum(axis=0)
        loaders = (partial(gather, target) for target in range(count))
        return LocalParts(loaders, sizes.tolist(), spill.in_memory)

    def spilling(self) -> "LocalParts":
        return LocalParts(self.loaders, self.sizes)

    def _spill(self) -> Spill:
        """What is made from rows in memory stays there too, unless it is vast."""
        return Spill(BYTES_IN_MEMORY if self.in_memory else None)

    def _through(
        self, work: Callable[[int, Part], State], only: Sequence[int] | None = None
    ) -> Iterable[State]:
        numbers = range(self.count) if only is None else only
        if len(numbers) == 1:
            return [work(numbers[0], self.loaders[numbers[0]]())]
        states = threads.in_order(lambda number: work(number, self.loaders[number]()), numbers)
        return progress.counted(states, len(numbers), "Scoring")


def _larger(pieces: Iterable[Part]) -> Iterator[Part]:
    waiting: list[Part] = []
    rows = size = 0
    for piece in filter(size_of, pieces):
        is_full = rows >= engine.PART_ROWS // 4 or size >= engine.PART_BYTES // 2
        if waiting and (is_full or _layout(piece) != _layout(waiting[0])):
            yield joined(waiting)
            waiting, rows, size = [], 0, 0
        waiting.append(piece)
        rows, size = rows + size_of(piece), size + bytes_of(piece)
    if waiting:
        yield joined(waiting)


def _layout(part: Part) -> dict[Any, Any]:
    return {name: getattr(column, "type", None) for name, column in part.items()}
