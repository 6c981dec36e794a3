"""A `Normal` or `Samples` given to a plain function, as the columns that metrics read."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from offby.array_types import Floats, Numbers
from offby.engine import threads
from offby.errors import OffbyError
from offby.forecasts import Normal, Samples
from offby.metrics import draws
from offby.metrics.definition import Extra, FurtherLevel, Metric
from offby.read import arrays
from offby.read.alignment import refuse_reordered_labels

_DRAWS_PER_TASK = 16 * draws.CACHED_DRAWS


def point_and_columns(
    y_true: Any, forecast: Normal | Samples, metrics: Sequence[Metric]
) -> tuple[Numbers, dict[Extra, Numbers]]:
    """A distribution's point prediction, and the further columns that these metrics read."""
    actual = arrays.as_column(y_true, "y_true")
    reads_all_levels = any(metric.needs == () for metric in metrics)
    usual: tuple[float, ...] = draws.USUAL_LEVELS if reads_all_levels else ()
    further = [level for level in draws.levels_read_by(metrics) if level not in usual]
    if isinstance(forecast, Normal):
        mean, sigma = _checked_normal(y_true, forecast, len(actual))
        levels = [*usual, *map(FurtherLevel, further)]
        columns: dict[Extra, Numbers] = {q: draws.normal_quantile(mean, sigma, q) for q in levels}
        return mean, columns | {"sigma": sigma}

    table = _checked_draws(y_true, forecast, len(actual))
    usual = tuple(level for level in usual if draws.can_bound(table.shape[1], level))
    further = [level for level in draws.levels_read_by(metrics) if level not in usual]
    draws.require_reach(table.shape[1], further)
    figures = _summarised(table, actual, (*usual, *further))
    if not np.isfinite(figures["median"]).all():
        arrays.refuse_not_finite(table, "y_pred.draws")
    columns = {level: figures[level] for level in (*usual, *map(FurtherLevel, further))}
    return figures["median"], columns | {"crps": figures["crps"]}


def _checked_normal(y_true: Any, forecast: Normal, rows: int) -> tuple[Numbers, Numbers]:
    """The means and deviations as arrays, refused unless each row has a deviation above 0."""
    mean = arrays.as_column(forecast.mean, "y_pred.mean")
    is_one_number = isinstance(forecast.std, int | float | np.number)
    given = np.broadcast_to(forecast.std, rows) if is_one_number else forecast.std
    sigma = arrays.as_column(given, "y_pred.std")
    if not len(mean) == len(sigma) == rows:
        raise OffbyError(
            f"There are {rows:,} actual values, {len(mean):,} means and {len(sigma):,} deviations. "
            "Give one of each for every row."
        )
    refuse_reordered_labels({"y_true": y_true, "mean": forecast.mean, "std": forecast.std})
    if not (sigma.min() > 0 and sigma.max() < np.inf):
        arrays.refuse_not_finite(sigma, "y_pred.std")
        rows_at_fault = np.flatnonzero(sigma <= 0)
        place = arrays.at_position(int(rows_at_fault[0]))
        advice = "A standard deviation must be above 0."
        raise arrays.bad_rows_error("y_pred.std", "0 or less", len(rows_at_fault), place, advice)
    return mean, sigma


def _checked_draws(y_true: Any, forecast: Samples, rows: int) -> Numbers:
    """The draws as a table with a line for each row."""
    table = arrays.as_numbers(forecast.draws, "y_pred.draws")
    if table.ndim != 2 or len(table) != rows:
        raise OffbyError(
            f"The draws have shape {table.shape}, and there are {rows:,} actual values. Give a "
            "row of draws for each, transposing them if need be."
        )
    refuse_reordered_labels({"y_true": y_true, "draws": forecast.draws})
    return table


def _summarised(
    table: Numbers, actual: Numbers, levels: tuple[float, ...]
) -> dict[draws.Figure, Floats]:
    """The figures of a table of draws, worked out on several threads."""
    summariser, count = draws.DrawSummariser(levels, judges_spread=False), table.shape[1]
    step = max(_DRAWS_PER_TASK // count, 1)

    def of_some_rows(start: int) -> dict[draws.Figure, Floats]:
        lines = table[start : start + step]
        return summariser.of_blocks(
            lambda rows: np.array(lines[rows], np.float64, order="C"),
            actual[start : start + step],
            count,
        )

    pieces = threads.map_side_by_side(of_some_rows, range(0, len(actual), step))
    return {figure: np.concatenate([piece[figure] for piece in pieces]) for figure in pieces[0]}
