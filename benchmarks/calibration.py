"""Do the intervals and verdicts hold where the truth is known?

    python benchmarks/calibration.py [RUNS]

Each cell runs `offby.evaluate` on seeded data, 1,000 times by default. The tests run a cut of it.
"""

import sys
import zlib
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import repeat
from multiprocessing import get_context

import numpy as np
from scipy import integrate, optimize, signal, stats
from timing import met, one_thread_each

import offby

PRICES = {
    "price-proportional": stats.lognorm(0.4, scale=200_000),
    "proportional over a wide range": stats.lognorm(1.2, scale=200_000),
}
SHAPES = {"normal": stats.norm(), "Laplace": stats.laplace(), "t(5)": stats.t(5)}
COVERED = ("mae", "medae", "mbe", "rmse")


@dataclass(frozen=True)
class Cell:
    """`trial` gives one run's outcomes. Each rate must lie within its target, where it has one."""

    name: str
    trial: Callable
    targets: dict


def rates(cell, runs):
    seed = zlib.crc32(cell.name.encode())
    outcomes = [cell.trial(np.random.default_rng([seed, run])) for run in range(runs)]
    return {key: float(np.mean([o[key] for o in outcomes])) for key in cell.targets}


def true_values(shape):
    if shape in SHAPES:
        errors = SHAPES[shape]
        mae = 2 * errors.expect(lambda e: e, lb=0)
        return {"mae": mae, "medae": errors.ppf(0.75), "mbe": 0, "rmse": errors.std()}

    price = PRICES[shape]

    def share_within(miss):
        def given(level):
            return 2 * stats.norm.cdf(miss / (0.1 * price.ppf(level))) - 1

        return integrate.fixed_quad(given, 0, 1, n=400)[0]

    return {
        "mae": 0.1 * price.mean() * np.sqrt(2 / np.pi),
        "medae": optimize.brentq(lambda miss: share_within(miss) - 0.5, 1, 1e6),
        "mbe": 0,
        "rmse": 0.1 * np.sqrt(price.moment(2)),
    }


def errors_of(shape, size, random):
    if shape in SHAPES:
        return SHAPES[shape].rvs(size, random_state=random)
    return 0.1 * PRICES[shape].rvs(size, random_state=random) * random.standard_normal(size)


def autocorrelated(size, random):
    burn_in = 100
    noise = random.standard_normal(size + burn_in)
    return signal.lfilter([0.6], [1, -0.8], noise)[burn_in:]  # variance 1


def clustered(labels, random):
    """Half of the variance is shared within a cluster."""
    shared = random.standard_normal(labels.max() + 1)[labels]
    return (shared + random.standard_normal(len(labels))) / np.sqrt(2)


def evaluate(errors, metrics, **options):
    predicted = {f"m{i}": -error for i, error in enumerate(errors)}
    actual = np.zeros(len(errors[0]))
    return offby.evaluate(actual=actual, predicted=predicted, metrics=metrics, **options)


def coverage(result, truth):
    estimates = {key: result.estimate(key) for key in truth}
    return {
        key: e.low is not None and e.low <= truth[key] <= e.high for key, e in estimates.items()
    }


def winners(result):
    found = dict.fromkeys((metric.key for metric in result.setup.metrics), False)
    for comparison in result.comparisons:
        found[comparison.metric] |= comparison.verdict in ("better", "worse")
    return found


def covers_independent(shape, size, truth, random):
    return coverage(evaluate([errors_of(shape, size, random)], COVERED), truth)


def covers_otherwise(kind, truth, random):
    if kind == "weights":
        result = evaluate([random.standard_normal(500)], COVERED, weight=random.lognormal(size=500))
    elif kind == "clusters":
        labels = random.integers(40, size=1000)
        result = evaluate([clustered(labels, random)], COVERED, cluster=labels)
    else:
        result = evaluate([autocorrelated(2000, random)], COVERED)
    return coverage(result, truth)


def equal_independent(shape, size, models, random):
    errors = [errors_of(shape, size, random) for _ in range(models)]
    return winners(evaluate(errors, ["mae", "medae"]))


def equal_alike(kind, random):
    if kind == "nearly the same errors":
        shared = random.standard_normal(2000)
        errors = [shared + 0.02 * random.standard_normal(2000) for _ in range(2)]
    else:
        errors = [np.round(2.2 * random.standard_normal(500)) for _ in range(2)]
    return winners(evaluate(errors, ["mae", "medae"]))


def equal_autocorrelated(size, named, random):
    errors = [autocorrelated(size, random) for _ in range(2)]
    return winners(evaluate(errors, ["mae", "medae"], time=np.arange(size) if named else None))


def equal_clustered(uneven, random):
    shares = random.lognormal(sigma=uneven, size=40)
    labels = random.choice(40, 1000, p=shares / shares.sum())
    errors = [clustered(labels, random) for _ in range(2)]
    return winners(evaluate(errors, ["mae", "medae"], cluster=labels))


def one_larger(correlation, random):
    first, fresh = random.standard_normal((2, 2000))
    second = correlation * first + np.sqrt(1 - correlation**2) * fresh
    result = evaluate([first, 1.1 * second], ["mae", "medae"], baseline="m0")
    return {comparison.metric: comparison.verdict == "worse" for comparison in result.comparisons}


def coverage_cells():
    for shape in (*SHAPES, "price-proportional"):
        truth = true_values(shape)
        for size in (30, 200, 2000):
            targets = dict.fromkeys(COVERED, (0.92, 1 if size == 30 else 0.98))
            targets["rmse"] = (0.88 if size == 30 else 0.91, 1)
            trial = partial(covers_independent, shape, size, truth)
            yield Cell(f"{shape}, n = {size:,}", trial, targets)
    wide = "proportional over a wide range"
    yield Cell(
        f"{wide}, n = 300",
        partial(covers_independent, wide, 300, true_values(wide)),
        dict.fromkeys(COVERED),
    )
    for kind, name in {
        "weights": "lognormal weights, n = 500",
        "clusters": "40 clusters, n = 1,000",
        "serial": "autocorrelated at 0.8, n = 2,000",
    }.items():
        trial = partial(covers_otherwise, kind, true_values("normal"))
        yield Cell(name, trial, dict.fromkeys(COVERED))


def false_winner_cells():
    def at_most(rate):
        return dict.fromkeys(("mae", "medae"), (0, rate))

    for shape in ("normal", "t(5)"):
        for size in (30, 200, 2000):
            trial = partial(equal_independent, shape, size, 2)
            yield Cell(f"two models, {shape}, n = {size:,}", trial, at_most(0.07))
    for kind in ("nearly the same errors", "whole-number errors"):
        yield Cell(f"two models, {kind}", partial(equal_alike, kind), at_most(0.07))
    for size in (500, 2000):
        for named in (True, False):
            name = f"autocorrelated at 0.8, n = {size:,}, {'with' if named else 'without'} time"
            yield Cell(name, partial(equal_autocorrelated, size, named), at_most(0.09))
    for uneven, name in ((0, "40 even clusters"), (1, "40 uneven clusters")):
        yield Cell(name, partial(equal_clustered, uneven), at_most(0.09))
    yield Cell("eight models, n = 200", partial(equal_independent, "normal", 200, 8), at_most(0.07))


def power_cells():
    for correlation in (0, 0.9):
        name = f"errors 10% larger, correlated at {correlation}, n = 2,000"
        yield Cell(name, partial(one_larger, correlation), {"mae": (0.9, 1), "medae": None})


def print_table(title, cells, runs):
    one_thread_each()
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        keys = list(cells[0].targets)
        print(f"\n| {title} | {' | '.join(keys)} | targets |\n|---|{'--:|' * len(keys)}---|")
        for cell, found in zip(cells, pool.map(rates, cells, repeat(runs)), strict=True):
            held = [t[0] <= found[key] <= t[1] for key, t in cell.targets.items() if t]
            figures = " | ".join(f"{found[key]:.1%}" for key in keys)
            print(f"| {cell.name} | {figures} | {met(all(held)) if held else 'none'} |", flush=True)


if __name__ == "__main__":
    runs = int(sys.argv[1]) if len(sys.argv) > 1 else 1000
    print_table("coverage of 95% intervals", list(coverage_cells()), runs)
    print_table("false winner among equal models", list(false_winner_cells()), runs)
    print_table("real difference found", list(power_cells()), runs)
