"""Scores of prediction ranges and quantile forecasts."""

from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np

from offby.array_types import Floats, Mask
from offby.errors import OffbyError
from offby.metrics import terms
from offby.metrics.definition import Entry, Exclusion, Mean, Metric, Rows, ends_of
from offby.metrics.errors_in_units import NOT_NEGATIVE, spelled

_INFINITE_END = "a range with an infinite end"


def _named(name: str, label: str, level: float | None) -> dict[str, Any]:
    if level is None:
        return {"key": name, "label": f"Range {label}", "needs": ends_of(None)}
    if not 0 < level < 1:
        raise OffbyError(f"A range's level is between 0 and 1, such as 0.9, not {level:g}.")
    key = f"{name}@{spelled(level)}"
    return {"key": key, "label": f"{level * 100:g}% {label}", "needs": ends_of(level)}


def _range(level: float | None) -> str:
    return "the range" if level is None else f"the central {level * 100:g}% range"


@cache
def _open_ended(level: float | None) -> Exclusion:
    """The rows in which the range of this level has an infinite end."""

    def is_open(rows: Rows) -> Mask:
        low, high = rows.range(level)
        return np.isinf(low) | np.isinf(high)

    return Exclusion(is_open, _INFINITE_END)


def _has_infinite_quantile(rows: Rows) -> Mask:
    infinite = np.zeros(len(rows.actual), bool)
    for level in rows.levels:
        infinite |= np.isinf(rows.columns[level])
    return infinite


@cache
def coverage(level: float | None) -> Metric:
    def covered(rows: Rows) -> Mask:
        low, high = rows.range(level)
        return (low <= rows.actual) & (rows.actual <= high)

    return Metric(
        **_named("coverage", "coverage", level),
        recipe=Mean(covered),
        unit="percent",
        better="higher" if level is None else "zero",
        ideal=level or 0,
        bounds=(0, 1),
        meaning=f"The share of actual values that {_range(level)} holds.",
        formula="mean(low ≤ actual ≤ high)",
        use="To see whether a range holds as often as it says. Read it beside the width.",
    )


def width_of(level: float | None, rows: Rows) -> Any:
    return -np.subtract(*rows.range(level))


@cache
def width(level: float | None) -> Metric:
    return Metric(
        **_named("width", "width", level),
        recipe=Mean(partial(width_of, level)),
        steadied="size",
        excludes=(_open_ended(level),),
        instead="coverage",
        meaning=f"The average width of {_range(level)}.",
        formula="mean(high − low)",
        use="To choose among ranges that cover as they should.",
    )


def interval_score(level: float) -> Metric:
    def score(rows: Rows) -> Any:
        low, high = rows.range(level)
        outside = np.maximum(low - rows.actual, 0) + np.maximum(rows.actual - high, 0)
        return high - low + 2 / (1 - level) * outside

    return Metric(
        **_named("interval_score", "interval score", level),
        recipe=Mean(score),
        bounds=NOT_NEGATIVE,
        excludes=(_open_ended(level),),
        instead="coverage",
        meaning=f"The width of {_range(level)}, plus a penalty for how far values fall outside.",
        formula="mean(high − low + 2 / (1 − level) × the distance outside the range)",
        use="To rank ranges by one figure, which neither a wide nor a narrow range can game.",
    )


def _wis(rows: Rows) -> Floats:
    total, gap, other = rows.spare(), rows.spare(), rows.spare()
    total.fill(0)
    for level in (levels := rows.levels):
        np.subtract(rows.actual, rows.columns[level], out=gap)
        np.multiply(gap, level - 1, out=other)
        total += np.maximum(np.multiply(gap, level, out=gap), other, out=gap)
    return np.multiply(total, 2 / len(levels), out=total)


def _beyond(rows: Rows, side: int) -> Floats:
    """How far the quantiles below the median lie above the value (1), or the other way (-1)."""
    total = np.zeros(len(rows.actual))
    for level in rows.levels:
        if share := (1 + side * np.sign(0.5 - level)) / 2:
            total += share * np.maximum(side * (rows.columns[level] - rows.actual), 0)
    return total * 2 / len(rows.levels)


def _spread(rows: Rows) -> Floats:
    total = np.zeros(len(rows.actual))
    for level in rows.levels:
        total += (rows.actual - rows.columns[level]) * (level - (1 + np.sign(level - 0.5)) / 2)
    return total * 2 / len(rows.levels)


WIS = Metric(
    "wis",
    Mean(_wis),
    label="WIS",
    bounds=NOT_NEGATIVE,
    excludes=(Exclusion(_has_infinite_quantile, _INFINITE_END),),
    instead="coverage",
    needs=(),
    meaning="Weighted interval score: the average miss of all the quantiles together.",
    formula="2 × the mean, over the model's levels, of the pinball loss",
    use="To rank quantile forecasts. For a median alone it equals MAE.",
)
WIS_OVER = replace(
    WIS,
    key="wis_over",
    recipe=Mean(lambda rows: _beyond(rows, 1)),
    label="WIS: too high",
    meaning="The part of WIS that comes from ranges which lie above the actual value.",
    formula="2 × the mean, over the levels, of max(quantile − actual, 0) below the median, "
    "and half of it at the median",
    use="To see whether a poor WIS comes from running high.",
)
WIS_UNDER = replace(
    WIS,
    key="wis_under",
    recipe=Mean(lambda rows: _beyond(rows, -1)),
    label="WIS: too low",
    meaning="The part of WIS that comes from ranges which lie below the actual value.",
    formula="2 × the mean, over the levels, of max(actual − quantile, 0) above the median, "
    "and half of it at the median",
    use="To see whether a poor WIS comes from running low.",
)
WIS_SPREAD = replace(
    WIS,
    key="wis_spread",
    recipe=Mean(_spread),
    label="WIS: width",
    bounds=(-np.inf, np.inf),
    steadied="size",
    meaning="The part of WIS that comes from the width of the ranges.",
    formula="wis − wis_over − wis_under",
    use="To see whether a poor WIS comes from wide ranges, where the levels come in pairs.",
)
WQL = replace(
    WIS,
    key="wql",
    recipe=Mean(_wis, terms.absolute_actual, then=np.divide),
    label="WQL",
    unit="percent",
    zero_divisor="every actual value is 0",
    instead="WIS (wis)",
    meaning="Weighted quantile loss: WIS as a share of the average actual value.",
    formula="wis / mean(|actual|)",
    use="To compare with the figures of GluonTS and AutoGluon.",
)

ENTRIES = (
    Entry(coverage(0.8), "interval_coverage", coverage, coverage(None)),
    Entry(width(0.8), "mean_interval_width", width, width(None)),
    Entry(interval_score(0.8), "mean_interval_score", interval_score),
    Entry(WIS, "weighted_interval_score"),
    Entry(WIS_OVER, "wis_overprediction"),
    Entry(WIS_UNDER, "wis_underprediction"),
    Entry(WIS_SPREAD, "wis_spread"),
    Entry(WQL, "weighted_quantile_loss"),
)
