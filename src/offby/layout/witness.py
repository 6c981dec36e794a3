"""Rule 5, for columns: where a name leaves a doubt, the values must bear it out."""

from dataclasses import dataclass, field, replace

import numpy as np

from offby import names
from offby.array_types import Floats
from offby.errors import listed
from offby.layout.actual_names import ActualCandidate, choice_among
from offby.layout.draft import Draft, flag_for_each
from offby.layout.evidence import RowEvidence
from offby.layout.likeness import ABOUT_AS_FAR, UNCORRELATED, Likeness
from offby.layout.ranges import Family
from offby.results.layout import Forecast

SAY_MODELS = "Say which columns hold predictions, with --predicted NAME (predicted= in Python)"
_FEWEST_COUNTED = 10  # values, for a run of consecutive ones to be taken for row numbers
_WEAK_CORRELATION = 0.3
_NEARLY_ALWAYS = 0.9  # a share of the rows


@dataclass(frozen=True)
class Doubts:
    """What the names proposed and only the values can settle. Lists of text hold models' names."""

    actual: ActualCandidate | None = None
    perhaps_features: list[str] = field(default_factory=list)  # as forecast_temp may be
    of_another_measure: list[str] = field(default_factory=list)  # pred_wind beside pred_temp
    unnamed: list[str] = field(default_factory=list)  # they only stand where models do
    learners: list[str] = field(default_factory=list)  # one must follow the actual values
    beside_named: list[str] = field(default_factory=list)  # learners; each must follow them
    ranges: list[Family] = field(default_factory=list)  # they must behave as a forecast's do
    choices: list[str] = field(default_factory=list)  # the columns to offer if no learner follows

    @property
    def is_empty(self) -> bool:
        """Whether nothing is in doubt. The choices are no doubt, and only go with a question."""
        return self == Doubts(choices=self.choices)

    def renamed(self, names_by_column: dict[str, str]) -> "Doubts":
        """The same doubts, once the models that were proposed by their columns have their names."""

        def names_of(columns: list[str]) -> list[str]:
            return [names_by_column.get(column, column) for column in columns]

        return replace(
            self,
            perhaps_features=names_of(self.perhaps_features),
            of_another_measure=names_of(self.of_another_measure),
            unnamed=names_of(self.unnamed),
            learners=names_of(self.learners),
            beside_named=names_of(self.beside_named),
        )


class _Drawn:
    """A sample of the actual values and of other columns, which may be in different tables."""

    def __init__(self, stacks: list[RowEvidence], columns: list[str]) -> None:
        self._draws = [rows.draw(columns) for rows in stacks]

    def values(self, column: str) -> Floats:
        """A column's sampled values, from the first table that has it. Empty if none does."""
        return next((draw[column] for draw in self._draws if column in draw), np.empty(0))

    def likeness(self, actual: str, column: str) -> Likeness:
        """The likeness of a column to the actual values: row by row, if a table holds both.

        Otherwise the column is taken from the last table, as it may have the name of the actual
        values in the first.
        """
        for draw in self._draws:
            if actual in draw and column in draw and actual != column:
                return Likeness.of(draw[actual], draw[column])
        values = next(
            (draw[column] for draw in reversed(self._draws) if column in draw), np.empty(0)
        )
        return Likeness.of(self.values(actual), values, paired=False)


def bear_out(draft: Draft, doubts: Doubts, stacks: list[RowEvidence]) -> None:
    """Test the doubtful columns on a sample of rows, and drop or ask about those that fail."""
    if doubts.is_empty:
        return
    actual, candidate = draft.layout.actual, doubts.actual
    centres = {model.name: _central_column(model) for model in draft.layout.models}
    alternatives = candidate.alternatives if candidate else ()
    ends = [name for family in doubts.ranges for name in family.columns]
    drawn = _Drawn(stacks, [actual, *centres.values(), *alternatives, *ends])
    for family in doubts.ranges:
        _bear_out_a_range(draft, family, drawn)

    likenesses = {name: drawn.likeness(actual, column) for name, column in centres.items()}
    dropped = [name for name in doubts.beside_named if not _is_competitive(name, likenesses)]
    _drop_models(draft, dropped, "it does not follow the actual values")
    likenesses = {name: likeness for name, likeness in likenesses.items() if name not in dropped}
    points = [centres[name] for name in likenesses]
    if candidate and not _bear_out_the_actual(draft, candidate, drawn, points):
        return
    is_mostly_zero = bool(np.mean(drawn.values(actual) == 0) > 0.5)
    _bear_out_models(draft, doubts, likenesses, is_mostly_zero)


def _central_column(model: Forecast) -> str:
    """The column that stands for a model: its point, or else its median, or else its first end."""
    return model.point or model.quantiles.get("0.5") or model.columns[0]


def _is_competitive(model: str, likenesses: dict[str, Likeness]) -> bool:
    """Whether a model follows the actual values, or does about as well as the best other one."""
    likeness = likenesses[model]
    if likeness.follows:
        return True
    other_misses = [other.mean_miss for name, other in likenesses.items() if name != model]
    return 0 < likeness.mean_miss < ABOUT_AS_FAR * min(other_misses) and not likeness.is_constant


def _drop_models(draft: Draft, dropped: list[str], reason: str) -> None:
    """Take some models out of the layout, and note their columns as passed over."""
    models = draft.layout.models
    draft.update(models=tuple(model for model in models if model.name not in dropped))
    for model in models:
        if model.name in dropped:
            draft.pass_over(reason, model.columns)


def _bear_out_a_range(draft: Draft, family: Family, drawn: _Drawn) -> None:
    """Ask about supposed quantiles that often cross, or drop a range far from its predictions.

    Columns such as ridge_0.1 and ridge_0.9 that cross are more likely models with a setting.
    """
    model = next(model for model in draft.layout.models if family.columns[0] in model.ends)
    if family.quantiles:
        levels = sorted(family.quantiles)
        columns = [family.quantiles[level] for level in levels]
    else:
        levels, columns = [0, 1], family.columns  # bounds lie on both sides of the median
    lowest, highest = drawn.values(columns[0]), drawn.values(columns[-1])
    if lowest.shape != highest.shape or not len(lowest):
        return
    if family.name and not family.is_marked and np.mean(lowest > highest) > 1 - _NEARLY_ALWAYS:
        draft.ask(
            f"{listed(columns)} may be models, or one model's quantiles that often cross. Name "
            "models with --predicted NAME, or rename quantiles as in q10.",
            flag_for_each("--predicted", columns),
        )
        return
    if not model.point:
        return
    point = drawn.values(model.point)
    if point.shape != lowest.shape:
        return
    is_far_above = levels[-1] >= 0.5 and np.mean(point > 2 * abs(highest)) > _NEARLY_ALWAYS
    is_far_below = levels[0] <= 0.5 and np.mean(2 * abs(point) < lowest) > _NEARLY_ALWAYS
    if is_far_above or is_far_below:
        without_range = Forecast(model.name, model.point)
        models = (without_range if other is model else other for other in draft.layout.models)
        draft.update(models=tuple(models))
        draft.pass_over("its values are nothing like the predictions", model.ends)


def _bear_out_the_actual(
    draft: Draft, candidate: ActualCandidate, drawn: _Drawn, points: list[str]
) -> bool:
    """Whether the values confirm the proposed actual values. If not, it adds a question.

    They must be like the nearest column of `points`, and no alternative may be nearer to that.
    """
    actual = candidate.column
    point = min(points, key=lambda column: drawn.likeness(actual, column).median_miss)
    best = drawn.likeness(actual, point)
    is_unlike = best.is_far or (best.differs_in_size and best.correlation < _WEAK_CORRELATION / 3)
    if is_unlike or (_counts_rows(drawn.values(actual)) and not best.follows):
        draft.ask(
            f"{actual!r} is nothing like the predictions, so it may not hold the actual values. "
            "Say which column does, with --actual NAME, or give their file with --actuals FILE.",
            ["--actual", "NAME"],
        )
        return False

    def fits_better(alternative: str) -> bool:
        """Whether it is nearer to the predictions, without being a mere copy of them."""
        likeness = drawn.likeness(alternative, point)
        is_nearer = 0 < likeness.mean_miss < best.mean_miss
        return (
            is_nearer and likeness.correlation >= best.correlation and not likeness.differs_in_size
        )

    nearer = list(filter(fits_better, dict.fromkeys(candidate.alternatives)))
    if nearer:
        draft.ask(
            "Say which column holds the actual values, with --actual NAME (actual= in Python): "
            f"{actual!r} is named so, but {listed(nearer)} is nearer to the predictions.",
            ["--actual", "NAME"],
        )
    return not nearer


def _counts_rows(values: Floats) -> bool:
    """Whether the values are consecutive and each comes once, as row numbers and no outcome do."""
    distinct = np.unique(values)
    return len(values) == len(distinct) >= _FEWEST_COUNTED and bool((np.diff(distinct) == 1).all())


def _bear_out_models(
    draft: Draft, doubts: Doubts, likenesses: dict[str, Likeness], is_mostly_zero: bool
) -> None:
    """Drop the doubtful models that are plainly features, and ask about those still in doubt.

    `likenesses` holds every model's, and `is_mostly_zero` is said of the actual values.
    """
    beats_a_constant = any(model.mean_miss < model.naive_miss for model in likenesses.values())
    if doubts.learners and not beats_a_constant:
        draft.ask(f"{SAY_MODELS}.{choice_among(doubts.choices)}", ["--predicted", "NAME"])
        return
    far = _far_models(doubts, likenesses)
    features: list[str] = []
    if not is_mostly_zero:  # a true model of mostly zeros may be tiny
        features += [name for name in far if _is_a_feature(name, likenesses[name], doubts)]
    features += [name for name in doubts.unnamed if likenesses[name].is_empty]
    if features and len(features) < len(likenesses):
        _drop_models(draft, features, "its values are nothing like the actual values")
        far = [name for name in far if name not in features]

    far = [name for name in far if name not in doubts.learners]
    foreign = [name for name in doubts.of_another_measure if name not in features]
    kept = [name for name in likenesses if name not in (*far, *features, *foreign)]
    if far:
        cause = f"{listed(far)} may be no model, being far from the actual values"
        draft.ask(f"{SAY_MODELS}: {cause}.", flag_for_each("--predicted", kept or ["NAME"]))
    elif foreign:
        cause = f"{listed(foreign)} may predict something other than {draft.layout.actual!r}"
        draft.ask(f"{SAY_MODELS}: {cause}.", flag_for_each("--predicted", kept))


def _far_models(doubts: Doubts, likenesses: dict[str, Likeness]) -> list[str]:
    """The doubtful models whose values are on another scale than the actuals, or unrelated."""
    misses = [likeness.mean_miss for likeness in likenesses.values() if not likeness.is_empty]
    best_miss = min(misses, default=0)
    one_follows = any(likeness.follows for likeness in likenesses.values())

    def is_far(name: str) -> bool:
        """Whether one model is far. Beside a good one, a possible feature must correlate too."""
        likeness = likenesses[name]
        is_unlike = likeness.differs_in_size or likeness.is_unrelated(best_miss)
        if name in doubts.perhaps_features:
            return is_unlike or (one_follows and likeness.correlation < UNCORRELATED)
        return is_unlike and not likeness.is_constant  # a constant is a benchmark

    return list(filter(is_far, (*doubts.perhaps_features, *doubts.unnamed, *doubts.learners)))


def _is_a_feature(name: str, likeness: Likeness, doubts: Doubts) -> bool:
    """Whether a supposed model that is far from the actual values can be dropped with no question.

    It must be on another scale. A model in the wrong unit is too, but still moves with the actual
    values, so one named like a prediction or a learner must also be uncorrelated.
    """
    if name in doubts.unnamed or not likeness.differs_in_size:
        return False
    if names.names_a_prediction(name) or name in doubts.learners:
        return abs(likeness.correlation) < _WEAK_CORRELATION
    return True
