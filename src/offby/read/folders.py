"""List the files in a folder that may hold its rows. None that may is passed over unseen."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

from offby import limits
from offby.errors import OffbyError

_HIDDEN_PREFIXES = (".", "_", "~$")  # as in .crc files, Spark's _SUCCESS and Excel's locks
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
_A_PART = re.compile(r"part[-_.]?(\w-)?\d|\d+(_\d+(_copy_\d+)?|\.part)($|\.)", re.IGNORECASE)
_DUCKDB_PART = re.compile(r"data_\d+(?P<suffix>\..*)")
# What marks a table with a transaction log, with its format and what reads its current rows.
_LOGS = {
    "_delta_log": ("Delta", "polars.scan_delta"),
    "metadata/*.metadata.json": ("Iceberg", "polars.scan_iceberg"),
    ".hoodie": ("Hudi", "spark.read.format('hudi').load"),
    "_spark_metadata": ("Spark streaming", "spark.read.parquet"),
}


def files_in(folder: Path) -> list[Path]:
    """All the files under a folder that are not hidden, through links too, in counting order."""
    refuse_a_log_above(folder)
    paths = []
    for path in _walk(folder, seen=set()):
        paths.append(path)
        if len(paths) > 2 * limits.FILES:  # the limit is on data files, and not all of these are
            raise too_many_files()
    return sorted(paths, key=_counting_order)


def refuse_a_log_above(path: Path) -> None:
    """Refuse a path within a table that has a transaction log, as its files may hold deleted rows.

    The path may be that table's file, its partition, or Iceberg's data folder.
    """
    for parent in path.resolve().parents:
        _refuse_a_log(parent)
        if "=" not in parent.name and parent.name != "data":
            break


def partitions_of(folder_names: tuple[str, ...]) -> dict[str, str | None]:
    """The column and its text from each Hive-style folder, such as day=3. None is no value."""
    partitions: dict[str, str | None] = {}
    for name in folder_names:
        if "=" in name:
            column, text = name.split("=", 1)
            partitions[unquote(column)] = None if text in (_HIVE_NULL, "") else unquote(text)
    return partitions


def is_named_like_a_part(path: Path) -> bool:
    """Whether a file is named as Spark, Dask, Hive or DuckDB name the pieces of one table."""
    if match := _DUCKDB_PART.fullmatch(path.name):  # DuckDB counts from 0, and people from 1
        return os.access(path.with_name(f"data_0{match['suffix']}"), os.F_OK)
    return _A_PART.match(path.name) is not None


def too_many_files() -> OffbyError:
    """The refusal of more files than the limit."""
    return OffbyError(f"offby reads at most {limits.FILES:,} files. Combine them first.")


def _counting_order(path: Path) -> str:
    """A sort key that pads every number in a path, so that part-2 comes before part-10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(path))


def _walk(folder: Path, seen: set[Path]) -> Iterator[Path]:
    """Each file under a folder that is not hidden. A link to a folder already `seen` is refused."""
    target = folder.resolve()
    if target in seen:
        raise OffbyError(f"{folder} is a link to a folder that is read already. Remove the link.")
    seen.add(target)
    entries = _entries_of(folder)
    _refuse_a_log(folder)
    for name, is_folder in entries.items():
        is_hidden = name.startswith(_HIDDEN_PREFIXES)
        is_a_partition = "=" in name  # its column's name may start as a hidden name does
        if is_folder and (is_a_partition or not is_hidden):
            yield from _walk(folder / name, seen)
        elif not is_hidden:
            yield folder / name


def _entries_of(folder: Path) -> dict[str, bool]:
    """Each name in a folder, with whether it is a folder itself.

    A broken link is refused, since it may have led to more rows.
    """
    try:
        with os.scandir(folder) as listing:
            entries = list(listing)
        is_folder = {entry.name: entry.is_dir() for entry in entries}
        visible = [entry for entry in entries if not entry.name.startswith(_HIDDEN_PREFIXES)]
        links = [folder / entry.name for entry in visible if entry.is_symlink()]
        broken_links = [link for link in links if not link.exists()]
    except OSError as problem:
        raise OffbyError(f"The folder {folder} cannot be read: {problem.strerror}.") from None
    if broken_links:
        raise OffbyError(f"{broken_links[0]} is a link to nothing. Mend it or remove it.")
    return is_folder


def _refuse_a_log(folder: Path) -> None:
    """Refuse a folder that is a table with a transaction log, which alone says what rows it has."""
    for pattern, (table_format, reader) in _LOGS.items():
        first_name = pattern.partition("/")[0]
        if os.access(folder / first_name, os.F_OK) and any(folder.glob(pattern)):
            raise OffbyError(
                f"{folder} is a table with a log ({table_format}), so its files may hold deleted "
                f"rows. Pass the frame from {reader} in Python, or export its current rows."
            )
