"""The rows that are held out to judge a correction."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from offby.analyses.measured.overall import Overall
from offby.array_types import Indices, Mask
from offby.scan.batch import Batch


@dataclass(frozen=True, eq=False)
class Folds:
    """Each is made of the units behind the intervals, so clusters and times stay whole."""

    units: Indices
    codes: Indices
    forward: bool

    @classmethod
    def of(cls, overall: Overall, rows: Batch, count: int) -> "Folds":
        """`rows` are some or all of the sample."""
        layout = replace(overall.units, rows=len(overall.sample()))
        units = layout(rows).codes
        lines, columns = np.divmod(units, layout.shape[1])
        if (layout.timeline or overall.dependence.shown) and np.ptp(lines):
            sizes = np.bincount(lines)
            codes = ((sizes.cumsum() - sizes / 2) * count // len(rows)).astype(np.intp)[lines]
            return cls(units, codes, True)
        in_turn = columns if np.ptp(columns) else lines if np.ptp(lines) else np.arange(len(rows))
        codes = in_turn % count
        return cls(units, codes if np.ptp(codes) else (in_turn > in_turn.min()) + 0, False)

    @property
    def judged(self) -> Mask:
        """In time, the first fold has no past to learn from."""
        judged: Mask = self.codes >= self.codes.min() + self.forward
        return judged

    def __iter__(self) -> Iterator[tuple[Mask, Mask]]:
        """The rows to fit on, and the rows held out."""
        for code in np.flatnonzero(np.bincount(self.codes[self.judged])):
            yield self.codes < code if self.forward else self.codes != code, self.codes == code
