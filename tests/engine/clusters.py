"""Real clusters on loopback, and frames spread over them."""

import itertools
import os
import sys
from functools import reduce

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from conftest import free_port, needed

CUTS = [0, 0, 7, 8, 900, 900, 2500, 3000, 3000]  # empty and uneven partitions
CLUSTERS = ["dask", "spark", "connect"]


@pytest.fixture(scope="module")
def client():
    distributed = needed("distributed")
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with (
        distributed.LocalCluster(host="127.0.0.1", processes=True, **options) as workers,
        distributed.Client(workers) as connected,
    ):
        yield connected


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    """A classic session, whose JVM also runs a Connect server."""
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    session = (
        needed("pyspark.sql")
        .SparkSession.builder.master("local[2]")
        .config("spark.driver.host", "127.0.0.1")
        .config("spark.ui.enabled", "false")
        .config("spark.ui.showConsoleProgress", "false")
        .config("spark.sql.session.timeZone", "UTC")
        .config("spark.sql.warehouse.dir", str(tmp_path_factory.mktemp("warehouse")))
        .config("spark.plugins", "org.apache.spark.sql.connect.SparkConnectPlugin")
        .config("spark.connect.grpc.binding.address", "127.0.0.1")
        .config("spark.connect.grpc.binding.port", free_port())
        .getOrCreate()
    )
    yield session
    session.stop()


@pytest.fixture(scope="module")
def connect(spark):
    port = spark.conf.get("spark.connect.grpc.binding.port")
    session = needed("pyspark.sql.connect.session").SparkSession(f"sc://127.0.0.1:{port}")
    yield session
    session.stop()


def on_dask(frame, cuts=CUTS):
    dask, frames = needed("dask"), needed("dask.dataframe")
    pieces = [dask.delayed(frame[a:b], pure=False) for a, b in itertools.pairwise(cuts)]
    return frames.from_delayed(pieces, meta=frame[:0])


def on_spark(session, frame, folder, cuts=CUTS):
    table = pa.Table.from_pandas(frame, preserve_index=False)  # which turns NaN into null
    for number, (a, b) in enumerate(itertools.pairwise(cuts)):
        pq.write_table(table[a:b], folder / f"{number}.parquet", coerce_timestamps="us")
    pieces = (session.read.parquet(str(folder / f"{n}.parquet")) for n in range(len(cuts) - 1))
    return reduce(lambda first, second: first.union(second), pieces)
