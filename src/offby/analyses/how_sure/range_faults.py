"""Findings that a model's ranges do not hold as often as they say: overall, or in some rows."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from offby.analyses.how_sure.miscoverage import (
    ALPHA_DIVISOR_IN_GROUPS,
    ALPHA_DIVISOR_OVERALL,
    GroupCoverage,
    miscoverage_scores,
    sides_to_test,
)
from offby.analyses.measured.model import DiagnosedModel
from offby.array_types import Floats
from offby.claims.ranges import crossed_quantiles, narrow_range, wide_range
from offby.groups import BANDS
from offby.results import Finding, Range, Scores, Segment

_LEAST_IMPORTANCE_OF_CROSSING = 0.02


class _Miscoverage(NamedTuple):
    """Some groups in which a range was tested, of which at least one failed."""

    groups: GroupCoverage
    scores: Floats  # how far each is off, in standard errors; 0 for those that passed


def find_range_faults(
    model: DiagnosedModel, ranges: tuple[Range, ...], crossed_rows: int, tables: list[Scores]
) -> Iterator[Finding]:
    """A model's findings of crossed quantiles, and of ranges that are too narrow or too wide.

    On each side it gives the surest fault over all rows or, failing that, the surest in a band
    and the surest in a segment. `tables` hold the estimates by segment.
    """
    if crossed_rows:
        importance = _LEAST_IMPORTANCE_OF_CROSSING + crossed_rows / model.rows.size / 4
        yield crossed_quantiles.finding(model.name, {"rows": int(crossed_rows)}, importance)

    by_level = {stated.level: stated for stated in ranges if stated.level is not None}
    in_all_rows, in_bands, in_segments = [], [], []
    for level, stated in by_level.items():
        in_all_rows.append(GroupCoverage.of_estimates(level, [stated.coverage]))
        if len(stated.bands) > 1:
            in_bands.append(GroupCoverage.of_estimates(level, stated.bands))
        metric = stated.coverage.metric
        for table in tables:
            if metric in table.metrics:
                in_segments.append(GroupCoverage.of_table(level, table, model.name, metric))

    for side in sides_to_test(model, ranges):
        faults = [_surest(model, in_all_rows, side, ALPHA_DIVISOR_OVERALL)]
        if faults[0] is None:
            faults = [
                _surest(model, in_bands, side, ALPHA_DIVISOR_IN_GROUPS),
                _surest(model, in_segments, side, ALPHA_DIVISOR_IN_GROUPS),
            ]
        for fault in filter(None, faults):
            yield _finding(model, by_level[fault.groups.level], fault)


def _surest(
    model: DiagnosedModel, searched: list[GroupCoverage], side: int, alpha_divisor: int
) -> _Miscoverage | None:
    """Of some sets of groups, the one with the group that is most surely off on a side, if any."""
    faults = []
    for groups in searched:
        scores = miscoverage_scores(
            model, groups, side, alpha_divisor=alpha_divisor, searches=len(searched)
        )
        if scores.any():
            faults.append(_Miscoverage(groups, scores))
    return max(faults, key=lambda fault: fault.scores.max(), default=None)


def _finding(model: DiagnosedModel, faulty_range: Range, fault: _Miscoverage) -> Finding:
    """The `narrow-range` or `wide-range` finding about the group that is most surely off."""
    groups, scores = fault
    failed = np.argsort(-scores, kind="stable")[: np.count_nonzero(scores)].tolist()
    worst = failed[0]
    level, coverage, rows = groups.level, float(groups.value[worst]), int(groups.rows[worst])
    segment = groups.segment(worst)
    numbers: dict[str, Any] = {
        "level": level,
        "rows": rows,
        "coverage": coverage,
        "low": float(groups.low[worst]),
        "high": float(groups.high[worst]),
        "overall": faulty_range.coverage.value or 0.0,
        "fifth": outer_fifth(faulty_range, segment),
        "side": _side_of_most_misses(faulty_range),
    }
    is_of_a_key = bool(segment) and "prediction" not in segment  # not all rows, and not a band
    if is_of_a_key:
        numbers |= {"segments": [groups.segment(place) for place in failed], "of": len(scores)}
    # The share of the rows, times how far off the rate of misses is. Too wide does less harm.
    stake = rows / model.rows.size * min(abs(coverage - level) / (1 - level), 2)
    if coverage < level:
        return narrow_range.finding(model.name, numbers, stake / 2, segment)
    return wide_range.finding(model.name, numbers, stake / 8, segment)


def _side_of_most_misses(model_range: Range) -> str | None:
    """The side of a range where over twice as many actual values lie as on the other, if any."""
    if model_range.above > 2 * model_range.below:
        return "above"
    if model_range.below > 2 * model_range.above:
        return "below"
    return None


def outer_fifth(model_range: Range, segment: Segment) -> str | None:
    """The word for a segment that is the "lowest" or "highest" of five bands of the prediction."""
    bands = [band.segment for band in model_range.bands]
    if len(bands) != BANDS or segment not in bands:
        return None
    return {0: "lowest", BANDS - 1: "highest"}.get(bands.index(segment))
