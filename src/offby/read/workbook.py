"""One sheet of an Excel workbook, as a table. Rows count from 1, as the spreadsheet shows them."""

import io
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from typing import IO, TYPE_CHECKING, Any, NamedTuple
from xml.etree.ElementTree import ParseError

import pyarrow as pa

from offby import limits
from offby.errors import NameIndex, OffbyError, listed
from offby.read import cells, formulas
from offby.read.cell_tables import CellRow, CellTable, batched, cell_as_text
from offby.read.header import HeaderRow, NumberedRow, find_header, find_lone_header
from offby.read.streams import Stream
from offby.read.table import HEAD_ROWS, ReadOptions
from offby.read.text import Chunk
from offby.read.wanted import Wanted
from offby.read.workbook_size import refuse_oversized

if TYPE_CHECKING:
    from python_calamine import CalamineSheet, CalamineWorkbook

_ZIP_SIGNATURE = b"PK"  # an .xlsx file is a zip archive, and an .xls file is not
# What a damaged archive, or the XML in it, may raise.
_DAMAGE_ERRORS = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    RuntimeError,
    ValueError,
    KeyError,
    ParseError,
)


class _CandidateSheet(NamedTuple):
    """A sheet that may hold the table."""

    name: str
    sheet: "CalamineSheet | None"  # None where it will not be read, so that its memory is freed
    header: HeaderRow | None


class SheetTable(CellTable):
    """The sheet of a workbook that the user names, or else its only one that holds a table."""

    row_word = "row"

    def __init__(self, stream: Stream, reading: ReadOptions) -> None:
        import python_calamine as calamine

        with (
            stream.explaining_failures("a workbook", calamine.CalamineError, *_DAMAGE_ERRORS),
            stream.open_raw() as raw,
        ):
            file = io.BytesIO(raw.read(min(raw.size(), limits.WORKBOOK_BYTES)))
            is_zipped = file.getvalue().startswith(_ZIP_SIGNATURE)
            if is_zipped:
                refuse_oversized(file, stream.name)
            file.seek(0)
            book = calamine.CalamineWorkbook.from_filelike(file)
            names = _sheets_to_search(book, reading)
            sheets = (book.get_sheet_by_name(name, load_merged_cells=True) for name in names)
            self._sheet, header = _sheet_with_the_table(sheets, stream.name)
            # By column, the address of its first formula that was never calculated.
            self._uncalculated: dict[str, str] = {}
            if is_zipped and self._sheet is not None:
                self._uncalculated = _uncalculated_columns(file, self._sheet, header)
        super().__init__(stream, reading, header.names)
        self._header_row, self._first_rows = header.line, header.first_rows
        self.is_empty = not self._uncalculated and next(self._data_rows(), None) is None

    def _stored_looks_numeric(self, name: str) -> bool:
        """Whether a column seems to hold numbers.

        One of uncalculated formulas with no values does, so that it is refused and not passed over.
        """
        if name in self._uncalculated and not any(self._first_cells(name)):
            return True
        return super()._stored_looks_numeric(name)

    def _chunks(self, wanted: Wanted) -> Iterator[Chunk]:
        """The wanted columns of all the rows, a batch at a time.

        Numbers and labels are read apart, as only a label is repeated down its merged cells. An
        optional label of uncalculated formulas is left blank.
        """
        self._refuse_uncalculated(wanted)
        blank = [label for label, name in wanted.labels.items() if name in self._uncalculated]
        numbers, labels = replace(wanted, labels={}), replace(wanted, numbers={})
        number_columns = [self._stored_names.index(name) for name in numbers.names]
        label_columns = [self._stored_names.index(name) for name in labels.names]
        merged = self._merged_values(label_columns)
        for rows in batched(self._data_rows()):
            number_rows = [(n, [_value(row[c]) for c in number_columns]) for n, row in rows]
            label_rows = [
                (n, [merged.get((n, c), _value(row[c])) for c in label_columns]) for n, row in rows
            ]
            chunk = self._chunk_of_rows(numbers, number_rows)
            chunk.part.update(self._chunk_of_rows(labels, label_rows).part)
            chunk.part.update(dict.fromkeys(blank, pa.nulls(len(rows), pa.large_string())))
            yield chunk

    def _refuse_uncalculated(self, wanted: Wanted) -> None:
        """Refuse a needed column of formulas that were never calculated: its values are false."""
        keys = [name for label, name in wanted.labels.items() if label not in wanted.optional]
        for name in (*wanted.numbers.values(), *keys):
            if name in self._uncalculated:
                raise OffbyError(
                    f"Column {name!r} of {self.source} has formulas that were never calculated, "
                    f"first in {self._uncalculated[name]}. Save it from Excel, or from "
                    "LibreOffice after Recalculate Hard, or write values in place of the formulas."
                )

    def _rows_below_header(self) -> Iterator[CellRow]:
        """Every row below the header, even a blank one. An empty workbook has none."""
        if self._sheet is None:
            return iter(())
        return islice(_numbered_rows(self._sheet), self._header_row, None)

    def _data_rows(self) -> Iterator[CellRow]:
        """The rows below the header that are not blank. In a single column, a blank is kept."""
        for number, row in self._rows_below_header():
            if len(row) == 1 or any(map(cell_as_text, row)):
                yield number, row

    def _merged_values(self, columns: list[int]) -> dict[tuple[int, int], object]:
        """The value on each row of the cells that are merged down these columns, by row and column.

        A merged label is true of each of its rows. A merged number may be their sum, so is not.
        """
        last_rows = _merged_ranges(self._sheet, columns) if self._sheet is not None else {}
        if not last_rows:
            return {}
        values: dict[tuple[int, int], object] = {}
        # For each column, the last row and the value of the latest range to have started.
        latest: dict[int, tuple[int, object]] = dict.fromkeys(columns, (0, None))
        for number, row in self._rows_below_header():
            for column in columns:
                if (number, column) in last_rows:
                    latest[column] = last_rows[number, column], _value(row[column])
                last_row, value = latest[column]
                if number <= last_row:
                    values[number, column] = value
        return values


def _sheets_to_search(book: "CalamineWorkbook", reading: ReadOptions) -> list[str]:
    """The names of the sheets that may hold the table: the one named, or else all the visible."""
    from python_calamine import SheetTypeEnum, SheetVisibleEnum

    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if reading.sheet is None or (reading.lone_sheet and len(sheets) == 1):
        return [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    return [NameIndex("sheet", (sheet.name for sheet in sheets)).find(str(reading.sheet))]


def _sheet_with_the_table(
    sheets: "Iterator[CalamineSheet]", source: str
) -> "tuple[CalamineSheet | None, HeaderRow]":
    """The only sheet with a header above numbers, and that header. The others are notes.

    Where none has numbers, it is the only sheet that is not empty. Several are refused, and an
    empty workbook gives no sheet.
    """
    with_numbers: list[_CandidateSheet] = []
    without_numbers: list[_CandidateSheet] = []
    for sheet in sheets:
        if not sheet.height:
            continue
        header = _header_of(sheet)
        cells_below = chain.from_iterable(header.first_rows if header else ())
        group = with_numbers if any(map(cells.looks_like_number, cells_below)) else without_numbers
        group.append(_CandidateSheet(sheet.name, None if group else sheet, header))
    candidates = with_numbers or without_numbers
    if not candidates:
        return None, HeaderRow(0, [], [])
    if len(candidates) > 1:
        names = listed([candidate.name for candidate in candidates])
        raise OffbyError(f"{source} has the sheets {names}. Name one with --sheet NAME.")
    (chosen,) = candidates
    if chosen.header is None:
        raise OffbyError(
            f"The sheet {chosen.name!r} of {source} has no header row above its numbers. Add one, "
            "with names such as actual and predicted."
        )
    return chosen.sheet, chosen.header


def _header_of(sheet: "CalamineSheet") -> HeaderRow | None:
    """The header among a sheet's first rows, or None if it has none."""
    rows = [
        NumberedRow(number, [cell_as_text(_value(cell)) for cell in row])
        for number, row in islice(_numbered_rows(sheet), HEAD_ROWS)
    ]
    return find_header(rows) or find_lone_header(rows)


def _uncalculated_columns(
    file: IO[bytes], sheet: "CalamineSheet", header: HeaderRow
) -> dict[str, str]:
    """The name of each column with uncalculated formulas, and the address of its first."""
    addresses = formulas.first_uncalculated(file, sheet.name, header.line)
    columns = enumerate(header.names, _first_column(sheet))
    return {name: addresses[column] for column, name in columns if column in addresses}


def _merged_ranges(sheet: "CalamineSheet", columns: Sequence[int]) -> dict[tuple[int, int], int]:
    """The last row of each merged range in these columns, by its first row and its column."""
    first_column = _first_column(sheet)
    last_rows = {}
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():  # these count from 0
        column = left - first_column
        if column in columns:
            last_rows[top + 1, column] = bottom + 1
    return last_rows


def _first_column(sheet: "CalamineSheet") -> int:
    """The position of a sheet's first filled column, at which calamine starts each row."""
    assert sheet.start is not None  # only an empty sheet has no start
    return sheet.start[1]


def _numbered_rows(sheet: "CalamineSheet") -> Iterator[CellRow]:
    """All a sheet's rows with their numbers. Errors are kept, so that none passes for a blank."""
    return enumerate(sheet.iter_rows(preserve_errors=True), 1)


def _value(cell: Any) -> object:
    """A cell's value, with an error as the text that the spreadsheet shows, such as #DIV/0!."""
    return cell.value if type(cell).__name__ == "CellError" else cell
