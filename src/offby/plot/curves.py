"""The distribution of the absolute error, and the outlier stress curves."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from offby import wording
from offby.plot import marks, style
from offby.results import Report, Stress

_SHOWN_SHARE = 0.97
_MOST_MODELS = 10
_DASHES = ("-", "--", ":", "-.")


def error_distribution(result: Report, model: str | None = None, *, ax: Axes | None = None) -> Axes:
    """What share of rows is within a given miss, for up to ten models.

    The median error, MAE and RMSE are marked for `model`, the best by default.
    """
    marks.require_points(result)
    setup, sample, ax = result.setup, result.plotted, style.new_axes(ax)
    profile = result.profile(result.best if model is None else setup.model(model))
    entries = {}
    for name in dict.fromkeys([*marks.leading(result, _MOST_MODELS), profile.model]):
        width = 2.2 if name == profile.model else 1.1
        (entries[name],) = ax.plot(
            sample.error_within[name],
            sample.shares,
            color=style.colour(setup, name),
            linewidth=width,
        )
    misses = sample.error_within[profile.model]
    reach = float(np.interp(_SHOWN_SHARE, sample.shares, misses))
    # One huge miss can carry RMSE far past the curve. It is then named but not drawn.
    sizes = {
        "Median error": profile.medae or 0,
        "MAE": profile.mae or 0,
        "RMSE": profile.rmse or np.inf,
    }
    edge = 1.15 * max([reach, *(v for v in sizes.values() if v < 3 * reach)]) or misses[-1] or 1
    lines = [
        ax.axvline(min(value, 2 * edge), color=style.INK, linewidth=1, linestyle=dashes)
        for value, dashes in zip(sizes.values(), (":", "-", "--"), strict=True)
    ]
    names = [
        style.literal(f"{name} {wording.rough(value, setup.unit)}{' →' * int(value > edge)}")
        for name, value in sizes.items()
    ]
    heading = style.label(profile.model) if len(entries) > 1 else None
    key = ax.legend(
        lines,
        names,
        title=heading,
        loc="lower right",
        fontsize=9,
        title_fontsize=9,
        framealpha=0.95,
        edgecolor=style.FAINT,
    )
    ax.set(
        xlim=(0, edge),
        ylim=(0, 1.02),
        xlabel=style.with_unit("Size of the miss", setup.unit),
        ylabel="Rows within it",
    )
    style.number_axis(ax.xaxis)
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    sampled = sample.curve_rows < result.rows.scored
    note = f"Curves from a sample of {sample.curve_rows:,} rows; marks from all." if sampled else ""
    style.titled(ax, "What share is within a given miss", note)
    if len(entries) > 1:
        ax.add_artist(key)
        style.legend(ax, entries)
    return ax


def stress(result: Stress, model: str | None = None, *, ax: Axes | None = None) -> Axes:
    """How each metric of one model, the first by default, grows as more rows are corrupted.

    Metrics in the data's unit share its axis. With any other, each is shown against its start.
    """
    setup, ax = result.setup, style.new_axes(ax)
    model = setup.models[0] if model is None else setup.model(model)
    colour, entries = style.colour(setup, model), {}
    in_units = all(metric.unit == "target" for metric in setup.metrics)
    for index, metric in enumerate(setup.metrics):
        sweep = [s for s in result.sweep if (s.model, s.metric) == (model, metric.key)]
        figures = np.array([(s.after, s.low, s.high) for s in sweep], dtype=np.float64).T
        after, low, high = figures if in_units else figures / (sweep[0].before or np.nan)
        shares = [shift.share for shift in sweep]
        ax.fill_between(shares, low, high, color=colour, alpha=0.12, linewidth=0)
        (entries[metric.label],) = ax.plot(
            shares,
            after,
            color=colour,
            linestyle=_DASHES[index % 4],
            marker="os^D"[index % 4],
            markersize=4,
        )
    ax.set_xlabel(f"Rows with the actual value multiplied by {wording.number(result.factor)}")
    ax.set_ylabel(style.with_unit("Error", setup.unit) if in_units else "Times the clean value")
    ax.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    style.number_axis(ax.yaxis)
    sampled = result.sweep_rows < result.rows.scored
    style.titled(
        ax,
        "What outliers do to "
        + ("each metric" if len(setup.models) == 1 else style.label(model, 18)),
        f"Median of {result.draws} draws; shading holds 8 in 10.",
        f"On a sample of {result.sweep_rows:,} rows." if sampled else "",
    )
    style.legend(ax, entries)
    return ax
