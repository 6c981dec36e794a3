"""A file of new predictions, written out again with three more columns, a part at a time."""

import os
import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from offby import names, wording
from offby.engine.local import LocalParts, Spill
from offby.errors import OffbyError, counted
from offby.read import labels
from offby.read.arrays import Place
from offby.read.arrow import ArrowTable, ParquetTable, part_of
from offby.read.folders import files_in
from offby.read.table import Table
from offby.read.wanted import Label, Number, Wanted
from offby.render import arrow, files
from offby.repair.apply import applied, column_of, on_outside
from offby.results.calibration import Repair

_ENDINGS = re.compile(r".*\.(parquet|[ct]sv(\.gz)?)", re.IGNORECASE)
_ROWS, _CELLS = 1 << 16, 1 << 20  # written at a time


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


def write(repair: Repair, tables: list[Table], path: Path) -> str:
    """Says what it wrote."""
    first, added = tables[0], added_names(repair)
    column, is_text = column_of(repair, first), path.suffix.lower() != ".parquet"
    for table in tables:
        table.among_others = True
        if sorted(map(table.find, table.names)) != sorted(first.names):
            raise OffbyError(f"{table.source} and {first.source} differ in their columns.")
        if taken := [name for name in added if table.has(name)]:
            raise OffbyError(f"{table.source} has a column {taken[0]!r} already. Remove it first.")
    counts = np.zeros(3, np.int64)

    def batches() -> Iterator[Any]:
        for place, values, columns in _pieces(tables, column, is_text):
            new = applied(repair, values, repr(column), place)
            counts[:] += len(values), new.outside, np.isnan(values).sum()
            own = (pa.array(v, from_pandas=True) for v in (new.prediction, new.low, new.high))
            kept = [labels.decoded(columns[name]) for name in first.names]
            yield pa.record_batch([*kept, *own], [*first.names, *added])

    with files.replacing(path) as draft:
        try:
            if is_text:
                style = first.style_of(column)
                commas = style is not None and not style.is_plain
                _write_text(batches(), draft, path.name.lower(), commas)
            else:
                _write_parquet(batches(), draft)
        except pa.ArrowException as problem:
            raise OffbyError(f"{path.name} cannot hold these columns: {problem}") from None
    rows, outside, missing = counts.tolist()
    lines = [
        f"Wrote {counted(rows)} to {path}, adding {wording.joined(added)} from {column}.",
        f"Those are blank in {counted(missing)} without a prediction." if missing else None,
        on_outside(repair, outside),
    ]
    return "\n".join(wording.visible(line) for line in lines if line)


def _pieces(tables: list[Table], column: str, as_written: bool) -> Iterator[Any]:
    """For some rows at a time: where they are, their predictions, and all their columns."""
    every, number, spill = tables[0].names, Number(column), Spill()
    step, numbers = min(_ROWS, _CELLS // len(every)), Wanted({number: column}, {})
    typed = [table for table in tables if isinstance(table, ParquetTable | ArrowTable)]
    if len(typed) == len(tables):
        for file in typed:  # as they are, since labels have only a few types
            start, own = 0, [name for name in every if name not in file.partitions]
            for batch in file.batches(own, step):
                values = part_of(batch, numbers, _from(file, start))[number]
                fixed = {
                    name: pa.repeat(pa.scalar(text, pa.string()), len(batch))
                    for name, text in file.partitions.items()
                }
                yield _from(file, start), values, dict(zip(own, batch.columns, strict=True)) | fixed
                start += len(batch)
        return
    wanted = Wanted(numbers.numbers, {Label(name): name for name in every})
    stores = [table.read(wanted, spill) for table in tables]
    stores = stores if as_written else labels.typed(tables, stores, every)
    for table, store in zip(tables, stores, strict=True):
        assert isinstance(store.parts, LocalParts)
        for start, load in zip(store.starts, store.parts.loaders, strict=False):
            part = load()
            for at in range(0, len(part[number]), step):
                columns = {name: part[Label(name)][at : at + step] for name in every}
                yield _from(table, start + at), part[number][at : at + step], columns


def _from(table: Table, start: int) -> Place:
    return lambda row: table.place(start + row)


def _write_parquet(batches: Iterator[Any], draft: Path) -> None:
    import pyarrow.parquet as pq

    first = next(batches)
    with pq.ParquetWriter(draft, first.schema) as writer:
        for batch in chain([first], batches):
            writer.write_batch(batch.cast(first.schema))


def _write_text(batches: Iterator[Any], draft: Path, name: str, commas: bool) -> None:
    """Arrow's writer would put every cell of text in quotes, and so every number that is kept."""
    mark = "\t" if ".tsv" in name else ";" if commas else ","

    def quoted(column: Any) -> Any:
        text = arrow.as_text(column, "")
        if commas and pa.types.is_floating(column.type):
            text = pc.replace_substring(text, ".", ",")
        if not (needs := pc.match_substring_regex(text, f'["\r\n{mark}]')).true_count:
            return text
        inner = pc.replace_substring(text, '"', '""')
        return pc.if_else(needs, pc.binary_join_element_wise('"', inner, '"', ""), text)

    first = next(batches)
    header = [pa.array([name]) for name in first.schema.names]
    with pa.output_stream(draft, "gzip" if name.endswith(".gz") else None) as file:
        for columns in chain([header], (batch.columns for batch in chain([first], batches))):
            cells = [part for column in columns for part in (mark, quoted(column))]
            file.write(arrow.lines([*cells[1:], "\n"]).encode())
