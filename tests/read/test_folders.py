"""A folder gives all its rows, or is refused."""

import duckdb
import numpy as np
import pandas as pd
import pytest
from conftest import needed
from reading import labels, read

import offby

pytestmark = pytest.mark.usefixtures("parts")


@pytest.fixture
def folder(tmp_path):
    """Writes a row to each file. Its actual value is the file's number."""

    def fill(*names):
        for number, name in enumerate(names, 1):
            (path := tmp_path / "out" / name).parent.mkdir(parents=True, exist_ok=True)
            row = pd.DataFrame({"y": [number], "pred": [0.5]})
            if name.endswith(".json"):
                row.to_json(path, orient="records", lines=True)
            elif name.endswith((".parquet", ".parq", "_0")):
                row.to_parquet(path)
            else:
                row.to_csv(path, index=False)
        return tmp_path / "out"

    return fill


@pytest.mark.parametrize(
    "names",
    [
        ("2024/01/a.csv", "2024/02/a.csv"),
        ("a.parquet", "b.parq"),
        ("000000_0", "000001_0"),
        ("0.part", "1.part"),
        ("part-0.json", "part-1.json"),
        ("a.csv", "b.txt"),
        ("a.csv", "b"),
        ("day=1/a.csv", "day=2/a.csv"),
        ("_day=1/a.parquet", "_day=2/a.parquet"),
    ],
)
def test_every_file_is_read(names, folder):
    path = folder(*names)
    (path / "README.md").write_text("Scores of 2024, made on 1 March\n")
    (path / "settings.json").write_text('{"depth": 3, "rate": 0.1}')
    assert read(path, ["y"]) == {"y": [1, 2]}


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (("a.csv", "old/a.csv"), r"several depths, such as a\.csv and old/a\.csv"),
        (("a.csv", "a.csv.bak"), r"a\.csv\.bak in .* may be more rows, or an old copy"),
        (("a.csv", "b.csv.xz"), r"does not read b\.csv\.xz"),
        (("part-0.csv", "part-1.orc"), r"does not read part-1\.orc"),
        (("a.parquet", "_delta_log/0.json"), r"Delta.*scan_delta"),
        (("data/a.parquet", "metadata/v1.metadata.json"), "Iceberg"),
        (("day=1/a.parquet", ".hoodie/hoodie.properties"), "Hudi"),
        (("table/a.parquet", "table/_delta_log/0.json"), "Delta"),
    ],
)
def test_what_would_lose_or_add_rows_is_refused(names, message, folder):
    with pytest.raises(offby.OffbyError, match=message):
        read(folder(*names), ["y"])


def test_a_partition_of_a_table_with_a_log_is_refused(folder):
    partition = folder("day=1/hour=2/a.parquet", "_delta_log/0.json") / "day=1" / "hour=2"
    for path in (partition, partition / "a.parquet"):
        with pytest.raises(offby.OffbyError, match="Delta"):
            read(path, ["y"])


def test_each_folder_of_parts_is_one_table(tmp_path):
    frame = pd.DataFrame({"id": range(12), "day": [1, 2, 3] * 4, "y": np.arange(12.0) ** 2})
    for model, miss in (("old", frame.id), ("new", 1)):
        frame.assign(pred=frame.y + miss).to_parquet(tmp_path / model, partition_cols=["day"])
    for data in ([tmp_path / "old", tmp_path / "new"], tmp_path):
        result = offby.evaluate(data, on="id", metrics="mae")
        assert {e.model: e.value for e in result.estimates} == {"old": 5.5, "new": 1}
        assert result.profiles["old"].worst_rows[0].place.startswith("row 4 of old/day=3/")


def test_a_column_that_only_later_parts_have(folder):
    path = folder("part-0.csv")
    (path / "part-1.csv").write_text("Y,late,key\n2,5,a\n")
    expected = {"y": [1, 2], "late": [None, 5], "key": [None, "a"]}
    assert read(path, ["y", "late"], ["key"]) == expected


def test_links_are_followed_once(folder, tmp_path):
    path = folder("day=1/a.csv", "day=2/a.csv")
    (path / "day=2").rename(tmp_path / "elsewhere")
    (path / "day=2").symlink_to(tmp_path / "elsewhere")
    assert read(path, ["y"], ["day"]) == {"y": [1, 2], "day": [1, 2]}
    (path / "latest").symlink_to(tmp_path / "elsewhere")
    with pytest.raises(offby.OffbyError, match="read already"):
        read(path, ["y"])
    (path / "latest").unlink()
    (tmp_path / "elsewhere").rename(tmp_path / "gone")
    with pytest.raises(offby.OffbyError, match="day=2 is a link to nothing"):
        read(path, ["y"])


def test_empty_parts_hold_no_rows(folder):
    path = folder("part-1.csv", "part-4.parquet")
    (path / "part-0.csv").write_text("y,pred\n")
    (path / "part-2.csv").touch()
    pd.DataFrame({"y": [], "pred": []}).to_parquet(path / "part-3.parquet")
    assert read(path, ["y"]) == read(sorted(path.iterdir()), ["y"]) == {"y": [1, 2]}
    (path / "forest.csv").write_text("y,pred\n")
    with pytest.raises(offby.OffbyError, match=r"forest\.csv has a header but no rows"):
        read(path, ["y"])


def test_partitions_are_labels_as_written(folder):
    names = ["007", "02134", "7", "__HIVE_DEFAULT_PARTITION__", "a%2Fb"]
    found = labels(folder(*(f"key={name}/a.parquet" for name in names)))
    assert sorted(found, key=str) == ["007", "02134", "7", None, "a/b"]


@pytest.mark.parametrize("first", [np.float32, np.int64])
def test_partitions_of_different_types(first, tmp_path):
    for day, values in enumerate([first([1]), [2**24 + 1.5]]):
        (tmp_path / f"day={day}").mkdir()
        pd.DataFrame({"y": values}).to_parquet(tmp_path / f"day={day}" / "a.parquet")
    assert read(tmp_path, ["y"]) == {"y": [1, 2**24 + 1.5]}


@pytest.mark.parametrize(
    "writer", ["duckdb csv", "duckdb parquet", "to_csv", "to_json", "to_parquet"]
)
def test_folders_as_libraries_write_them(writer, tmp_path):
    frame = pd.DataFrame({"key": [*"aabbcc"], "y": [1.0, 2, 3, 4, 5, 6], "pred": 1.5})
    if writer.startswith("duckdb"):
        options = f"format {writer.split()[1]}, partition_by key"
        duckdb.from_df(frame).query("scores", f"copy scores to '{tmp_path}/out' ({options})")
    else:
        getattr(needed("dask.dataframe").from_pandas(frame, 3), writer)(f"{tmp_path}/out")
    found = offby.evaluate(tmp_path / "out", by="key", metrics="mbe")
    assert [e.value for e in found.estimates] == [2, 0, 2, 4]
