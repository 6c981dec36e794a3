"""The second witness for totals: whether the rows with some labels really add up other rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from offby.layout.evidence import Census, RowEvidence, SumCheck, Supposition, label_texts
from offby.layout.marks import Strength, TotalMark
from offby.layout.unlabelled import FEWEST_ADDED

_MOST_KEYS_TRIED = 6  # further columns, each of which costs a pass
_MOST_LEVELS = 3  # of a hierarchy, under an unmarked total
# How near a label's sum must come to the others', to be worth a test of its rows.
_NEAR_THE_SUM, _NEAR_A_LEVEL = 0.05, 0.005


class SummaryLabels(NamedTuple):
    """The labels whose rows all proved to be sums of other rows, and those that proved means."""

    sums: list[str]
    means: list[str]


@dataclass(frozen=True)
class SumTester:
    """Tests supposed totals against the rows that they would add up."""

    rows: RowEvidence
    labels: list[str]  # the columns in which a total may have the same label as its rows
    dates: list[str]  # those of them in which it most likely has
    structure: list[str]  # the dates, and any series, models and repeats

    def test(
        self, supposed: Supposition, statistics: Sequence[str] = (), in_place: bool = False
    ) -> SummaryLabels:
        """Which of the supposed labels have rows that are all sums, and which all means.

        Labels among `statistics`, such as Average, never count as sums. With `in_place`, a total
        may also add up the rows above or below it.
        """
        labels = np.array(supposed.labels, object)
        may_be_sums = ~np.isin(labels, statistics)
        are_sums, are_means = np.zeros((2, len(labels)), bool)
        for check in self._checks(supposed, in_place):
            # A total of totals has nothing to add up under its keys, and goes with the others.
            is_checked = check.checked >= np.maximum(check.unchecked, 1)
            add_up = is_checked & (check.not_sums == 0) & may_be_sums
            are_sums |= add_up & check.proofs[add_up].any()
            are_means |= is_checked & (check.not_means == 0) & (check.not_sums > 0)
            if are_sums[may_be_sums].all() and (may_be_sums.any() or are_means.any()):
                break
        return SummaryLabels(sums=labels[are_sums].tolist(), means=labels[are_means].tolist())

    def _checks(self, supposed: Supposition, in_place: bool) -> Iterator[SumCheck]:
        """A check for each way to find a total's rows: by each set of keys, and perhaps in place.

        Each costs a pass, so they are made one at a time, with the likeliest first.
        """
        likeliest, *other_key_sets = self._key_sets(supposed)
        yield self.rows.sums_by_key(supposed, likeliest)
        if in_place:
            yield self.rows.sums_in_place(supposed)
        for keys in other_key_sets:
            yield self.rows.sums_by_key(supposed, keys)

    def _key_sets(self, supposed: Supposition) -> list[tuple[str, ...]]:
        """The sets of columns in which the totals may agree with their rows, the likeliest first.

        A column that the totals mostly leave blank is in none. The last resort is no key at all.
        """
        others = [name for name in self.labels if name != supposed.column]
        filled = self.rows.filled(supposed, others) if others else []
        dates = [name for name in filled if name in self.dates]
        structure = [name for name in filled if name in self.structure]
        further = [name for name in filled if name not in structure]
        key_sets = [structure, filled, dates]
        key_sets += [[*structure, name] for name in further[:_MOST_KEYS_TRIED]]
        key_sets += [[*dates, name] for name in filled[:_MOST_KEYS_TRIED] if name not in dates]
        key_sets.append([])
        return list(dict.fromkeys(tuple(sorted(keys)) for keys in key_sets))

    def test_marks(self, column: str, marks: list[TotalMark]) -> SummaryLabels:
        """Which of the labels that are worded like totals have rows of sums, and which of means.

        A faint mark may be data that the totals take in, so the faintest are given up first.
        """
        sums: list[str] = []
        means: list[str] = []
        for faintest in sorted({mark.strength for mark in marks}, reverse=True):
            kept = [mark for mark in marks if mark.strength <= faintest]
            supposed = Supposition(
                column,
                labels=[mark.label for mark in kept],
                members=[[mark.member] if mark.member else None for mark in kept],
            )
            statistics = [mark.label for mark in kept if mark.strength == Strength.STATISTIC]
            proven = self.test(supposed, statistics, in_place=True)
            may_be_means = [m.label for m in kept if m.is_a_mean or m.strength <= Strength.LIKELY]
            means += [label for label in may_be_means if label in proven.means]
            sums = max(sums, proven.sums, key=len)
            if len(sums) >= len(kept) - len(statistics):
                break
        return SummaryLabels(sums, means)

    def proven_unmarked_total(self, column: str, census: Census, totals: list[str]) -> list[str]:
        """The label, such as US, whose rows each add up all but the known `totals`, if one does."""
        supposed = _likeliest_total(column, census, totals, times=1)
        return self.test(supposed).sums if supposed else []

    def suspected_unmarked_total(self, column: str, census: Census) -> str | None:
        """A label most of whose rows add up all the others, or each of their levels, if any."""
        for times in range(1, _MOST_LEVELS + 1):
            supposed = _likeliest_total(column, census, totals=[], times=times)
            if supposed is None:
                continue
            checks = self._checks(supposed, in_place=False)
            if any(2 * check.proofs[0] > check.checked[0] for check in checks):
                return supposed.labels[0]
        return None


def _likeliest_total(
    column: str, census: Census, totals: list[str], times: int
) -> Supposition | None:
    """The supposition that one label is the total of the others, if their sums come near to that.

    The others hold its sum `times` over, once for each level. The known `totals` take no part.
    """
    is_data = ~census.entries_of(totals)[:-1]
    if not census.is_complete or is_data.sum() < FEWEST_ADDED:
        return None
    sums = census.sums[:-1]
    gaps = np.where(is_data, abs((times + 1) * sums - sums[is_data].sum()), np.inf)
    best = int(gaps.argmin())
    is_near = gaps[best] < (_NEAR_THE_SUM if times == 1 else _NEAR_A_LEVEL) * abs(sums[best])
    if census.rows[best] < 2 or is_data.sum() <= 2 * times or not is_near:
        return None
    label = census.labels[best].as_py()
    members = label_texts(census.labels.filter(~census.entries_of([*totals, label])[:-1]))
    return Supposition(column, labels=[label], members=[members], times=times)
