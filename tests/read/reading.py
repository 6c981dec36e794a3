"""Columns as plain lists, to compare with what was written."""

import numpy as np

from offby.engine.parts import joined
from offby.errors import OffbyError
from offby.read.columns import Label, Number, read_columns
from offby.read.frames import open_tables
from offby.read.table import ReadOptions


def read(data, numbers=(), keys=(), **reading):
    """Each column's values in all the tables, with None for a missing one."""
    stores = read_columns(open_tables(data, ReadOptions(**reading)), numbers, keys)
    parts = [part for store in stores for part in store.parts.per_part(lambda _, part: part)]
    for name in keys:
        assert len({part[Label(name)].type for part in parts}) == 1
    found = joined(parts)
    columns = {n: [None if np.isnan(v) else v for v in found[Number(n)].tolist()] for n in numbers}
    return columns | {name: found[Label(name)].to_pylist() for name in keys}


def labels(data, name="key", **reading):
    return read(data, keys=[name], **reading)[name]


def outcome(data, numbers=(), keys=(), **reading):
    """The columns and every row's place, or the refusal."""
    try:
        (table,) = open_tables(data, ReadOptions(**reading))
        numbers, keys = ([name for name in own if table.has(name)] for own in (numbers, keys))
        (store,) = read_columns([table], numbers, keys)
        return read(data, numbers, keys, **reading), [*map(table.place, range(len(store)))]
    except OffbyError as refusal:
        return str(refusal)
