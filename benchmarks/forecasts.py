"""Backtests beside utilsforecast, and WIS beside scoringrules: python benchmarks/forecasts.py"""

from functools import partial
from importlib.util import find_spec

import numpy as np
import pandas as pd
from reports import race
from timing import machine

import offby

SERIES, HORIZON = 30_000, 28


def retail(days, cutoffs):
    """Daily sales: a backtest of two models, and so many days of history before it."""
    random, total = np.random.default_rng(0), days + HORIZON * cutoffs
    level = random.lognormal(1.5, 1, SERIES)
    names = pd.array([f"item {number:05}" for number in range(SERIES)], "str")
    dates = pd.date_range("2011-01-29", periods=total)
    sales = random.poisson(level[:, None], (SERIES, total)).astype(float)

    def table(span):
        ids, when = names.repeat(len(dates[span])), np.tile(dates[span], SERIES)
        return pd.DataFrame({"unique_id": ids, "ds": when, "y": sales[:, span].ravel()})

    test = table(slice(days, None))
    test["cutoff"] = np.tile(dates[days - 1 : -1 : HORIZON].repeat(HORIZON), SERIES)
    for model, noise in (("ets", 0.1), ("lgbm", 0.2)):
        test[model] = level.repeat(HORIZON * cutoffs) * random.lognormal(0, noise, len(test))
    return test, table(slice(total - HORIZON))


def backtests():
    from utilsforecast import evaluation, losses

    metrics = [losses.mae, losses.rmse, partial(losses.mase, seasonality=7)]
    test, train = retail(365, 1)
    test = test.drop(columns="cutoff")
    options = {"by": "unique_id", "metrics": ["mae", "rmse", "mase"]}
    ours = partial(offby.evaluate, test, history=train, season=7, **options)
    theirs = partial(evaluation.evaluate, test, metrics, train_df=train)
    work = "MAE, RMSE and MASE of each of 30,000 series"
    race(work, lambda: ours(confidence=None).to_arrow(), "utilsforecast", theirs, 5)
    race("the same with intervals and findings", ours, "utilsforecast", theirs, 3)
    test, train = retail(365, 3)
    ours = partial(offby.evaluate, test, history=train, season=7)
    theirs = partial(evaluation.evaluate, test, metrics, train_df=train)
    race("the whole report, with three cutoffs", ours, "utilsforecast", theirs, 3)


def quantiles():
    import scoringrules

    random, levels = np.random.default_rng(0), np.arange(1, 10) / 10
    y, columns = random.normal(size=2_000_000), np.sort(random.normal(size=(9, 2_000_000)), axis=0)
    ours = partial(
        offby.weighted_interval_score, y, dict(zip(levels.tolist(), columns, strict=True))
    )
    ends = [np.ascontiguousarray(own.T) for own in (columns[:4], columns[:4:-1])]
    for backend in ("numpy", *["numba"] * bool(find_spec("numba"))):

        def theirs(backend=backend):
            score = scoringrules.weighted_interval_score
            return score(y, columns[4], *ends, 2 * levels[:4], backend=backend).mean()

        race("WIS over nine quantiles of 2M rows", ours, f"scoringrules, {backend}", theirs, 9)


if __name__ == "__main__":
    print(machine("pandas", "utilsforecast", "scoringrules"))
    print("\n| work | time | against | offby's speed |\n|---|--:|---|--:|")
    backtests()
    quantiles()
