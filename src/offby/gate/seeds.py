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
from offby.scan.queries import alongside, scan
from offby.scan.segments import group_sizes

_MOST_NAMED = 5


def on_the_same_cases(study: Study) -> Iterator[Condition]:
    """An undecided condition if some seeds lack rows that another has, which may flatter them.

    Folds may rightly differ in size. But where one fit has all the cases, the others are seeds
    whatever they are called, and must have them all too.
    """
    predictions = study.predictions
    refits = predictions.schema.refits
    if refits is None:
        return
    fits = refits.key
    sizes = scan(predictions, study.rows_by_model[0].summarise(group_sizes(fits)))
    fullest_fit = int(sizes.argmax())
    short_fits = np.flatnonzero((sizes > 0) & (sizes < sizes.max())).tolist()

    sample = predictions.store.sample
    cases = refits.case.hashes(sample)
    fullest_has_all = np.isin(cases, cases[fits.codes(sample) == fullest_fit]).all()
    # Folds of few different actual values would look nested too, but their fits share no case.
    are_nested = fullest_has_all and len(np.unique(cases)) > sizes.max() / 2
    are_seeds = refits.test_ratio is None or are_nested
    if short_fits and are_seeds:
        labels = wording.joined([wording.short(fits.label(fit)) for fit in short_fits], _MOST_NAMED)
        reason = (
            f"{fits.name} {fits.label(fullest_fit)} has {sizes.max():,} rows, and others "
            f"have fewer: {labels}. Leaving out hard rows flatters a model, so predict them all, "
            "or accept that with --missing drop."
        )
        yield Condition("the same rows in every fit", "undecided", reason)


def widened_for_seeds(study: Study, metric: Metric, estimate: Estimate) -> Estimate:
    """The candidate's estimate, with an interval that also allows for retraining.

    Student's interval over the values of the seeds, or of the repeats of cross-validation, is added
    in quadrature to each side. With no such fits, the estimate is unchanged.
    """
    refits = study.predictions.schema.refits
    if refits is None:
        return estimate
    seeds = refits.key if refits.test_ratio is None else refits.repeat
    value, low, high = estimate.value, estimate.low, estimate.high
    if seeds is None or value is None or low is None or high is None:
        return estimate

    counting = study.rows_by_model[0].summarise(group_sizes(seeds))
    overall, sizes = scan(study.predictions, alongside(study.measure([metric]), counting))
    by_seed = break_down(overall, seeds, sizes, [], [metric]).values[metric.key][:, 0]
    by_seed = by_seed[np.isfinite(by_seed)]
    if len(by_seed) < FEWEST_SPLITS:
        return estimate
    standard_error = by_seed.std(ddof=1) / np.sqrt(len(by_seed))
    half_width = -stdtrit(len(by_seed) - 1, overall.design.alpha / 2) * standard_error
    below, above = np.hypot([value - low, high - value], half_width)
    low, high = np.clip([value - below, value + above], *metric.bounds).tolist()
    return replace(estimate, low=low, high=high)
