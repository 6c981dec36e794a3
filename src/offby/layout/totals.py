"""Rule 5, for totals: their rows are labelled as such, and every row so labelled adds up."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from offby import names
from offby.errors import listed
from offby.layout.evidence import Census, RowEvidence, SumCheck, Supposition
from offby.layout.hierarchy import parents_among
from offby.layout.marks import Strength, TotalMark, marks_among
from offby.layout.shares import Share, rows_with
from offby.layout.sides import overlaps
from offby.layout.unlabelled import FEWEST_ADDED, SURELY_ADDED, WAY_OUT
from offby.results.layout import Totals
from offby.wording import MISSING

_MOST_KEYS_TRIED = 6
_FEWEST_LEVELLED = 20  # rows
_NO_SUMS = "are labelled like totals rows, but do not add up the other rows"
_NO_LABELS = "add up the other rows, but are not labelled as totals"


@dataclass(frozen=True)
class Summing:
    """What one column's labels show."""

    totals: Totals | None = None
    is_hierarchy: bool = False
    question: str | None = None


class TotalsRules:
    """`labels` may mark totals. A total has the `dates`, and perhaps `structure`, of its rows."""

    def __init__(
        self,
        rows: RowEvidence,
        labels: list[str],
        dates: list[str],
        structure: list[str],
        series: str | None,
    ) -> None:
        self.rows, self.series = rows, series
        self._labels, self._dates, self._structure = labels, dates, structure
        self._blanks = rows.blanks(labels)
        columns = [name for name in labels if rows.kind(name) == "text" or self._blanks[name]]
        self.censuses = rows.census(columns)

    def findings(self) -> Iterator[tuple[str, Summing]]:
        """Column by column, and blanks last, since a total's row is blank in many columns."""
        for column in sorted(self.censuses, key=lambda name: name != self.series):
            finding = self._hierarchy(column) or self._marked(column, self._marks[column])
            yield column, finding
        for column in sorted(self.censuses, key=lambda name: -self._blanks[name]):
            if self._has_weighty_blanks(column):
                marks = [*self._marks[column], TotalMark(MISSING, Strength.LIKELY)]
                yield column, self._marked(column, marks)

    @cached_property
    def _marks(self) -> dict[str, list[TotalMark]]:
        marks = {}
        for column, census in self.censuses.items():
            others = [other.labels for other in self.censuses.values() if other is not census]
            unvalued = set(census.labels.filter(census.valued[:-1] == 0).to_pylist())
            marks[column] = [
                m for m in marks_among(census.labels, others) if m.label not in unvalued
            ]
        return marks

    def _has_weighty_blanks(self, column: str) -> bool:
        if sum(self.rows.file_sizes) - self._blanks[column] < SURELY_ADDED:  # it may be chance
            return False
        marked = [mark.label for mark in self._marks[column]]
        share = Share.of(self.censuses[column], [MISSING], marked)
        return share.may_be_margins or (
            self._is_rolled_up(column) and abs(share.mean_ratio - 1) < 0.2
        )

    def _hierarchy(self, column: str) -> Summing | None:
        census, marks = self.censuses[column], self._marks[column]
        parents: dict[str, list[str] | None] = {}
        if census.is_complete and self.rows.kind(column) == "text":
            parents |= parents_among(census.labels)
        if not parents:
            return None
        tops = [m.label for m in marks if m.strength <= Strength.LIKELY and "/" not in m.label]
        parents |= {label: None for label in tops if label not in parents}
        sums, _ = self._test(Supposition(column, list(parents), list(parents.values())), [], False)
        failed = [label for label in parents if label not in sums]
        is_named = any(m.label in failed and m.strength == Strength.PLAIN for m in marks)
        is_in_part = sums and any(parents[label] is not None for label in failed)
        question = None
        if is_named or is_in_part or Share.of(census, failed, []).is_roughly_a_multiple:
            question = (
                f"{column!r} looks like a hierarchy, but the rows of {listed(failed[:3])} do not "
                "all add up the series under them. Keep one level with --where, or say which "
                "series are parents in a layout: offby inspect --format toml."
            )
        sums += self._unmarked_sums(column, sums) if sums else []
        totals = Totals(column, tuple(sorted(sums)), tuple(sorted(failed))) if sums else None
        return Summing(totals, True, question) if sums or question else None

    def _marked(self, column: str, marks: list[TotalMark]) -> Summing:
        census = self.censuses[column]
        tried = _worth_trying(census, marks)
        sums, means = self._marked_sums(column, tried)
        lone = {m.label for m in tried if rows_with(census, m.label) <= len(self.rows.files)}
        statistics = [m.label for m in tried if m.strength == Strength.STATISTIC]
        if sums:  # beside a total, a Count or an Average is no data either
            sums += [label for label in statistics if label in lone or label in means]
        data = sorted(mark.label for mark in marks if mark.label not in (*sums, MISSING))
        finding = Summing(Totals(column, tuple(sorted(sums)), tuple(data)) if sums else None)

        def asking(labels: list[str], cause: str) -> Summing:
            place = self.rows.place_of(column, labels[0])
            rows = f"The rows where {column!r} is {listed(labels[:3])}, as at {place},"
            return replace(finding, question=f"{rows} {cause}. {WAY_OUT}")

        failed = [m for m in tried if m.label not in sums and m.strength != Strength.STATISTIC]
        plain = [mark.label for mark in failed if mark.strength == Strength.PLAIN]
        named = [mark.label for mark in failed if mark.label != MISSING]
        blanks = Share.of(census, [MISSING], sums)
        is_lone = lone.intersection(plain) and column != self.series
        is_no_data = any(map(self._is_never_data, plain))
        if plain and (sums or is_lone or is_no_data or Share.of(census, plain, sums).is_larger):
            return asking(plain, _NO_SUMS)
        likely = [
            mark.label for mark in failed if mark.label in named and mark.strength < Strength.FAINT
        ]
        if (
            Share.of(census, likely, sums).outweighs
            or Share.of(census, named, sums).is_roughly_a_multiple
        ):
            return asking(named, _NO_SUMS)
        if len(named) < len(failed) and blanks.is_a_multiple and blanks.stands_out:
            return asking([MISSING], _NO_LABELS)
        are_few = 3 * rows_with(census, MISSING) < census.rows.sum()
        if len(named) < len(failed) and blanks.outweighs and are_few:
            return asking([MISSING], "outweigh the other rows, as totals would")
        if means and not sums and not self._repeats_the_cases(column):
            return asking(means, "hold the mean of other rows")
        margins = [m.label for m in failed if m.label in lone and len(names.words(m.label)) == 1]
        if margins and not sums and (margins != [MISSING] or self._is_rolled_up(column)):
            return asking(margins, "are labelled like a summary of the other rows")
        figures = [m.label for m in marks if m.strength == Strength.STATISTIC]
        figures = [own for own in figures if rows_with(census, own) == len(names.words(own)) == 1]
        if len(figures) >= FEWEST_ADDED and not sums:
            return asking(figures, "are labelled like a summary of the other rows")
        if not sums and (unmarked := self._unmarked_sums(column, [], surely=False)):
            cause = "add up the other rows, or each of their levels, but are not labelled as totals"
            return asking(unmarked, cause)
        if not sums and (levels := _levels_among(census)):
            question = (
                f"Each of {listed(levels)} in {column!r} adds up to the same total, as the levels "
                f"of a hierarchy do. Keep one, as with --where {column}={levels[0]}."
            )
            return replace(finding, question=question)
        return finding

    def _is_rolled_up(self, column: str) -> bool:
        """Whether it has one blank, and another column one for each of its labels, as in ROLLUP."""
        labels = len(self.censuses[column].labels)
        return self._blanks[column] == 1 and labels > 2 and labels in self._blanks.values()

    def _repeats_the_cases(self, column: str) -> bool:
        """As a column of models does. Each of its rows is then the mean of the others."""
        return overlaps(self.rows, [column], [((), True)])[column].bears_out_a_name

    def _is_never_data(self, label: str) -> bool:
        """A brand may be called Total, but not Subtotal, and not in two columns."""
        columns = sum(any(mark.label == label for mark in own) for own in self._marks.values())
        return columns > 1 or names.says(label, frozenset(["grand", "sub", "subtotal"]))

    def _marked_sums(self, column: str, marks: list[TotalMark]) -> tuple[list[str], list[str]]:
        """The labels whose rows are sums, and those whose rows are means.

        A faint mark may be data that the totals take in, so the faintest are given up first.
        """
        sums: list[str] = []
        means: list[str] = []
        for faintest in sorted({mark.strength for mark in marks}, reverse=True):
            held = [mark for mark in marks if mark.strength <= faintest]
            members = [[mark.member] if mark.member else None for mark in held]
            supposed = Supposition(column, [mark.label for mark in held], members)
            statistics = [mark.label for mark in held if mark.strength == Strength.STATISTIC]
            are_sums, are_means = self._test(supposed, statistics, True)
            may_be_means = (m for m in held if m.is_a_mean or m.strength <= Strength.LIKELY)
            means += [mark.label for mark in may_be_means if mark.label in are_means]
            sums = max(sums, are_sums, key=len)
            if len(sums) >= len(held) - len(statistics):
                break
        return sums, means

    def _test(
        self, supposed: Supposition, statistics: list[str], in_place: bool
    ) -> tuple[list[str], list[str]]:
        """The labels whose rows all are sums, as no `statistics` are; and those of means."""
        labels = np.array(supposed.labels, object)
        is_wanted = ~np.isin(labels, statistics)
        are_sums, are_means = np.zeros((2, len(labels)), bool)
        for check in self._checks(supposed, in_place):
            # A total of totals has nothing to add up under its keys, and goes with the others.
            is_checked = check.checked >= np.maximum(check.unchecked, 1)
            fits = is_checked & (check.not_sums == 0) & is_wanted
            are_sums |= fits & check.proofs[fits].any()
            are_means |= is_checked & (check.not_means == 0) & (check.not_sums > 0)
            if are_sums[is_wanted].all() and (is_wanted.any() or are_means.any()):
                break
        return labels[are_sums].tolist(), labels[are_means].tolist()

    def _checks(self, supposed: Supposition, in_place: bool) -> Iterator[SumCheck]:
        """Under each set of keys that the totals may share with their rows, and then in place."""
        others = [name for name in self._labels if name != supposed.column]
        filled = self.rows.filled(supposed, others) if others else []
        dates, structure = (
            [n for n in filled if n in own] for own in (self._dates, self._structure)
        )
        further = [name for name in filled if name not in structure]
        key_sets = [
            structure,
            filled,
            dates,
            *([*structure, n] for n in further[:_MOST_KEYS_TRIED]),
        ]
        key_sets += [[*dates, name] for name in filled[:_MOST_KEYS_TRIED] if name not in dates]
        for number, keys in enumerate(dict.fromkeys(tuple(sorted(own)) for own in [*key_sets, []])):
            yield self.rows.sums_by_key(supposed, keys)
            if in_place and number == 0:
                yield self.rows.sums_in_place(supposed)

    def _unmarked_sums(self, column: str, known: list[str], surely: bool = True) -> list[str]:
        """A label such as US, whose rows add up all but the `known` totals.

        Unless `surely`, most of its rows will do, and the others may be of several levels.
        """
        census = self.censuses[column]
        is_data = ~census.among(known)[:-1]
        if not census.is_complete or is_data.sum() < FEWEST_ADDED:
            return []
        sums = census.sums[:-1]
        for times in (1,) if surely else (1, 2, 3):
            gaps = np.where(is_data, abs((times + 1) * sums - sums[is_data].sum()), np.inf)
            best = int(gaps.argmin())
            is_near = gaps[best] < (0.05 if times == 1 else 0.005) * abs(sums[best])
            if census.rows[best] < 2 or is_data.sum() <= 2 * times or not is_near:
                continue
            label = census.labels[best].as_py()
            members = census.labels.filter(~census.among([*known, label])[:-1]).to_pylist()
            supposed = Supposition(column, [label], [members], times)
            if surely:
                return self._test(supposed, [], False)[0]
            if any(2 * own.proofs[0] > own.checked[0] for own in self._checks(supposed, False)):
                return [label]
        return []


def _levels_among(census: Census) -> list[str]:
    """The labels, finest first, if each has the same sum from another number of rows."""
    rows, sums = census.valued[:-1], census.sums[:-1]
    if (
        not census.is_complete
        or len(set(rows)) < max(len(rows), 2)
        or rows.sum() < _FEWEST_LEVELLED
    ):
        return []
    are_equal = np.ptp(sums) < 1e-5 * abs(sums).min() and rows.max() >= 1.5 * rows.min()
    return list(census.labels.take(np.argsort(-rows)).to_pylist()) if are_equal else []


def _worth_trying(census: Census, marks: list[TotalMark]) -> list[TotalMark]:
    """A faint mark such as Total Wine needs a surer one beside it, or rows that stand out."""
    share = Share.of(census, [m.label for m in marks if m.strength == Strength.FAINT], [])
    if any(m.strength < Strength.FAINT for m in marks) or share.is_larger or share.is_a_multiple:
        return marks
    return [mark for mark in marks if mark.is_a_mean]
