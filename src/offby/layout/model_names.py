"""Tests of whether a column's name is that of a model of the actual values."""

from offby import names, vocabulary
from offby.layout.evidence import Header


def is_a_sample(name: str) -> bool:
    """Whether a column is named like one draw from a forecast, such as pred_sample_0."""
    piece = names.parse(name).piece
    return piece is not None and piece.kind == "sample"


def is_a_prediction(name: str, measured: frozenset[str]) -> bool:
    """Whether a column is named like a prediction, and not like a figure about one.

    `measured` are the words for what is predicted. They do not count against the name, so that
    predicted_loss is a prediction where the loss is measured.
    """
    other_words = " ".join(word for word in names.words(name) if word not in measured)
    is_about_one = names.describes_another(name, measured) or names.names_an_error(other_words)
    return names.names_a_prediction(name) and not (is_about_one or is_a_sample(name))


def surest_predictions(columns: list[str]) -> list[str]:
    """The columns that are plainly named as predictions or, if none is, all of them.

    Beside a prediction, an estimated_cost is a feature.
    """
    return [name for name in columns if names.parse(name).role == "predicted"] or columns


def may_be_a_model(name: str, actual: str, header: Header) -> bool:
    """Whether nothing in a column's name rules out that it holds a model's point predictions.

    A count, a date or an error is ruled out. So is a figure about a learner, such as xgb_error,
    or xgb_lower beside xgb.
    """
    if not names.names_a_learner(name):
        return not (names.describes_another(name, names.stem(actual)) or names.names_an_error(name))
    piece = names.parse(name).piece
    is_part_of_another = piece is not None and piece.owner in map(names.tokens, header.names)
    last_word = set(names.words(name)[-1:]) - {"loss"}
    return not (is_part_of_another or last_word & (vocabulary.ERROR | {"se", "std", "weight"}))


def names_another_measure(name: str, actual: str) -> bool:
    """Whether a name speaks of something other than the actual values, a model or a version.

    Beside actual_temp, pred_wind does, but pred_temp, pred_new and pred_b do not.
    """
    other_words = names.stem(name) - names.stem(actual) - vocabulary.VERSION - {"quantiles"}
    has_a_word = any(len(word.rstrip("0123456789")) > 1 for word in other_words)
    return has_a_word and not names.names_a_learner(name)
