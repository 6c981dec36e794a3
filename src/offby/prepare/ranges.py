"""A layout's forecasts as models, with the ranges that can be compared."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from offby import wording
from offby.engine.parts import Part
from offby.engine.store import Store
from offby.errors import OffbyError
from offby.metrics.definition import central_levels, ends_of, rounded_level
from offby.predictions import ColumnId, Model
from offby.read.columns import Label, Number
from offby.read.labels import decoded
from offby.results.layout import Forecast

_TWO_NUMBERS = r"^\s*[\[(]\s*(?P<low>[^,\s]+)\s*[,\s]\s*(?P<high>[^,\s\])]+)\s*[\])]"
_MOST_RANGES_NAMED = 3


class End(NamedTuple):
    """One end of the ranges in a column of text, such as "[80.4, 119.6]"."""

    name: str
    side: str  # "low" or "high"


class Middle(NamedTuple):
    """Stands in for the point of a model that gives only a range."""

    low: ColumnId
    high: ColumnId


def model_of(forecast: Forecast) -> Model:
    def column(name: str, is_low: bool) -> ColumnId:
        return End(name, "low" if is_low else "high") if name in forecast.texts else Number(name)

    levels = {rounded_level(level): name for level, name in forecast.quantiles.items()}
    quantiles = {level: column(name, level < 0.5) for level, name in levels.items()}
    bounds = None
    if forecast.lower and forecast.upper:
        bounds = column(forecast.lower, True), column(forecast.upper, False)
    point = Number(forecast.point) if forecast.point else None
    return model_with(forecast.name, point, quantiles, bounds)


def model_with(
    name: str,
    point: ColumnId | None,
    quantiles: Mapping[float, ColumnId],
    bounds: tuple[ColumnId, ColumnId] | None = None,
) -> Model:
    """Without a point its median serves, and without that it has only a range."""
    quantiles = dict(sorted(quantiles.items()))
    if point is not None:
        return Model(name, point, quantiles, bounds)
    if 0.5 in quantiles:
        return Model(name, quantiles[0.5], quantiles, bounds, has_point=False)
    if coverages := central_levels(quantiles):
        low, high = (quantiles[float(level)] for level in ends_of(coverages[0]))
    elif bounds:
        low, high = bounds
    else:
        raise OffbyError(
            f"{name!r} has neither a median, nor a point prediction, nor both ends of a range. Add "
            "the level 0.5, or its point prediction under the level 'point'."
        )
    return Model(name, Middle(low, high), quantiles, bounds, has_point=False, only_range=True)


def with_ends(store: Store, ends: list[End]) -> Store:
    return store.assign(partial(_ends, ends)) if ends else store


def _ends(ends: list[End], part: Part, _: int) -> Part:
    numbers: Part = {}
    for end in (end for end in ends if Label(end.name) in part):
        text = decoded(part[Label(end.name)]).cast(pa.string())
        pairs = pc.extract_regex(text, _TWO_NUMBERS)
        try:
            if pairs.null_count > text.null_count:
                raise pa.ArrowInvalid
            side = pc.struct_field(pairs, end.side)
            side = pc.if_else(pc.equal(side, "NA"), None, side)
            numbers[end] = np.asarray(side.cast(pa.float64()))
        except pa.ArrowInvalid:
            raise OffbyError(
                f"Not every cell of {end.name!r} is a range. Write each as [80.4, 119.6]."
            ) from None
    return numbers


def with_middles(store: Store, models: tuple[Model, ...]) -> Store:
    middles = [model.point for model in models if isinstance(model.point, Middle)]
    return store.assign(partial(_middles, middles)) if middles else store


def _middles(middles: list[Middle], part: Part, _: int) -> Part:
    """An infinite end counts as 0, so that a middle is missing only where an end is."""
    finite = partial(np.nan_to_num, nan=np.nan, posinf=0, neginf=0)
    return {own: finite(part[own.low] / 2) + finite(part[own.high] / 2) for own in middles}


def without_blank_ranges(store: Store, models: tuple[Model, ...]) -> list[Model]:
    """In a long table, a model without ranges has blanks for them in every row."""
    ends = [column for model in models for column in model.columns[1:]]

    def filled(part: Part, _: int) -> set[ColumnId]:
        return {column for column in ends if not np.isnan(part[column]).all()}

    def filled_in(model: Model) -> Model:
        quantiles = {q: c for q, c in model.quantiles.items() if c in known or c == model.point}
        bounds = model.bounds if known.issuperset(model.bounds or ()) else None
        given = frozenset([*quantiles, *[None] * bool(bounds)])
        blank = frozenset([*model.quantiles, *[None] * bool(model.bounds)]) - given
        return replace(
            model, quantiles=quantiles, bounds=bounds, given_levels=given, blank_levels=blank
        )

    known = store.fold(filled, set.__or__) if ends else set()
    return list(map(filled_in, models))


def on_shared_levels(models: list[Model], level: float | None) -> tuple[list[Model], list[str]]:
    """Bounds take the stated `level`, and all ranges are cut to the levels that they share."""
    if level is not None:
        low, high = map(float, ends_of(level))
        if not any(model.bounds or {low, high} <= set(model.quantiles) for model in models):
            raise OffbyError(
                "level is the coverage of bounds such as pred_lower and pred_upper, and no model "
                "has those. Name them so, or leave level out."
            )
        models = [
            replace(
                m,
                quantiles={low: m.bounds[0], high: m.bounds[1]},
                bounds=None,
                given_levels=frozenset([low, high]),
            )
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
    if not shared and (
        bare := [model.name for model in models if model.only_range and model.quantiles]
    ):
        raise OffbyError(
            f"{bare[0]!r} gives only a range, and the models share no quantile level. Score one at "
            "a time, with --predicted NAME."
        )
    if any(own != shared for own in sets):
        levels = wording.joined([f"{q:g}" for q in sorted(shared)]) if shared else ""
        notes += [
            f"Ranges are compared on the quantile levels that the models share: {levels}."
            if shared
            else "The models share no quantile level, so their ranges are not scored."
        ]
    kept = [{q: c for q, c in model.quantiles.items() if q in shared} for model in models]
    return [replace(m, quantiles=own) for m, own in zip(models, kept, strict=True)], notes


def naming_ranges(forecasts: tuple[Forecast, ...], arrays: Mapping[str, str]) -> list[str]:
    """A sentence that names the columns taken as bounds or quantiles."""
    spans = [
        " to ".join(dict.fromkeys([forecast.ends[0], forecast.ends[-1]]))
        for forecast in forecasts
        if forecast.ends and arrays.keys().isdisjoint(forecast.ends)
    ]
    return [f"Ranges: {wording.joined(spans, _MOST_RANGES_NAMED)}."] if spans else []
