"""Normal forecasts and samples as the columns that are scored: a point, quantiles and figures."""

import operator
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from offby import wording
from offby.array_types import Floats, Mask
from offby.engine.parts import Part, numbers_in
from offby.layout.request import Request
from offby.metrics import draws
from offby.metrics.definition import Extra, FurtherLevel, ends_of
from offby.predictions import ColumnId, DerivedColumn, Model
from offby.prepare.cases import Cases
from offby.prepare.row_faults import RowTest, refuse_marked_rows
from offby.read.columns import Number

_MOST_NAMED = 3


def usual_levels(request: Request, stated_coverage: float | None) -> list[float]:
    """The quantile levels at which a distribution's ranges are judged, if they are wanted."""
    ends = map(float, ends_of(stated_coverage)) if stated_coverage else ()
    return sorted({*draws.USUAL_LEVELS, *ends}) if request.needs_ranges else []


def with_figures_of_draws(
    model: Model, summariser: draws.DrawSummariser, source: ColumnId
) -> Model:
    """A model of samples as it is once they are summarised. `source` is its first column of them.

    Its point is their median, unless it has a column of its own.
    """
    figures: dict[Extra, ColumnId] = {
        figure: DerivedColumn(source, figure, True) for figure in summariser.figures
    }
    has_own_point = bool(model.draws) and model.point != model.draws[0]
    point = model.point if has_own_point else figures["median"]
    return replace(model, point=point, draws=(), figures=figures)


def with_checked_deviations(cases: Cases) -> Cases:
    """The cases with a standard deviation for each normal forecast. One of 0 or less is refused."""
    actual, tests, models = Number(cases.layout.actual), [], []
    for model in cases.models:
        if model.sigma is not None:
            noun = "variance" if model.has_variance else "deviation"
            place = partial(cases.place, model=model.name, with_index=True)
            marks = partial(_lacks_a_spread, model.sigma, actual)
            tests.append(RowTest(f"The {noun} of {model.name!r}", marks, place))
        if model.has_variance:
            model = replace(model, sigma=DerivedColumn(model.sigma, "root"), has_variance=False)
        models.append(model)
    advice = "It must be finite and above 0. Correct or remove those rows."
    refuse_marked_rows(cases.store, tests, "0 or less, or infinite,", advice)
    roots = [model.sigma for model in models if isinstance(model.sigma, DerivedColumn)]
    store = cases.store.view(partial(_with_roots, roots)) if roots else cases.store
    return replace(cases, store=store, models=tuple(models))


def _lacks_a_spread(spread: ColumnId, actual: ColumnId, part: Part) -> Mask:
    """Which rows with an actual value have a spread that no normal distribution has."""
    spreads = numbers_in(part, spread)
    is_unfit: Mask = (spreads <= 0) | (spreads == np.inf)
    return is_unfit & ~np.isnan(numbers_in(part, actual)) if is_unfit.any() else is_unfit


@np.errstate(invalid="ignore")
def _with_roots(roots: list[DerivedColumn], part: Part, _start: int) -> Part:
    """The part with the square root of each column of variances."""
    return part | {root: np.sqrt(numbers_in(part, root.source), dtype=np.float64) for root in roots}


def normals_as_quantiles(cases: Cases, levels: Sequence[float]) -> Cases:
    """The cases with each normal forecast replaced by its quantiles, which survive a transform."""
    normals = [model for model in cases.models if model.sigma is not None]
    if not normals:
        return cases

    def as_quantiles(model: Model) -> Model:
        quantiles = {level: _normal_quantile_id(model, level) for level in levels}
        return Model(model.name, quantiles[0.5], quantiles, has_point=False)

    note = (
        f"A normal forecast is not normal once transformed, so {_names(normals)} "
        f"{'is' if len(normals) == 1 else 'are'} scored by quantiles, with the median as the point."
    )
    return replace(
        cases,
        store=cases.store.view(partial(_with_normal_quantiles, normals, levels)),
        models=tuple(as_quantiles(m) if m in normals else m for m in cases.models),
        notes=(*cases.notes, note),
    )


def with_distributions(cases: Cases, usual: list[float], judges_spread: bool) -> Cases:
    """The cases with each distribution's quantiles, and with figures in place of any draws.

    The quantiles are at the levels of the models that give only quantiles or, without such
    models, at those of the `usual` levels that every model's draws reach.
    """
    if not any(model.is_a_distribution for model in cases.models):
        return cases
    given = next((list(model.quantiles) for model in cases.models if model.quantiles), [])
    further = cases.request.quantile_levels
    summariser = draws.DrawSummariser(tuple(sorted({*(given or usual), *further})), judges_spread)
    cases = _with_draws_summarised(cases, summariser)
    fewest_draws, notes = _count_draws(cases)
    levels = given or [q for q in usual if not fewest_draws or draws.can_bound(fewest_draws, q)]
    further = tuple(level for level in further if level not in levels)
    if fewest_draws:
        draws.require_reach(fewest_draws, further)

    store = cases.store
    normals = [model for model in cases.models if model.sigma is not None]
    if normals and (levels or further):
        store = store.view(partial(_with_normal_quantiles, normals, [*levels, *further]))
    models = tuple(_with_levels(model, levels, further) for model in cases.models)
    return replace(cases, store=store, models=models, notes=(*cases.notes, *notes))


def _with_draws_summarised(cases: Cases, summariser: draws.DrawSummariser) -> Cases:
    """The cases with figures in place of the columns of draws. A long table has those already."""
    sampled = [model for model in cases.models if model.draws]
    if not sampled:
        return cases
    models = [
        with_figures_of_draws(model, summariser, model.draws[0]) if model.draws else model
        for model in cases.models
    ]
    kept = {column for model in models for column in model.columns}
    spent = {column for model in sampled for column in model.draws} - kept
    actual = Number(cases.layout.actual)
    summarise = partial(
        _with_figures, summariser, [model.draws for model in sampled], actual, spent
    )
    return replace(cases, store=cases.store.map(summarise, cases.store.sizes), models=tuple(models))


def _with_figures(
    summariser: draws.DrawSummariser,
    draws_by_model: list[tuple[ColumnId, ...]],
    actual: ColumnId,
    spent: set[ColumnId],
    part: Part,
    _start: int,
) -> Part:
    """The part with each model's figures, and without the `spent` columns of draws."""
    summarised: Part = {column: values for column, values in part.items() if column not in spent}
    for columns in draws_by_model:
        arrays = [numbers_in(part, column) for column in columns]

        def table_of(rows: slice, arrays: list[Floats] = arrays) -> Floats:
            return np.array([values[rows] for values in arrays], np.float64).T.copy()

        figures = summariser.of_blocks(table_of, numbers_in(part, actual), len(columns))
        for figure, values in figures.items():
            summarised[DerivedColumn(columns[0], figure, True)] = values
    return summarised


def _count_draws(cases: Cases) -> tuple[int, list[str]]:
    """The fewest draws of any forecast, or 0 if none is of samples, and a note that counts them."""
    sampled = [model for model in cases.models if "draws" in model.figures]
    if not sampled:
        return 0, []
    columns = [model.figures["draws"] for model in sampled]
    seen: set[int] | None = cases.store.fold(partial(_counts_in, columns), operator.or_)
    counts = seen or {0}
    fewest, most = min(counts), max(counts)
    each = f"{fewest:,}" if fewest == most else f"{fewest:,} to {most:,}"
    medians = ", with their median as its point" * all(m.has_median_as_point for m in sampled)
    return fewest, [f"Each forecast of {_names(sampled)} is {each} samples{medians}."]


def _counts_in(columns: list[ColumnId], part: Part, _start: int) -> set[int]:
    """The least and the most of each column of counts. A forecast that is missing has none."""
    ends = (end.reduce(numbers_in(part, c)) for c in columns for end in (np.fmin, np.fmax))
    return {int(count) for count in ends if not np.isnan(count)}


def _with_normal_quantiles(
    normals: list[Model], levels: Sequence[float], part: Part, _start: int
) -> Part:
    """The part with each normal forecast's quantiles, which are cheaper to make than to keep."""
    quantiles: Part = {}
    for model in normals:
        mean, sigma = numbers_in(part, model.point), numbers_in(part, model.sigma)
        for level in levels:
            quantiles[_normal_quantile_id(model, level)] = draws.normal_quantile(mean, sigma, level)
    return part | quantiles


def _normal_quantile_id(model: Model, level: float) -> DerivedColumn:
    """The id of a normal forecast's quantile. Two models may share a deviation, or a mean."""
    return DerivedColumn((model.point, model.sigma), level)


def _with_levels(model: Model, levels: Sequence[float], further: Sequence[float]) -> Model:
    """A distribution with its quantiles at the levels that are judged, and at `further` ones."""
    if not model.is_a_distribution:
        return model

    def column_at(level: float) -> ColumnId:
        return model.figures[level] if model.sigma is None else _normal_quantile_id(model, level)

    figures: dict[Extra, ColumnId] = {
        name: column for name, column in model.figures.items() if not isinstance(name, float)
    }
    figures.pop("lowest", None)
    figures |= {FurtherLevel(level): column_at(level) for level in further}
    return replace(
        model,
        quantiles={level: column_at(level) for level in levels},
        figures=figures,
        given_levels=frozenset(levels),
    )


def notes_on_kinds(models: Sequence[Model]) -> list[str]:
    """A note on what the models share, if some give a whole distribution and others less."""
    lesser = [model for model in models if not model.is_a_distribution]
    if not lesser or len(lesser) == len(models):
        return []
    points = [model for model in lesser if not set(model.quantiles) - {0.5}]
    who = points or lesser
    gives = "gives" if len(who) == 1 else "give"
    shared = "their point predictions" if points else "their quantiles at the same levels"
    return [f"{_names(who)} {gives} no whole distribution, so the models share only {shared}."]


def _names(models: Sequence[Model]) -> str:
    """The first few of some models' names, for a note."""
    return wording.joined([wording.short(model.name) for model in models], _MOST_NAMED)
