"""Designs for verdicts that allow for more than the choice of rows: folds, seeds and groups."""

from dataclasses import dataclass, replace

import numpy as np

from offby.array_types import Floats
from offby.inference.design import Design, SamplingError, t_critical

FEWEST_SPLITS = 2


@dataclass(frozen=True)
class Splits:
    """Splits of cross-validation as the units: Nadeau and Bengio's corrected resampled t."""

    count: int
    test_ratio: float  # of a split's test rows to its training rows
    confidence: float

    def vectors(self, values: Floats, signed: bool = False) -> Floats:
        share = (1 / self.count + self.test_ratio) / (self.count - 1)
        vectors: Floats = (values - values.mean()) * np.sqrt(share)
        return vectors

    def spread(self, values: Floats, signed: bool = False) -> SamplingError:
        error = np.linalg.norm(self.vectors(values), axis=1)
        return SamplingError(error, np.zeros(1), np.array([self.count - 1.0]))


@dataclass(frozen=True)
class Layered:
    """The rows' own units, and other ways to group them, none of which may narrow an interval.

    Of `rows` and `groups`, the one with the widest interval counts. The variance between `seeds`
    is then added, with Satterthwaite's degrees of freedom (Sellam and others, 2022). An influence
    has the units of each design in turn.
    """

    rows: Design
    groups: tuple[Design, ...]
    seeds: Design | None

    @property
    def confidence(self) -> float:
        return self.rows.confidence

    def _pieces(self, influence: Floats) -> list[tuple[Design, Floats]]:
        designs = [self.rows, *self.groups, *filter(None, [self.seeds])]
        edges = np.cumsum([design.weights.shape[1] for design in designs])[:-1]
        return list(zip(designs, np.hsplit(influence, edges), strict=True))

    def vectors(self, influence: Floats, signed: bool) -> Floats:
        return np.hstack([design.vectors(own, signed) for design, own in self._pieces(influence)])

    @np.errstate(all="ignore")
    def spread(self, influence: Floats, signed: bool = False) -> SamplingError:
        spreads = [design.spread(own, signed) for design, own in self._pieces(influence)]
        if not (self.rows.usable.all() and np.isfinite([own.error for own in spreads]).all()):
            return SamplingError(np.full(1, np.nan), np.zeros(1), np.ones(1))
        # One group with most of the weight still leaves one degree of freedom.
        spreads = [replace(own, freedom=np.maximum(own.freedom, 1)) for own in spreads]
        seeds = spreads.pop() if self.seeds else None
        tail = self.rows.alpha / 2
        widest = max(spreads, key=lambda own: (own.error * t_critical(own.freedom, tail)).item())
        skew = widest.skew * (widest is spreads[0])  # a few groups cannot show one
        if seeds is None or not seeds.error.any():
            return SamplingError(widest.error, skew, widest.freedom)
        error = np.hypot(widest.error, seeds.error)
        freedom = 1 / sum((own.error / error) ** 4 / own.freedom for own in (widest, seeds))
        return SamplingError(error, skew * (widest.error / error) ** 3, np.round(freedom, 1))
