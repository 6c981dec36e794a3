"""The series and segments that the tables hold, and of which no row is scored."""

from collections.abc import Iterator
from typing import cast

import pyarrow.compute as pc

from offby.engine.parts import Part, labels_in
from offby.predictions import Unjudged
from offby.prepare.cases import Cases, RowChooser
from offby.prepare.keys import LabelKey
from offby.prepare.values import as_arrow_text, is_date
from offby.read.columns import Label


def unjudged_in(cases: Cases, recent: Cases, all_times: Cases) -> Iterator[Unjudged]:
    """The labels of the series and of `by` that have rows and no score, lest a gate pass them.

    With `last`, `cases` are the last stretch of time, `recent` adds the stretch before, and
    `all_times` has every row. Without it the three are the same.
    """
    layout, sample = cases.layout, cases.store.sample
    if cases.survey.scored_rows in (0, len(all_times.store)):
        return
    by_terms = {term.column: term for terms in cases.request.by.values() for term in terms}
    # The latest dates and horizons have no actual values yet.
    columns = {*by_terms, layout.series} - {layout.time, layout.horizon}
    for column in sorted(filter(None, columns)):
        if Label(column) not in sample or is_date(labels_in(sample, Label(column))):
            continue
        is_series = column == layout.series
        if not is_series:
            key = cases.key_maker.by(column, (by_terms[column],))
            if not isinstance(key, LabelKey):  # the values behind bands are not segments
                continue
        scored = _distinct_labels(cases, column, cases.sieve.is_scored)
        if is_series:
            due = _series_due(column, len(scored), recent, all_times)
        else:
            due = _distinct_labels(cases, column)
        if lacking := sorted(due - scored):
            yield Unjudged(
                column=cases.request.display_name(column),
                labels=tuple(lacking),
                label_count=len(due | scored),
                is_asked_for=column in by_terms,
            )


def _series_due(column: str, scored_count: int, recent: Cases, all_times: Cases) -> set[str]:
    """The series that should have a score: the recent ones, as others may have been retired.

    Where fewer than half of all series are scored, too many would be excused, so all are due.
    """
    all_series = _distinct_labels(all_times, column)
    if len(all_series) > 2 * scored_count:
        return all_series
    return _distinct_labels(recent, column)


def _distinct_labels(cases: Cases, column: str, choose: RowChooser | None = None) -> set[str]:
    """The labels that occur in a column, as text, in the chosen rows or else in all."""

    def labels_of_part(part: Part, start: int) -> set[str]:
        """The distinct labels of one part's chosen rows, without null."""
        labels = labels_in(part, Label(column))
        is_chosen = choose(part, start) if choose else None
        distinct = pc.unique(labels if is_chosen is None else labels.filter(is_chosen)).drop_null()
        return set(cast(list[str], as_arrow_text(distinct).to_pylist()))

    return cases.store.fold(labels_of_part, set.union) or set()
