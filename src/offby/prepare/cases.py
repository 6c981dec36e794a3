"""Rows that are one case each, on their way from the tables to Predictions."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from offby.array_types import Mask
from offby.engine.parts import Part, rows_of
from offby.engine.store import ROW, Store
from offby.layout.request import Request
from offby.predictions import Model
from offby.prepare.segments import KeyMaker, to_collect
from offby.prepare.stack import positions
from offby.prepare.survey import RowSurvey, Sieve
from offby.read.columns import Label, Number
from offby.results.layout import Layout

Place = Callable[[int, str | None, bool], str]  # of an input row, for a model, with its index


@dataclass(frozen=True, eq=False)
class Cases:
    """The survey is made when it is first needed, so a step that changes nothing costs no pass."""

    store: Store
    layout: Layout  # as it holds for these rows, which may be sums
    request: Request
    models: tuple[Model, ...]
    place: Place
    left_out: Mapping[str, int] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    overrun: str | None = None  # as in Predictions

    @cached_property
    def sieve(self) -> Sieve:
        layout = self.layout
        needed = [Label(name) for name in (layout.time, layout.cluster, *layout.fold) if name]
        return Sieve(
            Number(layout.actual),
            self.models,
            Number(layout.weight) if layout.weight else None,
            Label(layout.time) if layout.time else None,
            needed,
            to_collect(layout, self.request, self.store),
        )

    @cached_property
    def survey(self) -> RowSurvey:
        survey: RowSurvey | None = self.store.fold(self.sieve.survey, RowSurvey.__add__)
        return survey or RowSurvey()

    @cached_property
    def segments(self) -> KeyMaker:
        return KeyMaker(self.store, self.layout, self.request, self.survey.distinct, {})

    def noting(self, *notes: str) -> "Cases":
        return self.with_store(self.store, notes)

    def with_store(self, store: Store, notes: tuple[str, ...] = ()) -> "Cases":
        """The same rows and what is known of them, with more columns or notes."""
        cases = replace(self, store=store, notes=(*self.notes, *notes))
        vars(cases).update({k: v for k, v in vars(self).items() if k in ("sieve", "survey")})
        return cases

    def only(self, condition: Callable[[Part], Mask], reason: str) -> "Cases":
        store = kept(self.store, lambda part, _: condition(part))
        count = self.left_out.get(reason, 0) + len(self.store) - len(store)
        left_out = {**self.left_out, reason: count} if count else self.left_out
        return replace(self, store=store, left_out=left_out)


def kept(store: Store, condition: Callable[[Part, int], Mask | None]) -> Store:
    """The rows that meet a condition, where None stands for all of a part's."""

    def chosen(part: Part, start: int) -> Part:
        keep, part = condition(part, start), part | {ROW: positions(part, start)}
        return part if keep is None or keep.all() else rows_of(part, np.flatnonzero(keep))

    return store.map(chosen)
