"""Rule 3, step by step: the actual values, the models and their ranges, and what is left over."""

from dataclasses import replace

from offby import names
from offby.layout import distributions
from offby.layout.actual import propose_actual, refuse_another_target, with_close_alternatives
from offby.layout.column_pool import MOST_COLUMNS_COMPARED, ColumnPool, numbers_in
from offby.layout.likeness import first_likeness
from offby.layout.model_names import is_a_sample, names_another_measure
from offby.layout.model_ranges import ranges_in_doubt, with_all_ranges
from offby.layout.models import PointRules, unclear_models
from offby.layout.witness import Doubts
from offby.results.layout import Forecast


def propose_columns(pool: ColumnPool, needs_predictions: bool) -> Doubts:
    """Fill in the actual values and the models that the user has not named, before rows are read.

    Returns what the rows must still bear out. Raises UnclearColumnsError where the names and the
    first rows do not tell.
    """
    draft = pool.draft
    unsure_actual = None
    if not draft.layout.actual:
        candidate = propose_actual(pool)
        draft.decide(candidate.reason, [candidate.column], actual=candidate.column)
        unsure_actual = None if candidate.is_sure else candidate
    actual = pool.request.display_name(draft.layout.actual)
    pool.drop_families_with(actual)

    if pool.models_are_stated:
        models, doubts = list(draft.layout.models), Doubts()
    else:
        points, doubts = PointRules(pool, actual).propose()
        models = [Forecast(name, point=name) for name in points]
    models = _with_distributions(pool, with_all_ranges(pool, models, actual), actual)
    if not models and needs_predictions:
        raise unclear_models(pool, actual, actual_is_sure=unsure_actual is None)
    ends = [name for model in models for name in model.ends]
    draft.decide("named like a quantile or a bound", ends, models=tuple(models))
    draft.decide("named like its spread", filter(None, (model.spread for model in models)))
    draft.decide("numbered like samples", (name for model in models for name in model.samples))
    _pass_over_leftovers(pool, models, actual)

    if not pool.models_are_stated:
        doubts = doubts.renamed({model.point: model.name for model in models if model.point})
        if unsure_actual:
            refuse_another_target(pool, actual, models)
        only_ranges = [model.name for model in models if model.point is None]
        foreign = [name for name in only_ranges if names_another_measure(name, actual)]
        doubts = replace(doubts, perhaps_features=[*doubts.perhaps_features, *foreign])
    if unsure_actual and models:
        doubts = replace(doubts, actual=with_close_alternatives(pool, unsure_actual))
    return replace(doubts, ranges=ranges_in_doubt(pool.families, models))


def _with_distributions(pool: ColumnPool, models: list[Forecast], actual: str) -> list[Forecast]:
    """The models with any deviations and samples and, unless stated, the models of samples."""
    header, may_add_models = pool.headers.predictions, not pool.models_are_stated
    families = distributions.sample_families(header, {*pool.taken, actual})
    models = distributions.with_samples(models, families, may_add_models)
    models = distributions.with_deviations(
        models, header, pool.taken, actual, pool.request.array_names
    )
    if pool.models_are_stated:
        return models
    renamed = list(map(distributions.named_by_owner, models))
    are_distinct = len({model.name for model in renamed}) == len(models)
    return renamed if are_distinct else models


def _pass_over_leftovers(pool: ColumnPool, models: list[Forecast], actual: str) -> None:
    """Note the unused columns that look like a model or a part of one, so that a report says so."""
    header = pool.headers.predictions
    used = {*pool.taken, actual, *(name for model in models for name in model.columns)}
    unused = numbers_in(header, used)
    pieces = _unscored_pieces(pool, unused, models, actual)
    pool.draft.pass_over("part of a forecast that is not scored", pieces)
    if pool.models_are_stated:
        return
    named = {
        name for name in unused if names.names_a_prediction(name) and not names.names_an_error(name)
    }
    compared = unused[:MOST_COLUMNS_COMPARED]
    close = {name for name in compared if first_likeness(header, actual, name).follows}
    pool.draft.pass_over(
        "it may be a model", [name for name in unused if name in named or name in close]
    )


def _unscored_pieces(
    pool: ColumnPool, unused: list[str], models: list[Forecast], actual: str
) -> list[str]:
    """The unused columns that hold a spread, a quantile or a bound of a forecast of `actual`.

    Unless the user stated the models, any samples and the pieces of other learners count too.
    """
    model_tokens = {names.tokens(model.point or model.name) for model in models}
    in_ranges = pool.in_ranges

    def is_a_piece(name: str) -> bool:
        """Whether it is named like such a piece, of a scored model or of none in particular."""
        piece = names.parse(name).piece
        if piece is None or (piece.kind != "deviation" and name not in in_ranges):
            return is_a_sample(name) and not pool.models_are_stated
        names_no_owner = names.stem(" ".join(piece.owner)) <= names.stem(actual)
        names_a_model = any(tokens[: len(piece.owner)] == piece.owner for tokens in model_tokens)
        names_another_learner = not pool.models_are_stated and names.names_a_learner(name)
        return names_no_owner or names_a_model or names_another_learner

    return list(filter(is_a_piece, unused))
