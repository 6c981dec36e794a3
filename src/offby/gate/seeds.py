"""An estimate's interval for a limit, where the rows hold several fits of the candidate."""

from dataclasses import replace

import numpy as np
from scipy.special import stdtrit

from offby.analyses.overall import Survey
from offby.analyses.segments import break_down
from offby.inference.retraining import FEWEST_SPLITS
from offby.metrics.definition import Metric
from offby.results import Estimate
from offby.scan.queries import answers, scan, together
from offby.scan.segments import group_sizes


def over_seeds(survey: Survey, metric: Metric, estimate: Estimate) -> Estimate:
    """Each end also reaches as far as Student's interval over the fits' values does."""
    refits, (value, low, high) = (
        survey.predictions.schema.refits,
        (estimate.value, estimate.low, estimate.high),
    )
    if not refits or refits.test_ratio is not None or value is None or low is None or high is None:
        return estimate
    counts = answers(survey.data[0].ask(group_sizes(refits.key)))
    overall, (sizes,) = scan(survey.predictions, together([survey.measure([metric]), counts]))
    values = break_down(overall, refits.key, sizes, [], [metric]).values[metric.key][:, 0]
    if len(values := values[np.isfinite(values)]) < FEWEST_SPLITS:
        return estimate
    error = values.std(ddof=1) / np.sqrt(len(values))
    reach = -stdtrit(len(values) - 1, overall.design.alpha / 2) * error
    ends = value + np.hypot([value - low, high - value], reach) * [-1, 1]
    low, high = ends.clip(*metric.bounds).tolist()
    return replace(estimate, low=low, high=high)
