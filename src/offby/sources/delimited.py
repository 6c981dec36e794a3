"""CSV and its relatives. Every cell is read as text, and every row keeps its line number."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from offby.errors import OffbyError
from offby.sources import arrays, cells
from offby.sources.table import Reading, Table

_HEAD_LINES = 200
_BLOCK_BYTES = 1 << 22
_TOTAL = re.compile(r"(grand )?(totals?|sum|average|mean|summe|gesamt):?", re.IGNORECASE)


@dataclass(frozen=True)
class _Layout:
    delimiter: str
    header_line: int
    names: list[str]
    first_rows: list[list[str]]


class DelimitedTable(Table):
    def __init__(self, path: Path, reading: Reading) -> None:
        self.path, self.source = path.absolute(), path.name
        self._reading = reading
        with self._explained():
            # A pipe can be read only once.
            self._file = str(path) if path.is_file() else pa.py_buffer(path.read_bytes())
            with io.TextIOWrapper(
                pa.input_stream(self._file), reading.encoding, newline=""
            ) as text:
                head = "".join(islice(text, _HEAD_LINES)).removeprefix("\ufeff")
            if "\0" in head:
                raise UnicodeError
            self._layout = _find_layout(head, path.name)
        super().__init__(self._layout.names)
        self._lines = np.empty(0, np.intp)

    def load(self, names: list[str]) -> None:
        wanted = [self.names.index(name) for name in names]
        pieces, filled = [], []
        last_row: list[str] = []
        blank_lines: list[int] = []
        with self._explained():
            for batch in self._batches(blank_lines):
                keep = _filled_rows(batch)
                filled.append(keep)
                batch = batch if keep.all() else batch.filter(keep)
                pieces.append(batch.select(wanted))
                last_row = [c[-1].as_py() for c in batch.columns] if len(batch) else last_row
        if not last_row:
            raise OffbyError(f"{self.source} has a header but no rows. There is nothing to score.")
        keep, first = np.concatenate(filled), self._layout.header_line + 1
        lines = np.arange(first, first + len(keep) + len(blank_lines))
        self._lines = np.delete(lines, np.array(blank_lines, np.intp) - first)[keep]
        table = pa.Table.from_batches(pieces)
        self.columns = dict(zip(names, map(pc.utf8_trim_whitespace, table.columns), strict=True))
        self._refuse_totals(last_row)

    def numbers(self, name: str) -> arrays.Numbers:
        return cells.numbers(self.columns[name], name, self.place, self._style())

    def keys(self, name: str) -> Any:
        return cells.keys(self.columns[name], name, self.place, self._style())

    def looks_numeric(self, name: str) -> bool:
        column = self.names.index(name)
        texts = [row[column] for row in self._layout.first_rows]
        return any(map(cells.looks_like_number, texts))

    def place(self, row: int) -> str:
        return f"line {self._lines[row]}"

    def _style(self) -> cells.Style:
        return cells.Style(self._reading.na, self._reading.decimal, self._layout.delimiter)

    def _batches(self, blank_lines: list[int]) -> Iterator[Any]:
        ragged: list[Any] = []

        def on_ragged_row(row: Any) -> str:
            if row.text.strip(f" \t\x1a{self._layout.delimiter}"):
                ragged.append(row)
                return "error"
            blank_lines.append(row.number)
            return "skip"

        fields = [str(column) for column in range(len(self.names))]
        try:
            yield from arrow_csv.open_csv(
                pa.input_stream(self._file),
                arrow_csv.ReadOptions(
                    use_threads=False,  # or a bad row's number is not known
                    block_size=_BLOCK_BYTES,
                    skip_rows=self._layout.header_line,
                    column_names=fields,
                    encoding=self._reading.encoding,
                ),
                arrow_csv.ParseOptions(
                    delimiter=self._layout.delimiter,
                    newlines_in_values=True,
                    ignore_empty_lines=False,
                    invalid_row_handler=on_ragged_row,
                ),
                arrow_csv.ConvertOptions(column_types=dict.fromkeys(fields, pa.string())),
            )
        except pa.ArrowInvalid as problem:
            if ragged:
                row = ragged[0]
                raise OffbyError(
                    f"Line {row.number} of {self.source} has {row.actual_columns} cells where "
                    f"the header has {row.expected_columns}: {row.text[:60]!r}. Correct or remove "
                    f"it, and put quotes round any cell that holds {self._layout.delimiter!r}."
                ) from None
            if "UTF8" in str(problem):
                raise UnicodeError from None
            if self._layout.first_rows:
                raise

    def _refuse_totals(self, last_row: list[str]) -> None:
        """A spreadsheet's totals row would be scored as one huge prediction."""
        for column, text in enumerate(last_row):
            seen_above = any(row[column] == text.strip() for row in self._layout.first_rows[:-1])
            if _TOTAL.fullmatch(text.strip()) and not seen_above:
                raise OffbyError(
                    f"The last row of {self.source} ({self.place(-1)}) is labelled {text!r}, so "
                    "it looks like a totals row. Remove it or, if it is data, relabel it."
                )

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except UnicodeError:
            raise OffbyError(
                f"{self.source} is not {self._reading.encoding} text. Save it as CSV in UTF-8, or "
                "name its encoding, as in --encoding cp1252 or --encoding utf-16."
            ) from None
        except LookupError:
            raise OffbyError(f"There is no text encoding {self._reading.encoding!r}.") from None
        except (OSError, csv.Error, pa.ArrowException) as problem:
            raise OffbyError(f"{self.source} cannot be read as CSV: {problem}") from None


def _filled_rows(batch: Any) -> Any:
    filled = np.zeros(len(batch), bool)
    for column in batch.columns:
        filled |= np.asarray(pc.binary_length(pc.utf8_trim_whitespace(column))) > 0
        if filled.all():
            break
    return filled


def _find_layout(head: str, source: str) -> _Layout:
    """Choose the delimiter that splits the first lines most evenly, and skip any title rows."""
    if not head.strip():
        raise OffbyError(f"{source} is empty. There is nothing to score.")
    layouts = filter(None, (_layout_with(delimiter, head) for delimiter in "\t;|,"))
    layout = max(layouts, key=lambda found: len(found.first_rows), default=None)
    if layout is None:
        raise OffbyError(
            f"{source} has no header row that names two or more columns. Add one, such as "
            "actual,predicted, and separate cells with commas, semicolons, tabs or bars."
        )
    return layout


def _layout_with(delimiter: str, head: str) -> _Layout | None:
    reader = csv.reader(io.StringIO(head, newline=""), delimiter=delimiter)
    rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
    rows = [(line, row) for line, row in rows if sum(map(bool, row)) > 1]
    if not rows:
        return None
    width = Counter(len(row) for _, row in rows).most_common(1)[0][0]
    full = [(line, row) for line, row in rows if len(row) == width]
    # A title fills few cells. Whatever is skipped must hold no number, or it might be data.
    line, names = next((h for h in full if 2 * sum(map(bool, h[1])) > width), full[0])
    if _holds_number(names) or any(_holds_number(row) for at, row in full if at < line):
        line, names = rows[0]
    if all(cells.looks_like_number(name) for name in names if name):
        return None
    below = [row for at, row in rows if at > line and len(row) == len(names)]
    return _Layout(delimiter, line, names, below)


def _holds_number(row: list[str]) -> bool:
    return any(map(cells.looks_like_number, row))
