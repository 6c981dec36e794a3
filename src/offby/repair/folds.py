"""Folds of cross-validation, so that a correction is judged on rows that it was not fitted to."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from offby.analyses.measured.overall import MeasuredStudy
from offby.array_types import Indices, Mask
from offby.scan.batch import Batch


class FoldSplit(NamedTuple):
    """One round of cross-validation: the rows to fit on, and those held out to judge that fit."""

    training: Batch  # the rows of `is_training`
    is_training: Mask
    is_held_out: Mask


@dataclass(frozen=True, eq=False)
class Folds:
    """Each row's fold. Folds are made of the intervals' units, so clusters and times stay whole."""

    codes: Indices
    is_forward: bool  # whether they are in order of time, and each is fitted to earlier ones alone

    @classmethod
    def of(cls, overall: MeasuredStudy, rows: Batch, count: int) -> "Folds":
        """At most `count` folds of the sample's `rows`.

        They are stretches of about equal size where the rows are in time. Otherwise the clusters,
        the runs of rows or the rows themselves are dealt out in turn.
        """
        units = replace(overall.units, rows=len(overall.sample()))
        lines, columns = np.divmod(units(rows).codes, units.shape[1])
        if (units.timeline or overall.dependence.is_shown) and np.ptp(lines):
            line_sizes = np.bincount(lines)
            middle_rows = line_sizes.cumsum() - line_sizes / 2
            fold_of_line = (middle_rows * count // len(rows)).astype(np.intp)
            return cls(fold_of_line[lines], is_forward=True)

        if np.ptp(columns):
            dealt = columns
        elif np.ptp(lines):
            dealt = lines
        else:
            dealt = np.arange(len(rows))
        codes = dealt % count
        if not np.ptp(codes):  # all fell in one fold, so the first is set against the rest
            codes = (dealt > dealt.min()).astype(np.intp)
        return cls(codes, is_forward=False)

    @property
    def is_judged(self) -> Mask:
        """Whether each row is ever held out. In time, the first fold has no past to learn from."""
        first_judged = self.codes.min() + 1 if self.is_forward else self.codes.min()
        is_judged: Mask = self.codes >= first_judged
        return is_judged

    def splits(self, rows: Batch) -> list[FoldSplit]:
        """A split of the rows for each fold that is held out."""
        splits = []
        for fold in np.flatnonzero(np.bincount(self.codes[self.is_judged])):
            is_training = self.codes < fold if self.is_forward else self.codes != fold
            splits.append(FoldSplit(rows.where(is_training), is_training, self.codes == fold))
        return splits
