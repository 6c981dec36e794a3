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
from typing import IO, Literal, NamedTuple, cast

import pyarrow as pa

from offby import limits
from offby.engine.local import refusing_a_full_disk
from offby.errors import OffbyError

STANDARD_INPUT = "-"
_CODECS: dict[str, Literal["gzip", "bz2", "zstd"]] = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
_USUAL_COMPRESSION_RATIO = 5
_START_BYTES = 1 << 12
_TRANSCODED_BYTES = 1 << 16
_GZIP_SIGNATURE = b"\x1f\x8b"


class _FileVersion(NamedTuple):
    """What tells one state of a file from another, without reading it."""

    size: int
    inode: int
    modified_ns: int


class Stream:
    """The content of a file or a pipe, which can be opened any number of times.

    A pipe can be read only once, so it is copied to a temporary file.
    """

    def __init__(self, path: Path, encoding: str, name: str | None = None) -> None:
        """Note the file's version, or copy the pipe. Messages call it `name`, if that is given."""
        is_standard_input = str(path) == STANDARD_INPUT
        self.encoding, self.suffix = encoding, suffix_of(path)
        self.name = "standard input" if is_standard_input else name or path.name
        self.path = None if is_standard_input else path.absolute()
        self._codec = _CODECS.get(path.suffix.lower())
        self._pipe_copy: IO[bytes] | None = None
        self._version = self._current_version()
        if self._version is None:
            with self.explaining_failures("a file"):
                self._pipe_copy = _temporary_copy(path, self.name)
                weakref.finalize(self, self._pipe_copy.close)
                with self.open_raw() as file:  # a pipe may have no suffix to show its compression
                    if file.read(len(_GZIP_SIGNATURE)) == _GZIP_SIGNATURE:
                        self._codec = "gzip"

    @property
    def size(self) -> int:
        """The number of bytes in the content. It is a guess where the file is compressed."""
        if self._pipe_copy:
            stored_bytes = os.fstat(self._pipe_copy.fileno()).st_size
        else:
            stored_bytes = self._version.size if self._version else 0
        return stored_bytes * _USUAL_COMPRESSION_RATIO if self._codec else stored_bytes

    def first_bytes(self) -> bytes:
        """The start of the content, without a byte order mark, from which to tell its format."""
        with self.explaining_failures("CSV"), self.open() as source:
            return bytes(source.read(_START_BYTES)).removeprefix(codecs.BOM_UTF8)

    def open_raw(self) -> pa.NativeFile:
        """The bytes as they are stored, for formats that seek and do their own compression."""
        if self._pipe_copy is None:
            # As bytes, which the stubs do not allow, a name need not be valid UTF-8.
            return pa.OSFile(bytes(self.path or Path()), "r")  # type: ignore[arg-type]
        file = os.fdopen(os.dup(self._pipe_copy.fileno()), "rb")
        file.seek(0)
        return pa.PythonFile(file, "r")

    def open(self) -> pa.NativeFile:
        """The content from its start, unpacked if it is compressed."""
        # The stubs allow neither Arrow's own files, nor None for no compression.
        return pa.input_stream(self.open_raw(), self._codec)  # type: ignore[arg-type]

    def refuse_change(self) -> None:
        """Refuse a file that has changed since it was opened.

        Call it after reading: rows from two versions of a file would belong to neither.
        """
        if self._current_version() != self._version:
            raise OffbyError(f"{self.name} changed while it was being read. Let it settle first.")

    def blocks(self, size: int) -> Iterator[bytearray]:
        """The content as whole lines in UTF-8, about `size` bytes at a time.

        Each block ends in a line break, so that blocks can be parsed side by side.
        """
        with self.open() as content:
            source = self._in_utf8(content)
            partial_line = b""  # what followed the last line break of the block before
            bytes_to_read = min(size, self.size + 1)  # a small file needs no large buffer
            while True:
                carried = len(partial_line)
                block = bytearray(carried + bytes_to_read)
                block[:carried] = partial_line
                bytes_read = source.readinto(memoryview(block)[carried:])
                if bytes_read < bytes_to_read:
                    del block[carried + bytes_read :]
                    break
                end = _end_of_last_line(block)
                partial_line, bytes_to_read = bytes(block[end:]), size
                del block[end:]
                if block:
                    yield block
                if len(partial_line) > limits.LINE_BYTES:
                    raise self._too_long("A line")
            if block:
                yield block if block.endswith((b"\n", b"\r")) else block + b"\n"

    def lines(self) -> Generator[str, None, None]:
        """The content as lines of text, with their line breaks. An overlong line is refused."""
        with io.TextIOWrapper(cast(IO[bytes], self.open()), self.encoding, newline="") as text:
            line = text.readline(limits.LINE_BYTES + 1).removeprefix("\ufeff")
            number = 1
            while line:
                if "\0" in line:  # it is binary, or UTF-16 taken for another encoding
                    raise UnicodeError
                if len(line) > limits.LINE_BYTES:
                    raise self._too_long(f"Line {number}")
                yield line
                line = text.readline(limits.LINE_BYTES + 1)
                number += 1

    @contextmanager
    def explaining_failures(self, format_name: str, *problems: type[Exception]) -> Iterator[None]:
        """Turn a reader's failure into a refusal that names the file and its supposed format.

        It catches errors of encoding, of the system and of Arrow, and any further `problems`.
        """
        failures: tuple[type[Exception], ...] = (OSError, pa.ArrowException, *problems)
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
        except failures as problem:
            self.refuse_change()
            first_line = (str(problem).strip() or "it is damaged").splitlines()[0]
            cause = first_line.rpartition("': ")[2]  # Arrow puts the name of its source first
            raise OffbyError(f"{self.name} cannot be read as {format_name}: {cause}") from None

    def _in_utf8(self, content: pa.NativeFile) -> pa.NativeFile:
        """The open content, transcoded if need be, since Arrow's parsers take only UTF-8."""
        if codecs.lookup(self.encoding).name == "utf-8":
            return content
        transcoded = pa.transcoding_input_stream(content, self.encoding, "utf-8")
        return pa.BufferedInputStream(transcoded, _TRANSCODED_BYTES)

    def _current_version(self) -> _FileVersion | None:
        """The file's version on disk now, or None for a pipe or for a file that is gone."""
        if self.path is None:
            return None
        try:
            status = self.path.stat()
        except OSError:
            return None
        if not stat.S_ISREG(status.st_mode):
            return None
        return _FileVersion(status.st_size, status.st_ino, status.st_mtime_ns)

    def _too_long(self, which_line: str) -> OffbyError:
        """The refusal of a line past the limit, which keeps one line from filling the memory."""
        return OffbyError(
            f"{which_line} of {self.name} is longer than the limit of "
            f"{limits.LINE_BYTES // 10**6} MB. "
            "Put each row on a line of its own, close every quote, or drop the long column."
        )


def suffix_of(path: Path) -> str:
    """The suffix that names the format, before any that names a compression."""
    inner = Path(path.stem) if path.suffix.lower() in _CODECS else path
    return inner.suffix.lower()


def _end_of_last_line(block: bytearray) -> int:
    """The position after a block's last line break, or 0 if it has none.

    A carriage return in the last byte does not count, as its line feed may be in the next block.
    """
    if (line_feed := block.rfind(b"\n")) >= 0:
        return line_feed + 1
    return block.rfind(b"\r", 0, -1) + 1


def _temporary_copy(path: Path, name: str) -> IO[bytes]:
    """An unnamed temporary file with all that standard input or a named pipe gives."""
    is_standard_input = str(path) == STANDARD_INPUT
    if is_standard_input and (sys.stdin is None or sys.stdin.isatty()):
        raise OffbyError("Nothing is piped to standard input. Pipe a file in, or name one.")
    with (
        nullcontext(sys.stdin.buffer) if is_standard_input else path.open("rb") as source,
        refusing_a_full_disk(name),
    ):
        copy = tempfile.TemporaryFile(prefix="offby-")  # noqa: SIM115
        shutil.copyfileobj(source, copy)
        copy.flush()
    return copy
