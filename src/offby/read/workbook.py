"""One sheet of an Excel workbook."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import IO, Any
from xml.etree.ElementTree import ParseError

import pyarrow as pa

from offby import limits
from offby.errors import Names, OffbyError, listed
from offby.read import cells, formulas
from offby.read.header import HeaderRow, find_header, find_lone_header
from offby.read.streams import Stream
from offby.read.table import HEAD_ROWS, Reading
from offby.read.text import CellTable, Chunk, as_text, batched
from offby.read.wanted import Wanted

_FILLED_CELL = re.compile(
    rb"""<(?:\w{1,9}:)?c\s[^<>]{0,200}?r=["']([A-Z]{1,9})(\d{1,12})["'][^<>]{0,200}(?<!/)>"""
)
_SCANNED_BYTES = 1 << 22
_SPARSEST = 20  # cells for each that is filled
_BAD_ZIP = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    RuntimeError,
    ValueError,
    KeyError,
    ParseError,
)


class SheetTable(CellTable):
    row_word = "row"

    def __init__(self, stream: Stream, reading: Reading) -> None:
        import python_calamine as calamine

        with stream.explained("a workbook", calamine.CalamineError, *_BAD_ZIP), stream.raw() as raw:
            file = io.BytesIO(raw.read(min(raw.size(), limits.WORKBOOK_BYTES)))
            if is_zipped := file.getvalue().startswith(b"PK"):
                _refuse_oversized(file, stream.name)
            file.seek(0)
            book = calamine.CalamineWorkbook.from_filelike(file)
            sheets = [s for s in book.sheets_metadata if s.typ == calamine.SheetTypeEnum.WorkSheet]
            if reading.sheet is None or (reading.lone_sheet and len(sheets) == 1):
                chosen = [s.name for s in sheets if s.visible == calamine.SheetVisibleEnum.Visible]
            else:
                chosen = [Names("sheet", (s.name for s in sheets)).find(str(reading.sheet))]
            read = (book.get_sheet_by_name(name, load_merged_cells=True) for name in chosen)
            self._sheet, header = _the_table(read, stream.name)
            self._uncalculated: dict[str, str] = {}  # by name, the first such cell of a column
            if is_zipped and self._sheet:
                addresses = formulas.uncalculated(file, self._sheet.name, header.line)
                columns = enumerate(header.names, self._sheet.start[1])
                self._uncalculated = {name: addresses[c] for c, name in columns if c in addresses}
        super().__init__(stream, reading, header.names)
        self._line, self._first_rows = header.line, header.first_rows
        self.is_empty = not self._uncalculated and not any(True for _ in self._rows())

    def _looks_numeric(self, name: str) -> bool:
        is_unknown = name in self._uncalculated and not any(self._first_cells(name))
        return is_unknown or super()._looks_numeric(name)

    def _refuse_uncalculated(self, wanted: Wanted) -> None:
        needed = [name for label, name in wanted.labels.items() if label not in wanted.optional]
        for name in (*wanted.numbers.values(), *needed):
            if name in self._uncalculated:
                raise OffbyError(
                    f"Column {name!r} of {self.source} has formulas that were never calculated, "
                    f"first in {self._uncalculated[name]}. Save it from Excel, or from "
                    "LibreOffice after Recalculate Hard, or write values in place of the formulas."
                )

    def _rows(self) -> Iterator[tuple[int, list[Any]]]:
        rows = islice(_all_rows(self._sheet), self._line, None) if self._sheet else ()
        return ((number, row) for number, row in rows if len(row) == 1 or any(map(as_text, row)))

    def _chunks(self, wanted: Wanted) -> Iterator[Chunk]:
        self._refuse_uncalculated(wanted)
        unknown = [label for label, name in wanted.labels.items() if name in self._uncalculated]
        numbers, labels = replace(wanted, labels={}), replace(wanted, numbers={})
        at, labels_at = ([*map(self._own_names.index, own.names)] for own in (numbers, labels))
        merged = self._merged(labels_at)
        for rows in batched(self._rows()):
            chunk = self._of_rows(numbers, [(n, [_value(row[c]) for c in at]) for n, row in rows])
            own = [(n, [merged.get((n, c), _value(r[c])) for c in labels_at]) for n, r in rows]
            chunk.part.update(self._of_rows(labels, own).part)
            chunk.part.update(dict.fromkeys(unknown, pa.nulls(len(rows), pa.large_string())))
            yield chunk

    def _merged(self, columns: list[int]) -> dict[tuple[int, int], Any]:
        """A label that is merged down several rows is on each. A number may be their sum."""
        left, ranges = self._sheet.start[1], self._sheet.merged_cell_ranges or ()
        ends = {(a + 1, b - left): c + 1 for (a, b), (c, _) in ranges if b - left in columns}
        found: dict[tuple[int, int], Any] = {}
        below = dict.fromkeys(columns, (0, None))
        for number, row in islice(_all_rows(self._sheet), self._line, None) if ends else ():
            for column in columns:
                if (number, column) in ends:
                    below[column] = ends[number, column], _value(row[column])
                if number <= below[column][0]:
                    found[number, column] = below[column][1]
        return found


def _the_table(sheets: Iterator[Any], source: str) -> tuple[Any, HeaderRow]:
    """The only sheet with a header above numbers. The others are notes."""
    tables: list[tuple[str, Any, HeaderRow | None]] = []
    others = tables.copy()
    for sheet in (sheet for sheet in sheets if sheet.height):
        head = islice(_all_rows(sheet), HEAD_ROWS)
        rows = [(number, [as_text(_value(cell)) for cell in row]) for number, row in head]
        header = find_header(rows) or find_lone_header(rows)
        below = (cell for row in header.first_rows for cell in row) if header else ()
        own = tables if any(map(cells.looks_like_number, below)) else others
        own.append((sheet.name, None if own else sheet, header))
    if len(found := tables or others) > 1:
        names = listed([name for name, _, _ in found])
        raise OffbyError(f"{source} has the sheets {names}. Name one with --sheet NAME.")
    name, sheet, header = found[0] if found else ("", None, HeaderRow(0, [], []))
    if header is None:
        raise OffbyError(
            f"The sheet {name!r} of {source} has no header row above its numbers. Add one, with "
            "names such as actual and predicted."
        )
    return sheet, header


def _all_rows(sheet: Any) -> Iterator[tuple[int, list[Any]]]:
    return enumerate(sheet.iter_rows(preserve_errors=True), 1)


def _value(cell: Any) -> Any:
    return cell.value if type(cell).__name__ == "CellError" else cell


def _refuse_oversized(file: IO[bytes], source: str) -> None:
    """A small file can unpack to any size, and one far-off cell makes a sheet vast."""
    with zipfile.ZipFile(file) as archive:
        size = sum(part.file_size for part in archive.infolist())
        if size > limits.WORKBOOK_BYTES:
            raise OffbyError(
                f"{source} unpacks to {size / 1e9:.1f} GB, and the limit is "
                f"{limits.WORKBOOK_BYTES / 1e9:g} GB. Save the sheet as CSV."
            )
        for part in archive.infolist():
            with archive.open(part) as content:
                letters, rows, filled = _last_cell(content)
            columns = formulas.column_number(letters)
            most = min(limits.SHEET_CELLS, limits.BLANK_CELLS + _SPARSEST * filled)
            if columns * rows > most:
                raise OffbyError(
                    f"A sheet of {source} reaches {letters.decode()}{rows} with {filled:,} cells "
                    "filled, which is too large. Clear any stray cell, or save it as CSV."
                )


def _last_cell(content: IO[bytes]) -> tuple[bytes, int, int]:
    """The last filled column and row, and about how many cells are filled."""
    letters, rows, filled, tail = b"", 0, 0, b""
    while block := content.read(_SCANNED_BYTES):
        if found := _FILLED_CELL.findall(tail + block):
            columns, numbers = map(set, zip(*found, strict=True))
            letters = max(letters, *columns, key=lambda column: (len(column), column))
            rows, filled = max(rows, *map(int, numbers)), filled + len(found)
        tail = block[-500:]
    return letters, rows, filled
