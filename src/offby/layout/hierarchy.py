"""Labels such as AU, AU/NSW and AU/Business, which may add up those such as AU/NSW/Business."""

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from offby.array_types import ArrowArray, Indices, Mask
from offby.layout.evidence import Counts, label_texts

_DEEPEST_CROSSED = 6  # a path of n steps has 2ⁿ shorter ones


class _PathLinks(NamedTuple):
    """Pairs of a label and one with only some of its steps, by their places among the labels."""

    children: Indices
    parents: Indices
    is_prefix: Mask  # whether the parent starts the child's path


def parents_among(labels: ArrowArray) -> dict[str, list[str]]:
    """Each label that is a shorter form of another's path, with the lowest labels under it.

    A parent starts its children's paths or, in a crossed hierarchy, has some of their steps.
    """
    depths = np.asarray(pc.count_substring(labels, "/")) + 1
    if len(labels) == 0 or depths.min() == depths.max():
        return {}
    links = list(_links(labels, depths))
    children = np.concatenate([link.children for link in links])
    parents = np.concatenate([link.parents for link in links])
    is_prefix = np.concatenate([link.is_prefix for link in links])
    # A parent that starts some paths has only those under it, and not all that have its steps.
    starts_some_path = np.isin(parents, parents[is_prefix])
    is_lowest = ~np.isin(children, parents)
    kept = (is_prefix == starts_some_path) & is_lowest
    texts = label_texts(labels)
    members: dict[str, list[str]] = {texts[parent]: [] for parent in np.unique(parents).tolist()}
    for child, parent in np.unique([children[kept], parents[kept]], axis=1).T.tolist():
        members[texts[parent]].append(texts[child])
    return members


def _links(labels: ArrowArray, depths: Counts) -> Iterator[_PathLinks]:
    """The links from paths to the labels that have only some of their steps, in the same order.

    All the paths of one depth are shortened in one way at a time, so that no loop is over labels.
    """
    distinct_depths = np.unique(depths).tolist()
    slash = pa.scalar("/", labels.type)
    for rank, depth in enumerate(distinct_depths[1:], 1):
        children = np.flatnonzero(depths == depth)
        paths = pc.split_pattern(labels.take(children), "/")
        steps = [pc.list_element(paths, step) for step in range(depth)]
        for length in distinct_depths[:rank]:
            prefix = tuple(range(length))
            choices = combinations(range(depth), length) if depth <= _DEEPEST_CROSSED else [prefix]
            for chosen in choices:
                shorter = pc.binary_join_element_wise(*(steps[step] for step in chosen), slash)
                parents = np.asarray(pc.index_in(shorter, labels).fill_null(-1), np.intp)
                is_a_label = parents >= 0
                is_prefix = np.full(is_a_label.sum(), chosen == prefix)
                yield _PathLinks(children[is_a_label], parents[is_a_label], is_prefix)
