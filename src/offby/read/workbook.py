"""One sheet of an Excel workbook."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from functools import reduce
from itertools import islice
from typing import IO, Any

from offby.errors import Names, OffbyError, listed
from offby.read import limits
from offby.read.header import HEAD_ROWS, find_header, find_lone_header
from offby.read.streams import Stream
from offby.read.table import Reading
from offby.read.text import CellTable, as_text

_FILLED_CELL = re.compile(
    rb"""<(?:\w{1,9}:)?c\s[^<>]{0,200}?r=["']([A-Z]{1,9})(\d{1,12})["'][^<>]{0,200}(?<!/)>"""
)
_SCANNED_BYTES = 1 << 22
_BAD_ZIP = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError)


class SheetTable(CellTable):
    row_word = "row"

    def __init__(self, stream: Stream, reading: Reading) -> None:
        import python_calamine as calamine

        self._error = calamine.CellError
        with stream.explained("a workbook", calamine.CalamineError, *_BAD_ZIP), stream.raw() as raw:
            file = io.BytesIO(raw.read(min(raw.size(), limits.WORKBOOK_BYTES)))
            if file.getvalue().startswith(b"PK"):
                _refuse_oversized(file, stream.name)
            file.seek(0)
            book = calamine.CalamineWorkbook.from_filelike(file)
            sheets = [s for s in book.sheets_metadata if s.typ == calamine.SheetTypeEnum.WorkSheet]
            if reading.sheet is None or (reading.lone_sheet and len(sheets) == 1):
                chosen = [s.name for s in sheets if s.visible == calamine.SheetVisibleEnum.Visible]
            else:
                chosen = [Names("sheet", (s.name for s in sheets)).find(str(reading.sheet))]
            read = (book.get_sheet_by_name(name, load_merged_cells=False) for name in chosen)
            filled = list(islice((sheet for sheet in read if sheet.height), 2))
        if not filled:
            raise OffbyError(f"{stream.name} is empty. There is nothing to score.")
        if len(filled) > 1:
            raise OffbyError(
                f"{stream.name} has the sheets {listed(chosen)}. Name one with --sheet NAME."
            )
        self._sheet = filled[0]
        head = [(n, [*map(self._text, row)]) for n, row in islice(self._all_rows(), HEAD_ROWS)]
        header = find_header(head) or find_lone_header(head)
        if header is None:
            raise OffbyError(
                f"The sheet {self._sheet.name!r} of {stream.name} has no header row above its "
                "numbers. Add one, with names such as actual and predicted."
            )
        super().__init__(stream, reading, header)

    def rough_size(self, most: int) -> float:
        return 0  # it is in memory already

    def _all_rows(self) -> Iterator[tuple[int, list[Any]]]:
        return enumerate(self._sheet.iter_rows(preserve_errors=True), 1)

    def _rows(self, columns: list[int]) -> Iterator[tuple[int, list[Any]]]:
        for number, row in islice(self._all_rows(), self._header.line, None):
            if len(row) == 1 or any(map(as_text, row)):
                yield number, [self._value(row[column]) for column in columns]

    def _value(self, cell: Any) -> Any:
        return cell.value if isinstance(cell, self._error) else cell

    def _text(self, cell: Any) -> str:
        return as_text(self._value(cell))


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
                letters, rows = _last_cell(content)
            columns = reduce(lambda n, letter: 26 * n + letter - ord("@"), letters, 0)
            if columns * rows > limits.SHEET_CELLS:
                raise OffbyError(
                    f"A sheet of {source} reaches {letters.decode()}{rows}, past the limit of "
                    f"{limits.SHEET_CELLS:,} cells. Clear any stray cell, or save it as CSV."
                )


def _last_cell(content: IO[bytes]) -> tuple[bytes, int]:
    letters, rows, tail = b"", 0, b""
    while block := content.read(_SCANNED_BYTES):
        if found := _FILLED_CELL.findall(tail + block):
            columns, numbers = map(set, zip(*found, strict=True))
            letters = max(letters, *columns, key=lambda column: (len(column), column))
            rows = max(rows, *map(int, numbers))
        tail = block[-500:]
    return letters, rows
