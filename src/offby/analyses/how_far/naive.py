"""A model against a naive forecast: the last known value in time, or else the median."""

from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np

from offby.analyses.measured.model import DiagnosedModel
from offby.analyses.which_metric.panel import is_mostly_zero
from offby.array_types import Floats, Indices, Numbers
from offby.claims import overview
from offby.engine.store import SAMPLE_ROWS
from offby.groups import Key
from offby.inference.intervals import intervals_of_totals
from offby.metrics.definition import Around
from offby.metrics.errors_in_units import MBE
from offby.metrics.skill import MEDIAN_GUESS
from offby.metrics.terms import absolute_error
from offby.results import Finding
from offby.scan.batch import Batch, RowBlock
from offby.scan.queries import Steps
from offby.scan.totals import Codes, TermTotals

_LONGEST_STEP = 4  # times the usual one, as over a long weekend

_ReadTimes = Callable[[RowBlock], Numbers]  # each row's time, or its position where that stands in


class _TimedRows(NamedTuple):
    """Some rows, with all that it takes to find and score the last value known before each."""

    series: Numbers  # codes
    moments: Numbers
    lags: Indices  # steps back to the last known value, or 0 where that cannot be told
    units: Indices  # the codes of the units that intervals rest on
    actual: Floats
    misses: Floats  # the model's absolute errors
    weights: Floats


def against_naive(model: DiagnosedModel, median_actual: float) -> Steps[Finding | None]:
    """The statement of whether a model's MAE beats the naive forecast's, where one is fair."""
    overall, schema = model.overall, model.overall.predictions.schema
    # Where most values are 0, to guess 0 is hard to beat on MAE and of no use.
    if schema.only_ranges or model.mae == 0 or is_mostly_zero(overall.predictions):
        return None
    if time := schema.time:
        return (yield from _against_the_last_value(model, lambda block: block.column(time.values)))
    if overall.dependence.is_shown and overall.units.structure == "rows":
        return (yield from _against_the_last_value(model, lambda block: block.positions))
    if schema.series or schema.cutoff:
        return None  # the rows are in time, where a median is known only afterwards
    return (yield from _against_the_median(model, median_actual))


def _against_the_median(model: DiagnosedModel, median_actual: float) -> Steps[Finding | None]:
    """The statement of how a model fares against always guessing the median actual value."""
    overall, miss_of_the_median = model.overall, Around(MEDIAN_GUESS, (median_actual,))
    naive_totals = yield from model.rows.summarise(TermTotals((miss_of_the_median,), overall.units))
    model_totals = overall.measured[model.index]["mae"].unit_totals
    assert model_totals is not None
    return _paired_test(model, "median", np.vstack([*model_totals, naive_totals]), model.rows.size)


def _against_the_last_value(model: DiagnosedModel, times: _ReadTimes) -> Steps[Finding | None]:
    """The statement of how a model fares against repeating its series' last known value.

    That is the value at the forecast's cutoff or, without horizons, the previous one.
    """
    schema = model.overall.predictions.schema
    lag_of_horizon = _lag_of_each_horizon(schema.horizon) if schema.horizon else None
    has_horizons = lag_of_horizon is not None
    if not has_horizons and (schema.horizon or schema.cutoff):
        return None  # there is no telling which value a forecast could have known
    rows = yield from _fetch_timed_rows(model, times, lag_of_horizon)
    scored, origins = _origins(rows, has_horizons)
    if len(scored) == 0:
        return None
    naive_misses = np.abs(rows.actual[scored] - rows.actual[origins])
    units, weights = Codes(rows.units[scored], model.overall.units.count), rows.weights[scored]
    weighted = (weights * rows.misses[scored], weights * naive_misses, weights)
    unit_totals = np.array([units.sums(values) for values in weighted])
    return _paired_test(model, "cutoff" if has_horizons else "previous", unit_totals, len(scored))


def _fetch_timed_rows(
    model: DiagnosedModel, times: _ReadTimes, lag_of_horizon: Indices | None
) -> Steps[_TimedRows]:
    """A bounded number of a model's rows, in memory: some whole series, or else the latest rows.

    A random sample would not do, as each row needs the one before it.
    """
    schema, units = model.overall.predictions.schema, model.overall.units
    size, series_count = model.rows.size, len(schema.series) if schema.series else 1
    stride = min(max(size // SAMPLE_ROWS, 1), series_count)  # one series in so many is taken
    skipped_share = 1 - 2 * SAMPLE_ROWS * stride / size  # of the time
    earliest = None
    if skipped_share > 0:
        if schema.time:
            sampled_times = np.sort(times(model.sample.block))
        else:
            sampled_times = np.linspace(0, size, SAMPLE_ROWS)
        earliest = sampled_times[int(len(sampled_times) * skipped_share)]

    def chosen_rows(batch: Batch) -> list[_TimedRows]:
        """The rows that are taken from a batch, in a list so that states merge by joining."""
        block = batch.block
        moments = times(block)
        series = block.column(schema.series.codes) if schema.series else np.zeros(len(batch), "i1")
        is_chosen = series.astype(np.intp) % stride == 0
        if earliest is not None:
            is_chosen &= moments >= earliest
        chosen = np.flatnonzero(is_chosen)
        lags = np.ones(len(chosen), np.intp)
        if schema.horizon and lag_of_horizon is not None:
            lags = lag_of_horizon[block.column(schema.horizon.codes)[chosen]]
        piece = _TimedRows(
            series=series[chosen],
            moments=moments[chosen],
            lags=lags,
            units=units(batch).groups_of(chosen),
            actual=batch.actual[chosen],
            misses=batch[absolute_error][chosen],
            weights=np.ones(len(chosen)) if batch.weight is None else batch.weight[chosen],
        )
        return [piece]

    pieces = yield from model.rows.summarise(chosen_rows)
    return _TimedRows(*(np.concatenate(columns) for columns in zip(*pieces, strict=True)))


def _lag_of_each_horizon(horizon: Key) -> Indices | None:
    """Each horizon's steps back to its cutoff. None unless the horizons count 1, 2, 3 and so on."""
    labels = next(iter(horizon.labels.values())).tolist()
    numbered = sorted(int(label) for label in labels if label.isdecimal())
    if not numbered or numbered != list(range(1, len(numbered) + 1)):
        return None
    return np.array([int(label) if label.isdecimal() else 0 for label in labels])


def _origins(rows: _TimedRows, has_horizons: bool) -> tuple[Indices, Indices]:
    """The rows whose series has an actual value at their lag, and for each a row that holds it."""
    times, steps = np.unique(rows.moments, return_inverse=True)
    slots = rows.series.astype(np.int64) * len(times) + steps  # a number for each series and time
    filled_slots, row_of_slot, slot_of_row = np.unique(
        slots, return_index=True, return_inverse=True
    )
    if len(times) < 2 or (rows.actual != rows.actual[row_of_slot][slot_of_row]).any():
        return np.empty(0, np.intp), np.empty(0, np.intp)  # several values at one time: no series
    origin_slots = slots - rows.lags
    matches = filled_slots.searchsorted(origin_slots)
    has_origin = (rows.lags > 0) & (steps >= rows.lags) & (filled_slots[matches] == origin_slots)
    if has_horizons:  # across a gap between two windows, the step before is not the cutoff
        gaps = np.diff(times)
        is_usual_step = gaps <= _LONGEST_STEP * np.median(gaps)
        has_origin &= is_usual_step.take(steps - rows.lags, mode="clip")
    return np.flatnonzero(has_origin), row_of_slot[matches[has_origin]]


def _paired_test(
    model: DiagnosedModel,
    yardstick: Literal["median", "previous", "cutoff"],
    unit_totals: Floats,
    rows: int,
) -> Finding | None:
    """The statement that a model beats the naive forecast, or is not shown to. None if untestable.

    `unit_totals` has three lines by unit: the model's absolute error, the naive one, the weight.
    """
    miss, naive_miss, weight = unit_totals
    # The gap is a signed mean, so it gets its interval as a bias does.
    gap = intervals_of_totals(MBE, (miss - naive_miss)[None], model.overall.design_of(weight[None]))
    if not gap.low[0] < gap.high[0] or not 0 < naive_miss.sum() < np.inf:
        return None
    numbers = {
        "yardstick": yardstick,
        "rows": rows,
        "mae": float(miss.sum() / weight.sum()),
        "naive_mae": float(naive_miss.sum() / weight.sum()),
    }
    if gap.high[0] < 0:
        return overview.beats_naive.finding(model.name, numbers)
    numbers["is_worse"] = bool(gap.low[0] > 0)
    return overview.no_better_than_naive.finding(model.name, numbers)
