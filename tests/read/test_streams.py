"""A stream of Arrow batches is read once, and is never in memory all at once."""

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from reading import read

import offby
from offby.engine import local
from offby.read.columns import Label, Number, read_columns
from offby.read.frames import open_tables
from offby.read.table import ReadOptions

ROWS = 1000
TABLE = pa.table({"y": np.arange(ROWS) / 2, "key": [f"k{n % 7}" for n in range(ROWS)]})


@pytest.fixture(autouse=True)
def _little_room(monkeypatch):
    monkeypatch.setattr(local, "BYTES_IN_MEMORY", 0)


def reader_of(batches):
    return pa.RecordBatchReader.from_batches(TABLE.schema, batches)


@pytest.mark.parametrize("rows", [1, 64, ROWS])
def test_a_stream_gives_what_its_table_does(rows, parts):
    stream = reader_of([TABLE.to_batches()[0][:0], *TABLE.to_batches(rows)])
    assert read(stream, ["y"], ["key"]) == TABLE.to_pydict()


def test_the_head_takes_only_the_first_batches():
    waiting = iter(TABLE.to_batches(100))
    (table,) = open_tables(reader_of(waiting), ReadOptions())
    for _ in range(2):
        assert table.head("key").to_pylist() == TABLE["key"][:200].to_pylist()
        assert (table.looks_numeric("y"), table.holds_text("key")) == (True, True)
    assert len(list(waiting)) == 8


def test_memory_does_not_grow_with_the_stream():
    rows, held = 1 << 17, []

    def batches():
        for _ in range(40):
            held.append(pa.total_allocated_bytes())
            yield pa.record_batch([pa.repeat(1.5, rows), pa.repeat("a", rows)], TABLE.schema)

    (store,) = read_columns(open_tables(reader_of(batches()), ReadOptions()), ["y"], [])
    assert len(store) == 40 * rows
    assert max(held) - held[0] < 8 * 13 * rows  # eight batches


def test_a_second_reading_is_refused():
    (table,) = open_tables(TABLE.to_reader(100), ReadOptions())
    read_columns([table.with_columns({"pred": np.zeros(ROWS)})], ["y", "pred"], [])
    with pytest.raises(offby.OffbyError, match="has been read already"):
        read_columns([table], ["y"], [])


@pytest.mark.parametrize("good", [0, 5])
def test_a_source_that_fails_is_refused(good):
    def batches():
        yield from TABLE.to_batches(100)[:good]
        raise OSError("the connection was lost")

    with pytest.raises(offby.OffbyError, match="the connection was lost"):
        read(reader_of(batches()), ["y"])


def test_an_empty_stream_is_refused():
    with pytest.raises(offby.OffbyError, match="no rows"):
        read(reader_of([]), ["y"])


def test_duckdb_relations_may_share_a_connection():
    with duckdb.connect() as connection:
        query = "select range::double y, 'k' || range % 7 as key from range(300000)"
        tables = open_tables([connection.sql(query), connection.sql(query)], ReadOptions())
        assert connection.sql("select 1").fetchall() == [(1,)]
    for store in read_columns(tables, ["y"], ["key"]):
        last = store.take(np.array([len(store) - 1]))
        assert (last[Number("y")][0], last[Label("key")][0].as_py()) == (299_999, "k0")


@pytest.mark.parametrize("convert", [pa.table, pa.record_batch, pl.DataFrame])
def test_a_frame_in_memory_is_not_copied(convert):
    frame = convert({"y": np.arange(ROWS) / 2})
    (store,) = read_columns(open_tables(frame, ReadOptions()), ["y"], [])
    assert np.shares_memory(store.parts.loaders[0]()[Number("y")], np.asarray(frame["y"]))
