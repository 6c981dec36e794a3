"""Samples of the lowest hashes, for which neither the order nor the parts of the rows matter."""

from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from offby.array_types import Indices

Unsigned = TypeVar("Unsigned", bound=np.unsignedinteger)


def rows_of_lowest(hashes: NDArray[np.unsignedinteger], count: int) -> Indices:
    """The rows that hold any of the `count` lowest of the different hashes, without a full sort."""
    highest = np.iinfo(hashes.dtype).max
    # Hashes are even, so a low bar usually passes enough of them. Repeats call for a higher one.
    for slack in (2, 32, np.inf):
        share = slack * count / max(len(hashes), 1)
        bar = hashes.dtype.type(highest * share if share < 1 else highest)
        rows = np.flatnonzero(hashes <= bar)
        passed = distinct_hashes(np.sort(hashes[rows]))
        if len(passed) >= count or bar == highest:
            break
    return rows[hashes[rows] < passed[count]] if len(passed) > count else rows


def distinct_hashes(ordered: NDArray[Unsigned]) -> NDArray[Unsigned]:
    """The different values among sorted hashes. Unlike `np.unique`, it does not sort again."""
    is_new = np.append(True, ordered[1:] != ordered[:-1])
    return ordered.compress(is_new[: len(ordered)])  # the slice is for an empty array
