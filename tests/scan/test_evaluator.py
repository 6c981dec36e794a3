"""One group, many groups and running totals give one value, or one reason for having none."""

import math

import numpy as np
import pytest

import offby
from offby.metrics.catalogue import CATALOGUE

KEYS = [entry.example.key for entry in CATALOGUE.values() if entry.example.needs is None]
ROWS = {
    "ordinary": ([3.0, 1, 4, 1.5, 9], [2.0, 2, 5, 1, 7]),
    "constant": ([2.0, 2, 2], [1.0, 2, 4]),
    "zeros": ([0.0, 0, 0], [1.0, 0, -1]),
    "huge": ([1e200, 2e200, 5e200], [3e200, 1e200, 1e200]),
    "tiny": ([1e-200, 2e-200, 5e-200], [3e-200, 1e-200, 1e-200]),
}


def outcome(compute):
    try:
        return pytest.approx(compute(), rel=1e-9, abs=0)
    except offby.UndefinedMetricError as reason:
        return str(reason)


def in_a_segment(metric, actual, predicted):
    result = offby.evaluate(
        {"y": [*actual, 1, 2], "p": [*predicted, 2, 4], "part": ["a"] * len(actual) + ["b"] * 2},
        actual="y",
        predicted="p",
        by="part",
        metrics=metric,
        confidence=None,
    )
    estimate = result.estimate(result.setup.metrics[0].key, segment={"part": "a"})
    return estimate.note or estimate.value


@pytest.mark.parametrize("rows", ROWS)
def test_every_way_to_gather_agrees(rows):
    actual, predicted = ROWS[rows]
    for key in KEYS:
        expected = outcome(lambda key=key: offby.measure(actual, predicted, metrics=key)[key])
        running = offby.Accumulator(key).update(actual, predicted)
        assert outcome(lambda r=running, key=key: r.result()[key]) == expected, key
        assert in_a_segment(key, actual, predicted) == expected, key


def test_a_users_function_never_sees_the_means_of_an_undefined_group():
    negative = offby.Exclusion(lambda rows: rows.actual < 0, "a negative actual value")
    level = offby.Metric(
        "level", offby.Mean(lambda rows: rows.actual, then=math.log), excludes=(negative,)
    )
    assert "2 rows have a negative" in in_a_segment(level, [-5.0, -6.0], [1.0, 2.0])


def test_a_users_function_that_writes_to_its_mean_changes_no_other_metric():
    def doubled(mean):
        mean *= 2
        return mean

    (term,) = CATALOGUE["mae"].example.recipe.terms
    metrics = [offby.Metric("twice", offby.Mean(term, then=doubled)), "mae"]
    result = offby.evaluate(
        actual=[1, 2, 3, 4],
        predicted=np.zeros(4),
        by=[0, 0, 1, 1],
        metrics=metrics,
        confidence=None,
    )
    assert [e.value for e in result.estimates] == [5, 2.5, 3, 1.5, 7, 3.5]
