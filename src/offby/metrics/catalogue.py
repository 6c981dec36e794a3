"""Every built-in metric, by key."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import lru_cache

from offby.errors import OffbyError, unknown_name
from offby.metrics import errors_in_units as units
from offby.metrics import relative, skill
from offby.metrics.definition import Metric

DEFAULT_PANEL = ("mae", "medae", "rmse", "mbe", "quantile@0.9", "wape", "r2")

MetricChoice = str | Metric | Iterable[str | Metric] | None


@dataclass(frozen=True)
class Entry:
    """A metric, the function in `offby` that computes it and, after `@`, its parameter."""

    example: Metric
    function: str
    build: Callable[[float], Metric] | None = None


_ENTRIES = (
    Entry(units.MAE, "mean_absolute_error"),
    Entry(units.MEDAE, "median_absolute_error"),
    Entry(units.MBE, "mean_bias_error"),
    Entry(units.MSE, "mean_squared_error"),
    Entry(units.RMSE, "root_mean_squared_error"),
    Entry(units.MAX_ERROR, "max_error"),
    Entry(relative.MAPE, "mean_absolute_percentage_error"),
    Entry(relative.MDAPE, "median_absolute_percentage_error"),
    Entry(relative.SMAPE, "symmetric_mean_absolute_percentage_error"),
    Entry(relative.WAPE, "weighted_absolute_percentage_error"),
    Entry(relative.MSLE, "mean_squared_log_error"),
    Entry(relative.RMSLE, "root_mean_squared_log_error"),
    Entry(units.quantile(0.9), "absolute_error_quantile", units.quantile),
    Entry(relative.within(0.1), "share_within", relative.within),
    Entry(units.pinball(0.9), "mean_pinball_loss", units.pinball),
    Entry(units.huber(1), "mean_huber_loss", units.huber),
    Entry(skill.R2, "r2_score"),
    Entry(skill.EXPLAINED_VARIANCE, "explained_variance_score"),
    Entry(skill.tweedie(1.5), "mean_tweedie_deviance", skill.tweedie),
    Entry(skill.POISSON, "mean_poisson_deviance"),
    Entry(skill.GAMMA, "mean_gamma_deviance"),
    Entry(skill.D2_ABSOLUTE, "d2_absolute_error_score"),
    Entry(skill.d2_pinball(0.9), "d2_pinball_score", skill.d2_pinball),
    Entry(skill.d2_tweedie(1.5), "d2_tweedie_score", skill.d2_tweedie),
    Entry(relative.MASE, "mean_absolute_scaled_error"),
)
CATALOGUE = {entry.example.key.partition("@")[0]: entry for entry in _ENTRIES}


def find_entry(key: str) -> Entry:
    name = key.partition("@")[0]
    if name in CATALOGUE:
        return CATALOGUE[name]
    for entry in _ENTRIES:
        if name.casefold() in (entry.function, entry.example.label.casefold()):
            raise OffbyError(f"There is no metric {key!r}. Did you mean {entry.example.key!r}?")
    raise unknown_name("metric", key, (entry.example.key for entry in _ENTRIES))


@lru_cache(maxsize=256)
def find_metric(key: str) -> Metric:
    """The metric for a key such as `mae` or `quantile@0.9`."""
    entry = find_entry(key)
    name, at, parameter = key.partition("@")
    if entry.build is None:
        if at:
            raise OffbyError(f"The metric {name} takes no parameter. Write {name!r}, not {key!r}.")
        return entry.example
    try:
        value = float(parameter)
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise OffbyError(f"{key!r} needs a number after @, as in {entry.example.key!r}.")
    return entry.build(value)


def choose_metrics(chosen: MetricChoice, default: Iterable[str] = DEFAULT_PANEL) -> list[Metric]:
    """Keys and users' own metrics as a list of metrics, in order and without repeats."""
    if chosen is None:
        chosen = default
    elif isinstance(chosen, str) or not isinstance(chosen, Iterable):
        chosen = [chosen]
    metrics: dict[str, Metric] = {}
    for item in chosen:
        if isinstance(item, str):
            metric = find_metric(item)
        elif not isinstance(item, Metric):
            raise OffbyError(f"A metric is a key such as 'mae' or an offby.Metric, not {item!r}.")
        elif item.key.partition("@")[0] in CATALOGUE or metrics.get(item.key, item) is not item:
            raise OffbyError(f"The key {item.key!r} is taken. Give your metric another key.")
        else:
            metric = item
        metrics[metric.key] = metric
    if not metrics:
        raise OffbyError("The list of metrics is empty. Leave it out to get the default panel.")
    return list(metrics.values())
