"""Does a report keep quiet on a model that knows the truth, and is its advice any good?

python benchmarks/claims.py [RUNS [A WORD OF A TABLE'S TITLE]]
"""

import sys
from functools import partial

import numpy as np
import pandas as pd
from calibration import Cell, print_table

import offby

# Actual values whose mean is the level.
NOISES = {
    "normal": lambda level, random: level + 10 * random.standard_normal(len(level)),
    "proportional": lambda level, random: level * random.normal(1, 0.15, len(level)),
    "t(3)": lambda level, random: level + 10 * random.standard_t(3, len(level)),
    "lognormal": lambda level, random: level * random.lognormal(-0.32, 0.8, len(level)),
    "gamma": lambda level, random: level * random.gamma(2, 0.5, len(level)),
    "Poisson": lambda level, random: random.poisson(level / 40) * 40.0,
    "claims": lambda level, random: (
        (random.random(len(level)) < level / 1500)
        * random.lognormal(np.log(1500) - 0.5, 1, len(level))
    ),
}
SIZES = {"300 rows": 300, "3,000 rows": 3000}


def sound(noise, random):
    def has_a_finding(rows):
        level = random.lognormal(4.5, 0.5, rows)
        return bool(offby.evaluate(actual=NOISES[noise](level, random), predicted=level).findings)

    return {name: has_a_finding(rows) for name, rows in SIZES.items()}


def sound_cells():
    for noise in NOISES:
        yield Cell(noise, partial(sound, noise), dict.fromkeys(SIZES, (0, 0.1)))


def horizons(series, cutoffs, random):
    """Two equal models, whose errors build up over the 12 horizons."""
    shop, cutoff, step = np.indices((series, cutoffs, 12)).reshape(3, -1)
    y = random.uniform(50, 150, len(step))
    a, b = y + random.standard_normal((2, series * cutoffs, 12)).cumsum(axis=2).reshape(2, -1)
    origin = np.datetime64("2024-01-01") + 12 * cutoff
    table = {"unique_id": shop, "ds": origin + step + 1, "cutoff": origin, "y": y, "a": a, "b": b}
    result = offby.evaluate(pd.DataFrame(table), predicted=["a", "b"], metrics="mae")
    sentences = [*result.summary, *(finding.text for finding in result.findings)]
    return {"rate": any("horizon" in sentence for sentence in sentences)}


def harmful_advice(metric, times, random):
    """The model is `times` the median of lognormal values."""
    level = random.lognormal(4.5, 0.5, 51_000)
    past, new = np.split(
        np.array([level * random.lognormal(0, 0.8, 51_000), times * level]), [1000], 1
    )
    result = offby.evaluate(actual=past[0], predicted=past[1], metrics=metric)
    if not any(statement.code == "remedy" for statement in result.statements):
        return {"rate": False}
    fixed = (
        offby.calibrate(actual=past[0], predicted=past[1], metrics=metric).apply(new[1]).prediction
    )
    before, after = (offby.measure(new[0], own, metrics=metric)[metric] for own in (new[1], fixed))
    return {"rate": after > before}


def drift_in(times, rows_a_day, random):
    """The `drift` findings of a year whose errors are `times` their usual size on each day."""
    day = np.arange(365).repeat(rows_a_day)
    level = random.lognormal(4.5, 0.5, len(day))
    noise = random.normal(0, 0.1, len(day)) * (times * random.lognormal(0, 0.15, 365))[day]
    time = np.datetime64("2023-01-01") + day
    result = offby.evaluate(actual=level * (1 + noise), predicted=level, time=time, metrics="mae")
    return [finding.numbers for finding in result.findings if finding.code == "drift"]


def rise(times, first, last, rows_a_day, random):
    days = np.arange(365)
    found = drift_in(np.where((days >= first) & (days <= last), times, 1), rows_a_day, random)
    return {"rate": any(bool(numbers["until"]) == (last < 364) or times == 1 for numbers in found)}


def other_cells():
    rare = {"rate": (0, 0.07)}
    for series, cutoffs in ((1, 30), (30, 4)):
        name = f"equal models, {series} series and {cutoffs} cutoffs: a sentence about horizons"
        yield Cell(name, partial(horizons, series, cutoffs), rare)
    for metric, times, model in (
        ("mae", 1, "median"),
        ("rmse", 1.377, "mean"),
        ("mae", 1.15, "median × 1.15"),
    ):
        name = f"a lognormal's {model}: advice that makes {metric.upper()} worse"
        yield Cell(name, partial(harmful_advice, metric, times), {"rate": (0, 0.05)})
    for rows in (5, 50):
        yield Cell(f"a steady year, {rows} rows a day: drift", partial(rise, 1, 0, 0, rows), rare)
        name = f"1.3× the error for the last 120 days, {rows} rows a day: found"
        yield Cell(name, partial(rise, 1.3, 245, 364, rows), {"rate": (0.6, 1)})
    name = "twice the error for 60 days, and then 30 as before: said to have ended"
    yield Cell(name, partial(rise, 2, 275, 334, 20), {"rate": (0.9, 1)})


TABLES = {"any finding on a model that knows the mean": sound_cells, "other claims": other_cells}

if __name__ == "__main__":
    for title, cells in TABLES.items():
        if all(word in title for word in sys.argv[2:]):
            print_table(title, list(cells()), int(sys.argv[1]) if len(sys.argv) > 1 else 500)
