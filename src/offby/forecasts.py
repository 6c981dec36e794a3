"""Whole predictive distributions, which users pass wherever a model's predictions go."""

from dataclasses import dataclass
from typing import Any

from offby.errors import OffbyError


@dataclass(frozen=True, eq=False)
class Normal:
    """A normal distribution for each row. Each argument is a column's name or an array.

    `std` is the standard deviation of a new value, and not the standard error of a fitted mean.

    >>> import offby
    >>> round(offby.crps([1.0, 2.0], Normal(mean=[1.0, 2.0], std=[1.0, 1.0])), 4)
    0.2337
    """

    mean: Any
    std: Any


@dataclass(frozen=True, eq=False)
class Samples:
    """Draws from each row's distribution. Their median is the point prediction.

    `draws` is a list of columns' names, or a 2-D array or a frame with a row for each case.

    >>> import offby
    >>> offby.crps([1.0], Samples([[0.0, 2.0]]))
    0.5
    """

    draws: Any

    def __post_init__(self) -> None:
        """Refuse a list of named columns, which would be read as rows if there were as many."""
        first = self.draws[0] if isinstance(self.draws, list | tuple) and self.draws else None
        if isinstance(getattr(first, "name", None), str):
            raise OffbyError("Give the columns of samples as one frame, or by their names.")
