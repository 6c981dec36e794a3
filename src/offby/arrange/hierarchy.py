"""Series such as Total, Total/A and Total/A/x, of which the higher ones add up the lower."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from offby.read.labels import decoded, is_text

_TOPS = ("total", "all")
_ROUNDING = 0.02


def may_hold_one(head: Any) -> bool:
    head = decoded(head)
    pattern = f"/|^({'|'.join(_TOPS)})$"
    return is_text(head) and bool(
        pc.match_substring_regex(head, pattern, ignore_case=True).true_count
    )


def parents_of(labels: Any) -> NDArray[np.intp] | None:
    """Each label's parent among them, or -1. None unless most paths have theirs."""
    if not is_text(labels) or not (paths := pc.match_substring(labels, "/")).true_count:
        return None
    found = pc.index_in(pc.replace_substring_regex(labels, "/[^/]*$", ""), labels)
    parents = np.asarray(pc.if_else(paths, found, None).fill_null(-1), np.intp)
    return parents if (parents >= 0).sum() >= paths.true_count / 2 else None


def depths_of(labels: Any, sums: Callable[[], NDArray[np.float64]]) -> NDArray[np.intp] | None:
    """Each label's level. Pages of a site have such names too, so `sums` may have to confirm it."""
    if (parents := parents_of(labels)) is None:
        return None
    is_parent = np.isin(np.arange(len(labels)), parents)
    is_top = np.asarray(pc.is_in(pc.utf8_lower(labels), pa.array(_TOPS)))
    if not is_top.any():
        own = sums()
        with np.errstate(all="ignore"):
            ratios = (np.bincount(parents + 1, own, len(own) + 1)[1:] / own)[is_parent]
            # A parent that is split in two ways has children that add up to twice as much.
            if np.mean(abs(ratios / np.maximum(ratios.round(), 1) - 1) <= _ROUNDING) < 0.5:
                return None
    depths = np.asarray(pc.count_substring(labels, "/"), np.intp)
    return np.where(is_parent, depths, np.where(is_top, -1, depths.max() + 1))
