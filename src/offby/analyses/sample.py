"""The bounded choice of rows that a result keeps for its plots."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from offby.analyses.measured.overall import Study
from offby.array_types import Floats, Indices, Numbers
from offby.engine.parts import Part, joined, numbers_in, rows_of, size_of
from offby.engine.store import ROW, sample_positions
from offby.metrics.definition import central_levels
from offby.metrics.terms import absolute_error
from offby.results import Sample
from offby.scan.batch import Batch, ModelArrays
from offby.scan.queries import Steps
from offby.scan.segments import rows_in
from offby.scan.selection import Bracket
from offby.scan.totals import Largest, largest

_PLOTTED_ROWS = 3000
_CURVE_ROWS = 20_000  # behind each model's curve of absolute errors
_STRETCH_ROWS = 400  # in the plot of one series over time
_SHARES = np.linspace(0, 1, 201)  # the quantile levels of that curve


@dataclass(frozen=True)
class _KeyValuesId:
    """The id of a column that holds the numbers or dates behind a key, or the time."""

    name: str


def latest_rows(study: Study, series: int | None) -> Steps[Indices | None]:
    """The positions of the latest rows of one series, or of all rows. None without a time.

    A plot over time needs every row of its stretch, which a sample would not give.
    """
    schema, rows = study.predictions.schema, study.rows_by_model[0]
    if (time := schema.time) is None:
        return None
    if schema.series is not None and series is not None:
        rows = rows.through(partial(rows_in, schema.series, series))

    def moments(batch: Batch) -> Floats:
        return batch.block.column(time.values).astype(np.float64)

    sampled = np.sort(moments(rows.sample()))
    earliest = sampled[-_STRETCH_ROWS] if len(sampled) >= _STRETCH_ROWS else -np.inf
    latest: Largest = yield from rows.summarise(largest(moments, _STRETCH_ROWS, earliest))
    return np.sort(latest.rows)


def sample_of(
    study: Study, named_positions: Indices, latest_positions: Indices | None, series: int | None
) -> Sample:
    """The rows for a result's plots: an even sample, with the rows that the report names.

    `latest_positions` are from `latest_rows`, for the series with the code `series`.
    """
    store = study.predictions.store
    drawn = rows_of(store.sample, sample_positions(size_of(store.sample), _PLOTTED_ROWS))
    plotted = _plotted_columns(study, drawn)
    if len(named_positions) and len(store) > _PLOTTED_ROWS:
        plotted = joined([plotted, _plotted_columns(study, store.take(named_positions))])
        _, first_of_each_row = np.unique(numbers_in(plotted, ROW), return_index=True)
        plotted = rows_of(plotted, first_of_each_row)
    curve_rows = sample_positions(size_of(store.sample), _CURVE_ROWS)
    sample = replace(
        _as_sample(study, plotted),
        curve_rows=len(curve_rows),
        error_within=_error_curves(study, curve_rows),
    )
    if latest_positions is None:
        return sample
    stretch = _as_sample(study, _plotted_columns(study, store.take(latest_positions)))
    if (key := study.predictions.schema.series) and series is not None:
        stretch = replace(stretch, series=key.label(series))
    return replace(sample, stretch=stretch)


def _error_curves(study: Study, rows: Indices) -> dict[str, Floats]:
    """Each model's quantiles of the absolute error, in some rows of the store's sample."""
    schema, sample = study.predictions.schema, study.predictions.store.sample
    if schema.only_ranges:
        return {}
    curves = {}
    for index, model in enumerate(study.models):
        batch = ModelArrays.of(sample, schema, index).batch(rows)
        curves[model] = np.array(Bracket(absolute_error)(batch).quantiles(_SHARES.tolist()))
    return curves


def _plotted_columns(study: Study, part: Part) -> Part:
    """The columns that plots draw of some rows: the scored numbers, and those behind each key."""
    schema = study.predictions.schema
    columns = {column: part[column] for column in (ROW, *schema.numbers)}
    for key in (*schema.by, *schema.explored):
        if (values := key.values(part)) is not None:
            columns[_KeyValuesId(key.name)] = values
    if schema.time:
        columns[_KeyValuesId(schema.time.name)] = schema.time.values(part)
    return columns


def _as_sample(study: Study, part: Part) -> Sample:
    """Some rows from `_plotted_columns` as a result's `Sample`, as yet without error curves."""
    schema = study.predictions.schema
    predicted: dict[str, Floats] = {}
    ranges: dict[str, dict[float | None, tuple[Floats, Floats]]] = {}
    for index, model in enumerate(study.models):
        batch = ModelArrays.of(part, schema, index).batch()
        if not schema.only_ranges:
            predicted[model] = batch.predicted
        if levels := central_levels(batch.columns):
            ranges[model] = {level: batch.range(level) for level in levels}
    key_values: dict[str, Numbers] = {
        column.name: numbers_in(part, column) for column in part if isinstance(column, _KeyValuesId)
    }
    return Sample(
        rows=numbers_in(part, ROW),
        actual=numbers_in(part, schema.actual).astype(np.float64),
        predicted=predicted,
        columns=key_values,
        curve_rows=0,
        shares=_SHARES,
        error_within={},
        ranges=ranges,
    )
