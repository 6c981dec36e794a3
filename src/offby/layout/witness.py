"""Rule 5, for columns: where a name leaves a doubt, the values must bear it out."""

from dataclasses import dataclass, field

import numpy as np

from offby import names
from offby.errors import listed
from offby.layout.actual import Candidate, among
from offby.layout.draft import Draft, flags
from offby.layout.evidence import Floats, Rows
from offby.layout.likeness import Likeness

SAY_MODELS = "Say which columns hold predictions, with --predicted NAME (predicted= in Python)"
_FEWEST_COUNTED = 10
_UNRELATED = 0.3  # a correlation


@dataclass(frozen=True)
class Doubts:
    """What only the values can settle. The lists hold models' names."""

    actual: Candidate | None = None
    perhaps_features: list[str] = field(default_factory=list)  # as forecast_temp may be
    of_another_measure: list[str] = field(default_factory=list)  # pred_wind beside pred_temp
    unnamed: list[str] = field(default_factory=list)  # they only stand where models do
    learners: list[str] = field(default_factory=list)  # one must follow the actual values
    choices: list[str] = field(default_factory=list)  # the columns to offer if none does


class _Drawn:
    """Some rows of the actual values and of other columns, which may be in other tables."""

    def __init__(self, stacks: list[Rows], columns: list[str]) -> None:
        self._draws = [rows.draw(columns) for rows in stacks]

    def values(self, column: str) -> Floats:
        return next((draw[column] for draw in self._draws if column in draw), np.empty(0))

    def likeness(self, actual: str, column: str) -> Likeness:
        for draw in self._draws:
            if actual in draw and column in draw and actual != column:
                return Likeness.of(draw[actual], draw[column])
        others = next((d[column] for d in reversed(self._draws) if column in d), np.empty(0))
        return Likeness.of(self.values(actual), others, paired=False)


def bear_out(draft: Draft, doubts: Doubts, stacks: list[Rows]) -> None:
    if doubts == Doubts(choices=doubts.choices):
        return
    layout, candidate = draft.layout, doubts.actual
    centres = {m.name: m.point or m.quantiles.get("0.5") or m.ends[0] for m in layout.models}
    rivals = candidate.rivals if candidate else ()
    drawn = _Drawn(stacks, [layout.actual, *centres.values(), *rivals])
    if candidate and not _is_the_actual(draft, candidate, drawn, list(centres.values())):
        return
    likeness = {name: drawn.likeness(layout.actual, column) for name, column in centres.items()}
    _bear_out_models(draft, doubts, likeness, np.mean(drawn.values(layout.actual) == 0) > 0.5)


def _is_the_actual(draft: Draft, candidate: Candidate, drawn: _Drawn, points: list[str]) -> bool:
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
    far = [
        name
        for name in (*doubts.perhaps_features, *doubts.unnamed, *doubts.learners)
        if likeness[name].differs_in_size or likeness[name].is_unrelated(best_miss)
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
        models = draft.layout.models
        columns = [column for m in models if m.name in features for column in m.columns]
        draft.decide("", [], models=tuple(m for m in models if m.name not in features))
        draft.pass_over("its values are nothing like the actual values", columns)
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
