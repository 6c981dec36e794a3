"""A backtest's errors: by horizon, over time and by series."""

from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import date2num

from offby import wording
from offby.errors import OffbyError, unknown_name
from offby.plot import marks, style
from offby.plot.intervals import BELOW_ZERO
from offby.plot.marks import Mark
from offby.plot.view import span_axis
from offby.results import Estimate, Report

_MOST_HORIZONS, _MOST_SERIES = 120, 15


def horizon(result: Report, metric: str | None = None, *, ax: Axes | None = None) -> Axes:
    """A reported metric, the first by default, as the forecasts look further ahead."""
    setup, info, models = result.setup, result.setup.metric(metric), marks.leading(result)
    if (scores := result.estimates.table("horizon")) is None:
        raise OffbyError("The result has no horizon. Evaluate a backtest with a cutoff column.")
    labels = scores.labels["horizon"]
    shown = np.linspace(0, len(labels) - 1, min(len(labels), _MOST_HORIZONS)).round().astype(int)
    points = [
        Mark(model, at, e.value, *((e.low, e.high) if model == models[0] else ()))
        for model in models
        for at in shown.tolist()
        for e in [scores.cell(Estimate, at, model, info.key)]
    ]
    ax = style.new_axes(ax)
    marks.draw(ax, setup, points, clipped=False)
    most = 8 if max(map(len, labels[shown])) <= 4 else 4
    ticks = np.arange(0, len(labels), -(-len(labels) // most))
    ax.set_xticks(ticks, [style.label(label, 12) for label in labels[ticks]])
    ax.set_xlabel("Horizon")
    style.metric_axis(ax.yaxis, info, setup.unit)
    notes = BELOW_ZERO * (info.key in wording.BIASES), marks.models_note(setup, models)
    style.titled(
        ax, f"{style.label(info.label)} by horizon", *notes, marks.level_note(setup, points)
    )
    marks.model_legend(ax, setup, points)
    return ax


def over_time(
    result: Report, metric: Literal["mae", "mbe"] = "mae", *, ax: Axes | None = None
) -> Axes:
    """MAE or bias in each period. A dashed upright marks where a `drift` finding starts."""
    if metric not in ("mae", "mbe"):
        raise unknown_name("period metric", metric, ["mae", "mbe"])
    marks.require_points(result)
    setup, error = result.setup, metric == "mae"
    drifts = [f for f in result.findings if f.code == "drift" and "since" in f.numbers]
    models = list(dict.fromkeys([result.best, *(f.model or result.best for f in drifts)]))
    models = list(dict.fromkeys([*models, *marks.leading(result)]))[:4]
    points = [
        Mark(model, (_at(p.first) + _at(p.last)) / 2, p.mae if error else p.bias)
        for model in models
        for p in result.profile(model).periods
    ]
    if not (periods := result.profile(result.best).periods):
        raise OffbyError("The result has no periods to plot. Evaluate with time='column' first.")
    ax, expected = style.new_axes(ax), [period.expected_mae for period in periods] * error
    marks.draw(ax, setup, points, holding=(0, *expected), clipped=False)
    across = span_axis(ax, np.array([p.at for p in points]), _is_date(periods[0].first))
    ax.axhline(0, color=style.INK, linewidth=0.8)
    notes = [BELOW_ZERO]
    if error:
        ax.plot([p.at for p in points[: len(periods)]], expected, ":", color=style.INK, linewidth=1)
        whose = f" of {wording.short(result.best, 18)}" * (len(setup.models) > 1)
        notes = [f"Dots are the usual error{whose} at such predictions."]
    starts = []
    for drift in (f for f in drifts if (f.model or result.best) in models):
        since, colour = drift.numbers["since"], style.colour(setup, drift.model or result.best)
        ax.axvline(_at(since), color=colour, linestyle="--", linewidth=1.3)
        starts.append(
            f"{since}" + f" in {wording.labelled(drift.segment, 18)}" * bool(drift.segment)
        )
    if starts:
        notes.append(f"Dashes mark drift from {wording.joined(dict.fromkeys(starts))}.")
    ax.set_xlabel(style.label(setup.time or "Time", 40))
    style.amount_axis(ax.yaxis, "MAE" if error else "Bias", setup.unit)
    unseen = int(across.outside(np.array([p.at for p in points[: len(periods)]])).sum())
    notes.append(f"{unseen} far periods are not shown." if unseen else "")
    style.titled(ax, f"{'Error' if error else 'Bias'} over time", *notes)
    marks.model_legend(ax, setup, points)
    return ax


def drift(result: Report, model: str | None = None, *, ax: Axes | None = None) -> Axes:
    """What a model's `drift` finding is about, by period: in its series, if it names one."""
    setup, model = result.setup, result.best if model is None else result.setup.model(model)
    finding = next((f for f in result.findings if (f.code, f.model) == ("drift", model)), None)
    profile = result.profile(model)
    periods = finding and (profile.drift_periods if finding.segment else profile.periods)
    if finding is None or not periods:
        raise OffbyError(f"{model!r} has no drift to plot. Use over_time.")
    numbers, is_error = finding.numbers, finding.numbers["metric"] == "mae"
    points = [
        Mark(model, (_at(p.first) + _at(p.last)) / 2, p.mae if is_error else p.bias)
        for p in periods
    ]
    ax = style.new_axes(ax)
    marks.draw(ax, setup, points, clipped=False)
    span_axis(ax, np.array([point.at for point in points]), _is_date(periods[0].first))
    first, last = _at(numbers.get("compared_from") or periods[0].first), _at(periods[-1].last)
    since, until = _at(numbers["since"]), _at(numbers.get("until") or periods[-1].last)
    ax.axvspan(since, until, color=style.colour(setup, model), alpha=0.1, linewidth=0)
    ax.axhline(0, color=style.INK, linewidth=0.8)
    for name, ends in {
        "before": (first, since),
        "after": (since, until),
        "now": (until, last),
    }.items():
        if (level := numbers.get(name if is_error else f"bias_{name}")) is not None:
            ax.hlines(level, *ends, color=style.INK, linestyle="--", linewidth=1.1, zorder=3)
    ax.set_xlabel(style.label(setup.time or "Time", 40))
    style.amount_axis(ax.yaxis, "MAE" if is_error else "Bias", setup.unit)
    whose = [*[model] * (len(setup.models) > 1), *finding.segment.values()]
    title = "Drift" + f" of {' on '.join(style.label(name, 16) for name in whose)}" * bool(whose)
    style.titled(
        ax, title, "The drift is shaded, and dashes are averages.", BELOW_ZERO * (not is_error)
    )
    return ax


def worst_series(result: Report, *, ax: Axes | None = None) -> Axes:
    """The series that hold the most of the best model's absolute error."""
    marks.require_points(result)
    if not (shown := result.worst_series[:_MOST_SERIES]):
        raise OffbyError("The result has no series. Evaluate with series='column' first.")
    labels, shares = style.labels(own.label for own in shown), [own.share for own in shown]
    ax = style.new_axes(ax, marks.height(labels))
    ax.barh(range(len(shown)), shares, 0.65, color=style.colour(result.setup, result.best))
    marks.listed(ax, labels)
    style.share_axis(ax.xaxis, "Share of all the error")
    whose = f" of {wording.short(result.best, 18)}" * (len(result.setup.models) > 1)
    note = f"These {len(shown)} series hold {wording.percent(sum(shares))} of the error{whose}."
    style.titled(ax, "Where the error is", note)
    return ax


def _is_date(time: Any) -> bool:
    try:
        float(time)
    except ValueError:
        return True
    return False


def _at(time: Any) -> float:
    try:
        return float(date2num(np.datetime64(time)) if _is_date(time) else time)  # type: ignore[no-untyped-call]
    except (TypeError, ValueError):
        raise OffbyError(f"The result holds {time!r} where a time should be.") from None
