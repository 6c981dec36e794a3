"""Tables of scores that were each made on other rows, put side by side as one."""

from collections.abc import Mapping, Sequence

import numpy as np

from offby.array_types import Numbers
from offby.groups import Key
from offby.results import Scores

_Labels = tuple[str, ...]


def side_by_side(
    tables_by_model: Mapping[str, Sequence[Scores]],
    keys: Sequence[Key],
    blank: Mapping[str, str],
    like: Sequence[Scores] = (),
) -> list[Scores]:
    """A table for each key, with every model's figures and its own count of rows.

    Each model's tables hold that model alone. In a segment that they lack it has no figures, apart
    from the texts in `blank`. A key that has a table in `like` gets all of that table's segments.
    """
    by_key: dict[str, dict[str, Scores]] = {}
    for model, tables in tables_by_model.items():
        for table in tables:
            by_key.setdefault(table.key, {})[model] = table
    key_labels = {"+".join(key.labels): key.labels for key in keys}
    joined = []
    for name, of_key in by_key.items():
        holders = [*(table for table in like if table.key == name), *of_key.values()]
        present = dict.fromkeys(segment for table in holders for segment in _segments(table.labels))
        in_order = [s for s in _segments(key_labels.get(name, {})) if s in present]
        segments = list(dict.fromkeys([*in_order, *present]))
        joined.append(_joined(of_key, tuple(tables_by_model), segments, blank))
    return joined


def _joined(
    tables: Mapping[str, Scores],
    models: tuple[str, ...],
    segments: list[_Labels],
    blank: Mapping[str, str],
) -> Scores:
    """One key's tables as one, with these segments."""
    first = next(iter(tables.values()))
    places = {segment: place for place, segment in enumerate(segments)}

    shape = len(places), len(models), len(first.metrics)
    figures = {
        name: np.full(shape, blank.get(name) if values.dtype == object else np.nan, values.dtype)
        for name, values in first.figures.items()
    }
    counts = np.zeros(shape[:2], np.int64)
    for model, table in tables.items():
        cells = [places[segment] for segment in _segments(table.labels)], models.index(model)
        counts[cells] = table.n
        for name, values in table.figures.items():
            figures[name][cells] = values[:, 0]
    labels = {
        column: np.array([segment[index] for segment in places], object)
        for index, column in enumerate(first.labels)
    }
    return Scores(labels, counts.max(axis=1), models, first.metrics, figures, model_n=counts)


def _segments(labels: Mapping[str, Numbers]) -> list[_Labels]:
    """Each segment's labels, from a column of them for each part of a key. All rows have none."""
    return list(zip(*labels.values(), strict=True)) or [()]
