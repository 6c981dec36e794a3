"""Files and folders: which reader takes each."""

import codecs
import os
import re
from collections.abc import Callable
from pathlib import Path

from offby.errors import OffbyError
from offby.read import limits
from offby.read.arrow import ArrowTable, ParquetTable, PartitionedTable
from offby.read.delimited import DelimitedTable
from offby.read.records import JsonLinesTable, MlNetTable
from offby.read.streams import STANDARD_INPUT, Stream, suffix_of
from offby.read.table import Reading, Table
from offby.read.workbook import SheetTable

Reader = Callable[[Stream, Reading], Table]

_PARQUET = (".parquet", ".pq")
_BY_SUFFIX: dict[str, Reader] = {
    **dict.fromkeys(_PARQUET, ParquetTable),
    **dict.fromkeys((".arrow", ".arrows", ".feather", ".ipc"), ArrowTable),
    **dict.fromkeys((".jsonl", ".ndjson"), JsonLinesTable),
    **dict.fromkeys((".xlsx", ".xlsm", ".xls"), SheetTable),
}
_BY_START: dict[bytes, Reader] = {
    b"PAR1": ParquetTable,
    b"ARROW1": ArrowTable,
    b"\xff\xff\xff\xff": ArrowTable,
    b"PK\x03\x04": SheetTable,
    b"#@": MlNetTable,
    b"{": JsonLinesTable,
}
_IN_A_FOLDER = (".csv", ".tsv", *_BY_SUFFIX)
_NOT_READ = (".ods", ".xlsb", ".numbers", ".zip", ".xz", ".npy", ".npz", ".pkl", ".pickle")


def open_path(given: str | os.PathLike[str], reading: Reading, opened: int) -> list[Table]:
    try:
        codecs.getincrementaldecoder(reading.encoding)
        "".encode(reading.encoding)
    except (LookupError, TypeError, ValueError):
        raise OffbyError(f"There is no text encoding {reading.encoding!r}.") from None
    path = Path(os.path.expanduser(given))  # noqa: PTH111  Path's own raises on ~nobody
    if str(path) != STANDARD_INPUT and ("\0" in str(path) or not os.access(path, os.F_OK)):
        hint = "" if path.suffix or not opened else ", and repeat a flag for each of its values"
        raise OffbyError(f"There is no file {str(path)!r}. Check the path{hint}.")
    paths = _files_in(path) if path.is_dir() else [path]
    if opened + len(paths) > limits.FILES:
        raise OffbyError(f"offby reads at most {limits.FILES:,} files. Combine them first.")
    if path.is_dir() and any(file.parent != path for file in paths):
        if any(suffix_of(file) not in _PARQUET for file in paths):
            raise OffbyError(f"{path} has partitions that are not Parquet. Name the files.")
        return [PartitionedTable(path, paths)]
    return [_open(file, reading) for file in paths]


def _open(path: Path, reading: Reading) -> Table:
    stream = Stream(path, reading.encoding)
    if stream.suffix in _NOT_READ:
        raise OffbyError(f"offby does not read {path.name}. Save it as CSV, Parquet or .xlsx.")
    if stream.suffix in _BY_SUFFIX:
        return _BY_SUFFIX[stream.suffix](stream, reading)
    with stream.explained("CSV"), stream.open() as source:
        start = source.read(16).removeprefix(codecs.BOM_UTF8)
    fallback: Reader = JsonLinesTable if stream.suffix == ".json" else DelimitedTable
    readers = (reader for magic, reader in _BY_START.items() if start.startswith(magic))
    return next(readers, fallback)(stream, reading)


def _files_in(folder: Path) -> list[Path]:
    """Its data files, with those in partitions such as `day=3/`, in counting order."""
    found = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if "=" in name]
        paths = (Path(parent, name) for name in names if not name.startswith((".", "_", "~$")))
        found += [path for path in paths if suffix_of(path) in _IN_A_FOLDER]
    if not found:
        raise OffbyError(f"The folder {folder} holds no CSV, Parquet or other data file.")
    return sorted(found, key=lambda path: re.sub(r"\d+", lambda n: n[0].zfill(20), str(path)))
