"""Whether the largest misses stand apart from the rest, or are only the end of a long tail.

Both tests take the tail to be Pareto's, which is as long as tails come. The first rests on Rényi's
(1953) result that the scaled gaps between the logarithms of its largest values are exponential.
"""

import numpy as np
from scipy.special import gammainc

from offby.array_types import Floats

LARGEST = 200  # of the misses, those that are tested
_FEWEST = 15  # and otherwise a fifth of the rows at most, since the rest are no tail
_MOST_APART = 20
_SHOULDER = (0.75, 0.95)
_CHANCE = 0.02  # for each test


@np.errstate(all="ignore")
def stand_apart(largest: Floats, sampled: Floats, rows: int) -> bool:
    """Of relative misses: the `largest`, falling, and some `sampled` from all the `rows`."""
    top = largest[: max(rows // 5, min(rows // 2 + 1, _FEWEST))]
    top = top[top > 0]
    return len(top) < 3 or _has_a_gap(top) or _is_crowded(top, sampled, rows)


def _has_a_gap(top: Floats) -> bool:
    """Whether a few values lie far above the next."""
    gaps = np.arange(1, len(top)) * np.log(top[:-1] / top[1:])
    tried = int(np.clip(len(gaps) // 5, 1, _MOST_APART))
    chances = (1 + gaps[:tried] / gaps[tried:].sum()) ** -(len(gaps) - tried)
    shares = 1 / np.arange(1, tried + 1)  # the fewer the rows, the likelier a fault
    return bool((chances < _CHANCE * shares / shares.sum()).any())


def _is_crowded(top: Floats, sampled: Floats, rows: int) -> bool:
    """Whether more values lie far out than the tail's shoulder would put there."""
    (inner, outer), (beyond_inner, beyond_outer) = (
        np.quantile(sampled, _SHOULDER),
        1 - np.array(_SHOULDER),
    )
    slope = np.log(outer / inner) / np.log(beyond_inner / beyond_outer)
    slope *= 1 + 1 / np.sqrt((beyond_inner - beyond_outer) * len(sampled))  # its standard error
    far = top[top > outer]
    expected = rows * beyond_outer * (far / outer) ** (-1 / slope)
    chances = gammainc(np.arange(1, len(far) + 1), expected)  # Poisson's, of so many or more
    return bool(slope > 0 and len(far) and _MOST_APART * chances.min() < _CHANCE)
