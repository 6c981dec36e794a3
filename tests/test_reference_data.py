"""Published figures on real predictions. These skip without OFFBY_REFERENCE_DATA."""

import json

import pandas as pd
import pytest

import offby


def values(run):
    return {(e["model"], e["metric"]): e["value"] for e in json.loads(run.out)["estimates"]}


def test_solubility_as_yardstick_publishes_it(reference, cli):
    published = {"mae": 0.545, "rmse": 0.722, "mbe": -0.0143, "smape": 0.367, "r2": 0.879}
    command = ["report", reference / "solubility" / "solubility_test.csv", "--format", "json"]
    command += [word for key in [*published, "mape"] for word in ("--metric", key)]
    found = values(cli(*command))
    assert {key: float(f"{found['prediction', key]:.3g}") for key in published} == published
    assert found["prediction", "mape"] is None
    weighted = values(cli(*command, "--weight", "weight"))
    assert [weighted["prediction", key] for key in ("mae", "rmse", "r2")] == pytest.approx(
        [0.5682938341166234, 0.7538961785445598, 0.87379334808769], rel=1e-12
    )


def test_flights(reference, cli):
    found = values(
        cli("report", reference / "flights" / "cross_validation.csv", "--format", "json")
    )
    wape = [found[model, "wape"] for model in ("SeasonalNaive", "SeasonalAvg4", "WindowAvg28")]
    assert wape == pytest.approx([0.091376, 0.094940, 0.136243], abs=5e-7)


def test_ml_net_baseline(reference):
    result = offby.evaluate(reference / "mlnet" / "ols-scored.txt", metrics=["mae", "mse", "r2"])
    assert [e.value for e in result.estimates] == pytest.approx(
        [0.892619, 1.286446, 0.999929], rel=1e-5
    )


def test_ml_net_scored_output(reference):
    folder = reference / "mlnet"
    result = offby.evaluate(folder / "scored.tsv", metrics=["mae", "rmse", "r2"])
    assert [e.value for e in result.estimates] == pytest.approx(
        [1.1709873, 1.3551842, 0.7704345], rel=1e-5
    )
    sparse, dense = (offby.evaluate(folder / name) for name in ("sparse.tsv", "dense.tsv"))
    assert sparse.estimates == dense.estimates
    assert sparse.estimate("mae").value == 1
    with pytest.raises(offby.OffbyError, match="'Score' is infinite in 1 row, at line 13"):
        offby.evaluate(folder / "plain.tsv")


def test_grid_load_and_its_run_of_zeros(reference, cli):
    folder = reference / "grid-load"
    run = cli(
        *("report", folder / "forecasts.csv", "--actuals", folder / "actuals.csv"),
        *("--on", "unique_id", "--on", "ds", "--na", "MISSING", "--na", "EMPTY"),
        *("--missing", "drop", "--format", "json"),
    )
    result = json.loads(run.out)
    assert result["rows"]["left_out"] == {"no actual value": 2108, "missing prediction": 502}
    maes = {model: value for (model, metric), value in values(run).items() if metric == "mae"}
    assert maes == pytest.approx(
        {"operator": 634.0667, "naive24": 1497.5125, "naive168": 2321.9130}, abs=5e-5
    )
    first = result["findings"][0]
    assert (first["code"], first["model"], first["numbers"]["rows"]) == ("zero-run", "operator", 23)


def test_diebold_mariano_matches_r(reference):
    folder = reference / "diebold-mariano"
    grid = pd.read_csv(folder / "r_dm_test_grid.csv")
    assert len(grid) == 24
    for case in grid.itertuples():
        rows = pd.read_csv(folder / f"{case.file}.csv")
        found = offby.diebold_mariano(
            rows.actual,
            rows.ets,
            rows.arima,
            h=case.h,
            power=case.power,
            variance=case.varestimator,
        )
        assert found == pytest.approx((case.DM, case.p_two_sided), rel=1e-9)
