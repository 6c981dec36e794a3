"""Files and folders: which reader takes each."""

import codecs
import os
import re
from collections.abc import Callable
from itertools import takewhile
from pathlib import Path

from offby import limits
from offby.errors import OffbyError
from offby.read import folders
from offby.read.arrow import ArrayTable, ArrowTable, ParquetTable
from offby.read.delimited import DelimitedTable
from offby.read.mlnet import MlNetTable
from offby.read.records import JsonLinesTable, open_json
from offby.read.streams import STANDARD_INPUT, Stream, suffix_of
from offby.read.table import Reading, SourceTable
from offby.read.text import TextTable
from offby.read.workbook import SheetTable

Reader = Callable[[Stream, Reading], SourceTable]

_BY_SUFFIX: dict[str, Reader] = {
    **dict.fromkeys((".parquet", ".parq", ".pq"), ParquetTable),
    **dict.fromkeys((".arrow", ".arrows", ".feather", ".ipc"), ArrowTable),
    **dict.fromkeys((".jsonl", ".ndjson"), JsonLinesTable),
    **dict.fromkeys((".xlsx", ".xlsm", ".xls"), SheetTable),
    ".npy": ArrayTable,
}
_BY_START: dict[bytes, Reader] = {
    rb"PAR1": ParquetTable,
    rb"ARROW1|\xff{4}": ArrowTable,
    rb"PK\x03\x04": SheetTable,
    rb"\x93NUMPY": ArrayTable,
    rb"#@": MlNetTable,
    rb"\s*(\[\s*)?\{": open_json,
}
_STARTS = re.compile(b"|".join(b"(?P<_%d>%s)" % pair for pair in enumerate(_BY_START)))
# How each database starts, and how Python reads a table from it.
_DATABASES = {
    "SQLite": (rb"SQLite format 3\0", "pandas.read_sql(query, sqlite3.connect(path))"),
    "DuckDB": (rb"(?s).{8}DUCK..\0\0", "duckdb.connect(path).sql(query)"),
}
_SURELY_DATA = {".csv", ".tsv", *_BY_SUFFIX} - {".npy"}
_NOT_READ = {".ods", ".xlsb", ".numbers", ".zip", ".xz", ".npz", ".pkl", ".pickle", ".orc", ".avro"}
_TEXTS = {"", ".txt", ".dat", ".tab", ".psv", ".json"}
_DOCUMENTS = {".md", ".html", ".log", ".py", ".ipynb", ".yaml", ".yml", ".png", ".svg", ".pdf"}
_OTHER_CODECS = {".zip", ".xz", ".lz4", ".snappy", ".deflate", ".br"}


def open_path(
    given: str | os.PathLike[str], reading: Reading, opened: list[SourceTable]
) -> list[SourceTable]:
    try:
        codecs.getincrementaldecoder(reading.encoding)
        "".encode(reading.encoding)
    except (LookupError, TypeError, ValueError):
        raise OffbyError(f"There is no text encoding {reading.encoding!r}.") from None
    path = Path(os.path.expanduser(given))  # noqa: PTH111  Path's own raises on ~nobody
    if str(path) != STANDARD_INPUT and ("\0" in str(path) or not os.access(path, os.F_OK)):
        hint = "" if path.suffix or not opened else ", and repeat a flag for each of its values"
        raise OffbyError(f"There is no file {str(path)!r}. Check the path{hint}.")
    if str(path) != STANDARD_INPUT and path.is_dir():
        return _open_folder(path, reading, sum(len(table.files) for table in opened))
    if len(opened) == limits.FILES:
        raise folders.too_many_files()
    table = _open(path, reading, None, opened[-1] if opened else None)
    table.is_a_part = folders.is_named_like_a_part(path)
    if isinstance(table, ParquetTable) and table.path:
        folders.refuse_a_log_above(path)
    return [table]


def _open(
    path: Path, reading: Reading, name: str | None, before: SourceTable | None
) -> SourceTable:
    stream = Stream(path, reading.encoding, name)
    if stream.suffix in _NOT_READ | _OTHER_CODECS:
        raise OffbyError(f"offby does not read {stream.name}. Save it as CSV, Parquet or .xlsx.")
    if stream.size and stream.suffix in _BY_SUFFIX:
        return _BY_SUFFIX[stream.suffix](stream, reading)
    start = stream.start()
    for kind, (signature, frame) in _DATABASES.items():
        if re.match(signature, start):
            raise OffbyError(
                f"{stream.name} is a {kind} database, which offby does not open. Export the table "
                f"as CSV, or in Python pass {frame}."
            )
    if found := _STARTS.match(start):
        return list(_BY_START.values())[int(str(found.lastgroup)[1:])](stream, reading)
    if stream.size and stream.suffix == ".json":
        return open_json(stream, reading)
    like = before if isinstance(before, DelimitedTable) else None
    return DelimitedTable(stream, reading, start, like)


def _open_folder(folder: Path, reading: Reading, opened: int) -> list[SourceTable]:
    """A file of a doubtful kind is data if it opens as a table with the others' columns."""
    paths = folders.files_in(folder)
    sure = {path for path in paths if _is_surely_data(path)}
    if opened + len(sure) > limits.FILES:
        raise folders.too_many_files()
    found: dict[Path, SourceTable] = {}
    last, depth = None, len(folder.parts)
    for path in paths:
        try:
            if path in sure or (suffix_of(path) not in _DOCUMENTS and path.is_file()):
                last = found[path] = _open(path, reading, "/".join(path.parts[depth:]), last)
        except OffbyError:
            if path in sure:
                raise
    known = {name for path in sure for name in found[path].names}
    tables = {p: t for p, t in found.items() if p in sure or _is_like(t, known)}
    if not tables:
        raise OffbyError(f"The folder {folder} holds no CSV, Parquet or other data file.")
    for path, table in tables.items():
        if path not in sure and isinstance(table, TextTable) and suffix_of(path) not in _TEXTS:
            raise OffbyError(
                f"{table.source} in {folder} may be more rows, or an old copy. Name the files."
            )
    depths = {len(path.parts): table.source for path, table in tables.items()}
    if len(depths) > 1:
        raise OffbyError(
            f"{folder} has data files at several depths, such as {depths[min(depths)]} and "
            f"{depths[max(depths)]}, which may not belong together. Name the files to read."
        )
    groups: dict[tuple[str, ...], list[SourceTable]] = {}
    for path, table in tables.items():
        between = path.parts[depth:-1]
        table.in_partitions(partitions := folders.partitions_of(between))
        table.is_a_part = folders.is_named_like_a_part(path) or bool(partitions)
        groups.setdefault(tuple(takewhile(lambda n: "=" not in n, between)), []).append(table)
    return [table for names, own in groups.items() for table in _joined(folder, names, own)]


def _joined(top: Path, names: tuple[str, ...], files: list[SourceTable]) -> list[SourceTable]:
    """The files of one folder, as one table if they are all parts."""
    filled = [file for file in files if not file.is_empty]
    if not filled or not all(file.is_a_part for file in files):
        return files
    for file in filled:
        file.source = file.source.split("/", len(names))[-1]
    return [folders.FolderTable(top.joinpath(*names), "/".join(names), filled)]


def _is_surely_data(path: Path) -> bool:
    suffix = suffix_of(path)
    if suffix in _OTHER_CODECS and suffix_of(path.with_suffix("")) in _SURELY_DATA:
        return True
    is_a_part = folders.is_named_like_a_part(path)
    return suffix in _SURELY_DATA or (is_a_part and suffix in {"", ".part", ".json", *_NOT_READ})


def _is_like(table: SourceTable, known: set[str]) -> bool:
    numbers = [name for name in table.unambiguous_names() if table.looks_numeric(name)]
    return not table.is_empty and bool(known.intersection(numbers) if known else numbers)
