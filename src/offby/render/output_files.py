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

_STANDARD_INPUT = 0  # its file descriptor
_FATAL_SIGNALS = ("SIGTERM", "SIGHUP")  # they end Python without running any `finally`
_START_OF_A_PAGE = b"<!doctype html"
_OWNER_ONLY, _AS_THE_UMASK_ALLOWS = 0o600, 0o666


def refuse_unwritable(path: str | os.PathLike[str], inputs: Iterable[Path]) -> None:
    """Refuse an output path that is an input, is no regular file, or has no folder to go in.

    A file that is redirected to standard input counts as an input.
    """
    target = _resolved(path)
    sources: list[Path | int] = [*inputs, _STANDARD_INPUT]
    for source in sources:
        with suppress(OSError):  # either may not exist
            if target.is_file() and os.path.samestat(target.stat(), os.stat(source)):  # noqa: PTH116
                raise _holds_data(path)
    if os.access(target, os.F_OK) and not target.is_file():  # exists() raises on an overlong name
        raise OffbyError(f"{path} is not a file. Give a file's name.")
    if not os.access(target.parent, os.F_OK) or not target.parent.is_dir():
        raise OffbyError(f"The folder for {path} does not exist. Create it, or choose another.")


def refuse_for_a_page(path: str | os.PathLike[str], inputs: Iterable[Path]) -> None:
    """Refuse what `refuse_unwritable` does, and any file that does not look like an HTML page.

    The rows may have come from a file that offby never saw, so a page replaces only a page. An
    empty file may be replaced too.
    """
    refuse_unwritable(path, inputs)
    target = _resolved(path)
    with suppress(OSError), target.open("rb") as old:
        is_page = _START_OF_A_PAGE.startswith(old.read(len(_START_OF_A_PAGE)).lower())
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
            draft.touch(_OWNER_ONLY if target.exists() else _AS_THE_UMASK_ALLOWS, exist_ok=False)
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

    def remove_and_die(number: int, _: object) -> None:
        """Handle a signal by removing the draft, and then let the signal end the process."""
        remove()
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)

    unhandled = _unhandled_fatal_signals()
    for number in unhandled:
        signal.signal(number, remove_and_die)
    try:
        yield
    finally:
        remove()
        for number in unhandled:
            signal.signal(number, signal.SIG_DFL)


def _unhandled_fatal_signals() -> list[signal.Signals]:
    """The fatal signals whose handlers can be set here without displacing the program's own."""
    if threading.current_thread() is not threading.main_thread():  # no other may set a handler
        return []
    on_this_system = [getattr(signal, name) for name in _FATAL_SIGNALS if hasattr(signal, name)]
    return [number for number in on_this_system if signal.getsignal(number) == signal.SIG_DFL]


def _resolved(path: str | os.PathLike[str]) -> Path:
    """The path with ~ and links followed, so that a link's target is replaced, and not the link."""
    return Path(os.path.realpath(Path(path).expanduser()))


def _holds_data(path: str | os.PathLike[str]) -> OffbyError:
    """The error for an output that would overwrite the user's data."""
    return OffbyError(f"{path} holds data, which the output would replace. Choose another name.")
