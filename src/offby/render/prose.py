"""Sentences about what was scored and how, shared by every format."""

from offby import wording
from offby.errors import counted
from offby.render import tables
from offby.results import Gate, Report, RowCounts, Setup

_MOST_MODELS_NAMED = 6
_ALLOWED_FOR = {
    "cluster": "rows that belong to one cluster",
    "time": "errors that persist in time",
    "time and cluster": "errors that persist in time and within clusters",
}


def columns_used(setup: Setup) -> str:
    roles = {
        "Actual": wording.short(setup.actual),
        "Predicted": ", ".join(_few(setup.models)),
        "Weight": setup.weight,
        "Time": setup.time,
        "Cluster": setup.cluster,
        "Series": setup.series,
        "Season": setup.season,
        "Fold": ", ".join(setup.fold),
        "Summed to": ", ".join(setup.sum_to),
        "By": ", ".join(
            key for key in setup.by if key != "horizon" or not setup.is_horizon_unasked
        ),
    }
    return " ".join(f"{role}: {names}." for role, names in roles.items() if names)


def rows_used(setup: Setup, rows: RowCounts) -> str:
    source = f" of {setup.source}" if setup.source else ""
    counts = f"Scored {counted(rows.scored)}{source}; none left out."
    if rows.left_out:
        reasons = wording.joined(f"{count:,} ({reason})" for reason, count in rows.left_out.items())
        scored = f"{rows.scored:,} of the {counted(rows.read)}"
        scored = counted(rows.scored) if setup.is_paired else scored  # no file has that many
        counts = f"Scored {scored}{source}; left out {reasons}."
    when = [f"Period: {period(setup)}."] if setup.period else []
    return " ".join([*setup.notes, counts, *when])


def period(setup: Setup) -> str:
    return " to ".join(dict.fromkeys(setup.period))


def intervals(result: Report | Gate) -> str:
    """Their level and what they allow for, and then what offby concluded by itself."""
    units, estimates = result.resampling, tables.overall(result).values()
    if units is None or all(estimate.low is None for estimate in estimates):
        return ""
    level = wording.percent(result.setup.confidence or 0)
    allowed = _ALLOWED_FOR.get(units.structure, "related neighbouring rows" * units.dependent)
    how = f", and allow for {allowed}" if allowed and not units.note else ""
    return " ".join(filter(None, [f"Intervals are at {level}{how}.", units.note, units.verdicts]))


def verdict(gate: Gate) -> str:
    title = {"pass": "PASSED", "fail": "FAILED", "undecided": "UNDECIDED"}[gate.outcome]
    return f"{title}: {gate.candidate}"


def facts(gate: Gate) -> list[str]:
    found = columns_used(gate.setup), rows_used(gate.setup, gate.rows), intervals(gate)
    return list(filter(None, [*found, *tables.notes(gate), *gate.notes]))


def facts_of_values(report: Report) -> list[str]:
    """What was scored, why any value is missing, and that nothing was tested."""
    setup = report.setup
    untested = "These are values alone, with no intervals, tests or findings"
    untested += ", so a gap between models may be chance." if len(setup.models) > 1 else "."
    return [rows_used(setup, report.rows), columns_used(setup), *tables.notes(report), untested]


def conditions(gate: Gate) -> list[tuple[str, str]]:
    """Each outcome and its reason, from those that fail."""
    ordered = sorted(gate.conditions, key=lambda c: ("fail", "undecided", "pass").index(c.outcome))
    return [(own.outcome, f"{own.name}. {own.reason}") for own in ordered]


def commands(report: Report) -> list[str]:
    return [command for own in report.statements if (command := own.numbers.get("command"))]


def undecided(report: Report) -> str:
    tied = report.ranking.tied_with_best if report.ranking else ()
    return f"{wording.joined(_few(tied))} cannot be told from the best." * bool(tied)


def method(report: Report) -> list[str]:
    lines = [
        f"{columns_used(report.setup)} {rows_used(report.setup, report.rows)} Every model is "
        "scored on the same rows."
    ]
    if report.profiles[report.best].mae is not None:
        lines[0] += " Error is actual minus predicted, so a negative bias means over-predicting."
    if level := intervals(report):
        lines.append(
            f"{level} An interval, in small type under a figure, shows how much it depends on "
            "which rows were tested. It does not cover a future unlike these rows"
            + ("." if report.setup.fold else ", or retraining the model.")
        )
    if report.comparisons:
        lines.append(
            "Models are compared on the same rows, so a difference can be sure even where two "
            "intervals overlap. Verdicts allow for the number of models and segments compared."
        )
    if report.leaderboard:
        lines.append(
            "In the table of series each counts once, whatever its size. The win rate is the share "
            "of pairings with another model that a model wins, and skill is how much lower its "
            "error is in a typical series."
        )
    return lines


def _few(models: tuple[str, ...]) -> list[str]:
    names = wording.distinct(models)
    if len(names) > _MOST_MODELS_NAMED:
        names[_MOST_MODELS_NAMED - 1 :] = [f"{len(names) - _MOST_MODELS_NAMED + 1} more"]
    return names
