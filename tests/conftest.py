import os
from dataclasses import dataclass
from pathlib import Path

import matplotlib
import numpy as np
import pytest

import offby
from offby.api import columns
from offby.cli.main import main
from offby.engines import local, parts, threads
from offby.sources import blocks
from offby.summaries import store

matplotlib.use("Agg")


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
def streaming(monkeypatch):
    """Call it, and files of any size are streamed in small parts through a temporary file."""

    def start():
        monkeypatch.setattr(columns, "ROWS_IN_MEMORY", -1)
        monkeypatch.setattr(parts, "PART_ROWS", 300)
        monkeypatch.setattr(blocks, "BLOCK_BYTES", 9000)
        monkeypatch.setattr(local, "_BYTES_IN_MEMORY", 0)
        monkeypatch.setattr(store, "FEW_ROWS", 50)

    return start
