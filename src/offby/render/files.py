"""Write an output file whole or not at all, and never over the input."""

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from offby.errors import OffbyError

_STANDARD_INPUT = 0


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
    """Gives a draft to write, which takes the file's place once it is whole."""
    target = _resolved(path)
    draft = target.with_name(f".offby-{secrets.token_hex(4)}.tmp")
    try:
        yield draft
        if target.exists():
            shutil.copymode(target, draft)  # a private file stays private
        draft.replace(target)
    except OSError as problem:
        raise OffbyError(f"{path} cannot be written: {problem.strerror or problem}.") from None
    finally:
        with suppress(OSError):
            draft.unlink()


def _resolved(path: str | os.PathLike[str]) -> Path:
    return Path(os.path.realpath(Path(path).expanduser()))


def _holds_data(path: str | os.PathLike[str]) -> OffbyError:
    return OffbyError(f"{path} holds data, which the output would replace. Choose another name.")
