"""Whether the gap between two models differs from group to group of a label column.

Where it does, a verdict on the two must allow for which groups happen to be in the rows.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc

from offby.array_types import Floats, Hashes
from offby.groups import Identifier
from offby.predictions import Predictions
from offby.scan.batch import effective_count
from offby.scan.queries import models_of

_FEWEST_GROUPS = 5  # fewer are kinds of case, and no sample of groups
_SIGNIFICANCE = 0.005  # of the F test
_MATERIAL_DESIGN_EFFECT = 1.5
_SQUARED_ROUNDING = 1e-20


class RelatedGroups(NamedTuple):
    """A label column, and the pairs of models whose gap in absolute error differs by it."""

    group: Identifier
    pairs: frozenset[tuple[str, str]]  # in both orders


def related_groups(predictions: Predictions) -> RelatedGroups | None:
    """The label column that most raises the variance of a gap between models, if any surely does.

    It is judged on the sample, among the schema's `groups`.
    """
    columns, models = predictions.schema.groups, predictions.setup.models
    if not columns or len(models) < 2:
        return None
    batches = (model.sample() for model in models_of(predictions))
    misses = np.abs([batch.weighted(batch.error) for batch in batches])
    sample, rows = predictions.store.sample, len(predictions)
    effects = {column: _design_effects(column.hashes(sample), misses, rows) for column in columns}
    strongest = max(effects, key=lambda column: effects[column].max())
    affected = np.argwhere(effects[strongest] > _MATERIAL_DESIGN_EFFECT)
    pairs = frozenset((models[first], models[second]) for first, second in affected)
    return RelatedGroups(strongest, pairs) if pairs else None


@np.errstate(all="ignore")
def _design_effects(hashes: Hashes, misses: Floats, rows: int) -> Floats:
    """Kish's design effect for each pair of models: how many times the groups raise its variance.

    It comes from a one-way analysis of variance of the pair's gap, and is 0 unless the F test is
    sure. `misses` are absolute errors by model and sampled row, and `rows` counts all the rows.
    """
    _, groups, sizes = np.unique(hashes, return_inverse=True, return_counts=True)
    group_count, sampled = len(sizes), len(hashes)
    effective_groups = effective_count(sizes.astype(np.float64))
    if np.count_nonzero(sizes > 1) < _FEWEST_GROUPS or effective_groups < _FEWEST_GROUPS - 1:
        return np.zeros((len(misses), len(misses)))

    gaps = (misses - misses[0]) / misses.max()
    gaps -= gaps.mean(axis=1, keepdims=True)
    group_means = np.array([np.bincount(groups, model_gaps) / sizes for model_gaps in gaps])
    # The mean squares between groups and within them.
    between_freedom, within_freedom = group_count - 1, sampled - group_count
    between = _squared_distances(group_means * np.sqrt(sizes)) / between_freedom
    within = _squared_distances(gaps - group_means[:, groups]).clip(min=0) / within_freedom
    p_values = fdtrc(between_freedom, within_freedom, between / within)
    is_sure = (between > _SQUARED_ROUNDING) & (p_values < _SIGNIFICANCE)

    # The effect is 1 + (the other rows in a row's group) × (the intraclass correlation).
    typical_size = (sampled - (sizes**2.0).sum() / sampled) / between_freedom
    other_rows = (sizes * (sizes - 1.0)).sum() / sampled * rows / sampled
    effects = 1 + other_rows * (between - within) / (between + (typical_size - 1) * within)
    return np.where(is_sure, effects, 0)


def _squared_distances(lines: Floats) -> Floats:
    """The sum of squared differences between each pair of lines, from one matrix product."""
    products = lines @ lines.T
    return np.asarray(np.add.outer(np.diag(products), np.diag(products)) - 2 * products)
