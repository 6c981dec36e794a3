"""The plots of the HTML page, each as an embedded SVG with a text alternative."""

import io
import threading
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from markupsafe import escape
from matplotlib import style as matplotlib_style
from matplotlib.figure import Figure

from offby import plot, wording
from offby.errors import OffbyError
from offby.plot.style import FIT_HEIGHT, SIZE
from offby.render import svg
from offby.render.layout import Plot
from offby.results import Report

_DOTS_PER_INCH = 160  # for the clouds of points; text and lines stay sharp at any size
_SETTINGS = {"svg.fonttype": "none", "svg.hashsalt": "offby"}
_DRAWING = threading.Lock()  # Matplotlib's style and Python's warning filters are global
_MARKUP_BYTES = 400
_ALTERNATIVES = {
    "series": "Actual values and the predictions of {about}, in order.",
    "tiles": "Actual values and predictions with error bars of plus or minus {measures}.",
    "predicted_against_actual": "The predictions of {about} against the actual values.",
    "error_against_predicted": "The errors of {about} against its predictions.",
    "error_distribution": "The share of rows within each size of miss. For {best}: {measures}.",
    "bands": "{name} by size of prediction. For {best}: {bands}.",
    "reliability": "The mean actual value against the mean prediction. Bias of {best}: {bands}.",
    "differences": "Each model's difference from the baseline. The table has the figures.",
    "segments": "{name} by {about}, with intervals. The table below has the figures.",
    "found_segments": "The segments that the findings beside this plot name, with intervals.",
    "segment_differences": "The difference from the baseline by {about}, with intervals.",
    "horizon": "{name} by horizon, with intervals. The table below has the figures.",
    "over_time": "{name} in each period of the time covered, for each model.",
    "drift": "The error of {about} in each period, with the stretch of its drift shaded.",
    "outliers": "Every error of {about} against its prediction, with the worst rows ringed.",
    "worst_series": "Each series' share of the error. The table below has the figures.",
    "coverage": "Observed against stated coverage. The table of ranges has the figures.",
    "coverage_by_band": "How often the range holds the actual value, by size of prediction.",
    "fan": "Predicted ranges and actual values, with those outside the range marked.",
}


@dataclass(frozen=True)
class Picture:
    uri: str
    alt: str
    tall: str = ""  # another shape, for a phone

    @property
    def size(self) -> int:
        return len(self.uri) + len(self.tall) + len(escape(self.alt).encode()) + _MARKUP_BYTES


def picture(report: Report, wanted: Plot) -> Picture | None:
    """None where the result has nothing for this plot, as a loaded one has no rows."""
    if wanted.name not in _ALTERNATIVES:
        return None
    along = {"along": wanted.along} if wanted.along else {}

    def draw(ax: Any) -> Any:
        return getattr(plot, wanted.name)(report, *wanted.arguments, ax=ax, **along)

    try:
        if wanted.name != "tiles":
            uri = _as_uri(lambda figure: draw(figure.add_subplot(gid=FIT_HEIGHT)), SIZE)
            return Picture(uri, _described(report, wanted))
        wide = _as_uri(lambda figure: draw(figure.subplots(1, 3)), (11.0, SIZE[1]))
        tall = _as_uri(lambda figure: draw(figure.subplots(3, 1)), (SIZE[0], 9.0))
        return Picture(wide, _described(report, wanted), tall.replace(" ", "%20"))
    except OffbyError:
        return None


def _as_uri(draw: Callable[[Figure], Any], size: tuple[float, float]) -> str:
    out = io.StringIO()
    # The page looks the same whatever style the user has set, and that style is put back.
    with _DRAWING, matplotlib_style.context(["default", _SETTINGS]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser draws the text
        figure = Figure(size, layout="constrained")
        draw(figure)
        blank = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        figure.savefig(out, format="svg", dpi=_DOTS_PER_INCH, metadata=blank)
    return svg.as_small_uri(out.getvalue())


def _described(report: Report, wanted: Plot) -> str:
    profile, unit = report.profiles[report.best], report.setup.unit
    bias = wanted.name == "reliability" or any(key in wanted.arguments for key in wording.BIASES)
    sizes = {"MAE": profile.mae, "RMSE": profile.rmse, "median error": profile.medae}
    values = {band.label: (band.bias if bias else band.mae).value or 0 for band in profile.bands}
    measures = [
        f"{name} {wording.rough(size, unit)}" for name, size in sizes.items() if size is not None
    ]
    text = _ALTERNATIVES[wanted.name].format(
        about=wording.short(str(wanted.arguments[0]) if wanted.arguments else report.best),
        name="Bias" if bias else "Error" if measures else "The score",
        best=wording.short(report.best),
        bands="; ".join(f"{wording.rough(v, unit)} at {label}" for label, v in values.items()),
        measures=wording.joined(measures) if measures else "",
    )
    return wording.visible(text)
