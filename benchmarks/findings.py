"""Are findings quiet on a sound model, and do they find a planted fault?

python benchmarks/findings.py [RUNS]
"""

import sys
from functools import partial

import numpy as np
from calibration import Cell, print_table
from scipy import signal, stats

import offby

LOCATING = {"bias", "band-bias", "band-error", "weak-segment", "segment-bias"}


def houses(random, rows=4000, weak_factor=1.0):
    """A calibrated model whose error is in proportion to price, in 30 districts."""
    district = random.choice(30, rows, p=[0.04] + [0.96 / 29] * 29)
    predicted = 200_000 * np.exp(random.normal(0, 0.3, 30)[district] + random.normal(0, 0.3, rows))
    noise = 0.1 * random.standard_normal(rows) * np.where(district == 0, weak_factor, 1)
    return {
        "sale_id": np.arange(rows),
        "district": np.char.add("d", district.astype(str)),
        "area": predicted / 120 * random.lognormal(0, 0.2, rows),
        "style": random.choice(["ranch", "villa", "terrace", "flat"], rows),
        "built": random.integers(1900, 2020, rows),
        "sold": np.datetime64("2023-01-01") + random.integers(0, 700, rows).astype("m8[D]"),
        "price": predicted * (1 + noise),
        "model": predicted,
    }


def explore(table):
    return offby.evaluate(table, actual="price", predicted="model", metrics="mae", explore=True)


def sound(rows, random):
    findings = explore(houses(random, rows)).findings
    return {"rate": any(finding.code in LOCATING for finding in findings)}


def planted(factor, random):
    findings = explore(houses(random, weak_factor=factor)).findings
    weak = [finding.segment for finding in findings if finding.code == "weak-segment"]
    return {"rate": {"district": "d0"} in weak}


def year_of(errors, level, random):
    """Daily errors that are autocorrelated at 0.5, and in proportion to the level."""
    noise = signal.lfilter([0.75**0.5], [1, -0.5], random.standard_normal(400))[-365:]
    days = np.datetime64("2023-01-01") + np.arange(365)
    result = offby.evaluate(
        actual=level * (1 + 0.05 * noise * errors), predicted=level, time=days, metrics="mae"
    )
    return [np.datetime64(f.numbers["since"]) for f in result.findings if f.code == "drift"], days


def steady(busy_season, random):
    level = random.normal(100, 5, 365) * np.where(np.arange(365) >= 325, busy_season, 1)
    return {"rate": bool(year_of(1, level, random)[0])}


def tripled(random):
    errors = np.where(np.arange(365) >= 335, 3, 1)
    found, days = year_of(errors, random.normal(100, 5, 365), random)
    return {"rate": any(abs(since - days[335]) <= np.timedelta64(7, "D") for since in found)}


def ranged(rows, stretch, random):
    """Ranges at 50%, 80% and 95% that are `stretch` times as wide as they should be."""
    table = houses(random, rows)
    levels = (0.025, 0.1, 0.25, 0.5, 0.75, 0.9, 0.975)
    model = {q: table["model"] * (1 + 0.1 * stretch * stats.norm.ppf(q)) for q in levels}
    result = offby.evaluate(actual=table["price"], predicted={"m": model}, by=table["district"])
    return {"rate": any(finding.code.endswith("-range") for finding in result.findings)}


def worsened(factor, random):
    table = houses(random, weak_factor=factor)
    old = table["price"] + 0.1 * table["model"] * random.standard_normal(len(table["price"]))
    models = {"new": table["model"], "old": old}
    result = offby.evaluate(
        actual=table["price"], predicted=models, by=table["district"], baseline="old", metrics="mae"
    )
    return {"rate": any(finding.code == "got-worse" for finding in result.findings)}


def persistent(random):
    """50 series of 100 days, whose errors are autocorrelated at 0.8 in two equal models."""
    y, noise = random.uniform(50, 90, 5000), random.standard_normal((2, 50, 150))
    a, b = y - signal.lfilter([1], [1, -0.8], noise)[..., 50:].reshape(2, -1)
    shop, day = np.divmod(np.arange(5000), 100)
    result = offby.evaluate(actual=y, predicted={"a": a, "b": b}, time=day, by=shop, metrics="mae")
    return {"rate": any(finding.segment.keys() == {"segment"} for finding in result.findings)}


def cells():
    yield Cell(
        "sound, 4,000 rows: any bias, band or segment finding",
        partial(sound, 4000),
        {"rate": (0, 0.07)},
    )
    yield Cell("sound, 400 rows: any such finding", partial(sound, 400), {"rate": None})
    yield Cell("a 4% segment with 2.5× the error: found", partial(planted, 2.5), {"rate": (0.9, 1)})
    yield Cell("a 4% segment with 1.75× the error: found", partial(planted, 1.75), {"rate": None})
    rare, usual = {"rate": (0, 0.07)}, {"rate": (0.85, 1)}
    yield Cell("two equal models, 30 segments: got-worse", partial(worsened, 1), rare)
    yield Cell("1.5× the old error in a 4% segment: found", partial(worsened, 1.5), {"rate": None})
    yield Cell("50 sound series with persistent errors: any segment finding", persistent, rare)
    yield Cell("a steady year: drift", partial(steady, 1), rare)
    yield Cell("a year that ends in a season twice as busy: drift", partial(steady, 2), rare)
    yield Cell("errors triple in the last 30 days: dated to within a week", tripled, usual)
    for rows in (400, 4000):
        yield Cell(
            f"calibrated ranges, {rows:,} rows: any range finding", partial(ranged, rows, 1), rare
        )
    yield Cell("ranges 20% too narrow, 1,000 rows: found", partial(ranged, 1000, 0.8), usual)


if __name__ == "__main__":
    print_table("case", list(cells()), int(sys.argv[1]) if len(sys.argv) > 1 else 1000)
