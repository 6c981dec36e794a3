"""Formulas in a workbook that no spreadsheet has calculated.

A library that writes a formula cannot work it out. openpyxl saves no value beside it. XlsxWriter
saves 0, and marks the workbook to be calculated on opening. A spreadsheet saves the true values,
and clears that mark. calamine shows neither a formula nor the mark, so the XML is searched here.
"""

import re
import zipfile
from collections.abc import Iterator
from functools import reduce
from typing import IO
from xml.etree import ElementTree

_PREFIX = rb"(?:\w{1,9}:)?"
_ANY_FORMULA = re.compile(rb"f[\s>/](?<=[<:]..)")
_FORMULA_CELL = re.compile(
    rb"<%(ns)bc\s(?P<attributes>[^<>]{0,400})>\s*<%(ns)bf\b[^<>]{0,400}?(?:/>|>[^<]*</%(ns)bf>)"
    rb"\s*(?:<%(ns)bv\b[^<>]{0,40}(?<!/)>(?P<value>[^<]*))?" % {b"ns": _PREFIX}
)
_ADDRESS = re.compile(rb"""\br=["']([A-Z]{1,3})(\d{1,9})["']""")
_GIVES_TEXT = re.compile(rb"""\bt=["'](str|inlineStr)["']""")
_SCANNED_BYTES = 1 << 22


def uncalculated(file: IO[bytes], sheet: str, header_row: int) -> dict[int, str]:
    """By column from 0, the address of the first formula below the header with no true value."""
    blanks: dict[int, str] = {}
    zeros: dict[int, str] = {}
    calculated: set[int] = set()
    with zipfile.ZipFile(file) as archive:
        part, is_marked = _find_sheet(archive, sheet)
        with archive.open(part) as content:
            for cell in _formula_cells(content):
                address = _ADDRESS.search(cell["attributes"])
                if address is None or int(address[2]) <= header_row:
                    continue
                column, name = column_number(address[1]) - 1, (address[1] + address[2]).decode()
                if not cell["value"] and not _GIVES_TEXT.search(cell["attributes"]):
                    blanks.setdefault(column, name)
                elif cell["value"] == b"0" and is_marked:
                    zeros.setdefault(column, name)
                else:
                    calculated.add(column)  # the writer was given values, of which some may be 0
    return {column: name for column, name in zeros.items() if column not in calculated} | blanks


def column_number(letters: bytes) -> int:
    """1 for A, and 27 for AA."""
    return reduce(lambda number, letter: 26 * number + letter - ord("@"), letters, 0)


def _find_sheet(archive: zipfile.ZipFile, sheet: str) -> tuple[str, bool]:
    """The sheet's name in the archive, and whether the workbook is marked to be calculated."""
    parts = {name.lower().replace("\\", "/"): name for name in archive.namelist()}
    book = ElementTree.fromstring(archive.read(parts["xl/workbook.xml"]))
    links = ElementTree.fromstring(archive.read(parts["xl/_rels/workbook.xml.rels"]))
    entries = {entry.get("name"): entry.attrib for entry in book.iterfind(".//{*}sheet")}
    ids = {key.rpartition("}")[2]: value for key, value in entries[sheet].items()}
    target = {link.get("Id"): link.get("Target", "") for link in links}[ids["id"]]
    marks = (entry.get("fullCalcOnLoad") for entry in book.iterfind("{*}calcPr"))
    part = "xl/" + target.lower().lstrip("/").removeprefix("xl/")
    return parts[part], any(mark in ("1", "true") for mark in marks)


def _formula_cells(content: IO[bytes]) -> Iterator[re.Match[bytes]]:
    rest = b""
    while block := content.read(_SCANNED_BYTES):
        rows, _, rest = (rest + block).rpartition(b"row>")
        if _ANY_FORMULA.search(rows):
            yield from _FORMULA_CELL.finditer(rows)
