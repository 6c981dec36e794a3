"""What a column's name says about it. Position says nothing: predictions often come first."""

import re
from collections.abc import Callable

from offby.errors import OffbyError, listed
from offby.sources.table import Table

_ACTUAL = {"actual", "actuals", "true", "truth", "observed", "obs"}
_PERHAPS_ACTUAL = {"y", "ytrue", "ytest", "real", "target", "label"}  # not so in sales_target
_FILLER = {"value", "values", "ground", "test"}
_PREDICTED = {"predicted", "prediction", "predictions", "pred", "preds", "predict", "ypred"}
_PREDICTED |= {"yhat", "hat", "forecast", "forecasts", "forecasted", "fitted", "estimate"}
_ERROR = {"error", "errors", "err", "residual", "residuals", "resid", "loss", "ape", "mae", "diff"}
_ERROR |= {"outlier", "anomaly"}
_BOUND = {"lower", "upper", "lo", "hi", "std", "horizon"}
_IDENTIFIER = {"id", "index", "key", "code", "zip", "sku", "uuid", "unnamed", "instance", "row"}
_NOT_THE_VALUE = {"weight", "weights", "var", "variance", "accuracy", "fold", "step", "ms"}
_NOT_THE_VALUE |= {"time", "date", "year", "month", "week", "day", "hour"}
_NIXTLA = {"unique_id", "ds", "y"}


def words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def names_an_identifier(name: str) -> bool:
    return bool(_IDENTIFIER.intersection(words(name)))


def names_a_derivative(name: str, actual: str) -> bool:
    """Whether the name speaks of the error or of the actual value, as `price_tier` does."""
    own = set(words(name))
    return bool(own & _ERROR) or (bool(words(actual)) and own.issuperset(words(actual)))


def guess_predicted(table: Table, taken: list[str], actual: str, required: bool) -> list[str]:
    candidates = _candidates(table, [*taken, actual])
    if _NIXTLA.issubset(table.names):
        found = [name for name in candidates if name not in (*_NIXTLA, "cutoff")]
    else:
        found = [n for n in candidates if _is_prediction(n) and words(n)[-1] not in _NOT_THE_VALUE]
        if not found and {"Label", "Score"}.issubset(table.names):
            found = ["Score"]
        # Beside actual_temp and pred_temp, pred_wind may predict something else.
        named_alike = {_stem(actual) <= _stem(name) for name in found if _stem(name)}
        found = [] if len(named_alike) > 1 else found
    if required and not found:
        raise _cannot_tell("hold predictions", "--predicted", candidates)
    return found


def guess_actual(table: Table, taken: list[str]) -> str:
    """By the first rule that any column meets. It must be met by only one."""
    candidates = [name for name in _candidates(table, taken) if not _is_prediction(name)]
    predicted = [_stem(name) for name in table.names if _is_prediction(name) and _stem(name)]

    def is_predicted(name: str) -> bool:
        return bool(_stem(name)) and any(_stem(name) <= stem for stem in predicted)

    rules: list[Callable[[str, set[str]], object]] = [
        lambda name, own: own & _ACTUAL and (not _stem(name) or is_predicted(name)),
        lambda name, own: own & _PERHAPS_ACTUAL and not _stem(name),
        lambda name, own: own == _stem(name) and is_predicted(name),  # Sales, Predicted_Sales
        lambda name, own: own & _ACTUAL or is_predicted(name),
        lambda name, own: not own & _NOT_THE_VALUE,
    ]
    matches = ([name for name in candidates if rule(name, set(words(name)))] for rule in rules)
    found = next(filter(None, matches), [])
    if len(found) != 1:
        raise _cannot_tell("holds the actual values", "--actual", found or candidates)
    return found[0]


def _is_prediction(name: str) -> bool:
    return bool(_PREDICTED.intersection(words(name)))


def _stem(name: str) -> set[str]:
    """What is measured or who predicts it: the name without the words for its role."""
    return set(words(name)) - _ACTUAL - _PERHAPS_ACTUAL - _PREDICTED - _FILLER


def _candidates(table: Table, taken: list[str]) -> list[str]:
    return [
        name
        for name in table.unambiguous_names()
        if name not in taken
        and not (_ERROR | _BOUND | _IDENTIFIER).intersection(words(name))
        and (table.looks_numeric(name) or not _stem(name))
    ]


def _cannot_tell(job: str, flag: str, candidates: list[str]) -> OffbyError:
    choice = f" The choice is among {listed(candidates)}." if candidates else ""
    subject = "columns" if job.startswith("hold ") else "column"
    return OffbyError(
        f"Say which {subject} {job}, with {flag} NAME ({flag[2:]}= in Python).{choice}"
    )
