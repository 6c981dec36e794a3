"""Every built-in metric, by key."""

import math
from collections.abc import Iterable
from functools import lru_cache

from offby.errors import OffbyError, unknown_name
from offby.metrics import errors_in_units, relative, skill
from offby.metrics.definition import Entry, Metric

DEFAULT_PANEL = ("mae", "medae", "rmse", "mbe", "quantile@0.9", "wape", "r2")

MetricChoice = str | Metric | Iterable[str | Metric] | None


_ENTRIES = (*errors_in_units.ENTRIES, *relative.ENTRIES, *skill.ENTRIES)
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


def portable(metric: Metric) -> str | Metric:
    """A built-in metric's key, since its recipe does not pickle."""
    return metric.key if metric.key.partition("@")[0] in CATALOGUE else metric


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
