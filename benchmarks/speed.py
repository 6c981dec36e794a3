"""Point values beside scikit-learn, Polars and DuckDB: python benchmarks/speed.py"""

from concurrent.futures import ThreadPoolExecutor

import duckdb
import numpy as np
import polars as pl
from sklearn import metrics as sk
from timing import best_seconds, machine, peak_bytes

import offby

ROWS = 20_000_000
PANEL_SQL = """
    select avg(abs(e)), median(abs(e)), sqrt(avg(e * e)), avg(e), quantile_cont(abs(e), 0.9),
           sum(abs(e)) / sum(abs(y)), 1 - avg(e * e) / var_pop(y)
    from (select y, y - p as e from rows)
"""


def make(rows):
    random = np.random.default_rng(0)
    y = random.lognormal(12, 0.4, rows)
    return y, y * (1 + 0.1 * random.standard_normal(rows)), random.uniform(0.5, 2, rows)


def sklearn_panel(y, p):
    mae = sk.mean_absolute_error(y, p)
    return [
        mae,
        sk.median_absolute_error(y, p),
        sk.root_mean_squared_error(y, p),
        np.mean(y - p),  # scikit-learn has no bias, quantile or WAPE: its users call NumPy
        np.quantile(np.abs(y - p), 0.9),
        mae / np.mean(np.abs(y)),
        sk.r2_score(y, p),
    ]


def jobs(y, p, w):
    frame = pl.DataFrame({"y": y, "p": p})
    database = duckdb.connect()
    database.register("rows", frame.to_arrow())
    actual = pl.col("y")
    error = actual - pl.col("p")
    size, square = error.abs(), (error * error).mean()
    panel = [size.mean(), size.median(), square.sqrt(), error.mean(), size.quantile(0.9)]
    panel += [size.sum() / actual.abs().sum(), 1 - square / actual.var(ddof=0)]

    def polars(*expressions):
        named = [expression.alias(str(i)) for i, expression in enumerate(expressions)]
        return frame.lazy().select(named).collect().row(0)

    return {
        "MAE": {
            "offby": lambda: offby.mean_absolute_error(y, p),
            "scikit-learn": lambda: sk.mean_absolute_error(y, p),
            "Polars": lambda: polars(size.mean()),
        },
        "median": {
            "offby": lambda: offby.median_absolute_error(y, p),
            "scikit-learn": lambda: sk.median_absolute_error(y, p),
            "Polars": lambda: polars(size.median()),
        },
        "weighted median": {
            "offby": lambda: offby.median_absolute_error(y, p, sample_weight=w),
            "scikit-learn": lambda: sk.median_absolute_error(y, p, sample_weight=w),
        },
        "default panel": {
            "offby": lambda: list(offby.measure(y, p).values()),
            "scikit-learn": lambda: sklearn_panel(y, p),
            "Polars": lambda: polars(*panel),
            "DuckDB": lambda: database.execute(PANEL_SQL).fetchone(),
        },
    }


def read_once(y, p):
    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(np.max, (y, p)))


def main():
    print(machine("scikit-learn", "polars", "duckdb"))
    y, p, w = make(ROWS)
    reading = best_seconds({"read": lambda: read_once(y, p)}, rounds=15)["read"]
    print(f"Reading both arrays once, on two threads: {reading * 1e3:.1f} ms\n")
    print("| work | offby | × one read | 2M to 20M rows | extra memory | faster than |")
    print("|---|---|---|---|---|---|")
    tenth = jobs(*make(ROWS // 10))
    for work, calls in jobs(y, p, w).items():
        for call in calls.values():
            np.testing.assert_allclose(np.ravel(call()), np.ravel(calls["offby"]()), rtol=1e-5)
        seconds = best_seconds(calls, rounds=3 if work == "weighted median" else 15)
        ours = seconds["offby"]
        growth = ours / best_seconds({"offby": tenth[work]["offby"]}, rounds=15)["offby"]
        memory = peak_bytes(calls["offby"]) / (y.nbytes + p.nbytes)
        peers = "; ".join(
            f"{peer} {seconds[peer] / ours:.1f}×" for peer in calls if peer != "offby"
        )
        print(
            f"| {work} | {ours * 1e3:.0f} ms | {ours / reading:.1f} | {growth:.1f}× "
            f"| {memory:.1%} | {peers} |"
        )

    print("\n| 100 rows | offby | faster than scikit-learn |\n|---|---|---|")
    for work, calls in jobs(*make(100)).items():
        seconds = best_seconds({name: calls[name] for name in ("offby", "scikit-learn")}, 7, 300)
        ratio = seconds["scikit-learn"] / seconds["offby"]
        print(f"| {work} | {seconds['offby'] * 1e6:.0f} µs | {ratio:.1f}× |")


if __name__ == "__main__":
    main()
