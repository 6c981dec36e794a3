"""The plots of the HTML page, each as an embedded SVG with a text alternative."""

import io
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from matplotlib import style as matplotlib_style
from matplotlib.figure import Figure

from offby import plot, wording
from offby.plot.style import FIT_HEIGHT, SIZE
from offby.render import svg
from offby.results import Finding, Report

_DOTS_PER_INCH = 160  # for the clouds of points; text and lines stay sharp at any size
_SETTINGS = {"svg.fonttype": "none", "svg.hashsalt": "offby"}
_ALTERNATIVES: dict[Callable[..., Any], str] = {
    plot.series: "Actual values and the predictions of {about}, in order.",
    plot.predicted_against_actual: "The predictions of {about} against the actual values.",
    plot.error_against_predicted: "The errors of {about} against its predictions.",
    plot.error_distribution: "The share of rows within each size of miss. For {best}: {measures}.",
    plot.bands: "{name} by size of prediction. For {best}: {about}.",
    plot.differences: "Each model's difference from the baseline. The table has the figures.",
    plot.segments: "{name} by {about}, with intervals. The table below has the figures.",
    plot.found_segments: "The segments that the findings beside this plot name, with intervals.",
}


@dataclass(frozen=True)
class Picture:
    uri: str
    alt: str


@dataclass(frozen=True)
class Subject:
    """What to draw: a function of `offby.plot`, and its arguments after the result."""

    function: Callable[..., Any]
    arguments: tuple[str, ...] = ()

    @property
    def needs_rows(self) -> bool:
        return self.is_cloud or self.function is plot.error_distribution

    @property
    def is_cloud(self) -> bool:
        return self.function in (
            plot.series,
            plot.predicted_against_actual,
            plot.error_against_predicted,
        )


def subject_of(report: Report, finding: Finding) -> Subject:
    model = finding.model or report.best
    match finding.code:
        case "band-error" | "band-bias":
            return Subject(plot.bands, ("mae" if finding.code == "band-error" else "mbe",))
        case "weak-segment" | "segment-bias":
            return Subject(plot.found_segments, (finding.code,))
        case "zero-run" | "serial-dependence":
            return Subject(plot.series, (model,))
        case "constant-predictions" | "copied-actuals" | "wrong-scale":
            return Subject(plot.predicted_against_actual, (model,))
    return Subject(plot.error_against_predicted, (model,))


def picture(report: Report, subject: Subject) -> Picture:
    def draw(figure: Figure) -> Any:
        return subject.function(report, *subject.arguments, ax=figure.add_subplot(gid=FIT_HEIGHT))

    return Picture(_as_uri(draw, SIZE), _described(report, subject))


def tiles(report: Report, stacked: bool) -> Picture:
    """Side by side, or stacked for a phone."""
    shape, size = ((3, 1), (SIZE[0], 9.0)) if stacked else ((1, 3), (11.0, SIZE[1]))
    uri = _as_uri(lambda figure: plot.tiles(report, ax=figure.subplots(*shape)), size)
    alt = f"Actual values and predictions with error bars of plus or minus {_measures(report)}."
    return Picture(uri, wording.visible(alt))


def _as_uri(draw: Callable[[Figure], Any], size: tuple[float, float]) -> str:
    out = io.StringIO()
    # The page looks the same whatever style the user has set, and that style is put back.
    with matplotlib_style.context(["default", _SETTINGS]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser draws the text
        figure = Figure(size, layout="constrained")
        draw(figure)
        blank = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        figure.savefig(out, format="svg", dpi=_DOTS_PER_INCH, metadata=blank)
    return svg.as_small_uri(out.getvalue())


def _described(report: Report, subject: Subject) -> str:
    about = wording.short(subject.arguments[0]) if subject.arguments else ""
    if subject.function is plot.bands:
        bands = report.profiles[report.best].bands
        values = ((band.mae if about == "mae" else band.bias).value or 0 for band in bands)
        about = "; ".join(
            f"{wording.rough(value, report.setup.unit)} at {band.label}"
            for value, band in zip(values, bands, strict=True)
        )
    template = _ALTERNATIVES[subject.function]
    name = "Bias" if "mbe" in subject.arguments else "Error"
    text = template.format(about=about, name=name, best=report.best, measures=_measures(report))
    return wording.visible(text)


def _measures(report: Report) -> str:
    profile = report.profiles[report.best]
    sizes = {"MAE": profile.mae, "RMSE": profile.rmse, "median error": profile.medae}
    return wording.joined(
        f"{name} {wording.rough(size, report.setup.unit)}"
        for name, size in sizes.items()
        if size is not None
    )
