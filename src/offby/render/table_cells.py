"""Estimates, differences and plain numbers as the cells of a table."""

from dataclasses import replace

from offby import wording
from offby.render.blocks import Cell
from offby.results import (
    Comparison,
    Estimate,
    Figure,
    MetricInfo,
    Range,
    RelativeSkill,
    SegmentComparison,
)

# Nameless metrics that say how to write a figure whose own metric may not be among those reported.
AMOUNT = MetricInfo(key="", label="", unit="target", better="lower", meaning="")
SHARE = MetricInfo(key="", label="", unit="percent", better="higher", meaning="")


def value_text(value: float | None, metric: MetricInfo, unit: str | None, digits: int = 3) -> str:
    """A metric's value as people read it, or "undefined". `unit` is the user's, such as "$"."""
    return "undefined" if value is None else wording.metric_value(value, metric.unit, unit, digits)


def interval_cell(
    text: str,
    value: float | None,
    low: float | None,
    high: float | None,
    is_percentage: bool = False,
) -> Cell:
    """A figure that is already worded, with its interval where both ends are known."""
    if low is None or high is None:
        return Cell(text, value=value)
    return Cell(
        text,
        interval=wording.interval(low, high, is_percentage),
        brief_interval=wording.interval(low, high, is_percentage, compact=True),
        value=value,
    )


def estimate_cell(
    estimate: Estimate, metric: MetricInfo, unit: str | None, with_lean: bool = True
) -> Cell:
    """An estimate and its interval. With `with_lean`, a bias also says which way it leans."""
    value, low, high = estimate.value, estimate.low, estimate.high
    text = value_text(value, metric, unit, wording.digits_for(value or 0, low, high))
    cell = interval_cell(text, value, low, high, is_percentage=metric.unit == "percent")
    if low is not None and high is not None and wording.is_far_below(metric, low):
        interval = _interval_from_far_below(metric, high)
        cell = replace(cell, interval=interval, brief_interval=interval)
    if with_lean and metric.key in wording.BIASES:
        cell = replace(cell, remark=wording.lean(estimate))
    return cell


def _interval_from_far_below(metric: MetricInfo, high: float) -> str:
    """The interval of a score such as R² whose low end is under −1, where digits mean nothing."""
    if wording.is_far_below(metric, high):
        return "below -1"
    _, _, high_text = wording.interval(-1, high).partition(" to ")
    return f"below -1 to {high_text}"


def amount_cell(value: float, unit: str | None, remark: str = "") -> Cell:
    """A number in the user's unit, such as $25,000."""
    return Cell(wording.amount(value, unit), remark=remark, value=value)


def share_cell(value: float) -> Cell:
    """A fraction as a percentage."""
    return Cell(wording.percent(value), value=value)


def count_cell(count: int) -> Cell:
    """A count, with commas between its thousands."""
    return Cell(f"{count:,}", value=count)


def counts_cell(counts: list[int]) -> Cell:
    """The models' counts of rows: one number or, where they differ, the least to the most."""
    fewest, most = min(counts), max(counts)
    return count_cell(most) if fewest == most else Cell(f"{fewest:,} to {most:,}", value=most)


def ratio_cell(figure: Figure | RelativeSkill, remark: str = "") -> Cell:
    """A plain ratio or a correlation, with its interval."""
    if figure.value is None:
        return Cell("undefined")
    cell = interval_cell(f"{figure.value:.2f}", figure.value, figure.low, figure.high)
    return replace(cell, remark=remark)


def coverage_cell(prediction_range: Range) -> Cell:
    """The share of actual values that a range held, with a verdict such as "too narrow"."""
    cell = estimate_cell(prediction_range.coverage, SHARE, unit=None)
    return replace(cell, remark=prediction_range.verdict or "")


def difference_cell(
    comparison: Comparison | SegmentComparison, metric: MetricInfo, unit: str | None
) -> Cell:
    """A model's signed difference from the baseline, with its interval if that has any width."""
    difference, low, high = comparison.difference, comparison.low, comparison.high
    if difference is None:
        return Cell("undefined")
    text = wording.signed(wording.difference(difference, metric.unit, unit))
    if low is None or high is None or low == high:
        return Cell(text, value=difference)
    scale = 100 if metric.unit == "percent" else 1  # a gap between percentages is in points
    return interval_cell(text, difference, low * scale, high * scale)


def change_cell(comparison: Comparison | SegmentComparison, metric: MetricInfo) -> Cell:
    """A model's difference as a signed percentage of the baseline's value.

    It is blank for a metric such as bias, where a percentage of nearly zero would only alarm.
    """
    change = comparison.relative_difference
    if change is None or metric.better == "zero":
        return Cell("")
    return Cell(wording.signed(wording.percent(change)), value=change)
