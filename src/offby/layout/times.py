"""The columns that place a forecast: its series, its time, its cutoff and its horizon."""

from offby import names
from offby.layout.draft import Draft
from offby.layout.evidence import Header, RowEvidence
from offby.layout.formats import Format, first_of


def name_forecast_keys(draft: Draft, header: Header, tool: Format) -> None:
    """Set the series, time and cutoff that a known tool writes, and a horizon that is named so.

    These need no rows. A series, time or cutoff that the user has stated is kept.
    """
    reason = f"as {tool.tool} names it"
    series = first_of(tool.series, header)
    if series and draft.layout.series is None and series != draft.layout.time:
        draft.decide(reason, [series], series=series)
    time = first_of(tool.time, header)
    if time and draft.layout.time is None:
        draft.decide(reason, [time], time=time, time_is_optional=True)
    cutoff = first_of(tool.cutoff, header)
    if cutoff and draft.layout.cutoff is None and cutoff != draft.layout.time:
        draft.decide(reason, [cutoff], cutoff=cutoff)
    if horizon := next(filter(names.names_a_horizon, header.names), None):
        draft.decide("named like a horizon", [horizon], horizon=horizon)


def find_time_and_cutoff(
    draft: Draft, stacks: list[RowEvidence], labels: list[str], tool: Format
) -> None:
    """Set the time and the cutoff, where they are open, from the names and dates of `labels`.

    It asks if a time comes before its cutoff, since such a row is no forecast.
    """
    origins = list(filter(names.names_an_origin, labels))
    if draft.layout.time is None:
        _find_time(draft, stacks, labels, tool)
    time = draft.layout.time
    if draft.layout.cutoff is None:
        for name in origins:
            if name != time and (name.lower() == names.CUTOFF or _precedes(stacks, name, time)):
                draft.decide("named like the origin of a forecast", [name], cutoff=name)
                break

    cutoff = draft.layout.cutoff
    if not (cutoff and time):
        return
    are_dates = all(stacks[-1].has(name) and _holds_dates(stacks, name) for name in (cutoff, time))
    if are_dates and not _precedes(stacks, cutoff, time):
        draft.ask(
            f"In some rows {time!r} is before {cutoff!r}, so they may be fitted values and no "
            "forecasts. Remove them, or pass the layout of offby inspect --format toml without "
            "this question."
        )


def _find_time(draft: Draft, stacks: list[RowEvidence], labels: list[str], tool: Format) -> None:
    """Take the only dates that are named like a time as the time. Those of an origin come last."""
    dates = [name for name in labels if names.names_a_time(name) and _holds_dates(stacks, name)]
    dates = [name for name in dates if not (tool.ignores(name) or name == tool.repeat)]
    dates = [name for name in dates if not names.names_an_origin(name)] or dates
    if len(dates) == 1:
        reason = "the only dates that are named like a time"
        draft.decide(reason, dates, time=dates[0], time_is_optional=True)


def _holds_dates(stacks: list[RowEvidence], column: str) -> bool:
    """Whether a column holds dates in any of the tables."""
    return any(rows.has(column) and rows.kind(column) == "date" for rows in stacks)


def _precedes(stacks: list[RowEvidence], origin: str, time: str | None) -> bool:
    """Whether `origin` holds dates that are never after the time, in the first table with both."""
    if not (_holds_dates(stacks, origin) and time):
        return False
    for rows in stacks:
        if rows.has(origin) and rows.has(time):
            return rows.precedes(origin, time)
    return False


def find_cutoff(draft: Draft, rows: RowEvidence, date_keys: list[str], repeats: list[str]) -> None:
    """Take a date among the `repeats` that is never after the case's own as the cutoff.

    Such a date tells forecasts of one case apart, whatever its name. Where the layout has no time
    yet, the only one of `date_keys` becomes that.
    """
    layout = draft.layout
    times = [layout.time] if layout.time else date_keys
    if layout.cutoff or len(times) != 1 or not rows.has(times[0]):
        return
    if earlier := [name for name in repeats if rows.precedes(name, times[0])]:
        is_optional = layout.time_is_optional or layout.time is None
        draft.update(cutoff=earlier[0], time=times[0], time_is_optional=is_optional)


def find_horizon(draft: Draft, columns: list[str]) -> None:
    """Take a key or a repeat with a vague name, such as `step` or `lead`, as the horizon.

    That needs a time, and no cutoff from which the horizon would follow.
    """
    layout = draft.layout
    leads = list(filter(names.may_name_a_horizon, columns))
    if leads and layout.time and not (layout.horizon or layout.cutoff):
        draft.update(horizon=leads[0])
