"""Keys label every row as its column does, in any part and any process."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from preparing import labels, prepared, rows

import offby
from offby import limits
from offby.prepare import keys
from offby.prepare.values import hashed

pytestmark = pytest.mark.usefixtures("parts")
PART_ROWS = 40


def by(values, name="segment"):
    size = len(values)
    found = prepared(actual=np.arange(size), predicted=np.ones(size), by={name: values})
    return found, found.schema.by[0]


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([2, 10, 1], ["1", "2", "10"]),
        ([True, False, True], ["false", "true"]),
        (np.array(["b", 1, None], object), ["1", "b", "(missing)"]),
        (np.array([0.1, 0.3, 0.1], "f4"), ["0.1", "0.3"]),
        (np.array([0.0, -0.0, np.nan, 1.5]), ["0", "1.5", "(missing)"]),
        (np.array([2**64 - 1, 3], "u8"), ["3", str(2**64 - 1)]),
        (np.array([-128, 127], "i1"), ["-128", "127"]),
        ([None, None], ["(missing)"]),
        (["N\u00eemes", "Ni\u0302mes"], ["Nîmes"]),
        ([20240131, 20240201, 20240131], ["2024-01-31", "2024-02-01"]),
        (pd.to_timedelta([10, 2, 2], "D"), ["2 days", "10 days"]),
        (pd.to_timedelta([10, 2], "h"), ["2:00:00", "10:00:00"]),
        (
            pd.Categorical(["high", "low", None] * 30, ["low", "mid", "high"], True),
            ["low", "high", "(missing)"],
        ),
        (pd.cut([1, 2, 9], [0, 5, 10]), ["(0, 5]", "(5, 10]"]),
        (pl.Series(["b", "a"], dtype=pl.Enum(["b", "a"])), ["b", "a"]),
    ],
)
def test_kinds_of_label(values, expected):
    found, key = by(values)
    assert key.labels["segment"].tolist() == expected
    assert set(labels(found, key)) == set(expected)


@pytest.mark.parametrize("compacted", [False, True])
@pytest.mark.parametrize(
    "spell",
    [
        lambda n: n,
        lambda n: n - 100_000,
        lambda n: n * 10**12,
        lambda n: n.astype(float),
        lambda n: np.char.add("é", n.astype(str)),
        lambda n: pd.Series(n, dtype="Int32").mask(n < 9),
    ],
)
def test_every_row_gets_its_own_label(spell, compacted, random, monkeypatch):
    if compacted:
        monkeypatch.setattr(keys, "_WIDEST_LOOKUP_TABLE", 60)
    values = spell(random.integers(200, size=300))
    found, key = by(values, "store_id")
    expected = ["(missing)" if v is pd.NA else str(v).removesuffix(".0") for v in values]
    assert labels(found, pickle.loads(pickle.dumps(key))) == labels(found, key) == expected
    assert len(key) == len(set(expected))


def test_many_numbers_are_banded_unless_they_are_codes():
    assert len(by(np.arange(50))[1]) == 50
    assert by(np.arange(51))[1].labels["segment"][0].startswith("under ")
    assert by(np.arange(13) / 2)[1].labels["segment"][0].startswith("under ")
    assert len(by(np.arange(51), "zip")[1]) == 51


def test_too_many_segments_are_refused(monkeypatch):
    monkeypatch.setattr(limits, "SEGMENTS", 100)
    assert len(by(np.arange(100).astype(str))[1]) == 100
    with pytest.raises(offby.OffbyError, match="by takes at most 100"):
        by(np.arange(101).astype(str))


@pytest.mark.parametrize(
    ("step", "first"),
    [
        ("1min", "2024-01-03 00:00"),
        ("1h", "2024-01-03"),
        ("1D", "week of 2024-01-01"),
        ("5D", "2024-01"),
        ("15D", "2024 Q1"),
        ("100D", "2024"),
    ],
)
def test_dates_are_grouped_into_periods(step, first):
    when = pd.date_range("2024-01-03", periods=100, freq=step, tz="Asia/Tokyo")
    assert labels(*by(when))[0] == first


@pytest.fixture
def sales(random):
    days = pd.date_range("1969-11-01", periods=150)
    shop = random.integers(120, size=150).astype(str)
    return pd.DataFrame({"day": days, "shop": shop, "y": random.normal(size=150), "pred": 0})


@pytest.mark.parametrize(
    ("grain", "spell"),
    [
        ("week", lambda day: f"week of {day.to_period('W-SUN').start_time:%Y-%m-%d}"),
        ("month", lambda day: f"{day:%Y-%m}"),
        ("quarter", lambda day: f"{day.year} Q{day.quarter}"),
        ("day", lambda day: f"{day:%Y-%m-%d}"),
    ],
)
def test_a_grain_and_a_cross(sales, grain, spell):
    found = prepared(sales, by=[f"Day:{grain}", f"shop+day:{grain}"])
    assert found.setup.by == (f"day:{grain}", f"shop+day:{grain}")
    periods = [spell(day) for day in sales.day]
    alone, crossed = pickle.loads(pickle.dumps(found.schema)).by
    assert labels(found, alone) == periods
    assert labels(found, crossed) == list(zip(sales.shop, periods, strict=True))


def test_a_column_that_has_such_a_name_wins(sales):
    found = prepared(sales.assign(**{"shop+day": "x", "horizon": "y"}), by=["shop+day", "horizon"])
    assert [len(key) for key in found.schema.by] == [1, 1]


@pytest.mark.parametrize(
    ("key", "message"),
    [
        ("day:decade", "must be one of hour, day"),
        ("shop:week", "needs dates"),
        ("shop+dya", "no column 'dya'"),
        ("horizon", "derived from a cutoff"),
    ],
)
def test_refusals_of_keys(sales, key, message):
    with pytest.raises(offby.OffbyError, match=message):
        prepared(sales, by=key)


def test_explore_skips_what_names_single_rows_or_derives_from_the_actual(sales, random):
    table = sales.assign(row=range(150), y_tier=1, size=random.normal(size=150), kind="a")
    table = table.assign(note=[f"n{n}" for n in range(150)], lists=[[1]] * 150)
    found = prepared(table, explore=True)
    assert [key.name for key in found.schema.explored] == ["day", "shop", "size", "kind"]
    assert np.array_equal(found.schema.explored[2].values(rows(found)), table["size"])


def test_a_hash_depends_only_on_the_text(random):
    texts = ["".join(random.choice(list("abé"), random.integers(1, 30))) for _ in range(300)]
    column = pa.array(texts, pa.large_string())
    hashes = hashed([column])
    assert len(set(hashes)) == len(set(texts))
    assert np.array_equal(hashed([column.dictionary_encode()]), hashes)
    assert np.array_equal(hashed([column.dictionary_encode()[7:20]]), hashes[7:20])
    assert np.array_equal(hashed([column[7:20]]), hashes[7:20])
