"""Where only some of the joined tables have a column of `where`, the others follow them."""

from functools import partial

import numpy as np

from offby.array_types import Hashes, Mask
from offby.engine.parts import Part
from offby.prepare.filters import WHERE
from offby.prepare.stack import Stack
from offby.prepare.values import hashed
from offby.read.columns import Label
from offby.results.layout import Layout


def without_partners(stacks: list[Stack], unfiltered: list[Stack], layout: Layout) -> list[Stack]:
    """Without the rows whose partners in another table were all filtered out."""
    keys = [Label(name) for name in layout.case if name != layout.actual]
    followers = list(stacks)
    for kept, whole in zip(stacks, unfiltered, strict=True):
        columns = [name for name in layout.where if kept.has(name)]
        lacking = [n for n, stack in enumerate(stacks) if not all(map(stack.has, columns))]
        if keys and lacking and WHERE in kept.left_out:
            gone = np.setdiff1d(_cases(whole, keys), _cases(kept, keys), assume_unique=True)
            for number in lacking if len(gone) else ():
                followers[number] = followers[number].only(partial(_stays, keys, gone), WHERE)
    return followers


def _cases(stack: Stack, keys: list[Label]) -> Hashes:
    pieces = stack.store.fold(lambda part, _: [hashed(part[key] for key in keys)], list.__add__)
    return np.unique(np.concatenate(pieces))


def _stays(keys: list[Label], gone: Hashes, part: Part) -> Mask:
    hashes = hashed(part[key] for key in keys)
    return np.asarray(gone.take(gone.searchsorted(hashes), mode="clip") != hashes)
