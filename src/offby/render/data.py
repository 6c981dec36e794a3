"""Results as data: JSON and CSV."""

import csv
import io
import json
import math
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from offby import wording
from offby.results import Gate, Recommendation, Report, Stress

SCHEMA = 1
# The JSON holds no sample of rows and no path. A loaded result has these in their place.
UNSTORED: dict[str, Any] = {"sample": None, "input_paths": ()}
_FORMULA_STARTS = ("=", "+", "-", "@")


def report_dict(report: Report) -> dict[str, Any]:
    return _versioned(report) | {"profiles": _plain(tuple(report.profiles.values()))}


def gate_dict(gate: Gate) -> dict[str, Any]:
    return {"schema": SCHEMA, "outcome": gate.outcome} | _versioned(gate)


def plain_dict(result: Stress | Recommendation) -> dict[str, Any]:
    return _versioned(result)


def as_json(result: dict[str, Any]) -> str:
    return json.dumps(result, indent=2, allow_nan=False)


def estimates_csv(report: Report) -> str:
    out = io.StringIO()
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(["model", "metric", "by", "segment", "n", "value", "low", "high", "note"])
    for e in report.estimates:
        ((column, label),) = e.segment.items() or [("", "")]
        names = map(_inert, (e.model, e.metric, column, label))
        writer.writerow([*names, e.n, e.value, e.low, e.high, _inert(e.note or "")])
    return out.getvalue()


def _inert(text: str) -> str:
    """A spreadsheet would run text that starts like a formula. An apostrophe keeps it text."""
    text = wording.visible(text)
    is_number = text.removeprefix("-").replace(".", "", 1).isdecimal()
    return "'" + text if text.lstrip().startswith(_FORMULA_STARTS) and not is_number else text


def _versioned(result: Any) -> dict[str, Any]:
    return {"schema": SCHEMA} | _fields(result)


def _fields(result: Any) -> dict[str, Any]:
    names = (field.name for field in fields(result) if field.name not in UNSTORED)
    return {name: _plain(getattr(result, name)) for name in names}


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if is_dataclass(value):
        return _fields(value)
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, list | tuple) else value
