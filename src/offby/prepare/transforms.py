"""`transform`: score on the scale of logarithms, or undo those that a model was trained on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from offby import names
from offby.array_types import Floats, Mask, Numbers
from offby.engine.parts import Part, numbers_in
from offby.engine.store import Store
from offby.predictions import ColumnId, DerivedColumn, Model
from offby.prepare.cases import Cases
from offby.prepare.ranges import RangeMiddle
from offby.prepare.row_faults import RowTest, refuse_marked_rows
from offby.prepare.stack import Stack
from offby.read.columns import Number

_LARGEST_EXPONENT = float(np.log(np.finfo(np.float64).max))
_ARE_THEY_LOGARITHMS = "Check that the values are logarithms."


@dataclass(frozen=True)
class Transform:
    """A rising function of actual values and predictions, and the values that it takes."""

    function: np.ufunc
    above: float | None  # the least that it does not take, if it is a logarithm
    advice: str

    @np.errstate(all="ignore")
    def __call__(self, values: Numbers) -> Floats:
        transformed: Floats = self.function(values, dtype=np.float64)
        return transformed

    @property
    def problem(self) -> str:
        """What is wrong with a value outside the domain, as it follows "is"."""
        name = self.function.__name__
        if self.above is None:
            return f"too large for {name}"
        return f"{self.above:g} or less, which {name} does not take,"

    def is_outside(self, values: Numbers) -> Mask:
        """Which values it does not take. An infinite end of a range has an exponential."""
        if self.above is None:
            return (values > _LARGEST_EXPONENT) & (values < np.inf)
        return values <= self.above


TRANSFORMS = {
    "log": Transform(np.log, 0, "For counts, use the transform log1p."),
    "log1p": Transform(np.log1p, -1, "Correct or remove those rows."),
    "exp": Transform(np.exp, None, _ARE_THEY_LOGARITHMS),
    "expm1": Transform(np.expm1, None, _ARE_THEY_LOGARITHMS),
}


def transformed(cases: Cases, name: str) -> Cases:
    """The cases with their actual values and all their models' columns on the new scale."""
    transform, actual = TRANSFORMS[name], Number(cases.layout.actual)
    points = [model.point for model in cases.models if not isinstance(model.point, RangeMiddle)]
    ends = [column for model in cases.models for column in _raw_columns(model)[:1]]
    tests = [
        RowTest(
            repr(cases.request.display_name(actual.name)),
            partial(_outside_where_known, transform, [actual], points or ends),
            partial(cases.place, model=None, with_index=True),
        )
    ]
    for model in cases.models:
        lowest = [c for figure, c in model.figures.items() if figure == "lowest"]
        tests.append(
            RowTest(
                _subject(model),
                partial(_outside_where_known, transform, [*_raw_columns(model), *lowest], [actual]),
                partial(cases.place, model=model.name, with_index=True),
            )
        )
    refuse_marked_rows(cases.store, tests, transform.problem, transform.advice)
    columns = {actual, *(column for model in cases.models for column in _raw_columns(model))}
    store = cases.store.view(partial(_with_transformed, transform, columns))
    note = f"Every figure is of {name} of the actual values and of the predictions."
    return replace(cases, store=store, notes=(*cases.notes, note))


def transformed_history(history: Stack, actual: str, name: str) -> Store:
    """The history's rows with their values on the scale of the scores, for MASE's divisor."""
    transform, column = TRANSFORMS[name], Number(actual)
    marks = partial(_outside_where_known, transform, [column], [column])
    test = RowTest(f"The history's {actual!r}", marks, history.place)
    refuse_marked_rows(history.store, [test], transform.problem, transform.advice)
    return history.store.view(partial(_with_transformed, transform, {column}))


def notes_on_logarithms(cases: Cases) -> list[str]:
    """A note that suggests `transform`, if the actual values are named as natural logarithms."""
    actual = cases.request.display_name(cases.layout.actual)
    tokens = names.tokens(actual)
    if {"log", "ln"}.isdisjoint(tokens) or not {"10", "2"}.isdisjoint(tokens):
        return []
    if tokens[0] == "log" and tokens[1:] in (("p",), ("s",), ("d",)):  # chemists' own units
        return []
    undoing = "expm1" if "log1p" in actual.lower() else "exp"
    return [f"{actual} is named as a logarithm. To undo a natural one, add --transform {undoing}."]


def _subject(model: Model) -> str:
    """What a refusal blames: a model or, for a normal forecast, the quantiles made of it."""
    is_normal = isinstance(model.point, DerivedColumn) and not model.point.is_of_draws
    return f"A tail of the normal forecast {model.name!r}" if is_normal else repr(model.name)


def _raw_columns(model: Model) -> list[ColumnId]:
    """A model's columns that are still on the tables' scale. Figures of draws are not."""

    def is_raw(column: ColumnId) -> bool:
        is_of_draws = isinstance(column, DerivedColumn) and column.is_of_draws
        return not (is_of_draws or isinstance(column, RangeMiddle))

    return list(filter(is_raw, model.columns))


def _outside_where_known(
    transform: Transform, tested: Sequence[ColumnId], partners: Sequence[ColumnId], part: Part
) -> Mask:
    """Which rows have a value outside the domain, and a partner to be scored with."""
    is_outside = _in_any(transform.is_outside, tested, part)
    if not is_outside.any():
        return is_outside
    return is_outside & _in_any(lambda values: ~np.isnan(values), partners, part)


def _in_any(test: Callable[[Numbers], Mask], columns: Sequence[ColumnId], part: Part) -> Mask:
    """Which rows pass a test in any of some columns."""
    passes = np.zeros(len(next(iter(part.values()))), bool)
    for column in columns:
        passes |= test(numbers_in(part, column))
    return passes


def _with_transformed(
    transform: Transform, columns: set[ColumnId], part: Part, _start: int
) -> Part:
    """The part with these columns on the new scale."""
    return part | {column: transform(numbers_in(part, column)) for column in columns}
