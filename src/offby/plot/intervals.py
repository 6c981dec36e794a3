"""Estimates with their intervals: by band of the prediction, by segment and between models."""

from collections.abc import Iterable, Sequence
from typing import Literal

import numpy as np
from matplotlib.axes import Axes

from offby import wording
from offby.errors import OffbyError, unknown_name
from offby.plot import marks, style
from offby.plot.marks import BELOW_ZERO, Mark
from offby.plot.models import (
    MOST_MODELS,
    leading_models,
    models_note,
    ranked_models,
    require_points,
)
from offby.plot.view import off_scale_note
from offby.results import (
    Band,
    Estimate,
    Finding,
    MetricInfo,
    Report,
    Scores,
    Segment,
    SegmentComparison,
)

_MOST_SEGMENTS = 15
_MOST_DIFFERENCES = 20
_MOST_MODELS_BY_BAND = 10


def bands(result: Report, metric: Literal["mae", "mbe"] = "mae", *, ax: Axes | None = None) -> Axes:
    """Each model's MAE, or its bias, in up to five bands of its predictions."""
    if metric not in ("mae", "mbe"):
        raise unknown_name("band metric", metric, ["mae", "mbe"])
    setup, is_bias = result.setup, metric == "mbe"
    models = leading_models(result, _MOST_MODELS_BY_BAND)
    points = [
        Mark.of(model, band.mean_prediction, band.bias if is_bias else band.mae)
        for model, band in _bands_of(result, models)
    ]
    ax = style.styled_axes(ax)
    off_scale = marks.draw(ax, setup, points)
    ax.axhline(0, color=style.INK, linewidth=0.8)
    style.amount_axis(ax.xaxis, "Mean prediction in the band", setup.unit)
    style.amount_axis(ax.yaxis, "Bias" if is_bias else "MAE", setup.unit)
    style.add_title(
        ax,
        f"{'Bias' if is_bias else 'Error'} by size of prediction",
        BELOW_ZERO if is_bias else "",
        models_note(setup, models),
        marks.confidence_note(setup, points),
        off_scale_note(off_scale),
    )
    marks.model_legend(ax, setup, points)
    return ax


def reliability(result: Report, *, ax: Axes | None = None) -> Axes:
    """The mean actual value against the mean prediction, by band. A sound model is on the line."""
    setup, models = result.setup, leading_models(result)
    points = [_mean_actual_mark(model, band) for model, band in _bands_of(result, models)]
    lowest = min(point.position for point in points)
    highest = max(point.position for point in points)
    ax = style.styled_axes(ax)
    marks.draw(ax, setup, points, holding=(lowest, highest), may_clip=False)
    ax.axline((lowest, lowest), slope=1, color=style.INK, linewidth=0.8)
    style.amount_axis(ax.xaxis, "Mean prediction in the band", setup.unit)
    style.amount_axis(ax.yaxis, "Mean actual value", setup.unit)
    style.add_title(
        ax,
        "Right on average?",
        "Below the line over-predicts.",
        models_note(setup, models),
        marks.confidence_note(setup, points),
    )
    marks.model_legend(ax, setup, points)
    return ax


def _bands_of(result: Report, models: list[str]) -> list[tuple[str, Band]]:
    """Each band of these models' predictions, with its model. It is an error if there is none."""
    require_points(result)
    model_bands = []
    for model in models:
        model_bands += [(model, band) for band in result.profile(model).bands]
    if not model_bands:
        raise OffbyError(
            f"{result.rows.scored} rows are too few to band. Use error_against_predicted."
        )
    return model_bands


def _mean_actual_mark(model: str, band: Band) -> Mark:
    """A band's mean actual value with its interval: the mean prediction plus the bias."""

    def plus_prediction(bias: float | None) -> float | None:
        return None if bias is None else band.mean_prediction + bias

    return Mark(
        model,
        position=band.mean_prediction,
        value=plus_prediction(band.bias.value),
        low=plus_prediction(band.bias.low),
        high=plus_prediction(band.bias.high),
    )


def segments(
    result: Report, by: str | None = None, metric: str | None = None, *, ax: Axes | None = None
) -> Axes:
    """A reported metric ("mbe" for bias) over a `by` key. Each defaults to the first."""
    setup, info, models = result.setup, result.metric_or_ranking(metric), leading_models(result)
    tables_by_key = result.estimates.tables[1:]  # the first is of all rows
    scores = _table_of_key(tables_by_key, by, way_out="Evaluate with by='column' first")
    shown: Sequence[int] = range(len(scores.n))
    if len(shown) > _MOST_SEGMENTS:
        shown = result.worst_segments(scores.key, info.key, _MOST_SEGMENTS)
    points = []
    for row, index in enumerate(shown):
        for model in models:
            estimate = scores.cell(Estimate, index, model, info.key)
            points.append(Mark.of(model, row + marks.offset_in_row(model, models), estimate))
    labels = _segment_labels(scores, shown)
    ax = style.styled_axes(ax, marks.dot_plot_height(labels, len(models)))
    off_scale = marks.dot_plot(ax, setup, points, labels)
    style.metric_axis(ax.xaxis, info, setup.unit)
    bias_note = wording.ARTEFACT if setup.actual in scores.labels else BELOW_ZERO
    style.add_title(
        ax,
        f"{style.label(info.label, 14)} by {style.label(scores.key, 18)}",
        _worst_segments_note(scores),
        models_note(setup, models),
        bias_note if info.key in wording.BIASES else "",
        marks.confidence_note(setup, points),
        off_scale_note(off_scale),
    )
    marks.model_legend(ax, setup, points)
    return ax


def _table_of_key(tables: tuple[Scores, ...], key: str | None, way_out: str) -> Scores:
    """The table of a `by` key, or the first for None. `way_out` says how to get any at all."""
    if not tables:
        raise OffbyError(f"The result has no segments to plot. {way_out}.")
    for table in tables:
        if key in (None, table.key):
            return table
    raise unknown_name("by column", key, (table.key for table in tables))


def _segment_labels(scores: Scores, indices: Iterable[int]) -> list[str]:
    """The row labels for some of a table's segments, short and distinct."""
    return style.labels(", ".join(scores.segment(index).values()) for index in indices)


def _worst_segments_note(scores: Scores) -> str:
    """The note that only the worst of a table's segments are drawn, or "" where all fit."""
    if len(scores.n) <= _MOST_SEGMENTS:
        return ""
    return f"The worst {_MOST_SEGMENTS} of {len(scores.n):,}."


def found_segments(
    result: Report,
    code: Literal["weak-segment", "segment-bias"] = "weak-segment",
    *,
    ax: Axes | None = None,
) -> Axes:
    """The segments that findings name, those from `explore` included."""
    setup, is_of_error = result.setup, code == "weak-segment"
    value_key = "mae" if is_of_error else "bias"
    needed_keys = [value_key, "low", "high"]
    if is_of_error:
        needed_keys.append("expected_mae")
    findings = [f for f in result.findings if f.code == code and _can_be_drawn(f, needed_keys)]
    findings = findings[:_MOST_SEGMENTS]
    if not findings:
        raise OffbyError(f"The result has no {code!r} finding to plot.")
    points = [
        Mark(f.model or "", row, f.numbers[value_key], f.numbers["low"], f.numbers["high"])
        for row, f in enumerate(findings)
    ]
    labels = [_label_with_columns(finding.segment) for finding in findings]
    ax = style.styled_axes(ax, marks.dot_plot_height(labels))
    off_scale = marks.dot_plot(ax, setup, points, labels)
    if is_of_error:
        expected = [finding.numbers["expected_mae"] for finding in findings]
        ax.plot(
            expected, range(len(findings)), "|", color=style.INK, markersize=12, markeredgewidth=1.5
        )
    style.amount_axis(ax.xaxis, "MAE" if is_of_error else "Bias", setup.unit)
    style.add_title(
        ax,
        "Weak segments" if is_of_error else "Biased segments",
        "A tick marks the usual MAE at such predictions." if is_of_error else BELOW_ZERO,
        marks.confidence_note(setup, points),
        off_scale_note(off_scale),
    )
    marks.model_legend(ax, setup, points)
    return ax


def _can_be_drawn(finding: Finding, keys: list[str]) -> bool:
    """Whether a finding has a segment, a model, and a number or None for each of these keys.

    One that was loaded from JSON may hold anything.
    """
    if not finding.segment or not finding.model:
        return False
    numbers = finding.numbers
    return all(key in numbers and isinstance(numbers[key], float | int | None) for key in keys)


def _label_with_columns(segment: Segment) -> str:
    """A row label with a "column: label" line for each column, as the rows are of several keys."""
    return "\n".join(
        f"{style.label(column, 14)}: {style.label(label, 14)}" for column, label in segment.items()
    )


def differences(result: Report, metric: str | None = None, *, ax: Axes | None = None) -> Axes:
    """Each model's paired difference from the baseline or the leader, and any margin."""
    setup, info = result.setup, result.metric_or_ranking(metric)
    compared = [c for c in result.comparisons if c.metric == info.key and c.difference is not None]
    if not compared:
        raise OffbyError(f"The result compares no models on {info.key}. Evaluate two or more.")
    sign = -1 if info.better == "higher" else 1
    compared.sort(key=lambda comparison: (comparison.difference or 0) * sign)  # the best first
    shown, margin = compared[:_MOST_DIFFERENCES], compared[0].margin or 0
    points = [Mark(c.model, row, c.difference, c.low, c.high) for row, c in enumerate(shown)]
    labels = style.labels(comparison.model for comparison in shown)
    if not result.has_values_alone:
        labels = [f"{name}\n{c.verdict}" for name, c in zip(labels, shown, strict=True)]
    notes = []
    if len(shown) < len(compared):
        notes.append(f"The best {_MOST_DIFFERENCES} of {len(compared)}.")
    if margin:
        notes.append(f"Shading is the {wording.percent(setup.margin or 0)} margin.")
    title = f"Against {style.label(shown[0].baseline)}"
    ax = _draw_differences(
        ax, result, info, points, labels=labels, holding=(-margin, margin), title=title, notes=notes
    )
    if margin:
        ax.axvspan(-margin, margin, color=style.GREY, alpha=0.15, linewidth=0)
    return ax


def segment_differences(result: Report, by: str | None = None, *, ax: Axes | None = None) -> Axes:
    """The paired differences in each segment of a key: all, or those that changed for the worst."""
    way_out = "Evaluate two models with by='column' and a confidence first"
    scores = _table_of_key(result.segment_comparisons.tables, by, way_out)
    info = result.setup.metric(scores.metrics[0])
    models = [model for model in ranked_models(result) if model in scores.models][:MOST_MODELS]
    shown: Sequence[int] = range(len(scores.n))
    if len(shown) > _MOST_SEGMENTS:
        shown = _most_worsened(scores, models[0], info)
    points = []
    holding: list[float] = [0]  # a difference that is shown to be worse is never off the scale
    for row, index in enumerate(shown):
        for model in models:
            cell = scores.cell(SegmentComparison, index, model, info.key)
            position = row + marks.offset_in_row(model, models)
            points.append(Mark(model, position, cell.difference, cell.low, cell.high))
            if cell.verdict == "worse":
                holding.append(cell.difference or 0)
    baseline = style.label(scores.figures["baseline"].flat[0], 12)
    ax = _draw_differences(
        ax,
        result,
        info,
        points,
        labels=_segment_labels(scores, shown),
        holding=tuple(holding),
        title=f"Against {baseline}, by {style.label(scores.key, 14)}",
        notes=[_worst_segments_note(scores)],
    )
    marks.model_legend(ax, result.setup, points)
    return ax


def _most_worsened(scores: Scores, model: str, metric: MetricInfo) -> list[int]:
    """The indices of the segments to draw, where a table of comparisons has too many.

    Those where any model is shown to be worse lead. Next comes how much `model` lost.
    """
    difference = scores.column("difference", model, metric.key)
    gain = difference if metric.better == "higher" else -difference
    order = np.lexsort((gain, ~scores.any_worse()))  # the last key sorts first
    return [int(index) for index in order[:_MOST_SEGMENTS]]


def _draw_differences(
    ax: Axes | None,
    result: Report,
    metric: MetricInfo,
    points: list[Mark],
    *,
    labels: list[str],
    holding: tuple[float, ...],
    title: str,
    notes: list[str],
) -> Axes:
    """Draw differences from a baseline as a dot plot, and say which side of zero is better."""
    setup = result.setup
    ax = style.styled_axes(ax, marks.dot_plot_height(labels, len(points) // len(labels)))
    off_scale = marks.dot_plot(ax, setup, points, labels, holding=holding)
    style.metric_axis(
        ax.xaxis, metric, setup.unit, f"Difference in {wording.compared_label(metric)}"
    )
    style.add_title(
        ax,
        title,
        f"{'Right' if metric.better == 'higher' else 'Left'} of zero is better.",
        marks.confidence_note(setup, points),
        *notes,
        off_scale_note(off_scale),
    )
    return ax
