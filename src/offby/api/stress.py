"""`offby.stress`: how far outliers would move each metric."""

import math
from collections.abc import Iterable
from dataclasses import replace
from numbers import Integral, Real
from typing import Any, Literal

from offby.api.columns import find_columns
from offby.api.outputs import StressTest
from offby.api.plan import Plan, key_names, reading
from offby.api.prepare import prepare
from offby.analyses.stress import DRAWS, SWEEP_ROWS, SWEEP_SHARES, shifts
from offby.errors import OffbyError
from offby.metrics.catalogue import MetricChoice, choose_metrics
from offby.engine.store import Store


def stress(
    data: Any = None,
    *,
    actual: Any = None,
    predicted: Any = None,
    outliers: int = 3,
    factor: float = 10,
    metrics: MetricChoice = None,
    weight: Any = None,
    missing: Literal["error", "drop"] = "error",
    unit: str | None = None,
    seed: int = 0,
    actuals: Any = None,
    on: str | Iterable[str] | None = None,
    model_column: str | None = None,
    na: str | Iterable[str] | None = None,
    sheet: str | None = None,
    encoding: str = "utf-8",
    decimal: str | None = None,
) -> StressTest:
    """Multiply the actual values of `outliers` random rows by `factor`, over seeded draws.

    Also sweeps from 0 to 50% of the rows. The metrics are the median error, MAE and RMSE by
    default, and the other arguments are those of `evaluate`. The input is left as it is.
    """
    if not isinstance(factor, Real) or not math.isfinite(factor):
        raise OffbyError(f"factor must be a finite number, not {factor!r}.")
    plan = Plan(
        actual,
        predicted,
        choose_metrics(metrics, default=["medae", "mae", "rmse"]),
        reading(na, encoding, decimal, sheet),
        weight=weight,
        missing=missing,
        unit=unit,
        seed=seed,
        actuals=actuals,
        on=key_names(on),
        model_column=model_column,
    )
    prepared = prepare(find_columns(data, plan))
    panel = prepared.panel
    if not isinstance(outliers, Integral) or not 1 <= outliers <= len(panel):
        raise OffbyError(
            f"outliers must be a whole number from 1 to the {len(panel):,} rows, not {outliers!r}."
        )
    swept = replace(panel, store=Store.whole(panel.sample(SWEEP_ROWS)))
    counts = sorted({int(share * len(swept)) for share in SWEEP_SHARES})
    return StressTest(
        prepared.setup,
        prepared.rows,
        int(outliers),
        float(factor),
        DRAWS,
        len(swept),
        tuple(shifts(panel, plan.metrics, int(outliers), factor, seed)),
        tuple(shift for n in counts for shift in shifts(swept, plan.metrics, n, factor, seed)),
    )
