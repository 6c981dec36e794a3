"""Whether the actual values have stopped, while the predictions go on."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from offby import wording
from offby.array_types import Indices, Numbers
from offby.engine.parts import Part, labels_in, numbers_in, size_of
from offby.errors import counted
from offby.prepare.calendars import Calendar
from offby.prepare.cases import Cases
from offby.prepare.keys import LabelKey
from offby.prepare.values import TimeSpan, as_numpy, texts_of
from offby.read.columns import Label, Number

_MOST_NAMED = 3
_HOURS_TOLD_AS_DAYS = 48


class _SeriesEnds(NamedTuple):
    """The times at which each series' actual values and predictions end."""

    last_actual: Numbers
    last_prediction: Numbers
    longest_horizon: float  # in steps, of all series; 0 where no column counts those

    def merged_with(self, later: "_SeriesEnds") -> "_SeriesEnds":
        """The ends over the rows of both, which are the later of each pair."""
        return _SeriesEnds(
            np.maximum(self.last_actual, later.last_actual),
            np.maximum(self.last_prediction, later.last_prediction),
            max(self.longest_horizon, later.longest_horizon),
        )


def overrun_of(cases: Cases, stretch: TimeSpan) -> str | None:
    """A sentence, if some series is predicted further past its last actual value than is due.

    That is further than both the `stretch` of time and the longest horizon. A gate on the latest
    rows would otherwise keep passing on old ones, after the actual values stopped arriving.
    """
    series = cases.key_maker.exact(cases.layout.series)
    ends = _series_ends(cases, series)
    stale = np.flatnonzero(ends.last_prediction - ends.last_actual > stretch)
    if len(stale):
        stale = _past_the_longest_horizon(cases, ends, stale)
    return _sentence(series, ends, stale) if len(stale) else None


def _series_ends(cases: Cases, series: LabelKey | None) -> _SeriesEnds:
    """Each series' last time with an actual value and last with a prediction, in one pass.

    A series that has none is given the time of the earliest actual value of all.
    """
    layout, sample = cases.layout, cases.store.sample
    time, horizon = Label(layout.time or ""), Label(layout.horizon or "")
    actual, points = Number(layout.actual), [model.point for model in cases.models]
    weight = Number(layout.weight) if layout.weight else None
    earliest = min(cases.survey.observed_time_ends)
    counts_steps = horizon in sample and pa.types.is_integer(labels_in(sample, horizon).type)

    def ends_in_part(part: Part, _: int) -> _SeriesEnds:
        """The ends of every series, as far as one part shows them."""
        times = as_numpy(labels_in(part, time))
        codes = series.codes(part) if series else np.zeros(size_of(part), np.intp)

        def last_times(is_lacking: Numbers) -> Numbers:
            """Each series' latest time, among the rows that are not marked as lacking."""
            last = np.full(len(series) if series else 1, earliest)
            rows = ~(is_lacking | np.isnan(times))
            np.maximum.at(last, codes[rows], times[rows].astype(last.dtype))
            return last

        is_unobserved = np.isnan(numbers_in(part, actual))
        if weight:
            is_unobserved |= numbers_in(part, weight) == 0
        is_unpredicted = np.all([np.isnan(numbers_in(part, point)) for point in points], axis=0)
        longest = (
            np.fmax.reduce(as_numpy(labels_in(part, horizon)), initial=0) if counts_steps else 0
        )
        return _SeriesEnds(last_times(is_unobserved), last_times(is_unpredicted), longest)

    ends: _SeriesEnds | None = cases.store.fold(ends_in_part, _SeriesEnds.merged_with)
    assert ends is not None
    return ends


def _past_the_longest_horizon(cases: Cases, ends: _SeriesEnds, suspects: Indices) -> Indices:
    """Those of the suspect series whose predictions run on further than any forecast reaches.

    Where the times keep to no grid, steps cannot be counted, and all stay suspect.
    """
    sample = cases.store.sample
    times = labels_in(sample, Label(cases.layout.time or ""))
    calendar = Calendar.of(times, series=np.zeros(size_of(sample)))
    if not calendar.step:
        return suspects
    last_prediction = calendar.count(pa.array(ends.last_prediction[suspects]))
    last_actual = calendar.count(pa.array(ends.last_actual[suspects]))
    return suspects[last_prediction - last_actual > ends.longest_horizon * calendar.step]


def _sentence(series: LabelKey | None, ends: _SeriesEnds, stale: Indices) -> str:
    """The sentence that names the stale series, with the times of the one that stopped last."""
    newest = stale[ends.last_actual[stale].argmax()]
    last_actual, last_prediction = ends.last_actual[newest], ends.last_prediction[newest]
    stop, last = texts_of(pa.array([last_actual, last_prediction]))
    whose = ""
    if series and len(stale) < len(series):
        labels = [wording.short(series.label(code)) for code in stale.tolist()]
        named = wording.joined(labels, _MOST_NAMED)
        whose = f" of {len(stale):,} of the {len(series):,} series ({named})"
    gap = _in_words(last_prediction - last_actual)
    return f"The actual values{whose} stop by {stop}, {gap} before the last prediction, at {last}."


def _in_words(gap: TimeSpan) -> str:
    """A gap for a sentence: in hours or days between dates, and else as a bare number."""
    if not isinstance(gap, np.timedelta64):
        return wording.number(float(gap))
    hours = round(gap / np.timedelta64(1, "h"))
    if hours < _HOURS_TOLD_AS_DAYS:
        return counted(hours, "hour")
    return counted(round(hours / 24), "day")
