"""A report on two shuffled files, beside Polars' join and bare numbers: python benchmarks/joins.py

It times whole processes, and needs Linux or macOS.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from timing import machine

# In a process of its own, since a child's peak memory starts from its parent's.
MAKE = """
import sys, numpy as np, polars as pl
actuals, predictions, keys = sys.argv[1:]
random, rows = np.random.default_rng(0), 5_000_000
y, ids = random.lognormal(12, 0.4, rows).round(2), pl.Series(np.arange(rows))
table = pl.DataFrame(
    {"id": "order-" + ids.cast(pl.String) if keys == "text" else ids, "actual": y}
    | {model: (y * random.normal(1, 0.1, rows)).round(2) for model in ("pred_a", "pred_b")}
)
for path, some in {actuals: table[["id", "actual"]], predictions: table.drop("actual")}.items():
    some = some[random.permutation(rows)]
    (some.write_csv if path.endswith("csv") else some.write_parquet)(path)
"""
POLARS = """
import sys, polars as pl
scan = pl.scan_csv if sys.argv[1].endswith("csv") else pl.scan_parquet
actuals, predictions = map(scan, sys.argv[1:])
y, panel = pl.col("actual"), []
for model in ("pred_a", "pred_b"):
    e = y - pl.col(model)
    panel += [e.abs().mean(), e.abs().median(), (e * e).mean().sqrt(), e.mean()]
    panel += [e.abs().quantile(0.9), e.abs().sum() / y.abs().sum(), 1 - (e * e).mean() / y.var()]
rows = predictions.join(actuals, on="id")
print(rows.select(c.alias(str(i)) for i, c in enumerate(panel)).collect())
"""


def seconds_and_mib(words):
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, *words], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, words
    peak = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return time.perf_counter() - start, peak


def race(folder, suffix, keys):
    actuals, predictions = (str(folder / f"{name}.{suffix}") for name in ("actuals", "models"))
    subprocess.run([sys.executable, "-c", MAKE, actuals, predictions, keys], check=True)
    ours = ["-m", "offby", "report", predictions, "--actuals", actuals, "--on", "id"]
    theirs = ["-c", POLARS, actuals, predictions]
    rounds = [(*seconds_and_mib(ours), *seconds_and_mib(theirs)) for _ in range(3)]
    seconds, peaks, their_seconds, their_peaks = zip(*rounds, strict=True)
    print(
        f"| .{suffix}, keys of {keys} | {min(seconds):.1f} s | {max(peaks):,.0f} MiB "
        f"| {min(their_seconds) / min(seconds):.2f}× | {max(their_peaks):,.0f} MiB |",
        flush=True,
    )


if __name__ == "__main__":
    print(machine("pyarrow", "polars"))
    print(
        "\n| files | time | peak memory | offby's speed | Polars' memory |\n|---|--:|--:|--:|--:|"
    )
    with tempfile.TemporaryDirectory() as scratch:
        for suffix in ("csv", "parquet"):
            for keys in ("numbers", "text"):
                race(Path(scratch), suffix, keys)
