"""Tables whose cells are read as text, and whose rows keep their numbers in the file."""

from bisect import bisect_right
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from offby.engine import progress
from offby.engine.local import Loader, Spill
from offby.engine.parts import Part
from offby.errors import OffbyError
from offby.read import arrays, cells
from offby.read.header import Header
from offby.read.keys import as_arrow
from offby.read.streams import Stream
from offby.read.table import Mask, Reading, Table, Wanted

_CHUNK_ROWS = 1 << 16
_JUDGED_VALUES = 1000


@dataclass(frozen=True)
class Chunk:
    """Some rows. A column is text, or float64 where the reader could parse it at once."""

    lines: Any  # a range, or an array
    columns: dict[str, Any]
    true_numbers: dict[str, Mask] = field(default_factory=dict)  # no decimal mark applies to these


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
        self._marks: dict[str, str] = {}  # each column's decimal mark, once its rows settle that
        self._true_numbers: dict[str, Mask] = {}
        self._starts = [0]
        self._lines: list[range | Loader] = []

    def keys(self, name: str) -> Any:
        return self._as_keys(super().keys(name), self._true_numbers.get(name))

    def looks_numeric(self, name: str) -> bool:
        """Or is missing in all the first rows, as a forecast is before it has any history."""
        column = self.names.index(name)
        texts = {row[column] for row in self._header.first_rows}
        late = len(self._header.first_rows) > 100 and texts <= {*cells.MISSING, *self._style.na}
        return late or any(map(cells.looks_like_number, texts))

    def rough_size(self, most: int) -> float:
        return self._stream.count_lines(most)

    def key_reader(self, wanted: Wanted) -> Callable[[Any, str], Any]:
        return lambda text, column: cells.keys(text, self._style_of(wanted.keys[column]))

    def _chunks(self, names: list[str], numbers: list[str]) -> Iterator[Chunk]:
        raise NotImplementedError

    def _counted_chunks(
        self, names: list[str], numbers: list[str], spill: Spill
    ) -> Iterator[Chunk]:
        self._starts, self._lines = [0], []
        for chunk in self._chunks(names, numbers):
            if len(lines := chunk.lines):
                self._lines.append(lines if isinstance(lines, range) else spill.keep({"": lines}))
                self._starts.append(self._starts[-1] + len(lines))
                progress.tell(f"Reading {self.source}", self._starts[-1], None)
                yield chunk
        self._stream.refuse_change()
        if not self._lines:
            raise OffbyError(f"{self.source} has a header but no rows. There is nothing to score.")

    def _read(self, names: list[str]) -> list[Any]:
        chunks = list(self._counted_chunks(names, [], Spill()))
        for name in chunks[0].true_numbers:
            self._true_numbers[name] = np.concatenate([c.true_numbers[name] for c in chunks])
        pieces = ([c.columns[name] for c in chunks] for name in names)
        return [
            pa.chunked_array([p for c in own for p in getattr(c, "chunks", [c])]) for own in pieces
        ]

    def _parts(self, wanted: Wanted, spill: Spill) -> Iterator[Part]:
        only_numbers = [
            name for name in wanted.numbers.values() if name not in wanted.keys.values()
        ]
        for chunk in self._counted_chunks(wanted.names(), only_numbers, spill):

            def numbers(name: str, chunk: Chunk = chunk, start: int = self._starts[-2]) -> Any:
                column, typed = chunk.columns[name], chunk.true_numbers.get(name)
                return self._read_numbers(column, name, typed, lambda row: self.place(start + row))

            def keys(name: str, chunk: Chunk = chunk) -> Any:
                if name in chunk.true_numbers and chunk.true_numbers[name].any():
                    self._marks.setdefault(name, ".")
                return cells.labels(as_arrow(chunk.columns[name], name), self._style)

            yield wanted.part(numbers, keys)

    def _as_numbers(self, name: str) -> arrays.Numbers:
        return self._read_numbers(
            self.columns[name], name, self._true_numbers.get(name), self.place
        )

    def _read_numbers(
        self, column: Any, name: str, typed: Mask | None, place: arrays.Place
    ) -> arrays.Numbers:
        if pa.types.is_floating(column.type):
            values, mark = np.asarray(column), None
        elif typed is None:
            values, mark = cells.numbers(column, name, place, self._style_of(name))
        else:
            plain = replace(self._style, decimal=".")
            true, _ = cells.numbers(pc.if_else(typed, column, None), name, place, plain)
            rest = self._read_numbers(pc.if_else(typed, None, column), name, None, place)
            return np.where(typed, true, rest)
        if mark or (np.modf(values[:_JUDGED_VALUES])[0] > 0).any():
            self._marks.setdefault(name, mark or ".")
        return values

    def _as_keys(self, text: Any, typed: Mask | None) -> Any:
        plain = typed is not None and typed.any()
        return cells.keys(text, replace(self._style, decimal=".") if plain else self._style)

    def _style_of(self, name: str) -> cells.Style:
        return replace(self._style, decimal=self._style.decimal or self._marks.get(name))

    def _place(self, row: int) -> str:
        chunk = bisect_right(self._starts, row) - 1
        lines = self._lines[chunk]
        numbers = lines if isinstance(lines, range) else lines()[""]
        return f"{self.row_word} {numbers[row - self._starts[chunk]]}"


class CellTable(TextTable):
    """For formats that tell numbers from text."""

    def __init__(self, stream: Stream, reading: Reading, header: Header) -> None:
        super().__init__(stream, reading, header, ",")

    def _rows(self, columns: list[int]) -> Iterator[tuple[int, list[Any]]]:
        """Each row's number in the file, and its cells in these columns."""
        raise NotImplementedError

    def _chunks(self, names: list[str], numbers: list[str]) -> Iterator[Chunk]:
        rows = self._rows([self.names.index(name) for name in names])
        while chunk := list(islice(rows, _CHUNK_ROWS)):
            lines, values = zip(*chunk, strict=True)
            columns = dict(zip(names, zip(*values, strict=True), strict=True))
            with self._stream.explained("text"):  # an escape may spell half a character
                texts = {n: pa.array(map(as_text, c), pa.string()) for n, c in columns.items()}
            typed = {n: np.array([type(v) in (int, float) for v in c]) for n, c in columns.items()}
            yield Chunk(np.array(lines), texts, typed)


def as_text(cell: Any) -> str:
    if type(cell) is float:
        return str(int(cell)) if cell.is_integer() and abs(cell) < 1e18 else repr(cell)
    return "" if cell is None else str(cell).strip()
