"""A few huge misses, and whether the ranking rests on them. No headline number leaves them out."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
from numpy.typing import NDArray

from offby import wording
from offby.analyses.case import Case
from offby.analyses.yardstick import Yardstick
from offby.engine.parts import Part
from offby.errors import counted
from offby.inference.compare import best_first
from offby.metrics.definition import Floats, Metric, Rows
from offby.metrics.terms import absolute_error
from offby.results import Finding, Ranking
from offby.scan.dataset import Batch, Dataset
from offby.scan.panel import Panel, dataset
from offby.scan.totals import means_of
from offby.scan.values import measure

_FAR_OUT = 4  # times the nine-in-ten miss: 6.6 standard deviations of normal errors
_FAR_FROM_MEDIAN = 10  # the same distance, for normal errors
_FEW_ROWS = 30
_PAST_USUAL = 6  # times the usual miss at that size
_ROWS_FOR_A_YARDSTICK = 200
_LARGEST_HANDFUL = 10_000
_MATERIAL_SHARE = 0.2  # of the squared error


@dataclass(frozen=True)
class _FarOut:
    """A test for one model's huge misses. An ordinary miss on a large value is none."""

    model: str
    least: float
    yardstick: Yardstick | None

    def __call__(self, block: Rows) -> NDArray[np.bool_]:
        far = block[absolute_error] >= self.least
        if self.yardstick is not None:
            actual, predicted = block.actual[far], block.predicted[far]
            # Either value may be the wild one.
            smaller = np.where(np.abs(actual) < np.abs(predicted), actual, predicted)
            usual = self.yardstick.usual_miss(Rows(actual, smaller))
            far[far] = np.abs(actual - predicted) > _PAST_USUAL * usual
        return far


@dataclass(frozen=True)
class _Rows:
    """The rows that pass any of the tests. They may be too many to list."""

    tests: list[_FarOut]
    count: int

    @classmethod
    def where(cls, panel: Panel, tests: list[_FarOut]) -> "_Rows":
        among = cls(tests, 0).among
        return cls(tests, panel.store.fold(lambda part, _: int(among(part).sum()), int.__add__))

    def __len__(self) -> int:
        return self.count

    def among(self, part: Part) -> NDArray[np.bool_]:
        passed = (test(dataset(part, test.model).whole()) for test in self.tests)
        return reduce(np.logical_or, passed)


@dataclass(frozen=True)
class _Sizes:
    count: int
    squares: float
    largest: Floats

    def __add__(self, other: "_Sizes") -> "_Sizes":
        largest = np.sort(np.append(self.largest, other.largest))[-_LARGEST_HANDFUL:]
        return _Sizes(self.count + other.count, self.squares + other.squares, largest)


def find_outliers(
    sound: list[Case], cases: list[Case], metrics: Sequence[Metric], ranking: Ranking | None
) -> Iterator[Finding]:
    """Outliers are sought among the `sound` models, and the ranking is of all `cases`."""
    far_out = []
    for case in sound:
        if (rows := _far_out_rows(case)) and (finding := _outliers(case, metrics, rows)):
            far_out.append(rows)
            yield finding
    if far_out and ranking and len(ranking.order) > 1:
        metric = next(metric for metric in metrics if metric.key == ranking.metric)
        # One model's outliers at a time, fewest first, and then those of all together.
        choices = sorted(far_out, key=len)
        if len(choices) > 1:
            choices.append(_Rows.where(cases[0].panel, [t for rows in choices for t in rows.tests]))
        flips = (_flip(cases, metric, ranking, rows) for rows in choices)
        yield from sorted(filter(None, flips), key=lambda finding: -finding.importance)[:1]


def _outliers(case: Case, metrics: Sequence[Metric], rows: _Rows) -> Finding | None:
    worst, (test,) = case.profile.worst_rows[0], rows.tests

    def square(block: Rows) -> Floats:
        return np.square(block.error / worst.error)

    far, whole = means_of(case.data, [lambda block: block[square] * test(block), square])
    share = far / whole
    if share < _MATERIAL_SHARE:
        return None
    keys = [metric.key for metric in metrics]
    without = dict(zip(keys, _values_without(case, metrics, rows), strict=True))
    text = (
        f"{case.name} has {len(rows):,} huge {'miss' if len(rows) == 1 else 'misses'} holding "
        f"{wording.percent(share)} of its squared error; the worst is {worst.place}, predicted "
        f"{case.amount(worst.predicted)} against an actual {case.amount(worst.actual)}."
    )
    numbers = {
        "rows": len(rows),
        "share_of_squared_error": share,
        "without": without,
    }
    return Finding("outliers", case.model, text, share**2 / 2, numbers)


def _flip(cases: list[Case], metric: Metric, ranking: Ranking, rows: _Rows) -> Finding | None:
    values = {case.model: _values_without(case, [metric], rows)[0] for case in cases}
    order = [model for model in best_first(metric, values) if model in ranking.order]
    for place, (before, after) in enumerate(zip(ranking.order, order, strict=False)):
        if values[before] != values[after]:
            text = (
                f"The ranking rests on {counted(len(rows))} with huge misses: without "
                f"{'it' if len(rows) == 1 else 'them'}, {wording.short(after)} moves ahead of "
                f"{wording.short(before)} on {metric.label}{' and leads' if place == 0 else ''}."
            )
            numbers = {"rows": len(rows), "metric": metric.key, "order": order, "without": values}
            return Finding("fragile-ranking", after, text, 1.0 if place == 0 else 0.05, numbers)
    return None


def _far_out_rows(case: Case) -> _Rows | None:
    data, threshold = case.data, _FAR_OUT * case.profile.nine_in_ten
    if len(data) < _FEW_ROWS and case.profile.medae > 0:  # a tenth of them may be the outliers
        threshold = min(threshold, _FAR_FROM_MEDIAN * case.profile.medae)
    if threshold == 0 or abs(case.profile.worst_rows[0].error) <= threshold:
        return None
    sample = dataset(case.panel.store.sample, case.model)
    yardstick = Yardstick.of(sample) if len(data) >= _ROWS_FOR_A_YARDSTICK else None
    test = _FarOut(case.model, math.nextafter(threshold, math.inf), yardstick)
    worst = abs(case.profile.worst_rows[0].error)

    def sizes(block: Batch) -> _Sizes:
        own = block[absolute_error][test(block)]
        return _Sizes(len(own), np.square(own / worst).sum(), own)

    (found,) = data.fold([sizes])
    if found.count == 0:
        return None
    # Where a handful dwarf all the other far-out rows, the handful is the story.
    largest = np.sort(found.largest)[::-1]
    handful = int(np.square(largest / worst).cumsum().searchsorted(0.9 * found.squares)) + 1
    if handful <= min(found.count / 10, len(largest)):
        return _Rows.where(case.panel, [replace(test, least=largest[handful - 1])])
    return _Rows([test], found.count)


def _values_without(case: Case, metrics: Sequence[Metric], rows: _Rows) -> list[float | None]:
    model = case.model

    def rest(part: Part, _: int) -> Dataset:
        return dataset(part, model).take(~rows.among(part))

    data = case.panel.data(model, rest, len(case.panel) - len(rows))
    return [None if found.undefined else found.value for found in measure(data, metrics)]
