"""Which cases are the headline: the held-out ones, a hierarchy's lowest level, the latest."""

import re
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from offby import wording
from offby.arrange import splits
from offby.arrange.cases import Cases
from offby.arrange.dates import Calendar
from offby.arrange.hierarchy import depths_of
from offby.arrange.keys import Labels
from offby.arrange.values import Mask, hashed, is_date, plain
from offby.engine.parts import Part, size_of
from offby.errors import OffbyError, unknown_name
from offby.groups import MISSING
from offby.predictions import Model
from offby.read.columns import Label, Number

_SPAN = re.compile(r"([1-9]\d{0,8}) ?([hdw]?)", re.IGNORECASE)
_HOURS = {"h": 1, "d": 24, "w": 168}


def held_out(cases: Cases, split: str | None, by_file: bool) -> tuple[Cases, Cases | None]:
    """The rows to score, and the training rows if those were left out."""
    known = []
    for key in filter(None, map(cases.segments.exact, cases.roles.splits)):
        meanings = splits.meanings(key.name, key.texts.to_pylist())
        known += list(meanings)
        if not (scored := splits.chosen(meanings, split)):
            if {*meanings.values()} == {splits.TRAINING}:
                cases = cases.noting(f"By {key.name}, all these rows are training rows.")
            continue
        is_scored = np.isin(list(meanings), scored)
        is_training = np.array([kind == splits.TRAINING for kind in meanings.values()]) & ~is_scored
        if is_scored.all():
            return cases, None
        training = _in(cases, key, is_training, "held out") if is_training.any() else None
        cases = _in(cases, key, ~is_training, "training row") if is_training.any() else cases
        if not (is_scored | is_training).all():
            is_blank = np.isin(list(meanings), [MISSING])
            wanted = partial(_is_wanted, key, is_scored, is_blank, cases.roles.models)
            cases = cases.only(wanted, "other split")
        note = f"Only the rows where {key.name} is {wording.joined(scored)} are scored."
        return cases.noting(f"{note} Choose others with --split."), training
    if split not in (None, "all") and not by_file:
        if known:
            raise unknown_name("split", split, known)
        raise OffbyError(f"No column or file name marks rows as {split!r}. Leave split out.")
    return cases, None


def _is_wanted(
    key: Labels, is_scored: Mask, is_blank: Mask, models: tuple[Model, ...], part: Part
) -> Mask:
    """An actual that was joined to no prediction has no split, and is still owed one."""
    codes = key.codes(part)
    is_unpredicted = np.all([np.isnan(part[model.point]) for model in models] or [False], axis=0)
    return np.asarray(is_scored[codes] | (is_blank[codes] & is_unpredicted))


def by_level(cases: Cases) -> dict[str, Cases]:
    """Where the series form a hierarchy, its levels from the top."""
    key, actual = cases.segments.exact(cases.roles.series), Number(cases.roles.actual)
    if key is None:
        return {}

    def sums(part: Part, _: int) -> Any:
        return np.bincount(key.codes(part), np.nan_to_num(part[actual]), len(key))

    depths = depths_of(key.texts, lambda: cases.store.fold(sums, np.add))
    return {
        f"level {number}": _in(cases, key, depths == depth, "higher level")
        for number, depth in enumerate([] if depths is None else np.unique(depths), 1)
    }


def latest(cases: Cases, last: Any) -> Cases:
    """The stretch that ends with the last actual value."""
    time, span = cases.roles.time, _SPAN.fullmatch(str(last).strip())
    if span is None:
        raise OffbyError(f"last must be such as 36h, 10d or 4w, or a count of steps, not {last!r}.")
    if time is None or not cases.survey.latest:
        raise OffbyError("last needs to know when each row is. Name that column with --time.")
    column, end, count = Label(time), max(cases.survey.latest), int(span[1])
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
    if bound is None:
        return cases
    return cases.only(lambda part: ~(plain(part[column]) <= bound), "earlier")


def with_horizon(cases: Cases) -> Cases:
    """Where no column gives it: the steps of the data's calendar from the cutoff to the time."""
    roles, sample = cases.roles, cases.store.sample
    if roles.horizon is None or Label(roles.horizon) in sample:
        return cases
    time, cutoff, horizon = (
        Label(name or "") for name in (roles.time, roles.cutoff, roles.horizon)
    )
    kinds = {(is_date(sample[c]), pa.types.is_integer(sample[c].type)) for c in (time, cutoff)}
    if kinds not in ({(True, False)}, {(False, True)}):
        return replace(cases, roles=replace(roles, horizon=None))
    series = [sample[Label(roles.series)]] if roles.series else [np.zeros(size_of(sample))]
    calendar = Calendar.of(sample[time], hashed(series))
    if not calendar.step:
        return replace(cases, roles=replace(roles, horizon=None))

    def derived(part: Part, _: int) -> Part:
        steps = -((calendar.count(part[cutoff]) - calendar.count(part[time])) // calendar.step)
        unknown = pc.or_(part[time].is_null(), part[cutoff].is_null())
        mask = np.asarray(unknown) if unknown.true_count else None
        return part | {horizon: pa.array(steps, mask=mask)}

    return replace(cases, store=cases.store.view(derived))


def _in(cases: Cases, key: Labels, groups: Mask, reason: str) -> Cases:
    return cases.only(lambda part: groups[key.codes(part)], reason)
