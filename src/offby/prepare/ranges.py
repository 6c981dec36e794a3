"""A layout's forecasts as models, with the ranges that can be compared."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from offby import wording
from offby.array_types import ArrowArray, Floats
from offby.engine.parts import Part, labels_in, numbers_in
from offby.engine.store import Store
from offby.errors import OffbyError
from offby.metrics.definition import central_levels, ends_of, rounded_level
from offby.predictions import ColumnId, Model
from offby.read.columns import Label, Number
from offby.read.label_arrays import decoded
from offby.results.layout import Forecast

_TWO_NUMBERS = r"^\s*[\[(]\s*(?P<low>[^,\s]+)\s*[,\s]\s*(?P<high>[^,\s\])]+)\s*[\])]"
_MOST_RANGES_NAMED = 3
_MEDIAN = 0.5


class RangeEnd(NamedTuple):
    """The id of one end of the ranges in a column of text, such as "[80.4, 119.6]"."""

    name: str  # of the column of text
    side: Literal["low", "high"]


class RangeMiddle(NamedTuple):
    """The id of a range's midpoint, which stands in for the point of a model that gives none."""

    low: ColumnId
    high: ColumnId


def model_of(forecast: Forecast) -> Model:
    """The model for a layout's forecast, with the ids by which a part holds its columns."""

    def column_id(name: str, is_low: bool) -> ColumnId:
        """The id of a column of numbers or, where it holds ranges as text, of one end of those."""
        if name in forecast.texts:
            return RangeEnd(name, "low" if is_low else "high")
        return Number(name)

    names_by_level = {rounded_level(level): name for level, name in forecast.quantiles.items()}
    quantiles = {level: column_id(name, level < _MEDIAN) for level, name in names_by_level.items()}
    bounds = None
    if forecast.lower and forecast.upper:
        bounds = column_id(forecast.lower, is_low=True), column_id(forecast.upper, is_low=False)
    point = Number(forecast.point) if forecast.point else None
    if forecast.samples:
        draws = tuple(map(Number, forecast.samples))
        return Model(forecast.name, point or draws[0], draws=draws)  # the median replaces that draw
    if forecast.spread:
        sigma = Number(forecast.spread)
        return Model(forecast.name, point, sigma=sigma, has_variance=forecast.std is None)
    return model_with(forecast.name, point, quantiles, bounds)


def model_with(
    name: str,
    point: ColumnId | None,
    quantiles: Mapping[float, ColumnId],
    bounds: tuple[ColumnId, ColumnId] | None = None,
) -> Model:
    """A model of these columns, with a stand-in if it has no point, since every scan reads one.

    The stand-in is its median or, failing that, the middle of its innermost range.
    """
    quantiles = dict(sorted(quantiles.items()))
    if point is not None:
        return Model(name, point, quantiles, bounds)
    if _MEDIAN in quantiles:
        return Model(name, quantiles[_MEDIAN], quantiles, bounds, has_point=False)
    if coverages := central_levels(quantiles):
        low, high = (quantiles[float(level)] for level in ends_of(coverages[0]))
    elif bounds:
        low, high = bounds
    else:
        raise OffbyError(
            f"{name!r} has neither a median, nor a point prediction, nor both ends of a range. Add "
            "the level 0.5, or its point prediction under the level 'point'."
        )
    return Model(name, RangeMiddle(low, high), quantiles, bounds, has_point=False, only_range=True)


def with_ends(store: Store, ends: list[RangeEnd]) -> Store:
    """The store with a column of numbers for each of these ends, parsed once from its text."""
    return store.assign(partial(_end_columns, ends)) if ends else store


def _end_columns(ends: list[RangeEnd], part: Part, _: int) -> Part:
    """The column of numbers for each of the ends whose text this part has."""
    return {
        end: _parsed_end(end, labels_in(part, Label(end.name)))
        for end in ends
        if Label(end.name) in part
    }


def _parsed_end(end: RangeEnd, cells: ArrowArray) -> Floats:
    """One end of each range such as "[80.4, 119.6]". A cell that is no range is refused."""
    text = decoded(cells).cast(pa.string())
    pairs = pc.extract_regex(text, _TWO_NUMBERS)
    if pairs.null_count <= text.null_count:  # every cell that is not blank has matched
        with suppress(pa.ArrowInvalid):
            numbers = pc.struct_field(pairs, end.side)
            numbers = pc.if_else(pc.equal(numbers, "NA"), None, numbers)
            return np.asarray(numbers.cast(pa.float64()))
    raise OffbyError(f"Not every cell of {end.name!r} is a range. Write each as [80.4, 119.6].")


def with_middles(store: Store, models: tuple[Model, ...]) -> Store:
    """The store with the column that stands in for the point of each model with only a range."""
    middles = [model.point for model in models if isinstance(model.point, RangeMiddle)]
    return store.assign(partial(_middle_columns, middles)) if middles else store


def _middle_columns(middles: list[RangeMiddle], part: Part, _: int) -> Part:
    """The midpoints of ranges. An infinite end counts as 0, so only a missing end gives NaN."""

    def finite_half(end: ColumnId) -> Floats:
        return np.nan_to_num(numbers_in(part, end) / 2, nan=np.nan, posinf=0, neginf=0)

    return {middle: finite_half(middle.low) + finite_half(middle.high) for middle in middles}


def without_blank_ranges(store: Store, models: tuple[Model, ...]) -> list[Model]:
    """The models without any quantile, bounds, deviation or sample that are blank in every row.

    In a long table a model with no ranges has such blanks, which are not missing predictions.
    """
    range_columns = [column for model in models for column in model.range_columns]
    range_columns += [model.sigma for model in models if model.sigma is not None]
    range_columns += [draw for model in models for draw in model.draws]

    def filled_in_part(part: Part, _: int) -> set[ColumnId]:
        return {column for column in range_columns if not np.isnan(numbers_in(part, column)).all()}

    filled: set[ColumnId] = set()
    if range_columns:
        filled = store.fold(filled_in_part, set.union) or set()
    return [_with_filled_ranges(model, filled) for model in models]


def _with_filled_ranges(model: Model, filled: set[ColumnId]) -> Model:
    """The model with only its filled columns, and a record of the levels given and left blank."""
    quantiles = {
        level: column
        for level, column in model.quantiles.items()
        if column in filled or column == model.point
    }
    bounds = model.bounds if filled.issuperset(model.bounds or ()) else None
    if model.sigma not in filled:
        model = replace(model, sigma=None, has_variance=False)
    draws = (draw for draw in model.draws if draw in filled or draw == model.point)
    model = replace(model, draws=tuple(draws))
    given = _levels(quantiles, has_bounds=bounds is not None)
    blank = _levels(model.quantiles, has_bounds=model.bounds is not None) - given
    return replace(
        model, quantiles=quantiles, bounds=bounds, given_levels=given, blank_levels=blank
    )


def _levels(quantile_levels: Collection[float], has_bounds: bool) -> frozenset[float | None]:
    """A model's quantile levels as a set, in which None stands for bounds of no stated level."""
    return frozenset([*quantile_levels, None] if has_bounds else quantile_levels)


def on_shared_levels(models: list[Model], level: float | None) -> tuple[list[Model], list[str]]:
    """The models cut to the quantile levels that they share, and notes that say so.

    Scores of ranges compare only on the same levels. Any bounds first take `level` as coverage.
    """
    if level is not None:
        models = _with_stated_coverage(models, level)
    notes = []
    if unstated := [model.name for model in models if model.bounds]:
        notes.append(
            f"The bounds of {wording.joined(unstated)} state no coverage. Give it with --level."
        )

    level_sets = [set(model.quantiles) for model in models if model.quantiles]
    shared = set.intersection(*level_sets) if level_sets else set()
    only_ranges = [model.name for model in models if model.only_range and model.quantiles]
    if only_ranges and not shared:
        raise OffbyError(
            f"{only_ranges[0]!r} gives only a range, and the models share no quantile level. Score "
            "one at a time, with --predicted NAME."
        )
    if any(levels != shared for levels in level_sets):
        notes.append(_note_on_shared_levels(shared))
    return [_cut_to_levels(model, shared) for model in models], notes


def _with_stated_coverage(models: list[Model], coverage: float) -> list[Model]:
    """The models with their bounds turned into the two quantiles of a central range.

    A coverage that applies to no model is refused, as the user expected it to.
    """
    low, high = map(float, ends_of(coverage))
    has_such_a_range = (model.bounds or {low, high} <= set(model.quantiles) for model in models)
    if not (any(has_such_a_range) or any(model.is_a_distribution for model in models)):
        raise OffbyError(
            "level is the coverage of bounds such as pred_lower and pred_upper, and no model "
            "has those. Name them so, or leave level out."
        )
    stated = []
    for model in models:
        if model.bounds:
            quantiles = {low: model.bounds[0], high: model.bounds[1]}
            model = replace(
                model, quantiles=quantiles, bounds=None, given_levels=frozenset(quantiles)
            )
        stated.append(model)
    return stated


def _cut_to_levels(model: Model, levels: set[float]) -> Model:
    """The model with only its quantiles at these levels."""
    quantiles = {level: column for level, column in model.quantiles.items() if level in levels}
    return replace(model, quantiles=quantiles)


def _note_on_shared_levels(shared: set[float]) -> str:
    """The note that tells why some model's quantiles go unscored."""
    if not shared:
        return "The models share no quantile level, so their ranges are not scored."
    levels = wording.joined([f"{level:g}" for level in sorted(shared)])
    return f"Ranges are compared on the quantile levels that the models share: {levels}."


def notes_on_ranges(forecasts: Sequence[Forecast], array_names: Mapping[str, str]) -> list[str]:
    """A note, if any columns were taken as ranges or spreads, for the user to check them by.

    Arrays are not named, since the user passed them as such.
    """
    spans = []
    for forecast in forecasts:
        if forecast.ends and array_names.keys().isdisjoint(forecast.ends):
            first, last = forecast.ends[0], forecast.ends[-1]
            spans.append(first if first == last else f"{first} to {last}")
    spreads = [f.spread for f in forecasts if f.spread and f.spread not in array_names]
    notes = [f"Ranges: {wording.joined(spans, _MOST_RANGES_NAMED)}."] if spans else []
    if spreads:
        notes.append(f"Forecasts are normal, with {wording.joined(spreads, _MOST_RANGES_NAMED)}.")
    return notes
