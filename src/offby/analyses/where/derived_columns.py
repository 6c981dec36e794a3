"""Columns made from the actual value or the error. Segments of those would invent faults."""

import numpy as np
from numpy.typing import NDArray

from offby.analyses.measured.overall import Study
from offby.array_types import Indices, Numbers
from offby.engine.store import sample_positions
from offby.groups import Key

_ROWS = 3000
_COPY_OF_ACTUAL = 0.9  # rank correlation
_COPY_OF_ERROR = 0.98
_NEIGHBOURS = 5
_NATURAL_GAP = 10  # times the span of the neighbouring values


class _Ranked:
    def __init__(self, values: Numbers) -> None:
        self.order = values.argsort(kind="stable")
        self.sorted = values[self.order]
        self.ranks = self.order.argsort()

    def likeness(self, other: "_Ranked") -> float:
        """The size of Spearman's correlation."""
        rows = len(self.ranks)
        return abs(
            1 - 6 * float(np.square(self.ranks - other.ranks).sum()) / max(rows**3 - rows, 1)
        )

    def changes(self, codes: NDArray[np.int32]) -> Indices:
        """Where the group changes, going up through the values."""
        return np.flatnonzero(np.diff(codes[self.order])) + 1

    def splits_into(self, codes: NDArray[np.int32]) -> bool:
        """Whether the groups are ranges of the value."""
        return len(self.changes(codes)) < int(np.count_nonzero(np.bincount(codes)))

    def has_gap_between(self, codes: NDArray[np.int32]) -> bool:
        return any(map(self._is_gap, self.changes(codes)))

    def _is_gap(self, at: int) -> bool:
        below, above = (
            np.unique(self.sorted[:at])[-_NEIGHBOURS:],
            np.unique(self.sorted[at:])[:_NEIGHBOURS],
        )
        if min(len(below), len(above)) < _NEIGHBOURS:
            return False
        return bool(above[0] - below[-1] > _NATURAL_GAP * min(np.ptp(below), np.ptp(above)))


@np.errstate(all="ignore")
def honest_keys(survey: Study, by: list[Key], others: list[Key]) -> list[Key]:
    """A `by` column that separates the errors may be the very fault, so only the actual bars it."""
    if not by and not others:
        return []
    # Shuffled, so that ties do not line up with a sorted column.
    drawn, models = survey.sample(), range(len(survey.data))
    rows = np.random.default_rng(0).permutation(sample_positions(len(drawn), _ROWS))
    y, guesses = drawn.actual[rows], [survey.sample(model).predicted[rows] for model in models]
    forms = [(y - p) / scale for p in guesses for scale in (1, y, p)] if others else []
    actual, predictions = _Ranked(y), [*map(_Ranked, guesses)]
    errors = [_Ranked(values) for form in forms for values in (form, np.abs(form))]
    too_like_actual = max(_COPY_OF_ACTUAL, *map(actual.likeness, predictions))

    def is_derived(key: Key, sources: list[_Ranked]) -> bool:
        codes, values = drawn.block.column(key.codes)[rows], key.values(drawn.block.part)
        if len(np.unique(codes)) > len(codes) / 2:  # too few rows of each to tell
            return False
        split = [source for source in (actual, *sources) if source.splits_into(codes)]
        # Series of different size may split the actuals into ranges, but the predictions too.
        if any(len(p.changes(codes)) <= 2 * len(key) for p in predictions):
            split = [source for source in split if source is not actual]
        # Groups that stand far apart were not made by cutting: they are a real fault.
        if split and not any(source.has_gap_between(codes) for source in split):
            return True
        if values is None or values.dtype.kind != "f":
            return False
        own = _Ranked(values[rows])
        copies_error = any(own.likeness(source) > _COPY_OF_ERROR for source in sources)
        return copies_error or own.likeness(actual) > too_like_actual

    return [g for g in by if not is_derived(g, [])] + [
        g for g in others if not is_derived(g, errors)
    ]
