"""Whether the gap between models differs from group to group of a label column."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import fdtrc

from offby.groups import Identifier
from offby.predictions import Predictions
from offby.scan.queries import models_of

_FEWEST_GROUPS = 6
_CHANCE = 0.005
_DESIGN_EFFECT = 1.5
_MOST_MODELS = 10


def related_groups(predictions: Predictions) -> Identifier | None:
    """Of the schema's groups, the one that most raises a gap's variance, if any surely does."""
    groups = predictions.schema.groups
    if not groups or len(predictions.schema.models) < 2:
        return None
    samples = [data.sample() for data in models_of(predictions)[:_MOST_MODELS]]
    misses = np.abs([batch.weighted(batch.error) for batch in samples])
    drawn, gaps = predictions.store.sample, misses[1:] - misses[0]
    effects = {own: _design_effect(own.hashes(drawn), gaps, len(predictions)) for own in groups}
    largest = max(effects, key=effects.__getitem__)
    return largest if effects[largest] > _DESIGN_EFFECT else None


@np.errstate(all="ignore")
def _design_effect(hashes: NDArray[np.uint64], gaps: NDArray[np.float64], rows: int) -> float:
    """Kish's, from a one-way analysis of variance of a sample. 0 unless its F test is sure."""
    _, groups, sizes = np.unique(hashes, return_inverse=True, return_counts=True)
    count, sampled = len(sizes), len(hashes)
    if np.count_nonzero(sizes > 1) < _FEWEST_GROUPS:
        return 0
    fellows = (sizes * (sizes - 1.0)).sum() / sampled * rows / sampled  # of a row, in its group
    size = (sampled - (sizes**2.0).sum() / sampled) / (count - 1)
    effects = [0.0]
    for gap in gaps / np.abs(gaps).max(axis=1, keepdims=True):
        means = np.bincount(groups, gap) / sizes
        between = (sizes * (means - gap.mean()) ** 2).sum() / (count - 1)
        within = ((gap - means[groups]) ** 2).sum() / (sampled - count)
        if between > 1e-20 and fdtrc(count - 1, sampled - count, between / within) < _CHANCE:
            effects.append(1 + fellows * (between - within) / (between + (size - 1) * within))
    return max(effects)
