"""The bounded choice of rows that a result keeps for its plots."""

from dataclasses import replace
from functools import partial

import numpy as np

from offby.analyses.measured.overall import Study
from offby.array_types import Floats, Indices
from offby.engine.parts import Part, joined, rows_of, size_of
from offby.engine.store import ROW, sample_positions
from offby.metrics.definition import central_levels
from offby.metrics.terms import absolute_error
from offby.results import Sample
from offby.scan.batch import Batch, ModelArrays
from offby.scan.queries import Steps
from offby.scan.segments import rows_in
from offby.scan.selection import Bracket
from offby.scan.totals import largest

PLOTTED_ROWS = 3000
_CURVE_ROWS = 20_000
_STRETCH_ROWS = 400
_SHARES = np.linspace(0, 1, 201)


def latest_rows(survey: Study, series: int | None) -> Steps[Indices | None]:
    """The positions of one series' latest rows, where the sample would not show them all."""
    schema, data = survey.predictions.schema, survey.data[0]
    if (time := schema.time) is None:
        return None
    if schema.series is not None and series is not None:
        data = data.through(partial(rows_in, schema.series, series))

    def moment(batch: Batch) -> Floats:
        return batch.block.column(time.values).astype(np.float64)

    drawn = np.sort(moment(data.sample()))
    least = drawn[-_STRETCH_ROWS] if len(drawn) >= _STRETCH_ROWS else -np.inf
    (found,) = yield data.ask(largest(moment, _STRETCH_ROWS, least))
    return np.sort(found.rows)


def sample_of(survey: Study, named: Indices, stretch: Indices | None, series: int | None) -> Sample:
    """It holds the rows at the `named` positions too."""
    store = survey.predictions.store
    drawn = rows_of(store.sample, sample_positions(size_of(store.sample), PLOTTED_ROWS))
    numbers = _plotted(survey, drawn)
    if len(named) and len(store) > PLOTTED_ROWS:
        numbers = joined([numbers, _plotted(survey, store.take(named))])
        numbers = rows_of(numbers, np.unique(numbers[ROW], return_index=True)[1])
    rows = sample_positions(size_of(store.sample), _CURVE_ROWS)
    curves = {}
    for index, model in enumerate(() if survey.predictions.schema.only_ranges else survey.models):
        batch = ModelArrays.of(store.sample, survey.predictions.schema, index).batch(rows)
        curves[model] = np.array(Bracket(absolute_error)(batch).quantiles(_SHARES.tolist()))
    whole = replace(_as_sample(survey, numbers), curve_rows=len(rows), error_within=curves)
    if stretch is None:
        return whole
    latest = _as_sample(survey, _plotted(survey, store.take(stretch)))
    if (key := survey.predictions.schema.series) and series is not None:
        latest = replace(latest, series=key.label(series))
    return replace(whole, stretch=latest)


def _plotted(survey: Study, part: Part) -> Part:
    """The numbers of some rows, and under a tuple, the numbers or dates behind each key."""
    schema = survey.predictions.schema
    own = {column: part[column] for column in (ROW, *schema.numbers)}
    for key in (*schema.by, *schema.explored):
        if (values := key.values(part)) is not None:
            own["key", key.name] = values
    return own | ({("key", schema.time.name): schema.time.values(part)} if schema.time else {})


def _as_sample(survey: Study, part: Part) -> Sample:
    schema = survey.predictions.schema
    batches = {m: ModelArrays.of(part, schema, at).batch() for at, m in enumerate(survey.models)}
    return Sample(
        part[ROW],
        part[schema.actual].astype(np.float64),
        {model: batch.predicted for model, batch in batches.items() if not schema.only_ranges},
        {name[1]: own for name, own in part.items() if name not in (ROW, *schema.numbers)},
        0,
        _SHARES,
        {},
        {
            model: {level: batch.range(level) for level in levels}
            for model, batch in batches.items()
            if (levels := central_levels(batch.columns))
        },
    )
