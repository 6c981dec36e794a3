"""Files as people save them give the clean file's result, or a message with the place."""

from datetime import date

import pytest

import offby

CLEAN = "name,actual,predicted\nå,1200.5,1100\nb,-3,4.25\nc,10,12\n"
MAE = (100.5 + 7.25 + 2) / 3
SAME = {
    "clean": (CLEAN, {}),
    "Windows": ("\ufeff" + CLEAN.replace("\n", "\r\n"), {}),
    "old Mac": (CLEAN.replace("\n", "\r"), {}),
    "no last newline": (CLEAN.rstrip(), {}),
    "tabs": (CLEAN.replace(",", "\t"), {}),
    "bars": (CLEAN.replace(",", "|"), {}),
    "spaces": (CLEAN.replace(",", " , "), {}),
    "decimal commas": (CLEAN.replace(",", ";").replace(".", ","), {}),
    "title": ("Forecast review, March\n\n" + CLEAN, {}),
    "padded title": ("Forecast review,,\n,,\n" + CLEAN, {}),
    "blank rows": (CLEAN.replace("\nb", "\n\n,,\n  \nb") + "\n\n", {}),
    "empty last column": (CLEAN.replace("\n", ",\n"), {}),
    "quoted line break": (CLEAN.replace("b,", '"b,\n""x""",'), {}),
    "money": (CLEAN.replace("1200.5", '"$1,200.50"').replace("-3", "($3.00)"), {}),
    "typographic": (CLEAN.replace("1200.5", "1\u202f200.5").replace("-3", "−3"), {}),
    "thousands, told": (
        CLEAN.replace("1100", '"1,100"').replace("4.25", "4.250"),
        {"decimal": "."},
    ),
    "cp1252": (CLEAN.encode("cp1252"), {"encoding": "cp1252"}),
    "UTF-16": (CLEAN.encode("utf-16"), {"encoding": "utf-16"}),
}
REFUSED = {
    "empty": ("", "is empty"),
    "header only": ("actual,predicted\n", "no rows"),
    "header without newline": ("actual,predicted", "no rows"),
    "no header": ("1,2\n3,4\n", "no header"),
    "one column": ("actual\n1\n", "two or more columns"),
    "text": (
        CLEAN.replace("\nc,10", "\n\nc,ten"),
        "'actual' is not a number in 1 row: 'ten' at line 5.*--na",
    ),
    "infinite": (CLEAN.replace("12\n", "inf\n"), "infinite in 1 row, at line 4"),
    "no prediction": (CLEAN.replace("4.25", "NA"), "missing in 1 row, at line 3"),
    "short row": (
        CLEAN.replace("b,-3", "-3"),
        "Line 3 of data.csv has 2 cells where the header has 3",
    ),
    "long row": (CLEAN.replace("1200.5", "1,200.5"), "Line 2 of data.csv has 4 cells"),
    "open quote": (CLEAN.replace("b,", '"b,'), "Line 3"),
    "thousands or decimals": (
        'actual,predicted\n"1,200",900\n5,6\n',
        "'1,200' at line 2.*--decimal",
    ),
    "points among semicolons": ("actual;predicted\n1.200;900\n5;6\n", "1.2 or 1200"),
    "totals": (CLEAN + "Total,1207.5,1116.25\n", "line 5.*totals row"),
    "same name twice": ("actual,predicted,predicted\n1,2,3\n", "More than one column"),
    "other encoding": (CLEAN.encode("cp1252"), "not utf-8 text.*--encoding"),
    "other encoding further on": (
        (CLEAN + "d,1,2\n" * 9000).encode() + b"\xe5,1,2\n",
        "not utf-8 text",
    ),
    "binary": (bytes(range(256)), "not utf-8 text"),
}


@pytest.mark.parametrize("case", SAME)
def test_same_result_as_the_clean_file(case, write):
    content, options = SAME[case]
    result = offby.evaluate(write(content), **options)
    assert (result.rows.read, result.estimate("mae").value) == (3, pytest.approx(MAE))


@pytest.mark.parametrize("case", REFUSED)
def test_refusal_names_cause_and_place(case, write):
    content, message = REFUSED[case]
    with pytest.raises(offby.OffbyError, match=message):
        offby.evaluate(write(content), actual="actual", predicted="predicted")


def test_own_markers_of_missing_values(write):
    result = offby.evaluate(write(CLEAN + "d,MISSING,3\ne,-999,3\n"), na=["MISSING", "-999"])
    assert result.rows.left_out == {"no actual value": 2}


def test_labels_keep_their_spelling(write):
    result = offby.evaluate(write("zip,area,y,pred\n007,NA,1,2\n7,EU,1,3\n"), by=["zip", "area"])
    assert {label for e in result.estimates for label in e.segment.values()} == {
        "007",
        "7",
        "NA",
        "EU",
    }


def test_a_late_odd_value_is_found_on_its_line(write):
    path = write("y,pred\n" + "1234567,7654321\n" * 400_000 + "\n1,oops\n")
    with pytest.raises(offby.OffbyError, match="'oops' at line 400003"):
        offby.evaluate(path)


@pytest.mark.parametrize(
    "spelling", ["%d/%m/%Y", "%m/%d/%Y %H:%M", "%d.%m.%Y", "%d-%b-%Y", "%B %d, %Y", "%Y/%m/%d"]
)
def test_dates_as_spreadsheets_save_them(write, spelling):
    rows = "".join(f'"{date(2024, m, d):{spelling}}",1,{m + 1}\n' for m, d in ((2, 1), (1, 31)))
    worst = offby.evaluate(write("day,y,pred\n" + rows), time="day").profiles["pred"].worst_rows
    assert [row.labels["day"] for row in worst] == ["2024-02-01", "2024-01-31"]


@pytest.mark.parametrize(
    ("days", "odd"), [(("01/02/2024", "03/02/2024"), 2), (("2024-02-01", "soon"), 3)]
)
def test_dates_that_are_ambiguous_or_mixed_cannot_order_rows(write, days, odd):
    with pytest.raises(offby.OffbyError, match=f"only one way.*at line {odd}"):
        offby.evaluate(write("day,y,pred\n{},1,2\n{},2,4\n".format(*days)), time="day")


def test_two_encodings_of_an_accent_are_one_label(write):
    result = offby.evaluate(write("town,y,pred\nN\u00eemes,1,2\nNi\u0302mes,1,3\n"), by="town")
    assert result.estimate("mae", segment={"town": "Nîmes"}).n == 2


def test_odd_characters_in_a_file_name_are_not_a_pattern(write):
    write("y,pred\n1,100\n", "run1.csv")
    assert offby.evaluate(write("y,pred\n1,2\n", "run[1].csv")).estimate("mae").value == 1


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("a.parquet", "cannot be read as Parquet"),
        ("a.xlsx", "not CSV or Parquet"),
        ("a.csv.gz", "cannot be read as CSV"),
    ],
)
def test_a_file_that_is_not_what_it_says(write, name, message):
    with pytest.raises(offby.OffbyError, match=message):
        offby.evaluate(write(CLEAN, name))


def test_an_address_is_never_fetched():
    with pytest.raises(offby.OffbyError, match="no file"):
        offby.evaluate("http://127.0.0.1:9/data.parquet")
