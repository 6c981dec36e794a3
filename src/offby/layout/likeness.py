"""How far a column's values bear out that it predicts the actual values."""

from dataclasses import dataclass

import numpy as np

from offby.array_types import Floats
from offby.layout.evidence import Header


@dataclass(frozen=True)
class Likeness:
    """Of some values to the actual values. Without rows in common, only their sizes compare."""

    size_ratio: float = 1  # of the mean absolute values
    miss: float = 0  # the mean absolute difference
    median_miss: float = 0
    guess: float = 0  # the mean miss of always guessing the median
    usual: float = 0  # a miss that even a poor model keeps within
    correlation: float = 1
    is_constant: bool = False
    is_empty: bool = True

    @classmethod
    @np.errstate(all="ignore")
    def of(cls, actual: Floats, values: Floats, paired: bool = True) -> "Likeness":
        if paired:
            known = np.isfinite(actual) & np.isfinite(values)
            actual, values = actual[known], values[known]
        else:
            actual, values = actual[np.isfinite(actual)], values[np.isfinite(values)]
        if not (len(actual) and len(values)):
            return cls()
        misses = abs(actual - values) if paired else _gap_between_centres(actual, values)
        spread, size = abs(actual - np.median(actual)), abs(actual).mean()
        varies = paired and np.ptp(actual) > 0 and np.ptp(values) > 0
        return cls(
            abs(values).mean() / size if size else 1,
            float(np.mean(misses)),
            float(np.median(misses)),
            spread.mean(),
            max(3 * float(np.median(spread)), float(np.median(abs(actual))) / 2),
            np.corrcoef(actual, values)[0, 1] if varies else 1,
            bool(np.ptp(values) == 0),
            is_empty=False,
        )

    @property
    def differs_in_size(self) -> bool:
        return not 1 / 3 <= self.size_ratio <= 3

    @property
    def is_far(self) -> bool:
        """Whether no model would miss so widely."""
        return 0 < self.usual < self.median_miss

    @property
    def is_unlike(self) -> bool:
        return self.is_far or self.differs_in_size

    @property
    def follows(self) -> bool:
        """Whether it plainly predicts the actual values, and is no copy of them."""
        return 0 < self.miss < 0.7 * self.guess

    def is_unrelated(self, best_miss: float) -> bool:
        return self.miss > max(3 * best_miss, 1.2 * self.guess) and self.correlation < 0.2


def _gap_between_centres(actual: Floats, values: Floats) -> Floats:
    """A model may aim at the median or at the mean."""
    gaps = np.median(actual) - np.median(values), actual.mean() - values.mean()
    return np.array([min(map(abs, gaps))])


def first_likeness(header: Header, actual: str, column: str) -> Likeness:
    """By the first rows. That may choose what to read or to mention, but never what to score."""
    if not (header.has(actual) and header.has(column)):
        return Likeness()
    first, second = (header.first_numbers(header.find(name)) for name in (actual, column))
    if first is None or second is None or len(first) != len(second):
        return Likeness()
    return Likeness.of(first, second)


def is_the_difference(header: Header, error: str, actual: str, predicted: str) -> bool:
    """Whether a column of errors is, but for its sign and rounding, that of two other columns."""
    if not header.has(predicted):
        return False
    errors, *pair = (header.first_numbers(header.find(n)) for n in (error, actual, predicted))
    if errors is None or pair[0] is None or pair[1] is None:
        return False
    gaps = abs(abs(pair[0] - pair[1]) - abs(errors))
    known = np.isfinite(gaps)
    return bool(known.sum() >= 3 and gaps[known].mean() < 0.02 * abs(errors[known]).mean())
