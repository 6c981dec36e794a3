"""The choice of correction, the ranges, and the saved result."""

import json
import pickle
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import needed
from scipy.optimize import minimize_scalar

import offby
from offby import OffbyError
from offby.repair import fits
from offby.repair.aim import Aim
from offby.scan.batch import Batch

STORED = Path(__file__).parents[1] / "stored" / "schema-1-calibration.json"


def prices(random, rows=2000):
    """Actual values whose errors are in proportion, and their true centres."""
    centre = random.lognormal(5, 0.4, rows)
    return centre * random.normal(1, 0.1, rows), centre


def covered(fix, actual, predicted):
    new = fix.apply(predicted)
    assert ((new.low <= new.prediction) & (new.prediction <= new.high)).all()
    return ((new.low <= actual) & (actual <= new.high))[np.argsort(predicted, kind="stable")]


def said(fix):
    return " ".join(str(fix).split())


@pytest.mark.parametrize("metric", ["mae", "rmse"])
@pytest.mark.parametrize(
    ("method", "fault"),
    [
        ("none", lambda p: p),
        ("shift", lambda p: p - 20),
        ("scale", lambda p: 0.88 * p),
        ("line", lambda p: 60 + 0.6 * p),
        ("isotonic", lambda p: 100 * np.log(p) - 340),
    ],
)
def test_each_fault_gets_the_simplest_cure(random, method, fault, metric):
    actual, centre = prices(random, 4000)
    fix = offby.calibrate(actual=actual, predicted=fault(centre), metrics=metric)
    actual, centre = prices(random, 20_000)
    corrected = fix.apply(fault(centre)).prediction
    reached, best = (offby.measure(actual, p, metrics=metric)[metric] for p in (corrected, centre))
    assert fix.method == method
    assert reached < 1.02 * best
    assert "Nothing is worth changing" in said(fix) if method == "none" else fix.gain.high < 0


def test_a_sound_model_is_left_alone(random):
    runs = (prices(random, 1000) for _ in range(20))
    fixes = [offby.calibrate(actual=actual, predicted=centre) for actual, centre in runs]
    unchanged = [fix for fix in fixes if fix.method == "none"]
    assert len(unchanged) >= 18
    assert unchanged[0].apply([0.1, -3, 1e9]).prediction.tolist() == [0.1, -3, 1e9]


@pytest.mark.parametrize(
    ("metric", "centre"),
    [
        ("mae", np.median),
        ("rmse", np.mean),
        ("r2", np.mean),
        ("mbe", np.mean),
        ("pinball@0.8", lambda errors: np.quantile(errors, 0.8, method="inverted_cdf")),
    ],
)
def test_the_fit_is_for_the_metric(random, metric, centre):
    predicted, errors = random.normal(0, 50, 1001), random.exponential(10, 1001)
    fix = offby.calibrate(actual=predicted + errors, predicted=predicted, metrics=metric)
    assert fix.method == "shift"
    assert fix.correction.intercept == pytest.approx(centre(errors))


def test_a_median_line_agrees_with_quantile_regression(random):
    peer = needed("sklearn.linear_model").QuantileRegressor(alpha=0)
    predicted = random.uniform(10, 100, 400)
    actual = 30 + 0.5 * predicted + random.exponential(4, 400)
    fix = offby.calibrate(actual=actual, predicted=predicted)
    theirs = peer.fit(predicted[:, None], actual).predict(predicted[:, None])
    assert fix.apply(predicted).prediction == pytest.approx(theirs, rel=2e-3)


@pytest.mark.parametrize("q", [0.5, 0.9])
@pytest.mark.parametrize("noise", ["normal", "exponential", "lognormal"])
def test_a_quantile_line_is_within_a_thousandth_of_the_least_loss(noise, q, random):
    predicted = 1e6 + random.lognormal(3, 0.7, 2000)
    actual = 0.8 * predicted + getattr(random, noise)(size=2000) * (predicted - 1e6) ** 0.7

    def loss(slope):
        misses = actual - slope * predicted
        misses -= np.quantile(misses, q, method="inverted_cdf")
        return np.maximum(q * misses, (q - 1) * misses).mean()

    least = minimize_scalar(loss, bracket=(0.7, 0.9), method="golden").fun
    assert loss(fits.line(Batch(actual, predicted), Aim(q, "")).slope) < 1.001 * least


def test_a_total_is_put_right_by_the_correction_that_suits_the_rows(random):
    actual, centre = prices(random)
    fix = offby.calibrate(actual=actual, predicted=0.8 * centre, metrics="relative_bias")
    assert fix.method == "scale"
    assert fix.apply(0.8 * centre).prediction.sum() == pytest.approx(actual.sum())


def test_errors_that_grow_in_time_get_a_warning(random):
    predicted, day = random.normal(100, 20, 1000), np.arange(1000)
    fix = offby.calibrate(
        actual=random.normal(predicted, 1 + day / 100), predicted=predicted, time=day
    )
    assert fix.coverage[0].value < 0.8
    assert "not steady" in said(fix)


def test_weights_decide_the_fit_and_the_ranges(random):
    predicted, heavy = random.normal(0, 50, 3000), random.random(3000) < 0.3
    actual = predicted + random.normal(np.where(heavy, 10, -10), np.where(heavy, 1, 5))
    fix = offby.calibrate(actual=actual, predicted=predicted, weight=np.where(heavy, 1000, 1))
    new = fix.apply([0])
    assert [*new.low, *new.prediction, *new.high] == pytest.approx([8.36, 10, 11.64], abs=0.3)


def test_a_bias_that_has_ended_is_not_corrected(random):
    predicted, day = random.normal(100, 20, 2000), random.permutation(2000)
    actual = predicted + random.normal(0, 1, 2000) + 30 * (day < 400)
    given = {"actual": actual, "predicted": predicted, "metrics": "rmse"}
    assert offby.calibrate(**given).method == "shift"
    fix = offby.calibrate(**given, time=day)
    assert (fix.method, fix.held_out, fix.held_out_rows) == ("none", "later rows", 1600)


def test_a_curve_that_only_remembers_clusters_is_not_chosen(random):
    shop = random.integers(0, 12, 3000)
    predicted = 10.0 * shop + random.normal(0, 0.1, 3000)
    actual = predicted + 4 * (-1) ** shop + random.normal(0, 1, 3000)
    given = {"actual": actual, "predicted": predicted}
    assert offby.calibrate(**given, independent=True).method == "isotonic"
    fix = offby.calibrate(**given, cluster=shop)
    assert (fix.method, fix.held_out) == ("none", "clusters")


def claims(random, rows):
    mean = random.lognormal(5, 0.7, rows)
    return (random.random(rows) < 0.2) * random.exponential(5 * mean), mean


def signed(random, rows):
    centre = random.normal(0, 10, rows)
    return centre + (1 + abs(centre)) * random.normal(0, 0.2, rows), 0.8 * centre


def vast(random, rows):
    centre = 1e200 * random.lognormal(0, 3, rows)
    return centre * random.lognormal(0, 0.2, rows), centre


def constant(random, rows):
    return random.poisson(4, rows), np.full(rows, 0.1)


@pytest.mark.parametrize(
    ("draw", "most"),
    [(prices, 0.92), (signed, 0.92), (vast, 0.92), (claims, 0.96), (constant, 0.98)],
)
def test_ranges_hold_in_every_fifth(random, draw, most):
    actual, predicted = draw(random, 4000)
    fix = offby.calibrate(actual=actual, predicted=predicted)
    held = covered(fix, *draw(random, 20_000))
    assert 0.88 < held.mean() < most
    assert held.reshape(5, -1).mean(axis=1).min() > 0.85
    assert fix.coverage[0].value == pytest.approx(held.mean(), abs=0.025)
    assert offby.load(fix.to_dict()) == fix


def test_level_errors_get_the_textbook_range_which_may_be_lopsided(random):
    predicted, errors = random.uniform(100, 200, 999), random.exponential(5, 999) - 5
    fix = offby.calibrate(actual=predicted + errors, predicted=predicted, metrics="rmse", level=0.8)
    new = fix.apply([100, 200, 900])
    assert new.low - new.prediction == pytest.approx([np.sort(errors)[99]] * 3)
    assert new.high - new.prediction == pytest.approx([np.sort(errors)[899]] * 3)


def test_few_rows_still_cover_on_average(random):
    fixes = (
        offby.calibrate(actual=a, predicted=p) for a, p in (prices(random, 19) for _ in range(40))
    )
    assert np.mean([covered(fix, *prices(random)).mean() for fix in fixes]) > 0.87


def test_values_that_are_never_negative_stay_so(random):
    actual, predicted = claims(random, 2000)
    fix = offby.calibrate(actual=actual, predicted=predicted + 500)
    assert fix.setup.metric().key == "rmse"
    assert fix.apply([1]).prediction == fix.apply([1]).low == 0
    assert "same prediction" in said(
        offby.calibrate(actual=actual, predicted=predicted, metrics="mae")
    )


@pytest.mark.parametrize(
    "given", [{"time": [1] * 40}, {"cluster": [1] * 40}, {"time": [1, 2] * 20}]
)
def test_too_few_times_or_clusters_show_no_gain(random, given):
    actual, centre = prices(random, 40)
    fix = offby.calibrate(actual=actual, predicted=centre / 2, **given)
    assert fix.method == "none"
    assert "No interval: only 1" in said(fix)


@pytest.mark.parametrize(
    ("rows", "given", "message"),
    [
        (18, {}, "90% range takes at least 19 past rows, not 18"),
        (150, {"level": 0.99}, "at least 199"),
        (1, {"level": 0.5}, "at least 6"),
        (30, {"weight": [1] * 29 + [100]}, "uneven weights count for 1"),
        (30, {"level": 90}, "level must be"),
        (30, {"metrics": "wis"}, "such as mae or rmse"),
        (30, {"metrics": "mape"}, "MAPE is undefined"),
        (30, {"predicted": {"a": range(30), "b": range(30)}}, "one model at a time"),
    ],
)
def test_refusals(rows, given, message):
    with pytest.raises(OffbyError, match=message):
        offby.calibrate(**{"actual": np.arange(rows), "predicted": np.arange(rows) + 1} | given)


def test_apply_counts_what_is_outside_and_keeps_gaps():
    fix = offby.load(STORED)
    new = fix.apply(pd.DataFrame({"forest": [1, 150_000, None, 1e7]}))
    assert new.outside == 2
    assert "2 predictions lie outside the range seen" in new.note
    assert np.isnan([new.prediction, new.low, new.high]).tolist() == [[0, 0, 1, 0]] * 3
    assert len(fix.apply(np.empty(0)).low) == 0
    with pytest.raises(OffbyError, match="infinite"):
        fix.apply([1, np.inf])
    with pytest.raises(OffbyError, match="no column 'forest'"):
        fix.apply({"model": ["forest", "ridge"], "prediction": [1, 2]})


def test_a_saved_calibration_applies_the_same(random, write):
    actual, centre = prices(random)
    fix = offby.calibrate(actual=actual, predicted=np.log(centre))
    for other in (offby.load(write(fix.to_json(), "fix.json")), pickle.loads(pickle.dumps(fix))):
        assert (other.method, str(other)) == ("isotonic", str(fix))
        ours, theirs = (own.apply(np.linspace(-1, 9, 50)) for own in (fix, other))
        assert np.array_equal(
            [ours.prediction, ours.low, ours.high], [theirs.prediction, theirs.low, theirs.high]
        )


def test_the_stored_sample_opens_whole():
    stored, fix = json.loads(STORED.read_text()), offby.load(STORED)
    assert {
        name: fix.to_dict()[name] for name in ("method", "correction", "reach", "coverage")
    }.items() <= stored.items()
    knots, values = stored["correction"]["knots"], stored["correction"]["values"]
    assert fix.apply(knots).prediction.tolist() == values
    new = fix.apply([200_000])
    assert [*new.low, *new.prediction, *new.high] == pytest.approx(
        [174429.24, 220454.68, 262501.95]
    )
    with pytest.raises(OffbyError, match="not a saved result"):
        offby.load(stored | {"correction": stored["correction"] | {"values": [1]}})


def test_the_split_of_the_squared_error_matches_model_diagnostics(reference):
    fix = offby.calibrate(reference / "houses/decompose.csv", actual="price", predicted="forest")
    published = [804_507_323, 78_056_042, 5_653_254_218, 6_379_705_498]
    assert [*vars(fix.decomposition).values()] == pytest.approx(published, abs=1)


def test_the_split_with_weights_and_ties_matches_scikit_learn(random):
    peer = needed("sklearn.isotonic").IsotonicRegression()
    actual, centre = prices(random, 500)
    predicted, weight = centre.round(-1), random.uniform(1, 3, 500)
    parts = offby.calibrate(actual=actual, predicted=predicted, weight=weight).decomposition
    least = np.average(
        (actual - peer.fit(predicted, actual, weight).predict(predicted)) ** 2, None, weight
    )
    assert parts.mse - parts.miscalibration == pytest.approx(least)
    assert parts.uncertainty - parts.discrimination == pytest.approx(least)


@pytest.mark.parametrize("engine", ["parts", "dask"])
def test_many_rows_are_sampled_alike_on_any_engine(random, engine, split_into):
    actual, centre = prices(random, 80_000)
    frame = pd.DataFrame({"actual": actual, "predicted": 0.9 * centre})
    whole = offby.calibrate(frame)
    split_into(30_000)
    fix = offby.calibrate(
        needed("dask.dataframe").from_pandas(frame, 3) if engine == "dask" else frame
    )
    assert (fix.correction, fix.reach) == (whole.correction, whole.reach)
    assert (fix.lowest_seen, fix.highest_seen) == (frame.predicted.min(), frame.predicted.max())
    assert "even sample of 65,536 rows" in said(fix)


@pytest.mark.parametrize("layout", ["wide", "long", "labels", "files"])
def test_the_cure_in_a_report_is_a_command_that_runs(random, layout, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    actual, centre = prices(random, 1000)
    frame = pd.DataFrame(
        {"id": range(1000), "sold for": actual, "a": 0.88 * centre, "b": centre[::-1]}
    )
    frame.loc[5, "a"] = None
    files, flags = ["past rows.csv"], ["--actual", "sold for", "--missing", "drop"]
    if layout == "wide":
        frame.to_csv(files[0], index=False)
        flags += ["--predicted", "a", "--predicted", "b"]
    elif layout != "files":
        flags += ["--predicted", "a", "--predicted", "b"] * (layout == "labels")
        frame.melt(["id", "sold for"], None, "model", "pred").to_csv(files[0], index=False)
    else:
        files = ["a.csv", "b.csv"]
        for model, name in zip("ab", files, strict=True):
            frame[["id", "sold for"]].assign(pred=frame[model]).to_csv(name, index=False)
    statements = json.loads(cli("report", *files, *flags, "--format", "json").out)["statements"]
    (remedy,) = (own["numbers"] for own in statements if own["code"] == "remedy")
    run = cli(*shlex.split(remedy["command"])[1:], "--format", "json")
    fix = offby.load(json.loads(run.out))
    values = {own.model: own.value for own in fix.estimates if own.metric == "mae"}
    assert (fix.method, remedy["slope"]) == ("scale", pytest.approx(1 / 0.88, abs=0.02))
    assert (remedy["before"], remedy["after"]) == (values["none"], values["scale"])


def test_a_bias_that_no_shift_mends_has_no_cure(random):
    predicted = random.normal(100, 20, 2000)
    actual = predicted + random.exponential(10, 2000) - 10 * np.log(2)  # the median is right
    for metric, is_cured in (("mae", False), ("rmse", True)):
        found = offby.evaluate(actual=actual, predicted=predicted, metrics=metric)
        assert "bias" in [finding.code for finding in found.findings]
        assert ("calibrate" in found.summary[-1]) == is_cured
        assert ("Correct" in found.decision[0]) == is_cured


def test_a_cost_of_ones_own_gets_the_advice_of_its_twin(random):
    actual, centre = prices(random, 3000)
    cost = offby.Metric("cost", offby.Mean(lambda rows: np.maximum(3 * rows.error, -rows.error)))
    own, twin = (
        offby.evaluate(actual=actual, predicted=centre, metrics=metric).statements[-1].numbers
        for metric in (cost, "pinball@0.75")
    )
    assert (own["method"], own["slope"]) == (twin["method"], pytest.approx(twin["slope"]))
    assert own["after"] == pytest.approx(4 * twin["after"])
    corrected = centre * own["slope"] + own["intercept"]
    assert not offby.evaluate(actual=actual, predicted=corrected, metrics=cost).findings
