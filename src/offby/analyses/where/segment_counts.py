"""For how many of a key's segments a finding holds, where the search named only the first few."""

from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from offby.analyses.measured.breakdown import MEAN_PREDICTION, Breakdown, break_down
from offby.analyses.measured.model import FEWEST_ROWS, DiagnosedModel
from offby.analyses.measured.yardstick import Yardstick
from offby.array_types import Indices
from offby.claims.faults import segment_bias, weak_segment
from offby.metrics.definition import Mean, Metric
from offby.metrics.terms import absolute_error
from offby.results import Finding


def with_counts(
    case: DiagnosedModel, findings: list[Finding], breakdowns: list[Breakdown]
) -> list[Finding]:
    """A segment's finding also lists every segment of its key that is weak, or that leans."""
    counted = list(findings)
    for breakdown in breakdowns:
        key = breakdown.key
        for code in (weak_segment.code, segment_bias.code):
            named = [f for f in findings if (f.code, [*f.segment]) == (code, [*key.labels])]
            if not named:
                continue
            segments = [finding.segment for finding in named]
            others = map(key.segment, _faulty(case, breakdown, code, len(named)).tolist())
            segments += [segment for segment in others if segment not in segments[: len(named)]]
            numbers = {"segments": segments, "of": len(breakdown.n)}
            counted = [
                replace(f, numbers=f.numbers | numbers) if f in named else f for f in counted
            ]
    return counted


@np.errstate(all="ignore")
def _faulty(case: DiagnosedModel, breakdown: Breakdown, code: str, named: int) -> Indices:
    """The codes of the segments that are sure and material, by Bonferroni's rule over the key."""
    sample = case.sample
    mae, bias, level = (
        breakdown.values[name][:, case.index] for name in ("mae", "mbe", MEAN_PREDICTION.key)
    )
    yardstick, is_weak = Yardstick.of(sample), code == weak_segment.code
    if is_weak:
        is_material = mae >= weak_segment.least * yardstick.miss_at(level)
    else:
        unusual = bias - yardstick.bias_at(level)
        is_material = (
            np.minimum(bias * np.sign(unusual), np.abs(unusual)) >= segment_bias.least * mae
        )
    is_material &= breakdown.n >= FEWEST_ROWS
    if np.count_nonzero(is_material) <= named:
        return np.empty(0, np.intp)
    surplus = Metric(
        "surplus", Mean(lambda rows: rows[absolute_error] - rows[yardstick.usual_miss])
    )
    metric = surplus if is_weak else Metric("lean", Mean(yardstick.unusual_error))
    sizes = np.zeros(len(breakdown.key), np.intp)
    sizes[breakdown.codes] = breakdown.n
    scores = break_down(case.overall, breakdown.key, sizes, [metric]).estimates
    assert scores is not None
    value, low, high = (scores.column(f, case.model, metric.key) for f in ("value", "low", "high"))
    alpha = case.overall.design.alpha
    stretch = ndtri(alpha / 2 / len(mae)) / ndtri(alpha / 2)
    is_sure = value > stretch * (value - low)
    if not is_weak:
        is_sure |= -value > stretch * (high - value)
    return np.compress(is_material & is_sure, breakdown.codes)
