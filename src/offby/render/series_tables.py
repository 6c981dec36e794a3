"""The tables of forecasts of series: the leaderboard, the worst series, and drift in time."""

from collections.abc import Iterator, Sequence

from offby import wording
from offby.render.blocks import Cell, Table
from offby.render.table_cells import amount_cell, count_cell, interval_cell, share_cell
from offby.results import Finding, Report, SeriesError, Standing


def leaderboard(report: Report) -> Table | None:
    """Each model's win rate, mean rank and skill over the series, or None if there are none."""
    if not report.leaderboard:
        return None
    rows = tuple(
        (
            Cell(standing.model),
            share_cell(standing.win_rate),
            Cell(f"{standing.mean_rank:.2f}"),
            _skill_cell(standing),
        )
        for standing in report.leaderboard
    )
    first = report.leaderboard[0]  # all share its metric, its baseline and its counts
    label = next((m.label for m in report.setup.metrics if m.key == first.metric), first.metric)
    header = (
        f"{label} in {first.series:,} series",
        "Win rate",
        "Mean rank",
        f"Skill vs {first.baseline}",
    )
    note = ""
    if first.left_out:
        note = f"Skill leaves out {first.left_out:,} series in which a model has no error."
    return Table(header, rows, note=note)


def _skill_cell(standing: Standing) -> Cell:
    """A model's skill as a signed percentage with its interval, or a word where it has none."""
    if standing.model == standing.baseline:
        return Cell("baseline")
    if standing.skill is None:
        return Cell("undefined")
    text = wording.signed(wording.percent(standing.skill))
    return interval_cell(
        text, standing.skill, standing.skill_low, standing.skill_high, is_percentage=True
    )


def worst_series(report: Report) -> Iterator[Table]:
    """The tables of the series where the best model errs most, and loses most to its rival."""
    best = wording.short(report.best)
    if report.worst_series:
        whose = f" of {best}" if report.ranking else ""
        title = f"The series that hold the most error{whose}"
        yield _series_table(report, report.worst_series, title)
    if report.lost_series:
        rival = wording.short(report.lost_series[0].rival or "")
        yield _series_table(report, report.lost_series, f"Where {best} loses most to {rival}")


def _series_table(report: Report, errors: Sequence[SeriesError], title: str) -> Table:
    """A table of the best model's error in some series, beside its rival's if it has one."""
    unit, rival = report.setup.unit, errors[0].rival
    header = [report.setup.series or "Series", "Rows", "Share of error", "Bias", "MAE"]
    if rival:
        header.append(f"MAE of {rival}")
    labels = wording.short_and_distinct([series.label for series in errors])
    rows = []
    for series, label in zip(errors, labels, strict=True):
        cells = [
            Cell(label),
            count_cell(series.n),
            share_cell(series.share),
            amount_cell(series.bias, unit),
            amount_cell(series.mae, unit),
        ]
        if rival:
            rival_mae = series.rival_mae
            cells.append(Cell("") if rival_mae is None else amount_cell(rival_mae, unit))
        rows.append(tuple(cells))
    return Table(tuple(header), tuple(rows), title=title)


def drift(report: Report) -> Table | None:
    """A table of MAE and bias before, during and after each drift, or None if there is none."""
    rows, unit = [], report.setup.unit
    for finding in report.findings:
        if finding.code != "drift":
            continue
        whose = ", ".join([finding.model or "", *finding.segment.values()])
        for phase, dates in _phases_of_drift(finding).items():
            mae, bias = finding.numbers[phase], finding.numbers[f"bias_{phase}"]
            rows.append((Cell(whose), Cell(dates), amount_cell(mae, unit), amount_cell(bias, unit)))
    if not rows:
        return None
    header = ("Drift of", "When", "MAE", "Bias")
    return Table(header, tuple(rows), text_columns=(0, 1), title="Before and after")


def _phases_of_drift(finding: Finding) -> dict[str, str]:
    """The dates of each phase in words, by the name of its MAE in the finding's numbers.

    "after" is the phase after the change. Only a drift that has ended has a "now".
    """
    since, until = finding.numbers["since"], finding.numbers.get("until")
    before = f"before {since}"
    if start := finding.numbers.get("compared_from"):
        before = f"from {start}, {before}"
    if until:
        return {"before": before, "after": f"{since} to {until}", "now": f"after {until}"}
    return {"before": before, "after": f"from {since}"}
