"""Are findings quiet on a sound model, and do they find a planted fault?

python benchmarks/findings.py [RUNS]
"""

import sys
from functools import partial

import numpy as np
from calibration import Cell, print_table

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


def cells():
    yield Cell(
        "sound, 4,000 rows: any bias, band or segment finding",
        partial(sound, 4000),
        {"rate": (0, 0.07)},
    )
    yield Cell("sound, 400 rows: any such finding", partial(sound, 400), {"rate": None})
    yield Cell("a 4% segment with 2.5× the error: found", partial(planted, 2.5), {"rate": (0.9, 1)})
    yield Cell("a 4% segment with 1.75× the error: found", partial(planted, 1.75), {"rate": None})


if __name__ == "__main__":
    print_table("case", list(cells()), int(sys.argv[1]) if len(sys.argv) > 1 else 1000)
