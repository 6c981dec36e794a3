"""Columns made from the actual value or the error. Segments of those would invent faults.

Even a perfect model predicts too low in the rows with the highest actual values.
"""

import numpy as np

from offby.analyses.measured.overall import Study
from offby.array_types import Floats, Indices, Integers, Numbers
from offby.engine.store import sample_positions
from offby.groups import Key

_ROWS = 3000  # that are looked at
_COPY_OF_ACTUAL = 0.9  # rank correlation
_COPY_OF_ERROR = 0.98
_NEIGHBOURS = 5  # different values on each side of a gap
_NATURAL_GAP = 10  # times the span of the neighbouring values


class _RankedValues:
    """A column of some rows in rising order, to tell whether another column was made from it."""

    def __init__(self, values: Numbers) -> None:
        self.order = values.argsort(kind="stable")
        self.sorted = values[self.order]
        self.ranks = self.order.argsort()

    def rank_correlation(self, other: "_RankedValues") -> float:
        """The size of Spearman's correlation with another column of the same rows."""
        rows = len(self.ranks)
        squared_gaps = float(np.square(self.ranks - other.ranks).sum())
        return abs(1 - 6 * squared_gaps / max(rows**3 - rows, 1))

    def boundaries(self, codes: Integers) -> Indices:
        """The ranks at which the rows' group changes, going up through the values."""
        return np.flatnonzero(np.diff(codes[self.order])) + 1

    def is_cut_into(self, codes: Integers) -> bool:
        """Whether each group is one unbroken range of the values, as if made by binning them."""
        groups = int(np.count_nonzero(np.bincount(codes)))
        return len(self.boundaries(codes)) < groups

    def has_gap_between(self, codes: Integers) -> bool:
        """Whether some two neighbouring groups stand far apart, which binning would not cause."""
        return any(map(self._is_gap, self.boundaries(codes)))

    def _is_gap(self, rank: int) -> bool:
        """Whether the values jump at this rank by far more than those next to it are spread."""
        below = np.unique(self.sorted[:rank])[-_NEIGHBOURS:]
        above = np.unique(self.sorted[rank:])[:_NEIGHBOURS]
        if min(len(below), len(above)) < _NEIGHBOURS:
            return False
        return bool(above[0] - below[-1] > _NATURAL_GAP * min(np.ptp(below), np.ptp(above)))


@np.errstate(all="ignore")
def without_derived_keys(study: Study, asked: list[Key], explored: list[Key]) -> list[Key]:
    """The keys that findings may name: those that do not seem made from the actual or an error.

    A key that the user `asked` for and that separates the errors may be the very fault, so only
    the actual value bars it.
    """
    if not asked and not explored:
        return []
    sample = study.sample()
    # Shuffled, so that ties do not line up with a sorted column.
    rows = np.random.default_rng(0).permutation(sample_positions(len(sample), _ROWS))
    actual_values = sample.actual[rows]
    predicted_values = [
        study.sample(model).predicted[rows] for model in range(len(study.rows_by_model))
    ]
    actual = _RankedValues(actual_values)
    predictions = [_RankedValues(predicted) for predicted in predicted_values]
    errors = _forms_of_error(actual_values, predicted_values) if explored else []
    # A column that follows the actual value no better than a model does may be an honest feature.
    copy_bar = max(_COPY_OF_ACTUAL, *map(actual.rank_correlation, predictions))

    def is_derived(key: Key, barred_errors: list[_RankedValues]) -> bool:
        """Whether a key seems binned from, or a copy of, the actual value or one of some errors."""
        codes, values = sample.block.column(key.codes)[rows], key.values(sample.block.part)
        if len(np.unique(codes)) > len(codes) / 2:  # too few rows of each to tell
            return False
        if _is_binned(codes, len(key), actual, predictions, barred_errors):
            return True
        if values is None or values.dtype.kind != "f":
            return False
        column = _RankedValues(values[rows])
        if any(column.rank_correlation(error) > _COPY_OF_ERROR for error in barred_errors):
            return True
        return column.rank_correlation(actual) > copy_bar

    kept = [key for key in asked if not is_derived(key, [])]
    return kept + [key for key in explored if not is_derived(key, errors)]


def _forms_of_error(actual: Floats, predicted_by_model: list[Floats]) -> list[_RankedValues]:
    """The errors that a column may be made from: each model's, plain or relative, signed or not."""
    forms = []
    for predicted in predicted_by_model:
        for divisor in (1, actual, predicted):
            error = (actual - predicted) / divisor
            forms += [_RankedValues(error), _RankedValues(np.abs(error))]
    return forms


def _is_binned(
    codes: Integers,
    groups: int,
    actual: _RankedValues,
    predictions: list[_RankedValues],
    errors: list[_RankedValues],
) -> bool:
    """Whether a key's groups are adjoining ranges of the actual value or of one of some errors."""
    sources = [source for source in (actual, *errors) if source.is_cut_into(codes)]
    # Series of different size may split the actuals into ranges, but the predictions too.
    if any(len(predicted.boundaries(codes)) <= 2 * groups for predicted in predictions):
        sources = [source for source in sources if source is not actual]
    # Groups that stand far apart were not made by cutting: they are a real fault.
    return bool(sources) and not any(source.has_gap_between(codes) for source in sources)
