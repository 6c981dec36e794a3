"""Whether the largest misses stand apart from the rest, or are only the end of a long tail.

Both tests take the tail to be Pareto's, which is as long as tails come. The first rests on Rényi's
(1953) result that the scaled gaps between the logarithms of its largest values are exponential.
"""

import numpy as np
from scipy.special import gammainc

from offby.array_types import Floats

MOST_TESTED = 200  # of the largest misses
_FEWEST_TESTED = 15  # and otherwise a fifth of the rows at most, since the rest are no tail
_FEWEST_FOR_A_TAIL = 3
_MOST_OUTLIERS = 20  # each count of outliers up to this is one more test
_SHOULDER = (0.75, 0.95)  # the quantiles from which the tail is extrapolated
_CHANCE = 0.02  # of a false alarm, for each of the two tests


@np.errstate(all="ignore")
def stand_apart(largest: Floats, sampled: Floats, rows: int) -> bool:
    """Whether the largest of some misses are outliers, as even a Pareto tail does not fit them.

    Each miss is an absolute error over the usual one. The `largest` are in falling order, and
    `sampled` are drawn from all the `rows`.
    """
    top = largest[: max(rows // 5, min(rows // 2 + 1, _FEWEST_TESTED))]
    top = top[top > 0]
    return len(top) < _FEWEST_FOR_A_TAIL or _has_a_gap(top) or _is_crowded(top, sampled, rows)


def _has_a_gap(top: Floats) -> bool:
    """Whether a few of the largest values lie far above the next, for a Pareto tail.

    Each of the first scaled gaps is tested against the sum of the later ones.
    """
    gaps = np.arange(1, len(top)) * np.log(top[:-1] / top[1:])
    tried = int(np.clip(len(gaps) // 5, 1, _MOST_OUTLIERS))
    p_values = (1 + gaps[:tried] / gaps[tried:].sum()) ** -(len(gaps) - tried)
    priors = 1 / np.arange(1, tried + 1)  # the fewer the rows, the likelier a fault
    return bool((p_values < _CHANCE * priors / priors.sum()).any())


def _is_crowded(top: Floats, sampled: Floats, rows: int) -> bool:
    """Whether more values lie far out than a Pareto tail through two quantiles would put there.

    It sees outliers that are too many, or too spread out, to leave a gap.
    """
    inner, outer = np.quantile(sampled, _SHOULDER)
    share_past_inner, share_past_outer = 1 - np.array(_SHOULDER)
    # The inverse of Pareto's index, which is then raised by its standard error.
    slope = np.log(outer / inner) / np.log(share_past_inner / share_past_outer)
    slope *= 1 + 1 / np.sqrt((share_past_inner - share_past_outer) * len(sampled))
    far = top[top > outer]
    expected_counts = rows * share_past_outer * (far / outer) ** (-1 / slope)
    p_values = gammainc(np.arange(1, len(far) + 1), expected_counts)  # Poisson's: so many or more
    return bool(slope > 0 and len(far) and _MOST_OUTLIERS * p_values.min() < _CHANCE)
