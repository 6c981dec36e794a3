"""What a column's name says about it. Position says nothing: predictions often come first."""

import re
from functools import lru_cache


def _set(text: str) -> frozenset[str]:
    return frozenset(text.split())


ACTUAL = _set("actual actuals true truth observed obs ytrue")
PERHAPS_ACTUAL = _set("y ytest real target label")  # not so in sales_target
_NOT_THIS_ACTUAL = _set("is lag lagged ly py prior prev previous last ytd positive negative")
_FILLER = _set("value values ground test")
_PREDICTED = _set(
    "predicted prediction predictions pred preds predict ypred yhat forecast forecasts "
    "forecasted fitted estimate estimated"
)
_LEARNER = re.compile(
    r"(?<![bf])ridge|lasso|elastic(?!ity)|linear|regress|forest|boost|gbm|xgb|lgb|(?<!s)tree|arima"
    r"|naive|prophet|theta|lstm|croston|baseline|ensemble|n ?beats|n ?hits|deepar|chronos|timegpt"
    r"|(window|historic) ?av|model"
    r"|\b(auto)?(ets|ces|ols|glm|gam|rf|svr|svm|knn|mlp|cnn|rnn|gru|tft|ses|holt|adida|tsb)\b"
)
_ERROR = _set("error errors err residual residuals resid loss ape mae diff outlier anomaly")
_SPREAD = _set(
    "lower upper lo hi lb ub lwr upr std stdev stddev sd se stderr sigma scale var variance ci "
    "uncertainty confidence interval width spread"
)
TALLY = _set("count counts cnt")
_COUNT = TALLY | _set("n num nr number is has")
_ABOUT = _set(
    "bias mape wape rmse mse delta low high min max period lead version rank h loc df weight "
    "weights accuracy fold step ms horizon"
)
_COMPONENT = _set("trend seasonal seasonality weekly yearly daily additive multiplicative")
_IDENTIFIER = _set("id id2 uuid guid key email")
_SUBJECT = _set("customer client user patient subject account member household person")
_ROW_NUMBER = _set("index unnamed row level instance")
_CODE = _IDENTIFIER | (_ROW_NUMBER - {"level"}) | _set("code zip sku")
_TIME = _set("time timestamp datetime date year month week day hour ds")
_MODEL = _set("model method algorithm algo estimator forecaster variable config")
_SETTING = _set(
    "mtry alpha lambda penalty mixture param params parameter hyperparameter trial ntree "
    "estimators neighbors epoch checkpoint"
)
_REPEAT = _set("repeat repeats rep repetition resample seed run iteration replicate bootstrap")
_SPLIT = _set("split set subset dataset partition sample stage phase")
_ORIGINS = _set(
    "cutoff cutoffdate origin origindate forecastorigin forecastdate forecasttime issuedate "
    "issuetime issued issuedat referencedate asof asofdate"
)
_SPLITS = {
    "training": _set("train training insample"),
    "validation": _set("val valid validation dev eval cal calib calibration oof"),
    "test": _set("test testing holdout heldout outofsample oos oot"),
}

SERIES, TIME, CUTOFF, HORIZON = "unique_id", "ds", "cutoff", "horizon"  # as Nixtla names them


@lru_cache(maxsize=1 << 15)
def words(name: str) -> tuple[str, ...]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()
    spaced = re.sub(r"(?<=[^\W_])[\W_]hat(?![^\W_])", " yhat", spaced)
    return tuple(re.findall(r"[^\W_]+", spaced))


def _says(name: str, vocabulary: frozenset[str]) -> bool:
    return not vocabulary.isdisjoint(words(name))


def _ends_in(name: str, vocabulary: frozenset[str]) -> bool:
    return not vocabulary.isdisjoint(words(name)[-1:])


def _says_only(name: str, vocabulary: frozenset[str], beside: str = "") -> bool:
    return _says(name, vocabulary) and (vocabulary | _set(beside)).issuperset(words(name))


def measure(name: str) -> frozenset[str]:
    """What is measured or who predicts it: the name without the words for its role."""
    return frozenset(words(name)) - ACTUAL - _PREDICTED - _FILLER - {"real"}


def stem(name: str) -> frozenset[str]:
    """The measure, without the words that stand for any measure."""
    return measure(name) - PERHAPS_ACTUAL


def names_a_role(name: str) -> bool:
    return _says(name, ACTUAL | PERHAPS_ACTUAL | _PREDICTED)


def names_the_actual(name: str) -> bool:
    is_real = words(name)[:1] == ("real",) and "estate" not in words(name)
    return (is_real or _says(name, ACTUAL)) and not _says(name, _NOT_THIS_ACTUAL)


def names_a_prediction(name: str) -> bool:
    return _says(name, _PREDICTED)


def names_a_learner(name: str) -> bool:
    return bool(_LEARNER.search(" ".join(words(name))))


def names_an_error(name: str) -> bool:
    return _says(name, _ERROR)


def describes_another(name: str, measured: frozenset[str] = frozenset()) -> bool:
    """A count, a spread, a date or the like, unless that word is what is being predicted."""
    own = [re.sub(r"(?<=\D)\d+$", "", word) for word in words(name) if word not in measured]
    return (
        not (_SPREAD | _COUNT | _CODE | {"vs"}).isdisjoint(own)
        or not (_ABOUT | _TIME | {CUTOFF}).isdisjoint(set(words(name)[-1:]) - measured)
        or names_a_component(name)
    )


def incidental(name: str) -> frozenset[str]:
    """Words that do not count against a column that follows the actuals, as in last_week."""
    if names_a_learner(name):
        return _TIME | _COUNT
    return _TIME if len(words(name)) > 2 else frozenset()


def names_a_component(name: str) -> bool:
    """A piece of a forecast, as Prophet writes them."""
    return _says_only(name, _COMPONENT, "terms")


def names_a_derivative(name: str, actual: str) -> bool:
    """Whether the name speaks of the error or of the actual value, as `price_tier` does."""
    return names_an_error(name) or (bool(words(actual)) and set(words(name)) >= set(words(actual)))


def names_a_code(name: str) -> bool:
    """Whether its numbers are labels, and not amounts."""
    return _says(name, _CODE)


def names_a_key(name: str) -> bool:
    return _says(name, _CODE | _TIME | {CUTOFF})


def names_an_identifier(name: str) -> bool:
    """Of a case, or of whom it is about. `.row` and `rowIndex` are R's."""
    return (
        _ends_in(name, _IDENTIFIER)
        or words(name)[:1] == ("id",)
        or _says_only(name, _SUBJECT, "name no number")
        or name in (".row", "rowIndex")
    )


def names_a_row_number(name: str) -> bool:
    return not name or _says_only(name, _ROW_NUMBER, "0 1 id number")


def names_a_time(name: str) -> bool:
    dated = _ends_in(name, _TIME | {"period", "quarter", "dt"}) or words(name)[:1] == ("date",)
    return dated and "birth" not in words(name)


def names_an_origin(name: str) -> bool:
    """When a forecast was made."""
    return "".join(words(name)) in _ORIGINS


def names_a_horizon(name: str) -> bool:
    return _says_only(name, _set("horizon ahead"), "forecast step steps days weeks months hours")


def may_name_a_horizon(name: str) -> bool:
    return words(name) in (("h",), ("step",), ("lead",), ("lead", "time"), ("lead", "days"))


def names_a_series(name: str) -> bool:
    return _says_only(name, _set("series node hierarchy unique"), "id name key")


def names_a_model(name: str) -> bool:
    return _says_only(name, _MODEL, "name id version type")


def names_a_setting(name: str) -> bool:
    return _says(name, _SETTING) or "".join(words(name)) in ("maxdepth", "learningrate", "ntrees")


def names_a_repeat(name: str) -> bool:
    return _says_only(name, _REPEAT, "cv id no number random")


def names_a_fold(name: str) -> bool:
    return _says_only(name, _set("fold kfold resample"), "cv id no number k outer")


def names_a_split(name: str) -> bool:
    return _says_only(name, _SPLIT, "data name type")


def names_quantile_levels(name: str) -> bool:
    is_hubverse = words(name) == ("output", "type", "id")
    return is_hubverse or _says_only(name, _set("quantile quantiles percentile tau q"), "level")


def split_of(label: str) -> str | None:
    """'training', 'validation' or 'test', for a label such as `test_2` that says no more."""
    bare = re.sub(r"^is|set|data|split|fold|\d", "", "".join(words(label)))
    return next((split for split, labels in _SPLITS.items() if bare in labels), None)
