"""A few huge misses, and whether the ranking rests on them. No headline number leaves them out."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from offby import wording
from offby.diagnosis.case import Case
from offby.diagnosis.yardstick import Yardstick
from offby.errors import counted
from offby.inference.compare import best_first
from offby.metrics.definition import Metric, Rows
from offby.metrics.terms import absolute_error
from offby.results import Finding, Ranking
from offby.summaries.dataset import Dataset, Indices, sample_positions
from offby.summaries.totals import means_of, positions
from offby.summaries.values import measure

_FAR_OUT = 4  # times the nine-in-ten miss: 6.6 standard deviations of normal errors
_FAR_FROM_MEDIAN = 10  # the same distance, for normal errors
_FEW_ROWS = 30
_PAST_USUAL = 6  # times the usual miss at that size
_ROWS_FOR_A_YARDSTICK = 200
_MATERIAL_SHARE = 0.2  # of the squared error


def find_outliers(
    sound: list[Case], cases: list[Case], metrics: Sequence[Metric], ranking: Ranking | None
) -> Iterator[Finding]:
    """Outliers are sought among the `sound` models, and the ranking is of all `cases`."""
    far_out: dict[str, Indices] = {}
    for case in sound:
        rows = _far_out_rows(case)
        if len(rows) and (finding := _outliers(case, metrics, rows)):
            far_out[case.model] = rows
            yield finding
    if far_out and ranking and len(ranking.order) > 1:
        metric = next(metric for metric in metrics if metric.key == ranking.metric)
        # One model's outliers at a time, fewest first, and then those of all together.
        choices = sorted(far_out.values(), key=len)
        choices += [np.unique(np.concatenate(choices))] if len(choices) > 1 else []
        flips = (_flip(cases, metric, ranking, rows) for rows in choices)
        yield from sorted(filter(None, flips), key=lambda finding: -finding.importance)[:1]


def _outliers(case: Case, metrics: Sequence[Metric], rows: Indices) -> Finding | None:
    worst = case.profile.worst_rows[0]
    (far,), (whole,) = (
        means_of(data, [lambda block: np.square(block.error / worst.error)])
        for data in (case.data.take(rows), case.data)
    )
    share = case.data.share_of(rows) * far / whole
    if share < _MATERIAL_SHARE:
        return None
    keys = [metric.key for metric in metrics]
    without = dict(zip(keys, _values_without(case.data, metrics, rows), strict=True))
    text = (
        f"{case.name} has {len(rows):,} huge {'miss' if len(rows) == 1 else 'misses'} holding "
        f"{wording.percent(share)} of its squared error; the worst is {worst.place}, predicted "
        f"{case.amount(worst.predicted)} against an actual {case.amount(worst.actual)}."
    )
    numbers = {
        "rows": len(rows),
        "share_of_squared_error": share,
        "without": without,
    }
    return Finding("outliers", case.model, text, share**2 / 2, numbers)


def _flip(cases: list[Case], metric: Metric, ranking: Ranking, rows: Indices) -> Finding | None:
    values = {case.model: _values_without(case.data, [metric], rows)[0] for case in cases}
    order = [model for model in best_first(metric, values) if model in ranking.order]
    for place, (before, after) in enumerate(zip(ranking.order, order, strict=False)):
        if values[before] != values[after]:
            text = (
                f"The ranking rests on {counted(len(rows))} with huge misses: without "
                f"{'it' if len(rows) == 1 else 'them'}, {wording.short(after)} moves ahead of "
                f"{wording.short(before)} on {metric.label}{' and leads' if place == 0 else ''}."
            )
            numbers = {"rows": len(rows), "metric": metric.key, "order": order, "without": values}
            return Finding("fragile-ranking", after, text, 1.0 if place == 0 else 0.05, numbers)
    return None


def _far_out_rows(case: Case) -> Indices:
    data, threshold = case.data, _FAR_OUT * case.profile.nine_in_ten
    if len(data) < _FEW_ROWS and case.profile.medae > 0:  # a tenth of them may be the outliers
        threshold = min(threshold, _FAR_FROM_MEDIAN * case.profile.medae)
    (pieces,) = data.fold([positions(lambda block: block[absolute_error] > (threshold or np.inf))])
    rows: Indices = np.concatenate(pieces)
    if len(rows) and len(data) >= _ROWS_FOR_A_YARDSTICK:
        rows = rows[_unusual(data, rows)]
    if len(rows) == 0:
        return rows
    # Where a handful dwarf all the other far-out rows, the handful is the story.
    sizes = np.abs(data.actual[rows].astype(np.float64) - data.predicted[rows])
    order = np.argsort(-sizes)
    running = np.square(sizes[order] / sizes.max()).cumsum()
    handful = int(running.searchsorted(0.9 * running[-1])) + 1
    return np.sort(rows[order[:handful]]) if handful <= len(rows) / 10 else rows


def _unusual(data: Dataset, rows: Indices) -> NDArray[np.bool_]:
    """An ordinary miss on a large value is no outlier. Either value may be the wild one."""
    yardstick = Yardstick.of(data.take(sample_positions(len(data))))
    actual, predicted = (side[rows].astype(np.float64) for side in (data.actual, data.predicted))
    smaller = np.where(np.abs(actual) < np.abs(predicted), actual, predicted)
    return np.abs(actual - predicted) > _PAST_USUAL * yardstick.usual_miss(Rows(actual, smaller))


def _values_without(data: Dataset, metrics: Sequence[Metric], rows: Indices) -> list[float | None]:
    rest = data.take(np.delete(np.arange(len(data)), rows))
    return [None if found.undefined else found.value for found in measure(rest, metrics)]
