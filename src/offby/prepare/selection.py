"""Which cases are the headline: the held-out ones, a hierarchy's lowest level, the latest."""

import re
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from offby import names, wording
from offby.array_types import Mask
from offby.engine.parts import Part, size_of
from offby.errors import OffbyError
from offby.layout.request import Term
from offby.predictions import Model
from offby.prepare.cases import Cases
from offby.prepare.dates import Calendar
from offby.prepare.filters import labelled, not_among
from offby.prepare.values import hashed, is_date, plain
from offby.read.columns import Label
from offby.results.layout import Layout, Split
from offby.wording import MISSING

TRAINING, OTHER, HIGHER = "training row", "other split", "higher level"
_SPAN = re.compile(r"([1-9]\d{0,8}) ?([hdw]?)", re.IGNORECASE)
_MOST_HOURS = 10**6
_HOURS = {"h": 1, "d": 24, "w": 168}


def held_out(cases: Cases) -> tuple[Cases, Cases | None]:
    """The rows to score, and the training rows if those are left out."""
    split = cases.layout.split
    if split is None:
        return cases, None
    if not split.training and not split.other:
        note = f"By {split.column}, all these rows are training rows."
        return cases.noting(*[note] * holds_only_training_rows(cases.layout)), None
    are_training = partial(labelled, split.column or "", split.training)
    training = cases.only(are_training, "held out") if split.training else None
    if split.training:
        cases = cases.only(lambda part: ~are_training(part), TRAINING)
    if split.other:
        cases = cases.only(partial(_is_wanted, split, cases.models), OTHER)
    note = f"Only the rows where {split.column} is {wording.joined(split.scored)} are scored."
    return cases.noting(f"{note} Choose others with --split."), training


def holds_only_training_rows(layout: Layout) -> bool:
    split = layout.split
    return bool(split) and all(names.split_of(label) == "training" for label in split.scored)  # type: ignore[union-attr]


def _is_wanted(split: Split, models: tuple[Model, ...], part: Part) -> Mask:
    """An actual that was joined to no prediction has no split, and is still owed one."""
    is_scored, is_blank = (
        labelled(split.column or "", own, part) for own in (split.scored, (MISSING,))
    )
    is_unpredicted = np.all([np.isnan(part[model.point]) for model in models] or [False], axis=0)
    return np.asarray(is_scored | (is_blank & is_unpredicted))


def by_level(cases: Cases) -> tuple[Cases, list[Cases]]:
    """The lowest level of a hierarchy, and the higher ones from the top."""
    hierarchy = cases.layout.hierarchy
    if hierarchy is None:
        return cases, []
    starts = {label.partition("/")[0] for label in hierarchy.labels if "/" in label}
    keys = cases.segments.exact(hierarchy.column)
    starts |= (
        {label.partition("/")[0] for label in keys.texts.to_pylist() if "/" in label}
        if keys
        else set()
    )
    parents: dict[int, list[str]] = {}
    for label in hierarchy.labels:
        is_top = "/" not in label and label not in starts  # as Total is over A and A/x
        parents.setdefault(-1 if is_top else label.count("/"), []).append(label)
    higher = [
        cases.only(partial(labelled, hierarchy.column, tuple(parents[depth])), "other level")
        for depth in sorted(parents)
    ]
    higher = [level for level in higher if len(level.store)]
    note = f"{hierarchy.column} is a hierarchy of {len(higher) + 1} levels. The lowest is scored."
    return cases.only(not_among([hierarchy]), HIGHER).noting(*[note] * bool(higher)), higher


class Stretch(NamedTuple):
    """The times after `bound`, or all of them."""

    bound: Any
    length: Any

    def of(self, cases: Cases) -> Cases:
        column, bound = Label(cases.layout.time or ""), self.bound
        if bound is None:
            return cases
        return cases.only(lambda part: ~(plain(part[column]) <= bound), "earlier")


def latest(cases: Cases, last: Any, stretches: int = 1) -> Stretch:
    """The stretch that ends with the last actual value, or several of its length."""
    time, span = cases.layout.time, _SPAN.fullmatch(str(last).strip())
    if span is None:
        raise OffbyError(f"last must be such as 36h, 10d or 4w, or a count of steps, not {last!r}.")
    if time is None or not cases.survey.latest:
        raise OffbyError("last needs to know when each row is. Name that column with --time.")
    column, end, count = Label(time), max(cases.survey.latest), int(span[1]) * stretches
    dated = is_date(cases.store.sample[column])
    if span[2] and not dated:
        raise OffbyError(f"{time!r} holds no dates, so give last as a count of steps, such as 28.")
    if span[2]:
        hours = count * _HOURS[span[2].lower()]
        covered = (end - min(cases.survey.latest)) / np.timedelta64(1, "h")
        bound = end - np.timedelta64(hours, "h") if hours <= covered else None
    else:

        def newest(times: Any) -> Any:
            times = np.unique(times[times <= end])
            return times[-count - 1 :]

        steps = cases.store.fold(
            lambda part, _: newest(plain(pc.unique(part[column]))),
            lambda a, b: newest(np.concatenate([a, b])),
        )
        bound = steps[0] if len(steps) > count else None
    stretch = end - (min(cases.survey.latest) if bound is None else bound)
    if span[2] and bound is None:
        stretch = np.timedelta64(min(hours, _MOST_HOURS), "h")
    return Stretch(bound, stretch)


def with_horizon(cases: Cases) -> Cases:
    """With a horizon where one can be had, which `by` and `sum_to` may then name."""
    cases = cases if cases.layout.horizon else _with_derived_horizon(cases)

    def resolved(terms: tuple[Term, ...]) -> tuple[Term, ...]:
        if cases.layout.horizon is None and any(term.column is None for term in terms):
            raise OffbyError(
                "There is no column 'horizon'. It can be derived from a cutoff column and a time, "
                "both of dates or both of whole numbers. Name the time with --time COLUMN."
            )
        return tuple(term._replace(column=term.column or cases.layout.horizon) for term in terms)

    by = {name: resolved(terms) for name, terms in cases.request.by.items()}
    request = replace(cases.request, by=by, sum_to=resolved(cases.request.sum_to))
    return replace(cases, request=request)


def _with_derived_horizon(cases: Cases) -> Cases:
    """The steps of the data's calendar from the cutoff to the time."""
    layout = cases.layout
    if layout.time is None or layout.cutoff is None:
        return cases
    time, cutoff, sample = Label(layout.time), Label(layout.cutoff), cases.store.sample
    kinds = {(is_date(sample[c]), pa.types.is_integer(sample[c].type)) for c in (time, cutoff)}
    if kinds not in ({(True, False)}, {(False, True)}):
        return cases
    series = [sample[Label(layout.series)]] if layout.series else [np.zeros(size_of(sample))]
    calendar = Calendar.of(sample[time], hashed(series))
    if not calendar.step:
        return cases

    def derived(part: Part, _: int) -> Part:
        steps = -((calendar.count(part[cutoff]) - calendar.count(part[time])) // calendar.step)
        unknown = pc.or_(part[time].is_null(), part[cutoff].is_null())
        mask = np.asarray(unknown) if unknown.true_count else None
        return part | {Label(names.HORIZON): pa.array(steps, mask=mask)}

    layout = replace(layout, horizon=names.HORIZON)
    return replace(cases, store=cases.store.view(derived), layout=layout)
