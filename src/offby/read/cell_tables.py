"""Files that are read a row at a time, as Python values: workbooks, JSON and ML.NET's text."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import TypeVar

import numpy as np
import pyarrow as pa

from offby.array_types import ArrowArray, Floats, Integers
from offby.engine import parts as engine
from offby.read import cells
from offby.read.arrays import EXACT_INTEGERS
from offby.read.cells import NumberStyle
from offby.read.label_arrays import TEXT
from offby.read.streams import Stream
from offby.read.table import ReadOptions
from offby.read.text import Chunk, CommaReading, TextTable
from offby.read.wanted import Wanted

CellRow = tuple[int, Sequence[object]]  # a row's number in the file, and its cells
_Row = TypeVar("_Row")

_WRITTEN_IN_FULL = 1e18  # a whole float under this is written as an integer


class CellTable(TextTable):
    """A file in which each cell has a type of its own, so that a column may mix numbers and text.

    A decimal mark applies only to the cells of text.
    """

    def __init__(self, stream: Stream, reading: ReadOptions, names: list[str]) -> None:
        super().__init__(stream, reading, names)
        self.cell_types: dict[str, set[type]] = {}  # by name, those that a verbatim reading has met

    def _label_style(self) -> NumberStyle:
        """How its labels may spell numbers: with a point, as `cell_as_text` writes the numbers."""
        return replace(self._number_style, decimal=None, commas_nearby=False)

    def _chunk_of_rows(self, wanted: Wanted, rows: Sequence[CellRow]) -> Chunk:
        """The wanted columns of some rows, each of which has a cell for each of `wanted.names`."""
        columns = {name: [row[i] for _, row in rows] for i, name in enumerate(wanted.names)}
        lines = np.array([line for line, _ in rows], np.int64)
        chunk = self._chunk_of_numbers(replace(wanted, labels={}), lines, columns)
        if wanted.verbatim:
            for label, name in wanted.labels.items():
                chunk.part[label] = self._verbatim_column(name, columns[name])
        else:
            texts = {name: _column_as_text(columns[name]) for name in wanted.labels.values()}
            labels = self._chunk(replace(wanted, numbers={}), lines, numbers={}, texts=texts)
            chunk.part.update(labels.part)
        return chunk

    def _chunk_of_numbers(
        self, wanted: Wanted, lines: Integers, columns: dict[str, list[object]]
    ) -> Chunk:
        """A chunk of numbers, in which cells that are numbers stay so, and others are parsed."""
        texts = {name: _text_of_other_cells(columns[name]) for name in wanted.numbers.values()}
        chunk = self._chunk(wanted, lines, numbers={}, texts=texts)
        for column, name in wanted.numbers.items():
            numbers = self._without_na_numbers(np.array([*map(_exact_number, columns[name])]))
            for key in (column, CommaReading(column)):
                if key in chunk.part:
                    chunk.part[key] = np.where(np.isnan(numbers), chunk.part[key], numbers)
        return chunk

    def _without_na_numbers(self, values: Floats) -> Floats:
        """The values with NaN for the numbers, such as -999, that the user says are missing."""
        parsed = (cells.plain_numbers(pa.array([marker]), ".") for marker in self._reading.na)
        na_numbers = [number[0] for number in parsed if number is not None]
        return np.where(np.isin(values, na_numbers), np.nan, values) if na_numbers else values

    def _verbatim_column(self, name: str, column: list[object]) -> ArrowArray:
        """A column as text to be copied. Its types go in `cell_types`, to bring its values back."""
        texts = [*map(self._verbatim_cell, column)]
        types = {type(cell) for cell, text in zip(column, texts, strict=True) if text is not None}
        self.cell_types.setdefault(name, set()).update(types)
        return pa.array(texts, TEXT)

    def _verbatim_cell(self, cell: object) -> str | None:
        """A cell as text to be copied, and so not trimmed, or None if it is empty."""
        text = cell if isinstance(cell, str) else cell_as_text(cell)
        return text or None


def batched(rows: Iterator[_Row]) -> Iterator[list[_Row]]:
    """The rows in lists far shorter than a part, since Python's objects take much more memory."""
    while batch := list(islice(rows, engine.PART_ROWS // 8 + 1)):
        yield batch


def cell_as_text(cell: object) -> str:
    """A cell as trimmed text, which is empty for None. 7.0 is 7, so that it matches the label 7."""
    if type(cell) is float:
        return str(int(cell)) if cell.is_integer() and abs(cell) < _WRITTEN_IN_FULL else repr(cell)
    return "" if cell is None else str(cell).strip()


def _column_as_text(column: Iterable[object]) -> ArrowArray:
    """Some cells as an Arrow array of trimmed text."""
    return pa.array([*map(cell_as_text, column)], TEXT)


def _text_of_other_cells(column: list[object]) -> ArrowArray:
    """The text of the cells that still have to be parsed. Those that are numbers are left empty."""
    return _column_as_text(cell if math.isnan(_exact_number(cell)) else None for cell in column)


def _exact_number(cell: object) -> float:
    """A cell's value if it is a number that float64 holds exactly, or else NaN."""
    if type(cell) is float or (type(cell) is int and abs(cell) <= EXACT_INTEGERS):
        return float(cell)
    return math.nan
