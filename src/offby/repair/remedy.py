"""The correction that a report advises: the one that `calibrate` finds, with its command."""

import os
import shlex
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from offby.analyses.findings import predicts_past
from offby.analyses.measured.overall import Study
from offby.claims import overview
from offby.claims.catalogue import kind_of
from offby.errors import OffbyError
from offby.inference.differences import margin_base
from offby.metrics.catalogue import is_built_in
from offby.metrics.definition import Metric
from offby.options import Options, flag_of
from offby.predictions import Predictions
from offby.results import Finding, Report

_LEVEL = 0.9  # of calibrate's ranges, which sets the fewest rows that it takes
_REPEATED = (
    *("actual", "predicted", "weight", "unit", "missing", "layout", "where", "split", "last"),
    *("time", "cluster", "independent", "fold", "confidence", "seed", "series"),
    *("quantile_column", "actuals", "on", "model_column", "na", "sheet", "encoding", "decimal"),
)


def remedy_for(
    report: Report, survey: Study, metrics: list[Metric], data: Any, options: Options
) -> Finding | None:
    """It is looked for where the model leans, or where the metric may reward a lean."""
    key = report.ranking and report.ranking.metric
    metric = next((metric for metric in metrics if metric.key == key), None)
    predictions, best = survey.predictions, survey.models.index(report.recommended)
    if metric is None or not _may_help(report, survey, metric):
        return None
    from offby.repair.choice import choice_for  # SciPy's optimisers are slow to import

    alone = replace(
        predictions, schema=replace(predictions.schema, models=(predictions.schema.models[best],))
    )
    assert report.context is not None
    never_negative = report.context.mean_actual == report.context.mean_size
    try:
        choice = choice_for(alone, [metric], _LEVEL, options.independent, never_negative)
    except OffbyError:  # the rows are too few
        return None
    values = {own.model: own.value for own in choice.estimates if own.metric == metric.key}
    before, after, correction = values["none"], values[choice.method], choice.correction
    is_flat = (
        not correction.knots and correction.slope <= 0
    )  # one value for every row cures nothing
    if before is None or after is None or choice.method == "none" or is_flat:
        return None
    if abs(after - before) < overview.remedy.least * margin_base(metric, before):
        return None
    numbers = {"metric": metric.key, "method": choice.method, "before": before, "after": after}
    numbers |= {"slope": correction.slope, "intercept": correction.intercept}
    biases = {own.model: own.value for own in choice.estimates if own.metric == "mbe"}
    numbers |= {"bias_before": biases["none"], "bias_after": biases[choice.method]}
    command = _command(predictions, report.recommended, metric, data, options)
    return overview.remedy.found(report.recommended, numbers | {"command": command})


def _may_help(report: Report, survey: Study, metric: Metric) -> bool:
    own = [finding for finding in report.findings if finding.model in (report.recommended, None)]
    cap = next((finding for finding in own if finding.code == "capped-actuals"), None)
    best = survey.models.index(report.recommended)
    is_unfit = metric.needs is not None or metric.better == "zero" or report.setup.sum_to
    if is_unfit or not survey.predictions.schema.models[best].has_point:
        return False
    if any(kind_of(f) == "broken" or f.code == "zero-run" for f in own):
        return False
    # A correction that is fitted to all the time suits neither side of a change.
    if any(f.numbers.get("gone_since") or (f.code == "drift" and not f.segment) for f in own):
        return False
    leans = any(finding.code in ("bias", "band-bias") for finding in own)
    is_own = not is_built_in(metric)
    return (leans or metric.asymmetric or is_own) and not predicts_past(cap, survey.sample(best))


def _command(
    predictions: Predictions, model: str, metric: Metric, data: Any, options: Options
) -> str | None:
    """None unless the command line can name the inputs, and would get the very same rows."""
    files, layout = data if isinstance(data, list | tuple) else [data], predictions.layout
    has_other_rows = any(gaps for name, gaps in predictions.gaps.items() if name != model)
    # calibrate takes no `by`, which may be what tells that a case comes again.
    needs_by = layout and {*layout.case, *layout.repeats} & {
        key.name for key in predictions.schema.by
    } - {layout.series, layout.time, layout.horizon, *layout.fold}
    is_own = not is_built_in(metric)
    if has_other_rows or needs_by or is_own or not all(map(_can_be_read_again, files)):
        return None
    given = {name: getattr(options, name) for name in _REPEATED}
    given["where"] = [
        f"{column}={label}" if isinstance(label, str | int) else label
        for column, labels in options.where.items()
        for label in (labels if isinstance(labels, list | tuple) else [labels])
    ]
    given["metrics"] = metric.key
    if len(predictions.setup.models) > 1:
        named = options.predicted if isinstance(options.predicted, list | tuple) else ()
        is_named = any(isinstance(name, str) and name == model for name in named)
        given["predicted" if is_named else "candidate"] = model
    words = [*map(_path, files), *(word for pair in given.items() for word in _flags(*pair))]
    are_typable = all(isinstance(word, str) and word.isprintable() for word in words)
    return shlex.join(["offby", "calibrate", *words]) if are_typable else None


def _can_be_read_again(file: Any) -> bool:
    """A frame has no name, and a pipe is used up."""
    return isinstance(file, str | os.PathLike) and (Path(file).is_file() or Path(file).is_dir())


def _path(file: Any) -> str:
    path = str(os.fspath(file))
    return f"./{path}" if path.startswith("-") else path


def _flags(name: str, value: Any) -> Iterator[Any]:
    """An option as it is typed. A value that cannot be typed, such as an array, stays as it is."""
    for each in value if isinstance(value, list | tuple) else [value]:
        is_plain = isinstance(each, str | int | float | os.PathLike)
        if each is None or (is_plain and each == getattr(Options, name)):
            continue
        yield flag_of(name)
        if each is not True:
            is_a_column = name in ("actual", "predicted", "weight", "time", "cluster", "series")
            yield str(each) if is_plain and (isinstance(each, str) or not is_a_column) else each
