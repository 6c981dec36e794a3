"""Columns made from the actual value or the error. Segments of those would invent faults."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from offby.grouping import Grouping
from offby.summaries.dataset import sample_positions
from offby.summaries.panel import Panel

_ROWS = 3000
_COPY_OF_ACTUAL = 0.9  # rank correlation
_COPY_OF_ERROR = 0.98


def honest_groupings(panel: Panel, by: list[Grouping], others: list[Grouping]) -> list[Grouping]:
    """A `by` column that separates the errors may be the very fault, so only the actual bars it."""
    if not by and not others:
        return []
    # Shuffled, so that ties do not line up with a sorted column.
    positions = np.random.default_rng(0).permutation(sample_positions(len(panel), _ROWS))
    actual = panel.first.actual[positions].astype(np.float64)
    predictions = [data.predicted[positions].astype(np.float64) for data in panel.models.values()]
    with np.errstate(all="ignore"):
        errors = [(actual - p) / scale for p in predictions for scale in (1, actual, p)]
    actual_ranks, prediction_ranks = _ranks(actual), [*map(_ranks, predictions)]
    error_ranks = (
        [_ranks(form) for error in errors for form in (error, np.abs(error))] if others else []
    )
    skill = max(_correlation(actual_ranks, ranks) for ranks in prediction_ranks)

    def is_derived(grouping: Grouping, sources: list[NDArray[Any]]) -> bool:
        codes = grouping.codes[positions]
        # Series of very different size separate the actuals too, but also the predictions.
        if _steps_with(codes, actual_ranks) and not any(
            _steps_with(codes, r, 5) for r in prediction_ranks
        ):
            return True
        if any(_steps_with(codes, ranks) for ranks in sources):
            return True
        if grouping.values is None or grouping.values.dtype.kind != "f":
            return False
        own = _ranks(grouping.values[positions])
        copies_actual = _correlation(own, actual_ranks) > max(_COPY_OF_ACTUAL, skill + 1e-9)
        return copies_actual or any(_correlation(own, r) > _COPY_OF_ERROR for r in sources)

    return [g for g in by if not is_derived(g, [])] + [
        g for g in others if not is_derived(g, error_ranks)
    ]


def _ranks(values: NDArray[Any]) -> NDArray[np.intp]:
    ranks = np.empty(len(values), np.intp)
    ranks[values.argsort(kind="stable")] = np.arange(len(values))
    return ranks


def _correlation(a: NDArray[np.intp], b: NDArray[np.intp]) -> float:
    """The size of Spearman's correlation."""
    rows = len(a)
    return abs(1 - 6 * float(np.square(a - b).sum()) / max(rows**3 - rows, 1))


def _steps_with(codes: NDArray[np.int32], ranks: NDArray[np.intp], slack: int = 1) -> bool:
    """Whether the groups are ranges of the ranked value: in its order, the label seldom changes."""
    ordered = np.empty_like(codes)
    ordered[ranks] = codes
    sizes = np.bincount(codes)
    by_chance = len(codes) - np.square(sizes).sum() / len(codes)
    changes = np.count_nonzero(np.diff(ordered))
    return bool(changes <= min(2 * slack * np.count_nonzero(sizes), by_chance / 3))
