"""Plots of whether a whole distribution is right: its shape, and its spread from row to row."""

import numpy as np
from matplotlib.axes import Axes

from offby.errors import OffbyError
from offby.plot import marks, style
from offby.plot.marks import Mark
from offby.plot.models import MOST_MODELS, ranked_models
from offby.results import Report, Uncertainty


def pit(result: Report, model: str | None = None, *, ax: Axes | None = None) -> Axes:
    """The PIT histogram of one model: where the actual values fall in their distributions."""
    setup, by_model = result.setup, _uncertainties(result)
    model = next(iter(by_model)) if model is None else setup.model(model)
    if model not in by_model:
        raise OffbyError(f"{model!r} gives no whole distribution.")
    shares = by_model[model].pit
    width = 1 / len(shares)
    ax = style.styled_axes(ax)
    middles = (np.arange(len(shares)) + 0.5) * width
    ax.bar(middles, shares, 0.94 * width, color=style.colour(setup, model))
    ax.axhline(width, color=style.INK, linewidth=0.8)
    ax.set_xlim(0, 1)
    style.share_axis(ax.xaxis, "Share of the forecast below the actual value (PIT)")
    style.share_axis(ax.yaxis, "Rows")
    title = "Where the actual values fall"
    if len(setup.models) > 1:
        title = f"{style.label(model, 18)}: {title.lower()}"
    shapes = "Flat is sound. High ends are too narrow, a hump too wide, and a slope is bias."
    style.add_title(ax, title, shapes, _sample_note(result, model, by_model[model]))
    return ax


def error_against_deviation(result: Report, *, ax: Axes | None = None) -> Axes:
    """RMSE against the stated deviation, in bands of that. Honest ones lie on the diagonal."""
    setup = result.setup
    by_model = dict(list(_uncertainties(result).items())[:MOST_MODELS])
    points = [
        Mark(model, band.deviation, band.rmse)
        for model, uncertainty in by_model.items()
        for band in uncertainty.bands
    ]
    diagonal = 0.0, max((point.position for point in points), default=0) or 1.0
    ax = style.styled_axes(ax)
    marks.draw(ax, setup, points, holding=diagonal, may_clip=False)
    ax.plot(diagonal, diagonal, color=style.INK, linewidth=0.8)
    style.amount_axis(ax.xaxis, "Stated deviation", setup.unit)
    style.amount_axis(ax.yaxis, "RMSE", setup.unit)
    best = next(iter(by_model))
    sample_note = _sample_note(result, best, by_model[best])
    style.add_title(ax, "Error against deviation", "Above the line is too narrow.", sample_note)
    marks.model_legend(ax, setup, points)
    return ax


def _uncertainties(result: Report) -> dict[str, Uncertainty]:
    """The figures of each model that gives a distribution, best first. It is an error if none."""
    by_model = {model: result.profile(model).uncertainty for model in ranked_models(result)}
    if present := {model: figures for model, figures in by_model.items() if figures}:
        return present
    raise OffbyError("No model gives a whole distribution. Give a deviation, or samples.")


def _sample_note(result: Report, model: str, uncertainty: Uncertainty) -> str:
    """The note that the figures are of only some of a model's rows, or "" if they are of all."""
    is_sampled = uncertainty.rows < result.rows_of(model)
    return f"From a sample of {uncertainty.rows:,} rows." if is_sampled else ""
