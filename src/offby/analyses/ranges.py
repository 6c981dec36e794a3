"""Whether a model's ranges hold as often as they say: overall, by band and by segment."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.special import betainc, ndtri

from offby import wording
from offby.analyses.bands import Banded
from offby.analyses.case import FEWEST_ROWS, Case
from offby.errors import counted
from offby.inference.intervals import of_totals
from offby.metrics import ranges
from offby.metrics.definition import Floats, Mean, Rows, Term, central_levels
from offby.results import Estimate, Finding, Range, Scores, Segment
from offby.scan.queries import Steps
from offby.scan.totals import Totals, count

_TOO_MANY_MISSES = 1.3  # times those that the level allows
_TOO_FEW_MISSES = 0.6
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


def covered_terms(case: Case) -> list[Term]:
    recipes = (ranges.coverage(level).recipe for level in central_levels(case.data.extras))
    return [recipe.terms[0] for recipe in recipes if isinstance(recipe, Mean)]  # type: ignore[misc]


def range_totals(case: Case) -> Steps[tuple[Floats, int]]:
    """By range, the totals of rows covered, under and over, and of the width; and rows crossed."""
    levels = central_levels(case.data.extras)
    if not levels and not case.sample.levels:
        return np.empty((0, 4, 0)), 0
    wanted: list[Any] = [
        term
        for level, covered in zip(levels, covered_terms(case), strict=True)
        for term in (covered, *(partial(own, level) for own in (_under, _over, ranges.width_of)))
    ]
    sums, crossed = yield case.data.ask(Totals(tuple(wanted), case.overall.units), count(_crossed))
    return sums[:-1].reshape(len(levels), 4, sums.shape[1]), crossed


def ranges_of(case: Case, sums: Floats, bands: Banded | None) -> tuple[Range, ...]:
    found, design = [], case.overall.design
    levels = central_levels(case.data.extras)
    for level, term, own in zip(levels, covered_terms(case), sums, strict=True):
        metric, (_, under, over, width) = ranges.coverage(level), own.sum(1) / design.total[0]
        coverage = of_totals(metric, own[:1], design)
        overall = coverage.estimate(case.model, metric.key, {}, case.data.size)
        by_band = tuple(bands.estimates(metric, term)) if bands else ()
        finite_width = float(width) if np.isfinite(width) else None
        found.append(Range(level, overall, finite_width, float(under), float(over), by_band))
    return tuple(found)


def find_range_faults(
    case: Case, found: tuple[Range, ...], crossed: int, tables: list[Scores]
) -> Iterator[Finding]:
    """Of each kind, the surest overall. Failing that, the surest band and the surest segment."""
    if crossed:
        text = (
            f"{case.name} has crossed quantiles in {counted(crossed)}: a lower one lies above a "
            "higher one. They are scored as given; sort them before use."
        )
        share = crossed / case.data.size
        yield Finding("crossed-quantiles", case.model, text, 0.02 + share / 4, {"rows": crossed})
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
    sample = case.sample
    ends = [end for level in stated for end in sample.range(level)]
    # Counts often lie on an end of their range, and then the right range covers more than it says.
    ties = bool(ends) and np.mean(np.equal(ends, sample.actual).any(axis=0)) > _LEAST_GAP / 2
    for side in (-1,) if ties else (-1, 1):
        overall = _surest(case, whole, side, 2)
        parts = [] if overall else [_surest(case, places, side, 4) for places in (bands, segments)]
        for places, at in filter(None, [overall, *parts]):
            yield _finding(case, stated[places.level], places, at)


@np.errstate(all="ignore")
def _surest(case: Case, tables: list[_Places], side: int, share: int) -> tuple[_Places, int] | None:
    """`side` is -1 for too little coverage. The search gets one `share` of the false alarms."""
    alpha, best, found = case.overall.design.alpha, 0.0, None
    for own in tables:
        level, levels = own.level, min(len(tables), _MOST_LEVELS_TRIED)
        chance = alpha / (2 * share * levels * len(own.value) * len(case.overall.data))
        misses, gap = (1 - own.value) / (1 - level), side * (own.value - level)
        material = misses >= _TOO_MANY_MISSES if side < 0 else misses <= _TOO_FEW_MISSES
        # The interval tells how many independent rows these are worth, for an exact binomial test.
        variance = np.maximum(own.value * (1 - own.value), 1 / own.rows)
        error = (own.high - own.value if side < 0 else own.value - own.low) / -ndtri(alpha / 2)
        rows = np.minimum(own.rows, variance / error**2)
        hits, rest = (own.value * rows, (1 - own.value) * rows)[::side]
        p = betainc(np.maximum(hits, 1e-9), rest + 1, level if side > 0 else 1 - level)
        sure = material & (gap >= _LEAST_GAP) & (p < chance) & (own.rows >= FEWEST_ROWS)
        scores = np.where(sure, gap * np.sqrt(own.rows / (level * (1 - level))), 0)
        if scores.max() > best:
            best, found = scores.max(), (own, int(scores.argmax()))
    return found


def _finding(case: Case, whole: Range, places: _Places, at: int) -> Finding:
    level, held, rows = places.level, float(places.value[at]), int(places.rows[at])
    segment: Segment = places.segments(at)
    start = f"{case.name} has {wording.percent(level, 3)} ranges that"
    if segment:
        band = segment.get("prediction") if any(b.segment is segment for b in whole.bands) else None
        where = f"it predicts {band}" if band else f"{wording.described(segment)} ({counted(rows)})"
        text = (
            f"{start} hold {wording.percent(whole.coverage.value or 0)} of the actual values "
            f"overall, but {wording.percent(held)} where {where}."
        )
    elif held < level:
        side = (
            "above"
            if whole.above > 2 * whole.below
            else "below"
            if whole.below > 2 * whole.above
            else ""
        )
        why = f"most of the rest lie {side} them" if side else "they are too narrow"
        text = f"{start} hold only {wording.percent(held)} of the actual values: {why}."
    else:
        text = f"{start} hold {wording.percent(held)} of the actual values: they could be narrower."
    numbers = {"level": level, "rows": rows, "coverage": held}
    numbers |= {"low": float(places.low[at]), "high": float(places.high[at])}
    stake = rows / case.data.size * min(abs(held - level) / (1 - level), 2)
    if held < level:
        return Finding("narrow-range", case.model, text, stake / 2, numbers, segment)
    return Finding("wide-range", case.model, text, stake / 8, numbers, segment)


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
