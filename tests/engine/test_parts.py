"""The operations of the local engine, against plain NumPy."""

import pickle

import numpy as np
import pyarrow as pa
import pytest

from offby.engine.local import LocalParts
from offby.engine.parts import compact, joined, stable_order
from offby.engine.store import ROW, Store

pytestmark = pytest.mark.usefixtures("parts")


@pytest.fixture
def rows(random):
    return {"x": random.integers(9, size=23) / 2, "key": pa.array(map(str, range(23)))}


def whole(store):
    return joined(store.parts.per_part(lambda _, part: part))


def test_a_view_takes_no_pass_and_keeps_nothing(rows):
    calls = []
    store = Store(LocalParts.sliced(rows))
    view = store.view(lambda part, start: calls.append(start) or {"x": part["x"] + 1})
    assert (len(view), calls, view.parts.in_memory) == (23, [], True)
    for uses in (1, 2):
        assert (whole(view)["x"] == rows["x"] + 1).all()
        assert sorted(calls) == sorted(store.starts[:-1] * uses)


def test_new_columns_are_computed_once(rows, parts):
    calls = []
    store = Store(LocalParts.sliced(rows))
    found = store.assign(lambda part, start: calls.append(start) or {"twice": 2 * part["x"]})
    assert (whole(found)["twice"] == 2 * whole(found)["x"]).all()
    assert len(calls) == store.parts.count
    assert found.parts.in_memory == (parts == "whole")


def test_a_shuffle_keeps_the_order_of_the_rows(rows):
    shuffled = LocalParts.sliced(rows).shuffle(lambda _, part: part["x"].astype(int) - 1, 5)
    expected = [np.flatnonzero(rows["x"].astype(int) == n + 1).tolist() for n in range(5)]
    found = shuffled.per_part(lambda _, part: [*map(int, part["key"].to_pylist())] if part else [])
    assert (found, shuffled.sizes) == (expected, [*map(len, expected)])


def test_sorting_and_taking(rows):
    rows = rows | {"place": (rows["x"] * 3).astype(int) + 2**40}
    store, order = Store(LocalParts.sliced(rows)), rows["place"].argsort(kind="stable")
    assert whole(store.sorted_by("place"))["key"] == rows["key"].take(order)
    taken = store.take(np.array([22, 3, 3]))
    assert (taken[ROW].tolist(), taken["key"].to_pylist()) == ([22, 3, 3], ["22", "3", "3"])


def test_stacking_joins_small_neighbours(rows, parts):
    stacked = Store.stacked([Store.whole(rows)] * 20)
    assert (whole(stacked)["x"] == np.tile(rows["x"], 20)).all()
    assert stacked.parts.count == (1 if parts == "whole" else 20)


def test_a_few_rows_travel_without_the_rest():
    text = pa.array(map(str, range(100_000)))
    few = {"text": text[5:7], "coded": text.dictionary_encode()[5:7]}
    assert len(pickle.dumps(compact(few))) < 2000
    assert [column.to_pylist() for column in compact(few).values()] == [["5", "6"]] * 2


@pytest.mark.parametrize(("size", "count"), [(0, 1), (1, 1), (4096, 1 << 20), (4097, 1 << 20)])
def test_a_stable_order_at_the_limits_of_its_packing(size, count, random):
    codes = random.choice([0, count // 2, count - 1], size)
    assert stable_order(codes, count).tolist() == codes.argsort(kind="stable").tolist()
