"""A layout can be seen, saved and stated. One that does not fit is refused with the difference."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from preparing import saved

import offby

STORED = Path(__file__).parents[1] / "stored" / "schema-1-layout.toml"


@pytest.fixture
def table(random, tmp_path, monkeypatch):
    """Of 60 cases, the 30 held out are missed by 2 in the north and by 4 in the south."""
    monkeypatch.chdir(tmp_path)
    y = random.integers(50, 500, 60).astype(float)
    frame = pd.DataFrame(
        {
            "id": range(60),
            "region": ["north", "south"] * 30,
            "split": np.repeat(["train", "test"], 30),
            "actual": y,
            "pred": y + np.repeat([0, 2], 30) * np.tile([1, 2], 30),
        }
    )
    saved(frame, "rows.csv")
    return frame


@pytest.fixture
def layout(table, cli):
    Path("layout.toml").write_text(cli("inspect", "rows.csv", "--format", "toml").out)
    return Path("layout.toml")


def mae(data, **options):
    return offby.evaluate(data, metrics="mae", **options).estimates[0].value


def test_inspect_gives_roles_reasons_and_rows(table, cli):
    run = cli("inspect", "rows.csv")
    assert run.status == 0
    assert "actual: actual (named like an actual value)" in run.out
    assert "One case is one id." in run.out
    assert "30 of 60 rows would be scored; left out 30 (training row)." in run.out
    columns = json.loads(cli("inspect", "rows.csv", "--format", "json").out)["columns"]
    assert {column["name"]: column["role"] for column in columns}["region"] == "unused"


def test_a_result_holds_its_layout(table):
    result = offby.evaluate(table)
    assert result.layout.split.scored == ("test",)
    assert offby.load(result.to_dict()).layout == result.layout
    assert mae(table, layout=result.layout) == 3


def test_nothing_is_guessed_with_a_layout(table, layout):
    tomorrow = table.assign(actual=table.actual.sample(frac=1, random_state=0).to_numpy(), y=1.0)
    expected = (tomorrow.actual - tomorrow.pred)[30:].abs().mean()
    assert mae(tomorrow, layout=layout) == pytest.approx(expected)


def test_keywords_override_a_layout(table, layout):
    assert mae(table, layout=layout, split="all") == 1.5
    assert mae(table, layout=layout, where={"region": "south"}) == 4
    assert mae(table.assign(other=table.actual + 7), layout=layout, predicted="other") == 7


@pytest.mark.parametrize(
    ("change", "difference"),
    [
        (lambda rows: rows.rename(columns={"pred": "score"}), "it names 'pred'"),
        (lambda rows: rows.assign(pred_2=1.0), "does not name 'pred_2'"),
        (lambda rows: rows.assign(model="a"), "does not name 'model'"),
        (lambda rows: rows.replace({"train": "fit"}), "does not list 'fit'"),
        (lambda rows: pd.concat([rows, rows[-1:]]), "would count a case twice"),
    ],
)
def test_a_misfit_is_refused_with_the_difference(table, layout, change, difference):
    with pytest.raises(offby.OffbyError, match=difference):
        offby.evaluate(change(table), layout=layout)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("schema = 1", "schema = 2", "needs a later offby"),
        ("training =", "trainig =", "trainig"),
        ('actual = "actual"', "actual = 3", "not a layout"),
        ("[split]", "[split", "not a layout"),
        ('training = ["train"]', 'training = ["test"]', "lists a label twice"),
    ],
)
def test_a_mistake_in_the_file_is_named(layout, cli, old, new, cause):
    assert old in layout.read_text()
    layout.write_text(layout.read_text().replace(old, new))
    run = cli("report", "rows.csv", "--layout", layout)
    assert (run.status, run.out) == (2, "")
    assert cause in run.err


def test_a_question_is_settled_in_the_file(table, cli):
    rows = table[30:].drop(columns=["id", "split"])
    rows.loc[99] = ["Average", rows.actual.mean(), rows.pred.mean()]
    run = cli("inspect", saved(rows, "mean.csv"), "--format", "toml")
    assert run.status == 2
    Path("open.toml").write_text(run.out)
    with pytest.raises(offby.OffbyError, match="open question"):
        offby.evaluate("mean.csv", layout="open.toml")
    settled = run.out.partition("[[questions]]")[0]
    Path("done.toml").write_text(settled + '[[totals]]\ncolumn = "region"\nlabels = ["Average"]\n')
    assert offby.evaluate("mean.csv", layout="done.toml").rows.left_out == {"totals row": 1}


@pytest.mark.parametrize("name", ['a "b"', "line\nbreak", "\x1b[31m", "价格 # x", "back\\slash"])
def test_any_name_is_read_back(table, name):
    frame = table.rename(columns={"pred": name})
    text = offby.inspect(frame, predicted=name).to_toml()
    assert "\x1b" not in text
    Path("named.toml").write_text(text, encoding="utf-8")
    assert mae(frame, layout="named.toml") == 3


def test_where_applies_to_every_table_with_the_column(table, cli):
    actuals = saved(table[30:][["id", "region", "actual"]], "actuals.csv")
    predictions = saved(table[30:][["id", "region", "pred"]], "pred.csv")
    assert mae(predictions, actuals=actuals, where={"region": "north"}) == 2
    assert mae(table, where={"region": ["north", "south"], "id": [30, 31, 33]}) == 10 / 3
    run = cli("report", "rows.csv", "--where", "region=nort")
    assert (run.status, "north" in run.err) == (2, True)


def test_a_page_never_replaces_the_layout(layout, cli):
    before = layout.read_text()
    assert cli("report", "rows.csv", "--layout", layout, "--html", layout).status == 2
    assert layout.read_text() == before


def test_a_stored_layout_opens_whole(table):
    rows = table.assign(low=table.pred - 3, high=table.pred + 3, weight=1.0, note="")
    rows.loc[60] = rows.loc[59].to_dict() | {"id": 60, "region": "Total"}
    result = offby.evaluate(rows, layout=STORED)
    assert result.rows.left_out == {"totals row": 1, "training row": 30}
    assert [result.estimate(key).value for key in ("mae", "coverage@0.8")] == [3, 0.5]
    assert (result.setup.weight, result.layout.case) == ("weight", ("id",))


def test_a_new_total_is_refused_unless_it_is_stated(table):
    today = table[30:][["region", "actual", "pred"]]
    tomorrow = pd.concat([today, today.sum().to_frame().T.assign(region="Total")]).infer_objects()
    layout = offby.inspect(today)
    with pytest.raises(offby.OffbyError, match="is the sum of the others"):
        offby.evaluate(tomorrow, layout=layout)
    assert offby.evaluate(tomorrow, layout=replace(layout, sums_are_data=True)).rows.scored == 31


def test_a_new_parent_series_is_refused(table):
    today = pd.DataFrame({"unique_id": "a/" + table.region, "ds": table.id // 2, "y": table.actual})
    today["ETS"] = table.pred
    parent = today.assign(unique_id="a").groupby(["unique_id", "ds"], as_index=False).sum()
    with pytest.raises(offby.OffbyError, match="'a' add up the others"):
        offby.evaluate(pd.concat([today, parent]), layout=offby.inspect(today))


def test_an_unused_column_can_be_watched_for_totals(table, layout):
    layout.write_text(layout.read_text() + '[[totals]]\ncolumn = "region"\n')
    assert mae(table, layout=layout) == 3
    with pytest.raises(offby.OffbyError, match="'Total', which may mark totals"):
        offby.evaluate(table.replace({"south": "Total"}), layout=layout)


def test_a_gap_is_not_taken_for_yesterday_s_total(table):
    rows = table[30:][["region", "actual", "pred"]]
    today = pd.concat([rows, rows[["actual", "pred"]].sum().to_frame().T])
    layout = offby.inspect(today)
    assert layout.totals[0].labels == ("(missing)",)
    with pytest.raises(offby.OffbyError, match="is like none"):
        offby.evaluate(rows.assign(region=[None, *rows.region[1:]]), layout=layout)


@pytest.mark.parametrize(("column", "labels"), [("model", "ab"), ("type", ["test", "train"])])
def test_a_second_label_is_not_pooled_with_yesterday_s(table, column, labels):
    today, more = (table[["actual", "pred"]].assign(**{column: label}) for label in labels)
    with pytest.raises(offby.OffbyError, match="does not fit"):
        offby.evaluate(pd.concat([today, more]), layout=offby.inspect(today))


def test_a_version_matches_only_as_it_is_written(table):
    with pytest.raises(offby.OffbyError, match=r"no label '1\.10'"):
        offby.evaluate(table.assign(version=[1.1, 1.2] * 30), where={"version": "1.10"})


def test_a_calibration_corrects_the_model_s_own_column(table):
    rows = pd.DataFrame({"actual": table.actual, "new": table.actual - 20, "old": 0.0})
    fix = offby.calibrate(rows, predicted={"old": "new"})
    np.testing.assert_allclose(fix.apply(rows).prediction, rows.actual)


def test_a_training_file_does_not_fit_a_layout_without_one(table):
    rows = table[["actual", "pred"]]
    files = [saved(rows[:30], "train.csv"), saved(rows[30:], "test.csv")]
    with pytest.raises(offby.OffbyError, match="include training files"):
        offby.evaluate(files, layout=offby.inspect("test.csv"))
    assert mae(files, layout=offby.inspect(files, split="all")) == 1.5


def test_a_correction_of_one_model_is_not_applied_to_another(table):
    long = pd.concat(table[["id", "actual", "pred"]].assign(model=name) for name in "ab")
    with pytest.raises(offby.OffbyError, match="one label of 'model'"):
        offby.calibrate(long, where={"model": "a"}).apply(long)
