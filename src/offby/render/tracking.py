"""A result as MLflow runs, within the limits of MLflow and of Azure ML."""

import os
import re
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout, suppress
from dataclasses import replace
from itertools import count
from typing import Any

from offby import wording
from offby.errors import OffbyError
from offby.render import breakdowns, data, prose, tables
from offby.results import Cells, Estimate, Gate, Report, Scores

# Azure ML's limits. They also keep a batch under its 250 values, and within all of MLflow's.
_NAMES_PER_RUN = 50
_NAME_LENGTH = 80  # a metric's name also ends a tag's key, which may have 100 characters
_TAG_LENGTH = 1000
_RUN_NAME_LENGTH = 200
_CELLS_PER_KEY = 300_000  # some 60 MB of JSON
_SECONDS_TO_CONNECT, _SECONDS_TO_ANSWER = 10, 60
_TELEMETRY = "MLFLOW_DISABLE_TELEMETRY"
_SUFFIXES = ("", "_low", "_high", "_difference", "_difference_low", "_difference_high", "_p_value")


def require_mlflow() -> Any:
    try:
        with _without_telemetry():
            import mlflow
    except ImportError:
        raise OffbyError(
            'MLflow is not installed. In a clone of offby, run: pip install ".[mlflow]"'
        ) from None
    return mlflow


def log(result: Report | Gate, page: str) -> str:
    """To the active run or a new one, whose id it gives."""
    mlflow = require_mlflow()
    try:
        with _without_telemetry(), redirect_stdout(sys.stderr), ExitStack() as ending:
            _reach(mlflow.get_tracking_uri())
            active = mlflow.active_run()
            run_id: str = (active.info.run_id if active else os.environ.get("MLFLOW_RUN_ID")) or (
                ending.enter_context(mlflow.start_run(run_name="offby")).info.run_id
            )
            _log_to(mlflow.MlflowClient(), run_id, result, page)
    except Exception as problem:  # a plug-in raises its own kinds
        if not mlflow.is_tracking_uri_set():
            raise OffbyError(
                "MLflow has nowhere to log to. Set MLFLOW_TRACKING_URI to your server, such as "
                "http://localhost:5000, and log again."
            ) from problem
        cause = _without_passwords(str(problem).strip().partition("\n")[0])[:200]
        raise OffbyError(
            f"Logging to MLflow failed: {cause.rstrip('.')}. Check MLFLOW_TRACKING_URI and the "
            "server, and log again."
        ) from None
    return run_id


def _reach(uri: str) -> None:
    """MLflow retries a dead server for minutes. One that answers at all gets that patience."""
    import requests
    from requests.adapters import HTTPAdapter
    from urllib3 import Retry

    if not uri.startswith(("http://", "https://")):
        return
    wait = float(os.environ.get("MLFLOW_HTTP_REQUEST_TIMEOUT", _SECONDS_TO_ANSWER))
    retry = Retry(connect=2, read=0, other=0, backoff_factor=1, respect_retry_after_header=False)
    try:
        with requests.Session() as session:
            session.mount(uri.partition(":")[0], HTTPAdapter(max_retries=retry))
            url = uri.rstrip("/") + "/health"
            session.get(url, timeout=(_SECONDS_TO_CONNECT, wait), allow_redirects=False)
    except requests.exceptions.SSLError:
        pass  # a certificate is for MLflow to judge, which has settings for it
    except (requests.ConnectionError, requests.Timeout):
        raise OffbyError(f"{uri} does not answer") from None


def _log_to(client: Any, run_id: str, result: Report | Gate, page: str) -> None:
    from mlflow.entities import Metric

    experiment = client.get_run(run_id).info.experiment_id
    taken = {artifact.path.rstrip("/") for artifact in client.list_artifacts(run_id)}
    folder = next(name for name in _numbered("offby") if name not in taken)
    for name, text in _artifacts(result, page):
        client.log_text(run_id, text, f"{folder}/{name}")
    verdict = "".join(result.summary[:1]) if isinstance(result, Report) else prose.verdict(result)
    if verdict:  # values alone have none
        client.set_tag(run_id, f"{folder}.verdict", _tag(verdict))
    now = int(time.time() * 1000)
    for model in result.setup.models:
        for number, (values, tags) in enumerate(_runs_of(result, model), 1):
            name = wording.visible(model)[:_RUN_NAME_LENGTH] + f" ({number})" * (number > 1)
            tags |= {"mlflow.parentRunId": run_id, "offby.model": _tag(model)}
            child = client.create_run(experiment, tags=tags, run_name=name).info.run_id
            try:
                client.log_batch(child, [Metric(key, v, now, 0) for key, v in values.items()])
                client.set_terminated(child)
            except BaseException:
                with suppress(Exception):
                    client.set_terminated(child, "FAILED")
                raise


def _artifacts(result: Report | Gate, page: str) -> Iterator[tuple[str, str]]:
    name, kept = "report" if isinstance(result, Report) else "check", _bounded(result)
    yield f"{name}.json", "".join(data.json_pieces(kept))
    yield f"{name}.html", page
    if isinstance(result, Report):
        yield "estimates.csv", "".join(data.csv_pieces(kept))


def _bounded(result: Report | Gate) -> Report | Gate:
    """With only the worst segments of a key that has very many, and a note that says so."""
    kept, notes = {}, list(result.setup.notes)
    for scores in result.estimates.tables:
        size, models, metrics = scores.shape
        if size > (most := max(_CELLS_PER_KEY // (models * metrics), 1)):
            kept[scores.key] = breakdowns.chosen(
                result, scores, tables.ranking_metric(result), most
            )
            notes.append(f"Only {most:,} of the {size:,} segments of {scores.key} are logged.")

    def cut(scores: Scores) -> Scores:
        at: Any = kept.get(scores.key, slice(None))
        labels = {key: own[at] for key, own in scores.labels.items()}
        figures = {name: own[at] for name, own in scores.figures.items()}
        return replace(scores, labels=labels, n=scores.n[at], figures=figures)

    own: dict[str, Any] = {"estimates": result.estimates}
    own["segment_comparisons"] = result.segment_comparisons
    own = {name: Cells(cells.kind, map(cut, cells.tables)) for name, cells in own.items()}
    return replace(result, setup=replace(result.setup, notes=tuple(notes)), **own)


def _runs_of(result: Report | Gate, model: str) -> list[tuple[dict[str, float], dict[str, str]]]:
    """A model's values and tags: one run's worth, unless they are too many."""
    overall = result.estimates.tables[0]
    comparisons = {c.metric: c for c in result.comparisons if c.model == model}
    runs: list[tuple[dict[str, float], dict[str, str]]] = [({"rows": result.rows.scored}, {})]
    for key, name in _names([metric.key for metric in result.setup.metrics]).items():
        e, c = overall.cell(Estimate, 0, model, key), comparisons.get(key)
        figures = [e.value, e.low, e.high, *([c.difference, c.low, c.high, c.p_value] if c else [])]
        own = {name + s: v for s, v in zip(_SUFFIXES, figures, strict=False) if v is not None}
        if len(runs[-1][0]) + len(own) > _NAMES_PER_RUN:
            runs.append(({}, {}))
        runs[-1][0].update(own)
        if c is not None and own:
            if result.setup.confidence is not None:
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
def _without_telemetry() -> Iterator[None]:
    """MLflow reports its usage to its makers. Unless the user has chosen, not during this call."""
    chosen = _TELEMETRY in os.environ
    os.environ.setdefault(_TELEMETRY, "true")
    try:
        yield
    finally:
        if not chosen:
            os.environ.pop(_TELEMETRY, None)
