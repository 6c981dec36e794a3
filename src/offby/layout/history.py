"""The columns of the training values."""

from offby import names
from offby.layout.actual import find_actual, numbers_in
from offby.layout.evidence import Header
from offby.layout.request import Request
from offby.results.layout import History, Layout


def history_columns(header: Header, layout: Layout, request: Request) -> History:
    """They are named as beside the predictions, or else as such columns are."""
    actual = request.shown(layout.actual)
    time = _time_column(header, layout.time and request.shown(layout.time), actual)
    if header.has(actual):
        return History(header.find(actual), time)
    keys = [*filter(None, [time, layout.series and request.shown(layout.series)])]
    return History(find_actual(numbers_in(header, keys), []).column, time)


def _time_column(header: Header, named: str | None, actual: str) -> str | None:
    if named and header.has(named):
        return header.find(named)
    columns = [name for name in header.names if names.names_a_time(name) and name != actual]
    columns = [name for name in columns if len(columns) == 1 or not header.is_numeric(name)]
    texts = (name for name in header.names if header.holds_text(name))
    columns = columns or [name for name in texts if header.kind(name) == "date"]
    return columns[0] if len(columns) == 1 else None
