"""Predictions as plain values, to compare with what went in."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from offby.api.inputs import predictions_of
from offby.engine.parts import joined
from offby.options import Options
from offby.render import layout_file

# What a layout holds, so that it needs no keyword.
STATED = ("split", "where", "on", "model_column", "quantile_column", "level", "fold")


def prepared(data=None, **options):
    """Also checks that the printed layout, read back, gives the same rows."""
    found = predictions_of(data, Options.of(options))
    with TemporaryDirectory() as folder:
        path = Path(folder, "layout.toml")
        path.write_text(layout_file.write(found.layout), encoding="utf-8")
        options = {name: value for name, value in options.items() if name not in STATED}
        again = predictions_of(data, Options.of(options | {"layout": path}))
    assert (again.rows, again.layout) == (found.rows, found.layout)
    assert replace(again.setup, input_paths=()) == replace(found.setup, input_paths=())
    first, second = rows(found), rows(again)
    for column in (found.schema.actual, *(c for m in found.schema.models for c in m.columns)):
        np.testing.assert_array_equal(first[column], second[column])
    return found


def rows(found):
    return joined(found.store.parts.per_part(lambda _, part: part))


def maes(found):
    own, schema = rows(found), found.schema
    return {m.name: np.mean(abs(own[schema.actual] - own[m.point])) for m in schema.models}


def labels(found, key):
    """Each row's label."""
    codes = np.concatenate(
        found.store.parts.per_part(lambda _, part: key.codes(part) if part else [])
    )
    columns = [own[codes.astype(int)] for own in key.labels.values()]
    return columns[0].tolist() if len(columns) == 1 else list(zip(*columns, strict=True))


def saved(frame, name, **options):
    frame.to_csv(name, index=False, **options)
    return name


def shuffled(frame):
    return frame.sample(frac=1, random_state=0)
