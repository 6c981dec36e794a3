"""Inputs on which metric libraries have gone wrong, through the functions and through reports."""

from datetime import timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.metrics import make_scorer
from sklearn.model_selection import cross_val_score

import offby
from offby.metrics.catalogue import find_entry

A = np.array


def by_function(key, y, p, w):
    return getattr(offby, find_entry(key).function)(y, p, sample_weight=w)


def by_report(key, y, p, w):
    found = offby.evaluate(actual=y, predicted=p, weight=w, metrics=key).estimate(key)
    if found.value is None:
        raise offby.UndefinedMetricError(found.note)
    return found.value


both_ways = pytest.mark.parametrize("score", [by_function, by_report])

ANSWERS = {
    "the heart": ("mae", [3, -0.5, 2, 7], [2.5, 0, 2, 8], None, 0.5),
    "its bias": ("mbe", [3, -0.5, 2, 7], [2.5, 0, 2, 8], None, -0.25),
    "unsigned wrap": ("medae", A([12, 40, 25], "u4"), A([10, 37, 26], "u4"), None, 2),
    "small integers": ("mse", A([30, 100, 200], "u1"), A([50, 97, 180], "u1"), None, 809 / 3),
    "half precision": (
        "rmse",
        A([500, 900, 100], "f2"),
        A([200, 880, 110], "f2"),
        None,
        173.68553960150703,
    ),
    "cast down": (
        "mae",
        A([20000001, 20000003, 20000005]),
        A([20000000, 20000004, 20000004], "f4"),
        None,
        1,
    ),
    "column against flat": ("mse", [10, 20, 40], [[11], [18], [40]], None, 5 / 3),
    "unit weights": ("medae", [2, 5, 11, 30], [0] * 4, [1] * 4, 8),
    "rescaled weights": ("medae", [1] * 6 + [9] * 6, [0] * 12, [1 / 12] * 12, 5),
    "decimals": ("medae", [*map(Decimal, ("19.99", "5.10", "0.30"))], [20.5, 5, 0.25], None, 0.1),
    "split index": ("mae", pd.Series([10, 20, 40], [2, 5, 6]), pd.Series([11, 21, 41]), None, 1),
    "large offset": ("r2", 1e9 + A([1, 2, 4, 7]), 1e9 + A([1.5, 1.5, 4.5, 6.5]), None, 20 / 21),
    "tiny units": ("mape", [2e-19, 4e-19], [3e-19, 2e-19], None, 0.5),
    "negative actual": ("mape", [-10, 10], [-13, 13], None, 0.3),
    "0/0": ("smape", [0, 30], [0, 10], None, 0.5),
    "inside the log domain": ("msle", [3, 0, 7], [2, -0.25, 9], None, 0.0717716647044736),
    "sign": ("mbe", [10, 20, 30], [12, 23, 31], None, -2),
    "uneven batches": ("rmse", [1, 1, 1, 1, 9], [0] * 5, None, 4.123105625617661),
    "huge but summable": ("mae", [3e160, 4e160], [0, 0], None, 3.5e160),
}
REFUSALS = {
    "overflow": ("rmse", [3e160, 4e160], [0, 0], None, "overflows"),
    "overflowing error": ("mae", [1e308, 1], [-1e308, 1], None, "too large"),
    "underflow": ("rmse", [3e-170, 4e-170], [0, 0], None, "too small"),
    "negative weight": ("mae", [4, 6, 9], [5, 7, 19], [2, 2, -1], "negative in 1 row"),
    "no weight": ("medae", [4, 6, 9], [5, 8, 19], [0, 0, 0], "0 in every row|zero weight"),
    "missing weight": ("mae", [4, 6], [5, 8], [1, None], "missing"),
    "missing prediction": (
        "mae",
        [10, 20, 400, 800],
        [11, 21, np.nan, np.nan],
        None,
        "2 rows, first at position 2",
    ),
    "text": ("medae", A(["3.5", "10", "7"]), [4, 9, 9], None, "text '3.5' at position 0"),
    "text among numbers": ("mae", [1, "2"], [1, 2], None, "text '2' at position 1"),
    "durations": ("mae", A([2, 3], "m8[m]"), A([120, 180], "m8[s]"), None, "one unit"),
    "Python durations": ("mae", [timedelta(1)], [1], None, "one unit"),
    "Polars durations": ("mae", pl.Series([timedelta(1)]), [1], None, "one unit"),
    "dates": ("mae", A(["2020-01-01"], "M8[ns]"), [1], None, "must hold numbers"),
    "complex": ("mae", A([1j]), [1], None, "must hold numbers"),
    "other order": (
        "mae",
        pd.Series([10, 20, 40], [7, 8, 9]),
        pd.Series([41, 21, 11], [9, 8, 7]),
        None,
        "reindex.*NumPy array",
    ),
    "weights in other order": (
        "mae",
        pd.Series([1, 2]),
        [1, 3],
        pd.Series([1, 9], [1, 0]),
        "different order",
    ),
    "constant actual": ("r2", [0.1] * 3, [0.1, 0.1, 0.2], None, "never changes over 3 rows.*MAE"),
    "constant for D²": ("d2_tweedie@1.5", [0.1] * 3, [0.1, 0.1, 0.2], None, "never changes"),
    "zero actual": ("mape", [0, 50, 80], [5, 55, 72], None, "1 row has an actual value of 0.*WAPE"),
    "all zero": ("wape", [0, 0], [1, 2], None, "every actual value is 0"),
    "log domain": ("msle", [3, 0, 7], [2, -4, 9], None, "1 row has .* -1"),
    "gamma domain": ("gamma", [3, 0], [2, 4], None, "0 or less"),
    "lengths": ("mae", [1, 2, 3], [1], None, "one p"),
    "empty": ("mae", [], [], None, "empty"),
    "ragged": ("mae", [[1, 2], [3]], [1, 2], None, "must hold numbers"),
    "a set": ("mae", {1, 2}, [1, 2], None, "but is a set"),
}
HIDDEN = {
    "masked": np.ma.array([3, 5, 7], mask=[0, 1, 0]),
    "masked in a list": [3, np.ma.masked, 7],
    "None": [3, None, 7],
    "pd.NA": pd.Series([3, pd.NA, 7], dtype="Int64"),
    "pd.NA as object": pd.Series([3, pd.NA, 7], dtype=object),
    "Polars null": pl.Series([3, None, 7]),
    "Arrow null": pa.array([3, None, 7]),
    "Arrow decimal null": pa.chunked_array([[Decimal(3)], [None, Decimal(7)]]),
    "Arrow dictionary null": pa.chunked_array([pa.array([3, None, 7]).dictionary_encode()]),
}


@both_ways
@pytest.mark.parametrize("size", [1, 3, 100])
@pytest.mark.parametrize("case", ANSWERS)
def test_right_answer(score, case, size, batches_of):
    batches_of(size)
    *inputs, answer = ANSWERS[case]
    assert score(*inputs) == pytest.approx(answer, rel=1e-12)


@both_ways
@pytest.mark.parametrize("case", REFUSALS)
def test_refusal_names_the_cause(score, case):
    key, *inputs, message = REFUSALS[case]
    if "@" in key and score is by_function:
        score = lambda key, y, p, _: offby.measure(y, p, metrics=key)  # noqa: E731
    with pytest.raises(offby.OffbyError, match=message):
        score(key, *inputs)


@pytest.mark.parametrize("kind", HIDDEN)
def test_a_hidden_value_is_never_scored(kind):
    with pytest.raises(offby.OffbyError, match="missing in 1 row, at position 1"):
        offby.mean_absolute_error(HIDDEN[kind], [4, 5, 9])
    result = offby.evaluate(actual=HIDDEN[kind], predicted=[4, 5, 9])
    assert (result.estimate("mae").value, result.rows.left_out) == (1.5, {"no actual value": 1})


@pytest.mark.parametrize(
    "kind",
    [
        tuple,
        pd.Series,
        pd.DataFrame,
        pl.Series,
        pa.array,
        lambda v: pa.table({"v": v}),
        lambda v: pl.DataFrame({"v": v}),
        lambda v: pd.Series(v, dtype="float64[pyarrow]"),
    ],
)
def test_takes_every_container(kind):
    assert offby.mean_absolute_error(kind([3.0, -0.5, 2.0, 7.0]), kind([2.5, 0.0, 2.0, 8.0])) == 0.5


def test_takes_cpu_tensors():
    torch = pytest.importorskip("torch")
    y = torch.tensor([3, -0.5, 2, 7], dtype=torch.bfloat16)
    p = torch.tensor([[2.5], [0], [2], [8]], requires_grad=True)
    assert offby.mean_absolute_error(y, p) == offby.mean_absolute_error(list(y), list(p)) == 0.5
    assert offby.evaluate(actual=y, predicted=p).estimate("mbe").value == -0.25


def test_a_long_float32_sum_does_not_drift():
    y = np.full((4_000_000, 2), 0.1, np.float32)
    assert offby.mean_absolute_error(y, np.zeros_like(y)) == pytest.approx(0.1000000015, abs=1e-10)


def test_rmse_of_several_outputs_is_the_mean_of_each():
    assert offby.root_mean_squared_error([[1, 10], [3, 30]], [[2, 17], [2, 23]]) == 4


def test_outputs_with_the_same_names_in_another_order_are_refused():
    frame = pd.DataFrame({"a": [1, 2], "b": [10, 20]})
    with pytest.raises(offby.OffbyError, match="columns labels in a different order"):
        offby.mean_absolute_error(frame, frame[["b", "a"]])


def test_mase_takes_its_scale_from_history():
    mase = offby.mean_absolute_scaled_error
    assert mase([5, 8], [6, 6], y_train=[1, 3, 4, 8]) == pytest.approx(9 / 14)
    assert mase([5, 8], [6, 6], y_train=[1, 3, 4, 8], season=2) == pytest.approx(1.5 / 4)
    with pytest.raises(offby.UndefinedMetricError, match="flat"):
        mase([5, 8], [6, 6], y_train=[2, 2, 2])


def test_works_as_a_scikit_learn_scorer(random):
    x, y = random.normal(size=(60, 2)), random.normal(size=60)
    scorer = make_scorer(offby.mean_absolute_error, greater_is_better=False)
    ours, theirs = (
        cross_val_score(LinearRegression(), x, y, scoring=s)
        for s in (scorer, "neg_mean_absolute_error")
    )
    assert ours == pytest.approx(theirs)
