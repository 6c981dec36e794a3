"""Status 0 means that every condition was tested, on the rows that the user meant."""

from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import offby

DAY = np.datetime64("2024-01-01")


@pytest.fixture
def rows(random):
    """The candidate has half the baseline's error."""
    y = random.uniform(100, 200, 4000)
    new, old = y + random.normal(0, [[5], [10]], (2, 4000))
    return pd.DataFrame({"y": y, "new": new, "old": old})


def gate(rows, **options):
    return offby.check(rows, actual="y", **({"candidate": "new", "baseline": "old"} | options))


def worse_in(rows, chosen, times):
    return rows.assign(new=np.where(chosen, rows.y + 2 * times * (rows.new - rows.y), rows.new))


def with_ranges(rows, **reaches):
    for model, (level, reach) in reaches.items():
        ends = {f"{model}_q{50 + side * level}": rows[model] + side * reach for side in (-1, 1)}
        rows = rows.assign(**ends)
    return rows


@pytest.mark.parametrize(
    ("new", "outcome"),
    [((40, 6.4), "pass"), ((40, np.nan), "undecided"), ((45, 8), "undecided"), ((40, 900), "fail")],
)
def test_ranges_are_gated_whole(rows, new, outcome):
    table = with_ranges(rows, new=new, old=(40, 12.8))
    assert gate(table).outcome == outcome
    assert gate(table, metrics="mae").outcome == "pass"


def test_bounds_with_no_level_do_not_pass_unjudged(rows):
    for model, reach in (("new", 900), ("old", 15)):
        rows[f"{model}_lower"], rows[f"{model}_upper"] = rows[model] - reach, rows[model] + reach
    assert (gate(rows).outcome, gate(rows, level=0.9).outcome) == ("undecided", "fail")


@pytest.mark.parametrize(
    ("late", "horizon", "outcome"), [(3, 1, "pass"), (30, 1, "undecided"), (30, 30, "pass")]
)
def test_actual_values_that_have_stopped(rows, late, horizon, outcome):
    rows = rows.assign(unique_id=np.arange(4000) % 40, ds=DAY + np.arange(4000) // 40)
    rows = rows.assign(y=rows.y.where(rows.ds <= DAY + 99 - late), horizon=horizon)
    result = gate(rows, last="7d")
    assert result.outcome == outcome
    assert outcome == "pass" or "2024-03-10, 30 days before" in result.conditions[0].reason
    assert gate(rows, last="7d", missing="drop")


def test_training_rows_alone_do_not_pass(rows):
    assert gate(rows.assign(split="train")).outcome == "undecided"
    assert gate(rows.assign(split="train"), split="all")


@pytest.mark.parametrize("by", ["store_id", "ds:day"])
def test_a_key_that_became_the_unit_hides_no_failure(rows, by, random):
    key = np.arange(4000) // 40
    rows["new"] += random.normal(0, 3, 100)[key]
    table = worse_in(rows, key == 7, 5).assign(**{"ds": DAY + key} if ":" in by else {by: key})
    result = gate(table, by=by)
    assert result.resampling.structure in ("cluster", "time")
    assert result.conditions[-1].outcome == "fail"


def test_a_cluster_that_offby_picked_turns_no_failure_into_a_pass(rows, random):
    customer = np.arange(4000) // 20
    rows["new"] += random.normal(0, 3, 200)[customer]
    table = worse_in(rows, customer < 3, 2.5).assign(customer_id=customer, region=customer // 3)
    table["region"] = "r" + table.region.astype(str)
    assert gate(table, by="region", independent=True).outcome == "fail"
    assert gate(table, by="region").outcome != "pass"


@pytest.mark.parametrize(("times", "outcome"), [(0.5, "pass"), (20, "undecided")])
def test_a_segment_too_small_to_test(rows, times, outcome):
    table = worse_in(rows, rows.index < 3, times).assign(kind=np.where(rows.index < 3, "a", "b"))
    assert gate(table, by="kind").outcome == outcome


@pytest.mark.parametrize(("metric", "outcome"), [("mae", "fail"), ("wape", "undecided")])
def test_a_segment_where_only_the_baseline_knows_that_nothing_sells(rows, metric, outcome):
    rows.loc[:39, ["y", "new", "old"]] = 0, 25, 0
    table = rows.assign(shop=np.where(rows.index < 40, "closed", "open"))
    assert gate(table, by="shop", metrics=metric).outcome == outcome


@pytest.mark.parametrize("by", [None, "unique_id"])
def test_a_broken_total_fails(rows, by):
    leaves = rows.assign(unique_id=np.tile([*"abcd"], 1000), ds=DAY + np.arange(4000) // 4)
    total = leaves.assign(unique_id="Total").groupby(["unique_id", "ds"], as_index=False).sum()
    assert gate(pd.concat([leaves, total]), by=by)
    broken = pd.concat([leaves, total.assign(new=3 * total.new)])
    assert gate(broken, by=by).outcome == "fail"
    assert gate(broken, by=by, baseline=None, limit="wape=9%").outcome == "fail"


@pytest.mark.parametrize(("times", "outcome"), [(0.5, "pass"), (0.66, "undecided"), (1.2, "fail")])
def test_a_limit_holds_in_each_segment(rows, times, outcome, random):
    sizes = np.concatenate([random.permutation(np.linspace(0, 8, 100)) for _ in range(40)])
    rows["new"] = rows.y + random.choice([-1, 1], 4000) * sizes
    table = worse_in(rows, rows.index < 100, times).assign(
        shop="s" + (rows.index // 100).astype(str)
    )
    result = gate(table, baseline=None, by="shop", limit="mae=5.2")
    assert result.conditions[1].outcome == outcome


@pytest.mark.parametrize(("limit", "status"), [("mae=2", 0), ("mae=1.9", 1)])
def test_with_no_confidence_the_observed_values_decide(write, cli, limit, status):
    path = write("y,pred\n10,11\n20,23\n")
    assert cli("check", path, "--candidate", "pred", "--limit", limit).status == 3
    run = cli("check", path, "--candidate", "pred", "--limit", limit, "--confidence", "none")
    assert (run.status, "interval" in run.out.lower()) == (status, False)


def test_with_no_confidence_every_segment_counts(rows):
    table = worse_in(rows, rows.index < 2, 9).assign(kind=np.where(rows.index < 2, "a", "b"))
    result = gate(table, by="kind", confidence=None)
    assert [condition.outcome for condition in result.conditions] == ["pass", "fail"]
    assert offby.load(result.to_dict()) == result
    assert all(estimate.low is None for estimate in result.estimates)
    page = result.to_html()
    assert "FAILED" in page
    assert ">undecided<" not in page


def test_junit_has_a_test_for_each_condition(rows, write, cli):
    path = write(rows.rename(columns={"new": "<new\x1b&>"}).to_csv(index=False))
    flags = ["--baseline", "old", "--limit", "mae=1", "--limit", "max_error=999"]
    run = cli("check", path, "--candidate", "<new\x1b&>", *flags, "--format", "junit")
    suite = ElementTree.fromstring(run.out).find("testsuite")
    assert [case[0].tag for case in suite.iter("testcase")] == ["system-out", "failure", "error"]
    assert (run.status, suite.get("failures"), suite.get("errors")) == (1, "1", "1")


@pytest.mark.parametrize("both", [False, True])
def test_one_wild_day_hides_no_gain_that_every_day_shows(rows, both):
    rows["ds"] = DAY + np.arange(4000) * 60 // 4000
    for model in ["old", "new"][: 1 + both]:
        rows[model] += (rows[model] - rows.y) * 30 * (rows.ds == DAY)
    result = gate(rows)
    assert (result.outcome, result.resampling.note) == ("pass", None)
    assert gate(rows, candidate="old", baseline="new").outcome == "fail"


def test_one_wild_day_of_the_baseline_excuses_no_other(rows):
    rows["ds"] = DAY + np.arange(4000) * 60 // 4000
    rows["new"] += (rows.new - rows.y) * 300 * (rows.ds == DAY)
    assert gate(rows, candidate="old", baseline="new").outcome != "pass"


def test_some_series_whose_actual_values_have_stopped(rows):
    rows = rows.assign(unique_id=np.arange(4000) % 40, ds=DAY + np.arange(4000) // 40)
    rows.loc[(rows.unique_id < 2) & (rows.ds > DAY + 50), "y"] = np.nan
    result = gate(rows, last="7d")
    assert result.outcome == "undecided"
    assert "of 2 of the 40 series (0 and 1) stop by 2024-02-20" in result.conditions[0].reason


@pytest.mark.parametrize(("column", "option"), [("route", "by"), ("w", "weight")])
def test_models_that_disagree_about_a_case_are_refused(rows, column, option):
    long = rows.reset_index(names="id").melt(["id", "y"], ["old", "new"], "model", "pred")
    long[column] = np.where((long.model == "new") & (long.id < 50), 2, 1)
    for table in (long, long[::-1]):
        with pytest.raises(offby.OffbyError, match=f"'{column}' differs between"):
            gate(table, **{option: column})


@pytest.fixture
def shops(rows):
    """Eight series of 500 days, each twice the size of the one before."""
    shop = np.arange(4000) % 8
    names = {"unique_id": np.char.add("s", shop.astype(str)), "ds": DAY + np.arange(4000) // 8}
    return rows.mul(2.0**shop, axis=0).assign(**names)


@pytest.mark.parametrize("factor", [0, 10, 30])
def test_a_wrong_unit_for_some_days_in_a_small_series_does_not_pass(shops, factor):
    assert gate(shops, by="unique_id")
    shops.loc[(shops.unique_id == "s0") & (shops.ds > DAY + 420), "new"] *= factor
    assert gate(shops, by="unique_id", time="ds").conditions[-1].outcome != "pass"


@pytest.mark.parametrize("cause", ["no rows", "no actual values"])
@pytest.mark.parametrize("by", [None, "unique_id"])
def test_a_stretch_that_most_series_lack_does_not_pass(shops, cause, by):
    is_lacking = (shops.unique_id != "s0") & (shops.ds > DAY + 469)
    table = shops[~is_lacking] if cause == "no rows" else shops.assign(y=shops.y.mask(is_lacking))
    result = gate(table, last=30, by=by)
    assert result.outcome == "undecided"
    assert "7 of the 8 labels of unique_id" in result.conditions[0].reason
    accepted = gate(table, last=30, by=by, missing="drop", baseline=None, limit="wape=9%")
    assert accepted.passed
    assert "s1, s2" in accepted.warnings[0]


def test_series_that_ended_long_ago_and_days_to_come_block_nothing(shops):
    table = shops[(shops.unique_id < "s4") | (shops.ds < DAY + 100)]
    table = table.assign(y=table.y.mask(table.ds > DAY + 497))
    for by in ("unique_id", "ds:month"):
        result = gate(table, last=90, by=by)
        assert (result.outcome, result.warnings) == ("pass", ())


def test_a_segment_without_a_scored_row_is_named(rows):
    rows["region"] = np.where(rows.index < 400, "North", "South")
    assert gate(rows.assign(y=rows.y.mask(rows.index < 400)), by="region").outcome == "undecided"
    result = gate(rows.assign(old=rows.old.mask(rows.index < 400)), by="region", missing="drop")
    assert "Not judged: North" in result.warnings[0]


@pytest.mark.parametrize(("worst", "outcome"), [(1, "pass"), (3, "undecided")])
def test_a_limit_allows_for_seeds(rows, worst, outcome):
    fits = (
        rows.assign(id=rows.index, seed=seed, new=rows.y + times * (rows.new - rows.y))
        for seed, times in enumerate([1, 1.01, 0.99, 1, worst])
    )
    result = gate(pd.concat(fits), baseline=None, limit="mae=6.2")
    assert result.outcome == outcome
    assert "1 in 1,300 rows" in result.notes[0]


def test_a_level_with_no_forecasts_is_named(shops):
    total = shops.assign(unique_id="Total").groupby(["unique_id", "ds"], as_index=False).sum()
    with pytest.raises(offby.OffbyError, match="At the level of 'Total'"):
        gate(pd.concat([shops, total.assign(new=np.nan)]), missing="drop")


def with_total(shops):
    total = shops.assign(unique_id="Total").groupby(["unique_id", "ds"], as_index=False).sum()
    return pd.concat([shops, total], ignore_index=True)


@pytest.mark.parametrize(
    "options", [{"by": "ds:month"}, {"last": 4}, {"last": 60, "by": "ds:week"}]
)
def test_a_wholly_broken_total_is_not_its_own_yardstick(shops, options):
    table = with_total(shops)
    table.loc[table.unique_id == "Total", "new"] *= 1000
    assert any(
        "level 1" in c.name and c.outcome != "pass" for c in gate(table, **options).conditions
    )


def test_every_level_is_judged_on_the_same_dates(shops):
    table = with_total(shops)
    with pytest.raises(offby.OffbyError, match=r"'Total' .* no row of the last stretch"):
        gate(table[(table.unique_id != "Total") | (table.ds < DAY + 300)], last=60)


def test_a_stray_late_row_is_not_the_whole_test(shops):
    table = pd.concat([shops, shops[-1:].assign(ds=DAY + 600)])
    assert gate(table, last="7d", confidence=None).outcome == "undecided"


def test_a_segment_with_no_weight_is_named(shops):
    result = gate(shops.assign(w=(shops.unique_id != "s3") + 0), weight="w", by="unique_id")
    assert "Not judged: s3" in result.conditions[0].reason


def test_a_condition_says_what_its_segments_are(rows):
    table = rows.assign(
        store=rows.index % 200, size=rows.index % 200, day=DAY + np.arange(4000) % 90
    )
    names = [
        c.name.partition("any ")[2] for c in gate(table, by=["store", "size", "day"]).conditions
    ]
    assert names[1:] == ["store", "band of size", "period of day"]


def test_a_limit_counts_the_rows_that_the_baseline_lacks_at_every_level(shops):
    table = with_total(shops)
    is_late = (table.unique_id == "Total") & (table.ds > DAY + 250)
    table = table.assign(new=table.new.mask(is_late, 3 * table.new), old=table.old.mask(is_late))
    assert gate(table, limit="wape=10%", missing="drop").outcome == "fail"


@pytest.mark.parametrize("kept", [2000, 3900])
def test_a_seed_may_not_leave_rows_out(rows, kept):
    fits = [
        rows[: kept if seed else None].assign(id=lambda t: t.index, seed=seed) for seed in range(3)
    ]
    result = gate(pd.concat(fits), baseline=None, limit="mae=9")
    assert (result.outcome, "others have fewer: 1 and 2" in result.conditions[0].reason) == (
        "undecided",
        True,
    )


def test_a_limit_allows_for_repeats_of_cross_validation(rows):
    fits = (
        rows.assign(
            id=rows.index,
            repeat=at,
            fold=(rows.index + at) % 7,
            new=rows.y + times * (rows.new - rows.y),
        )
        for at, times in enumerate([1, 1, 1, 1, 3])
    )
    table = pd.concat(fits).sample(frac=1, random_state=0)
    result = gate(table, baseline=None, limit="mae=6.2", fold=["repeat", "fold"])
    assert [(own.name, own.outcome) for own in result.conditions] == [
        ("mae at most 6.20", "undecided")
    ]
