import json

import numpy as np
import pandas as pd
import pytest

import offby


@pytest.fixture
def frame(random):
    y, shared = random.uniform(100, 200, 3000), random.normal(0, 10, 3000)
    return pd.DataFrame(
        {
            "y": y,
            "live": y + shared,
            "better": y + 0.86 * random.normal(0, 10, 3000),
            "worse": y + 1.16 * random.normal(0, 10, 3000),
            "a_hair_worse": y + 1.01 * shared,
            "borderline": y + 1.02 * random.permutation(shared),
        }
    )


@pytest.mark.parametrize(
    ("candidate", "status", "word"),
    [
        ("better", 0, "PASSED"),
        ("a_hair_worse", 0, "PASSED"),
        ("worse", 1, "FAILED"),
        ("borderline", 3, "UNDECIDED"),
    ],
)
def test_exit_status_follows_the_evidence(frame, write, cli, candidate, status, word):
    run = cli("check", write(frame.to_csv()), "--candidate", candidate, "--baseline", "live")
    assert (run.status, run.out.startswith(word)) == (status, True)
    result = offby.check(frame, candidate=candidate, baseline="live")
    assert (result.exit_status, bool(result)) == (status, status == 0)


def test_the_margin_can_be_changed(frame):
    assert offby.check(frame, candidate="worse", baseline="live", margin="30%")
    assert offby.check(frame, candidate="a_hair_worse", baseline="live", margin=0).outcome == "fail"


@pytest.mark.parametrize(
    ("limit", "outcome"),
    [
        ("mae=9", "pass"),
        ("mae=7", "fail"),
        ("mae=8", "undecided"),
        ("wape=6%", "pass"),
        ({"wape": 0.04}, "fail"),
        ("r2=0.8", "pass"),
        ("r2=0.95", "fail"),
        ("mbe=1", "pass"),
        ("mbe=0.01", "undecided"),
        ("max_error=5", "fail"),
        ("max_error=500", "undecided"),
    ],
)
def test_a_limit_is_judged_by_the_interval(frame, limit, outcome):
    assert offby.check(frame, candidate="live", limit=limit).outcome == outcome


def test_a_limit_on_bias_holds_on_both_sides(frame):
    assert offby.check(frame, candidate=frame.live + 5, limit="mbe=1").outcome == "fail"


def test_each_condition_gets_a_line_and_the_worst_decides(frame, write, cli):
    flags = ["--candidate", "better", "--baseline", "live", "--limit", "mae=1"]
    flags += ["--metric", "mae", "--metric", "r2"]
    path = write(frame.to_csv())
    run = cli("check", path, *flags, "--format", "json")
    assert [c["outcome"] for c in json.loads(run.out)["conditions"]] == ["pass", "pass", "fail"]
    assert run.status == 1
    lines = cli("check", path, *flags, "--format", "markdown").out.splitlines()
    assert [line[:6] for line in lines if line.startswith("- ")] == ["- FAIL", "- PASS", "- PASS"]


@pytest.mark.parametrize("condition", [{"baseline": "live"}, {"limit": "mae=9"}])
def test_a_candidate_cannot_pass_by_leaving_rows_out(frame, condition):
    frame["worse"] = frame.worse.where((frame.worse - frame.y).abs() < 12)
    with pytest.raises(offby.OffbyError, match="'worse' is missing"):
        offby.check(frame, candidate="worse", **condition)
    result = offby.check(frame, candidate="worse", missing="drop", **condition)
    assert [c.outcome for c in result.conditions] == ["fail", "pass"]


def test_rows_that_the_baseline_lacks_are_not_held_against_the_candidate(frame):
    frame.loc[:9, ["live", "better"]] = np.nan
    assert offby.check(frame, candidate="better", baseline="live", missing="drop")


def test_too_few_rows_cannot_pass():
    result = offby.check(actual=[1, 2, 3], candidate=[1, 2, 3.1], baseline=[5, 9, 0])
    assert (result.outcome, "only 3 rows" in result.conditions[0].reason) == ("undecided", True)


def test_an_unchanged_model_passes(frame):
    assert offby.check(
        frame, candidate=frame.live, baseline=frame.live.copy(), metrics=["mae", "medae"]
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "nothing to check"),
        ({"limit": "mae"}, "metric=bound"),
        ({"limit": "mae<=5"}, "metric=bound"),
        ({"limit": "mae=5%"}, "not a percentage"),
        ({"limit": "wape=10"}, "Write 10%"),
        ({"limit": "mae=nan"}, "plain number"),
        ({"baseline": "live", "margin": "0.5"}, "such as 2%"),
        ({"baseline": "better"}, "both the candidate and the baseline"),
    ],
)
def test_refusals(frame, options, message):
    with pytest.raises(offby.OffbyError, match=message):
        offby.check(frame, candidate="better", **options)


def test_a_candidate_that_copies_the_actuals_fails(frame):
    result = offby.check(frame, candidate=frame.y.values, baseline="live")
    assert (result.outcome, "check for a leak" in result.conditions[0].reason) == ("fail", True)


def test_gaps_in_the_baseline_do_not_excuse_the_candidate_from_a_limit(frame):
    frame.loc[:299, "live"] = np.nan
    frame.loc[:299, "better"] += 100
    frame = frame.sample(frac=1, random_state=0)
    result = offby.check(frame, candidate="better", baseline="live", limit="mae=9", missing="drop")
    assert [condition.outcome for condition in result.conditions] == ["pass", "fail"]


def test_the_margin_on_a_score_near_1_does_not_hide_a_much_larger_error(frame):
    error = (frame.live - frame.y) / 10
    result = offby.check(
        frame, candidate=frame.y + 3 * error, baseline=frame.y + error, metrics="r2"
    )
    assert result.outcome == "fail"


def test_a_failed_batch_is_named(frame):
    frame.loc[2500:, "better"] = 0
    result = offby.check(frame, candidate="better", baseline="live")
    assert (result.passed, "exactly 0 for 500 consecutive rows" in result.warnings[0]) == (
        False,
        True,
    )
