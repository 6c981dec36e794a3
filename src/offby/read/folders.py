"""Which files in a folder hold its rows. None that may is passed over unseen."""

import os
import re
from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import pyarrow as pa

from offby import limits
from offby.engine.local import Spill
from offby.engine.parts import Part, Parts, size_of
from offby.engine.store import Store
from offby.errors import OffbyError
from offby.read import labels
from offby.read.cells import Style
from offby.read.table import SourceTable, holders_of
from offby.read.wanted import Wanted

_HIDDEN = (".", "_", "~$")
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"
_A_PART = re.compile(r"part[-_.]?(\w-)?\d|\d+(_\d+(_copy_\d+)?|\.part)($|\.)", re.IGNORECASE)
_DUCKDB_PART = re.compile(r"data_\d+(\..*)")
# What marks a table with a log, and what reads its current rows.
_LOGS = {
    "_delta_log": ("Delta", "polars.scan_delta"),
    "metadata/*.metadata.json": ("Iceberg", "polars.scan_iceberg"),
    ".hoodie": ("Hudi", "spark.read.format('hudi').load"),
    "_spark_metadata": ("Spark streaming", "spark.read.parquet"),
}


class FolderTable(SourceTable):
    """The parts of one table, as a cluster writes them. A part may lack a column."""

    is_file = True

    def __init__(self, folder: Path, name: str, files: list[SourceTable]) -> None:
        self.path, self.source = folder.absolute(), name or folder.resolve().name
        self._files, self._holders = files, holders_of(files)
        super().__init__(self._holders)
        self.rough_rows, self._starts = sum(file.rough_rows for file in files), [0]

    @property
    def files(self) -> list[SourceTable]:
        return self._files

    def holds_text(self, name: str) -> bool:
        return (
            super().holds_text(name) if name in self._held else self._holders[name].holds_text(name)
        )

    def place(self, row: int, index: bool = True) -> str:
        number = bisect_right(self._starts, row) - 1
        file, folder = self._files[number], f"{self.source}/" * self.among_others
        return f"{file._place(row - self._starts[number], index)} of {folder}{file.source}"

    def _looks_numeric(self, name: str) -> bool:
        return self._holders[name].looks_numeric(name)

    def _head(self, name: str) -> Any:
        return self._holders[name].head(name)

    def _style(self) -> Style | None:
        return self._files[0]._style()

    def _parts(self, wanted: Wanted, spill: Spill) -> Parts:
        stores = []
        for file in self._files:
            file.among_others = True
            stores.append(file.read(wanted.spelled_by(file), spill))
        if wanted.labels:
            names = [label.name for label in wanted.labels]
            stores = labels.typed(self._files, stores, names, wanted.shown, one_table=True)
        self._starts[:] = [0, *accumulate(map(len, stores))]
        kinds = {}
        for label in wanted.labels:
            own = zip(self._files, stores, strict=True)
            holder = next((s for file, s in own if file.has(label.name) and len(s)), None)
            kinds[label] = holder.take(np.arange(1))[label].type if holder else pa.null()

        def filled(part: Part, _: int) -> Part:
            rows = size_of(part)
            numbers = {c: part[c] if c in part else np.full(rows, np.nan) for c in wanted.numbers}
            return numbers | {c: part[c] if c in part else pa.nulls(rows, kinds[c]) for c in kinds}

        return Store.stacked([store.view(filled) for store in stores]).parts


def files_in(folder: Path) -> list[Path]:
    """All that are not hidden, through links too, in counting order."""
    refuse_a_log_above(folder)
    found = []
    for path in _walk(folder, set()):
        found.append(path)
        if len(found) > 2 * limits.FILES:
            raise too_many_files()
    return sorted(found, key=lambda path: re.sub(r"\d+", lambda n: n[0].zfill(20), str(path)))


def refuse_a_log_above(path: Path) -> None:
    """It may be a table's file, its partition, or Iceberg's data folder."""
    for parent in path.resolve().parents:
        _refuse_a_log(parent)
        if "=" not in parent.name and parent.name != "data":
            break


def partitions_of(folders: tuple[str, ...]) -> dict[str, str | None]:
    """From names such as day=3, as they are written."""
    pairs = (name.split("=", 1) for name in folders if "=" in name)
    return {unquote(k): None if v in (_NO_VALUE, "") else unquote(v) for k, v in pairs}


def is_named_like_a_part(path: Path) -> bool:
    if found := _DUCKDB_PART.fullmatch(path.name):  # DuckDB counts from 0, and people from 1
        return os.access(path.with_name(f"data_0{found[1]}"), os.F_OK)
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
    _refuse_a_log(folder)
    for name, is_folder in entries.items():
        if is_folder and ("=" in name or not name.startswith(_HIDDEN)):
            yield from _walk(folder / name, seen)
        elif not name.startswith(_HIDDEN):
            yield folder / name


def _refuse_a_log(folder: Path) -> None:
    for pattern, (kind, reader) in _LOGS.items():
        if os.access(folder / pattern.partition("/")[0], os.F_OK) and any(folder.glob(pattern)):
            raise OffbyError(
                f"{folder} is a table with a log ({kind}), so its files may hold deleted rows. "
                f"Pass the frame from {reader} in Python, or export its current rows."
            )
