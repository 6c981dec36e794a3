"""Rows that are one case each, on their way from the tables to Predictions."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from offby.arrange.roles import Roles
from offby.arrange.segments import Segments, to_collect
from offby.arrange.stack import positions
from offby.arrange.survey import Sieve, Survey
from offby.arrange.values import Mask
from offby.engine.parts import Part, rows_of
from offby.engine.store import ROW, Store
from offby.read.columns import Label, Number


@dataclass(frozen=True, eq=False)
class Cases:
    """The survey is made when it is first needed, so a step that changes nothing costs no pass."""

    store: Store
    roles: Roles
    place: Callable[[int, str | None, bool], str]  # of an input row, for a model, with its index
    left_out: Mapping[str, int] = field(default_factory=dict)
    tally: Callable[[Part, int], list[Any]] | None = None  # more work for the survey's fold

    @cached_property
    def sieve(self) -> Sieve:
        roles = self.roles
        needed = [Label(name) for name in (roles.time, roles.cluster, *roles.fold) if name]
        return Sieve(
            Number(roles.actual),
            roles.models,
            Number(roles.weight) if roles.weight else None,
            Label(roles.time) if roles.time else None,
            needed,
            to_collect(roles, self.store),
            self.tally,
        )

    @cached_property
    def survey(self) -> Survey:
        found: Survey | None = self.store.fold(self.sieve.survey, Survey.__add__)
        return found or Survey()

    @cached_property
    def segments(self) -> Segments:
        return Segments(self.store, self.roles, self.survey.distinct, {})

    def noting(self, *notes: str) -> "Cases":
        return self.with_store(self.store, notes=(*self.roles.notes, *notes))

    def with_store(self, store: Store, **roles: Any) -> "Cases":
        """The same rows and what is known of them, with more columns or notes."""
        cases = replace(self, store=store, roles=replace(self.roles, **roles))
        vars(cases).update({k: v for k, v in vars(self).items() if k in ("sieve", "survey")})
        return cases

    def only(self, condition: Callable[[Part], Mask], reason: str) -> "Cases":
        store = kept(self.store, lambda part, _: condition(part))
        count = self.left_out.get(reason, 0) + len(self.store) - len(store)
        left_out = {**self.left_out, reason: count} if count else self.left_out
        return Cases(store, self.roles, self.place, left_out)


def kept(store: Store, condition: Callable[[Part, int], Mask | None]) -> Store:
    """The rows that meet a condition, where None stands for all of a part's."""

    def chosen(part: Part, start: int) -> Part:
        keep, part = condition(part, start), part | {ROW: positions(part, start)}
        return part if keep is None or keep.all() else rows_of(part, np.flatnonzero(keep))

    return store.map(chosen)
