"""Which cases are the headline: the held-out ones, at a hierarchy's lowest level."""

from functools import partial

import numpy as np

from offby import names, wording
from offby.array_types import Mask
from offby.engine.parts import Part, numbers_in
from offby.predictions import Model
from offby.prepare.cases import Cases
from offby.prepare.filters import not_among, rows_with_label
from offby.results.layout import Layout, Split, Totals
from offby.wording import MISSING

# Reasons for leaving rows out.
TRAINING_ROW = "training row"
OTHER_SPLIT = "other split"
HIGHER_LEVEL = "higher level"

_GRAND_TOTAL_DEPTH = -1


def held_out(cases: Cases) -> tuple[Cases, Cases | None]:
    """The cases that the layout's split scores, and the training rows if those are left out."""
    split = cases.layout.split
    if split is None:
        return cases, None
    if not split.training and not split.other:
        if holds_only_training_rows(cases.layout):
            cases = cases.with_note(f"By {split.column}, all these rows are training rows.")
        return cases, None

    training = None
    if split.training:
        is_training = partial(rows_with_label, split.column or "", split.training)
        training = cases.only(is_training, "held out")
        cases = cases.only(lambda part: ~is_training(part), TRAINING_ROW)
    if split.other:
        cases = cases.only(partial(_is_in_scored_split, split, cases.models), OTHER_SPLIT)
    note = (
        f"Only the rows where {split.column} is {wording.joined(split.scored)} are scored. "
        "Choose others with --split."
    )
    return cases.with_note(note), training


def holds_only_training_rows(layout: Layout) -> bool:
    """Whether every label that the split scores means training, so that the scores flatter."""
    if layout.split is None:
        return False
    return all(names.split_of(label) == "training" for label in layout.split.scored)


def _is_in_scored_split(split: Split, models: tuple[Model, ...], part: Part) -> Mask:
    """Which rows have a scored label, or have neither a label nor any prediction.

    An actual value that was joined to no prediction has no split, and is still owed a prediction.
    """
    is_scored = rows_with_label(split.column or "", split.scored, part)
    if not models:
        return is_scored
    has_no_split = rows_with_label(split.column or "", (MISSING,), part)
    is_unpredicted = np.all([np.isnan(numbers_in(part, model.point)) for model in models], axis=0)
    return np.asarray(is_scored | (has_no_split & is_unpredicted))


def by_level(cases: Cases) -> tuple[Cases, list[Cases]]:
    """The lowest level of any hierarchy of series, and the higher levels from the top.

    They are scored apart, since each level adds up the one below.
    """
    hierarchy = cases.layout.hierarchy
    if hierarchy is None:
        return cases, []
    levels = [
        cases.only(partial(rows_with_label, hierarchy.column, tuple(labels)), "other level")
        for labels in _labels_by_depth(cases, hierarchy)
    ]
    higher = [level for level in levels if len(level.store)]
    lowest = cases.only(not_among([hierarchy]), HIGHER_LEVEL)
    if higher:
        lowest = lowest.with_note(
            f"{hierarchy.column} is a hierarchy of {len(higher) + 1} levels. The lowest is scored."
        )
    return lowest, higher


def _labels_by_depth(cases: Cases, hierarchy: Totals) -> list[list[str]]:
    """The labels of each higher level, from the top, as paths such as "A/x" show their depth.

    A label that starts no path is above those that do, as "Total" is above "A" and "A/x".
    """
    all_labels = list(hierarchy.labels)
    if key := cases.key_maker.exact(hierarchy.column):
        all_labels += key.labels[key.name].tolist()
    path_roots = {label.partition("/")[0] for label in all_labels if "/" in label}
    by_depth: dict[int, list[str]] = {}
    for label in hierarchy.labels:
        is_grand_total = "/" not in label and label not in path_roots
        depth = _GRAND_TOTAL_DEPTH if is_grand_total else label.count("/")
        by_depth.setdefault(depth, []).append(label)
    return [by_depth[depth] for depth in sorted(by_depth)]
