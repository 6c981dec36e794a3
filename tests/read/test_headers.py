"""A header of several rows, as pandas saves the MultiIndex of sktime's forecasts."""

import numpy as np
import pandas as pd
import pytest
from reading import read

import offby
from offby.read.frames import open_tables
from offby.read.table import ReadOptions

LEVELS = {
    "quantiles": [["y"], [0.05, 0.5, 0.95]],
    "an interval": [["y"], [0.9], ["lower", "upper"]],
    "intervals": [["sales", "cost"], [0.8, 0.95], ["lower", "upper"]],
    "targets": [["north", "south"], ["actual", "pred"]],
    "roles": [["actual", "pred"], ["north", "south"]],
}


def frame_of(levels):
    columns = pd.MultiIndex.from_product(levels)
    values = np.arange(8 * len(columns)).reshape(8, -1) + 10.5
    return pd.DataFrame(values, pd.period_range("2020-01", periods=8, freq="M"), columns)


def joined(frame):
    return {"_".join(map(str, name)): column.tolist() for name, column in frame.items()}


@pytest.mark.parametrize("case", LEVELS)
@pytest.mark.parametrize("index", ["unnamed", "named", "none", "two levels"])
def test_the_rows_are_joined(case, index, tmp_path, parts):
    frame = frame_of(LEVELS[case]).rename_axis("month" if index == "named" else None)
    if index == "two levels":
        frame = pd.concat({"a": frame}, names=["shop", "month"])
    frame.to_csv(tmp_path / "a.csv", index=index != "none")
    assert read(tmp_path / "a.csv", joined(frame)) == joined(frame)
    (table,) = open_tables(tmp_path / "a.csv", ReadOptions())
    assert table.has("month") == (index in ("named", "two levels"))


@pytest.mark.parametrize("name", ["a.csv", "a.xlsx"])
@pytest.mark.parametrize("levels", [[0.5], [0.1, 0.9]])
def test_a_row_of_levels_is_never_data(name, levels, tmp_path):
    frame = frame_of([["y"], levels]).to_timestamp()
    (frame.to_csv if name == "a.csv" else frame.to_excel)(tmp_path / name)
    assert read(tmp_path / name, joined(frame)) == joined(frame)


@pytest.mark.parametrize(
    "content",
    [
        "y,pred\n0.5,0.25\n7,8\n9,10\n",
        "id,y,pred\n,0.5,0.25\na,7,8\nb,9,10\n",
        ",y,pred\n,0.5,0.25\na,0.7,0.8\nb,0.9,0.1\n",
        "note,note,y,pred\na,b,0.5,0.25\nc,d,7,8\ne,f,9,10\n",
    ],
)
def test_a_first_row_of_small_values_is_data(content, write):
    assert read(write(content), ["y"])["y"][0] == 0.5


def test_no_title_or_row_of_data_tells_repeated_names_apart(write):
    assert read(write("note,note,y,pred\na,b,NA,NA\nc,d,7,8\ne,f,9,10"), ["y"])["y"][0] is None
    with pytest.raises(offby.OffbyError, match="More than one column is named 'y'"):
        read(write("Review,March,\ny,y,pred\n1,2,3\n4,5,6\n7,8,9\n"), ["y"])
