"""Rule 3: give the models their quantiles and bounds, and make models of ranges that stand alone.

A family is the columns of quantiles or bounds whose names agree but for their levels.
"""

from dataclasses import replace

from offby import names, vocabulary
from offby.errors import UnclearColumnsError, listed
from offby.layout.column_pool import ColumnPool
from offby.layout.formats import first_of
from offby.layout.model_names import names_another_measure
from offby.layout.ranges import Family, with_ranges
from offby.results.layout import Forecast


def with_all_ranges(pool: ColumnPool, models: list[Forecast], actual: str) -> list[Forecast]:
    """The models with their ranges and, unless the user stated them, those that are only ranges."""
    models = with_ranges(_with_tool_bounds(pool, models), pool.families, actual)
    used = {name for model in models for name in model.columns}
    if not pool.models_are_stated:
        unclaimed = [family for family in pool.families if used.isdisjoint(family.columns)]
        for family in _standing_alone(unclaimed, actual, has_models=bool(models)):
            models.append(family.as_model())
            used.update(family.columns)
    _refuse_ambiguous_levels(pool.families, used, actual)
    return models


def _with_tool_bounds(pool: ColumnPool, models: list[Forecast]) -> list[Forecast]:
    """The models, with the bounds that a known tool writes given to that tool's predictions."""
    tool, header = pool.tool, pool.headers.predictions
    if not (tool.bounds and all(map(header.has, tool.bounds))):
        return models
    lower, upper = map(header.find, tool.bounds)
    point = first_of(tool.point, header)
    pool.draft.decide(f"as {tool.tool} names it", [lower, upper])
    return [
        replace(model, lower=lower, upper=upper) if model.point == point else model
        for model in models
    ]


def _standing_alone(unclaimed: list[Family], actual: str, has_models: bool) -> list[Family]:
    """Those of the families that no model claims which are models in their own right.

    One with a median is. One without is only if there is nothing else to score. Rolling or lagged
    quantiles are features.
    """
    families = [
        family for family in unclaimed if not names.has_word(family.name, vocabulary.FROM_THE_PAST)
    ]
    with_medians = [family for family in families if family.has_median_and_range]
    if has_models or with_medians:
        return with_medians
    ranges = [family for family in families if family.is_central or family.has_bounds]
    return [family for family in ranges if not names_another_measure(family.name, actual)]


def _refuse_ambiguous_levels(families: list[Family], used: set[str], actual: str) -> None:
    """Refuse levels that can be read in two ways, unless they are unused and of another measure."""
    for family in families:
        is_used = not used.isdisjoint(family.columns)
        if family.is_ambiguous and (is_used or not names_another_measure(family.name, actual)):
            raise UnclearColumnsError(
                f"The quantile levels of {listed(family.columns)} can be read in two ways. "
                "Rename them as in q10 or q0.1, or state their levels in a layout."
            )


def ranges_in_doubt(families: list[Family], models: list[Forecast]) -> list[Family]:
    """The families in use whose names do not prove them ranges, so that their values must.

    ridge_0.1 may be a model with a setting, and a bare p95 may be a feature.
    """
    used: set[str] = set()
    for model in models:
        used |= set(model.ends) - set(model.texts)
    in_use = [family for family in families if family.columns and used.issuperset(family.columns)]
    return [family for family in in_use if not (family.is_marked and family.name)]
