"""The tables of how well prediction ranges cover the actual values."""

from offby import wording
from offby.render.blocks import Cell, Table
from offby.render.lookups import models_in_order
from offby.render.table_cells import (
    SHARE,
    amount_cell,
    coverage_cell,
    estimate_cell,
    ratio_cell,
    share_cell,
)
from offby.results import Range, Report

_MOST_RANGES_BY_BAND = 4


def coverage(report: Report) -> Table | None:
    """A table of each range's stated and observed coverage, or None if no model has a range."""
    rows = []
    for model in models_in_order(report):
        for prediction_range in report.profiles[model].ranges:
            rows.append(_coverage_row(model, prediction_range, report.setup.unit))
    header = ("Ranges of", "Stated", "Covered", "Actual below", "Actual above", "Width")
    return Table(header, tuple(rows)) if rows else None


def _coverage_row(model: str, prediction_range: Range, unit: str | None) -> tuple[Cell, ...]:
    """One range's level and coverage, the shares that miss it on each side, and its width."""
    level, width = prediction_range.level, prediction_range.width
    return (
        Cell(model),
        Cell("not given") if level is None else share_cell(level),
        coverage_cell(prediction_range),
        share_cell(prediction_range.below),
        share_cell(prediction_range.above),
        Cell("undefined", remark="(infinite ends)") if width is None else amount_cell(width, unit),
    )


def spread(report: Report) -> Table | None:
    """A table of how well each whole distribution states its spread, or None if there is none."""
    rows = []
    for model in models_in_order(report):
        if uncertainty := report.profiles[model].uncertainty:
            factor = ratio_cell(uncertainty.factor, uncertainty.verdict)
            rows.append((Cell(model), factor, ratio_cell(uncertainty.rank_correlation)))
    header = ("Uncertainty of", "Errors over deviations", "Rank correlation")
    note = (
        "A factor above 1 is too narrow. The correlation is of the stated deviation with the size "
        "of the miss."
    )
    return Table(header, tuple(rows), note=note) if rows else None


def coverage_by_band(report: Report) -> Table | None:
    """A table of coverage by size of prediction, which an average over all rows can hide.

    It is of the best model that has ranges and bands, and of the widest few of its ranges.
    """
    profiles = (report.profiles[model] for model in models_in_order(report))
    profile = next((p for p in profiles if p.ranges and p.bands), None)
    if profile is None:
        return None
    banded_ranges = [r for r in profile.ranges if len(r.bands) == len(profile.bands)]
    widest = banded_ranges[-_MOST_RANGES_BY_BAND:]
    if not widest:
        return None
    rows = tuple(
        (Cell(band.label), *(estimate_cell(r.bands[index], SHARE, unit=None) for r in widest))
        for index, band in enumerate(profile.bands)
    )
    header = ("Prediction", *(wording.range_name(r.level) for r in widest))
    title = f"Coverage of {wording.short(profile.model)} by size of prediction"
    return Table(header, rows, title=title)
