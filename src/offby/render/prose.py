"""Sentences about what was scored and how, shared by every format."""

from offby import wording
from offby.errors import counted
from offby.results import Gate, Report, Resampling, RowCounts, Setup

_MOST_MODELS_NAMED = 6


def columns_used(setup: Setup) -> str:
    models = [wording.short(model) for model in setup.models]
    if len(models) > _MOST_MODELS_NAMED:
        models[_MOST_MODELS_NAMED - 1 :] = [f"{len(models) - _MOST_MODELS_NAMED + 1} more"]
    roles = {
        "Actual": wording.short(setup.actual),
        "Predicted": ", ".join(models),
        "Weight": setup.weight,
        "Time": setup.time,
        "Cluster": setup.cluster,
        "Series": setup.series,
        "Season": setup.season,
        "By": ", ".join(setup.by),
    }
    return " ".join(f"{role}: {names}." for role, names in roles.items() if names)


def rows_used(setup: Setup, rows: RowCounts) -> str:
    source = f" of {setup.source}" if setup.source else ""
    counts = f"Scored {counted(rows.scored)}{source}; none left out."
    if rows.left_out:
        reasons = wording.joined(f"{count:,} ({reason})" for reason, count in rows.left_out.items())
        counts = f"Scored {rows.scored:,} of the {counted(rows.read)}{source}; left out {reasons}."
    return " ".join([*setup.notes, counts])


def intervals(result: Report | Gate) -> str | None:
    if all(estimate.low is None for estimate in result.estimates):
        return None
    level = wording.percent(result.setup.confidence)
    return f"Ranges are {level} intervals{_resampled(result.resampling)}."


def verdict(gate: Gate) -> str:
    title = {"pass": "PASSED", "fail": "FAILED", "undecided": "UNDECIDED"}[gate.outcome]
    return f"{title}: {gate.candidate}"


def facts(gate: Gate) -> list[str]:
    found = columns_used(gate.setup), rows_used(gate.setup, gate.rows), intervals(gate)
    return list(filter(None, found))


def _resampled(resampling: Resampling) -> str:
    if resampling.structure == "cluster":
        return ", from resampling whole clusters"
    if resampling.structure == "time":
        return f", from resampling {resampling.units} stretches of time"
    if resampling.dependent:
        return f", from resampling {resampling.units} long blocks, as neighbouring rows are related"
    return ""


def undecided(report: Report) -> list[str]:
    """Which models cannot be told from the best, and what would settle each open comparison."""
    ranking, lines = report.ranking, []
    if ranking and ranking.tied_with_best:
        tied = wording.joined(map(wording.short, ranking.tied_with_best))
        lines.append(f"{tied} cannot be told from the best.")
    ranked = [c for c in report.comparisons if ranking and c.metric == ranking.metric]
    needs = [
        f"{c.rows_to_decide:,} for {wording.short(c.model)}" for c in ranked if c.rows_to_decide
    ]
    if needs:
        lines.append(f"Rows to decide, if the gap holds: about {wording.joined(needs)}.")
    return lines


def method(report: Report) -> list[str]:
    lines = [
        f"{rows_used(report.setup, report.rows)} Every model is scored on the same rows. "
        "Error is actual minus predicted, so a negative bias means over-predicting."
    ]
    if sureness := intervals(report):
        lines.append(
            f"{sureness} They show how much the figures depend on which rows were tested. They do "
            "not cover retraining the model, or a future unlike these rows."
        )
    if report.comparisons:
        lines.append(
            "Models are compared on the same rows, so a difference can be sure even where two "
            "ranges overlap. Differences and p-values allow for the number of models compared."
        )
    return lines
