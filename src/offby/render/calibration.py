"""What a calibration says, for the terminal and for Markdown."""

from collections.abc import Iterator

from offby import wording
from offby.errors import counted
from offby.render import prose, tables
from offby.render.blocks import Block, Cell, Table, paragraph
from offby.results import MetricInfo
from offby.results.calibration import Repair

_ROW_ORDER = (
    "Neighbouring rows have related errors, so their order is taken as time; --time, --cluster or "
    "--independent overrides that."
)
_HELD_OUT = {
    "rows": "each by a fit to other rows",
    "clusters": "each by a fit to other clusters",
    "later rows": "each by a fit to earlier rows",
}


def document(repair: Repair) -> Iterator[Block]:
    setup, sampled = repair.setup, repair.fitted_rows < repair.rows.scored
    sample = f"Fitted to an even sample of {counted(repair.fitted_rows)}." if sampled else None
    yield paragraph(prose.columns_used(setup), prose.rows_used(setup, repair.rows), sample)
    yield paragraph(" ".join(filter(None, [*_verdict(repair), *_ranges(repair)])))
    yield _methods(repair)
    yield _coverage(repair)
    units = repair.resampling
    yield paragraph(
        f"Corrections are fitted for the {repair.fitted_for}. The tables judge "
        f"{counted(repair.held_out_rows)}, {_HELD_OUT[repair.held_out]}. Intervals are at "
        f"{wording.percent(setup.confidence or 0)}.",
        _ROW_ORDER if units.structure == "rows" and units.dependent else units.note,
    )


def _verdict(repair: Repair) -> list[str | None]:
    metric, unit, gain = repair.setup.metric(), repair.setup.unit, repair.gain
    if gain is None:
        if all(own.p_value is None for own in repair.comparisons):
            return ["No correction can be tested, so none is made.", repair.comparisons[0].note]
        if any(own.verdict == "better" for own in repair.comparisons):
            return [f"Nothing is worth changing: no correction improves {metric.label} by 0.5%."]
        return [
            f"Nothing is worth changing: no correction is shown to improve {metric.label} on "
            "held-out rows."
        ]
    before, after = (_value(repair, method, metric) for method in ("none", repair.method))
    size, points = abs(gain.difference or 0), 100 if metric.unit == "percent" else 1
    low, high = sorted(abs(end or 0) * points for end in (gain.low, gain.high))
    span = f" ({wording.span(low, high)})" if low else ""
    share = abs(gain.relative_difference or 0) if metric.better == "lower" else 0
    flat = repair.method != "isotonic" and repair.correction.slope == 0
    return [
        f"{_step(repair)}. On held-out rows that takes {metric.label} from {before} to {after}, a "
        f"gain of {wording.difference(size, metric.unit, unit)}{span}"
        + (f", or {wording.percent(share)}." if share else "."),
        "Every row then gets the same prediction, so check that this metric is what matters."
        * flat,
    ]


def _value(repair: Repair, method: str, metric: MetricInfo) -> str:
    """A bias that is removed leaves only rounding."""
    values = {own.model: own.value for own in repair.estimates if own.metric == metric.key}
    value = values[method]
    is_rounding = value is not None and abs(value) < 1e-9 * abs(values["none"] or 0)
    return tables.value_text(0 if is_rounding else value, metric, repair.setup.unit)


def _step(repair: Repair) -> str:
    own, unit = repair.correction, repair.setup.unit
    amount = wording.amount(abs(own.intercept), unit)
    add = f"add {amount}" if own.intercept >= 0 else f"subtract {amount}"
    multiply = f"multiply by {wording.number(own.slope, 4)}"
    steps = {
        "shift": f"Shift the predictions: {add}",
        "scale": f"Scale the predictions: {multiply}",
        "line": f"Correct the predictions by a line: {multiply}, then {add}",
    }
    return steps.get(repair.method, "Correct the predictions by an isotonic (rising) curve")


def _ranges(repair: Repair) -> list[str | None]:
    overall, *bands = repair.coverage
    short = [own for own in (overall, *bands) if own.high is not None and own.high < repair.level]
    worst = min(short, key=lambda own: own.value or 0, default=overall)
    held = wording.percent(worst.value or 0)
    where = f", and only {held} where it predicts {wording.labelled(worst.segment)}"
    has_drifted = repair.held_out == "later rows" and (overall.value or 0) < repair.level - 0.03
    return [
        f"The {wording.range_name(repair.level)}s held {wording.percent(overall.value or 0)} of "
        f"the held-out actual values{where if worst.segment else ''}.",
        "The errors are not steady, so new rows may fall outside more often than stated."
        * (overall in short or has_drifted),
    ]


def _methods(repair: Repair) -> Table:
    setup = repair.setup
    gaps = {c.model: tables.difference(c, setup.metric(), setup.unit) for c in repair.comparisons}
    rows = []
    for method, gap in ({"none": Cell("")} | gaps).items():
        first, *rest = (Cell(_value(repair, method, metric)) for metric in setup.metrics)
        rows.append((Cell(method + " (chosen)" * (method == repair.method)), first, gap, *rest))
    label, *labels = (metric.label for metric in setup.metrics)
    return Table(("Correction", label, "Against none", *labels), tuple(rows))


def _coverage(repair: Repair) -> Table:
    rows = (
        (
            Cell(wording.labelled(own.segment) or "all"),
            tables.count(own.n),
            tables.figure(own, tables.SHARE, None),
            tables.amount(width, repair.setup.unit),
        )
        for own, width in zip(repair.coverage, repair.widths, strict=True)
    )
    return Table(("Prediction", "Rows", "Coverage", "Average width"), tuple(rows))
