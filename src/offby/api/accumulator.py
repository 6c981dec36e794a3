"""`offby.Accumulator`: metrics over rows that arrive in batches."""

from typing import Any, Self

import numpy as np

from offby.api import scoring
from offby.errors import OffbyError
from offby.metrics.catalogue import MetricChoice, choose_metrics, portable
from offby.metrics.definition import Metric
from offby.metrics.errors_in_units import MAE
from offby.read import arrays
from offby.scan.dataset import Dataset
from offby.scan.running import Running, needs_all_rows


class Accumulator:
    """Gives what `measure` would give for all the rows, however they were split.

    Its memory is constant unless a metric needs a quantile. Then it keeps 16 bytes a row, or 24
    with weights.

    >>> running = Accumulator(["mae", "medae"])
    >>> running.update([3, -0.5], [2.5, 0]).update([2, 7], [2, 8]).result()
    {'mae': 0.5, 'medae': 0.5}
    """

    def __init__(self, metrics: MetricChoice = None) -> None:
        chosen = choose_metrics(metrics)
        if any(metric.key == "mase" for metric in chosen):
            raise OffbyError("MASE needs a history. Accumulate mae, and divide by its scale.")
        self._chosen = list(map(portable, chosen))
        self._keeps_rows = any(map(needs_all_rows, chosen))
        self._outputs: list[Running] = []
        self._batches: list[list[Dataset]] = []

    def update(self, y_true: Any, y_pred: Any, *, sample_weight: Any = None) -> Self:
        """Add a batch. One that is refused leaves the totals as they were."""
        if all(_is_empty(values) for values in (y_true, y_pred)):
            return self
        outputs = scoring.split_outputs(y_true, y_pred, None)
        for column in range(len(outputs)):
            scoring.values_of(outputs, column, [MAE])  # refuses missing and infinite values
        if sample_weight is not None:
            arrays.refuse_reordered_labels({"y_true": y_true, "sample_weight": sample_weight})
            weight = _weights(sample_weight, len(outputs[0]))
            outputs = [Dataset(d.actual, d.predicted, weight).take(weight > 0) for d in outputs]
        if not len(outputs[0]):
            return self
        if self._keeps_rows:  # copies, since a loop may write its next batch over this one
            return self._add([], [[data.take(np.arange(len(data))) for data in outputs]])
        return self._add([Running.of(data, self._metrics) for data in outputs], [])

    def merge(self, other: "Accumulator") -> Self:
        """Add all the rows of another, which is left as it is."""
        keys = [metric.key for metric in self._metrics]
        if not isinstance(other, Accumulator) or [m.key for m in other._metrics] != keys:
            raise OffbyError(f"Only an Accumulator of the same metrics, {keys}, can be merged in.")
        return self._add(other._outputs, other._batches)

    def result(self) -> dict[str, float]:
        """Each metric's value so far, averaged over outputs."""
        metrics = self._metrics
        if self._batches:
            outputs = [_joined(batches) for batches in zip(*self._batches, strict=True)]
            table = [scoring.values_of(outputs, i, metrics) for i in range(len(outputs))]
        elif self._outputs:
            table = [
                [own.measurement(i, metric).required() for i, metric in enumerate(metrics)]
                for own in self._outputs
            ]
        else:
            raise OffbyError("There is no row with a weight above 0 yet. Call update first.")
        return scoring.averaged(metrics, table)

    @property
    def _metrics(self) -> list[Metric]:
        return choose_metrics(self._chosen)

    def _add(self, outputs: list[Running], batches: list[list[Dataset]]) -> Self:
        ours, theirs = (
            len(kept[0] if kept else totals)
            for totals, kept in ((self._outputs, self._batches), (outputs, batches))
        )
        if ours and theirs and ours != theirs:
            raise OffbyError(f"These rows have {theirs} outputs, and the earlier ones {ours}.")
        if self._outputs and outputs:
            pairs = zip(self._outputs, outputs, strict=True)
            outputs = [a.merged(b, self._metrics) for a, b in pairs]
        self._outputs = outputs or self._outputs
        self._batches += batches
        return self


def _is_empty(values: Any) -> bool:
    return hasattr(values, "__len__") and getattr(values, "ndim", 1) > 0 and len(values) == 0


def _weights(given: Any, rows: int) -> arrays.Numbers:
    """Not rescaled, since other batches are weighed against them."""
    weight = arrays.as_column(given, "sample_weight").astype(np.float64)
    if len(weight) != rows:
        raise OffbyError(
            f"sample_weight has length {len(weight):,}. It needs {rows:,}, one per row."
        )
    if weight.any():
        arrays.checked_weights(weight, "sample_weight")
        if not 1e-200 < weight.max() < 1e200:
            raise OffbyError("sample_weight is too near float64's limits. Rescale every batch's.")
    return weight


def _joined(batches: tuple[Dataset, ...]) -> Dataset:
    weight = None
    if any(data.weighted for data in batches):
        pieces = [np.ones(len(d)) if d.weight is None else d.weight for d in batches]
        weight, _ = arrays.checked_weights(np.concatenate(pieces), "sample_weight")
    return Dataset(
        np.concatenate([data.actual for data in batches], dtype=np.float64),
        np.concatenate([data.predicted for data in batches], dtype=np.float64),
        weight,
    )
