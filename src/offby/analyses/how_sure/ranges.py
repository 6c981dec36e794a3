"""Whether a model's ranges hold as often as they say: overall, by band and by segment."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.special import betainc, ndtri

from offby.analyses.measured.model import FEWEST_ROWS, DiagnosedModel
from offby.analyses.where.bands import PredictionBands
from offby.array_types import Floats
from offby.claims.ranges import crossed_quantiles, narrow_range, range_verdict, wide_range
from offby.groups import BANDS
from offby.inference.intervals import of_totals
from offby.metrics import ranges
from offby.metrics.definition import Mean, Rows, Term, central_levels
from offby.results import Estimate, Finding, Range, Scores, Segment
from offby.results.profile import RangeVerdict
from offby.scan.queries import ModelRows, Steps
from offby.scan.totals import TermTotals, count

_LEAST_GAP = 0.02
_MOST_LEVELS_TRIED = 3  # more are so alike that they add few false alarms


@dataclass(frozen=True, eq=False)
class _Places:
    """The coverage of one range in some groups of rows."""

    level: float
    value: Floats
    low: Floats
    high: Floats
    rows: Any
    segments: Any  # gives a group's segment, by its place

    @classmethod
    def of(cls, level: float, found: list[Estimate]) -> "_Places":
        figures = np.array([(e.value, e.low, e.high, e.n) for e in found], np.float64).T
        return cls(level, *figures, lambda at: found[at].segment)  # type: ignore[call-arg]


def covered_terms(data: ModelRows) -> list[Term]:
    recipes = (ranges.coverage(level).recipe for level in central_levels(data.extras))
    return [recipe.terms[0] for recipe in recipes if isinstance(recipe, Mean)]  # type: ignore[misc]


def range_totals(case: DiagnosedModel) -> Steps[tuple[Floats, int]]:
    """By range, the totals of rows covered, under and over, and of the width; and rows crossed."""
    levels = central_levels(case.data.extras)
    if not levels and not case.sample.levels:
        return np.empty((0, 4, 0)), 0
    wanted: list[Any] = [
        term
        for level, covered in zip(levels, covered_terms(case.data), strict=True)
        for term in (covered, *(partial(own, level) for own in (_under, _over, ranges.width_of)))
    ]
    sums, crossed = yield case.data.ask(
        TermTotals(tuple(wanted), case.overall.units), count(_crossed)
    )
    return sums[:-1].reshape(len(levels), 4, sums.shape[1]), crossed


def ranges_of(
    case: DiagnosedModel, sums: Floats, bands: PredictionBands | None
) -> tuple[Range, ...]:
    found, design = [], case.overall.design
    levels = central_levels(case.data.extras)
    for level, term, own in zip(levels, covered_terms(case.data), sums, strict=True):
        metric, (_, under, over, width) = ranges.coverage(level), own.sum(1) / design.total[0]
        coverage = of_totals(metric, own[:1], design)
        overall = coverage.estimate(case.model, metric.key, {}, case.data.size)
        by_band = tuple(bands.estimates(metric, term)) if bands else ()
        finite_width = float(width) if np.isfinite(width) else None
        found.append(Range(level, overall, finite_width, float(under), float(over), by_band))
    return tuple(replace(own, verdict=_verdict(case, own, found)) for own in found)


def _verdict(case: DiagnosedModel, own: Range, every: list[Range]) -> RangeVerdict | None:
    if own.level is None:
        return None
    sides, levels = _sides(case, every), sum(other.level is not None for other in every)
    for side in sides:
        if _scores(case, _Places.of(own.level, [own.coverage]), side, 2, levels).any():
            return "too narrow" if side < 0 else "too wide"
    room = min(range_verdict.least, max(_LEAST_GAP, (1 - own.level) / 2))
    is_wide_enough = (own.coverage.low or 0) >= own.level - room
    is_narrow_enough = 1 not in sides or (own.coverage.high or 1) <= own.level + room
    return "sound" if is_wide_enough and is_narrow_enough else "too few rows to tell"


def _sides(case: DiagnosedModel, every: Iterable[Range]) -> tuple[int, ...]:
    """Counts often lie on an end of their range, and then a sound one covers more than it says."""
    sample = case.sample
    ends = [end for own in every if own.level is not None for end in sample.range(own.level)]
    has_ties = bool(ends) and np.mean(np.equal(ends, sample.actual).any(axis=0)) > _LEAST_GAP / 2
    return (-1,) if has_ties else (-1, 1)


def find_range_faults(
    case: DiagnosedModel, found: tuple[Range, ...], crossed: int, tables: list[Scores]
) -> Iterator[Finding]:
    """Of each kind, the surest overall. Failing that, the surest band and the surest segment."""
    if crossed:
        importance = 0.02 + crossed / case.data.size / 4
        yield crossed_quantiles.found(case.model, {"rows": int(crossed)}, importance)
    stated = {own.level: own for own in found if own.level is not None}
    whole = [_Places.of(level, [own.coverage]) for level, own in stated.items()]
    bands = [_Places.of(level, [*own.bands]) for level, own in stated.items() if len(own.bands) > 1]
    segments = [
        _Places(
            level,
            *(table.column(f, case.model, own.coverage.metric) for f in ("value", "low", "high")),  # type: ignore[call-arg]
            table.n,
            table.segment,
        )
        for level, own in stated.items()
        for table in tables
        if own.coverage.metric in table.metrics
    ]
    for side in _sides(case, found):
        overall = _surest(case, whole, side, 2)
        parts = [] if overall else [_surest(case, places, side, 4) for places in (bands, segments)]
        for places, scores in filter(None, [overall, *parts]):
            yield _finding(case, stated[places.level], places, scores)


def _surest(
    case: DiagnosedModel, tables: list[_Places], side: int, share: int
) -> tuple[_Places, Floats] | None:
    scored = [(own, _scores(case, own, side, share, len(tables))) for own in tables]
    return max((own for own in scored if own[1].any()), key=lambda own: own[1].max(), default=None)


@np.errstate(all="ignore")
def _scores(case: DiagnosedModel, places: _Places, side: int, share: int, tried: int) -> Floats:
    """How far each group's coverage is off, in standard errors; 0 unless that is sure and material.

    `side` is -1 for too little coverage. The `tried` searches get one `share` of the false alarms.
    """
    alpha, level, value = case.overall.design.alpha, places.level, places.value
    searches = 2 * share * min(tried, _MOST_LEVELS_TRIED) * len(value) * len(case.overall.data)
    misses, gap = (1 - value) / (1 - level), side * (value - level)
    is_material = misses >= narrow_range.least if side < 0 else misses <= wide_range.least
    is_material = (is_material & (gap >= _LEAST_GAP)) | (gap >= range_verdict.least)
    # The interval tells how many independent rows these are worth, for an exact binomial test.
    variance = np.maximum(value * (1 - value), 1 / places.rows)
    error = (places.high - value if side < 0 else value - places.low) / -ndtri(alpha / 2)
    rows = np.minimum(places.rows, variance / error**2)
    hits, rest = (value * rows, (1 - value) * rows)[::side]
    chance = betainc(np.maximum(hits, 1e-9), rest + 1, level if side > 0 else 1 - level)
    is_sure = is_material & (chance < alpha / searches) & (places.rows >= FEWEST_ROWS)
    return np.where(is_sure, gap * np.sqrt(places.rows / (level * (1 - level))), 0)


def _finding(case: DiagnosedModel, whole: Range, places: _Places, scores: Floats) -> Finding:
    at, *others = np.argsort(-scores, kind="stable")[: np.count_nonzero(scores)].tolist()
    level, held, rows = places.level, float(places.value[at]), int(places.rows[at])
    segment: Segment = places.segments(at)
    sides = {"above": whole.above > 2 * whole.below, "below": whole.below > 2 * whole.above}
    numbers: dict[str, Any] = {"level": level, "rows": rows, "coverage": held}
    numbers |= {"low": float(places.low[at]), "high": float(places.high[at])}
    numbers |= {"overall": whole.coverage.value or 0.0, "fifth": fifth_of(whole, segment)}
    numbers |= {"side": next((side for side, holds in sides.items() if holds), None)}
    if segment and "prediction" not in segment:
        numbers |= {"segments": [*map(places.segments, [at, *others])], "of": len(scores)}
    stake = rows / case.data.size * min(abs(held - level) / (1 - level), 2)
    if held < level:
        return narrow_range.found(case.model, numbers, stake / 2, segment)
    return wide_range.found(case.model, numbers, stake / 8, segment)


def fifth_of(whole: Range, segment: Segment) -> str | None:
    """Whether a band is the lowest or the highest of five."""
    bands = [band.segment for band in whole.bands]
    if len(bands) != BANDS or segment not in bands:
        return None
    return {0: "lowest", BANDS - 1: "highest"}.get(bands.index(segment))


def _under(level: float | None, rows: Rows) -> Any:
    return rows.actual < rows.range(level)[0]


def _over(level: float | None, rows: Rows) -> Any:
    return rows.actual > rows.range(level)[1]


def _crossed(rows: Rows) -> Any:
    columns = [rows.columns[level] for level in rows.levels] or list(rows.range(None))
    crossed = np.zeros(len(rows.actual), bool)
    for lower, higher in pairwise(columns):
        crossed |= lower > higher
    return crossed
