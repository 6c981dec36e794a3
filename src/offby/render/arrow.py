"""A result's tables as Arrow columns, with no object for a cell, and those columns as text."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, fields
from functools import reduce
from typing import Any, get_args

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from offby.engine import threads
from offby.errors import unknown_name
from offby.results import Cells, Comparison, Finding, Gate, Report, Scores, Standing, WorstRow

_CELLS_PER_BLOCK = 1 << 15
_TYPES = {int: pa.int64(), float: pa.float64(), bool: pa.bool_()}
_OF_A_GATE = ("estimates", "comparisons", "segment_comparisons")
_RECORDS = {
    "comparisons": Comparison,
    "leaderboard": Standing,
    "findings": Finding,
    "worst_rows": WorstRow,
}


@dataclass(frozen=True)
class CellBlock:
    """Whole segments, with a row for each of their cells. Text is dictionary-encoded."""

    labels: dict[str, Any]
    columns: dict[str, Any]


def blocks(
    scores: Scores, spelled: Callable[[str], str], as_one_key: bool = False
) -> Iterator[CellBlock]:
    """`spelled` rewrites each text, once for all the cells that share it."""

    def coded(codes: Any, texts: Iterable[str]) -> Any:
        return pa.DictionaryArray.from_arrays(codes, pa.array(map(spelled, texts), pa.string()))

    _, models, metrics = scores.shape
    for own in _spans(scores):
        n = scores.n[own].astype(np.int64)
        segment, model, metric = np.indices((len(n), models, metrics), np.int32).reshape(3, -1)
        labels = {key: texts[own] for key, texts in scores.labels.items()}
        if as_one_key and labels:
            labels = {scores.key: reduce(lambda left, right: left + "+" + right, labels.values())}
        yield CellBlock(
            {key: coded(segment, texts) for key, texts in labels.items()},
            {"model": coded(model, scores.models), "metric": coded(metric, scores.metrics)}
            | {"n": pa.array(n[segment])}
            | {
                name: _figures(values[own].ravel(), spelled)
                for name, values in scores.figures.items()
            },
        )


def _spans(scores: Scores) -> list[slice]:
    """Runs of a table's segments, each with a bounded number of cells."""
    count, models, metrics = scores.shape
    step = max(_CELLS_PER_BLOCK // max(models * metrics, 1), 1)
    return [slice(start, start + step) for start in range(0, count, step)]


def _figures(values: Any, spelled: Callable[[str], str]) -> Any:
    """Numbers as floats and text as a dictionary, each with null where there is none."""
    if values.dtype != object:
        return pa.array(values, mask=~np.isfinite(values))
    has_text = values.astype(bool)
    texts = values[has_text]
    places = {text: place for place, text in enumerate(dict.fromkeys(texts))}
    codes = np.zeros(len(values), np.int32)
    codes[has_text] = np.fromiter(map(places.get, texts), np.int32, len(texts))
    dictionary = pa.array(map(spelled, places), pa.string())
    return pa.DictionaryArray.from_arrays(pa.array(codes, mask=~has_text), dictionary)


def _texts(texts: Any) -> Any:
    """Python's strings as Arrow's, with null for None."""
    try:
        return pa.array(texts, pa.string())
    except UnicodeEncodeError:
        return _column(list(texts), str)


def as_text(column: Any, missing: str) -> Any:
    if column is None or isinstance(column, str):
        return column or missing
    text = column.cast(pa.string())
    if pa.types.is_floating(column.type):  # Arrow writes 2.0 as 2, which reads as an integer
        whole = pc.and_(pc.equal(pc.floor(column), column), pc.less(pc.abs(column), 1e10))
        if whole.true_count:
            text = pc.binary_join_element_wise(text, pc.if_else(whole, ".0", ""), "")
    return text.fill_null(missing)


def lines(parts: Sequence[Any]) -> str:
    """Columns of text and constant texts, joined row after row."""
    wide = [
        pa.scalar(part, pa.large_string()) if isinstance(part, str) else part.cast("large_string")
        for part in [*parts, ""]  # the last is the separator
    ]
    rows = pc.binary_join_element_wise(*wide)
    return str(rows.buffers()[2][: pc.sum(pc.binary_length(rows)).as_py()], "utf-8")


def table(result: Report | Gate, name: str) -> Any:
    names = dict.fromkeys([*_OF_A_GATE, *(_RECORDS if isinstance(result, Report) else ())])
    if name not in names:
        raise unknown_name("table", name, names)
    if name == "worst_rows" and isinstance(result, Report):
        owned = [(p.model, row) for p in result.profiles.values() for row in p.worst_rows]
        models = _column([model for model, _ in owned], str)
        return _records(WorstRow, [row for _, row in owned]).add_column(0, "model", models)
    found = getattr(result, name)
    return _cells(found) if isinstance(found, Cells) else _records(_RECORDS[name], found)


def _cells(cells: Cells[Any]) -> Any:
    keys = _key_columns((scores.labels for scores in cells.tables), cells.kind)
    types = {field.name: _type(field.type) for field in fields(cells.kind)}
    del types["segment"]
    # Notes are long and few, so they stay encoded.
    types |= {"note": pa.dictionary(pa.int32(), pa.string())} if "note" in types else {}
    own = list(types.items())
    schema = pa.schema([*own[:2], *((name, pa.string()) for name in keys.values()), *own[2:]])
    batches = [batch for scores in cells.tables for batch in _batches(scores, schema, keys)]
    return pa.Table.from_batches(batches, schema)


def _batches(scores: Scores, schema: Any, key_columns: dict[str, str]) -> list[Any]:
    """One table of scores as record batches of the schema, with null in other keys' columns."""
    spans = _spans(scores)
    _, models, metrics = scores.shape
    # Every batch has the same pattern of models and metrics, so all share those columns.
    longest = len(scores.n[spans[0]]) if spans else 0
    segment, model, metric = np.indices((longest, models, metrics), np.int32).reshape(3, -1)
    names = {"model": _texts(scores.models).take(model)}
    names |= {"metric": _texts(scores.metrics).take(metric)}

    def batch(span: slice) -> Any:
        rows = scores.n[span].astype(np.int64).repeat(models * metrics)
        columns = {name: texts[: len(rows)] for name, texts in names.items()}
        columns["n"] = pa.array(rows)
        for key, labels in scores.labels.items():
            columns[key_columns[key]] = _texts(labels[span]).take(segment[: len(rows)])
        for name, values in scores.figures.items():
            columns[name] = _figures(values[span].ravel(), _encodable)
        arrays = [
            columns[field.name].cast(field.type)
            if field.name in columns
            else pa.nulls(len(rows), field.type)
            for field in schema
        ]
        return pa.record_batch(arrays, schema=schema)

    return threads.each(batch, spans)


def _records(kind: Any, records: Sequence[Any]) -> Any:
    """A finding's numbers differ from code to code, so they stay out."""
    columns = {}
    for field in fields(kind):
        values = [getattr(record, field.name) for record in records]
        if field.name in ("segment", "labels"):
            for key, name in _key_columns(values, kind).items():
                columns[name] = _column([segment.get(key) for segment in values], str)
        elif field.name != "numbers":
            columns[field.name] = _column(values, field.type)
    return pa.table(columns)


def _key_columns(segments: Iterable[Iterable[str]], kind: Any) -> dict[str, str]:
    """Each key's column, which takes a prefix where the table has one of that name already."""
    names = {key: key for segment in segments for key in segment}
    taken = {"model", *(field.name for field in fields(kind))} - {"segment", "labels", "numbers"}
    for key in [key for key in names if key in taken]:
        name = key
        while name in taken or name in names.values():
            name = "by_" + name
        names[key] = name
    return names


def _column(values: list[Any], annotation: Any) -> Any:
    return pa.array([_encodable(v) if isinstance(v, str) else v for v in values], _type(annotation))


def _encodable(text: str) -> str:
    """A model may be named after a file whose name is not Unicode."""
    return text.encode(errors="backslashreplace").decode()


def _type(annotation: Any) -> Any:
    return _TYPES.get((get_args(annotation) or [annotation])[0], pa.string())
