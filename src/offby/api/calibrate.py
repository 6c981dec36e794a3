"""`calibrate`, and the result that it gives."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from offby.api.outputs import Written
from offby.api.verbs import Names, StatedLayout, Where
from offby.engine.parts import joined
from offby.errors import OffbyError, UnclearColumnsError, listed
from offby.metrics.catalogue import MetricChoice, choose_metrics
from offby.options import Options
from offby.read import arrays
from offby.read.columns import Number, read_columns
from offby.read.frames import is_table, open_tables
from offby.read.table import Reading
from offby.render import calibration
from offby.render.blocks import Block
from offby.repair.apply import Calibrated, applied, column_of
from offby.results.calibration import Repair


class Calibration(Written, Repair):
    """What `calibrate` returns. Print it for the report, and `apply` it to new predictions."""

    def _blocks(self, brief: bool) -> Iterator[Block]:
        return calibration.document(self)

    def apply(self, predictions: Any) -> Calibrated:
        """Gives `prediction`, `low` and `high` as NumPy arrays, in the order of the input.

        `predictions` is an array, or a frame or a file with the model's column.
        """
        if not is_table(predictions):
            is_empty = getattr(predictions, "shape", None) == (0,)  # as a partition may be
            values = np.empty(0) if is_empty else arrays.as_column(predictions, "predictions")
            return applied(self, values, "predictions", arrays.place_in(predictions))
        table, *others = open_tables(predictions, Reading())
        if others or table.on_a_cluster:
            raise OffbyError(
                "apply gives arrays in memory. Call it on each file or partition, as within "
                "map_partitions or mapInPandas, or use offby calibrate --apply."
            )
        column = column_of(self, table)
        (store,) = read_columns([table], [column], [])
        values = joined(store.parts.each(lambda _, part: part))[Number(column)]
        return applied(self, values, repr(column), table.place)


def calibrate(
    data: Any = None,
    *,
    actual: Any = None,
    predicted: Any = None,
    candidate: str | None = None,
    weight: Any = None,
    metrics: MetricChoice = None,
    level: float = 0.9,
    unit: str | None = None,
    missing: Literal["error", "drop"] = "error",
    layout: StatedLayout = None,
    where: Where = None,
    split: str | None = None,
    last: str | int | None = None,
    time: Any = None,
    cluster: Any = None,
    independent: bool = False,
    fold: Names = None,
    confidence: float = 0.95,
    seed: int = 0,
    series: Any = None,
    quantile_column: str | None = None,
    actuals: Any = None,
    on: Names = None,
    model_column: str | None = None,
    na: Names = None,
    sheet: str | None = None,
    encoding: str = "utf-8",
    decimal: str | None = None,
) -> Calibration:
    """From one model's past predictions, learn a correction and a range for new ones.

    It chooses the simplest of none, shift, scale, line and isotonic that is shown to gain on
    held-out rows. Past 65,536 rows, it works on an even sample of that many.

    Args:
        candidate: Where the models are files, or labels in a long table, the one to correct.
        metrics: The first is what to improve: MAE or, where most actual values are 0, RMSE.
        level: The share of actual values that the ranges should hold.

    The other arguments are those of `evaluate`.

    >>> past = list(range(100, 200))
    >>> fix = calibrate(actual=[1.25 * p + p % 3 - 1 for p in past], predicted=past)
    >>> fix.method, fix.apply([160]).prediction.tolist()
    ('scale', [200.0])
    """
    options = Options.of(locals())
    options.require_confidence("calibrate")
    # These are slow to import, and neither --help nor `load` needs them.
    from offby.analyses.which_metric import panel
    from offby.api.inputs import predictions_of
    from offby.repair.learn import repair_of

    chosen = [] if metrics is None else choose_metrics(metrics)
    if unfit := [metric.key for metric in chosen if metric.needs is not None]:
        raise OffbyError(
            f"{unfit[0]} needs more than a prediction and an actual value. Calibrate for another "
            "metric, such as mae or rmse."
        )
    predictions = predictions_of(data, replace(options, level=None))
    if len(models := list(predictions.setup.models)) > 1:
        raise UnclearColumnsError(
            f"Calibrate one model at a time: name one of {listed(models)} with --candidate NAME "
            "(candidate= in Python).",
            *(["--candidate", model] for model in models[:6]),
        )
    if not chosen:
        is_mostly_zero = panel.is_mostly_zero(predictions)
        chosen = choose_metrics("rmse" if is_mostly_zero else "mae")
    return Calibration(**vars(repair_of(predictions, chosen, options.level or 0.9, independent)))
