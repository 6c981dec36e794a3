"""Exact zeros on one side while the other is far from zero: a gap filled with 0."""

from dataclasses import dataclass

import numpy as np

from offby.analyses.how_far.profile import named
from offby.analyses.measured.model import DiagnosedModel
from offby.analyses.what_is_broken.breakage import URGENT
from offby.claims.pipeline import zero_run
from offby.engine.store import ROW
from offby.metrics.terms import absolute_error
from offby.results import Finding
from offby.scan.batch import Batch
from offby.scan.queries import ModelRows, Steps
from offby.scan.totals import count

_SUSPECT_SHARE = 0.9
_LONG_RUN = 20

Run = tuple[int, int]  # its first position, and its length


@dataclass(frozen=True)
class _Zeros:
    """`runs` keeps the longest, and the first and last, which neighbouring blocks may extend."""

    zeros: int
    far: int  # of those, the rows where the other side is far from 0
    other_size: float  # summed over them
    runs: list[Run]

    def __add__(self, later: "_Zeros") -> "_Zeros":
        runs = self.runs + later.runs
        if self.runs and later.runs and sum(self.runs[-1]) == later.runs[0][0]:
            both = (self.runs[-1][0], self.runs[-1][1] + later.runs[0][1])
            runs = [*self.runs[:-1], both, *later.runs[1:]]
        runs = runs and sorted({runs[0], max(runs, key=lambda run: run[1]), runs[-1]})
        sums = self.zeros + later.zeros, self.far + later.far, self.other_size + later.other_size
        return _Zeros(*sums, runs)


def count_zeros(data: ModelRows, in_actuals: bool) -> Steps[int]:
    """How many of the actual values, or else of the model's predictions, are exactly 0."""
    (zeros,) = yield data.ask(
        count(lambda rows: (rows.actual if in_actuals else rows.predicted) == 0)
    )
    return int(zeros)


def find_zeros(
    case: DiagnosedModel, in_actuals: bool, zeros: int
) -> Steps[tuple[Finding, int] | None]:
    """With the position where the longest run starts. `zeros` is from `count_zeros`."""
    if zeros < zero_run.least:
        return None

    def side(batch: Batch) -> np.ndarray:
        return batch.actual if in_actuals else batch.predicted

    others = case.sample.where(side(case.sample) != 0)
    bar = 2 * others.mean(others[absolute_error]) if len(others) else 0

    def far_off(batch: Batch) -> _Zeros:
        zeros = np.flatnonzero(side(batch) == 0)
        sizes = batch[absolute_error][zeros] if len(zeros) else np.empty(0)
        rows = batch.block.positions_of(zeros[sizes > bar])
        if len(rows) == 0:
            return _Zeros(len(zeros), 0, 0, [])
        edges = np.flatnonzero(np.diff(rows, prepend=-2, append=-2) != 1)
        lengths = np.diff(edges)
        kept = sorted({0, int(lengths.argmax()), len(lengths) - 1})
        runs = [(int(rows[edges[i]]), int(lengths[i])) for i in kept]
        return _Zeros(len(zeros), len(rows), sizes[sizes > bar].sum(), runs)

    (found,) = yield case.data.ask(far_off)
    if found.far < zero_run.least:
        return None
    position, longest = max(found.runs, key=lambda run: run[1])
    # Where zeros are part of life, as in sparse demand, only a long run is suspect.
    if found.far < _SUSPECT_SHARE * found.zeros and longest < _LONG_RUN:
        return None
    predictions, model = case.overall.predictions, None if in_actuals else case.model
    part = predictions.store.take(np.array([position]))
    first_row, labels = (
        int(part[ROW][0]),
        {c: own[0] for c, own in predictions.labels(part).items()},
    )
    place = named(predictions, labels, predictions.place(first_row, model)).removeprefix("at ")
    numbers = {"rows": found.far, "longest_run": longest, "first_row": first_row, "place": place}
    numbers["other_side"] = float(found.other_size / found.far)
    return zero_run.found(model, numbers, URGENT / 2), position
