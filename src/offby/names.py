"""What a column's name says about it. Position says nothing: predictions often come first."""

import re
from collections.abc import Callable

from offby.errors import OffbyError, UnclearColumnsError, listed
from offby.read.table import Table

_ACTUAL = {"actual", "actuals", "true", "truth", "observed", "obs"}
_PERHAPS_ACTUAL = {"y", "ytrue", "ytest", "real", "target", "label"}  # not so in sales_target
_FILLER = {"value", "values", "ground", "test"}
_PREDICTED = {"predicted", "prediction", "predictions", "pred", "preds", "predict", "ypred"}
_PREDICTED |= {"yhat", "forecast", "forecasts", "forecasted", "fitted", "estimate", "estimated"}
_ERROR = {"error", "errors", "err", "residual", "residuals", "resid", "loss", "ape", "mae", "diff"}
_ERROR |= {"outlier", "anomaly"}
_BOUND = {"lower", "upper", "lo", "hi", "std", "horizon"}
_IDENTIFIER = {"id", "index", "key", "code", "zip", "sku", "uuid", "unnamed", "instance", "row"}
_NOT_THE_VALUE = {"weight", "weights", "var", "variance", "accuracy", "fold", "step", "ms"}
_WHEN = {"time", "timestamp", "datetime", "date", "year", "month", "week", "day", "hour"}
_WHEN |= {"ds", "cutoff"}
_NOT_THE_VALUE |= _WHEN
_ABOUT_A_PREDICTION = {"bias", "mape", "wape", "rmse", "mse", "delta", "vs", "sd", "se", "ci"}
_ABOUT_A_PREDICTION |= {"uncertainty", "confidence", "interval", "low", "high", "min", "max"}
_ABOUT_A_PREDICTION |= {"period", "lead", "version", "rank", "h"}
_QUANTILE = re.compile(r"[\W_]([pq][-_]?(?!50$)\d\d|q[-_]?0\.\d+|(2|97)\.5)$", re.IGNORECASE)
_ROW_NUMBER = {"index", "unnamed", "row", "level", "instance"}
_MODEL = {"model", "method", "algorithm", "algo", "estimator", "forecaster", "variable"}
_OF_A_MODEL = {"name", "id", "version", "type"}

SERIES, TIME, CUTOFF = "unique_id", "ds", "cutoff"  # as Nixtla's libraries name them


def words(name: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[^\W_])[\W_]hat(?![^\W_])", " yhat", spaced))


def names_an_identifier(name: str) -> bool:
    return bool(_IDENTIFIER.intersection(words(name)))


def names_a_derivative(name: str, actual: str) -> bool:
    """Whether the name speaks of the error or of the actual value, as `price_tier` does."""
    own = set(words(name))
    return bool(own & _ERROR) or (bool(words(actual)) and own.issuperset(words(actual)))


def names_a_key(name: str) -> bool:
    return bool((_IDENTIFIER | _WHEN).intersection(words(name)))


def names_a_row_number(name: str) -> bool:
    return not name or bool(_ROW_NUMBER.intersection(words(name)))


def names_a_time(name: str) -> bool:
    return bool((_WHEN - {CUTOFF}).intersection(words(name)[-1:]))


def surely_names_the_actual(name: str) -> bool:
    return bool((_ACTUAL | _PERHAPS_ACTUAL).intersection(words(name)) - {"obs", "label", "target"})


def names_a_role(name: str) -> bool:
    return bool((_ACTUAL | _PERHAPS_ACTUAL | _PREDICTED).intersection(words(name)))


def is_nixtla(table: Table) -> bool:
    return table.has(SERIES) and table.has(TIME)


def model_columns(table: Table) -> list[str]:
    """Columns that may say which model made a row's prediction."""
    return [
        name
        for name in table.unambiguous_names()
        if _MODEL.intersection(words(name))
        and (_MODEL | _OF_A_MODEL).issuperset(words(name))
        and (len(words(name)) > 1 or table.holds_text(name))
    ]


def guess_predicted(table: Table, taken: list[str], actual: str, lone: bool) -> list[str]:
    """With `lone`, the table is known to hold predictions, so its only number column is those."""
    copy = [table.find(actual)] if actual and table.has(actual) else []
    candidates = _candidates(table, [*taken, *copy])
    measure = _stem(actual)
    candidates = [name for name in candidates if not _about_a_prediction(name, measure)]
    plain = [name for name in candidates if not _NOT_THE_VALUE.issuperset(words(name))]
    found = [
        name
        for name in candidates
        if _is_prediction(name) and words(name)[-1] not in _NOT_THE_VALUE - measure
    ]
    if is_nixtla(table) and words(actual) == ["y"] and (table.has(CUTOFF) or not found):
        return plain or (copy if lone else [])
    if not found and table.has("Label") and table.has("Score"):
        found = [table.find("Score")]
    # Beside actual_temp and pred_temp, pred_wind may predict something else.
    if len({_stem(actual) <= _stem(name) for name in found if _stem(name)}) > 1:
        return []
    only = plain or [name for name in copy if name not in taken]
    return found or (only if lone and len(only) == 1 else [])


def guess_actual(table: Table, taken: list[str], beside: Table) -> str:
    """By the first rule that any column meets. It must be met by only one.

    `beside` holds the predictions, and may be the same table.
    """
    candidates = [name for name in _candidates(table, taken) if not _is_prediction(name)]
    predicted = [_stem(name) for name in beside.names if _is_prediction(name) and _stem(name)]
    submitted = [] if beside is table else _candidates(beside, taken)

    # Beside a forecast, a target may be a goal.
    goals = {"target"} if any("forecast" in words(name) for name in beside.names) else set()
    perhaps = _PERHAPS_ACTUAL - goals

    def is_predicted(name: str) -> bool:
        return bool(_stem(name)) and any(_stem(name) <= stem for stem in predicted)

    rules: list[Callable[[str, set[str]], object]] = [
        lambda name, own: own & _ACTUAL and (not _stem(name) or is_predicted(name)),
        lambda name, own: [words(other) for other in submitted] == [words(name)],
        lambda name, own: own & perhaps and not _stem(name),
        lambda name, own: own == _stem(name) and is_predicted(name),  # Sales, Predicted_Sales
        lambda name, own: (own & _ACTUAL and "is" not in own) or is_predicted(name),
        lambda name, own: not own & _NOT_THE_VALUE,
    ]
    matches = ([name for name in candidates if rule(name, set(words(name)))] for rule in rules)
    found = next(filter(None, matches), [])
    if len(found) == 1:
        return found[0]
    choices = found or candidates
    flags = ["--actual", choices[0]] if choices else []
    if choices and beside is table and not guess_predicted(table, taken, choices[0], False):
        others = _candidates(table, [*taken, choices[0]])
        flags += ["--predicted", others[-1]] if others and not taken else []
    raise _cannot_tell("column holds the actual values", "--actual", choices, flags)


def unlikely_actual(name: str) -> OffbyError:
    return OffbyError(
        f"{name!r} is nothing like the predictions, so it may not hold the actual values. Say "
        "which column does, with --actual NAME, or give their file with --actuals FILE."
    )


def unclear_predictions(table: Table, taken: list[str]) -> OffbyError:
    choices = _candidates(table, taken)
    likely = [name for name in choices if _is_prediction(name)][:1] or choices[-1:]
    flags = [word for name in likely for word in ("--predicted", name)]
    return _cannot_tell("columns hold predictions", "--predicted", choices, flags)


def _is_prediction(name: str) -> bool:
    return bool(_PREDICTED.intersection(words(name)))


def _about_a_prediction(name: str, measure: set[str]) -> bool:
    """Such as its bias or a bound, unless that word is what is being predicted."""
    own = words(name)
    telling = _ABOUT_A_PREDICTION.intersection(own[-1:]) | {"vs"}.intersection(own)
    return bool(telling - measure or _QUANTILE.search(name))


def _stem(name: str) -> set[str]:
    """What is measured or who predicts it: the name without the words for its role."""
    return set(words(name)) - _ACTUAL - _PERHAPS_ACTUAL - _PREDICTED - _FILLER


def _candidates(table: Table, taken: list[str]) -> list[str]:
    known = {table.find(name) for name in taken if table.has(name)}
    # In actual_loss beside predicted_loss, the loss is what is measured.
    measured = {frozenset(_stem(name)) for name in table.names if _is_prediction(name)}
    measured &= {frozenset(_stem(n)) for n in table.names if _ACTUAL.intersection(words(n))}
    return [
        name
        for name in table.unambiguous_names()
        if name not in known
        and (
            not (_ERROR | _BOUND | _IDENTIFIER).intersection(words(name))
            or (names_a_role(name) and _stem(name) in measured)
        )
        and (table.looks_numeric(name) or not _stem(name))
    ]


def _cannot_tell(job: str, flag: str, choices: list[str], flags: list[str]) -> OffbyError:
    choice = f" The choice is among {listed(choices)}." if choices else ""
    return UnclearColumnsError(
        f"Say which {job}, with {flag} NAME ({flag[2:]}= in Python).{choice}", flags
    )
