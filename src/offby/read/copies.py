"""All the columns of a file, to be written out again with no value changed."""

import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from offby.array_types import Numbers
from offby.engine.local import LocalParts, Spill
from offby.engine.parts import Part, size_of
from offby.engine.store import Store
from offby.errors import OffbyError
from offby.read import cells, labels
from offby.read.arrow import ArrowTable, ParquetTable, part_of
from offby.read.table import SourceTable
from offby.read.text import CellTable, TextTable
from offby.read.wanted import Label, Number, Wanted

_ROWS, _CELLS = 1 << 16, 1 << 20  # in a batch


@dataclass(frozen=True)
class Copy:
    """A file's schema, and its rows in batches, each with the numbers of one of its columns."""

    schema: Any
    batches: Callable[[], Iterator[tuple[Any, Numbers]]]


def copy_of(table: SourceTable, column: str, numbers: list[str] | None, spill: Spill) -> Copy:
    """Typed columns keep their types, and text stays as it is written.

    Args:
        column: The column whose numbers come with each batch.
        numbers: For a format with types, the other columns that are meant as numbers. Text then
            takes a type wherever that changes no cell. With None, all text stays text.
    """
    step = max(min(_ROWS, _CELLS // len(table.names)), 1)
    if isinstance(table, ParquetTable | ArrowTable):
        return _of_typed_file(table, column, step)
    if isinstance(table, TextTable):
        return _of_text(table, column, numbers, spill, step)
    return _of_arrays(table, column, spill, step)


def _of_typed_file(file: ParquetTable | ArrowTable, column: str, step: int) -> Copy:
    names, number = file.schema.names, Number(column)
    schema, index = file.schema, _counting_index(file, column)
    if index:
        schema = _with_index_column(schema, index[0])
    for name in file.partitions:
        schema = schema.append(pa.field(name, pa.string()))

    def batches() -> Iterator[tuple[Any, Numbers]]:
        start = 0
        for batch in filter(len, file.batches(names, step)):
            columns, rows = [batch[name] for name in names], len(batch)
            if index:
                columns.append(pa.array(index[1][start : start + rows], pa.int64()))
            columns += [
                pa.repeat(pa.scalar(t, pa.string()), rows) for t in file.partitions.values()
            ]
            whole = pa.record_batch(columns, schema.names)
            place = partial(lambda first, row: file.place(first + row), start)
            yield whole, part_of(whole, Wanted({number: column}, {}), place)[number]
            start += rows

    return Copy(schema, batches)


def _counting_index(file: ParquetTable | ArrowTable, column: str) -> tuple[str, range] | None:
    """A named pandas index that counts evenly, which is saved as a range and not as a column."""
    for index in (file.schema.pandas_metadata or {}).get("index_columns", []):
        if isinstance(index, dict) and index.get("name") is not None:
            name, values = str(index["name"]), range(index["start"], index["stop"], index["step"])
            # Other tools keep the metadata when they drop rows, and then it is out of date.
            if not file.has(name) and len(values) == sum(map(len, file.batches([column], _ROWS))):
                return name, values
    return None


def _with_index_column(schema: Any, name: str) -> Any:
    """The schema with one more column, which pandas will read as the index."""
    described = schema.pandas_metadata
    entry = {"name": name, "field_name": name, "pandas_type": "int64", "numpy_type": "int64"}
    columns = [*described["columns"], entry | {"metadata": None}]
    pandas = json.dumps(described | {"index_columns": [name], "columns": columns})
    return schema.append(pa.field(name, pa.int64())).with_metadata(
        schema.metadata | {b"pandas": pandas}
    )


def _of_arrays(table: SourceTable, column: str, spill: Spill, step: int) -> Copy:
    wanted = Wanted({Number(column): column}, {Label(name): name for name in table.names})
    store = table.read(wanted, spill)
    first = store.take(np.arange(1))
    schema = pa.schema({name: labels.decoded(first[Label(name)]).type for name in table.names})
    return Copy(schema, partial(_batches, store, schema, column, [], step))


def _of_text(
    table: TextTable, column: str, numbers: list[str] | None, spill: Spill, step: int
) -> Copy:
    def read(names: list[str]) -> Store:
        texts = {Label(name): name for name in table.names}
        return table.read(Wanted({Number(n): n for n in names}, texts, verbatim=True), spill)

    meant = list(dict.fromkeys([column, *(numbers or ())]))
    try:
        store = read(meant)
    except OffbyError:
        if len(meant) == 1:
            raise
        store = read(meant := [column])  # only this one has to hold numbers
    kinds = dict.fromkeys(table.names, pa.string())
    if numbers is not None:
        kinds = {name: _lossless_type(table, store, name) for name in table.names}
    parsed = [name for name in meant if numbers is not None and not labels.is_number(kinds[name])]
    schema = pa.schema(kinds | dict.fromkeys(parsed, pa.float64()))
    return Copy(schema, partial(_batches, store, schema, column, parsed, step))


def _batches(
    store: Store, schema: Any, column: str, parsed: list[str], step: int
) -> Iterator[tuple[Any, Numbers]]:
    """The columns that are `parsed` come as the numbers that they spell."""
    assert isinstance(store.parts, LocalParts)
    for load in store.parts.loaders:
        part = load()
        for start in range(0, size_of(part), step):
            rows = slice(start, start + step)
            columns = [
                pa.array(part[Number(field.name)][rows], from_pandas=True)
                if field.name in parsed
                else labels.decoded(part[Label(field.name)][rows]).cast(field.type)
                for field in schema
            ]
            yield pa.record_batch(columns, schema=schema), part[Number(column)][rows]


def _lossless_type(table: TextTable, store: Store, name: str) -> Any:
    """The type that a column's text can take, and be written from again as it was."""
    types = table.cell_types.get(name) if isinstance(table, CellTable) else None
    if types == {bool}:
        return pa.bool_()
    if types and types <= {date, datetime}:
        return pa.timestamp("us") if datetime in types else pa.date32()
    if types and not types <= {int, float}:
        return pa.string()
    fits = store.fold(partial(_number_types, Label(name)), _both)
    return next((kind for kind in (pa.int64(), pa.float64()) if kind in (fits or ())), pa.string())


def _number_types(column: Label, part: Part, _: int) -> set[Any] | None:
    """The types from which a program would write these same cells. None for no cells."""
    text, fits = labels.decoded(part[column]).drop_null(), set()
    if len(text) == 0:
        return None
    with suppress(pa.ArrowInvalid):
        if cells.cast(text, pa.int64()).cast(text.type).equals(text):
            fits.add(pa.int64())
    with suppress(ValueError):
        shortest = labels.as_text(cells.cast(text, pa.float64()))
        others = text.filter(pc.not_equal(pc.replace_substring_regex(text, r"\.0$", ""), shortest))
        if all(repr(float(cell.as_py())) == cell.as_py() for cell in others):
            fits.add(pa.float64())
    return fits


def _both(first: set[Any], second: set[Any]) -> set[Any]:
    return first & second
