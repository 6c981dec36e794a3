"""The tables of series, and of prediction ranges."""

from collections.abc import Iterator, Sequence

from offby import wording
from offby.render import tables
from offby.render.blocks import Cell, Table
from offby.results import Report, SeriesError, Standing


def leaderboard(report: Report) -> Table | None:
    if not report.leaderboard:
        return None
    first = report.leaderboard[0]

    rows = (
        (Cell(s.model), tables.share(s.win_rate), Cell(f"{s.mean_rank:.2f}"), _skill(s))
        for s in report.leaderboard
    )
    label = next((m.label for m in report.setup.metrics if m.key == first.metric), first.metric)
    header = f"{label} in {first.series:,} series", "Win rate", "Mean rank"
    return Table((*header, f"Skill vs {first.baseline}"), tuple(rows), note=_skill_note(report))


def _skill_note(report: Report) -> str:
    count = report.leaderboard[0].left_out if report.leaderboard else 0
    return f"Skill leaves out {count:,} series in which a model has no error." * bool(count)


def _skill(own: Standing) -> Cell:
    if own.model == own.baseline or own.skill is None:
        return Cell("baseline" if own.model == own.baseline else "undefined")
    text = wording.signed(wording.percent(own.skill))
    return tables.ranged(text, own.skill, own.skill_low, own.skill_high, percentage=True)


def series(report: Report) -> Iterator[Table]:
    best = wording.short(report.best)
    if report.worst_series:
        title = "The series that hold the most error" + f" of {best}" * bool(report.ranking)
        yield _series(report, report.worst_series, title)
    if report.lost_series:
        rival = wording.short(report.lost_series[0].rival or "")
        yield _series(report, report.lost_series, f"Where {best} loses most to {rival}")


def _series(report: Report, listed: Sequence[SeriesError], title: str) -> Table:
    unit, rival = report.setup.unit, listed[0].rival
    rows = (
        (
            Cell(label),
            tables.count(own.n),
            tables.share(own.share),
            tables.amount(own.bias, unit),
            tables.amount(own.mae, unit),
            *[Cell("") if own.rival_mae is None else tables.amount(own.rival_mae, unit)]
            * bool(rival),
        )
        for own, label in zip(listed, wording.distinct([own.label for own in listed]), strict=True)
    )
    header = (report.setup.series or "Series", "Rows", "Share of error", "Bias", "MAE")
    return Table((*header, *[f"MAE of {rival}"] * bool(rival)), tuple(rows), title=title)


def drift(report: Report) -> Table | None:
    """Each `drift` finding's figures before the change, while it lasted, and since its end."""
    rows, unit = [], report.setup.unit
    for finding in (own for own in report.findings if own.code == "drift"):
        numbers, whose = (
            finding.numbers,
            ", ".join([finding.model or "", *finding.segment.values()]),
        )
        since, until = numbers["since"], numbers.get("until")
        first = numbers.get("compared_from")
        spans = {
            "before": f"from {first}, " * bool(first) + f"before {since}",
            "after": f"from {since}",
        }
        spans |= {"after": f"{since} to {until}", "now": f"after {until}"} if until else {}
        for name, span in spans.items():
            figures = (tables.amount(numbers[own], unit) for own in (name, f"bias_{name}"))
            rows.append((Cell(whose), Cell(span), *figures))
    header = ("Drift of", "When", "MAE", "Bias")
    return Table(header, tuple(rows), (0, 1), "Before and after") if rows else None


def ranges(report: Report) -> Table | None:
    rows = [
        (
            Cell(model),
            Cell("not given") if own.level is None else tables.share(own.level),
            tables.coverage(own),
            tables.share(own.below),
            tables.share(own.above),
            Cell("undefined", remark="(infinite ends)")
            if own.width is None
            else tables.amount(own.width, report.setup.unit),
        )
        for model in tables.models_in_order(report)
        for own in report.profiles[model].ranges
    ]
    header = ("Ranges of", "Stated", "Covered", "Actual below", "Actual above", "Width")
    return Table(header, tuple(rows)) if rows else None


def coverage_by_band(report: Report) -> Table | None:
    """Of the best model that has ranges. Up to four of them, from the widest."""
    profiles = (report.profiles[model] for model in tables.models_in_order(report))
    if (profile := next((p for p in profiles if p.ranges and p.bands), None)) is None:
        return None
    shown = [own for own in profile.ranges if len(own.bands) == len(profile.bands)][-4:]
    rows = (
        (Cell(band.label), *(tables.figure(own.bands[at], tables.SHARE, None) for own in shown))
        for at, band in enumerate(profile.bands)
    )
    title = f"Coverage of {wording.short(profile.model)} by size of prediction"
    header = ("Prediction", *(wording.range_name(own.level) for own in shown))
    return Table(header, tuple(rows), title=title) if shown else None
