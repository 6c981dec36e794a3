"""The bytes of a file or a pipe, which may be compressed, and their lines."""

import codecs
import io
import os
import shutil
import stat
import sys
import tempfile
import weakref
from collections.abc import Generator, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from offby import limits
from offby.engine.local import room_for
from offby.errors import OffbyError

STANDARD_INPUT = "-"
_CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
_USUAL_COMPRESSION = 5
_START_BYTES = 1 << 12
_GZIP = b"\x1f\x8b"


class Stream:
    """It can be opened any number of times, so a pipe is copied to a temporary file."""

    def __init__(self, path: Path, encoding: str, name: str | None = None) -> None:
        piped = str(path) == STANDARD_INPUT
        self.encoding, self.suffix = encoding, suffix_of(path)
        self.name = "standard input" if piped else name or path.name
        self.path = None if piped else path.absolute()
        self._codec = _CODECS.get(path.suffix.lower())
        self._copy: IO[bytes] | None = None
        self._version = self._stat()
        if self._version is None:
            with self.explained("a file"):
                self._copy = _copy_of(path, self.name)
                weakref.finalize(self, self._copy.close)
                with self.raw() as file:
                    self._codec = "gzip" if file.read(len(_GZIP)) == _GZIP else self._codec

    @property
    def size(self) -> int:
        """About how many bytes it unpacks to."""
        found = os.fstat(self._copy.fileno()).st_size if self._copy else (self._version or [0])[0]
        return found * (_USUAL_COMPRESSION if self._codec else 1)

    def start(self) -> bytes:
        with self.explained("CSV"), self.open() as source:
            return bytes(source.read(_START_BYTES)).removeprefix(codecs.BOM_UTF8)

    def raw(self) -> Any:
        """For formats that seek, and do their own compression."""
        if self._copy is None:
            return pa.OSFile(bytes(self.path or Path()))
        file = os.fdopen(os.dup(self._copy.fileno()), "rb")
        file.seek(0)
        return pa.PythonFile(file, "r")

    def refuse_change(self) -> None:
        """Call it after reading: rows from two versions of a file would belong to neither."""
        if self._stat() != self._version:
            raise OffbyError(f"{self.name} changed while it was being read. Let it settle first.")

    def _stat(self) -> tuple[int, ...] | None:
        try:
            found = self.path.stat() if self.path else None
        except OSError:
            return None
        is_file = found and stat.S_ISREG(found.st_mode)
        return (found.st_size, found.st_ino, found.st_mtime_ns) if found and is_file else None

    def open(self) -> Any:
        return pa.input_stream(self.raw(), self._codec)

    def blocks(self, size: int) -> Iterator[bytearray]:
        """Whole lines in UTF-8, about `size` bytes at a time. Each ends in a line break."""
        with self.open() as raw:
            source, tail = raw, b""
            if codecs.lookup(self.encoding).name != "utf-8":
                source = pa.transcoding_input_stream(raw, self.encoding, "utf-8")
                source = pa.BufferedInputStream(source, 1 << 16)
            step = min(size, self.size + 1)  # a small file needs no large buffer
            while True:
                data = bytearray(len(tail) + step)
                data[: len(tail)] = tail
                if (fresh := source.readinto(memoryview(data)[len(tail) :])) < step:
                    del data[len(tail) + fresh :]
                    break
                end = data.rfind(b"\n") + 1 or data.rfind(b"\r", 0, -1) + 1
                tail, step = bytes(data[end:]), size
                del data[end:]
                if data:
                    yield data
                if len(tail) > limits.LINE_BYTES:
                    raise self.too_long("A line")
            if data:
                yield data if data.endswith((b"\n", b"\r")) else data + b"\n"

    def lines(self) -> Generator[str, None, None]:
        with io.TextIOWrapper(self.open(), self.encoding, newline="") as text:
            line, number = text.readline(limits.LINE_BYTES + 1).removeprefix("\ufeff"), 1
            while line:
                if "\0" in line:
                    raise UnicodeError
                if len(line) > limits.LINE_BYTES:
                    raise self.too_long(f"Line {number}")
                yield line
                line, number = text.readline(limits.LINE_BYTES + 1), number + 1

    def too_long(self, what: str) -> OffbyError:
        return OffbyError(
            f"{what} of {self.name} is longer than the limit of {limits.LINE_BYTES // 10**6} MB. "
            "Put each row on a line of its own, close every quote, or drop the long column."
        )

    @contextmanager
    def explained(self, kind: str, *problems: type[Exception]) -> Iterator[None]:
        """Turn a reader's failure into a refusal."""
        try:
            yield
        except OffbyError:
            self.refuse_change()  # that is the likelier cause
            raise
        except UnicodeError:
            raise OffbyError(
                f"{self.name} is not {self.encoding} text. Save it in UTF-8, or name its "
                "encoding, as in --encoding cp1252 or --encoding utf-16."
            ) from None
        except (OSError, pa.ArrowException, *problems) as problem:
            self.refuse_change()
            cause = (str(problem).strip() or "it is damaged").splitlines()[0].rpartition("': ")[2]
            raise OffbyError(f"{self.name} cannot be read as {kind}: {cause}") from None


def suffix_of(path: Path) -> str:
    """The suffix that names the format, before any that names a compression."""
    inner = Path(path.stem) if path.suffix.lower() in _CODECS else path
    return inner.suffix.lower()


def _copy_of(path: Path, name: str) -> IO[bytes]:
    piped = str(path) == STANDARD_INPUT
    if piped and (sys.stdin is None or sys.stdin.isatty()):
        raise OffbyError("Nothing is piped to standard input. Pipe a file in, or name one.")
    with nullcontext(sys.stdin.buffer) if piped else path.open("rb") as source, room_for(name):
        copy = tempfile.TemporaryFile(prefix="offby-")  # noqa: SIM115
        shutil.copyfileobj(source, copy)
        copy.flush()
    return copy
