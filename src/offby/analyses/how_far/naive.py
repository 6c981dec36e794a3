"""The best model against a naive forecast: the last known value in time, or else the median."""

from collections.abc import Callable

import numpy as np

from offby.analyses.measured.model import DiagnosedModel
from offby.analyses.which_metric.panel import is_mostly_zero
from offby.array_types import Floats, Indices, Numbers
from offby.claims import overview
from offby.engine.store import SAMPLE_ROWS
from offby.groups import Key
from offby.inference.intervals import of_totals
from offby.metrics.definition import Around
from offby.metrics.errors_in_units import MBE
from offby.metrics.skill import MEDIAN_GUESS
from offby.metrics.terms import absolute_error
from offby.results import Finding
from offby.scan.batch import Batch, RowBlock
from offby.scan.queries import Steps
from offby.scan.totals import Codes, TermTotals

_LONGEST_STEP = 4  # times the usual one, as over a long weekend


def against_naive(best: DiagnosedModel, median: float) -> Steps[Finding | None]:
    """Where most values are 0, to guess 0 is hard to beat on MAE and of no use."""
    overall, schema = best.overall, best.overall.predictions.schema
    if schema.only_ranges or best.mae == 0 or is_mostly_zero(overall.predictions):
        return None
    if time := schema.time:
        return (yield from _against_the_last_value(best, lambda block: block.column(time.values)))
    if overall.dependence.shown and overall.units.structure == "rows":
        return (yield from _against_the_last_value(best, lambda block: block.positions))
    if schema.series or schema.cutoff:
        return None  # the rows are in time, where a median is known only afterwards

    (naive,) = yield best.data.ask(TermTotals((Around(MEDIAN_GUESS, (median,)),), overall.units))
    misses = overall.measured[best.index]["mae"].unit_totals
    assert misses is not None
    sums = np.vstack([*misses, naive])
    return _judged(best, "median", sums, best.data.size)


def _against_the_last_value(
    best: DiagnosedModel, times: Callable[[RowBlock], Numbers]
) -> Steps[Finding | None]:
    """Past the size of a sample, it takes some whole series, or else the latest rows."""
    schema, units = best.overall.predictions.schema, best.overall.units
    lags = _lags(schema.horizon) if schema.horizon else None
    if lags is None and (schema.horizon or schema.cutoff):
        return None
    size = best.data.size
    stride = min(max(size // SAMPLE_ROWS, 1), len(schema.series or [0]))
    skipped = 1 - 2 * SAMPLE_ROWS * stride / size  # the share of the time that is left out
    drawn = np.sort(times(best.sample.block)) if schema.time else np.linspace(0, size, SAMPLE_ROWS)
    start = drawn[int(len(drawn) * skipped)] if skipped > 0 else None

    def columns(batch: Batch) -> list[list[Numbers]]:
        block = batch.block
        moments = times(block)
        series = block.column(schema.series.codes) if schema.series else np.zeros(len(batch), "i1")
        is_chosen = series.astype(np.intp) % stride == 0
        rows = np.flatnonzero(is_chosen if start is None else is_chosen & (moments >= start))
        lag = np.ones(len(rows), np.intp)
        if schema.horizon and lags is not None:
            lag = lags[block.column(schema.horizon.codes)[rows]]
        weights = np.ones(len(rows)) if batch.weight is None else batch.weight[rows]
        figures = batch.actual[rows], batch[absolute_error][rows], weights
        return [[series[rows], moments[rows], lag, units(batch).at(rows), *figures]]

    (pieces,) = yield best.data.ask(columns)
    series, moments, lag, unit, actual, miss, weight = map(
        np.concatenate, zip(*pieces, strict=True)
    )
    rows, origins = _origins(series, moments, lag, actual, lags is not None)
    if len(rows) == 0:
        return None
    naive_miss, cells = np.abs(actual[rows] - actual[origins]), Codes(unit[rows], units.count)
    sums = np.array([cells.sums(weight[rows] * own) for own in (miss[rows], naive_miss, 1)])
    return _judged(best, "previous" if lags is None else "cutoff", sums, len(rows))


def _lags(horizon: Key) -> Indices | None:
    """Each horizon's steps back to its cutoff, where the horizons count 1, 2, 3 and so on."""
    labels = next(iter(horizon.labels.values())).tolist()
    lags = [int(label) if label.isdecimal() else 0 for label in labels]
    known = sorted(lag for lag, label in zip(lags, labels, strict=True) if label.isdecimal())
    return np.array(lags) if known and known == [*range(1, len(known) + 1)] else None


def _origins(
    series: Indices, moments: Numbers, lag: Indices, actual: Floats, has_cutoffs: bool
) -> tuple[Indices, Indices]:
    """The rows whose series has an actual value `lag` steps earlier, and a row that holds it."""
    times, steps = np.unique(moments, return_inverse=True)
    places = series.astype(np.int64) * len(times) + steps
    known, firsts, place_of_row = np.unique(places, return_index=True, return_inverse=True)
    if len(times) < 2 or (actual != actual[firsts][place_of_row]).any():
        return np.empty(0, np.intp), np.empty(0, np.intp)  # several values at one time: no series
    found = known.searchsorted(places - lag)
    is_known = (lag > 0) & (steps >= lag) & (known[found] == places - lag)
    if has_cutoffs:  # across a gap between two windows, the step before is not the cutoff
        gaps = np.diff(times)
        is_known &= (gaps <= _LONGEST_STEP * np.median(gaps)).take(steps - lag, mode="clip")
    return np.flatnonzero(is_known), firsts[found[is_known]]


def _judged(best: DiagnosedModel, yardstick: str, sums: Floats, rows: int) -> Finding | None:
    """`sums` are by unit: of the model's miss, the naive miss and the weight."""
    miss, naive_miss, weight = sums
    gap = of_totals(MBE, (miss - naive_miss)[None], best.overall.design_of(weight[None]))
    if not gap.low[0] < gap.high[0] or not 0 < naive_miss.sum() < np.inf:
        return None
    mae, naive_mae = (float(own.sum() / weight.sum()) for own in (miss, naive_miss))
    numbers = {"yardstick": yardstick, "rows": rows, "mae": mae, "naive_mae": naive_mae}
    if gap.high[0] < 0:
        return overview.beats_naive.found(best.model, numbers)
    is_worse = {"is_worse": bool(gap.low[0] > 0)}
    return overview.no_better_than_naive.found(best.model, numbers | is_worse)
