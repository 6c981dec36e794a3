"""Write an output file whole or not at all, and never over the input."""

import os
import secrets
import shutil
from collections.abc import Iterable
from pathlib import Path

from offby.errors import OffbyError

_DATA_SUFFIXES: tuple[str, ...] = (
    ".csv",
    ".tsv",
    ".parquet",
    ".pq",
    ".gz",
    ".xlsx",
    ".xls",
    ".xlsm",
)
_DATA_SUFFIXES += (".jsonl", ".ndjson", ".arrow", ".feather")


def refuse_unwritable(path: str | os.PathLike[str], inputs: Iterable[Path]) -> None:
    target = Path(os.path.realpath(Path(path).expanduser()))
    exists = os.access(target, os.F_OK)  # Path.exists raises on an overlong name
    is_input = exists and any(os.access(read, os.F_OK) and target.samefile(read) for read in inputs)
    # A frame may have come from a file that offby never saw.
    if is_input or (exists and target.suffix.lower() in _DATA_SUFFIXES):
        raise OffbyError(f"{path} holds data, which the page would replace. Choose another name.")
    if exists and not target.is_file():
        raise OffbyError(f"{path} is not a file. Give a file name, such as report.html.")
    if not target.parent.is_dir():
        raise OffbyError(f"The folder for {path} does not exist. Create it, or choose another.")


def write_whole(path: str | os.PathLike[str], text: str) -> None:
    target = Path(os.path.realpath(Path(path).expanduser()))
    draft = target.with_name(f".offby-{secrets.token_hex(4)}.tmp")
    try:
        draft.write_text(text, encoding="utf-8")
        if target.exists():
            shutil.copymode(target, draft)  # a private report stays private
        draft.replace(target)
    except OSError as problem:
        raise OffbyError(f"{path} cannot be written: {problem.strerror}.") from None
    finally:
        draft.unlink(missing_ok=True)
