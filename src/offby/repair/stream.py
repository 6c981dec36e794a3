"""A file of new predictions, written out again with three more columns, a part at a time."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from offby import names, wording
from offby.engine.local import Spill
from offby.errors import OffbyError, counted
from offby.read import labels, periods
from offby.read.arrays import Place
from offby.read.copies import copy_of
from offby.read.folders import files_in
from offby.read.table import SourceTable
from offby.render import arrow, files, spreadsheets
from offby.repair.apply import applied, column_of, on_outside
from offby.results.calibration import Repair

_ENDINGS = re.compile(r".*\.(parquet|[ct]sv(\.gz)?)", re.IGNORECASE)


def refuse_output(path: Path, inputs: list[Path]) -> None:
    if not _ENDINGS.fullmatch(path.name):
        raise OffbyError(f"End the name {path.name} in .csv, .tsv, .csv.gz or .parquet.")
    within = (own for folder in inputs if os.path.isdir(folder) for own in files_in(folder))  # noqa: PTH112
    files.refuse_unwritable(path, [*inputs, *within])


def added_names(repair: Repair) -> list[str]:
    """A report finds the model, its range and the actual values by these."""
    actual, level = repair.setup.actual, f"{repair.level * 100:g}"
    measure = [word for word in names.words(actual) if word in names.measure(actual)]
    name = "_".join(["calibrated", *measure, "prediction"])
    return [name, f"{name}_lo_{level}", f"{name}_hi_{level}"]


def write(repair: Repair, tables: list[SourceTable], path: Path) -> str:
    """Write the tables' rows with the added columns, and return what to tell the user."""
    first, added = tables[0], added_names(repair)
    column, is_text = column_of(repair, first), path.suffix.lower() != ".parquet"
    copies, spill, actual = [], Spill(), repair.setup.actual
    for table in tables:
        table.among_others = True
        for name in table.names:
            table.find(name)  # it refuses a name that comes twice
        if column not in table.names:
            raise _differ(table, first)
        if taken := [name for name in added if table.has(name)]:
            raise OffbyError(f"{table.source} has a column {taken[0]!r} already. Remove it first.")
        numbers = [table.find(actual)] if table.has(actual) else []
        copies.append(copy_of(table, column, None if is_text else numbers, spill))
        if sorted(copies[-1].schema.names) != sorted(copies[0].schema.names):
            raise _differ(table, first)
    kept = _shared_schema([copy.schema for copy in copies])
    schema = pa.schema([*kept, *(pa.field(name, pa.float64()) for name in added)], kept.metadata)
    counts = np.zeros(3, np.int64)

    def batches() -> Iterator[list[Any]]:
        for table, copy in zip(tables, copies, strict=True):
            start = 0
            for batch, values in copy.batches():
                new = applied(repair, values, repr(column), _from(table, start))
                counts[:] += len(values), new.outside, np.isnan(values).sum()
                start += len(values)
                columns = [batch[name] for name in kept.names]
                if is_text:
                    fields = map(copy.schema.field, kept.names)
                    columns = [*map(periods.as_dates, columns, fields)]
                ends = (new.prediction, new.low, new.high)
                yield [*columns, *(pa.array(end, from_pandas=True) for end in ends)]

    guarded = 0
    with files.replacing(path) as draft:
        try:
            if is_text:
                style = first.style_of(column)
                commas = style is not None and not style.is_plain
                guarded = _write_text(schema.names, batches(), draft, path.name.lower(), commas)
            else:
                _write_parquet(schema, batches(), draft)
        except pa.ArrowException as problem:
            raise OffbyError(f"{path.name} cannot hold these columns: {problem}") from None
    rows, outside, missing = counts.tolist()
    lines = [
        f"Wrote {counted(rows)} to {path}, adding {wording.joined(added)} from {column}.",
        f"Those are blank in {counted(missing)} without a prediction." if missing else None,
        f"An apostrophe keeps {counted(guarded, 'cell')} of text from running as a spreadsheet "
        "formula. Parquet needs none."
        if guarded
        else None,
        on_outside(repair, outside),
    ]
    return "\n".join(wording.visible(line) for line in lines if line)


def _differ(table: SourceTable, first: SourceTable) -> OffbyError:
    return OffbyError(
        f"{table.source} and {first.source} differ in their columns. Apply to each by itself."
    )


def _from(table: SourceTable, start: int) -> Place:
    return lambda row: table.place(start + row)


def _shared_schema(schemas: list[Any]) -> Any:
    """The first file's schema, with a wider type, or else text, for a column whose types differ."""
    fields = []
    for field in schemas[0]:
        each = [pa.schema([schema.field(field.name)]) for schema in schemas]
        fields.append(pa.field(field.name, pa.string()))
        with suppress(pa.ArrowException):
            fields[-1] = pa.unify_schemas(each, promote_options="permissive").field(0)
    # Of the metadata, only pandas' account of the index and the types still holds.
    if (pandas := schemas[0].pandas_metadata) is None:
        return pa.schema(fields)
    pandas |= {"column_indexes": []}  # the added names are text, whatever the others were
    if [field.type for field in fields] != schemas[0].types:
        index = [entry for entry in pandas["columns"] if entry["name"] in pandas["index_columns"]]
        pandas |= {"columns": index, "index_columns": [entry["name"] for entry in index]}
    return pa.schema(fields, {"pandas": json.dumps(pandas)})


def _write_parquet(schema: Any, batches: Iterator[list[Any]], draft: Path) -> None:
    import pyarrow.parquet as pq

    with pq.ParquetWriter(draft, schema) as writer:
        for columns in batches:
            typed = [column.cast(kind) for column, kind in zip(columns, schema.types, strict=True)]
            writer.write_batch(pa.record_batch(typed, schema=schema))


def _write_text(
    header: list[str], batches: Iterator[list[Any]], draft: Path, name: str, commas: bool
) -> int:
    """Write CSV or TSV, and return how many cells were kept from being formulas.

    Arrow's writer would put every cell of text in quotes, and so every number that is kept.
    """
    mark, guarded = "\t" if ".tsv" in name else ";" if commas else ",", 0

    def cells(column: Any) -> Any:
        nonlocal guarded
        text = _as_text(column := labels.decoded(column))
        if labels.is_number(column.type):
            return pc.replace_substring(text, ".", ",") if commas else text
        text, count = spreadsheets.inert_column(text)
        guarded += count
        if not (needs := pc.match_substring_regex(text, f'["\r\n{mark}]')).true_count:
            return text
        inner = pc.replace_substring(text, '"', '""')
        return pc.if_else(needs, pc.binary_join_element_wise('"', inner, '"', ""), text)

    with pa.output_stream(draft, "gzip" if name.endswith(".gz") else None) as file:
        for columns in chain([[pa.array([cell]) for cell in header]], batches):
            parts = [part for column in columns for part in (mark, cells(column))]
            file.write(arrow.lines([*parts[1:], "\n"]).encode())
    return guarded


def _as_text(column: Any) -> Any:
    """A column's cells, with lists and records as JSON, and nothing for a missing value."""
    if pa.types.is_nested(column.type):
        values = column.to_pylist()
        texts = [v if v is None else json.dumps(v, ensure_ascii=False, default=str) for v in values]
        column = pa.array(texts, pa.string())
    elif isinstance(column.type, pa.BaseExtensionType):  # such as UUIDs
        column = labels.as_arrow(column, "A column")
    return arrow.as_text(column, "")
