"""Values alone and whole reports, beside Polars: python benchmarks/reports.py [PART]"""

import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow.csv
from timing import best_seconds, machine

import offby

ROWS = 10_000_000
MODELS = ["pred_a", "pred_b"]


def make(rows):
    random = np.random.default_rng(0)
    y = random.lognormal(12, 0.4, rows)
    return {"actual": y, **{model: y * random.normal(1, 0.1, rows) for model in MODELS}}


def polars_panel():
    y, panel = pl.col("actual"), []
    for model in MODELS:
        e = y - pl.col(model)
        square = (e * e).mean()
        panel += [e.abs().mean(), e.abs().median(), square.sqrt(), e.mean(), e.abs().quantile(0.9)]
        panel += [e.abs().sum() / y.abs().sum(), 1 - square / y.var(ddof=0)]
    return [column.alias(str(i)) for i, column in enumerate(panel)]


def polars_spreads():
    """What intervals need besides: spreads, a paired spread, and each quantile's two ends."""
    y, further = pl.col("actual"), []
    for model in MODELS:
        e = y - pl.col(model)
        further += [e.std(), e.abs().std(), (e * e).std()]
        further += [e.abs().quantile(level) for level in (0.48, 0.52, 0.88, 0.92)]
    further += [((y - pl.col(MODELS[0])).abs() - (y - pl.col(MODELS[1])).abs()).std()]
    return [column.alias(f"spread {i}") for i, column in enumerate(further)]


def race(work, ours, peer, theirs, rounds=5):
    seconds = best_seconds({"offby": ours, peer: theirs}, rounds)
    ratio = seconds[peer] / seconds["offby"]
    print(f"| {work} | {seconds['offby']:.2f} s | {peer} | {ratio:.2f}× |", flush=True)


def like_work(name, frame, by, rounds):
    """Values alone beside Polars' values, and a whole report beside those with their spreads."""

    def polars(columns):
        rows = frame.lazy()
        return (rows.group_by(by).agg(columns) if by else rows.select(columns)).collect

    calls = {
        "values": lambda: offby.evaluate(frame, by=by, confidence=None).to_arrow(),
        "bare": polars(polars_panel()),
        "report": lambda: offby.evaluate(frame, by=by).to_arrow(),
        "spreads": polars(polars_panel() + polars_spreads()),
    }
    values, bare, report, spreads = best_seconds(calls, rounds).values()
    cells = [f"{values:.2f} s", f"{bare / values:.2f}×", f"{report:.2f} s"]
    cells += [f"{spreads / report:.2f}×", f"{bare / report:.2f}×"]
    print(f"| {name} | {' | '.join(cells)} |", flush=True)


def in_memory():
    print("\n| segments | values | × Polars | report | × Polars with spreads | × Polars bare |")
    print("|---|--:|--:|--:|--:|--:|")
    random, table = np.random.default_rng(1), pl.DataFrame(make(ROWS))
    like_work("none", table, None, 9)
    for count in (5_000, 150_000):
        even = pl.Series(random.integers(count, size=ROWS)).cast(pl.String)
        shares = random.lognormal(0, 1.5, count)
        labels = {
            "short text": "s" + even,
            "long text": "north-east/outlet " + even + "/groceries",
            "numbers, skewed sizes": pl.Series(random.choice(count, ROWS, p=shares / shares.sum())),
        }
        for kind, store in labels.items():
            like_work(f"{count:,}, {kind}", table.with_columns(store_id=store), "store_id", 3)


def from_files():
    print("\n| work | time | against | offby's speed |\n|---|--:|---|--:|")
    frame = pl.DataFrame(make(ROWS))
    with tempfile.TemporaryDirectory() as folder:
        frame.write_parquet(path := Path(folder, "rows.parquet"))
        bare = pl.scan_parquet(path).select(polars_panel()).collect
        race("10M rows from Parquet", partial(offby.evaluate, path), "Polars", bare)
        frame.write_csv(path := Path(folder, "rows.csv"), float_precision=2)
        read = partial(pyarrow.csv.read_csv, path)
        race("the same from CSV", partial(offby.evaluate, path), "PyArrow's read alone", read)


def layouts():
    print("\n| further columns | inferred | stated |\n|---|--:|--:|")
    random, scored = np.random.default_rng(3), pd.DataFrame(make(ROWS))
    labels = np.array([f"label {number}" for number in range(50)], object)
    further = {
        "none": {},
        "an `id`, in order": {"id": np.arange(ROWS)},
        "an `id`, shuffled": {"id": random.permutation(ROWS)},
        "a `date`": {"date": np.datetime64("2023-01-01") + random.integers(700, size=ROWS)},
        "four of text": {f"x{n}": labels[random.integers(50, size=ROWS)] for n in range(4)},
    }
    for name, columns in further.items():
        report = partial(offby.evaluate, frame := scored.assign(**columns))
        calls = {"inferred": report, "stated": partial(report, layout=offby.inspect(frame))}
        print(f"| {name} |", *(f"{own:.2f} s |" for own in best_seconds(calls).values()))


def accumulate(frame):
    y, p, running = frame.actual.to_numpy(), frame.pred_a.to_numpy(), offby.Accumulator()
    for start in range(0, len(y), 256):
        running.update(y[start : start + 256], p[start : start + 256])
    return running.result()


def verbs():
    print("\n| work | 100,000 rows | 1M rows | 10M rows |\n|---|--:|--:|--:|")
    found = {}
    for rows in (10**5, 10**6, 10**7):
        random, frame = np.random.default_rng(2), pd.DataFrame(make(rows))
        day = np.datetime64("2023-01-01") + random.integers(700, size=rows)
        shop, report = random.integers(5000, size=rows), partial(offby.evaluate, frame)
        features = frame.assign(**{f"x{i}": random.integers(3 + i, size=rows) for i in range(10)})

        calls = {
            "`evaluate`": report,
            "with `time`": partial(report, time=day),
            "with `cluster`": partial(report, cluster=shop),
            "with `weight`": partial(report, weight=shop + 1.0),
            "with `explore`, ten columns": partial(offby.evaluate, features, explore=True),
            "with `to_html`": lambda report=report: report().to_html(),
            "`check`": partial(offby.check, frame, candidate="pred_a", baseline="pred_b"),
            "`stress`": partial(offby.stress, frame),
            "`advise`": partial(offby.advise, frame),
            "`calibrate`": partial(offby.calibrate, frame, predicted="pred_a"),
            "`Accumulator`, batches of 256": partial(accumulate, frame),
        }
        for work, seconds in best_seconds(calls, 2).items():
            found.setdefault(work, []).append(f"{seconds:.2f} s")
    print("\n".join(f"| {work} | {' | '.join(times)} |" for work, times in found.items()))


if __name__ == "__main__":
    print(machine("pyarrow", "polars"))
    for part in (in_memory, from_files, layouts, verbs):
        if part.__name__ in (sys.argv[1:] or [part.__name__]):
            part()
