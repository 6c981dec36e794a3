"""Relative skill: the geometric mean of a model's error ratios to all models, itself included.

It is that of Cramer and others (2022). Here it is fitted to the pairs' log ratios by least squares,
which gives the same where every pair has a ratio, and still gives one where some pairs have none.
"""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from offby.array_types import Floats
from offby.inference.design import Design, t_critical
from offby.inference.intervals import Intervals, none_if_nan
from offby.inference.retraining import Layered, Splits
from offby.metrics.definition import Metric
from offby.results import RelativeSkill


class LogRatio(NamedTuple):
    """The logarithm of one model's error over another's, on the same rows."""

    model: int  # its place in the schema
    other: int
    value: float
    influence: Floats | None  # of each unit, as one line


def log_ratio(model: int, other: int, of_model: Intervals, of_other: Intervals) -> LogRatio | None:
    """The log ratio of two estimates, or None unless both are above 0."""
    value, other_value = float(of_model.value[0]), float(of_other.value[0])
    if not (0 < value < np.inf and 0 < other_value < np.inf):
        return None
    influence = None
    if of_model.influence is not None and of_other.influence is not None:
        influence = of_model.influence / value - of_other.influence / other_value
    return LogRatio(model, other, float(np.log(value) - np.log(other_value)), influence)


def skills_on_the_same_rows(
    metric: Metric,
    estimates: Mapping[str, Intervals],
    rows: int,
    design: Design | Splits | Layered | None,
) -> tuple[RelativeSkill, ...]:
    """Each model's relative skill, where all are scored on the same rows. One model has none."""
    if len(estimates) < 2 or not metric.is_an_error:
        return ()
    by_place = list(estimates.values())
    pairs = combinations(range(len(by_place)), 2)
    ratios = [log_ratio(a, b, by_place[a], by_place[b]) for a, b in pairs]
    rows_by_model = dict.fromkeys(estimates, rows)
    return relative_skills(metric, list(filter(None, ratios)), rows_by_model, rows, design)


@np.errstate(all="ignore")
def relative_skills(
    metric: Metric,
    ratios: Sequence[LogRatio],
    rows_by_model: dict[str, int],
    all_rows: int,
    design: Design | Splits | Layered | None,
) -> tuple[RelativeSkill, ...]:
    """Each model's relative skill, the best first, with an interval if there is a `design`.

    No model has a value unless the ratios link them all.
    """
    models = len(rows_by_model)
    incidence = np.zeros((len(ratios), models))
    for line, ratio in zip(incidence, ratios, strict=True):
        line[[ratio.model, ratio.other]] = 1, -1
    logs, reaches = np.full(models, np.nan), np.full(models, np.nan)
    laplacian = incidence.T @ incidence
    if np.linalg.matrix_rank(laplacian) == models - 1:
        # The added constant makes the logs sum to 0, and changes none of their differences.
        fit = np.linalg.solve(laplacian + 1, incidence.T)
        logs = fit @ [ratio.value for ratio in ratios]
        influences = [ratio.influence for ratio in ratios if ratio.influence is not None]
        if design is not None and len(influences) == len(ratios):
            reaches = np.array([_reach(line, design) for line in fit @ np.vstack(influences)])

    skills = []
    for (model, rows), log, reach in zip(rows_by_model.items(), logs, reaches, strict=True):
        value, low, high = map(none_if_nan, np.exp([log, log - reach, log + reach]))
        skills.append(RelativeSkill(model, metric.key, value, low, high, rows, rows / all_rows))
    return tuple(sorted(skills, key=lambda skill: skill.value or 0))


def _reach(influence: Floats, design: Design | Splits | Layered) -> float:
    """Half the width of Student's interval for an estimate with these influences, or NaN."""
    if isinstance(design, Design) and not design.usable.all():
        return np.nan
    error = design.sampling_error(influence[None, :])
    critical = t_critical(error.freedom, (1 - design.confidence) / 2)
    return float((critical * error.standard_error)[0]) or np.nan
