"""Which of a model's misses, or absolute errors, are huge, and so may prove to be outliers."""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from offby.analyses.measured.yardstick import Yardstick
from offby.array_types import Floats, Indices
from offby.metrics.terms import absolute_error
from offby.scan.batch import Batch, mostly_zero
from offby.scan.queries import ModelRows, Steps
from offby.scan.selection import Bracket

_FAR_OUT = 4  # times the nine-in-ten miss: 6.6 standard deviations of normal errors
_FAR_FROM_MEDIAN = 10  # the same distance, for normal errors
_FEW_ROWS = 30
_PAST_USUAL = 6  # times the usual miss at that size
_ROWS_FOR_A_YARDSTICK = 200
_LARGEST_HANDFUL = 10_000  # rows
_HELD_BY_A_HANDFUL = 0.9  # of the huge misses' squared error


@dataclass(frozen=True)
class HugeMissRule:
    """The rule for which of one model's misses are huge.

    A miss must reach `least` and, with a yardstick, be far above the usual miss at that size: an
    ordinary miss on a large value is not huge.
    """

    model: int  # its place in the schema
    least: float
    yardstick: Yardstick | None

    def rows(self, batch: Batch) -> Indices:
        """The places in a batch of the rows with huge misses."""
        rows = np.flatnonzero(batch[absolute_error] >= self.least)
        if self.yardstick is None or len(rows) == 0:
            return rows
        return rows[self._over_usual(batch.actual[rows], batch.predicted[rows]) > _PAST_USUAL]

    def squares(self, batch: Batch) -> Floats:
        """What each huge miss adds to the squared error, in squares of `least`; 0 elsewhere."""
        rows, squares = self.rows(batch), np.zeros(len(batch))
        squares[rows] = np.square(batch[absolute_error][rows] / self.least)
        return batch.weighted(squares)

    def relative_misses(self, batch: Batch) -> Floats:
        """Every row's miss over the usual one at its size, on which the tail is tested."""
        return self._over_usual(batch.actual, batch.predicted)

    def _over_usual(self, actual: Floats, predicted: Floats) -> Floats:
        """Each miss over the usual one at that size or, without a yardstick, as it is.

        Either value may be the wild one, so the size is that of the smaller.
        """
        smaller = np.where(np.abs(actual) < np.abs(predicted), actual, predicted)
        usual = self.yardstick.miss_at(smaller) if self.yardstick else 1
        return np.nan_to_num(np.abs(actual - predicted) / usual)


@dataclass(frozen=True)
class HugeMisses:
    """A tally of the rows that a rule picks. Squares are in units of the rule's `least`."""

    rule: HugeMissRule
    count: int
    total_square: float  # weighted
    largest: Floats  # two lines: the largest misses, in no order, and their weighted squares

    def __add__(self, other: "HugeMisses") -> "HugeMisses":
        """The tally of both sets of rows. It keeps a bounded number of the largest misses."""
        largest = np.hstack([self.largest, other.largest])
        if largest.shape[1] > 2 * _LARGEST_HANDFUL:
            largest = largest[:, np.argsort(-largest[0], kind="stable")[:_LARGEST_HANDFUL]]
        total_square = self.total_square + other.total_square
        return HugeMisses(self.rule, self.count + other.count, total_square, largest)


def gather_huge_misses(model_rows: ModelRows) -> Steps[HugeMisses | None]:
    """A model's huge misses, if any. The sample sets the bar, so no earlier pass is needed."""
    sample = model_rows.sample()
    is_mostly_zero = mostly_zero(sample.actual)
    if is_mostly_zero:  # as with insurance claims, each value that is not 0 is a large miss
        sample = sample.where(sample.actual != 0)
    median, nine_in_ten = Bracket(absolute_error)(sample).quantiles([0.5, 0.9])
    bar = _FAR_OUT * nine_in_ten
    if model_rows.size < _FEW_ROWS and median > 0:  # a tenth of them may be the outliers
        bar = min(bar, _FAR_FROM_MEDIAN * median)
    if not 0 < bar < math.inf:
        return None
    has_yardstick = model_rows.size >= _ROWS_FOR_A_YARDSTICK and not is_mostly_zero
    rule = HugeMissRule(
        model_rows.model,
        least=math.nextafter(bar, math.inf),  # a miss must be over the bar
        yardstick=Yardstick.of(sample) if has_yardstick else None,
    )
    huge = yield from model_rows.summarise(partial(_tally_huge_misses, rule, bar))
    return _narrowed_to_a_handful(huge, bar) if huge.count else None


def _tally_huge_misses(rule: HugeMissRule, bar: float, batch: Batch) -> HugeMisses:
    """A batch's huge misses. They are squared in units of the `bar`, which guards from overflow."""
    rows = rule.rows(batch)
    misses = batch[absolute_error][rows]
    squares = np.square(misses / bar) * (1 if batch.weight is None else batch.weight[rows])
    return HugeMisses(rule, len(rows), squares.sum(), np.array([misses, squares]))


def _narrowed_to_a_handful(huge: HugeMisses, bar: float) -> HugeMisses:
    """The handful of huge misses that dwarf all the others, as they are the story; or else all.

    A handful is at most a tenth of them, and gets a stricter rule that picks it alone.
    """
    misses, squares = huge.largest[:, np.argsort(-huge.largest[0], kind="stable")]
    handful = int(squares.cumsum().searchsorted(_HELD_BY_A_HANDFUL * huge.total_square)) + 1
    if handful > min(huge.count / 10, len(misses), _LARGEST_HANDFUL):
        return huge
    least = misses[handful - 1]
    is_in_handful = misses >= least
    return HugeMisses(
        replace(huge.rule, least=least),
        count=int(is_in_handful.sum()),
        total_square=squares[is_in_handful].sum() * (bar / least) ** 2,
        largest=huge.largest,
    )
