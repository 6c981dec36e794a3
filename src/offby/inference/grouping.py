"""Whether the gap between two models differs from group to group of a label column."""

from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc

from offby.array_types import Floats, Hashes
from offby.groups import Identifier
from offby.predictions import Predictions
from offby.scan.batch import effective_count
from offby.scan.queries import models_of

_FEWEST_GROUPS = 5  # Fewer are kinds of case, and no sample of groups
_CHANCE = 0.005
_DESIGN_EFFECT = 1.5


class Related(NamedTuple):
    group: Identifier
    pairs: frozenset[tuple[str, str]]  # of models, in both orders


def related_groups(predictions: Predictions) -> Related | None:
    """Of the schema's groups, the one that most raises a gap's variance, if any surely does."""
    groups, models = predictions.schema.groups, predictions.setup.models
    if not groups or len(models) < 2:
        return None
    samples = (data.sample() for data in models_of(predictions))
    misses = np.abs([batch.weighted(batch.error) for batch in samples])
    drawn, rows = predictions.store.sample, len(predictions)
    effects = {group: _design_effects(group.hashes(drawn), misses, rows) for group in groups}
    largest = max(effects, key=lambda group: effects[group].max())
    pairs = [(models[a], models[b]) for a, b in np.argwhere(effects[largest] > _DESIGN_EFFECT)]
    return Related(largest, frozenset(pairs)) if pairs else None


@np.errstate(all="ignore")
def _design_effects(hashes: Hashes, misses: Floats, rows: int) -> Floats:
    """Kish's, for each pair of models, from a one-way analysis of variance of their gap.

    `misses` are by model and sampled row. An effect is 0 unless its F test is sure.
    """
    _, groups, sizes = np.unique(hashes, return_inverse=True, return_counts=True)
    count, sampled = len(sizes), len(hashes)
    worth = effective_count(sizes.astype(np.float64))
    if np.count_nonzero(sizes > 1) < _FEWEST_GROUPS or worth < _FEWEST_GROUPS - 1:
        return np.zeros((len(misses), len(misses)))

    def of_gaps(values: Floats) -> Floats:
        """The sum of squares of each pair's difference."""
        products = values @ values.T
        return np.asarray(np.add.outer(np.diag(products), np.diag(products)) - 2 * products)

    gaps = (misses - misses[0]) / misses.max()
    gaps -= gaps.mean(axis=1, keepdims=True)
    means = np.array([np.bincount(groups, own) / sizes for own in gaps])
    between = of_gaps(means * np.sqrt(sizes)) / (count - 1)
    within = of_gaps(gaps - means[:, groups]).clip(min=0) / (sampled - count)
    is_sure = (between > 1e-20) & (fdtrc(count - 1, sampled - count, between / within) < _CHANCE)
    size = (sampled - (sizes**2.0).sum() / sampled) / (count - 1)
    fellows = (sizes * (sizes - 1.0)).sum() / sampled * rows / sampled  # of a row, in its group
    return np.where(is_sure, 1 + fellows * (between - within) / (between + (size - 1) * within), 0)
