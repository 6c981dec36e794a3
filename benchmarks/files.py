"""Whole reports on awkward files, beside Polars: python benchmarks/files.py [FOLDER]

It writes about 3 GB to FOLDER, or to a temporary one, and needs Linux or macOS.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from timing import machine

MAKE = """
import sys, pathlib, numpy as np, polars as pl
path, rows, models, features = pathlib.Path(sys.argv[1]), *map(int, sys.argv[2:])
random = np.random.default_rng(0)
y = random.lognormal(12, 0.4, rows).round(2)
table = pl.DataFrame(
    {"actual": y}
    | {f"pred_{m}": (y * random.normal(1, 0.1, rows)).round(2) for m in range(models)}
    | {f"x{f}": random.normal(size=rows).round(3) for f in range(features)}
)
if path.suffix:
    {".csv": table.write_csv, ".jsonl": table.write_ndjson, ".parquet": table.write_parquet}[
        path.suffix
    ](path)
else:
    path.mkdir()
    for number, some in enumerate(table.iter_slices(100)):
        some.write_csv(path / f"part-{number:05}.csv")
"""
POLARS = """
import sys, polars as pl
rows = pl.scan_ndjson(sys.argv[1]) if "." in sys.argv[1][-6:] else pl.scan_csv(sys.argv[1])
y, panel = pl.col("actual"), []
for model in ("pred_0", "pred_1"):
    e = y - pl.col(model)
    panel += [e.abs().mean(), e.abs().median(), (e * e).mean().sqrt(), e.mean()]
    panel += [e.abs().quantile(0.9), e.abs().sum() / y.abs().sum(), 1 - (e * e).mean() / y.var()]
print(rows.select(c.alias(str(i)) for i, c in enumerate(panel)).collect())
"""


def cost(commands, rounds):
    """Each command's least CPU seconds and its largest MiB. They take turns."""
    found = dict.fromkeys(commands, (float("inf"), 0))
    for _ in range(rounds):
        for name, words in commands.items():
            process = subprocess.Popen([sys.executable, *words], stdout=subprocess.DEVNULL)
            _, status, usage = os.wait4(process.pid, 0)
            assert status == 0, name
            peak = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
            seconds = usage.ru_utime + usage.ru_stime
            found[name] = min(found[name][0], seconds), max(found[name][1], peak)
    return found


def main(folder):
    def report(name, rows, models=2, features=0):
        path = str(folder / name)
        if not Path(path).exists():
            sizes = map(str, (rows, models, features))
            subprocess.run([sys.executable, "-c", MAKE, path, *sizes], check=True)
        return ["-m", "offby", "report", path]

    print(machine("pyarrow", "polars"))
    print("\n| input | CPU time | Polars' | ratio | peak memory |\n|---|--:|--:|--:|--:|")
    for work, name in {"10,000 CSV files": "small_files", "1M JSON lines": "rows.jsonl"}.items():
        ours = report(name, 10**6)
        found = cost({"offby": ours, "Polars": ["-c", POLARS, ours[-1]]}, 3)
        (seconds, peak), (theirs, _) = found.values()
        ratio = seconds / theirs
        print(f"| {work} | {seconds:.2f} s | {theirs:.2f} s | {ratio:.1f}× | {peak:,.0f} MiB |")
    for kind in ("csv", "parquet"):
        wide = {
            "100 models on 1.2M rows": report(f"models.{kind}", 1_200_000, 100),
            "100 explored columns of 1M": [*report(f"wide.{kind}", 10**6, 2, 100), "--explore"],
        }
        for work, (seconds, peak) in cost(wide, 1).items():
            print(f"| {work}, .{kind} | {seconds:.1f} s | | | {peak:,.0f} MiB |", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if len(sys.argv) > 1 else scratch))
