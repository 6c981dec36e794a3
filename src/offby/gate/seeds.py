"""What a gate allows for, where the rows hold several fits of the candidate."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.special import stdtrit

from offby import wording
from offby.analyses.measured.breakdown import break_down
from offby.analyses.measured.overall import Study
from offby.inference.retraining import FEWEST_SPLITS
from offby.metrics.definition import Metric
from offby.results import Condition, Estimate
from offby.scan.queries import answers, scan, together
from offby.scan.segments import group_sizes


def on_the_same_cases(survey: Study) -> Iterator[Condition]:
    """Where one fit has all the cases, the others are seeds, and must have them all too."""
    predictions = survey.predictions
    if (refits := predictions.schema.refits) is None:
        return
    (sizes,) = scan(predictions, answers(survey.data[0].ask(group_sizes(refits.key))))
    fullest, short = int(sizes.argmax()), np.flatnonzero((sizes > 0) & (sizes < sizes.max()))
    sample = predictions.store.sample
    cases = refits.case.hashes(sample)
    are_within = np.isin(cases, cases[refits.key.codes(sample) == fullest]).all()
    # Folds of few different actual values would look nested too, but their fits share no case.
    is_nested = are_within and len(np.unique(cases)) > sizes.max() / 2
    if len(short) and (refits.test_ratio is None or is_nested):
        labels = wording.joined([wording.short(refits.key.label(at)) for at in short.tolist()], 5)
        reason = (
            f"{refits.key.name} {refits.key.label(fullest)} has {sizes.max():,} rows, and others "
            f"have fewer: {labels}. Leaving out hard rows flatters a model, so predict them all, "
            "or accept that with --missing drop."
        )
        yield Condition("the same rows in every fit", "undecided", reason)


def over_seeds(survey: Study, metric: Metric, estimate: Estimate) -> Estimate:
    """Each end also reaches as far as Student's interval over the fits' values does."""
    refits = survey.predictions.schema.refits
    if refits is None:
        return estimate
    key = refits.key if refits.test_ratio is None else refits.repeat
    value, low, high = estimate.value, estimate.low, estimate.high
    if key is None or value is None or low is None or high is None:
        return estimate
    counts = answers(survey.data[0].ask(group_sizes(key)))
    overall, (sizes,) = scan(survey.predictions, together([survey.measure([metric]), counts]))
    values = break_down(overall, key, sizes, [], [metric]).values[metric.key][:, 0]
    if len(values := values[np.isfinite(values)]) < FEWEST_SPLITS:
        return estimate
    error = values.std(ddof=1) / np.sqrt(len(values))
    reach = -stdtrit(len(values) - 1, overall.design.alpha / 2) * error
    ends = value + np.hypot([value - low, high - value], reach) * [-1, 1]
    low, high = ends.clip(*metric.bounds).tolist()
    return replace(estimate, low=low, high=high)
