"""Labels such as AU, AU/NSW and AU/Business, which may add up those such as AU/NSW/Business."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from offby.array_types import ArrowArray
from offby.layout.evidence import Counts

_DEEPEST_CROSSED = 6  # a path of n steps has 2ⁿ shorter ones


def parents_among(labels: ArrowArray) -> dict[str, list[str]]:
    """Each label that is a shorter form of another's path, with the lowest labels under it.

    A parent starts its children's paths or, in a crossed hierarchy, has some of their steps.
    """
    depths = np.asarray(pc.count_substring(labels, "/")) + 1
    if len(labels) == 0 or depths.min() == depths.max():
        return {}
    links = [np.empty((3, 0), np.intp), *_links(labels, depths)]
    children, parents, are_starts = np.concatenate(links, axis=1)
    starts_some = np.isin(parents, parents[are_starts == 1])
    kept = (are_starts == starts_some) & ~np.isin(children, parents)
    texts = labels.to_pylist()
    members: dict[str, list[str]] = {texts[parent]: [] for parent in np.unique(parents).tolist()}
    for child, parent in np.unique([children[kept], parents[kept]], axis=1).T.tolist():
        members[texts[parent]].append(texts[child])
    return members


def _links(labels: ArrowArray, depths: Counts) -> Iterator[Counts]:
    """Rows of children, of their parents, and of whether the parent starts the child's path."""
    known_depths = np.unique(depths).tolist()
    for depth in known_depths[1:]:
        rows = np.flatnonzero(depths == depth)
        paths = pc.split_pattern(labels.take(rows), "/")
        steps = [pc.list_element(paths, step) for step in range(depth)]
        slash = pa.scalar("/", labels.type)
        for length in known_depths[: known_depths.index(depth)]:
            start = tuple(range(length))
            is_crossed = depth <= _DEEPEST_CROSSED
            for chosen in combinations(range(depth), length) if is_crossed else [start]:
                shorter = pc.binary_join_element_wise(*(steps[step] for step in chosen), slash)
                parents = np.asarray(pc.index_in(shorter, labels).fill_null(-1), np.intp)
                known = parents >= 0
                yield np.array([rows[known], parents[known], np.full(known.sum(), chosen == start)])
