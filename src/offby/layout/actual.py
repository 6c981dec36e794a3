"""Rule 3, for the actual values: the column whose name says that it holds them."""

from collections.abc import Collection
from dataclasses import dataclass

from offby import names, vocabulary
from offby.errors import UnclearColumnsError, listed
from offby.layout.draft import flags
from offby.layout.evidence import Header

_MOST_COMMANDS = 6


class SeveralTargetsError(UnclearColumnsError):
    """The predictions are of more than one column."""


@dataclass(frozen=True)
class ActualCandidate:
    """A column, and how far its name alone can be trusted."""

    column: str
    reason: str
    is_sure: bool = False  # so that its values need not bear it out
    rivals: tuple[str, ...] = ()  # which would be the actual values if they fitted better


def numbers_in(header: Header, taken: Collection[str]) -> list[str]:
    """The number columns that have no role yet. An identifier's digits measure nothing."""
    known = {header.find(name) for name in taken if header.has(name)}
    return [
        name
        for name in header.names
        if name not in known
        and not (
            names.names_a_row_number(name)
            or "id" in (*names.words(name)[:1], *names.words(name)[-1:])
        )
        and name != ".row"
        and (header.is_numeric(name) or (names.names_a_role(name) and not names.stem(name)))
    ]


def find_actual(
    numbers: list[str], predicted: list[str], submitted: list[str] | None = None
) -> ActualCandidate:
    """Among `numbers`. `submitted` has the number columns of a separate file of predictions."""
    candidates = [name for name in numbers if not names.names_a_prediction(name)]
    roles = {name: names.parse(name).role for name in candidates}
    bare = [name for name in candidates if roles[name] and not names.stem(name)]
    sure = [name for name in bare if roles[name] == "actual"]
    hinted = [name for name in bare if name not in sure and not _misleads(name, numbers, predicted)]
    measures = [name for name in candidates if not _labels_rows(name)]
    targets = targets_of(candidates, predicted, sure or hinted)
    if len(targets) > 1:
        raise several_targets(targets)
    # Against a weak hint, a column wins only with a prediction that bears exactly its name.
    is_exact = any(names.measure(t) == names.measure(p) for t in targets for p in targets[t])
    rivals = sure or (hinted if targets and not is_exact else [])
    if paired := [*targets, *(() if set(targets) & set(rivals) else rivals)]:
        name = _only(paired, submitted, predicted)
        if name in bare:
            return _named(name, measures)
        return ActualCandidate(name, "a prediction bears its name")
    alike = [[names.words(name)] for name in candidates]
    if (own := [*map(names.words, submitted or ())]) in alike:
        return ActualCandidate(
            candidates[alike.index(own)], "the predictions have the same name", True
        )
    named = hinted or [name for name in measures if roles[name] == "actual"]
    if named:
        return _named(_only(named, submitted, predicted), measures)
    measures = [name for name in measures if not names.names_no_outcome(name)]
    if len(measures) == 1:
        return ActualCandidate(measures[0], "the only other column of amounts")
    # predicted_change may be of yield_change.
    stems = [stem for stem in map(names.stem, predicted) if stem]
    if len(longer := [n for n in measures if any(stem < names.stem(n) for stem in stems)]) == 1:
        rivals = [name for name in measures if name != longer[0]]
        return ActualCandidate(
            longer[0], "a prediction bears part of its name", rivals=tuple(rivals)
        )
    raise _unclear(candidates, submitted, predicted)


def _named(name: str, measures: list[str]) -> ActualCandidate:
    """`actual` and `y` speak for themselves, where `target` and `observed_temp` may be features."""
    reason = "named like an actual value"
    words = set(names.words(name))
    if not names.stem(name) and words & (
        (vocabulary.ACTUAL | {"y", "real"}) - {"obs", "observation"}
    ):
        return ActualCandidate(name, reason, is_sure=True)
    rivals = (other for other in measures if other != name and not names.names_a_learner(other))
    return ActualCandidate(name, reason, rivals=tuple(rivals))


def _misleads(name: str, numbers: list[str], predicted: list[str]) -> bool:
    """Beside a forecast a target may be a goal, and beside x and other numbers, y is a place."""
    if "target" in names.words(name):
        return len(numbers) > 1 + len(predicted) and any(
            "forecast" in names.words(column) for column in predicted
        )
    others = [names.words(other) for other in numbers if not names.names_a_prediction(other)]
    return names.words(name) == ("y",) and ("x",) in others and len(others) > 2


def _labels_rows(name: str) -> bool:
    """A bare `year` or `residual` is no measure, though `delivery_time` and `count` are."""
    is_bare = len(names.stem(name)) == 1 and not names.names_a_role(name)
    is_error = names.names_an_error(name) and "loss" not in names.words(name)
    is_spread = getattr(names.parse(name).piece, "kind", None) == "deviation"
    return is_error or is_spread or (is_bare and names.describes_another(name, vocabulary.TALLY))


def targets_of(
    candidates: list[str], predicted: list[str], unnamed: list[str]
) -> dict[str, list[str]]:
    """The predictions of each column: those that hold its name, or else go to the `unnamed` one."""
    by_word: dict[str, list[str]] = {}
    # Beside a column of actual values, sales_target is a goal, but target_2 is one more.
    goals = [n for n in candidates if not names.parse(n).role and names.names_a_role(n) and unnamed]
    goals = [name for name in goals if not all(map(str.isdigit, names.stem(name)))]
    for name in filter(_target_words, (name for name in candidates if name not in goals)):
        by_word.setdefault(min(_target_words(name)), []).append(name)
    targets: dict[str, list[str]] = {}
    for column in predicted:
        words = names.words(column) if names.names_a_prediction(column) or not unnamed else ()
        fits = {
            name: _fit(name, unnamed)
            for word in words
            for name in by_word.get(word, ())
            if _target_words(name) <= {*words}
        }
        best = [name for name in fits if fits[name] == max(fits.values())]
        for name in best or (unnamed if len(unnamed) == 1 else []):
            targets.setdefault(name, []).append(column)
    return targets


def _fit(name: str, unnamed: list[str]) -> tuple[int, bool, int, bool]:
    """The longest name fits best, then actual_sales before sales, and sales before sales_target."""
    is_actual = names.parse(name).role == "actual"
    return len(_target_words(name)), is_actual, -len(names.measure(name)), name in unnamed


def _target_words(name: str) -> frozenset[str]:
    """What a prediction of the column would repeat: `2` of target_2, and `y` of y."""
    return names.stem(name) or names.measure(name)


def _only(choices: list[str], submitted: list[str] | None, predicted: list[str]) -> str:
    if len(choices) > 1:
        raise _unclear(choices, submitted, predicted)
    return choices[0]


def several_targets(targets: dict[str, list[str]]) -> UnclearColumnsError:
    commands = [["--actual", name, *flags("--predicted", own)] for name, own in targets.items()]
    return SeveralTargetsError(
        f"Say which column holds the actual values: there are predictions of "
        f"{listed(list(targets))}. Score one at a time, with --actual NAME and --predicted "
        "NAME (actual= and predicted= in Python).",
        *commands[:_MOST_COMMANDS],
    )


def _unclear(
    choices: list[str], submitted: list[str] | None, predicted: list[str]
) -> UnclearColumnsError:
    message = "Say which column holds the actual values, with --actual NAME (actual= in Python)"
    message += ", or give their file with --actuals FILE." if submitted is None else "."
    command = ["--actual", "NAME"] + ["--predicted", "NAME"] * (not predicted and submitted is None)
    return UnclearColumnsError(
        message + among(choices), command if choices else ["--actuals", "FILE"]
    )


def among(choices: list[str]) -> str:
    return f" The choice is among {listed(choices)}." if choices else ""
