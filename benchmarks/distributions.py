"""CRPS beside scoringrules, a long file's memory, and false alarms on sound distributions.

python benchmarks/distributions.py [speed|memory|alarms]
"""

import subprocess
import sys
import tempfile
from functools import partial
from importlib.util import find_spec

import numpy as np
from joins import seconds_and_mib
from timing import best_seconds, machine

import offby

MAKE_LONG = """
import sys, numpy as np, pyarrow as pa, pyarrow.parquet as pq
random, writer = np.random.default_rng(0), None
for start in range(0, 1_000_000, 10_000):
    mean = random.normal(100, 20, 10_000)
    table = pa.table({
        "id": np.arange(start, start + 10_000).repeat(100),
        "sample_id": np.tile(np.arange(100), 10_000),
        "actual": random.normal(mean, 5).repeat(100),
        "predicted": random.normal(mean.repeat(100), 5),
    })
    writer = writer or pq.ParquetWriter(sys.argv[1], table.schema)
    writer.write_table(table)
writer.close()
"""


def speed():
    import scoringrules

    random = np.random.default_rng(0)
    y, draws = random.normal(size=1_000_000), random.normal(size=(1_000_000, 100))
    many, mean = random.normal(size=(2, 10_000_000))
    std = random.uniform(0.5, 2, len(mean))
    races = {
        "1M rows of 100 samples": (
            partial(offby.crps, y, offby.Samples(draws)),
            partial(scoringrules.crps_ensemble, y, draws, estimator="qd"),
        ),
        "10M normals": (
            partial(offby.crps, many, offby.Normal(mean, std)),
            partial(scoringrules.crps_normal, many, mean, std),
        ),
    }
    print("\n| CRPS of | time | against | offby's speed |\n|---|--:|---|--:|")
    for work, (ours, theirs) in races.items():
        for backend in ("numpy", *["numba"] * bool(find_spec("numba"))):
            peer = partial(theirs, backend=backend)
            assert np.isclose(ours(), peer().mean())
            best = best_seconds({"ours": ours, "peer": lambda peer=peer: peer().mean()}, rounds=3)
            ratio = best["peer"] / best["ours"]
            print(f"| {work} | {best['ours']:.2f} s | scoringrules, {backend} | {ratio:.1f}× |")


def memory():
    with tempfile.TemporaryDirectory() as folder:
        path = f"{folder}/samples.parquet"
        subprocess.run([sys.executable, "-c", MAKE_LONG, path], check=True)
        seconds, peak = seconds_and_mib(["-m", "offby", "report", path])
    print(f"\nA report on 100M samples in a long file: {seconds:.0f} s, {peak:,.0f} MiB")


def sound_forecast(kind, rows, random):
    """Actual values, and the distributions that they were drawn from."""
    mean = random.uniform(20, 100, (rows, 1))
    if kind == "normal":
        return random.normal(mean, mean / 10)[:, 0], offby.Normal(mean[:, 0], mean[:, 0] / 10)
    draws = {
        "10 normal samples": lambda: random.normal(mean, mean / 10, (rows, 11)),
        "100 lognormal samples": lambda: mean * random.lognormal(0, 0.5, (rows, 101)),
        "100 small counts": lambda: random.poisson(mean / 30, (rows, 101)),
    }[kind]()
    return draws[:, 0], offby.Samples(draws[:, 1:])


def alarms(runs=200):
    random = np.random.default_rng(0)
    print(
        "\n| sound forecast | rows | any finding | called too narrow or wide |\n|---|--:|--:|--:|"
    )
    for kind in ("normal", "10 normal samples", "100 lognormal samples", "100 small counts"):
        for rows in (300, 3000):
            codes, faulted = [], 0
            for _ in range(runs):
                y, forecast = sound_forecast(kind, rows, random)
                result = offby.evaluate(actual=y, predicted={"model": forecast})
                codes += [finding.code for finding in result.findings[:1]]
                faulted += result.profile("model").uncertainty.verdict in ("too narrow", "too wide")
            shares = f"{len(codes) / runs:.1%} | {faulted / runs:.1%}"
            print(f"| {kind} | {rows:,} | {shares} |", flush=True)


if __name__ == "__main__":
    print(machine("scoringrules"))
    for part in (memory, speed, alarms):  # a child's peak memory starts from its parent's
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            part()
