"""Parts on this machine: in memory while they are few, and past that in a temporary file."""

import mmap
import pickle
import threading
import weakref
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import pairwise
from typing import IO, TYPE_CHECKING

import numpy as np

from offby.engine import parts as engine
from offby.engine import progress, threads
from offby.engine.parts import (
    Part,
    Parts,
    Route,
    State,
    Transform,
    bytes_of,
    joined,
    rows_of,
    size_of,
)
from offby.errors import OffbyError

if TYPE_CHECKING:
    import pyarrow as pa

BYTES_IN_MEMORY = 1 << 29  # rows that take no more are never written out
_ALIGNMENT = 64  # bytes. Each column in the file starts at a multiple of this

Loader = Callable[[], Part]  # gives one part, from wherever it is kept


@contextmanager
def refusing_a_full_disk(what: str) -> Iterator[None]:
    """Turn a failure to write a temporary copy of `what` into a refusal that says what to do."""
    try:
        yield
    except OSError as problem:
        import tempfile

        raise OffbyError(
            f"A temporary copy of {what} cannot be written in {tempfile.gettempdir()}: "
            f"{problem.strerror}. Make room there, or set TMPDIR to another folder."
        ) from None


class Spill:
    """A place to keep parts: in memory until its room is used up, and then in a temporary file.

    The file has no name, so nothing is left behind however the process ends.
    """

    def __init__(self, room: float | None = None) -> None:
        """`room` is how many bytes stay in memory. By default, few do."""
        self._room = BYTES_IN_MEMORY // 64 if room is None else room
        self._lock = threading.Lock()
        self._file: IO[bytes] | None = None
        self._file_size = 0

    @property
    def in_memory(self) -> bool:
        """Whether every part so far has stayed in memory."""
        return self._file is None

    def keep(self, part: Part) -> Loader:
        """Keep a part, and return the function that loads it. Several threads may call this."""
        with self._lock:
            self._room -= bytes_of(part)
            if self._room >= 0:
                return part.copy
            # The columns' data stay out of the pickle, so that they can be mapped without a copy.
            buffers: list[pickle.PickleBuffer] = []
            outline = pickle.dumps(engine.compact(part), protocol=5, buffer_callback=buffers.append)
            with refusing_a_full_disk("the rows"):
                start, places = self._write([buffer.raw() for buffer in buffers])
            return partial(self._load, outline, start, places)

    def _write(self, buffers: list[memoryview]) -> tuple[int, list[slice]]:
        """Append a part's buffers to the file. Give their offset, and each one's place past it."""
        if self._file is None:
            import tempfile  # it is slow to import, and the plain functions need none

            self._file = tempfile.TemporaryFile(prefix="offby-", buffering=0)  # noqa: SIM115
            weakref.finalize(self, self._file.close)
        start = _rounded_up(self._file_size, mmap.ALLOCATIONGRANULARITY)  # as `mmap` demands
        places, end = [], 0
        for buffer in buffers:
            offset = _rounded_up(end, _ALIGNMENT)
            end = offset + len(buffer)
            places.append(slice(offset, end))
            self._file.seek(start + offset)
            while buffer:  # an unbuffered write may take only some of the bytes
                buffer = buffer[self._file.write(buffer) :]
        self._file_size = start + end
        self._file.truncate(self._file_size)  # which lengthens it, if the last buffer is empty
        return start, places

    def _load(self, outline: bytes, start: int, places: list[slice]) -> Part:
        """A part that was written out, rebuilt from its pickle over a memory map of its buffers.

        Only the columns that get used are read, and they are let go with the part.
        """
        assert self._file is not None
        size = places[-1].stop if places else 0
        contents = memoryview(b"")
        if size:
            mapped = mmap.mmap(self._file.fileno(), size, access=mmap.ACCESS_READ, offset=start)
            contents = memoryview(mapped)
        part: Part = pickle.loads(outline, buffers=[contents[place] for place in places])
        return part


class LocalParts(Parts):
    """The local engine: each part has a function that loads it, and threads share out the parts."""

    def __init__(
        self, loaders: Iterable[Loader], sizes: Sequence[int] | None = None, in_memory: bool = False
    ) -> None:
        """`in_memory` says that no part is in a file, so new parts may stay in memory too."""
        self.loaders, self.sizes, self.in_memory = list(loaders), sizes, in_memory
        self.count = len(self.loaders)

    @classmethod
    def whole(cls, part: Part) -> "LocalParts":
        """One part, which is in memory already."""
        return cls([part.copy], [size_of(part)], in_memory=True)

    @classmethod
    def sliced(cls, whole: Part) -> "LocalParts":
        """Columns that are in memory already, cut into parts without a copy."""
        edges = [*range(0, size_of(whole), engine.PART_ROWS), size_of(whole)]
        parts = [rows_of(whole, slice(*span)) for span in pairwise(edges)]
        return cls([part.copy for part in parts], [*map(size_of, parts)], in_memory=True)

    @classmethod
    def gathered(cls, pieces: Iterable[Part], spill: Spill) -> "LocalParts":
        """Parts from a stream of pieces, such as a reader's, kept in a spill as they arrive.

        Small pieces are put together, since every part costs each pass a little time.
        """
        kept = ((spill.keep(part), size_of(part)) for part in _coalesced(pieces))
        return cls._kept_in(spill, kept)

    @classmethod
    def _kept_in(cls, spill: Spill, kept: Iterable[tuple[Loader, int]]) -> "LocalParts":
        """Parts from the loader and the size of each one that is put in a spill."""
        kept = list(kept)  # only once all are kept does the spill know whether they fit in memory
        return cls([load for load, _ in kept], [size for _, size in kept], spill.in_memory)

    def fold(
        self,
        summarise: Callable[[int, Part], State | None],
        merge: Callable[[State, State], State],
        only: Sequence[int] | None = None,
    ) -> State | None:
        return engine.merged(self._run_pass(summarise, only), merge)

    def map(self, transform: Transform, shared: Spill | None = None) -> "LocalParts":
        """New parts, computed once and kept: in `shared`, where many tables share one spill."""
        spill = shared or self._new_spill()

        def transform_and_keep(number: int, part: Part) -> tuple[Loader, int]:
            part = transform(number, part)
            return spill.keep(part), size_of(part)

        return self._kept_in(spill, self._run_pass(transform_and_keep))

    def view(self, transform: Transform) -> "LocalParts":
        def load(number: int) -> Part:
            return transform(number, self.loaders[number]())

        loaders = (partial(load, number) for number in range(self.count))
        return LocalParts(loaders, in_memory=self.in_memory)

    def assign(self, new_columns: Transform, shared: Spill | None = None) -> Parts:
        """The same rows with columns added or replaced. To save room, only those are kept."""
        added = self.map(new_columns, shared)
        combined = self.view(lambda number, part: part | added.loaders[number]())
        return LocalParts(combined.loaders, self.sizes, self.in_memory and added.in_memory)

    def shuffle(self, route: Route, count: int) -> "LocalParts":
        """The rows dealt into `count` new parts, in order.

        One pass sorts each old part by target and keeps it. A new part is gathered when it is
        loaded, from its span of each of those.
        """
        spill = self._new_spill()

        def sort_and_keep(number: int, part: Part) -> tuple[Loader, list[int]] | None:
            """The loader of a part's rows in order of target, and the edges between targets."""
            if not size_of(part):
                return None
            rows, edges = engine.sorted_by_target(part, route(number, part), count)
            return spill.keep(rows), edges

        sources = [source for source in self._run_pass(sort_and_keep) if source]
        in_memory = spill.in_memory

        def spans_sent_to(target: int) -> Iterator[Part]:
            """The rows that each old part sends to one new part."""
            for load, edges in sources:
                first, end = edges[target], edges[target + 1]
                if first < end:
                    # Rows from the file are copied, so that it can be unmapped at once.
                    yield rows_of(load(), slice(first, end) if in_memory else np.arange(first, end))

        def gather(target: int) -> Part:
            return joined(spans_sent_to(target))

        no_rows = [0] * (count + 1)  # gives the sum its shape where there are no sources
        sizes = np.diff([no_rows, *(edges for _, edges in sources)]).sum(axis=0)
        loaders = (partial(gather, target) for target in range(count))
        return LocalParts(loaders, sizes.tolist(), in_memory)

    def spilling(self) -> "LocalParts":
        return LocalParts(self.loaders, self.sizes, in_memory=False)

    def _new_spill(self) -> Spill:
        """A spill for parts made from these. If these are in memory, it has room to match."""
        return Spill(BYTES_IN_MEMORY if self.in_memory else None)

    def _run_pass(
        self, function: Callable[[int, Part], State], only: Sequence[int] | None = None
    ) -> Iterable[State]:
        """A function's result for each part, or for `only` some, in order, with progress told.

        Several parts get a thread each. A single one runs here, and may use threads of its own.
        """
        numbers = range(self.count) if only is None else only

        def result_for(number: int) -> State:
            return function(number, self.loaders[number]())

        if len(numbers) == 1:
            return [result_for(numbers[0])]
        return progress.counted(threads.in_order(result_for, numbers), len(numbers), "Scoring")


def _rounded_up(size: int, multiple: int) -> int:
    """The least multiple that is no less than `size`."""
    return size + -size % multiple


def _coalesced(pieces: Iterable[Part]) -> Iterator[Part]:
    """The same rows in fewer, larger pieces. Only neighbours with the same types are joined."""
    waiting: list[Part] = []
    rows = size_in_bytes = 0
    for piece in filter(size_of, pieces):
        is_full = rows >= engine.PART_ROWS // 4 or size_in_bytes >= engine.PART_BYTES // 2
        if waiting and (is_full or _arrow_types(piece) != _arrow_types(waiting[0])):
            yield joined(waiting)
            waiting, rows, size_in_bytes = [], 0, 0
        waiting.append(piece)
        rows += size_of(piece)
        size_in_bytes += bytes_of(piece)
    if waiting:
        yield joined(waiting)


def _arrow_types(part: Part) -> "dict[Hashable, pa.DataType | None]":
    """Each column's Arrow type, or None for NumPy's. Parts can be joined only if these match."""
    return {name: getattr(column, "type", None) for name, column in part.items()}
