"""`offby calibrate --apply`: the new file, with three more columns."""

import csv
import json
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import offby

STORED = Path(__file__).parents[1] / "stored" / "schema-1-calibration.json"
ADDED = [f"calibrated_price_prediction{end}" for end in ("", "_lo_90", "_hi_90")]


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def expected(predictions):
    new = offby.load(STORED).apply(predictions)
    return np.transpose([new.prediction, new.low, new.high])


def test_every_row_and_cell_is_kept(cli, parts):
    cells = ["007", "1.50", 'a "b", c', "two\nlines", "", "NA", "é", "1e3", "Total", "2024-01-31"]
    guesses = [*map(str, range(100_000, 180_000, 10_000)), "", "9000000"]
    rows = [["", "model", "forest"], *zip(map(str, range(10)), cells, guesses, strict=True)]
    with Path("new.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)
    run = cli("calibrate", STORED, "--apply", "new.csv", "--output", "out.csv")
    with Path("out.csv").open(newline="", encoding="utf-8") as file:
        written = [*csv.reader(file)]
    assert [row[:3] for row in written] == [*map(list, rows)]
    assert written[0][3:] == ADDED
    found = [[float(cell or "nan") for cell in row[3:]] for row in written[1:]]
    np.testing.assert_array_equal(found, expected([float(cell or "nan") for cell in guesses]))
    assert "1 prediction lies outside" in run.err
    assert "blank in 1 row" in run.err


def test_parquet_keeps_its_types_and_partitions(cli):
    table = pa.table({"forest": [150_000, None], "on": [date(2024, 1, 31)] * 2, "ok": [True, None]})
    table = table.append_column("rooms", pa.array([[1, 2], []]))
    for day in "12":
        Path(f"new/day={day}").mkdir(parents=True)
        pq.write_table(table, f"new/day={day}/part-0.parquet")
    assert cli("calibrate", STORED, "--apply", "new", "--output", "out.parquet").status == 0
    written = pq.read_table("out.parquet")
    assert written.select(table.schema.names).to_pylist() == table.to_pylist() * 2
    assert written["day"].to_pylist() == [*"1122"]
    np.testing.assert_array_equal(written.select(ADDED), expected([150_000, np.nan] * 2))


def test_decimal_commas_stay(cli, write):
    new = write("forest;area\n150000,5;12,5\n")
    cli("calibrate", STORED, "--apply", new, "--output", "out.csv")
    written = pd.read_csv("out.csv", sep=";", decimal=",")
    assert written.to_numpy()[0] == pytest.approx([150_000.5, 12.5, *expected([150_000.5])[0]])


@pytest.mark.parametrize(
    ("actual", "predicted", "level", "output"),
    [
        ("price", "forest", 0.9, "out.csv"),
        ("y_true", "y_pred", 0.8, "out.parquet"),
        ("Sale Price", "prediction", 0.995, "out.tsv"),
        ("delivery_time", "xgb_pred", 0.5, "out.csv.gz"),
        ("actual", "predicted", 0.89, "out.csv"),
        ("price", "pred_v2", 0.9, "out.csv"),
    ],
)
def test_the_output_goes_back_into_a_report(cli, random, actual, predicted, level, output):
    centre = random.lognormal(5, 0.4, 2000)
    frame = pd.DataFrame({"area": centre * 7, "age": random.random(2000), predicted: 0.8 * centre})
    frame[actual] = centre * random.normal(1, 0.1, 2000)
    frame[:1000].to_csv("past.csv", index=False)
    frame[1000:].to_csv("new.csv", index=False)
    flags = "--actual", actual, "--predicted", predicted, "--level", level
    assert (
        cli("calibrate", "past.csv", *flags, "--apply", "new.csv", "--output", output).status == 0
    )
    run = cli("report", output, "--format", "json")
    assert run.status == 0, run.err
    report = offby.load(json.loads(run.out))
    assert (report.setup.actual, report.best[:10]) == (actual, "calibrated")
    assert report.estimate(f"coverage@{level}", report.best).value == pytest.approx(level, abs=0.05)


@pytest.mark.parametrize(
    ("content", "flags", "message"),
    [
        ("forest\n" + "1\n" * 30 + "soon\n", ["--output", "out.csv"], "line 32"),
        ("forest\n" + "1\n" * 30 + "inf\n", ["--output", "out.csv"], "line 32"),
        ("ridge_pred,area\n1,2\n", ["--output", "out.csv"], "no column 'forest'"),
        ("forest,a,a\n1,2,3\n", ["--output", "out.csv"], "More than one column"),
        (f"forest,{ADDED[0]}\n1,2\n", ["--output", "out.csv"], "already"),
        ("forest\n1\n", ["--output", "new.csv"], "holds data"),
        ("forest\n1\n", ["--output", "out.xlsx"], ".parquet"),
        ("forest\n1\n", ["--output", "out.csv", "--level", "0.5"], "fitted already"),
        ("forest\n1\n", [], "go together"),
    ],
)
def test_a_refusal_changes_no_file(cli, write, parts, content, flags, message):
    before = {write(content, "new.csv"): content, write("old", "out.csv"): "old"}
    run = cli("calibrate", STORED, "--apply", "new.csv", *flags)
    assert (run.status, run.out) == (2, "")
    assert message in run.err
    assert {path: path.read_text() for path in Path.cwd().iterdir()} == before


@pytest.mark.parametrize("folder", ["past", "new"])
def test_no_part_of_an_input_is_replaced(cli, write, folder):
    rows = "actual,predicted\n" + "".join(f"{n},{n + n % 3}\n" for n in range(20))
    for name in ("past", "new"):
        Path(name).mkdir()
        write(rows, f"{name}/part-0.csv"), write(rows, f"{name}/part-1.csv")
    run = cli("calibrate", "past", "--apply", "new", "--output", f"{folder}/part-1.csv")
    assert "holds data" in run.err
    assert Path(folder, "part-1.csv").read_text() == rows
