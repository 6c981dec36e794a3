"""`offby.Accumulator`: metrics over rows that arrive in batches."""

from array import array
from typing import Any, Self

import numpy as np

from offby.api import scoring
from offby.array_types import Numbers
from offby.errors import OffbyError
from offby.metrics.catalogue import MetricChoice, choose_metrics, portable
from offby.metrics.definition import Metric
from offby.read import arrays
from offby.scan.batch import ModelArrays
from offby.scan.evaluator import Needs, evaluate
from offby.scan.running import Running

_WAITING_ROWS = 1 << 14  # totals cost about as much for these as for one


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
        for metric in (metric for metric in chosen if metric.needs_history):
            raise OffbyError(f"{metric.label} needs a history. Accumulate the error, and scale it.")
        self._chosen = list(map(portable, chosen))
        self._keeps_rows = any(Needs.of([m], m.needs or ()).include_a_quantile for m in chosen)
        self._totals: list[Running] = []  # by output
        # The rows not yet totalled: by output, the actuals, the predictions and each quantile.
        self._columns: list[list[array[float]]] = []
        self._weights = array("d")  # empty while all are 1
        self._levels: list[Any] = []

    def update(self, y_true: Any, y_pred: Any, *, sample_weight: Any = None) -> Self:
        """Add a batch. One that is refused leaves the totals as they were."""
        if all(_is_empty(values) for values in (y_true, y_pred)):
            return self
        outputs = scoring.split_outputs(y_true, y_pred, None)
        levels = sorted(outputs[0].columns or ())
        columns = [
            [d.actual, d.predicted, *((d.columns or {})[q] for q in levels)] for d in outputs
        ]
        for own in columns:
            for place, values in enumerate(own):
                if not np.isfinite(values).all():
                    arrays.refuse_not_finite(values, "y_pred" if place else "y_true")
        weights = None
        if sample_weight is not None:
            arrays.refuse_reordered_labels({"y_true": y_true, "sample_weight": sample_weight})
            weights = _weights(sample_weight, len(outputs[0]))
            columns = [[values[weights > 0] for values in own] for own in columns]
            weights = weights[weights > 0]
        return self._add(columns, weights, levels)

    def merge(self, other: "Accumulator") -> Self:
        """Add all the rows of another, which is left as it is."""
        keys = [metric.key for metric in self._metrics]
        if not isinstance(other, Accumulator) or [m.key for m in other._metrics] != keys:
            raise OffbyError(f"Only an Accumulator of the same metrics, {keys}, can be merged in.")
        totals = other._totals
        if other._columns:
            columns = [[np.array(values) for values in own] for own in other._columns]
            self._add(columns, np.array(other._weights) if other._weights else None, other._levels)
        self._add_totals(totals)
        return self

    def result(self) -> dict[str, float]:
        """Each metric's value so far, averaged over outputs."""
        metrics = self._metrics
        self._total_waiting_rows()
        if self._totals:
            table = [self._values_from(totals) for totals in self._totals]
        elif self._waiting:
            outputs = self._datasets(rescaled=True)
            table = [scoring.values_of(outputs, i, metrics) for i in range(len(outputs))]
        else:
            raise OffbyError("There is no row with a weight above 0 yet. Call update first.")
        return scoring.averaged(metrics, table)

    def __getstate__(self) -> dict[str, Any]:
        self._total_waiting_rows()
        return vars(self)

    @property
    def _metrics(self) -> list[Metric]:
        return choose_metrics(self._chosen)

    @property
    def _needs(self) -> Needs:
        return Needs.of(self._metrics, self._levels)

    @np.errstate(all="ignore")
    def _values_from(self, totals: Running) -> list[float]:
        statistics = totals.statistics(self._needs)
        return [evaluate(metric, statistics).required() for metric in self._metrics]

    @property
    def _waiting(self) -> int:
        return len(self._columns[0][0]) if self._columns else 0

    def _add(self, columns: list[list[Any]], weights: Any, levels: list[Any]) -> Self:
        if not self._columns:
            self._columns, self._levels = [[array("d") for _ in own] for own in columns], levels
        if len(columns) != len(self._columns) or levels != self._levels:
            raise OffbyError(
                f"These rows have {len(columns)} outputs and {len(levels)} quantiles, and the "
                f"earlier ones {len(self._columns)} and {len(self._levels)}. They must match."
            )
        if weights is not None or self._weights:
            self._weights.frombytes(np.ones(self._waiting - len(self._weights)).tobytes())
            self._weights.frombytes(
                (np.ones(len(columns[0][0])) if weights is None else weights).tobytes()
            )
        for kept, own in zip(self._columns, columns, strict=True):
            for buffer, values in zip(kept, own, strict=True):
                buffer.frombytes(np.ascontiguousarray(values, np.float64).data.cast("B"))
        if self._waiting >= _WAITING_ROWS:
            self._total_waiting_rows()
        return self

    def _datasets(self, rescaled: bool = False) -> list[ModelArrays]:
        weights: Any = np.array(self._weights) if self._weights else None
        if rescaled and weights is not None:
            weights, _ = arrays.checked_weights(weights, "sample_weight")
        # Copies, since a buffer cannot grow while an array, as in a traceback, still looks at it.
        views = ([*map(np.array, own)] for own in self._columns)
        return [
            ModelArrays(y, p, weights, dict(zip(self._levels, q, strict=True)))
            for y, p, *q in views
        ]

    def _total_waiting_rows(self) -> None:
        if self._waiting and not self._keeps_rows:
            needs = self._needs
            self._add_totals([Running.of(data.batch(), needs) for data in self._datasets()])
            self._columns = [[array("d") for _ in own] for own in self._columns]
            self._weights = array("d")

    def _add_totals(self, totals: list[Running]) -> None:
        if self._totals and totals:
            totals = [a.merged(b, self._needs) for a, b in zip(self._totals, totals, strict=True)]
        self._totals = totals or self._totals


def _is_empty(values: Any) -> bool:
    if isinstance(values, dict):
        return all(map(_is_empty, values.values()))
    return hasattr(values, "__len__") and getattr(values, "ndim", 1) > 0 and len(values) == 0


def _weights(given: Any, rows: int) -> Numbers:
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
