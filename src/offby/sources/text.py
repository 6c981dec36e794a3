"""Tables whose cells are read as text, and whose rows keep their numbers in the file."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from offby.errors import OffbyError
from offby.sources import arrays, cells
from offby.sources.header import Header
from offby.sources.streams import Stream
from offby.sources.table import Mask, Reading, Table

_CHUNK_ROWS = 1 << 16


class TextTable(Table):
    is_file = True
    row_word = "line"

    def __init__(self, stream: Stream, reading: Reading, header: Header, delimiter: str) -> None:
        self.path, self.source = stream.path, stream.name
        super().__init__(header.names)
        self._stream, self._header = stream, header
        seen = (cell for row in header.first_rows for cell in row)
        commas = delimiter == ";" or any(map(cells.has_decimal_comma, seen))
        self._style = cells.Style(reading.na, reading.decimal, delimiter, commas)
        self._lines = np.empty(0, np.intp)

    def keys(self, name: str) -> Any:
        return cells.keys(super().keys(name), name, self.place, self._style_of(name))

    def looks_numeric(self, name: str) -> bool:
        """Or is missing in all the first rows, as a forecast is before it has any history."""
        column = self.names.index(name)
        texts = {row[column] for row in self._header.first_rows}
        late = len(self._header.first_rows) > 100 and texts <= {*cells.MISSING, *self._style.na}
        return late or any(map(cells.looks_like_number, texts))

    def _as_numbers(self, name: str) -> arrays.Numbers:
        return cells.numbers(self.columns[name], name, self.place, self._style)

    def _style_of(self, name: str) -> cells.Style:
        return self._style

    def _place(self, row: int) -> str:
        return f"{self.row_word} {self._lines[row]}"

    def _found_rows(self, lines: Any) -> None:
        if len(lines) == 0:
            raise OffbyError(f"{self.source} has a header but no rows. There is nothing to score.")
        if len(self._lines) not in (0, len(lines)):
            raise OffbyError(f"{self.source} changed while it was being read. Try again.")
        self._lines = lines


class CellTable(TextTable):
    """For formats that tell numbers from text. No decimal mark applies to a true number."""

    def __init__(self, stream: Stream, reading: Reading, header: Header) -> None:
        super().__init__(stream, reading, header, ",")
        self._true_numbers: dict[str, Mask] = {}

    def _rows(self, columns: list[int]) -> Iterator[tuple[int, list[Any]]]:
        """Each row's number in the file, and its cells in these columns."""
        raise NotImplementedError

    def _read(self, names: list[str]) -> list[Any]:
        lines: list[int] = []
        texts: list[list[Any]] = [[] for _ in names]
        typed: list[list[bool]] = [[] for _ in names]
        for chunk in _chunks(self._rows([self.names.index(name) for name in names])):
            lines += [line for line, _ in chunk]
            for at, column in enumerate(zip(*(row for _, row in chunk), strict=True)):
                texts[at].append(pa.array(map(as_text, column), pa.string()))
                typed[at] += [type(cell) in (int, float) for cell in column]
        self._found_rows(np.array(lines, np.intp))
        self._true_numbers |= zip(names, map(np.array, typed), strict=True)
        return [pa.chunked_array(pieces) for pieces in texts]

    def _as_numbers(self, name: str) -> arrays.Numbers:
        text, typed = self.columns[name], self._true_numbers[name]
        plain = replace(self._style, decimal=".")
        return np.where(
            typed,
            cells.numbers(pc.if_else(typed, text, None), name, self.place, plain),
            cells.numbers(pc.if_else(typed, None, text), name, self.place, self._style),
        )

    def _style_of(self, name: str) -> cells.Style:
        return replace(self._style, decimal=".") if self._true_numbers[name].any() else self._style


def as_text(cell: Any) -> str:
    if type(cell) is float:
        return str(int(cell)) if cell.is_integer() and abs(cell) < 1e18 else repr(cell)
    return "" if cell is None else str(cell).strip()


def _chunks(rows: Iterable[Any]) -> Iterator[list[Any]]:
    rows = iter(rows)
    while chunk := [row for _, row in zip(range(_CHUNK_ROWS), rows, strict=False)]:
        yield chunk
