"""The curves of a stress test, which show how much each metric is moved by outliers."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from offby import wording
from offby.plot import style
from offby.results import Stress

# A colour stands for the model, so these tell its metrics apart.
_DASHES = ("-", "--", ":", "-.")
_MARKERS = "os^D"


def stress(result: Stress, model: str | None = None, *, ax: Axes | None = None) -> Axes:
    """How each metric of one model, the first by default, grows as more rows are corrupted.

    Metrics in the data's unit share its axis. With any other, each is shown against its start.
    """
    setup = result.setup
    ax = style.styled_axes(ax)
    model = setup.models[0] if model is None else setup.model(model)
    colour = style.colour(setup, model)
    are_amounts = all(metric.unit == "target" for metric in setup.metrics)
    curves = {}
    for index, metric in enumerate(setup.metrics):
        sweep = [s for s in result.sweep if (s.model, s.metric) == (model, metric.key)]
        figures = np.array([(s.after, s.low, s.high) for s in sweep], dtype=np.float64).T
        if not are_amounts:
            figures = figures / (sweep[0].before or np.nan)
        median, low, high = figures
        shares = [shift.share for shift in sweep]
        ax.fill_between(shares, low, high, color=colour, alpha=0.12, linewidth=0)
        (curves[metric.label],) = ax.plot(
            shares,
            median,
            color=colour,
            linestyle=_DASHES[index % len(_DASHES)],
            marker=_MARKERS[index % len(_MARKERS)],
            markersize=4,
        )
    ax.set_xlabel(f"Rows with the actual value multiplied by {wording.number(result.factor)}")
    ax.set_ylabel(style.with_unit("Error", setup.unit) if are_amounts else "Times the clean value")
    ax.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    style.number_axis(ax.yaxis)
    subject = "each metric" if len(setup.models) == 1 else style.label(model, 18)
    is_sampled = result.sweep_rows < result.rows.scored
    style.add_title(
        ax,
        f"What outliers do to {subject}",
        f"Median of {result.draws} draws; shading holds 8 in 10.",
        f"On a sample of {result.sweep_rows:,} rows." if is_sampled else "",
    )
    style.add_legend(ax, curves)
    return ax
