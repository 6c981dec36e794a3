import importlib
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.request import urlopen

import matplotlib
import numpy as np
import pytest

import offby
from offby.engine import local, store, threads
from offby.engine import parts as engine
from offby.read import blocks

matplotlib.use("Agg")
os.environ.update(MLFLOW_DISABLE_TELEMETRY="true", DO_NOT_TRACK="true")


@pytest.fixture
def random():
    return np.random.default_rng(20240131)


@pytest.fixture
def reference():
    folder = os.environ.get("OFFBY_REFERENCE_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("OFFBY_REFERENCE_DATA does not name the reference data")
    return Path(folder)


@pytest.fixture
def batches_of(monkeypatch):
    """Make the engine split the rows into blocks of this many."""
    return lambda rows: monkeypatch.setattr(threads, "block_rows", lambda *_: rows)


@dataclass
class Run:
    status: int
    out: str
    err: str


@pytest.fixture
def cli(capsys):
    from offby.cli.main import main

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return Run(stop.value.code, *capsys.readouterr())

    return run


@pytest.fixture
def write(tmp_path):
    def file(content, name="data.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return file


@pytest.fixture(scope="session")
def demo():
    return offby.evaluate(
        offby.demo_path(),
        actual="price",
        predicted=["ridge", "forest", "boosting"],
        by="sale_condition",
        explore=True,
        unit="$",
        margin="2%",
    )


@pytest.fixture
def split_into(monkeypatch):
    """Call it, and any input comes in parts of so many rows, all through a temporary file."""

    def split(rows):
        monkeypatch.setattr(engine, "PART_ROWS", rows)
        monkeypatch.setattr(blocks, "BLOCK_BYTES", 8 * rows)
        monkeypatch.setattr(local, "BYTES_IN_MEMORY", 0)
        monkeypatch.setattr(store, "FEW_ROWS", rows // 6)

    return split


@pytest.fixture(params=["whole", "parts"])
def parts(request, split_into):
    """Runs a test twice: as usual, and in parts of 5 rows, or of its module's `PART_ROWS`.

    A test of thousands of rows stays quick with `split_into(300)` where this is "parts".
    """
    if request.param == "parts":
        split_into(getattr(request.module, "PART_ROWS", 5))
    return request.param


QUANTILES = ("medae", "mdape", "quantile@0.9", "max_error")


def assert_same(found, expected):
    assert (found.rows, found.resampling) == (expected.rows, expected.resampling)
    for ours, theirs in zip(found.estimates, expected.estimates, strict=True):
        key = (ours.model, ours.metric, ours.segment, ours.n, ours.note)
        assert key == (theirs.model, theirs.metric, theirs.segment, theirs.n, theirs.note)
        exact = ours.metric in QUANTILES or ours.value is None
        assert ours.value == (theirs.value if exact else pytest.approx(theirs.value, rel=1e-12))
        if theirs.low is not None:
            assert (ours.low, ours.high) == pytest.approx((theirs.low, theirs.high), rel=1e-4)
    assert [c.verdict for c in found.comparisons] == [c.verdict for c in expected.comparisons]
    if hasattr(found, "findings"):
        assert [(f.code, f.model, f.segment) for f in found.findings] == [
            (f.code, f.model, f.segment) for f in expected.findings
        ]
        for model, profile in found.profiles.items():
            worst = expected.profiles[model].worst_rows
            assert [(r.row, r.labels) for r in profile.worst_rows] == [
                (r.row, r.labels) for r in worst
            ]
        assert (found.sample.rows == expected.sample.rows).all()


def needed(module):
    """Where OFFBY_NEEDS_EXTRAS is set, as .ci/run sets it, a missing extra fails its tests."""
    if os.environ.get("OFFBY_NEEDS_EXTRAS"):
        return importlib.import_module(module)
    if module == "pyspark.sql" and not (shutil.which("java") or os.environ.get("JAVA_HOME")):
        pytest.skip("Spark needs Java")
    return pytest.importorskip(module)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@pytest.fixture(scope="session")
def mlflow_server(tmp_path_factory):
    needed("mlflow.server")
    folder, port = tmp_path_factory.mktemp("mlflow"), free_port()
    command = [sys.executable, "-m", "mlflow", "server", "--host", "127.0.0.1", "--port", str(port)]
    command += ["--workers", "1", "--backend-store-uri", f"sqlite:///{folder}/runs.db"]
    environment = os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    environment["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    with subprocess.Popen(command, cwd=folder, env=environment, start_new_session=True) as server:
        try:
            for _ in range(600):
                with suppress(OSError), urlopen(f"http://127.0.0.1:{port}/health", timeout=5):
                    break
                assert server.poll() is None, "the MLflow server stopped"
                time.sleep(0.2)
            yield f"http://127.0.0.1:{port}"
        finally:
            with suppress(ProcessLookupError):
                os.killpg(server.pid, signal.SIGKILL)


@pytest.fixture
def tracking(mlflow_server, monkeypatch):
    """A client of a real server, which offby also logs to."""
    monkeypatch.setenv("MLFLOW_TRACKING_URI", mlflow_server)
    return needed("mlflow").MlflowClient()
