"""From columns to a panel: decide which rows are scored, and put them in resampling order."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from offby.api.columns import Columns
from offby.api.plan import Plan
from offby.engines.threads import each
from offby.errors import Names, OffbyError
from offby.grouping import Grouping
from offby.results import RowCounts, Setup
from offby.sources import arrays, limits
from offby.summaries.dataset import Dataset, Indices
from offby.summaries.panel import Panel

_MOST_EXPLORED_LABELS = 200

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Prepared:
    """Groupings follow the panel's order. `gaps` follow the input's."""

    plan: Plan
    setup: Setup
    rows: RowCounts
    panel: Panel
    place: arrays.Place
    places: dict[str, arrays.Place]  # of each model's predictions
    by: list[Grouping]
    others: list[Grouping]
    series: Grouping | None
    order: Grouping | None  # the time or the cluster
    gaps: dict[str, Mask]  # rows that have an actual value and no prediction

    @property
    def labelling(self) -> list[Grouping]:
        """The columns that the user named, which help to find a row."""
        return [*filter(None, [self.series, self.order]), *self.by]


def prepare(columns: Columns) -> Prepared:
    plan, read = columns.plan, len(columns.actual)
    keep, left_out, gaps = choose_rows(columns, plan.missing)
    rows = np.flatnonzero(keep) if left_out else None
    steps = order = None
    if columns.order is not None:
        rows, steps, order = _in_key_order(columns, plan, keep)
    elif plan.independent:
        # Shuffled, so that a run of rows is a fair sample even in a sorted file.
        rows = np.random.default_rng(plan.seed).permutation(np.flatnonzero(keep))

    def chosen(values: arrays.Numbers) -> arrays.Numbers:
        return values if rows is None else values[rows]

    actual, weight = chosen(columns.actual), None
    if columns.weight is not None:
        weight, _ = arrays.checked_weights(chosen(columns.weight[1]), columns.weight[0])
    scale = None if columns.scale is None else chosen(columns.scale)
    models = {
        name: Dataset(actual, chosen(predicted), weight, scale=scale)
        for name, predicted in columns.predicted.items()
    }
    by, others = _groupings(columns, rows)
    series = _series(columns, rows)
    if series is not None and len(series.labels) - 1 <= _MOST_EXPLORED_LABELS:
        others.append(series)
    return Prepared(
        plan,
        _setup(columns, plan),
        RowCounts(read, len(actual), left_out),
        Panel(models, plan.structure, steps, rows),
        columns.place,
        columns.places,
        by,
        others,
        series,
        order,
        gaps,
    )


def choose_rows(columns: Columns, missing: str) -> tuple[Mask, dict[str, int], dict[str, Mask]]:
    """The rows to score, the count left out for each reason, and each model's gaps."""
    for name, values in [*columns.predicted.items(), *filter(None, [columns.weight])]:
        _require_length(name, values, len(columns.actual))
    keep = np.ones(len(columns.actual), bool)
    left_out: dict[str, int] = {}

    def leave_out(reason: str, rows: Mask) -> None:
        if count := int(np.count_nonzero(rows & keep)):
            left_out[reason] = count
            keep[rows] = False

    def refuse(rows: Mask, name: str, problem: str, advice: str) -> None:
        place = columns.places.get(name, columns.place)
        arrays.refuse_rows(rows & keep, repr(name), problem, place, advice)

    if columns.totals is not None:
        leave_out("totals row", columns.totals)
    leave_out("no actual value", np.isnan(columns.actual))
    if columns.weight is not None:
        name, weight = columns.weight
        refuse(~np.isfinite(weight), name, "missing or infinite", "Every row needs a weight.")
        refuse(weight < 0, name, "negative", "Weights must be 0 or more.")
        leave_out("zero weight", weight == 0)
    for name, values in [(columns.actual_name, columns.actual), *columns.predicted.items()]:
        refuse(np.isinf(values), name, "infinite", "Correct or remove those rows.")
    gaps = {name: np.isnan(values) & keep for name, values in columns.predicted.items()}
    for name, gap in gaps.items():
        if missing != "drop":
            advice = (
                "Skipping rows can flatter a model. Fill them in, or leave them out for every "
                "model with --missing drop (missing='drop' in Python)."
            )
            refuse(gap, name, "missing", advice)
    leave_out("missing prediction", np.logical_or.reduce(list(gaps.values())))
    if not keep.any():
        reasons = ", ".join(f"{reason}: {count:,}" for reason, count in left_out.items())
        raise OffbyError(f"No row is left to score ({reasons}). Check the columns.")
    return keep, left_out, gaps


def _in_key_order(
    columns: Columns, plan: Plan, keep: Mask
) -> tuple[Indices, NDArray[np.integer], Grouping]:
    """Rows sorted by time, or gathered by cluster; the step of each; and the column itself."""
    from offby.sources import keys  # PyArrow loads only when a key needs it

    assert columns.order is not None
    name, values = columns.order
    column = keys.as_key(values, name)
    _require_length(name, column, len(keep))
    absent = np.asarray(column.is_null()) & keep
    arrays.refuse_rows(
        absent, repr(name), "missing", columns.place, "Fill in or remove those rows."
    )
    if plan.time is not None:
        column = keys.as_time(column, name, columns.place)
        steps, _ = keys.ranks(column)
        order = Grouping(name, steps, [], keys.plain_values(column))
    else:
        order = keys.labels(column, name)
        # Where clusters are too many to be a unit each, chance decides which ones share.
        steps = (
            np.random.default_rng(plan.seed)
            .permutation(len(order.labels))
            .astype(np.int32)[order.codes]
        )
    rows = np.flatnonzero(keep)
    rows = rows[np.argsort(steps[rows], kind="stable")]
    return rows, steps[rows], order.take(rows)


def _groupings(columns: Columns, rows: Indices | None) -> tuple[list[Grouping], list[Grouping]]:
    if not columns.by and not columns.others:
        return [], []
    from offby.sources import keys

    size = len(columns.actual)

    def asked_for(name: str) -> Grouping:
        column = keys.as_key(columns.by[name], name, keep_order=True)
        _require_length(name, column, size)
        found = keys.segments(column, name)
        if len(found.labels) - 1 > limits.SEGMENTS:
            raise OffbyError(
                f"{name!r} has {len(found.labels) - 1:,} different values, and by takes at most "
                f"{limits.SEGMENTS:,}. Group them first, or choose a coarser column."
            )
        return found.take(rows)

    def explored(name: str) -> Grouping | None:
        try:
            column = keys.as_key(columns.others[name], name)
        except OffbyError:
            return None  # lists, structs and the like name no segment
        if len(column) != size or keys.is_identifier(column, name):
            return None
        found = keys.segments(column, name)
        return found.take(rows) if len(found.labels) - 1 <= _MOST_EXPLORED_LABELS else None

    return each(asked_for, columns.by), list(filter(None, each(explored, columns.others)))


def _series(columns: Columns, rows: Indices | None) -> Grouping | None:
    """Unless it has another role already, the series names rows and is searched for faults."""
    taken = [*columns.by, columns.order and columns.order[0]]
    if columns.series is None or columns.series[0] in taken:
        return None
    from offby.sources import keys

    name, values = columns.series
    _require_length(name, values, len(columns.actual))
    return keys.labels(keys.as_key(values, name), name).take(rows)


def _require_length(name: str, values: Any, rows: int) -> None:
    if len(values) != rows:
        raise OffbyError(
            f"{name!r} has length {len(values):,}, but there are {rows:,} actual values. "
            "Give one per row."
        )


def _setup(columns: Columns, plan: Plan) -> Setup:
    order = columns.order and columns.order[0]
    models = tuple(columns.predicted)
    return Setup(
        source=columns.source,
        input_paths=columns.paths,
        notes=columns.notes,
        series=columns.series and columns.series[0],
        season=None if columns.scale is None else int(plan.season),
        actual=columns.actual_name,
        models=models,
        metrics=tuple(metric.info for metric in plan.metrics),
        weight=columns.weight and columns.weight[0],
        by=tuple(columns.by),
        time=order if plan.time is not None else None,
        cluster=order if plan.cluster is not None else None,
        unit=plan.unit or None,
        baseline=None if plan.baseline is None else Names("model", models).find(plan.baseline),
        margin=plan.margin,
        confidence=float(plan.confidence),
        seed=int(plan.seed),
    )
