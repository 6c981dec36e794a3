"""Rule 5, for totals: their rows are labelled as such, and every row so labelled adds up.

A mark is a label that is worded like a total. With only one of the two witnesses, offby asks.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from offby import names
from offby.errors import listed
from offby.layout.adding_up import SumTester
from offby.layout.evidence import BY_ACTUAL, Census, RowEvidence, Supposition, label_texts
from offby.layout.hierarchy import parents_among
from offby.layout.marks import Strength, TotalMark, marks_among
from offby.layout.overlap import overlaps
from offby.layout.shares import Share
from offby.layout.unlabelled import FEWEST_ADDED, SURELY_ADDED, WAY_OUT
from offby.results.layout import Totals
from offby.wording import MISSING

_ROUGHLY_THE_MEAN = 0.2  # a relative gap
_FEWEST_LEVELLED = 20  # rows, for equal sums to show the levels of a hierarchy
_SAME_SUM = 1e-5  # a relative gap
_FINER = 1.5  # times as many rows in the finest level as in the coarsest
_NO_SUMS = "are labelled like totals rows, but do not add up the other rows"
_LIKE_A_SUMMARY = "are labelled like a summary of the other rows"


@dataclass(frozen=True)
class TotalsFinding:
    """What one column's labels show: proven totals, a question, both or neither."""

    column: str
    totals: Totals | None = None
    is_hierarchy: bool = False
    question: str | None = None


class _TestedMarks(NamedTuple):
    """How the marks of one column fared when their rows were added up."""

    column: str
    sums: list[str]  # the labels to leave out as totals
    means: list[str]  # those whose rows are means of others
    failed: list[TotalMark]  # worded like sums, and not proven to be
    lone: set[str]  # of the marks tried, those with no more rows than there are files


class _SuspectLabels(NamedTuple):
    """Labels to ask about, and what is odd about their rows, as the rest of a sentence."""

    labels: list[str]
    cause: str


class TotalsRules:
    """Finds the labels whose rows are totals, which would count the other rows twice."""

    def __init__(
        self,
        rows: RowEvidence,
        labels: list[str],
        dates: list[str],
        structure: list[str],
        series: str | None,
    ) -> None:
        """`labels` may mark totals. A total has its rows' `dates`, and perhaps `structure`."""
        self._rows, self._series = rows, series
        self._tester = SumTester(rows, labels=labels, dates=dates, structure=structure)
        self._blanks = rows.blanks(labels)
        columns = [name for name in labels if rows.kind(name) == "text" or self._blanks[name]]
        self._censuses = rows.census(columns)

    def findings(self) -> Iterator[TotalsFinding]:
        """What each column shows, from the series on, and then what its blanks show.

        Blanks come last, since a total's row is blank in many columns.
        """
        for column in sorted(self._censuses, key=lambda name: name != self._series):
            marks = self._marks[column]
            yield self._hierarchy_finding(column) or self._marks_finding(column, marks)
        for column in sorted(self._censuses, key=lambda name: -self._blanks[name]):
            if self._has_weighty_blanks(column):
                marks = [*self._marks[column], TotalMark(MISSING, Strength.LIKELY)]
                yield self._marks_finding(column, marks)

    @cached_property
    def _marks(self) -> dict[str, list[TotalMark]]:
        """Each column's labels that are worded like totals, and have values to test."""
        by_column = {}
        for column, census in self._censuses.items():
            others = [other.labels for other in self._censuses.values() if other is not census]
            unvalued = set(label_texts(census.labels.filter(census.rows_with_values[:-1] == 0)))
            marks = marks_among(census.labels, others)
            by_column[column] = [mark for mark in marks if mark.label not in unvalued]
        return by_column

    def _has_weighty_blanks(self, column: str) -> bool:
        """Whether the rows that are blank in a column weigh like totals, and so merit a test."""
        if sum(self._rows.file_sizes) - self._blanks[column] < SURELY_ADDED:  # it may be chance
            return False
        marked = [mark.label for mark in self._marks[column]]
        share = Share.of(self._censuses[column], [MISSING], ignored=marked)
        is_near_the_mean = abs(share.mean_ratio - 1) < _ROUGHLY_THE_MEAN
        return share.may_be_margins or (self._is_rolled_up(column) and is_near_the_mean)

    def _hierarchy_finding(self, column: str) -> TotalsFinding | None:
        """The parents among labels such as AU and AU/NSW that add up the series under them.

        It asks if some seem to and others do not. None where the column shows no hierarchy.
        """
        census, marks = self._censuses[column], self._marks[column]
        if not census.is_complete or self._rows.kind(column) != "text":
            return None
        members: dict[str, list[str] | None] = dict(parents_among(census.labels))
        if not members:
            return None
        for mark in marks:
            if mark.strength <= Strength.LIKELY and "/" not in mark.label:
                members.setdefault(mark.label, None)  # a Total at the top is of all the others
        supposed = Supposition(column, labels=list(members), members=list(members.values()))
        sums = self._tester.test(supposed).sums
        failed = [label for label in members if label not in sums]

        a_total_failed = any(m.label in failed and m.strength == Strength.PLAIN for m in marks)
        some_parents_failed = bool(sums) and any(members[label] is not None for label in failed)
        weigh_like_sums = Share.of(census, failed, ignored=[]).is_roughly_a_multiple
        question = None
        if a_total_failed or some_parents_failed or weigh_like_sums:
            question = (
                f"{column!r} looks like a hierarchy, but the rows of {listed(failed[:3])} do not "
                "all add up the series under them. Keep one level with --where, or say which "
                "series are parents in a layout: offby inspect --format toml."
            )
        totals = None
        if sums:
            sums += self._tester.proven_unmarked_total(column, census, sums)
            totals = Totals(column, labels=tuple(sorted(sums)), data=tuple(sorted(failed)))
        elif question is None:
            return None
        return TotalsFinding(column, totals, is_hierarchy=True, question=question)

    def _marks_finding(self, column: str, marks: list[TotalMark]) -> TotalsFinding:
        """The marks of a column that prove to be totals, and a question about any doubtful rows."""
        tested = self._test_marks(column, marks)
        suspects = self._failed_totals(tested) or self._weighty_blanks(tested)
        if not tested.sums:
            suspects = suspects or self._other_summaries(tested, marks)
            if suspects:
                return TotalsFinding(column, question=self._question(column, suspects))
            question = _question_about_levels(column, self._censuses[column])
            return TotalsFinding(column, question=question)
        data = sorted(mark.label for mark in marks if mark.label not in (*tested.sums, MISSING))
        return TotalsFinding(
            column,
            Totals(column, labels=tuple(sorted(tested.sums)), data=tuple(data)),
            question=self._question(column, suspects) if suspects else None,
        )

    def _test_marks(self, column: str, marks: list[TotalMark]) -> _TestedMarks:
        """The outcome of adding up the rows for those of a column's marks that are worth a test."""
        census = self._censuses[column]
        tried = _worth_trying(census, marks)
        sums, means = self._tester.test_marks(column, tried)
        lone = {m.label for m in tried if census.rows_with(m.label) <= len(self._rows.files)}
        if sums:  # beside a total, a Count or an Average is no data either
            statistics = [m.label for m in tried if m.strength == Strength.STATISTIC]
            sums += [label for label in statistics if label in lone or label in means]
        failed = [m for m in tried if m.label not in sums and m.strength != Strength.STATISTIC]
        return _TestedMarks(column, sums=sums, means=means, failed=failed, lone=lone)

    def _failed_totals(self, tested: _TestedMarks) -> _SuspectLabels | None:
        """The labels that did not add up, but are still too much like totals to score as data.

        The fainter their wording, the more their rows must weigh.
        """
        census, sums = self._censuses[tested.column], tested.sums
        worded = [mark for mark in tested.failed if mark.label != MISSING]
        if plain := [mark.label for mark in worded if mark.strength == Strength.PLAIN]:
            is_lone = not tested.lone.isdisjoint(plain) and tested.column != self._series
            is_no_data = any(map(self._is_never_data, plain))
            if sums or is_lone or is_no_data or Share.of(census, plain, ignored=sums).is_larger:
                return _SuspectLabels(plain, _NO_SUMS)
        labels = [mark.label for mark in worded]
        likely = [mark.label for mark in worded if mark.strength < Strength.FAINT]
        if (
            Share.of(census, likely, ignored=sums).outweighs
            or Share.of(census, labels, ignored=sums).is_roughly_a_multiple
        ):
            return _SuspectLabels(labels, _NO_SUMS)
        return None

    def _weighty_blanks(self, tested: _TestedMarks) -> _SuspectLabels | None:
        """The blank label, if its rows did not each add up, but together weigh as totals do."""
        if not any(mark.label == MISSING for mark in tested.failed):
            return None
        census = self._censuses[tested.column]
        share = Share.of(census, [MISSING], ignored=tested.sums)
        if share.is_a_multiple and share.stands_out:
            return _SuspectLabels(
                [MISSING], "add up the other rows, but are not labelled as totals"
            )
        are_under_a_third = 3 * census.rows_with(MISSING) < census.rows.sum()
        if share.outweighs and are_under_a_third:
            return _SuspectLabels([MISSING], "outweigh the other rows, as totals would")
        return None

    def _other_summaries(
        self, tested: _TestedMarks, marks: list[TotalMark]
    ) -> _SuspectLabels | None:
        """In a column with no proven total, the labels whose rows may still summarise the others.

        Those are means, a lone All, a block such as Min, Max and Count, or an unmarked total.
        """
        column, census = tested.column, self._censuses[tested.column]
        if tested.means and not self._repeats_the_cases(column):
            return _SuspectLabels(tested.means, "hold the mean of other rows")
        lone = [mark.label for mark in tested.failed if mark.label in tested.lone]
        margins = list(filter(_is_one_word, lone))
        if margins and (margins != [MISSING] or self._is_rolled_up(column)):
            return _SuspectLabels(margins, _LIKE_A_SUMMARY)
        statistics = [mark.label for mark in marks if mark.strength == Strength.STATISTIC]
        block = [
            label for label in statistics if census.rows_with(label) == 1 and _is_one_word(label)
        ]
        if len(block) >= FEWEST_ADDED:
            return _SuspectLabels(block, _LIKE_A_SUMMARY)
        if (unmarked := self._tester.suspected_unmarked_total(column, census)) is not None:
            cause = "add up the other rows, or each of their levels, but are not labelled as totals"
            return _SuspectLabels([unmarked], cause)
        return None

    def _question(self, column: str, suspects: _SuspectLabels) -> str:
        """The question about some suspect labels, which says where to find one of their rows."""
        place = self._rows.place_of(column, suspects.labels[0])
        rows = f"The rows where {column!r} is {listed(suspects.labels[:3])}, as at {place},"
        return f"{rows} {suspects.cause}. {WAY_OUT}"

    def _is_rolled_up(self, column: str) -> bool:
        """Whether a column has one blank, and another has one for each of its labels.

        That is how SQL's ROLLUP writes a grand total and its subtotals.
        """
        labels = len(self._censuses[column].labels)
        return self._blanks[column] == 1 and labels > 2 and labels in self._blanks.values()

    def _repeats_the_cases(self, column: str) -> bool:
        """Whether the same actual values come under each label, as in a column of models.

        Each of its rows is then the mean of the others, so a model called Mean is no summary.
        """
        return overlaps(self._rows, [column], [BY_ACTUAL])[column].bears_out_a_name

    def _is_never_data(self, label: str) -> bool:
        """Whether a label worded like a total cannot be a mere name.

        A brand may be called Total, but not Subtotal, and not in two columns.
        """
        columns = sum(any(mark.label == label for mark in marks) for marks in self._marks.values())
        return columns > 1 or names.has_word(label, frozenset(["grand", "sub", "subtotal"]))


def _is_one_word(label: str) -> bool:
    """Whether a label is a single word, as a summary's is, where All Saints is a name."""
    return len(names.words(label)) == 1


def _question_about_levels(column: str, census: Census) -> str | None:
    """A question, if each label has the same sum from another number of rows.

    The labels then name the levels of a hierarchy, such as store and region, and to score them
    together would count each value once for every level.
    """
    rows, sums = census.rows_with_values[:-1], census.sums[:-1]
    all_differ_in_rows = len(set(rows)) == len(rows) >= 2
    if not census.is_complete or not all_differ_in_rows or rows.sum() < _FEWEST_LEVELLED:
        return None
    if not (np.ptp(sums) < _SAME_SUM * abs(sums).min() and rows.max() >= _FINER * rows.min()):
        return None
    levels = label_texts(census.labels.take(np.argsort(-rows)))  # the finest first
    return (
        f"Each of {listed(levels)} in {column!r} adds up to the same total, as the levels "
        f"of a hierarchy do. Keep one, as with --where {column}={levels[0]}."
    )


def _worth_trying(census: Census, marks: list[TotalMark]) -> list[TotalMark]:
    """The marks that are worth the passes that a test costs. Those of means always are.

    A faint mark such as Total Wine needs a surer one beside it, or rows that stand out.
    """
    faint = [mark.label for mark in marks if mark.strength == Strength.FAINT]
    share = Share.of(census, faint, ignored=[])
    has_a_surer_mark = any(mark.strength < Strength.FAINT for mark in marks)
    if has_a_surer_mark or share.is_larger or share.is_a_multiple:
        return marks
    return [mark for mark in marks if mark.is_a_mean]
