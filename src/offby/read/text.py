"""Tables whose cells are read as text, and whose rows keep their numbers in the file."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import chain, takewhile

import numpy as np
import pyarrow as pa

from offby.array_types import ArrowArray, Floats, Integers
from offby.engine import progress
from offby.engine.local import Loader, LocalParts, Spill
from offby.engine.parts import Part, Parts, numbers_in
from offby.read import cells, label_arrays
from offby.read.cells import MarkFit, NumberStyle
from offby.read.streams import Stream
from offby.read.table import HEAD_ROWS, ReadOptions, SourceTable
from offby.read.wanted import Number, Wanted

_LINES = "lines"  # the key under which a chunk's line numbers are kept as a part


@dataclass(frozen=True)
class CommaReading:
    """The key of a column's numbers as a decimal comma would read them, where a point differs.

    A part keeps both readings until all the column's rows have shown which is right.
    """

    column: Number


@dataclass(frozen=True)
class Chunk:
    """Some consecutive rows of a file, as they have just been read."""

    lines: range | Integers  # each row's number in the file
    part: Part
    fits: dict[Number, MarkFit] = field(default_factory=dict)  # of the numbers that came as text


class TextTable(SourceTable):
    """A file whose numbers may be text, so that each column's decimal mark has to be settled.

    A subclass gives `_first_rows`, and either `_chunks` or its own `_read_stored`.
    """

    is_file = True
    row_word = "line"  # what a place calls a row

    def __init__(self, stream: Stream, reading: ReadOptions, names: list[str]) -> None:
        self.path, self.source = stream.path, stream.name
        names = _with_index_levels(list(names))
        super().__init__(names)
        self._stream, self._reading = stream, reading
        self._stored_names = names  # in the file's order, without any partitions or arrays
        # For places: each chunk's first row, and its line numbers. The lists are shared with any
        # copy of the table, and filled in by the latest reading.
        self._chunk_starts = [0]
        self._chunk_lines: list[range | Loader] = []

    @cached_property
    def _first_rows(self) -> list[list[str]]:
        """The first rows of data as text, with a cell for each stored column."""
        raise NotImplementedError

    def _chunks(self, wanted: Wanted) -> Iterable[Chunk]:
        """All the rows of the wanted columns, in order, a chunk at a time."""
        raise NotImplementedError

    @cached_property
    def _number_style(self) -> NumberStyle:
        """How the file writes numbers, by the user's options and its first rows."""
        return NumberStyle(self._reading.na, self._reading.decimal, self._shows_decimal_commas())

    def _shows_decimal_commas(self) -> bool:
        """Whether any cell of the first rows is a number with a decimal comma."""
        return any(map(cells.has_decimal_comma, chain.from_iterable(self._first_rows)))

    def _label_style(self) -> NumberStyle:
        """How its labels may spell numbers, which is as its other columns do."""
        return self._number_style

    def _first_cells(self, name: str) -> list[str]:
        """A column's cells in the first rows, as text."""
        column = self._stored_names.index(name)
        return [row[column] for row in self._first_rows]

    def _stored_looks_numeric(self, name: str) -> bool:
        """Whether a column's first rows hold any number, or are many and all missing.

        A forecast is missing like that before it has any history.
        """
        texts = set(self._first_cells(name))
        if len(self._first_rows) > HEAD_ROWS // 2 and texts <= {*self._number_style.missing}:
            return True
        return any(map(cells.looks_like_number, texts))

    def _stored_head(self, name: str) -> ArrowArray:
        """A column's first cells as Arrow text, with null for a missing label."""
        return self._blanked_labels(pa.array(self._first_cells(name), label_arrays.TEXT))

    def _read_stored(self, wanted: Wanted, spill: Spill) -> Parts:
        """All the rows of the wanted columns, from the subclass's chunks."""
        return self._gathered(self._chunks(wanted), wanted, spill)

    def _gathered(self, chunks: Iterable[Chunk], wanted: Wanted, spill: Spill) -> Parts:
        """The chunks as parts, with each column of numbers read by the mark that fits all its rows.

        Their line numbers are kept on the way, so that a message can say where a row is.
        """
        fits = dict.fromkeys(wanted.numbers, MarkFit())
        self._chunk_starts[:], self._chunk_lines[:] = [0], []

        def recorded_parts() -> Iterator[Part]:
            """Each chunk's columns, once its fit and its line numbers have been recorded."""
            for chunk in chunks:
                if len(chunk.lines) == 0:
                    continue
                for column, fit in chunk.fits.items():
                    fits[column] = fits[column].followed_by(fit, start=self._chunk_starts[-1])
                self._record_lines(chunk.lines, spill)
                progress.tell(f"Reading {self.source}", self._chunk_starts[-1], None)
                yield chunk.part

        parts = LocalParts.gathered(recorded_parts(), spill)
        self._stream.refuse_change()
        style = self._number_style
        marks = {
            column: fits[column].settled_mark(style, name, self.place)
            for column, name in wanted.numbers.items()
        }
        if not any(fit.ambiguous for fit in fits.values()):
            return parts
        settled = parts.view(partial(_with_settled_marks, marks))
        return LocalParts(settled.loaders, parts.sizes, parts.in_memory)

    def _record_lines(self, lines: range | Integers, spill: Spill) -> None:
        """Keep the next chunk's line numbers. An array may be long, so it is kept as rows are."""
        self._chunk_lines.append(lines if isinstance(lines, range) else spill.keep({_LINES: lines}))
        self._chunk_starts.append(self._chunk_starts[-1] + len(lines))

    def _chunk(
        self,
        wanted: Wanted,
        lines: range | Integers,
        *,
        numbers: Mapping[str, Floats],
        texts: Mapping[str, ArrowArray],
    ) -> Chunk:
        """A chunk of the wanted columns, from the `numbers` parsed already and `texts` of the rest.

        Both are by the column's name in the file.
        """
        chunk = Chunk(lines, {})
        for column, name in wanted.numbers.items():
            if name in numbers:
                chunk.part[column] = numbers[name]
                continue
            fit, by_mark = cells.read_numbers(texts[name], self._number_style)
            chunk.fits[column] = fit
            if by_mark:
                chunk.part[column] = next(iter(by_mark.values()))
            else:  # the column will be refused, once all its misfits have been counted
                chunk.part[column] = np.full(len(lines), np.nan)
            if fit.ambiguous:
                chunk.part[CommaReading(column)] = by_mark[","]
        for label, name in wanted.labels.items():
            text = self._blanked_labels(texts[name].cast(label_arrays.TEXT))
            is_worth_coding = label_arrays.is_repetitive_text(text)
            chunk.part[label] = label_arrays.coded(text) if is_worth_coding else text
        return chunk

    def _blanked_labels(self, text: ArrowArray) -> ArrowArray:
        """The labels with null for an empty cell or a marker of the user's. NA may be a name."""
        return cells.blanked(text, ("", *self._reading.na))

    def _place_within(self, row: int, index: bool) -> str:
        """A row's number in the file, such as "line 7", as the latest reading recorded it."""
        chunk = bisect_right(self._chunk_starts, row) - 1
        kept = self._chunk_lines[chunk]
        lines = kept if isinstance(kept, range) else numbers_in(kept(), _LINES)
        return f"{self.row_word} {lines[row - self._chunk_starts[chunk]]}"


def _with_settled_marks(marks: dict[Number, str], _: int, part: Part) -> Part:
    """The part with one reading of each column of numbers: that by the column's decimal mark."""
    for column, mark in marks.items():
        by_comma = part.pop(CommaReading(column), part[column])
        if mark == ",":
            part[column] = by_comma
    return part


def _with_index_levels(names: list[str]) -> list[str]:
    """The names, with the blank ones of a pandas MultiIndex as `reset_index` would call them."""
    blank_count = len([*takewhile(lambda name: not name, names)])
    levels = [f"level_{number}" for number in range(blank_count)]
    is_an_index = 1 < blank_count < len(names) and set(levels).isdisjoint(names)
    return [*levels, *names[blank_count:]] if is_an_index else names
