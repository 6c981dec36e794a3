"""The arrays that scoring a block of segments gives, and how those of all blocks are joined."""

from typing import NamedTuple

import numpy as np

from offby.array_types import Floats, Indices, Numbers, Objects


class IntervalFigures(NamedTuple):
    """The confidence intervals of some metrics. Each array is by segment, model and metric."""

    low: Floats
    high: Floats
    note: Objects  # why an interval is missing or doubtful, or None


class GapFigures(NamedTuple):
    """Some models' differences from a baseline, named as the fields of a `SegmentComparison`.

    Each array is by segment, compared model and metric, of which there is one.
    """

    difference: Floats
    low: Floats
    high: Floats
    relative_difference: Floats
    verdict: Objects

    def of_model(self, model: int) -> "GapFigures":
        """One compared model's figures by segment. They are views, so to write changes these."""
        arrays: tuple[Numbers, ...] = self
        return GapFigures(*(array[:, model, 0] for array in arrays))


class SegmentFigures(NamedTuple):
    """All that is measured in some segments of a key. Every array is first by segment."""

    codes: Indices
    weight: Floats  # the total of each segment's rows
    values: Floats  # then by model and metric
    intervals: IntervalFigures | None  # None where no metric is shown
    gaps: GapFigures | None  # None where no models are compared
    ratios: Floats | None = None  # then by compared model, and by array of `Ratios`

    def arrays(self) -> list[Numbers]:
        """Every array of figures, in an order that is the same for all the blocks of a key."""
        arrays: list[Numbers] = [self.weight, self.values]
        arrays += self.intervals or ()
        arrays += self.gaps or ()
        return arrays if self.ratios is None else [*arrays, self.ratios]

    def blank_for(self, codes: Indices) -> "SegmentFigures":
        """Figures of the same kinds for other segments, with arrays that are yet to be filled."""

        def blank(array: Numbers) -> Numbers:
            return np.empty((len(codes), *array.shape[1:]), array.dtype)

        return SegmentFigures(
            codes,
            weight=blank(self.weight),
            values=blank(self.values),
            intervals=IntervalFigures(*map(blank, self.intervals)) if self.intervals else None,
            gaps=GapFigures(*map(blank, self.gaps)) if self.gaps else None,
            ratios=None if self.ratios is None else blank(self.ratios),
        )


def join_pieces(pieces: list[SegmentFigures], sizes: Indices) -> SegmentFigures:
    """The figures of every segment that has rows, in the order of their codes.

    `sizes` are the rows of each of the key's codes. It empties `pieces`, so that each is freed
    once it is copied.
    """
    whole = pieces[0].blank_for(np.flatnonzero(sizes))
    place_of_code = np.cumsum(sizes > 0) - 1
    while pieces:
        piece = pieces.pop()
        places = place_of_code[piece.codes]
        for target, source in zip(whole.arrays(), piece.arrays(), strict=True):
            target[places] = source
    return whole
