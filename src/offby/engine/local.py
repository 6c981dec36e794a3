"""Parts on this machine: in memory while they are few, and past that in a temporary file."""

import mmap
import pickle
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from offby.engine import progress, threads
from offby.engine.parts import Part, Parts, Route, State, joined, merged, routed, rows_of
from offby.errors import OffbyError

_BYTES_IN_MEMORY = 32 << 20
_ALIGNMENT = 64

Loader = Callable[[], Part]


@contextmanager
def room_for(what: str) -> Iterator[None]:
    try:
        yield
    except OSError as problem:
        raise OffbyError(
            f"A temporary copy of {what} cannot be written in {tempfile.gettempdir()}: "
            f"{problem.strerror}. Make room there, or set TMPDIR to another folder."
        ) from None


class Spill:
    """Keeps parts. Its file has no name, so nothing is left behind however the process ends."""

    def __init__(self) -> None:
        self._held, self._end, self._lock = 0, 0, threading.Lock()
        self._file: Any = None

    def keep(self, part: Part) -> Loader:
        with self._lock:
            self._held += sum(column.nbytes for column in part.values())
            if self._held <= _BYTES_IN_MEMORY:
                return lambda: part
            buffers: list[pickle.PickleBuffer] = []
            outline = pickle.dumps(part, 5, buffer_callback=buffers.append)
            with room_for("the rows"):
                return partial(self._load, outline, *self._write([b.raw() for b in buffers]))

    def _write(self, buffers: list[memoryview]) -> tuple[int, list[slice]]:
        if self._file is None:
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
    def __init__(self, loaders: Iterable[Loader], sizes: Sequence[int] = ()) -> None:
        self.sizes = sizes  # known after a shuffle, without loading
        self.loaders = list(loaders)
        self.count = len(self.loaders)

    @classmethod
    def whole(cls, part: Part) -> "LocalParts":
        """One part, which is in memory already."""
        return cls([lambda: part])

    def fold(
        self,
        work: Callable[[int, Part], State | None],
        merge: Callable[[State, State], State],
        only: Sequence[int] | None = None,
    ) -> State | None:
        return merged(self._through(work, only), merge)

    def map(self, work: Callable[[int, Part], Part]) -> "LocalParts":
        if self.count == 1:
            return self.whole(work(0, self.loaders[0]()))
        return self.map_onto(work, Spill())

    def map_onto(self, work: Callable[[int, Part], Part], spill: Spill) -> "LocalParts":
        return LocalParts(self._through(lambda number, part: spill.keep(work(number, part))))

    def shuffle(self, route: Route, count: int, shared: Spill | None = None) -> "LocalParts":
        spill = shared or Spill()

        def sort(number: int, part: Part) -> tuple[Loader, list[int]] | None:
            if not part:
                return None
            rows, starts = routed(part, route(number, part), count)
            return spill.keep(rows), starts

        sources = [source for source in self._through(sort) if source]

        def gather(target: int) -> Part:
            spans = ((load, slice(*starts[target : target + 2])) for load, starts in sources)
            return joined(_copied(load(), span) for load, span in spans if span.start < span.stop)

        sizes = (
            np.diff([[0] * (count + 1), *(starts for _, starts in sources)]).sum(axis=0).tolist()
        )
        return LocalParts((partial(gather, target) for target in range(count)), sizes)

    def _through(
        self, work: Callable[[int, Part], State], only: Sequence[int] | None = None
    ) -> Iterable[State]:
        numbers = range(self.count) if only is None else only
        if len(numbers) == 1:
            return [work(numbers[0], self.loaders[numbers[0]]())]
        states = threads.in_order(lambda number: work(number, self.loaders[number]()), numbers)
        return progress.counted(states, len(numbers), "Scoring")


def mapped(parts: Parts, work: Callable[[int, Part], Part], spill: Spill) -> Parts:
    """`Parts.map`, where many local tables share one spill."""
    return parts.map_onto(work, spill) if isinstance(parts, LocalParts) else parts.map(work)


def _copied(part: Part, span: slice) -> Part:
    """So that the file behind it can be unmapped at once."""
    return rows_of(part, np.arange(span.start, span.stop))
