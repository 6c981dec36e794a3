"""The bytes of a file or a pipe, which may be compressed, and their lines."""

import io
import sys
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa

from offby.errors import OffbyError
from offby.sources import limits

STANDARD_INPUT = "-"
_CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
_GZIP = b"\x1f\x8b"


class Stream:
    """It can be opened any number of times, so a pipe is kept in memory."""

    def __init__(self, path: Path, encoding: str) -> None:
        self.encoding = encoding
        self.name = "standard input" if str(path) == STANDARD_INPUT else path.name
        self.path = None if str(path) == STANDARD_INPUT else path.absolute()
        self.suffix = suffix_of(path)
        self._codec = _CODECS.get(path.suffix.lower())
        self._bytes = None
        with self.explained("a file"):
            if self.path is None or not path.is_file():
                self._bytes = _piped() if self.path is None else path.read_bytes()
                self._codec = "gzip" if self._bytes.startswith(_GZIP) else self._codec

    def raw(self) -> Any:
        """For formats that seek, and do their own compression."""
        return (
            pa.OSFile(bytes(self.path or Path()))
            if self._bytes is None
            else pa.BufferReader(self._bytes)
        )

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
            raise
        except UnicodeError:
            raise OffbyError(
                f"{self.name} is not {self.encoding} text. Save it in UTF-8, or name its "
                "encoding, as in --encoding cp1252 or --encoding utf-16."
            ) from None
        except (OSError, pa.ArrowException, *problems) as problem:
            cause = (str(problem).strip() or "it is damaged").splitlines()[0].rpartition("': ")[2]
            raise OffbyError(f"{self.name} cannot be read as {kind}: {cause}") from None


def suffix_of(path: Path) -> str:
    """The suffix that names the format, before any that names a compression."""
    inner = Path(path.stem) if path.suffix.lower() in _CODECS else path
    return inner.suffix.lower()


def _piped() -> bytes:
    if sys.stdin is None or sys.stdin.isatty():
        raise OffbyError("Nothing is piped to standard input. Pipe a file in, or name one.")
    return sys.stdin.buffer.read()
