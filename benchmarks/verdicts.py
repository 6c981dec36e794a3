"""Do verdicts hold under seeds, splits, cutoffs and groups, and do gates find bad segments?

    python benchmarks/verdicts.py [RUNS [A WORD OF A TABLE'S TITLE]]

Errors are normal, lognormal, or drawn from real ones as in calibration.py.
"""

import sys
from functools import partial

import numpy as np
import pandas as pd
from calibration import Cell, populations, print_table

import offby

SHAPES = ("normal", "lognormal", *populations())


def draw(shape, size, random):
    """Actual values, and two errors for each that are equally large in the long run."""
    if shape == "normal":
        return random.uniform(50, 150, size), random.standard_normal((2, size))
    if shape == "lognormal":  # in proportion to lognormal values, and related between the models
        y, shared = random.lognormal(4, 1, size), random.standard_normal(size)
        return y, 0.07 * y * (shared + random.standard_normal((2, size)))
    y, *predicted = populations()[shape][random.integers(len(populations()[shape]), size=size)].T
    errors = np.array([y - predicted[0], y - predicted[1]], float)
    return y, np.where(random.random(size) < 0.5, errors, errors[::-1])


def table(y, errors, **columns):
    return pd.DataFrame({**columns, "y": y, "new": y - errors[0], "old": y - errors[1]})


def report(frame, **options):
    return offby.evaluate(frame, actual="y", predicted=["new", "old"], metrics="mae", **options)


def has_winner(result):
    return result.comparisons[0].verdict in ("better", "worse")


def seeds(noise, options, shape, random, gain=0):
    """Five fits a side, each with a quality and errors of its own."""
    y, errors = draw(shape, 1000, random)
    errors[0] *= 1 - gain
    fits = [
        errors * random.normal(1, noise, (2, 1)) * random.normal(1, 2 * noise, errors.shape)
        for _ in range(5)
    ]
    frame = pd.concat(table(y, own, id=range(1000), seed=seed) for seed, own in enumerate(fits))
    return has_winner(report(frame, **options))


def random_splits(shape, random):
    """Twenty splits of 300 cases, each of which holds out a third."""
    y, errors = draw(shape, 300, random)
    pieces = []
    for split in range(20):
        rows = random.choice(300, 100, replace=False)
        own = errors[:, rows] * random.normal(1, 0.05, (2, 100))
        pieces.append(table(y[rows], own, id=rows, split=split))
    return has_winner(report(pd.concat(pieces), fold="split"))


def cutoffs(count, shape, random):
    """One series, 28 days ahead. Each model's forecast is off by a level of its own."""
    y, errors = draw(shape, 28 * count, random)
    origin, step = np.divmod(np.arange(len(y)), 28)
    errors += 1.5 * np.abs(errors).mean() * random.standard_normal((2, count))[:, origin]
    cutoff = np.datetime64("2024-01-01") + 28 * origin
    return has_winner(report(table(y, errors, unique_id="a", ds=cutoff + step + 1, cutoff=cutoff)))


def hospitals(spread, shape, random):
    y, errors = draw(shape, 3000, random)
    hospital = random.integers(30, size=len(y))
    errors *= random.lognormal(0, spread, (2, 30))[:, hospital]
    return has_winner(report(table(y, errors, hospital=np.char.add("H", hospital.astype(str)))))


def shared_shocks(shape, random):
    """40 series on 60 days. Each model has good and bad days, in all series at once."""
    y, errors = draw(shape, 2400, random)
    series, day = np.divmod(np.arange(len(y)), 60)
    errors *= random.lognormal(0, 0.4, (2, 60))[:, day]
    frame = table(y, errors, unique_id=series, ds=np.datetime64("2024-01-01") + day)
    standing = next(own for own in report(frame, baseline="old").leaderboard if own.model == "new")
    return not standing.skill_low <= 0 <= standing.skill_high


def in_each_shape(trial, random):
    return {shape: trial(shape, random) for shape in SHAPES}


def false_winner_cells():
    trials = {
        "five seeds a side": (partial(seeds, 0.08, {}), 0.07),
        "the same with `fold`, and little seed noise": (
            partial(seeds, 0.002, {"fold": "seed"}),
            0.07,
        ),
        "20 overlapping random splits": (random_splits, 0.07),
        "three cutoffs of one series": (partial(cutoffs, 3), 0.08),
        "four cutoffs of one series": (partial(cutoffs, 4), 0.08),
        "30 hospitals that differ a little": (partial(hospitals, 0.12), 0.08),
        "30 hospitals that differ much": (partial(hospitals, 0.4), 0.08),
        "skill, under shared daily shocks": (shared_shocks, 0.08),
    }
    for name, (trial, most) in trials.items():
        yield Cell(name, partial(in_each_shape, trial), dict.fromkeys(SHAPES, (0, most)))


def segments(count, bad, times, shape, random):
    """The share of the bad segments that a report finds, and whether a gate blocks on them."""
    y, errors = draw(shape, 40 * count, random)
    shop = random.permutation(np.arange(len(y)) % count)
    errors[0, shop < bad] *= times
    frame = table(y, errors, shop=np.char.add("s", shop.astype(str)))
    gate = offby.check(frame, actual="y", candidate="new", baseline="old", by="shop", metrics="mae")
    verdicts = gate.segment_comparisons.tables[0]
    worse = verdicts.labels["shop"][verdicts.figures["verdict"].ravel() == "worse"]
    named = np.mean(np.isin([f"s{n}" for n in range(bad)], worse)) if bad else len(worse) > 0
    outcome = gate.conditions[-1].outcome
    return {"named": named, "fails": outcome == "fail", "blocks": outcome != "pass"}


def segment_cells():
    for count, bad, times, least in (
        (1000, 10, 3, 0.9),
        (30, 1, 2, 0.5),
        (1000, 0, 1, 0),
        (30, 0, 1, 0),
    ):
        for shape in SHAPES:
            name = f"{bad} of {count:,}, {times} times as bad" if bad else f"none of {count:,}"
            bounds = dict.fromkeys(("named", "fails", "blocks"), (least, 1) if bad else (0, 0.07))
            yield Cell(f"{name}: {shape}", partial(segments, count, bad, times, shape), bounds)


def small_sample(size, name, random):
    y, predicted = populations()[name][:, :2].T
    rows = random.integers(len(y), size=size)
    result = offby.evaluate(actual=y[rows], predicted=predicted[rows], metrics="rmse")
    rmse, truth = result.estimates[0], np.sqrt(np.mean((y - predicted) ** 2))
    low, high = rmse.low or 0, rmse.high or 0
    return {"under a tenth": low < rmse.value / 10, "covered": low <= truth <= high}


def small_cells():
    for name in populations():
        for size in (20, 50):
            bounds = {"under a tenth": (0, 0), "covered": None}
            yield Cell(f"{name}, n = {size}", partial(small_sample, size, name), bounds)


def power_cells():
    trial = partial(in_each_shape, partial(seeds, 0.02, {}, gain=0.2))
    yield Cell("five seeds a side, 20% less error", trial, dict.fromkeys(SHAPES))


TABLES = {
    "false winners": false_winner_cells,
    "true winners": power_cells,
    "segments of 40 rows": segment_cells,
    "RMSE's lower end": small_cells,
}

if __name__ == "__main__":
    for title, cells in TABLES.items():
        if all(word in title for word in sys.argv[2:]):
            print_table(title, list(cells()), int(sys.argv[1]) if len(sys.argv) > 1 else 1000)
