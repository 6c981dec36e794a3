"""What intervals and `explore` cost: python benchmarks/reports.py"""

import numpy as np
import pandas as pd
from scipy import stats
from speed import make
from timing import best_seconds, machine, met, peak_bytes

import offby
from offby.inference.units import RESAMPLES, resample_counts


def intervals():
    y, p, _ = make(100_000)

    def cold(call):
        resample_counts.cache_clear()  # or later rounds would get their resamples for nothing
        return call()

    def interval_alone(y=y, p=p):
        return cold(lambda: offby.check(actual=y, candidate=p, limit={"mae": 1e9}))

    def whole_report():
        return cold(lambda: offby.evaluate(actual=y, predicted=p, metrics="mae"))

    def scipy():
        misses = (np.abs(y - p),)
        return stats.bootstrap(
            misses, np.mean, n_resamples=RESAMPLES, batch=50, method="percentile"
        )

    calls = {"the interval, by check": interval_alone, "the report, findings and all": whole_report}
    seconds = best_seconds({**calls, "scipy": scipy})
    print(f"\nMAE on 100,000 rows, {RESAMPLES:,} resamples. SciPy: {seconds['scipy']:.2f} s.\n")
    print("| work | offby | faster than SciPy (target) | peak memory |\n|---|---|---|---|")
    for name, call in calls.items():
        ratio = seconds["scipy"] / seconds[name]
        print(
            f"| {name} | {seconds[name] * 1e3:.0f} ms | {ratio:.0f}× (50×, {met(ratio >= 50)}) "
            f"| {peak_bytes(call) / 1e6:.0f} MB |"
        )
    y, p, _ = make(1_000_000)
    peak = peak_bytes(lambda: interval_alone(y, p))
    print(f"\nThe interval on 1M rows peaks at {peak / 1e6:.0f} MB.")


def exploring(rows=1_000_000):
    random = np.random.default_rng(0)
    y, p, _ = make(rows)
    table = {f"number{i}": random.normal(size=rows) for i in range(10)}
    for i in range(10):
        labels = np.array([f"label {n}" for n in range(3 + 3 * i)], dtype=object)
        table[f"text{i}"] = random.choice(labels, rows)
    table["actual"] = np.where(table["text5"] == "label 0", p + 2.5 * (y - p), y)
    frame = pd.DataFrame({**table, "a": p, "b": p * random.normal(1, 0.02, rows), "c": p * 1.02})
    print("\n| 1M rows, 20 other columns | plain | explore | ratio (target) |\n|---|---|---|---|")
    for name, models in (("one model", ["a"]), ("three models", ["a", "b", "c"])):
        seconds = best_seconds(
            {
                e: lambda e=e, m=models: offby.evaluate(frame, predicted=m, explore=e)
                for e in (False, True)
            }
        )
        ratio = seconds[True] / seconds[False]
        print(
            f"| {name} | {seconds[False]:.2f} s | {seconds[True]:.2f} s "
            f"| {ratio:.1f}× (5×, {met(ratio <= 5)}) |"
        )


if __name__ == "__main__":
    print(machine("scipy", "pandas"))
    intervals()
    exploring()
