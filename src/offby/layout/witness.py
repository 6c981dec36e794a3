"""Rule 5, for columns: where a name leaves a doubt, the values must bear it out."""

from dataclasses import dataclass, field

import numpy as np

from offby import names
from offby.array_types import Floats
from offby.errors import listed
from offby.layout.actual import ActualCandidate, among
from offby.layout.draft import Draft, flags
from offby.layout.evidence import RowEvidence
from offby.layout.likeness import Likeness
from offby.layout.ranges import Family
from offby.results.layout import Forecast

SAY_MODELS = "Say which columns hold predictions, with --predicted NAME (predicted= in Python)"
_FEWEST_COUNTED = 10
_UNRELATED = 0.3  # a correlation
_NEARLY_ALWAYS = 0.9


@dataclass(frozen=True)
class Doubts:
    """What only the values can settle. The lists hold models' names."""

    actual: ActualCandidate | None = None
    perhaps_features: list[str] = field(default_factory=list)  # as forecast_temp may be
    of_another_measure: list[str] = field(default_factory=list)  # pred_wind beside pred_temp
    unnamed: list[str] = field(default_factory=list)  # they only stand where models do
    learners: list[str] = field(default_factory=list)  # one must follow the actual values
    beside_named: list[str] = field(default_factory=list)  # learners; each must follow them
    ranges: list[Family] = field(default_factory=list)  # they must behave as a forecast's do
    choices: list[str] = field(default_factory=list)  # the columns to offer if none does


class _Drawn:
    """Some rows of the actual values and of other columns, which may be in other tables."""

    def __init__(self, stacks: list[RowEvidence], columns: list[str]) -> None:
        self._draws = [rows.draw(columns) for rows in stacks]

    def values(self, column: str) -> Floats:
        return next((draw[column] for draw in self._draws if column in draw), np.empty(0))

    def likeness(self, actual: str, column: str) -> Likeness:
        for draw in self._draws:
            if actual in draw and column in draw and actual != column:
                return Likeness.of(draw[actual], draw[column])
        others = next((d[column] for d in reversed(self._draws) if column in d), np.empty(0))
        return Likeness.of(self.values(actual), others, paired=False)


def bear_out(draft: Draft, doubts: Doubts, stacks: list[RowEvidence]) -> None:
    if doubts == Doubts(choices=doubts.choices):
        return
    layout, candidate = draft.layout, doubts.actual
    centres = {m.name: m.point or m.quantiles.get("0.5") or m.ends[0] for m in layout.models}
    rivals = candidate.rivals if candidate else ()
    ends = [name for family in doubts.ranges for name in family.columns]
    drawn = _Drawn(stacks, [layout.actual, *centres.values(), *rivals, *ends])
    for family in doubts.ranges:
        _bear_out_a_range(draft, family, drawn)
    likeness = {name: drawn.likeness(layout.actual, column) for name, column in centres.items()}
    idle = [name for name in doubts.beside_named if not _is_a_rival(likeness, name)]
    _drop_models(draft, idle, "it does not follow the actual values")
    likeness = {name: own for name, own in likeness.items() if name not in idle}
    points = [centres[name] for name in likeness]
    if candidate and not _is_the_actual(draft, candidate, drawn, points):
        return
    _bear_out_models(draft, doubts, likeness, np.mean(drawn.values(layout.actual) == 0) > 0.5)


def _is_a_rival(likeness: dict[str, Likeness], name: str) -> bool:
    """Whether it follows the actual values, or does about as well as another model."""
    own, others = likeness[name], [own.miss for n, own in likeness.items() if n != name]
    return own.follows or (0 < own.miss < 1.2 * min(others) and not own.is_constant)


def _drop_models(draft: Draft, dropped: list[str], reason: str) -> None:
    models = draft.layout.models
    draft.decide("", [], models=tuple(model for model in models if model.name not in dropped))
    draft.pass_over(reason, (c for model in models if model.name in dropped for c in model.columns))


def _bear_out_a_range(draft: Draft, family: Family, drawn: _Drawn) -> None:
    model = next(model for model in draft.layout.models if family.columns[0] in model.ends)
    levels = sorted(family.quantiles) or [0, 1]
    columns = [family.quantiles[q] for q in levels] if family.quantiles else family.columns
    lowest, highest = drawn.values(columns[0]), drawn.values(columns[-1])
    if lowest.shape != highest.shape or not len(lowest):
        return
    if family.name and not family.is_marked and np.mean(lowest > highest) > 1 - _NEARLY_ALWAYS:
        draft.ask(
            f"{listed(columns)} may be models, or one model's quantiles that often cross. Name "
            "models with --predicted NAME, or rename quantiles as in q10.",
            flags("--predicted", columns),
        )
    elif model.point and (point := drawn.values(model.point)).shape == lowest.shape:
        is_above = levels[-1] >= 0.5 and np.mean(point > 2 * abs(highest)) > _NEARLY_ALWAYS
        is_below = levels[0] <= 0.5 and np.mean(2 * abs(point) < lowest) > _NEARLY_ALWAYS
        if is_above or is_below:
            bare = Forecast(model.name, model.point)
            models = tuple(bare if other is model else other for other in draft.layout.models)
            draft.decide("", [], models=models)
            draft.pass_over("its values are nothing like the predictions", model.ends)


def _is_the_actual(
    draft: Draft, candidate: ActualCandidate, drawn: _Drawn, points: list[str]
) -> bool:
    name = candidate.column
    point = min(points, key=lambda column: drawn.likeness(name, column).median_miss)
    best = drawn.likeness(name, point)
    is_unlike = best.is_far or (best.differs_in_size and best.correlation < _UNRELATED / 3)
    if is_unlike or (_counts_rows(drawn.values(name)) and not best.follows):
        draft.ask(
            f"{name!r} is nothing like the predictions, so it may not hold the actual values. Say "
            "which column does, with --actual NAME, or give their file with --actuals FILE.",
            ["--actual", "NAME"],
        )
        return False
    rivals = {rival: drawn.likeness(rival, point) for rival in candidate.rivals}
    # A column that equals the prediction is a copy of it.
    closer = [
        n
        for n, own in rivals.items()
        if 0 < own.miss < best.miss
        and own.correlation >= best.correlation
        and not own.differs_in_size
    ]
    if closer:
        draft.ask(
            "Say which column holds the actual values, with --actual NAME (actual= in Python): "
            f"{name!r} is named so, but {listed(closer)} is nearer to the predictions.",
            ["--actual", "NAME"],
        )
    return not closer


def _counts_rows(values: Floats) -> bool:
    distinct = np.unique(values)
    return len(values) == len(distinct) >= _FEWEST_COUNTED and bool((np.diff(distinct) == 1).all())


def _bear_out_models(
    draft: Draft, doubts: Doubts, likeness: dict[str, Likeness], is_mostly_zero: bool
) -> None:
    if doubts.learners and not any(likeness[name].miss < likeness[name].guess for name in likeness):
        draft.ask(f"{SAY_MODELS}.{among(doubts.choices)}", ["--predicted", "NAME"])
        return
    best_miss = min((own.miss for own in likeness.values() if not own.is_empty), default=0)
    has_leader = any(own.follows for own in likeness.values())
    far = [
        name
        for name in (*doubts.perhaps_features, *doubts.unnamed, *doubts.learners)
        if likeness[name].differs_in_size
        or likeness[name].is_unrelated(best_miss)
        or (name in doubts.perhaps_features and has_leader and likeness[name].correlation < 0.2)
        if not (likeness[name].is_constant and name not in doubts.perhaps_features)  # a benchmark
    ]
    # A model in the wrong unit still moves with the actual values, and one of zeros may be tiny.
    features = [
        name
        for name in far
        if name not in doubts.unnamed and likeness[name].differs_in_size and not is_mostly_zero
        if abs(likeness[name].correlation) < _UNRELATED or not names.names_a_prediction(name)
        if name not in doubts.learners or abs(likeness[name].correlation) < _UNRELATED
    ]
    features += [name for name in doubts.unnamed if likeness[name].is_empty]
    if features and len(features) < len(likeness):
        _drop_models(draft, features, "its values are nothing like the actual values")
        far = [name for name in far if name not in features]
    far = [name for name in far if name not in doubts.learners]
    others = [name for name in doubts.of_another_measure if name not in features]
    kept = [name for name in likeness if name not in (*far, *features, *others)]
    if far:
        cause = f"{listed(far)} may be no model, being far from the actual values"
        draft.ask(f"{SAY_MODELS}: {cause}.", flags("--predicted", kept or ["NAME"]))
    elif others:
        cause = f"{listed(others)} may predict something other than {draft.layout.actual!r}"
        draft.ask(f"{SAY_MODELS}: {cause}.", flags("--predicted", kept))
