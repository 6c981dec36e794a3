"""From each unit's influence on an estimate to its standard error, for many groups at once."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from scipy.special import stdtrit

from offby.array_types import Floats
from offby.errors import counted
from offby.inference.dependence import Dependence, Echo
from offby.inference.units import Units
from offby.scan.batch import effective_count
from offby.scan.evaluator import Notes, worded

_FEWEST_EFFECTIVE_UNITS = 3
_FEWEST_COSINES, MOST_COSINES = 4, 12
_SAFE_SQUARES = (1e-150, 1e150)


@dataclass(frozen=True, eq=False)
class SamplingError:
    """By group. `skew` is that of the estimate, and `tail` the part of it that rare rows cause."""

    error: Floats
    skew: Floats
    freedom: Floats
    tail: Any = 0.0


def t_critical(freedom: Floats, tail: float) -> Floats:
    """The t that is passed with this chance."""
    distinct, places = np.unique(freedom, return_inverse=True)
    critical: Floats = -stdtrit(distinct, tail)[places]
    return critical


def ar1_variance_inflation(lag_one: Any, count: Any) -> Any:
    """How many times an AR(1) series varies more in the long run. A short one shows too little."""
    lag_one = np.clip(np.nan_to_num(lag_one + (1 + 3 * lag_one) / count), 0, 0.95)
    return (1 + lag_one) / (1 - lag_one)


class _Draws:
    """Units that are independent of one another. Some may be empty."""

    def __init__(self, weights: Floats, noun: str) -> None:
        self.noun, self.weights = noun, weights
        self.count = np.count_nonzero(weights, axis=1)
        self.effective = effective_count(weights / weights.max(axis=1, keepdims=True))
        self.shrinkage = 1 - 1 / self.count  # the jackknife's
        self.freedom = np.maximum((self.effective - 1).round(1), 0.1)

    def vectors(self, influence: Floats, _: Echo) -> Any:
        """Their length is the standard error."""
        return influence * np.sqrt(self.shrinkage)[:, None]

    def moments(self, influence: Floats, _: Echo) -> tuple[Floats, Floats]:
        squares = influence * influence
        total = np.einsum("gu->g", squares)
        cubes = np.einsum("gu,gu->g", squares, influence)
        return total * self.shrinkage, cubes / (total * np.sqrt(total))


class _Stretches(_Draws):
    """Units in order of time: the equal-weighted cosine variance."""

    def __init__(self, weights: Floats, noun: str, steps: int) -> None:
        super().__init__(weights, noun)
        self._steps = steps
        self._cosines = _cosines_for(self.count)
        self.freedom = np.minimum(self.freedom, self._cosines)

    def _by_length(self, influence: Floats) -> Iterator[tuple[Any, Floats]]:
        """Groups with as many filled units, and those units alone."""
        if self.count.min() == influence.shape[1]:
            yield slice(None), influence
            return
        for length in np.unique(self.count).tolist():
            groups = np.flatnonzero(self.count == length)
            yield groups, influence[groups][self.weights[groups] > 0].reshape(-1, length)

    def vectors(self, influence: Floats, echo: Echo) -> Any:
        found = np.zeros((len(influence), MOST_COSINES))
        for groups, own in self._by_length(influence):
            basis = _basis(own.shape[1])
            found[groups, : len(basis)] = np.einsum("gu,ju->gj", own, basis)
        gains = echo.gain(np.arange(1, MOST_COSINES + 1) * np.pi / self._steps)
        return found * np.sqrt(gains) * self.shrinkage[:, None]

    def persistence(self, influence: Floats) -> tuple[Floats, Floats]:
        """The sum of squares, and how many times the lag-one correlation would enlarge it."""
        squares, products = np.einsum("gu,gu->g", influence, influence), np.zeros(len(influence))
        for groups, own in self._by_length(influence):
            products[groups] = np.einsum("gu,gu->g", own[:, 1:], own[:, :-1])
        return squares, ar1_variance_inflation(products / squares, self.count)

    def moments(self, influence: Floats, echo: Echo) -> tuple[Floats, Floats]:
        vectors, skew = self.vectors(influence, echo), np.zeros(len(influence))
        for groups, own in self._by_length(influence):
            count = min(2 * len(_basis(own.shape[1])), own.shape[1])
            blocks = np.add.reduceat(own, np.arange(count) * own.shape[1] // count, axis=1)
            squares = blocks * blocks
            skew[groups] = np.einsum("gu,gu->g", squares, blocks) / squares.sum(axis=1) ** 1.5
        return np.einsum("gj,gj->g", vectors, vectors), skew


class Design:
    """The units of some groups: a line of weights for each."""

    @np.errstate(all="ignore")
    def __init__(
        self,
        weights: Floats,
        units: Units,
        dependence: Dependence,
        confidence: float,
        shape: tuple[int, int] | None = None,
    ) -> None:
        self.weights, self.confidence, self._dependence = weights, confidence, dependence
        self._units = units
        self.total = np.einsum("gu->g", weights)
        self._shape = (len(weights), *(shape or units.shape))
        self.of_independent_rows = not (units.timeline or units.clusters or dependence.shown)
        self._ways: list[_Draws] = []
        self._crossed = bool(units.timeline and units.clusters)
        lines, *_, columns = self._margins(weights) * 2
        if units.timeline or dependence.shown:
            self._ways.append(
                _Stretches(lines, "time step" if units.timeline else "row", units.steps)
            )
        if units.clusters or not self._ways:
            self._ways.append(_Draws(columns, "cluster" if units.clusters else "row"))

    def with_weights(self, weights: Floats) -> "Design":
        return Design(weights, self._units, self._dependence, self.confidence, self._shape[1:])

    @property
    def alpha(self) -> float:
        return 1 - self.confidence

    @property
    def count(self) -> Any:
        return np.maximum.reduce([way.count for way in self._ways])

    @property
    def effective(self) -> Any:
        return np.maximum.reduce([way.effective for way in self._ways])

    @cached_property
    def rest(self) -> Any:
        """The weight that is left without each unit."""
        return self.total[:, None] - self.weights

    @cached_property
    def too_few(self) -> Notes:
        """Why a group can have no interval."""
        notes = np.empty(len(self.weights), object)
        # Where time and clusters cross, enough of either will do: the other's few count as few.
        way = max(self._ways, key=lambda way: way.count.max())
        fewest = self._units.fewest
        notes[self.effective < min(_FEWEST_EFFECTIVE_UNITS, fewest / 2)] = (
            f"No interval: one or two {way.noun}s carry nearly all the weight."
        )
        few = self.count < fewest
        notes[few] = worded(
            self.count[few],
            lambda count: (
                f"No interval: only {counted(count, way.noun)}, where it takes at least {fewest}."
            ),
        )
        return notes

    @cached_property
    def usable(self) -> Any:
        return np.equal(self.too_few, None)  # type: ignore[call-overload]

    @cached_property
    def _critical(self) -> Floats:
        return t_critical(self._ways[0].freedom, self.alpha / 2)

    def critical(self, spread: SamplingError) -> Floats:
        return (
            self._critical if len(self._ways) == 1 else t_critical(spread.freedom, self.alpha / 2)
        )

    @np.errstate(all="ignore")
    def spread(self, influence: Floats, signed: bool = False) -> SamplingError:
        """`signed` estimates follow the errors, and the others their sizes."""
        spread = self._spread(influence, signed)
        variance = spread.error**2
        if ((variance > _SAFE_SQUARES[0]) & (variance < _SAFE_SQUARES[1])).all():
            return spread
        unsafe = ~((variance > _SAFE_SQUARES[0]) & (variance < _SAFE_SQUARES[1])) & self.usable
        scale = np.ones(len(influence))
        scale[unsafe] = np.abs(influence[unsafe]).max(axis=1)
        scale[~(scale > 0)] = 1
        if (scale == 1).all():
            return spread
        spread = self._spread(influence / scale[:, None], signed)
        return SamplingError(spread.error * scale, spread.skew, spread.freedom, spread.tail)

    @np.errstate(all="ignore")
    def spread_for_a_search(self, influence: Floats, signed: bool) -> SamplingError:
        """Far out in the tail, a dozen cosines would find nothing.

        So the error is never below that of an AR(1) series with the same lag-one correlation,
        and in return it gets half the degrees of freedom that such a series is worth.
        """
        spread, way = self.spread(influence, signed), self._ways[0]
        if not isinstance(way, _Stretches) or self._crossed:
            return spread
        scale = np.abs(influence).max(axis=1)
        squares, stretch = way.persistence(influence / scale[:, None])
        error = np.fmax(spread.error, scale * np.sqrt(squares * stretch))
        freedom = np.fmax(spread.freedom, (self.effective / stretch / 2).round())
        return SamplingError(error, spread.skew, freedom)

    def vectors(self, influence: Floats, signed: bool) -> Floats:
        """Two estimates are correlated as these are."""
        pairs = zip(self._ways, self._margins(influence), strict=True)
        return np.hstack([way.vectors(own, self._echo(signed)) for way, own in pairs])

    def _spread(self, influence: Floats, signed: bool) -> SamplingError:
        pairs = zip(self._ways, self._margins(influence), strict=True)
        moments = [way.moments(own, self._echo(signed)) for way, own in pairs]
        if len(moments) == 1:
            (way,), ((variance, skew),) = self._ways, moments
            skew = np.nan_to_num(skew)
            tail = 0.0 if isinstance(way, _Stretches) else skew
            return SamplingError(np.sqrt(variance), skew, way.freedom, tail)
        counted_ways = np.array([way.count > 1 for way in self._ways])
        variances, skews = np.where(counted_ways, np.array(moments).transpose(1, 0, 2), 0)
        twice = np.einsum("gu,gu->g", influence, influence)  # each way holds the cells' own noise
        variance = np.maximum(variances.sum(axis=0) - twice, variances.max(axis=0))
        freedoms = np.array([way.freedom for way in self._ways])
        freedom = variance**2 / (variances**2 / freedoms).sum(axis=0)  # Satterthwaite's
        freedom = np.fmax(freedom, np.where(counted_ways, freedoms, np.inf).min(axis=0))
        skew = np.nan_to_num((np.nan_to_num(skews) * variances**1.5).sum(axis=0) / variance**1.5)
        return SamplingError(np.sqrt(variance), skew.clip(-1, 1), freedom.round(1))

    def _margins(self, cells: Floats) -> list[Floats]:
        if not self._crossed:
            return [cells]
        table = cells.reshape(self._shape)
        return [table.sum(axis=2), table.sum(axis=1)]

    def _echo(self, signed: bool) -> Echo:
        return self._dependence.of_errors if signed else self._dependence.of_misses


def _cosines_for(units: Any) -> Any:
    wanted = np.clip(np.floor(0.4 * units ** (2 / 3)), _FEWEST_COSINES, MOST_COSINES)
    return np.maximum(np.minimum(wanted, units - 1), 1)


@lru_cache(maxsize=512)
def _basis(units: int) -> Floats:
    """The slowest cosines, scaled so that the sum of the squared products is a total's variance."""
    count = int(_cosines_for(units))
    waves = np.cos(np.pi * np.outer(np.arange(1, count + 1), np.arange(units) + 0.5) / units)
    return np.asarray(waves * np.sqrt(2 / count))
