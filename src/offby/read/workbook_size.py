"""Refuse a workbook that would fill the memory, before any of its sheets is loaded."""

import re
import zipfile
from typing import IO, NamedTuple

from offby import limits
from offby.errors import OffbyError
from offby.read.formulas import column_number

# The opening tag of a cell that is not empty, with its column's letters and its row's number.
_FILLED_CELL = re.compile(
    rb"""<(?:\w{1,9}:)?c\s[^<>]{0,200}?r=["']([A-Z]{1,9})(\d{1,12})["'][^<>]{0,200}(?<!/)>"""
)
_SCANNED_BYTES = 1 << 22
_LONGEST_TAG = 500  # bytes that are searched again, as a block may end within a tag
_SPARSEST = 20  # the most cells that a large sheet may have for each that is filled


class _SheetExtent(NamedTuple):
    """How far a sheet's filled cells reach."""

    last_column: bytes  # its letters
    last_row: int
    filled_cells: int  # roughly: a few are counted twice


def refuse_oversized(file: IO[bytes], source: str) -> None:
    """Refuse an .xlsx file that unpacks past the limit, or that has too large or sparse a sheet.

    A small file can unpack to any size, and one far-off cell makes a sheet vast.
    """
    with zipfile.ZipFile(file) as archive:
        size = sum(member.file_size for member in archive.infolist())
        if size > limits.WORKBOOK_BYTES:
            raise OffbyError(
                f"{source} unpacks to {size / 1e9:.1f} GB, and the limit is "
                f"{limits.WORKBOOK_BYTES / 1e9:g} GB. Save the sheet as CSV."
            )
        for member in archive.infolist():
            with archive.open(member) as content:
                last_column, last_row, filled_cells = _extent_of(content)
            most_cells = min(limits.SHEET_CELLS, limits.BLANK_CELLS + _SPARSEST * filled_cells)
            if column_number(last_column) * last_row > most_cells:
                raise OffbyError(
                    f"A sheet of {source} reaches {last_column.decode()}{last_row} with "
                    f"{filled_cells:,} cells filled, which is too large. Clear any stray cell, or "
                    "save it as CSV."
                )


def _extent_of(content: IO[bytes]) -> _SheetExtent:
    """The extent of the cells in a sheet's XML. Any other member of the archive has no cells."""
    last_column, last_row, filled_cells = b"", 0, 0
    overlap = b""
    while block := content.read(_SCANNED_BYTES):
        if addresses := _FILLED_CELL.findall(overlap + block):
            columns, rows = map(set, zip(*addresses, strict=True))
            last_column = max(last_column, *columns, key=lambda letters: (len(letters), letters))
            last_row = max(last_row, *map(int, rows))
            filled_cells += len(addresses)
        overlap = block[-_LONGEST_TAG:]
    return _SheetExtent(last_column, last_row, filled_cells)
