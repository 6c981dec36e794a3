"""All the columns of a file, to be written out again with no value changed."""

import json
import operator
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from offby.array_types import ArrowArray, Numbers
from offby.engine.local import LocalParts, Spill
from offby.engine.parts import Part, labels_in, numbers_in, size_of
from offby.engine.store import Store
from offby.errors import OffbyError
from offby.read import cells
from offby.read.arrays import Place
from offby.read.arrow import part_of
from offby.read.arrow_files import SchemaFile
from offby.read.cell_tables import CellTable
from offby.read.label_arrays import as_text, decoded, is_number
from offby.read.table import SourceTable
from offby.read.text import TextTable
from offby.read.wanted import Label, Number, Wanted

_MOST_BATCH_ROWS = 1 << 16
_MOST_BATCH_CELLS = 1 << 20

_Batches = Iterator[tuple[pa.RecordBatch, Numbers]]


@dataclass(frozen=True)
class TableCopy:
    """A file's schema, and its rows in batches, each with the numbers of one of its columns."""

    schema: pa.Schema
    batches: Callable[[], _Batches]


class _RangeIndex(NamedTuple):
    """A named pandas index that counts evenly, which is saved as a range and not as a column."""

    name: str
    values: range


def copy_of(table: SourceTable, column: str, numbers: list[str] | None, spill: Spill) -> TableCopy:
    """A copy of a file, in which typed columns keep their types, and text stays as it is written.

    Args:
        column: The column whose numbers come with each batch.
        numbers: For output in a format with types, the other columns that are meant as numbers.
            Text then takes a type wherever that changes no cell. With None, all text stays text.
    """
    batch_rows = max(min(_MOST_BATCH_ROWS, _MOST_BATCH_CELLS // len(table.names)), 1)
    if isinstance(table, SchemaFile):
        return _copy_of_typed_file(table, column, batch_rows)
    if isinstance(table, TextTable):
        return _copy_of_text(table, column, numbers=numbers, spill=spill, batch_rows=batch_rows)
    return _copy_of_arrays(table, column, spill, batch_rows)


def _copy_of_typed_file(file: SchemaFile, column: str, batch_rows: int) -> TableCopy:
    """A copy of a Parquet or Arrow file, with any range index and partitions as further columns."""
    schema, index = file.schema, _range_index(file, column)
    if index:
        schema = _with_index_column(schema, index.name)
    for name in file.partitions:
        schema = schema.append(pa.field(name, pa.string()))
    stored_names = file.schema.names
    wanted = Wanted(numbers={Number(column): column}, labels={})

    def batches() -> _Batches:
        """The file's batches, as they are read, with the further columns added."""
        start = 0
        for batch in filter(len, file.batches(stored_names, batch_rows)):
            rows = len(batch)
            columns = [batch[name] for name in stored_names]
            if index:
                columns.append(pa.array(index.values[start : start + rows], pa.int64()))
            for text in file.partitions.values():
                columns.append(pa.repeat(pa.scalar(text, pa.string()), rows))
            extended = pa.record_batch(columns, schema.names)
            part = part_of(extended, wanted, _place_from(file, start))
            yield extended, numbers_in(part, Number(column))
            start += rows

    return TableCopy(schema, batches)


def _place_from(table: SourceTable, start: int) -> Place:
    """The places of the rows in a batch that begins at this row of a table."""
    return lambda row: table.place(start + row)


def _range_index(file: SchemaFile, column: str) -> _RangeIndex | None:
    """The named range index in a file's pandas metadata, if any. `column` is read to count rows."""
    for index in (file.schema.pandas_metadata or {}).get("index_columns", []):
        if not isinstance(index, dict) or index.get("name") is None:
            continue
        name, values = str(index["name"]), range(index["start"], index["stop"], index["step"])
        if file.has(name):
            continue
        # Other tools keep the metadata when they drop rows, and then it is out of date.
        if len(values) == sum(map(len, file.batches([column], _MOST_BATCH_ROWS))):
            return _RangeIndex(name, values)
    return None


def _with_index_column(schema: pa.Schema, name: str) -> pa.Schema:
    """The schema with one more column, which pandas will read as the index."""
    described = schema.pandas_metadata
    entry = {
        "name": name,
        "field_name": name,
        "pandas_type": "int64",
        "numpy_type": "int64",
        "metadata": None,
    }
    described = described | {"index_columns": [name], "columns": [*described["columns"], entry]}
    metadata = schema.metadata | {b"pandas": json.dumps(described).encode()}
    return schema.append(pa.field(name, pa.int64())).with_metadata(metadata)


def _copy_of_arrays(table: SourceTable, column: str, spill: Spill, batch_rows: int) -> TableCopy:
    """A copy of arrays in memory, as from a .npy file, each in the type that it has as a label."""
    wanted = Wanted({Number(column): column}, {Label(name): name for name in table.names})
    store = table.read(wanted, spill)
    first_row = store.take(np.arange(1))
    types = {name: decoded(labels_in(first_row, Label(name))).type for name in table.names}
    schema = pa.schema(types)
    batches = partial(_batches, store, schema, column, parsed_names=[], batch_rows=batch_rows)
    return TableCopy(schema, batches)


def _copy_of_text(
    table: TextTable, column: str, *, numbers: list[str] | None, spill: Spill, batch_rows: int
) -> TableCopy:
    """A copy of a file of text or cells. The arguments are those of `copy_of`."""
    number_names = list(dict.fromkeys([column, *(numbers or ())]))
    try:
        store = _read_verbatim(table, number_names, spill)
    except OffbyError:
        if len(number_names) == 1:
            raise
        number_names = [column]  # only this one has to hold numbers
        store = _read_verbatim(table, number_names, spill)
    types: dict[str, pa.DataType] = dict.fromkeys(table.names, pa.string())
    parsed_names = []
    if numbers is not None:
        types = {name: _lossless_type(table, store, name) for name in table.names}
        # What is meant as numbers is written as numbers, even if it was spelled as $1,200.
        parsed_names = [name for name in number_names if not is_number(types[name])]
        types |= dict.fromkeys(parsed_names, pa.float64())
    schema = pa.schema(types)
    batches = partial(
        _batches, store, schema, column, parsed_names=parsed_names, batch_rows=batch_rows
    )
    return TableCopy(schema, batches)


def _read_verbatim(table: TextTable, number_names: list[str], spill: Spill) -> Store:
    """Every column of a table as the text that it has, and the named ones as numbers too."""
    numbers = {Number(name): name for name in number_names}
    texts = {Label(name): name for name in table.names}
    return table.read(Wanted(numbers, texts, verbatim=True), spill)


def _batches(
    store: Store, schema: pa.Schema, column: str, *, parsed_names: list[str], batch_rows: int
) -> _Batches:
    """A store's labels as batches in this schema, each with its numbers of `column`.

    The columns in `parsed_names` come as the numbers that they spell.
    """
    assert isinstance(store.parts, LocalParts)
    for load in store.parts.loaders:
        part = load()
        for start in range(0, size_of(part), batch_rows):
            rows = slice(start, start + batch_rows)
            columns: list[ArrowArray] = []
            for field in schema:
                if field.name in parsed_names:
                    values = numbers_in(part, Number(field.name))[rows]
                    columns.append(pa.array(values, pa.float64(), from_pandas=True))
                else:
                    labels = labels_in(part, Label(field.name))[rows]
                    columns.append(decoded(labels).cast(field.type))
            yield pa.record_batch(columns, schema=schema), numbers_in(part, Number(column))[rows]


def _lossless_type(table: TextTable, store: Store, name: str) -> pa.DataType:
    """The type that a column's text can take, and be written from again as it was."""
    cell_types = table.cell_types.get(name) if isinstance(table, CellTable) else None
    if cell_types:
        if cell_types == {bool}:
            return pa.bool_()
        if cell_types <= {date, datetime}:
            return pa.timestamp("us") if datetime in cell_types else pa.date32()
        if not cell_types <= {int, float}:
            return pa.string()
    fitting = store.fold(partial(_lossless_number_types, Label(name)), operator.and_) or set()
    for arrow_type in (pa.int64(), pa.float64()):
        if arrow_type in fitting:
            return arrow_type
    return pa.string()


def _lossless_number_types(column: Label, part: Part, _: int) -> set[pa.DataType] | None:
    """The types of number that would be written as a part's cells are. None if all are null."""
    text = decoded(labels_in(part, column)).drop_null()
    if len(text) == 0:
        return None
    fitting: set[pa.DataType] = set()
    with suppress(pa.ArrowInvalid):
        if cells.cast_or_fail_fast(text, pa.int64()).cast(text.type).equals(text):
            fitting.add(pa.int64())
    with suppress(ValueError):
        if _are_written_as_floats(text):
            fitting.add(pa.float64())
    return fitting


def _are_written_as_floats(text: ArrowArray) -> bool:
    """Whether each cell is as Arrow or Python writes its float. ValueError if one is no float."""
    as_arrow_writes = as_text(cells.cast_or_fail_fast(text, pa.float64()))
    without_point_zero = pc.replace_substring_regex(text, r"\.0$", "")
    others = text.filter(pc.not_equal(without_point_zero, as_arrow_writes))
    return all(repr(float(cell.as_py())) == cell.as_py() for cell in others)
