"""Scores of prediction ranges and quantile forecasts."""

from dataclasses import replace
from functools import cache, partial
from typing import TypedDict

import numpy as np

from offby.array_types import Floats, Mask
from offby.errors import OffbyError
from offby.metrics import terms
from offby.metrics.definition import Entry, Exclusion, Extra, Mean, Metric, Rows, ends_of
from offby.metrics.errors_in_units import NOT_NEGATIVE, spelled

_INFINITE_END = "a range with an infinite end"


class _LevelFields(TypedDict):
    """The fields of a range's metric that follow from its level."""

    key: str
    label: str
    needs: tuple[Extra, Extra]


def _level_fields(name: str, label: str, level: float | None) -> _LevelFields:
    """The key, label and columns of a metric of the range with this level, or with none stated."""
    if level is None:
        return {"key": name, "label": f"Range {label}", "needs": ends_of(None)}
    if not 0 < level < 1:
        raise OffbyError(f"A range's level is between 0 and 1, such as 0.9, not {level:g}.")
    key = f"{name}@{spelled(level)}"
    return {"key": key, "label": f"{level * 100:g}% {label}", "needs": ends_of(level)}


def _range_in_words(level: float | None) -> str:
    """The range of this level, as a metric's meaning names it."""
    return "the range" if level is None else f"the central {level * 100:g}% range"


@cache
def _open_ended(level: float | None) -> Exclusion:
    """The rows in which the range of this level has an infinite end.

    It is cached, so that metrics of one range share one exclusion, which is counted once.
    """

    def is_open(rows: Rows) -> Mask:
        low, high = rows.range(level)
        return np.isinf(low) | np.isinf(high)

    return Exclusion(is_open, _INFINITE_END)


def _has_infinite_quantile(rows: Rows) -> Mask:
    """Which rows have an infinite quantile at any level, and so no finite WIS."""
    infinite = np.zeros(len(rows.actual), bool)
    for level in rows.levels:
        infinite |= np.isinf(rows.columns[level])
    return infinite


@cache
def coverage(level: float | None) -> Metric:
    """The metric `coverage@level`: the share of actual values inside the range, ends included.

    It is best at its level. For a range that states none, higher is better.
    """

    def covered(rows: Rows) -> Mask:
        low, high = rows.range(level)
        return (low <= rows.actual) & (rows.actual <= high)

    return Metric(
        **_level_fields("coverage", "coverage", level),
        recipe=Mean(covered),
        unit="percent",
        better="higher" if level is None else "zero",
        ideal=level or 0,
        bounds=(0, 1),
        meaning=f"The share of actual values that {_range_in_words(level)} holds.",
        formula="mean(low ≤ actual ≤ high)",
        use="To see whether a range holds as often as it says. Read it beside the width.",
    )


def width_of(level: float | None, rows: Rows) -> Floats:
    """Each row's width of the range with this level. With the level bound, it is a row term."""
    low, high = rows.range(level)
    return -(low - high)


@cache
def width(level: float | None) -> Metric:
    """The metric `width@level`: the mean width of the range."""
    return Metric(
        **_level_fields("width", "width", level),
        recipe=Mean(partial(width_of, level)),
        steadied="size",
        excludes=(_open_ended(level),),
        instead="coverage",
        meaning=f"The average width of {_range_in_words(level)}.",
        formula="mean(high − low)",
        use="To choose among ranges that cover as they should.",
    )


def interval_score(level: float) -> Metric:
    """The metric `interval_score@level`: a range's width, plus a penalty for values outside it."""

    def score(rows: Rows) -> Floats:
        """Each row's width, plus 2 / (1 − level) times its distance outside the range."""
        low, high = rows.range(level)
        outside: Floats = np.maximum(low - rows.actual, 0) + np.maximum(rows.actual - high, 0)
        return high - low + 2 / (1 - level) * outside

    return Metric(
        **_level_fields("interval_score", "interval score", level),
        recipe=Mean(score),
        bounds=NOT_NEGATIVE,
        excludes=(_open_ended(level),),
        instead="coverage",
        meaning=f"The width of {_range_in_words(level)}, plus a penalty for how far values fall "
        "outside.",
        formula="mean(high − low + 2 / (1 − level) × the distance outside the range)",
        use="To rank ranges by one figure, which neither a wide nor a narrow range can game.",
    )


def _wis(rows: Rows) -> Floats:
    """Each row's weighted interval score: twice its mean pinball loss over the model's levels.

    It works in place, as a model may have many levels.
    """
    levels = rows.levels
    total, gap, loss_if_too_high = rows.spare(), rows.spare(), rows.spare()
    total.fill(0)
    for level in levels:
        np.subtract(rows.actual, rows.columns[level], out=gap)
        np.multiply(gap, level - 1, out=loss_if_too_high)
        loss_if_too_low = np.multiply(gap, level, out=gap)
        total += np.maximum(loss_if_too_low, loss_if_too_high, out=gap)
    return np.multiply(total, 2 / len(levels), out=total)


def _one_sided_wis(rows: Rows, side: int) -> Floats:
    """Each row's part of WIS that comes from running too high (`side` 1) or too low (-1).

    Too high is how far the quantiles below the median lie above the actual value, and too low is
    the mirror of that. The median counts half on each side.
    """
    total = np.zeros(len(rows.actual))
    for level in rows.levels:
        share = (1 + side * np.sign(0.5 - level)) / 2  # 1, or 1/2 at the median, or 0
        if share:
            total += share * np.maximum(side * (rows.columns[level] - rows.actual), 0)
    return total * 2 / len(rows.levels)


def _wis_from_width(rows: Rows) -> Floats:
    """Each row's part of WIS that is left after those from running too high and too low.

    Where the levels come in pairs, the actual value cancels, which leaves the ranges' widths.
    """
    total = np.zeros(len(rows.actual))
    for level in rows.levels:
        above_median = (1 + np.sign(level - 0.5)) / 2  # 1, or 1/2 at the median, or 0
        total += (rows.actual - rows.columns[level]) * (level - above_median)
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
    recipe=Mean(lambda rows: _one_sided_wis(rows, side=1)),
    label="WIS: too high",
    meaning="The part of WIS that comes from ranges which lie above the actual value.",
    formula="2 × the mean, over the levels, of max(quantile − actual, 0) below the median, "
    "and half of it at the median",
    use="To see whether a poor WIS comes from running high.",
)
WIS_UNDER = replace(
    WIS,
    key="wis_under",
    recipe=Mean(lambda rows: _one_sided_wis(rows, side=-1)),
    label="WIS: too low",
    meaning="The part of WIS that comes from ranges which lie below the actual value.",
    formula="2 × the mean, over the levels, of max(actual − quantile, 0) above the median, "
    "and half of it at the median",
    use="To see whether a poor WIS comes from running low.",
)
WIS_SPREAD = replace(
    WIS,
    key="wis_spread",
    recipe=Mean(_wis_from_width),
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
    Entry(coverage(0.8), "interval_coverage", coverage, bare=coverage(None)),
    Entry(width(0.8), "mean_interval_width", width, bare=width(None)),
    Entry(interval_score(0.8), "mean_interval_score", interval_score),
    Entry(WIS, "weighted_interval_score"),
    Entry(WIS_OVER, "wis_overprediction"),
    Entry(WIS_UNDER, "wis_underprediction"),
    Entry(WIS_SPREAD, "wis_spread"),
    Entry(WQL, "weighted_quantile_loss"),
)
