"""From the draws of each forecast to the few figures by which it is scored.

The draws are sorted once, as they are read, and then let go. All later work is on one row a case.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from statistics import NormalDist
from typing import Literal

import numpy as np

from offby.array_types import Floats, Numbers
from offby.errors import OffbyError
from offby.metrics.definition import Metric, rounded_level

# The quantiles of a distribution that a report judges, and that its WIS is taken over.
USUAL_LEVELS = (0.025, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.975)
CACHED_DRAWS = 1 << 17  # so many are worked on at once, which keeps them in the cache

# A quantile, by its level, or one of these. The last four judge the spread:
# "median"; "crps"; "draws", their number; "lowest", the least draw before any transform;
# "deviation", the draws' standard deviation; "pit low" and "pit high", the ends of the span of
# ranks that the actual value may take among the draws; and "surprise", see `_surprise`.
Figure = (
    float
    | Literal["median", "crps", "draws", "lowest", "deviation", "pit low", "pit high", "surprise"]
)


@dataclass(frozen=True)
class DrawSummariser:
    """Makes the wanted figures from draws. It can go to workers."""

    levels: tuple[float, ...]
    judges_spread: bool
    transform: Callable[[Numbers], Floats] | None = None  # of draws and actuals; it must rise

    @property
    def figures(self) -> list[Figure]:
        """The figures that it gives."""
        figures: list[Figure] = ["median", "crps", "draws", *self.levels]
        if self.transform:
            figures.append("lowest")
        if self.judges_spread:
            figures += ["deviation", "pit low", "pit high", "surprise"]
        return figures

    @np.errstate(all="ignore")
    def of_blocks(
        self, draws_of: Callable[[slice], Floats], actual: Numbers, count: int
    ) -> dict[Figure, Floats]:
        """Each figure of each row. `draws_of` gives a new table of some rows' draws."""
        columns = dict(zip(self.figures, np.empty((len(self.figures), len(actual))), strict=True))
        step = max(CACHED_DRAWS // count, 1)
        for start in range(0, len(actual), step):
            rows = slice(start, start + step)
            for figure, values in self._of_table(draws_of(rows), actual[rows]).items():
                columns[figure][rows] = values
        return columns

    def _of_table(self, draws: Floats, actual: Numbers) -> dict[Figure, Floats | float]:
        """The figures of a table with a line of draws for each row, which it overwrites.

        A missing or infinite draw makes the median so, and the row is then refused or left out.
        """
        draws.sort()
        count = draws.shape[1]
        figures: dict[Figure, Floats | float] = {"draws": count}
        if self.transform:
            figures["lowest"] = draws[:, 0].copy()
            draws, actual = self.transform(draws), self.transform(actual)
        is_finite = np.isfinite(draws[:, 0]) & np.isfinite(draws[:, -1])
        faulty = np.where(np.isnan(draws[:, -1]), np.nan, np.inf)  # NaN sorts last
        figures["median"] = np.where(is_finite, _quantile(draws, 0.5), faulty)
        figures |= {level: _quantile(draws, level) for level in self.levels}

        draws -= actual[:, None]  # from here on they are gaps, so that no offset costs digits
        if self.judges_spread:
            figures |= _figures_of_spread(draws)
        # In sorted draws, half of the mean gap over all m² pairs is a weighted sum.
        pair_weights = (2 * np.arange(count) + 1 - count) / count**2
        half_mean_gap = np.vecdot(draws, pair_weights)
        mean_miss = np.einsum("rd->r", np.abs(draws, out=draws)) / count
        figures["crps"] = np.maximum(mean_miss - half_mean_gap, 0)
        return figures


def _quantile(ordered: Floats, level: float) -> Floats:
    """Each line's quantile, where the k-th of m draws stands at the level k / (m + 1).

    This is type 6 of Hyndman and Fan. A new draw falls below the k-th just that often, so the
    ranges of a sound forecast hold as often as they say, though the draws are few.
    """
    count = ordered.shape[1]
    rank = min(max(round(level * (count + 1), 9) - 1, 0), count - 1)
    lower, upper = ordered[:, math.floor(rank)], ordered[:, math.ceil(rank)]
    quantiles: Floats = lower + (rank % 1) * (upper - lower)
    return quantiles


def _figures_of_spread(gaps: Floats) -> dict[Figure, Floats | float]:
    """The figures that judge the spread, from each draw's gap from its row's actual value."""
    count = gaps.shape[1]
    below, tied = (gaps < 0).sum(axis=1), (gaps == 0).sum(axis=1)
    mean_gap = np.einsum("rd->r", gaps) / count
    centred = gaps - mean_gap[:, None]
    squares = np.where(gaps[:, 0] == gaps[:, -1], 0, np.vecdot(centred, centred))
    return {
        "pit low": below / (count + 1),
        "pit high": (below + tied + 1) / (count + 1),
        "deviation": np.sqrt(squares / max(count - 1, 1)),
        "surprise": _surprise(mean_gap, squares, count),
    }


def _surprise(mean_gap: Floats, squares: Floats, count: int) -> Floats:
    """The actual value's squared standard score, among the draws and itself together.

    If it is just one more draw, this averages exactly 1, for any shape and any number of draws.
    Where all are equal it is 1. `squares` is the draws' sum of squares about their mean.
    """
    of_the_actual = mean_gap**2 * count / (count + 1)
    pooled_variance = (squares + of_the_actual) / count
    return np.where(pooled_variance > 0, of_the_actual / pooled_variance, 1.0)


def can_bound(count: int, level: float) -> bool:
    """Whether so many draws reach a quantile: ten cannot bound a 90% range."""
    return min(level, 1 - level) * (count + 1) >= 1 - 1e-9


def require_reach(count: int, levels: Iterable[float]) -> None:
    """Refuse a quantile that lies beyond so few draws, whose range would only seem too narrow."""
    for level in levels:
        if not can_bound(count, level):
            needed = math.ceil(1 / min(level, 1 - level) - 1 - 1e-9)
            raise OffbyError(
                f"The {level:g} quantile takes {needed} samples, and some forecast has {count}. "
                "Give more samples, or choose a narrower range."
            )


def normal_quantile(mean: Numbers, sigma: Numbers, level: float) -> Floats:
    """The quantile at a level of each row's normal distribution."""
    quantiles: Floats = np.multiply(sigma, NormalDist().inv_cdf(level), dtype=np.float64)
    quantiles += mean
    return quantiles


def levels_read_by(metrics: Iterable[Metric]) -> list[float]:
    """The quantile levels that these metrics name, which a distribution must then supply."""
    levels = set()
    for metric in metrics:
        levels |= {name for name in metric.needs or () if isinstance(name, float)}
        family, _, parameter = metric.key.partition("@")
        if family in ("pinball", "d2_pinball") and 0 < float(parameter) < 1:
            levels.add(rounded_level(parameter))
    return sorted(levels)
