"""Whole processes side by side, on large files: python benchmarks/scale.py [FOLDER]

It writes about 4 GB of CSV to FOLDER, or to a temporary one, and needs Linux or macOS.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from timing import machine

MAKE = """
import sys, numpy as np, polars as pl
path, rows, segments = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
random = np.random.default_rng(0)
with open(path, "wb") as file:
    for start in range(0, rows, 2_000_000):
        size = min(rows - start, 2_000_000)
        y = random.lognormal(12, 0.4, size)
        table = {"actual": y, **{f"pred_{m}": y * random.normal(1, 0.1, size) for m in "ab"}}
        if segments:
            table = {"store_id": random.integers(segments, size=size), **table}
        pl.DataFrame(table).write_csv(file, include_header=start == 0, float_precision=2)
"""
MAKE_HISTORY = f"""
import sys
sys.path.insert(0, {str(Path(__file__).parent)!r})
from forecasts import retail
for table, path in zip(retail(1913, 1), sys.argv[1:]):
    table.to_parquet(path)
"""
PANDAS = """
import sys, numpy as np, pandas as pd
from sklearn import metrics as sk
rows = pd.read_csv(sys.argv[1])
for model in ("pred_a", "pred_b"):
    y, p = rows.actual, rows[model]
    mae = sk.mean_absolute_error(y, p)
    print(mae, sk.median_absolute_error(y, p), sk.root_mean_squared_error(y, p), (y - p).mean())
    print(np.quantile((y - p).abs(), 0.9), mae / y.abs().mean(), sk.r2_score(y, p))
"""
POLARS = """
import sys, polars as pl
y, panel = pl.col("actual"), []
for model in ("pred_a", "pred_b"):
    e = y - pl.col(model)
    panel += [e.abs().mean(), e.abs().median(), (e * e).mean().sqrt(), e.mean()]
    panel += [e.abs().quantile(0.9), e.abs().sum() / y.abs().sum(), 1 - (e * e).mean() / y.var()]
print(pl.scan_csv(sys.argv[1]).select(c.alias(str(i)) for i, c in enumerate(panel)).collect())
"""
PANDAS_BY = """
import sys, pandas as pd
from sklearn import metrics as sk
scores = (sk.mean_absolute_error, sk.median_absolute_error)
def score(rows):
    return pd.Series([f(rows.actual, rows[m]) for m in ("pred_a", "pred_b") for f in scores])
print(pd.read_csv(sys.argv[1]).groupby("store_id").apply(score))
"""
POLARS_BY = """
import sys, polars as pl
misses = [(pl.col("actual") - pl.col(model)).abs() for model in ("pred_a", "pred_b")]
scores = [c.alias(str(i)) for i, c in enumerate(f for e in misses for f in (e.mean(), e.median()))]
print(pl.scan_csv(sys.argv[1]).group_by("store_id").agg(scores).collect())
"""
DUCKDB_BY = """
import sys, duckdb
scores = ", ".join(f"{f}(abs(actual - pred_{m}))" for m in "ab" for f in ("avg", "median"))
print(len(duckdb.read_csv(sys.argv[1]).aggregate(f"store_id, {scores}").fetchall()))
"""


def race(commands, rounds=3):
    """Each command's best seconds and its largest MiB. They take turns."""
    found = dict.fromkeys(commands, (float("inf"), 0))
    for _ in range(rounds):
        for name, words in commands.items():
            start = time.perf_counter()
            process = subprocess.Popen([sys.executable, *words], stdout=subprocess.DEVNULL)
            _, status, usage = os.wait4(process.pid, 0)
            seconds = time.perf_counter() - start
            assert status == 0, name
            peak = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
            found[name] = min(found[name][0], seconds), max(found[name][1], peak)
    return found


def show(work, found):
    ours = found["offby"][0]
    for name, (seconds, peak) in found.items():
        speed = "" if name == "offby" else f"{seconds / ours:.2f}×"
        print(f"| {work} | {name} | {seconds:.2f} s | {peak:,.0f} MiB | {speed} |", flush=True)
        work = ""


def main(folder):
    def file(rows, segments=0):
        path = str(folder / f"{rows}-{segments}.csv")
        if not Path(path).exists():
            subprocess.run([sys.executable, "-c", MAKE, path, str(rows), str(segments)], check=True)
        return path

    def report(*words):
        return ["-m", "offby", "report", *words]

    print(machine("pyarrow", "pandas", "scikit-learn", "polars", "duckdb"))
    print("\n| work | by | time | peak memory | offby's speed |\n|---|---|--:|--:|---|")
    imports = {name: ["-c", f"import {name}"] for name in ("offby", "numpy")}
    show("import", race(imports, 15))
    peer = "import sklearn.metrics"
    show("3,000 rows", race({"offby": report(file(3000)), peer: ["-c", peer]}, 7))
    ten, by = file(10**7), file(10**7, 10_000)
    peers = {"pandas": ["-c", PANDAS, ten], "Polars": ["-c", POLARS, ten]}
    show("10M rows", race({"offby": report(ten), **peers}, 5))
    ours = report(by, "--by", "store_id", "--metric", "mae", "--metric", "medae")
    peers = {"pandas": PANDAS_BY, "Polars": POLARS_BY, "DuckDB": DUCKDB_BY}
    commands = {"offby": ours, **{name: ["-c", code, by] for name, code in peers.items()}}
    show("10,000 segments", race(commands))
    found = race({"offby": report(file(10**8)), "offby on 10M rows": report(ten)})
    show("100M rows", found)
    test, train = str(folder / "test.parquet"), str(folder / "train.parquet")
    subprocess.run([sys.executable, "-c", MAKE_HISTORY, test, train], check=True)
    ours = report(test, "--history", train, "--season", "7", "--by", "unique_id")
    show("30,000 series, 1,913 days of history", race({"offby": ours}, 1))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if len(sys.argv) > 1 else scratch))
