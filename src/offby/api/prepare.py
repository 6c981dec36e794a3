"""From columns to a panel: decide which rows are scored, and put them in resampling order."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from offby.api.columns import Columns, find_columns
from offby.api.plan import Plan
from offby.engines.threads import each
from offby.errors import OffbyError
from offby.grouping import Grouping
from offby.results import RowCounts, Setup
from offby.sources import arrays
from offby.summaries.dataset import Dataset, Indices
from offby.summaries.panel import Panel

MOST_SEGMENTS = 2000
_MOST_EXPLORED_LABELS = 200
_FEWEST_ROWS_TOTALLED = 3

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Prepared:
    """Groupings follow the panel's order. `gaps` follow the input's."""

    setup: Setup
    rows: RowCounts
    panel: Panel
    place: arrays.Place
    by: list[Grouping]
    others: list[Grouping]
    order: Grouping | None  # the time or the cluster
    gaps: dict[str, Mask]  # rows that have an actual value and no prediction

    @property
    def labelling(self) -> list[Grouping]:
        """The columns that the user named, which help to find a row."""
        return [*filter(None, [self.order]), *self.by]


def prepare(data: Any, plan: Plan) -> Prepared:
    columns = find_columns(data, plan)
    read = len(columns.actual)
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
    models = {name: Dataset(actual, chosen(p), weight) for name, p in columns.predicted.items()}
    by, others = _groupings(columns, rows)
    return Prepared(
        _setup(columns, plan),
        RowCounts(read, len(actual), left_out),
        Panel(models, plan.structure, steps, rows),
        columns.place,
        by,
        others,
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
        arrays.refuse_rows(rows & keep, repr(name), problem, columns.place, advice)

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
    if columns.from_table:
        _refuse_totals(columns)
    return keep, left_out, gaps


def _refuse_totals(columns: Columns) -> None:
    """A totals row would be scored as one huge prediction."""
    for values in (columns.actual, *columns.predicted.values()):
        with np.errstate(all="ignore"):
            total = np.sum(values[:-1], dtype=np.float64, where=~np.isnan(values[:-1]))
        if total == 0 or not math.isclose(total, values[-1], rel_tol=1e-4):
            return
    if np.count_nonzero(columns.actual[:-1]) >= _FEWEST_ROWS_TOTALLED:
        raise OffbyError(
            f"The last row ({columns.place(len(columns.actual) - 1)}) is the sum of the others, so "
            "it looks like a totals row. Remove it or, if it is data, move it up."
        )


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
        if len(found.labels) - 1 > MOST_SEGMENTS:
            raise OffbyError(
                f"{name!r} has {len(found.labels) - 1:,} different values, and by takes at most "
                f"{MOST_SEGMENTS:,}. Group them first, or choose a coarser column."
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


def _require_length(name: str, values: Any, rows: int) -> None:
    if len(values) != rows:
        raise OffbyError(
            f"{name!r} has length {len(values):,}, but there are {rows:,} actual values. "
            "Give one per row."
        )


def _setup(columns: Columns, plan: Plan) -> Setup:
    order = columns.order and columns.order[0]
    setup = Setup(
        input_path=columns.path,
        actual=columns.actual_name,
        models=tuple(columns.predicted),
        metrics=tuple(metric.info for metric in plan.metrics),
        weight=columns.weight and columns.weight[0],
        by=tuple(columns.by),
        time=order if plan.time is not None else None,
        cluster=order if plan.cluster is not None else None,
        unit=plan.unit or None,
        baseline=plan.baseline,
        margin=plan.margin,
        confidence=float(plan.confidence),
        seed=int(plan.seed),
    )
    if plan.baseline is not None:
        setup.model(plan.baseline)
    return setup
