"""Open a path as tables: choose each file's reader, and which files of a folder go together."""

import codecs
import json
import os
import re
from collections.abc import Callable
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

from offby import limits
from offby.errors import OffbyError
from offby.read import folders
from offby.read.arrow_files import ArrowTable, ParquetTable
from offby.read.delimited import DelimitedTable
from offby.read.folder_table import FolderTable
from offby.read.json_document import JsonTable, holds_columns
from offby.read.json_lines import JsonLinesTable
from offby.read.mlnet import MlNetTable
from offby.read.npy import NpyTable
from offby.read.streams import STANDARD_INPUT, Stream, suffix_of
from offby.read.table import ReadOptions, SourceTable
from offby.read.text import TextTable
from offby.read.workbook import SheetTable

_Opener = Callable[[Stream, ReadOptions], SourceTable]


def _open_json(stream: Stream, reading: ReadOptions) -> SourceTable:
    """The table in JSON Lines or in one JSON document, which are told apart by the first line.

    A document's first line is either no whole object, or an object of columns.
    """
    with stream.explaining_failures("JSON"), stream.open() as source:
        start = bytes(source.read(limits.LINE_BYTES)).decode(stream.encoding, "ignore")
    first_line = start.lstrip("\ufeff \t\r\n").partition("\n")[0]
    first_value = None
    with suppress(ValueError, RecursionError):
        first_value = json.loads(first_line or "{}")
    if not isinstance(first_value, dict) or (first_value and holds_columns(first_value)):
        return JsonTable(stream, reading)
    return JsonLinesTable(stream, reading)


_BY_SUFFIX: dict[str, _Opener] = {
    **dict.fromkeys((".parquet", ".parq", ".pq"), ParquetTable),
    **dict.fromkeys((".arrow", ".arrows", ".feather", ".ipc"), ArrowTable),
    **dict.fromkeys((".jsonl", ".ndjson"), JsonLinesTable),
    **dict.fromkeys((".xlsx", ".xlsm", ".xls"), SheetTable),
    ".npy": NpyTable,
}
# By a pattern of the file's first bytes.
_BY_SIGNATURE: dict[bytes, _Opener] = {
    rb"PAR1": ParquetTable,
    rb"ARROW1|\xff{4}": ArrowTable,
    rb"PK\x03\x04": SheetTable,
    rb"\x93NUMPY": NpyTable,
    rb"#@": MlNetTable,
    rb"\s*(\[\s*)?\{": _open_json,
}
# How each database starts, and how Python reads a table from it.
_DATABASES = {
    "SQLite": (rb"SQLite format 3\0", "pandas.read_sql(query, sqlite3.connect(path))"),
    "DuckDB": (rb"(?s).{8}DUCK..\0\0", "duckdb.connect(path).sql(query)"),
}
# Suffixes, by what they say of a file.
_SURELY_DATA = {".csv", ".tsv", *_BY_SUFFIX} - {".npy"}
_NOT_READ = {".ods", ".xlsb", ".numbers", ".zip", ".xz", ".npz", ".pkl", ".pickle", ".orc", ".avro"}
_MAY_BE_TEXT_DATA = {"", ".txt", ".dat", ".tab", ".psv", ".json"}
_DOCUMENTS = {".md", ".html", ".log", ".py", ".ipynb", ".yaml", ".yml", ".png", ".svg", ".pdf"}
_OTHER_CODECS = {".zip", ".xz", ".lz4", ".snappy", ".deflate", ".br"}


def open_path(
    given: str | os.PathLike[str], reading: ReadOptions, already_open: list[SourceTable]
) -> list[SourceTable]:
    """The tables in a file, a folder or standard input. Those `already_open` count to the limit."""
    _refuse_unknown_encoding(reading.encoding)
    path = Path(os.path.expanduser(given))  # noqa: PTH111  Path's own raises on ~nobody
    if str(path) != STANDARD_INPUT:
        if "\0" in str(path) or not os.access(path, os.F_OK):
            may_be_a_flags_value = bool(already_open) and not path.suffix
            hint = ", and repeat a flag for each of its values" if may_be_a_flags_value else ""
            raise OffbyError(f"There is no file {str(path)!r}. Check the path{hint}.")
        if path.is_dir():
            files_open = sum(len(table.files) for table in already_open)
            return _open_folder(path, reading, files_open)
    if len(already_open) == limits.FILES:
        raise folders.too_many_files()
    previous = already_open[-1] if already_open else None
    table = _open_file(path, reading, name=None, previous=previous)
    table.is_a_part = folders.is_named_like_a_part(path)
    if isinstance(table, ParquetTable) and table.path:
        folders.refuse_a_log_above(path)
    return [table]


def _refuse_unknown_encoding(encoding: str) -> None:
    """Refuse an encoding that Python lacks, or a codec that is not for text, such as base64."""
    try:
        codecs.getincrementaldecoder(encoding)
        "".encode(encoding)
    except (LookupError, TypeError, ValueError):
        raise OffbyError(f"There is no text encoding {encoding!r}.") from None


def _open_file(
    path: Path, reading: ReadOptions, *, name: str | None, previous: SourceTable | None
) -> SourceTable:
    """One file's table, in the format that its suffix or its first bytes show, or else as CSV.

    Messages call it `name`, if that is given. A CSV file may reuse the `previous` file's header.
    """
    stream = Stream(path, reading.encoding, name)
    if stream.suffix in _NOT_READ | _OTHER_CODECS:
        raise OffbyError(f"offby does not read {stream.name}. Save it as CSV, Parquet or .xlsx.")
    if stream.size and stream.suffix in _BY_SUFFIX:
        return _BY_SUFFIX[stream.suffix](stream, reading)
    start = stream.first_bytes()
    _refuse_a_database(start, stream.name)
    for signature, open_table in _BY_SIGNATURE.items():
        if re.match(signature, start):
            return open_table(stream, reading)
    if stream.size and stream.suffix == ".json":
        return _open_json(stream, reading)
    previous_csv = previous if isinstance(previous, DelimitedTable) else None
    return DelimitedTable(stream, reading, start, previous_csv)


def _refuse_a_database(start: bytes, name: str) -> None:
    """Refuse a file whose first bytes are a database's, and say how to get a table out of it."""
    for database, (signature, python_code) in _DATABASES.items():
        if re.match(signature, start):
            raise OffbyError(
                f"{name} is a {database} database, which offby does not open. Export the table "
                f"as CSV, or in Python pass {python_code}."
            )


def _open_folder(folder: Path, reading: ReadOptions, files_open: int) -> list[SourceTable]:
    """The tables in a folder and the folders within it.

    A file of a doubtful kind is data if it opens as a table with the others' columns.
    """
    paths = folders.files_in(folder)
    surely_data = {path for path in paths if _is_surely_data(path)}
    if files_open + len(surely_data) > limits.FILES:
        raise folders.too_many_files()
    candidates = _open_candidates(folder, paths, surely_data, reading)
    data_columns: set[str] = set()
    for path in surely_data:
        data_columns.update(candidates[path].names)
    tables = {
        path: table
        for path, table in candidates.items()
        if path in surely_data or _looks_like_data(table, data_columns)
    }
    if not tables:
        raise OffbyError(f"The folder {folder} holds no CSV, Parquet or other data file.")
    for path, table in tables.items():
        has_an_odd_suffix = path not in surely_data and suffix_of(path) not in _MAY_BE_TEXT_DATA
        if has_an_odd_suffix and isinstance(table, TextTable):  # such as old.csv.bak
            raise OffbyError(
                f"{table.source} in {folder} may be more rows, or an old copy. Name the files."
            )
    _refuse_several_depths(folder, tables)
    return _with_parts_joined(folder, tables)


def _open_candidates(
    folder: Path, paths: list[Path], surely_data: set[Path], reading: ReadOptions
) -> dict[Path, SourceTable]:
    """Each of a folder's files that opens as a table. Only those that are surely data must open."""
    tables: dict[Path, SourceTable] = {}
    previous = None
    for path in paths:
        name = "/".join(path.parts[len(folder.parts) :])
        try:
            if path in surely_data or (suffix_of(path) not in _DOCUMENTS and path.is_file()):
                tables[path] = _open_file(path, reading, name=name, previous=previous)
                previous = tables[path]
        except OffbyError:
            if path in surely_data:
                raise
    return tables


def _refuse_several_depths(folder: Path, tables: dict[Path, SourceTable]) -> None:
    """Refuse data files at different depths of a folder, as the deeper ones may be other runs."""
    example_by_depth = {len(path.parts): table.source for path, table in tables.items()}
    if len(example_by_depth) > 1:
        shallow = example_by_depth[min(example_by_depth)]
        deep = example_by_depth[max(example_by_depth)]
        raise OffbyError(
            f"{folder} has data files at several depths, such as {shallow} and "
            f"{deep}, which may not belong together. Name the files to read."
        )


def _with_parts_joined(folder: Path, tables: dict[Path, SourceTable]) -> list[SourceTable]:
    """A folder's tables, with the part files of each subfolder joined into one.

    A partition's folder, such as day=3, is no subfolder: it gives its files a column.
    """
    by_subfolder: dict[tuple[str, ...], list[SourceTable]] = {}
    for path, table in tables.items():
        folder_names = path.parts[len(folder.parts) : -1]
        partitions = folders.partitions_of(folder_names)
        if _is_a_hubs_file(path, table):  # its folder names its model, as a partition would
            partitions, folder_names = {"model_id": path.resolve().parent.name}, ()
        table.add_partitions(partitions)
        table.is_a_part = folders.is_named_like_a_part(path) or bool(partitions)
        subfolder = tuple(takewhile(lambda name: "=" not in name, folder_names))
        by_subfolder.setdefault(subfolder, []).append(table)
    joined = []
    for subfolder, files in by_subfolder.items():
        joined += _joined_if_parts(folder, subfolder, files)
    return joined


def _is_a_hubs_file(path: Path, table: SourceTable) -> bool:
    """Whether a file is laid out as a forecast hub's: MODEL/ROUND-MODEL.csv, with its columns."""
    if not (table.has("output_type") and table.has("output_type_id")):
        return False
    return f"-{path.resolve().parent.name}." in path.name


def _joined_if_parts(
    folder: Path, subfolder: tuple[str, ...], files: list[SourceTable]
) -> list[SourceTable]:
    """The files of one subfolder: as one table if they are all parts, or else as they are."""
    filled = [file for file in files if not file.is_empty]
    if not filled or not all(file.is_a_part for file in files):
        return files
    for file in filled:
        file.source = file.source.split("/", len(subfolder))[-1]  # its path within the subfolder
    return [FolderTable(folder.joinpath(*subfolder), "/".join(subfolder), filled)]


def _is_surely_data(path: Path) -> bool:
    """Whether a file's name shows that it holds rows, so that it must be read or else refused."""
    suffix = suffix_of(path)
    if suffix in _OTHER_CODECS and suffix_of(path.with_suffix("")) in _SURELY_DATA:
        return True
    is_a_part = folders.is_named_like_a_part(path)
    return suffix in _SURELY_DATA or (is_a_part and suffix in {"", ".part", ".json", *_NOT_READ})


def _looks_like_data(table: SourceTable, data_columns: set[str]) -> bool:
    """Whether a doubtful file has rows and a column of numbers, which any sure files must share."""
    numeric_names = [name for name in table.unambiguous_names() if table.looks_numeric(name)]
    if table.is_empty:
        return False
    if data_columns:
        return not data_columns.isdisjoint(numeric_names)
    return bool(numeric_names)
