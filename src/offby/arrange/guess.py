"""The actual values and the models, where the user names none. Each is taken only on evidence."""

import numpy as np
from numpy.typing import NDArray

from offby import names, wording
from offby.arrange.headers import Headers
from offby.arrange.ranges import Range, model_of
from offby.errors import OffbyError, UnclearColumnsError, listed
from offby.predictions import Model
from offby.read.columns import Number

_COLUMNS_COMPARED = 200
_MOST_COMMANDS = 6


def is_nixtla(table: Headers) -> bool:
    return table.has(names.SERIES) and table.has(names.TIME)


def guess_actual(table: Headers, taken: list[str], beside: Headers, predicted: list[str]) -> str:
    """`beside` holds the predictions, and may be the same table."""
    numbers = _numbers(table, taken)
    # In predicted_loss beside actual_loss, the loss is what is measured.
    stems = {names.stem(name) for name in table.names if not names.names_a_prediction(name)}
    predicted = predicted or [
        name
        for name in _numbers(beside, taken)
        if _is_model(name, names.stem(name) if names.stem(name) in stems else frozenset())
    ]
    candidates = [
        name
        for name in numbers
        if not (names.names_a_prediction(name) or names.names_a_component(name))
    ]
    roles = [name for name in candidates if names.names_the_actual(name)]
    # Beside a forecast a target may be a goal, and beside x and other numbers, y is a place.
    weak = set(names.PERHAPS_ACTUAL)
    weak -= {"target"} if any("forecast" in names.words(name) for name in beside.names) else set()
    weak -= {"y"} if table.has("x") and len(candidates) > 2 and not is_nixtla(table) else set()
    bare = [name for name in candidates if not names.stem(name)]
    sure = [name for name in bare if name in roles]
    hinted = [name for name in bare if weak & {*names.words(name)}]
    targets = _targets(candidates, predicted, sure or hinted)
    if len(targets) > 1:
        commands = [["--actual", name, *_flags(own)] for name, own in targets.items()]
        raise UnclearColumnsError(
            f"Say which column holds the actual values: there are predictions of "
            f"{listed(list(targets))}. Score one at a time, with --actual NAME and --predicted "
            "NAME (actual= and predicted= in Python).",
            *commands[:_MOST_COMMANDS],
        )
    # Against a weak hint, a column wins only with a prediction that bears exactly its name.
    is_exact = any(names.measure(n) == names.measure(p) for n in targets for p in targets[n])
    rivals = sure or (hinted if targets and not is_exact else [])
    submitted = [] if beside is table else [*map(names.words, _numbers(beside, taken))]
    only = candidates if len(numbers) == 1 + len(set(predicted) & set(numbers)) else []
    evidence = (
        [*targets, *(() if set(targets) & set(rivals) else rivals)],
        [name for name in candidates if submitted == [names.words(name)]],
        hinted,
        [name for name in roles if not names.names_an_error(name)],
        [name for name in only if not _labels_rows(name)],
    )
    found = next(filter(None, evidence), [])
    if len(found) == 1:
        return found[0]
    choices = found or candidates
    message = "Say which column holds the actual values, with --actual NAME (actual= in Python)"
    message += "." if beside is not table else ", or give their file with --actuals FILE."
    flags = ["--actual", "NAME"] + ["--predicted", "NAME"] * (not predicted and beside is table)
    raise UnclearColumnsError(
        message + _among(choices), flags if choices else ["--actuals", "FILE"]
    )


def _targets(
    candidates: list[str], predicted: list[str], unnamed: list[str]
) -> dict[str, list[str]]:
    """Each prediction goes with the column that its name holds, or else with the `unnamed` one."""
    found: dict[str, list[str]] = {}
    by_word: dict[str, list[str]] = {}
    for name in filter(names.measure, candidates):
        by_word.setdefault(min(names.measure(name)), []).append(name)
    for column in predicted:
        own = names.words(column) if names.names_a_prediction(column) or not unnamed else ()
        fits = {
            name: (len(names.measure(name)), names.names_a_role(name), name in unnamed)
            for word in own
            for name in by_word.get(word, ())
            if names.measure(name) <= {*own}
        }
        best = [name for name in fits if fits[name] == max(fits.values())]
        for name in best or (unnamed if len(unnamed) == 1 else []):
            found.setdefault(name, []).append(column)
    return found


def guess_models(
    table: Headers, taken: list[str], actual: str, ranges: list[Range], lone: bool
) -> tuple[list[Model], list[str]]:
    """With `lone`, the table is known to hold predictions. Also gives what was passed over."""
    copy = [table.find(actual)] if table.has(actual) else []
    numbers = _numbers(table, [*taken, *copy])
    ranged = {c for own in ranges if len(own.columns) > 1 for c in own.columns.values()}
    ranged |= {
        c for own in ranges if own.name and own.levels != [0.5] for c in own.columns.values()
    }
    ranged |= {own.columns[0.5] for own in ranges if own.levels == [0.5] and table.has(own.name)}
    ranged -= {name for name in ranged if names.stem(name) == names.stem(actual)}  # a day's high
    free = [name for name in numbers if name not in ranged]
    close = [name for name in free[:_COLUMNS_COMPARED] if _tracks(table, actual, name)]
    measured = dict.fromkeys(free, names.stem(actual))
    measured |= {name: measured[name] | names.incidental(name) for name in close}
    if len(told := [*filter(names.names_a_prediction, free)]) == 1 and told[0] in close:
        measured[told[0]] |= names.TALLY
    plain = [name for name in free if not names.describes_another(name, measured[name])]
    found = [name for name in free if _is_model(name, measured[name])]
    others = [name for name in plain if not names.names_a_prediction(name)]
    targets = _targets([actual, *others], found, []).items()
    apart = {n for t, own in targets if not names.measure(t) <= {*names.words(actual)} for n in own}
    found = [name for name in found if name not in apart]
    if (
        is_nixtla(table)
        and names.words(actual) == ("y",)
        and (table.has(names.CUTOFF) or not found)
    ):
        likely = [name for name in free if names.names_a_learner(name) or name in close]
        found = [name for name in plain if name in likely or not names.names_an_error(name)]
        close = [name for name in free if not names.names_a_key(name)]
    elif not found and table.has("Label") and table.has("Score"):
        found = [table.find("Score")]
    else:
        _refuse_another_measure(found, actual)
    alone = [own for own in ranges if own.stands_alone and not _is_feature(table, actual, own)]
    if not found and alone:  # as AutoGluon and GluonTS write them
        found = [name for name in free if names.words(name) == ("mean",)]
    if not found and not alone:
        only = [name for name in plain if not names.names_an_error(name)]
        only = only or [name for name in copy if name not in taken]
        learners = [name for name in only if names.names_a_learner(name)]
        found = only if lone and len(only) == 1 else [*learners] * bool({*learners} & {*close})
    models = [Model(name, Number(name)) for name in found]
    seen = {n for n in numbers if names.names_a_prediction(n) and not names.names_an_error(n)}
    passed = list(filter((seen | ranged | {*close}).__contains__, numbers))
    return [*models, *map(model_of, alone)], passed


def unclear_models(table: Headers, taken: list[str], actual: str, is_sure: bool) -> OffbyError:
    """Names are filled in only where every choice follows a sure actual closely."""
    choices = [n for n in _numbers(table, [*taken, actual]) if not names.describes_another(n)]
    is_plain = all(_tracks(table, actual, name) for name in choices[:_COLUMNS_COMPARED])
    flags = _flags(choices if is_sure and is_plain and choices else ["NAME"])
    if not is_sure:
        choices, flags = [*choices, actual], ["--actual", "NAME", *flags]
    return UnclearColumnsError(
        "Say which columns hold predictions, with --predicted NAME (predicted= in Python)"
        + ("." if is_sure else ", and which the actual values, with --actual NAME.")
        + _among(choices),
        flags,
    )


def is_surely_actual(name: str) -> bool:
    return bool((names.ACTUAL | {"y", "ytest"}) - {"obs"} & {*names.words(name)})


def passed_over(columns: list[str]) -> tuple[str, ...]:
    if not columns:
        return ()
    shown = [*columns[:5], *[f"{len(columns) - 5:,} more"] * (len(columns) > 5)]
    note = f"Not taken as a model: {wording.joined(shown)}. Name any that is with --predicted."
    return (note,)


def confirm_actual(
    name: str,
    actual: NDArray[np.float64],
    models: list[NDArray[np.float64]],
    rows: NDArray[np.intp],
) -> None:
    """A column that was taken on a weak hint must look like what the models predict."""
    known = actual[np.isfinite(actual)]
    misses = [miss[np.isfinite(miss)] for miss in (abs(actual - own) for own in models)]
    if not (misses := [miss for miss in misses if len(miss)]):
        return
    usual = max(3 * np.median(abs(known - np.median(known))), np.median(abs(known)) / 2)
    counts_rows = len(known) >= 10 and (np.diff(actual) == np.diff(rows)).all()
    if counts_rows or 0 < usual < min(map(np.median, misses)):
        raise UnclearColumnsError(
            f"{name!r} is nothing like the predictions, so it may not hold the actual values. Say "
            "which column does, with --actual NAME, or give their file with --actuals FILE."
        )


def confirm_models(actual: NDArray[np.float64], models: dict[str, NDArray[np.float64]]) -> None:
    """A column that was taken only for standing beside the actuals may be a feature."""
    pairs = {name: np.array([actual, own]) for name, own in models.items()}
    pairs = {name: both[:, np.isfinite(both).all(axis=0)] for name, both in pairs.items()}
    pairs = {name: both for name, both in pairs.items() if both.size}
    best = min((abs(y - own).mean() for y, own in pairs.values()), default=0)
    far = [
        name
        for name, both in pairs.items()
        if not (names.names_a_learner(name) or names.names_a_prediction(name))
        and np.ptp(both[1]) > 0  # a constant is a benchmark
        and (_differ_in_size(both) or _are_unrelated(both, best))
    ]
    if far:
        near = [name for name in models if name not in far]
        raise UnclearColumnsError(
            f"Say which columns hold predictions, with --predicted NAME (predicted= in Python): "
            f"{listed(far)} may be no model, being far from the actual values.",
            _flags(near or ["NAME"]),
        )


def _differ_in_size(both: NDArray[np.float64]) -> bool:
    ours, theirs = abs(both).mean(axis=1)
    return bool(ours > 0 and not ours / 3 <= theirs <= ours * 3)


def _are_unrelated(both: NDArray[np.float64], best: float) -> bool:
    miss, guess = _misses(both)
    return bool(miss > max(3 * best, 1.2 * guess) and np.corrcoef(both).min() < 0.2)


def _misses(both: NDArray[np.float64]) -> tuple[float, float]:
    """The second row's mean miss, and that of always guessing the median."""
    return abs(both[0] - both[1]).mean(), abs(both[0] - np.median(both[0])).mean()


def _tracks(table: Headers, actual: str, name: str) -> bool:
    both = table.side_by_side(actual, name)
    if both is None or both.shape[1] < 2 or both.dtype.kind != "f":
        return False
    miss, guess = _misses(both)
    return 0 < miss < 0.7 * guess


def _is_feature(table: Headers, actual: str, own: Range) -> bool:
    """Such as the percentiles of a district's incomes."""
    if not names.stem(own.name) or names.names_a_learner(own.name):
        return False
    both = table.side_by_side(actual, own.columns[0.5])
    is_lagged = not {"lag", "rolling", "expanding"}.isdisjoint(names.words(own.name))
    return is_lagged or (both is not None and both.size > 0 and _differ_in_size(both))


def _is_model(name: str, measured: frozenset[str]) -> bool:
    rest = " ".join(word for word in names.words(name) if word not in measured)
    is_about_one = names.describes_another(name, measured) or names.names_an_error(rest)
    return names.names_a_prediction(name) and not is_about_one


def _refuse_another_measure(found: list[str], actual: str) -> None:
    """Beside actual_temp and pred_temp, pred_wind may predict something else."""
    fits = {name: names.stem(actual) <= names.stem(name) for name in found if names.stem(name)}
    own, others = ([name for name in fits if fits[name] == fit] for fit in (True, False))
    is_repair = any("calibrated" in names.words(name) for name in own)  # of one of the others
    if own and not is_repair and not all(map(names.names_a_learner, others)):
        raise UnclearColumnsError(
            f"Say which columns hold predictions of {actual!r}, with --predicted NAME (predicted= "
            f"in Python).{_among(found)}",
            _flags(own),
        )


def _labels_rows(name: str) -> bool:
    """A bare `year` or `residual` is no measure, though `delivery_time` and `count` are."""
    is_bare = len(names.stem(name)) == 1 and not names.names_a_role(name)
    is_error = names.names_an_error(name) and "loss" not in names.words(name)
    return is_error or (is_bare and names.describes_another(name, names.TALLY))


def _numbers(table: Headers, taken: list[str]) -> list[str]:
    """The number columns that have no role yet. An identifier's digits measure nothing."""
    known = {table.find(name) for name in taken if table.has(name)}
    return [
        name
        for name in table.names
        if name not in known
        and (table.is_numeric(name) or (names.names_a_role(name) and not names.stem(name)))
        and not (names.names_a_row_number(name) or names.words(name)[-1:] == ("id",))
    ]


def _flags(predicted: list[str]) -> list[str]:
    return [word for name in predicted for word in ("--predicted", name)]


def _among(choices: list[str]) -> str:
    return f" The choice is among {listed(choices)}." if choices else ""
