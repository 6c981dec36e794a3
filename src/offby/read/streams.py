"""The bytes of a file or a pipe, which may be compressed, and their lines."""

import codecs
import io
import math
import os
import shutil
import sys
import tempfile
import weakref
from collections.abc import Generator, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from offby.engine.local import room_for
from offby.errors import OffbyError
from offby.read import limits

STANDARD_INPUT = "-"
_CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
_BYTES_IN_MEMORY = 1 << 27
_GZIP = b"\x1f\x8b"


class Stream:
    """It can be opened any number of times, so a pipe is copied to a temporary file."""

    def __init__(self, path: Path, encoding: str) -> None:
        self.encoding = encoding
        self.name = "standard input" if str(path) == STANDARD_INPUT else path.name
        self.path = None if str(path) == STANDARD_INPUT else path.absolute()
        self.suffix = suffix_of(path)
        self._codec = _CODECS.get(path.suffix.lower())
        self._copy: IO[bytes] | None = None
        self._version = self._stat()
        with self.explained("a file"):
            if self.path is None or not path.is_file():
                self._copy = _copy_of(path, self.name)
                weakref.finalize(self, self._copy.close)
                with self.raw() as file:
                    self._codec = "gzip" if file.read(len(_GZIP)) == _GZIP else self._codec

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

    def count_lines(self, most: int) -> float:
        """Infinity past `most`, or past as many bytes as should be held in memory."""
        lines, size = 0, 0
        with self.explained("text"), self.open() as source:
            while block := source.read(1 << 20):
                lines, size = lines + (block.count(b"\n") or block.count(b"\r")), size + len(block)
                if lines > most or size > _BYTES_IN_MEMORY:
                    return math.inf
        return lines

    def open_as_utf8(self) -> Any:
        if codecs.lookup(self.encoding).name == "utf-8":
            return self.open()
        return pa.BufferedInputStream(
            pa.transcoding_input_stream(self.open(), self.encoding, "utf-8"), 1 << 16
        )

    def _stat(self) -> tuple[int, ...] | None:
        try:
            found = self.path.stat() if self.path and self.path.is_file() else None
        except OSError:
            return None
        return found and (found.st_ino, found.st_size, found.st_mtime_ns)

    def open(self) -> Any:
        return pa.input_stream(self.raw(), self._codec)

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
