"""A backtest's errors: by horizon, over time and by series."""

import math
from collections.abc import Sequence
from typing import Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import date2num

from offby import wording
from offby.array_types import Indices, Objects
from offby.errors import OffbyError, unknown_name
from offby.plot import marks, style
from offby.plot.marks import BELOW_ZERO, Mark
from offby.plot.models import (
    MOST_MODELS,
    leading_models,
    models_note,
    named_or_best,
    require_points,
)
from offby.plot.rows import evenly_spread
from offby.plot.view import View, set_up_x_axis
from offby.results import Estimate, Finding, Period, Report

_MOST_HORIZONS = 120
_MOST_SERIES = 15


def horizon(result: Report, metric: str | None = None, *, ax: Axes | None = None) -> Axes:
    """A reported metric, the first by default, as the forecasts look further ahead."""
    setup, info, models = result.setup, result.metric_or_ranking(metric), leading_models(result)
    if (scores := result.estimates.table("horizon")) is None:
        raise OffbyError("The result has no horizon. Evaluate a backtest with a cutoff column.")
    labels = scores.labels["horizon"]
    shown = evenly_spread(len(labels), min(len(labels), _MOST_HORIZONS))
    points = []
    for model in models:
        for index in shown.tolist():
            estimate = scores.cell(Estimate, index, model, info.key)
            if model == models[0]:
                points.append(Mark.of(model, index, estimate))
            else:  # only the best has intervals, as several would overlap
                points.append(Mark(model, index, estimate.value))
    ax = style.styled_axes(ax)
    marks.draw(ax, setup, points, may_clip=False)
    _label_horizons(ax, labels, shown)
    style.metric_axis(ax.yaxis, info, setup.unit)
    style.add_title(
        ax,
        f"{style.label(info.label)} by horizon",
        BELOW_ZERO if info.key in wording.BIASES else "",
        models_note(setup, models),
        marks.confidence_note(setup, points),
    )
    marks.model_legend(ax, setup, points)
    return ax


def _label_horizons(ax: Axes, labels: Objects, shown: Indices) -> None:
    """Put evenly spaced horizons' labels on the x axis: fewer if they are long, as "12 days" is."""
    are_short = max(map(len, labels[shown])) <= 4
    most_ticks = 8 if are_short else 4
    ticks = np.arange(0, len(labels), math.ceil(len(labels) / most_ticks))
    ax.set_xticks(ticks, [style.label(label, 12) for label in labels[ticks]])
    ax.set_xlabel("Horizon")


def over_time(
    result: Report, metric: Literal["mae", "mbe"] = "mae", *, ax: Axes | None = None
) -> Axes:
    """MAE or bias in each period. A dashed upright marks where a `drift` finding starts."""
    if metric not in ("mae", "mbe"):
        raise unknown_name("period metric", metric, ["mae", "mbe"])
    require_points(result)
    setup, is_bias = result.setup, metric == "mbe"
    drifts = [f for f in result.findings if f.code == "drift" and "since" in f.numbers]
    # After the best, a model that drifts has more to show than one that ranks well.
    drifting = [finding.model or result.best for finding in drifts]
    models = list(dict.fromkeys([result.best, *drifting, *leading_models(result)]))[:MOST_MODELS]
    points = []
    for model in models:
        points += _period_marks(model, result.profile(model).periods, is_bias)
    if not (periods := result.profile(result.best).periods):
        raise OffbyError("The result has no periods to plot. Evaluate with time='column' first.")
    middles = [_middle_of(period) for period in periods]
    expected_maes = [] if is_bias else [period.expected_mae for period in periods]

    ax = style.styled_axes(ax)
    marks.draw(ax, setup, points, holding=(0, *expected_maes), may_clip=False)
    x_view = _set_up_time_axis(ax, points, periods)
    ax.axhline(0, color=style.INK, linewidth=0.8)
    if is_bias:
        reading_note = BELOW_ZERO
    else:
        ax.plot(middles, expected_maes, ":", color=style.INK, linewidth=1)
        reading_note = f"Dots are the usual error{_of_the_best(result)} at such predictions."
    drawn_drifts = [finding for finding in drifts if (finding.model or result.best) in models]
    drift_note = _mark_drift_starts(ax, result, drawn_drifts)
    ax.set_xlabel(style.label(setup.time or "Time", 40))
    style.amount_axis(ax.yaxis, "Bias" if is_bias else "MAE", setup.unit)
    hidden = int(x_view.outside(np.array(middles)).sum())
    style.add_title(
        ax,
        f"{'Bias' if is_bias else 'Error'} over time",
        reading_note,
        drift_note,
        f"{hidden} far periods are not shown." if hidden else "",
    )
    marks.model_legend(ax, setup, points)
    return ax


def _mark_drift_starts(ax: Axes, result: Report, drifts: list[Finding]) -> str:
    """Draw a dashed upright where each drift starts, and give the note on them, or ""."""
    starts = []
    for finding in drifts:
        since = finding.numbers["since"]
        colour = style.colour(result.setup, finding.model or result.best)
        ax.axvline(_position_of(since), color=colour, linestyle="--", linewidth=1.3)
        in_series = f" in {wording.labelled(finding.segment, 18)}" if finding.segment else ""
        starts.append(f"{since}{in_series}")
    return f"Dashes mark drift from {wording.joined(dict.fromkeys(starts))}." if starts else ""


def drift(result: Report, model: str | None = None, *, ax: Axes | None = None) -> Axes:
    """What a model's `drift` finding is about, by period: in its series, if it names one."""
    setup, model = result.setup, named_or_best(result, model)
    finding = next((f for f in result.findings if (f.code, f.model) == ("drift", model)), None)
    profile = result.profile(model)
    periods = profile.drift_periods if finding and finding.segment else profile.periods
    if finding is None or not periods:
        raise OffbyError(f"{model!r} has no drift to plot. Use over_time.")
    is_bias = finding.numbers["metric"] != "mae"
    points = _period_marks(model, periods, is_bias)
    ax = style.styled_axes(ax)
    marks.draw(ax, setup, points, may_clip=False)
    _set_up_time_axis(ax, points, periods)
    _draw_stages(ax, finding, periods, is_bias, colour=style.colour(setup, model))
    ax.set_xlabel(style.label(setup.time or "Time", 40))
    style.amount_axis(ax.yaxis, "Bias" if is_bias else "MAE", setup.unit)
    subjects = [model] if len(setup.models) > 1 else []
    subjects += finding.segment.values()
    subject = " on ".join(style.label(name, 16) for name in subjects)
    style.add_title(
        ax,
        f"Drift of {subject}" if subjects else "Drift",
        "The drift is shaded, and dashes are averages.",
        BELOW_ZERO if is_bias else "",
    )
    return ax


def _draw_stages(
    ax: Axes, finding: Finding, periods: Sequence[Period], is_bias: bool, colour: str
) -> None:
    """Shade the time of a drift, and dash the average before it, in it, and since it ended."""
    numbers = finding.numbers
    first = _position_of(numbers.get("compared_from") or periods[0].first)
    last = _position_of(periods[-1].last)
    since = _position_of(numbers["since"])
    until = _position_of(numbers.get("until") or periods[-1].last)
    ax.axvspan(since, until, color=colour, alpha=0.1, linewidth=0)
    ax.axhline(0, color=style.INK, linewidth=0.8)
    stages = {"before": (first, since), "after": (since, until), "now": (until, last)}
    for stage, (start, end) in stages.items():
        average = numbers.get(f"bias_{stage}" if is_bias else stage)
        if average is not None:
            ax.hlines(average, start, end, color=style.INK, linestyle="--", linewidth=1.1, zorder=3)


def worst_series(result: Report, *, ax: Axes | None = None) -> Axes:
    """The series that hold the most of the best model's absolute error."""
    require_points(result)
    if not (shown := result.worst_series[:_MOST_SERIES]):
        raise OffbyError("The result has no series. Evaluate with series='column' first.")
    labels = style.labels(series.label for series in shown)
    shares = [series.share for series in shown]
    ax = style.styled_axes(ax, marks.dot_plot_height(labels))
    ax.barh(range(len(shown)), shares, height=0.65, color=style.colour(result.setup, result.best))
    marks.label_rows(ax, labels)
    style.share_axis(ax.xaxis, "Share of all the error")
    share = wording.percent(sum(shares))
    note = f"These {len(shown)} series hold {share} of the error{_of_the_best(result)}."
    style.add_title(ax, "Where the error is", note)
    return ax


def _of_the_best(result: Report) -> str:
    """The words " of ridge" that say whose error a note means, or "" where there is one model."""
    return f" of {wording.short(result.best, 18)}" if len(result.setup.models) > 1 else ""


def _period_marks(model: str, periods: Sequence[Period], is_bias: bool) -> list[Mark]:
    """A model's MAE or bias in each period, placed at the period's middle."""
    return [
        Mark(model, _middle_of(period), period.bias if is_bias else period.mae)
        for period in periods
    ]


def _set_up_time_axis(ax: Axes, points: list[Mark], periods: Sequence[Period]) -> View:
    """Fit the x axis to the marks, with dates if the periods have them, and give its view."""
    positions = np.array([point.position for point in points])
    return set_up_x_axis(ax, positions, are_dates=_is_date(periods[0].first))


def _middle_of(period: Period) -> float:
    """The position on the x axis that is halfway through a period."""
    return (_position_of(period.first) + _position_of(period.last)) / 2


def _is_date(time: str) -> bool:
    """Whether a time is a date. A result holds times as text, of either ISO dates or numbers."""
    try:
        float(time)
    except ValueError:
        return True
    return False


def _position_of(time: str) -> float:
    """A time's position on the x axis. One that is no time, as in edited JSON, is refused."""
    try:
        if _is_date(time):
            return float(date2num(np.datetime64(time)))  # type: ignore[no-untyped-call]
        return float(time)
    except (TypeError, ValueError):
        raise OffbyError(f"The result holds {time!r} where a time should be.") from None
