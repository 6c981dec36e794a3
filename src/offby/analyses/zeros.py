"""Exact zeros on one side while the other is far from zero: a gap filled with 0."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from offby.analyses.case import Case
from offby.analyses.pipeline import URGENT
from offby.engine.parts import Part
from offby.results import Finding
from offby.scan.panel import ACTUAL, WEIGHT, predictions
from offby.engine.store import ROW

_FEWEST_ZEROS = 3
_SUSPECT_SHARE = 0.9
_LONG_RUN = 20

Run = tuple[int, int]  # its first row, and its length


@dataclass(frozen=True)
class _Zeros:
    """`runs` keeps the longest, and the first and last, which neighbouring parts may extend."""

    rows: int
    other_size: float  # summed
    runs: list[Run]

    def __add__(self, later: "_Zeros") -> "_Zeros":
        (start, length), (next_start, more) = self.runs[-1], later.runs[0]
        runs = self.runs + later.runs
        if start + length == next_start:
            runs = [*self.runs[:-1], (start, length + more), *later.runs[1:]]
        return _Zeros(self.rows + later.rows, self.other_size + later.other_size, _telling(runs))


def find_zeros(case: Case, place: Callable[[int], str], in_actuals: bool) -> Iterator[Finding]:
    store, sides = case.panel.unsorted or case.panel.store, (ACTUAL, predictions(case.model))
    side, other = sides if in_actuals else sides[::-1]

    def overall(part: Part, _: int) -> np.ndarray:
        zeros, weight = np.flatnonzero(part[side] == 0), part.get(WEIGHT)
        whole = len(part[side]) if weight is None else weight.sum(dtype=np.float64)
        own = len(zeros) if weight is None else weight[zeros].sum(dtype=np.float64)
        return np.array(
            [len(zeros), np.abs(part[other][zeros].astype(np.float64)).sum(), own, whole]
        )

    zeros, other_size, weight, whole = store.fold(overall, np.add)
    if zeros < _FEWEST_ZEROS:
        return
    share = weight / whole
    usual_miss = (case.profile.mae - share * other_size / zeros) / max(1 - share, 1e-9)

    def far_off(part: Part, start: int) -> _Zeros | None:
        at = np.flatnonzero(part[side] == 0)
        sizes = np.abs(part[other][at].astype(np.float64))
        at, sizes = at[sizes > 2 * usual_miss], sizes[sizes > 2 * usual_miss]
        if not len(at):
            return None
        rows = part[ROW][at] if ROW in part else at + start
        edges = np.flatnonzero(np.diff(rows, prepend=-2, append=-2) != 1)
        lengths = np.diff(edges)
        kept = sorted({0, int(lengths.argmax()), len(lengths) - 1})
        return _Zeros(
            len(rows), sizes.sum(), [(int(rows[edges[i]]), int(lengths[i])) for i in kept]
        )

    far = store.fold(far_off, _Zeros.__add__)
    if far is None or far.rows < _FEWEST_ZEROS:
        return
    first_row, longest = max(far.runs, key=lambda run: run[1])
    # Where zeros are part of life, as in sparse demand, only a long run is suspect.
    if far.rows < _SUSPECT_SHARE * zeros and longest < _LONG_RUN:
        return
    where = f"{far.rows:,} consecutive rows" if longest == far.rows else f"{far.rows:,} rows"
    run = f"{'from' if longest == far.rows else 'such as'} {place(first_row)}"
    size = case.amount(float(far.other_size / far.rows))
    text = (
        f"The actual value is exactly 0 in {where}, {run}, where about {size} was predicted"
        if in_actuals
        else f"{case.name} predicts exactly 0 for {where}, {run}, where the actual is about {size}"
    ) + ": check for gaps filled with zeros."
    numbers = {"rows": far.rows, "longest_run": longest, "first_row": first_row}
    yield Finding("zero-run", None if in_actuals else case.model, text, URGENT / 2, numbers)


def _telling(runs: list[Run]) -> list[Run]:
    return sorted({runs[0], max(runs, key=lambda run: run[1]), runs[-1]})
