"""Formulas in a workbook that no spreadsheet has calculated.

A library that writes a formula cannot work it out. openpyxl saves no value beside it. XlsxWriter
saves 0, and marks the workbook to be calculated on opening. A spreadsheet saves the true values,
and clears that mark. calamine shows neither a formula nor the mark, so the XML is searched here.
"""

import re
import zipfile
from collections.abc import Iterator
from typing import IO
from xml.etree import ElementTree

_NAMESPACE_PREFIX = rb"(?:\w{1,9}:)?"
_ANY_FORMULA = re.compile(rb"f[\s>/](?<=[<:]..)")  # a quick test for an <f> element
# A <c> element, with an <f> for its formula, and perhaps a <v> for its value.
_FORMULA_CELL = re.compile(
    rb"<%(ns)bc\s(?P<attributes>[^<>]{0,400})>\s*<%(ns)bf\b[^<>]{0,400}?(?:/>|>[^<]*</%(ns)bf>)"
    rb"\s*(?:<%(ns)bv\b[^<>]{0,40}(?<!/)>(?P<value>[^<]*))?" % {b"ns": _NAMESPACE_PREFIX}
)
_ADDRESS = re.compile(rb"""\br=["'](?P<letters>[A-Z]{1,3})(?P<row>\d{1,9})["']""")
_GIVES_TEXT = re.compile(rb"""\bt=["'](str|inlineStr)["']""")  # so its true value may be empty
_SCANNED_BYTES = 1 << 22


def first_uncalculated(file: IO[bytes], sheet: str, header_row: int) -> dict[int, str]:
    """The address, such as C2, of the first formula below the header with no true value.

    There is one for each column that has such a formula, by the column's position from 0.
    """
    first_blank: dict[int, str] = {}
    first_zero: dict[int, str] = {}
    calculated_columns: set[int] = set()
    with zipfile.ZipFile(file) as archive:
        member, awaits_calculation = _find_sheet(archive, sheet)
        with archive.open(member) as content:
            for cell in _formula_cells(content):
                match = _ADDRESS.search(cell["attributes"])
                if match is None or int(match["row"]) <= header_row:
                    continue
                column = column_number(match["letters"]) - 1
                address = (match["letters"] + match["row"]).decode()
                if not cell["value"] and not _GIVES_TEXT.search(cell["attributes"]):
                    first_blank.setdefault(column, address)
                elif cell["value"] == b"0" and awaits_calculation:
                    first_zero.setdefault(column, address)
                else:
                    calculated_columns.add(column)
    # Where a column has other values, the writer was given them, and its zeros may be true.
    false_zeros = {c: address for c, address in first_zero.items() if c not in calculated_columns}
    return false_zeros | first_blank


def column_number(letters: bytes) -> int:
    """The number of a spreadsheet's column from its letters: 1 for A, and 27 for AA."""
    number = 0
    for letter in letters:
        number = 26 * number + letter - ord("A") + 1
    return number


def _find_sheet(archive: zipfile.ZipFile, sheet: str) -> tuple[str, bool]:
    """The name of a sheet's XML in the archive, and whether the workbook awaits calculation."""
    # Writers differ in their case and their slashes.
    members = {name.lower().replace("\\", "/"): name for name in archive.namelist()}
    book = ElementTree.fromstring(archive.read(members["xl/workbook.xml"]))
    links = ElementTree.fromstring(archive.read(members["xl/_rels/workbook.xml.rels"]))

    entries = {entry.get("name"): entry.attrib for entry in book.iterfind(".//{*}sheet")}
    without_namespaces = {key.rpartition("}")[2]: value for key, value in entries[sheet].items()}
    targets = {link.get("Id"): link.get("Target", "") for link in links}
    target = targets[without_namespaces["id"]]
    path = "xl/" + target.lower().lstrip("/").removeprefix("xl/")  # it may be relative or absolute

    flags = (entry.get("fullCalcOnLoad") for entry in book.iterfind("{*}calcPr"))
    return members[path], any(flag in ("1", "true") for flag in flags)


def _formula_cells(content: IO[bytes]) -> Iterator[re.Match[bytes]]:
    """A match for each cell with a formula in a sheet's XML, which is read some rows at a time."""
    unfinished_row = b""
    while block := content.read(_SCANNED_BYTES):
        rows, _, unfinished_row = (unfinished_row + block).rpartition(b"row>")
        if _ANY_FORMULA.search(rows):
            yield from _FORMULA_CELL.finditer(rows)
