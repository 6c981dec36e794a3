"""A few huge misses, and whether the ranking rests on them. No headline number leaves them out."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress

import numpy as np

from offby.analyses.measured.model import DiagnosedModel
from offby.analyses.measured.yardstick import Yardstick
from offby.analyses.what_is_broken import tails
from offby.array_types import Floats, Indices
from offby.claims.faults import fragile_ranking, outliers
from offby.inference.compare import best_first
from offby.metrics.definition import Metric
from offby.metrics.terms import absolute_error
from offby.results import Finding, WorstRow
from offby.scan.batch import Batch, mostly_zero
from offby.scan.one_group import measure
from offby.scan.queries import ModelRows, Steps, answers, together
from offby.scan.selection import Bracket
from offby.scan.totals import largest

_FAR_OUT = 4  # times the nine-in-ten miss: 6.6 standard deviations of normal errors
_FAR_FROM_MEDIAN = 10  # the same distance, for normal errors
_FEW_ROWS = 30
_PAST_USUAL = 6  # times the usual miss at that size
_ROWS_FOR_A_YARDSTICK = 200
_LARGEST_HANDFUL = 10_000
_MOST_TRIED = 5  # models whose huge misses are taken from all the others too


@dataclass(frozen=True)
class _Test:
    """For one model's huge misses. An ordinary miss on a large value is none."""

    model: int
    least: float
    yardstick: Yardstick | None

    def rows(self, batch: Batch) -> Indices:
        rows = np.flatnonzero(batch[absolute_error] >= self.least)
        if self.yardstick is None or len(rows) == 0:
            return rows
        return rows[self._relative(batch.actual[rows], batch.predicted[rows]) > _PAST_USUAL]

    def squares(self, batch: Batch) -> Floats:
        """What each huge miss adds to the squared error, in the bar's squares; 0 for other rows."""
        rows, squares = self.rows(batch), np.zeros(len(batch))
        squares[rows] = np.square(batch[absolute_error][rows] / self.least)
        return batch.weighted(squares)

    def relative_misses(self, batch: Batch) -> Floats:
        return self._relative(batch.actual, batch.predicted)

    def _relative(self, actual: Floats, predicted: Floats) -> Floats:
        """Each miss over the usual one at that size. Either value may be the wild one."""
        smaller = np.where(np.abs(actual) < np.abs(predicted), actual, predicted)
        usual = self.yardstick.miss_at(smaller) if self.yardstick else 1
        return np.nan_to_num(np.abs(actual - predicted) / usual)


@dataclass(frozen=True)
class FarOut:
    """The rows that pass a test. `largest` holds misses, and their weighted squares."""

    test: _Test
    count: int
    squares: float
    largest: Floats

    def __add__(self, other: "FarOut") -> "FarOut":
        largest = np.hstack([self.largest, other.largest])
        if largest.shape[1] > 2 * _LARGEST_HANDFUL:
            largest = largest[:, np.argsort(-largest[0], kind="stable")[:_LARGEST_HANDFUL]]
        return FarOut(self.test, self.count + other.count, self.squares + other.squares, largest)


@dataclass(frozen=True)
class Outliers:
    """`without` holds this model's metrics without those rows."""

    case: DiagnosedModel
    rows: int
    share: float
    worst: Indices  # the position of the one that adds most
    without: dict[str, float | None]

    def finding(self, worst: WorstRow, place: str) -> Finding:
        numbers = {"rows": self.rows, "share_of_squared_error": self.share, "worst": place}
        numbers |= {"actual": worst.actual, "predicted": worst.predicted, "without": self.without}
        return outliers.found(self.case.model, numbers, self.share**2 / 2)


def far_out(data: ModelRows) -> Steps[FarOut | None]:
    """The sample sets the bar, so that this needs no earlier pass."""
    sample = data.sample()
    if rare := mostly_zero(sample.actual):  # as with claims, each is a large miss
        sample = sample.where(sample.actual != 0)
    median, nine_in_ten = Bracket(absolute_error)(sample).quantiles([0.5, 0.9])
    bar = _FAR_OUT * nine_in_ten
    if data.size < _FEW_ROWS and median > 0:  # a tenth of them may be the outliers
        bar = min(bar, _FAR_FROM_MEDIAN * median)
    if not 0 < bar < math.inf:
        return None
    yardstick = Yardstick.of(sample) if data.size >= _ROWS_FOR_A_YARDSTICK and not rare else None
    test = _Test(data.model, math.nextafter(bar, math.inf), yardstick)

    def sizes(batch: Batch) -> FarOut:
        rows = test.rows(batch)
        own = batch[absolute_error][rows]
        squares = np.square(own / bar) * (1 if batch.weight is None else batch.weight[rows])
        return FarOut(test, len(rows), squares.sum(), np.array([own, squares]))

    (found,) = yield data.ask(sizes)
    if found.count == 0:
        return None
    # Where a handful dwarf all the other far-out rows, the handful is the story.
    misses, squares = found.largest[:, np.argsort(-found.largest[0], kind="stable")]
    handful = int(squares.cumsum().searchsorted(0.9 * found.squares)) + 1
    if handful <= min(found.count / 10, len(misses), _LARGEST_HANDFUL):
        own = misses >= misses[handful - 1]
        part = squares[own].sum() * (bar / misses[handful - 1]) ** 2
        return FarOut(replace(test, least=misses[handful - 1]), int(own.sum()), part, found.largest)
    return found  # type: ignore[no-any-return]


def find_outliers(
    cases: list[DiagnosedModel],
    found: list[FarOut | None],
    metrics: Sequence[Metric],
    ranked: Metric,
) -> Steps[tuple[list[Outliers], Finding | None]]:
    """Each model's outliers, and the finding that the ranking rests on some."""
    material = []
    for case, own in zip(cases, found, strict=True):
        scale = own and (own.test.least / case.value("rmse")) ** 2 / case.overall.design.total[0]
        if own and scale and own.squares * scale >= outliers.least:
            material.append((case, own, min(float(own.squares * scale), 1)))
    apart = yield from together(_stand_apart(case, own.test) for case, own, _ in material)
    material = list(compress(material, apart))
    least = float(np.finfo(float).tiny)
    worst = yield [
        case.data.ask(largest(own.test.squares, 1, least))[0] for case, own, _ in material
    ]
    order = best_first(ranked, cases[0].overall.values(ranked.key))
    tried = sorted(material, key=lambda found: order.index(found[0].model) if order else 0)
    # One model's outliers at a time, fewest first, and then those of all together.
    choices = [[own.test] for _, own, _ in sorted(tried[:_MOST_TRIED], key=lambda t: t[1].count)]
    choices += [[own.test for _, own, _ in tried[:_MOST_TRIED]]] * (len(choices) > 1)
    choices = choices if len(order) == len(cases) > 1 else []
    states = yield from together(
        [
            *(_without(case, metrics, [own.test]) for case, own, _ in material),
            *(_without(case, [ranked], tests) for tests in choices for case in cases),
        ]
    )
    huge = [
        Outliers(
            case, rows, share, top.rows, {m.key: v for m, v in zip(metrics, values, strict=True)}
        )
        for (case, _, share), top, (rows, values) in zip(material, worst, states, strict=False)
    ]
    rest = states[len(material) :]
    flips = (
        _flip(ranked, order, rest[at][0], {c.model: rest[at + c.index][1][0] for c in cases})
        for at in range(0, len(rest), len(cases))
    )
    return huge, max(filter(None, flips), key=lambda flip: flip.importance, default=None)


def _stand_apart(case: DiagnosedModel, test: _Test) -> Steps[bool]:
    """Where most actual values are 0, the tail is that of the other rows."""
    data = case.data.through(_not_zero) if mostly_zero(case.sample.actual) else case.data
    sample = data.sample()
    if test.yardstick:  # the suspects must not raise the usual miss
        others = sample.where(~np.isin(np.arange(len(sample)), test.rows(sample)))
        test = replace(test, yardstick=Yardstick.of(others))
    drawn = np.sort(test.relative_misses(sample))
    least = drawn[-tails.LARGEST :][0]
    top, rows = yield data.ask(largest(test.relative_misses, tails.LARGEST, least), len)
    return tails.stand_apart(top.values, drawn, rows)


def _not_zero(batch: Batch) -> Batch:
    return batch.where(batch.actual != 0)


def _without(
    case: DiagnosedModel, metrics: Sequence[Metric], tests: list[_Test]
) -> Steps[tuple[int, list[float | None]]]:
    """How many rows pass any of the tests, and the metrics of the others."""
    data = case.data.through(partial(_others, tuple(tests), case.index))

    (rows,), found = yield from together([answers(data.ask(len)), measure(data, metrics)])
    return data.size - rows, [None if own.undefined else own.value for own in found]


def _others(tests: tuple[_Test, ...], model: int, batch: Batch) -> Batch:
    block, keep = batch.block, np.ones(len(batch), bool)
    for test in tests:

        def rows(test: _Test = test) -> Indices:
            return test.rows(batch if test.model == model else block.batch(test.model))

        keep[block.shared(test, rows)] = False
    return batch.where(keep)


def _flip(
    metric: Metric, ranked: list[str], rows: int, values: dict[str, float | None]
) -> Finding | None:
    order = best_first(metric, {m: math.nan if v is None else v for m, v in values.items()})
    for place, (before, after) in enumerate(zip(ranked, order, strict=False)):
        if values[before] != values[after]:
            numbers = {"rows": rows, "metric": metric.key, "order": order, "without": values}
            importance = 1.0 if place == 0 else 0.05
            return fragile_ranking.found(after, numbers | {"overtaken": before}, importance)
    return None
