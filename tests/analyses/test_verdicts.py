"""Verdicts and gates on errors with structure, in segments, and on values that are mostly zero."""

import calibration
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import offby


def found(result, code):
    return [finding for finding in result.findings if finding.code == code]


@pytest.fixture
def release(random):
    """The new model is better everywhere but on duplexes."""
    kind = random.choice(["house", "flat", "duplex"], 3000, p=[0.6, 0.34, 0.06])
    kind[:3] = "castle"
    y, (old, new) = random.uniform(100, 200, 3000), random.normal(0, 10, (2, 3000))
    new *= np.where(kind == "duplex", 1.7, 0.8)
    return pd.DataFrame({"kind": kind, "y": y, "old": y + old, "new": y + new})


@pytest.mark.parametrize(
    "options", [{"by": "kind"}, {"explore": True}, {"by": "kind", "baseline": "old"}]
)
def test_the_summary_says_where_the_winner_got_worse(options, release):
    result = offby.evaluate(release, predicted=["old", "new"], **options)
    (finding,) = found(result, "got-worse")
    assert (result.best, finding.model, finding.segment) == ("new", "new", {"kind": "duplex"})
    assert finding.text in result.summary
    assert finding.text in result.decision
    verdicts = {own.segment["kind"]: own.verdict for own in result.segment_comparisons}
    assert (verdicts["duplex"], verdicts["house"], verdicts["castle"]) == (
        "worse",
        "better",
        "undecided",
    )


def test_segments_are_compared_by_paired_t_tests_that_hold_together(random):
    gaps = random.normal(size=(4, 30))
    a, group = random.uniform(5, 9, 240), np.arange(4).repeat(60)
    b = a + 0.3 + np.hstack([gaps, -gaps]).ravel()  # no skew
    result = offby.evaluate(
        actual=np.zeros(240), predicted={"a": a, "b": b}, baseline="a", by=group, independent=True
    )
    for at, own in enumerate(result.segment_comparisons):
        expected = stats.ttest_rel(b[group == at], a[group == at]).confidence_interval(0.95**0.25)
        reach = (expected.high - expected.low) / 2
        assert own.difference == pytest.approx(expected.low + reach)
        assert reach <= own.high - own.difference <= 1.02 * reach


def test_a_gate_fails_on_a_segment_and_lists_those_too_small_to_tell(release):
    options = {"candidate": "new", "baseline": "old", "by": "kind"}
    gate = offby.check(release, **options)
    assert [condition.outcome for condition in gate.conditions] == ["pass", "fail"]
    assert "worse in duplex" in gate.conditions[1].reason
    lenient = offby.check(release, segment_margin="150%", **options)
    assert (lenient.passed, "Too small to tell: castle" in str(lenient.conditions)) == (True, True)
    assert "rarer than about 1 in 1,000 rows" in gate.notes[0]


def test_folds_give_the_corrected_resampled_t_test(random):
    y, (a, b) = random.uniform(50, 90, 600), random.normal(size=(2, 600))
    frame = pd.DataFrame({"repeat": np.arange(600) // 200, "fold": np.arange(600) % 5})
    frame = frame.assign(y=y, a=y + a, b=y + 1.2 * b)
    options = {"predicted": ["a", "b"], "metrics": "mae", "baseline": "a"}
    (own,) = offby.evaluate(frame, fold=["repeat", "fold"], **options).comparisons
    gaps = pd.Series(1.2 * np.abs(b) - np.abs(a)).groupby([frame["repeat"], frame.fold]).mean()
    t = gaps.mean() / np.sqrt(gaps.var() * (1 / 15 + 1 / 4))
    assert own.p_value == pytest.approx(2 * stats.t.sf(abs(t), 14))
    assert (own.splits, own.splits_won) == (15, (gaps < 0).sum())


def test_what_is_concluded_about_structure_is_said_with_its_flag(random):
    customer, y = random.integers(100, size=2000), random.uniform(50, 90, 2000)
    frame = pd.DataFrame({"customer_id": customer, "y": y, "pred": y + random.normal(size=2000)})
    assert offby.evaluate(frame).resampling.note is None
    assert "sorted by the actual value" in offby.evaluate(frame.sort_values("y")).resampling.note
    frame["pred"] += random.normal(size=100)[customer]
    result = offby.evaluate(frame)
    assert result.estimates == offby.evaluate(frame, cluster="customer_id").estimates
    assert "same customer_id" in result.resampling.note
    assert "--independent" in str(result)
    assert offby.evaluate(frame, independent=True).resampling.structure == "independent"


def test_an_estimate_that_a_few_rows_carry_says_so(random):
    errors = np.append(random.normal(size=300), 60)
    result = offby.evaluate(actual=errors, predicted=np.zeros(301))
    assert "may be too narrow" in result.estimate("rmse").note
    assert result.estimate("medae").note is None


def test_no_relative_change_is_below_minus_100_percent(random):
    y = random.normal(size=50)
    wild = y + np.append(random.normal(size=49), 500)
    result = offby.evaluate(actual=y, predicted={"a": wild, "b": y + 0.1 * y[::-1]}, baseline="a")
    shares = [s for c in result.comparisons for s in (c.relative_low, c.relative_difference) if s]
    assert min(shares) == -1


@pytest.fixture
def claims(random):
    risk = random.lognormal(0, 0.4, 40_000)
    cost = (random.random(40_000) < 0.08 * risk) * random.gamma(2, 500, 40_000)
    premiums = {name: 80 * risk * random.lognormal(0, 0.1, 40_000) for name in ("live", "rival")}
    return pd.DataFrame({"y": cost, **premiums})


def test_where_most_values_are_zero_the_right_mean_wins(claims):
    frame = pd.DataFrame({"y": np.tile([0] * 9 + [1000], 500), "low": 50, "right": 100})
    assert offby.evaluate(frame, predicted=["low", "right"]).best == "right"
    assert offby.check(frame, candidate="low", baseline="right").outcome == "fail"
    assert offby.check(claims, candidate=claims.live / 2, baseline="live").outcome == "fail"
    assert offby.check(claims, candidate="rival", baseline="live").outcome == "pass"


def test_premiums_15_percent_too_low_are_a_finding(claims):
    result = offby.evaluate(actual=claims.y, predicted=claims.live * 0.85)
    short = 1 - 0.85 * claims.live.sum() / claims.y.sum()
    assert f"its total is {short:.0%} short" in found(result, "bias")[0].text
    assert "slight" not in " ".join(result.summary)


def test_advice_knows_poisson_and_tweedie(claims, random):
    advice = offby.advise(claims, predicted="live", weight=np.ones(len(claims)))
    assert (advice.metrics[0], "Tweedie" in advice.loss) == ("tweedie@1.5", True)
    assert "mae" in [choice.metric for choice in advice.avoid]
    assert "Poisson" in offby.advise(actual=random.poisson(0.2, 500)).loss


def test_with_weights_the_worst_rows_add_most_to_the_error():
    result = offby.evaluate(actual=[9, 3, 1], predicted=[0, 0, 0], weight=[0.1, 5, 1])
    worst = result.profiles[result.best].worst_rows
    assert [(row.row, row.weight) for row in worst] == [(1, 5), (2, 1), (0, 0.1)]


@pytest.mark.parametrize(("noise", "overfitted"), [(0.2, True), (0.95, False)])
def test_the_training_error_stands_beside_the_held_out_one(noise, overfitted, random):
    y, training = random.uniform(50, 90, 800), np.arange(800) < 600
    error = random.normal(size=800) * np.where(training, noise, 1)
    frame = {"split": np.where(training, "train", "test"), "y": y, "pred": y - error}
    result = offby.evaluate(frame)
    assert result.profiles["pred"].training.value == pytest.approx(np.abs(error[:600]).mean())
    assert bool(found(result, "overfit")) == overfitted


def test_a_term_that_looks_at_other_rows_is_refused():
    ranks = offby.Metric("ranks", offby.Mean(lambda rows: stats.rankdata(rows.error)))
    with pytest.raises(offby.OffbyError, match="depends on other rows"):
        offby.measure([1, 2], [2, 1], metrics=ranks)


def test_a_series_that_only_rises_is_not_taken_for_a_sorted_file(random):
    errors = calibration.autocorrelated(1000, random)
    trend = 10.0 * np.arange(1000)
    for actual, predicted in ((trend, trend - errors), (trend + errors, trend)):
        assert offby.evaluate(actual=actual, predicted=predicted).resampling.dependent


def test_two_interleaved_segments_each_get_a_yardstick(random):
    y, shop = random.uniform(50, 90, 30_000), np.arange(30_000) % 2
    result = offby.evaluate(actual=y, predicted=y + random.normal(0, 1 + shop), by=shop)
    assert found(result, "weak-segment")[0].segment == {"segment": "1"}


def test_a_date_column_with_few_values_costs_no_interval(release):
    release["date"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(release.index % 4, "D")
    assert offby.check(release, candidate="new", limit="mae=9").passed


def test_luck_in_many_tiny_segments_fails_no_gate(random):
    level = random.uniform(50, 90, 40_000)
    models = {"candidate": level + 1, "baseline": level - 1, "margin": "10%"}
    shop = {"shop_id": np.arange(40_000) // 8}
    assert offby.check(actual=level + random.normal(0, 10, 40_000), by=shop, **models).passed


@pytest.mark.parametrize("copy", [lambda y: y.astype("f4"), lambda y: y.round(2), None])
def test_a_copy_that_was_rounded_still_fails(copy, release):
    y = release.y if copy else (release.y * 1000).round()
    candidate = copy(y) if copy else y + (y.index == 0)
    assert offby.check(actual=y, candidate=candidate, limit="wape=5%").outcome == "fail"
