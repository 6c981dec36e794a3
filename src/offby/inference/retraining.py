"""Designs for verdicts that allow for more than the choice of rows: folds, seeds and groups.

Each stands in for a `Design` in a comparison over all rows, so its arrays hold one group.
"""

from dataclasses import dataclass, replace

import numpy as np

from offby.array_types import Floats
from offby.inference.design import Design, SamplingError, t_critical

FEWEST_SPLITS = 2


@dataclass(frozen=True)
class Splits:
    """Splits of cross-validation as the units: Nadeau and Bengio's (2003) corrected resampled t.

    In place of influences it takes the metric's value in each split. It ignores `signed`.
    """

    count: int
    test_ratio: float  # of a split's test rows to its training rows
    confidence: float

    def error_vectors(self, values: Floats, signed: bool = False) -> Floats:
        """The splits' deviations from their mean, scaled so that the length is the standard error.

        `test_ratio` adds the variance that splits hide by sharing their training rows.
        """
        variance_factor = (1 / self.count + self.test_ratio) / (self.count - 1)
        vectors: Floats = (values - values.mean()) * np.sqrt(variance_factor)
        return vectors

    def sampling_error(self, values: Floats, signed: bool = False) -> SamplingError:
        """The sampling error of the mean over the splits, with no skew."""
        error = np.linalg.norm(self.error_vectors(values), axis=1)
        return SamplingError(error, skew=np.zeros(1), freedom=np.array([self.count - 1.0]))


@dataclass(frozen=True)
class Layered:
    """A design of the rows' usual units and other groupings, none of which may narrow an interval.

    Of `rows` and `groups`, the one with the widest interval counts. The variance between `seeds`
    is then added, with Satterthwaite's degrees of freedom (Sellam and others, 2022). An influence
    has the units of each design in turn.
    """

    rows: Design
    groups: tuple[Design, ...]  # by cutoff, or by a label column
    seeds: Design | None  # with each fit as a unit

    @property
    def confidence(self) -> float:
        """The level of the intervals, which all the layers share."""
        return self.rows.confidence

    def _layers(self, influence: Floats) -> list[tuple[Design, Floats]]:
        """Each design with its own columns of the influence: the rows first, and any seeds last."""
        designs = [self.rows, *self.groups]
        if self.seeds:
            designs.append(self.seeds)
        edges = np.cumsum([design.weights.shape[1] for design in designs])[:-1]
        return list(zip(designs, np.hsplit(influence, edges), strict=True))

    def error_vectors(self, influence: Floats, signed: bool) -> Floats:
        """All the layers' vectors end to end, which show how two estimates are correlated."""
        layers = self._layers(influence)
        return np.hstack([design.error_vectors(columns, signed) for design, columns in layers])

    @np.errstate(all="ignore")
    def sampling_error(self, influence: Floats, signed: bool = False) -> SamplingError:
        """The widest grouping's sampling error plus the seeds'. It is NaN if any layer has none."""
        layers = [
            design.sampling_error(columns, signed) for design, columns in self._layers(influence)
        ]
        if not (
            self.rows.usable.all() and np.isfinite([layer.standard_error for layer in layers]).all()
        ):
            return SamplingError(
                standard_error=np.full(1, np.nan), skew=np.zeros(1), freedom=np.ones(1)
            )
        # One group with most of the weight still leaves one degree of freedom.
        layers = [replace(layer, freedom=np.maximum(layer.freedom, 1)) for layer in layers]
        seeds = layers.pop() if self.seeds else None

        def half_width(layer: SamplingError) -> float:
            return (layer.standard_error * t_critical(layer.freedom, self.rows.alpha / 2)).item()

        widest = max(layers, key=half_width)
        skew = widest.skew if widest is layers[0] else np.zeros(1)  # a few groups cannot show one
        if seeds is None or not seeds.standard_error.any():
            return SamplingError(widest.standard_error, skew, widest.freedom)
        error = np.hypot(widest.standard_error, seeds.standard_error)
        freedom = 1 / sum(
            (layer.standard_error / error) ** 4 / layer.freedom for layer in (widest, seeds)
        )
        return SamplingError(
            error, skew * (widest.standard_error / error) ** 3, np.round(freedom, 1)
        )
