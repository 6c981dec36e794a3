"""Files as people save them give the clean file's result, or a message with the place."""

import csv
import io
from datetime import date

import pandas as pd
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
    "accounts": ('actual,predicted\n"R$ 1,200.50","₹1,100.0"\n$ (3.00),4.25 kr\n$ -,2 EUR', {}),
    "numbers in the title": ("Year,2024,12\n" + CLEAN, {}),
    "typographic": (CLEAN.replace("1200.5", "1\u202f200.5").replace("-3", "−3"), {}),
    "thousands, told": (
        CLEAN.replace("1100", '"1,100"').replace("4.25", "4.250"),
        {"decimal": "."},
    ),
    "title of two cells": (
        "Forecast review,March\nactual,predicted\n1200.5,1100\n-3,4.25\n10,12",
        {},
    ),
    "Excel's hint": ("sep=;\n" + CLEAN.replace(",", ";"), {}),
    "pandas index": (",actual,predicted\n0,1200.5,1100\n1,-3,4.25\n2,10,12", {}),
    "R row names": ('"actual"\t"predicted"\n"1"\t1200.5\t1100\n"2"\t-3\t4.25\n"3"\t10\t12', {}),
    "separator after each row": ("actual,predicted\n1200.5,1100,\n-3,4.25,\n10,12,\n", {}),
    "long text": (CLEAN.replace("å", "å" * 300_000), {}),
    "cp1252": (CLEAN.encode("cp1252"), {"encoding": "cp1252"}),
    "UTF-16": (CLEAN.encode("utf-16"), {"encoding": "utf-16"}),
}
REFUSED = {
    "empty": ("", "is empty"),
    "header only": ("actual,predicted\n", "no rows"),
    "header without newline": ("actual,predicted", "no rows"),
    "no header": ("1,2\n3,4\n", "no header"),
    "one column": ("actual\n1\n", "no column 'predicted'"),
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
    "totals that do not add up": (CLEAN + "Total,5000,5000\n", "line 5.*totals row"),
    "stale subtotal": (CLEAN.replace("b,", "Subtotal,"), "line 3.*totals row"),
    "points beside decimal commas": ("actual\tpredicted\n1.234\t1.198,5\n9\t8", "1.234 or 1234"),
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


NORTH, SOUTH = "North,10,11\nNorth,20,24\n", "South,7,5\nSouth,90,99\n"
TOTALS = {
    "last": (NORTH + SOUTH + "TOTAL:,127,139\n", 1),
    "first": ("Grand total,127,139\n" + NORTH + SOUTH, 1),
    "rounded mean": (NORTH + SOUTH + "Average,31.8,34.8\n", 1),
    "sum and mean": (NORTH + SOUTH + "\nSumme,127,139\nMean,31.75,34.75\n", 2),
    "only the actuals": (NORTH + SOUTH + "Total,127,\n", 1),
    "subtotals": (f"{NORTH}North Total,30,35\n{SOUTH}South Total,97,104\nGrand Total,127,139", 3),
    "subtotals above": (f"Subtotal,30,35\n{NORTH}Subtotal,97,104\n{SOUTH}", 2),
    "statistics": (NORTH + SOUTH + "Total,127,139\nMin,7,5\nCount,4,4\n", 3),
    "a footer": (NORTH + SOUTH + "Total,127,139\nSource: ERP,,\n", 2),
    "a grade": ("Average,10,11\nTotal Wine,20,24\nAverage,7,5\nGood,90,99\n", 0),
}


@pytest.mark.parametrize("case", TOTALS)
def test_totals_rows_are_left_out(case, write):
    rows, totals = TOTALS[case]
    path = write("area,y,pred\n" + rows)
    for data in (path, pd.read_csv(path)):
        result = offby.evaluate(data, by="area")
        assert (result.estimate("mae").value, result.rows.read - result.rows.scored) == (4, totals)


@pytest.mark.parametrize("label", ["Total", "", "Yhteensä"])
def test_a_total_under_a_long_column_of_dates(label, write):
    days = pd.date_range("2000-01-01", periods=11_000, freq="h")
    rows = "".join(f"{day},{2 + i % 2},4\n" for i, day in enumerate(days))
    result = offby.evaluate(write(f"day,y,pred\n{rows}{label},27500,44000\n"), time="day")
    assert (result.estimate("mae").value, result.rows.left_out) == (1.5, {"totals row": 1})


def test_random_dialects_give_the_clean_result(write, random):
    for _ in range(150):
        values = (random.normal(size=(8, 2)) * 10.0 ** random.integers(7)).round(2)
        point, group = random.choice([(".", ","), (",", "."), (",", " "), (".", ""), (".", "'")])
        form = random.choice(["{}", " {} ", "{} €", "${}"]) if values.min() > 0 else "{}"
        marks = str.maketrans({".": str(point), ",": str(group)})
        rows = [["Forecast", "note", "Actual"]]
        rows += [
            [*(form.format(f"{v:,.2f}".translate(marks)) for v in row)] for row in values.tolist()
        ]
        for row in rows[1:]:
            row.insert(1, random.choice(["a", "b; c", "d, e", 'f "g"', "h\ni", "j|k", ""]))
        rows.insert(random.integers(9), [""] * random.choice([0, 3]))
        text = io.StringIO()
        csv.writer(
            text,
            delimiter=random.choice(list(",;\t|")),
            lineterminator=random.choice(["\n", "\r\n"]),
            quoting=random.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]).item(),
        ).writerows([["Review of 2024"]] * random.integers(2) + rows)
        found = offby.evaluate(write(text.getvalue()), metrics="mbe").estimates[0].value
        assert found == pytest.approx((values[:, 1] - values[:, 0]).mean()), text.getvalue()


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
        ("a.xlsx", "cannot be read as a workbook"),
        ("a.csv.gz", "cannot be read as CSV"),
    ],
)
def test_a_file_that_is_not_what_it_says(write, name, message):
    with pytest.raises(offby.OffbyError, match=message):
        offby.evaluate(write(CLEAN, name))


def test_an_address_is_never_fetched():
    with pytest.raises(offby.OffbyError, match="no file"):
        offby.evaluate("http://127.0.0.1:9/data.parquet")
