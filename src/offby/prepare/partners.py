"""Where only some of the joined tables have a column of `where`, the others follow them."""

from functools import partial

import numpy as np

from offby.array_types import Hashes, Mask
from offby.engine.parts import Part
from offby.prepare.filters import OTHER_LABEL
from offby.prepare.stack import Stack
from offby.prepare.values import hashed
from offby.read.columns import Label
from offby.results.layout import Layout


def without_partners(stacks: list[Stack], unfiltered: list[Stack], layout: Layout) -> list[Stack]:
    """The stacks without the rows whose partners in another table were all filtered out.

    Otherwise an actual value whose prediction `where` removed would count as unpredicted.
    `unfiltered` has the same stacks as they were before `where`.
    """
    keys = [Label(name) for name in layout.case if name != layout.actual]
    remaining = list(stacks)
    for after, before in zip(stacks, unfiltered, strict=True):
        filter_columns = [name for name in layout.where if after.has(name)]
        followers = [
            number for number, stack in enumerate(stacks) if not all(map(stack.has, filter_columns))
        ]
        if not (keys and followers and OTHER_LABEL in after.left_out):
            continue
        removed = np.setdiff1d(
            _distinct_cases(before, keys), _distinct_cases(after, keys), assume_unique=True
        )
        if len(removed):
            for number in followers:
                stays = partial(_is_not_removed, keys, removed)
                remaining[number] = remaining[number].only(stays, OTHER_LABEL)
    return remaining


def _distinct_cases(stack: Stack, keys: list[Label]) -> Hashes:
    """The sorted hashes of the combinations of keys that occur in a stack."""
    pieces = stack.store.fold(lambda part, _: [hashed(part[key] for key in keys)], list.__add__)
    assert pieces is not None
    return np.unique(np.concatenate(pieces))


def _is_not_removed(keys: list[Label], removed: Hashes, part: Part) -> Mask:
    """Which rows have keys whose hash is not in `removed`, which is sorted and not empty."""
    hashes = hashed(part[key] for key in keys)
    return np.asarray(removed.take(removed.searchsorted(hashes), mode="clip") != hashes)
