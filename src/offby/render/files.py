"""Write an output file whole or not at all, and never over the input."""

import os
import secrets
import signal
import stat
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from offby.errors import OffbyError

_STANDARD_INPUT = 0
_ENDINGS = ("SIGTERM", "SIGHUP")  # they end Python without running any `finally`


def refuse_unwritable(path: str | os.PathLike[str], inputs: Iterable[Path]) -> None:
    target = _resolved(path)
    sources: list[Path | int] = [*inputs, _STANDARD_INPUT]
    for read in sources:
        with suppress(OSError):  # either may not exist
            if target.is_file() and os.path.samestat(target.stat(), os.stat(read)):  # noqa: PTH116
                raise _holds_data(path)
    if os.access(target, os.F_OK) and not target.is_file():  # exists() raises on an overlong name
        raise OffbyError(f"{path} is not a file. Give a file's name.")
    if not os.access(target.parent, os.F_OK) or not target.parent.is_dir():
        raise OffbyError(f"The folder for {path} does not exist. Create it, or choose another.")


def refuse_for_a_page(path: str | os.PathLike[str], inputs: Iterable[Path]) -> None:
    """A page replaces only a page: rows may come from a file that offby never saw."""
    refuse_unwritable(path, inputs)
    target = _resolved(path)
    with suppress(OSError), target.open("rb") as old:
        is_page = b"<!doctype html".startswith(old.read(14).lower())
        if not is_page and target.suffix.lower() not in (".html", ".htm"):
            raise _holds_data(path)


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A draft to write, which takes the file's place once it is whole, and is otherwise removed.

    Until then, only its owner can read the draft of a file that exists.
    """
    target = _resolved(path)
    draft = target.with_name(f".offby-{secrets.token_hex(4)}.tmp")
    try:
        with _removed_at_the_end(draft):
            draft.touch(0o600 if target.exists() else 0o666, exist_ok=False)
            yield draft
            if target.exists():
                _copy_access(target, draft)
            draft.replace(target)
    except OSError as problem:
        raise OffbyError(f"{path} cannot be written: {problem.strerror or problem}.") from None


def _copy_access(target: Path, draft: Path) -> None:
    """Give the draft the file's group and mode. Another group gets none of that group's rights."""
    old = target.stat()
    mode = stat.S_IMODE(old.st_mode)
    if draft.stat().st_gid != old.st_gid:
        try:
            os.chown(draft, -1, old.st_gid)
        except OSError:
            mode &= ~stat.S_IRWXG
    draft.chmod(mode)


@contextmanager
def _removed_at_the_end(draft: Path) -> Iterator[None]:
    """Remove the draft when the block ends, or when an unhandled signal ends the process."""

    def remove() -> None:
        with suppress(OSError):
            draft.unlink()

    def end(number: int, _: object) -> None:
        remove()
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)

    may_handle = threading.current_thread() is threading.main_thread()
    endings = [getattr(signal, name) for name in _ENDINGS if may_handle and hasattr(signal, name)]
    unhandled = [number for number in endings if signal.getsignal(number) == signal.SIG_DFL]
    for number in unhandled:
        signal.signal(number, end)
    try:
        yield
    finally:
        remove()
        for number in unhandled:
            signal.signal(number, signal.SIG_DFL)


def _resolved(path: str | os.PathLike[str]) -> Path:
    return Path(os.path.realpath(Path(path).expanduser()))


def _holds_data(path: str | os.PathLike[str]) -> OffbyError:
    return OffbyError(f"{path} holds data, which the output would replace. Choose another name.")
