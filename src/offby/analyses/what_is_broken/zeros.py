"""Exact zeros on one side while the other is far from zero: a gap filled with 0.

The two sides are the actual values and the predictions.
"""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from offby.analyses.how_far.worst_rows import row_in_words
from offby.analyses.measured.model import DiagnosedModel
from offby.analyses.what_is_broken.breakage import URGENT
from offby.array_types import Floats, Indices
from offby.claims.pipeline import zero_run
from offby.engine.parts import numbers_in
from offby.engine.store import ROW
from offby.metrics.definition import Rows
from offby.metrics.terms import absolute_error
from offby.predictions import Predictions
from offby.results import Finding
from offby.scan.batch import Batch
from offby.scan.queries import ModelRows, Steps
from offby.scan.totals import count

_FAR_FROM_ZERO = 2  # times the MAE of the other rows
_SUSPECT_SHARE = 0.9  # of the zeros
_LONG_RUN = 20  # rows


class FilledZeros(NamedTuple):
    """The finding that gaps were filled with 0, and where the longest run of such rows starts."""

    finding: Finding
    position: int  # among the scored rows


class _RowRun(NamedTuple):
    """Some rows that follow one another."""

    start: int  # the position of the first
    length: int


@dataclass(frozen=True)
class _ZeroTally:
    """The zeros on one side of some rows. A zero is suspect where the other side is far from 0."""

    zeros: int
    suspects: int
    total_miss: float  # of the suspects: the sum of the other side's sizes
    # Of the suspects: the longest, and the first and last, which neighbouring blocks may extend.
    runs: list[_RowRun]

    def __add__(self, later: "_ZeroTally") -> "_ZeroTally":
        """The tally of these rows and the next, with a run that spans the two made one."""
        runs = self.runs + later.runs
        if self.runs and later.runs:
            last, following = self.runs[-1], later.runs[0]
            if last.start + last.length == following.start:
                spanning = _RowRun(last.start, last.length + following.length)
                runs = [*self.runs[:-1], spanning, *later.runs[1:]]
        if runs:
            runs = sorted({runs[0], max(runs, key=lambda run: run.length), runs[-1]})
        return _ZeroTally(
            zeros=self.zeros + later.zeros,
            suspects=self.suspects + later.suspects,
            total_miss=self.total_miss + later.total_miss,
            runs=runs,
        )


def count_zeros(model_rows: ModelRows, *, in_actuals: bool) -> Steps[int]:
    """How many of the actual values, or else of the model's predictions, are exactly 0.

    It is cheap enough for the first pass, and mostly spares `find_zeros` a query.
    """
    zeros = yield from model_rows.summarise(count(lambda rows: _side(rows, in_actuals) == 0))
    return int(zeros)


def find_zeros(model: DiagnosedModel, zeros: int, *, in_actuals: bool) -> Steps[FilledZeros | None]:
    """The `zero-run` finding about the actual values, or else about a model's predictions.

    `zeros` is from `count_zeros`.
    """
    if zeros < zero_run.threshold:
        return None
    others = model.sample.where(_side(model.sample, in_actuals) != 0)
    bar = _FAR_FROM_ZERO * others.mean(others[absolute_error]) if len(others) else 0
    tally = yield from model.rows.summarise(partial(_tally_zeros, in_actuals, bar))
    if tally.suspects < zero_run.threshold:
        return None
    longest = max(tally.runs, key=lambda run: run.length)
    # Where zeros are part of life, as in sparse demand, only a long run is suspect.
    if tally.suspects < _SUSPECT_SHARE * tally.zeros and longest.length < _LONG_RUN:
        return None

    blamed = None if in_actuals else model.name
    first_row, place = _locate(model.overall.predictions, longest.start, blamed)
    numbers = {
        "rows": tally.suspects,
        "longest_run": longest.length,
        "first_row": first_row,
        "place": place,
        "other_side": float(tally.total_miss / tally.suspects),
    }
    return FilledZeros(zero_run.finding(blamed, numbers, URGENT / 2), longest.start)


def _side(rows: Rows, in_actuals: bool) -> Floats:
    """The values in which zeros are sought: the actual ones, or else the predictions."""
    return rows.actual if in_actuals else rows.predicted


def _tally_zeros(in_actuals: bool, bar: float, batch: Batch) -> _ZeroTally:
    """A batch's zeros on one side, of which those with an absolute error over `bar` are suspect."""
    zeros = np.flatnonzero(_side(batch, in_actuals) == 0)
    misses = batch[absolute_error][zeros] if len(zeros) else np.empty(0)
    is_suspect = misses > bar
    positions = batch.block.positions_of(zeros[is_suspect])
    if len(positions) == 0:
        return _ZeroTally(len(zeros), suspects=0, total_miss=0, runs=[])
    return _ZeroTally(
        len(zeros),
        suspects=len(positions),
        total_miss=misses[is_suspect].sum(),
        runs=_runs_to_keep(positions),
    )


def _runs_to_keep(positions: Indices) -> list[_RowRun]:
    """The first, the longest and the last run of consecutive numbers in some rising positions."""
    # No position is next to −2, so both ends count as edges.
    edges = np.flatnonzero(np.diff(positions, prepend=-2, append=-2) != 1)
    lengths = np.diff(edges)
    kept = sorted({0, int(lengths.argmax()), len(lengths) - 1})
    return [_RowRun(int(positions[edges[run]]), int(lengths[run])) for run in kept]


def _locate(predictions: Predictions, position: int, model: str | None) -> tuple[int, str]:
    """A scored row's number in the input, and words that lead a reader to it.

    They lead to a `model`'s prediction or, for None, to the actual value.
    """
    part = predictions.store.take(np.array([position]))
    row = int(numbers_in(part, ROW)[0])
    labels = {column: texts[0] for column, texts in predictions.labels(part).items()}
    return row, row_in_words(predictions, labels, predictions.place(row, model)).removeprefix("at ")
