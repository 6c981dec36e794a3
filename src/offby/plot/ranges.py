"""The coverage of prediction ranges: how often they hold, and where they fail."""

from matplotlib.axes import Axes

from offby import wording
from offby.errors import OffbyError
from offby.plot import marks, style
from offby.plot.marks import Mark
from offby.plot.models import models_with_ranges, require_points
from offby.results import Profile, Report

_USUAL_LEVEL = 0.9
_ROOM_BELOW = 0.05  # how far the diagonal reaches under the lowest stated coverage


def coverage(result: Report, *, ax: Axes | None = None) -> Axes:
    """Observed against stated coverage. Honest ranges lie on the diagonal."""
    setup = result.setup
    points = []
    for model in models_with_ranges(result):
        ranges = result.profile(model).ranges
        points += [Mark.of(model, r.level, r.coverage) for r in ranges if r.level]
    if not points:
        raise OffbyError("The ranges state no level. Evaluate with level=0.9, or whichever it is.")
    diagonal = min(point.position for point in points) - _ROOM_BELOW, 1.0
    ax = style.styled_axes(ax)
    marks.draw(ax, setup, points, holding=diagonal, may_clip=False)
    ax.plot(diagonal, diagonal, color=style.INK, linewidth=0.8)
    style.share_axis(ax.xaxis, "Stated coverage")
    style.share_axis(ax.yaxis, "Observed coverage")
    style.add_title(
        ax,
        "Do the ranges hold?",
        "Below the line is too narrow.",
        marks.confidence_note(setup, points),
    )
    marks.model_legend(ax, setup, points)
    return ax


def coverage_by_band(result: Report, level: float | None = None, *, ax: Axes | None = None) -> Axes:
    """The coverage of one range, by default that nearest to 90%, in bands of the prediction."""
    require_points(result)
    setup, models = result.setup, models_with_ranges(result)
    if level is None:
        level = nearest_level(result.profile(models[0]), _USUAL_LEVEL)
    points = []
    for model in models:
        points += _band_coverage_marks(model, result.profile(model), level)
    if not points:
        raise OffbyError(f"The result has no {wording.range_name(level).lower()} in bands to plot.")
    ax = style.styled_axes(ax)
    marks.draw(ax, setup, points, holding=(level or 1, 1), may_clip=False)
    if level:
        ax.axhline(level, color=style.INK, linewidth=0.8)
    style.amount_axis(ax.xaxis, "Mean prediction in the band", setup.unit)
    style.share_axis(ax.yaxis, "Observed coverage")
    style.add_title(
        ax,
        f"{wording.range_name(level)} by size of prediction",
        "Below the line is too narrow." if level else "",
        marks.confidence_note(setup, points),
    )
    marks.model_legend(ax, setup, points)
    return ax


def _band_coverage_marks(model: str, profile: Profile, level: float | None) -> list[Mark]:
    """The coverage of a model's range of this level in each band. There is none without one."""
    points = []
    for stated_range in profile.ranges:
        if stated_range.level == level:
            for band, estimate in zip(profile.bands, stated_range.bands, strict=False):
                points.append(Mark.of(model, band.mean_prediction, estimate))
    return points


def nearest_level(profile: Profile, wanted: float) -> float | None:
    """The level of the model's range nearest to `wanted`. It is None if that states none."""
    levels = [stated_range.level for stated_range in profile.ranges]
    return min(levels, key=lambda level: abs((level or 0) - wanted))
