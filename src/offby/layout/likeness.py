"""How far a column's values bear out that it predicts the actual values."""

from dataclasses import dataclass

import numpy as np

from offby.array_types import Floats
from offby.layout.evidence import Header

UNCORRELATED = 0.2  # a correlation under which a column does not move with the actual values
ABOUT_AS_FAR = 1.2  # a miss within this many times another is no worse to speak of
_FAR = 3  # times the size, the spread or the miss that is expected
_FOLLOWING = 0.7  # of the naive miss: a column that misses by less plainly predicts
_FEWEST_DIFFERENCES = 3  # rows, to show that a column of errors is the difference of two others
_ROUNDING = 0.02  # of the mean error


@dataclass(frozen=True)
class Likeness:
    """How alike some values are to the actual values. The defaults are for nothing to compare."""

    size_ratio: float = 1  # of their mean absolute value to that of the actual values
    mean_miss: float = 0  # the mean absolute difference
    median_miss: float = 0
    naive_miss: float = 0  # the mean miss of always guessing the median
    tolerable_miss: float = 0  # a median miss that even a poor model keeps within
    correlation: float = 1  # Pearson's, or 1 where there is none to take
    is_constant: bool = False
    is_empty: bool = True

    @classmethod
    @np.errstate(all="ignore")
    def of(cls, actual: Floats, values: Floats, paired: bool = True) -> "Likeness":
        """The likeness of the finite values, row by row.

        Unless `paired`, they have no rows in common, so only their sizes and centres compare.
        """
        if paired:
            are_finite = np.isfinite(actual) & np.isfinite(values)
            actual, values = actual[are_finite], values[are_finite]
        else:
            actual, values = actual[np.isfinite(actual)], values[np.isfinite(values)]
        if not (len(actual) and len(values)):
            return cls()
        misses = abs(actual - values) if paired else _gap_between_centres(actual, values)
        deviations, size = abs(actual - np.median(actual)), abs(actual).mean()
        both_vary = paired and np.ptp(actual) > 0 and np.ptp(values) > 0
        return cls(
            size_ratio=abs(values).mean() / size if size else 1,
            mean_miss=float(np.mean(misses)),
            median_miss=float(np.median(misses)),
            naive_miss=deviations.mean(),
            tolerable_miss=max(
                _FAR * float(np.median(deviations)), float(np.median(abs(actual))) / 2
            ),
            correlation=np.corrcoef(actual, values)[0, 1] if both_vary else 1,
            is_constant=bool(np.ptp(values) == 0),
            is_empty=False,
        )

    @property
    def differs_in_size(self) -> bool:
        """Whether the values are on another scale than the actual values, as a feature's may be."""
        return not 1 / _FAR <= self.size_ratio <= _FAR

    @property
    def is_far(self) -> bool:
        """Whether the values miss the actual values more widely than any model would."""
        return 0 < self.tolerable_miss < self.median_miss

    @property
    def is_unlike(self) -> bool:
        """Whether the misses or the scale speak against the values being predictions."""
        return self.is_far or self.differs_in_size

    @property
    def follows(self) -> bool:
        """Whether the values plainly predict the actual values, and are no copy of them."""
        return 0 < self.mean_miss < _FOLLOWING * self.naive_miss

    def is_unrelated(self, best_miss: float) -> bool:
        """Whether the values do not rise with the actuals, and miss far more than the best model.

        A constant does better too. offby then asks whether the column is a model at all.
        `best_miss` is that model's mean miss.
        """
        limit = max(_FAR * best_miss, ABOUT_AS_FAR * self.naive_miss)
        return self.mean_miss > limit and self.correlation < UNCORRELATED


def _gap_between_centres(actual: Floats, values: Floats) -> Floats:
    """The gap between the medians or between the means, as the one miss of unpaired values.

    It is the smaller of the two, since a model may aim at either.
    """
    gaps = np.median(actual) - np.median(values), actual.mean() - values.mean()
    return np.array([min(map(abs, gaps))])


def first_likeness(header: Header, actual: str, column: str) -> Likeness:
    """The likeness of a column to the actual values in the first rows, before the rest are read.

    That may choose what to read or to mention, but never what to score.
    """
    if not (header.has(actual) and header.has(column)):
        return Likeness()
    actual_values = header.first_numbers(header.find(actual))
    values = header.first_numbers(header.find(column))
    if actual_values is None or values is None or len(actual_values) != len(values):
        return Likeness()
    return Likeness.of(actual_values, values)


def is_the_difference(header: Header, error: str, actual: str, predicted: str) -> bool:
    """Whether `error` begins as `actual` less `predicted` does, but for sign and rounding."""
    if not header.has(predicted):
        return False
    errors, actual_values, predictions = (
        header.first_numbers(header.find(name)) for name in (error, actual, predicted)
    )
    if errors is None or actual_values is None or predictions is None:
        return False
    gaps = abs(abs(actual_values - predictions) - abs(errors))
    are_finite = np.isfinite(gaps)
    if are_finite.sum() < _FEWEST_DIFFERENCES:
        return False
    return bool(gaps[are_finite].mean() < _ROUNDING * abs(errors[are_finite]).mean())
