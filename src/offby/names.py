"""What a column's name says about it. Position says nothing: predictions often come first."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from offby import vocabulary as known

SERIES, TIME, CUTOFF, HORIZON = "unique_id", "ds", "cutoff", "horizon"  # as Nixtla names them

Role = Literal["actual", "perhaps actual", "predicted", "perhaps predicted"]
PieceKind = Literal["lower", "upper", "both ends", "quantile", "deviation", "sample"]

_LEARNER = re.compile(
    r"(?<![bf])ridge|lasso|elastic(?!ity)|linear|regress|forest|boost|gbm|xgb|lgb|(?<!s)tree|arima"
    r"|naive|prophet|theta|lstm|croston|baseline|ensemble|n ?beats|n ?hits|deepar|chronos"
    r"|time ?gpt|transformer|cubist|persistence|smoothing|benchmark|stacking|bagging|neural|tabnet"
    r"|random ?walk|moving ?av|(window|historic) ?av|model|garch|gaussian|kriging|bayes"
    r"|\b(auto)?(ets|ces|ols|glm|gam|rf|svr|svm|knn|mlp|cnn|rnn|gru|tft|ses|holt|adida|tsb|ann|dnn"
    r"|nn|tcn|gp|gpr|gbr|rfr|pls|lr|mlr|ar[12]?)\b"
)
_CHINESE = "|".join(sorted((w for w in known.KNOWN if w >= "\u4e00"), key=len, reverse=True))
_WORD_STARTS = re.compile(
    r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=Pred|Forecast|Actual|True)"
    r"|(?i:(?<=^predicted)(?=[a-z]{3})|(?<=^actual)(?!i[stz])(?=[a-z]{3}))"
    r"|(?<=[a-z]{3})(?=(?:prognose|vorhersage)n?\b)"
)
_NUMBER = r"\d+(?:\.\d+)?%?|(?<=[qp])\.\d+"
_USUAL_COVERAGES = ("50", "68", "70", "75", "80", "85", "90", "95", "98", "99")
_USUAL_LEVELS = ("025", "05", "10", "50", "90", "95", "975")  # as in pred_10
_ROLE_WORDS = known.ACTUAL | known.PREDICTED | known.PERHAPS_PREDICTED


@dataclass(frozen=True)
class ForecastPiece:
    """The part of a forecast that a column holds, as `ETS-lo-80` holds a lower end of ETS."""

    kind: PieceKind
    owner: tuple[str, ...]  # the rest of the name
    digits: str = ""  # its level or its coverage, as written
    is_marked: bool = True  # ridge_q10 is a quantile, where ridge_0.1 may be a setting


@dataclass(frozen=True)
class Name:
    """A column's name, taken apart."""

    role: Role | None
    stem: frozenset[str]  # the target or the model: the words that remain
    piece: ForecastPiece | None


@lru_cache(maxsize=1 << 15)
def parse(name: str) -> Name:
    parts = tokens(name)
    if re.search(r"\w\[\d+\]$", name):  # as Stan numbers its draws
        return Name(_role(name), stem(name), ForecastPiece("sample", parts[:-1], parts[-1]))
    return Name(_role(name), stem(name), _piece(parts))


@lru_cache(maxsize=1 << 15)
def words(name: str) -> tuple[str, ...]:
    """In lower case. A known word loses its accents, and is parted from a number after it."""
    spaced = re.sub(r"(?<=[^\W_])[\W_]hat(?![^\W_])", " yhat", _spaced(name))
    found: list[str] = []
    for word in re.findall(r"[^\W_]+", spaced):
        letters = known.unaccented(word.rstrip("0123456789"))
        number = re.sub(r"^.*\D", "", word)
        found += filter(None, [letters, number]) if letters in known.KNOWN else [word]
    return tuple(found)


@lru_cache(maxsize=1 << 15)
def tokens(name: str) -> tuple[str, ...]:
    """Runs of letters, and numbers with their decimals and any percent sign."""
    name = re.sub(r"^X(?=\d)", "", name)  # R puts X before a digit
    spaced = known.unaccented(_spaced(re.sub(r"(?<=[qpQP]0)_(?=\d)", ".", name)))
    return tuple(re.findall(rf"{_NUMBER}|[^\W\d_]+", spaced))


def names_a_logarithm(name: str) -> bool:
    """As log_price, log1p(sales) and the chemists' logP do."""
    return bool({"log", "ln", "logs", "logp", "logd", "logarithm"} & {*tokens(name)})


def measure(name: str) -> frozenset[str]:
    """What is measured or who predicts it: the name without the words for its role."""
    return frozenset(words(name)) - _ROLE_WORDS - known.FILLER - {"real"}


def stem(name: str) -> frozenset[str]:
    """The measure, without the words that stand for any measure."""
    return measure(name) - known.PERHAPS_ACTUAL


def _spaced(name: str) -> str:
    spaced = re.sub(f"({_CHINESE})", r" \1 ", _WORD_STARTS.sub(" ", name)).casefold()
    return re.sub("ŷ|y\u0302", " yhat ", spaced)


def _role(name: str) -> Role | None:
    if says(name, known.PREDICTED):
        return "predicted"
    if says(name, known.PERHAPS_PREDICTED):
        return "perhaps predicted"
    if says(name, known.NOT_THIS_ACTUAL):
        return None
    if says(name, known.ACTUAL | {"real"}):
        return "actual"
    return "perhaps actual" if says(name, known.PERHAPS_ACTUAL) and not stem(name) else None


def _piece(parts: tuple[str, ...]) -> ForecastPiece | None:
    return _end_of_a_range(parts) or _quantile(parts) or _piece_of_a_distribution(parts)


def _is_number(token: str) -> bool:
    return re.fullmatch(r"[\d.]+%?", token) is not None


def _end_of_a_range(parts: tuple[str, ...]) -> ForecastPiece | None:
    """Such as lo-80, 80%_lower and interval_lower_bound; or prediction_interval, with both."""
    if parts in (("low",), ("high",)):  # of a day's prices, as likely as not
        return None
    rest = [part for part in parts if part not in known.OF_A_RANGE]
    ends = [at for at, part in enumerate(rest) if part in known.LOWER | known.UPPER]
    if len(ends) != 1:
        if "interval" not in parts or ends or says(" ".join(rest), known.SPREAD):
            return None
        digits = rest.pop() if rest and _is_number(rest[-1]) else ""
        return ForecastPiece("both ends", tuple(rest), digits)
    at = ends[0]
    kind: PieceKind = "lower" if rest.pop(at) in known.LOWER else "upper"
    before, after = "".join(rest[max(at - 1, 0) : at]), "".join(rest[at : at + 1])
    digits = ""
    if _is_number(after):
        digits = rest.pop(at)
    elif _is_number(before) and (before in _USUAL_COVERAGES or not before.isdigit()):
        digits = rest.pop(at - 1)
    return ForecastPiece(kind, tuple(rest), digits)


def _quantile(parts: tuple[str, ...]) -> ForecastPiece | None:
    """Such as q05, p90_forecast, 10th_percentile, 0.1, 10% and median."""
    for at, part in reversed(list(enumerate(parts))):
        before, after = parts[:at], parts[at + 1 :]
        if _is_number(part) and before and before[-1] in known.QUANTILE:
            return ForecastPiece("quantile", before[:-1] + after, part)
        if _is_number(part) and after[:2] in (("th", "percentile"), ("th", "quantile")):
            return ForecastPiece("quantile", before + after[2:], part)
    if "median" in parts[:1] + parts[-1:]:
        return ForecastPiece("quantile", tuple(part for part in parts if part != "median"), "0.5")
    is_ordinal = parts[-1:] == ("th",)
    parts = parts[:-1] if is_ordinal else parts
    last = "".join(parts[-1:])
    is_usual = last in _USUAL_LEVELS and not known.PREDICTED.isdisjoint(parts[-2:-1])
    if not _is_number(last) or (last.isdigit() and not (is_ordinal or is_usual)):
        return None
    is_marked = (last.endswith("%") and len(parts) == 1) or last in ("2.5", "97.5")
    return ForecastPiece("quantile", parts[:-1], last, is_marked)


def _piece_of_a_distribution(parts: tuple[str, ...]) -> ForecastPiece | None:
    """Such as gp_std, pred_sample_0, and y_s0 as Darts writes a sample."""
    marks = known.DRAW | {"s"} if len(parts) > 2 else known.DRAW
    if len(parts) > 1 and parts[-1].isdigit() and parts[-2] in marks:
        return ForecastPiece("sample", parts[:-2], parts[-1])
    return ForecastPiece("deviation", parts[:-1]) if known.DEVIATION & {*parts[-1:]} else None


def says(name: str, vocabulary: frozenset[str]) -> bool:
    return not vocabulary.isdisjoint(words(name))


def _ends_in(name: str, vocabulary: frozenset[str]) -> bool:
    return not vocabulary.isdisjoint(words(name)[-1:])


def _says_only(name: str, vocabulary: frozenset[str] | str, beside: str = "") -> bool:
    vocabulary = frozenset(vocabulary.split()) if isinstance(vocabulary, str) else vocabulary
    return says(name, vocabulary) and vocabulary.union(beside.split()).issuperset(words(name))


def names_a_role(name: str) -> bool:
    return says(name, _ROLE_WORDS | known.PERHAPS_ACTUAL)


def names_a_prediction(name: str) -> bool:
    return says(name, known.PREDICTED | known.PERHAPS_PREDICTED)


def names_a_learner(name: str) -> bool:
    return bool(_LEARNER.search(" ".join(words(name))))


def names_an_algorithm(name: str) -> bool:
    """As `tuned_xgboost` does, where `tree_height` and `baseline` may be features."""
    own = [word for word in words(name) if not word.isdigit()]
    last = "".join(own[-1:])
    is_vague = re.search("model|baseline|benchmark", last) or names_an_error(name)
    return names_a_learner(last) and not is_vague


def names_no_outcome(name: str) -> bool:
    """Whether it is named only like a model, a goal, an earlier value or a part of a date."""
    own = [word for word in words(name) if not word.isdigit()]
    is_a_model = names_a_learner(name) and all(
        names_a_learner(word) or word in known.VERSION | {"random", "gradient"} for word in own
    )
    is_a_goal = says(name, known.GOAL) or (words(name)[1:][-1:] == ("target",) and bool(stem(name)))
    is_earlier = says(name, known.FROM_THE_PAST | known.EARLIER)
    return is_a_model or is_a_goal or is_earlier or _says_only(name, known.CALENDAR)


def names_an_error(name: str) -> bool:
    return says(name, known.ERROR)


def describes_another(name: str, measured: frozenset[str] = frozenset()) -> bool:
    """Whether it names a count, a spread, a date or the like, which is not among `measured`."""
    rest = {re.sub(r"(?<=\D)\d+$", "", word) for word in words(name) if word not in measured}
    last = set(words(name)[-1:]) - measured
    return bool(
        rest & (known.SPREAD | known.COUNT | known.CODE | known.RUNNING | {"vs"})
        or last & (known.ABOUT_A_MODEL | known.TIME | {CUTOFF})
    )


def names_a_derivative(name: str, actual: str) -> bool:
    """Whether the name speaks of the error or of the actual value, as `price_tier` does."""
    return names_an_error(name) or (bool(words(actual)) and set(words(name)) >= set(words(actual)))


def names_a_code(name: str) -> bool:
    """Whether its numbers are labels, and not amounts."""
    return says(name, known.CODE)


def names_a_key(name: str) -> bool:
    return says(name, known.CODE | known.TIME | {CUTOFF})


def names_an_identifier(name: str) -> bool:
    """Of a case, or of whom it is about. `.row` and `rowIndex` are R's."""
    return (
        _ends_in(name, known.IDENTIFIER)
        or words(name)[:1] == ("id",)
        or _says_only(name, known.SUBJECT, "name no number")
        or name in (".row", "rowIndex")
    )


def names_a_group(name: str) -> bool:
    """Whether its numbers may stand for places, people or batches."""
    return _says_only(name, known.GROUP, "no nr nbr num number code")


def names_a_row_number(name: str) -> bool:
    return not name or name == "...1" or _says_only(name, known.ROW_NUMBER, "0 1 id number")


def names_a_time(name: str) -> bool:
    is_dated = _ends_in(name, known.TIME | {"period", "quarter", "dt"})
    return (is_dated or words(name)[:1] == ("date",)) and not says(name, known.PERSONAL_DATE)


def names_an_origin(name: str) -> bool:
    """When a forecast was made."""
    return "".join(words(name)) in known.ORIGIN


def names_a_horizon(name: str) -> bool:
    return _says_only(name, "horizon ahead", "forecast step steps days weeks months hours")


def may_name_a_horizon(name: str) -> bool:
    return words(name) in [
        ("h",),
        ("step",),
        ("lag",),
        ("lead",),
        ("lead", "time"),
        ("lead", "days"),
    ]


def names_a_model(name: str) -> bool:
    return _says_only(name, known.MODEL, "name id version type abbr")


def names_a_setting(name: str) -> bool:
    joined = "".join(words(name))
    return says(name, known.SETTING) or joined in ("maxdepth", "learningrate", "ntrees")


def names_a_repeat(name: str) -> bool:
    is_a_seed = words(name) == ("random", "state")
    return is_a_seed or _says_only(name, known.REPEAT, "cv id no number random")


def names_a_fold(name: str) -> bool:
    return _says_only(name, "fold kfold resample", "cv id no number k outer index idx")


def names_a_draw(name: str) -> bool:
    """Of a column that numbers the samples of a forecast."""
    return _says_only(name, known.DRAW, "id no number index ensemble")


def names_a_target(name: str) -> bool:
    """Of a column that says which of several things a row predicts."""
    return _says_only(name, known.TARGET, "name type variable col column")


def names_a_split(name: str) -> bool:
    halves = {split_of(word) for word in words(name)}
    return _ends_in(name, frozenset(["split"])) or (
        {"training", "test"} <= halves or _says_only(name, known.SPLIT_COLUMN, "data name type")
    )


def may_name_a_split(name: str) -> bool:
    return names_a_split(name) or says(name, known.SPLIT_COLUMN | known.PERHAPS_SPLIT_COLUMN)


def names_quantile_levels(name: str) -> bool:
    return _says_only(name, "quantile quantiles percentile tau q", "level")


def split_of(label: str) -> str | None:
    """'training', 'validation' or 'test', for a label such as `test_2` that says no more."""
    own = [word for word in words(label) if word not in ("x", "y", "full", "final", "csv")]
    bare = re.sub(r"set|data|split|fold|\d", "", "".join(own))
    bare = re.sub("(?<=train)(ing)?(and)?val(id|idation)?$", "", bare)
    return next((split for split, labels in known.SPLITS.items() if bare in labels), None)
