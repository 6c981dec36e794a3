"""What is logged to a real MLflow server is read back from it."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import free_port, needed

import offby
from offby.metrics.catalogue import CATALOGUE

HOUSES = [offby.demo_path(), "--actual", "price"]


def children(client, run_id):
    runs = client.search_runs(["0"], f"tags.mlflow.parentRunId = '{run_id}'")
    assert all(run.info.status == "FINISHED" and len(run.data.metrics) <= 50 for run in runs)
    return {run.info.run_name: run.data for run in runs}


def artifact(client, run_id, name, folder):
    return Path(client.download_artifacts(run_id, name, str(folder))).read_text(encoding="utf-8")


def test_a_report(demo, tracking, tmp_path):
    run_id = demo.to_mlflow()
    run, models = tracking.get_run(run_id), children(tracking, run_id)
    assert (run.info.status, run.data.tags["offby.verdict"]) == ("FINISHED", demo.summary[0])
    assert set(models) == {"ridge", "forest", "boosting"}
    for e in (e for e in demo.estimates if not e.segment):
        logged, name = models[e.model].metrics, e.metric.replace("@", "_")
        assert [logged[name + end] for end in ("", "_low", "_high")] == [e.value, e.low, e.high]
    first, forest = next(c for c in demo.comparisons if c.model == "forest"), models["forest"]
    assert forest.metrics["mae_difference_high"] == first.high
    assert (forest.tags["offby.verdict.mae"], forest.tags["offby.baseline"]) == (
        "worse",
        "boosting",
    )
    assert json.loads(artifact(tracking, run_id, "offby/report.json", tmp_path)) == demo.to_dict()
    assert artifact(tracking, run_id, "offby/report.html", tmp_path) == demo.to_html()
    assert "Abnorml" in artifact(tracking, run_id, "offby/estimates.csv", tmp_path)


def test_an_active_run_stays_open_and_loses_nothing(tracking):
    mlflow, result = needed("mlflow"), offby.evaluate(actual=[1, 2], predicted=[1, 3])
    with mlflow.start_run() as run:
        assert [result.to_mlflow(), result.to_mlflow()] == [run.info.run_id] * 2
        assert tracking.get_run(run.info.run_id).info.status == "RUNNING"
    assert [found.path for found in tracking.list_artifacts(run.info.run_id)] == [
        "offby",
        "offby-2",
    ]


def test_many_metrics_and_odd_names_all_arrive(tracking, random):
    def constant(key, value):
        return offby.Metric(key, offby.Mean(lambda rows: rows.actual * 0 + value))

    odd = ["a%", "a(", "A=", "mae_low", "rows", "../x", "é" * 300]
    metrics = [entry.example.key for key, entry in CATALOGUE.items() if key != "mase"]
    metrics += [constant(key, 1001 + i) for i, key in enumerate(odd)]
    y, a, b = random.lognormal(size=(3, 60))
    result = offby.evaluate(
        actual=y, predicted={"m/1 (50%)": a, "b": b}, metrics=metrics, baseline="b"
    )
    runs = children(tracking, result.to_mlflow()).values()
    own = [run.metrics for run in runs if run.tags["offby.model"] == "m/1 (50%)"]
    logged = {name: value for metrics in own for name, value in metrics.items()}
    assert len(logged) == sum(map(len, own)) > 150
    assert {e.value for e in result.estimates if e.model != "b"} <= set(logged.values())
    assert logged["mae_low"] == result.estimate("mae", "m/1 (50%)").low


def command(*words, **environment):
    words = [sys.executable, "-m", "offby", *words, "--mlflow", "--format", "json"]
    return subprocess.run(
        words, env=os.environ | environment, capture_output=True, text=True, timeout=90
    )


def test_a_check_logs_to_a_jobs_run_and_keeps_its_status(tracking, tmp_path):
    run_id = tracking.create_run("0").info.run_id
    run = command(
        "check", *HOUSES, "--candidate", "forest", "--baseline", "boosting", MLFLOW_RUN_ID=run_id
    )
    assert (run.returncode, json.loads(run.stdout)["outcome"]) == (1, "fail")
    logged = tracking.get_run(run_id)
    assert (logged.info.status, logged.data.tags["offby.verdict"]) == ("RUNNING", "FAILED: forest")
    assert "FAILED: forest" in artifact(tracking, run_id, "offby/check.html", tmp_path)
    assert children(tracking, run_id)["forest"].metrics["mae"] == pytest.approx(16190, abs=1)


@pytest.mark.parametrize("silent", [False, True], ids=["refusing", "silent"])
def test_a_server_that_is_down_costs_only_the_logging(silent):
    needed("mlflow")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1] if silent else free_port()
        run = command(
            *("report", *HOUSES, "--predicted", "forest"),
            MLFLOW_TRACKING_URI=f"http://me:secret@127.0.0.1:{port}",
        )
    assert (run.returncode, json.loads(run.stdout)["rows"]["scored"]) == (2, 2930)
    assert "Logging to MLflow failed" in run.stderr
    assert "Traceback" not in run.stderr
    assert "secret" not in run.stderr


def test_a_missing_extra_names_its_install_command(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "mlflow", None)
    run = cli("report", *HOUSES, "--predicted", "forest", "--mlflow")
    assert (run.status, 'pip install ".[mlflow]"' in run.err) == (2, True)
