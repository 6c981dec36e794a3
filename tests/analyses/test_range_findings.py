"""Ranges and quantiles: their scores against peers, and what a report says of them."""

import numpy as np
import pandas as pd
import pytest
import scoringrules
from scipy import stats
from utilsforecast import losses

import offby

LEVELS = (0.05, 0.25, 0.5, 0.75, 0.95)


@pytest.fixture
def level(random):
    return random.lognormal(5, 0.5, 3000)


@pytest.fixture
def y(level, random):
    return level * random.normal(1, 0.1, len(level))


def quantiles(centre, spread):
    return {q: centre + spread * stats.norm.ppf(q) for q in LEVELS}


def found(result, code):
    return [finding for finding in result.findings if finding.code == code]


def test_scores_match_scoringrules(y, level):
    model = quantiles(level, 15)
    interval = scoringrules.interval_score(y, model[0.05], model[0.95], 0.1, backend="numpy")
    assert offby.mean_interval_score(y, model) == pytest.approx(interval.mean())
    table = np.column_stack([*model.values()])
    wis = scoringrules.crps_quantile(y, table, np.array(LEVELS), backend="numpy")
    assert offby.weighted_interval_score(y, model) == pytest.approx(wis.mean())
    upper = scoringrules.quantile_score(y, model[0.95], 0.95, backend="numpy")
    assert offby.mean_pinball_loss(y, model, alpha=0.95) == pytest.approx(upper.mean())


def test_scores_match_utilsforecast(y, level):
    model = quantiles(level, 15)
    names = {0.05: "m-lo-90", 0.25: "m-lo-50", 0.75: "m-hi-50", 0.95: "m-hi-90"}
    frame = pd.DataFrame({"unique_id": "a", "ds": range(len(y)), "y": y, "m": level})
    frame = frame.assign(**{name: model[q] for q, name in names.items()})
    result = offby.evaluate(frame, metrics=["coverage@0.9", "wis", "wql"])
    columns = {"m": list(names.values())}
    expected = [
        losses.coverage(frame, ["m"], 90).m[0],
        2 * losses.mqloss(frame, columns, np.array([*names])).m[0],
        losses.scaled_crps(frame, columns, np.array([*names])).m[0],
    ]
    assert [own.value for own in result.estimates] == pytest.approx(expected)


def test_calibrated_ranges_join_the_panel_and_raise_nothing(y, level):
    result = offby.evaluate(actual=y, predicted={"m": quantiles(level, level / 10)})
    keys = [metric.key for metric in result.setup.metrics]
    assert (keys[0], {"coverage@0.9", "width@0.9"} < set(keys)) == ("wis", True)
    assert not [finding for finding in result.findings if finding.code.endswith("range")]


@pytest.mark.parametrize(
    ("shift", "spread", "code", "cause"),
    [
        (1, 0.05, "narrow-range", None),
        (1, 0.3, "wide-range", "the width of its ranges"),
        (1.2, 0.1, "narrow-range", "running high"),
        (0.8, 0.1, "narrow-range", "running low"),
    ],
)
def test_the_summary_says_what_is_wrong(shift, spread, code, cause, y, level):
    result = offby.evaluate(actual=y, predicted={"m": quantiles(level * shift, level * spread)})
    (finding,) = found(result, code)
    assert (finding.segment, finding.text in result.summary) == ({}, True)
    assert cause is None or f"comes from {cause}." in " ".join(result.summary)


def test_one_width_for_all_fails_the_dearest_fifth(y, level):
    reach = np.quantile(np.abs(y - level), 0.9)
    model = {0.05: level - reach, 0.5: level, 0.95: level + reach}
    held = (np.abs(y - level) <= reach)[level >= np.quantile(level, 0.8)].mean()
    summary = " ".join(offby.evaluate(actual=y, predicted={"m": model}).summary)
    assert f"90% of the actual values overall, but only {held:.0%} in the highest fifth" in summary


def test_a_segment_with_narrow_ranges_is_found(y, level, random):
    shop = random.choice([*"abcdefgh"], len(y))
    model = quantiles(level, level * np.where(shop == "c", 0.05, 0.1))
    result = offby.evaluate(actual=y, predicted={"m": model}, by={"shop": shop})
    assert found(result, "narrow-range")[0].segment in ({"shop": "c"}, {})
    assert result.estimate("coverage@0.9", segment={"shop": "c"}).high < 0.7


def test_crossed_quantiles_are_scored_as_given_and_counted(y, level):
    model = quantiles(level, level / 10)
    model[0.75][:7] = model[0.25][:7] - 1
    result = offby.evaluate(actual=y, predicted={"m": model})
    assert found(result, "crossed-quantiles")[0].numbers == {"rows": 7}
    held = (model[0.25] <= y) & (y <= model[0.75])
    assert result.estimate("coverage@0.5").value == pytest.approx(held.mean())


def test_the_summary_says_where_wis_disagrees(y, level):
    frame = pd.DataFrame({"y": y, "sharp_pred": level, "honest_pred": level * 1.02})
    for model, spread in (("sharp_pred", 0.001), ("honest_pred", 0.164)):
        frame[f"{model}-lo-90"], frame[f"{model}-hi-90"] = (
            level * (1 - spread),
            level * (1 + spread),
        )
    result = offby.evaluate(frame)
    assert (result.ranking.metric, result.best) == ("mae", "sharp_pred")
    assert "On WIS, which judges the ranges too, honest_pred leads instead." in result.summary


@pytest.mark.parametrize(("spread", "outcome"), [(0.1, "pass"), (0.3, "pass"), (0.07, "fail")])
def test_a_limit_on_coverage_is_a_floor(spread, outcome, y, level):
    candidate = quantiles(level, level * spread)
    assert offby.check(actual=y, candidate=candidate, limit="coverage@0.9=85%").outcome == outcome


def test_a_missing_end_is_refused_and_a_missing_level_is_undefined():
    with pytest.raises(offby.OffbyError, match="y_pred is missing in 1 row"):
        offby.interval_coverage([1, 2], {0.1: [0, 0], 0.9: [3, np.nan]})
    with pytest.raises(offby.UndefinedMetricError, match=r"has the quantiles 0\.1, 0\.9"):
        offby.interval_coverage([1, 2], {0.1: [0, 0], 0.9: [3, 3]}, level=0.9)
    with pytest.raises(offby.OffbyError, match="needs a point prediction"):
        offby.mean_absolute_error([1, 2], {0.1: [0, 0], 0.9: [3, 3]})


@pytest.mark.parametrize("kind", ["counts", "skewed"])
def test_true_quantiles_get_no_finding(kind, level, random):
    truth = stats.poisson(level / 40) if kind == "counts" else stats.lognorm(0.8, scale=level)
    model = {q: truth.ppf(q) for q in LEVELS}
    result = offby.evaluate(actual=truth.rvs(random_state=random), predicted={"m": model})
    assert not {"wide-range", "narrow-range", "bias"} & {f.code for f in result.findings}
