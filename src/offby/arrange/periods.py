"""Dates grouped into calendar periods."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from offby.groups import MISSING

_MOST_PERIODS = 24


@dataclass(frozen=True, eq=False)
class Periods:
    """The shortest calendar period that gives at most 24 groups, or else years."""

    starts: NDArray[np.datetime64]
    labels: list[str]

    @classmethod
    def of(cls, hours: NDArray[np.datetime64]) -> "Periods":
        """From the distinct hours, in order."""
        choices = list(_periods(hours))
        fitting = (c for c in choices if np.count_nonzero(np.diff(c[0])) < _MOST_PERIODS)
        starts, spelling = next(fitting, choices[-1])
        starts = np.unique(starts)
        return cls(starts, [*(_period_name(start, spelling) for start in starts), MISSING])

    def codes(self, moments: NDArray[np.datetime64]) -> NDArray[np.intp]:
        codes = self.starts.astype("M8[h]").searchsorted(moments.astype("M8[h]"), "right") - 1
        return np.where(np.isnat(moments), len(self.starts), codes)


def _periods(moments: NDArray[np.datetime64]) -> Iterator[tuple[NDArray[np.datetime64], str]]:
    days, months = moments.astype("M8[D]"), moments.astype("M8[M]")
    if (days != moments).any():
        yield moments.astype("M8[h]"), "hour"
    yield days, "plain"
    if (months != days).any():
        yield (
            days - ((days.astype(np.int64) + 3) % 7).astype("m8[D]"),
            "week",
        )  # day 0 was a Thursday
    yield months, "plain"
    yield months - (months.astype(np.int64) % 3).astype("m8[M]"), "quarter"
    yield moments.astype("M8[Y]"), "plain"


def _period_name(start: np.datetime64, spelling: str) -> str:
    text = str(start)
    if spelling == "hour":
        return text.replace("T", " ") + ":00"
    if spelling == "quarter":
        return f"{text[:-3]} Q{int(text[-2:]) // 3 + 1}"
    return f"week of {text}" if spelling == "week" else text
