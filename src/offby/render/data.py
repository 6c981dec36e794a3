"""Results as JSON and CSV, in pieces of bounded size."""

import json
import math
from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from offby import wording
from offby.render import spreadsheets
from offby.results import Cells, Gate, Report

SCHEMA = 1
# The JSON holds no sample of rows and no path. A loaded result has these in their place.
UNSTORED: dict[str, Any] = {"sample": None, "input_paths": ()}
UNSTORED |= {"reasons": {}, "row_counts": None}  # of a layout


def json_pieces(result: Any) -> Iterator[str]:
    content: dict[str, Any] = {"schema": SCHEMA}
    content |= {"outcome": result.outcome} if isinstance(result, Gate) else {}
    content |= _fields(result)
    content |= {"profiles": list(result.profiles.values())} if isinstance(result, Report) else {}
    for index, (name, value) in enumerate(content.items()):
        yield f'{"," if index else "{"}\n  "{name}": '
        if isinstance(value, Cells):
            yield from _json_cells(value)
        else:
            yield json.dumps(plain(value), indent=2).replace("\n", "\n  ")
    yield "\n}"


def _json_cells(cells: Cells[Any]) -> Iterator[str]:
    """One on each line."""
    from offby.render import arrow  # PyArrow is slow to import

    quoted = json.encoder.encode_basestring_ascii
    names, skip = [field.name for field in fields(cells.kind)], 1
    yield "["
    for table in cells.tables:
        for block in arrow.blocks(table, quoted):
            parts: list[Any] = []
            for name in names:
                parts.append(f', "{name}": ' if parts else f',\n    {{"{name}": ')
                if name != "segment":
                    parts.append(arrow.as_text(block.columns[name], "null"))
                    continue
                pairs = [(", ", f"{quoted(key)}: ", own) for key, own in block.labels.items()]
                parts += ["{", *[part for pair in pairs for part in pair][1:], "}"]
            yield arrow.lines([*parts, "}"])[skip:]  # the first cell follows no comma
            skip = 0
    yield "]" if skip else "\n  ]"


def csv_pieces(result: Report | Gate) -> Iterator[str]:
    from offby.render import arrow

    yield "model,metric,by,segment,n,value,low,high,note\n"
    for table in result.estimates.tables:
        for block in arrow.blocks(table, _inert, as_one_key=True):
            row = block.columns | {"by": _inert(table.key), "segment": block.labels.get(table.key)}
            names = ("model", "metric", "by", "segment", "n", "value", "low", "high", "note")
            parts = [part for name in names for part in (",", arrow.as_text(row[name], ""))]
            yield arrow.lines([*parts[1:], "\n"])


def _inert(text: str) -> str:
    """A cell of CSV that neither a terminal nor a spreadsheet will act on."""
    text = spreadsheets.inert(wording.visible(text))
    return '"' + text.replace('"', '""') + '"' if "," in text or '"' in text else text


def _fields(result: Any) -> dict[str, Any]:
    return {f.name: getattr(result, f.name) for f in fields(result) if f.name not in UNSTORED}


def plain(value: Any) -> Any:
    """As JSON holds it."""
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if is_dataclass(value):
        value = _fields(value)
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    return [plain(item) for item in value] if isinstance(value, list | tuple) else value
