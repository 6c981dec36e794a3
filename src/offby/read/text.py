"""Tables whose cells are read as text, and whose rows keep their numbers in the file."""

import math
import operator
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice, takewhile
from typing import Any

import numpy as np
import pyarrow as pa

from offby.array_types import Numbers
from offby.engine import parts as engine
from offby.engine import progress
from offby.engine.local import Loader, LocalParts, Spill
from offby.engine.parts import Part, Parts
from offby.read import cells, labels
from offby.read.arrays import EXACT_INTEGERS
from offby.read.cells import Fit, Style
from offby.read.streams import Stream
from offby.read.table import HEAD_ROWS, Reading, SourceTable
from offby.read.wanted import Number, Wanted

_COMMA = "by a decimal comma"  # the other reading of rows in doubt, until their column is read


@dataclass(frozen=True)
class Chunk:
    """Some rows. `lines` is a range or an array of their numbers in the file."""

    lines: Any
    part: Part
    fits: dict[Number, Fit] = field(default_factory=dict)


class TextTable(SourceTable):
    is_file = True
    row_word = "line"

    def __init__(self, stream: Stream, reading: Reading, names: list[str]) -> None:
        self.path, self.source = stream.path, stream.name
        names = _with_index_levels(list(names))
        super().__init__(names)
        self._stream, self._reading, self._own_names = stream, reading, names
        # Shared with any copy, and filled in by the latest reading.
        self._starts = [0]
        self._lines: list[range | Loader] = []

    @cached_property
    def _first_rows(self) -> list[list[str]]:
        raise NotImplementedError

    def _chunks(self, wanted: Wanted) -> Iterable[Chunk]:
        raise NotImplementedError

    @cached_property
    def _number_style(self) -> Style:
        commas = any(cells.has_decimal_comma(cell) for row in self._first_rows for cell in row)
        return Style(self._reading.na, self._reading.decimal, commas)

    def _style(self) -> Style:
        return self._number_style

    def _first_cells(self, name: str) -> list[str]:
        column = self._own_names.index(name)
        return [row[column] for row in self._first_rows]

    def _looks_numeric(self, name: str) -> bool:
        """Or is missing in all the first rows, as a forecast is before it has any history."""
        texts = set(self._first_cells(name))
        late = len(self._first_rows) > HEAD_ROWS // 2 and texts <= {*self._number_style.missing}
        return late or any(map(cells.looks_like_number, texts))

    def _head(self, name: str) -> Any:
        return self._blanked(pa.array(self._first_cells(name), labels.TEXT))

    def _parts(self, wanted: Wanted, spill: Spill) -> Parts:
        return self._gathered(self._chunks(wanted), wanted, spill)

    def _gathered(self, chunks: Iterable[Chunk], wanted: Wanted, spill: Spill) -> Parts:
        fits = dict.fromkeys(wanted.numbers, Fit())
        self._starts[:], self._lines[:] = [0], []

        def pieces() -> Iterator[Part]:
            for chunk in chunks:
                if len(lines := chunk.lines):
                    fits.update(
                        {c: fits[c].then(f, self._starts[-1]) for c, f in chunk.fits.items()}
                    )
                    self._lines.append(
                        lines if isinstance(lines, range) else spill.keep({0: lines})
                    )
                    self._starts.append(self._starts[-1] + len(lines))
                    progress.tell(f"Reading {self.source}", self._starts[-1], None)
                    yield chunk.part

        parts = LocalParts.gathered(pieces(), spill)
        self._stream.refuse_change()
        style = self._number_style
        marks = {c: fits[c].mark(style, name, self.place) for c, name in wanted.numbers.items()}
        if not any(fit.doubt for fit in fits.values()):
            return parts

        def settled(_: int, part: Part) -> Part:
            other = {column: part.pop((_COMMA, column), part[column]) for column in marks}
            return part | {column: other[column] for column in marks if marks[column] == ","}

        return LocalParts(parts.view(settled).loaders, parts.sizes, parts.in_memory)

    def _chunk(self, wanted: Wanted, lines: Any, numbers: Part, texts: Part) -> Chunk:
        """By name, the `numbers` that are known already, and the `texts` that give the rest."""
        chunk = Chunk(lines, {})
        for column, name in wanted.numbers.items():
            if name in numbers:
                chunk.part[column] = numbers[name]
                continue
            chunk.fits[column], readings = cells.read(texts[name], self._number_style)
            found = [*readings.values()] or [np.full(len(lines), np.nan)]  # it will be refused
            chunk.part[column] = found[0]
            if chunk.fits[column].doubt:
                chunk.part[_COMMA, column] = found[1]
        for label, name in wanted.labels.items():
            text = self._blanked(texts[name].cast(labels.TEXT))
            chunk.part[label] = labels.coded(text) if labels.repeats(text) else text
        return chunk

    def _blanked(self, text: Any) -> Any:
        return cells.blanked(text, ("", *self._reading.na))

    def _place(self, row: int, index: bool) -> str:
        chunk = bisect_right(self._starts, row) - 1
        lines = self._lines[chunk]
        numbers = lines if isinstance(lines, range) else lines()[0]
        return f"{self.row_word} {numbers[row - self._starts[chunk]]}"


class CellTable(TextTable):
    """For formats that tell numbers from text. No decimal mark applies to their numbers."""

    def __init__(self, stream: Stream, reading: Reading, names: list[str]) -> None:
        super().__init__(stream, reading, names)
        self.cell_types: dict[str, set[type]] = {}  # by name, those that a verbatim reading has met

    def _verbatim(self, name: str, column: list[Any]) -> Any:
        """A column as text, from which `cell_types` can bring its values back."""
        texts = [*map(self._spelled, column)]
        types = {type(cell) for cell, text in zip(column, texts, strict=True) if text is not None}
        self.cell_types.setdefault(name, set()).update(types)
        return pa.array(texts, labels.TEXT)

    def _spelled(self, cell: Any) -> str | None:
        return (cell if isinstance(cell, str) else as_text(cell)) or None

    def _style(self) -> Style:
        return replace(self._number_style, decimal=None, commas_nearby=False)

    def _of_rows(self, wanted: Wanted, rows: list[tuple[int, list[Any]]]) -> Chunk:
        """Each row has its number in the file, and a cell for each wanted name."""
        columns = {name: [row[i] for _, row in rows] for i, name in enumerate(wanted.names)}
        lines = np.array([line for line, _ in rows], np.int64)
        known = {c: np.array([*map(_as_number, columns[n])]) for c, n in wanted.numbers.items()}
        written = {
            name: _texts(cell if math.isnan(_as_number(cell)) else None for cell in columns[name])
            for name in wanted.numbers.values()
        }
        chunk = self._chunk(replace(wanted, labels={}), lines, {}, written)
        for key, values in chunk.part.items():
            own = self._unmarked(known[key[1] if isinstance(key, tuple) else key])
            chunk.part[key] = np.where(np.isnan(own), values, own)
        if wanted.verbatim:
            chunk.part.update({c: self._verbatim(n, columns[n]) for c, n in wanted.labels.items()})
            return chunk
        texts = {name: _texts(columns[name]) for name in wanted.labels.values()}
        chunk.part.update(self._chunk(replace(wanted, numbers={}), lines, {}, texts).part)
        return chunk

    def _unmarked(self, values: Numbers) -> Numbers:
        """Without the numbers, such as -999, that the user says are missing."""
        marks = (cells.plain(pa.array([text]), ".") for text in self._reading.na)
        found = [mark[0] for mark in marks if mark is not None]
        return np.where(np.isin(values, found), np.nan, values) if found else values


def batched(rows: Iterator[Any]) -> Iterator[list[Any]]:
    while some := list(islice(rows, engine.PART_ROWS // 8 + 1)):
        yield some


def as_text(cell: Any) -> str:
    if type(cell) is float:
        return str(int(cell)) if cell.is_integer() and abs(cell) < 1e18 else repr(cell)
    return "" if cell is None else str(cell).strip()


def _texts(column: Iterable[Any]) -> Any:
    return pa.array([*map(as_text, column)], labels.TEXT)


def _as_number(cell: Any) -> float:
    is_exact = type(cell) is float or (type(cell) is int and abs(cell) <= EXACT_INTEGERS)
    return float(cell) if is_exact else math.nan


def _with_index_levels(names: list[str]) -> list[str]:
    """With the leading columns that pandas left unnamed called as `reset_index` would call them."""
    levels = [f"level_{number}" for number, _ in enumerate(takewhile(operator.not_, names))]
    is_an_index = 1 < len(levels) < len(names) and set(levels).isdisjoint(names)
    return [*levels, *names[len(levels) :]] if is_an_index else names
