"""Which columns are a model's quantiles or bounds."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any

from offby import names, wording
from offby.errors import OffbyError
from offby.groups import MISSING
from offby.metrics.definition import rounded_level
from offby.predictions import Column, Model
from offby.read.columns import Number

_BOUND = re.compile(
    r"(?:(?P<base>.*?) )??(?:(?:ci|pi) )?"
    r"(?:(?P<low>lower|low|lo|lb|lwr)|upper|high|hi|ub|upr)(?: ?(?:bound|ci|pi))?"
    r"(?: ?(?P<level>[\d.]+)%?)?(?: (?P<after>[^\d]+))?"
)
_QUANTILE = re.compile(
    r"(?:(?P<base>.*?) )??(?:(?P<mark>[pq]|quantile|percentile) ?)?"
    r"(?P<level>\d*\.?\d+|median)(?P<percent>%)?"
)
_LOW, _HIGH = "low", "high"


@dataclass
class Range:
    """The columns that share a name, by quantile level or as the low and the high bound."""

    name: str
    columns: dict[Any, str] = field(default_factory=dict)
    is_marked: bool = True  # ridge_0.1 may be a setting, where ridge_q10 is not

    @property
    def levels(self) -> list[float]:
        return sorted(level for level in self.columns if isinstance(level, float))

    @property
    def has_bounds(self) -> bool:
        return _LOW in self.columns and _HIGH in self.columns

    @property
    def is_central(self) -> bool:
        return any(q < 0.5 and rounded_level(1 - q) in self.columns for q in self.levels)

    @property
    def stands_alone(self) -> bool:
        """Whether it is a model in itself."""
        is_several = len(self.levels) > 1 and self.is_marked and self.levels[-1] >= 0.75
        return 0.5 in self.columns and (self.is_central or is_several)


def find_ranges(columns: list[str]) -> list[Range]:
    found: dict[tuple[str, ...], Range] = {}
    for column in columns:
        spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column)
        spaced = re.sub(r"[-_\s()\[\]]+|(?<![\dqpQP])\.|\.(?!\d)", " ", spaced).strip().lower()
        if bound := _BOUND.fullmatch(spaced):
            base = " ".join(filter(None, [bound["base"], bound["after"]]))
            place: Any = _LOW if bound["low"] else _HIGH
            if bound["level"]:
                coverage = _fraction(bound["level"], True)
                place = coverage and rounded_level(
                    (1 - coverage if bound["low"] else 1 + coverage) / 2
                )
            is_marked = True
            if spaced in (_LOW, _HIGH):  # of a day's prices, as likely as not
                continue
        elif quantile := _QUANTILE.fullmatch(spaced):
            base, level = quantile["base"] or "", quantile["level"]
            is_marked = bool(quantile["mark"] or quantile["percent"]) or level in ("2.5", "97.5")
            place = 0.5 if level == "median" else _fraction(level, is_marked)
        else:
            continue
        if place:
            own = names.words(base)
            start = re.match(r"[\W_]*" + r"[\W_]*".join(own), column, re.IGNORECASE)
            family = found.setdefault(own, Range(start[0] if start and own else base))
            family.columns.setdefault(place, column)
            family.is_marked &= is_marked or place == 0.5
    return [own for own in found.values() if own.is_marked or own.is_central]


def _fraction(text: str, may_be_percent: bool) -> float | None:
    """0.1 as it is; 10, 05 and 2.5 as percentages; 025 and 975 in thousandths."""
    if not re.fullmatch(r"\d*\.?\d+", text):
        return None
    number = float(text)
    if number >= 1 or text.isdigit():
        if not may_be_percent or text in (*"12346789", "100"):  # p1 and q3 are no levels
            return None
        number /= 1000 if text.isdigit() and len(text) == 3 else 100
    return rounded_level(number) if 0 < number < 1 else None


def level_of(label: str) -> float | str | None:
    """What a label in a column of quantile levels means: a level, "point", or nothing."""
    if label.lower() in (MISSING, "na", "mean", "point"):
        return "point"
    found = _QUANTILE.fullmatch(label.lower().replace("_", " "))
    if found is None or found["base"]:
        return None
    return 0.5 if found["level"] == "median" else _fraction(found["level"], True)


def with_ranges(
    models: list[Model], ranges: list[Range], actual: str, guessed: bool
) -> list[Model]:
    """Each range goes to the model of its name or else, if it names no other, to the only one."""
    owned: dict[str, dict[Any, str]] = defaultdict(dict)
    plain = {
        m.name: m.point.name for m in models if isinstance(m.point, Number) and not m.quantiles
    }
    absorbed = set()
    for own in ranges:
        base, stem = set(names.words(own.name)), names.stem(own.name) - names.stem(actual)
        owners = [model for model, column in plain.items() if set(names.words(column)) == base]
        owners = owners or [
            model
            for model, column in plain.items()
            if (stem or len(plain) == 1) and stem <= set(names.words(column))
        ]
        is_whole = own.has_bounds or len(own.levels) > 1 or (own.levels not in ([], [0.5]) and base)
        is_taken = any(c in plain.values() for place, c in own.columns.items() if place != 0.5)
        if len(owners) == 1 and is_whole and not is_taken:
            owned[owners[0]] = own.columns | owned[owners[0]]
            absorbed |= {Number(column) for column in own.columns.values() if guessed}
    kept = [model for model in models if model.has_point or model.point not in absorbed]
    return [_ranged(model, Range("", owned[model.name])) for model in kept]


def model_of(own: Range) -> Model:
    median = Number(own.columns[0.5])
    return _ranged(Model(own.name or "quantiles", median, has_point=False), own)


def _ranged(model: Model, own: Range) -> Model:
    if own.levels:
        return replace(model, quantiles={q: Number(own.columns[q]) for q in own.levels})
    if own.has_bounds:
        return replace(model, bounds=(Number(own.columns[_LOW]), Number(own.columns[_HIGH])))
    return model


def from_levels(name: str, given: Mapping[Any, Any], column: Callable[[Any, str], Column]) -> Model:
    """From a mapping of quantile levels, and perhaps "point", to whatever `column` finds."""
    for level in given:
        if level != "point" and not (isinstance(level, Real) and 0 < float(level) < 1):
            raise OffbyError(
                f"{name!r} has the quantile level {level!r}. Levels lie between 0 and 1, as 0.9 "
                "does, and 'point' marks a point prediction."
            )
    levels = sorted((level for level in given if level != "point"), key=float)
    quantiles = {rounded_level(q): column(given[q], f"{name} at {float(q):g}") for q in levels}
    if "point" in given:
        return Model(name, column(given["point"], name), quantiles)
    if 0.5 not in quantiles:
        raise OffbyError(
            f"{name!r} has neither a median nor a point prediction. Add the level 0.5, or its "
            "point prediction under the level 'point'."
        )
    return Model(name, quantiles[0.5], quantiles, has_point=False)


def on_shared_levels(models: list[Model], level: float | None) -> tuple[list[Model], list[str]]:
    """Bounds take the stated `level`, and all ranges are cut to the levels that they share."""
    if level is not None:
        low, high = rounded_level((1 - level) / 2), rounded_level((1 + level) / 2)
        if not any(model.bounds or {low, high} <= set(model.quantiles) for model in models):
            raise OffbyError(
                "level is the coverage of bounds such as pred_lower and pred_upper, and no model "
                "has those. Name them so, or leave level out."
            )
        models = [
            replace(m, quantiles={low: m.bounds[0], high: m.bounds[1]}, bounds=None)
            if m.bounds
            else m
            for m in models
        ]
    notes = []
    if unknown := [model.name for model in models if model.bounds]:
        notes += [
            f"The bounds of {wording.joined(unknown)} state no coverage. Give it with --level."
        ]
    sets = [set(model.quantiles) for model in models if model.quantiles]
    shared = set.intersection(*sets) if sets else set()
    if any(own != shared for own in sets):
        levels = wording.joined([f"{q:g}" for q in sorted(shared)]) if shared else ""
        notes += [
            f"Ranges are compared on the quantile levels that the models share: {levels}."
            if shared
            else "The models share no quantile level, so their ranges are not scored."
        ]
    kept = [{q: c for q, c in model.quantiles.items() if q in shared} for model in models]
    return [replace(m, quantiles=own) for m, own in zip(models, kept, strict=True)], notes
