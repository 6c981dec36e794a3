"""A model's error by period, beside the error that is usual for such rows."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from offby import wording
from offby.analyses.measured.overall import Study
from offby.analyses.measured.yardstick import Yardstick
from offby.analyses.where.derived_columns import honest_keys
from offby.array_types import Floats, Indices, Numbers
from offby.groups import Key
from offby.inference.units import Timeline
from offby.metrics.terms import absolute_error
from offby.results import Period
from offby.scan.batch import Batch
from offby.scan.queries import ModelRows, Steps
from offby.scan.totals import Codes

_MOST_PERIODS = 800
_MOST_SHOWN = 120
_MOST_SERIES_APART = 50  # those with the most error are each searched for a drift of their own
_PRIOR_ROWS = 5  # a group with fewer in the sample counts mostly as usual
_LASTING = 0.95  # of the time
_MOST_MIXED = 1000  # segments of a key whose mix is allowed for

# The totals of a trend. The plain usual miss allows for the size of the prediction and the horizon,
# and the usual miss for the series and the segments too.
MISS, ERROR, USUAL, WEIGHT, ROWS, SIZE, PLAIN_USUAL = range(7)


@dataclass(frozen=True, eq=False)
class Trend:
    """`sums` are by kind of total, then by line and period."""

    firsts: Numbers
    lasts: Numbers
    period_of_step: Indices
    apart: Indices  # the series that have a line of their own, after that of all the others
    sums: Floats
    factors: dict[Key, Floats]  # of each series' and segment's miss to the usual one

    def periods(self, sums: Floats | None = None) -> tuple[Period, ...]:
        """Of one line's totals, or else of all the rows."""
        sums, count = self.sums.sum(axis=1) if sums is None else sums, len(self.firsts)
        step = next(step for step in (1, 7, 14) if count <= step * _MOST_SHOWN)
        starts = np.unique(np.arange(count - step, -step, -step).clip(min=0))  # the last is whole
        totals = np.add.reduceat(sums, starts, axis=1)
        filled, ends = totals[ROWS] > 0, np.append(starts[1:], count) - 1
        firsts, lasts = (as_texts(own[filled]) for own in (self.firsts[starts], self.lasts[ends]))
        figures = (totals[[MISS, ERROR, USUAL]][:, filled] / totals[WEIGHT, filled]).tolist()
        return tuple(
            map(Period, firsts, lasts, totals[ROWS, filled].astype(int).tolist(), *figures)
        )


def trend_of(survey: Study, data: ModelRows) -> Steps[Trend | None]:
    timeline, schema = survey.units.timeline, survey.predictions.schema
    if timeline is None or len(timeline.moments) < 2:
        return None
    _, starts, period_of_step = np.unique(_period_starts(timeline.moments), True, True)
    sample, series = data.sample(), schema.series
    yardstick = Yardstick.of(sample)
    # A forecast further ahead, or of a noisier series or segment, is expected to miss by more.
    factors, expected = {}, sample[yardstick.usual_miss]
    apart, line_of = np.zeros(0, np.intp), np.zeros(0, np.intp)
    for key in dict.fromkeys(filter(None, (schema.horizon, series, *_lasting(survey, timeline)))):
        groups = Codes(sample.block.column(key.codes).astype(np.intp), len(key))
        misses, seen = groups.sums(sample[absolute_error]), groups.sums(None)
        ratios = np.nan_to_num(misses / groups.sums(expected), nan=1, posinf=1)
        factors[key] = (ratios * seen + _PRIOR_ROWS) / (seen + _PRIOR_ROWS)
        expected = expected * factors[key][groups.codes]
        if key is series:
            apart = np.argsort(-misses, kind="stable")[:_MOST_SERIES_APART]
            line_of = np.zeros(len(key), np.intp)
            line_of[apart] = np.arange(len(apart)) + 1

    def totals(batch: Batch) -> Floats:
        block, plain = batch.block, batch[yardstick.usual_miss]
        usual = plain
        for key, own in factors.items():
            usual = usual * own.take(block.column(key.codes))
            plain = usual if key is schema.horizon else plain
        codes = block.shared(Trend, lambda: period_of_step.take(block.column(timeline.steps)))
        if series is not None:
            codes = codes + line_of.take(block.column(series.codes)) * len(starts)
        cells = Codes(codes, (len(apart) + 1) * len(starts))
        columns = (batch[absolute_error], batch.error, usual, np.abs(batch.predicted))
        *sums, size = (cells.sums(batch.weighted(column)) for column in columns)
        rows = cells.sums(None)
        weight = rows if batch.weight is None else cells.sums(batch.weight)
        plain = sums[USUAL] if plain is usual else cells.sums(batch.weighted(plain))
        return np.reshape([*sums, weight, rows, size, plain], (PLAIN_USUAL + 1, -1, len(starts)))

    (sums,) = yield data.ask(totals)
    firsts, lasts = timeline.moments[starts], timeline.moments[np.append(starts[1:], 0) - 1]
    firsts[0], lasts[-1] = timeline.time.first, timeline.time.last
    mixed = {key: own for key, own in factors.items() if key is not schema.horizon}
    return Trend(firsts, lasts, period_of_step, apart, sums, mixed)


def _lasting(survey: Study, timeline: Timeline) -> Iterator[Key]:
    """The `by` keys with a segment that lasts throughout. Months would explain away any drift."""
    schema, block = survey.predictions.schema, survey.sample().block
    keys = [
        k for k in schema.by if k not in (schema.horizon, schema.series) and len(k) <= _MOST_MIXED
    ]
    for key in honest_keys(survey, keys, []):
        codes, steps = block.column(key.codes), block.column(timeline.steps)
        firsts, lasts = np.full(len(key), steps.max()), np.zeros(len(key), np.intp)
        np.minimum.at(firsts, codes, steps)
        np.maximum.at(lasts, codes, steps)
        if (lasts - firsts).max() >= _LASTING * np.ptp(steps):
            yield key


def _period_starts(moments: Numbers) -> Numbers:
    """Each time as it is or, where they are too many, its hour, day, month or even stretch."""
    calendar = [moments.astype(f"M8[{unit}]") for unit in "hDM" if moments.dtype.kind == "M"]
    for own in (moments, *calendar):
        if _MOST_PERIODS / 25 < np.count_nonzero(own[1:] != own[:-1]) < _MOST_PERIODS:
            return own
    return np.arange(len(moments)) * min(len(moments), _MOST_PERIODS) // len(moments)


def as_texts(moments: Numbers) -> list[str]:
    if moments.dtype.kind != "M":
        return [wording.exact(float(moment)) for moment in moments]
    return [text.replace("T", " ") for text in np.datetime_as_string(moments, "auto").tolist()]
