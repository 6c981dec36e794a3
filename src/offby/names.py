"""What a column's name says about it. Position says nothing: predictions often come first.

`parse` takes a name apart, and each `names_...` function tests it for one meaning. A name is only a
hint: the rules in `layout` decide a column's role, mostly with its values as a second witness.
"""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from offby import vocabulary

CUTOFF, HORIZON = "cutoff", "horizon"  # as Nixtla names them

Role = Literal["actual", "perhaps actual", "predicted", "perhaps predicted"]
PieceKind = Literal["lower", "upper", "both ends", "quantile", "deviation", "sample"]

_CACHED_NAMES = 1 << 15  # more than a table may have columns

# Kinds of model. The look-arounds keep out bridge, fridge, elasticity and street.
_LEARNER = re.compile(
    r"(?<![bf])ridge|lasso|elastic(?!ity)|linear|regress|forest|boost|gbm|xgb|lgb|(?<!s)tree|arima"
    r"|naive|prophet|theta|lstm|croston|baseline|ensemble|n ?beats|n ?hits|deepar|chronos"
    r"|time ?gpt|transformer|cubist|persistence|smoothing|benchmark|stacking|bagging|neural|tabnet"
    r"|random ?walk|moving ?av|(window|historic) ?av|model|garch|gaussian|kriging|bayes"
    r"|\b(auto)?(ets|ces|ols|glm|gam|rf|svr|svm|knn|mlp|cnn|rnn|gru|tft|ses|holt|adida|tsb|ann|dnn"
    r"|nn|tcn|gp|gpr|gbr|rfr|pls|lr|mlr|ar[12]?)\b"
)
# Chinese has no spaces, so its words are searched for, the longest first.
_FIRST_IDEOGRAPH = "\u4e00"
_CHINESE_WORDS = "|".join(
    sorted(
        (word for word in vocabulary.SEARCHED_WORDS if word >= _FIRST_IDEOGRAPH),
        key=len,
        reverse=True,
    )
)
# Where a word starts with no separator before it.
_WORD_STARTS = re.compile(
    r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=Pred|Forecast|Actual|True)"  # salePrice, XGBPred
    r"|(?i:(?<=^predicted)(?=[a-z]{3})|(?<=^actual)(?!i[stz])(?=[a-z]{3}))"  # actualprice
    r"|(?<=[a-z]{3})(?=(?:prognose|vorhersage)n?\b)"  # umsatzprognose
)
_NUMBER = r"\d+(?:\.\d+)?%?|(?<=[qp])\.\d+"  # 80, 0.1, 97.5%, and the .05 of q.05
_USUAL_COVERAGES = ("50", "68", "70", "75", "80", "85", "90", "95", "98", "99")
_USUAL_LEVELS = ("025", "05", "10", "50", "90", "95", "975")  # as in pred_10
_ROLE_WORDS = vocabulary.ACTUAL | vocabulary.PREDICTED | vocabulary.PERHAPS_PREDICTED
_END_WORDS = vocabulary.LOWER | vocabulary.UPPER


@dataclass(frozen=True)
class ForecastPiece:
    """The part of a forecast that a column holds, as `ETS-lo-80` holds a lower end of ETS."""

    kind: PieceKind
    owner: tuple[str, ...]  # the tokens of the rest of the name, which tell whose forecast it is
    digits: str = ""  # its level, its coverage or its number as a sample, as written
    is_marked: bool = True  # ridge_q10 is a quantile, where ridge_0.1 may be a setting


@dataclass(frozen=True)
class Name:
    """A column's name, taken apart."""

    role: Role | None
    stem: frozenset[str]  # the target or the model: the words that remain
    piece: ForecastPiece | None


# Taking a name apart


@lru_cache(maxsize=_CACHED_NAMES)
def parse(name: str) -> Name:
    """The role that a name suggests, its stem, and the piece of a forecast that it may hold."""
    name_tokens = tokens(name)
    piece: ForecastPiece | None
    if re.search(r"\w\[\d+\]$", name):  # as Stan numbers its draws
        piece = ForecastPiece("sample", name_tokens[:-1], name_tokens[-1])
    else:
        piece = _forecast_piece(name_tokens)
    return Name(_role(name), stem(name), piece)


@lru_cache(maxsize=_CACHED_NAMES)
def words(name: str) -> tuple[str, ...]:
    """A name's words in lower case, to look up in the vocabulary.

    A word of the vocabulary loses its accents, and is parted from a number after it: `Pred2` gives
    "pred" and "2", while `co2` stays whole. A "hat" after another word is read as "yhat".
    """
    spaced = re.sub(r"(?<=[^\W_])[\W_]hat(?![^\W_])", " yhat", _spaced(name))
    name_words: list[str] = []
    for word in re.findall(r"[^\W_]+", spaced):
        letters = vocabulary.unaccented(word.rstrip("0123456789"))
        if letters not in vocabulary.SEARCHED_WORDS:
            name_words.append(word)
            continue
        name_words.append(letters)
        if trailing_digits := re.sub(r"^.*\D", "", word):
            name_words.append(trailing_digits)
    return tuple(name_words)


@lru_cache(maxsize=_CACHED_NAMES)
def tokens(name: str) -> tuple[str, ...]:
    """A name's runs of letters, and its numbers with their decimals and any percent sign.

    Unlike `words`, it keeps the 0.05 of `q0.05` whole, so that levels can be read from it.
    """
    name = re.sub(r"^X(?=\d)", "", name)  # R puts X before a digit
    name = re.sub(r"(?<=[qpQP]0)_(?=\d)", ".", name)  # q0_05 stands for q0.05
    spaced = vocabulary.unaccented(_spaced(name))
    return tuple(re.findall(rf"{_NUMBER}|[^\W\d_]+", spaced))


def measure_words(name: str) -> frozenset[str]:
    """The words for what is measured or who predicts it: the name without those for its role."""
    return frozenset(words(name)) - _ROLE_WORDS - vocabulary.FILLER - {"real"}


def stem(name: str) -> frozenset[str]:
    """A name's `measure_words`, without the words that stand for any measure, such as y and target.

    `actual_price` and `price_pred` share the stem {"price"}, which pairs them. `y_true` has none.
    """
    return measure_words(name) - vocabulary.PERHAPS_ACTUAL


def _spaced(name: str) -> str:
    """The name in lower case, with spaces between words that run together, and ŷ spelt yhat."""
    spaced = re.sub(f"({_CHINESE_WORDS})", r" \1 ", _WORD_STARTS.sub(" ", name)).casefold()
    return re.sub("ŷ|y\u0302", " yhat ", spaced)


def _role(name: str) -> Role | None:
    """Whether the words suggest predictions or actual values, and how surely. None for neither.

    A word for a prediction comes first, as `observed_pred` is no actual value.
    """
    if has_word(name, vocabulary.PREDICTED):
        return "predicted"
    if has_word(name, vocabulary.PERHAPS_PREDICTED):
        return "perhaps predicted"
    if has_word(name, vocabulary.NOT_THIS_ACTUAL):
        return None
    if has_word(name, vocabulary.ACTUAL | {"real"}):
        return "actual"
    if has_word(name, vocabulary.PERHAPS_ACTUAL) and not stem(name):
        return "perhaps actual"
    return None


# The pieces of a probabilistic forecast


def _forecast_piece(name_tokens: tuple[str, ...]) -> ForecastPiece | None:
    """The bound, quantile, deviation or sample that a name spells, if any: the first that fits."""
    return (
        _end_of_a_range(name_tokens)
        or _quantile(name_tokens)
        or _piece_of_a_distribution(name_tokens)
    )


def _is_number(token: str) -> bool:
    """Whether a token could be a level or a coverage, as 80, 0.1 and 97.5% could."""
    return re.fullmatch(r"[\d.]+%?", token) is not None


def _end_of_a_range(name_tokens: tuple[str, ...]) -> ForecastPiece | None:
    """The end of a prediction interval that a name spells, if any.

    Such names are lo-80, 80%_lower and interval_lower_bound; or prediction_interval, with both.
    """
    if name_tokens in (("low",), ("high",)):  # of a day's prices, as likely as not
        return None
    rest = [token for token in name_tokens if token not in vocabulary.OF_A_RANGE]
    end_positions = [position for position, token in enumerate(rest) if token in _END_WORDS]
    if len(end_positions) == 1:
        return _single_end(rest, end_positions[0])
    if (
        end_positions
        or "interval" not in name_tokens
        or has_word(" ".join(rest), vocabulary.SPREAD)
    ):
        return None
    if rest and _is_number(rest[-1]):
        return ForecastPiece("both ends", tuple(rest[:-1]), rest[-1])
    return ForecastPiece("both ends", tuple(rest))


def _single_end(name_tokens: list[str], position: int) -> ForecastPiece:
    """The lower or upper bound that the token at `position` names, with any coverage beside it."""
    kind: PieceKind = "lower" if name_tokens[position] in vocabulary.LOWER else "upper"
    before, after = name_tokens[:position], name_tokens[position + 1 :]
    coverage = ""
    if after and _is_number(after[0]):
        coverage = after.pop(0)
    elif before and _is_plainly_a_coverage(before[-1]):
        coverage = before.pop()
    return ForecastPiece(kind, (*before, *after), coverage)


def _is_plainly_a_coverage(token: str) -> bool:
    """Whether a token is a coverage by its looks alone, unlike the 2 of model_2_lower."""
    return _is_number(token) and (token in _USUAL_COVERAGES or not token.isdigit())


def _quantile(name_tokens: tuple[str, ...]) -> ForecastPiece | None:
    """The quantile that a name spells, if any: q05, p90_forecast, 10th_percentile, 0.1, median."""
    for position, token in reversed(list(enumerate(name_tokens))):
        if not _is_number(token):
            continue
        before, after = name_tokens[:position], name_tokens[position + 1 :]
        if before and before[-1] in vocabulary.QUANTILE:
            return ForecastPiece("quantile", before[:-1] + after, token)
        if after[:2] in (("th", "percentile"), ("th", "quantile")):
            return ForecastPiece("quantile", before + after[2:], token)
    if "median" in name_tokens[:1] + name_tokens[-1:]:
        owner = tuple(token for token in name_tokens if token != "median")
        return ForecastPiece("quantile", owner, "0.5")
    return _trailing_level(name_tokens)


def _trailing_level(name_tokens: tuple[str, ...]) -> ForecastPiece | None:
    """The quantile of a name that ends in a number and has no word for a quantile, if it is one.

    A whole number counts only as in 10th or pred_10, since model_3 is just the third model.
    """
    is_ordinal = name_tokens[-1:] == ("th",)
    if is_ordinal:
        name_tokens = name_tokens[:-1]
    if not name_tokens or not _is_number(name_tokens[-1]):
        return None
    owner, level = name_tokens[:-1], name_tokens[-1]
    is_usual = level in _USUAL_LEVELS and not vocabulary.PREDICTED.isdisjoint(owner[-1:])
    if level.isdigit() and not (is_ordinal or is_usual):
        return None
    is_marked = (level.endswith("%") and not owner) or level in ("2.5", "97.5")
    return ForecastPiece("quantile", owner, level, is_marked)


def _piece_of_a_distribution(name_tokens: tuple[str, ...]) -> ForecastPiece | None:
    """The standard deviation or the numbered sample that a name spells, if any.

    Such names are gp_std, pred_sample_0, and y_s0 as Darts writes a sample.
    """
    # A bare s0 or s1 may be anything, so "s" marks a sample only after another word.
    sample_words = vocabulary.DRAW | {"s"} if len(name_tokens) > 2 else vocabulary.DRAW
    if len(name_tokens) > 1 and name_tokens[-1].isdigit() and name_tokens[-2] in sample_words:
        return ForecastPiece("sample", name_tokens[:-2], name_tokens[-1])
    if name_tokens and name_tokens[-1] in vocabulary.DEVIATION:
        return ForecastPiece("deviation", name_tokens[:-1])
    return None


# Looking for words


def has_word(name: str, keywords: frozenset[str]) -> bool:
    """Whether any word of the name is among these."""
    return not keywords.isdisjoint(words(name))


def _ends_in(name: str, keywords: frozenset[str]) -> bool:
    """Whether the name's last word, which mostly says what the thing is, is among these."""
    return not keywords.isdisjoint(words(name)[-1:])


def _says_only(name: str, keywords: frozenset[str] | str, beside: str = "") -> bool:
    """Whether the name has one of the keywords, and no other words but those allowed `beside` it.

    So `model_name` can match "model" where `model_year` does not. Text is split at its spaces.
    """
    if isinstance(keywords, str):
        keywords = frozenset(keywords.split())
    return has_word(name, keywords) and keywords.union(beside.split()).issuperset(words(name))


def _words_without_numbers(name: str) -> list[str]:
    """The name's words but for bare numbers, which only tell copies or versions apart."""
    return [word for word in words(name) if not word.isdigit()]


# Actual values, predictions, and what is derived from them


def names_a_role(name: str) -> bool:
    """Whether it has any word, sure or doubtful, for an actual value or a prediction."""
    return has_word(name, _ROLE_WORDS | vocabulary.PERHAPS_ACTUAL)


def names_a_prediction(name: str) -> bool:
    """Whether it has a word for a prediction: a sure one (pred) or a doubtful one (estimate)."""
    return has_word(name, vocabulary.PREDICTED | vocabulary.PERHAPS_PREDICTED)


def names_a_learner(name: str) -> bool:
    """Whether it mentions a kind of model anywhere, as `ridge`, `AutoETS` and `model_2` do.

    Such a column may hold that model's predictions, although no word says so.
    """
    return bool(_LEARNER.search(" ".join(words(name))))


def names_an_algorithm(name: str) -> bool:
    """Whether it ends in a particular kind of model: a stricter test than `names_a_learner`.

    `tuned_xgboost` does, where `tree_height` and `baseline` may be features.
    """
    name_words = _words_without_numbers(name)
    last_word = name_words[-1] if name_words else ""
    if re.search("model|baseline|benchmark", last_word) or names_an_error(name):
        return False
    return names_a_learner(last_word)


def names_no_outcome(name: str) -> bool:
    """Whether it is named only like a model, a goal, an earlier value or a part of a date.

    Such a column is not taken for the actual values merely because no other is left.
    """
    qualifiers = vocabulary.VERSION | {"random", "gradient"}
    is_a_model = names_a_learner(name) and all(
        names_a_learner(word) or word in qualifiers for word in _words_without_numbers(name)
    )
    name_words = words(name)
    # `sales_target` is a goal, where `target` and `y_target` are outcomes.
    is_a_target_for = len(name_words) > 1 and name_words[-1] == "target" and bool(stem(name))
    is_a_goal = has_word(name, vocabulary.GOAL) or is_a_target_for
    is_earlier = has_word(name, vocabulary.FROM_THE_PAST | vocabulary.EARLIER)
    return is_a_model or is_a_goal or is_earlier or _says_only(name, vocabulary.CALENDAR)


def names_an_error(name: str) -> bool:
    """Whether it has a word for a residual or a loss, which is neither actual nor predicted."""
    return has_word(name, vocabulary.ERROR)


def names_a_logarithm(name: str) -> bool:
    """Whether it says that its values are logarithms, of which a percentage means nothing.

    log_price, log1p(sales) and the chemists' logP do.
    """
    return not {"log", "ln", "logs", "logp", "logd", "logarithm"}.isdisjoint(tokens(name))


def describes_another(name: str, measured: frozenset[str] = frozenset()) -> bool:
    """Whether it names a count, a spread, a date or the like, as `pred_std` and `pred_date` do.

    Such a column is about a prediction, and is not one. The words in `measured` name the target
    and so do not count: where counts are what is predicted, `pred_count` is a model.
    """
    unnumbered_words = {
        re.sub(r"(?<=\D)\d+$", "", word) for word in words(name) if word not in measured
    }
    last_word = set(words(name)[-1:]) - measured
    telling_anywhere = (
        vocabulary.SPREAD | vocabulary.COUNT | vocabulary.CODE | vocabulary.RUNNING | {"vs"}
    )
    telling_at_the_end = vocabulary.ABOUT_A_MODEL | vocabulary.TIME | {CUTOFF}
    return bool(unnumbered_words & telling_anywhere or last_word & telling_at_the_end)


def names_a_derived_column(name: str, actual: str) -> bool:
    """Whether the name speaks of the error or of the actual value, as `price_tier` does.

    A weak segment of such a column would be an artefact, so `explore` leaves it out.
    """
    actual_words = set(words(actual))
    return names_an_error(name) or (bool(actual_words) and actual_words <= set(words(name)))


# Keys, groups and times


def names_a_code(name: str) -> bool:
    """Whether it says that its numbers are labels and not amounts, as `zip` and `store_id` do."""
    return has_word(name, vocabulary.CODE)


def names_a_key(name: str) -> bool:
    """Whether it has a word for a code or a time, and so may help to identify a row."""
    return has_word(name, vocabulary.CODE | vocabulary.TIME | {CUTOFF})


def names_an_identifier(name: str) -> bool:
    """Whether it names the identifier of a case, or of whom that is about: `order_id`, `patient`.

    `.row` and `rowIndex` are R's.
    """
    return (
        _ends_in(name, vocabulary.IDENTIFIER)
        or words(name)[:1] == ("id",)
        or _says_only(name, vocabulary.SUBJECT, beside="name no number")
        or name in (".row", "rowIndex")
    )


def names_a_group(name: str) -> bool:
    """Whether it names places, people or batches, so that its numbers may be labels: `store_no`."""
    return _says_only(name, vocabulary.GROUP, beside="no nr nbr num number code")


def names_a_row_number(name: str) -> bool:
    """Whether it is what tools call a saved index: nothing, `Unnamed: 0`, `level_0` or `...1`."""
    if not name or name == "...1":
        return True
    return _says_only(name, vocabulary.ROW_NUMBER, beside="0 1 id number")


def names_a_time(name: str) -> bool:
    """Whether it may say when each row is, as `order_date` does and `birth_date` does not."""
    ends_in_a_time = _ends_in(name, vocabulary.TIME | {"period", "quarter", "dt"})
    starts_with_date = words(name)[:1] == ("date",)
    return (ends_in_a_time or starts_with_date) and not has_word(name, vocabulary.PERSONAL_DATE)


def names_an_origin(name: str) -> bool:
    """Whether it names the forecast origin, when a forecast was made: `cutoff` or `issue_date`."""
    return "".join(words(name)) in vocabulary.ORIGIN


def names_a_horizon(name: str) -> bool:
    """Whether it plainly names how far ahead a forecast looks: `horizon` or `weeks_ahead`."""
    return _says_only(name, "horizon ahead", beside="forecast step steps days weeks months hours")


def may_name_a_horizon(name: str) -> bool:
    """Whether it is a usual name for a forecast's horizon that a feature may have too."""
    return words(name) in [
        ("h",),
        ("step",),
        ("lag",),
        ("lead",),
        ("lead", "time"),
        ("lead", "days"),
    ]


# The columns of a long table, in which a case comes several times


def names_a_model(name: str) -> bool:
    """Whether it names a column of labels that give each row's model: `model` or `method_name`."""
    return _says_only(name, vocabulary.MODEL, beside="name id version type abbr")


def names_a_setting(name: str) -> bool:
    """Whether it names a hyperparameter, whose values tell the models of a tuning run apart."""
    run_together = "".join(words(name))
    return has_word(name, vocabulary.SETTING) or run_together in (
        "maxdepth",
        "learningrate",
        "ntrees",
    )


def names_a_repeat(name: str) -> bool:
    """Whether it numbers the seeds or repeats, each of which predicts the same cases again."""
    is_a_seed = words(name) == ("random", "state")
    return is_a_seed or _says_only(name, vocabulary.REPEAT, beside="cv id no number random")


def names_a_fold(name: str) -> bool:
    """Whether it names the folds of cross-validation: `fold`, `cv_fold` or caret's `Resample`."""
    return _says_only(name, "fold kfold resample", beside="cv id no number k outer index idx")


def names_a_draw(name: str) -> bool:
    """Whether it numbers the samples of a probabilistic forecast: `draw` or `ensemble_member`."""
    return _says_only(name, vocabulary.DRAW, beside="id no number index ensemble")


def names_a_target(name: str) -> bool:
    """Whether it names a column that says which of several things a row predicts."""
    return _says_only(name, vocabulary.TARGET, beside="name type variable col column")


def names_quantile_levels(name: str) -> bool:
    """Whether it names a column that gives the quantile level of each row's prediction."""
    return _says_only(name, "quantile quantiles percentile tau q", beside="level")


# Training and test rows


def names_a_split(name: str) -> bool:
    """Whether it plainly names a train/test column: `data_split`, `train_or_test` or `subset`."""
    splits_mentioned = {split_of(word) for word in words(name)}
    return (
        _ends_in(name, frozenset(["split"]))
        or {"training", "test"} <= splits_mentioned
        or _says_only(name, vocabulary.SPLIT_COLUMN, beside="data name type")
    )


def may_name_a_split(name: str) -> bool:
    """Whether it could name a train/test column, as `stage` could if its labels bear that out."""
    split_words = vocabulary.SPLIT_COLUMN | vocabulary.PERHAPS_SPLIT_COLUMN
    return names_a_split(name) or has_word(name, split_words)


def split_of(label: str) -> str | None:
    """The split that a label such as `test_2` or `X_train.csv` names, if it says no more than that.

    It is "training", "validation" or "test". Training and validation rows together are "training".
    """
    telling_words = [w for w in words(label) if w not in ("x", "y", "full", "final", "csv")]
    core = re.sub(r"set|data|split|fold|\d", "", "".join(telling_words))
    core = re.sub("(?<=train)(ing)?(and)?val(id|idation)?$", "", core)
    return next((split for split, labels in vocabulary.SPLITS.items() if core in labels), None)
