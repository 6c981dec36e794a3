"""`offby.advise`: which two or three metrics to use, and why."""

import math
from collections.abc import Iterable
from dataclasses import replace
from numbers import Real
from typing import Any

from offby.api.columns import find_columns
from offby.api.outputs import Advice
from offby.api.plan import Plan, key_names, reading
from offby.api.prepare import prepare
from offby.analyses.advice import Traits, recommend, traits_of
from offby.errors import OffbyError


def advise(
    data: Any = None,
    *,
    actual: Any = None,
    predicted: Any = None,
    large_misses: bool = False,
    noisy_outliers: bool = False,
    relative: bool = False,
    direction: bool = False,
    under_cost: float = 1,
    many_scales: bool = False,
    actuals: Any = None,
    on: str | Iterable[str] | None = None,
    model_column: str | None = None,
    na: str | Iterable[str] | None = None,
    sheet: str | None = None,
    encoding: str = "utf-8",
    decimal: str | None = None,
) -> Advice:
    """Recommend metrics and a training loss. Given data, it also looks at what they allow.

    Args:
        large_misses: One large miss is worse than several small ones.
        noisy_outliers: The wildest rows are noise.
        relative: A miss matters in percent.
        direction: It matters whether the model runs high or low.
        under_cost: What predicting one unit too low costs, where one too high costs 1.
        many_scales: The rows come from series of very different size.

    The other arguments are those of `evaluate`. Predictions are optional.

    >>> advise(noisy_outliers=True, direction=True).metrics
    ('medae', 'mae', 'mbe')
    """
    if not isinstance(under_cost, Real) or not 0 < under_cost < math.inf:
        raise OffbyError(f"The cost of predicting too low must be above 0, not {under_cost!r}.")
    answers = {
        "unequal_cost": under_cost != 1,
        "large_misses": large_misses,
        "noisy_outliers": noisy_outliers,
        "many_scales": many_scales,
        "relative": relative,
        "direction": direction,
    }
    traits = Traits()
    if data is not None or actual is not None:
        plan = Plan(
            actual,
            predicted,
            [],
            reading(na, encoding, decimal, sheet),
            actuals=actuals,
            on=key_names(on),
            model_column=model_column,
        )
        columns = find_columns(data, plan, needs_predictions=False)
        columns = replace(columns, plan=replace(columns.plan, missing="drop"))
        traits = traits_of(prepare(columns).panel)
    return Advice(**vars(recommend(answers, float(under_cost), traits)))
