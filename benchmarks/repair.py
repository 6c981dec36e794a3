"""Does `calibrate` leave a sound model alone, mend a faulty one, and give ranges that hold?

python benchmarks/repair.py [RUNS]
"""

import sys
from collections import Counter
from functools import cache

import numpy as np
import pandas as pd
from mapie.regression import SplitConformalRegressor
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.ensemble import RandomForestRegressor
from sklearn.isotonic import IsotonicRegression

import offby

NEW_ROWS, LEVEL = 50_000, 0.9


# Each gives the actual values, the predictions, and the best that any correction could predict.
def sound(random, rows):
    best = random.lognormal(12, 0.4, rows)
    return best * random.normal(1, 0.1, rows), best, best


def low(random, rows):
    actual, _, best = sound(random, rows)
    return actual, 0.88 * best, best


def logged(random, rows):
    median = random.lognormal(12, 0.4, rows)
    return median * random.lognormal(0, 0.5, rows), median, median * np.exp(0.5**2 / 2)


def bent(random, rows):
    best = random.normal(0, 1, rows)
    return 200 + 50 * random.normal(best, 0.3), 200 + 75 * np.tanh(best / 1.5), 200 + 50 * best


@cache
def forest_rows():
    random = np.random.default_rng(0)
    x = random.normal(size=(301_000, 5))
    y = 200 + 20 * x.sum(axis=1) + random.normal(0, 10, len(x))
    model = RandomForestRegressor(50, min_samples_leaf=5, max_features=2, random_state=0)
    actual, predicted = y[1000:], model.fit(x[:1000], y[:1000]).predict(x[1000:])
    return np.array([actual, predicted, IsotonicRegression().fit_transform(predicted, actual)])


def forest(random, rows):
    return forest_rows()[:, random.integers(300_000, size=rows)]


def seeded(runs):
    return (np.random.default_rng(seed) for seed in range(runs))


def corrections(runs):
    print("| model | metric | rows | chosen | median excess | within 2% |\n" + "|---" * 6 + "|")
    cases = [("sound", sound, "mae"), ("sound", sound, "rmse"), ("12% low", low, "mae")]
    cases += [("log, not corrected", logged, "rmse"), ("a random forest", forest, "rmse")]
    cases += [("shrunken ends", bent, "mae"), ("shrunken ends", bent, "rmse")]
    for name, draw, metric in cases:
        for rows in (1000,) if draw is sound else (1000, 5000):
            chosen, excess = Counter(), []
            for random in seeded(runs):
                actual, predicted, _ = draw(random, rows)
                fix = offby.calibrate(actual=actual, predicted=predicted, metrics=metric)
                actual, predicted, best = draw(random, NEW_ROWS)
                score = (
                    offby.mean_absolute_error if metric == "mae" else offby.root_mean_squared_error
                )
                excess.append(
                    score(actual, fix.apply(predicted).prediction) / score(actual, best) - 1
                )
                chosen[fix.method] += 1
            shares = ", ".join(f"{method} {n / runs:.0%}" for method, n in chosen.most_common())
            within = np.mean(np.array(excess) <= 0.02)
            figures = f"{np.median(excess):.2%} | {within:.0%}"
            print(f"| {name} | {metric} | {rows:,} | {shares} | {figures} |")


def judged(actual, predicted, low, high):
    """The coverage, that of the worst fifth of predictions, and the interval score."""
    covered = (low <= actual) & (actual <= high)
    fifths = np.array_split(covered[predicted.argsort()], 5)
    outside = np.maximum(low - actual, 0) + np.maximum(actual - high, 0)
    return (
        covered.mean(),
        min(map(np.mean, fifths)),
        np.mean(high - low + 2 / (1 - LEVEL) * outside),
    )


def proportional(runs):
    print("\n| rows | coverage | runs from 88% to 92% | worst fifth | runs from 85% |")
    print("|---" * 5 + "|")
    for rows in (200, 1000, 5000):
        found = []
        for random in seeded(runs):
            actual, predicted, _ = sound(random, rows)
            fix = offby.calibrate(actual=actual, predicted=predicted, level=LEVEL)
            actual, predicted, _ = sound(random, NEW_ROWS)
            new = fix.apply(predicted)
            found.append(judged(actual, predicted, new.low, new.high))
        covered, worst, _ = np.transpose(found)
        near, fair = np.mean(abs(covered - LEVEL) <= 0.02), np.mean(worst >= 0.85)
        print(f"| {rows:,} | {covered.mean():.1%} | {near:.0%} | {worst.mean():.1%} | {fair:.0%} |")


class Given(RegressorMixin, BaseEstimator):
    """MAPIE wants a model. This one's only feature is the prediction."""

    fitted_ = True

    def fit(self, *_):
        return self

    def predict(self, x):
        return x[:, 0]


def houses(runs):
    print("\n| houses, by halves | ranges | coverage | worst fifth | interval score | runs won |")
    print("|---" * 6 + "|")
    sales = pd.read_csv(offby.demo_path())
    for model in ("boosting", "forest", "ridge"):
        found = []
        for random in seeded(runs):
            both = sales[["price", model]].to_numpy(float)[random.permutation(len(sales))]
            (past, guessed), (actual, predicted) = (half.T for half in np.split(both, 2))
            new = offby.calibrate(actual=past, predicted=guessed, level=LEVEL).apply(predicted)
            peer = SplitConformalRegressor(Given(), LEVEL).conformalize(guessed[:, None], past)
            ends = peer.predict_interval(predicted[:, None])[1][:, :, 0].T
            found.append([judged(actual, predicted, *own) for own in ((new.low, new.high), ends)])
        wins = np.bincount(np.array(found)[:, :, 2].argmin(axis=1), minlength=2) / runs
        for name, means, won in zip(("offby", "MAPIE"), np.mean(found, axis=0), wins, strict=True):
            print(
                "| {} | {} | {:.1%} | {:.1%} | {:,.0f} | {:.0%} |".format(model, name, *means, won)
            )


if __name__ == "__main__":
    for table in (corrections, proportional, houses):
        table(int(sys.argv[1]) if len(sys.argv) > 1 else 200)
