"""A result as MLflow runs, within the limits of MLflow and of Azure ML."""

import os
import re
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
from itertools import count
from typing import Any

from offby import wording
from offby.errors import OffbyError
from offby.results import Gate, Report

# Azure ML's limits. They also keep a batch under its 250 values, and within all of MLflow's.
_NAMES_PER_RUN = 50
_NAME_LENGTH = 80  # a metric's name also ends a tag's key, which may have 100 characters
_TAG_LENGTH = 1000
_RUN_NAME_LENGTH = 200
# MLflow's own defaults would retry a dead server for minutes, and report usage to its makers.
_SETTINGS = {
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1",
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "1",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "10",
    "MLFLOW_DISABLE_TELEMETRY": "true",
}
_SUFFIXES = ("", "_low", "_high", "_difference", "_difference_low", "_difference_high", "_p_value")


def require_mlflow() -> Any:
    try:
        with _settings():
            import mlflow
    except ImportError:
        raise OffbyError(
            'MLflow is not installed. In a clone of offby, run: pip install ".[mlflow]"'
        ) from None
    return mlflow


def log(result: Report | Gate, verdict: str, artifacts: dict[str, str]) -> str:
    """To the active run or a new one, whose id it gives."""
    mlflow = require_mlflow()
    try:
        with _settings(), redirect_stdout(sys.stderr), ExitStack() as ending:
            active = mlflow.active_run()
            run_id: str = (active.info.run_id if active else os.environ.get("MLFLOW_RUN_ID")) or (
                ending.enter_context(mlflow.start_run(run_name="offby")).info.run_id
            )
            _log_to(mlflow.MlflowClient(), run_id, result, verdict, artifacts)
    except Exception as problem:  # a plug-in raises its own kinds
        cause = _without_passwords(str(problem).strip().partition("\n")[0])[:200]
        raise OffbyError(
            f"Logging to MLflow failed: {cause.rstrip('.')}. Check MLFLOW_TRACKING_URI and the "
            "server, and log again."
        ) from None
    return run_id


def _log_to(
    client: Any, run_id: str, result: Report | Gate, verdict: str, artifacts: dict[str, str]
) -> None:
    from mlflow.entities import Metric

    experiment = client.get_run(run_id).info.experiment_id
    taken = {artifact.path.rstrip("/") for artifact in client.list_artifacts(run_id)}
    folder = next(name for name in _numbered("offby") if name not in taken)
    for name, text in artifacts.items():
        client.log_text(run_id, text, f"{folder}/{name}")
    client.set_tag(run_id, f"{folder}.verdict", _tag(verdict))
    now = int(time.time() * 1000)
    for model in result.setup.models:
        for number, (values, tags) in enumerate(_runs_of(result, model), 1):
            name = wording.visible(model)[:_RUN_NAME_LENGTH] + f" ({number})" * (number > 1)
            tags |= {"mlflow.parentRunId": run_id, "offby.model": _tag(model)}
            child = client.create_run(experiment, tags=tags, run_name=name).info.run_id
            client.log_batch(child, [Metric(key, value, now, 0) for key, value in values.items()])
            client.set_terminated(child)


def _runs_of(result: Report | Gate, model: str) -> list[tuple[dict[str, float], dict[str, str]]]:
    """A model's values and tags: one run's worth, unless they are too many."""
    estimates = {e.metric: e for e in result.estimates if e.model == model and not e.segment}
    comparisons = {c.metric: c for c in result.comparisons if c.model == model}
    runs: list[tuple[dict[str, float], dict[str, str]]] = [({"rows": result.rows.scored}, {})]
    for key, name in _names([metric.key for metric in result.setup.metrics]).items():
        e, c = estimates[key], comparisons.get(key)
        figures = [e.value, e.low, e.high, *([c.difference, c.low, c.high, c.p_value] if c else [])]
        own = {name + s: v for s, v in zip(_SUFFIXES, figures, strict=False) if v is not None}
        if len(runs[-1][0]) + len(own) > _NAMES_PER_RUN:
            runs.append(({}, {}))
        runs[-1][0].update(own)
        if c is not None and own:
            runs[-1][1].update({f"offby.verdict.{name}": c.verdict})
            runs[-1][1].update({"offby.baseline": _tag(c.baseline)})
    return runs


def _names(keys: list[str]) -> dict[str, str]:
    """Names that MLflow allows. None is another's, in any case or with any suffix."""
    names, taken = {}, {"rows"}
    for key in keys:
        allowed = re.sub(r"[^A-Za-z0-9_.-]|^\.|(?<=\.)\.", "_", key)[:_NAME_LENGTH] or "_"
        free = (n for n in _numbered(allowed) if taken.isdisjoint(n.lower() + s for s in _SUFFIXES))
        names[key] = next(free)
        taken.update(names[key].lower() + suffix for suffix in _SUFFIXES)
    return names


def _numbered(name: str) -> Iterator[str]:
    return (name if number == 1 else f"{name}-{number}" for number in count(1))


def _tag(text: str) -> str:
    return wording.visible(text)[:_TAG_LENGTH]


def _without_passwords(text: str) -> str:
    return re.sub(r"://[^/\s]*@", "://", text)


@contextmanager
def _settings() -> Iterator[None]:
    """For the length of the call, and only where the user has set nothing."""
    added = {name: value for name, value in _SETTINGS.items() if name not in os.environ}
    os.environ.update(added)
    try:
        yield
    finally:
        for name in added:
            os.environ.pop(name, None)
