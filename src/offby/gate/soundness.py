"""Conditions that no flag asks for: that what was scored is what the user meant to gate."""

from collections.abc import Iterator

from offby import wording
from offby.errors import counted
from offby.metrics.definition import Metric
from offby.options import Options
from offby.predictions import Predictions, Unjudged
from offby.results import Condition, Finding, Report

_ENDED_SERIES = 0.1  # of all. A few always end, as products do
_MOST_NAMED = 5


def of_the_rows(
    predictions: Predictions, has_limits: bool, options: Options
) -> Iterator[Condition]:
    candidate = predictions.setup.models[0]
    # A row that the baseline lacks too cannot be compared. A limit is about every row.
    skipped = sum(
        level.gaps.get(candidate, 0) if has_limits else level.first_alone_lacks
        for level in predictions.levels.values() or [predictions]
    )
    if skipped:
        reason = (
            f"{candidate} has no prediction for {counted(skipped)} that it is asked to cover. "
            "Leaving out hard rows flatters a model, so predict them all."
        )
        yield Condition("no rows left out", "fail", reason)
    if predictions.overrun and options.missing != "drop":
        advice = "Bring them up to date, or accept rows of that age with --missing drop."
        yield Condition("recent actual values", "undecided", f"{predictions.overrun} {advice}")
    for own in _all_unjudged(predictions):
        if _blocks(own, options):
            advice = "Complete their rows, or accept that with --missing drop."
            yield Condition(f"every {own.column} judged", "undecided", f"{_unjudged(own)} {advice}")
    if predictions.are_training_rows and options.split is None:
        reason = "All these rows are marked as training rows. To gate them, add --split all."
        yield Condition("held-out rows", "undecided", reason)


def accepted_gaps(predictions: Predictions, options: Options) -> tuple[str, ...]:
    """A note for each column with labels that are not judged, where that blocks nothing."""
    return tuple(_unjudged(own) for own in _all_unjudged(predictions) if not _blocks(own, options))


def _all_unjudged(predictions: Predictions) -> list[Unjudged]:
    levels = (predictions, *predictions.levels.values())
    return list(dict.fromkeys(own for level in levels for own in level.unjudged))


def _blocks(unjudged: Unjudged, options: Options) -> bool:
    is_many = len(unjudged.labels) > _ENDED_SERIES * unjudged.of
    return (unjudged.is_asked_for or is_many) and options.missing != "drop"


def _unjudged(own: Unjudged) -> str:
    labels = wording.joined(map(wording.short, own.labels), _MOST_NAMED)
    return (
        f"No row is scored for {len(own.labels):,} of the {own.of:,} labels of "
        f"{wording.short(own.column)}. Not judged: {labels}."
    )


def of_the_ranges(
    predictions: Predictions, metrics: list[Metric], by_default: bool
) -> Iterator[Condition]:
    """A candidate may not pass on fewer quantiles than it or the baseline has columns for."""
    if not by_default and all(m.needs is None or m.needs_history for m in metrics):
        return
    new, *old = predictions.schema.models
    owed = new.blank_levels.union(*(model.given_levels for model in old))
    judges_all = by_default or any(metric.needs == () for metric in metrics)
    if judges_all and (lacking := owed - new.given_levels - ({0.5} if new.has_point else set())):
        levels = sorted(level for level in lacking if level is not None)
        listed = wording.joined([f"{level:g}" for level in levels], 5)
        what = f"the quantile{'s' * (len(levels) > 1)} {listed}" if levels else "bounds"
        reason = (
            f"{new.name} has no values for {what}, so its ranges cannot be judged whole. Supply "
            "them, or gate the points alone, as with --metric mae."
        )
        yield Condition("no quantiles left out", "undecided", reason)
    elif by_default and all(model.bounds for model in (new, *old)):
        reason = (
            "The bounds state no coverage, so they cannot be compared. Give it with --level, or "
            "gate the points alone, as with --metric mae."
        )
        yield Condition("ranges that can be compared", "undecided", reason)


def copied_actuals(report: Report) -> Finding | None:
    """Where values seldom change, both models may often be exact, and honestly so."""
    copies = {f.model: f for f in report.findings if f.code == "copied-actuals"}
    copy = copies.get(report.setup.models[0])
    is_suspect = copy and (len(copies) == 1 or copy.numbers["rows"] == report.rows.scored)
    return copy if is_suspect else None


def copies(finding: Finding) -> Condition:
    return Condition("no copied actual values", "fail", finding.text)
