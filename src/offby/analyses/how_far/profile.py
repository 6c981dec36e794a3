"""A model's worst rows, and the actual values as a yardstick."""

import numpy as np

from offby import names
from offby.array_types import Floats, Indices
from offby.engine.store import ROW
from offby.metrics import terms
from offby.metrics.definition import Around, Term
from offby.metrics.skill import MEDIAN_GUESS
from offby.predictions import Predictions
from offby.results import Context, WorstRow
from offby.scan.batch import Batch, ModelArrays
from offby.scan.queries import ModelRows, Steps
from offby.scan.totals import TermTotals, largest

WORST_ROWS = 10


def context_of(data: ModelRows, median: float, actual_name: str) -> Steps[Context]:
    wanted: list[Term] = [terms.actual, terms.absolute_actual]
    wanted += [Around(MEDIAN_GUESS, (median,))]
    wanted += [lambda rows: rows.columns["scale"]] * ("scale" in data.extras)
    wanted += [lambda rows: rows.columns["scale"] == 0] * ("scale" in data.extras)
    (sums,) = yield data.ask(TermTotals(tuple(wanted)))
    mean, size, guess, *naive = (sums[:-1, 0] / sums[-1, 0]).tolist()
    # A series with no history has no naive miss to add, which is fair only where such are few.
    naive_mae = naive[0] if naive and naive[1] < 0.05 else None
    return Context(median, size, guess, None, naive_mae, mean, names.names_a_logarithm(actual_name))


def worst_positions(data: ModelRows) -> Steps[Indices]:
    """Of the rows that add most to the error."""
    drawn = np.sort(_added(data.sample()))
    least = max(drawn[-WORST_ROWS:][0], np.finfo(float).smallest_subnormal)
    (found,) = yield data.ask(largest(_added, WORST_ROWS, least))
    return found.rows  # type: ignore[no-any-return]


def worst_rows(predictions: Predictions, positions: list[Indices]) -> list[tuple[WorstRow, ...]]:
    """Every model's, from one look at the rows."""
    every, schema = np.concatenate(positions), predictions.schema
    if len(every) == 0:
        return [() for _ in positions]
    part = predictions.store.take(every)
    labels, found, start = predictions.labels(part), [], 0
    for index, own in enumerate(positions):
        batch, model, rows = (
            ModelArrays.of(part, schema, index).batch(),
            schema.models[index].name,
            [],
        )
        for at in range(start, start := start + len(own)):
            row, actual, predicted = int(part[ROW][at]), batch.actual[at], batch.predicted[at]
            weight = None if batch.weight is None else float(batch.weight[at])
            own_labels = {column: texts[at] for column, texts in labels.items()}
            figures = float(actual), float(predicted), float(actual - predicted), weight
            rows.append(WorstRow(row, predictions.place(row, model), own_labels, *figures))
        found.append(tuple(rows))
    return found


def named(predictions: Predictions, labels: dict[str, str], place: str) -> str:
    """A forecast by its series and date, and any other row by its place."""
    series, time = predictions.setup.series, predictions.setup.time
    if series not in labels or time not in labels:
        return f"at {labels[time]}" if time in labels and "-" in labels[time][1:] else place
    return f"{labels[series]} at {labels[time]}"


def _added(batch: Batch) -> Floats:
    return batch.weighted(batch[terms.absolute_error])
