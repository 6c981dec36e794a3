"""For how many of a key's segments a finding holds, where the search named only the first few."""

from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from offby.analyses.measured.breakdown import MEAN_PREDICTION, Breakdown, break_down
from offby.analyses.measured.model import FEWEST_ROWS, DiagnosedModel
from offby.analyses.measured.yardstick import Yardstick
from offby.array_types import Indices, Mask
from offby.claims.faults import segment_bias, weak_segment
from offby.metrics.definition import Mean, Metric
from offby.metrics.terms import absolute_error
from offby.results import Finding


def with_counts(
    model: DiagnosedModel, findings: list[Finding], breakdowns: list[Breakdown]
) -> list[Finding]:
    """A model's findings, where each about a segment also lists all of its key with that fault.

    A reader can then tell one weak shop from the worst of forty.
    """
    counted = list(findings)
    for breakdown in breakdowns:
        key = breakdown.key
        for claim in (weak_segment, segment_bias):
            of_key = [f for f in findings if f.code == claim.code and [*f.segment] == [*key.labels]]
            if not of_key:
                continue
            named = [finding.segment for finding in of_key]
            codes = _faulty_codes(model, breakdown, claim is weak_segment, len(named))
            unnamed = [
                segment for segment in map(key.segment, codes.tolist()) if segment not in named
            ]
            counts = {"segments": named + unnamed, "of": len(breakdown.n)}
            for place, finding in enumerate(counted):
                if finding in of_key:
                    counted[place] = replace(finding, numbers=finding.numbers | counts)
    return counted


@np.errstate(all="ignore")
def _faulty_codes(
    model: DiagnosedModel, breakdown: Breakdown, is_weakness: bool, named_count: int
) -> Indices:
    """The codes of a key's segments that are surely and materially weak or, if not that, biased.

    The test takes a shuffle of the rows. So it gives none where no more segments are material
    than the findings name already.
    """
    yardstick = Yardstick.of(model.sample)
    is_material = _is_material(model, breakdown, yardstick, is_weakness)
    if np.count_nonzero(is_material) <= named_count:
        return np.empty(0, np.intp)
    is_sure = _is_sure(model, breakdown, yardstick, is_weakness)
    return np.compress(is_material & is_sure, breakdown.codes)


def _is_material(
    model: DiagnosedModel, breakdown: Breakdown, yardstick: Yardstick, is_weakness: bool
) -> Mask:
    """Whether each segment's MAE, or else its bias, is far enough past the yardstick to matter."""
    mae, bias, mean_prediction = (
        breakdown.values[metric][:, model.index] for metric in ("mae", "mbe", MEAN_PREDICTION.key)
    )
    if is_weakness:
        is_large = mae >= weak_segment.threshold * yardstick.miss_at(mean_prediction)
    else:  # it must lean, and lean further that way than is usual
        unusual_bias = bias - yardstick.bias_at(mean_prediction)
        lean = np.minimum(bias * np.sign(unusual_bias), np.abs(unusual_bias))
        is_large = lean >= segment_bias.threshold * mae
    return is_large & (breakdown.n >= FEWEST_ROWS)


def _is_sure(
    model: DiagnosedModel, breakdown: Breakdown, yardstick: Yardstick, is_weakness: bool
) -> Mask:
    """Whether each segment is shown to be past the yardstick, by Bonferroni's rule over the key.

    A weakness must be above it, and a bias may be on either side.
    """
    if is_weakness:
        surplus = Mean(lambda rows: rows[absolute_error] - rows[yardstick.usual_miss])
        metric = Metric("surplus", surplus)
    else:
        metric = Metric("lean", Mean(yardstick.unusual_error))
    sizes = np.zeros(len(breakdown.key), np.intp)
    sizes[breakdown.codes] = breakdown.n
    table = break_down(model.overall, breakdown.key, sizes, shown=[metric]).estimates
    assert table is not None
    value, low, high = (
        table.column(figure, model.name, metric.key) for figure in ("value", "low", "high")
    )
    alpha = model.overall.design.alpha
    widening = ndtri(alpha / 2 / len(breakdown.n)) / ndtri(alpha / 2)
    is_sure: Mask = value > widening * (value - low)
    if not is_weakness:
        is_sure |= -value > widening * (high - value)
    return is_sure
