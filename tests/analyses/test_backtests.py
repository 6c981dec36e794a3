"""Many series over time: the leaderboard, horizons, drift and the words for them."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import offby


def panel(random, series=12, days=200, spread=1.0):
    frame = pd.DataFrame(
        {
            "unique_id": np.repeat([f"s{number}" for number in range(series)], days),
            "ds": np.tile(pd.date_range("2024-01-01", periods=days), series),
            "level": np.repeat(random.lognormal(5, spread, series), days),
        }
    )
    frame["y"] = frame.level * random.normal(1, 0.03, len(frame))
    return frame.rename(columns={"level": "a"})


def found(result, code):
    return [finding for finding in result.findings if finding.code == code]


def stated(result, code):
    (numbers,) = (own.numbers for own in result.statements if own.code == code)
    return numbers


def test_the_leaderboard_matches_pandas(random):
    frame = panel(random, 40, 21)
    for model in "bc":
        frame[model] = frame.a * random.normal(1, 0.02, 40).repeat(21)
    result = offby.evaluate(frame, baseline="b")
    errors = frame[[*"abc"]].sub(frame.y, axis=0).abs().groupby(frame.unique_id).mean()
    for own in result.leaderboard:
        wins = errors.drop(columns=own.model).gt(errors[own.model], axis=0).to_numpy().mean()
        skill = 1 - stats.gmean(errors[own.model] / errors.b)
        expected = (40, wins, errors.rank(axis=1)[own.model].mean(), skill)
        assert (own.series, own.win_rate, own.mean_rank, own.skill) == pytest.approx(expected)
        assert own.model == "b" or own.skill_low < own.skill < own.skill_high
    shares = errors.a.sort_values(ascending=False) / errors.a.sum()
    assert [(own.label, own.share) for own in result.worst_series] == [
        (label, pytest.approx(share)) for label, share in shares[:30].items()
    ]
    assert {own.label for own in result.lost_series} == set(errors.index[errors.a > errors.b])


def test_the_summary_says_where_the_series_disagree_with_the_pool(random):
    frame = panel(random, 10, 30, 0)
    frame.loc[frame.unique_id == "s0", ["a", "y"]] *= 1000
    giant = frame.unique_id == "s0"
    frame["b"] = frame.a * np.where(giant, 1.1, 1)
    frame["a"] *= np.where(giant, 1, 1.1)
    result = offby.evaluate(frame)
    assert result.best == "a"
    assert "b leads instead: it wins 90% of the 10 series" in " ".join(result.summary)


def test_the_yardstick_is_the_last_value_that_was_known(random):
    frame = panel(random).sample(frac=1, random_state=0)
    result = offby.evaluate(frame)
    own = (frame.y - frame.groupby("unique_id").y.transform("median")).abs().mean()
    assert result.context.series_guess_mae == pytest.approx(own)
    assert "median" not in " ".join(result.summary)
    steps = frame.sort_values("ds").groupby("unique_id").y.diff().abs()
    assert stated(result, "beats-naive")["naive_mae"] == pytest.approx(steps.mean())

    ahead = (frame.ds - frame.ds.min()).dt.days % 10 + 1
    frame["cutoff"] = frame.ds - pd.to_timedelta(ahead, "D")
    known = frame.merge(frame, left_on=["unique_id", "cutoff"], right_on=["unique_id", "ds"])
    naive = stated(offby.evaluate(frame), "beats-naive")
    assert (naive["yardstick"], naive["rows"]) == ("cutoff", len(known))
    assert naive["naive_mae"] == pytest.approx((known.y_x - known.y_y).abs().mean())


def test_the_history_gives_the_naive_miss(random):
    frame = panel(random)
    late = frame.ds >= "2024-06-01"
    result = offby.evaluate(frame[late], history=frame[~late].drop(columns="a"), season=7)
    naive = frame[~late].groupby("unique_id").y.diff(7).abs().mean()
    assert result.context.naive_mae == pytest.approx(naive)


def test_a_weak_series_is_found_among_thousands(random):
    frame = panel(random, 2000, 40, 0.3)
    weak = frame.unique_id == "s1234"
    frame.loc[weak, "y"] += 30 * (frame.y - frame.a)
    assert found(offby.evaluate(frame), "weak-segment")[0].segment == {"unique_id": "s1234"}


def test_the_summary_says_where_the_ranking_changes_with_the_horizon(random):
    frame = panel(random, 50, 40)
    ahead = np.tile(np.arange(10) + 1, 200)
    frame["cutoff"] = frame.ds - pd.to_timedelta(ahead, "D")
    frame["b"] = frame.a * np.where(ahead <= 3, 1, 1.2)
    frame["a"] *= 1.05
    result = offby.evaluate(frame)
    assert "It is shown to be worse in 3 of 10 horizons." in " ".join(result.summary)
    assert {own["horizon"] for own in found(result, "got-worse")[0].numbers["segments"]} == {*"123"}
    assert not found(result, "drift")


@pytest.mark.parametrize("series", [12, 80])
def test_drift_is_dated_and_traced_to_its_series(series, random):
    frame = panel(random, series, spread=0.2)
    late = (frame.unique_id == "s3") & (frame.ds >= "2024-06-20")
    frame.loc[late, "y"] *= 1 + series / 30
    (drift,) = found(offby.evaluate(frame), "drift")
    assert (drift.numbers["since"], drift.numbers["series"]) == ("2024-06-20", ["s3"])
    assert drift.numbers["after"] > 2 * drift.numbers["before"]
    assert "under-predicts" in drift.text


def test_a_lean_that_begins_is_drift_and_the_gate_warns_of_it(random):
    frame = panel(random, 1, 365)
    frame[["a", "y"]] *= random.normal(1, 0.1, (365, 1))
    frame.loc[300:, "y"] -= 0.028 * frame.a
    gate = offby.check(frame, candidate="a", limit="wape=10%")
    assert gate.passed
    assert "over-predicts" in gate.warnings[0]


def test_periods_add_up_to_the_whole(random):
    frame = panel(random)
    result = offby.evaluate(frame)
    periods = result.profiles["a"].periods
    assert (periods[0].first, periods[-1].last) == ("2024-01-01", "2024-07-18")
    total = sum(period.n * period.mae for period in periods)
    assert total == pytest.approx((frame.y - frame.a).abs().sum())


def test_no_time_is_projected_and_a_place_is_a_series_and_a_date(random):
    frame = panel(random, 3, 70, 0)
    frame["b"] = frame.a * random.normal(1, 0.006, len(frame))
    frame.loc[80, "y"] *= 3
    result = offby.evaluate(frame)
    (close,) = (own for own in result.comparisons if own.metric == "mae")
    assert close.verdict == "undecided"
    assert (close.rows_to_decide, close.time_to_decide) == (None, None)
    assert "the worst is s1 at 2024-01-11" in found(result, "outliers")[0].text


def test_with_few_cutoffs_the_series_are_units_too(random):
    frame = panel(random, 200, 21, 0)
    ahead = np.tile(np.arange(7) + 1, 600)
    frame["cutoff"] = frame.ds - pd.to_timedelta(ahead, "D")
    frame["b"] = frame.a + np.where(ahead == 1, random.normal(0, 15, len(frame)), 0)
    gate = offby.check(frame, candidate="b", baseline="a", by="horizon", margin="50%")
    assert gate.resampling.structure == "time and cluster"
    assert gate.conditions[-1].outcome == "fail"
    assert [c.segment for c in gate.segment_comparisons if c.verdict == "worse"] == [
        {"horizon": "1"}
    ]


@pytest.mark.parametrize("change", ["a busy season", "noisy series join"])
def test_what_no_series_did_is_not_drift(change, random):
    frame = panel(random, 40)
    late = frame.ds >= "2024-06-15"
    if change == "a busy season":
        frame.loc[late, ["a", "y"]] *= 3
    else:
        noisy = frame.index < 2000
        frame.loc[noisy, "y"] += 5 * (frame.y - frame.a)
        frame = frame[late | ~noisy]
    assert not found(offby.evaluate(frame), "drift")


@pytest.mark.parametrize("name", ["horizon", "Horizon", "steps_ahead"])
def test_a_gate_holds_the_horizon_by_any_name_and_only_when_asked(name, random):
    y, ahead = random.normal(100, 10, 6000), random.integers(1, 11, 6000)
    new = y + random.normal(0, np.where(ahead == 1, 15, 2))
    frame = pd.DataFrame({"y": y, name: ahead, "old": y + random.normal(0, 5, 6000), "new": new})
    gate = offby.check(frame, candidate="new", baseline="old", by=name)
    assert [condition.outcome for condition in gate.conditions] == ["pass", "fail"]
    unasked = offby.check(frame, candidate="new", baseline="old")
    assert [condition.outcome for condition in unasked.conditions] == ["pass"]
