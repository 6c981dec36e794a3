"""The series, the time, the cutoff and the horizon."""

from offby import names
from offby.layout.draft import Draft
from offby.layout.evidence import Header, RowEvidence
from offby.layout.formats import Format, first_of


def name_forecast_keys(draft: Draft, header: Header, tool: Format) -> None:
    """Those that a tool's format or their own names settle."""
    for role in ("series", "time", "cutoff"):
        column = first_of(getattr(tool, role), header)
        if column and getattr(draft.layout, role) is None and column != draft.layout.time:
            optional = {"time_is_optional": True} if role == "time" else {}
            draft.decide(f"as {tool.tool} names it", [column], **{role: column}, **optional)
    if horizon := next(filter(names.names_a_horizon, header.names), None):
        draft.decide("named like a horizon", [horizon], horizon=horizon)


def find_time(draft: Draft, stacks: list[RowEvidence], labels: list[str], tool: Format) -> None:
    """The only dates that are named like a time; and an origin that never comes after them."""

    def holds_dates(name: str) -> bool:
        return any(rows.has(name) and rows.kind(name) == "date" for rows in stacks)

    origins = [name for name in labels if names.names_an_origin(name)]
    if draft.layout.time is None:
        dates = [name for name in labels if names.names_a_time(name) and holds_dates(name)]
        dates = [name for name in dates if not (tool.ignores(name) or name == tool.repeat)]
        dates = [name for name in dates if name not in origins] or dates
        if len(dates) == 1:
            reason = "the only dates that are named like a time"
            draft.decide(reason, dates, time=dates[0], time_is_optional=True)
    time = draft.layout.time

    def precedes_the_time(name: str) -> bool:
        holders = [rows for rows in stacks if time and rows.has(name) and rows.has(time)]
        return holds_dates(name) and any(rows.precedes(name, time or "") for rows in holders[:1])

    for name in origins if draft.layout.cutoff is None else ():
        if name != time and (name.lower() == names.CUTOFF or precedes_the_time(name)):
            draft.decide("named like the origin of a forecast", [name], cutoff=name)
            break
    cutoff, last = draft.layout.cutoff, stacks[-1]
    is_dated = all(name and last.has(name) and holds_dates(name) for name in (cutoff, time))
    if cutoff and is_dated and not precedes_the_time(cutoff):
        draft.ask(
            f"In some rows {time!r} is before {cutoff!r}, so they may be fitted values and no "
            "forecasts. Remove them, or pass the layout of offby inspect --format toml without "
            "this question."
        )
