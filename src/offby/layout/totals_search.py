"""Search the tables for rows of totals, and record those in the layout, one column at a time."""

from typing import NamedTuple

from offby.layout.draft import Draft
from offby.layout.evidence import Evidence, RowEvidence, census_of, label_texts
from offby.layout.labels import LabelKinds
from offby.layout.totals import TotalsRules
from offby.options import Options
from offby.results.layout import Layout, Totals
from offby.wording import MISSING


class _TotalsRound(NamedTuple):
    """The outcome of one look through the columns."""

    has_new_totals: bool  # so that the rows that remain need another look
    questions: dict[str, str]  # by column


def find_totals(draft: Draft, evidence: Evidence, kinds: LabelKinds, options: Options) -> list[str]:
    """Record all the proven totals, and return the questions about rows that only may be.

    Totals in one column are set aside before the next is judged, as they would spoil its sums.
    """
    questions: dict[str, str] = {}
    for stack in range(len(evidence.rows(draft.layout))):
        while True:
            outcome = _find_next_totals(draft, evidence.rows(draft.layout)[stack], kinds, options)
            questions |= outcome.questions
            if not outcome.has_new_totals:
                break
    return list(questions.values())


def _find_next_totals(
    draft: Draft, rows: RowEvidence, kinds: LabelKinds, options: Options
) -> _TotalsRound:
    """Record the totals of the first column that has new ones, or else gather every question.

    New totals void the questions so far, which the next round raises again if they still stand.
    Only a hierarchy's own is kept, as it cannot come again once the parents are set aside.
    """
    layout = draft.layout
    settled = [totals.column for totals in (*layout.totals, layout.hierarchy) if totals]
    questions: dict[str, str] = {}
    for finding in _rules_for(rows, layout, kinds).findings():
        column, totals = finding.column, finding.totals
        is_stated_series = column == layout.series and options.series is not None
        if finding.question and rows.has_actual and not is_stated_series:
            questions[column] = finding.question
        if totals and (column not in settled or totals.labels == (MISSING,)):
            _record_totals(draft, rows, totals, finding.is_hierarchy)
            kept = (
                {column: questions[column]} if finding.is_hierarchy and column in questions else {}
            )
            return _TotalsRound(has_new_totals=True, questions=kept)
    return _TotalsRound(has_new_totals=False, questions=questions)


def _rules_for(rows: RowEvidence, layout: Layout, kinds: LabelKinds) -> TotalsRules:
    """The rules for totals among all the labels that were read of some rows."""
    labels = list(filter(rows.has, kinds.to_read))
    all_dates = (layout.time, layout.cutoff, *kinds.dates)
    dates = [name for name in labels if name in all_dates]
    series = [layout.series] if layout.series else []
    structure = [*dates, *series, *kinds.repeat_reasons, *kinds.named_like_sides]
    return TotalsRules(rows, labels, dates=dates, structure=structure, series=layout.series)


def _record_totals(draft: Draft, rows: RowEvidence, totals: Totals, is_hierarchy: bool) -> None:
    """Add totals to the layout: as a hierarchy's parents, to score apart, or to leave out."""
    layout, reason = draft.layout, "some labels mark totals, and all such rows add up"
    are_series = layout.series == totals.column and _are_whole_series(rows, layout, totals)
    if layout.hierarchy is None and (are_series or (is_hierarchy and layout.series is None)):
        draft.decide(reason, [totals.column], series=totals.column, hierarchy=totals)
    else:
        draft.decide(reason, [totals.column], totals=(*layout.totals, totals))


def _are_whole_series(rows: RowEvidence, layout: Layout, totals: Totals) -> bool:
    """Whether totals in the column of series are series themselves, and so a level of a hierarchy.

    They are, unless one is a single row in a table where some times are blank, as at its foot.
    """
    time = layout.time
    if time is None or not rows.has(time) or not rows.blanks([time])[time]:
        return True
    census = census_of(rows, totals.column)
    rows_by_label = dict(zip(label_texts(census.labels), census.rows, strict=False))
    return all(rows_by_label[label] > 1 for label in totals.labels)
