"""The test of whether a range's coverage is off its stated level, in each of some groups."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import betainc, ndtri

from offby.analyses.measured.model import FEWEST_ROWS, DiagnosedModel
from offby.array_types import Floats, Numbers
from offby.claims.ranges import narrow_range, range_verdict, wide_range
from offby.results import Estimate, Range, Scores, Segment

TOO_NARROW, TOO_WIDE = -1, 1  # the sides: the sign of the coverage minus the level
LEAST_GAP = 0.02  # between the coverage and the level, for that to matter
# All rows get one part in 2 of the false alarms, and the bands and the segments one in 4 each.
ALPHA_DIVISOR_OVERALL, ALPHA_DIVISOR_IN_GROUPS = 2, 4
_MOST_SEARCHES_COUNTED = 3  # more levels are so alike that they add few false alarms
_NEARLY_NONE = 1e-9  # rows, as the beta function takes no count of 0


@dataclass(frozen=True, eq=False)
class GroupCoverage:
    """The coverage of one range in some groups of rows, with the ends of its interval."""

    level: float  # the coverage that the range states
    value: Floats
    low: Floats
    high: Floats
    rows: Numbers
    segment: Callable[[int], Segment]  # a group's labels, by its place

    @classmethod
    def of_estimates(cls, level: float, estimates: Sequence[Estimate]) -> "GroupCoverage":
        """The coverage in all rows or in each band, from an estimate for each group."""
        figures = np.array([(e.value, e.low, e.high, e.n) for e in estimates], np.float64)
        value, low, high, rows = figures.T
        return cls(level, value, low, high, rows, segment=lambda place: estimates[place].segment)

    @classmethod
    def of_table(cls, level: float, table: Scores, model: str, metric: str) -> "GroupCoverage":
        """The coverage in each segment of a key, from that key's table of estimates."""
        value, low, high = (table.column(name, model, metric) for name in ("value", "low", "high"))
        return cls(level, value, low, high, rows=table.n, segment=table.segment)


def sides_to_test(model: DiagnosedModel, ranges: Iterable[Range]) -> tuple[int, ...]:
    """The ways in which a model's ranges can be faulted: too narrow, and mostly too wide as well.

    Counts often lie on an end of their range, and then a sound one covers more than it says.
    """
    sample, ends = model.sample, []
    for model_range in ranges:
        if model_range.level is not None:
            ends += [*sample.range(model_range.level)]
    share_on_an_end = np.mean(np.equal(ends, sample.actual).any(axis=0)) if ends else 0
    return (TOO_NARROW,) if share_on_an_end > LEAST_GAP / 2 else (TOO_NARROW, TOO_WIDE)


@np.errstate(all="ignore")
def miscoverage_scores(
    model: DiagnosedModel, groups: GroupCoverage, side: int, *, alpha_divisor: int, searches: int
) -> Floats:
    """How far each group's coverage is off, in standard errors; 0 unless that is sure and material.

    It is an exact binomial test on one `side`. The `searches` of this kind share one part in
    `alpha_divisor` of the false alarms, by Bonferroni's rule over sides, groups and models.
    """
    alpha, level, coverage = model.overall.design.alpha, groups.level, groups.value
    gap = side * (coverage - level)
    miss_ratio = (1 - coverage) / (1 - level)  # of the rows outside, to those that the level allows
    if side == TOO_NARROW:
        is_out_of_proportion = miss_ratio >= narrow_range.threshold
    else:
        is_out_of_proportion = miss_ratio <= wide_range.threshold
    is_material = (is_out_of_proportion & (gap >= LEAST_GAP)) | (gap >= range_verdict.threshold)

    searches = min(searches, _MOST_SEARCHES_COUNTED)
    tests = 2 * alpha_divisor * searches * len(coverage) * len(model.overall.rows_by_model)
    is_sure = _binomial_p_values(groups, side, alpha) < alpha / tests
    is_off = is_material & is_sure & (groups.rows >= FEWEST_ROWS)
    return np.where(is_off, gap * np.sqrt(groups.rows / (level * (1 - level))), 0)


def _binomial_p_values(groups: GroupCoverage, side: int, alpha: float) -> Floats:
    """The chance that a sound range's coverage would be as far off on one side, in each group.

    Rows may be weighted or related, so the width of the coverage's interval, at `alpha`, tells
    how many independent rows they are worth.
    """
    level, coverage = groups.level, groups.value
    row_variance = np.maximum(coverage * (1 - coverage), 1 / groups.rows)
    reach = groups.high - coverage if side == TOO_NARROW else coverage - groups.low
    standard_error = reach / -ndtri(alpha / 2)
    effective_rows = np.minimum(groups.rows, row_variance / standard_error**2)
    inside, outside = coverage * effective_rows, (1 - coverage) * effective_rows
    if side == TOO_NARROW:
        too_many, others, stated_share = outside, inside, 1 - level
    else:
        too_many, others, stated_share = inside, outside, level
    chances: Floats = betainc(np.maximum(too_many, _NEARLY_NONE), others + 1, stated_share)
    return chances
