"""Labels that look special are scored, unless the values bear them out."""

import numpy as np
import pandas as pd
import pytest
from preparing import maes, prepared, saved, shuffled

import offby

pytestmark = pytest.mark.usefixtures("parts")
PART_ROWS = 37
DAYS = pd.date_range("2024-03-01", periods=12)


@pytest.fixture
def cases(random, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    y = random.lognormal(4, 0.4, 90).round(1)
    return pd.DataFrame({"actual": y, "pred": y + np.tile([1, 2, 6], 30)})


@pytest.fixture
def leaves(random):
    """Two states crossed with two purposes, each day missed by 1."""
    index = pd.MultiIndex.from_product(
        [["NSW", "VIC"], ["work", "leisure"], DAYS], names=["state", "purpose", "ds"]
    )
    y = random.integers(20, 90, len(index)).astype(float)
    return pd.DataFrame({"y": y, "ETS": y + 1}, index).reset_index()


def series(leaves, name):
    return leaves.assign(unique_id=name).groupby(["unique_id", "ds"])[["y", "ETS"]].sum()


def in_any_order(frame):
    return [frame, frame[::-1], shuffled(frame)]


@pytest.mark.parametrize(
    ("column", "labels"),
    [
        ("visibility", ["Poor", "Average", "Good"]),
        ("grade", ["Min", "Mean", "Max"]),
        ("shop", ["Total Wine", "Aldi", "Lidl"]),
        ("season", ["All", "Summer", "Winter"]),
        ("travel", ["train", "bus", "car"]),
    ],
)
def test_a_label_that_is_data_is_scored(cases, column, labels):
    for frame in in_any_order(cases.assign(**{column: labels * 30})):
        found = prepared(frame)
        assert (found.rows.scored, maes(found)) == (90, {"pred": pytest.approx(3)})


def test_a_column_in_by_is_no_split(cases):
    frame = cases.assign(dept=["Training", "Test", "Test"] * 30)
    assert prepared(frame, by="dept").rows.scored == 90


def test_one_hot_columns_are_no_split(cases):
    frame = cases.assign(train=[1, 0, 0] * 30, bus=[0, 1, 0] * 30, car=[0, 0, 1] * 30)
    assert prepared(frame).rows.scored == 90


def test_a_file_of_trains_is_asked_about(cases):
    files = [saved(cases[:40], "bus.csv"), saved(cases[40:], "train.csv")]
    with pytest.raises(offby.OffbyError, match="--split all"):
        prepared(files)
    assert prepared(files, split="all").rows.scored == 90


def test_models_that_hold_out_other_rows_are_refused(cases):
    halves = np.repeat(["train", "test"], 45)
    old, new = (
        cases.reset_index(names="id").assign(model=name, split=split)
        for name, split in (("old", halves), ("new", halves[::-1]))
    )
    with pytest.raises(offby.OffbyError, match="do not agree on which rows are held out"):
        offby.check(pd.concat([old, new]), candidate="new", baseline="old")


def test_a_split_that_starts_blank(cases):
    frame = cases.assign(split=np.repeat([None, "train", "test"], [60, 18, 12]))
    for rows in in_any_order(frame):
        assert prepared(saved(rows, "rows.csv")).rows.scored == 12


def test_a_crossed_hierarchy_is_scored_at_its_lowest_level(leaves):
    state, purpose = "AU/" + leaves.state, "AU/" + leaves.purpose
    levels = ["AU", state, purpose, state + "/" + leaves.purpose]
    for frame in in_any_order(pd.concat(series(leaves, own) for own in levels).reset_index()):
        found = prepared(frame)
        assert (found.rows.scored, maes(found)) == (48, {"ETS": 1})


def test_paths_that_add_up_nothing_are_all_scored(leaves):
    paths = {"NSWwork": "docs", "NSWleisure": "docs/api", "VICwork": "blog", "VICleisure": "blog/x"}
    frame = series(leaves, (leaves.state + leaves.purpose).map(paths)).reset_index()
    frame.loc[frame.unique_id.str.contains("/"), ["y", "ETS"]] *= 0.3
    assert prepared(frame).rows.scored == 48


def test_a_series_of_totals_is_not_summed_again(leaves):
    frame = pd.concat([series(leaves, leaves.state), series(leaves, "Total")]).reset_index()
    found = prepared(frame, sum_to="ds")
    assert (found.rows.scored, maes(found)) == (12, {"ETS": 4})


def test_totals_in_two_columns(leaves):
    margins = [{}, {"state": "Total"}, {"purpose": "All"}, {"state": "Total", "purpose": "All"}]
    cube = pd.concat(
        leaves.assign(**own).groupby(["state", "purpose", "ds"]).sum() for own in margins
    )
    for frame in in_any_order(cube.reset_index().rename(columns={"ETS": "pred"})):
        found = prepared(frame)
        assert (found.rows.left_out, maes(found)) == ({"totals row": 60}, {"pred": 1})


@pytest.mark.parametrize("at", [0, 90])
def test_a_sum_with_no_label_is_asked_about(cases, at):
    frame = pd.concat([cases[:at], cases.sum().to_frame().T, cases[at:]])
    with pytest.raises(offby.OffbyError, match=f"line {at + 2}.* is the sum of the others"):
        prepared(saved(frame, "rows.csv"))


def test_sums_never_cross_the_origins(leaves):
    rows = series(leaves, leaves.state).reset_index()
    frame = pd.concat(rows.assign(horizon=h, ETS=rows.y + h) for h in (1, 2))
    found = prepared(frame, sum_to="ds", independent=True)
    assert (found.rows.scored, maes(found)) == (24, {"ETS": 3})
    with pytest.raises(offby.OffbyError, match="Rows come twice"):
        prepared(pd.concat([rows, rows[-3:]]), sum_to="ds", last=7)


def test_every_percentile_is_one_forecast(cases):
    frame = pd.concat(
        cases[:8].assign(id=range(8), quantile=q / 100, pred=cases.actual[:8] + q - 48)
        for q in range(101)
    )
    found = prepared(frame)
    assert (found.rows.scored, maes(found)) == (8, {"pred": pytest.approx(2)})


def test_samples_are_never_pooled(cases):
    frame = pd.concat(
        cases.assign(id=range(90), sample_id=n, pred=cases.pred + n) for n in range(5)
    )
    assert maes(prepared(frame)) == maes(prepared(cases.assign(pred=cases.pred + 2)))


def test_stacked_targets_are_never_pooled(cases):
    frame = pd.concat(
        (cases * scale).assign(id=range(90), target=name)
        for name, scale in (("fat", 1), ("water", 10))
    )
    with pytest.raises(offby.OffbyError, match="several targets"):
        prepared(frame)
    assert maes(prepared(frame, where={"target": "water"})) == {"pred": pytest.approx(30)}


@pytest.mark.parametrize(
    ("column", "labels"),
    [
        ("split", ["trainval", "test"]),
        ("split", ["X_train", "X_test"]),
        ("split", ["full_train", "holdout"]),
        ("in_sample", [True, False]),
        ("is_val", [0, 1]),
        ("type", ["fitted", "forecast"]),
        ("split", ["analysis", "assessment"]),
    ],
)
def test_other_names_for_training_rows(cases, column, labels):
    assert prepared(cases.assign(**{column: np.repeat(labels, [60, 30])})).rows.scored == 30


@pytest.mark.parametrize("labels", [[0, 1], ["tr", "te"]])
def test_a_split_with_unknown_labels_is_asked_about(cases, labels):
    with pytest.raises(offby.OffbyError, match="--split LABEL"):
        prepared(cases.assign(split=np.repeat(labels, [60, 30])))


def test_every_label_in_where_is_scored(cases):
    frame = cases.assign(split=["train", "val", "test"] * 30)
    assert prepared(frame, where={"split": ["val", "test"]}).rows.scored == 60


def test_summaries_under_a_table_are_asked_about(cases):
    shops = cases.assign(shop=[f"s{n % 15}" for n in range(90)])
    margins = shops.pivot_table(index="shop", margins=True)
    for table in (margins, pd.concat([margins[:-1], margins[:-1].describe()])):
        with pytest.raises(offby.OffbyError, match=r"mean of other rows|like a summary"):
            prepared(table.reset_index(names="shop"))


def test_a_compact_pivot_table_is_asked_about(cases):
    groups = [cases[start : start + 6] for start in range(0, 30, 6)]
    frame = pd.concat(rows for own in groups for rows in (own.sum().to_frame().T, own))
    with pytest.raises(offby.OffbyError, match="sum of the 6 rows below it"):
        prepared(frame)


def test_labels_that_are_written_once_are_asked_about(cases):
    frame = cases[:20].assign(region=np.repeat(list("ABCD"), 5))
    frame.loc[frame.index % 5 > 0, "region"] = None
    with pytest.raises(offby.OffbyError, match="Fill the labels down"):
        prepared(frame, where={"region": "A"})


def test_rows_before_their_cutoff_are_asked_about(leaves):
    frame = series(leaves, leaves.state).reset_index().assign(cutoff=DAYS[6])
    with pytest.raises(offby.OffbyError, match="'ds' is before 'cutoff'"):
        prepared(frame)


def test_keys_under_two_names_show_that_rows_do_not_pair(cases):
    actuals = cases[["actual"]].assign(id=range(90))
    predictions = cases[["pred"]].assign(house_id=range(90))
    assert maes(prepared(predictions, actuals=actuals)) == {"pred": pytest.approx(3)}
    with pytest.raises(offby.OffbyError, match="give them one name"):
        prepared(shuffled(predictions).reset_index(drop=True), actuals=actuals)


@pytest.mark.parametrize("holder", [0, 1])
def test_where_in_one_of_two_tables(cases, holder):
    tables = [cases[[name]].assign(id=range(90)) for name in ("pred", "actual")]
    tables[holder]["region"] = ["a", "b", "c"] * 30
    found = prepared(shuffled(tables[0]), actuals=tables[1], where={"region": "b"})
    assert (found.rows.left_out, maes(found)) == ({"other label": 60}, {"pred": pytest.approx(2)})
    if holder == 0:  # a row that the model skipped may have that label
        with pytest.raises(offby.OffbyError, match="missing in 1 row"):
            prepared(tables[0][1:], actuals=tables[1], where={"region": "b"})


def test_a_repeated_key_is_named_after_a_filter(cases):
    predictions = cases[["pred"]].assign(id=[*range(89), 88], kind=["x"] * 80 + ["y"] * 10)
    actuals = cases[["actual"]].assign(id=range(90))
    with pytest.raises(offby.OffbyError, match="id '88' is at"):
        prepared(predictions, actuals=actuals, on="id", where={"kind": "y"})


def test_each_model_s_training_file_gives_its_training_error(cases):
    files = [
        saved(rows.assign(id=rows.index, pred=rows.actual + miss * times), f"{model}_{split}.csv")
        for model, miss in (("rf", 1), ("gbm", 2))
        for split, rows, times in (("train", cases[:60], 1), ("test", cases[60:], 5))
    ]
    profiles = offby.evaluate(files).profiles
    found = {name: profile.training.value for name, profile in profiles.items()}
    assert found == pytest.approx({"rf_test": 1, "gbm_test": 2})


@pytest.mark.parametrize("order", ["as written", "shuffled"])
def test_a_case_that_comes_twice_is_found_in_any_order(leaves, order):
    rows = series(leaves, leaves.state + leaves.purpose).reset_index()
    frame = pd.concat([rows, rows[:10]])
    layout = offby.inspect(rows)
    with pytest.raises(offby.OffbyError, match="would count a case twice"):
        offby.evaluate(frame if order == "as written" else shuffled(frame), layout=layout)


@pytest.mark.parametrize("name", ["run_date", "created_at"])
def test_a_second_date_that_leaves_the_actual_alone_is_the_cutoff(leaves, name):
    rows = (
        series(leaves, leaves.state).reset_index().set_axis(["store", "date", "y", "pred"], axis=1)
    )
    frame = pd.concat(rows.assign(**{name: rows.date - pd.Timedelta(days=n)}) for n in (1, 2, 3))
    found = prepared(frame, sum_to="date")
    assert (found.layout.cutoff, found.rows.scored, maes(found)) == (name, 36, {"pred": 4})


def test_levels_with_plain_names_are_asked_about(leaves):
    names = {"shop": leaves.state + leaves.purpose, "state": leaves.state, "top": "Australia"}
    levels = {level: series(leaves, own).reset_index() for level, own in names.items()}
    with pytest.raises(offby.OffbyError, match=r"'Australia'.*each of their levels"):
        prepared(pd.concat(levels.values()))
    frame = pd.concat(levels[level].assign(level=level) for level in ("shop", "state"))
    with pytest.raises(offby.OffbyError, match="--where level=shop"):
        prepared(frame)
    assert prepared(frame, where={"level": "shop"}).rows.scored == 48


def test_quarters_under_their_months_are_asked_about(cases):
    groups = [cases[start : start + 3] for start in range(0, 12, 3)]
    frame = pd.concat(rows for own in groups for rows in (own, own.sum().to_frame().T))
    with pytest.raises(offby.OffbyError, match="Row 4 is the sum of the 3 rows above it"):
        prepared(frame)


def test_the_unnamed_levels_of_an_index_are_columns(cases):
    frame = pd.concat({"train": cases[:60], "test": cases[60:]})
    frame.to_csv("keys.csv")
    for data in (frame, "keys.csv"):
        with pytest.raises(offby.OffbyError, match="'level_0' may mark training rows"):
            prepared(data)
        assert prepared(data, split="test").rows.scored == 30


def test_files_whose_actuals_differ_by_rounding_are_not_stacked(cases):
    exact = cases.assign(actual=cases.actual / 7)
    with pytest.raises(offby.OffbyError, match="nearly the same values"):
        prepared([saved(exact, "xgb.csv"), saved(exact.round(3), "nn.csv")])


def test_a_column_for_the_training_rows_is_no_model(cases):
    found = prepared({"actual": cases.actual, "pred_train": cases.actual, "pred_test": cases.pred})
    assert list(maes(found)) == ["pred_test"]


def test_a_file_for_each_model_and_fold_is_not_stacked(cases):
    files = [
        saved(cases[fold::3].assign(pred=cases.actual + miss), f"{model}_fold{fold}.csv")
        for model, miss in (("rf", 1), ("ridge", 2))
        for fold in range(3)
    ]
    with pytest.raises(offby.OffbyError, match="one file per model"):
        prepared(files)


def test_runs_that_are_named_like_models_are_asked_about(cases):
    frame = pd.concat(cases.assign(id=range(90), run=name) for name in ("ridge", "rf"))
    with pytest.raises(offby.OffbyError, match="named like models"):
        prepared(frame)


@pytest.mark.parametrize(
    ("column", "labels"), [("type", ["history", "forecast"]), ("is_forecast", [False, True])]
)
def test_history_beside_forecasts_is_asked_about(cases, column, labels):
    frame = cases.assign(**{column: np.repeat(labels, [60, 30])})
    with pytest.raises(offby.OffbyError, match="may mark training rows"):
        prepared(frame)
    assert prepared(frame, split=str(labels[1])).rows.scored == 30


def test_the_mean_of_uneven_groups_is_asked_about(cases, random):
    shops = cases.assign(shop=random.choice(list("abcdefghijkl"), 90))
    with pytest.raises(offby.OffbyError, match="like a summary"):
        prepared(shops.pivot_table(index="shop", margins=True).reset_index())


@pytest.mark.parametrize("flagged", [1, 2, 4])
def test_a_rare_label_on_tied_actual_values_is_no_second_model(flagged):
    actual = np.arange(200.0)
    actual[:30] = 7
    table = pd.DataFrame({"y": actual, "pred": actual + np.sin(np.arange(200))})
    table["flag"] = np.where(table.index < flagged, "stuck", "fine")
    assert offby.evaluate(table).rows.scored == 200


@pytest.mark.parametrize("width", [1, 2])
def test_numbered_models_are_no_quantiles(width, random):
    y = random.normal(50, 5, 30)
    table = {f"pred_{number:0{width}}": y + random.normal(size=30) for number in range(1, 97)}
    assert [model.name for model in offby.inspect(table | {"y": y}).models] == list(table)
