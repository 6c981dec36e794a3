"""Labels that spell numbers stay as written, wherever numbers would merge or change them."""

import json

import pytest
from reading import labels

import offby
from offby.read.columns import Label, read_columns
from offby.read.frames import open_tables
from offby.read.table import ReadOptions

pytestmark = pytest.mark.usefixtures("parts")

MANY = [f"{n}.25" for n in range(20, 60)]


def file_of(write, cells, name="data.csv"):
    return write("key\ty\tpred\n" + "".join(f"{cell}\t1\t2\n" for cell in cells), name)


@pytest.mark.parametrize(
    "pair", [("1.1", "1.10"), ("7", "7.0"), ("1e3", "1000"), ("+4", "4"), ("$5", "€5")]
)
@pytest.mark.parametrize("between", [[], MANY])
def test_two_spellings_of_a_number_are_two_labels(pair, between, write):
    cells = [pair[0]] * 9 + between + [pair[1]] * 9
    assert labels(file_of(write, cells)) == cells


@pytest.mark.parametrize(
    "cells",
    [["1.9"] * 9 + ["1.10"], ["1E5", "2E3"], [f"+4412345678{n}" for n in range(10, 40)]],
)
def test_names_are_not_respelled(cells, write):
    assert labels(file_of(write, cells)) == cells


@pytest.mark.parametrize(
    "cells",
    [
        ["1.0", "2.0", "2.5"],
        ["0.10", "0.50", "0.90"],
        ["0.000e+00", "1.000e+00", "1.200e+01"],
        ["5.00E-01", "1.25E+00"],
        ["12.50", "3.1", *MANY],
        ["-0.0", "0.0", "1e-05", *MANY],
    ],
)
def test_measurements_are_numbers(cells, write):
    assert labels(file_of(write, cells * 3)) == [*map(float, cells * 3)]


def test_by_bands_measurements_and_lists_names(write):
    def segments(cells):
        result = offby.evaluate(file_of(write, cells), by="key", metrics="mae")
        return [estimate.segment["key"] for estimate in result.estimates[1:]]

    assert segments(["1.1", "1.2", "1.10"] * 4) == ["1.1", "1.10", "1.2"]
    assert segments(["12.50", "3.1", *MANY])[0].startswith("under ")


def test_a_label_that_is_only_shown_keeps_its_padding(write):
    def shown(cells):
        tables = open_tables(file_of(write, cells), ReadOptions())
        (store,) = read_columns(tables, [], ["key"], shown=["key"])
        return store.sample[Label("key")].to_pylist()

    assert shown(["1.10", "1.11"]) == ["1.10", "1.11"]
    assert shown(["1.5", "2"]) == [1.5, 2]
    assert shown(["1.10", *MANY]) == [1.1, *map(float, MANY)]


def test_tables_may_spell_a_key_in_their_own_ways(write):
    def together(first, second):
        return labels([file_of(write, first, "a.csv"), file_of(write, second, "b.csv")])

    assert together(["7", "8"], ["7.0", "8.0"]) == [7, 8] * 2
    assert together(["7", "8.50"], ["7.0", "8.5"]) == [7, 8.5] * 2
    assert together(["1.1", "1.2"], ["1.10", "1.2"]) == ["1.1", "1.2", "1.10", "1.2"]
    assert labels([file_of(write, ["7.50", "8"]), {"key": [7.5, 8.0]}]) == [7.5, 8] * 2


@pytest.mark.parametrize("between", [[], MANY])
def test_the_files_of_a_folder_are_one_table(between, write, tmp_path):
    file_of(write, ["1.1", *between], "part-0.csv"), file_of(write, ["1.10"], "part-1.csv")
    assert labels(tmp_path) == ["1.1", *between, "1.10"]


def test_partitions_keep_their_names(write, tmp_path):
    for version in ("1.1", "1.10"):
        (tmp_path / f"version={version}").mkdir()
        file_of(write, ["a"], f"version={version}/part-0.csv")
    assert labels(tmp_path, "version") == ["1.1", "1.10"]


def test_both_parsers_of_json_lines_spell_a_number_alike(write):
    keys = [1e-5, 1e-7, 12345678901.5, *map(float, MANY)]
    lines = [json.dumps({"key": key}) for key in keys]
    path = write("\n".join(lines) + "\n" + "\n\n".join(lines), "a.jsonl")  # blank lines: slowly
    assert labels(path) == keys * 2
