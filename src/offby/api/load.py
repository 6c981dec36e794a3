"""`offby.load`: a result from its JSON."""

import json
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from offby.api.calibrate import Calibration
from offby.api.outputs import Advice, Check, Evaluation, StressTest, with_layout
from offby.errors import OffbyError
from offby.render import data, stored
from offby.results import Gate, Report

_OUTPUTS = (Evaluation, Check, Calibration, StressTest, Advice)


def load(saved: str | os.PathLike[str] | dict[str, Any]) -> Any:
    """Any result of offby, from a JSON file or `to_dict`.

    It prints and renders as before, except for the plots of single rows, which JSON does not hold.
    """
    path = None if isinstance(saved, dict) else Path(saved).expanduser()
    try:
        content = saved if path is None else json.loads(path.read_bytes())
        if not isinstance(content, dict) or "schema" not in content:
            raise OffbyError("it has no schema number")
        if content["schema"] != data.SCHEMA:
            raise OffbyError(f"it has schema {content['schema']!r}, which needs a later offby")
        kinds = [kind for mark, kind in stored.KINDS.items() if mark in content]
        output = next(
            output for output in _OUTPUTS if issubclass(output, tuple(kinds) or Evaluation)
        )
        result = stored.restored(output, content, "")
        _refuse_misfits(result)
        if isinstance(result, Report | Gate):
            result = output(**with_layout(result, result.layout))
    except (OSError, ValueError, RecursionError) as problem:
        cause = getattr(problem, "strerror", None) or problem
        raise OffbyError(
            f"{path.name if path else 'This'} is not a saved result: {cause}. Save one with "
            "--format json, or to_json."
        ) from None
    if path is not None and hasattr(result, "setup"):
        return replace(result, setup=replace(result.setup, input_paths=(path.absolute(),)))
    return result


def _refuse_misfits(result: Any) -> None:
    """Fields of the right types may still not fit together."""
    if isinstance(result, Report | Gate):
        models, metrics = result.setup.models, tuple(m.key for m in result.setup.metrics)
        estimates = result.estimates.tables
        if not estimates or estimates[0].labels:
            raise OffbyError("it has no estimates over all rows")
        if any({*t.models, *t.metrics} != {*models, *metrics} for t in estimates):
            raise OffbyError("its estimates are not those of its models and metrics")
        named = {model for table in result.segment_comparisons.tables for model in table.models}
        named |= {comparison.model for comparison in result.comparisons}
        if isinstance(result, Report):
            named |= {finding.model for finding in result.findings if finding.model is not None}
            if result.profiles.keys() != (set() if result.has_values_alone else {*models}):
                raise OffbyError("its profiles are not those of its models")
        measured = {key for table in result.segment_comparisons.tables for key in table.metrics}
        measured |= {comparison.metric for comparison in result.comparisons}
        if unknown := (named - {*models}) | (measured - {*metrics}):
            raise OffbyError(f"it has no model or metric {min(unknown)!r}")
    try:
        str(result), result.to_markdown()
    except (ArithmeticError, AttributeError, LookupError, TypeError):
        raise OffbyError("its parts do not fit together") from None
