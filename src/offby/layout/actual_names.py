"""Rule 3, for the actual values: the column whose name says that it holds them."""

from dataclasses import dataclass

from offby import names, vocabulary
from offby.errors import UnclearColumnsError, listed
from offby.layout.targets import several_targets, targets_of

# Alone, these name the actual values beyond doubt. `obs` may number the rows.
_SURE_WORDS = (vocabulary.ACTUAL | {"y", "real"}) - {"obs", "observation"}


@dataclass(frozen=True)
class ActualCandidate:
    """A column that is proposed as the actual values, and how far its name alone can be trusted."""

    column: str
    reason: str
    is_sure: bool = False  # so that its values need not bear it out
    alternatives: tuple[str, ...] = ()  # offby asks if one of these is nearer to the predictions


def find_actual(
    numbers: list[str], predicted: list[str], submitted: list[str] | None = None
) -> ActualCandidate:
    """The one of the number columns that names point to as the actual values.

    `predicted` are the columns of predictions, and `submitted` the number columns of a separate
    file of predictions, if there is one. Raises UnclearColumnsError where the names do not tell.
    """
    candidates = [name for name in numbers if not names.names_a_prediction(name)]
    measures = [name for name in candidates if not _describes_rows(name)]
    # A bare name gives a role and no measure. It is sure, as `actual`, or a hint, as `target`.
    bare = [name for name in candidates if names.parse(name).role and not names.stem(name)]
    sure = [name for name in bare if names.parse(name).role == "actual"]
    hinted = [name for name in bare if name not in sure and not _misleads(name, numbers, predicted)]

    def only_one(choices: list[str]) -> str:
        """The single choice. Where there are several, the user must say which."""
        if len(choices) > 1:
            raise _unclear_actual(choices, submitted, predicted)
        return choices[0]

    if strongest := _strongest_claims(candidates, predicted, sure=sure, hinted=hinted):
        column = only_one(strongest)
        if column in bare:
            return _by_its_name(column, measures)
        return ActualCandidate(column, "a prediction bears its name")
    if (namesake := _namesake_of_submission(candidates, submitted)) is not None:
        return ActualCandidate(namesake, "the predictions have the same name", is_sure=True)
    if named := hinted or [name for name in measures if names.parse(name).role == "actual"]:
        return _by_its_name(only_one(named), measures)
    outcomes = [name for name in measures if not names.names_no_outcome(name)]
    if len(outcomes) == 1:
        return ActualCandidate(outcomes[0], "the only other column of amounts")
    if candidate := _by_part_of_its_name(outcomes, predicted):
        return candidate
    raise _unclear_actual(candidates, submitted, predicted)


def _strongest_claims(
    candidates: list[str], predicted: list[str], sure: list[str], hinted: list[str]
) -> list[str]:
    """The column that the predictions are named after, and any bare names that contest it.

    `sure` are bare names such as `actual`, which count even where no prediction is named after a
    column, and `hinted` are weaker ones such as `target`. Predictions of several are refused.
    """
    targets = targets_of(candidates, predicted, defaults=sure or hinted)
    if len(targets) > 1:
        raise several_targets(targets)
    if not targets:
        return sure
    ((target, predictions),) = targets.items()
    # Against a weak hint, a column wins only with a prediction that bears exactly its name.
    is_exact = any(names.measure_words(target) == names.measure_words(name) for name in predictions)
    contesting = sure if sure or is_exact else hinted
    return [target] if target in contesting else [target, *contesting]


def _namesake_of_submission(candidates: list[str], submitted: list[str] | None) -> str | None:
    """The candidate that is named as a submission's only number column is, as in a competition."""
    if submitted is None or len(submitted) != 1:
        return None
    words = names.words(submitted[0])
    return next((name for name in candidates if names.words(name) == words), None)


def _by_its_name(column: str, measures: list[str]) -> ActualCandidate:
    """The proposal of a column that is named like an actual value.

    `actual` and `y` speak for themselves. `target` and `observed_temp` may be features, so the
    other measures remain as alternatives.
    """
    reason = "named like an actual value"
    if not names.stem(column) and names.has_word(column, _SURE_WORDS):
        return ActualCandidate(column, reason, is_sure=True)
    others = [name for name in measures if name != column and not names.names_a_learner(name)]
    return ActualCandidate(column, reason, alternatives=tuple(others))


def _by_part_of_its_name(outcomes: list[str], predicted: list[str]) -> ActualCandidate | None:
    """The only outcome whose name a prediction shortens, as predicted_change does yield_change."""
    stems = [stem for stem in map(names.stem, predicted) if stem]
    longer = [name for name in outcomes if any(stem < names.stem(name) for stem in stems)]
    if len(longer) != 1:
        return None
    others = tuple(name for name in outcomes if name != longer[0])
    return ActualCandidate(longer[0], "a prediction bears part of its name", alternatives=others)


def _misleads(name: str, numbers: list[str], predicted: list[str]) -> bool:
    """Whether a hint such as `target` or `y` may mean something else in this table.

    Beside a forecast and other numbers a target may be a goal, and beside x and other numbers, y
    is a coordinate.
    """
    if "target" in names.words(name):
        has_other_numbers = len(numbers) > 1 + len(predicted)
        return has_other_numbers and any("forecast" in names.words(column) for column in predicted)
    others = [names.words(other) for other in numbers if not names.names_a_prediction(other)]
    return names.words(name) == ("y",) and ("x",) in others and len(others) > 2


def _describes_rows(name: str) -> bool:
    """Whether a column is named like an error, a spread or a label, and so is no outcome.

    A lone `year` or `residual` is none, though `delivery_time`, `count` and `loss` may be.
    """
    is_one_word = len(names.stem(name)) == 1 and not names.names_a_role(name)
    is_error = names.names_an_error(name) and "loss" not in names.words(name)
    piece = names.parse(name).piece
    is_spread = piece is not None and piece.kind == "deviation"
    return (
        is_error or is_spread or (is_one_word and names.describes_another(name, vocabulary.TALLY))
    )


def _unclear_actual(
    choices: list[str], submitted: list[str] | None, predicted: list[str]
) -> UnclearColumnsError:
    """The question of which column holds the actual values, with a command to fill in."""
    message = "Say which column holds the actual values, with --actual NAME (actual= in Python)"
    message += ", or give their file with --actuals FILE." if submitted is None else "."
    if not choices:
        command = ["--actuals", "FILE"]
    elif not predicted and submitted is None:
        command = ["--actual", "NAME", "--predicted", "NAME"]
    else:
        command = ["--actual", "NAME"]
    return UnclearColumnsError(message + choice_among(choices), command)


def choice_among(choices: list[str]) -> str:
    """A sentence to end a question with, which lists the columns to choose from, if any."""
    return f" The choice is among {listed(choices)}." if choices else ""
