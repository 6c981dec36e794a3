"""What a column's name says about it. Position says nothing: predictions often come first."""

import re

from offby.errors import OffbyError, listed
from offby.sources.table import Table

_ACTUAL = {"actual", "actuals", "true", "truth", "observed", "obs", "real", "target", "label"}
_ACTUAL_WHOLE = (["y"], ["y", "test"], ["ytrue"], ["ytest"])
_PREDICTED = {"predicted", "prediction", "predictions", "pred", "preds", "predict", "ypred"}
_PREDICTED |= {"yhat", "hat", "forecast", "forecasts", "forecasted", "fitted", "estimate"}
_ERROR = {"error", "errors", "err", "residual", "residuals", "resid", "loss", "ape", "mae", "diff"}
_BOUND = {"lower", "upper", "lo", "hi", "std", "horizon"}
_IDENTIFIER = {"id", "index", "key", "code", "zip", "sku", "uuid", "unnamed", "instance", "row"}
_WEIGHT = {"weight", "weights"}
_NIXTLA = {"unique_id", "ds", "y"}


def words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def names_an_identifier(name: str) -> bool:
    return bool(_IDENTIFIER.intersection(words(name)))


def names_a_derivative(name: str, actual: str) -> bool:
    """Whether the name speaks of the error or of the actual value, as `price_tier` does."""
    own = set(words(name))
    return bool(own & _ERROR) or (bool(words(actual)) and own.issuperset(words(actual)))


def guess_predicted(table: Table, taken: list[str], required: bool) -> list[str]:
    candidates = _candidates(table, taken)
    if _NIXTLA.issubset(table.names):
        found = [name for name in candidates if name not in (*_NIXTLA, "cutoff")]
    else:
        found = [name for name in candidates if _PREDICTED.intersection(words(name))]
        if not found and {"Label", "Score"}.issubset(table.names):
            found = ["Score"]
    if required and not found:
        raise _cannot_tell("hold predictions", "--predicted", candidates)
    return found


def guess_actual(table: Table, taken: list[str]) -> str:
    candidates = [n for n in _candidates(table, taken) if not _PREDICTED.intersection(words(n))]
    found = [n for n in candidates if _ACTUAL.intersection(words(n)) or words(n) in _ACTUAL_WHOLE]
    if not found:
        # Only the variable's name: Sales beside Predicted_Sales, or the one other number.
        predictions = [set(words(name)) for name in table.names if _PREDICTED & set(words(name))]
        found = [n for n in candidates if any(p - _PREDICTED == set(words(n)) for p in predictions)]
    if not found:
        found = [name for name in candidates if not _WEIGHT.intersection(words(name))]
    if len(found) != 1:
        raise _cannot_tell("holds the actual values", "--actual", found or candidates)
    return found[0]


def _candidates(table: Table, taken: list[str]) -> list[str]:
    return [
        name
        for name in table.unambiguous_names()
        if name not in taken
        and not (_ERROR | _BOUND | _IDENTIFIER).intersection(words(name))
        and (table.looks_numeric(name) or (_ACTUAL | _PREDICTED).issuperset(words(name)))
    ]


def _cannot_tell(job: str, flag: str, candidates: list[str]) -> OffbyError:
    choice = f" The choice is among {listed(candidates)}." if candidates else ""
    subject = "columns" if job.startswith("hold ") else "column"
    return OffbyError(
        f"Say which {subject} {job}, with {flag} NAME ({flag[2:]}= in Python).{choice}"
    )
