"""Rule 3: the columns of point predictions, as their names propose them."""

from dataclasses import replace
from typing import NamedTuple

from offby import names, vocabulary
from offby.errors import UnclearColumnsError, listed
from offby.layout.actual_names import choice_among
from offby.layout.column_pool import MOST_COLUMNS_COMPARED, ColumnPool, numbers_in
from offby.layout.distributions import MEAN_WORDS, is_a_deviation_of, names_a_deviation
from offby.layout.draft import flag_for_each
from offby.layout.formats import first_of
from offby.layout.likeness import first_likeness
from offby.layout.model_names import (
    is_a_prediction,
    is_a_sample,
    may_be_a_model,
    names_another_measure,
    surest_predictions,
)
from offby.layout.targets import targets_of
from offby.layout.witness import SAY_MODELS, Doubts

_MOST_PERHAPS_BLANK = 3  # among more columns than this, blank ones are not looked for
_NAMED_LIKE_A_MODEL = "named like a model, and it follows the actual values"


class ProposedPoints(NamedTuple):
    """The columns that are taken for point predictions, and what their values must bear out."""

    columns: list[str]
    doubts: Doubts


class PointRules:
    """Finds the point predictions of the `actual` column, where the user has named no model."""

    def __init__(self, pool: ColumnPool, actual: str) -> None:
        self._pool, self._actual = pool, actual
        self._draft, self._header = pool.draft, pool.headers.predictions
        header = self._header
        # The column among the predictions that has the name of the actual values, if any.
        self._namesakes = [header.find(actual)] if header.has(actual) else []
        numbers = numbers_in(header, {*pool.taken, *self._namesakes, *pool.in_ranges})
        points = [name for name in numbers if not names_a_deviation(name)]
        numbers = [name for name in numbers if not is_a_deviation_of(name, points, actual)]
        self._free = [
            name for name in numbers if not (is_a_sample(name) or self._is_a_median(name))
        ]
        self._possible_models = [
            name for name in self._free if may_be_a_model(name, actual, header)
        ]
        self._learners = list(filter(names.names_a_learner, self._possible_models))
        self._tool_point = first_of(pool.tool.point, header)

    def propose(self) -> ProposedPoints:
        """The columns that the first rule to apply gives, of rules from the surest to the weakest.

        There may be none, as where a forecast has only quantiles.
        """
        tool = self._pool.tool
        named = self._named_like_predictions()
        if self._tool_point and self._tool_point not in self._pool.taken:
            self._draft.decide(f"as {tool.tool} names it", [self._tool_point])
            named = list(dict.fromkeys([self._tool_point, *named]))
        is_a_backtest = tool.other_numbers_are_models and names.words(self._actual) == ("y",)
        if is_a_backtest and (self._header.has(names.CUTOFF) or not named):
            return self._every_possible_model(named)

        learners = [name for name in self._learners if name not in named]
        has_other_models = bool(learners) or self._has_distributions()
        # A name such as estimated_cost gives way to any other sign of a model.
        is_weak = not self._tool_point and all(
            names.parse(name).role != "predicted" for name in named
        )
        if named and not (is_weak and has_other_models):
            may_be_features = len(named) > 1 or is_weak or has_other_models
            return self._named_and_algorithms(named, learners, may_be_features)
        if means := self._means_of_forecasts():
            self._draft.decide("the mean of a forecast", means)
            foreign = [name for name in means if names_another_measure(name, self._actual)]
            return ProposedPoints(means, Doubts(perhaps_features=foreign))
        if has_other_models and not learners:  # they have no point predictions
            return ProposedPoints([], Doubts())
        if (only := self._only_amounts()) is not None:
            self._draft.decide("the only column of amounts among the predictions", [only])
            return ProposedPoints([only], Doubts())
        return self._named_like_learners()

    def _is_a_median(self, name: str) -> bool:
        """Whether a column is the median of another model, as DeepAR-median is beside DeepAR."""
        return any(
            family.quantiles.get(0.5) == name and self._header.has(family.name)
            for family in self._pool.families
        )

    def _has_distributions(self) -> bool:
        """Whether the table holds a forecast as samples, or as a median with a range."""
        has_samples = any(map(is_a_sample, self._header.names))
        return has_samples or any(family.has_median_and_range for family in self._pool.families)

    def _named_like_predictions(self) -> list[str]:
        """The columns that are named like predictions, unless they predict another column."""
        actual, measured = self._actual, names.stem(self._actual)
        worded = list(filter(names.names_a_prediction, self._free))
        named = [name for name in worded if is_a_prediction(name, measured)]
        # A lone predicted_count is a prediction, and no count of predictions.
        if len(worded) == 1 and not named:
            named = [name for name in worded if is_a_prediction(name, measured | vocabulary.TALLY)]
        measures = [
            name for name in self._free if name not in worded and not names.describes_another(name)
        ]
        of_other_targets: set[str] = set()
        for target, predictions in targets_of([actual, *measures], named, defaults=[]).items():
            if not names.measure_words(target) <= set(names.words(actual)):
                of_other_targets.update(predictions)
        return surest_predictions([name for name in named if name not in of_other_targets])

    def _every_possible_model(self, named: list[str]) -> ProposedPoints:
        """Every column that may be a model, as in Nixtla's backtests, where any name will do.

        Those that are neither `named` like predictions nor like learners remain in doubt.
        """
        columns = self._possible_models
        self._draft.decide(f"as {self._pool.tool.tool} writes a model", columns)
        unnamed = [name for name in columns if name not in named and name not in self._learners]
        return ProposedPoints(columns, Doubts(unnamed=unnamed))

    def _named_and_algorithms(
        self, named: list[str], learners: list[str], may_be_features: bool
    ) -> ProposedPoints:
        """The columns `named` like predictions, and those of `learners` that name an algorithm.

        Beside a known tool's own column of predictions, no learner is taken.
        """
        self._draft.decide("named like a prediction", named)
        doubts = _doubts_about(named, self._actual) if may_be_features else Doubts()
        algorithms = [] if self._tool_point else list(filter(names.names_an_algorithm, learners))
        self._draft.decide(_NAMED_LIKE_A_MODEL, algorithms)
        columns = named
        if algorithms:
            columns = [name for name in self._free if name in named or name in algorithms]
        return ProposedPoints(columns, replace(doubts, beside_named=algorithms))

    def _means_of_forecasts(self) -> list[str]:
        """The columns such as gp_mean, beside another piece of that forecast, such as gp_std."""
        pieces = (names.parse(name).piece for name in self._header.names)
        owners = {piece.owner for piece in pieces if piece}

        def is_a_mean(name: str) -> bool:
            tokens = names.tokens(name)
            return not MEAN_WORDS.isdisjoint(tokens[-1:]) and tokens[:-1] in owners

        return list(filter(is_a_mean, self._free))

    def _only_amounts(self) -> str | None:
        """The only column that can hold the predictions, in a submission or a long table.

        Such a table must hold predictions, so the column needs no telling name.
        """
        is_a_submission = self._pool.headers.has_actuals_table
        columns = self._possible_models
        if not (is_a_submission or self._draft.layout.sides) or len(columns) > _MOST_PERHAPS_BLANK:
            return None
        columns = [name for name in columns if self._header.kind(name) != "blank"] or columns
        if not columns and is_a_submission:
            columns = self._namesakes
        return columns[0] if len(columns) == 1 else None

    def _named_like_learners(self) -> ProposedPoints:
        """The columns that are named like learners, such as `ridge`, as the last resort.

        Raises UnclearColumnsError if another column follows the actual values too, since to leave
        that out might drop a model unseen.
        """
        learners, columns = self._learners, self._possible_models
        if learners:
            others = [name for name in columns[:MOST_COLUMNS_COMPARED] if name not in learners]
            if close := [
                name for name in others if first_likeness(self._header, self._actual, name).follows
            ]:
                together = [name for name in columns if name in learners or name in close]
                raise UnclearColumnsError(
                    f"{SAY_MODELS}: {listed(close)} follows the actual values as a model would, "
                    "but is not named like one.",
                    flag_for_each("--predicted", together),
                    flag_for_each("--predicted", learners),
                )
        self._draft.decide(_NAMED_LIKE_A_MODEL, learners)
        return ProposedPoints(learners, Doubts(learners=learners, choices=columns))


def _doubts_about(named: list[str], actual: str) -> Doubts:
    """The doubts about those named predictions that speak of something other than `actual`.

    Any such may be a feature. Beside actual_temp and pred_temp, pred_wind may also predict another
    measure.
    """
    foreign = [name for name in named if names_another_measure(name, actual)]
    measured = names.stem(actual)
    of_the_actual = [name for name in named if measured and measured <= names.stem(name)]
    is_repair = any("calibrated" in names.words(name) for name in of_the_actual)  # of another one
    if not of_the_actual or is_repair:
        return Doubts(perhaps_features=foreign)
    others = [name for name in foreign if name not in of_the_actual]
    return Doubts(perhaps_features=foreign, of_another_measure=others)


def unclear_models(pool: ColumnPool, actual: str, actual_is_sure: bool) -> UnclearColumnsError:
    """The question of which columns hold predictions, for a table in which no rule finds any.

    Its command names columns only where every choice follows a sure actual closely.
    """
    header = pool.headers.predictions
    numbers = numbers_in(header, {*pool.taken, actual})
    choices = [name for name in numbers if not names.describes_another(name)]
    if not actual_is_sure:
        return UnclearColumnsError(
            f"{SAY_MODELS}, and which the actual values, with --actual NAME."
            + choice_among([*choices, actual]),
            ["--actual", "NAME", "--predicted", "NAME"],
        )
    compared = choices[:MOST_COLUMNS_COMPARED]
    all_follow = all(first_likeness(header, actual, name).follows for name in compared)
    command = flag_for_each("--predicted", choices if choices and all_follow else ["NAME"])
    return UnclearColumnsError(f"{SAY_MODELS}.{choice_among(choices)}", command)
