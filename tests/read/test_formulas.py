"""A formula that no spreadsheet has calculated has no value to score."""

import zipfile

import openpyxl
import pytest
import xlsxwriter
from reading import read

import offby
from offby.read.columns import Label, read_columns
from offby.read.frames import open_tables
from offby.read.table import ReadOptions

ROWS = [["actual", "predicted", "error"], *([n, n + 1, "=1+1"] for n in range(1, 9))]


def by_openpyxl(path, rows):
    book = openpyxl.Workbook()
    book.active.append(["Notes", "=1+1"])
    sheet = book.create_sheet("R&D")
    for row in rows:
        sheet.append([None, *row])
    book.save(path)
    return path


def by_xlsxwriter(path, rows, values=()):
    with xlsxwriter.Workbook(path) as book:
        book.add_worksheet().write_row(0, 0, ["Notes"])
        sheet = book.add_worksheet("R&D")
        for number, row in enumerate(rows):
            sheet.write_row(number, 1, row)
        for number, value in enumerate(values, 1):
            sheet.write_formula(number, 3, "=1+1", None, value)
    return path


def edited(path, old, new):
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    assert any(old in content for content in parts.values())
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, content.replace(old, new))
    return path


@pytest.mark.parametrize("writer", [by_openpyxl, by_xlsxwriter])
@pytest.mark.parametrize("first", [1, 5])
def test_they_are_refused_in_a_column_in_use(writer, first, tmp_path):
    rows = [*ROWS[:first], *([y, "=2+2", error] for y, _, error in ROWS[first:])]
    with pytest.raises(offby.OffbyError, match=f"'predicted'.*never calculated.* C{first + 1}"):
        offby.evaluate(writer(tmp_path / "a.xlsx", rows), sheet="R&D", missing="drop")


@pytest.mark.parametrize("writer", [by_openpyxl, by_xlsxwriter])
def test_they_do_no_harm_in_another_column(writer, tmp_path):
    path = writer(tmp_path / "a.xlsx", ROWS)
    assert offby.evaluate(path, metrics="mae").estimates[0].value == 1
    (store,) = read_columns(open_tables(path, ReadOptions()), ["actual"], [], ["error"])
    assert store.sample[Label("error")].null_count == 8
    with pytest.raises(offby.OffbyError, match=r"'error'.*never calculated"):
        offby.evaluate(path, by="error")


def test_values_that_the_writer_was_given_are_read(tmp_path):
    path = by_xlsxwriter(tmp_path / "a.xlsx", ROWS, [0, 2] * 4)
    assert read(path, ["error"]) == {"error": [0, 2] * 4}


def test_zeros_and_empty_text_that_a_spreadsheet_calculated_are_read(tmp_path):
    path = edited(by_xlsxwriter(tmp_path / "a.xlsx", ROWS), b' fullCalcOnLoad="1"', b"")
    edited(path, b'<c r="D2"><f>1+1</f><v>0</v>', b'<c r="D2" t="str"><f>""</f><v></v>')
    assert read(path, ["error"]) == {"error": [None] + [0] * 7}
