"""Rule 3: give the models their deviations, and make models of numbered columns of samples."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from offby import names, vocabulary
from offby.layout.evidence import Header
from offby.layout.model_names import is_a_prediction, is_a_sample
from offby.layout.ranges import as_spelled
from offby.results.layout import Forecast

FEWEST_SAMPLES = 3  # numbered columns. Fewer are more likely something else
MEAN_WORDS = frozenset({"mean", "mu", "loc"})
_STD_WORDS = frozenset({"std", "stdev", "stddev", "sd", "sigma", "deviation"})
_VARIANCE_WORDS = frozenset({"var", "variance"})
_BESIDE_STD = frozenset({"dev", "standard"})
_ROLE_WORDS = vocabulary.PREDICTED | vocabulary.PERHAPS_PREDICTED | vocabulary.PERHAPS_ACTUAL
_PREDICTIVE = frozenset({"predictive", "posterior"})
_FREEDOM_WORDS = frozenset({"df", "dof", "nu"})
_MOST_NEGATIVE = 0.25  # of the first rows. With more, "std" stands for standardised


def with_deviations(
    models: list[Forecast],
    header: Header,
    taken: Collection[str],
    actual: str,
    arrays: Collection[str] = (),
) -> list[Forecast]:
    """The models, each with the column of standard deviations or variances that bears its name.

    A column that fits several models, as a bare `sigma` may, goes to none. That counts the
    table's models that were not chosen. No column of a table belongs to one of the `arrays`.
    """
    used = {*taken, actual, *(name for model in models for name in model.columns)}
    points = [model for model in models if model.point and model.columns == [model.point]]
    points = [model for model in points if not _is_students(model, header)]
    unchosen = [name for name in header.names if name not in used and _may_be_a_point(name, actual)]
    columns_by_model: dict[str, list[str]] = {}
    for column in header.names:
        if column in used or not (names_a_deviation(column) and _holds_spreads(column, header)):
            continue
        beside = [model for model in points if (model.point in arrays) == (column in arrays)]
        owners = [model for model in beside if _belongs_to(column, model.point or "", actual)]
        if any(_belongs_to(column, name, actual) for name in unchosen):
            continue
        is_only_model = len(models) == 1 and not unchosen
        if not owners and is_only_model and not _owner_words(column) and "scale" not in column:
            owners = beside
        if len(owners) == 1:
            columns_by_model.setdefault(owners[0].name, []).append(column)
    return [_with_deviation(model, columns_by_model.get(model.name, [])) for model in models]


def is_a_deviation_of(column: str, points: Collection[str], actual: str) -> bool:
    """Whether a column is named as the spread of one of these points, as std_gp is of pred_gp."""
    return names_a_deviation(column) and any(_belongs_to(column, name, actual) for name in points)


def _may_be_a_point(column: str, actual: str) -> bool:
    """Whether a column is named like some model's point prediction, and not like a piece of one."""
    if not MEAN_WORDS.isdisjoint(names.tokens(column)[-1:]) and not _owner_words(column):
        return not names_a_deviation(column)  # a bare mean, such as mu or y_mean
    if names.describes_another(column) or names_a_deviation(column) or names.parse(column).piece:
        return False
    return is_a_prediction(column, names.stem(actual)) or names.names_a_learner(column)


def _is_students(model: Forecast, header: Header) -> bool:
    """Whether a column gives the model degrees of freedom, so that its scale is no normal's."""
    owners = (frozenset[str](), _owner_words(model.point or ""))
    return any(
        words & _FREEDOM_WORDS and words - _FREEDOM_WORDS in owners
        for words in map(_owner_words, header.names)
    )


def names_a_deviation(column: str) -> bool:
    """Whether a column is named like the spread of a forecast.

    The standard error of a fitted mean, the spread of a measurement and a rolling one are not.
    """
    if column in ("VAR", "VaR"):  # a vector autoregression, or a value at risk
        return False
    words = set(names.tokens(column))
    of_something_else = vocabulary.ERROR | vocabulary.FROM_THE_PAST | vocabulary.ACTUAL | MEAN_WORDS
    of_something_else |= {"err", "log"}
    is_a_spread = not words.isdisjoint(_STD_WORDS | _VARIANCE_WORDS | {"scale"})
    return is_a_spread and words.isdisjoint(of_something_else)


def _holds_spreads(column: str, header: Header) -> bool:
    """Whether a column's first values could be spreads, but for a few that are then refused."""
    values = header.first_numbers(column) if header.is_numeric(column) else None
    if values is None:
        return header.kind(column) == "blank"  # as in a long table whose first model has none
    return bool(np.count_nonzero(values < 0) <= max(1, _MOST_NEGATIVE * len(values)))


def _owner_words(column: str) -> frozenset[str]:
    """The words of a name that tell whose forecast it is: none in y_std or predicted_mean."""
    of_the_piece = _STD_WORDS | _VARIANCE_WORDS | _BESIDE_STD | MEAN_WORDS | {"scale"}
    return frozenset(names.tokens(column)) - of_the_piece - _ROLE_WORDS - _PREDICTIVE - {"hat"}


def _belongs_to(column: str, point: str, actual: str) -> bool:
    """Whether a column of spreads is named after the model with this column of points.

    Beside `price` and `price_pred`, a `price_std` may be a feature. A `scale` needs a `loc`.
    """
    point_tokens, owner = set(names.tokens(point)), _owner_words(column)
    if "scale" in names.tokens(column) and "loc" not in point_tokens:
        return False
    if owner != _owner_words(point):
        return False
    is_after_the_actual = bool(owner) and owner <= set(names.tokens(actual))
    has_another_sign = names.names_a_prediction(column) or not MEAN_WORDS.isdisjoint(point_tokens)
    return has_another_sign or not is_after_the_actual


def _with_deviation(model: Forecast, columns: list[str]) -> Forecast:
    """The model with its one standard deviation or else its one variance. Two leave a doubt."""
    variances = [name for name in columns if not _VARIANCE_WORDS.isdisjoint(names.tokens(name))]
    deviations = [name for name in columns if name not in variances]
    if len(deviations) == 1:
        return replace(model, std=deviations[0])
    if len(variances) == 1 and not deviations:
        return replace(model, variance=variances[0])
    return model


def names_a_mean(column: str) -> bool:
    """Whether a column is named like the mean of some model's distribution, as gp_mean is."""
    tokens = names.tokens(column)
    return len(tokens) > 1 and tokens[-1] in MEAN_WORDS


def named_by_owner(model: Forecast) -> Forecast:
    """A normal forecast under the name that its columns share: `gp`, for gp_mean and gp_std."""
    if model.spread and names_a_mean(model.name) and _owner_words(model.name):
        return replace(model, name=as_spelled(names.tokens(model.name)[:-1], model.name))
    return model


def sample_families(header: Header, taken: Collection[str]) -> list[Forecast]:
    """A model for each run of numbered columns, such as pred_sample_0, pred_sample_1 and so on."""
    columns_by_owner: dict[tuple[str, ...], list[str]] = {}
    for column in header.names:
        piece = names.parse(column).piece
        if piece and piece.kind == "sample" and column not in taken and header.is_numeric(column):
            columns_by_owner.setdefault(piece.owner, []).append(column)
    return [
        Forecast(as_spelled(owner, columns[0]) or "samples", samples=tuple(columns))
        for owner, columns in columns_by_owner.items()
        if len(columns) >= FEWEST_SAMPLES
    ]


def with_samples(
    models: list[Forecast], families: list[Forecast], may_add_models: bool
) -> list[Forecast]:
    """The models with the samples that bear their names and, if allowed, any that stand alone.

    Beside other models, samples stand alone only if they are named like a prediction or a learner.
    """
    models, has_others = list(models), bool(models)
    for family in families:
        if any(family.samples[0] in model.columns for model in models):
            continue
        owners = [
            place
            for place, model in enumerate(models)
            if model.columns == [model.point] and _are_samples_of(family.name, model.point or "")
        ]
        is_named = names.names_a_prediction(family.name) or names.names_a_learner(family.name)
        if len(owners) == 1:
            models[owners[0]] = replace(models[owners[0]], samples=family.samples)
        elif may_add_models and (is_named or not has_others):
            models.append(family)
    return models


def _are_samples_of(family: str, point: str) -> bool:
    """Whether some samples bear a point's name: rf for rf_mean, or pred for y_pred.

    A bare sample_0 may be a feature, such as a point of a waveform.
    """
    if set(names.tokens(point)) - MEAN_WORDS - {"median"} == set(names.tokens(family)):
        return True
    return names.names_a_prediction(family) and _owner_words(family) == _owner_words(point)


def may_be_a_spread(column: str) -> bool:
    """Whether a column that was passed over may hold some model's deviations or samples."""
    return is_a_sample(column) or names_a_deviation(column) or "uncertainty" in names.words(column)
