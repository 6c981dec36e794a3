"""The layout of the history: the training values, which scale MASE and RMSSE."""

from dataclasses import replace

from offby import names
from offby.layout.actual_names import find_actual
from offby.layout.column_pool import numbers_in
from offby.layout.draft import Draft
from offby.layout.evidence import Evidence, Header
from offby.layout.request import Request
from offby.layout.totals import TotalsRules
from offby.layout.unlabelled import questions_about_sum_rows
from offby.results.layout import History, Layout


def history_columns(header: Header, layout: Layout, request: Request) -> History:
    """The history's columns of values and of times.

    They are named as they are beside the predictions, or else as such columns usually are.
    """
    actual = request.display_name(layout.actual)
    time = _time_column(header, request.display_name(layout.time) if layout.time else None, actual)
    if header.has(actual):
        return History(header.find(actual), time)
    series = request.display_name(layout.series) if layout.series else None
    numbers = numbers_in(header, taken=[name for name in (time, series) if name])
    return History(find_actual(numbers, predicted=[]).column, time)


def _time_column(header: Header, scored_time: str | None, actual: str) -> str | None:
    """The history's time: the scored rows' column of that role, or else the only likely one.

    Of several that are named like a time, numbers do not count. With none, text of dates does.
    """
    if scored_time and header.has(scored_time):
        return header.find(scored_time)
    columns = [name for name in header.names if names.names_a_time(name) and name != actual]
    if len(columns) > 1:
        columns = [name for name in columns if not header.is_numeric(name)]
    if not columns:
        texts = filter(header.holds_text, header.names)
        columns = [name for name in texts if header.kind(name) == "date"]
    return columns[0] if len(columns) == 1 else None


def history_labels(header: Header | None, layout: Layout) -> list[str]:
    """The history's columns to read in search of totals: its text, unless there are series."""
    if header is None or layout.series:
        return []
    return list(filter(header.holds_text, header.names))


def find_history_totals(
    draft: Draft, history: History, evidence: Evidence, labels: list[str]
) -> None:
    """Record the first column of totals in the history, and ask about rows that only may be sums.

    Left in, such a row would inflate the naive errors that scale the scores.
    """
    rows = evidence.history(draft.layout)
    labels = [name for name in dict.fromkeys([*labels, history.time]) if name and rows.has(name)]
    findings = list(TotalsRules(rows, labels, dates=[], structure=[], series=None).findings())
    totals = tuple(finding.totals for finding in findings if finding.totals)[:1]
    draft.update(history=replace(history, totals=totals))
    questions = [] if totals else [finding.question for finding in findings if finding.question]
    for text in questions or questions_about_sum_rows(evidence.history(draft.layout)):
        draft.ask(text)
