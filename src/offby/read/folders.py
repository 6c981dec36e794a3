"""Which files in a folder hold its rows. None that may is passed over unseen."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

from offby.errors import OffbyError
from offby.read import limits

_HIDDEN = (".", "_", "~$")
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"
_A_PART = re.compile(r"part[-_.\d]|data_\d|\d+(_\d+|\.part)?(_copy_\d+)?($|\.)", re.IGNORECASE)
# What marks a table with a log, and what reads its current rows.
_LOGS = {
    "_delta_log": ("Delta", "polars.scan_delta"),
    "metadata/*.metadata.json": ("Iceberg", "polars.scan_iceberg"),
    ".hoodie": ("Hudi", "spark.read.format('hudi').load"),
    "_spark_metadata": ("Spark streaming", "spark.read.parquet"),
}


def files_in(folder: Path) -> list[Path]:
    """All that are not hidden, through links too, in counting order."""
    for parent in folder.resolve().parents:  # a partition, or Iceberg's data folder
        _refuse_a_log(parent)
        if "=" not in parent.name and parent.name != "data":
            break
    found = []
    for path in _walk(folder, set()):
        found.append(path)
        if len(found) > 2 * limits.FILES:
            raise too_many_files()
    return sorted(found, key=lambda path: re.sub(r"\d+", lambda n: n[0].zfill(20), str(path)))


def partitions_of(folders: tuple[str, ...]) -> dict[str, str | None]:
    """From names such as day=3, as they are written."""
    pairs = (name.split("=", 1) for name in folders if "=" in name)
    return {unquote(k): None if v in (_NO_VALUE, "") else unquote(v) for k, v in pairs}


def is_named_like_a_part(path: Path) -> bool:
    return _A_PART.match(path.name) is not None


def too_many_files() -> OffbyError:
    return OffbyError(f"offby reads at most {limits.FILES:,} files. Combine them first.")


def _walk(folder: Path, seen: set[Path]) -> Iterator[Path]:
    if (real := folder.resolve()) in seen:
        raise OffbyError(f"{folder} is a link to a folder that is read already. Remove the link.")
    seen.add(real)
    try:
        with os.scandir(folder) as listing:
            found = list(listing)
        entries = {entry.name: entry.is_dir() for entry in found}
        links = (e.name for e in found if e.is_symlink() and not e.name.startswith(_HIDDEN))
        broken = [name for name in links if not (folder / name).exists()]
    except OSError as problem:
        raise OffbyError(f"The folder {folder} cannot be read: {problem.strerror}.") from None
    if broken:
        raise OffbyError(f"{folder / broken[0]} is a link to nothing. Mend it or remove it.")
    if any(pattern.partition("/")[0] in entries for pattern in _LOGS):
        _refuse_a_log(folder)
    for name, is_folder in entries.items():
        if is_folder and ("=" in name or not name.startswith(_HIDDEN)):
            yield from _walk(folder / name, seen)
        elif not name.startswith(_HIDDEN):
            yield folder / name


def _refuse_a_log(folder: Path) -> None:
    for pattern, (kind, reader) in _LOGS.items():
        if any(folder.glob(pattern)):
            raise OffbyError(
                f"{folder} is a table with a log ({kind}), so its files may hold deleted rows. "
                f"Pass the frame from {reader} in Python, or export its current rows."
            )
