"""Conditions that no flag asks for: that what was scored is what the user meant to gate.

Each is given only where it does not hold, so none of them ever passes.
"""

from collections.abc import Iterator

from offby import wording
from offby.errors import counted
from offby.layout.distributions import may_be_a_spread
from offby.metrics.definition import Metric
from offby.options import Options
from offby.predictions import Predictions, Unjudged
from offby.results import Condition, Finding, Report
from offby.scan.queries import models_of, scan
from offby.scan.totals import extent

_ENDED_SERIES = 0.1  # of all. A few always end, as products do
_MOST_NAMED = 5


def of_the_rows(
    predictions: Predictions, options: Options, *, has_limits: bool
) -> Iterator[Condition]:
    """The conditions that the rows break, by being skipped, stale, unscored or training rows."""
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
    if options.missing != "drop" and (counts := _uneven_draw_counts(predictions)):
        reason = (
            f"The forecasts of {candidate} have from {counts[0]:,} to {counts[1]:,} samples, and "
            "leaving out bad ones flatters a model. Give each as many, or accept that with "
            "--missing drop."
        )
        yield Condition("no samples left out", "undecided", reason)
    if predictions.overrun and options.missing != "drop":
        advice = "Bring them up to date, or accept rows of that age with --missing drop."
        yield Condition("recent actual values", "undecided", f"{predictions.overrun} {advice}")
    for unjudged in _unjudged_at_any_level(predictions):
        if _blocks_the_gate(unjudged, options):
            advice = "Complete their rows, or accept that with --missing drop."
            reason = f"{_in_words(unjudged)} {advice}"
            yield Condition(f"every {unjudged.column} judged", "undecided", reason)
    if predictions.are_training_rows and options.split is None:
        reason = "All these rows are marked as training rows. To gate them, add --split all."
        yield Condition("held-out rows", "undecided", reason)


def _uneven_draw_counts(predictions: Predictions) -> tuple[int, int] | None:
    """The fewest and the most samples in a forecast of the candidate, if they differ."""
    rows = models_of(predictions)[0]
    if "draws" not in rows.extras:
        return None
    counts = scan(predictions, rows.summarise(extent(lambda batch: batch.columns["draws"])))
    return (int(counts.low), int(counts.high)) if counts.low < counts.high else None


def accepted_gaps(predictions: Predictions, options: Options) -> tuple[str, ...]:
    """A warning for each column with labels that are not judged, where that blocks nothing."""
    return tuple(
        _in_words(unjudged)
        for unjudged in _unjudged_at_any_level(predictions)
        if not _blocks_the_gate(unjudged, options)
    )


def _unjudged_at_any_level(predictions: Predictions) -> list[Unjudged]:
    """The sets of labels that have no scored row, each once, over all levels of any hierarchy."""
    unjudged = list(predictions.unjudged)
    for level in predictions.levels.values():
        unjudged += level.unjudged
    return list(dict.fromkeys(unjudged))


def _blocks_the_gate(unjudged: Unjudged, options: Options) -> bool:
    """Whether labels with no scored row leave the gate undecided, unless the user accepts gaps.

    They do if they are segments of `by`, or more of the series than would end in the usual way.
    """
    are_many = len(unjudged.labels) > _ENDED_SERIES * unjudged.label_count
    return (unjudged.is_asked_for or are_many) and options.missing != "drop"


def _in_words(unjudged: Unjudged) -> str:
    """Sentences that count a column's labels with no scored row, and name the first few."""
    labels = wording.joined(map(wording.short, unjudged.labels), _MOST_NAMED)
    return (
        f"No row is scored for {len(unjudged.labels):,} of the {unjudged.label_count:,} labels of "
        f"{wording.short(unjudged.column)}. Not judged: {labels}."
    )


def of_the_ranges(
    predictions: Predictions, metrics: list[Metric], *, by_default: bool
) -> Iterator[Condition]:
    """An undecided condition if the candidate's ranges should be judged, and cannot be in full.

    A candidate may not pass on fewer quantiles than it or the baseline has columns for, nor on
    bounds of no stated level. `by_default` is for a comparison whose metrics the user did not name.
    """
    # A metric with empty `needs`, such as WIS, reads whatever quantiles there are.
    judges_all_quantiles = by_default or any(metric.needs == () for metric in metrics)
    if not judges_all_quantiles:
        return
    candidate, *baselines = predictions.schema.models
    owed = candidate.blank_levels.union(*(baseline.given_levels for baseline in baselines))
    lacking = frozenset() if candidate.is_a_distribution else owed - candidate.given_levels
    if candidate.has_point:  # which stands for the median
        lacking -= {0.5}
    if lacking:
        reason = (
            f"{candidate.name} has no values for {_levels_in_words(lacking)}, so its ranges cannot "
            "be judged whole. Supply them, or gate the points alone, as with --metric mae."
        )
        yield Condition("no quantiles left out", "undecided", reason)
    elif by_default and (unread := _unread_spreads(predictions)):
        reason = (
            f"{wording.joined(unread, _MOST_NAMED)} may hold the models' uncertainty, which is not "
            "judged. Name such columns alike in every file, as y_std or pred_sample_0, or gate the "
            "points alone with --metric mae."
        )
        yield Condition("no uncertainty left out", "undecided", reason)
    elif by_default and all(model.bounds for model in predictions.schema.models):
        reason = (
            "The bounds state no coverage, so they cannot be compared. Give it with --level, or "
            "gate the points alone, as with --metric mae."
        )
        yield Condition("ranges that can be compared", "undecided", reason)


def _unread_spreads(predictions: Predictions) -> list[str]:
    """The columns like deviations or samples that were passed over, if only points are scored."""
    if predictions.layout is None or any(m.range_columns for m in predictions.schema.models):
        return []
    return list(filter(may_be_a_spread, predictions.layout.passed_over))


def _levels_in_words(levels: frozenset[float | None]) -> str:
    """A phrase such as "the quantiles 0.1 and 0.9". None stands for bounds with no level."""
    stated = sorted(level for level in levels if level is not None)
    if not stated:
        return "bounds"
    noun = "quantile" if len(stated) == 1 else "quantiles"
    listed = wording.joined([f"{level:g}" for level in stated], _MOST_NAMED)
    return f"the {noun} {listed}"


def copied_actuals(report: Report) -> Finding | None:
    """The finding that the candidate copies the actual values, if that should fail the gate.

    Where values seldom change, both models may often be exact, and honestly so. So it counts only
    if the baseline has no such finding, or the candidate is exact in every row.
    """
    by_model = {f.model: f for f in report.findings if f.code == "copied-actuals"}
    finding = by_model.get(report.setup.models[0])
    if finding is None:
        return None
    is_suspect = len(by_model) == 1 or finding.numbers["rows"] == report.rows.scored
    return finding if is_suspect else None


def failed_for_copying(finding: Finding) -> Condition:
    """The failed condition for a finding of `copied_actuals`."""
    return Condition("no copied actual values", "fail", finding.text)
