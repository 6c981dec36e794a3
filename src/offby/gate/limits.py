"""The conditions that a user sets for a gate."""

import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from offby import wording
from offby.errors import OffbyError
from offby.metrics.catalogue import choose_metrics
from offby.metrics.definition import Metric
from offby.options import Options, parse_number


class Limit(NamedTuple):
    """A ceiling; for a score, a floor; for bias, a distance from the ideal."""

    metric: Metric
    bound: float

    @property
    def floor(self) -> float:
        sides = {"lower": -math.inf, "higher": self.bound, "zero": self.metric.ideal - self.bound}
        return sides[limit_side(self.metric)]

    @property
    def ceiling(self) -> float:
        sides = {"lower": self.bound, "higher": math.inf, "zero": self.metric.ideal + self.bound}
        return sides[limit_side(self.metric)]

    def name(self, unit: str | None) -> str:
        metric, side = self.metric, limit_side(self.metric)
        bound, ideal = (wording.measured(v, metric.unit, unit) for v in (self.bound, metric.ideal))
        relation = {"lower": "at most ", "higher": "at least ", "zero": "within ±"}[side]
        around = f" of {ideal}" if metric.ideal and side == "zero" else ""
        return f"{metric.key} {relation}{bound}{around}"


def parse_limits(given: Any) -> Iterator[tuple[Metric, float]]:
    if isinstance(given, Mapping):
        pairs = list(given.items())
    else:
        texts = [] if given is None else given if isinstance(given, list | tuple) else [given]
        pairs = [
            (str(text).partition("=")[0].strip(), str(text).partition("=")[2]) for text in texts
        ]
    for key, text in pairs:
        if text == "" or str(key).endswith(("<", ">")):
            raise OffbyError(f"Write a limit as metric=bound, such as mae=25000, not as {key!r}.")
        (metric,) = choose_metrics(key)
        bound = parse_number(text, f"The limit on {metric.key}")
        in_percent = str(text).strip().endswith("%")
        if in_percent and metric.unit in ("target", "squared"):
            raise OffbyError(f"{metric.key} is not a percentage. Limit it in units, or limit wape.")
        if metric.unit == "percent" and not in_percent and bound >= 1:
            raise OffbyError(
                f"{metric.key}={bound:g} would mean {bound:.0%}. Write {bound:g}% or {bound:.0%}."
            )
        if limit_side(metric) == "zero" and bound <= 0:
            raise OffbyError(
                f"A limit on {metric.key} is a distance from {metric.ideal:g}. Make it positive."
            )
        yield metric, bound


def require_conditions(options: Options, limits: list[tuple[Metric, float]]) -> None:
    if options.baseline is not None:
        return
    if not limits:
        raise OffbyError("There is nothing to check. Give a baseline, a limit, or both.")
    if options.metrics is not None:
        raise OffbyError("A metric is compared with a baseline. Give one, or use only limits.")


def limit_side(metric: Metric) -> str:
    """A share, such as coverage, is limited from below."""
    return "higher" if metric.better == "zero" and metric.bounds == (0, 1) else metric.better
