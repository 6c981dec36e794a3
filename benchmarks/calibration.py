"""Do the intervals and verdicts hold where the truth is known?

    python benchmarks/calibration.py [RUNS [A WORD OF A TABLE'S TITLE]]

Each cell runs `offby.evaluate` on seeded data, 1,000 times by default. The tests run a cut of it.
Real errors come from the demo, and from the folder in OFFBY_REFERENCE_DATA where that is set.
"""

import os
import sys
import zlib
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import cache, partial
from itertools import repeat
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import integrate, optimize, signal, stats
from timing import one_thread_each

import offby

PRICES = {
    "price-proportional": stats.lognorm(0.4, scale=200_000),
    "proportional over a wide range": stats.lognorm(1.2, scale=200_000),
}
SHAPES = {"normal": stats.norm(), "Laplace": stats.laplace(), "t(5)": stats.t(5)}
COVERED = ("mae", "medae", "mbe", "rmse")


@dataclass(frozen=True)
class Cell:
    """`trial` gives one run's outcomes. The tests keep each rate within its bounds, if any."""

    name: str
    trial: Callable
    bounds: dict


def rates(cell, runs):
    seed = zlib.crc32(cell.name.encode())
    outcomes = [cell.trial(np.random.default_rng([seed, run])) for run in range(runs)]
    return {key: float(np.mean([o[key] for o in outcomes])) for key in cell.bounds}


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
            bounds = dict.fromkeys(COVERED, (0.92, 1 if size == 30 else 0.98))
            bounds["rmse"] = (0.88 if size == 30 else 0.91, 1)
            trial = partial(covers_independent, shape, size, truth)
            yield Cell(f"{shape}, n = {size:,}", trial, bounds)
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


def echoing(size, lag, random):
    burn_in = 20 * lag
    noise = random.standard_normal(size + burn_in)
    return signal.lfilter([0.51**0.5], [1, *[0] * (lag - 1), -0.7], noise)[burn_in:]


def structured(kind, random):
    """Two equal models with no bias, as a table, and the options that go with it."""
    table, options = {}, {}
    if kind == "repeats":
        table = {"id": np.tile(np.arange(400), 5), "repeat": np.arange(5).repeat(400)}
        shared = random.standard_normal(400)
        own = 0.5 * random.standard_normal((2, 400))
        errors = np.tile(shared + own, 5) + 0.2 * random.standard_normal((2, 2000))
    elif kind == "customers":
        table = {"customer_id": random.integers(100, size=3000)}
        errors = [clustered(table["customer_id"], random) for _ in range(2)]
    elif kind == "panel":
        day, shop = np.divmod(np.arange(120 * 40), 40)
        errors = [
            autocorrelated(120, random)[day] + clustered(shop, random) * 2**0.5 for _ in range(2)
        ]
        options = {"time": day, "cluster": shop}
    else:
        lag, size, named = kind
        errors = [echoing(size, lag, random) for _ in range(2)]
        options = {"time": np.arange(size)} if named else {}
    level = random.uniform(50, 150, 400)[table["id"]] if kind == "repeats" else 0
    table |= {"y": level + np.zeros(len(errors[0])), "a": level - errors[0], "b": level - errors[1]}
    return offby.evaluate(
        table, actual="y", predicted=["a", "b"], metrics=["mae", "mbe"], **options
    )


def holds_under_structure(kind, random):
    result = structured(kind, random)
    bias = result.estimate("mbe", "a")
    return {"false winner": winners(result)["mae"], "bias covered": bias.low <= 0 <= bias.high}


def structure_cells():
    def cell(name, kind, false, covered):
        bounds = {"false winner": (0, false), "bias covered": (covered, 1)}
        return Cell(name, partial(holds_under_structure, kind), bounds)

    yield cell("5 repeats of cross-validation, stacked", "repeats", 0.07, 0.9)
    yield cell("shuffled rows of 100 customers", "customers", 0.08, 0.9)
    for lag, size in ((7, 364), (7, 200), (24, 1008), (24, 500), (168, 2016), (168, 1500)):
        for named in (True, False):
            name = f"an echo at lag {lag}, n = {size:,}, {'with' if named else 'without'} time"
            yield cell(name, (lag, size, named), 0.08, 0.9)
    yield cell("40 series by 120 days, with time and cluster", "panel", 0.07, 0.92)


@cache
def populations():
    """Real actual values and predictions, by name."""
    houses = pd.read_csv(offby.demo_path()).rename(columns={"price": "y"})
    tables = {"houses": (houses, ["ridge", "forest", "boosting"])}
    if folder := os.environ.get("OFFBY_REFERENCE_DATA"):
        flights = pd.read_csv(Path(folder, "flights", "cross_validation.csv"))
        load = pd.merge(
            *(
                pd.read_csv(Path(folder, "grid-load", name), na_values=["MISSING", "EMPTY"])
                for name in ("actuals.csv", "forecasts.csv")
            )
        )
        tables["flights"] = flights, ["SeasonalNaive", "SeasonalAvg4", "WindowAvg28"]
        tables["grid load"] = load, ["operator", "naive24", "naive168"]
    return {name: own[["y", *models]].dropna().to_numpy() for name, (own, models) in tables.items()}


def covers_real(name, size, random):
    rows, keys = populations()[name], ["mae", "mbe", "wape", "rmse", "r2"]
    y, predicted = rows[:, 0], rows[:, random.integers(1, 4)]
    error, drawn = y - predicted, random.integers(len(rows), size=size)
    miss, square = np.abs(error).mean(), np.square(error).mean()
    truth = [miss, error.mean(), miss / np.abs(y).mean(), square**0.5, 1 - square / y.var()]
    result = offby.evaluate(actual=y[drawn], predicted=predicted[drawn], metrics=keys)
    return coverage(result, dict(zip(keys, truth, strict=True)))


def real_cells():
    bounds = {"mae": (0.92, 1), "mbe": (0.9, 1), "wape": (0.9, 1), "rmse": None, "r2": None}
    for name in populations():
        for size in (200, 2000):
            yield Cell(f"{name}, n = {size:,}", partial(covers_real, name, size), bounds)


def gap_in_order(order, random):
    y, _, forest, boosting = populations()["houses"][random.choice(2930, 600, replace=False)].T
    rows = np.argsort({"at random": random.random(600), "by the actual": y}.get(order, y - forest))
    models = {"forest": forest[rows], "boosting": boosting[rows]}
    result = offby.evaluate(actual=y[rows], predicted=models, metrics="mae")
    return {"rate": result.best == "boosting" and not result.ranking.tied_with_best}


def many_models(count, correlation, lead, random):
    shared, own = random.standard_normal(500), random.standard_normal((count, 500))
    errors = correlation**0.5 * shared + (1 - correlation) ** 0.5 * own
    errors[0] *= 1 - lead
    result = evaluate(errors, "mae")
    if lead:
        return {"rate": result.best == "m0" and not result.ranking.tied_with_best}
    return {"rate": winners(result)["mae"]}


def choice_cells():
    for order in ("at random", "by the actual", "by the error"):
        name = f"600 houses, in order {order}: boosting found to beat forest"
        yield Cell(name, partial(gap_in_order, order), {"rate": (0.85, 1)})
    for correlation in (0.5, 0.8):
        name = f"ten models correlated at {correlation}, n = 500, one 10% ahead: it wins alone"
        yield Cell(name, partial(many_models, 10, correlation, 0.1), {"rate": (0.3, 1)})
    for count, name in ((3, "three"), (10, "ten")):
        name += " equal models correlated at 0.5, n = 500: any is beaten"
        yield Cell(name, partial(many_models, count, 0.5, 0), {"rate": (0, 0.07)})


TABLES = {
    "coverage of 95% intervals": coverage_cells,
    "coverage on real errors": real_cells,
    "false winner among equal models": false_winner_cells,
    "under structure": structure_cells,
    "real difference found": power_cells,
    "choosing a model": choice_cells,
}


def print_table(title, cells, runs):
    one_thread_each()
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        keys = list(cells[0].bounds)
        print(f"\n| {title} | {' | '.join(keys)} |\n|---|{'--:|' * len(keys)}")
        for cell, found in zip(cells, pool.map(rates, cells, repeat(runs)), strict=True):
            print(
                f"| {cell.name} | {' | '.join(f'{found[key]:.1%}' for key in keys)} |", flush=True
            )


if __name__ == "__main__":
    for title, cells in TABLES.items():
        if all(word in title for word in sys.argv[2:]):
            print_table(title, list(cells()), int(sys.argv[1]) if len(sys.argv) > 1 else 1000)
