"""Predictions as plain values, to compare with what went in."""

import numpy as np

from offby.api.inputs import predictions_of
from offby.engine.parts import joined
from offby.options import Options


def prepared(data=None, **options):
    return predictions_of(data, Options.of(options))


def rows(found):
    return joined(found.store.parts.each(lambda _, part: part))


def maes(found):
    own, schema = rows(found), found.schema
    return {m.name: np.mean(abs(own[schema.actual] - own[m.point])) for m in schema.models}


def labels(found, key):
    """Each row's label."""
    codes = np.concatenate(found.store.parts.each(lambda _, part: key.codes(part) if part else []))
    columns = [own[codes.astype(int)] for own in key.labels.values()]
    return columns[0].tolist() if len(columns) == 1 else list(zip(*columns, strict=True))


def saved(frame, name, **options):
    frame.to_csv(name, index=False, **options)
    return name


def shuffled(frame):
    return frame.sample(frac=1, random_state=0)
